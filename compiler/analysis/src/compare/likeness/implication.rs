//! Whether one check is another with its constants moved so that it asks for more.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;
use wai_program::Past::{Held, Prev, Since};
use wai_program::{Check, Comparison, Constant, Expr, ExprId, Formula, Reduction, Severity};

use super::outline::Outline;

/// Room for the deepest expression that the front end lets through.
const STACK_BYTES: usize = 16 << 20;

type Side<'a> = (&'a Outline<'a>, &'a Check);

/// Whether the second holds of every action, proposed or standing, of which the first does.
pub(super) fn implies(tight: Side<'_>, loose: Side<'_>) -> bool {
    let (&Formula::Expr(a), &Formula::Expr(b)) = (&tight.1.formula, &loose.1.formula) else {
        return false;
    };
    let facts = tight.0.program.exprs.facts(a);
    // Slices with another past are freed at other times, and so run out of room at other times.
    let has_little_room = |(outline, check): Side<'_>| {
        check.item.slicing.is_some_and(|id| outline.program[id].capacity.is_some())
    };
    let is_comparable = tight.1.severity == Severity::Hard
        && !facts.has_future
        && !(facts.has_past && (has_little_room(tight) || has_little_room(loose)))
        && tight.0.frame(tight.1) == loose.0.frame(loose.1);
    let mut pair = Pair { outlines: [tight.0, loose.0], known: FxHashMap::default() };
    is_comparable && pair.order([a, b]).is_some_and(Ordering::is_le)
}

struct Pair<'a> {
    outlines: [&'a Outline<'a>; 2],
    known: FxHashMap<[ExprId; 2], Option<Ordering>>,
}

/// The one direction in which they all point.
fn agreed(orders: impl IntoIterator<Item = Option<Ordering>>) -> Option<Ordering> {
    orders.into_iter().try_fold(Ordering::Equal, |all, order| {
        order.filter(|&order| all.is_eq() || order != all.reverse()).map(|order| all.then(order))
    })
}

impl Pair<'_> {
    /// `Less` if the first is never more than the second. Truths rise from false through unknown to
    /// true, and numbers are ordered only if both are unknown at the same times.
    fn order(&mut self, exprs: [ExprId; 2]) -> Option<Ordering> {
        if self.is_same(exprs) {
            return Some(Ordering::Equal);
        } else if let Some(&known) = self.known.get(&exprs) {
            return known;
        }
        let order =
            stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, || self.order_by_operands(exprs));
        *self.known.entry(exprs).or_insert(order)
    }

    fn is_same(&self, exprs: [ExprId; 2]) -> bool {
        self.outlines[0].prints.expr(exprs[0]) == self.outlines[1].prints.expr(exprs[1])
    }

    fn reversed(&mut self, exprs: [ExprId; 2]) -> Option<Ordering> {
        self.order(exprs).map(Ordering::reverse)
    }

    fn each(&mut self, a: &[ExprId], b: &[ExprId]) -> Option<Ordering> {
        (a.len() == b.len()).then(|| agreed(a.iter().zip(b).map(|(&a, &b)| self.order([a, b]))))?
    }

    fn order_by_operands(&mut self, exprs: [ExprId; 2]) -> Option<Ordering> {
        use Expr::*;
        let [first, second] = [0, 1].map(|at| &self.outlines[at].program.exprs[exprs[at]]);
        match (first, second) {
            (&Const(Constant::Int(a)), &Const(Constant::Int(b))) => Some(a.cmp(&b)),
            (&Const(Constant::Float(a)), &Const(Constant::Float(b))) => {
                f64::from_bits(a).partial_cmp(&f64::from_bits(b))
            }
            (Pick { index: i, options: a }, Pick { index: j, options: b })
                if self.is_same([*i, *j]) =>
            {
                self.each(a, b)
            }
            (And(a), And(b)) | (Or(a), Or(b)) => self.each(a, b),
            (&Not(a), &Not(b)) => self.reversed([a, b]),
            (&Implies(c, a), &Implies(d, b)) => agreed([self.reversed([c, d]), self.order([a, b])]),
            (&Compare(op, a, x, _), &Compare(other, b, y, _)) if op == other => {
                let excess = agreed([self.order([a, b]), self.reversed([x, y])]);
                match op {
                    Comparison::Greater | Comparison::GreaterEqual => excess,
                    Comparison::Less | Comparison::LessEqual => excess.map(Ordering::reverse),
                    Comparison::Equal | Comparison::NotEqual => None,
                }
            }
            (
                &Reduce { op, index, len, element, filter, body },
                &Reduce { op: other, index: i, len: l, element: e, filter: f, body: b },
            ) if matches!(op, Reduction::All | Reduction::Any)
                && (op, index, element.is_some()) == (other, i, e.is_some()) =>
            {
                let mut ranges = [(len, l), (filter, f)].into_iter().chain(element.zip(e));
                ranges.all(|(a, b)| self.is_same([a, b])).then(|| self.order([body, b]))?
            }
            (&Past(Prev(a)), &Past(Prev(b))) => self.order([a, b]),
            (&Past(Held(a, long)), &Past(Held(b, other))) => {
                agreed([self.order([a, b]), Some(other.cmp(&long))])
            }
            // With a lower bound it has a capacity, past which it is unknown.
            (&Past(Since(near, p, a)), &Past(Since(far, q, b)))
                if (near.clock, near.from, far.from) == (far.clock, 0, 0) =>
            {
                let [near, far] = [near, far].map(|bound| bound.to.unwrap_or(i64::MAX));
                agreed([self.order([p, q]), self.order([a, b]), Some(near.cmp(&far))])
            }
            _ => None,
        }
    }
}

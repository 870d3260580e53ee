//! How far a formula is from changing its truth at one step.

use rustc_hash::FxHashMap;
use wai_emit::{Emitter, Truth};
use wai_ir::{Binary, Unary, Value};
use wai_program::{Expr, ExprId, Reduction};

use super::amount::LEAST_POSITIVE;
use super::env::Env;
use crate::Lowering;

/// Those that have been worked out in one [`Env`] and one block.
pub(crate) type Margins = FxHashMap<ExprId, Value>;

impl Env {
    /// Positive if `expr` is true, negative if it is false, and zero if it is unknown.
    pub fn signed_margin(
        &mut self,
        cx: &mut Lowering<'_>,
        expr: ExprId,
        memo: &mut Margins,
    ) -> Value {
        if let Some(&margin) = memo.get(&expr) {
            return margin;
        }
        let truth = self.truth(cx, expr);
        let margin = match cx.exprs[expr] {
            Expr::Not(operand) => {
                let margin = self.signed_margin(cx, operand, memo);
                opposite(cx, margin)
            }
            ref node @ (Expr::And(ref operands) | Expr::Or(ref operands)) => {
                let is_and = matches!(node, Expr::And(_));
                let margins: Vec<_> =
                    operands.iter().map(|&operand| self.signed_margin(cx, operand, memo)).collect();
                let combined = margins
                    .into_iter()
                    .reduce(|a, b| if is_and { cx.b.min(a, b) } else { cx.b.max(a, b) });
                combined.unwrap_or_else(|| fixed_margin(cx, truth, f64::INFINITY))
            }
            Expr::Implies(condition, consequence) => {
                let [condition, consequence] =
                    [condition, consequence].map(|operand| self.signed_margin(cx, operand, memo));
                let excused = opposite(cx, condition);
                cx.b.max(excused, consequence)
            }
            Expr::Compare(_, a, b, Some(scale)) => {
                let distance = self.distance(cx, [a, b], scale);
                signed(cx, truth, distance)
            }
            Expr::If(condition, a, b) => {
                let [condition, a, b] =
                    [condition, a, b].map(|operand| self.signed_margin(cx, operand, memo));
                let otherwise = opposite(cx, condition);
                let [a, b] = [(condition, a), (otherwise, b)].map(|(x, y)| cx.b.min(x, y));
                let either = cx.b.max(a, b);
                agreeing(cx, truth, either)
            }
            Expr::Past(_) => {
                let (margin, _) = cx.parts.gauges.past_margin(cx, self, expr, memo);
                agreeing(cx, truth, margin)
            }
            // Outside a model, of an earlier record only the result is kept, and not the array.
            Expr::Reduce { op: Reduction::All | Reduction::Any, .. }
                if cx.program.model.is_some()
                    || !cx.exprs.facts(expr).has_unpack
                        && cx
                            .exprs
                            .facts(expr)
                            .names
                            .iter()
                            .all(|&it| self.arrival_of(it).is_some()) =>
            {
                let margin = self.quantified_margin(cx, expr);
                agreeing(cx, truth, margin)
            }
            Expr::Const(_) | Expr::Occurs(_) => fixed_margin(cx, truth, f64::INFINITY),
            _ => fixed_margin(cx, truth, 1.0),
        };
        memo.insert(expr, margin);
        margin
    }

    /// `all` is `not any not`, and `any` is as near as its nearest element.
    fn quantified_margin<'p>(&mut self, cx: &mut Lowering<'p>, expr: ExprId) -> Value {
        let none = cx.b.float(f64::NEG_INFINITY);
        let Expr::Reduce { op, index: number, len, filter, body, .. } = cx.exprs[expr] else {
            return none;
        };
        let turned =
            |cx: &mut Lowering<'p>, it| if op == Reduction::All { opposite(cx, it) } else { it };
        let (len, zero, best) = (self.eval(cx, len), cx.b.int(0), cx.b.local(none));
        let count = cx.b.select(len.flag, len.value, zero);
        let unrolled = self.unrolled_len(cx, len.value);
        let mut include = |cx: &mut Lowering<'p>, index| {
            let (is_left_out, margin) = self.with_index(number, index, len.value, |env| {
                (env.truth(cx, filter).no, env.signed_margin(cx, body, &mut Margins::default()))
            });
            let hit = turned(cx, margin);
            let hit = cx.b.select(is_left_out, none, hit);
            cx.update(best, Binary::Max, hit);
        };
        match unrolled {
            Some(count) => (0..count as i64).for_each(|index| {
                let index = cx.b.int(index);
                include(cx, index);
            }),
            None => cx.each_index(count, include),
        }
        let best = cx.b.read(best);
        turned(cx, best)
    }
}

fn fixed_margin(e: &mut Emitter<impl Sized>, truth: Truth, distance: f64) -> Value {
    let distance = e.b.float(distance);
    signed(e, truth, distance)
}

fn agreeing(e: &mut Emitter<impl Sized>, truth: Truth, margin: Value) -> Value {
    let (sided, zero) = (on_the_side_of(e, truth.yes, margin), e.b.float(0.0));
    let is_known = e.is_known(truth.val());
    e.b.select(is_known, sided, zero)
}

fn signed(e: &mut Emitter<impl Sized>, truth: Truth, distance: Value) -> Value {
    let (zero, negative) = (e.b.float(0.0), opposite(e, distance));
    let unless_true = e.b.select(truth.no, negative, zero);
    e.b.select(truth.yes, distance, unless_true)
}

/// The nearest number to `margin` that is positive if `holds`, and negative otherwise.
pub fn on_the_side_of(e: &mut Emitter<impl Sized>, holds: Value, margin: Value) -> Value {
    let [above, below] = [LEAST_POSITIVE, -LEAST_POSITIVE].map(|least| e.b.float(least));
    let (positive, negative) = (e.b.max(margin, above), e.b.min(margin, below));
    e.b.select(holds, positive, negative)
}

pub fn opposite(e: &mut Emitter<impl Sized>, margin: Value) -> Value {
    e.b.unary(Unary::Negate, margin)
}

/// `m / (1 + |m|)`, which keeps the order of margins and is at most one step of a pattern.
pub fn as_fraction(e: &mut Emitter<impl Sized>, margin: Value) -> Value {
    let [low, high, one] = [f64::MIN, f64::MAX, 1.0].map(|number| e.b.float(number));
    let margin = e.b.max(margin, low);
    let margin = e.b.min(margin, high);
    let size = e.b.unary(Unary::Abs, margin);
    let whole = e.b.add(one, size);
    e.b.divide(margin, whole)
}

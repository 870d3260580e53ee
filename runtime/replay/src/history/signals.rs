//! Which values explain each check, and what they are compared with.

use std::collections::{HashMap, HashSet};

use wai_program::query::{Input, Query};
use wai_program::{
    Arithmetic, Check, Constant, Data, Expr, ExprId, Formula, Program, SlicingId, Steps, Ty, Watch,
};
use wai_schema::{Kind, Scalar, Slot};

use super::naming::{Names, scaled, watch};

/// How many values of one check are plotted.
const MAX_VIEWS: usize = 12;

/// What a value is compared with, in that value's unit.
#[derive(Clone, Debug, PartialEq)]
pub enum Limit {
    Fixed(f64),
    /// That signal times the factor, which is what the label says.
    Moving {
        label: String,
        signal: usize,
        factor: f64,
    },
}

/// One plot of a check.
#[derive(Clone, Debug)]
pub struct View {
    pub label: String,
    pub signal: usize,
    pub limits: Vec<Limit>,
}

/// What to sample of one program.
#[derive(Clone, Debug, Default)]
pub struct Signals {
    /// Each is sampled once, however many checks read it.
    pub all: Vec<Watch>,
    /// For each check, its plots and how many more it would have had.
    pub views: Vec<(Vec<View>, usize)>,
    /// For each query, the names of its columns with the constants that they are compared with.
    pub row_limits: Vec<Vec<(String, f64)>>,
    /// For each signal, whether it has a value in each slice.
    pub(super) are_sliced: Vec<bool>,
    pub(super) sampling: Vec<Vec<(u32, ExprId)>>,
}

/// A past operator counts its own check's steps, so it is shared only among checks with the same.
type Identity<'p> = (ExprId, Option<SlicingId>, Option<&'p Steps>);

impl Signals {
    pub fn of(program: &Program) -> Signals {
        let (mut signals, mut known) = (Signals::default(), HashMap::new());
        program.checks.iter().for_each(|check| signals.add_check(program, check, &mut known));
        signals.row_limits =
            program.queries.iter().map(|query| row_limits(program, query)).collect();
        signals
    }

    fn add_check<'p>(
        &mut self,
        program: &'p Program,
        check: &'p Check,
        known: &mut HashMap<Identity<'p>, usize>,
    ) {
        let mut plots = plots(program, check);
        let left_out = plots.len().saturating_sub(MAX_VIEWS);
        plots.truncate(MAX_VIEWS);
        let mut sampled = Vec::new();
        let mut signal = |watch: Watch| {
            let (expr, item) = (watch.expr, &check.item);
            let steps = program.exprs.facts(expr).has_past.then_some(&item.steps);
            let signal = *known.entry((expr, item.slicing, steps)).or_insert_with(|| {
                self.all.push(watch);
                self.are_sliced.push(item.slicing.is_some());
                self.all.len() - 1
            });
            sampled.push((signal as u32, expr));
            signal
        };
        let views = plots.into_iter().map(|(watch, bounds)| {
            let mut limits = Vec::new();
            for (other, factor) in bounds {
                let limit = match constant(program, other.expr) {
                    Some(value) => Limit::Fixed(value * factor),
                    None => {
                        let label = scaled(&other.label, factor);
                        Limit::Moving { label, signal: signal(other), factor }
                    }
                };
                limits.extend((!limits.contains(&limit)).then_some(limit));
            }
            View { label: watch.label.clone(), signal: signal(watch), limits }
        });
        let views = views.collect();
        self.views.push((views, left_out));
        self.sampling.push(sampled);
    }
}

/// Each value to plot, with the other sides of its comparisons and what brings them to its unit.
fn plots(program: &Program, check: &Check) -> Vec<(Watch, Vec<(Watch, f64)>)> {
    let (roots, is_query) = match check.formula {
        Formula::Query(query) if program[query].sources.len() > 1 => (Vec::new(), true),
        Formula::Query(query) => (conditions(&program[query]), true),
        _ => (check.formula.roots().to_vec(), false),
    };
    let can_sample = |expr: ExprId| {
        let facts = program.exprs.facts(expr);
        facts.free_indices == 0
            && !facts.has_future
            && !(is_query && (facts.has_key || facts.has_past))
    };
    let watches =
        check.item.watches.iter().filter(|it| it.explains.is_none() && can_sample(it.expr));
    let names = Names { program, given: watches.cloned().collect() };
    let mut plots: Vec<_> = names.given.iter().map(|watch| (watch.clone(), Vec::new())).collect();
    let mut limits = HashSet::new();
    for mut sides in
        comparisons(program, roots).filter(|sides| sides.iter().all(|&it| can_sample(it)))
    {
        // What is bounded is rather an action than its context, and rather a name than a formula.
        sides.sort_by_key(|&side| {
            let reads = program.exprs.facts(side).reads.iter();
            let is_context = !reads.clone().any(|&event| program.schema[event].is_action);
            let is_formula = names.find(peel(&names, side, true).0).is_none();
            (constant(program, side).is_some(), is_context, is_formula)
        });
        // To scale a curve by a factor helps only if that leaves a named value to be bounded.
        let may_scale = constant(program, sides[1]).is_some()
            || names.find(peel(&names, sides[0], true).0).is_some();
        let (bounded, factors) = peel(&names, sides[0], may_scale);
        let (other, is_scaled) = (names.describe(sides[1]), factors[0].abs() != 1.0);
        if constant(program, bounded).is_some() || matches!(program.exprs[bounded], Expr::Key(_)) {
            continue;
        }
        let at = plots.iter().position(|(watch, _)| watch.expr == bounded).unwrap_or_else(|| {
            let mut own = names.describe(bounded);
            if own.scalar.unit.is_empty() && !is_scaled {
                own.scalar.unit.clone_from(&other.scalar.unit);
            }
            plots.push((own, Vec::new()));
            plots.len() - 1
        });
        plots[at].1.extend(factors.into_iter().map(|factor| (other.clone(), factor)));
        // A value that is drawn only scaled keeps a plot of its own.
        limits.extend((!is_scaled).then_some(sides[1]));
    }
    plots.retain(|(watch, bounds)| !bounds.is_empty() || !limits.contains(&watch.expr));
    plots.sort_by_key(|(_, bounds)| bounds.is_empty());
    plots
}

fn row_limits(program: &Program, query: &Query) -> Vec<(String, f64)> {
    let Some((event, Data::Record(parts))) = query.rows.first() else { return Vec::new() };
    let column = |(slot, part): (&Slot, &Data)| match *part {
        Data::Scalar(expr) => Some(watch(slot.name.clone(), expr, Scalar::new(Kind::F64))),
        _ => None,
    };
    let given = program.schema[*event].fields.iter().zip(parts).filter_map(column).collect();
    let (names, mut limits) = (Names { program, given }, Vec::new());
    for [left, right] in comparisons(program, conditions(query)) {
        for (side, other) in [(left, right), (right, left)] {
            let (bounded, factors) = peel(&names, side, true);
            let column = names.given.iter().find(|column| column.expr == bounded);
            if let Some((column, value)) = column.zip(constant(program, other)) {
                limits.extend(factors.iter().map(|factor| (column.label.clone(), value * factor)));
            }
        }
    }
    limits
}

fn conditions(query: &Query) -> Vec<ExprId> {
    let streams = if let Input::Streams(streams) = &query.from { &streams[..] } else { &[] };
    streams.iter().map(|stream| stream.filter).chain([query.condition, query.having]).collect()
}

/// The sides of each comparison of numbers that the conditions are made of, in source order.
fn comparisons(program: &Program, mut stack: Vec<ExprId>) -> impl Iterator<Item = [ExprId; 2]> {
    let mut visited = HashSet::new();
    stack.reverse();
    std::iter::from_fn(move || {
        while let Some(expr) = stack.pop() {
            match program.exprs[expr] {
                _ if program.exprs.ty(expr) != Ty::Bool || !visited.insert(expr) => {}
                Expr::Compare(_, left, right, Some(_)) => return Some([left, right]),
                Expr::Reduce { .. }
                | Expr::Iterate { .. }
                | Expr::Previous(..)
                | Expr::AsOf(..) => {}
                ref other => {
                    let from = stack.len();
                    other.for_each_operand(|operand| stack.push(operand));
                    stack[from..].reverse();
                }
            }
        }
        None
    })
}

/// Looks through `abs`, signs and, if it may, constant factors. Gives what lies inside, and the factors that
/// turn a bound on `side` into bounds on that.
fn peel(names: &Names<'_>, mut side: ExprId, may_scale: bool) -> (ExprId, Vec<f64>) {
    let (program, mut factor, mut is_symmetric) = (names.program, 1.0, false);
    let scale = |expr| constant(program, expr).filter(|value| may_scale && value.is_normal());
    while names.find(side).is_none() {
        (side, factor) = match program.exprs[side] {
            Expr::Abs(inner) => {
                is_symmetric = true;
                (inner, factor)
            }
            Expr::ToFloat(inner) | Expr::RoundToF32(inner) => (inner, factor),
            Expr::Negate(inner) => (inner, -factor),
            Expr::Arithmetic(Arithmetic::Multiply, inner, by) if let Some(by) = scale(by) => {
                (inner, factor / by)
            }
            Expr::Arithmetic(Arithmetic::Multiply, by, inner) if let Some(by) = scale(by) => {
                (inner, factor / by)
            }
            Expr::Arithmetic(Arithmetic::Divide, inner, by)
                if let Some(by) = scale(by).filter(|_| program.exprs.ty(side) == Ty::Float) =>
            {
                (inner, factor * by)
            }
            _ => break,
        };
    }
    (side, if is_symmetric { vec![factor, -factor] } else { vec![factor] })
}

pub(super) fn constant(program: &Program, expr: ExprId) -> Option<f64> {
    match program.exprs[expr] {
        Expr::Const(Constant::Int(value)) => Some(value as f64),
        Expr::Const(Constant::Float(bits)) => Some(f64::from_bits(bits)),
        _ => None,
    }
}

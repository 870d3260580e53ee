//! The linear constraints that checks, limits and domains put on an action.

use std::collections::BTreeMap;

use wai_emit::Emitter;
use wai_ir::{Unary, Value};
use wai_program::{CheckId, Comparison, Expr, ExprId, Formula, Looks};
use wai_schema::{Domain, EventId};

use super::Axis;
use super::linear::{Line, Pieces, Reader};
use crate::Lowering;
use crate::expr::Env;
use crate::gate::repair::linear;
use crate::gate::rewrite::Rewrites;
use crate::record::Record;

/// Those past this many are left to the judgement that follows the repair.
const MAX_CONSTRAINTS: usize = 1024;

const NOT_LINEAR: &str = "it is not linear in the action's fields";
const TEMPORAL: &str = "the action stands under a temporal operator";
const FIXED: &str = "a repair moves only float fields, and no element of an array";

/// `excess <= 0`.
pub(super) struct Constraint {
    pub excess: Line,
    pub is_strict: bool,
    /// Whether its opposite stands beside it, which leaves no room for a margin.
    pub is_equation: bool,
    /// If it compares one field with something fixed, that axis and that value.
    pub bound: Option<(usize, Value)>,
    pub is_in_force: Value,
    /// It applies only where each of these forks takes that option.
    pub options: Vec<(usize, i64)>,
}

#[derive(Default)]
pub(super) struct System {
    pub constraints: Vec<Constraint>,
    /// For each choice between alternatives, whether it is in force and how many it has.
    pub forks: Vec<(Value, i64)>,
}

/// What a formula asks of the action.
enum Demand {
    /// `left <= right`, or `<`.
    AtMost {
        left: Line,
        right: Line,
        is_strict: bool,
        is_equation: bool,
    },
    All(Vec<Demand>),
    /// One of them, unless the formula is true anyway.
    Any {
        options: Vec<Demand>,
        is_met: Value,
    },
}

pub(super) fn constraints(
    cx: &mut Lowering<'_>,
    env: &mut Env,
    action: EventId,
    axes: &[Axis<'_>],
    checks: &[CheckId],
    rewrites: &Rewrites<'_>,
    record: &Record,
) -> System {
    let (moves, pieces) = Default::default();
    let mut reader = Reader { env, action, axes, moves, pieces, lost: None };
    let mut demands = Vec::new();
    for &id in checks {
        let (check, facts) = (&cx.program[id], &cx.analysis.check_facts[id.0 as usize]);
        let lost = match check.formula {
            Formula::Query(_) => Some("it is a query"),
            _ if !facts.fields.contains(&action) => None,
            Formula::Pattern(_) => Some("it is a pattern"),
            _ if check.item.slicing.is_some() => Some("it has `for each`"),
            _ if facts.has_future => Some(TEMPORAL),
            Formula::Expr(formula) => {
                reader.env.timeline = cx.analysis.timeline(&check.item);
                reader.pieces.clear();
                demands.extend(reader.demand(cx, formula, true, &mut { MAX_CONSTRAINTS }));
                reader.lost.take().or_else(|| reader.has_fixed_part(cx, formula).then_some(FIXED))
            }
        };
        cx.unrepaired.borrow_mut().extend(lost.map(|reason| ((action, id), reason)));
    }
    let ranges = rewrites.float_limits(cx, action, record);
    for (index, axis) in axes.iter().enumerate() {
        let domain = match axis.scalar.domain {
            Some(Domain::Float(low, high)) => {
                Some((Value::FALSE, [low, high].map(|end| cx.b.float(end))))
            }
            _ => None,
        };
        for (is_met, ends) in ranges[index].iter().copied().chain(domain) {
            let (field, [low, high]) = (
                linear::field_line(cx, axes, index),
                ends.map(|at_start| Line { at_start, slopes: BTreeMap::new(), bare: None }),
            );
            let sides = [(low, field.clone()), (field, high)].map(|(left, right)| Demand::AtMost {
                left,
                right,
                is_strict: false,
                is_equation: false,
            });
            demands.push(Demand::Any { options: vec![Demand::All(sides.into())], is_met });
        }
    }
    let mut system = System::default();
    flatten(cx, Demand::All(demands), Value::TRUE, &[], &mut system);
    system
}

fn flatten(
    e: &mut Emitter<impl Sized>,
    demand: Demand,
    is_in_force: Value,
    options: &[(usize, i64)],
    system: &mut System,
) {
    match demand {
        _ if system.constraints.len() == MAX_CONSTRAINTS => {}
        Demand::All(demands) => {
            demands.into_iter().for_each(|demand| flatten(e, demand, is_in_force, options, system))
        }
        Demand::Any { options: demands, is_met } => {
            let (is_in_force, fork) = (
                e.b.and_not(is_in_force, is_met),
                (demands.len() > 1).then_some(system.forks.len()),
            );
            system.forks.extend(fork.map(|_| (is_in_force, demands.len() as i64)));
            for (option, demand) in (0..).zip(demands) {
                let options: Vec<_> =
                    options.iter().copied().chain(fork.map(|fork| (fork, option))).collect();
                flatten(e, demand, is_in_force, &options, system);
            }
        }
        Demand::AtMost { left, right, is_strict, is_equation } => {
            let bound =
                [(&left, &right), (&right, &left)].into_iter().find_map(|(field, other)| {
                    let (is_negated, &axis) = (
                        field.bare.filter(|_| other.slopes.is_empty())?,
                        field.slopes.keys().next()?,
                    );
                    Some((
                        axis,
                        if is_negated {
                            e.b.unary(Unary::Negate, other.at_start)
                        } else {
                            other.at_start
                        },
                    ))
                });
            let negated = linear::negated_line(e, &right);
            let (excess, floor) =
                (linear::line_sum(e, &left, &negated), e.b.float(f64::NEG_INFINITY));
            // Neither an unknown side nor an infinite allowance constrains anything.
            let is_number = e.b.less(floor, excess.at_start);
            let is_in_force = e.b.and(is_in_force, is_number);
            system.constraints.push(Constraint {
                excess,
                is_strict,
                is_equation,
                bound,
                is_in_force,
                options: options.to_vec(),
            });
        }
    }
}

impl Reader<'_> {
    /// Whether it demands something of fields that a repair leaves alone, with no alternative.
    fn has_fixed_part(&mut self, cx: &Lowering<'_>, formula: ExprId) -> bool {
        let parts = match &cx.exprs[formula] {
            Expr::And(all) => all,
            _ => std::slice::from_ref(&formula),
        };
        parts.iter().any(|&part| cx.exprs.reads_fields(part, self.action) && !self.moves(cx, part))
    }

    /// What makes `expr` be `wanted`; `None` if a repair has no hold on it.
    fn demand(
        &mut self,
        cx: &mut Lowering<'_>,
        expr: ExprId,
        wanted: bool,
        budget: &mut usize,
    ) -> Option<Demand> {
        *budget = budget.checked_sub(1).filter(|_| self.moves(cx, expr))?;
        let (operands, needs_all): (Vec<_>, _) = match cx.exprs[expr] {
            Expr::Not(operand) => return self.demand(cx, operand, !wanted, budget),
            Expr::Compare(op, a, b, _) => {
                let sides = self.pieces(cx, a).zip(self.pieces(cx, b));
                self.lost = self.lost.or(sides.is_none().then_some(NOT_LINEAR));
                return Some(comparison(op, wanted, sides?.into()));
            }
            Expr::And(ref all) => (all.iter().map(|&operand| (operand, wanted)).collect(), wanted),
            Expr::Or(ref all) => (all.iter().map(|&operand| (operand, wanted)).collect(), !wanted),
            Expr::Implies(a, b) => (vec![(a, !wanted), (b, wanted)], !wanted),
            Expr::If(condition, a, b) if !self.moves(cx, condition) => {
                let condition = self.env.truth(cx, condition);
                let branches = [(a, condition.no), (b, condition.yes)].into_iter().filter_map(
                    |(branch, is_met)| {
                        Some(Demand::Any {
                            options: vec![self.demand(cx, branch, wanted, budget)?],
                            is_met,
                        })
                    },
                );
                return Some(Demand::All(branches.collect()));
            }
            // No repair changes these.
            Expr::Known(_) => return None,
            ref node if node.looks(Looks::AtOneStep) => return None,
            ref other => {
                self.lost = Some(match other {
                    Expr::Past(_) => TEMPORAL,
                    Expr::Reduce { .. } => "the action stands inside a reduction",
                    _ => NOT_LINEAR,
                });
                return None;
            }
        };
        let (mut demands, mut is_met) = (Vec::new(), Value::FALSE);
        for (operand, wanted) in operands {
            if let Some(demand) = self.demand(cx, operand, wanted, budget) {
                demands.push(demand);
            } else {
                let truth = self.env.truth(cx, operand);
                is_met = cx.b.or(is_met, if wanted { truth.yes } else { truth.no });
            }
        }
        match demands.is_empty() {
            true => None,
            false if needs_all => Some(Demand::All(demands)),
            false => Some(Demand::Any { options: demands, is_met }),
        }
    }
}

fn comparison(op: Comparison, wanted: bool, [a, b]: [Pieces; 2]) -> Demand {
    use Comparison::*;
    match (op, wanted) {
        (Less, true) | (GreaterEqual, false) => at_most(&a, &b, true, false),
        (LessEqual, true) | (Greater, false) => at_most(&a, &b, false, false),
        (Greater, true) | (LessEqual, false) => at_most(&b, &a, true, false),
        (GreaterEqual, true) | (Less, false) => at_most(&b, &a, false, false),
        (Equal, true) | (NotEqual, false) => {
            Demand::All(vec![at_most(&a, &b, false, true), at_most(&b, &a, false, true)])
        }
        (Equal, false) | (NotEqual, true) => Demand::Any {
            options: vec![at_most(&a, &b, true, false), at_most(&b, &a, true, false)],
            is_met: Value::FALSE,
        },
    }
}

/// The greatest of some lines is at most something if all are, and the least if any is.
fn at_most(left: &Pieces, right: &Pieces, is_strict: bool, is_equation: bool) -> Demand {
    let join = |demands, needs_all| {
        if needs_all {
            Demand::All(demands)
        } else {
            Demand::Any { options: demands, is_met: Value::FALSE }
        }
    };
    let each = left.lines.iter().map(|low| {
        let each = right.lines.iter().map(|high| Demand::AtMost {
            left: low.clone(),
            right: high.clone(),
            is_strict,
            is_equation,
        });
        join(each.collect(), right.can_be(false))
    });
    join(each.collect(), left.can_be(true))
}

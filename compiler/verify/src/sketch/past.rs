//! Past operators as atoms. One follows from another if its operands do, and it looks further.

use wai_program::{Clock, Expr, ExprId, Exprs, Literal, Past, Program, Steps, Ty};

use super::{Frame, Sight, Sketch, Viewpoint};
use crate::solve::Effort;

/// A past operator, and its stored value on the canvas.
#[derive(Clone)]
pub(super) struct Recollection {
    expr: ExprId,
    past: Past,
    viewpoint: Viewpoint,
    value: ExprId,
}

/// Whether the operator has the same value in every item that has these steps, whatever others it
/// has: only the events that it names move it, or it looks between steps anyway.
pub(crate) fn is_steady(exprs: &Exprs, expr: ExprId, steps: &Steps) -> bool {
    let Expr::Past(past) = exprs[expr] else { return false };
    let is_plain = past.operands().iter().all(|&operand| !exprs.facts(operand).has_past);
    let occurs = &exprs.facts(expr).occurs;
    is_plain
        && match past {
            Past::Prev(_) => false,
            Past::Held(..) => occurs.is_empty(),
            Past::Since(_, p, q) => {
                !past.counts_steps()
                    && needs_event(exprs, (p, false))
                    && needs_event(exprs, (q, true))
                    && occurs.iter().all(|event| steps.events.contains(event))
            }
        }
}

/// Whether the literal is false at every step that is none of the events that it tests for.
fn needs_event(exprs: &Exprs, literal: Literal) -> bool {
    let (expr, is_positive) = literal;
    let mut operands = exprs.literals_in(literal).into_iter();
    match exprs[expr] {
        Expr::Occurs(_) => is_positive,
        Expr::Const(constant) => constant == wai_program::Constant::Bool(!is_positive),
        _ if exprs.facts(expr).occurs.is_empty() => false,
        Expr::Not(_) | Expr::And(_) | Expr::Or(_) | Expr::Implies(..) => {
            match exprs.is_conjunction(literal) {
                true => operands.any(|it| needs_event(exprs, it)),
                false => operands.all(|it| needs_event(exprs, it)),
            }
        }
        _ => false,
    }
}

/// Whether the formula is about nothing but one event, which comes at most once between two
/// judgements of a standing action.
fn is_of_one_arrival(program: &Program, expr: ExprId) -> bool {
    let facts = program.exprs.facts(expr);
    let is_plain = facts.vars.is_empty() && !facts.has_past && !facts.moves_with_time;
    matches!(*facts.names, [event] if is_plain && !program.schema[event].is_emitted && !program.schema[event].is_action)
}

impl Sketch<'_> {
    pub(super) fn recollection(&mut self, expr: ExprId, past: Past, frame: &Frame) -> ExprId {
        let (program, viewpoint) = (self.program, self.viewpoints[frame.viewpoint].clone());
        let (facts, bound) = (program.exprs.facts(expr), past.bound());
        if facts.free_indices != 0 || viewpoint.sight != Sight::Stored {
            return self.canvas.atom(Ty::Bool);
        }
        let is_certain = |&operand: &ExprId| {
            !program.exprs.contains(operand, |node| match *node {
                Expr::Occurs(event) => program.schema[event].is_emitted,
                Expr::Const(constant) => constant == wai_program::Constant::Unknown,
                Expr::Not(_) | Expr::And(_) | Expr::Or(_) => false,
                _ => true,
            })
        };
        let value = match keeps_all(past) && past.operands().iter().all(is_certain) {
            true => self.canvas.flag(),
            false => self.canvas.atom(Ty::Bool),
        };
        let cause = program.exprs.facts(past.cause());
        let is_lasting = cause.occurs.is_empty() && !cause.has_past;
        match past {
            Past::Since(_, p, q)
                if bound.from == 0
                    && (is_lasting
                        || self.is_true(p)
                            && bound.to != Some(0)
                            && is_steady(&program.exprs, expr, &viewpoint.steps)
                            && is_of_one_arrival(program, q)) =>
            {
                let now = self.value(q, frame);
                self.note_order(now, value, true);
            }
            Past::Held(p, _) if is_lasting => {
                let now = self.value(p, frame);
                self.note_order(value, now, true);
            }
            _ => {}
        }
        self.recollections.push(Recollection { expr, past, viewpoint, value });
        value
    }

    /// That `high` is true where `low` is, and with `both_lanes` not false where that is unknown.
    fn note_order(&mut self, low: ExprId, high: ExprId, both_lanes: bool) {
        self.canvas.note(&[low], high);
        if both_lanes {
            let [low, high] = [low, high].map(|it| self.canvas.possibly(it));
            self.canvas.note(&[low], high);
        }
    }

    pub fn count_recollections(&self) -> usize {
        self.recollections.len()
    }

    /// Adds how each of the first `count` past operators stands to the others.
    pub fn relate_recollections(&mut self, count: usize) {
        let all = self.recollections.clone();
        for (at, first) in all[..count].iter().enumerate() {
            for (a, b) in all[at + 1..].iter().flat_map(|other| [(first, other), (other, first)]) {
                if self.is_within(a, b) {
                    // How long a `held` may have been true depends on when its slice was made.
                    let both_lanes = !matches!(a.past, Past::Held(..))
                        || a.viewpoint.slicing == b.viewpoint.slicing;
                    self.note_order(a.value, b.value, both_lanes);
                }
            }
        }
    }

    /// Whether `b` is always at least as true as `a`.
    fn is_within(&self, a: &Recollection, b: &Recollection) -> bool {
        let (exprs, [here, there]) = (&self.program.exprs, [a, b].map(|it| &it.viewpoint));
        let are_steady = [a, b].iter().all(|it| is_steady(exprs, it.expr, &it.viewpoint.steps));
        let is_same_pace = here.steps == there.steps && here.slicing == there.slicing;
        if here.slice != there.slice || !keeps_all(a.past) || !keeps_all(b.past) {
            return false;
        } else if a.expr == b.expr && is_same_pace {
            return true;
        } else if [a, b]
            .iter()
            .any(|it| it.past.operands().iter().any(|&it| exprs.facts(it).has_past))
        {
            return false;
        }
        match (a.past, b.past) {
            (Past::Since(near, p, q), Past::Since(far, other_p, other_q)) => {
                let is_wider = far.from == 0 && far.to.is_none()
                    || near.clock == far.clock
                        && far.from <= near.from
                        && far.to.is_none_or(|far| near.to.is_some_and(|near| near <= far));
                // More steps only give `once` more chances.
                let has_more_steps = self.is_true(other_p)
                    && (far.clock == Clock::Nanoseconds || far.from == 0 && far.to.is_none())
                    && (here.slicing == there.slicing)
                    && here.steps.proposals.is_empty()
                    && here.steps.periods.iter().all(|it| there.steps.periods.contains(it))
                    && here.steps.events.iter().all(|it| there.steps.events.contains(it));
                is_wider
                    && (are_steady || is_same_pace || has_more_steps)
                    && self.always_follows(p, other_p, here)
                    && self.always_follows(q, other_q, here)
            }
            (Past::Held(p, long), Past::Held(other, short)) => {
                let starts_alike = here.slicing == there.slicing
                    || [p, other].iter().all(|&it| self.waits_for_key(it, here));
                short <= long && are_steady && starts_alike && self.always_follows(p, other, here)
            }
            (Past::Prev(p), Past::Prev(other)) => {
                is_same_pace && self.always_follows(p, other, here)
            }
            _ => false,
        }
    }

    /// Whether the formula is unknown until an event with the slice's key has come.
    fn waits_for_key(&self, expr: ExprId, viewpoint: &Viewpoint) -> bool {
        let (program, facts) = (self.program, self.program.exprs.facts(expr));
        let has_key =
            |&event: &_| viewpoint.slicing.is_some_and(|id| program.key_mask(id, event) != 0);
        !facts.names.is_empty()
            && facts.names.iter().all(has_key)
            && facts.names.iter().all(|&event| program.is_sensor(event))
            && facts.vars.is_empty()
            && !facts.moves_with_time
            && !facts.has_key
            && !program.exprs.contains(expr, |it| matches!(it, Expr::Known(_) | Expr::OrElse(..)))
    }

    /// Whether `high` is at least as true as `low` at any moment at all.
    fn always_follows(&self, low: ExprId, high: ExprId, viewpoint: &Viewpoint) -> bool {
        let [a, b] = [low, high].map(|it| self.program.exprs.facts(it));
        if low == high || self.is_true(high) {
            return true;
        } else if !a.names.iter().any(|it| b.names.contains(it))
            && !a.vars.iter().any(|it| b.vars.contains(it))
        {
            return false;
        }
        let mut sketch = Sketch::new(self.silence, [], self.deadline);
        let [low, high] = [low, high].map(|it| sketch.draw(it, viewpoint.clone()));
        sketch.look_into_arrays(sketch.mark());
        let canvas = &mut sketch.canvas;
        let [may_be_low, may_be_high] = [low, high].map(|it| canvas.possibly(it));
        let lanes = [canvas.follows(&[low], high), canvas.follows(&[may_be_low], may_be_high)];
        let both = canvas.all(lanes);
        let drawn = canvas.drawn(&[both], self.deadline);
        drawn.is_some_and(|mut drawn| drawn.follows(&[], drawn.truths[0], Effort::Slight))
    }
}

/// Whether its memory cannot run out, which would blur its value.
fn keeps_all(past: Past) -> bool {
    let bound = past.bound();
    !matches!(past, Past::Since(..)) || bound.to.is_none_or(|to| 2 * bound.from <= to)
}

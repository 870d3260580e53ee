//! `held`, which watches its operand between steps too.

use wai_analysis::Timeline;
use wai_emit::{Emitter, Truth};
use wai_ir::{Binary, CellId, Value};
use wai_program::ExprId;
use wai_schema::MAX_TIME;

use crate::Lowering;
use crate::expr::Env;
use crate::step::{Change, Trigger};
use crate::temporal::Monitors;

/// Later than any clock, with room to add a duration.
pub(super) const NOT_HELD: i64 = 2 * MAX_TIME + 2;

/// A `held` that a step may affect, and its operand at that step.
pub(crate) struct Hold {
    is_touched: Value,
    timeline: Timeline,
    operand: ExprId,
    starts: [CellId; 2],
    is_spoiled: Option<CellId>,
    /// A time bound such as `[2 s:2 s]` holds for one instant, which a deadline looks back at.
    seen: Vec<Truth>,
}

pub(super) fn held(
    e: &mut Emitter<impl Sized>,
    env: &Env,
    starts: [CellId; 2],
    operand: Truth,
    duration: i64,
) -> Truth {
    let [yes, may] = maturities(e, starts, duration).map(|at| {
        let is_mature = e.b.less_equal(at, env.clock);
        e.b.or(is_mature, e.b.bool(duration == 0))
    });
    let is_too_young = e.b.not(may);
    e.both(operand, Truth::new(yes, is_too_young))
}

pub(super) fn maturities(
    e: &mut Emitter<impl Sized>,
    starts: [CellId; 2],
    duration: i64,
) -> [Value; 2] {
    starts.map(|start| {
        let start = e.get(start);
        e.b.with(Binary::Add, start, 2 * duration)
    })
}

/// After the step has been committed, starts, keeps or ends each run of truth.
pub fn restart_holds(cx: &mut Lowering<'_>, rest: &mut Env, holds: Vec<Hold>) {
    for hold in holds {
        cx.when(hold.is_touched, |cx| hold.restart(cx, rest));
    }
}

impl Hold {
    fn restart(self, cx: &mut Lowering<'_>, rest: &mut Env) {
        let Hold { timeline, operand, starts, is_spoiled, seen, .. } = self;
        rest.timeline = timeline;
        let (at_rest, now, never) =
            (rest.truth(cx, operand), cx.whole(rest.clock), cx.b.int(NOT_HELD));
        for truth in seen.iter().chain([&at_rest]) {
            let spoils = cx.is_spoiled(truth.val());
            is_spoiled.into_iter().for_each(|cell| cx.raise(cell, spoils));
        }
        let at_step = seen.into_iter().fold(Truth::TRUE, |all, truth| cx.both(all, truth));
        let lanes = [(at_step.yes, at_rest.yes), (cx.may(at_step), cx.may(at_rest))];
        for (cell, (is_unbroken, goes_on)) in starts.into_iter().zip(lanes) {
            let old = cx.get(cell);
            let earliest = cx.b.min(old, now);
            let start = cx.b.select(is_unbroken, earliest, now);
            let start = cx.b.select(goes_on, start, never);
            cx.set(cell, start);
        }
    }
}

impl Monitors {
    pub fn holds(&self, cx: &mut Lowering<'_>, env: &mut Env, change: &Change<'_>) -> Vec<Hold> {
        let mut holds = Vec::new();
        for (&(timeline, expr), monitor) in &self.all {
            let Some((operand, starts)) = monitor.memory.watched_between_steps() else {
                continue;
            };
            if cx.analysis[timeline].pace.slicing != env.slicing {
                continue;
            }
            let is_touched = change.touches(cx, cx.exprs.facts(expr), timeline);
            if is_touched != Value::FALSE {
                env.timeline = timeline;
                let mut seen = vec![env.truth(cx, operand)];
                let facts = cx.exprs.facts(operand);
                if matches!(change.trigger, Trigger::Deadline(_))
                    && (facts.has_past || facts.moves_with_time)
                {
                    let mut instant = Env::at(cx.whole(env.clock), env.slicing);
                    instant.timeline = timeline;
                    seen.push(instant.truth(cx, operand));
                }
                let is_spoiled = monitor.is_spoiled;
                holds.push(Hold { is_touched, timeline, operand, starts, is_spoiled, seen });
            }
        }
        holds
    }
}

//! Notes which standing actions a step calls into question, and then has those judged again.

use wai_analysis::Sliced;
use wai_emit::Emitter;
use wai_ir::{Binary, CellId, Output, State, Value};
use wai_program::{Facts, QueryId};
use wai_schema::EventId;

use super::bearing::Bearing;
use super::standing::Standing;
use crate::Lowering;
use crate::expr::Env;
use crate::gate::Actions;
use crate::step::{Change, Trigger};

/// Tightening can change `var`s, and so call for more. After this many rounds the gate revokes.
const MAX_ROUNDS: i64 = 8;

impl Actions {
    pub fn unsettle_after(&self, cx: &mut Lowering<'_>, change: &Change<'_>) {
        // A deadline counts only through `var`s here; `unsettle_at_deadline` sees to the rest.
        let is_deadline = matches!(change.trigger, Trigger::Deadline(_));
        let common = is_any_touched(cx, &self.common_bearings, change, is_deadline);
        let common = self.halts.unsettle_sharers(cx, change.trigger.event(), common);
        self.each_standing(cx, |cx, action, standing| {
            // Its own release was judged just now.
            let is_own = change.trigger.event() == Some(action);
            let only_vars = is_own || is_deadline;
            if standing.keyed.is_some() {
                return self.unsettle_keys(cx, action, standing, change, only_vars);
            }
            let common = match is_own {
                true => is_any_touched(cx, &self.common_bearings, change, true),
                false => common(action),
            };
            let is_touched = is_any_touched(cx, &standing.bearings, change, only_vars);
            let mut may_fall_back = is_fallback_touched(cx, action, change, only_vars);
            if may_fall_back != Value::FALSE {
                let is_overdue = cx.get(standing.is_overdue);
                may_fall_back = cx.b.and(may_fall_back, is_overdue);
            }
            let is_due = cx.b.any([common, is_touched, may_fall_back]);
            standing.unsettle(cx, is_due);
        });
    }

    /// What happens in one slice calls into question only the action for that slice's key.
    fn unsettle_keys(
        &self,
        cx: &mut Lowering<'_>,
        action: EventId,
        standing: &Standing,
        change: &Change<'_>,
        only_vars: bool,
    ) {
        let Some(keyed) = &standing.keyed else { return };
        let change = &Change { trigger: change.trigger, vars: change.vars.with_effect(cx) };
        let present = cx.parts.slices.present(cx).map(|slices| slices.id);
        let mut is_due = is_fallback_touched(cx, action, change, only_vars);
        for bearing in self.common_bearings.iter().chain(&standing.bearings) {
            let slicing = bearing.bearer.item(cx.program).slicing;
            let is_touched = match (present, slicing.zip(change.trigger.event())) {
                (Some(_), _) if slicing != present => Value::FALSE,
                // Each slice that an event with a key reaches unsettles its own action, so only
                // the shared `var`s are left to look at.
                (None, Some((slicing, event))) if cx.program.key_mask(slicing, event) != 0 => {
                    bearing.is_touched(cx, change, true)
                }
                _ => bearing.is_touched(cx, change, only_vars),
            };
            is_due = cx.b.or(is_due, is_touched);
        }
        match present {
            Some(slicing) => keyed.unsettle_slice(cx, standing, slicing, is_due),
            None => standing.unsettle(cx, is_due),
        }
    }

    /// To be called before the event is remembered. If it ends a sensor's silence, what that hid
    /// counts again, though the step may change none of it, and `??` may have stood in for it.
    pub fn unsettle_as_silence_ends(&self, cx: &mut Lowering<'_>, event: EventId) {
        self.each_standing(cx, |cx, _, standing| {
            if standing.sensors.binary_search(&event).is_ok() {
                let before = Env::at_rest(cx, None);
                let was_heard = cx.parts.histories.presence(cx, &before, event, 0).flag;
                let was_silent = cx.b.not(was_heard);
                standing.unsettle(cx, was_silent);
            }
        });
    }

    /// For what may bear on the action of any key.
    pub fn unsettle_keyed(&self, cx: &mut Lowering<'_>) {
        self.each_standing(cx, |cx, _, standing| {
            standing.unsettle(cx, cx.b.bool(standing.keyed.is_some()));
        });
    }

    /// Asks for standing actions to be looked at, once the step is over.
    pub fn call_for_settling(&self, e: &mut Emitter<impl Sized>) {
        e.set(self.unsettled, Value::TRUE);
    }

    pub fn unsettle_at_deadline(&self, cx: &mut Lowering<'_>, slicing: Sliced) {
        let is_due = |cx: &mut Lowering<'_>, timers: &[CellId]| {
            let is_here = |timer: &CellId| cx.table_of(*timer).is_some() == slicing.is_some();
            let timers: Vec<_> = timers.iter().copied().filter(is_here).collect();
            cx.is_due(&timers)
        };
        let common = is_due(cx, &cx.parts.timers.of_all_actions);
        self.each_standing(cx, |cx, action, standing| {
            let own = is_due(cx, &cx.parts.timers.of_actions[&action]);
            let is_heard = cx.b.or(common, own);
            match (&standing.keyed, slicing) {
                (Some(keyed), Some(slicing)) => {
                    keyed.unsettle_slice(cx, standing, slicing, is_heard)
                }
                (Some(keyed), None) => {
                    standing.unsettle(cx, is_heard);
                    keyed.unsettle_stale(cx, standing);
                }
                (None, _) => {
                    let is_stale = is_due(cx, standing.silence.as_slice());
                    let is_due = cx.b.or(is_heard, is_stale);
                    standing.unsettle(cx, is_due);
                }
            }
        });
    }

    /// A timer has moved the query on.
    pub fn unsettle_for_query(&self, cx: &mut Lowering<'_>, query: QueryId) {
        self.each_standing(cx, |cx, _, standing| {
            let bears = standing.bearings.iter().any(|bearing| bearing.queries.contains(&query));
            standing.unsettle(cx, cx.b.bool(bears));
        });
    }

    pub fn settle_if_needed(&self, cx: &mut Lowering<'_>) {
        let is_needed = cx.get(self.unsettled);
        cx.when(is_needed, |cx| {
            cx.b.call(self.settle, &[]);
        });
        self.judge_claims(cx);
        self.probe_outputs(cx, &[Output::Fallback, Output::InForce]);
    }

    pub(super) fn settle(&self, cx: &mut Lowering<'_>) {
        let zero = cx.b.int(0);
        let rounds = cx.b.local(zero);
        cx.if_live(State::Cell(cx.parts.halt.doubt), |cx| {
            let doubt = cx.get(cx.parts.halt.doubt);
            self.each_standing(cx, |cx, _, standing| cx.raise(standing.is_unsettled, doubt));
        });
        cx.repeat(|cx| {
            let (is_needed, round) = (cx.get(self.unsettled), cx.b.read(rounds));
            cx.stop_unless(is_needed);
            cx.set(self.unsettled, Value::FALSE);
            let has_time = cx.b.with(Binary::Less, round, MAX_ROUNDS);
            let gives_up = cx.b.not(has_time);
            self.each_standing(cx, |cx, _, standing| {
                let (is_unsettled, is_active) =
                    (cx.get(standing.is_unsettled), cx.get(standing.is_active));
                let is_due = cx.b.and(is_unsettled, is_active);
                cx.set(standing.is_unsettled, Value::FALSE);
                let due_key = standing.keyed.as_ref().map(|keyed| (keyed, keyed.take_due(cx)));
                cx.either(
                    is_due,
                    |cx| _ = cx.b.call(standing.rejudge, &[gives_up]),
                    |cx| {
                        due_key
                            .into_iter()
                            .for_each(|(keyed, row)| keyed.rejudge_row(cx, row, gives_up))
                    },
                );
            });
            cx.increment(rounds);
        });
        cx.set(cx.parts.halt.doubt, Value::FALSE);
        self.judge_claims_at_moments(cx);
        self.forget_moments(cx);
    }
}

fn is_any_touched(
    cx: &mut Lowering<'_>,
    bearings: &[Bearing],
    change: &Change<'_>,
    only_vars: bool,
) -> Value {
    bearings.iter().fold(Value::FALSE, |so_far, bearing| {
        if so_far == Value::TRUE {
            return so_far;
        }
        let is_touched = bearing.is_touched(cx, change, only_vars);
        cx.b.or(so_far, is_touched)
    })
}

fn is_fallback_touched(
    cx: &mut Lowering<'_>,
    action: EventId,
    change: &Change<'_>,
    only_vars: bool,
) -> Value {
    let mut facts = Facts::default();
    if let Some(fallback) = &cx.program.behaviour(action).fallback {
        fallback.for_each_expr(&mut |expr| facts.absorb(cx.exprs.facts(expr)));
    }
    let is_named = if only_vars { Value::FALSE } else { change.trigger.is_about(cx, &facts.names) };
    let is_written = change.vars.include(cx, &facts.vars);
    cx.b.or(is_named, is_written)
}

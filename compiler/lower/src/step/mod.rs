//! One step: judge on the old state, then commit.

pub(crate) mod checks;
pub(crate) mod emit;
pub(crate) mod firing;
mod halt;
pub(crate) mod race;
mod vars;

use std::rc::Rc;

pub(crate) use checks::Checks;
pub(crate) use emit::{Emission, Emitted};
pub(crate) use firing::Firing;
pub(crate) use halt::Halt;
pub(crate) use race::Writer;
pub(crate) use vars::Vars;
use wai_analysis::{Sliced, Timeline};
use wai_emit::{Emitter, Val};
use wai_ir::Value;
use wai_program::{Effect, Facts, IdSet, Program, RuleId, Steps, VarId};
use wai_schema::EventId;

use crate::automaton::Reading;
use crate::expr::{Arrival, Env, Remembered};
use crate::temporal::{Hold, Progress, held};
use crate::{Lowering, automaton};

/// What makes a step.
#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    /// An event, or the release of an action.
    Event(Arrival),
    Proposal(Arrival),
    /// Whether each period is due.
    Tick(Vec<(i64, Value)>),
    /// The start of time, or a deadline pass; whether each rule is judged. No step for past operators.
    Deadline(Rc<[Value]>),
}

/// Items are judged before a step's effects land, or after; see "A step" in docs/semantics.md.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Early,
    Late,
}

/// When an item with these [`wai_analysis::early_events`] is judged at the step.
pub(crate) fn phase(early_events: Option<&IdSet<EventId>>, trigger: &Trigger) -> Phase {
    match early_events {
        Some(events) if trigger.event().is_none_or(|event| !events.contains(&event)) => Phase::Late,
        _ => Phase::Early,
    }
}

/// What a step may have changed.
pub(crate) struct Change<'a> {
    pub trigger: &'a Trigger,
    pub vars: IdSet<VarId>,
}

/// What a step is going to do to one slicing.
pub(crate) struct Draft<'p, 't> {
    pub change: Change<'t>,
    pub firings: Vec<Firing<'p>>,
    columns: Option<(Vec<Val>, Arrival)>,
    progress: Vec<Progress>,
    holds: Vec<Hold>,
    readings: Vec<Reading<'p>>,
}

impl Trigger {
    fn is_release(&self, program: &Program) -> bool {
        matches!(self, Trigger::Event(arrival) if program.schema[arrival.event].is_action)
    }

    pub fn event(&self) -> Option<EventId> {
        match self {
            Trigger::Event(arrival) | Trigger::Proposal(arrival) => Some(arrival.event),
            Trigger::Tick(_) | Trigger::Deadline(_) => None,
        }
    }
}

pub fn step(cx: &mut Lowering<'_>, trigger: &Trigger) {
    let env = Env::at_step(cx, trigger);
    step_and(cx, env, trigger, |_| {});
}

/// Runs `then` once the step is committed, before what it emits.
pub fn step_and<'p>(
    cx: &mut Lowering<'p>,
    mut env: Env,
    trigger: &Trigger,
    then: impl FnOnce(&mut Lowering<'p>),
) {
    let mut draft = draft(cx, &mut env, trigger);
    let mut emissions = emit::emissions(cx, &mut env, &draft.firings);
    cx.parts.queries.run(cx, &env, trigger);
    cx.parts.slices.step(cx, &mut env, &mut draft, &mut emissions);
    cx.parts.halt.apply(cx, &mut env, &draft.firings);
    let change = commit(cx, &mut env, draft, true);
    cx.parts.slices.follow_shared_vars(cx, &env, &change);
    cx.parts.actions.keep_fallbacks(cx, trigger);
    then(cx);
    cx.parts.queries.hand_on_rows(cx, trigger);
    cx.parts.emitted.emit(cx, emissions);
}

/// Judges the items of `env`'s slicing and works out what the step will change there.
pub fn draft<'p, 't>(cx: &mut Lowering<'p>, env: &mut Env, trigger: &'t Trigger) -> Draft<'p, 't> {
    if let Trigger::Proposal(proposal) = trigger
        && cx.analysis.keeper(proposal.event, env.slicing) == env.slicing
    {
        let now = cx.whole(env.clock);
        cx.set(cx.parts.histories.of(cx, proposal.event, env.slicing)[0].proposed_at, now);
    }
    checks::report_checks(cx, env, trigger, Phase::Early);
    cx.parts.actions.keep_moments(cx, env, trigger);
    let firings = firing::firings(cx, env, |cx, rule, effect| is_judged(cx, rule, effect, trigger));
    let change = Change { trigger, vars: cx.parts.vars.written(cx, env.slicing, trigger) };
    let arrival = env
        .arrival
        .clone()
        .filter(|arrival| cx.analysis.keeper(arrival.event, env.slicing) == env.slicing);
    let columns =
        arrival.map(|arrival| (cx.parts.histories.columns(cx, env, arrival.event), arrival));
    let (progress, holds) = (
        cx.parts.past.progress(cx, env, trigger, Phase::Early),
        cx.parts.past.holds(cx, env, &change),
    );
    Draft {
        change,
        firings,
        columns,
        progress,
        holds,
        readings: cx.parts.automata.readings(cx, env),
    }
}

/// Without `is_last`, the late phase is left to the caller.
pub fn commit<'p, 't>(
    cx: &mut Lowering<'p>,
    env: &mut Env,
    mut draft: Draft<'p, 't>,
    is_last: bool,
) -> Change<'t> {
    let writes = cx.parts.vars.writes(cx, env, &draft.firings);
    automaton::take_steps(cx, std::mem::take(&mut draft.readings));
    cx.parts.past.apply_progress(cx, std::mem::take(&mut draft.progress));
    cx.parts.vars.write(cx, writes);
    if is_last {
        late_phase(cx, env, draft.change.trigger);
    }
    remember_arrival(cx, env, &mut draft);
    come_to_rest(cx, env.slicing, draft.holds, &draft.change);
    cx.parts.actions.unsettle_after(cx, &draft.change);
    draft.change
}

pub fn late_phase(cx: &mut Lowering<'_>, env: &Env, trigger: &Trigger) {
    let mut late = env.afresh(env.slicing);
    checks::report_checks(cx, &mut late, trigger, Phase::Late);
    let progress = cx.parts.past.progress(cx, &mut late, trigger, Phase::Late);
    cx.parts.past.apply_progress(cx, progress);
}

pub fn remember_arrival(cx: &mut Lowering<'_>, env: &mut Env, draft: &mut Draft<'_, '_>) {
    if let Some((columns, arrival)) = draft.columns.take() {
        cx.parts.histories.remember(cx, env, &arrival, &columns);
        env.remembered =
            if env.slicing.is_none() { Remembered::OutsideSlices } else { Remembered::Everywhere };
    }
}

pub fn come_to_rest(cx: &mut Lowering<'_>, slicing: Sliced, holds: Vec<Hold>, change: &Change<'_>) {
    let mut rest = Env::at_rest(cx, slicing);
    held::restart_holds(cx, &mut rest, holds);
    cx.parts.timers.rearm(cx, &mut rest, change);
    cx.parts.silent_keys.count(cx, &rest);
}

/// Whether an effect of the rule is judged at this step.
pub fn is_judged(cx: &mut Lowering<'_>, rule: RuleId, effect: &Effect, trigger: &Trigger) -> Value {
    match (effect, trigger) {
        (Effect::SetField(..) | Effect::Scale(..) | Effect::Limit { .. }, _) => Value::FALSE,
        (Effect::Halt | Effect::Resume, _) if trigger.is_release(cx.program) => Value::FALSE,
        (_, Trigger::Deadline(rules)) => rules[rule.0 as usize],
        _ => is_step(cx, &cx.program[rule].item.steps, trigger),
    }
}

pub fn is_step(e: &mut Emitter<impl Sized>, steps: &Steps, trigger: &Trigger) -> Value {
    match trigger {
        Trigger::Event(arrival) => e.b.bool(steps.events.contains(&arrival.event)),
        Trigger::Proposal(proposal) => e.b.bool(steps.proposals.contains(&proposal.event)),
        Trigger::Tick(due) => {
            e.b.any(due.iter().filter(|tick| steps.periods.contains(&tick.0)).map(|tick| tick.1))
        }
        Trigger::Deadline(_) => Value::FALSE,
    }
}

/// Whether the step may have changed the value of something with these facts.
pub fn touches(
    cx: &mut Lowering<'_>,
    change: &Change<'_>,
    facts: &Facts,
    timeline: Timeline,
) -> bool {
    let is_named = match change.trigger {
        Trigger::Event(arrival) => facts.names.contains(&arrival.event),
        // A proposal changes nothing but the action's `age`.
        Trigger::Proposal(proposal) => {
            facts.moves_with_time && facts.names.contains(&proposal.event)
        }
        Trigger::Tick(_) => false,
        Trigger::Deadline(_) => true,
    };
    // A slice may be new, and then everything in it has to start.
    cx.parts.slices.present(cx).is_some()
        || is_named
        || facts.vars.iter().any(|var| change.vars.contains(var))
        || facts.has_past
            && is_step(cx, &cx.analysis[timeline].pace.steps, change.trigger) != Value::FALSE
}

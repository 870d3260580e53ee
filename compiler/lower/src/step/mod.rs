//! One step: judge on the old state, then commit.

mod change;
pub(crate) mod checks;
pub(crate) mod emit;
pub(crate) mod firing;
mod halt;
pub(crate) mod race;
mod shared;
mod trigger;
mod vars;

pub(crate) use change::{Change, Writes};
pub(crate) use checks::Checks;
pub(crate) use emit::{Emission, Emitted};
pub(crate) use firing::Firing;
pub(crate) use halt::Halt;
pub(crate) use race::Writer;
pub(crate) use shared::SharedSteps;
pub(crate) use trigger::{Phase, Trigger, is_judged};
pub(crate) use vars::Vars;
use wai_analysis::Sliced;
use wai_emit::Val;

use crate::automaton::Reading;
use crate::expr::{Arrival, Env, Remembered};
use crate::temporal::{Hold, Progress, held};
use crate::{Lowering, automaton};

/// What a step is going to do to one slicing.
pub(crate) struct Draft<'p, 't> {
    pub change: Change<'t>,
    pub firings: Vec<Firing<'p>>,
    columns: Option<(Vec<Val>, Arrival)>,
    progress: Vec<Progress>,
    holds: Vec<Hold>,
    readings: Vec<Reading<'p>>,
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
    if let Trigger::Event(arrival) = trigger {
        cx.parts.actions.unsettle_as_silence_ends(cx, arrival.event);
    }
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
    env.reduce_arriving_bytes(cx);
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
    cx.parts.vars.write(cx, writes, &mut draft.change.vars);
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

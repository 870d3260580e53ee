//! One step: judge on the old state, then commit.

mod checks;
mod emit;
mod firing;
mod halt;
mod plan;
mod race;
mod vars;

use std::rc::Rc;

use wai_ir::Value;
use wai_program::{Effect, Facts, IdSet, Program, RuleId, Steps, VarId};
use wai_schema::EventId;

pub(crate) use emit::Emission;
pub(crate) use firing::Firing;
pub(crate) use plan::{Plan, formula_roots, phase};
pub(crate) use race::Writer;

use crate::automaton::Reading;
use crate::expr::{Arrival, Env, Remembered, Val};
use crate::temporal::{Hold, Progress, Timeline};
use crate::{Lowering, Unit};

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

/// What a step may have changed.
pub(crate) struct Change<'a> {
    pub trigger: &'a Trigger,
    pub vars: IdSet<VarId>,
}

/// What a step is going to do to one unit.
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

impl<'p> Lowering<'p> {
    pub fn step(&mut self, trigger: &Trigger) {
        let env = self.at_step(trigger);
        self.step_and(env, trigger, |_| {});
    }

    /// Runs `then` once the step is committed, before what it emits.
    pub fn step_and(&mut self, mut env: Env, trigger: &Trigger, then: impl FnOnce(&mut Self)) {
        let mut draft = self.draft(&mut env, trigger);
        let mut emissions = self.emissions(&mut env, &draft.firings);
        self.run_queries(&env, trigger);
        self.step_slices(&mut env, &mut draft, &mut emissions);
        self.apply_halts(&mut env, &draft.firings);
        let change = self.commit(&mut env, draft, true);
        self.follow_shared_vars(&env, &change);
        self.keep_fallbacks(trigger);
        then(self);
        self.hand_on_rows(trigger);
        self.emit(emissions);
    }

    /// Judges the items of `env`'s unit and works out what the step will change there.
    pub fn draft<'t>(&mut self, env: &mut Env, trigger: &'t Trigger) -> Draft<'p, 't> {
        if let Trigger::Proposal(proposal) = trigger
            && self.keeper(proposal.event, env.unit) == env.unit
        {
            let now = self.whole(env.clock);
            self.set(self.history(proposal.event, env.unit)[0].proposed_at, now);
        }
        self.report_checks(env, trigger, Phase::Early);
        self.keep_moments(env, trigger);
        let firings = self.firings(env, |this, rule, effect| this.is_judged(rule, effect, trigger));
        let change = Change { trigger, vars: self.written_vars(env.unit, trigger) };
        let arrival =
            env.arrival.clone().filter(|arrival| self.keeper(arrival.event, env.unit) == env.unit);
        let columns = arrival.map(|arrival| (self.columns(env, arrival.event), arrival));
        let (progress, holds) =
            (self.progress(env, trigger, Phase::Early), self.holds(env, &change));
        Draft { change, firings, columns, progress, holds, readings: self.readings(env) }
    }

    /// Without `is_last`, the late phase is left to the caller.
    pub fn commit<'t>(
        &mut self,
        env: &mut Env,
        mut draft: Draft<'p, 't>,
        is_last: bool,
    ) -> Change<'t> {
        let writes = self.var_writes(env, &draft.firings);
        self.move_automata(std::mem::take(&mut draft.readings));
        self.apply_progress(std::mem::take(&mut draft.progress));
        self.write_vars(writes);
        if is_last {
            self.late_phase(env, draft.change.trigger);
        }
        self.remember_arrival(env, &mut draft);
        self.come_to_rest(env.unit, draft.holds, &draft.change);
        self.unsettle_actions(&draft.change);
        draft.change
    }

    pub fn late_phase(&mut self, env: &Env, trigger: &Trigger) {
        let mut late = env.afresh(env.unit);
        self.report_checks(&mut late, trigger, Phase::Late);
        let progress = self.progress(&mut late, trigger, Phase::Late);
        self.apply_progress(progress);
    }

    pub fn remember_arrival(&mut self, env: &mut Env, draft: &mut Draft<'_, '_>) {
        if let Some((columns, arrival)) = draft.columns.take() {
            self.remember(env, &arrival, &columns);
            env.remembered =
                if env.unit.is_none() { Remembered::OutsideSlices } else { Remembered::Everywhere };
        }
    }

    pub fn come_to_rest(&mut self, unit: Unit, holds: Vec<Hold>, change: &Change<'_>) {
        let mut rest = self.at_rest(unit);
        self.restart_holds(&mut rest, holds);
        self.rearm(&mut rest, change);
        self.count_silent_keys(&rest);
    }

    /// Whether an effect of the rule is judged at this step.
    pub fn is_judged(&mut self, rule: RuleId, effect: &Effect, trigger: &Trigger) -> Value {
        match (effect, trigger) {
            (Effect::SetField(..) | Effect::Scale(..) | Effect::Limit { .. }, _) => Value::FALSE,
            (Effect::Halt | Effect::Resume, _) if trigger.is_release(self.program) => Value::FALSE,
            (_, Trigger::Deadline(rules)) => rules[rule.0 as usize],
            _ => self.is_step(&self.program[rule].item.steps, trigger),
        }
    }

    pub fn is_step(&mut self, steps: &Steps, trigger: &Trigger) -> Value {
        match trigger {
            Trigger::Event(arrival) => self.b.bool(steps.events.contains(&arrival.event)),
            Trigger::Proposal(proposal) => self.b.bool(steps.proposals.contains(&proposal.event)),
            Trigger::Tick(due) => self
                .b
                .any(due.iter().filter(|tick| steps.periods.contains(&tick.0)).map(|tick| tick.1)),
            Trigger::Deadline(_) => Value::FALSE,
        }
    }

    /// Whether the step may have changed the value of something with these facts.
    pub fn touches(&mut self, change: &Change<'_>, facts: &Facts, timeline: Timeline) -> bool {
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
        self.present_slices().is_some()
            || is_named
            || facts.vars.iter().any(|var| change.vars.contains(var))
            || facts.has_past
                && self.is_step(&self.plan[timeline].steps.clone(), change.trigger) != Value::FALSE
    }
}

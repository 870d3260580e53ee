//! One step: judge on the old state, then commit.

mod checks;
mod emit;
mod halt;
mod plan;
mod race;
mod vars;

use std::rc::Rc;

use wai_ir::Value;
use wai_program::{Effect, Facts, IdSet, Program, RuleId, Steps, VarId};
use wai_schema::EventId;

pub(crate) use plan::{Plan, formula_roots, phase};
pub(crate) use race::Writer;

use crate::Lowering;
use crate::expr::{Arrival, Env, Truth};
use crate::temporal::Timeline;

/// What makes a step.
#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    /// An event, or the release of an action.
    Event(Arrival),
    Proposal(EventId),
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

/// An effect of a rule that is judged at this step, and whether it fires.
pub(crate) struct Firing<'p> {
    pub rule: RuleId,
    pub effect: &'p Effect,
    pub fires: Truth,
}

impl Trigger {
    fn is_release(&self, program: &Program) -> bool {
        matches!(self, Trigger::Event(arrival) if program.schema[arrival.event].is_action)
    }

    pub fn event(&self) -> Option<EventId> {
        match self {
            Trigger::Event(arrival) => Some(arrival.event),
            Trigger::Proposal(action) => Some(*action),
            Trigger::Tick(_) | Trigger::Deadline(_) => None,
        }
    }
}

impl<'p> Lowering<'p> {
    pub fn step(&mut self, trigger: &Trigger) {
        self.step_and(trigger, |_| {});
    }

    /// Runs `then` once the step is committed, before what it emits.
    pub fn step_and(&mut self, trigger: &Trigger, then: impl FnOnce(&mut Self)) {
        let mut env = self.at_step(trigger);
        self.report_checks(&mut env, trigger, Phase::Early);
        let is_release = trigger.is_release(self.program);
        let mut firings = self.firings(&mut env, |this, rule, effect| match effect {
            Effect::Halt | Effect::Resume if is_release => Value::FALSE,
            Effect::SetVar(..) | Effect::Emit(..) | Effect::Halt | Effect::Resume => {
                match trigger {
                    Trigger::Deadline(rules) => rules[rule.0 as usize],
                    _ => this.is_step(&this.program[rule].item.steps, trigger),
                }
            }
            Effect::SetField(..) | Effect::Scale(..) | Effect::Limit { .. } => Value::FALSE,
        });
        let writes = self.var_writes(&mut env, &firings);
        // Nothing certainly fires at a step that may not have happened.
        for firing in &mut firings {
            firing.fires.yes = self.b.and(firing.fires.yes, env.is_certain());
        }
        let emissions = self.emissions(&mut env, &firings);
        let change = Change { trigger, vars: writes.iter().map(|write| write.0).collect() };
        let columns =
            env.arrival.clone().map(|arrival| (self.columns(&mut env, arrival.event), arrival));
        let (progress, holds) =
            (self.progress(&mut env, trigger, Phase::Early), self.holds(&mut env, &change));
        let readings = self.readings(&mut env);

        self.apply_halts(&mut env, &firings);
        self.move_automata(readings);
        self.apply_progress(progress);
        self.write_vars(writes);
        let mut late = env.afresh(None);
        self.report_checks(&mut late, trigger, Phase::Late);
        let progress = self.progress(&mut late, trigger, Phase::Late);
        self.apply_progress(progress);
        if let Some((columns, arrival)) = columns {
            self.remember(&env, &arrival, &columns);
        }
        let mut rest = self.at_rest(None);
        self.restart_holds(&mut rest, holds);
        self.rearm(&mut rest, &change);
        self.unsettle_actions(&change);
        then(self);
        self.emit(emissions);
    }

    pub fn is_step(&mut self, steps: &Steps, trigger: &Trigger) -> Value {
        match trigger {
            Trigger::Event(arrival) => self.b.bool(steps.events.contains(&arrival.event)),
            Trigger::Proposal(action) => self.b.bool(steps.proposals.contains(action)),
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
            Trigger::Proposal(action) => facts.moves_with_time && facts.names.contains(action),
            Trigger::Tick(_) => false,
            Trigger::Deadline(_) => true,
        };
        is_named
            || facts.vars.iter().any(|var| change.vars.contains(var))
            || facts.has_past
                && self.is_step(&self.plan[timeline].steps.clone(), change.trigger) != Value::FALSE
    }

    /// Works out the condition of each effect that `is_judged` may let through, by rule name.
    pub fn firings(
        &mut self,
        env: &mut Env,
        mut is_judged: impl FnMut(&mut Self, RuleId, &Effect) -> Value,
    ) -> Vec<Firing<'p>> {
        let mut firings = Vec::new();
        for &rule in self.plan.rules_by_name.clone().iter() {
            for (condition, effect) in &self.program[rule].effects {
                let is_judged = is_judged(self, rule, effect);
                if is_judged != Value::FALSE {
                    env.timeline = self.plan.timeline(&self.program[rule].item);
                    let (condition, is_judged) =
                        (self.truth(env, *condition), self.certain(is_judged));
                    let fires = Truth { waits: condition.waits, ..self.both(is_judged, condition) };
                    firings.push(Firing { rule, effect, fires });
                }
            }
        }
        firings
    }

    /// Makes `env` that of the firing's rule.
    pub fn within<'e>(&self, env: &'e mut Env, firing: &Firing<'_>) -> &'e mut Env {
        env.timeline = self.plan.timeline(&self.program[firing.rule].item);
        env
    }

    /// A condition that is false where it waits.
    pub fn unless_waiting(&mut self, fires: Truth, waits: Value) -> Truth {
        let waits = self.b.or(fires.waits, waits);
        Truth::new(self.b.and_not(fires.yes, waits), self.b.or(fires.no, waits))
    }
}

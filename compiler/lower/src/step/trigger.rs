//! What makes a step, and whose step it is.

use std::rc::Rc;

use wai_emit::Emitter;
use wai_ir::Value;
use wai_program::{Effect, IdSet, Program, RuleId, Steps};
use wai_schema::EventId;

use crate::Lowering;
use crate::expr::{Arrival, OneOf};

#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    /// An event, or the release of an action.
    Event(Arrival),
    /// One of the events that share this code. It is no action, and has been remembered already.
    OneOf(Rc<OneOf>),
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

impl Trigger {
    pub(super) fn is_release(&self, program: &Program) -> bool {
        matches!(self, Trigger::Event(arrival) if program.schema[arrival.event].is_action)
    }

    /// Its event or action, if that is known as the code is written.
    pub fn event(&self) -> Option<EventId> {
        match self {
            Trigger::Event(arrival) | Trigger::Proposal(arrival) => Some(arrival.event),
            Trigger::OneOf(_) | Trigger::Tick(_) | Trigger::Deadline(_) => None,
        }
    }

    /// Whether one of these events, which are in order, comes or is released.
    pub fn is_arrival(&self, e: &mut Emitter<impl Sized>, events: &[EventId]) -> Value {
        match self {
            Trigger::Event(arrival) => e.b.bool(events.binary_search(&arrival.event).is_ok()),
            Trigger::OneOf(one_of) => one_of.is_among(e, events),
            _ => Value::FALSE,
        }
    }

    /// The same, where a proposal counts too.
    pub fn is_about(&self, e: &mut Emitter<impl Sized>, events: &[EventId]) -> Value {
        match self {
            Trigger::Proposal(proposal) => e.b.bool(events.binary_search(&proposal.event).is_ok()),
            _ => self.is_arrival(e, events),
        }
    }

    pub fn is_step(&self, e: &mut Emitter<impl Sized>, steps: &Steps) -> Value {
        match self {
            Trigger::Proposal(_) => self.is_about(e, &steps.proposals),
            Trigger::Tick(due) => {
                let own = due.iter().filter(|tick| steps.periods.contains(&tick.0));
                e.b.any(own.map(|tick| tick.1))
            }
            _ => self.is_arrival(e, &steps.events),
        }
    }

    /// Rounds "it applies at this step" up to true for a tick or a deadline at which it may, so
    /// that what follows does not depend on which of them are due.
    pub(super) fn counts_as(&self, applies: Value) -> Value {
        match self {
            Trigger::Tick(_) | Trigger::Deadline(_) if applies != Value::FALSE => Value::TRUE,
            _ => applies,
        }
    }

    /// Whether an item with these [`wai_analysis::early_events`] is judged in this phase.
    pub fn is_in_phase(
        &self,
        e: &mut Emitter<impl Sized>,
        early_events: Option<&IdSet<EventId>>,
        phase: Phase,
    ) -> Value {
        let is_early = early_events.map_or(Value::TRUE, |events| self.is_about(e, events));
        if phase == Phase::Early { is_early } else { e.b.not(is_early) }
    }
}

/// Whether an effect of the rule is judged at this step.
pub fn is_judged(cx: &mut Lowering<'_>, rule: RuleId, effect: &Effect, trigger: &Trigger) -> Value {
    match (effect, trigger) {
        (Effect::SetField(..) | Effect::Scale(..) | Effect::Limit { .. }, _) => Value::FALSE,
        (Effect::Halt | Effect::Resume, _) if trigger.is_release(cx.program) => Value::FALSE,
        (_, Trigger::Deadline(rules)) => rules[rule.0 as usize],
        _ => trigger.is_step(cx, &cx.program[rule].item.steps),
    }
}

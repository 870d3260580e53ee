//! Reports that only a prover or the host of a model asks for. Each is a row of values, described in their order.

use wai_program::{CheckId, RuleId, VarId};
use wai_schema::EventId;

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    /// The controller's proposal. For each check: whether it holds, whether it is violated,
    /// whether its context is known, and whether its premise is true. Then each leaf's validity.
    Proposal(EventId, Vec<CheckId>),
    /// The same of what the rules make of that proposal. The validity is that of both.
    Rewritten(EventId, Vec<CheckId>),
    /// A record of the action, laid out as a released one, after whether it is valid.
    Output(EventId, Output),
    /// The fallback in the context of that proposal: whether what it reads is known, whether it is
    /// valid, and whether each check holds of it.
    Fallback(EventId, Vec<CheckId>),
    /// At one of its steps, whether a check holds and whether its formula is true.
    Holds(CheckId),
    /// At a step of a property with future operators, whether each of its operands is true and
    /// whether it is false.
    Operands(CheckId),
    /// Whether the condition of one of a rule's effects is true.
    Fires(RuleId),
    /// For each rule: whether it fires, and the least and the greatest value that it accepts.
    Rivals(Contest, Vec<RuleId>),
    /// Between steps: whether a check that needs no step holds.
    AtRest(CheckId),
    /// Between steps: whether it is known, and its value.
    Var(VarId),
    /// Between steps: guesses at what is always true.
    Guesses,
    /// Between steps: for each value that a state is shown by, whether it is known and what it is.
    Shown,
    /// What the host of a model has asked.
    Answer,
}

/// What two gates are compared by, beside what they send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// As an event comes, and before it is handled.
    FirstFallback,
    /// Once an event or a timer has been handled.
    Fallback,
    /// What was last released by then.
    InForce,
}

/// What rules may clash over.
#[derive(Clone, Debug, PartialEq)]
pub enum Contest {
    Var(VarId),
    /// By `set`. The field is named as in `linear.x`.
    Field(EventId, String),
    /// By `limit`, where priorities do not count.
    Limit(EventId, String),
    Emit(EventId),
}

//! `follows` and `never`.

use std::sync::Arc;

use wai_automata::{Channel, Finite, Letter, Parser};
use wai_schema::EventId;

use crate::expr::ExprId;

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// For each letter, the condition that a step fits it: an occurrence, with any filter.
    pub letters: Vec<ExprId>,
    /// The event of each channel. These are the check's steps.
    pub events: Vec<EventId>,
    pub automaton: Arc<Automaton>,
}

#[derive(Debug)]
pub struct Automaton {
    pub channels: Vec<Channel>,
    pub machine: Machine,
    /// Each letter as the source spells it.
    pub labels: Vec<String>,
    pub states: Vec<StateNote>,
}

/// How the source spells it does not count.
impl PartialEq for Automaton {
    fn eq(&self, other: &Automaton) -> bool {
        self.channels == other.channels && self.machine == other.machine
    }
}

#[derive(Debug, PartialEq, Hash)]
pub enum Machine {
    /// An `ere` or an `fsm`.
    Finite(Finite),
    /// A `cfg`.
    Stack(Parser),
}

/// What a finding says of a state.
#[derive(Debug, PartialEq)]
pub struct StateNote {
    pub name: String,
    /// The letters that would not violate the pattern.
    pub expected: Vec<Letter>,
}

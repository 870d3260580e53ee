//! Where a pattern stood when a step did not fit it.

use wai_program::{Automaton, CheckId};

use crate::parts::read;

/// The state of a `follows` or `never` before the step that a verdict is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub check: CheckId,
    /// Several after an unknown filter, and none while a `cfg`'s stack is unknown.
    pub states: Vec<String>,
    /// The letters that one of those states allows.
    pub expected: Vec<String>,
}

impl Position {
    pub(crate) fn new(check: CheckId, automaton: &Automaton, content: &[u8]) -> Position {
        let (only, members) = (i64::from_le_bytes(read(content, 0)), &content[8..]);
        let is_member = |state: usize| {
            state as i64 == only
                || members.get(state / 8).is_some_and(|it| it >> (state % 8) & 1 != 0)
        };
        let states = automaton.states.iter().enumerate().filter(|(state, _)| is_member(*state));
        let notes: Vec<_> = states.map(|(_, note)| note).collect();
        let mut letters: Vec<_> = notes.iter().flat_map(|note| &note.expected).collect();
        letters.sort();
        letters.dedup();
        Position {
            check,
            states: notes.iter().map(|note| note.name.clone()).collect(),
            expected: letters.into_iter().map(|&letter| automaton.labels[letter].clone()).collect(),
        }
    }
}

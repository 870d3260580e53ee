//! Turns the patterns of `follows` and `never` into tables.
//!
//! Letters, states and nonterminals are numbers here; their names and filters are the caller's.

mod alphabet;
mod ere;
mod finite;
mod grammar;
mod lr;

pub use alphabet::{Alphabet, Channel};
pub use ere::Ere;
pub use finite::{Finite, Move, Transition};
pub use grammar::{Grammar, Production, Symbol};
pub use lr::{Action, Conflict, Item, Parser, ParserState};

/// An index into the caller's letters.
pub type Letter = usize;

pub const MAX_STATES: usize = 1024;
/// States times columns.
pub const MAX_TABLE: usize = 1 << 16;
/// The combinations of filters, summed over all events.
pub const MAX_SYMBOLS: usize = 4096;
/// A grammar's letters and the end of the trace share a 64-bit mask.
pub const MAX_GRAMMAR_LETTERS: usize = 63;
const MAX_WORK: usize = 4_000_000;

/// The limit that a pattern passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TooLarge {
    States,
    Table,
    Symbols,
    Letters,
    Work,
}

impl std::fmt::Display for TooLarge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            TooLarge::States => write!(f, "more than {MAX_STATES} states"),
            TooLarge::Table => write!(f, "a table of more than {MAX_TABLE} entries"),
            TooLarge::Symbols => write!(f, "more than {MAX_SYMBOLS} combinations of filters"),
            TooLarge::Letters => write!(f, "more than {MAX_GRAMMAR_LETTERS} letters"),
            TooLarge::Work => write!(f, "more than {MAX_WORK} operations to build"),
        }
    }
}

fn check_size(states: usize, columns: usize) -> Result<(), TooLarge> {
    match states {
        _ if states > MAX_STATES => Err(TooLarge::States),
        _ if states * columns > MAX_TABLE => Err(TooLarge::Table),
        _ => Ok(()),
    }
}

/// Bounds the time that a construction takes.
#[derive(Default)]
struct Work(usize);

impl Work {
    fn spend(&mut self, amount: usize) -> Result<(), TooLarge> {
        self.0 += amount;
        if self.0 > MAX_WORK { Err(TooLarge::Work) } else { Ok(()) }
    }
}

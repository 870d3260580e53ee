//! When a search gives up.

use std::time::Instant;

use wai_model::ModelError;
use wai_verify::Cancel;

/// Well below [`crate::reach::graph::NONE`], since the count is looked at only now and then.
const MAX_COUNT: usize = 4_000_000_000;

#[derive(Debug)]
pub struct Limits {
    pub bytes: u64,
    pub deadline: Option<Instant>,
    pub cancel: Cancel,
}

/// Why a search ends before it has seen every state.
#[derive(Debug)]
pub enum Stop {
    Memory,
    Time,
    Count,
    /// The automaton of a claim has too many ways on.
    Formula,
    Model(ModelError),
    /// All that it was asked is refuted.
    Settled,
    /// It used a guess at a symmetry that could not be proved.
    Misguided,
}

impl From<ModelError> for Stop {
    fn from(error: ModelError) -> Stop {
        Stop::Model(error)
    }
}

impl Limits {
    pub fn is_late(&self) -> bool {
        self.cancel.is_cancelled()
            || self.deadline.is_some_and(|deadline| Instant::now() > deadline)
    }

    /// `count` is of states or nodes.
    pub fn check(&self, bytes: usize, count: usize) -> Result<(), Stop> {
        match () {
            () if bytes as u64 > self.bytes => Err(Stop::Memory),
            () if count > MAX_COUNT => Err(Stop::Count),
            () if self.is_late() => Err(Stop::Time),
            () => Ok(()),
        }
    }

    /// A test for a hot loop, which reads the clock only now and then. Once false, it stays so.
    pub fn patience(&self) -> impl FnMut() -> bool {
        let (mut calls, mut is_late) = (0u32, false);
        move || {
            calls = calls.wrapping_add(1);
            is_late |= calls.is_multiple_of(4096) && self.is_late();
            !is_late
        }
    }
}

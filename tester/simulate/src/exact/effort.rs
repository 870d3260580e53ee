//! When an iteration without a horizon gives up. Its bounds hold whenever it does.

use std::sync::atomic::{AtomicBool, Ordering};

/// The edges that one question may visit: this many, or so many sweeps if that is more.
const LEAST_VISITS: usize = 10_000_000_000;
const LEAST_SWEEPS: usize = 10_000;
/// Elimination is first tried after this many sweeps, and again after each fourfold.
const FIRST_TRY: usize = 64;
/// Elimination handles an edge in about the time in which a sweep visits this many.
const ELIMINATION_COST: usize = 8;

pub(super) struct Effort<'a> {
    visits: usize,
    stop: &'a AtomicBool,
    /// How many edges an elimination may add.
    pub room: usize,
}

impl<'a> Effort<'a> {
    pub fn new(edges: usize, room: usize, stop: &'a AtomicBool) -> Effort<'a> {
        Effort { visits: LEAST_VISITS.max(edges * LEAST_SWEEPS), stop, room }
    }

    /// Pays for a sweep, and says whether there may be another.
    pub fn spend(&mut self, edges: usize) -> bool {
        self.visits = self.visits.saturating_sub(edges + 4);
        self.visits > 0 && !self.stop.load(Ordering::Relaxed)
    }

    /// If elimination is due, the edges that it may handle: about as much as iterating has cost so
    /// far, or all that is left if iterating gets no further.
    pub fn for_elimination(&self, sweeps: usize, edges: usize, is_stalled: bool) -> Option<usize> {
        let is_due = sweeps >= FIRST_TRY && sweeps.is_power_of_two() && sweeps.ilog2() % 2 == 0;
        let visits = if is_stalled { self.visits } else { sweeps * edges };
        (is_due || is_stalled).then_some(visits / ELIMINATION_COST)
    }
}

//! When an iteration without a horizon gives up. Its bounds hold whenever it does.

use std::sync::atomic::{AtomicBool, Ordering};

/// The edges that one question may visit: this many, or so many sweeps if that is more.
const LEAST_VISITS: usize = 10_000_000_000;
const LEAST_SWEEPS: usize = 10_000;
/// Progress is first judged after this many sweeps, and again after each fourfold.
const FIRST_LOOK: usize = 32;
/// Elimination handles an edge in about the time in which a sweep visits this many.
const ELIMINATION_COST: f64 = 4.0;
/// It may take the time of this many sweeps for each that has been made.
const MAX_STAKE: f64 = 128.0;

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
}

/// How fast one iteration closes its gap.
#[derive(Default)]
pub(super) struct Progress {
    sweeps: usize,
    /// The gap after half the sweeps.
    earlier: f64,
}

impl Progress {
    /// Notes a sweep that left `gap`. If elimination is due, gives the edges that it may handle:
    /// as many as would save time, or all that are left if iterating gets no further.
    pub fn note(
        &mut self,
        [gap, goal]: [f64; 2],
        edges: usize,
        is_stalled: bool,
        effort: &Effort<'_>,
    ) -> Option<usize> {
        self.sweeps += 1;
        if is_stalled {
            return Some(effort.visits / ELIMINATION_COST as usize);
        } else if !self.sweeps.is_power_of_two() {
            return None;
        }
        let (sweeps, earlier) = (self.sweeps as f64, std::mem::replace(&mut self.earlier, gap));
        let to_come = sweeps / 2.0 * (gap / goal).ln() / (earlier / gap).ln().max(0.0);
        let is_due =
            self.sweeps >= FIRST_LOOK && (self.sweeps / FIRST_LOOK).ilog2().is_multiple_of(2);
        let visits = (to_come.min(MAX_STAKE * sweeps) * edges as f64).min(effort.visits as f64);
        (is_due && to_come > 4.0 * sweeps).then_some((visits / ELIMINATION_COST) as usize)
    }
}

//! Ticks and deadlines.
//!
//! A timer is a cell that holds its *key*: the clock at which it fires. One whose key is not after
//! the clock is idle, so nothing has to disarm it.

mod crossing;
mod pass;
mod timers;

pub(crate) use timers::Timers;

/// Before any clock, with room to add a duration.
pub(crate) const NEVER: i64 = i64::MIN;
/// After any clock.
pub(crate) const FOREVER: i64 = i64::MAX;

//! Ticks and deadlines.

mod crossing;
pub(crate) mod pass;
mod timers;

pub(crate) use timers::Timers;

//! Maps a black-box controller: a swarm of testers sends it stimuli, the compiled gate judges its
//! answers, and a shepherd steers the testers. Nothing is actuated.

mod adapt;
mod blame;
mod change;
mod compress;
mod cover;
mod descend;
pub mod export;
mod findings;
mod forecast;
mod goals;
mod hunt;
mod map;
mod optimise;
mod page;
mod partition;
mod plan;
mod probe;
mod round;
mod scenes;
mod shepherd;
mod space;
mod surrogate;
mod survey;
mod swarm;
mod tester;
#[cfg(test)]
mod tests;

pub use adapt::{Saved, rules_text};
pub use change::Change;
pub use map::{Counterexample, Map, Region};
pub use page::percent;
pub use probe::Class;
pub use scenes::Footage;
pub use space::{Bounds, Space};
pub use swarm::{Ending, Options, Status, explore};
pub use wai_harness::SearchError as Error;
pub use wai_harness::{Controller, Fault, FaultKind, Process};

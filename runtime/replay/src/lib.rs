//! What becomes of a gate's verdicts.
//!
//! A [`Replay`] feeds one recording to a gate, and a [`Fleet`] many. A [`Tally`] counts the verdicts
//! and decides which are findings, a [`Folder`] folds runs of them into episodes, and [`history`]
//! keeps what a plot needs. All of them work in memory that does not grow with the recording.

mod arrivals;
mod episode;
mod finding;
mod fleet;
mod folder;
pub mod history;
mod masks;
mod names;
mod replay;
mod report;
mod tally;
mod warmup;

pub use arrivals::{Absence, step_events};
pub use episode::{Episode, Topic, Witness};
pub use finding::{FailOn, Finding, Policy};
pub use fleet::{Fleet, FleetError};
pub use folder::{BatchFolder, Folder};
pub use masks::bits;
pub use names::{Named, line_kind};
pub use replay::{Health, Recording, Replay, Stretch, locate_feed_error};
pub use report::{Decision, Fields, Happened, Report};
pub use tally::{CheckCounts, Counts, Summary, Tally, finding_of};
pub use warmup::Lasting;

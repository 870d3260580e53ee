//! `wai inspect` and `wai init`: what a recording holds, and a first rule file for it.
//!
//! A [`Source`] is a recording, or what [`listen`] heard of a live robot. [`inspect`] gives the
//! ranges of one topic's fields. [`draft`] reads its sources three times:
//!
//! 1. `topic` lists and types their topics, and `plan` chooses those to declare and what to measure.
//! 2. `measure` has the compiler work out each of those expressions at every message, so that the
//!    limits come from the same arithmetic that will judge them. `envelope` turns that into rules.
//! 3. `page` writes the draft. `init` replays it, and gives way wherever its own recordings contradict it.

mod declare;
mod envelope;
mod init;
mod inspect;
mod library;
mod listen;
mod measure;
mod page;
mod plan;
mod round;
mod source;
mod timing;
mod topic;
mod words;

pub use init::{Draft, Settings, WARMUP, draft};
pub use inspect::{Field, Inspection, inspect};
pub use listen::{Listener, listen};
pub use round::{approximately, duration};
pub use source::{Source, find_sources};
use wai::trace::TraceError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error(transparent)]
    Ros(#[from] wai_ros::Error),
    /// The input is sound, but what was asked cannot be done with it.
    #[error("{cause}")]
    Refused { cause: String, hint: Option<String> },
}

impl Error {
    fn refused(cause: impl ToString, hint: Option<String>) -> Error {
        Error::Refused { cause: cause.to_string(), hint }
    }
}

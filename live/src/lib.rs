//! Runs the gate on a live system, with an audit log and hot reload.
//!
//! A transport ([`stdio`] or `ros`) stamps messages and hands them to a session. The session's judge
//! is a function of those messages and of the operator's orders alone. The audit log holds both, so
//! a replay through the same judge gives the same verdicts.

mod audit;
mod clock;
mod console;
mod health;
mod intake;
mod judge;
mod operator;
mod rehearsal;
mod reload;
#[cfg(feature = "ros2")]
pub mod ros;
mod rules;
mod session;
mod spool;
mod state;
pub mod stdio;
mod stdout;

use std::path::PathBuf;
use std::time::Duration;

pub use audit::AuditLog;
pub use console::Style;
#[doc(hidden)]
pub use rehearsal::Rehearsal;
pub use reload::{COMPARING_BYTES, Comparison, TRIAL_COMMAND, serve_trial};

#[derive(Clone, Debug)]
pub struct Settings {
    /// What the rules were compiled with.
    pub overrides: Vec<(String, String)>,
    pub topics: wai::trace::Options,
    pub policy: wai::Policy,
    pub style: Style,
    /// Judges, but releases nothing.
    pub is_dry_run: bool,
    /// Time moves only as `/clock` or the stamps on lines say.
    pub has_simulated_time: bool,
    /// A proposal that was held up for longer is not released.
    pub max_delay: Duration,
    pub record: Option<PathBuf>,
    /// Reloads when a rule file changes.
    pub watches: bool,
    /// Every reload ends the old rules.
    pub forces_reloads: bool,
    /// Where the halt and the `var`s are kept.
    pub state: Option<PathBuf>,
}

/// How a run that came to its end went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Clean,
    Findings,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Build(#[from] wai::BuildError),
    #[error(transparent)]
    Log(#[from] wai::trace::Problem),
    #[error(transparent)]
    Parameters(wai::CompileError),
    #[error("cannot write to standard output: {0}")]
    Output(std::io::Error),
    #[cfg(feature = "ros2")]
    #[error(transparent)]
    Ros(#[from] wai_ros::Error),
}

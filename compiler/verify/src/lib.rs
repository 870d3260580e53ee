//! Proofs about the compiled gate.
//!
//! The IR that the JIT compiles is run on terms (`exec`), which makes a transition system
//! (`system`). Each question is a kind of step to look for in it (`questions`). The `prover` shows
//! that no trace has one, or finds a trace and confirms it on the compiled gate (`replay`).

mod answer;
mod argue;
mod closed;
mod crosscheck;
mod diff;
mod exec;
mod game;
mod genetic;
mod input;
mod invariant;
mod job;
mod limits;
mod model;
mod optimum;
mod path;
mod prover;
mod questions;
mod replay;
mod scripts;
mod sketch;
mod smt;
mod solve;
mod spacer;
mod stand_in;
mod steering;
mod system;
mod term;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use wai_program::Program;

pub use crate::answer::{Answer, Cited, Extent, Question, Record, Slip, Standing, listed};
#[doc(hidden)]
pub use crate::argue::audit::{Argued, argued};
pub use crate::closed::{prove_loop, prove_loop_by_induction};
#[doc(hidden)]
pub use crate::crosscheck::{Crosscheck, crosscheck};
use crate::diff::Shown;
pub use crate::diff::{Comparison, Difference, Relation};
pub use crate::job::prove;
#[doc(hidden)]
pub use crate::job::realizability;
use crate::limits::{Limits, Stop};
use crate::model::Model;
pub use crate::optimum::{Found, Obstacle, Optimality, Optimum, Situation};
use crate::prover::Prover;

#[derive(Clone, Debug)]
pub struct Options {
    /// For the whole job. What is not settled by then is undecided.
    pub timeout: Duration,
    /// The most bytes that the job may take. What needs more is undecided.
    pub memory: u64,
    pub cancel: Cancel,
    /// Whether to look for rules that are dead, redundant or vacuous.
    pub warnings: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            timeout: Duration::from_secs(60),
            memory: 4 << 30,
            cancel: Cancel::default(),
            warnings: true,
        }
    }
}

/// Stops a job from another thread. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl From<Arc<AtomicBool>> for Cancel {
    fn from(flag: Arc<AtomicBool>) -> Cancel {
        Cancel(flag)
    }
}

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Lower(#[from] wai_lower::Error),
    #[error("the files cannot be compared: {0}")]
    Mismatch(String),
    #[error(transparent)]
    Code(#[from] wai_codegen::Error),
    #[error("cannot fix `{field}`: {reason}")]
    Fixed { field: String, reason: String },
    #[error("cancelled")]
    Cancelled,
    #[error("cannot start the prover: {0}")]
    Thread(#[from] std::io::Error),
}

/// Whether `new` lets more through than `old`, less or the same.
pub fn diff(old: &Program, new: &Program, options: &Options) -> Result<Comparison, Error> {
    diff::check_schemas(&old.schema, &new.schema).map_err(Error::Mismatch)?;
    let shown = Shown::by_form(old, new);
    if let Some(comparison) = shown.settled() {
        return Ok(comparison);
    }
    let (limits, models) = (Limits::new(options), || [old, new].map(Model::compared));
    let (mut sent, stop) = limits.run(|send| {
        if let [Ok(old), Ok(new)] = models() {
            send(diff::compare(&mut Prover::new(&[old, new], &limits), shown));
        }
    })?;
    if sent.is_empty() && stop.is_none() {
        models().into_iter().try_for_each(|model| model.map(drop))?;
    }
    Ok(sent.pop().unwrap_or_else(|| shown.unfinished(stop.unwrap_or(Stop::Crash).reason())))
}

/// Whether their form alone shows `new` to be equivalent or stricter. It takes no solver, and so
/// does not tell which.
pub fn is_plainly_no_looser(old: &Program, new: &Program) -> bool {
    diff::check_schemas(&old.schema, &new.schema).is_ok()
        && wai_analysis::compare::only_holds_back(old, new)
}

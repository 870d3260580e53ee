//! Proofs about the compiled gate.
//!
//! The IR that the JIT compiles is run on terms (`exec`), which makes a transition system
//! (`system`). Each question is a kind of step to look for in it (`questions`). The `prover` shows
//! that no trace has one, or finds a trace and confirms it on the compiled gate (`replay`).

mod answer;
mod crosscheck;
mod diff;
mod exec;
mod genetic;
mod input;
mod invariant;
mod model;
mod optimum;
mod path;
mod prover;
mod questions;
mod replay;
mod smt;
mod solve;
mod system;
mod term;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use wai_program::Program;

pub use crate::answer::{Answer, Cited, Extent, Question, Record, Standing, listed};
#[doc(hidden)]
pub use crate::crosscheck::{Crosscheck, crosscheck};
use crate::diff::Shown;
pub use crate::diff::{Comparison, Difference, Relation};
use crate::model::Model;
pub use crate::optimum::{Found, Obstacle, Optimality, Optimum, Situation};
use crate::prover::Prover;

/// Reads of memory recurse once for each write before them.
const STACK_BYTES: usize = 512 << 20;
const CANCEL_POLL: Duration = Duration::from_millis(5);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(1 << 30);

#[derive(Clone, Debug)]
pub struct Options {
    /// For the whole job. What is not settled by then is undecided.
    pub timeout: Duration,
    pub cancel: Cancel,
    /// Whether to look for rules that are dead, redundant or vacuous.
    pub warnings: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { timeout: Duration::from_secs(60), cancel: Cancel::default(), warnings: true }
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

/// The part of `wai verify` that Z3 answers, which is all of it but the search of a finite model.
pub fn prove(program: &Program, options: &Options) -> Result<Vec<Answer>, Error> {
    supervise(options, |options, deadline| {
        let models = [Model::new(program)?];
        Ok(questions::ask(&mut Prover::new(&models, options, deadline), options.warnings))
    })
}

/// Whether `new` lets more through than `old`, less or the same.
pub fn diff(old: &Program, new: &Program, options: &Options) -> Result<Comparison, Error> {
    diff::check_schemas(&old.schema, &new.schema).map_err(Error::Mismatch)?;
    let shown = Shown::by_form(old, new);
    if let Some(comparison) = shown.settled() {
        return Ok(comparison);
    }
    supervise(options, |options, deadline| {
        let models = [Model::compared(old)?, Model::compared(new)?];
        Ok(diff::compare(&mut Prover::new(&models, options, deadline), shown))
    })
}

/// Whether their form alone shows `new` to be equivalent or stricter. It takes no solver, and so
/// does not tell which.
pub fn is_plainly_no_looser(old: &Program, new: &Program) -> bool {
    diff::check_schemas(&old.schema, &new.schema).is_ok()
        && wai_analysis::compare::only_holds_back(old, new)
}

/// Runs a job on a thread with a solver of its own, which is interrupted once it has to stop.
fn supervise<T: Send>(
    options: &Options,
    job: impl FnOnce(&Options, Instant) -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let timeout = options.timeout.min(LONGEST_TIMEOUT);
    let (deadline, inner) =
        (Instant::now() + timeout, Options { timeout, cancel: Cancel::default(), ..*options });
    let work = || {
        let (context, (running, done)) = (z3::Context::thread_local(), channel::<()>());
        let (handle, stop) = (context.handle(), &inner.cancel);
        std::thread::scope(|scope| {
            std::thread::Builder::new().spawn_scoped(scope, move || {
                while done.recv_timeout(CANCEL_POLL) == Err(RecvTimeoutError::Timeout) {
                    if options.cancel.is_cancelled() || Instant::now() > deadline {
                        stop.cancel();
                        handle.interrupt();
                    }
                }
            })?;
            let _running = running;
            job(&inner, deadline)
        })
    };
    let result = std::thread::scope(|scope| {
        let worker =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    if options.cancel.is_cancelled() { Err(Error::Cancelled) } else { result }
}

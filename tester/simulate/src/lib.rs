//! Probabilities and expected values of a model, with confidence intervals. See `docs/simulate.md`.
//!
//! An [`Experiment`] is compiled for each setting of its sweeps (`study`). Each run has a seed of its own
//! (`walker`), and runs are tallied in a fixed order (`sample`), so threads never change a result.
//! Or it is not sampled at all, but worked out from the model's state graph (`exact`).

mod crossing;
mod exact;
mod html;
mod interval;
mod json;
mod outcome;
mod sample;
mod study;
mod sweep;
mod tally;
#[cfg(test)]
mod tests;
mod walker;

use std::str::FromStr;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;
use wai::{CompileError, SourceFile};

pub use crate::crossing::{Crossing, crossings};
pub use crate::html::page;
pub use crate::json::{write_crossing, write_outcome};
pub use crate::outcome::{
    Ending, Estimate, Extreme, FOREVER, Kind, Listed, Measure, Method, Outcome, Series, by_measure,
    chance, show_time,
};
use crate::study::Study;
pub use crate::sweep::{Setting, Sweep};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Compile(#[from] CompileError),
    /// The experiment does not fit the model.
    #[error("{0}")]
    Experiment(String),
    #[error(transparent)]
    Model(#[from] wai::model::ModelError),
    /// A run came to a step that cannot be taken.
    #[error("{0}")]
    Run(String),
    /// The model has more states than fit in the memory that it was given.
    #[error("{0}")]
    TooLarge(String),
    #[error("cannot start the threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// What to estimate, and how well.
#[derive(Clone, Debug)]
pub struct Experiment {
    /// Conditions, for the probability that each has held by a time.
    pub ever: Vec<String>,
    /// Numbers for their expected value at a time, and conditions for their probability.
    pub expect: Vec<String>,
    pub overrides: Vec<(String, String)>,
    pub sweeps: Vec<Sweep>,
    pub horizon: Horizon,
    pub course: Course,
    /// With a precision, the most runs.
    pub runs: u64,
    pub precision: Option<Precision>,
    pub confidence: f64,
    pub seed: u64,
    /// 0 is for one on each core.
    pub threads: usize,
    /// If the model is not sampled but worked out exactly, the most bytes that this may take.
    pub exact_within: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Horizon {
    Steps(u64),
    Nanoseconds(i64),
    /// Only for exact results.
    Forever,
}

/// The times at which there are estimates, besides the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    EndOnly,
    /// Enough for a plot.
    Fine,
    Every(i64),
}

/// The greatest half-width of an interval at the end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Absolute(f64),
    /// As a share of the estimate.
    Relative(f64),
}

impl FromStr for Precision {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Precision, Self::Err> {
        let number = text.trim_end_matches('%').trim().parse().ok();
        let number: f64 = number
            .filter(|number: &f64| *number > 0.0 && number.is_finite())
            .ok_or("write a number above zero, such as 0.001, or a percentage")?;
        Ok(if text.ends_with('%') {
            Precision::Relative(number / 100.0)
        } else {
            Precision::Absolute(number)
        })
    }
}

/// Lets another thread follow a simulation, and stop it.
pub struct Watch<'a> {
    pub stop: &'a AtomicBool,
    /// Is told of each number of runs that have ended.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

impl Experiment {
    /// The confidence, such as `99.9 %`.
    pub fn percent(&self) -> String {
        format!("{} %", (self.confidence * 1e10).round() / 1e8)
    }

    /// What [`Outcome::size`] counts.
    pub fn size_name(&self) -> &'static str {
        if self.exact_within.is_some() { "states" } else { "runs" }
    }

    /// The heading of the intervals.
    pub fn intervals(&self) -> String {
        match self.exact_within {
            Some(_) => "certainly within".to_owned(),
            None => format!("{} interval", self.percent()),
        }
    }

    /// Every combination of the sweeps' values, with the first sweep changing fastest.
    pub fn settings(&self) -> Result<Vec<Setting>, Error> {
        sweep::settings(&self.sweeps, &self.overrides)
    }
}

/// Simulates the model in `files` for each setting, and hands over each outcome as it comes. Every
/// setting is checked before the first is run.
pub fn simulate(
    files: &[SourceFile],
    experiment: &Experiment,
    watch: &Watch<'_>,
    mut take: impl FnMut(Outcome),
) -> Result<(), Error> {
    let settings = experiment.settings()?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(experiment.threads).build()?;
    let fault = |setting: &Setting| Study::new(files, experiment, setting).err();
    pool.install(|| settings[1..].par_iter().find_map_first(fault)).map_or(Ok(()), Err)?;
    for setting in settings {
        let study = Study::new(files, experiment, &setting)?;
        let outcome = pool.install(|| match experiment.exact_within {
            Some(memory) => exact::work_out(&study, experiment, memory, setting, watch.stop),
            None => sample::sample(&study, &sample::compile(&study)?, experiment, setting, watch),
        })?;
        let is_interrupted = outcome.ending == Ending::Interrupted;
        take(outcome);
        if is_interrupted {
            break;
        }
    }
    Ok(())
}

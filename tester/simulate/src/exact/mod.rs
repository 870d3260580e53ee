//! The estimates of a finite model, worked out from its whole state graph. See `docs/exact.md`.
//!
//! `listing` finds the states, and `expand` makes the rows of each: one for each way to choose,
//! with the chance of each next state. `task` turns each measure into `questions` about that `graph`.
//! With a horizon the answer is `bounded`'s, and with none `forever`'s.

mod average;
mod bounded;
mod chances;
mod effort;
mod eliminate;
mod ends;
mod expand;
mod forever;
mod graph;
mod key;
mod listing;
mod policy;
mod questions;
mod stages;
mod system;
mod task;
#[cfg(test)]
mod tests;

use std::sync::atomic::AtomicBool;

use wai::model::{self, Finite, ModelError};
use wai::{Detail, Seconds};

use self::key::Keys;
use self::listing::{Budget, Listing};
use self::task::Task;
use crate::outcome::{Ending, FOREVER, Kind, Listed, Outcome};
use crate::study::{Source, Study};
use crate::sweep::{Setting, describe};
use crate::{Error, Experiment, Horizon, Precision};

/// Without a horizon and with no precision given.
const USUAL_PRECISION: Precision = Precision::Relative(1e-6);
const ADVICE: &str = "leave out --exact to sample it";

/// Why there is no answer.
enum Halt {
    Memory,
    Interrupted,
    /// A choice that follows a random draw decides how likely the step is to be possible.
    Tangled,
    Model(ModelError),
}

impl From<ModelError> for Halt {
    fn from(error: ModelError) -> Halt {
        Halt::Model(error)
    }
}

pub(crate) fn work_out(
    study: &Study,
    experiment: &Experiment,
    memory: u64,
    setting: Setting,
    stop: &AtomicBool,
) -> Result<Outcome, Error> {
    let is_forever = matches!(experiment.horizon, Horizon::Forever);
    let finite = compile(study, is_forever)?;
    let keys = Keys::new(&finite, study);
    let steps = study.points.last().copied().unwrap_or(u64::MAX);
    let with = if setting.is_empty() { "" } else { " with " }.to_owned() + &describe(&setting);
    let mut outcome = Outcome {
        setting,
        steps,
        time: if is_forever { FOREVER } else { steps as i64 * study.period },
        has_choices: finite.model().draws().iter().any(stages::is_choice),
        listed: Some(Listed::default()),
        ..Outcome::default()
    };
    let checks = study.measures.iter().filter_map(|it| match it.1 {
        Source::Check(check) => Some(check),
        _ => None,
    });
    let per_state = 12 * (study.measures.len() + 3) + if is_forever { 192 } else { 48 };
    let per_edge = if is_forever { 48 } else { 0 };
    let budget = Budget { bytes: memory as usize, per_state, per_edge };
    let mut listing = Listing::new(&keys, checks.collect());
    let listed = listing.extend(steps.saturating_add(1), budget, stop);
    let (states, step) = (listing.states.count() - 1, listing.within.len() as i64 - 1);
    let precision = experiment.precision.or(is_forever.then_some(USUAL_PRECISION));
    let task = Task { study, keys: &keys, precision, memory: budget.bytes, stop };
    let time = Seconds(step.saturating_mul(study.period));
    match listed.and_then(|()| task.answer(listing, &mut outcome)) {
        Ok(()) => Ok(outcome),
        Err(Halt::Interrupted) => Ok(Outcome { ending: Ending::Interrupted, ..outcome }),
        Err(Halt::Model(error)) => Err(Error::Run(format!("at {time} s{with}: {error}"))),
        Err(Halt::Tangled) => Err(Error::Run(format!(
            "at {time} s{with}, a free choice reads a random draw, and an assumption rules out \
             more of the step for one of its options than for another, so that draw has no one \
             chance; {ADVICE}"
        ))),
        Err(Halt::Memory) => {
            Err(Error::TooLarge(too_large(&finite, states, step, &with, is_forever)))
        }
    }
}

fn compile(study: &Study, is_forever: bool) -> Result<Finite, Error> {
    let gates =
        study.measures.iter().any(|it| matches!(it.0.kind, Kind::Check { gates: true, .. }));
    let detail = if gates { Detail::Causes } else { Detail::Holds };
    let options = model::Options { detail, observe: study.observed.clone(), margins: false };
    let finite =
        Finite::observing(study.program.clone(), &options).map_err(|error| match error {
            ModelError::NotFinite(mut reason) => {
                for (label, name) in study.observed_names() {
                    reason = reason.replace(&format!("`{label}`"), &format!("`{name}`"));
                }
                Error::Run(format!("--exact needs a finite model, and {reason}; or {ADVICE}"))
            }
            error => error.into(),
        })?;
    if is_forever && expand::fair_bits(finite.model().draws()).1 > 64 {
        return Err(Error::Run("the fair choices have more than 64 options in all".into()));
    }
    Ok(finite)
}

fn too_large(finite: &Finite, states: usize, step: i64, with: &str, is_forever: bool) -> String {
    let vars = &finite.slots()[..finite.model().program().vars.len()];
    let wide = vars.iter().find(|slot| slot.high.abs_diff(slot.low) >= 1 << 32);
    let cause = wide.map(|slot| format!(", and `{}` has no small domain", slot.name));
    let horizon = if is_forever { ", with a horizon" } else { "" };
    format!(
        "the model{with} does not fit in --memory: it has reached state {states} part of the way through \
         step {step}{}; {ADVICE}{horizon}",
        cause.unwrap_or_default()
    )
}

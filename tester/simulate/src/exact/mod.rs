//! The estimates of a finite model, worked out from its whole state graph. See `docs/exact.md`.
//!
//! `listing` finds the states, and `expand` makes the rows of each: one for each way to choose,
//! with the chance of each next state. `questions` says what each measure asks of that `graph`.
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
mod questions;
mod stages;
mod system;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};

use wai::model::{self, Finite, ModelError, States};
use wai::{Detail, Seconds};

use self::bounded::Bounded;
use self::forever::Forever;
use self::graph::{Graph, range};
use self::key::{Keys, Mark};
use self::listing::{Budget, Listing};
use self::questions::{Plan, Questions, Solver};
use crate::outcome::{Ending, Extreme, FOREVER, Kind, Listed, Measure, Outcome, Series};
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
    let mut outcome = Outcome {
        steps,
        time: if is_forever { FOREVER } else { steps as i64 * study.period },
        has_choices: finite.model().draws().iter().any(stages::is_choice),
        listed: Some(Listed::default()),
        setting,
        ..Outcome::default()
    };
    let checks = study.measures.iter().filter_map(|it| match it.1 {
        Source::Check(check) => Some(check),
        _ => None,
    });
    let per_state = 12 * (study.measures.len() + 3) + if is_forever { 192 } else { 48 };
    let budget =
        Budget { bytes: memory as usize, per_state, per_edge: if is_forever { 36 } else { 0 } };
    let mut listing = Listing::new(&keys, checks.collect());
    let listed = listing.extend(steps.saturating_add(1), budget, stop);
    let (states, step) = (listing.states.count() - 1, listing.within.len() as i64 - 1);
    let solved = listed.and_then(|()| {
        let (graph, states, unjudged) = listing.finish();
        let mut questions = Questions::default();
        let (plans, spans) = plan(study, &keys, &states, &mut questions)?;
        let marks = [Mark::Failed, Mark::Lost, Mark::Stuck].map(|mark| {
            questions
                .chance((0..graph.states as u32).map(|id| keys.has(states.get(id), mark)), true)
        });
        drop(states);
        let precision = experiment.precision.or(is_forever.then_some(USUAL_PRECISION));
        let solver = match precision.filter(|_| is_forever) {
            None => Solver::Bounded(Bounded { graph: &graph, points: &study.points, stop }),
            Some(precision) => {
                let widest =
                    spans.iter().fold(1.0, |widest, [low, high]| (high - low.min(0.0)).max(widest));
                let tolerance = match precision {
                    Precision::Absolute(width) => width / widest,
                    Precision::Relative(share) => share,
                };
                let room = budget.bytes.saturating_sub(4 * graph.nodes.bytes()) / 64;
                Solver::Forever(Forever {
                    graph: &graph,
                    tolerance: tolerance.min(0.5),
                    room,
                    stop,
                })
            }
        };
        let worst = questions.answer(&solver, Extreme::Greatest, |_| true)?;
        let least = match graph.is_chain {
            true => worst.clone(),
            false => questions.answer(&solver, Extreme::Least, |at| {
                plans.iter().any(|it| it.own().contains(&at))
            })?,
        };
        let both = [(Some(Extreme::Least), &least), (Some(Extreme::Greatest), &worst)];
        let extremes = if outcome.has_choices { &both[..] } else { &[(None, &worst)] };
        let times = Vec::from_iter(study.points.iter().map(|&point| point as i64 * study.period));
        let times = if is_forever { vec![FOREVER] } else { times };
        for (((measure, source), plan), span) in study.measures.iter().zip(&plans).zip(spans) {
            for &(extreme, own) in extremes {
                let course = times.iter().enumerate();
                let course =
                    course.map(|(at, &time)| plan.estimate(at, time, own, &worst, graph.is_chain));
                let is_unjudged =
                    matches!(source, Source::Check(check) if unjudged.contains(check));
                let series = Series {
                    measure: Measure { extreme, ..measure.clone() },
                    course: course.collect(),
                    pending: 0,
                    never_checked: is_unjudged.into(),
                };
                if precision.is_some_and(|wanted| !is_precise(&series, wanted, span[0])) {
                    let is_stopped = stop.load(Ordering::Relaxed);
                    outcome.ending =
                        if is_stopped { Ending::Interrupted } else { Ending::Imprecise };
                }
                outcome.series.push(series);
            }
        }
        outcome.listed = Some(summary(&graph, marks.map(|at| worst[at][times.len() - 1])));
        Ok(())
    });
    let with = if outcome.setting.is_empty() { "" } else { " with " }.to_owned()
        + &describe(&outcome.setting);
    let time = Seconds(step.saturating_mul(study.period));
    match solved {
        Ok(()) => Ok(outcome),
        Err(Halt::Interrupted) => Ok(Outcome { ending: Ending::Interrupted, ..outcome }),
        Err(Halt::Model(error)) => Err(Error::Run(format!("at {time} s{with}: {error}"))),
        Err(Halt::Tangled) => Err(Error::Run(format!(
            "at {time} s{with}, a free choice reads a random draw, and an assumption rules out more \
             of the step for one of its options than for another, so that draw has no one chance; {ADVICE}"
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

/// For each measure, its questions and the range of its values.
fn plan(
    study: &Study,
    keys: &Keys<'_>,
    states: &States,
    questions: &mut Questions,
) -> Result<(Vec<Plan>, Vec<[f64; 2]>), Halt> {
    let (mut stepper, mut state) = (keys.finite.stepper()?, vec![0; keys.finite.slots().len()]);
    // Nothing is asked of the root, which comes first.
    let mut columns = vec![vec![f64::NAN]; study.measures.len()];
    let mut observed = vec![f64::NAN; study.observed.len()];
    for key in (1..states.count() as u32).map(|id| states.get(id)) {
        let is_dark = keys.is_dark(key);
        if !is_dark && !observed.is_empty() {
            keys.finite.unpack(key, &mut state);
            observed.copy_from_slice(stepper.values(&state));
            keys.read_values(key, &mut observed);
        }
        for ((_, source), column) in study.measures.iter().zip(&mut columns) {
            column.push(match *source {
                Source::Check(check) if keys.has(key, Mark::Violated(check)) => 1.0,
                _ if is_dark => f64::NAN,
                Source::Check(check) if keys.has(key, Mark::Unknown(check)) => f64::NAN,
                Source::Check(_) => 0.0,
                Source::Ever(index) | Source::Value(index, _) => observed[index],
            });
        }
    }
    let each = study.measures.iter().zip(columns).map(|((measure, _), column)| {
        let span = range(column.iter().copied().filter(|it| it.is_finite()));
        let plan = match measure.kind {
            Kind::Mean => questions.mean(column),
            kind => questions.condition(&column, kind != Kind::At),
        };
        (plan, span)
    });
    Ok(each.unzip())
}

/// A share is of the result's size, or of its distance from `least` if that is negative.
fn is_precise(series: &Series, wanted: Precision, least: f64) -> bool {
    let estimate = series.end();
    let Some([low, high]) = estimate.interval else { return true };
    let doubt = if series.measure.kind == Kind::Mean { 0.0 } else { estimate.doubt.unwrap_or(0.0) };
    let most = match wanted {
        Precision::Absolute(most) => most,
        Precision::Relative(share) => share * (high - least.min(0.0)).max(-low) + 1e-280,
    };
    (high - doubt - low) / 2.0 <= most
}

/// What can happen at all has a chance above zero, however small.
fn summary(graph: &Graph, chances: [graph::Figure; 3]) -> Listed {
    let [failed, lost, stuck] =
        chances.map(|it| if it.high > 0.0 { it.value.max(graph::TINY) } else { 0.0 });
    let transitions = graph.nodes.rows.edges.len() as u64;
    Listed { states: graph.states as u64 - 1, transitions, failed, lost, stuck }
}

fn too_large(finite: &Finite, states: usize, step: i64, with: &str, is_forever: bool) -> String {
    let vars = &finite.slots()[..finite.model().program().vars.len()];
    let wide = vars.iter().find(|slot| slot.high.abs_diff(slot.low) >= 1 << 32);
    let cause = wide.map(|slot| format!(", and `{}` has no small domain", slot.name));
    let horizon = if is_forever { ", with a horizon" } else { "" };
    format!(
        "the model{with} does not fit in --memory: it has {states} states part of the way through \
         step {step}{}; {ADVICE}{horizon}",
        cause.unwrap_or_default()
    )
}

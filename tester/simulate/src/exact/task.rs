//! From the listed states to the series of an outcome.

use std::sync::atomic::{AtomicBool, Ordering};

use wai::model::States;

use super::Halt;
use super::bounded::Bounded;
use super::forever::Forever;
use super::graph::{Figure, Graph, TINY, range};
use super::key::{Keys, Mark};
use super::listing::Listing;
use super::questions::{Plan, Questions, Solver};
use crate::Precision;
use crate::outcome::{Ending, Extreme, FOREVER, Kind, Listed, Measure, Outcome, Series};
use crate::study::{Source, Study};

pub(super) struct Task<'a> {
    pub study: &'a Study,
    pub keys: &'a Keys<'a>,
    /// There always is one if there is no horizon.
    pub precision: Option<Precision>,
    pub memory: usize,
    pub stop: &'a AtomicBool,
}

impl Task<'_> {
    pub fn answer(&self, listing: Listing<'_>, outcome: &mut Outcome) -> Result<(), Halt> {
        let (study, keys, mut questions) = (self.study, self.keys, Questions::default());
        let (graph, states, unjudged) = listing.finish();
        let (plans, spans) = plan(study, keys, &states, &mut questions)?;
        let marks = [Mark::Failed, Mark::Lost, Mark::Stuck].map(|mark| {
            let marked = (0..graph.states as u32).map(|id| keys.has(states.get(id), mark));
            questions.chance(marked, true)
        });
        drop(states);

        let solver = self.solver(&graph, &spans);
        let worst = questions.answer(&solver, Extreme::Greatest, |_| true)?;
        let is_own = |question| plans.iter().any(|plan| plan.own().contains(&question));
        let least = match graph.is_chain {
            true => worst.clone(),
            false => questions.answer(&solver, Extreme::Least, is_own)?,
        };
        let both = [(Some(Extreme::Least), &least), (Some(Extreme::Greatest), &worst)];
        let extremes = if outcome.has_choices { &both[..] } else { &[(None, &worst)] };
        let times = Vec::from_iter(study.points.iter().map(|&point| point as i64 * study.period));
        let times = if times.is_empty() { vec![FOREVER] } else { times };
        let shortfall =
            if self.stop.load(Ordering::Relaxed) { Ending::Interrupted } else { Ending::Imprecise };
        for (((measure, source), plan), span) in study.measures.iter().zip(&plans).zip(spans) {
            for &(extreme, own) in extremes {
                let estimate = |(at, &time)| plan.estimate(at, time, own, &worst, graph.is_chain);
                let is_unjudged = matches!(source, Source::Check(id) if unjudged.contains(id));
                let series = Series {
                    measure: Measure { extreme, ..measure.clone() },
                    course: times.iter().enumerate().map(estimate).collect(),
                    pending: 0,
                    never_checked: is_unjudged.into(),
                };
                if self.precision.is_some_and(|wanted| !is_precise(&series, wanted, span[0])) {
                    outcome.ending = shortfall;
                }
                outcome.series.push(series);
            }
        }
        outcome.listed = Some(summary(&graph, marks.map(|at| worst[at][times.len() - 1])));
        Ok(())
    }

    fn solver<'g>(&'g self, graph: &'g Graph, spans: &[[f64; 2]]) -> Solver<'g> {
        let (points, stop) = (&self.study.points, self.stop);
        let widest = spans.iter().fold(1.0, |most, [low, high]| (high - low.min(0.0)).max(most));
        let share = match self.precision.filter(|_| points.is_empty()) {
            None => return Solver::Bounded(Bounded { graph, points, stop }),
            Some(Precision::Absolute(width)) => width / widest,
            Some(Precision::Relative(share)) => share,
        };
        // A precision is half a width, and rounding needs a little of it.
        let tolerance = 1.9 * share.min(0.25);
        let room = self.memory.saturating_sub(4 * graph.nodes.bytes()) / 64;
        Solver::Forever(Forever { graph, tolerance, room, stop })
    }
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
fn summary(graph: &Graph, chances: [Figure; 3]) -> Listed {
    let [failed, lost, stuck] =
        chances.map(|it| if it.high > 0.0 { it.value.max(TINY) } else { 0.0 });
    let transitions = graph.nodes.rows.edges.len() as u64;
    Listed { states: graph.states as u64 - 1, transitions, failed, lost, stuck }
}

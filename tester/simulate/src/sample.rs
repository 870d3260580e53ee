//! Takes the runs of one study on all threads, until there are enough.

use std::ops::Range;

use rayon::prelude::*;
use wai::model::{self, DrawKind, Model, ModelError};
use wai::{Detail, Seconds};

use crate::outcome::{Ending, Kind, Outcome, Series};
use crate::study::{Source, Study};
use crate::sweep::{Setting, describe};
use crate::tally::Tally;
use crate::walker::Walker;
use crate::{Error, Experiment, Precision, Watch};

/// With a wanted precision, the intervals are looked at after this many runs, and each doubling.
const FIRST_LOOK: u64 = 256;
/// One thread tallies a chunk of runs. Its size depends on nothing but the experiment.
const MIN_CHUNKS: u64 = 256;
const CHUNK_STEPS: u64 = 1 << 16;
/// The most memory that the tallies of chunks take before they are merged.
const ROUND_BYTES: usize = 64 << 20;
const MAX_ROUND_CHUNKS: usize = 4096;

pub(crate) fn compile(study: &Study) -> Result<Model, ModelError> {
    let observe = study.observed.clone();
    Model::compile(
        study.program.clone(),
        &model::Options { detail: Detail::Causes, observe, ..Default::default() },
    )
}

pub(crate) fn sample(
    study: &Study,
    model: &Model,
    experiment: &Experiment,
    setting: Setting,
    watch: &Watch<'_>,
) -> Result<Outcome, Error> {
    let mut looks = Vec::new();
    if experiment.precision.is_some() {
        let doublings = std::iter::successors(Some(FIRST_LOOK), |runs| runs.checked_mul(2));
        looks.extend(doublings.take_while(|&runs| runs < experiment.runs));
    }
    looks.push(experiment.runs);
    // Stopping at the first look that pleases would otherwise make the intervals miss more often.
    let risk = (1.0 - experiment.confidence) / looks.len() as f64;
    let sampler = Sampler { study, model, seed: experiment.seed, setting: &setting, watch };
    let (mut tally, mut ending) = (Tally::new(study), Ending::Imprecise);
    for runs in looks {
        sampler.extend(&mut tally, runs)?;
        if tally.runs < runs {
            ending = Ending::Interrupted;
            break;
        } else if experiment.precision.is_none_or(|wanted| is_precise(study, &tally, wanted, risk))
        {
            ending = Ending::Complete;
            break;
        }
    }
    let series = study.measures.par_iter().enumerate().map(|(index, (measure, source))| {
        let points = (0..study.points.len()).into_par_iter();
        let [pending, never_checked] =
            if let Source::Check(check) = source { tally.open[check.0 as usize] } else { [0; 2] };
        let course = points.map(|point| tally.estimate(study, point, index, risk)).collect();
        Series { measure: measure.clone(), course, pending, never_checked }
    });
    let steps = study.points.last().copied().unwrap_or(0);
    Ok(Outcome {
        series: series.collect(),
        setting,
        steps,
        time: steps as i64 * study.period,
        runs: tally.runs,
        ending,
        failed: tally.failed,
        lost_vars: tally.lost_vars,
        stuck: tally.stuck,
        redrawn: tally.redrawn,
        listed: None,
        has_choices: model.draws().iter().any(|draw| matches!(draw.kind, DrawKind::Choice(_))),
    })
}

/// The precision is that of the questions, or with none that of the checks.
fn is_precise(study: &Study, tally: &Tally, wanted: Precision, risk: f64) -> bool {
    let rank = |index: usize| {
        let measure = &study.measures[index].0;
        (measure.is_asked, matches!(measure.kind, Kind::Check { .. }))
    };
    let all = 0..study.measures.len();
    let first = all.clone().map(rank).max();
    all.filter(|&index| Some(rank(index)) == first).all(|index| {
        let estimate = tally.estimate(study, study.points.len() - 1, index, risk);
        let most = match wanted {
            Precision::Absolute(most) => most,
            Precision::Relative(share) => share * estimate.value.abs(),
        };
        estimate.interval.is_some_and(|[low, high]| (high - low) / 2.0 <= most)
    })
}

struct Sampler<'a> {
    study: &'a Study,
    model: &'a Model,
    seed: u64,
    setting: &'a Setting,
    watch: &'a Watch<'a>,
}

impl Sampler<'_> {
    /// Once interrupted, it keeps the runs up to the first that was not taken.
    fn extend(&self, tally: &mut Tally, runs: u64) -> Result<(), Error> {
        let steps = self.study.points.last().map_or(1, |last| last + 1);
        let size = ((runs - tally.runs) / MIN_CHUNKS).min((CHUNK_STEPS / steps).max(16)).max(1);
        let round = (ROUND_BYTES / tally.bytes())
            .clamp(rayon::current_num_threads().min(MAX_ROUND_CHUNKS), MAX_ROUND_CHUNKS);
        while tally.runs < runs {
            let starts = (tally.runs..runs).step_by(size as usize).take(round);
            let chunks = Vec::from_iter(starts.map(|start| start..runs.min(start + size)));
            // Taken in order, so that an interruption wastes few.
            let taken = chunks
                .into_iter()
                .par_bridge()
                .map_init(|| None, |walker, chunk| (chunk.clone(), self.chunk(walker, chunk)));
            let mut taken: Vec<_> = taken.collect();
            taken.sort_unstable_by_key(|(chunk, _)| chunk.start);
            for (chunk, part) in taken {
                tally.merge(&part?);
                if tally.runs < chunk.end {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn chunk<'s>(
        &'s self,
        walker: &mut Option<Walker<'s>>,
        runs: Range<u64>,
    ) -> Result<Tally, Error> {
        let walker = match walker {
            Some(walker) => walker,
            None => walker.insert(Walker::new(self.study, self.model)?),
        };
        let mut tally = Tally::new(self.study);
        for index in runs {
            let has_ended = walker.take(self.seed, index, self.watch.stop).map_err(|error| {
                let time = Seconds(walker.step_number() as i64 * self.study.period);
                let with = if self.setting.is_empty() { "" } else { " with " };
                Error::Run(format!(
                    "in run {index}{with}{}, at {time} s: {error}",
                    describe(self.setting)
                ))
            })?;
            if !has_ended {
                break;
            }
            tally.add(&walker.walk);
        }
        (self.watch.progress)(tally.runs);
        Ok(tally)
    }
}

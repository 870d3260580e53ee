//! The search for a controller that is costly to ask. It fits a model to each check's margin, and
//! sends the stimulus that is likeliest to fail, far from those that have.

use fastrand::Rng;
use statrs::distribution::{ContinuousCDF, Normal};
use statrs::statistics::{Data, Median};

use crate::hunt::Goal;
use crate::probe::{Probe, Sample};
use crate::space::{DIGITS, Point, Space};
use crate::surrogate::{Scales, Surrogate, apart};

/// Random stimuli that come before the first model.
const OPENING: usize = 6;
/// A model costs the cube of its samples, so it has only the latest.
const MAX_SAMPLES: usize = 256;
/// So many are drawn anywhere and near low margins, and then twice around the best of them.
const CANDIDATES: usize = 128;
const REFINEMENTS: [(usize, f64); 2] = [(48, 0.4), (48, 0.2)];
/// The power of the distance from known failures by which a chance of failing is weighed.
const NOVELTY: f64 = 3.0;
/// A distance stops at zero, so a failure counts as at least this deep, in usual margins.
const LEAST_DEPTH: f64 = 0.1;

#[derive(Clone)]
pub(crate) struct Forecast {
    /// They take turns.
    goals: Vec<(Goal, Scales)>,
    samples: Vec<Sample>,
    /// For each goal, all the stimuli that have met it.
    met: Vec<Vec<Point>>,
    turn: usize,
}

impl Forecast {
    /// Only the goals of the highest priority are pursued. They come first.
    pub fn new(goals: &[(Goal, f64)], inputs: usize) -> Forecast {
        let sought = goals.iter().filter(|it| !matches!(it.0, Goal::Extreme(..)));
        let first = sought.take_while(|it| it.1 == goals[0].1);
        let goals = Vec::from_iter(first.map(|it| (it.0.clone(), Scales::new(inputs))));
        Forecast { met: vec![Vec::new(); goals.len()], goals, samples: Vec::new(), turn: 0 }
    }

    pub fn run(&mut self, probe: &mut Probe<'_, '_>) -> Option<()> {
        while probe.log.calls < probe.allowance {
            let space = probe.setting.space;
            let point = self.choose(space, &mut probe.rng);
            let point = point.unwrap_or_else(|| space.scout(&mut probe.rng));
            self.learn(probe.one(&point)?);
        }
        Some(())
    }

    pub fn is_target(&self, sample: &Sample) -> bool {
        self.goals.iter().any(|(goal, _)| matches!(goal, Goal::Target(..)) && goal.is_met(sample))
    }

    fn learn(&mut self, sample: Sample) {
        let met = self.goals.iter().zip(&mut self.met).filter(|(it, _)| it.0.is_met(&sample));
        met.for_each(|(_, points)| points.push(sample.point.clone()));
        self.samples.drain(..self.samples.len().saturating_sub(MAX_SAMPLES - 1));
        self.samples.push(Sample { earlier: Vec::new(), ..sample });
    }

    /// There is no choice while the margins tell nothing.
    fn choose(&mut self, space: &Space, rng: &mut Rng) -> Option<Point> {
        self.turn += 1;
        let at =
            self.turn.checked_rem(self.goals.len()).filter(|_| self.samples.len() >= OPENING)?;
        let (goal, scales) = &mut self.goals[at];
        let values = levels(goal, &self.samples);
        let mut lowest = Vec::from_iter(self.samples.iter().zip(values.clone()));
        lowest.sort_by(|a, b| a.1.total_cmp(&b.1));
        lowest.truncate(1 + lowest.len() / 4);
        let model = Surrogate::fit(
            self.samples.iter().map(|it| scales.apply(&it.point)).collect(),
            values,
        )?;

        let met = Vec::from_iter(self.met[at].iter().map(|it| scales.apply(it)));
        let best = |mut candidates: Vec<Point>| {
            let scaled = Vec::from_iter(candidates.iter().map(|it| scales.apply(it)));
            let scores = scaled.iter().zip(model.depths(&scaled)).map(|(point, depth)| {
                let room = met.iter().map(|known| apart(point, known)).reduce(f64::min);
                log_chance(depth) + NOVELTY * room.map_or(0.0, f64::ln)
            });
            let (at, _) = scores.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
            Some(candidates.swap_remove(at))
        };
        let candidates = (0..CANDIDATES).flat_map(|_| {
            let (low, width) = (lowest[rng.usize(..lowest.len())].0, rng.f64());
            [space.scout(rng), near(space, &low.point, width, rng)]
        });
        let mut point = best(candidates.collect())?;
        for (count, width) in REFINEMENTS {
            let around = (0..count).map(|_| near(space, &point, width, rng));
            point = best(around.chain([point.clone()]).collect())?;
        }
        model.improve(scales);
        // Where inputs have few values, the best may have been sent already.
        let point = space.snap(&point, DIGITS);
        self.samples.iter().all(|it| it.point != point).then_some(point)
    }
}

/// The margins in units of the usual one, with the large ones pressed together.
fn levels(goal: &Goal, samples: &[Sample]) -> Vec<f64> {
    let costs = Vec::from_iter(samples.iter().map(|it| goal.cost(it)));
    let sizes = Vec::from_iter(costs.iter().filter(|it| it.is_normal()).map(|it| it.abs()));
    let usual = if sizes.is_empty() { 1.0 } else { Data::new(sizes).median() };
    let levels = Vec::from_iter(costs.iter().map(|cost| (cost / usual).asinh()));
    let highest = levels.iter().copied().filter(|it| it.is_finite()).fold(1.0, f64::max);
    let level = |(level, sample): (f64, _)| match goal.is_met(sample) {
        true => level.clamp(-highest, -LEAST_DEPTH),
        // On the very edge, a controller as a rule does just what it must: it has stopped.
        false if level <= 0.0 || level.is_subnormal() => 1.0,
        false => level.min(highest),
    };
    levels.into_iter().zip(samples).map(level).collect()
}

/// Of a standard normal value below `depth`. Far out, the chance itself is too small for a float.
fn log_chance(depth: f64) -> f64 {
    const FAR: f64 = -30.0;
    Normal::standard().cdf(depth.max(FAR)).ln() - (depth.min(FAR).powi(2) - FAR * FAR) / 2.0
}

fn near(space: &Space, point: &[f64], width: f64, rng: &mut Rng) -> Point {
    let moved = space.inputs.iter().zip(point).map(|(input, x)| {
        let x = (x + (rng.f64() - 0.5) * width).clamp(0.0, 1.0);
        if input.levels().is_some() { input.snap(x, 0) } else { x }
    });
    moved.collect()
}

//! The inversion operator: a search for stimuli that break a check or give an action.

use fastrand::Rng;
use wai::CheckId;
use wai::program::Formula;

use crate::descend::{Descent, Method};
use crate::probe::{Probe, Sample};
use crate::space::{Bounds, Point, distance};
use crate::survey::Mark;
use crate::tester::Yield;

/// A deeper failure often comes sooner, so a hunt goes on for so many sequences after a catch.
const TRIES_FOR_A_SHORTER_CATCH: usize = 12;
/// In every other random sequence, the chance that a stimulus is the one before again.
const HOLD: f64 = 0.7;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Goal {
    Break(CheckId),
    /// These values of these outputs, each within the tolerance.
    Target(Vec<(usize, f64)>, f64),
    /// The least value of an output times a sign, which shows what the controller can do.
    Extreme(usize, f64),
}

impl Goal {
    pub fn cost(&self, sample: &Sample) -> f64 {
        let cost = match self {
            _ if sample.is_excluded => f64::INFINITY,
            Goal::Break(check) => sample.margins[check.0 as usize],
            Goal::Target(values, _) => {
                values.iter().map(|&(at, value)| (sample.action[at] - value).abs()).sum()
            }
            Goal::Extreme(at, sign) => sign * sample.action[*at],
        };
        if cost.is_nan() { f64::INFINITY } else { cost }
    }

    /// Whether its cost counts the steps that a pattern still takes.
    fn has_stages(&self, probe: &Probe<'_, '_>) -> bool {
        let (Goal::Break(check), program) = (self, probe.setting.monitor.program()) else {
            return false;
        };
        match program[*check].formula {
            Formula::Pattern(_) => true,
            Formula::Query(query) => program[query].streams().is_empty(),
            Formula::Expr(_) => false,
        }
    }

    pub fn is_met(&self, sample: &Sample) -> bool {
        match self {
            _ if sample.is_excluded || sample.is_fault => false,
            Goal::Break(check) => sample.failed.contains(check),
            Goal::Target(values, tolerance) => {
                values.iter().all(|&(at, value)| (sample.action[at] - value).abs() <= *tolerance)
            }
            Goal::Extreme(..) => false,
        }
    }
}

/// A tester's parameters for one hunt, which are the shepherd's to set.
#[derive(Clone)]
pub(crate) struct Hunt {
    pub goal: Goal,
    pub method: Method,
    /// Stimuli to send first, from which later hunts may start.
    pub scouts: Vec<Point>,
    /// Without one, it starts from the best of its scouts.
    pub start: Option<Mark>,
    pub step: f64,
    /// How many stimuli follow each reset.
    pub steps: usize,
    /// How many random sequences come before the search over sequences.
    pub walks: u64,
}

impl Hunt {
    pub fn run(&self, probe: &mut Probe<'_, '_>, found: &mut Yield) -> Option<()> {
        if self.steps > 1 {
            self.walk(probe, found)?;
            return self.sequences(probe, found);
        }
        probe.foresee(&self.scouts);
        for point in &self.scouts {
            found.scouts.push(probe.one(point)?);
        }
        let scouts = found.scouts.iter().map(|it| (it, self.goal.cost(it)));
        let best = scouts.clone().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let (point, value) = match &self.start {
            Some(start) => start.clone(),
            None if self.goal.is_met(best.0) => {
                found.catch = Some(vec![best.0.clone()]);
                return Some(());
            }
            // On a plateau there is no slope to follow.
            None if scouts.clone().all(|it| it.1 == best.1) => return Some(()),
            None => (best.0.point.clone(), best.1),
        };
        self.descend(point, value, probe, found)
    }

    fn descend(
        &self,
        start: Point,
        value: f64,
        probe: &mut Probe<'_, '_>,
        found: &mut Yield,
    ) -> Option<()> {
        let (mut rng, mut caught) = (probe.rng.fork(), None);
        let cost = |point: &[f64]| {
            let sample = probe.one(point)?;
            let cost = self.goal.cost(&sample);
            caught = self.goal.is_met(&sample).then_some(sample);
            caught.is_none().then_some(cost)
        };
        let mut descent = Descent::new(start.clone(), value, cost);
        descent.run(self.method, self.step, &mut rng);
        let Descent { point, value, influence, .. } = descent;
        (found.end, found.influence) = (Some((point, value)), influence);

        // From the middle of a failure, its outline and its basin are easier to tell.
        let mut deepest = caught?;
        let (point, value) = (deepest.point.clone(), self.goal.cost(&deepest));
        let cost = |point: &[f64]| {
            let sample = probe.one(point)?;
            let cost = self.goal.cost(&sample);
            if self.goal.is_met(&sample) && cost < self.goal.cost(&deepest) {
                deepest = sample;
            }
            Some(cost)
        };
        Descent::new(point, value, cost).press_on(&start, 0.1);
        found.end = Some((deepest.point.clone(), self.goal.cost(&deepest)));
        found.catch = Some(vec![deepest]);
        Some(())
    }

    /// Sends random sequences, which need no slope, and ends the hunt if one meets the goal.
    fn walk(&self, probe: &mut Probe<'_, '_>, found: &mut Yield) -> Option<()> {
        let (mut rng, whole) = (probe.rng.fork(), Bounds::whole(probe.setting.space.inputs.len()));
        for walk in 0..self.walks {
            let hold = if walk % 2 == 0 { 0.0 } else { HOLD };
            let next = |last: Option<&Point>, rng: &mut Rng| {
                last.filter(|_| rng.f64() < hold).cloned().unwrap_or_else(|| whole.draw(rng))
            };
            let mut points = Vec::new();
            while points.len() < self.steps {
                points.push(next(points.last(), &mut rng));
            }
            let run = self.send(probe, &points, &mut found.asides)?;
            if let Some(at) = run.iter().position(|sample| self.goal.is_met(sample)) {
                found.catch = Some(run[..=at].to_vec());
            }
            if walk == 0 {
                found.shows_memory = shows_memory(probe, run.last()?).unwrap_or(false);
            }
            found.catch.is_none().then_some(())?;
        }
        Some(())
    }

    /// The map has only first answers, so a later failure that is not the goal is set aside.
    fn send(
        &self,
        probe: &mut Probe<'_, '_>,
        points: &[Point],
        asides: &mut Vec<Vec<Sample>>,
    ) -> Option<Vec<Sample>> {
        let run = probe.run(points)?;
        for (at, sample) in run.iter().enumerate().skip(1) {
            let is_alike = |other: &Sample| other.is_failure() && other.failed == sample.failed;
            let is_sought = matches!(self.goal, Goal::Break(_)) && self.goal.is_met(sample);
            let mut known = asides.iter().filter_map(|run| run.last()).chain(run.first());
            if sample.is_failure() && !sample.is_excluded && !is_sought && !known.any(is_alike) {
                asides.push(run[..=at].to_vec());
            }
        }
        Some(run)
    }

    /// Searches over a few stimuli, each held for an equal part of the sequence or taking turns.
    fn sequences(&self, probe: &mut Probe<'_, '_>, found: &mut Yield) -> Option<()> {
        let (mut rng, inputs) = (probe.rng.fork(), probe.setting.space.inputs.len());
        let (knots, takes_turns) = ([1, 2, 2, self.steps][rng.usize(..4)], rng.bool());
        let spread = |point: &[f64]| -> Vec<Point> {
            let knot = |step| if takes_turns { step % knots } else { step * knots / self.steps };
            (0..self.steps).map(|step| point[knot(step) * inputs..][..inputs].to_vec()).collect()
        };
        let point = Bounds::whole(knots * inputs).draw(&mut rng);
        let first = self.send(probe, &spread(&point), &mut found.asides)?;
        let last = first.last()?;
        found.shows_memory |= shows_memory(probe, last).unwrap_or(false);
        let mut tries = TRIES_FOR_A_SHORTER_CATCH;
        let mut judge = |mut run: Vec<Sample>| {
            // The least float says that a margin is at odds with its verdict, and gives no hint.
            let costs = run.iter().map(|sample| self.goal.cost(sample));
            let least = costs.filter(|cost| !cost.is_subnormal()).fold(f64::INFINITY, f64::min);
            if let Some(at) = run.iter().position(|sample| self.goal.is_met(sample))
                && found.catch.as_ref().is_none_or(|other| at + 1 < other.len())
            {
                run.truncate(at + 1);
                found.catch = Some(run);
            }
            tries -= usize::from(found.catch.is_some());
            (tries > 0).then_some(least)
        };
        let (value, has_stages) = (judge(first)?, self.goal.has_stages(probe));
        let cost = |point: &[f64]| judge(self.send(probe, &spread(point), &mut found.asides)?);
        Descent::new(point, value, cost).in_stages(has_stages).run(self.method, self.step, &mut rng)
    }
}

/// Whether the last stimulus of a sequence is answered otherwise on its own.
fn shows_memory(probe: &mut Probe<'_, '_>, last: &Sample) -> Option<bool> {
    let alone = probe.one(&last.point).filter(|alone| alone.answer != last.answer)?;
    // A random controller differs from itself too.
    let again = probe.one(&last.point)?;
    let [past, chance] = [last, &again].map(|it| distance(&it.action, &alone.action));
    Some(again.answer == alone.answer || past > 10.0 * chance)
}

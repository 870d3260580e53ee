//! What a tester can be told to do. Inversion is the hunt; the rest serves the map.

use wai::CheckId;

use crate::descend::{Descent, Method};
use crate::map::Counterexample;
use crate::probe::{Class, Probe, Sample};
use crate::space::{Bounds, DIGITS, Point, between, distance};

/// How often a counterexample is sent again.
const REPLAYS: u32 = 3;
/// Halvings of the gap between a failing stimulus and a passing one.
const BISECTIONS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Goal {
    Break(CheckId),
    /// These values of these outputs, each within the tolerance.
    Target(Vec<(usize, f64)>, f64),
    /// The least value of an output times a sign, which shows what the controller can do.
    Extreme(usize, f64),
}

impl Goal {
    fn cost(&self, sample: &Sample) -> f64 {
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
    /// Where it looks for a start.
    pub territory: Bounds,
    pub step: f64,
    /// Where earlier hunts ended, each with its cost.
    pub landmarks: Vec<(Point, f64)>,
    /// How many stimuli follow each reset.
    pub steps: usize,
}

pub(crate) enum Job {
    /// Send each stimulus once.
    Replay(Vec<Point>),
    /// Draw stimuli from the whole domain.
    Scout,
    Hunt(Hunt),
    /// Find out whether this failure is part of a known one nearby; if not, shrink and confirm it.
    Place(Sample, Vec<(usize, Point)>),
    /// Find out how far the failure of the counterexample with this index reaches.
    Outline(usize, Counterexample),
    /// Shrink and confirm a sequence that ends in a failure, or in the target.
    Shrink(Vec<Sample>, Option<Goal>),
    /// Draw fresh stimuli in a cell, until one is not of its class.
    Audit {
        cell: usize,
        bounds: Bounds,
        class: Class,
    },
}

#[derive(Default)]
pub(crate) struct Yield {
    pub landmark: Option<(Point, f64)>,
    /// The sequence that met a hunt's goal.
    pub catch: Option<Vec<Sample>>,
    /// Whether a stimulus was answered or judged differently for what came before it.
    pub shows_memory: bool,
    /// The known counterexample that a placed failure is connected to.
    pub joins: Option<usize>,
    pub example: Option<Counterexample>,
}

impl Job {
    /// A job that is cut short yields what it had by then.
    pub fn run(&self, probe: &mut Probe<'_>) -> Yield {
        let mut found = Yield::default();
        match self {
            Job::Replay(points) => points.iter().try_for_each(|point| probe.one(point).map(drop)),
            Job::Scout => (0..probe.allowance).try_for_each(|_| {
                let point = Bounds::whole(probe.setting.space.inputs.len()).draw(&mut probe.rng);
                probe.one(&point).map(drop)
            }),
            Job::Hunt(hunt) if hunt.steps > 1 => hunt.sequences(probe, &mut found),
            Job::Hunt(hunt) => hunt.stimuli(probe, &mut found),
            Job::Place(sample, near) => place(probe, sample, near, &mut found),
            Job::Outline(_, example) => outline(probe, found.example.insert(example.clone())),
            Job::Shrink(run, goal) => {
                let example =
                    found.example.insert(Counterexample::new(run.clone(), goal.is_some()));
                let last = run.last();
                shrink(probe, example, &|sample| match goal {
                    Some(goal) => goal.is_met(sample),
                    None => last.is_some_and(|last| fails_alike(sample, last)),
                })
            }
            Job::Audit { bounds, class, .. } => audit(probe, bounds, *class),
        };
        found
    }
}

fn audit(probe: &mut Probe<'_>, bounds: &Bounds, class: Class) -> Option<()> {
    loop {
        let point = bounds.draw(&mut probe.rng);
        probe.one(&point).filter(|sample| sample.is_excluded || sample.class == class)?;
    }
}

impl Hunt {
    fn stimuli(&self, probe: &mut Probe<'_>, found: &mut Yield) -> Option<()> {
        let mut rng = probe.rng.fork();
        let mut cost = |point: &[f64]| {
            let sample = probe.one(point)?;
            let cost = self.goal.cost(&sample);
            if self.goal.is_met(&sample) {
                found.landmark = Some((sample.point.clone(), cost));
                found.catch = Some(vec![sample]);
                return None;
            }
            Some(cost)
        };
        let starts = (0..6).map(|_| {
            let point = self.territory.draw(&mut rng);
            cost(&point).map(|value| (point, value))
        });
        let mut starts: Vec<_> = starts.collect::<Option<_>>()?;
        starts.sort_by(|a, b| a.1.total_cmp(&b.1));
        // On a plateau there is no slope to follow, and drawing afresh is the best there is.
        if starts.iter().all(|start| start.1 == starts[0].1) {
            return (0..40).try_for_each(|_| {
                cost(&Bounds::whole(self.territory.0.len()).draw(&mut rng)).map(drop)
            });
        }
        for (point, value) in starts.into_iter().take(3) {
            if self.slides_to_a_landmark(&point, value, &mut cost)? {
                continue;
            }
            let mut descent = Descent { point, value, cost: &mut cost };
            descent.run(self.method, self.step, &mut rng);
            let end = (descent.point, descent.value);
            found.landmark.get_or_insert(end);
            break;
        }
        Some(())
    }

    /// Whether the way to the nearest landmark falls as steadily as the side of its own basin would.
    /// Among many inputs most ways start downhill, so falling at all says little.
    fn slides_to_a_landmark(
        &self,
        start: &[f64],
        value: f64,
        cost: &mut impl FnMut(&[f64]) -> Option<f64>,
    ) -> Option<bool> {
        let away = |landmark: &&(Point, f64)| distance(start, &landmark.0);
        let Some((end, least)) = self.landmarks.iter().min_by(|a, b| away(a).total_cmp(&away(b)))
        else {
            return Some(false);
        };
        for share in [0.1, 0.35, 0.65] {
            let next = cost(&between(start, end, share))?;
            if next >= value + 0.8 * share * (least - value) || next < *least {
                return Some(false);
            }
        }
        Some(true)
    }

    /// Searches over a few stimuli, each held for an equal part of the sequence or taking turns.
    fn sequences(&self, probe: &mut Probe<'_>, found: &mut Yield) -> Option<()> {
        let (mut rng, inputs) = (probe.rng.fork(), self.territory.0.len());
        let (knots, takes_turns) = ([1, 2, 2, self.steps][rng.usize(..4)], rng.bool());
        let spread = |point: &[f64]| -> Vec<Point> {
            let knot = |step| if takes_turns { step % knots } else { step * knots / self.steps };
            (0..self.steps).map(|step| point[knot(step) * inputs..][..inputs].to_vec()).collect()
        };
        let point = Bounds::whole(knots * inputs).draw(&mut rng);
        let first = probe.run(&spread(&point))?;
        let last = first.last()?;
        found.shows_memory = probe
            .one(&last.point)
            .is_some_and(|alone| last.answer != alone.answer || last.margins != alone.margins);
        let mut judge = |mut run: Vec<Sample>| {
            if let Some(at) = run.iter().position(|sample| self.goal.is_met(sample)) {
                run.truncate(at + 1);
                found.catch = Some(run);
                return None;
            }
            // The mean rewards coming near at every step, as `held` and `historically` need.
            let costs: Vec<_> = run
                .iter()
                .map(|sample| self.goal.cost(sample))
                .filter(|cost| cost.is_finite())
                .collect();
            let mean = costs.iter().sum::<f64>() / costs.len().max(1) as f64;
            Some(costs.into_iter().fold(f64::INFINITY, f64::min) + 0.1 * mean)
        };
        let value = judge(first)?;
        let cost = |point: &[f64]| judge(probe.run(&spread(point))?);
        Descent { point, value, cost }.run(Method::Sweep, self.step, &mut rng)
    }
}

/// Whether `sample` fails in every way that `model` does.
fn fails_alike(sample: &Sample, model: &Sample) -> bool {
    !sample.is_excluded
        && sample.class == model.class
        && model.failed.iter().all(|check| sample.failed.contains(check))
}

fn place(
    probe: &mut Probe<'_>,
    sample: &Sample,
    near: &[(usize, Point)],
    found: &mut Yield,
) -> Option<()> {
    'known: for (index, point) in near {
        for share in [0.5, 0.25, 0.75] {
            if !fails_alike(&probe.one(&between(&sample.point, point, share))?, sample) {
                continue 'known;
            }
        }
        found.joins = Some(*index);
        return Some(());
    }
    let example = found.example.insert(Counterexample::new(vec![sample.clone()], false));
    shrink(probe, example, &|other| fails_alike(other, sample))?;
    example.hull.include(&example.run[0].point);
    Some(())
}

fn outline(probe: &mut Probe<'_>, example: &mut Counterexample) -> Option<()> {
    let sample = &example.run[0];
    let mut centre = sample.point.clone();
    for axis in 0..centre.len() {
        let (mut point, mut reach) = (centre.clone(), [0.0, 1.0]);
        for (edge, reached) in [0.0, 1.0].into_iter().zip(&mut reach) {
            let mut is_inside_at = |x| {
                point[axis] = x;
                Some(fails_alike(&probe.one(&point)?, sample))
            };
            if is_inside_at(edge)? && is_inside_at(centre[axis].midpoint(edge))? {
                continue;
            }
            // Failures are often tiny, so the gap shrinks fast until something inside is met.
            let (mut inside, mut outside, mut halvings) = (centre[axis], edge, 0);
            while halvings < BISECTIONS && (outside - inside).abs() > 1e-5 {
                let x =
                    inside + (outside - inside) * if inside == centre[axis] { 0.2 } else { 0.5 };
                *(if is_inside_at(x)? { &mut inside } else { &mut outside }) = x;
                halvings += usize::from(inside != centre[axis]);
            }
            *reached = inside;
        }
        let side = &mut example.hull.0[axis];
        *side = [side[0].min(reach[0]), side[1].max(reach[1])];
        point[axis] = reach[0].midpoint(reach[1]);
        if fails_alike(&probe.one(&point)?, sample) {
            centre = point;
        }
    }
    Some(())
}

/// Drops steps and digits while the sequence still ends as `is_wanted`, then sends it again.
fn shrink(
    probe: &mut Probe<'_>,
    example: &mut Counterexample,
    is_wanted: &dyn Fn(&Sample) -> bool,
) -> Option<()> {
    let points =
        |run: &[Sample]| -> Vec<Point> { run.iter().map(|step| step.point.clone()).collect() };
    let attempt = |probe: &mut Probe<'_>, points: &[Point], kept: &mut Vec<Sample>| {
        let mut run = probe.run(points)?;
        let Some(end) = run.iter().position(is_wanted) else { return Some(false) };
        run.truncate(end + 1);
        *kept = run;
        Some(true)
    };
    let mut at = 0;
    while example.run.len() > 1 && at < example.run.len() {
        let mut shorter = points(&example.run);
        shorter.remove(at);
        at += usize::from(!attempt(probe, &shorter, &mut example.run)?);
    }
    for digits in 1..DIGITS {
        let rounder: Vec<_> =
            example.run.iter().map(|step| probe.setting.space.snap(&step.point, digits)).collect();
        if attempt(probe, &rounder, &mut example.run)? {
            break;
        }
    }
    for _ in 0..REPLAYS {
        let is_confirmed = probe.run(&points(&example.run))?.last().is_some_and(is_wanted);
        example.replays += 1;
        example.confirmed += u32::from(is_confirmed);
    }
    Some(())
}

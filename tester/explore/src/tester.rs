//! What a tester can be told to do. All but the hunt serves the map.

use crate::forecast::Forecast;
use crate::hunt::{Goal, Hunt};
use crate::map::Counterexample;
use crate::probe::{Class, Probe, Sample};
use crate::space::{Bounds, DIGITS, Point, between, bisect};
use crate::survey::Mark;

/// How often a counterexample is sent again.
const REPLAYS: u32 = 3;
/// Halvings of the gap between a failing stimulus and a passing one.
const BISECTIONS: usize = 3;
/// An audit ends at its first exception, so a larger batch would spend calls past that.
const AUDITED_AT_ONCE: usize = 16;

pub(crate) enum Job {
    /// Send each stimulus once.
    Replay(Vec<Point>),
    /// Draw stimuli from the whole domain.
    Scout,
    Hunt(Hunt),
    /// Send the stimuli that a model of the margins expects to fail.
    Forecast(Forecast),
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
    pub scouts: Vec<Sample>,
    /// Where a hunt ended, and the part that each input had in its slopes.
    pub end: Option<Mark>,
    pub influence: Vec<f64>,
    /// The sequence that met a hunt's goal.
    pub catch: Option<Vec<Sample>>,
    /// Sequences that failed after their first step and did not meet it, one for each way.
    pub asides: Vec<Vec<Sample>>,
    /// Whether a stimulus was answered or judged differently for what came before it.
    pub shows_memory: bool,
    /// The known counterexample that a placed failure is connected to.
    pub joins: Option<usize>,
    pub example: Option<Counterexample>,
    pub forecast: Option<Forecast>,
}

impl Job {
    /// A job that is cut short yields what it had by then.
    pub fn run(&self, probe: &mut Probe<'_, '_>) -> Yield {
        let mut found = Yield::default();
        match self {
            Job::Replay(points) => probe.each(points).map(drop),
            Job::Scout => {
                let (space, count) = (probe.setting.space, probe.allowance);
                let points = Vec::from_iter((0..count).map(|_| space.scout(&mut probe.rng)));
                probe.each(&points).map(drop)
            }
            Job::Hunt(hunt) => hunt.run(probe, &mut found),
            Job::Forecast(before) => found.forecast.insert(before.clone()).run(probe),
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

fn audit(probe: &mut Probe<'_, '_>, bounds: &Bounds, class: Class) -> Option<()> {
    let count = probe.worker.controller.batch().min(AUDITED_AT_ONCE);
    loop {
        let points = Vec::from_iter((0..count).map(|_| bounds.draw(&mut probe.rng)));
        let samples = probe.each(&points)?;
        samples.iter().all(|sample| sample.is_excluded || sample.class == class).then_some(())?;
    }
}

/// Whether `sample` fails in every way that `model` does.
fn fails_alike(sample: &Sample, model: &Sample) -> bool {
    !sample.is_excluded
        && sample.class == model.class
        && model.failed.iter().all(|check| sample.failed.contains(check))
}

fn place(
    probe: &mut Probe<'_, '_>,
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

fn outline(probe: &mut Probe<'_, '_>, example: &mut Counterexample) -> Option<()> {
    let sample = &example.run[0];
    let mut centre = sample.point.clone();
    probe.is_bare = sample.is_bare;
    let absent = if sample.is_bare { probe.setting.space.obstacle_axes() } else { Vec::new() };
    for axis in (0..centre.len()).filter(|axis| !absent.contains(axis)) {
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
            let (mut outside, from) = (edge, centre[axis]);
            *reached = from;
            while (outside - from).abs() > 1e-5 {
                let x = from + 0.2 * (outside - from);
                if is_inside_at(x)? {
                    *reached = bisect([x, outside], BISECTIONS, is_inside_at)?;
                    break;
                }
                outside = x;
            }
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

/// Drops steps, variations and digits while the sequence still ends as `is_wanted`, then sends it again.
fn shrink(
    probe: &mut Probe<'_, '_>,
    example: &mut Counterexample,
    is_wanted: &dyn Fn(&Sample) -> bool,
) -> Option<()> {
    let points =
        |run: &[Sample]| -> Vec<Point> { run.iter().map(|step| step.point.clone()).collect() };
    let attempt = |probe: &mut Probe<'_, '_>, points: &[Point], kept: &mut Vec<Sample>| {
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
    let obstacle_axes = probe.setting.space.obstacle_axes();
    if !obstacle_axes.is_empty() {
        probe.is_bare = true;
        probe.is_bare = attempt(probe, &points(&example.run), &mut example.run)?;
    }
    if probe.is_bare {
        obstacle_axes.into_iter().for_each(|axis| example.hull.0[axis] = [0.0, 1.0]);
    }
    for (axis, rest) in probe.setting.space.rests() {
        let mut calmer = points(&example.run);
        calmer.iter_mut().for_each(|point| point[axis] = rest);
        attempt(probe, &calmer, &mut example.run)?;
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

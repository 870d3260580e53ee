//! Runs of a model on the compiled gate. They refute what is easy to refute, suggest bounds for a
//! proof, and confirm every witness.

use std::sync::Arc;

use fastrand::Rng;
use wai_codegen::{Code, Instance};
use wai_ir::report::{Status, offset};
use wai_ir::{Entry, Width};
use wai_program::{Draw, DrawKind, Program, Watch};
use wai_schema::{Batch, Kind, Symbol, Value};

use super::goal::Meaning;
use super::linear::Budget;
use super::period::{Carry, LAST_CLOCK, Period, Plant, parameter};
use crate::Record;
use crate::replay::{bits, runnable, split};
use crate::term::{Assignment, Term};

/// How many runs are made, of how many steps each.
const FIRST_RUNS: [(usize, usize); 3] = [(48, 40), (16, 250), (4, 1500)];
const LATER_RUNS: (usize, usize) = (400, 250);
/// Draws that are tried before a run counts as stuck.
const MAX_TRIES: usize = 40;
/// The start is unlike the steps, and so is not sampled.
pub(super) const EARLY_PERIODS: usize = 1;

/// A run that breaks a goal, and the state that it ends in.
pub(super) struct Witness {
    pub trace: Vec<Record>,
    pub situation: Vec<(Watch, Value)>,
}

pub(super) struct Runs {
    code: Arc<Code>,
    /// Where each cell lies in the gate's state.
    offsets: Vec<u32>,
    batch: Batch,
    /// The bits of each cell, after some of the periods.
    pub samples: Vec<Vec<u64>>,
    /// For each goal, the shortest trace that broke it.
    pub traces: Vec<Option<Vec<Record>>>,
    pub has_stepped: bool,
}

/// What came of one record.
#[derive(Default)]
struct Heard {
    is_ruled_out: bool,
    failed: Vec<usize>,
}

/// Where in its range a draw stays for a while. Faults lie at the ends more often than inside.
#[derive(Clone, Copy)]
enum Mood {
    At(f64),
    Anywhere,
    EitherEnd,
}

impl Mood {
    fn any(rng: &mut Rng) -> Mood {
        [
            Mood::At(0.0),
            Mood::At(1.0),
            Mood::At(1.0),
            Mood::At(rng.f64()),
            Mood::Anywhere,
            Mood::EitherEnd,
        ][rng.usize(..6)]
    }

    fn share(self, rng: &mut Rng) -> f64 {
        match self {
            Mood::At(share) => share,
            Mood::Anywhere => rng.f64(),
            Mood::EitherEnd => f64::from(rng.bool()),
        }
    }
}

impl Runs {
    pub fn new(plant: &Plant<'_>) -> Result<Runs, wai_codegen::Error> {
        let module = runnable(&plant.model.probed);
        Ok(Runs {
            code: Arc::new(Code::compile_quickly(&module)?),
            offsets: module.layout().cells,
            batch: Batch::new(),
            samples: Vec::new(),
            traces: vec![None; plant.goals.len()],
            has_stepped: false,
        })
    }

    /// `periods` are a start and a step, for the shape of their records.
    pub fn explore(&mut self, plant: &Plant<'_>, periods: [&Period; 2], budget: &Budget) {
        let mut rng = Rng::with_seed(0);
        FIRST_RUNS.into_iter().for_each(|it| self.run_many(plant, periods, it, &mut rng, budget));
    }

    /// Many more runs, for what a first proof leaves open. They add no sample.
    pub fn persist(&mut self, plant: &Plant<'_>, periods: [&Period; 2], budget: &Budget) {
        let sampled = self.samples.len();
        let mut rng = Rng::with_seed(1);
        for _ in 0..LATER_RUNS.0 {
            self.run_many(plant, periods, (1, LATER_RUNS.1), &mut rng, budget);
            self.samples.truncate(sampled);
        }
    }

    fn run_many(
        &mut self,
        plant: &Plant<'_>,
        periods: [&Period; 2],
        (count, steps): (usize, usize),
        rng: &mut Rng,
        budget: &Budget,
    ) {
        for _ in 0..count {
            // Once all the claims are refuted, only a shorter witness is of use.
            let claims = self.traces.iter().zip(0..).filter(|it| plant.is_asked(it.1));
            let longest = claims.map(|it| it.0.as_ref().map_or(steps, Vec::len)).max();
            self.run(plant, periods, longest.unwrap_or(steps).min(steps), rng, budget);
        }
    }

    fn run(
        &mut self,
        plant: &Plant<'_>,
        periods: [&Period; 2],
        steps: usize,
        rng: &mut Rng,
        budget: &Budget,
    ) -> Option<()> {
        let (mut gate, mut trace) = (Instance::new(self.code.clone()).ok()?, Vec::new());
        let (draws, fickleness) = (&plant.source.draws, [0.0, 0.01, 0.05, 0.2][rng.usize(..4)]);
        let mut moods: Vec<_> = draws.iter().map(|_| Mood::any(rng)).collect();
        let mut before = gate.is_small().then(|| gate.save());
        for step in (0..steps).take_while(|_| !budget.is_spent()) {
            for mood in &mut moods {
                *mood = if rng.f64() < fickleness { Mood::any(rng) } else { *mood };
            }
            before.iter_mut().for_each(|before| gate.save_into(before));
            let period = periods[step.min(1)];
            for tries in 0.. {
                let mut values = Assignment::default();
                for (draw, mood) in
                    draws.iter().zip(&moods).filter(|it| it.0.is_initial == (step == 0))
                {
                    let share = if tries == 0 { mood.share(rng) } else { rng.f64() };
                    let value = pick(plant.program(), draw, share, tries, rng);
                    values.extend(period.inputs.0.get(&draw.name).map(|&var| (var, value)));
                }
                trace.push(record(plant, period, step, &values)?);
                let heard = self.feed(plant, &mut gate, trace.last()?)?;
                self.keep(&heard, &trace);
                if !heard.is_ruled_out {
                    break;
                }
                trace.pop();
                gate.restore(before.as_ref().filter(|_| tries < MAX_TRIES)?).ok()?;
            }
            self.has_stepped |= step > 0;
            trace.push(last_moment(plant, step)?);
            let heard = self.feed(plant, &mut gate, trace.last()?)?;
            self.keep(&heard, &trace);
            let next_time = trace.pop()?.time + 1;
            (!heard.is_ruled_out).then_some(())?;
            if step >= EARLY_PERIODS && (step < 40 || step % 4 == 0) {
                self.samples.push(self.cells(plant, &gate, next_time));
            }
        }
        Some(())
    }

    fn keep(&mut self, heard: &Heard, trace: &[Record]) {
        for &goal in &heard.failed {
            if self.traces[goal].as_ref().is_none_or(|old| trace.len() < old.len()) {
                self.traces[goal] = Some(trace.to_vec());
            }
        }
    }

    fn cells(&self, plant: &Plant<'_>, gate: &Instance, time: i64) -> Vec<u64> {
        let cells = plant.model.probed.module.cells.iter().zip(&self.offsets).zip(&plant.carries);
        let each = cells.map(|((cell, &offset), &carry)| {
            if carry == Carry::Not {
                return cell.initial;
            }
            let bits = bits(gate.state(), offset, Width::of(cell.ty));
            let is_clock =
                carry == Carry::Clock && (bits as i64).unsigned_abs() <= LAST_CLOCK as u64;
            if is_clock && plant.is_relative { bits.wrapping_sub(2 * time as u64) } else { bits }
        });
        each.collect()
    }

    fn feed(&mut self, plant: &Plant<'_>, gate: &mut Instance, record: &Record) -> Option<Heard> {
        let (program, mut reports) = (plant.program(), Vec::new());
        self.batch.clear();
        if let Some(name) = &record.event {
            let event = program.schema.find(name)?;
            self.batch.push_values(&program.schema, event, record.time, &record.fields).ok()?;
        }
        gate.set_time(record.time);
        let entry = if record.event.is_some() { Entry::Feed } else { Entry::Advance };
        let fault = gate.run(entry, self.batch.bytes(), &mut |it| reports.extend_from_slice(it));
        (fault == 0).then_some(())?;
        let meanings = split(&reports).map(|(site, report)| {
            let is_violated =
                report.get(offset::STATUS as usize) == Some(&(Status::Violated as u8));
            let status = if is_violated { Status::Violated } else { Status::Unknown };
            Meaning::of(program, &self.code.sites()[site.0 as usize], status)
        });
        let meanings: Vec<_> = meanings.collect();
        let first = |meaning| meanings.iter().position(|it| *it == meaning);
        let (is_impossible, excluded) =
            (first(Meaning::Impossible).is_some(), first(Meaning::Excluded));
        let is_ruled_out = is_impossible || excluded.is_some();
        let failed = plant.goals.iter().enumerate().filter(|(_, goal)| match goal.check() {
            Some(check) => !is_ruled_out && first(Meaning::Failed(check)).is_some(),
            None => {
                !is_impossible
                    && first(Meaning::Lost(**goal))
                        .is_some_and(|at| excluded.is_none_or(|it| at < it))
            }
        });
        Some(Heard { is_ruled_out, failed: failed.map(|it| it.0).collect() })
    }

    /// Replays the start and the steps in `path`, with their timers, until the goal fails.
    pub fn confirm(
        &mut self,
        plant: &mut Plant<'_>,
        path: &[Record],
        goal: usize,
    ) -> Option<Witness> {
        let (mut gate, mut trace) = (Instance::new(self.code.clone()).ok()?, Vec::new());
        for (step, record) in path.iter().filter(|it| it.event.is_some()).enumerate() {
            for record in [record.clone(), last_moment(plant, step)?] {
                let heard = self.feed(plant, &mut gate, &record)?;
                if heard.failed.contains(&goal) {
                    trace.push(record);
                    let state = plant.system.world.snapshot(&plant.model.probed.module, gate);
                    let shown: Vec<Term> = plant.shown_in(&state);
                    let bits = plant.terms().values(&shown, &Assignment::default());
                    return Some(Witness { trace, situation: plant.situation(&bits) });
                }
                (!heard.is_ruled_out).then_some(())?;
                trace.extend(record.event.is_some().then_some(record));
            }
        }
        None
    }
}

/// The start, which is step 0, or a later step.
pub(super) fn record(
    plant: &Plant<'_>,
    period: &Period,
    step: usize,
    values: &Assignment,
) -> Option<Record> {
    let (program, source) = (plant.program(), plant.source);
    let event = &program.schema[if step == 0 { source.start } else { source.step }];
    let fields = period.inputs.read(&plant.system.world.terms, values, program, &event.fields, "");
    Some(Record {
        time: source.period.checked_mul(step as i64)?,
        event: Some(event.name.clone()),
        fields,
    })
}

/// The last nanosecond before the next step.
fn last_moment(plant: &Plant<'_>, step: usize) -> Option<Record> {
    let time = plant.source.period.checked_mul(step as i64 + 1)? - 1;
    Some(Record { time, event: None, fields: Vec::new() })
}

/// The bits of a value that lies this share of the way through the draw's range. Where the range
/// depends on the state it is a guess, which the gate may rule out.
fn pick(program: &Program, draw: &Draw, share: f64, tries: usize, rng: &mut Rng) -> u64 {
    let index = |count: usize| ((share * count as f64) as usize).min(count.max(1) - 1);
    let parameters = [0, 1].map(|at| parameter(program, draw, at));
    let float = match (&draw.kind, parameters) {
        (DrawKind::Choice(options), _) => {
            return match &options[index(options.len())] {
                Value::Int(int) if draw.scalar.kind.is_float() => (*int as f64).to_bits(),
                Value::Int(int) => *int as u64,
                Value::Bool(bool) => (*bool).into(),
                Value::Float(float) => float.to_bits(),
                Value::Text(text) if draw.scalar.kind == Kind::String => Symbol::of(text).0,
                _ => 0,
            };
        }
        (DrawKind::Bernoulli, _) => return index(2) as u64,
        (DrawKind::Categorical, _) => return index(draw.parameters.len()) as u64,
        (DrawKind::Binomial, [trials, _]) => {
            return index((trials.unwrap_or(8.0) as usize >> (tries / 4)) + 1) as u64;
        }
        (DrawKind::Uniform, [Some(low), Some(high)]) => match share {
            0.0 => low,
            1.0 => high,
            _ => rounded(low + share * (high - low), high - low).clamp(low, high),
        },
        (DrawKind::Normal, [Some(mean), Some(sd)]) => {
            rounded(mean + sd * (share - 0.5) * 8.0 / (1 + tries) as f64, sd)
        }
        (_, [low, high]) => {
            let size = 10f64.powf(1.0 - 4.0 * rng.f64()) / (1 + tries) as f64;
            low.or(high).unwrap_or(0.0) + rounded((2.0 * share - 1.0) * size, size)
        }
    };
    float.to_bits()
}

/// To about a hundredth of `width`, so that a witness reads easily.
fn rounded(value: f64, width: f64) -> f64 {
    let scale = 10f64.powi(2 - width.log10().floor().clamp(-15.0, 2.0) as i32);
    (value * scale).round() / scale
}

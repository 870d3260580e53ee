//! Silence reaches every rule: while an event is stale, the gate lets out nothing that it would
//! hold back had the event gone on.
//!
//! No evaluator is needed, since the gate is compared with itself. A trace is run twice, without
//! the event's records from some time on and with them. Three things keep that fair:
//!
//! - The program does not say what silence means; see [`fair`].
//! - The second run gets no record until the event is stale in the first.
//! - Both runs have released the same so far. Where the silent one holds back more, that proposal
//!   is taken out of the trace and both start again.

mod compare;
mod fair;

use std::collections::BTreeMap;

use fastrand::Rng;
use wai::{Detail, Monitor};

use self::compare::{Breach, Counts, Silence};
use crate::agreement::seeds;
use crate::model::{Cell, Program, Stamped};
use crate::net;
use crate::random::Feature::{self, *};
use crate::random::{Case, Generator, shrink};

const PROGRAMS_PER_SEED: u64 = 5;
const TRACES: usize = 4;
/// How many ways of going on are tried with each trace.
const SEQUELS: usize = 4;
/// `WAI_SHOW` sets how many failures are shrunk and shown.
const SHOWN: usize = 5;

#[test]
fn a_stale_event_lets_nothing_more_out() {
    let shown = std::env::var("WAI_SHOW").map_or(SHOWN, |text| text.parse().unwrap());
    let (mut counts, mut failures) = (Counts::default(), BTreeMap::new());
    let first = seeds().start;
    for seed in first..first + PROGRAMS_PER_SEED * seeds().count() as u64 {
        if let Err(failure) = check(seed, &mut counts) {
            if failures.len() < shown {
                println!("{}", failure.shrunk());
            }
            failures.insert(seed, failure.breach.kind);
        }
    }
    let mut printed = net::Counts::default();
    printed.add("programs with a sensor silenced", counts.programs as usize);
    printed.add("releases while it was stale", counts.released as usize);
    printed.add("proposals that only silence held back", counts.held_back as usize);
    printed.print("silence");
    assert!(failures.is_empty(), "these seeds fail: {failures:?}");
    assert!(counts.released > counts.programs && counts.held_back > counts.programs, "{counts:?}");
}

pub struct Failure {
    seed: u64,
    case: Case,
    silence: Silence,
    breach: Breach,
}

/// Silences each sensor of the seed's program in turn.
pub fn check(seed: u64, counts: &mut Counts) -> Result<(), Box<Failure>> {
    let mut features = Feature::mix(seed);
    // The records that only one run gets must not fill anything.
    features.retain(|&feature| feature != Capacities);
    features.extend([Plausible, Stale]);
    let (mut generator, mut rng) = (Generator::new(seed, &features), Rng::with_seed(seed));
    let original = generator.program().clone();
    for (sensor, declared) in original.events.iter().enumerate().filter(|it| it.1.is_sensor()) {
        let mut program = original.clone();
        program.events[sensor].stale = Some(rng.i64(2..12) * program.grain);
        fair::leave_silence_unexplained(&mut program, sensor);
        let Some(monitor) = program.drop_refused().and_then(|_| compile(&program)) else {
            continue;
        };
        counts.programs += 1;
        for _ in 0..TRACES {
            let trace = generator.trace();
            let cut = if rng.u8(..4) == 0 { 0 } else { rng.usize(..trace.len() / 2) };
            let silence = Silence { event: declared.name.clone(), from: trace[cut].time };
            for _ in 0..SEQUELS {
                let trace = go_on(&mut generator, &mut rng, &trace, sensor, silence.from);
                let case = Case { program: program.clone(), trace };
                if let Some(breach) = silence.breach(&monitor, &case, counts) {
                    return Err(Box::new(Failure { seed, case, silence, breach }));
                }
            }
        }
    }
    Ok(())
}

fn compile(program: &Program) -> Option<Monitor> {
    Monitor::compile(crate::compiled::compile_any(&program.source()).ok()?, Detail::Holds).ok()
}

/// The trace with new records of the sensor from `from` on: often or seldom, steady or changing.
fn go_on(
    generator: &mut Generator<'_>,
    rng: &mut Rng,
    trace: &[Stamped],
    sensor: usize,
    from: i64,
) -> Vec<Stamped> {
    let (rarity, inertia) = (rng.choice([1, 1, 2, 6]).unwrap(), rng.choice([1, 4, 100]).unwrap());
    let (mut record, mut lines) = (generator.sound_record(sensor), Vec::<Stamped>::new());
    let keys = fair::key_fields(generator.program(), sensor);
    let mut heard: Vec<&Vec<Cell>> = Vec::new();
    for line in trace {
        let own = line.event.as_ref().filter(|it| it.0 == sensor);
        if line.time < from {
            heard.extend(own.map(|it| &it.1));
        } else if rng.u32(..rarity) == 0 {
            if rng.u32(..inertia) == 0 {
                record = generator.sound_record(sensor);
            }
            if let Some(earlier) = rng.choice(&heard) {
                keys.iter().for_each(|&key| record[key] = earlier[key].clone());
            }
            let grain = generator.program().grain;
            let gap = lines.last().map_or(0, |last| (line.time - last.time.max(from)) / grain);
            let time = line.time - rng.i64(0..=gap) * grain;
            lines.push(Stamped { time, event: Some((sensor, record.clone())) });
        }
        if line.time < from || own.is_none() {
            lines.push(line.clone());
        }
    }
    lines
}

impl Failure {
    pub fn shrunk(&self) -> String {
        let mut compiled = (String::new(), None);
        let mut breach_of = |case: &Case| {
            if compiled.0 != case.program.source() {
                compiled = (case.program.source(), compile(&case.program));
            }
            self.silence.breach(compiled.1.as_ref()?, case, &mut Counts::default())
        };
        let case = shrink(self.case.clone(), |case| {
            breach_of(case).is_some_and(|breach| breach.kind == self.breach.kind)
        });
        let (Silence { event, from }, breach) = (&self.silence, breach_of(&case).unwrap());
        format!(
            "WAI_SEED={} WAI_CASES=1: {:?}, where `{event}` is silent from {from} ns on\n{case}{}\n",
            self.seed, breach.kind, breach.message
        )
    }
}

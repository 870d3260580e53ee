//! What each signal did in the recordings.
//!
//! A rule file that emits every signal's value at each message does the reading and the
//! arithmetic, and the figures are gathered from its verdicts.

use wai::trace::{Note, Options};
use wai::{Datum, Detail, Monitor, Policy, Replay, What};

use crate::Error;
use crate::declare::Types;
use crate::library::Library;
use crate::plan::{Input, Plan, Role, Signal};
use crate::source::Source;
use crate::timing::period;

/// Odometry slower than this, in its own unit, is a robot at rest.
pub const CREEP: f64 = 0.05;
pub const FINITE: &str = "fn finite(value) -> bool = known(value) and abs(value) < inf";

/// What one signal did. Only finite values count in its figures.
#[derive(Clone, Debug)]
pub struct Series {
    pub finite: u64,
    /// The messages in which it, or an element of it, was unknown or infinite.
    pub flawed: u64,
    pub unknown: u64,
    pub low: f64,
    pub high: f64,
    /// The largest change from one message to the next, and the largest a second.
    pub step: f64,
    pub rate: f64,
    pub rises: u64,
    pub falls: u64,
    latest: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Measured {
    pub series: Vec<Series>,
    /// The longest time for which a message that is not all zeros was the latest.
    pub longest_motion: i64,
    /// The time of the latest message, and whether it was all zeros.
    latest: Option<(i64, bool)>,
}

/// The least distance at which the robot moved ahead.
#[derive(Clone, Copy, Debug)]
pub struct Nearest {
    pub distance: f64,
    pub samples: u64,
}

pub struct Measurements {
    pub inputs: Vec<Measured>,
    pub approaches: Vec<Nearest>,
    /// The last stamp of each recording.
    pub ends: Vec<i64>,
    pub notes: Vec<Note>,
}

/// The expressions to emit for a signal: its value, or for an array its least element, its
/// greatest, and 0 if all are finite.
fn probes(input: &Input, signal: &Signal) -> Vec<String> {
    let expression = input.expression(signal);
    let number = |text: &str| match signal.leaf.scalar.kind.is_float() {
        true => text.to_owned(),
        false => format!("float({text})"),
    };
    if !is_array(signal) {
        return vec![number(&expression)];
    }
    let value = number("value");
    let finite = format!("{value} for value in {expression} if finite({value})");
    let flawed = format!(
        "sum(if finite({value}) then {value} - {value} else inf for value in {expression})"
    );
    vec![format!("min({finite})"), format!("max({finite})"), flawed]
}

pub fn is_array(signal: &Signal) -> bool {
    signal.leaf.is_array && signal.role == Role::Amount
}

/// The source of the measuring rules, and the name of the event that each input's values go into.
fn instrument(plan: &Plan, library: &mut Library) -> (String, Vec<String>) {
    let (mut types, mut names) = (Types::new(library), plan.names.clone());
    types.uses.insert("std.lidar.clearance".into());
    let (mut text, mut outputs) = (format!("{FINITE}\n"), Vec::new());
    for input in &plan.inputs {
        let paths = input.signals.iter().map(|it| it.leaf.path.as_str());
        let paths = Vec::from_iter(paths.chain(["name"]));
        text += &format!("event {}\n", types.declaration(input, &paths).0);
        let (output, mut fields, mut values) = (names.value("wai_measured"), vec![], vec![]);
        for signal in &input.signals {
            let unit = &signal.leaf.scalar.unit;
            let unit = if unit.is_empty() { String::new() } else { format!("<{unit}>") };
            for probe in probes(input, signal) {
                values.push(format!("wai_measure_{}: {probe}", fields.len()));
                fields.push(format!("wai_measure_{}: f64{unit}", fields.len()));
            }
        }
        let (fields, values, name) = (fields.join(", "), values.join(", "), &input.name);
        text += &format!("event {output} {{ {fields} }}\n");
        text += &format!("rule {output} on {name}: emit {output} {{ {values} }}\n");
        outputs.push(output);
    }
    (types.finish() + &text, outputs)
}

pub fn measure(
    plan: &Plan,
    sources: &[&Source],
    options: &Options,
    library: &mut Library,
) -> Result<Measurements, Error> {
    let (text, outputs) = instrument(plan, library);
    let failed = |error: &dyn ToString| Error::refused(error.to_string(), None);
    let program = wai::compile(&text).map_err(|error| failed(&error))?;
    let monitor = Monitor::compile(program.clone(), Detail::Causes).map_err(|it| failed(&it))?;
    let schema = &program.schema;
    let input_of = Vec::from_iter(
        schema.events.iter().map(|event| outputs.iter().position(|name| *name == event.name)),
    );
    let periods = Vec::from_iter(plan.inputs.iter().map(|input| period(&input.topic)));
    let (mut all, mut values) = (Measurements::new(plan), Vec::new());
    for source in sources {
        let replay = Replay::open(&monitor, source.path(), options, Policy::default());
        let (mut replay, mut end) = (replay.map_err(|error| failed(&error))?, i64::MIN);
        while let Some(stretch) = replay.next_stretch() {
            end = stretch.batch.records(schema).last().map_or(end, |(time, _)| time);
            stretch.judge(|verdict, _| {
                if let What::Emit { event, record, .. } = verdict.what
                    && let Some(input) = input_of[event.0 as usize]
                {
                    values.clear();
                    values.extend(schema[event].fields.iter().map(|slot| match record.get(slot) {
                        Datum::F64(value) => value,
                        _ => f64::NAN,
                    }));
                    all.add(plan, input, (verdict.time, periods[input]), &values);
                }
            });
        }
        let recording = replay.end();
        if let Some(flaw) = recording.flaw.filter(|flaw| !flaw.is_cut_short) {
            return Err(source.blame(flaw).into());
        }
        all.notes.extend(recording.notes.into_iter().filter(|it| it.message.contains("malformed")));
        all.end_recording(end);
    }
    Ok(all)
}

impl Measurements {
    fn new(plan: &Plan) -> Measurements {
        let inputs = plan.inputs.iter().map(|input| Measured {
            series: vec![Series::EMPTY; input.signals.len()],
            longest_motion: 0,
            latest: None,
        });
        let approaches =
            vec![Nearest { distance: f64::INFINITY, samples: 0 }; plan.approaches.len()];
        Measurements { inputs: inputs.collect(), approaches, ends: Vec::new(), notes: Vec::new() }
    }

    fn add(&mut self, plan: &Plan, index: usize, (time, period): (i64, i64), mut values: &[f64]) {
        let measured = &mut self.inputs[index];
        let elapsed = measured.stand_until(time).max(period).max(1) as f64 / 1e9;
        measured.latest = Some((time, values.iter().all(|&value| value == 0.0)));
        for (signal, series) in plan.inputs[index].signals.iter().zip(&mut measured.series) {
            match values.split_off(..if is_array(signal) { 3 } else { 1 }) {
                Some(&[low, high, flawed]) => series.add_array(low, high, flawed == 0.0),
                Some(&[value]) => series.add(value, elapsed),
                _ => {}
            }
        }
        for (approach, nearest) in plan.approaches.iter().zip(&mut self.approaches) {
            let latest = |(input, signal): (usize, usize)| self.inputs[input].series[signal].latest;
            let least = if plan.inputs[approach.speed.0].command.is_some() { 0.0 } else { CREEP };
            if [approach.speed.0, approach.distance.0].contains(&index)
                && latest(approach.speed).is_some_and(|speed| speed > least)
                && let Some(distance) = latest(approach.distance)
            {
                nearest.distance = nearest.distance.min(distance);
                nearest.samples += u64::from(approach.distance.0 == index);
            }
        }
    }

    fn end_recording(&mut self, end: i64) {
        self.ends.push(end);
        for measured in &mut self.inputs {
            measured.stand_until(end);
            measured.latest = None;
            measured.series.iter_mut().for_each(|series| series.latest = None);
        }
    }
}

impl Measured {
    /// The latest message stays so until `time`. Returns for how long that is.
    fn stand_until(&mut self, time: i64) -> i64 {
        let Some((since, is_zero)) = self.latest else { return 0 };
        self.longest_motion = self.longest_motion.max(if is_zero { 0 } else { time - since });
        time - since
    }
}

impl Series {
    const EMPTY: Series = Series {
        finite: 0,
        flawed: 0,
        unknown: 0,
        low: f64::INFINITY,
        high: f64::NEG_INFINITY,
        step: 0.0,
        rate: 0.0,
        rises: 0,
        falls: 0,
        latest: None,
    };

    fn add(&mut self, value: f64, elapsed: f64) {
        self.add_array(value, value, true);
        let before = std::mem::replace(&mut self.latest, (!value.is_nan()).then_some(value));
        if let Some(change) = before.map(|before| value - before).filter(|it| !it.is_nan()) {
            (self.step, self.rate) =
                (self.step.max(change.abs()), self.rate.max(change.abs() / elapsed));
            self.rises += u64::from(change > 0.0);
            self.falls += u64::from(change < 0.0);
        }
    }

    fn add_array(&mut self, low: f64, high: f64, is_whole: bool) {
        self.flawed += u64::from(!is_whole || !low.is_finite());
        self.unknown += u64::from(low.is_nan());
        if low.is_finite() {
            self.finite += 1;
            (self.low, self.high) = (self.low.min(low), self.high.max(high));
        }
    }

    /// Zero if nothing was seen.
    pub fn width(&self) -> f64 {
        (self.high - self.low).max(0.0)
    }
}

//! Stimuli from recordings: a real stretch, varied by a few parameters.

mod fields;
mod reel;
mod rule;
mod sensor;
#[cfg(test)]
mod tests;
mod variation;
mod words;

use std::hash::Hasher;
use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use statrs::distribution::{ContinuousCDF, Normal};
use wai::schema::NANOS_PER_SECOND;
use wai::trace::json::write_record;
use wai::trace::{Note, Unrecorded, find_recordings};
use wai::{Batch, EventId, Program, Schema, Value};
use wai_harness::whole;

use self::fields::{number, restamp, set};
use self::reel::{Message, Pace, Reel, Reels};
use self::sensor::{Obstacle, Sensor};
use self::variation::{Chooser, Number, Variation, Way, parameter};
use crate::Error;
use crate::map::Counterexample;
use crate::space::{Bounds, DIGITS, Frame, Input, Point, Space};

/// Which recordings to take stimuli from, and how.
#[derive(Clone, Debug)]
pub struct Footage {
    pub recordings: Vec<PathBuf>,
    pub topics: wai::trace::Options,
    /// As `--vary` spells them. With none, the events decide.
    pub vary: Vec<String>,
    /// The steps in a stretch, and about how many nanoseconds lie between them at least.
    pub steps: usize,
    pub period: i64,
}

#[derive(Debug)]
pub(crate) struct Scenes {
    reels: Reels,
    /// The program's id for each sensed event.
    ids: Vec<EventId>,
    variations: Vec<Variation>,
    steps: usize,
    /// The mean of the nanoseconds from one step to the next.
    gap: i64,
}

fn seconds(nanos: i64) -> f64 {
    nanos as f64 / NANOS_PER_SECOND as f64
}

fn nanos(seconds: f64) -> i64 {
    (seconds * NANOS_PER_SECOND as f64).round() as i64
}

impl Space {
    /// Its inputs are the moment at which a stretch starts, and the parameters that vary it.
    /// `domains` replace their ranges. It comes with the readers' notes.
    pub fn of_recordings(
        program: &Program,
        footage: &Footage,
        domains: &[(String, [f64; 2])],
    ) -> Result<(Space, Vec<Note>), Error> {
        let mut space = Space::of_actions(program)?;
        let all = whole(&program.schema);
        let sensed = all.ids().zip(all.events).filter(|it| !it.1.is_action && !it.1.is_emitted);
        let (ids, events): (Vec<_>, Vec<_>) = sensed.unzip();
        if ids.is_empty() {
            return Err(Error::new(
                "no-input",
                "the rules declare no event to take from a recording",
            ));
        }
        let mut reels = Reels::new(Schema { events });
        let lead = reels.schema.ids().find(|&id| Sensor::of(&reels.schema[id]).is_some());
        for found in footage.recordings.iter().map(|path| find_recordings(path)) {
            reels.notes.extend(found.notes);
            for path in &found.recordings {
                reels.read(path, &footage.topics, Pace { lead, period: footage.period })?;
            }
        }
        let times: Vec<_> = reels.steps().map(|step| seconds(step.time)).collect();
        let (Some(&first), Some(&last)) = (times.first(), times.last()) else {
            return Err(Error::new("bad-trace", "there is no recording to take stimuli from"));
        };
        let tenths = |time: f64| (time * 10.0).ceil() / 10.0;
        let gap = (last - first) / (times.len() - 1).max(1) as f64;
        let mut chooser = Chooser {
            reels: &reels,
            duration: tenths(gap * (footage.steps - 1) as f64),
            inputs: vec![parameter("moment".into(), "s", [-tenths(-first) + 0.0, tenths(last)])],
            variations: Vec::new(),
        };
        chooser.choose(&footage.vary)?;
        let Chooser { inputs, variations, .. } = chooser;
        space.inputs = inputs;
        domains.iter().try_for_each(|(name, ends)| set_range(&mut space.inputs, name, *ends))?;
        let mut notes = std::mem::take(&mut reels.notes);
        // The recorded actions are left out on purpose.
        let is_action =
            |name: &str| program.schema.find(name).is_some_and(|id| program.schema[id].is_action);
        let is_of_actions =
            |words: &str| words.contains('`') && words.split('`').skip(1).step_by(2).all(is_action);
        notes.retain(|note| !is_of_actions(&note.message));
        let (steps, gap) = (footage.steps, nanos(gap));
        space.scenes = Some(Arc::new(Scenes { reels, ids, variations, steps, gap }));
        Ok((space, notes))
    }

    /// Whether its stimuli are stretches of recordings.
    pub fn is_recorded(&self) -> bool {
        self.scenes.is_some()
    }

    /// The nanoseconds from one step to the next, as a rule, if they are asked to be `period`.
    pub fn pace(&self, period: i64) -> i64 {
        self.scenes.as_ref().map_or(period, |scenes| scenes.gap.max(period))
    }

    /// The inputs that are the width, the range or the bearing of an obstacle.
    pub(crate) fn obstacle_axes(&self) -> Vec<usize> {
        let variations = self.scenes.iter().flat_map(|scenes| &scenes.variations);
        let obstacles = variations.filter(|it| matches!(it.way, Way::Obstacle(_)));
        obstacles.flat_map(|it| it.at..it.at + 3).collect()
    }

    /// The value of each input. An obstacle that is left out has no width.
    pub(crate) fn numbers(&self, point: &[f64], is_bare: bool) -> Vec<f64> {
        let sides = self.inputs.iter().zip(point);
        let mut numbers = Vec::from_iter(sides.map(|(input, &unit)| input.number(unit, DIGITS)));
        if is_bare {
            self.obstacle_axes().into_iter().for_each(|axis| numbers[axis] = 0.0);
        }
        numbers
    }

    /// A failure's outline in words, without the variations that its example does without.
    pub(crate) fn causes(&self, example: &Counterexample) -> Option<String> {
        let (sample, mut hull) = (example.last(), example.hull.clone());
        let numbers = self.numbers(&sample.point, sample.is_bare);
        let at_rest = self.rests().into_iter().filter(|&(axis, _)| numbers[axis] == 0.0);
        at_rest.for_each(|(axis, _)| hull.0[axis] = [0.0, 1.0]);
        let words = self.scenes.as_ref()?.describe(&self.inputs, &hull);
        match numbers[1..].iter().all(|&number| number == 0.0) {
            true => Some(words.map_or("as recorded".into(), |it| format!("as recorded, {it}"))),
            false => words,
        }
    }

    /// A random stimulus. Its obstacle is more often thin and near, where controllers differ, and
    /// each other variation is left out half of the time.
    pub(crate) fn scout(&self, rng: &mut Rng) -> Point {
        let mut point = Bounds::whole(self.inputs.len()).draw(rng);
        let variations = self.scenes.iter().flat_map(|scenes| &scenes.variations);
        for it in variations.filter(|it| matches!(it.way, Way::Obstacle(_))) {
            point[it.at..][..2].iter_mut().for_each(|unit| *unit = unit.powi(3));
        }
        let rests = self.rests().into_iter().filter(|_| rng.bool());
        rests.for_each(|(axis, rest)| point[axis] = rest);
        point
    }

    /// Each input that can leave the recording as it was, with the coordinate at which it does.
    pub(crate) fn rests(&self) -> Vec<(usize, f64)> {
        let variations = self.scenes.iter().flat_map(|scenes| &scenes.variations);
        let rests = variations.filter(|it| !matches!(it.way, Way::Obstacle(_))).map(|it| {
            let Input { low, high, .. } = self.inputs[it.at];
            (it.at, -low / (high - low))
        });
        rests.filter(|(_, unit)| (0.0..=1.0).contains(unit)).collect()
    }
}

fn set_range(inputs: &mut [Input], name: &str, [low, high]: [f64; 2]) -> Result<(), Error> {
    let names = inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(", ");
    let Some(input) = inputs.iter_mut().find(|input| input.name == name) else {
        let message = format!("`{name}` is not a parameter of this exploration");
        return Err(Error::new("no-such-input", message).help(format!("they are {names}")));
    };
    let [least, most] = match name.rsplit('.').next() {
        Some("moment") => [input.low, input.high],
        Some("shift" | "bearing") => [f64::MIN / 2.0, f64::MAX / 2.0],
        Some("lost") => [0.0, 100.0],
        Some("width" | "range") => [0.001, 1e6],
        _ => [0.0, 1e9],
    };
    (input.low, input.high) = (low.max(least), high.min(most));
    let message = || format!("the domain of `{name}` holds no value that it can have");
    (input.low <= input.high).then_some(()).ok_or_else(|| Error::new("no-domain", message()))
}

impl Scenes {
    /// Tells a map of these stretches from one of others.
    pub fn signature(&self) -> String {
        format!("{} steps of {:016x}", self.steps, self.reels.digest.finish())
    }

    /// The recording that a moment lies in, and the step at which its stretch starts.
    fn locate(&self, moment: f64) -> (&Reel, usize) {
        let (time, reels) = (nanos(moment), &self.reels.all);
        let reel = &reels[reels.partition_point(|it| it.origin <= time).saturating_sub(1)];
        let at = reel.steps.partition_point(|it| it.time <= time).saturating_sub(1);
        (reel, at.min(reel.steps.len().saturating_sub(self.steps)))
    }

    /// The steps of the stretch with these values of the parameters.
    pub fn frames(&self, values: Vec<f64>) -> impl Iterator<Item = Frame> {
        let (reel, first) = self.locate(values[0]);
        let last = (first + self.steps).min(reel.steps.len()) - 1;
        // For each event, the message that the gate got last, and the one that the controller did.
        let mut given = vec![[None; 2]; self.ids.len()];
        let misleads = |it: &Variation| {
            matches!(it.way, Way::Delay | Way::Noise(_) | Way::BeamNoise(_)) && values[it.at] > 0.0
        };
        let is_misled = self.variations.iter().any(misleads);
        (first..=last).map(move |at| {
            let time = reel.steps[at].time;
            let (mut judged, mut sent) = (Vec::new(), Vec::new());
            for (event, given) in self.reels.schema.ids().zip(&mut given) {
                let lasting = |is_it: fn(&Way) -> bool| {
                    let found =
                        self.variations.iter().find(|it| it.event == event && is_it(&it.way));
                    found.map_or(0, |it| nanos(values[it.at]))
                };
                let silence = lasting(|way| matches!(way, Way::Drop));
                if at > first && time > reel.steps[last].time - silence {
                    continue;
                }
                let mut give = |step: usize, is_sent: bool| {
                    let message = reel.steps[step].latest[event.0 as usize].as_deref()?;
                    let before = given[usize::from(is_sent)].replace(message.number);
                    (before != Some(message.number)).then(|| {
                        (self.ids[event.0 as usize], self.varied(event, message, &values, is_sent))
                    })
                };
                judged.extend(give(at, false));
                if is_misled {
                    let delay = lasting(|way| matches!(way, Way::Delay));
                    sent.extend(give(reel.nearest(time - delay), true));
                }
            }
            Frame { time, judged, sent: is_misled.then_some(sent) }
        })
    }

    /// The rules judge by the world as it is, so only the controller's message `has_noise`.
    fn varied(&self, event: EventId, message: &Message, values: &[f64], has_noise: bool) -> Value {
        let mut record = self.reels.open(message);
        restamp(&mut record, message.time);
        for Variation { way, at, .. } in self.variations.iter().filter(|it| it.event == event) {
            // A message has the same chances at any strength, so that a search sees a slope.
            let mut rng = Rng::with_seed(message.number << 16 | *at as u64);
            let amount = values[*at];
            let noise =
                |rng: &mut Rng| amount * Normal::standard().inverse_cdf(rng.f64().max(1e-9));
            match way {
                _ if amount == 0.0 => {}
                Way::Obstacle(sensor) => {
                    let (range, bearing) = (values[at + 1], values[at + 2].to_radians());
                    sensor.place(&mut record, Obstacle { width: amount, range, bearing });
                }
                Way::Shift(field) => field.add(&mut record, amount),
                Way::Lost(sensor, lost) => {
                    sensor.change(&mut record, |_, _| (100.0 * rng.f64() < amount).then_some(*lost))
                }
                Way::BeamNoise(sensor) if has_noise => sensor.change(&mut record, |_, range| {
                    let noisy = (range + noise(&mut rng)).max(range / 100.0);
                    (range > 0.0).then_some(noisy)
                }),
                Way::Noise(field) if has_noise => field.add(&mut record, noise(&mut rng)),
                Way::BeamNoise(_) | Way::Noise(_) | Way::Delay | Way::Drop => {}
            }
        }
        record
    }

    /// Through a record, so that an `f32` has the digits of one.
    pub fn write(&self, out: &mut Vec<u8>, id: EventId, record: &Value) -> Option<()> {
        let (Value::Record(fields), schema) = (record, &self.reels.schema) else { return None };
        let event = EventId(self.ids.iter().position(|it| *it == id)? as u32);
        let mut batch = Batch::new();
        batch.push_values(schema, event, 0, fields).ok()?;
        let (_, record) = batch.records(schema).next()?.1?;
        write_record(out, &schema[event], record, Unrecorded::NONE);
        Some(())
    }
}

impl Number {
    fn add(&self, record: &mut Value, amount: f64) {
        let sum = (number(record, &self.path) + amount).clamp(self.domain[0], self.domain[1]);
        set(record, &self.path, Value::Float(sum));
    }
}

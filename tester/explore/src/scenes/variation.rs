//! The ways in which a recorded stretch is varied, and the parameters of each.

use wai::schema::{Domain, Event, Kind, Scalar, Shape, Usage};
use wai::trace::nearest;
use wai::{EventId, Value};

use super::fields::{as_number, items, number};
use super::reel::{Reels, Step};
use super::sensor::Sensor;
use crate::Error;
use crate::space::Input;

const WAYS: [&str; 6] = ["obstacle", "shift", "lost", "noise", "delay", "drop"];

#[derive(Clone, Debug)]
pub(super) enum Way {
    /// Its width, range and bearing are three parameters. Every other way has one.
    Obstacle(Sensor),
    Shift(Number),
    /// With the range that this scanner gives a lost beam.
    Lost(Sensor, f64),
    BeamNoise(Sensor),
    Noise(Number),
    Delay,
    Drop,
}

/// A float of an event.
#[derive(Clone, Debug)]
pub(super) struct Number {
    pub path: String,
    pub unit: String,
    pub domain: [f64; 2],
}

#[derive(Clone, Debug)]
pub(super) struct Variation {
    /// Among the sensed events.
    pub event: EventId,
    pub way: Way,
    /// The index of its first parameter.
    pub at: usize,
}

pub(super) fn parameter(name: String, unit: &str, [low, high]: [f64; 2]) -> Input {
    let scalar = Scalar { unit: unit.to_owned(), ..Scalar::new(Kind::F64) };
    Input { name, scalar, low, high, is_declared: true }
}

/// The least and the greatest finite value that a field has in these steps.
pub(super) fn spread<'s>(
    reels: &Reels,
    steps: impl Iterator<Item = &'s Step>,
    event: EventId,
    path: &str,
) -> Option<[f64; 2]> {
    let messages = steps.filter_map(|step| step.latest[event.0 as usize].as_ref());
    let numbers = messages.map(|it| number(&reels.open(it), path)).filter(|it| it.is_finite());
    numbers.map(|it| [it; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

/// Up to one digit.
fn round_up(size: f64) -> f64 {
    let scale = 10f64.powf(-size.log10().floor());
    (size * scale).ceil() / scale
}

/// Gathers the variations that are asked for.
pub(super) struct Chooser<'a> {
    pub reels: &'a Reels,
    /// The seconds that a stretch usually lasts.
    pub duration: f64,
    pub inputs: Vec<Input>,
    pub variations: Vec<Variation>,
}

impl Chooser<'_> {
    /// Each word is a way, `all`, or a way with its target, as in `shift:odom.speed`.
    pub fn choose(&mut self, words: &[String]) -> Result<(), Error> {
        let mut asked: Vec<_> = words
            .iter()
            .map(|word| {
                word.split_once(':').map_or((word.trim(), ""), |it| (it.0.trim(), it.1.trim()))
            })
            .collect();
        if asked.is_empty() {
            let has_sensor = self.add("obstacle", "") | self.add("lost", "");
            _ = has_sensor || self.add("shift", "");
        }
        // The order of the parameters must not depend on that of the words.
        asked.sort_by_key(|&(way, target)| (WAYS.iter().position(|it| *it == way), target));
        for (way, target) in asked {
            let is_found = match way {
                "none" => true,
                "all" => WAYS.iter().fold(false, |found, way| self.add(way, target) | found),
                _ if WAYS.contains(&way) => self.add(way, target),
                _ => {
                    let help = nearest(way, WAYS).map_or_else(
                        || format!("write {}, all or none", WAYS.join(", ")),
                        |near| format!("did you mean `{near}`?"),
                    );
                    let message = format!("`{way}` is no way to vary a recording");
                    return Err(Error::new("cannot-vary", message).help(help));
                }
            };
            if !is_found {
                return Err(nothing_to_vary(way, target));
            }
        }
        Ok(())
    }

    /// Says whether there is anything to vary so.
    fn add(&mut self, way: &str, target: &str) -> bool {
        let (reels, mut is_found) = (self.reels, false);
        for (id, event) in reels.schema.ids().zip(&reels.schema.events) {
            let messages = || reels.steps().filter_map(|it| it.latest[id.0 as usize].as_ref());
            let Some(last) = messages().next_back().map(|it| reels.open(it)) else { continue };
            let is_meant = target.is_empty() || target == event.name;
            let own = |suffix: &str, unit, high| {
                vec![parameter(format!("{}.{suffix}", event.name), unit, [0.0, high])]
            };
            let found = match (way, Sensor::of(event).filter(|_| is_meant)) {
                ("obstacle", Some(sensor)) => Vec::from_iter(
                    obstacle(&event.name, &sensor, &last).map(|it| (Way::Obstacle(sensor), it)),
                ),
                ("lost", Some(sensor)) => {
                    let has_zero =
                        |scan: Value| items(&scan, "ranges").iter().any(|it| as_number(it) == 0.0);
                    let is_zero = matches!(sensor, Sensor::Scan { .. })
                        && messages().any(|it| has_zero(reels.open(it)));
                    let way = Way::Lost(sensor, if is_zero { 0.0 } else { f64::NAN });
                    vec![(way, own("lost", "%", 30.0))]
                }
                ("noise", Some(sensor)) => vec![(Way::BeamNoise(sensor), own("noise", "m", 0.03))],
                ("delay", _) if is_meant => vec![(Way::Delay, own("delay", "s", 0.5))],
                ("drop", _) if is_meant => vec![(Way::Drop, own("drop", "s", self.duration))],
                ("shift" | "noise", _) => self.numbers(id, event, way, target),
                _ => Vec::new(),
            };
            is_found |= !found.is_empty();
            for (way, inputs) in found {
                if self.inputs.iter().all(|known| known.name != inputs[0].name) {
                    self.variations.push(Variation { event: id, way, at: self.inputs.len() });
                    self.inputs.extend(inputs);
                }
            }
        }
        is_found
    }

    /// The float that is named, or else those that a rule reads and that describe no sensor.
    fn numbers(
        &self,
        id: EventId,
        event: &Event,
        way: &str,
        target: &str,
    ) -> Vec<(Way, Vec<Input>)> {
        let is_meant = (target.is_empty() || target == event.name) && Sensor::of(event).is_none();
        let numbers = event.leaves().into_iter().filter_map(|(path, slot)| {
            let name = format!("{}.{path}", event.name);
            let Shape::Scalar(scalar) = &slot.shape else { return None };
            (scalar.kind.is_float() && (name == target || is_meant && slot.usage == Usage::Read))
                .then_some(())?;
            let [least, most] = spread(self.reels, self.reels.steps(), id, &path)?;
            let sizes = [most - least, most.abs(), 1.0];
            let size = sizes.into_iter().find(|size| size.is_normal())?;
            let domain = match scalar.domain {
                Some(Domain::Float(low, high)) => [low, high],
                _ => [f64::NEG_INFINITY, f64::INFINITY],
            };
            let number = Number { path, unit: scalar.unit.clone(), domain };
            let (ends, varied) = match way {
                "shift" => ([-1.0, 1.0].map(|it| it * round_up(size / 2.0)), Way::Shift(number)),
                _ => ([0.0, round_up(size / 20.0)], Way::Noise(number)),
            };
            Some((varied, vec![parameter(format!("{name}.{way}"), &scalar.unit, ends)]))
        });
        numbers.collect()
    }
}

fn obstacle(event: &str, sensor: &Sensor, message: &Value) -> Option<Vec<Input>> {
    let [first, last] = sensor.view(message)?.map(|angle| angle.to_degrees().round());
    let [least, most] = sensor.reach(message).map(|range| (range * 100.0).round() / 100.0);
    let near = least.max(0.1).min(most / 2.0);
    let sides = [
        ("width", "m", [0.02, 0.5]),
        ("range", "m", [near, most.min(near.max(1.0) * 2.0)]),
        ("bearing", "deg", [first, last]),
    ];
    Some(
        sides
            .map(|(name, unit, ends)| parameter(format!("{event}.obstacle.{name}"), unit, ends))
            .into(),
    )
}

fn nothing_to_vary(way: &str, target: &str) -> Error {
    let message = match target {
        "" => format!("the recordings have nothing to vary by `{way}`"),
        _ => format!("the recordings have no `{target}` that can be varied by `{way}`"),
    };
    Error::new("cannot-vary", message).help(match way {
        "obstacle" => {
            "it takes a cloud, or a scan with `ranges`, `angle_min` and `angle_increment`"
        }
        "lost" => "it takes a cloud, or a scan with `ranges`",
        "shift" | "noise" => {
            "it takes a float that a rule reads, or one that is named, as in shift:odom.speed"
        }
        _ => "name a declared event that the recordings have, as in drop:scan",
    })
}

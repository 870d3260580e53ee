//! A box of parameters as a condition on the events, since a gate sees only those.

use std::f64::consts::PI;

use super::sensor::{Obstacle, Sensor, is_optical};
use super::variation::{Variation, Way, spread};
use super::{Scenes, nanos};
use crate::cover::Cover;
use crate::space::{Bounds, Input};

impl Scenes {
    /// Joins the boxes that a gate could not tell apart.
    pub fn join(&self, covers: &mut Vec<Cover>) {
        let has_shift = self.variations.iter().any(|it| matches!(it.way, Way::Shift(_)));
        let seen = self.variations.iter().filter_map(|it| match it.way {
            Way::Obstacle(_) => Some(it.at + 2),
            Way::Shift(_) => Some(it.at),
            _ => None,
        });
        let seen: Vec<_> = seen.chain(has_shift.then_some(0)).collect();
        let overlap = |a: &Cover, b: &Cover| {
            let sides = seen.iter().map(|&axis| (a.bounds.0[axis], b.bounds.0[axis]));
            sides.into_iter().all(|(a, b)| a[0] < b[1] && b[0] < a[1])
        };
        for mut cover in std::mem::take(covers) {
            while let Some(at) = covers.iter().position(|other| overlap(other, &cover)) {
                let other = covers.remove(at);
                cover.bounds = cover.bounds.hull(&other.bounds);
                cover.parts.extend(other.parts);
            }
            covers.push(cover);
        }
    }

    /// Conditions that all hold wherever the box does. What a gate cannot see is left out.
    pub fn conditions(&self, inputs: &[Input], bounds: &Bounds) -> Vec<String> {
        let ends: Vec<_> = inputs.iter().zip(&bounds.0).map(|(it, &side)| it.ends(side)).collect();
        let is_open = |at: usize| ends[at] == [inputs[at].low, inputs[at].high];
        let conditions = self.variations.iter().filter_map(|it @ Variation { at, .. }| {
            let name = &self.reels.schema[it.event].name;
            match &it.way {
                // An obstacle that may be anywhere is not the cause.
                Way::Obstacle(sensor) if !(is_open(at + 1) && is_open(at + 2)) => {
                    self.sighting(it, sensor, &ends[*at..])
                }
                Way::Shift(field) if !(is_open(0) && is_open(*at)) => {
                    let [(first, from), (last, to)] = ends[0].map(|moment| self.locate(moment));
                    let end = &last.steps[(to + self.steps).min(last.steps.len()) - 1];
                    let times = first.steps[from].time.min(nanos(ends[0][0]))..=end.time;
                    let steps = self.reels.steps().filter(|step| times.contains(&step.time));
                    let [low, high] = spread(&self.reels, steps, it.event, &field.path)?;
                    let [least, most] = field.domain;
                    let low = (((low + ends[*at][0]) * 1e4).floor() / 1e4).clamp(least, most);
                    let high = (((high + ends[*at][1]) * 1e4).ceil() / 1e4).clamp(least, most);
                    let [low, high] = [low, high]
                        .map(|end| format!("{end} {}", field.unit).trim_end().to_owned());
                    Some(format!("{name}.{} in {low}..{high}", field.path))
                }
                _ => None,
            }
        });
        conditions.collect()
    }

    /// That some beam ends on an obstacle with these widths, ranges and bearings, or before it.
    fn sighting(&self, it: &Variation, sensor: &Sensor, ends: &[[f64; 2]]) -> Option<String> {
        let (&[[_, width], [near, far], [first, last], ..], event) =
            (ends, &self.reels.schema[it.event])
        else {
            return None;
        };
        let name = &event.name;
        let edge = Obstacle { width, range: near, bearing: 0.0 }.half_angle();
        let half = ((last - first).to_radians() / 2.0 + edge).min(PI).to_degrees().ceil() + 1.0;
        // A beam may meet the obstacle at its very edge, which is further than its nearest point.
        let reach = ((far * (far + width)).sqrt() * 100.0).ceil() / 100.0;
        let (is_near, bearing, source) = match sensor {
            Sensor::Scan { .. } => (
                format!("known(r) and r != 0 m and r <= {reach} m"),
                format!("{name}.angle_min + i * {name}.angle_increment"),
                format!("i, r in {name}.ranges"),
            ),
            Sensor::Points { array, .. } => {
                let last = self.reels.steps().next_back()?.latest[it.event.0 as usize].as_ref();
                let is_optical = last.is_some_and(|it| is_optical(&self.reels.open(it)));
                let [ahead, left] = if is_optical { ["p.z", "-p.x"] } else { ["p.x", "p.y"] };
                (
                    format!("known(p.x) and hypot({ahead}, {left}) <= {reach} m"),
                    format!("atan2({left}, {ahead})"),
                    format!("p in {name}.{array}"),
                )
            }
            Sensor::Packed => return None,
        };
        let middle = first.midpoint(last).round() + 0.0;
        let sector = match half {
            ..180.0 => format!("\n    and cos({bearing} - ({middle} deg)) >= cos({half} deg)"),
            _ => String::new(),
        };
        Some(format!("any(\n    {is_near}{sector}\n    for {source}\n  )"))
    }
}

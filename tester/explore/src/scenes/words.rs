//! A box of parameters, as a person would say it.

use super::variation::{Variation, Way};
use super::{Scenes, seconds};
use crate::space::{Bounds, Input};

/// With three digits, and a length under a metre in centimetres.
fn amount(number: f64, unit: &str) -> String {
    let (number, unit) = match unit {
        "m" if number.abs() < 1.0 => (100.0 * number, "cm"),
        _ => (number, unit),
    };
    let decimals = (2.0 - number.abs().log10().floor()).clamp(0.0, 12.0);
    let scale = 10f64.powf(decimals);
    let number = (number * scale).round() / scale + 0.0;
    match unit {
        "deg" => format!("{number}°"),
        "" | "%" => format!("{number}{unit}"),
        _ => format!("{number} {unit}"),
    }
}

/// One side of a box, unless it is the whole range. The words go before an upper bound, before a
/// lower one, and after a value or both bounds.
fn side(input: &Input, side: [f64; 2], [under, over, after]: [&str; 3]) -> Option<String> {
    let ends = input.ends(side);
    let [low, high] = ends.map(|end| amount(end, &input.scalar.unit));
    Some(match (ends[0] == input.low, ends[1] == input.high) {
        (true, true) => return None,
        _ if low == high => format!("{low}{after}"),
        (true, _) => format!("{under} {high}"),
        (_, true) => format!("{over} {low}"),
        _ => format!("{low} to {high}{after}"),
    })
}

fn direction([low, high]: [f64; 2]) -> String {
    let middle = (low.midpoint(high) + 180.0).rem_euclid(360.0) - 180.0;
    let hand = if middle > 0.0 { "left" } else { "right" };
    // It is to one side only if little of it lies on the other.
    let is_astride = |from: f64| from < (high - low) / 4.0 + 3.0;
    let words = match middle.abs() {
        _ if high - low > 100.0 => "at a bearing".to_owned(),
        angle if is_astride(angle) => "ahead".to_owned(),
        angle if is_astride(180.0 - angle) => "behind".to_owned(),
        ..67.5 => format!("ahead and to the {hand}"),
        ..112.5 => format!("to the {hand}"),
        _ => format!("behind and to the {hand}"),
    };
    match [low, high].map(|end| end.round() + 0.0) {
        [low, high] if low == high => format!("{words} ({low}°)"),
        [low, high] => format!("{words} ({low}° to {high}°)"),
    }
}

impl Scenes {
    /// Leaves out what makes no difference, and says nothing if nothing does.
    pub fn describe(&self, inputs: &[Input], bounds: &Bounds) -> Option<String> {
        let variations = self.variations.iter().filter_map(|it| self.variation(it, inputs, bounds));
        let ends = inputs[0].ends(bounds.0[0]);
        let moment = (ends != [inputs[0].low, inputs[0].high]).then(|| self.moments(ends));
        variations.chain(moment).reduce(|words, more| format!("{words}; {more}"))
    }

    fn variation(&self, it: &Variation, inputs: &[Input], bounds: &Bounds) -> Option<String> {
        let name = &self.reels.schema[it.event].name;
        let part = |at: usize, words| side(&inputs[it.at + at], bounds.0[it.at + at], words);
        if let Way::Obstacle(_) = it.way {
            let bearing =
                part(2, [""; 3]).map(|_| direction(inputs[it.at + 2].ends(bounds.0[it.at + 2])));
            let width = part(0, ["thinner than", "wider than", " wide"]);
            let range = part(1, ["nearer than", "further than", " away"]);
            let parts: Vec<_> = [width, range, bearing].into_iter().flatten().collect();
            let count = self.variations.iter().filter(|it| matches!(it.way, Way::Obstacle(_)));
            let place = if count.count() > 1 { format!(" in {name}") } else { String::new() };
            return (!parts.is_empty()).then(|| format!("an obstacle{place} {}", parts.join(", ")));
        }
        let is_at_rest = inputs[it.at].ends(bounds.0[it.at]) == [0.0; 2];
        let amount = part(0, ["up to", "at least", ""]).filter(|_| !is_at_rest)?;
        Some(match &it.way {
            Way::Shift(field) => format!("{name}.{} shifted by {amount}", field.path),
            Way::Lost(..) => format!("{amount} of the beams of {name} lost"),
            Way::Noise(field) => format!("noise of {amount} in {name}.{}", field.path),
            Way::Delay => format!("{name} late by {amount}"),
            Way::Drop => format!("{name} silent for {amount}"),
            Way::BeamNoise(_) | Way::Obstacle(_) => format!("noise of {amount} in {name}"),
        })
    }

    fn moments(&self, ends: [f64; 2]) -> String {
        let [(from, first), (to, last)] = ends.map(|moment| {
            let (reel, _) = self.locate(moment);
            (format!("{:.1} s", moment - seconds(reel.origin)), &reel.name)
        });
        match (first == last, from == to) {
            (true, true) => format!("{from} into {first}"),
            (true, false) => format!("{from} to {to} into {first}"),
            _ => format!("from {from} into {first} to {to} into {last}"),
        }
    }
}

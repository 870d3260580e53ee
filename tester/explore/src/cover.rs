//! The compression operator in the input space: a few round boxes around many.

use crate::space::{Bounds, DIGITS, Space};

/// A side may move by this share of its box's width to reach a rounder number.
const ROUNDING: f64 = 0.05;
/// Boxes that all but touch are joined, whatever their shapes, if that takes this little of the slack.
const TRIFLE: f64 = 0.25;
const NEAR: f64 = 0.01;

/// A box, and the indices of those that it encloses.
pub(crate) struct Cover {
    pub bounds: Bounds,
    pub parts: Vec<usize>,
    /// The volume of its parts.
    filled: f64,
}

/// How much a cover may hold besides its parts.
#[derive(Clone, Copy)]
pub(crate) struct Slack {
    pub of_itself: f64,
    pub of_all_inputs: f64,
}

impl Slack {
    fn allows(self, bounds: &Bounds, filled: f64, is_near: bool) -> bool {
        let (volume, trifle) = (bounds.volume(), if is_near { TRIFLE } else { 0.0 });
        let most = (self.of_itself * volume).clamp(trifle * self.of_all_inputs, self.of_all_inputs);
        volume - filled <= most
    }
}

pub(crate) fn are_near(a: &Bounds, b: &Bounds) -> bool {
    a.0.iter().zip(&b.0).all(|(a, b)| a[0].max(b[0]) - a[1].min(b[1]) <= NEAR)
}

/// Encloses boxes that do not overlap in as few as it can. The largest comes first.
pub(crate) fn cover<'a>(boxes: impl Iterator<Item = &'a Bounds>, slack: Slack) -> Vec<Cover> {
    let alone = |(at, bounds): (usize, &Bounds)| Cover {
        bounds: bounds.clone(),
        parts: vec![at],
        filled: bounds.volume(),
    };
    let mut covers: Vec<_> = boxes.enumerate().map(alone).collect();
    loop {
        covers.sort_by(|a, b| b.filled.total_cmp(&a.filled));
        let (count, mut kept) = (covers.len(), Vec::<Cover>::new());
        for cover in covers {
            let joined = kept.iter().enumerate().filter_map(|(at, other)| {
                let (hull, filled) =
                    (other.bounds.hull(&cover.bounds), other.filled + cover.filled);
                let growth = hull.volume() - other.bounds.volume();
                slack
                    .allows(&hull, filled, are_near(&other.bounds, &cover.bounds))
                    .then_some((growth, at, hull))
            });
            match joined.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((_, at, hull)) => {
                    kept[at].bounds = hull;
                    kept[at].parts.extend(cover.parts);
                    kept[at].filled += cover.filled;
                }
                None => kept.push(cover),
            }
        }
        covers = kept;
        if covers.len() == count {
            return covers;
        }
    }
}

impl Cover {
    /// Drops the constraints that say little, and moves the others out to round numbers.
    pub fn simplify(&mut self, space: &Space, slack: Slack) {
        for (axis, input) in space.inputs.iter().enumerate() {
            for (side, edge) in [0.0, 1.0].into_iter().enumerate() {
                let [low, high] = self.bounds.0[axis];
                let (end, outward) = ([low, high][side], 2.0 * edge - 1.0);
                let rounder = (1..DIGITS).filter(|_| input.levels().is_none()).map(|digits| {
                    let (nearest, unit) = (input.snap(end, digits), input.resolution(digits));
                    let is_inward = (nearest - end) * outward < -1e-12;
                    if is_inward { input.snap(nearest + outward * unit, digits) } else { nearest }
                });
                let mut wider = self.bounds.clone();
                let mut places = [edge].into_iter().chain(rounder);
                if places.any(|place| {
                    wider.0[axis][side] = place;
                    (place - end).abs() <= ROUNDING * (high - low)
                        && slack.allows(&wider, self.filled, true)
                }) {
                    self.bounds = wider;
                }
            }
        }
    }
}

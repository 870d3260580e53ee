//! `set`, `scale` and `limit` on an action.

use super::Evaluator;
use super::effects::{Firing, written};
use super::value::{TRUE, apply, compare, within};
use super::world::World;
use crate::model::{Cell, FieldId, Kind, Place, Record, Shape, Val, Verb};

const ZERO: Val = Val::Float(0.0);

impl Place {
    /// Whether a value nearer to zero is slower.
    pub fn is_speed(&self) -> bool {
        matches!(self.kind, Kind::F32 | Kind::F64)
    }
}

impl Evaluator<'_> {
    /// `world` has `proposal` as the action's latest record.
    pub fn rewrite(
        &self,
        rules: &[usize],
        action: usize,
        proposal: &Record,
        world: &World,
    ) -> Record {
        let ratio = ratio(&self.firings(rules, Verb::Scale(action), world));
        let rewritten = |(index, cell): (usize, &Cell)| {
            let (field, place) = ((action, index), self.program.field((action, index)));
            assert_eq!(place.shape, Shape::Scalar);
            let sets = self.firings(rules, Verb::SetField(field), world);
            let mut value = written(place, cell.scalar(), &sets);
            if place.is_speed() && value != ZERO {
                value = place.round(apply("*", &[value, ratio]));
            }
            Cell::One(place.admit(limited(value, &self.limits(rules, field, world))))
        };
        proposal.iter().enumerate().map(rewritten).collect()
    }

    pub fn limits(&self, rules: &[usize], field: FieldId, world: &World) -> Vec<Firing> {
        let mut limits = self.firings(rules, Verb::Limit(field), world);
        for end in limits.iter_mut().flat_map(|limit| &mut limit.values) {
            *end = self.program.field(field).round(*end);
        }
        limits
    }
}

fn ratio(scales: &[Firing]) -> Val {
    let certain = scales.iter().filter(|scale| scale.condition == TRUE);
    let least =
        certain.fold(Val::Float(1.0), |least, scale| apply("min", &[least, scale.values[0]]));
    let is_clear = scales.iter().all(|scale| within(least, ZERO, scale.values[0]) == TRUE);
    if is_clear { least } else { Val::Unknown }
}

fn limited(value: Val, limits: &[Firing]) -> Val {
    let certain = limits.iter().filter(|limit| limit.condition == TRUE);
    let clamped = certain.fold(value, |value, limit| match limit.values[..] {
        [low, _] if compare("<", value, low) == TRUE => low,
        [_, high] if compare(">", value, high) == TRUE => high,
        _ => value,
    });
    if is_inside(clamped, limits) { clamped } else { Val::Unknown }
}

pub fn is_inside(value: Val, limits: &[Firing]) -> bool {
    limits.iter().all(|limit| within(value, limit.values[0], limit.values[1]) == TRUE)
}

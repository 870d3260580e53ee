//! `repair nearest`: moves an action to the nearest point that the linear constraints in force
//! allow. The result is only a candidate, which the gate judges like any other.

mod constraints;
mod linear;
mod project;

use wai_emit::{Emitter, Val};
use wai_ir::{Binary, Place, Unary, Value};
use wai_program::{CheckId, Repair};
use wai_schema::{Domain, EventId, Kind, Scalar, Shape};

use self::constraints::{Constraint, System};
use self::project::Projector;
use super::rewrite::Rewrites;
use crate::Lowering;
use crate::expr::{Arrival, Env};
use crate::record::{Record, leaf, leaves_of};

/// Combinations of alternatives that are tried, where checks say `or`.
const MAX_COMBINATIONS: i64 = 256;

/// A float field outside any array.
#[derive(Clone, Copy)]
struct Axis<'p> {
    offset: u32,
    scalar: &'p Scalar,
    /// Where the action stands.
    start: Value,
}

impl Axis<'_> {
    /// A distance of 1 is the width of the domain, or else one of the field's unit.
    fn scale(&self) -> f64 {
        match self.scalar.domain {
            Some(Domain::Float(low, high)) if (high - low).is_normal() => high - low,
            _ => 1.0,
        }
    }

    /// A relative step that rounding the field cannot undo.
    fn slack(&self) -> f64 {
        if self.scalar.kind == Kind::F32 { 1e-6 } else { 1e-10 }
    }
}

/// The record, repaired if `is_needed` and it breaks a constraint of `checks` that can be met.
pub(super) fn repair(
    cx: &mut Lowering<'_>,
    env: &Env,
    action: EventId,
    (checks, rewrites): (&[CheckId], &Rewrites<'_>),
    mut record: Record,
    is_needed: Value,
) -> Record {
    if cx.program.behaviour(action).repair != Some(Repair::Nearest) {
        return record;
    }
    let axes = leaves_of(&cx.program.schema[action].fields).into_iter().filter_map(|slot| {
        match &slot.shape {
            Shape::Scalar(scalar) if scalar.kind.is_float() => {
                Some(Axis { offset: slot.offset, scalar, start: record.leaves[&slot.offset][0] })
            }
            _ => None,
        }
    });
    let axes: Vec<_> = axes.collect();
    let results: Vec<_> = axes.iter().map(|axis| cx.b.local(axis.start)).collect();
    cx.when(is_needed, |cx| {
        let mut env = env.afresh(None);
        env.arrival = Some(Arrival::new(action, record.clone(), Value::TRUE));
        let system =
            constraints::constraints(cx, &mut env, action, &axes, checks, rewrites, &record);
        let is_broken: Vec<_> =
            system.constraints.iter().map(|constraint| constraint.is_broken(cx)).collect();
        let any_is_broken = cx.b.any(is_broken);
        cx.when(any_is_broken, |cx| move_to_nearest(cx, action, &axes, &system, &results));
    });
    for (axis, result) in axes.iter().zip(results) {
        record.leaves.insert(axis.offset, [cx.b.read(result); 2]);
    }
    record
}

fn move_to_nearest(
    cx: &mut Lowering<'_>,
    action: EventId,
    axes: &[Axis<'_>],
    system: &System,
    results: &[Place],
) {
    let mut moving: Vec<usize> =
        system.constraints.iter().flat_map(|it| it.excess.slopes.keys().copied()).collect();
    moving.sort_unstable();
    moving.dedup();
    let projector = Projector::new(cx, action, moving.len(), system.constraints.len());
    let (one, infinity) = (cx.b.int(1), cx.b.float(f64::INFINITY));
    let counts: Vec<_> = system
        .forks
        .iter()
        .map(|&(is_in_force, count)| {
            let count = cx.b.int(count);
            cx.b.select(is_in_force, count, one)
        })
        .collect();
    let combinations = counts.iter().fold(one, |product, &count| {
        let product = cx.b.multiply(product, count);
        cx.b.with(Binary::Min, product, MAX_COMBINATIONS)
    });
    let least = cx.b.local(infinity);
    cx.each_index(combinations, |cx, mut combination| {
        let choices = counts.iter().map(|&count| {
            let choice = cx.b.binary(Binary::Remainder, combination, count);
            combination = cx.b.divide(combination, count);
            choice
        });
        let choices: Vec<_> = choices.collect();
        let applies = system.constraints.iter().map(|constraint| {
            let chosen: Vec<_> = constraint
                .options
                .iter()
                .map(|&(fork, option)| cx.b.with(Binary::Equal, choices[fork], option))
                .collect();
            cx.b.all(chosen.into_iter().chain([constraint.is_in_force]))
        });
        let applies: Vec<_> = applies.collect();
        let (steps, is_feasible) = solve(cx, &projector, axes, &moving, system, &applies);
        let (distance, so_far) = (project::dot(cx, &steps, &steps), cx.b.read(least));
        let is_nearer = cx.b.less(distance, so_far);
        let is_best = cx.b.and(is_feasible, is_nearer);
        cx.when(is_best, |cx| {
            cx.b.write(least, distance);
            for (&index, step) in moving.iter().zip(steps) {
                let result = axes[index].arrive(cx, index, step, system, &applies);
                cx.b.write(results[index], result);
            }
        });
    });
}

/// The shortest step along the moving axes, in their scales, and whether there is one.
fn solve(
    e: &mut Emitter<impl Sized>,
    projector: &Projector,
    axes: &[Axis<'_>],
    moving: &[usize],
    system: &System,
    applies: &[Value],
) -> (Vec<Value>, Value) {
    let zero = e.b.int(0);
    let count = e.b.local(zero);
    for (constraint, &applies) in system.constraints.iter().zip(applies) {
        e.when(applies, |e| {
            let normal = moving.iter().map(|index| match constraint.excess.slopes.get(index) {
                Some(&slope) => {
                    let scale = e.b.float(axes[*index].scale());
                    e.b.multiply(slope, scale)
                }
                None => e.b.float(0.0),
            });
            let (normal, margin): (Vec<_>, _) = (normal.collect(), constraint.margin(e, axes));
            let excess = e.b.add(constraint.excess.at_start, margin);
            projector.add_half_space(e, count, &normal, excess);
        });
    }
    let count = e.b.read(count);
    projector.project(e, count)
}

impl Constraint {
    fn is_broken(&self, e: &mut Emitter<impl Sized>) -> Value {
        let (zero, excess) = (e.b.float(0.0), self.excess.at_start);
        let exceeds =
            e.b.binary(if self.is_strict { Binary::LessEqual } else { Binary::Less }, zero, excess);
        e.b.and(self.is_in_force, exceeds)
    }

    /// How far inside a constraint to aim, so that the check holds however it rounds.
    fn margin(&self, e: &mut Emitter<impl Sized>, axes: &[Axis<'_>]) -> Value {
        let zero = e.b.float(0.0);
        if self.is_equation || self.bound.is_some() && !self.is_strict {
            return zero;
        }
        self.excess.slopes.iter().fold(zero, |margin, (&index, &slope)| {
            let (size, slack) = (axes[index].size(e), e.b.float(axes[index].slack()));
            let (steepness, step) = (e.b.unary(Unary::Abs, slope), e.b.multiply(size, slack));
            let part = e.b.multiply(steepness, step);
            e.b.add(margin, part)
        })
    }
}

impl<'p> Axis<'p> {
    fn size(&self, e: &mut Emitter<impl Sized>) -> Value {
        let (magnitude, scale) = (e.b.unary(Unary::Abs, self.start), e.b.float(self.scale()));
        e.b.add(magnitude, scale)
    }

    /// The field after its step. Next to a plain bound it is that bound exactly.
    fn arrive(
        &self,
        e: &mut Emitter<impl Sized>,
        index: usize,
        step: Value,
        system: &System,
        applies: &[Value],
    ) -> Value {
        let (scale, size, rounding) = (e.b.float(self.scale()), self.size(e), e.b.float(1e-11));
        let (distance, near, zero) =
            (e.b.multiply(step, scale), e.b.multiply(size, rounding), e.b.float(0.0));
        let mut value = e.b.add(self.start, distance);
        for (constraint, &applies) in system.constraints.iter().zip(applies) {
            let Some((_, bound)) =
                constraint.bound.filter(|bound| bound.0 == index && !constraint.is_strict)
            else {
                continue;
            };
            let gap = e.b.subtract(value, bound);
            let gap = e.b.unary(Unary::Abs, gap);
            let is_near = e.b.less_equal(gap, near);
            let snaps = e.b.and(applies, is_near);
            value = e.b.select(snaps, bound, value);
        }
        let stays = e.b.equal(step, zero);
        let moved = leaf::narrow(e, self.scalar, Val::number(value)).value;
        e.b.select(stays, self.start, moved)
    }
}

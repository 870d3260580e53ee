//! `repair nearest`: moves an action to the nearest point that the linear constraints in force
//! allow. The result is only a candidate, which the gate judges like any other.

mod constraints;
mod linear;
mod project;

use wai_ir::{Binary, Place, Unary, Value};
use wai_program::CheckId;
use wai_schema::{Domain, EventId, Kind, Scalar, Shape};

use self::constraints::{Constraint, System};
use self::project::Projector;
use super::rewrite::Rewrites;
use crate::Lowering;
use crate::expr::{Arrival, Env, Val};
use crate::record::{Record, leaves_of};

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

impl<'p> Lowering<'p> {
    /// The record, repaired if `is_needed` and it breaks a constraint of `checks` that can be met.
    pub(super) fn repair(
        &mut self,
        env: &Env,
        action: EventId,
        (checks, rewrites): (&[CheckId], &Rewrites<'_>),
        mut record: Record,
        is_needed: Value,
    ) -> Record {
        if !self.program.behaviour(action).is_repaired {
            return record;
        }
        let axes =
            leaves_of(&self.program.schema[action].fields).into_iter().filter_map(
                |slot| match &slot.shape {
                    Shape::Scalar(scalar) if scalar.kind.is_float() => Some(Axis {
                        offset: slot.offset,
                        scalar,
                        start: record.leaves[&slot.offset][0],
                    }),
                    _ => None,
                },
            );
        let axes: Vec<_> = axes.collect();
        let results: Vec<_> = axes.iter().map(|axis| self.b.local(axis.start)).collect();
        self.when(is_needed, |this| {
            let mut env = env.afresh(None);
            env.arrival = Some(Arrival::new(action, record.clone(), Value::TRUE));
            let system = this.constraints(&mut env, action, &axes, checks, rewrites, &record);
            let is_broken: Vec<_> =
                system.constraints.iter().map(|constraint| this.is_broken(constraint)).collect();
            let any_is_broken = this.b.any(is_broken);
            this.when(any_is_broken, |this| this.move_to_nearest(action, &axes, &system, &results));
        });
        for (axis, result) in axes.iter().zip(results) {
            record.leaves.insert(axis.offset, [self.b.read(result); 2]);
        }
        record
    }

    fn is_broken(&mut self, constraint: &Constraint) -> Value {
        let (zero, excess) = (self.b.float(0.0), constraint.excess.at_start);
        let exceeds = self.b.binary(
            if constraint.is_strict { Binary::LessEqual } else { Binary::Less },
            zero,
            excess,
        );
        self.b.and(constraint.is_in_force, exceeds)
    }

    fn move_to_nearest(
        &mut self,
        action: EventId,
        axes: &[Axis<'_>],
        system: &System,
        results: &[Place],
    ) {
        let mut moving: Vec<usize> =
            system.constraints.iter().flat_map(|it| it.excess.slopes.keys().copied()).collect();
        moving.sort_unstable();
        moving.dedup();
        let projector = self.projector(action, moving.len(), system.constraints.len());
        let (one, infinity) = (self.b.int(1), self.b.float(f64::INFINITY));
        let counts: Vec<_> = system
            .forks
            .iter()
            .map(|&(is_in_force, count)| {
                let count = self.b.int(count);
                self.b.select(is_in_force, count, one)
            })
            .collect();
        let combinations = counts.iter().fold(one, |product, &count| {
            let product = self.b.multiply(product, count);
            self.b.with(Binary::Min, product, MAX_COMBINATIONS)
        });
        let least = self.b.local(infinity);
        self.each_index(combinations, |this, mut combination| {
            let choices = counts.iter().map(|&count| {
                let choice = this.b.binary(Binary::Remainder, combination, count);
                combination = this.b.divide(combination, count);
                choice
            });
            let choices: Vec<_> = choices.collect();
            let applies = system.constraints.iter().map(|constraint| {
                let chosen: Vec<_> = constraint
                    .options
                    .iter()
                    .map(|&(fork, option)| this.b.with(Binary::Equal, choices[fork], option))
                    .collect();
                this.b.all(chosen.into_iter().chain([constraint.is_in_force]))
            });
            let applies: Vec<_> = applies.collect();
            let (steps, is_feasible) = this.solve(&projector, axes, &moving, system, &applies);
            let (distance, so_far) = (this.dot(&steps, &steps), this.b.read(least));
            let is_nearer = this.b.less(distance, so_far);
            let is_best = this.b.and(is_feasible, is_nearer);
            this.when(is_best, |this| {
                this.b.write(least, distance);
                for (&index, step) in moving.iter().zip(steps) {
                    let result = this.arrive(&axes[index], index, step, system, &applies);
                    this.b.write(results[index], result);
                }
            });
        });
    }

    /// The shortest step along the moving axes, in their scales, and whether there is one.
    fn solve(
        &mut self,
        projector: &Projector,
        axes: &[Axis<'_>],
        moving: &[usize],
        system: &System,
        applies: &[Value],
    ) -> (Vec<Value>, Value) {
        let zero = self.b.int(0);
        let count = self.b.local(zero);
        for (constraint, &applies) in system.constraints.iter().zip(applies) {
            self.when(applies, |this| {
                let normal = moving.iter().map(|index| match constraint.excess.slopes.get(index) {
                    Some(&slope) => {
                        let scale = this.b.float(axes[*index].scale());
                        this.b.multiply(slope, scale)
                    }
                    None => this.b.float(0.0),
                });
                let (normal, margin): (Vec<_>, _) =
                    (normal.collect(), this.margin(axes, constraint));
                let excess = this.b.add(constraint.excess.at_start, margin);
                this.add_half_space(projector, count, &normal, excess);
            });
        }
        let count = self.b.read(count);
        self.project(projector, count)
    }

    /// How far inside a constraint to aim, so that the check holds however it rounds.
    fn margin(&mut self, axes: &[Axis<'_>], constraint: &Constraint) -> Value {
        let zero = self.b.float(0.0);
        if constraint.is_equation || constraint.bound.is_some() && !constraint.is_strict {
            return zero;
        }
        constraint.excess.slopes.iter().fold(zero, |margin, (&index, &slope)| {
            let (size, slack) = (self.size(&axes[index]), self.b.float(axes[index].slack()));
            let (steepness, step) = (self.b.unary(Unary::Abs, slope), self.b.multiply(size, slack));
            let part = self.b.multiply(steepness, step);
            self.b.add(margin, part)
        })
    }

    fn size(&mut self, axis: &Axis<'_>) -> Value {
        let (magnitude, scale) = (self.b.unary(Unary::Abs, axis.start), self.b.float(axis.scale()));
        self.b.add(magnitude, scale)
    }

    /// The field after its step. Next to a plain bound it is that bound exactly.
    fn arrive(
        &mut self,
        axis: &Axis<'_>,
        index: usize,
        step: Value,
        system: &System,
        applies: &[Value],
    ) -> Value {
        let (scale, size, rounding) =
            (self.b.float(axis.scale()), self.size(axis), self.b.float(1e-11));
        let (distance, near, zero) =
            (self.b.multiply(step, scale), self.b.multiply(size, rounding), self.b.float(0.0));
        let mut value = self.b.add(axis.start, distance);
        for (constraint, &applies) in system.constraints.iter().zip(applies) {
            let Some((_, bound)) =
                constraint.bound.filter(|bound| bound.0 == index && !constraint.is_strict)
            else {
                continue;
            };
            let gap = self.b.subtract(value, bound);
            let gap = self.b.unary(Unary::Abs, gap);
            let is_near = self.b.less_equal(gap, near);
            let snaps = self.b.and(applies, is_near);
            value = self.b.select(snaps, bound, value);
        }
        let stays = self.b.equal(step, zero);
        let moved = self.narrow(axis.scalar, Val::number(value)).value;
        self.b.select(stays, axis.start, moved)
    }
}

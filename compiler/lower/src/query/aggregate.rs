//! Aggregates as *partials* that combine and are never subtracted, so that none drifts.
//!
//! Each aggregate's share of a partial is whether something unknown may bear on it, how many values
//! it has, and then what its operation needs. The partial of nothing is zero throughout.

use wai_ir::{Binary, CellId, Ty, Unary, Value};
use wai_program::query::{Aggregate, Aggregation, Query};

use super::Turn;
use super::doubt::Lanes;
use crate::Lowering;
use crate::expr::{Env, Val};
use crate::state::Home;

pub(super) type Partial = Vec<Value>;

impl<'p> Lowering<'p> {
    fn share_types(&self, aggregate: &Aggregate) -> Vec<Ty> {
        let ty = self.ty(aggregate.column.value);
        let own: &[Ty] = match aggregate.op {
            Aggregation::Rows | Aggregation::Count => &[],
            // Integers wrap round, and the same sum in floats tells whether they did.
            Aggregation::Sum if ty == Ty::Int => &[Ty::Int, Ty::Float],
            Aggregation::Sum | Aggregation::Average | Aggregation::Min | Aggregation::Max => &[ty],
            Aggregation::Deviation => &[Ty::Float, Ty::Float],
            Aggregation::First | Aggregation::Last => &[Ty::Int, ty, Ty::Bool],
        };
        [&[Ty::Bool, Ty::Int], own].concat()
    }

    /// Each aggregate with the part of a partial that is its own.
    fn shares<'q>(&self, query: &'q Query) -> Vec<(&'q Aggregate, std::ops::Range<usize>)> {
        let mut end = 0;
        let share = |aggregate| {
            let start = end;
            end += self.share_types(aggregate).len();
            (aggregate, start..end)
        };
        query.aggregates.iter().map(share).collect()
    }

    pub(super) fn partial_cells(&mut self, home: &Home, query: &Query) -> Vec<CellId> {
        let types: Vec<_> = query.aggregates.iter().flat_map(|it| self.share_types(it)).collect();
        types.into_iter().map(|ty| self.cell(home, "partial", ty, 0)).collect()
    }

    /// The partial of the one event or match in `env`.
    pub(super) fn partial_of(&mut self, turn: &Turn<'p>, env: &mut Env, passes: Lanes) -> Partial {
        let (mut partial, serial) = (Vec::new(), self.get(turn.groups.serial));
        for aggregate in &turn.query.aggregates {
            let (own, val) = (
                self.condition(turn, env, aggregate.filter),
                self.eval(env, aggregate.column.value),
            );
            let included = self.both_lanes(passes, own);
            let (counts, is_spoiled) = match aggregate.op {
                Aggregation::Rows | Aggregation::First | Aggregation::Last => {
                    (included.yes, Value::FALSE)
                }
                Aggregation::Count => (self.is_known(val), Value::FALSE),
                _ => (self.is_known(val), self.is_spoiled(val)),
            };
            let (counts, is_sure) =
                (self.b.and(counts, included.yes), self.b.and_not(included.yes, is_spoiled));
            partial.extend([
                self.b.and_not(included.may, is_sure),
                self.b.unary(Unary::BoolToInt, counts),
            ]);
            let rest = match aggregate.op {
                Aggregation::Rows | Aggregation::Count => Vec::new(),
                Aggregation::Sum if self.b.ty(val.value) == Ty::Int => {
                    vec![val.value, self.b.unary(Unary::IntToFloat, val.value)]
                }
                Aggregation::Deviation => vec![val.value, self.b.float(0.0)],
                Aggregation::First | Aggregation::Last => vec![serial, val.value, val.flag],
                _ => vec![val.value],
            };
            for value in rest {
                let zero = self.b.literal(self.b.ty(value), 0);
                partial.push(self.b.select(counts, value, zero));
            }
        }
        partial
    }

    pub(super) fn combine(&mut self, query: &Query, a: &[Value], b: &[Value]) -> Partial {
        let mut partial = Vec::new();
        for (aggregate, share) in self.shares(query) {
            let (a, b) = (&a[share.clone()], &b[share]);
            partial.extend([self.b.or(a[0], b[0]), self.b.add(a[1], b[1])]);
            let [lacks_a, lacks_b] = [a, b].map(|it| self.b.with(Binary::Equal, it[1], 0));
            let prefers_b = match aggregate.op {
                Aggregation::Min | Aggregation::First => self.b.less(b[2], a[2]),
                Aggregation::Max | Aggregation::Last => self.b.less(a[2], b[2]),
                Aggregation::Deviation => {
                    for (at, merged) in (2..).zip(self.merge_moments(a, b)) {
                        let unless_no_b = self.b.select(lacks_a, b[at], merged);
                        partial.push(self.b.select(lacks_b, a[at], unless_no_b));
                    }
                    continue;
                }
                _ => {
                    partial.extend(a.iter().zip(b).skip(2).map(|(&a, &b)| self.b.add(a, b)));
                    continue;
                }
            };
            let beats = self.b.and_not(prefers_b, lacks_b);
            let takes_b = self.b.or(lacks_a, beats);
            partial.extend(a.iter().zip(b).skip(2).map(|(&a, &b)| self.b.select(takes_b, b, a)));
        }
        partial
    }

    /// The mean and the sum of squared deviations of two samples together (Chan's formula).
    fn merge_moments(&mut self, a: &[Value], b: &[Value]) -> [Value; 2] {
        let [n, m] = [a[1], b[1]].map(|count| self.b.unary(Unary::IntToFloat, count));
        let (total, gap) = (self.b.add(n, m), self.b.subtract(b[2], a[2]));
        let weight = self.b.divide(m, total);
        let shift = self.b.multiply(gap, weight);
        let square = self.b.multiply(gap, shift);
        let (between, within) = (self.b.multiply(square, n), self.b.add(a[3], b[3]));
        [self.b.add(a[2], shift), self.b.add(within, between)]
    }

    /// Each aggregate's value, which waits if there is too little for one, and whether something
    /// unknown may bear on it.
    pub(super) fn conclude_partial(
        &mut self,
        query: &Query,
        partial: &[Value],
    ) -> Vec<(Val, Value)> {
        let shares = self.shares(query);
        let conclude = |(aggregate, share): (&Aggregate, std::ops::Range<usize>)| {
            let own = &partial[share];
            let count = self.b.unary(Unary::IntToFloat, own[1]);
            let (least, val) = match aggregate.op {
                Aggregation::Rows | Aggregation::Count => return (Val::number(own[1]), own[0]),
                Aggregation::Sum if own.len() == 4 => {
                    let wrapped = self.b.unary(Unary::IntToFloat, own[2]);
                    let (gap, most) =
                        (self.b.subtract(own[3], wrapped), self.b.float(2f64.powi(63)));
                    let gap = self.b.unary(Unary::Abs, gap);
                    (1, Val::new(own[2], self.b.less(gap, most)))
                }
                Aggregation::Average => (1, Val::number(self.b.divide(own[2], count))),
                Aggregation::Deviation => {
                    let one = self.b.float(1.0);
                    let freedom = self.b.subtract(count, one);
                    let variance = self.b.divide(own[3], freedom);
                    // An infinite value has no deviation, wherever in the window it lies.
                    let (nothing, deviation) =
                        (self.b.subtract(own[2], own[2]), self.b.unary(Unary::Sqrt, variance));
                    (2, Val::new(deviation, self.b.equal(nothing, nothing)))
                }
                Aggregation::First | Aggregation::Last => (1, Val::new(own[3], own[4])),
                Aggregation::Sum | Aggregation::Min | Aggregation::Max => (1, Val::number(own[2])),
            };
            let waits = self.b.with(Binary::Less, own[1], least);
            let exists = self.b.not(waits);
            (Val { waits, ..self.only_if(val, exists) }, own[0])
        };
        shares.into_iter().map(conclude).collect()
    }
}

//! Aggregates as *partials* that combine and are never subtracted, so that none drifts.
//!
//! Each aggregate's share of a partial is whether something unknown may bear on it, how many values
//! it has, and then what its operation needs. The partial of nothing is zero throughout.

use wai_emit::{Emitter, Home, Val};
use wai_ir::{Binary, CellId, Ty, Unary, Value};
use wai_program::query::{Aggregate, Aggregation, Query};

use super::Turn;
use super::doubt::Lanes;
use crate::Lowering;
use crate::expr::Env;

pub(super) type Partial = Vec<Value>;

fn share_types(cx: &Lowering<'_>, aggregate: &Aggregate) -> Vec<Ty> {
    let ty = cx.ty(aggregate.column.value);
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
fn shares<'q>(cx: &Lowering<'_>, query: &'q Query) -> Vec<(&'q Aggregate, std::ops::Range<usize>)> {
    let mut end = 0;
    let share = |aggregate| {
        let start = end;
        end += share_types(cx, aggregate).len();
        (aggregate, start..end)
    };
    query.aggregates.iter().map(share).collect()
}

pub(super) fn partial_cells(cx: &mut Lowering<'_>, home: &Home, query: &Query) -> Vec<CellId> {
    let types: Vec<_> = query.aggregates.iter().flat_map(|it| share_types(cx, it)).collect();
    types.into_iter().map(|ty| cx.cell(home, "partial", ty, 0)).collect()
}

/// The partial of the one event or match in `env`.
pub(super) fn partial_of<'p>(
    cx: &mut Lowering<'p>,
    turn: &Turn<'p>,
    env: &mut Env,
    passes: Lanes,
) -> Partial {
    let (mut partial, serial) = (Vec::new(), cx.get(turn.groups.serial));
    for aggregate in &turn.query.aggregates {
        let (own, val) =
            (turn.condition(cx, env, aggregate.filter), env.eval(cx, aggregate.column.value));
        let included = passes.and(cx, own);
        let (counts, is_spoiled) = match aggregate.op {
            Aggregation::Rows | Aggregation::First | Aggregation::Last => {
                (included.yes, Value::FALSE)
            }
            Aggregation::Count => (cx.is_known(val), Value::FALSE),
            _ => (cx.is_known(val), cx.is_spoiled(val)),
        };
        let (counts, is_sure) =
            (cx.b.and(counts, included.yes), cx.b.and_not(included.yes, is_spoiled));
        partial.extend([cx.b.and_not(included.may, is_sure), cx.b.unary(Unary::BoolToInt, counts)]);
        let rest = match aggregate.op {
            Aggregation::Rows | Aggregation::Count => Vec::new(),
            Aggregation::Sum if cx.b.ty(val.value) == Ty::Int => {
                vec![val.value, cx.b.unary(Unary::IntToFloat, val.value)]
            }
            Aggregation::Deviation => vec![val.value, cx.b.float(0.0)],
            Aggregation::First | Aggregation::Last => vec![serial, val.value, val.flag],
            _ => vec![val.value],
        };
        for value in rest {
            let zero = cx.b.literal(cx.b.ty(value), 0);
            partial.push(cx.b.select(counts, value, zero));
        }
    }
    partial
}

pub(super) fn combine(cx: &mut Lowering<'_>, query: &Query, a: &[Value], b: &[Value]) -> Partial {
    let mut partial = Vec::new();
    for (aggregate, share) in shares(cx, query) {
        let (a, b) = (&a[share.clone()], &b[share]);
        partial.extend([cx.b.or(a[0], b[0]), cx.b.add(a[1], b[1])]);
        let [lacks_a, lacks_b] = [a, b].map(|it| cx.b.with(Binary::Equal, it[1], 0));
        let prefers_b = match aggregate.op {
            Aggregation::Min | Aggregation::First => cx.b.less(b[2], a[2]),
            Aggregation::Max | Aggregation::Last => cx.b.less(a[2], b[2]),
            Aggregation::Deviation => {
                for (at, merged) in (2..).zip(merge_moments(cx, a, b)) {
                    let unless_no_b = cx.b.select(lacks_a, b[at], merged);
                    partial.push(cx.b.select(lacks_b, a[at], unless_no_b));
                }
                continue;
            }
            _ => {
                partial.extend(a.iter().zip(b).skip(2).map(|(&a, &b)| cx.b.add(a, b)));
                continue;
            }
        };
        let beats = cx.b.and_not(prefers_b, lacks_b);
        let takes_b = cx.b.or(lacks_a, beats);
        partial.extend(a.iter().zip(b).skip(2).map(|(&a, &b)| cx.b.select(takes_b, b, a)));
    }
    partial
}

/// The mean and the sum of squared deviations of two samples together (Chan's formula).
fn merge_moments(e: &mut Emitter<impl Sized>, a: &[Value], b: &[Value]) -> [Value; 2] {
    let [n, m] = [a[1], b[1]].map(|count| e.b.unary(Unary::IntToFloat, count));
    let (total, gap) = (e.b.add(n, m), e.b.subtract(b[2], a[2]));
    let weight = e.b.divide(m, total);
    let shift = e.b.multiply(gap, weight);
    let square = e.b.multiply(gap, shift);
    let (between, within) = (e.b.multiply(square, n), e.b.add(a[3], b[3]));
    [e.b.add(a[2], shift), e.b.add(within, between)]
}

/// Each aggregate's value, which waits if there is too little for one, and whether something
/// unknown may bear on it.
pub(super) fn conclude_partial(
    cx: &mut Lowering<'_>,
    query: &Query,
    partial: &[Value],
) -> Vec<(Val, Value)> {
    let shares = shares(cx, query);
    let conclude = |(aggregate, share): (&Aggregate, std::ops::Range<usize>)| {
        let own = &partial[share];
        let count = cx.b.unary(Unary::IntToFloat, own[1]);
        let (least, val) = match aggregate.op {
            Aggregation::Rows | Aggregation::Count => return (Val::number(own[1]), own[0]),
            Aggregation::Sum if own.len() == 4 => {
                let wrapped = cx.b.unary(Unary::IntToFloat, own[2]);
                let (gap, most) = (cx.b.subtract(own[3], wrapped), cx.b.float(2f64.powi(63)));
                let gap = cx.b.unary(Unary::Abs, gap);
                (1, Val::new(own[2], cx.b.less(gap, most)))
            }
            Aggregation::Average => (1, Val::number(cx.b.divide(own[2], count))),
            Aggregation::Deviation => {
                let one = cx.b.float(1.0);
                let freedom = cx.b.subtract(count, one);
                let variance = cx.b.divide(own[3], freedom);
                // An infinite value has no deviation, wherever in the window it lies.
                let (nothing, deviation) =
                    (cx.b.subtract(own[2], own[2]), cx.b.unary(Unary::Sqrt, variance));
                (2, Val::new(deviation, cx.b.equal(nothing, nothing)))
            }
            Aggregation::First | Aggregation::Last => (1, Val::new(own[3], own[4])),
            Aggregation::Sum | Aggregation::Min | Aggregation::Max => (1, Val::number(own[2])),
        };
        let waits = cx.b.with(Binary::Less, own[1], least);
        let exists = cx.b.not(waits);
        (Val { waits, ..cx.only_if(val, exists) }, own[0])
    };
    shares.into_iter().map(conclude).collect()
}

//! A `JointTrajectory`: retiming one, and what is left of one that stands.

use wai_ir::{Address, Binary, CellId, Unary, Value, Width};
use wai_program::Trajectory;
use wai_schema::EventId;

use super::rewrite::{self, Rewrites};
use super::slower::Ratio;
use crate::Lowering;
use crate::record::leaf::{self, Elements, Tail};
use crate::record::{Record, walk};

const SECOND: i64 = 1_000_000_000;

/// The points of one record.
struct Points<'p> {
    parts: Trajectory<'p>,
    elements: Elements,
    tail: Tail,
}

impl<'p> Points<'p> {
    fn of(cx: &mut Lowering<'_>, parts: Trajectory<'p>, record: &Record) -> Points<'p> {
        let (slot, array) = parts.points;
        let elements = leaf::elements(cx, array, record.leaves[&slot.offset], record.tail);
        Points { parts, elements, tail: record.tail }
    }

    fn at(&self, cx: &mut Lowering<'_>, index: Value) -> Address {
        leaf::element(cx, self.parts.points.1, self.elements.first, index)
    }

    /// In nanoseconds from the start.
    fn due(&self, cx: &mut Lowering<'_>, point: Address) -> Value {
        let [seconds, rest] = self.parts.due.map(|it| cx.b.load(point.plus(it.offset), Width::I64));
        let whole = cx.b.with(Binary::Multiply, seconds, SECOND);
        cx.b.add(whole, rest)
    }

    fn set_due(&self, cx: &mut Lowering<'_>, point: Address, due: Value) {
        for (slot, op) in self.parts.due.into_iter().zip([Binary::Divide, Binary::Remainder]) {
            let part = cx.b.with(op, due, SECOND);
            cx.b.store(point.plus(slot.offset), Width::I64, part);
        }
    }

    /// The point's positions, velocities and accelerations.
    fn derivatives(&self, cx: &mut Lowering<'_>, point: Address) -> [Elements; 3] {
        self.parts.derivatives.map(|(slot, array)| {
            let place = leaf::load_leaf(cx, point.plus(slot.offset), slot);
            leaf::elements(cx, array, place, self.tail)
        })
    }

    /// Replaces each number of one of a point's derivatives.
    fn change<'c>(
        &self,
        cx: &mut Lowering<'c>,
        numbers: Elements,
        change: impl FnOnce(&mut Lowering<'c>, Value) -> Value,
    ) {
        cx.each_index(numbers.len, |cx, joint| {
            let address = self.number(cx, numbers, joint);
            let old = cx.b.load(address, Width::F64);
            let new = change(cx, old);
            cx.b.store(address, Width::F64, new);
        });
    }

    fn number(&self, cx: &mut Lowering<'_>, numbers: Elements, joint: Value) -> Address {
        leaf::element(cx, self.parts.derivatives[0].1, numbers.first, joint)
    }

    /// Moves `from` along the controller's spline to `to`, to where it is at the time `elapsed`.
    fn advance(&self, cx: &mut Lowering<'_>, [from, to]: [Address; 2], elapsed: Value) {
        let (start, end) = (self.due(cx, from), self.due(cx, to));
        let [gone, span] = [elapsed, end].map(|time| {
            let nanoseconds = cx.b.subtract(time, start);
            let (count, second) = (cx.b.unary(Unary::IntToFloat, nanoseconds), cx.b.float(1e9));
            cx.b.divide(count, second)
        });
        let ends = [from, to].map(|point| self.derivatives(cx, point));
        let joints = cx.b.min(ends[0][0].len, ends[1][0].len);
        let is_given = ends.map(|end| end.map(|it| cx.b.less_equal(joints, it.len)));
        let has_velocities = cx.b.and(is_given[0][1], is_given[1][1]);
        let has_accelerations = cx.b.all([has_velocities, is_given[0][2], is_given[1][2]]);
        cx.each_index(joints, |cx, joint| {
            let states = [0, 1].map(|end| {
                [0, 1, 2].map(|order| {
                    // An array that is left out is read as the positions, and then not used.
                    let [own, other] = [order, 0].map(|it| ends[end][it].first);
                    let base = cx.b.select(is_given[end][order], own.base, other.base);
                    let numbers = Elements { first: Address { base, ..own }, ..ends[end][order] };
                    let address = self.number(cx, numbers, joint);
                    cx.b.load(address, Width::F64)
                })
            });
            let state = spline(cx, states, [has_velocities, has_accelerations], gone, span);
            for (order, value) in state.into_iter().enumerate() {
                cx.when(is_given[0][order], |cx| {
                    let address = self.number(cx, ends[0][order], joint);
                    cx.b.store(address, Width::F64, value);
                });
            }
        });
    }
}

/// The position, velocity and acceleration at the time `gone` of the `span` between two states.
/// A line is the cubic, and a cubic the quintic, whose ends have its own derivatives.
fn spline(
    cx: &mut Lowering<'_>,
    [from, to]: [[Value; 3]; 2],
    [has_velocities, has_accelerations]: [Value; 2],
    gone: Value,
    span: Value,
) -> [Value; 3] {
    let (rise, square) = (cx.b.subtract(to[0], from[0]), cx.b.multiply(span, span));
    let [v0, v1] = [from[1], to[1]].map(|velocity| {
        let given = cx.b.multiply(velocity, span);
        cx.b.select(has_velocities, given, rise)
    });
    let [a0, a1] = [(from[2], [6.0, -4.0, -2.0]), (to[2], [-6.0, 2.0, 4.0])].map(|(own, cubic)| {
        let (given, implied) = (cx.b.multiply(own, square), weighted(cx, &cubic, &[rise, v0, v1]));
        cx.b.select(has_accelerations, given, implied)
    });
    let higher = [
        [0.0, 0.0, 0.0, 0.5, 0.0],
        [10.0, -6.0, -4.0, -1.5, 0.5],
        [-15.0, 8.0, 7.0, 1.5, -1.0],
        [6.0, -3.0, -3.0, -0.5, 0.5],
    ];
    let mut coefficients = vec![from[0], v0];
    coefficients.extend(higher.map(|weights| weighted(cx, &weights, &[rise, v0, v1, a0, a1])));
    let share = cx.b.divide(gone, span);
    [cx.b.float(1.0), span, square].map(|scale| {
        let value = coefficients.iter().rev().fold(cx.b.float(0.0), |sum, &coefficient| {
            let raised = cx.b.multiply(sum, share);
            cx.b.add(raised, coefficient)
        });
        let derivative = coefficients.iter().zip(0..).skip(1);
        coefficients =
            derivative.map(|(&it, power)| weighted(cx, &[power.into()], &[it])).collect();
        cx.b.divide(value, scale)
    })
}

fn weighted(cx: &mut Lowering<'_>, weights: &[f64], values: &[Value]) -> Value {
    weights.iter().zip(values).fold(cx.b.float(0.0), |sum, (&weight, &value)| {
        let weight = cx.b.float(weight);
        let term = cx.b.multiply(weight, value);
        cx.b.add(sum, term)
    })
}

/// A copy that follows the same path at that ratio of the speed, if the ratio is below 1.
pub(super) fn retimed(
    cx: &mut Lowering<'_>,
    action: EventId,
    parts: Trajectory<'_>,
    record: &Record,
    ratio: Ratio,
) -> Record {
    let copy = rewrite::editable(cx, action, record);
    let (points, slows) = (Points::of(cx, parts, &copy), ratio.slows(cx));
    cx.when(slows, |cx| {
        cx.each_index(points.elements.len, |cx, index| {
            let point = points.at(cx, index);
            let due = points.due(cx, point);
            let (due, half) = (cx.b.unary(Unary::IntToFloat, due), cx.b.float(0.5));
            let later = ratio.inverse().apply(cx, due);
            let later = cx.b.add(later, half);
            let later = cx.b.unary(Unary::FloatToInt, later);
            points.set_due(cx, point, later);
            for (order, numbers) in points.derivatives(cx, point).into_iter().enumerate().skip(1) {
                points.change(cx, numbers, |cx, old| {
                    (0..order).fold(old, |value, _| ratio.apply(cx, value))
                });
            }
        });
    });
    copy
}

/// Whether the controller starts it as it arrives. Any other stamp is on the controller's clock.
pub(super) fn starts_at_once(
    cx: &mut Lowering<'_>,
    parts: Trajectory<'_>,
    record: &Record,
) -> Value {
    let zeros = parts.stamp.map(|it| cx.b.with(Binary::Equal, record.leaves[&it.offset][0], 0));
    cx.b.all(zeros)
}

/// What the controller has yet to do, `elapsed` nanoseconds after it began: the same curve, from
/// a first point at time 0. Before its first point is due, only the times change.
pub(super) fn rest(
    cx: &mut Lowering<'_>,
    action: EventId,
    parts: Trajectory<'_>,
    record: &Record,
    elapsed: Value,
) -> Record {
    let mut copy = rewrite::editable(cx, action, record);
    let (points, zero) = (Points::of(cx, parts, &copy), cx.b.int(0));
    let (len, passed, has_begun) =
        (points.elements.len, cx.b.local(zero), cx.b.less(zero, elapsed));
    let searched = cx.b.select(has_begun, len, zero);
    cx.each_index(searched, |cx, index| {
        let point = points.at(cx, index);
        let due = points.due(cx, point);
        let is_ahead = cx.b.less(elapsed, due);
        cx.stop_if(is_ahead);
        cx.increment(passed);
    });
    let next = cx.b.read(passed);
    let latest = cx.b.with(Binary::Subtract, next, 1);
    let (has_passed_one, has_next) = (cx.b.less(zero, next), cx.b.less(next, len));
    cx.when(has_passed_one, |cx| {
        let ends = [latest, next].map(|index| points.at(cx, index));
        cx.either(
            has_next,
            |cx| points.advance(cx, ends, elapsed),
            |cx| {
                for numbers in points.derivatives(cx, ends[0]).into_iter().skip(1) {
                    points.change(cx, numbers, |cx, _| cx.b.float(0.0));
                }
            },
        );
    });
    let dropped = cx.b.max(latest, zero);
    cx.each_position(dropped, searched, |cx, index| {
        let point = points.at(cx, index);
        let due = points.due(cx, point);
        let left = cx.b.subtract(due, elapsed);
        let left = cx.b.max(left, zero);
        points.set_due(cx, point, left);
    });
    let (slot, array) = parts.points;
    let [offset, count] = copy.leaves[&slot.offset];
    let skipped = cx.b.with(Binary::Multiply, dropped, array.stride.into());
    copy.leaves.insert(slot.offset, [cx.b.add(offset, skipped), cx.b.subtract(count, dropped)]);
    copy
}

/// What is left of a standing trajectory, retimed as far as `scale` has fallen below `pace`, and
/// whether that satisfies the rules. A `set` or a `limit` that would change it does not.
pub(super) fn tighten(
    cx: &mut Lowering<'_>,
    action: EventId,
    parts: Trajectory<'_>,
    rewrites: &Rewrites<'_>,
    (rest, pace): (&Record, CellId),
) -> (Record, Value) {
    let wanted = rewrites.ratio(cx);
    let ratio = Ratio { times: wanted.value, over: cx.get(pace) };
    let result = retimed(cx, action, parts, rest, ratio);
    let (rewritten, is_sound) = rewrites.rewrite_fields(cx, action, &result);
    let is_kept = walk::are_same_records(cx, action, &rewritten, &result);
    let (is_known, is_valid) = (cx.is_known(wanted), walk::validity(cx, action, &result).0);
    (result, cx.b.all([is_sound, is_kept, is_known, is_valid]))
}

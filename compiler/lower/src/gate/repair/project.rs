//! The shortest vector in an intersection of half-spaces, as generated code.
//!
//! This is Goldfarb and Idnani's dual method. From the origin it takes in the most broken
//! constraint, stepping along the part of its normal that the active ones leave free, and lets go
//! of any active constraint whose multiplier reaches zero on the way.

use wai_emit::{Buffer, Emitter, Home};
use wai_ir::{Address, Binary, Place, Unary, Value, Width};
use wai_schema::EventId;

use crate::Lowering;

/// An excess below this, relative to the length of the step, is rounding.
const TOLERANCE: f64 = 1e-13;
/// A squared length below this means that a normal depends on the active ones.
const DEPENDENT: f64 = 1e-20;

pub(super) struct Projector {
    axes: usize,
    max_rounds: i64,
    /// For each constraint, its unit normal and its excess at the origin.
    half_spaces: Matrix,
    /// An orthonormal basis of the active normals, and each normal's coordinates in it.
    basis: Matrix,
    coordinates: Matrix,
    /// For each active constraint: its multiplier, how fast that falls, and its number.
    active: Matrix,
}

const MULTIPLIER: usize = 0;
const FALL: usize = 1;
const NUMBER: usize = 2;

#[derive(Clone, Copy)]
struct Matrix {
    buffer: Buffer,
    columns: usize,
}

impl Projector {
    pub(super) fn new(
        cx: &mut Lowering<'_>,
        action: EventId,
        axes: usize,
        constraints: usize,
    ) -> Projector {
        let home = Home::new(&cx.program.schema[action].name);
        let mut matrix = |rows: usize, columns: usize| Matrix {
            buffer: cx.buffer(&home, "repair", 8 * (rows * columns) as u64),
            columns,
        };
        Projector {
            axes,
            max_rounds: 4 * (axes + constraints) as i64,
            half_spaces: matrix(constraints, axes + 1),
            basis: matrix(axes + 1, axes),
            coordinates: matrix(axes + 1, axes + 1),
            active: matrix(axes + 1, 3),
        }
    }

    /// Adds `normal . step + excess <= 0` as row `count`.
    pub(super) fn add_half_space(
        &self,
        e: &mut Emitter<impl Sized>,
        count: Place,
        normal: &[Value],
        excess: Value,
    ) {
        let (squared, tiny, one) =
            (dot(e, normal, normal), e.b.float(f64::MIN_POSITIVE), e.b.float(1.0));
        // With no normal it is either met everywhere or nowhere, which the search finds out.
        let (has_normal, length) = (e.b.less(tiny, squared), e.b.unary(Unary::Sqrt, squared));
        let inverse = e.b.divide(one, length);
        let (factor, row) = (e.b.select(has_normal, inverse, one), e.b.read(count));
        let scaled: Vec<_> =
            normal.iter().chain([&excess]).map(|&value| e.b.multiply(value, factor)).collect();
        self.half_spaces.set_row(e, row, &scaled);
        e.increment(count);
    }

    /// The shortest step that meets the first `count` half-spaces, and whether there is one.
    pub(super) fn project<C>(&self, e: &mut Emitter<C>, count: Value) -> (Vec<Value>, Value) {
        let (zero, none, rounds) = (e.b.float(0.0), e.b.int(0), e.b.int(self.max_rounds));
        let step: Vec<_> = (0..self.axes).map(|_| e.b.local(zero)).collect();
        let [active, entering] = [(); 2].map(|()| e.b.local(none));
        let (multiplier, is_solved, needs_next) =
            (e.b.local(zero), e.b.local(Value::FALSE), e.b.local(Value::TRUE));
        e.each_index(rounds, |e, _| {
            let (here, picks) = (e.read_all(&step), e.b.read(needs_next));
            e.when(picks, |e| {
                let (worst, is_broken) = self.most_broken(e, count, &here);
                let is_done = e.b.not(is_broken);
                e.b.write(is_solved, is_done);
                e.stop_if(is_done);
                e.b.write(entering, worst);
                e.b.write(multiplier, zero);
            });
            let (number, size) = (e.b.read(entering), e.b.read(active));
            let (free, squared) = self.orthogonalise(e, number, size);
            let (excess, infinity, least) =
                (self.excess(e, number, &here), e.b.float(f64::INFINITY), e.b.float(DEPENDENT));
            let (is_independent, has_room) =
                (e.b.less(least, squared), e.b.with(Binary::Less, size, self.axes as i64));
            let (can_reach, to_reach) =
                (e.b.and(is_independent, has_room), e.b.divide(excess, squared));
            let (to_reach, (to_release, leaving)) =
                (e.b.select(can_reach, to_reach, infinity), self.first_to_release(e, size));
            let length = e.b.min(to_reach, to_release);
            let is_possible = e.b.less(length, infinity);
            e.stop_unless(is_possible);

            let moved = less_multiple(e, &here, &free, length);
            step.iter().zip(moved).for_each(|(&place, value)| e.b.write(place, value));
            e.update(multiplier, Binary::Add, length);
            e.each_index(size, |e, index| {
                let [old, fall] = [MULTIPLIER, FALL].map(|column| self.active.at(e, index, column));
                let new = less_multiple(e, &[old], &[fall], length);
                self.active.set_row(e, index, &new);
            });
            let is_reached = e.b.less_equal(to_reach, to_release);
            e.b.write(needs_next, is_reached);
            let take_in = |e: &mut Emitter<C>| {
                let entry = [e.b.read(multiplier), zero, e.b.unary(Unary::IntToFloat, number)];
                self.active.set_row(e, size, &entry);
                e.increment(active);
            };
            e.either(is_reached, take_in, |e| self.release_constraint(e, active, leaving));
        });
        (e.read_all(&step), e.b.read(is_solved))
    }

    fn most_broken(
        &self,
        e: &mut Emitter<impl Sized>,
        count: Value,
        step: &[Value],
    ) -> (Value, Value) {
        let (squared, tolerance, none) = (dot(e, step, step), e.b.float(TOLERANCE), e.b.int(-1));
        let length = e.b.unary(Unary::Sqrt, squared);
        let threshold = e.b.multiply(length, tolerance);
        let (greatest, worst) = (e.b.local(threshold), e.b.local(none));
        e.each_index(count, |e, number| {
            let (excess, so_far) = (self.excess(e, number, step), e.b.read(greatest));
            let is_worse = e.b.less(so_far, excess);
            e.when(is_worse, |e| {
                e.b.write(greatest, excess);
                e.b.write(worst, number);
            });
        });
        let worst = e.b.read(worst);
        (worst, e.b.not_equal(worst, none))
    }

    fn excess(&self, e: &mut Emitter<impl Sized>, number: Value, step: &[Value]) -> Value {
        let row = self.half_spaces.row(e, number);
        let along = dot(e, &row, step);
        e.b.add(along, row[self.axes])
    }

    /// Writes row `size` of the basis and the coordinates for a constraint's normal. Gives the part
    /// of the normal that the rows before leave free, and its squared length.
    fn orthogonalise(
        &self,
        e: &mut Emitter<impl Sized>,
        number: Value,
        size: Value,
    ) -> (Vec<Value>, Value) {
        let normal = self.half_spaces.row(e, number);
        let rest: Vec<_> = normal[..self.axes].iter().map(|&value| e.b.local(value)).collect();
        e.each_index(size, |e, index| {
            let (unit, so_far) = (self.basis.row(e, index), e.read_all(&rest));
            let coordinate = dot(e, &unit, &so_far);
            let (address, remaining) = (
                self.coordinates.element_at(e, size, index),
                less_multiple(e, &so_far, &unit, coordinate),
            );
            e.b.store(address, Width::F64, coordinate);
            rest.iter().zip(remaining).for_each(|(&place, value)| e.b.write(place, value));
        });
        let free = e.read_all(&rest);
        let (squared, one) = (dot(e, &free, &free), e.b.float(1.0));
        let length = e.b.unary(Unary::Sqrt, squared);
        let (inverse, diagonal) =
            (e.b.divide(one, length), self.coordinates.element_at(e, size, size));
        let unit: Vec<_> = free.iter().map(|&value| e.b.multiply(value, inverse)).collect();
        self.basis.set_row(e, size, &unit);
        e.b.store(diagonal, Width::F64, inverse);
        (free, squared)
    }

    /// Works out how fast each multiplier falls, by back substitution, and gives the step at which
    /// the first reaches zero, with its place. The diagonal holds inverses.
    fn first_to_release<C>(&self, e: &mut Emitter<C>, size: Value) -> (Value, Value) {
        let (infinity, none, zero) = (e.b.float(f64::INFINITY), e.b.int(0), e.b.float(0.0));
        let (soonest, leaving, last) =
            (e.b.local(infinity), e.b.local(none), e.b.with(Binary::Subtract, size, 1));
        e.each_index(size, |e, done| {
            let index = e.b.subtract(last, done);
            let coordinate = |e: &mut Emitter<C>, row: Value| {
                let address = self.coordinates.element_at(e, row, index);
                e.b.load(address, Width::F64)
            };
            let own = coordinate(e, size);
            let rest = e.b.local(own);
            e.each_index(done, |e, passed| {
                let later = e.b.subtract(last, passed);
                let (share, fall) = (coordinate(e, later), self.active.at(e, later, FALL));
                let taken = e.b.multiply(share, fall);
                e.update(rest, Binary::Subtract, taken);
            });
            let (rest, inverse, address) =
                (e.b.read(rest), coordinate(e, index), self.active.row_at(e, index));
            let (fall, multiplier) =
                (e.b.multiply(rest, inverse), self.active.at(e, index, MULTIPLIER));
            e.b.store(address.plus(8 * FALL as u32), Width::F64, fall);
            let (falls, until, so_far) =
                (e.b.less(zero, fall), e.b.divide(multiplier, fall), e.b.read(soonest));
            let is_sooner = e.b.less(until, so_far);
            let is_first = e.b.and(falls, is_sooner);
            e.when(is_first, |e| {
                e.b.write(soonest, until);
                e.b.write(leaving, index);
            });
        });
        (e.b.read(soonest), e.b.read(leaving))
    }

    /// Closes the gap, and makes the basis again from there on.
    fn release_constraint(&self, e: &mut Emitter<impl Sized>, active: Place, leaving: Value) {
        let size = e.b.read(active);
        let smaller = e.b.with(Binary::Subtract, size, 1);
        let following = e.b.subtract(smaller, leaving);
        e.b.write(active, smaller);
        e.each_index(following, |e, passed| {
            let index = e.b.add(leaving, passed);
            let next = e.b.with(Binary::Add, index, 1);
            let entry = self.active.row(e, next);
            self.active.set_row(e, index, &entry);
            let number = e.b.unary(Unary::FloatToInt, entry[NUMBER]);
            self.orthogonalise(e, number, index);
        });
    }
}

pub(super) fn dot(e: &mut Emitter<impl Sized>, a: &[Value], b: &[Value]) -> Value {
    let products: Vec<_> = a.iter().zip(b).map(|(&a, &b)| e.b.multiply(a, b)).collect();
    products
        .into_iter()
        .reduce(|sum, product| e.b.add(sum, product))
        .unwrap_or_else(|| e.b.float(0.0))
}

/// `a - factor * b`.
fn less_multiple(
    e: &mut Emitter<impl Sized>,
    a: &[Value],
    b: &[Value],
    factor: Value,
) -> Vec<Value> {
    let differences = a.iter().zip(b).map(|(&a, &b)| {
        let part = e.b.multiply(factor, b);
        e.b.subtract(a, part)
    });
    differences.collect()
}

impl Matrix {
    fn row_at(self, e: &mut Emitter<impl Sized>, row: Value) -> Address {
        Address {
            base: e.b.with(Binary::Multiply, row, 8 * self.columns as i64),
            ..e.start_of(self.buffer)
        }
    }

    fn element_at(self, e: &mut Emitter<impl Sized>, row: Value, column: Value) -> Address {
        let (start, skipped) = (self.row_at(e, row), e.b.with(Binary::Multiply, column, 8));
        Address { base: e.b.add(start.base, skipped), ..start }
    }

    fn at(self, e: &mut Emitter<impl Sized>, row: Value, column: usize) -> Value {
        let start = self.row_at(e, row);
        e.b.load(start.plus(8 * column as u32), Width::F64)
    }

    fn row(self, e: &mut Emitter<impl Sized>, row: Value) -> Vec<Value> {
        (0..self.columns).map(|column| self.at(e, row, column)).collect()
    }

    fn set_row(self, e: &mut Emitter<impl Sized>, row: Value, values: &[Value]) {
        let start = self.row_at(e, row);
        (0..)
            .step_by(8)
            .zip(values)
            .for_each(|(offset, &value)| e.b.store(start.plus(offset), Width::F64, value));
    }
}

//! The shortest vector in an intersection of half-spaces, as generated code.
//!
//! This is Goldfarb and Idnani's dual method. From the origin it takes in the most broken
//! constraint, stepping along the part of its normal that the active ones leave free, and lets go
//! of any active constraint whose multiplier reaches zero on the way.

use wai_ir::{Address, Binary, Place, Unary, Value, Width};
use wai_schema::EventId;

use crate::Lowering;
use crate::state::{Buffer, Home};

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

impl Lowering<'_> {
    pub(super) fn projector(
        &mut self,
        action: EventId,
        axes: usize,
        constraints: usize,
    ) -> Projector {
        let home = Home::new(&self.program.schema[action].name, None);
        let mut matrix = |rows: usize, columns: usize| Matrix {
            buffer: self.buffer(&home, "repair", 8 * (rows * columns) as u64),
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
        &mut self,
        projector: &Projector,
        count: Place,
        normal: &[Value],
        excess: Value,
    ) {
        let (squared, tiny, one) =
            (self.dot(normal, normal), self.b.float(f64::MIN_POSITIVE), self.b.float(1.0));
        // With no normal it is either met everywhere or nowhere, which the search finds out.
        let (has_normal, length) = (self.b.less(tiny, squared), self.b.unary(Unary::Sqrt, squared));
        let inverse = self.b.divide(one, length);
        let (factor, row) = (self.b.select(has_normal, inverse, one), self.b.read(count));
        let scaled: Vec<_> =
            normal.iter().chain([&excess]).map(|&value| self.b.multiply(value, factor)).collect();
        self.set_row(projector.half_spaces, row, &scaled);
        self.increment(count);
    }

    /// The shortest step that meets the first `count` half-spaces, and whether there is one.
    pub(super) fn project(&mut self, projector: &Projector, count: Value) -> (Vec<Value>, Value) {
        let (zero, none, rounds) =
            (self.b.float(0.0), self.b.int(0), self.b.int(projector.max_rounds));
        let step: Vec<_> = (0..projector.axes).map(|_| self.b.local(zero)).collect();
        let [active, entering] = [(); 2].map(|()| self.b.local(none));
        let (multiplier, is_solved, needs_next) =
            (self.b.local(zero), self.b.local(Value::FALSE), self.b.local(Value::TRUE));
        self.each_index(rounds, |this, _| {
            let (here, picks) = (this.read_all(&step), this.b.read(needs_next));
            this.when(picks, |this| {
                let (worst, is_broken) = this.most_broken(projector, count, &here);
                let is_done = this.b.not(is_broken);
                this.b.write(is_solved, is_done);
                this.stop_if(is_done);
                this.b.write(entering, worst);
                this.b.write(multiplier, zero);
            });
            let (number, size) = (this.b.read(entering), this.b.read(active));
            let (free, squared) = this.orthogonalise(projector, number, size);
            let (excess, infinity, least) = (
                this.excess(projector, number, &here),
                this.b.float(f64::INFINITY),
                this.b.float(DEPENDENT),
            );
            let (is_independent, has_room) = (
                this.b.less(least, squared),
                this.b.with(Binary::Less, size, projector.axes as i64),
            );
            let (can_reach, to_reach) =
                (this.b.and(is_independent, has_room), this.b.divide(excess, squared));
            let (to_reach, (to_release, leaving)) = (
                this.b.select(can_reach, to_reach, infinity),
                this.first_to_release(projector, size),
            );
            let length = this.b.min(to_reach, to_release);
            let is_possible = this.b.less(length, infinity);
            this.stop_unless(is_possible);

            let moved = this.less_multiple(&here, &free, length);
            step.iter().zip(moved).for_each(|(&place, value)| this.b.write(place, value));
            this.update(multiplier, Binary::Add, length);
            this.each_index(size, |this, index| {
                let [old, fall] =
                    [MULTIPLIER, FALL].map(|column| this.at(projector.active, index, column));
                let new = this.less_multiple(&[old], &[fall], length);
                this.set_row(projector.active, index, &new);
            });
            let is_reached = this.b.less_equal(to_reach, to_release);
            this.b.write(needs_next, is_reached);
            let take_in = |this: &mut Self| {
                let entry =
                    [this.b.read(multiplier), zero, this.b.unary(Unary::IntToFloat, number)];
                this.set_row(projector.active, size, &entry);
                this.increment(active);
            };
            this.either(is_reached, take_in, |this| {
                this.release_constraint(projector, active, leaving)
            });
        });
        (self.read_all(&step), self.b.read(is_solved))
    }

    fn most_broken(
        &mut self,
        projector: &Projector,
        count: Value,
        step: &[Value],
    ) -> (Value, Value) {
        let (squared, tolerance, none) =
            (self.dot(step, step), self.b.float(TOLERANCE), self.b.int(-1));
        let length = self.b.unary(Unary::Sqrt, squared);
        let threshold = self.b.multiply(length, tolerance);
        let (greatest, worst) = (self.b.local(threshold), self.b.local(none));
        self.each_index(count, |this, number| {
            let (excess, so_far) = (this.excess(projector, number, step), this.b.read(greatest));
            let is_worse = this.b.less(so_far, excess);
            this.when(is_worse, |this| {
                this.b.write(greatest, excess);
                this.b.write(worst, number);
            });
        });
        let worst = self.b.read(worst);
        (worst, self.b.not_equal(worst, none))
    }

    fn excess(&mut self, projector: &Projector, number: Value, step: &[Value]) -> Value {
        let row = self.row(projector.half_spaces, number);
        let along = self.dot(&row, step);
        self.b.add(along, row[projector.axes])
    }

    /// Writes row `size` of the basis and the coordinates for a constraint's normal. Gives the part
    /// of the normal that the rows before leave free, and its squared length.
    fn orthogonalise(
        &mut self,
        projector: &Projector,
        number: Value,
        size: Value,
    ) -> (Vec<Value>, Value) {
        let normal = self.row(projector.half_spaces, number);
        let rest: Vec<_> =
            normal[..projector.axes].iter().map(|&value| self.b.local(value)).collect();
        self.each_index(size, |this, index| {
            let (unit, so_far) = (this.row(projector.basis, index), this.read_all(&rest));
            let coordinate = this.dot(&unit, &so_far);
            let (address, remaining) = (
                this.element_at(projector.coordinates, size, index),
                this.less_multiple(&so_far, &unit, coordinate),
            );
            this.b.store(address, Width::F64, coordinate);
            rest.iter().zip(remaining).for_each(|(&place, value)| this.b.write(place, value));
        });
        let free = self.read_all(&rest);
        let (squared, one) = (self.dot(&free, &free), self.b.float(1.0));
        let length = self.b.unary(Unary::Sqrt, squared);
        let (inverse, diagonal) =
            (self.b.divide(one, length), self.element_at(projector.coordinates, size, size));
        let unit: Vec<_> = free.iter().map(|&value| self.b.multiply(value, inverse)).collect();
        self.set_row(projector.basis, size, &unit);
        self.b.store(diagonal, Width::F64, inverse);
        (free, squared)
    }

    /// Works out how fast each multiplier falls, by back substitution, and gives the step at which
    /// the first reaches zero, with its place. The diagonal holds inverses.
    fn first_to_release(&mut self, projector: &Projector, size: Value) -> (Value, Value) {
        let (infinity, none, zero) =
            (self.b.float(f64::INFINITY), self.b.int(0), self.b.float(0.0));
        let (soonest, leaving, last) =
            (self.b.local(infinity), self.b.local(none), self.b.with(Binary::Subtract, size, 1));
        self.each_index(size, |this, done| {
            let index = this.b.subtract(last, done);
            let coordinate = |this: &mut Self, row: Value| {
                let address = this.element_at(projector.coordinates, row, index);
                this.b.load(address, Width::F64)
            };
            let own = coordinate(this, size);
            let rest = this.b.local(own);
            this.each_index(done, |this, passed| {
                let later = this.b.subtract(last, passed);
                let (share, fall) =
                    (coordinate(this, later), this.at(projector.active, later, FALL));
                let taken = this.b.multiply(share, fall);
                this.update(rest, Binary::Subtract, taken);
            });
            let (rest, inverse, address) =
                (this.b.read(rest), coordinate(this, index), this.row_at(projector.active, index));
            let (fall, multiplier) =
                (this.b.multiply(rest, inverse), this.at(projector.active, index, MULTIPLIER));
            this.b.store(address.plus(8 * FALL as u32), Width::F64, fall);
            let (falls, until, so_far) =
                (this.b.less(zero, fall), this.b.divide(multiplier, fall), this.b.read(soonest));
            let is_sooner = this.b.less(until, so_far);
            let is_first = this.b.and(falls, is_sooner);
            this.when(is_first, |this| {
                this.b.write(soonest, until);
                this.b.write(leaving, index);
            });
        });
        (self.b.read(soonest), self.b.read(leaving))
    }

    /// Closes the gap, and makes the basis again from there on.
    fn release_constraint(&mut self, projector: &Projector, active: Place, leaving: Value) {
        let size = self.b.read(active);
        let smaller = self.b.with(Binary::Subtract, size, 1);
        let following = self.b.subtract(smaller, leaving);
        self.b.write(active, smaller);
        self.each_index(following, |this, passed| {
            let index = this.b.add(leaving, passed);
            let next = this.b.with(Binary::Add, index, 1);
            let entry = this.row(projector.active, next);
            this.set_row(projector.active, index, &entry);
            let number = this.b.unary(Unary::FloatToInt, entry[NUMBER]);
            this.orthogonalise(projector, number, index);
        });
    }

    pub(super) fn dot(&mut self, a: &[Value], b: &[Value]) -> Value {
        let products: Vec<_> = a.iter().zip(b).map(|(&a, &b)| self.b.multiply(a, b)).collect();
        products
            .into_iter()
            .reduce(|sum, product| self.b.add(sum, product))
            .unwrap_or_else(|| self.b.float(0.0))
    }

    /// `a - factor * b`.
    fn less_multiple(&mut self, a: &[Value], b: &[Value], factor: Value) -> Vec<Value> {
        let differences = a.iter().zip(b).map(|(&a, &b)| {
            let part = self.b.multiply(factor, b);
            self.b.subtract(a, part)
        });
        differences.collect()
    }

    fn read_all(&mut self, places: &[Place]) -> Vec<Value> {
        places.iter().map(|&place| self.b.read(place)).collect()
    }

    fn row_at(&mut self, matrix: Matrix, row: Value) -> Address {
        Address {
            base: self.b.with(Binary::Multiply, row, 8 * matrix.columns as i64),
            ..self.start_of(matrix.buffer)
        }
    }

    fn element_at(&mut self, matrix: Matrix, row: Value, column: Value) -> Address {
        let (start, skipped) = (self.row_at(matrix, row), self.b.with(Binary::Multiply, column, 8));
        Address { base: self.b.add(start.base, skipped), ..start }
    }

    fn at(&mut self, matrix: Matrix, row: Value, column: usize) -> Value {
        let start = self.row_at(matrix, row);
        self.b.load(start.plus(8 * column as u32), Width::F64)
    }

    fn row(&mut self, matrix: Matrix, row: Value) -> Vec<Value> {
        (0..matrix.columns).map(|column| self.at(matrix, row, column)).collect()
    }

    fn set_row(&mut self, matrix: Matrix, row: Value, values: &[Value]) {
        let start = self.row_at(matrix, row);
        (0..)
            .step_by(8)
            .zip(values)
            .for_each(|(offset, &value)| self.b.store(start.plus(offset), Width::F64, value));
    }
}

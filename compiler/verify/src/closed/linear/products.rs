//! Squares and products, each a variable that tangents and chords hem in.

use num_rational::BigRational;
use num_traits::ToPrimitive;
use wai_ir::{Binary, Unary};
use z3::Model;
use z3::ast::{Bool, Real};

use super::floats::{TAME, size};
use super::rounding::{MODERATE, compare, simpler};
use super::{Float, Linear, and, magnitude, number, numeral, or, ratio};
use crate::term::{Floats, Node, Term, Terms};

/// Lemmas are made at points with few bits, as far as those rule the answer out.
const POINT_BITS: [i32; 5] = [5, 10, 18, 28, 44];
const DIFFERENCE_BITS: i32 = 20;

/// A real with bounds that it never leaves.
#[derive(Clone)]
pub(super) struct Factor {
    pub value: Real,
    ends: [f64; 2],
}

impl Factor {
    pub fn of(float: &Float, terms: &Terms, term: Term) -> Factor {
        let range = terms.range(term).floats();
        Factor { value: float.value.clone(), ends: [range.low, range.high] }
    }

    /// A new variable, for the exact value of a result in this range.
    pub fn near(range: Floats) -> Factor {
        let slack = size(range) / 1024.0 + 1.0 / TAME;
        Factor { value: Real::fresh_const("x"), ends: [range.low - slack, range.high + slack] }
    }

    fn moderate_ends(&self) -> impl Iterator<Item = f64> + use<> {
        self.ends.into_iter().filter(|end| end.abs() <= MODERATE)
    }
}

pub(super) struct Square {
    of: Real,
    /// The magnitude of that.
    base: Real,
    value: Real,
    /// Where chords end, in rising order.
    points: Vec<f64>,
    /// The base in the last answer.
    last: f64,
}

pub(super) struct Product {
    factors: [Real; 2],
    value: Real,
}

/// A term that is within `error` of `scale * atom + offset`.
struct Affine {
    atom: Term,
    scale: BigRational,
    offset: BigRational,
    error: f64,
}

impl Affine {
    fn plain(atom: Term) -> Affine {
        Affine { atom, scale: ratio(1.0), offset: ratio(0.0), error: 0.0 }
    }

    /// Looks through operations with constants, so that `0.5 * v * v` is seen to hold `v * v`.
    fn of(terms: &Terms, term: Term) -> Affine {
        let is_moderate = |term| size(terms.range(term).floats()) <= MODERATE;
        let constant = |term| {
            let value = f64::from_bits(terms.constant(term)?);
            (value.is_finite() && value != 0.0).then_some(value)
        };
        let (zero, one) = (ratio(0.0), ratio(1.0));
        let (inner, scale, offset, growth) = match terms[term] {
            Node::Unary(Unary::Negate, a) => (a, -one, zero, 1.0),
            Node::Binary(op, a, b) => match (op, constant(a), constant(b)) {
                (Binary::Add, _, Some(c)) => (a, one, ratio(c), 1.0),
                (Binary::Subtract, _, Some(c)) => (a, one, ratio(-c), 1.0),
                (Binary::Subtract, Some(c), _) => (b, -one, ratio(c), 1.0),
                (Binary::Multiply, _, Some(c)) => (a, ratio(c), zero, c.abs()),
                (Binary::Divide, _, Some(c)) => (a, ratio(c).recip(), zero, 1.0 / c.abs()),
                _ => return Affine::plain(term),
            },
            _ => return Affine::plain(term),
        };
        if !is_moderate(term) || !is_moderate(inner) {
            return Affine::plain(term);
        }
        let (inner, own) = (Affine::of(terms, inner), size(terms.range(term).floats()));
        // Beside the rounding, the constant is made simpler.
        let shift = offset.to_f64().map_or(f64::INFINITY, f64::abs);
        let (scale, offset) = (simpler(&scale), simpler(&offset));
        Affine {
            atom: inner.atom,
            offset: &inner.offset * &scale + offset,
            scale: inner.scale * scale,
            error: inner.error * growth + (own + shift) * 4.0 * f64::EPSILON + 1.0 / TAME,
        }
    }
}

/// The neighbour of `value` that has this many bits, as `round` picks it.
fn shortened(value: f64, bits: i32, round: fn(f64) -> f64) -> f64 {
    if value.abs() < 1.0 / TAME {
        return 0.0;
    }
    let unit = 2f64.powi(value.abs().log2().floor() as i32 - bits);
    round(value / unit) * unit
}

impl Square {
    fn tangent(&self, at: f64) -> Bool {
        let at = ratio(at);
        self.value.ge(&self.base * numeral(&(&at + &at)) - numeral(&(&at * &at)))
    }

    fn chord(&self, low: f64, high: f64) -> Bool {
        let (low, high) = (ratio(low), ratio(high));
        let line = &self.base * numeral(&(&low + &high)) - numeral(&(&low * &high));
        and([&self.base.ge(numeral(&low)), &self.base.le(numeral(&high))])
            .implies(self.value.le(line))
    }

    fn lemmas(&mut self, base: f64, claimed: f64) -> Vec<Bool> {
        let excess = claimed - base * base;
        let mut points = POINT_BITS.into_iter().map(|bits| shortened(base, bits, f64::round));
        if excess < 0.0 {
            let at = points.find(|at| (at - base).powi(2) < -excess / 4.0);
            return vec![self.tangent(at.unwrap_or(base))];
        }
        let next = self.points.partition_point(|&point| point <= base);
        let low = self.points[next.max(1) - 1];
        let high = self.points.get(next).copied();
        let high = high.unwrap_or_else(|| shortened(2.0 * base + 1.0, 2, f64::ceil));
        let at = points.find(|at| (at - base).abs() * (high - low) < excess / 4.0).unwrap_or(base);
        self.points.extend([at, high]);
        self.points.sort_by(f64::total_cmp);
        self.points.dedup();
        vec![self.chord(low, at), self.chord(at, high)]
    }

    /// a² − b² = (a − b)(a + b), for a − b on either side of a constant. One such lemma covers a
    /// step of braking from any speed, which would take a chord for each step.
    fn difference(&self, other: &Square, by: f64) -> Bool {
        let (by, apart) = (numeral(&ratio(by)), &self.base - &other.base);
        let (line, gain) = ((&self.base + &other.base) * &by, &self.value - &other.value);
        and([&apart.ge(&by).implies(gain.ge(&line)), &apart.le(&by).implies(gain.le(&line))])
    }
}

impl Product {
    /// The sign of (x − a)(y − b).
    fn plane(&self, a: f64, b: f64) -> Bool {
        let ([x, y], corner) = (&self.factors, numeral(&(ratio(a) * ratio(b))));
        let [a, b] = [a, b].map(|it| numeral(&ratio(it)));
        let plane = x * &b + y * &a - corner;
        let alike = or([&and([&x.ge(&a), &y.ge(&b)]), &and([&x.le(&a), &y.le(&b)])]);
        let unlike = or([&and([&x.ge(&a), &y.le(&b)]), &and([&x.le(&a), &y.ge(&b)])]);
        and([&alike.implies(self.value.ge(&plane)), &unlike.implies(self.value.le(&plane))])
    }
}

impl Linear {
    /// How far a float lies from zero on the side of `sign`, and the exact square of that.
    pub fn excursion(&mut self, terms: &Terms, term: Term, sign: f64) -> [Real; 2] {
        let (value, zero) = (self.float(terms, term).value * self.real(sign), self.real(0.0));
        let is_there = value.ge(&zero);
        [is_there.ite(&value, &zero), is_there.ite(&self.square_of(terms, term), &zero)]
    }

    /// The exact square of a float.
    pub(super) fn square_of(&mut self, terms: &Terms, term: Term) -> Real {
        let factor = Factor::of(&self.float(terms, term), terms, term);
        self.square(&factor)
    }

    pub(super) fn square(&mut self, factor: &Factor) -> Real {
        if let Some(known) = self.squares.iter().find(|it| it.of == factor.value) {
            return known.value.clone();
        }
        let (of, [low, high]) = (factor.value.clone(), factor.ends);
        let base = if low >= 0.0 { of.clone() } else { magnitude(&of) };
        let top = shortened(high.max(-low).min(MODERATE), 4, f64::ceil);
        let value = Real::fresh_const("square");
        let square = Square { of, base, value: value.clone(), points: vec![0.0, top], last: -1.0 };
        let zero = self.real(0.0);
        self.z3.assert(square.base.ge(&zero));
        self.z3.assert(square.base.gt(&zero).implies(value.gt(&zero)));
        [square.tangent(0.0), square.chord(0.0, top)].iter().for_each(|it| self.z3.assert(it));
        self.squares.push(square);
        value
    }

    pub(super) fn product(&mut self, x: &Factor, y: &Factor) -> Real {
        if x.value == y.value {
            return self.square(x);
        }
        let factors = [x.value.clone(), y.value.clone()];
        let is_it = |it: &&Product| factors.iter().all(|factor| it.factors.contains(factor));
        if let Some(known) = self.products.iter().find(is_it) {
            return known.value.clone();
        }
        let product = Product { factors, value: Real::fresh_const("product") };
        let corners = x.moderate_ends().flat_map(|a| y.moderate_ends().map(move |b| (a, b)));
        corners.chain([(0.0, 0.0)]).for_each(|(a, b)| self.z3.assert(product.plane(a, b)));
        let value = product.value.clone();
        self.products.push(product);
        value
    }

    /// The exact product of two floats, where that `applies`.
    pub(super) fn multiply(&mut self, terms: &Terms, a: Term, b: Term, applies: &Bool) -> Real {
        let sizes = [a, b].map(|it| size(terms.range(it).floats()));
        let [left, right] = match sizes.iter().all(|&it| it <= MODERATE) {
            true => [a, b].map(|it| Affine::of(terms, it)),
            false => [a, b].map(Affine::plain),
        };
        let [x, y] =
            [left.atom, right.atom].map(|it| Factor::of(&self.float(terms, it), terms, it));
        let product = self.product(&x, &y);
        if [left.atom, right.atom] == [a, b] {
            return product;
        }
        let expanded = product * numeral(&(&left.scale * &right.scale))
            + &x.value * numeral(&(&left.scale * &right.offset))
            + &y.value * numeral(&(&left.offset * &right.scale))
            + numeral(&(&left.offset * &right.offset));
        if self.is_draft {
            return expanded;
        }
        let error = left.error * sizes[1] + right.error * sizes[0] + left.error * right.error;
        let error = self.real(shortened(2.0 * error + 2.0 / TAME, 0, f64::ceil));
        let (factors, off) =
            ([a, b].map(|it| self.float(terms, it).value), Real::fresh_const("error"));
        let exact = Product { factors, value: expanded + &off };
        self.bound_error(&off, &error, vec![applies.implies(exact.plane(0.0, 0.0))]);
        exact.value
    }

    /// Lemmas that the answer breaks.
    pub(super) fn product_lemmas(&mut self, model: &Model, tolerance: f64) -> Vec<Bool> {
        let is_off =
            |claimed: f64, exact: f64| (claimed - exact).abs() > tolerance * (exact.abs() + 1e-3);
        let read = |it: &Square| (number(model, &it.base), number(model, &it.value));
        let (values, mut lemmas): (Vec<_>, _) = (self.squares.iter().map(read).collect(), vec![]);
        for (at, (square, &(a, a_squared))) in self.squares.iter().zip(&values).enumerate() {
            for (other, &(b, b_squared)) in self.squares[..at].iter().zip(&values) {
                let order = compare(model, (&square.base, a), (&other.base, b));
                let apart = [a - b, square.last - other.last];
                // Bases that move and stay as far apart are probably tied to each other.
                let is_tied = a != square.last && (apart[0] - apart[1]).abs() < 1e-9 * a;
                if order != compare(model, (&square.value, a_squared), (&other.value, b_squared)) {
                    lemmas.extend((a + b > 0.0).then(|| square.order(other)));
                } else if is_tied && is_off(a_squared - b_squared + b * b, a * a) {
                    let sides = [(1.0 - 1e-9, f64::floor as fn(_) -> _), (1.0 + 1e-9, f64::ceil)];
                    lemmas.extend(sides.map(|(nudge, round)| {
                        let by = shortened(apart[0].abs() * nudge, DIFFERENCE_BITS, round);
                        square.difference(other, by.copysign(apart[0]))
                    }));
                }
            }
        }
        for (square, &(base, claimed)) in self.squares.iter_mut().zip(&values) {
            square.last = base;
            if base <= TAME && is_off(claimed, base * base) {
                lemmas.extend(square.lemmas(base, claimed));
            }
        }
        for product in &self.products {
            let [x, y] = product.factors.each_ref().map(|it| number(model, it));
            let claimed = number(model, &product.value);
            if x.abs().max(y.abs()) <= TAME && is_off(claimed, x * y) {
                // The plane is exact along x = a and y = b, so the point must be near.
                let points =
                    POINT_BITS.map(|bits| [x, y].map(|it| shortened(it, bits, f64::round)));
                let cuts = |[a, b]: &[f64; 2]| {
                    let corner = (x - a) * (y - b);
                    corner * (claimed - x * y) <= 0.0
                        && corner.abs() < (claimed - x * y).abs() / 2.0
                };
                let [a, b] = points.into_iter().find(cuts).unwrap_or([x, y]);
                let sides = [f64::floor, f64::ceil].map(|round| shortened(x, 44, round));
                lemmas.push(product.plane(a, b));
                if [a, b] == [x, y] {
                    lemmas.extend(sides.map(|a| product.plane(a, b)));
                }
            }
        }
        lemmas
    }
}

impl Square {
    /// Squares are in the order of their bases.
    fn order(&self, other: &Square) -> Bool {
        let is_below = self.base.le(&other.base).iff(self.value.le(&other.value));
        and([&is_below, &self.base.ge(&other.base).iff(self.value.ge(&other.value))])
    }
}

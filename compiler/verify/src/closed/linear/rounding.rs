//! What is known of a rounded result: it is near the exact one, it never passes a float that the
//! exact one does not pass, and it is the same for the same operands.

use std::cmp::Ordering;

use num_rational::BigRational;
use num_traits::Signed;
use rustc_hash::FxHashSet;
use wai_ir::{Binary, Libm, Ty, Unary};
use z3::Model;
use z3::ast::{Bool, Real};

use super::floats::{TAME, size};
use super::{Linear, and, is_true, magnitude, number, or, ratio};
use crate::term::{Floats, Node, Range, Term, Terms};

/// Up to this size, one bound on the error serves all the values of a result at first.
pub(super) const MODERATE: f64 = (1 << 20) as f64;
/// Beyond that size, this share of the result does.
const COARSE: f64 = 1.0 / 1024.0;
/// How far a library function's result may be off before its bounds are narrowed.
const LIBRARY_TOLERANCE: f64 = 1e-4;

pub(super) struct Rounded {
    result: Real,
    exact: Real,
    applies: Bool,
    is_f32: bool,
    /// That of its [`Error`].
    is_off: Bool,
}

/// How far a result is off. It is held at zero until a proof is seen to lean on that.
pub(super) struct Error {
    pub is_off: Bool,
    /// Facts about the result that are asserted once an answer breaks them.
    spare: Vec<Bool>,
}

/// A result before it is rounded.
pub(super) struct Exact {
    pub value: Real,
    /// The same, but with a constant factor made [`simpler`].
    pub simple: Real,
}

impl From<Real> for Exact {
    fn from(value: Real) -> Exact {
        Exact { simple: value.clone(), value }
    }
}

/// A fraction of few digits, such as 1/10 for the float 0.1, that is off by at most two
/// [`f64::EPSILON`]s of the value. Z3's rows stay short with such factors.
pub(in crate::closed) fn simpler(value: &BigRational) -> BigRational {
    let (tolerance, mut rest) = (value.abs() * ratio(2.0 * f64::EPSILON), value.clone());
    let [mut older, mut newer] = [[0.0, 1.0], [1.0, 0.0]].map(|it| it.map(ratio));
    loop {
        let whole = rest.floor();
        let next = [0, 1].map(|at| &whole * &newer[at] + &older[at]);
        let fraction = &next[0] / &next[1];
        if (&fraction - value).abs() <= tolerance {
            return fraction;
        }
        (older, newer, rest) = (newer, next, (rest - whole).recip());
    }
}

/// A result that is not linear in its operands.
pub(super) struct Opaque {
    term: Term,
    operands: [Real; 2],
    value: Real,
    applies: Bool,
}

/// The exact order of two values, each given with the float nearest to it.
pub(super) fn compare(model: &Model, (a, x): (&Real, f64), (b, y): (&Real, f64)) -> Ordering {
    match x.partial_cmp(&y) {
        Some(order) if order.is_ne() => order,
        _ if model.eval(a, true) == model.eval(b, true) => Ordering::Equal,
        _ if is_true(model, &a.lt(b)) => Ordering::Less,
        _ => Ordering::Greater,
    }
}

/// A real with its value in an answer: exactly, and as the nearest float.
struct Valued<'a> {
    real: &'a Real,
    exactly: Real,
    near: f64,
}

impl<'a> Valued<'a> {
    fn new(model: &Model, real: &'a Real) -> Valued<'a> {
        let exactly = model.eval(real, true).unwrap_or_else(|| real.clone());
        Valued { real, near: number(model, &exactly), exactly }
    }

    fn compare(&self, other: &Valued<'_>, model: &Model) -> Ordering {
        match self.near == other.near && self.exactly == other.exactly {
            true => Ordering::Equal,
            false => compare(model, (&self.exactly, self.near), (&other.exactly, other.near)),
        }
    }
}

impl Linear {
    /// The rounded result, where that `applies`. It is a sum and no variable of its own, so that Z3
    /// gets a bound on the error and not another row.
    pub(super) fn round(
        &mut self,
        terms: &Terms,
        term: Term,
        exact: Exact,
        applies: &Bool,
    ) -> Real {
        let Exact { value: exact, simple } = exact;
        if self.is_draft {
            return simple;
        }
        let is_f32 = matches!(terms[term], Node::Unary(Unary::RoundToF32, _));
        let is_sum = matches!(terms[term], Node::Binary(Binary::Add | Binary::Subtract, ..));
        let (range, error) = (terms.range(term).floats(), Real::fresh_const("error"));
        let epsilon = if is_f32 { f32::EPSILON.into() } else { f64::EPSILON };
        // Half a unit in the last place for the rounding, and the rest for a simpler factor.
        let reach = (size(range).min(MODERATE) as u64 + 1).next_power_of_two() as f64;
        let (result, mut bound) = (&simple + &error, self.real(reach * 4.0 * epsilon));
        let mut spare = Vec::new();
        if size(range) <= MODERATE {
            spare.push(and([&result.le(self.real(range.high)), &result.ge(self.real(range.low))]));
        } else {
            let size = magnitude(&simple);
            bound = size.le(self.real(MODERATE)).ite(&bound, &(size * self.real(COARSE)));
        }
        // A sum that is too small to be normal is exact.
        let underflow = self.real(if is_sum { 0.0 } else { 1.0 / TAME });
        let relative = magnitude(&exact) * self.real(epsilon) + underflow;
        spare.push(and([&result.le(&exact + &relative), &result.ge(&exact - &relative)]));
        let is_off =
            self.bound_error(&error, &bound, spare.iter().map(|it| applies.implies(it)).collect());
        self.rounded.push(Rounded {
            result: result.clone(),
            exact,
            applies: applies.clone(),
            is_f32,
            is_off,
        });
        result
    }

    /// Keeps an error within the bound, and at zero unless the variable that it returns is true.
    pub(super) fn bound_error(&mut self, error: &Real, bound: &Real, spare: Vec<Bool>) -> Bool {
        let (is_off, zero) = (Bool::fresh_const("is_off"), self.real(0.0));
        self.z3.assert(and([&error.le(bound), &error.ge(-bound)]));
        self.z3.assert(or([&is_off, &and([&error.le(&zero), &error.ge(&zero)])]));
        self.errors.push(Error { is_off: is_off.clone(), spare });
        is_off
    }

    /// Lemmas about the `free` errors that the answer breaks. A spare fact slows Z3 most, and so
    /// comes only when no other is left.
    pub(super) fn rounding_lemmas(&mut self, model: &Model, free: &FxHashSet<Bool>) -> Vec<Bool> {
        let mut lemmas = self.order_lemmas(model, free);
        if lemmas.is_empty() {
            for error in self.errors.iter_mut().filter(|it| free.contains(&it.is_off)) {
                let broken = error.spare.iter().position(|it| !is_true(model, it));
                lemmas.extend(broken.map(|at| error.spare.remove(at)));
            }
        }
        lemmas
    }

    fn order_lemmas(&mut self, model: &Model, free: &FxHashSet<Bool>) -> Vec<Bool> {
        let mut lemmas = Vec::new();
        let zero = self.real(0.0);
        let mut floats: Vec<_> = self.floats.iter().collect();
        floats.sort_by_key(|it| *it.0);
        let floats = floats.into_iter().map(|(_, float)| (&float.value, float.is_f32));
        let floats: Vec<_> = [(&zero, true)]
            .into_iter()
            .chain(floats)
            .map(|it| (Valued::new(model, it.0), it.1))
            .collect();
        let applied = self
            .rounded
            .iter()
            .filter(|it| free.contains(&it.is_off) && is_true(model, &it.applies));
        let applied: Vec<_> = applied
            .map(|it| (it, Valued::new(model, &it.exact), Valued::new(model, &it.result)))
            .collect();
        // The order of the results is wrong if it is strict and not that of the exact values.
        let is_wrong = |exact: Ordering, result: Ordering| result.is_ne() && result != exact;
        let keeps_order = |[exact, result]: [&Valued<'_>; 2], [other, its]: [&Valued<'_>; 2]| {
            let below = exact.real.le(other.real).implies(result.real.le(its.real));
            and([&below, &exact.real.ge(other.real).implies(result.real.ge(its.real))])
        };
        for (at, (rounded, exact, result)) in applied.iter().enumerate() {
            if exact.compare(result, model).is_ne() {
                let passed = floats.iter().filter(|(float, is_f32)| {
                    (*is_f32 || !rounded.is_f32)
                        && is_wrong(exact.compare(float, model), result.compare(float, model))
                });
                lemmas.extend(passed.take(4).map(|(float, _)| {
                    rounded.applies.implies(keeps_order([exact, result], [float, float]))
                }));
            }
            let crossed = applied[..at].iter().rev().filter(|(other, its_exact, its_result)| {
                other.is_f32 == rounded.is_f32
                    && is_wrong(exact.compare(its_exact, model), result.compare(its_result, model))
            });
            lemmas.extend(crossed.take(4).map(|(other, its_exact, its_result)| {
                and([&rounded.applies, &other.applies])
                    .implies(keeps_order([exact, result], [its_exact, its_result]))
            }));
        }
        lemmas
    }

    pub(super) fn note_opaque(
        &mut self,
        terms: &Terms,
        term: Term,
        operands: [Term; 2],
        value: &Real,
        applies: &Bool,
    ) {
        let is_opaque = match terms[term] {
            Node::Binary(op, ..) => matches!(op, Binary::Multiply | Binary::Divide),
            Node::Unary(op, _) => op == Unary::Sqrt,
            // These tell the two zeros apart.
            Node::Libm(function, ..) => !matches!(function, Libm::Atan2 | Libm::Pow),
            _ => false,
        };
        if is_opaque {
            let operands = operands.map(|operand| self.float(terms, operand).value);
            let (value, applies) = (value.clone(), applies.clone());
            self.opaque.push(Opaque { term, operands, value, applies });
        }
    }

    /// That equal operands give equal results, and bounds on library functions.
    pub(super) fn opaque_lemmas(&mut self, terms: &Terms, model: &Model) -> Vec<Bool> {
        let applied = self.opaque.iter().filter(|it| is_true(model, &it.applies));
        let read = |it: &'_ Opaque| {
            [&it.operands[0], &it.operands[1], &it.value].map(|it| model.eval(it, true))
        };
        let applied: Vec<_> = applied.map(|it| (it, read(it))).collect();
        let mut lemmas = Vec::new();
        for (at, (opaque, values)) in applied.iter().enumerate() {
            let twin = applied[..at].iter().find(|(other, theirs)| {
                let is_alike = match (&terms[opaque.term], &terms[other.term]) {
                    (Node::Binary(a, ..), Node::Binary(b, ..)) => a == b,
                    (Node::Libm(a, ..), Node::Libm(b, ..)) => a == b,
                    (a, b) => matches!((a, b), (Node::Unary(..), Node::Unary(..))),
                };
                is_alike && values[..2] == theirs[..2] && values[2] != theirs[2]
            });
            lemmas.extend(twin.map(|(other, _)| {
                let [x, y] = [0, 1].map(|side| opaque.operands[side].eq(&other.operands[side]));
                and([&opaque.applies, &other.applies, &x, &y])
                    .implies(opaque.value.eq(&other.value))
            }));
            lemmas.extend(opaque.bounds(terms, model));
        }
        lemmas
    }
}

impl Opaque {
    /// The bounds of a function of one float, over the widest stretch that shows the answer wrong.
    fn bounds(&self, terms: &Terms, model: &Model) -> Option<Bool> {
        let node @ Node::Libm(function, ..) = &terms[self.term] else { return None };
        (function.arity() == 1).then_some(())?;
        let (operand, claimed) = (number(model, &self.operands[0]), number(model, &self.value));
        let real = |value| super::numeral(&ratio(value));
        (0..24).find_map(|level| {
            let width = 2f64.powi(2 - level);
            let low = (operand / width).floor() * width;
            let stretch = Range::Float(Floats::between(low, low + width));
            let bounds = Range::of(node, Ty::Float, |_| stretch).floats();
            let gap = (bounds.low - claimed).max(claimed - bounds.high);
            let is_telling = gap > LIBRARY_TOLERANCE && gap >= (bounds.high - bounds.low) / 2.0;
            (is_telling && !bounds.may_be_nan && size(bounds) <= TAME).then(|| {
                let [x, y] = [&self.operands[0], &self.value];
                and([&self.applies, &x.ge(real(low)), &x.le(real(low + width))])
                    .implies(and([&y.ge(real(bounds.low)), &y.le(real(bounds.high))]))
            })
        })
    }
}

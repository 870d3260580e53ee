//! Floats, as reals with a flag for NaN. The value of a NaN is any float in the term's range.
//!
//! Arithmetic is followed on *tame* operands, which are too small to overflow. On others its result
//! may be anything in its range. In a closed loop the ranges show nearly all operands to be tame.

use wai_ir::{Binary, Libm, Ty, Unary};
use z3::Model;
use z3::ast::{Bool, Real};

use super::products::Factor;
use super::rounding::{Exact, MODERATE, simpler};
use super::{Linear, and, is_true, magnitude, number, numeral, or, ratio};
use crate::term::{Floats, Node, Term, Terms};

/// 2^120, which an `f32` can hold too.
pub(super) const TAME: f64 = (1u128 << 120) as f64;

#[derive(Clone)]
pub(in crate::closed) struct Float {
    pub is_nan: Bool,
    pub value: Real,
    /// Whether an `f32` can hold each of its values.
    pub is_f32: bool,
}

pub(super) fn size(range: Floats) -> f64 {
    range.high.max(-range.low)
}

/// The term's value, if it is a constant by which a tame float can be multiplied and divided.
fn factor(terms: &Terms, term: Term) -> Option<f64> {
    terms.constant(term).map(f64::from_bits).filter(|it| (1.0 / TAME..=TAME).contains(&it.abs()))
}

impl Linear {
    pub fn real(&mut self, value: f64) -> Real {
        if let Some(known) = self.numerals.get(&value.to_bits()) {
            return known.clone();
        }
        let real = match value {
            f64::INFINITY => self.infinity.clone(),
            f64::NEG_INFINITY => -&self.infinity,
            _ => numeral(&ratio(value)),
        };
        if value.is_finite() && value.abs() > TAME {
            self.z3.assert(numeral(&ratio(value.abs())).lt(&self.infinity));
        }
        self.numerals.insert(value.to_bits(), real.clone());
        real
    }

    pub(super) fn read(&self, model: &Model, float: &Float) -> f64 {
        match number(model, &float.value) {
            _ if is_true(model, &float.is_nan) => f64::NAN,
            value if value.abs() < TAME => value,
            value if is_true(model, &magnitude(&float.value).ge(&self.infinity)) => {
                value * f64::INFINITY
            }
            value => value,
        }
    }

    pub fn float(&mut self, terms: &Terms, term: Term) -> Float {
        if let Some(known) = self.floats.get(&term) {
            return known.clone();
        }
        let mut float = self.encode_float(terms, term);
        let range = terms.range(term).floats();
        float.is_f32 = range.is_f32;
        if !range.may_be_nan {
            float.is_nan = Bool::from_bool(false);
        }
        self.floats.insert(term, float.clone());
        self.tie(terms, term);
        float
    }

    /// Any float in the term's range. Long numerals slow the solver, so far ends are left open.
    fn any_float(&mut self, terms: &Terms, term: Term) -> Float {
        let (range, value) = (terms.range(term).floats(), Real::fresh_const("r"));
        for (end, value) in [(range.high, value.clone()), (-range.low, -&value)] {
            let bound = match end {
                f64::INFINITY => value.le(&self.infinity),
                _ if end > TAME => value.lt(&self.infinity),
                _ => value.le(self.real(end.max(-TAME))),
            };
            self.z3.assert(bound);
        }
        let is_nan = if range.may_be_nan { Bool::fresh_const("b") } else { Bool::from_bool(false) };
        Float { is_nan, value, is_f32: range.is_f32 }
    }

    /// That the floats among the terms are of an everyday size.
    pub fn are_moderate(&mut self, terms: &Terms, all: &[Term]) -> Bool {
        let floats = all.iter().filter(|&&term| terms.ty(term) == Ty::Float);
        let each =
            floats.map(|&term| magnitude(&self.float(terms, term).value).le(self.real(MODERATE)));
        Bool::and(&each.collect::<Vec<_>>())
    }

    fn is_tame(&mut self, terms: &Terms, term: Term) -> Bool {
        let Float { is_nan, value, .. } = self.float(terms, term);
        if size(terms.range(term).floats()) <= TAME {
            return is_nan.not();
        }
        and([&is_nan.not(), &value.le(self.real(TAME)), &value.ge(self.real(-TAME))])
    }

    fn encode_float(&mut self, terms: &Terms, term: Term) -> Float {
        let (is_nan, value) = match terms[term] {
            Node::Const(_) => {
                let range = terms.range(term).floats();
                (Bool::from_bool(range.may_be_nan), self.real(range.low))
            }
            Node::Var(..) | Node::Bits(_) => return self.any_float(terms, term),
            Node::Select(condition, a, b) => {
                let (condition, a, b) =
                    (self.bool(terms, condition), self.float(terms, a), self.float(terms, b));
                (condition.ite(&a.is_nan, &b.is_nan), condition.ite(&a.value, &b.value))
            }
            Node::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
                let (a, b) = (self.float(terms, a), self.float(terms, b));
                let is_first =
                    if op == Binary::Min { a.value.le(&b.value) } else { a.value.ge(&b.value) };
                (or([&a.is_nan, &b.is_nan]), is_first.ite(&a.value, &b.value))
            }
            Node::Unary(op @ (Unary::Negate | Unary::Abs), a) => {
                let Float { is_nan, value, .. } = self.float(terms, a);
                (is_nan, if op == Unary::Abs { magnitude(&value) } else { -value })
            }
            Node::Unary(Unary::IntToFloat, a) => {
                let (exact, always) = (self.int(terms, a).to_real(), Bool::from_bool(true));
                let mut value = exact.clone();
                if size(terms.range(term).floats()) > 9e15 {
                    let is_small = and([&exact.le(self.real(9e15)), &exact.ge(self.real(-9e15))]);
                    value = self.round(terms, term, exact.clone().into(), &always);
                    self.z3.assert(is_small.implies(value.eq(&exact)));
                }
                (always.not(), value)
            }
            Node::Binary(
                op @ (Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide),
                a,
                b,
            ) if [a, b].iter().all(|&it| size(terms.range(it).floats()) <= TAME)
                && (op != Binary::Divide || factor(terms, b).is_some()) =>
            {
                // What stands for a NaN here is the result for what stands for its operands.
                let (left, right) = (self.float(terms, a), self.float(terms, b));
                let always = Bool::from_bool(true);
                let exact = self.exactly(terms, term, op, [a, b], &always);
                (or([&left.is_nan, &right.is_nan]), self.round(terms, term, exact, &always))
            }
            Node::Unary(_, a) => return self.arithmetic(terms, term, a, a),
            Node::Binary(_, a, b) | Node::Libm(_, a, b) => {
                return self.arithmetic(terms, term, a, b);
            }
        };
        Float { is_nan, value, is_f32: false }
    }

    fn arithmetic(&mut self, terms: &Terms, term: Term, a: Term, b: Term) -> Float {
        let (left, right) = (self.float(terms, a), self.float(terms, b));
        let (x, y, result) = (&left.value, &right.value, self.any_float(terms, term));
        let mut applies = and([&self.is_tame(terms, a), &self.is_tame(terms, b)]);
        if !matches!(terms[term], Node::Libm(..)) {
            self.z3.assert(or([&left.is_nan, &right.is_nan]).implies(&result.is_nan));
        }
        let exact: Exact = match (&terms[term], factor(terms, b)) {
            (&Node::Binary(op @ (Binary::Add | Binary::Subtract | Binary::Multiply), ..), _)
            | (&Node::Binary(op @ Binary::Divide, ..), Some(_)) => {
                self.exactly(terms, term, op, [a, b], &applies)
            }
            (Node::Unary(Unary::RoundToF32, _), _) => x.clone().into(),
            (Node::Unary(Unary::Floor, _), _) => {
                let is_floor = result.value.eq(x.to_int().to_real());
                self.z3.assert(applies.implies(and([&is_floor, &result.is_nan.not()])));
                return result;
            }
            (Node::Binary(Binary::Divide, ..), None) => {
                applies = and([&applies, &magnitude(y).ge(self.real(1.0 / TAME))]);
                let quotient = Factor::near(terms.range(term).floats());
                let product = self.product(&quotient, &Factor::of(&right, terms, b));
                self.z3.assert(applies.implies(product.eq(x)));
                self.note_opaque(terms, term, [a, b], &quotient.value, &applies);
                quotient.value.into()
            }
            (Node::Unary(Unary::Sqrt, _), _) => {
                let is_negative = x.lt(self.real(0.0));
                self.z3.assert(is_negative.implies(&result.is_nan));
                applies = and([&applies, &is_negative.not()]);
                let root = self.root(terms, term, x, &applies);
                self.note_opaque(terms, term, [a, b], &root, &applies);
                root.into()
            }
            (&Node::Libm(function, ..), _) => {
                self.library(terms, term, function, [a, b], &result, &applies);
                return result;
            }
            _ => return result,
        };
        let rounded = self.round(terms, term, exact, &applies);
        self.z3.assert(applies.implies(and([&result.is_nan.not(), &result.value.eq(rounded)])));
        result
    }

    /// A sum, a difference, a product or a quotient by a constant, where that `applies`.
    fn exactly(
        &mut self,
        terms: &Terms,
        term: Term,
        op: Binary,
        [a, b]: [Term; 2],
        applies: &Bool,
    ) -> Exact {
        let (x, y) = (self.float(terms, a).value, self.float(terms, b).value);
        match (op, factor(terms, b).map(ratio)) {
            (Binary::Add, _) => (x + y).into(),
            (Binary::Subtract, _) => (x - y).into(),
            (_, Some(by)) => {
                let by = if op == Binary::Divide { by.recip() } else { by };
                Exact { value: &x * numeral(&by), simple: x * numeral(&simpler(&by)) }
            }
            (_, None) => {
                let product = self.multiply(terms, a, b, applies);
                self.note_opaque(terms, term, [a, b], &product, applies);
                product.into()
            }
        }
    }

    /// The exact square root that `term` is near.
    fn root(&mut self, terms: &Terms, term: Term, square: &Real, applies: &Bool) -> Real {
        let root = Factor::near(terms.range(term).floats());
        let facts = [&self.square(&root).eq(square), &root.value.ge(self.real(0.0))];
        self.z3.assert(applies.implies(and(facts)));
        root.value
    }

    fn library(
        &mut self,
        terms: &Terms,
        term: Term,
        function: Libm,
        operands: [Term; 2],
        result: &Float,
        applies: &Bool,
    ) {
        self.note_opaque(
            terms,
            term,
            operands,
            &result.value,
            &and([applies, &result.is_nan.not()]),
        );
        use Libm::{Atan, Atan2, Cos, Exp, Hypot, Sin, Tan};
        if matches!(function, Sin | Cos | Tan | Atan | Atan2 | Exp | Hypot) {
            self.z3.assert(applies.implies(result.is_nan.not()));
        }
        if function == Libm::Hypot {
            let [x, y] = operands.map(|operand| self.square_of(terms, operand));
            let root = self.root(terms, term, &(x + y), applies);
            let error = &root * self.real(4.0 * f64::EPSILON) + self.real(1.0 / TAME);
            let is_near = [&result.value.le(&root + &error), &result.value.ge(&root - &error)];
            self.z3.assert(applies.implies(and(is_near)));
        }
    }

    pub(super) fn compare_floats(&mut self, terms: &Terms, op: Binary, a: Term, b: Term) -> Bool {
        let (x, y) = (self.float(terms, a), self.float(terms, b));
        let is_rounded = |term| match terms[term] {
            Node::Binary(op, ..) => !matches!(op, Binary::Min | Binary::Max),
            Node::Unary(op, _) => matches!(op, Unary::Sqrt | Unary::RoundToF32),
            ref node => matches!(node, Node::Libm(..)),
        };
        if a != b && (is_rounded(a) || is_rounded(b)) {
            self.comparisons.push([x.value.clone(), y.value.clone()]);
        }
        let test = match op {
            Binary::Less => x.value.lt(&y.value),
            Binary::LessEqual => x.value.le(&y.value),
            Binary::Equal => x.value.eq(&y.value),
            _ => x.value.ne(&y.value),
        };
        and([&x.is_nan.not(), &y.is_nan.not(), &test])
    }
}

//! A rounded result lies within its relative and absolute error, may overflow, and is monotone:
//! it never passes a float that the exact result does not pass.

use wai_ir::{Binary, Libm, Unary};
use z3::ast::{Bool, Real};

use super::float::{Float, magnitude};
use super::{Encoder, MODERATE, Precision, and, or};
use crate::term::{Floats, Node, Term};

/// A result is tied to at most this many earlier ones of its kind.
const MAX_ALIKE: usize = 12;
/// Far more than an underflow loses, since very long numerals slow the solver down.
pub(super) const UNDERFLOW: f64 = 1.0 / (1u128 << 100) as f64;

#[derive(Clone)]
pub(super) struct Rounded {
    pub exact: Real,
    /// Whether the operands are finite, so that the result is `exact` rounded.
    applies: Bool,
    is_f32: bool,
}

/// What gave a result. Only results of the same operation are tied to each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    Unary(Unary),
    Binary(Binary),
    /// This and the rest are known only roughly.
    RoughBinary(Binary),
    Libm(Libm),
    SquareRoot,
}

impl Encoder<'_> {
    /// Records `term`, and gives the latest results of the same operation with the same constant.
    pub(super) fn earlier(
        &mut self,
        operation: Operation,
        constant: Option<Term>,
        term: Term,
    ) -> Vec<Term> {
        let alike = self.alike.entry((operation, constant)).or_default();
        let earlier = alike.iter().rev().take(MAX_ALIKE).copied().collect();
        alike.push(term);
        earlier
    }

    /// A float that is `exact` rounded, where that `applies`.
    pub(super) fn round(&mut self, term: Term, exact: &Real, applies: &Bool, is_f32: bool) -> Real {
        let result = self.fresh_float(term).value;
        if self.precision == Precision::Ideal {
            self.facts.push(applies.implies(result.eq(exact)));
            return result;
        }
        let is_sum = matches!(self.terms[term], Node::Binary(Binary::Add | Binary::Subtract, ..));
        let (relative, least, largest) = match is_f32 {
            true => (f32::EPSILON.into(), UNDERFLOW, f32::MAX.into()),
            false => (f64::EPSILON, if is_sum { 0.0 } else { UNDERFLOW }, f64::MAX),
        };
        self.has_rounding = true;
        let range = self.range(term).floats();
        let (size, is_coarse) = (range.high.max(-range.low), self.precision == Precision::Coarse);
        let error = if is_coarse && size < MODERATE {
            self.real(((size as u64 + 1).next_power_of_two() as f64) * relative)
        } else {
            magnitude(exact) * self.real(relative / 2.0) + self.real(least)
        };
        let is_close = and([&result.le(exact + &error), &result.ge(exact - &error)]);
        if -largest < range.low && range.high < largest {
            self.facts.push(applies.implies(is_close));
        } else {
            let (above, below) = (exact.gt(self.real(largest)), exact.lt(self.real(-largest)));
            let is_beyond =
                above.ite(&result.ge(self.real(largest)), &result.le(self.real(-largest)));
            let is_finite = self.lies_in(&result, Floats::between(-largest, largest));
            let overflows = or([&above, &below]);
            self.facts
                .push(applies.implies(overflows.ite(&is_beyond, &and([&is_close, &is_finite]))));
        }
        if is_coarse {
            return result;
        }
        self.rounded
            .insert(term, Rounded { exact: exact.clone(), applies: applies.clone(), is_f32 });

        let (operation, constant) = match self.terms[term] {
            Node::Binary(op, a, b) => (
                Operation::Binary(op),
                [b, a].into_iter().find(|&it| self.terms.constant(it).is_some()),
            ),
            Node::Unary(op, _) => (Operation::Unary(op), None),
            _ => return result,
        };
        for other in self.earlier(operation, constant, term) {
            self.relate(term, &result, other);
        }
        result
    }

    /// Rounding keeps `term` on its side of a float, which is `exact` rounded where that `applies`.
    pub(super) fn keep_order(
        &mut self,
        term: Term,
        value: &Real,
        float: &Real,
        exact: &Real,
        applies: &Bool,
    ) {
        let Some(mine) = self.rounded.get(&term) else { return };
        let below = mine.exact.le(exact).implies(value.le(float));
        let above = mine.exact.ge(exact).implies(value.ge(float));
        self.facts.push(and([&mine.applies, applies]).implies(and([&below, &above])));
    }

    fn relate(&mut self, term: Term, value: &Real, other: Term) {
        let Some(is_f32) = self.rounded.get(&term).map(|it| it.is_f32) else { return };
        let Float { is_nan, value: float } = self.float(other);
        if !is_f32 || self.range(other).floats().is_f32 {
            self.keep_order(term, value, &float, &float, &is_nan.not());
        }
        if let Some(theirs) = self.rounded.get(&other).filter(|it| it.is_f32 == is_f32).cloned() {
            self.keep_order(term, value, &float, &theirs.exact, &theirs.applies);
        }
    }

    /// Relates the rounded results that `term` may be a copy of to `other`.
    pub(super) fn relate_through(&mut self, term: Term, other: Term, depth: u32) {
        match self.terms[term] {
            Node::Select(_, a, b) | Node::Binary(Binary::Min | Binary::Max, a, b) if depth > 0 => {
                [a, b].into_iter().for_each(|arm| self.relate_through(arm, other, depth - 1));
            }
            Node::Unary(Unary::Abs | Unary::Negate, a)
                if self.rounded.get(&a).is_some_and(|it| !it.is_f32) =>
            {
                let (value, Float { is_nan, value: float }) =
                    (self.float(a).value, self.float(other));
                for float in [-&float, float] {
                    self.keep_order(a, &value, &float, &float, &is_nan.not());
                }
            }
            _ => self.relate(term, &self.float(term).value, other),
        }
    }
}

//! Terms as Z3 formulas that allow all that the machine can do, and perhaps more.

mod float;
pub(crate) mod horn;
mod rounding;

use rustc_hash::FxHashMap;
use wai_ir::{Binary, Ty, Unary};
use z3::ast::{Bool, Dynamic, Int, Real};

use self::float::Float;
use self::rounding::Rounded;
use crate::term::{Assignment, Node, Range, Term, Terms};

const MODERATE: f64 = 1e6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precision {
    /// As `Linear`, but a rounded result is known only to be near, which is much quicker.
    Coarse,
    /// A product of two unknowns is known only by its sign and its bounds.
    Linear,
    Polynomial,
    /// No rounding, moderate numbers and comparisons that are not close. It proves nothing, but
    /// its models tend to survive in floats.
    Ideal,
}

#[derive(Clone)]
enum Encoded {
    Bool(Bool),
    Int(Int),
    Float(Float),
}

pub(crate) struct Encoder<'t> {
    terms: &'t Terms,
    precision: Precision,
    ranges: FxHashMap<Term, Range>,
    encoded: FxHashMap<Term, Encoded>,
    rounded: FxHashMap<Term, Rounded>,
    /// Earlier terms that may be the same operation on the same values.
    alike: FxHashMap<(rounding::Operation, Option<Term>), Vec<Term>>,
    /// What is true of the variables that stand for results, whatever the operands.
    pub facts: Vec<Bool>,
    pub variables: Vec<Dynamic>,
    /// Results that are known only roughly, and whether a higher precision would help.
    pub rough: Vec<Term>,
    pub is_nonlinear: bool,
    pub has_rounding: bool,
    numerals: FxHashMap<u64, Real>,
    largest: Real,
}

fn and<const N: usize>(all: [&Bool; N]) -> Bool {
    Bool::and(&all)
}

fn or<const N: usize>(all: [&Bool; N]) -> Bool {
    Bool::or(&all)
}

impl<'t> Encoder<'t> {
    /// `cone` has operands first. The encoding is right wherever the conditions hold.
    pub fn new(
        terms: &'t Terms,
        cone: &[Term],
        conditions: &[Term],
        precision: Precision,
    ) -> Encoder<'t> {
        let mut encoder = Encoder {
            terms,
            precision,
            ranges: terms.ranges_where(
                conditions,
                cone,
                if precision == Precision::Ideal { MODERATE } else { f64::INFINITY },
            ),
            encoded: FxHashMap::default(),
            rounded: FxHashMap::default(),
            alike: FxHashMap::default(),
            facts: Vec::new(),
            variables: Vec::new(),
            rough: Vec::new(),
            is_nonlinear: false,
            has_rounding: false,
            numerals: FxHashMap::default(),
            largest: Real::new_const("largest"),
        };
        let large = encoder.real(float::LARGE);
        encoder.facts = vec![encoder.largest.gt(large)];
        encoder.variables.push(encoder.largest.clone().into());
        for &term in cone {
            let encoded = match terms.ty(term) {
                Ty::Bool => Encoded::Bool(encoder.encode_bool(term)),
                Ty::Int => Encoded::Int(encoder.encode_int(term)),
                Ty::Float => Encoded::Float(encoder.encode_float(term)),
            };
            encoder.encoded.insert(term, encoded);
        }
        encoder
    }

    fn range(&self, term: Term) -> Range {
        self.ranges[&term]
    }

    pub fn bool(&self, term: Term) -> Bool {
        match &self.encoded[&term] {
            Encoded::Bool(bool) => bool.clone(),
            _ => unreachable!("terms are well typed"),
        }
    }

    fn int(&self, term: Term) -> Int {
        match &self.encoded[&term] {
            Encoded::Int(int) => int.clone(),
            _ => unreachable!("terms are well typed"),
        }
    }

    fn float(&self, term: Term) -> Float {
        match &self.encoded[&term] {
            Encoded::Float(float) => float.clone(),
            _ => unreachable!("terms are well typed"),
        }
    }

    /// The solver's terms that make it up.
    fn parts(&self, term: Term) -> Vec<Dynamic> {
        match self.encoded[&term].clone() {
            Encoded::Bool(bool) => vec![bool.into()],
            Encoded::Int(int) => vec![int.into()],
            Encoded::Float(float) => vec![float.is_nan.into(), float.value.into()],
        }
    }

    /// The nearest values that the machine can hold.
    pub fn assignment(&self, model: &z3::Model, vars: &[Term]) -> Assignment {
        let bits = |var: Term| match &self.encoded[&var] {
            Encoded::Bool(bool) => Some(model.eval(bool, false)?.as_bool()?.into()),
            Encoded::Int(int) => Some(model.eval(int, false)?.as_i64()? as u64),
            Encoded::Float(float) => {
                let value = self.read(float, model);
                let is_f32 = self.range(var).floats().is_f32;
                Some(if is_f32 { (value as f32).into() } else { value }.to_bits())
            }
        };
        vars.iter()
            .map(|&var| (var, bits(var).unwrap_or(self.terms.value(var, &Assignment::default()))))
            .collect()
    }

    fn fresh_bool(&mut self) -> Bool {
        let bool = Bool::fresh_const("b");
        self.variables.push(bool.clone().into());
        bool
    }

    fn fresh_int(&mut self, term: Term) -> Int {
        let (int, (low, high)) = (Int::fresh_const("i"), self.range(term).ints());
        self.facts.extend([int.ge(Int::from_i64(low as i64)), int.le(Int::from_i64(high as i64))]);
        self.variables.push(int.clone().into());
        int
    }

    fn encode_bool(&mut self, term: Term) -> Bool {
        match self.terms[term] {
            Node::Const(bit) => Bool::from_bool(bit != 0),
            Node::Unary(_, a) => self.bool(a).not(),
            Node::Select(condition, a, b) => self.bool(condition).ite(&self.bool(a), &self.bool(b)),
            Node::Binary(op, a, b) => match (self.terms.ty(a), op) {
                (Ty::Bool, Binary::And) => and([&self.bool(a), &self.bool(b)]),
                (Ty::Bool, Binary::Or) => or([&self.bool(a), &self.bool(b)]),
                (Ty::Bool, Binary::Equal) => self.bool(a).iff(self.bool(b)),
                (Ty::Bool, Binary::Xor | Binary::NotEqual) => self.bool(a).xor(self.bool(b)),
                (Ty::Int, _) => self.test(op, a, b),
                (Ty::Float, _) => self.compare(op, a, b),
                _ => self.fresh_bool(),
            },
            _ => self.fresh_bool(),
        }
    }

    fn test(&mut self, op: Binary, a: Term, b: Term) -> Bool {
        let (x, y) = (self.int(a), self.int(b));
        match op {
            Binary::LessEqual => x.le(&y),
            Binary::Equal => x.eq(&y),
            Binary::Below => x.lt(&y).xor(x.lt(0).xor(y.lt(0))),
            _ => match self.unwrapped(op, a, b) {
                Some(exact) => or([&exact.lt(i64::MIN), &exact.gt(i64::MAX)]),
                None => self.fresh_bool(),
            },
        }
    }

    fn unwrapped(&mut self, op: Binary, a: Term, b: Term) -> Option<Int> {
        let operands = [self.int(a), self.int(b)];
        match op {
            Binary::Add | Binary::AddOverflows => Some(Int::add(&operands)),
            Binary::Subtract | Binary::SubtractOverflows => Some(Int::sub(&operands)),
            _ => self.can_follow(b).then(|| Int::mul(&operands)),
        }
    }

    /// Whether a product with this factor is encoded exactly.
    fn can_follow(&mut self, factor: Term) -> bool {
        let is_linear = self.terms.constant(factor).is_some();
        self.is_nonlinear |= !is_linear;
        is_linear || !matches!(self.precision, Precision::Coarse | Precision::Linear)
    }

    fn encode_int(&mut self, term: Term) -> Int {
        let [zero, one] = [0, 1].map(Int::from_i64);
        match self.terms[term] {
            Node::Const(bits) => Int::from_i64(bits as i64),
            Node::Select(condition, a, b) => self.bool(condition).ite(&self.int(a), &self.int(b)),
            Node::Bits(ref bits) => {
                let weighed = bits
                    .iter()
                    .enumerate()
                    .map(|(index, &bit)| self.bool(bit).ite(&Int::from_i64(1 << index), &zero));
                Int::add(&weighed.collect::<Vec<_>>())
            }
            Node::Unary(Unary::FloatToInt, a) => {
                let (result, Float { is_nan, value }) = (self.fresh_int(term), self.float(a));
                let (floor, ceiling) = (value.to_int(), value.unary_minus().to_int().unary_minus());
                let exact = is_nan.ite(&zero, &floor.ge(0).ite(&floor, &ceiling));
                let saturated = exact.gt(i64::MAX).ite(&Int::from_i64(i64::MAX), &exact);
                self.facts
                    .push(result.eq(exact.lt(i64::MIN).ite(&Int::from_i64(i64::MIN), &saturated)));
                result
            }
            Node::Binary(op, a, b) => {
                let (x, y) = (self.int(a), self.int(b));
                let constant = self.terms.constant(b).map(|bits| bits as i64);
                let is_natural = self.range(a).ints().0 >= 0;
                match (op, constant) {
                    (Binary::Add | Binary::Subtract | Binary::Multiply, _) => {
                        self.wrapping(term, op, a, b)
                    }
                    (Binary::Min, _) => x.le(&y).ite(&x, &y),
                    (Binary::Max, _) => x.le(&y).ite(&y, &x),
                    (Binary::Divide, _) if self.can_follow(b) => {
                        x.ge(0).ite(&x.div(&y), &-(-&x).div(&y))
                    }
                    (Binary::Remainder, _) if self.can_follow(b) => {
                        x.ge(0).ite(&x.modulo(&y), &-(-&x).modulo(&y))
                    }
                    (Binary::And, Some(mask @ 0..=i64::MAX))
                        if (mask as u64 + 1).is_power_of_two() =>
                    {
                        x.modulo(Int::from_u64(mask as u64 + 1))
                    }
                    (Binary::And, Some(mask @ -0xffff_ffff..0))
                        if mask.unsigned_abs().is_power_of_two() =>
                    {
                        &x - x.modulo(-mask)
                    }
                    (Binary::Or, Some(1)) => &x - x.modulo(2) + one,
                    (Binary::ShiftRightSigned, Some(count @ 0..63)) => x.div(1i64 << count),
                    (Binary::ShiftRight, Some(count @ 0..63)) if is_natural => x.div(1i64 << count),
                    (Binary::ShiftRight, _) if let Some(word) = self.terms.constant(a) => (0..64)
                        .fold(zero, |rest, count| {
                            y.eq(count).ite(&Int::from_i64((word >> count) as i64), &rest)
                        }),
                    _ => self.fresh_int(term),
                }
            }
            _ => self.fresh_int(term),
        }
    }

    fn wrapping(&mut self, term: Term, op: Binary, a: Term, b: Term) -> Int {
        let Some(exact) = self.unwrapped(op, a, b) else { return self.fresh_int(term) };
        let bounds = Range::unwrapped(op, self.range(a), self.range(b));
        let (low, high) = bounds.unwrap_or((i128::MIN, i128::MAX));
        let (mut result, turn) = (exact.clone(), Int::from_u64(u64::MAX) + 1);
        let wrapped = (op == Binary::Multiply).then(|| self.fresh_int(term));
        if high > i64::MAX.into() {
            result = exact.gt(i64::MAX).ite(&wrapped.clone().unwrap_or(&exact - &turn), &result);
        }
        if low < i64::MIN.into() {
            result = exact.lt(i64::MIN).ite(&wrapped.unwrap_or(&exact + &turn), &result);
        }
        result
    }
}

//! Floats as reals with a flag for NaN. Infinity is twice the largest float, so comparisons
//! need no case for it. The largest float is a variable, since its 309 digits stall the solver.

use num_rational::BigRational;
use wai_ir::{Binary, Libm, Unary};
use z3::ast::{Bool, Real};

use super::rounding::{Operation, UNDERFLOW};
use super::{Encoder, Precision, and, or};
use crate::term::{Floats, Node, Range, Term};

/// No less is known of the largest float.
pub(super) const LARGE: f64 = (1u128 << 80) as f64;
const CLEARANCE: f64 = 1.0 / 1024.0;

#[derive(Clone)]
pub(super) struct Float {
    pub is_nan: Bool,
    pub value: Real,
}

pub(super) fn magnitude(value: &Real) -> Real {
    let negated = value.unary_minus();
    value.ge(&negated).ite(value, &negated)
}

impl Encoder<'_> {
    pub(super) fn real(&mut self, value: f64) -> Real {
        if let Some(numeral) = self.numerals.get(&value.to_bits()) {
            return numeral.clone();
        }
        let numeral = match BigRational::from_float(value) {
            _ if value <= -f64::MAX => -self.real(-value),
            None => &self.largest + &self.largest,
            _ if value == f64::MAX => self.largest.clone(),
            Some(ratio) => {
                Real::from_rational_str(&ratio.numer().to_string(), &ratio.denom().to_string())
                    .unwrap_or_else(|| unreachable!("these are integers"))
            }
        };
        if (LARGE..f64::MAX).contains(&value.abs()) {
            self.facts.push(magnitude(&numeral).lt(&self.largest));
        }
        self.numerals.insert(value.to_bits(), numeral.clone());
        numeral
    }

    /// The float that a model means.
    pub(super) fn read(&self, float: &Float, model: &z3::Model) -> f64 {
        let is = |test: &Bool| model.eval(test, true).and_then(|it| it.as_bool()) == Some(true);
        let number = |real: &Real| {
            let digits = model.eval(real, true).map(|value| value.approx(340));
            digits.and_then(|digits| digits.trim_end_matches('?').parse().ok()).unwrap_or(0f64)
        };
        match number(&float.value) {
            _ if is(&float.is_nan) => f64::NAN,
            value if value.abs() < LARGE / 16.0 => value,
            value if is(&magnitude(&float.value).gt(&self.largest)) => value * f64::INFINITY,
            value => match value / number(&self.largest) {
                share if share.abs() >= 0.25 => share * f64::MAX,
                _ => value,
            },
        }
    }

    fn is_infinite(&mut self, term: Term) -> Bool {
        let (range, value) = (self.range(term).floats(), self.float(term).value);
        let ends = [range.low, range.high].into_iter().filter(|end| end.is_infinite());
        ends.fold(Bool::from_bool(false), |any, end| or([&any, &value.eq(self.real(end))]))
    }

    fn is_finite(&mut self, term: Term) -> Bool {
        or([&self.float(term).is_nan, &self.is_infinite(term)]).not()
    }

    fn fresh_real(&mut self) -> Real {
        let real = Real::fresh_const("r");
        self.variables.push(real.clone().into());
        real
    }

    pub(super) fn lies_in(&mut self, value: &Real, range: Floats) -> Bool {
        and([&value.ge(self.real(range.low)), &value.le(self.real(range.high))])
    }

    /// Any float in the term's range.
    pub(super) fn fresh_float(&mut self, term: Term) -> Float {
        let (range, value) = (self.range(term).floats(), self.fresh_real());
        let largest = if range.is_f32 { f32::MAX.into() } else { f64::MAX };
        let finite = Floats::between(range.low.max(-largest), range.high.min(largest));
        let mut cases = vec![self.lies_in(&value, finite)];
        let ends = [range.low, range.high].into_iter().filter(|end| end.is_infinite());
        cases.extend(ends.map(|end| value.eq(self.real(end))));
        self.facts.push(Bool::or(&cases));
        let is_nan = if range.may_be_nan { self.fresh_bool() } else { Bool::from_bool(false) };
        Float { is_nan, value }
    }

    pub(super) fn encode_float(&mut self, term: Term) -> Float {
        let range = self.range(term).floats();
        match self.terms[term] {
            Node::Const(_) => {
                Float { is_nan: Bool::from_bool(range.may_be_nan), value: self.real(range.low) }
            }
            Node::Select(condition, a, b) => {
                let (condition, a, b) = (self.bool(condition), self.float(a), self.float(b));
                Float {
                    is_nan: condition.ite(&a.is_nan, &b.is_nan),
                    value: condition.ite(&a.value, &b.value),
                }
            }
            Node::Unary(op, a) => self.unary(term, op, a),
            Node::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
                let (a, b) = (self.float(a), self.float(b));
                let is_first =
                    if op == Binary::Min { a.value.le(&b.value) } else { a.value.ge(&b.value) };
                Float {
                    is_nan: or([&a.is_nan, &b.is_nan]),
                    value: is_first.ite(&a.value, &b.value),
                }
            }
            Node::Binary(op @ (Binary::Add | Binary::Subtract), a, b) => self.sum(term, op, a, b),
            Node::Binary(op, a, b) => self.product(term, op, a, b),
            Node::Libm(function, a, b) => self.libm(term, function, a, b),
            Node::Var(..) | Node::Bits(_) => self.fresh_float(term),
        }
    }

    fn unary(&mut self, term: Term, op: Unary, a: Term) -> Float {
        if op == Unary::IntToFloat {
            let (exact, (low, high)) = (self.int(a).to_real(), self.range(a).ints());
            if low.abs().max(high.abs()) <= 1 << 53 {
                return Float { is_nan: Bool::from_bool(false), value: exact };
            }
            let result = self.round(term, &exact, &Bool::from_bool(true), false);
            let is_small = self.lies_in(&exact, Floats::between(-9e15, 9e15));
            self.facts.push(is_small.implies(result.eq(&exact)));
            return Float { is_nan: Bool::from_bool(false), value: result };
        }
        let (Float { mut is_nan, value: x }, is_finite) = (self.float(a), self.is_finite(a));
        let value = match op {
            Unary::Negate => x.unary_minus(),
            Unary::Abs => magnitude(&x),
            Unary::Floor => is_finite.ite(&x.to_int().to_real(), &x),
            Unary::RoundToF32 => is_finite.ite(&self.round(term, &x, &is_finite, true), &x),
            _ => {
                let (root, zero, one) = (self.fresh_real(), self.real(0.0), self.real(1.0));
                let applies = and([&is_finite, &x.ge(&zero)]);
                let mut facts = vec![root.ge(&zero), root.eq(&zero).iff(x.eq(&zero))];
                facts.push(x.ge(&one).ite(
                    &and([&root.ge(&one), &root.le(&x)]),
                    &and([&root.le(&one), &root.ge(&x)]),
                ));
                if self.can_follow(a) {
                    facts.push((&root * &root).eq(&x));
                }
                self.facts.push(applies.implies(Bool::and(&facts)));
                is_nan = or([&is_nan, &x.lt(&zero)]);
                self.tie_rough(term, a, a, &root);
                applies.ite(&self.round(term, &root, &applies, false), &x)
            }
        };
        Float { is_nan, value }
    }

    fn sum(&mut self, term: Term, op: Binary, a: Term, b: Term) -> Float {
        let (left, right) = (self.float(a), self.float(b));
        let (x, y) = (left.value, if op == Binary::Add { right.value } else { -right.value });
        let [x_infinite, y_infinite] = [a, b].map(|side| self.is_infinite(side));
        let is_nan = or([&left.is_nan, &right.is_nan, &and([&x_infinite, &y_infinite, &x.ne(&y)])]);
        let applies = and([&self.is_finite(a), &self.is_finite(b)]);
        let result = self.round(term, &(&x + &y), &applies, false);
        self.facts.extend(
            [
                x_infinite.implies(result.eq(&x)),
                and([&y_infinite, &x_infinite.not()]).implies(result.eq(&y)),
            ]
            .map(|fact| is_nan.not().implies(fact)),
        );
        [x, y].iter().for_each(|operand| {
            self.keep_order(term, &result, operand, operand, &Bool::from_bool(true))
        });
        Float { is_nan, value: result }
    }

    fn product(&mut self, term: Term, op: Binary, a: Term, b: Term) -> Float {
        let (left, right, zero) = (self.float(a), self.float(b), self.real(0.0));
        let (x, y, is_product) = (left.value, right.value, op == Binary::Multiply);
        let [x_infinite, y_infinite] = [a, b].map(|side| self.is_infinite(side));
        let (x_zero, y_zero) = (x.eq(&zero), y.eq(&zero));
        let is_void = match is_product {
            true => or([&and([&x_infinite, &y_zero]), &and([&x_zero, &y_infinite])]),
            false => or([&and([&x_infinite, &y_infinite]), &and([&x_zero, &y_zero])]),
        };
        let is_nan = or([&left.is_nan, &right.is_nan, &is_void]);
        let range = self.range(term).floats();
        if range.low == range.high {
            return Float { is_nan, value: self.real(range.low) };
        }
        let mut applies = and([&self.is_finite(a), &self.is_finite(b)]);
        if !is_product {
            applies = and([&applies, &y_zero.not()]);
        }
        let is_positive = x.gt(&zero).iff(y.gt(&zero));
        let exact = if self.terms.constant(b).is_some_and(|bits| f64::from_bits(bits) != 0.0) {
            if is_product { &x * &y } else { &x / &y }
        } else {
            let (exact, one) = (self.fresh_real(), self.real(1.0));
            let is_zero = or([&x_zero, &y_zero]);
            let mut facts = vec![
                is_zero.ite(&exact.eq(&zero), &is_positive.ite(&exact.gt(&zero), &exact.lt(&zero))),
            ];
            let [size, x_size, y_size] = [&exact, &x, &y].map(magnitude);
            let scalings = match is_product {
                true => [(y_size.clone(), one.clone(), x_size.clone()), (x_size, one, y_size)],
                false => [(one.clone(), y_size.clone(), x_size.clone()), (x_size, y_size, one)],
            };
            for (factor, unit, scaled) in scalings {
                facts.extend([
                    factor.le(&unit).implies(size.le(&scaled)),
                    factor.ge(&unit).implies(size.ge(&scaled)),
                ]);
            }
            if self.can_follow(term) {
                facts.push(if is_product { exact.eq(&x * &y) } else { x.eq(&exact * &y) });
            }
            self.facts.push(applies.implies(Bool::and(&facts)));
            self.tie_rough(term, a, b, &exact);
            exact
        };
        let result = self.round(term, &exact, &applies, false);
        let [up, down] = [f64::INFINITY, f64::NEG_INFINITY].map(|end| self.real(end));
        let signed = result.eq(is_positive.ite(&up, &down));
        // The sign of a zero divisor is not kept.
        let by_zero = or([&result.eq(&up), &result.eq(&down)]);
        let special = if is_product {
            signed
        } else {
            y_infinite.ite(&result.eq(&zero), &y_zero.ite(&by_zero, &signed))
        };
        self.facts.push(or([&applies, &is_nan, &special]));
        let mut neighbours = vec![zero, -&x, x];
        if self.terms.constant(b).is_none() {
            neighbours.extend([-&y, y]);
        }
        neighbours
            .iter()
            .for_each(|it| self.keep_order(term, &result, it, it, &Bool::from_bool(true)));
        // Scaling by a power of two is exact, short of overflow and underflow.
        let factor = self.terms.constant(b).map(|bits| f64::from_bits(bits).abs());
        if self.precision != Precision::Coarse
            && factor.is_some_and(|it| it.is_normal() && it.to_bits() << 12 == 0)
        {
            let grows = factor.is_some_and(|it| if is_product { it >= 1.0 } else { it <= 1.0 });
            let most = range.high.max(-range.low).clamp(UNDERFLOW, f64::MAX);
            let is_exact = self.lies_in(
                &magnitude(&exact),
                Floats::between(if grows { 0.0 } else { UNDERFLOW }, most),
            );
            self.facts.push(and([&applies, &is_exact]).implies(result.eq(&exact)));
        }
        Float { is_nan, value: result }
    }

    fn libm(&mut self, term: Term, function: Libm, a: Term, b: Term) -> Float {
        let (mut result, left, right) = (self.fresh_float(term), self.float(a), self.float(b));
        let (zero, is_unknown) = (self.real(0.0), or([&left.is_nan, &right.is_nan]));
        result.is_nan = match function {
            Libm::Sin | Libm::Cos | Libm::Tan => self.is_finite(a).not(),
            Libm::Exp | Libm::Atan | Libm::Atan2 => is_unknown,
            Libm::Asin | Libm::Acos => {
                or([&is_unknown, &magnitude(&left.value).gt(self.real(1.0))])
            }
            Libm::Pow => and([&or([&is_unknown, &left.value.lt(&zero)]), &result.is_nan]),
            Libm::Log => or([&is_unknown, &left.value.lt(&zero)]),
            Libm::Fmod => or([&is_unknown, &self.is_infinite(a), &right.value.eq(&zero)]),
            Libm::Hypot => and([&is_unknown, &result.is_nan]),
        };
        if function == Libm::Hypot {
            let [x, y] = [&left.value, &right.value].map(magnitude);
            let slack = self.real(1.0 + 4.0 * f64::EPSILON);
            let (r, most) = (&result.value, (&x + &y) * &slack);
            let is_small = most.le(self.real(f64::MAX));
            let mut facts = vec![r.ge(&x), r.ge(&y), is_small.implies(r.le(&most))];
            if self.can_follow(term) {
                let (squares, tiny) = (&x * &x + &y * &y, self.real(1e-300));
                let slack = if self.precision == Precision::Ideal {
                    self.real(1.0)
                } else {
                    &slack * &slack
                };
                let is_close = and([
                    &(r * r).le(&squares * &slack + &tiny),
                    &squares.le(r * r * &slack + &tiny),
                ]);
                facts.push(is_small.implies(is_close));
            }
            self.facts.push(or([&left.is_nan, &right.is_nan, &Bool::and(&facts)]));
        }
        self.tie_rough(term, a, b, &result.value);
        result
    }

    /// Notes a result that is known only roughly. Equal operands give equal results.
    fn tie_rough(&mut self, term: Term, a: Term, b: Term, value: &Real) {
        self.rough.push(term);
        let operation = match self.terms[term] {
            _ if self.precision == Precision::Coarse => return,
            // It tells the two zeros apart.
            Node::Libm(Libm::Atan2, ..) => return,
            Node::Libm(function, ..) => Operation::Libm(function),
            Node::Binary(op, ..) => Operation::RoughBinary(op),
            _ => Operation::SquareRoot,
        };
        for other in self.earlier(operation, None, term) {
            let mut operands = Vec::new();
            self.terms[other].for_each_operand(|operand| operands.push(self.float(operand)));
            let pairs = [a, b].into_iter().zip(operands).map(|(mine, theirs)| {
                let mine = self.float(mine);
                and([&mine.value.eq(&theirs.value), &mine.is_nan.not(), &theirs.is_nan.not()])
            });
            let theirs = self
                .rounded
                .get(&other)
                .map_or_else(|| self.float(other).value, |it| it.exact.clone());
            self.facts.push(Bool::and(&pairs.collect::<Vec<_>>()).implies(value.eq(theirs)));
        }
    }

    pub(super) fn compare(&mut self, op: Binary, a: Term, b: Term) -> Bool {
        let (x, y) = (self.float(a), self.float(b));
        if a == b {
            return x.is_nan.not();
        }
        self.relate_through(a, b, 3);
        self.relate_through(b, a, 3);
        let is_worked_out = |term| matches!(self.terms[term], Node::Binary(..) | Node::Unary(..));
        if self.precision == Precision::Ideal
            && matches!(op, Binary::Less | Binary::LessEqual)
            && (is_worked_out(a) || is_worked_out(b))
        {
            let is_apart = magnitude(&(&x.value - &y.value)).ge(self.real(CLEARANCE));
            let is_zero = and([&x.value.eq(self.real(0.0)), &y.value.eq(self.real(0.0))]);
            self.facts.push(or([&is_apart, &is_zero]));
        }
        let test = match op {
            Binary::Less => x.value.lt(&y.value),
            Binary::LessEqual => x.value.le(&y.value),
            Binary::Equal => x.value.eq(&y.value),
            _ => x.value.ne(&y.value),
        };
        and([&x.is_nan.not(), &y.is_nan.not(), &test])
    }

    /// Interval reasoning: for each rough result that the model has wrong, its bounds over the
    /// widest box around the model's operands that shows it.
    pub fn corrections(&mut self, model: &z3::Model) -> Vec<Bool> {
        let mut corrections = Vec::new();
        for term in self.rough.clone() {
            let (node, mut operands) = (&self.terms[term], Vec::new());
            node.for_each_operand(|operand| {
                operands.push((operand, self.read(&self.float(operand), model)))
            });
            let claimed = self.read(&self.float(term), model);
            if claimed.is_nan() || operands.iter().any(|(_, value)| value.is_nan()) {
                continue;
            }
            let boxed = |value: f64, level: i32| match level {
                _ if value.is_infinite() => Floats::between(value, value),
                0 if value >= 0.0 => Floats::between(0.0, f64::INFINITY),
                0 => Floats::between(f64::NEG_INFINITY, 0.0),
                1 if value > 0.0 => Floats::between(value / 2.0, f64::INFINITY),
                1 => Floats::between(f64::NEG_INFINITY, value / 2.0),
                _ => {
                    let radius = value.abs().max(1.0) * 2f64.powi(6 - level);
                    Floats::between(value - radius, value + radius)
                }
            };
            let bounds = |level| {
                let of = |term| {
                    operands
                        .iter()
                        .find(|it| it.0 == term)
                        .map_or(Floats::ANY, |it| boxed(it.1, level))
                };
                Range::of(node, wai_ir::Ty::Float, |operand| Range::Float(of(operand))).floats()
            };
            // A box that barely shows it would be followed by another next to it.
            let gap = |level| (bounds(level).low - claimed).max(claimed - bounds(level).high);
            let Some(level) =
                (0..60).find(|&level| gap(level) > 0.0 && gap(level) >= gap(59) / 2.0)
            else {
                continue;
            };
            let mut inside = vec![self.float(term).is_nan.not()];
            for &(operand, value) in &operands {
                let float = self.float(operand);
                inside
                    .extend([float.is_nan.not(), self.lies_in(&float.value, boxed(value, level))]);
            }
            let holds = self.lies_in(&self.float(term).value, bounds(level));
            corrections.push(Bool::and(&inside).implies(holds));
        }
        corrections
    }
}

//! Terms as formulas, with floats that do not round and integers that do not overflow.

use num_traits::{Signed, ToPrimitive, Zero};
use rustc_hash::{FxHashMap, FxHashSet};
use wai_ir::{Binary, Ty, Unary};

use super::logic::{Id, Logic, Node as Formula, Number, Sort, Sum, Value, number};
use crate::term::{Node, Role, Term, Terms};

/// A float this large stands for infinity: no value that varies ever reaches it.
const HUGE: f64 = 1e38;

#[derive(Clone, PartialEq)]
pub(super) struct Ideal {
    pub value: Value,
    /// False for all but floats.
    pub is_nan: Id,
}

pub(super) struct Reals {
    pub logic: Logic,
    done: FxHashMap<Term, Ideal>,
    /// The variables of the state that have been met, in that order.
    pub state: Vec<Term>,
    /// Variables for results that are not followed, and so may be anything.
    pub loose: FxHashSet<Id>,
    /// The choices of which some arm is infinite.
    infinite: FxHashSet<Id>,
    huge: Number,
}

/// The number that the float's shortest decimal form spells, as its author would have meant.
pub(super) fn decimal(float: f64) -> Number {
    let text = format!("{:e}", if float.abs() >= HUGE { 1e300f64.copysign(float) } else { float });
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
    let whole = digits.replace('.', "").parse().map_or_else(|_| Number::zero(), number);
    whole * number(10).pow(exponent.parse::<i32>().unwrap_or(0) - places)
}

fn exact(value: Value) -> Ideal {
    Ideal { value, is_nan: Id::FALSE }
}

impl Reals {
    pub fn new() -> Reals {
        let (done, state, loose, infinite) = Default::default();
        Reals { logic: Logic::new(), done, state, loose, infinite, huge: number(10).pow(100) }
    }

    /// Makes a variable of the term, which is never NaN.
    pub fn declare(&mut self, terms: &Terms, term: Term) -> Id {
        let var = self.logic.var(sort_of(terms.ty(term)));
        self.done.insert(term, exact(self.logic.value_of(var)));
        var
    }

    pub fn truth(&mut self, terms: &Terms, term: Term) -> Id {
        self.of(terms, term).value.truth()
    }

    pub fn sum(&mut self, terms: &Terms, term: Term) -> Sum {
        self.of(terms, term).value.number().clone()
    }

    pub fn of(&mut self, terms: &Terms, term: Term) -> Ideal {
        if let Some(known) = self.done.get(&term) {
            return known.clone();
        }
        let ideal = self.work_out(terms, term).unwrap_or_else(|| {
            let var = self.logic.var(sort_of(terms.ty(term)));
            let is_float = terms.ty(term) == Ty::Float;
            let is_nan = if is_float { self.logic.var(Sort::Bool) } else { Id::FALSE };
            match terms.role(term) {
                Some(Role::State) => self.state.push(term),
                _ => self.loose.extend([var].into_iter().chain(is_float.then_some(is_nan))),
            }
            Ideal { value: self.logic.value_of(var), is_nan }
        });
        self.done.entry(term).or_insert(ideal).clone()
    }

    pub fn may_be_infinite(&self, sum: &Sum) -> bool {
        sum.constant.abs() > self.huge || sum.parts.iter().any(|it| self.infinite.contains(&it.0))
    }

    fn work_out(&mut self, terms: &Terms, term: Term) -> Option<Ideal> {
        Some(match terms[term] {
            Node::Var(..) | Node::Libm(..) => return None,
            Node::Const(bits) => match terms.ty(term) {
                Ty::Bool => exact(Value::Truth(if bits == 0 { Id::FALSE } else { Id::TRUE })),
                Ty::Int => exact(Value::Number((bits as i64).into())),
                Ty::Float if f64::from_bits(bits).is_nan() => {
                    Ideal { value: Value::Number(0.into()), is_nan: Id::TRUE }
                }
                Ty::Float => exact(Value::Number(decimal(f64::from_bits(bits)).into())),
            },
            Node::Select(condition, a, b) => {
                let (condition, a, b) =
                    (self.truth(terms, condition), self.of(terms, a), self.of(terms, b));
                let value = match (&a.value, &b.value) {
                    _ if a.is_nan == Id::TRUE => b.value,
                    _ if b.is_nan == Id::TRUE => a.value,
                    (Value::Number(a), Value::Number(b)) => {
                        Value::Number(self.choice(condition, a, b))
                    }
                    (a, b) => self.logic.pick(condition, a, b),
                };
                Ideal { value, is_nan: self.logic.either(condition, a.is_nan, b.is_nan) }
            }
            Node::Bits(ref bits) if bits.len() < 63 => {
                let each = bits.iter().enumerate().map(|(at, &bit)| {
                    let is_set = self.truth(terms, bit);
                    self.logic.choice(is_set, &(1i64 << at).into(), &0.into())
                });
                exact(Value::Number(each.fold(Sum::default(), |total, bit| total.plus(&bit))))
            }
            Node::Bits(_) => return None,
            Node::Unary(op, a) => {
                let Ideal { value, is_nan } = self.of(terms, a);
                let is_nan = if terms.ty(term) == Ty::Float { is_nan } else { Id::FALSE };
                Ideal { value: self.unary(op, &value)?, is_nan }
            }
            // The test for an overflow asks whether two signs agree.
            Node::Binary(Binary::LessEqual, zero, signs)
                if let Node::Binary(Binary::Xor, a, b) = terms[signs]
                    && terms.constant(zero) == Some(0) =>
            {
                let [a, b] = [a, b].map(|side| {
                    let side = self.sum(terms, side);
                    self.logic.less(&side, &0.into())
                });
                exact(Value::Truth(self.connect(Binary::Equal, a, b)))
            }
            Node::Binary(op, a, b) => {
                let (x, y) = (self.of(terms, a), self.of(terms, b));
                let is_nan = self.logic.any([x.is_nan, y.is_nan]);
                match (&x.value, &y.value) {
                    (&Value::Truth(x), &Value::Truth(y)) => {
                        exact(Value::Truth(self.connect(op, x, y)))
                    }
                    (x, y) if op.is_test() => {
                        let holds = self.test(op, x.number(), y.number());
                        exact(Value::Truth(self.logic.and_not(holds, is_nan)))
                    }
                    (x, y) => {
                        let sum = self.arithmetic(op, terms.ty(a), x.number(), y.number())?;
                        Ideal { value: Value::Number(sum), is_nan }
                    }
                }
            }
        })
    }

    fn choice(&mut self, condition: Id, a: &Sum, b: &Sum) -> Sum {
        let sum = self.logic.choice(condition, a, b);
        if sum != *a && sum != *b && (self.may_be_infinite(a) || self.may_be_infinite(b)) {
            self.infinite.insert(sum.parts[0].0);
        }
        sum
    }

    fn unary(&mut self, op: Unary, value: &Value) -> Option<Value> {
        if let Value::Truth(truth) = *value {
            return Some(Value::Truth(self.logic.not(truth)));
        }
        let sum = value.number();
        Some(Value::Number(match op {
            Unary::IntToFloat | Unary::RoundToF32 => sum.clone(),
            Unary::Negate => sum.negated(),
            Unary::Floor => self.logic.floor(sum),
            Unary::FloatToInt => self.truncated(sum),
            Unary::Abs => {
                let is_low = self.at_most_zero(sum);
                self.choice(is_low, &sum.negated(), sum)
            }
            _ => return None,
        }))
    }

    fn truncated(&mut self, sum: &Sum) -> Sum {
        let (down, up) = (self.logic.floor(sum), self.logic.floor(&sum.negated()).negated());
        let is_low = self.at_most_zero(sum);
        self.logic.choice(is_low, &up, &down)
    }

    fn connect(&mut self, op: Binary, a: Id, b: Id) -> Id {
        match op {
            Binary::And => self.logic.all([a, b]),
            Binary::Or => self.logic.any([a, b]),
            _ => {
                let are_same = self.logic.same(&Value::Truth(a), &Value::Truth(b));
                if op == Binary::Equal { are_same } else { self.logic.not(are_same) }
            }
        }
    }

    fn at_most_zero(&mut self, sum: &Sum) -> Id {
        let infinite = sum.parts.iter().find(|part| self.infinite.contains(&part.0));
        if let Some((id, factor)) = infinite
            && let Formula::Choice(condition, a, b) = self.logic[*id].clone()
        {
            let rest = sum.minus(&Sum::from(*id).times(factor));
            let [a, b] = [a, b].map(|arm| self.at_most_zero(&rest.plus(&arm.times(factor))));
            return self.logic.either(condition, a, b);
        }
        match self.may_be_infinite(sum) {
            true => self.logic.at_most_zero(&sum.constant.clone().into()),
            false => self.logic.at_most_zero(sum),
        }
    }

    fn test(&mut self, op: Binary, a: &Sum, b: &Sum) -> Id {
        let [up, down] = [a.minus(b), b.minus(a)].map(|it| self.at_most_zero(&it));
        let (is_less, is_equal) = (self.logic.not(down), self.logic.all([up, down]));
        match op {
            Binary::LessEqual => up,
            Binary::Less => is_less,
            Binary::Equal => is_equal,
            Binary::NotEqual => self.logic.not(is_equal),
            Binary::Below => {
                let [a, b] = [a, b].map(|side| self.logic.less(side, &0.into()));
                let signs_differ = self.connect(Binary::Xor, a, b);
                self.connect(Binary::Xor, is_less, signs_differ)
            }
            _ => Id::FALSE,
        }
    }

    fn arithmetic(&mut self, op: Binary, ty: Ty, a: &Sum, b: &Sum) -> Option<Sum> {
        if let Some(sum) = self.on_bits(op, a, b) {
            return Some(sum);
        }
        let divisor = b.as_constant().filter(|it| !it.is_zero());
        let is = |int| b.as_constant() == Some(&number(int));
        let span = b.as_constant().and_then(|mask| mask.to_u64()?.checked_add(1));
        if let (Binary::And, Some(span @ 2..=64)) = (op, span.filter(|it| it.is_power_of_two())) {
            let span = number(span as i64);
            return Some(a.minus(&self.logic.floor(&a.times(&span.recip())).times(&span)));
        }
        let mut half = || self.logic.floor(&a.times(&number(2).recip()));
        Some(match op {
            // The gate does these to clocks, which count half nanoseconds.
            Binary::ShiftRightSigned if is(1) => half(),
            Binary::And if is(-2) => half().times(&number(2)),

            Binary::Or if is(1) => half().times(&number(2)).plus(&1.into()),
            Binary::Add => a.plus(b),
            Binary::Subtract => a.minus(b),
            Binary::Multiply => self.product(a, b)?,
            Binary::Divide if ty == Ty::Float => a.times(&divisor?.recip()),
            Binary::Divide => self.truncated(&a.times(&divisor?.recip())),
            Binary::Remainder => {
                a.minus(&self.truncated(&a.times(&divisor?.recip())).times(divisor?))
            }
            Binary::Min | Binary::Max => {
                let is_lower = self.at_most_zero(&a.minus(b));
                if op == Binary::Min {
                    self.choice(is_lower, a, b)
                } else {
                    self.choice(is_lower, b, a)
                }
            }
            _ => return None,
        })
    }

    /// The gate tests whether a value is in a list by shifting a constant word, and masking that.
    fn on_bits(&mut self, op: Binary, a: &Sum, b: &Sum) -> Option<Sum> {
        let whole = |sum: &Sum| sum.as_constant()?.to_i64();
        match (op, whole(a), whole(b)) {
            (Binary::ShiftRight, Some(word), None) => {
                let width = 64 - i64::from(word.leading_zeros());
                Some((0..width).rev().fold(0.into(), |rest, count| {
                    let is_it = self.logic.at_most(b, &count.into());
                    self.logic.choice(is_it, &((word as u64 >> count) as i64).into(), &rest)
                }))
            }
            (Binary::And, Some(word), Some(mask)) => Some((word & mask).into()),
            (Binary::And, None, Some(_)) => {
                let Formula::Choice(condition, p, q) = self.logic[a.parts.first()?.0].clone()
                else {
                    return None;
                };
                (*a == a.parts[0].0.into()).then_some(())?;
                let (p, q) = (self.on_bits(op, &p, b)?, self.on_bits(op, &q, b)?);
                Some(self.logic.choice(condition, &p, &q))
            }
            _ => None,
        }
    }

    /// A choice between constants, as the ratio of a `scale` often is, keeps a product linear.
    fn product(&mut self, a: &Sum, b: &Sum) -> Option<Sum> {
        for (one, other) in [(a, b), (b, a)] {
            if let ([(id, factor)], None) = (&one.parts[..], other.as_constant())
                && let Formula::Choice(condition, p, q) = self.logic[*id].clone()
                && p.as_constant().or(q.as_constant()).is_some()
            {
                let arms = [p, q].map(|arm| arm.times(factor).plus(&one.constant.clone().into()));
                let (p, q) = (self.product(&arms[0], other)?, self.product(&arms[1], other)?);
                return Some(self.choice(condition, &p, &q));
            }
        }
        let is_linear = a.as_constant().or(b.as_constant()).is_some();
        let is_finite = !self.may_be_infinite(a) && !self.may_be_infinite(b);
        (is_linear || is_finite).then(|| self.logic.product(a, b))
    }
}

fn sort_of(ty: Ty) -> Sort {
    match ty {
        Ty::Bool => Sort::Bool,
        Ty::Int => Sort::Int,
        Ty::Float => Sort::Real,
    }
}

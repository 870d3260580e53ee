//! Arithmetic and comparisons.

use wai_emit::{Emitter, Truth, Val};
use wai_ir::{Binary, Libm, Ty, Unary, Value};
use wai_program::{Arithmetic, Comparison, Math};

/// An ordered comparison is already false on a NaN, so each side of the truth is one test.
pub fn compare(e: &mut Emitter<impl Sized>, op: Comparison, a: Val, b: Val) -> Truth {
    let (x, y) = (a.value, b.value);
    let (yes, no) = match op {
        Comparison::Greater => return compare(e, Comparison::Less, b, a),
        Comparison::GreaterEqual => return compare(e, Comparison::Less, a, b).not(),
        Comparison::LessEqual => return compare(e, Comparison::Less, b, a).not(),
        Comparison::NotEqual => return compare(e, Comparison::Equal, a, b).not(),
        Comparison::Equal if e.b.ty(x) == Ty::Bool => {
            if e.b.are_opposite(x, a.flag) && e.b.are_opposite(y, b.flag) {
                let differ = e.b.xor(x, y);
                return e.certain(differ).not();
            }
            return Truth::new(e.are_equal(a, b), e.are_equal(a, b.truth().not().val()));
        }
        Comparison::Equal => (e.b.equal(x, y), e.b.not_equal(x, y)),
        Comparison::Less => (e.b.less(x, y), e.b.less_equal(y, x)),
    };
    let flags = e.b.and(a.flag, b.flag);
    Truth::new(e.b.and(yes, flags), e.b.and(no, flags))
}

/// Whether the integer is `low` plus the index of a bit that is set in `members`.
pub fn is_member(e: &mut Emitter<impl Sized>, x: Val, low: i64, members: u64) -> Truth {
    let index = e.b.with(Binary::Subtract, x.value, low);
    let (is_near, count) = (e.b.with(Binary::Below, index, 64), e.b.with(Binary::And, index, 63));
    let members = e.b.int(members as i64);
    let shifted = e.b.binary(Binary::ShiftRight, members, count);
    let bit = e.b.with(Binary::And, shifted, 1);
    let is_set = e.b.with(Binary::NotEqual, bit, 0);
    let is_member = e.b.and(is_near, is_set);
    let truth = e.certain(is_member);
    e.only_if(truth.val(), x.flag).truth()
}

pub fn arithmetic(e: &mut Emitter<impl Sized>, op: Arithmetic, a: Val, b: Val) -> Val {
    let (x, y, is_float) = (a.value, b.value, e.b.ty(a.value) == Ty::Float);
    let mut checked = |op, overflows| {
        (e.b.binary(op, x, y), if is_float { Value::FALSE } else { e.b.binary(overflows, x, y) })
    };
    let (value, fails) = match op {
        Arithmetic::Add => checked(Binary::Add, Binary::AddOverflows),
        Arithmetic::Subtract => checked(Binary::Subtract, Binary::SubtractOverflows),
        Arithmetic::Multiply => checked(Binary::Multiply, Binary::MultiplyOverflows),
        Arithmetic::Min => (e.b.min(x, y), Value::FALSE),
        Arithmetic::Max => (e.b.max(x, y), Value::FALSE),
        Arithmetic::Divide if is_float => {
            let zero = e.b.float(0.0);
            (e.b.divide(x, y), e.b.equal(y, zero))
        }
        Arithmetic::Remainder if is_float => (e.b.libm(Libm::Fmod, x, y), Value::FALSE),
        Arithmetic::Divide | Arithmetic::Remainder => divide_integers(e, op, x, y),
    };
    let flags = e.b.and(a.flag, b.flag);
    Val::new(value, e.b.and_not(flags, fails))
}

/// The result, and whether there is none. The machine's division traps on 0 and may on -1.
fn divide_integers(
    e: &mut Emitter<impl Sized>,
    op: Arithmetic,
    x: Value,
    y: Value,
) -> (Value, Value) {
    let [by_zero, by_minus_one] = [0, -1].map(|divisor| e.b.with(Binary::Equal, y, divisor));
    let (is_special, one) = (e.b.or(by_zero, by_minus_one), e.b.int(1));
    let divisor = e.b.select(is_special, one, y);
    let is_least = e.b.with(Binary::Equal, x, i64::MIN);
    let overflows = e.b.and(is_least, by_minus_one);
    let value = if op == Arithmetic::Remainder {
        e.b.binary(Binary::Remainder, x, divisor)
    } else {
        let (quotient, negated) = (e.b.divide(x, divisor), e.b.with(Binary::Multiply, x, -1));
        e.b.select(by_minus_one, negated, quotient)
    };
    (value, e.b.or(by_zero, overflows))
}

pub fn negate(e: &mut Emitter<impl Sized>, a: Val) -> Val {
    if e.b.ty(a.value) == Ty::Float {
        return map(e, Unary::Negate, a);
    }
    let zero = Val::number(e.b.int(0));
    arithmetic(e, Arithmetic::Subtract, zero, a)
}

pub fn abs(e: &mut Emitter<impl Sized>, a: Val) -> Val {
    if e.b.ty(a.value) == Ty::Float {
        return map(e, Unary::Abs, a);
    }
    let negated = negate(e, a);
    arithmetic(e, Arithmetic::Max, a, negated)
}

pub fn clamp(e: &mut Emitter<impl Sized>, x: Val, low: Val, high: Val) -> Val {
    let raised = arithmetic(e, Arithmetic::Max, x, low);
    let clamped = arithmetic(e, Arithmetic::Min, raised, high);
    let is_range = e.b.less_equal(low.value, high.value);
    e.only_if(clamped, is_range)
}

pub fn math(e: &mut Emitter<impl Sized>, function: Math, args: &[Val]) -> Val {
    let (a, b) = (args[0], args[args.len() - 1]);
    let function = match function {
        Math::Sqrt => return map(e, Unary::Sqrt, a),
        Math::Floor => return map(e, Unary::Floor, a),
        Math::Sin => Libm::Sin,
        Math::Cos => Libm::Cos,
        Math::Exp => Libm::Exp,
        Math::Ln => Libm::Log,
        Math::Hypot => Libm::Hypot,
        Math::Atan2 => Libm::Atan2,
        Math::Tan => Libm::Tan,
        Math::Asin => Libm::Asin,
        Math::Acos => Libm::Acos,
        Math::Atan => Libm::Atan,
        Math::Power => return power(e, a, b),
    };
    // Not left to NaN, since `hypot` of a NaN and an infinity is infinity.
    let known = [a, b].map(|arg| e.is_known(arg));
    Val::new(e.b.libm(function, a.value, b.value), e.b.all(known))
}

fn power(e: &mut Emitter<impl Sized>, base: Val, exponent: Val) -> Val {
    let zero = e.b.float(0.0);
    let divides_by_zero = [e.b.equal(base.value, zero), e.b.less(exponent.value, zero)];
    // C gives 1 for a NaN to the power 0, and for 1 to the power NaN.
    let known = [base, exponent].map(|arg| e.is_known(arg));
    let (is_known, fails) = (e.b.all(known), e.b.all(divides_by_zero));
    // Adding zero turns -0 into +0, so that equal operands give equal results.
    let base = e.b.add(base.value, zero);
    Val::new(e.b.libm(Libm::Pow, base, exponent.value), e.b.and_not(is_known, fails))
}

pub fn truncate(e: &mut Emitter<impl Sized>, a: Val) -> Val {
    let [low, high] = [i64::MIN as f64, -(i64::MIN as f64)].map(|end| e.b.float(end));
    let fits = [e.b.less_equal(low, a.value), e.b.less(a.value, high), a.flag];
    Val::new(e.b.unary(Unary::FloatToInt, a.value), e.b.all(fits))
}

pub fn map(e: &mut Emitter<impl Sized>, op: Unary, a: Val) -> Val {
    Val::new(e.b.unary(op, a.value), a.flag)
}

/// A count of half nanoseconds in seconds.
pub fn seconds(e: &mut Emitter<impl Sized>, clock: Value) -> Value {
    let (halves, per_second) = (e.b.unary(Unary::IntToFloat, clock), e.b.float(2e9));
    e.b.divide(halves, per_second)
}

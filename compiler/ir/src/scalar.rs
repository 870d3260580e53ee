//! The IR's operations on one value, held as in [`crate::Op::Const`].

use crate::op::{Binary, Libm, Unary};

#[inline(always)]
pub fn unary(op: Unary, a: u64) -> u64 {
    let x = f64::from_bits(a);
    match op {
        Unary::Not => a ^ 1,
        Unary::Negate => (-x).to_bits(),
        Unary::Abs => x.abs().to_bits(),
        Unary::Sqrt => x.sqrt().to_bits(),
        Unary::Floor => x.floor().to_bits(),
        Unary::RoundToF32 => f64::from(x as f32).to_bits(),
        Unary::IntToFloat => (a as i64 as f64).to_bits(),
        Unary::FloatToInt => x as i64 as u64,
        Unary::BoolToInt => a,
    }
}

#[inline(always)]
pub fn on_floats(op: Binary, a: u64, b: u64) -> u64 {
    let (x, y) = (f64::from_bits(a), f64::from_bits(b));
    // Of two zeros, the least has the sign that either has.
    let extreme = |is_first: bool, is_second: bool, if_equal: u64| match () {
        () if is_first => a,
        () if is_second => b,
        () if x == y => if_equal,
        () => f64::NAN.to_bits(),
    };
    match op {
        Binary::Add => (x + y).to_bits(),
        Binary::Subtract => (x - y).to_bits(),
        Binary::Multiply => (x * y).to_bits(),
        Binary::Divide => (x / y).to_bits(),
        Binary::Min => extreme(x < y, y < x, a | b),
        Binary::Max => extreme(y < x, x < y, a & b),
        Binary::Less => (x < y).into(),
        Binary::LessEqual => (x <= y).into(),
        Binary::Equal => (x == y).into(),
        _ => x.partial_cmp(&y).is_some_and(|order| order.is_ne()).into(),
    }
}

/// A divisor of 0 is only met on a path that is not taken, and gives 0.
#[inline(always)]
pub fn on_integers(op: Binary, a: u64, b: u64) -> u64 {
    let (x, y) = (a as i64, b as i64);
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Subtract => a.wrapping_sub(b),
        Binary::Multiply => a.wrapping_mul(b),
        Binary::Divide => x.checked_div(y).unwrap_or(0) as u64,
        Binary::Remainder => x.checked_rem(y).unwrap_or(0) as u64,
        Binary::Min => x.min(y) as u64,
        Binary::Max => x.max(y) as u64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a << (b % 64),
        Binary::ShiftRight => a >> (b % 64),
        Binary::ShiftRightSigned => (x >> (b % 64)) as u64,
        Binary::Less => (x < y).into(),
        Binary::LessEqual => (x <= y).into(),
        Binary::Equal => (a == b).into(),
        Binary::NotEqual => (a != b).into(),
        Binary::Below => (a < b).into(),
        Binary::AddOverflows => x.overflowing_add(y).1.into(),
        Binary::SubtractOverflows => x.overflowing_sub(y).1.into(),
        Binary::MultiplyOverflows => x.overflowing_mul(y).1.into(),
    }
}

pub fn libm(function: Libm, a: u64, b: u64) -> u64 {
    let (x, y) = (f64::from_bits(a), f64::from_bits(b));
    f64::to_bits(match function {
        Libm::Sin => x.sin(),
        Libm::Cos => x.cos(),
        Libm::Exp => x.exp(),
        Libm::Log => x.ln(),
        Libm::Hypot => x.hypot(y),
        Libm::Atan2 => x.atan2(y),
        Libm::Fmod => x % y,
        Libm::Tan => x.tan(),
        Libm::Asin => x.asin(),
        Libm::Acos => x.acos(),
        Libm::Atan => x.atan(),
        Libm::Pow => x.powf(y),
    })
}

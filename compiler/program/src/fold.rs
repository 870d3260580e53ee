//! Operators on constants, with the arithmetic of the gate.

use std::cmp::Ordering;

use crate::Constant::{Bool, Float, Int, Unknown};
use crate::{Arithmetic, Comparison, Constant, Expr, ExprId, Math, Reduction};

pub fn float(value: f64) -> Constant {
    if value.is_nan() { Unknown } else { Float(value.to_bits()) }
}

/// A number as an `f64`; anything else is NaN.
pub fn to_f64(constant: Constant) -> f64 {
    match constant {
        Float(bits) => f64::from_bits(bits),
        Int(value) => value as f64,
        _ => f64::NAN,
    }
}

/// The value of `expr`, unless it needs more than the values of its operands.
pub fn apply(expr: &Expr, value: &dyn Fn(ExprId) -> Option<Constant>) -> Option<Constant> {
    let real = |id| value(id).map(to_f64);
    Some(match *expr {
        Expr::Not(a) => not(value(a)?),
        Expr::And(ref all) => all.iter().try_fold(Bool(true), |a, &b| Some(and(a, value(b)?)))?,
        Expr::Or(ref all) => {
            not(all.iter().try_fold(Bool(true), |a, &b| Some(and(a, not(value(b)?))))?)
        }
        Expr::Implies(a, b) => not(and(value(a)?, not(value(b)?))),
        Expr::If(condition, a, b) => match (value(condition)?, value(a)?, value(b)?) {
            (Bool(true), a, _) => a,
            (Bool(false), _, b) => b,
            (_, a, b) if compare(Comparison::Equal, a, b) == Bool(true) => a,
            _ => Unknown,
        },
        Expr::Known(a) => Bool(value(a)? != Unknown),
        Expr::OrElse(a, b) => value(if value(a)? == Unknown { b } else { a })?,
        Expr::Compare(op, a, b, _) => compare(op, value(a)?, value(b)?),
        Expr::Arithmetic(op, a, b) => arithmetic(op, value(a)?, value(b)?),
        Expr::Negate(a) => match value(a)? {
            Int(a) => a.checked_neg().map_or(Unknown, Int),
            a => float(-to_f64(a)),
        },
        Expr::Abs(a) => match value(a)? {
            Int(a) => a.checked_abs().map_or(Unknown, Int),
            a => float(to_f64(a).abs()),
        },
        Expr::Clamp(x, low, high) => {
            let (x, low, high) = (value(x)?, value(low)?, value(high)?);
            let clamped = arithmetic(Arithmetic::Min, arithmetic(Arithmetic::Max, x, low), high);
            if compare(Comparison::LessEqual, low, high) == Bool(true) { clamped } else { Unknown }
        }
        Expr::Math(op, ref all) => math(op, real(*all.first()?)?, real(*all.last()?)?),
        Expr::ToFloat(a) => float(real(a)?),
        Expr::ToInt(a) => {
            let (a, bound) = (real(a)?, -(i64::MIN as f64));
            if (-bound..bound).contains(&a) { Int(a as i64) } else { Unknown }
        }
        Expr::RoundToF32(a) => float(f64::from(real(a)? as f32)),
        _ => return None,
    })
}

/// Folds known values, each with its index. A sum has at least one.
pub fn reduce(op: Reduction, elements: &[(i64, Constant)]) -> Constant {
    let values = || elements.iter().map(|element| element.1);
    let fold = |op| match values().reduce(|a, b| arithmetic(op, a, b)).unwrap_or(Unknown) {
        // A zero result is +0.
        Float(bits) => float(f64::from_bits(bits) + 0.0),
        other => other,
    };
    let mut matches = elements.iter().filter(|element| element.1 == Bool(true));
    match op {
        Reduction::Min => fold(Arithmetic::Min),
        Reduction::Max => fold(Arithmetic::Max),
        Reduction::Sum => fold(Arithmetic::Add),
        Reduction::Average => float(to_f64(fold(Arithmetic::Add)) / elements.len() as f64),
        Reduction::Count => Int(matches.count() as i64),
        Reduction::All => Bool(matches.count() == elements.len()),
        Reduction::Any => Bool(matches.next().is_some()),
        Reduction::IndexOf => matches.next().map_or(Unknown, |element| Int(element.0)),
    }
}

fn not(a: Constant) -> Constant {
    if let Bool(a) = a { Bool(!a) } else { Unknown }
}

fn and(a: Constant, b: Constant) -> Constant {
    match (a, b) {
        (Bool(false), _) | (_, Bool(false)) => Bool(false),
        (Bool(true), Bool(true)) => Bool(true),
        _ => Unknown,
    }
}

fn compare(op: Comparison, a: Constant, b: Constant) -> Constant {
    let order = match (a, b) {
        (Unknown, _) | (_, Unknown) => return Unknown,
        (Int(a), Int(b)) => Some(a.cmp(&b)),
        (Float(_), Float(_)) => to_f64(a).partial_cmp(&to_f64(b)),
        _ => (a == b).then_some(Ordering::Equal),
    };
    Bool(match op {
        Comparison::Less => order.is_some_and(Ordering::is_lt),
        Comparison::LessEqual => order.is_some_and(Ordering::is_le),
        Comparison::Greater => order.is_some_and(Ordering::is_gt),
        Comparison::GreaterEqual => order.is_some_and(Ordering::is_ge),
        Comparison::Equal => order == Some(Ordering::Equal),
        Comparison::NotEqual => order != Some(Ordering::Equal),
    })
}

fn arithmetic(op: Arithmetic, a: Constant, b: Constant) -> Constant {
    match (a, b) {
        (Int(a), Int(b)) => match op {
            Arithmetic::Add => a.checked_add(b),
            Arithmetic::Subtract => a.checked_sub(b),
            Arithmetic::Multiply => a.checked_mul(b),
            Arithmetic::Divide => a.checked_div(b),
            Arithmetic::Remainder => a.checked_rem(b),
            Arithmetic::Min => Some(a.min(b)),
            Arithmetic::Max => Some(a.max(b)),
        }
        .map_or(Unknown, Int),
        (Float(_), Float(_)) => {
            let (a, b) = (to_f64(a), to_f64(b));
            float(match op {
                Arithmetic::Add => a + b,
                Arithmetic::Subtract => a - b,
                Arithmetic::Multiply => a * b,
                Arithmetic::Divide if b == 0.0 => f64::NAN,
                Arithmetic::Divide => a / b,
                Arithmetic::Remainder => a % b,
                Arithmetic::Min => std::cmp::min_by(a, b, f64::total_cmp),
                Arithmetic::Max => std::cmp::max_by(a, b, f64::total_cmp),
            })
        }
        _ => Unknown,
    }
}

fn math(op: Math, a: f64, b: f64) -> Constant {
    float(match op {
        _ if a.is_nan() || b.is_nan() => f64::NAN,
        Math::Sqrt => a.sqrt(),
        Math::Floor => a.floor(),
        Math::Sin => a.sin(),
        Math::Cos => a.cos(),
        Math::Exp => a.exp(),
        Math::Ln => a.ln(),
        Math::Hypot => a.hypot(b),
        Math::Atan2 => a.atan2(b),
        Math::Tan => a.tan(),
        Math::Asin => a.asin(),
        Math::Acos => a.acos(),
        Math::Atan => a.atan(),
        Math::Power if a == 0.0 && b < 0.0 => f64::NAN,
        Math::Power => (a + 0.0).powf(b),
    })
}

//! Identities that hold for every input, NaN included.

use std::cmp::Ordering;

use crate::builder::Builder;
use crate::op::{Binary, Op, Ty, Unary, Value};

pub(crate) fn unary(b: &mut Builder, op: Unary, a: Value) -> Option<Value> {
    Some(match (op, b.op(a).clone()) {
        (Unary::Not, Op::Const(bit)) => b.bool(bit == 0),
        (Unary::Not, Op::Unary(Unary::Not, inner)) => inner,
        (Unary::Not, Op::Binary(test, x, y)) if b.ty(x) == Ty::Int => match test {
            Binary::Less => b.less_equal(y, x),
            Binary::LessEqual => b.less(y, x),
            Binary::Equal => b.not_equal(x, y),
            Binary::NotEqual => b.equal(x, y),
            _ => return None,
        },
        (Unary::BoolToInt, Op::Const(bit)) => b.int(bit as i64),
        (Unary::IntToFloat, Op::Const(int)) => b.float(int as i64 as f64),
        (Unary::Negate, Op::Const(bits)) => b.float(-f64::from_bits(bits)),
        (Unary::Abs, Op::Const(bits)) => b.float(f64::from_bits(bits).abs()),
        (Unary::RoundToF32, Op::Const(bits)) => b.float((f64::from_bits(bits) as f32).into()),
        (Unary::RoundToF32, Op::Unary(Unary::RoundToF32, _)) => a,
        _ => return None,
    })
}

pub(crate) fn binary(b: &mut Builder, op: Binary, x: Value, y: Value) -> Option<Value> {
    match b.ty(x) {
        Ty::Bool => logic(b, op, x, y),
        Ty::Int => integer(b, op, x, y),
        Ty::Float => float(b, op, x, y),
    }
}

fn logic(b: &mut Builder, op: Binary, x: Value, y: Value) -> Option<Value> {
    // The two constants are the lowest values, so one order serves both folding and sharing.
    if y < x {
        return Some(b.binary(op, y, x));
    }

    Some(match (op, x) {
        (Binary::And, Value::FALSE) | (Binary::Or, Value::TRUE) => x,
        (Binary::And, Value::TRUE) | (Binary::Or | Binary::Xor, Value::FALSE) => y,
        (Binary::Xor, Value::TRUE) => b.not(y),
        (Binary::And | Binary::Or, _) if x == y => x,
        (Binary::Xor, _) if x == y => Value::FALSE,
        (Binary::And | Binary::Or, _) if b.are_opposite(x, y) => b.bool(op == Binary::Or),
        (Binary::Or, _) => return neighbours(b, x, y),
        (Binary::Xor, _) => return factored(b, x, y),
        _ => return None,
    })
}

/// `(p and r) xor (q and r)` with one `and`, which is how two sides of a rectangle are crossed.
fn factored(b: &mut Builder, x: Value, y: Value) -> Option<Value> {
    let (&Op::Binary(Binary::And, p, r), &Op::Binary(Binary::And, q, s)) = (b.op(x), b.op(y))
    else {
        return None;
    };
    (r == s).then(|| {
        let either = b.binary(Binary::Xor, p, q);
        b.and(either, r)
    })
}

/// `n == c or n == c + 1` as one test, which is how a stored bool is known.
fn neighbours(b: &mut Builder, x: Value, y: Value) -> Option<Value> {
    let (&Op::Binary(Binary::Equal, n, low), &Op::Binary(Binary::Equal, m, high)) =
        (b.op(x), b.op(y))
    else {
        return None;
    };
    let are_neighbours =
        n == m && b.ty(n) == Ty::Int && b.constant(low)?.wrapping_add(1) == b.constant(high)?;
    are_neighbours.then(|| {
        let distance = b.subtract(n, low);
        b.with(Binary::Below, distance, 2)
    })
}

fn integer(b: &mut Builder, op: Binary, x: Value, y: Value) -> Option<Value> {
    use Binary::*;
    let [left, right] = [x, y].map(|value| b.constant(value).map(|bits| bits as i64));
    Some(match (op, left, right) {
        (Add, Some(x), Some(y)) => b.int(x.wrapping_add(y)),
        (Subtract, Some(x), Some(y)) => b.int(x.wrapping_sub(y)),
        (Multiply, Some(x), Some(y)) => b.int(x.wrapping_mul(y)),
        (And, Some(x), Some(y)) => b.int(x & y),
        (Or, Some(x), Some(y)) => b.int(x | y),
        (Less, Some(x), Some(y)) => b.bool(x < y),
        (LessEqual, Some(x), Some(y)) => b.bool(x <= y),
        (Equal, Some(x), Some(y)) => b.bool(x == y),
        (NotEqual, Some(x), Some(y)) => b.bool(x != y),
        (Below, Some(x), Some(y)) => b.bool((x as u64) < y as u64),
        (AddOverflows, Some(x), Some(y)) => b.bool(x.checked_add(y).is_none()),
        (SubtractOverflows, Some(x), Some(y)) => b.bool(x.checked_sub(y).is_none()),
        (MultiplyOverflows, Some(x), Some(y)) => b.bool(x.checked_mul(y).is_none()),
        (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight, _, Some(0))
        | (Multiply | Divide, _, Some(1)) => x,
        (And, _, Some(-1)) => x,
        (Add | Or | Xor, Some(0), _) | (And | Multiply, _, Some(0)) => y,
        (And, Some(0), _) => x,
        (LessEqual, Some(i64::MIN), _) | (LessEqual, _, Some(i64::MAX)) => Value::TRUE,
        (LessEqual | Equal, ..) if x == y => Value::TRUE,
        (Less | NotEqual | Below, ..) if x == y => Value::FALSE,
        (Subtract, ..) if x == y => b.int(0),
        (Min | Max | And | Or, ..) if x == y => x,
        (NotEqual, _, Some(0)) => match *b.op(x) {
            Op::Unary(Unary::BoolToInt, bit) => bit,
            _ => return None,
        },
        _ => return None,
    })
}

fn float(b: &mut Builder, op: Binary, x: Value, y: Value) -> Option<Value> {
    let [left, right] = [x, y].map(|value| b.constant(value).map(f64::from_bits));
    Some(match (op, left, right) {
        (Binary::Less, Some(x), Some(y)) => b.bool(x < y),
        (Binary::LessEqual, Some(x), Some(y)) => b.bool(x <= y),
        (Binary::Equal, Some(x), Some(y)) => b.bool(x == y),
        (Binary::NotEqual, Some(x), Some(y)) => {
            b.bool(x.partial_cmp(&y).is_some_and(|order| order.is_ne()))
        }
        (Binary::Multiply | Binary::Divide, _, Some(1.0)) => x,
        (Binary::Multiply, Some(1.0), _) => y,
        (Binary::Less | Binary::LessEqual, None, Some(bound)) => {
            let bound = single_bound(b, x, bound, op == Binary::Less)?;
            b.binary(op, x, bound)
        }
        (Binary::Less | Binary::LessEqual, Some(bound), None) => {
            let bound = single_bound(b, y, bound, op == Binary::LessEqual)?;
            b.binary(op, bound, y)
        }
        _ => return None,
    })
}

/// The `f32` next above or below `bound`, if `value` is rounded to one and `bound` is none. No such
/// value lies between the two, and the comparison then fits lanes of half the size.
fn single_bound(b: &mut Builder, value: Value, bound: f64, is_above: bool) -> Option<Value> {
    let nearest = bound as f32;
    let Op::Unary(Unary::RoundToF32, _) = b.op(value) else { return None };
    let single = match (f64::from(nearest).partial_cmp(&bound)?, is_above) {
        (Ordering::Equal, _) => return None,
        (Ordering::Less, true) => nearest.next_up(),
        (Ordering::Greater, false) => nearest.next_down(),
        _ => nearest,
    };
    Some(b.float(single.into()))
}

pub(crate) fn select(b: &mut Builder, condition: Value, x: Value, y: Value) -> Option<Value> {
    Some(match (condition, b.op(condition).clone()) {
        (Value::TRUE, _) => x,
        (Value::FALSE, _) => y,
        _ if x == y => x,
        (_, Op::Unary(Unary::Not, inner)) => b.select(inner, y, x),
        _ if let &Op::Select(inner, x, _) = b.op(x)
            && inner == condition =>
        {
            b.select(condition, x, y)
        }
        _ if let &Op::Select(inner, _, y) = b.op(y)
            && inner == condition =>
        {
            b.select(condition, x, y)
        }
        // Logic keeps bools in masks, where a select would need flags or a branch.
        _ if b.ty(x) == Ty::Bool => match (x, y) {
            (Value::TRUE, _) => b.or(condition, y),
            (_, Value::TRUE) => b.implies(condition, x),
            _ => {
                let (chosen, other) = (b.and(condition, x), b.and_not(y, condition));
                b.or(chosen, other)
            }
        },
        _ => return None,
    })
}

//! ROS's `Duration` and `Time` as times, and times in their place.

use smol_str::SmolStr;
use wai_program::{Arithmetic, Expr, ExprId, Math, Ty};
use wai_syntax::{Dimension, Unit};

use super::{Checker, Res};
use crate::db::OrderedMap;
use crate::value::{Entry, Num, Val};

const FIELDS: [&str; 2] = ["sec", "nanosec"];
const SECOND: i64 = 1_000_000_000;

/// A record of `sec` and `nanosec` in seconds. Any other value stays as it is.
pub(super) fn as_time(cx: &mut Checker<'_>, value: Val) -> Res<Val> {
    if value.field_names().is_none_or(|names| names != FIELDS) {
        return Ok(value);
    }
    let parts = cx.map(&FIELDS, |cx, name| {
        let part = cx.member(&value, &SmolStr::new_static(name))?;
        cx.as_int(part)
    })?;
    // One rounding, so that 1 s and 100,000,000 ns equal `1.1 s`.
    let whole = with(cx, Arithmetic::Multiply, parts[0], SECOND)?;
    let count = cx.add(Expr::Arithmetic(Arithmetic::Add, whole, parts[1]), Ty::Int)?;
    let count = cx.add(Expr::ToFloat(count), Ty::Float)?;
    let seconds = Expr::Arithmetic(Arithmetic::Divide, count, cx.float_literal(SECOND as f64));
    cx.computed(seconds, false, Unit::si(Dimension::TIME)).map(Val::Num)
}

/// A time as `sec` and `nanosec`, if those are the fields that are `wanted`.
pub(super) fn as_fields<'a>(
    cx: &mut Checker<'_>,
    value: Val,
    wanted: impl Iterator<Item = &'a SmolStr>,
) -> Res<Val> {
    let number = match value {
        Val::Num(number) if wanted.map(SmolStr::as_str).eq(FIELDS) => number,
        other => return Ok(other),
    };
    let seconds = Unit::si(Dimension::TIME);
    cx.require_dimension(&number, &seconds)?;
    let number = cx.in_unit(number, &Unit::parse("ns").unwrap_or(seconds))?;
    let count = cx.float(number)?.id;
    let count =
        cx.add(Expr::Arithmetic(Arithmetic::Add, count, cx.float_literal(0.5)), Ty::Float)?;
    let count = cx.add(Expr::Math(Math::Floor, [count].into()), Ty::Float)?;
    let count = cx.add(Expr::ToInt(count), Ty::Int)?;
    // The nanoseconds count up from the seconds, also where those are negative.
    let rest = with(cx, Arithmetic::Remainder, count, SECOND)?;
    let rest = with(cx, Arithmetic::Add, rest, SECOND)?;
    let rest = with(cx, Arithmetic::Remainder, rest, SECOND)?;
    let whole = cx.add(Expr::Arithmetic(Arithmetic::Subtract, count, rest), Ty::Int)?;
    let parts = [with(cx, Arithmetic::Divide, whole, SECOND)?, rest]
        .map(|id| Entry::new(Val::Num(Num::new(id, true, Unit::si(Dimension::NONE)))));
    cx.record(OrderedMap::from_iter(FIELDS.map(SmolStr::new_static).into_iter().zip(parts)))
}

fn with(cx: &mut Checker<'_>, op: Arithmetic, left: ExprId, right: i64) -> Res<ExprId> {
    cx.add(Expr::Arithmetic(op, left, cx.int_literal(right)), Ty::Int)
}

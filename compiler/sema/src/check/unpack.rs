//! Numbers as machines store them: `unpack` and `f32`.

use wai_program::{Expr, Ty};
use wai_schema::Kind;
use wai_syntax::ast;

use super::number::NO_UNIT;
use super::{Checker, Res};
use crate::types::Type;
use crate::value::{Num, Place, Sources, Val};

/// `unpack(bytes, offset, datatype, is_big_endian)`
pub(super) fn unpack(cx: &mut Checker<'_>, arguments: &[ast::ExprId]) -> Res<Val> {
    let is_byte = |ty: &Type| matches!(ty, Type::Scalar(it) if matches!(it.scalar.kind, Kind::Int { bits: 8, .. }) && it.scalar.domain.is_none());
    let bytes = cx.with(arguments[0], |checker, value| match &value {
        Val::Place(Place { ty: Type::Array(element, _), .. }) if is_byte(element) => Ok(value),
        _ => checker.mismatch("an event's field of type `[u8]` or `[i8]`", &value),
    });
    let numbers = cx.each(&arguments[1..3], |checker, &id| checker.with(id, Checker::as_int));
    let (is_big_endian, numbers) = (cx.condition(arguments[3])?, numbers?);
    let byte = cx.element(&bytes?, numbers[0])?;
    let unpack = Expr::Unpack { byte: cx.as_int(byte)?, datatype: numbers[1], is_big_endian };
    cx.computed(unpack, false, NO_UNIT).map(Val::Num)
}

/// `f32(x)`, which rounds in the unit that `x` has.
pub(super) fn single(cx: &mut Checker<'_>, operand: ast::ExprId) -> Res<Val> {
    let number = cx.number(operand)?;
    let Num { id, unit, fits_any_unit, .. } = cx.float(number)?;
    let id = cx.add(Expr::RoundToF32(id), Ty::Float)?;
    let sources = if cx.constant(id).is_some() { Sources::CONSTANT } else { Sources::F32 };
    Ok(Val::Num(Num { sources, fits_any_unit, ..Num::new(id, false, unit) }))
}

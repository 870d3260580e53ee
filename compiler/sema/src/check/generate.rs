//! Arrays that a `for` makes as they are read, and walking any source of a `for`.

use std::sync::Arc;

use wai_program::{Arithmetic, Constant, Expr, ExprId, Facts, Ty};
use wai_syntax::{Code, ast};

use super::number::NO_UNIT;
use super::{Checker, Failed, Frame, Local, Res, reduce, temporal, unroll};
use crate::db::{Def, key_of};
use crate::types::Type;
use crate::value::{Generated, Lift, Num, Source, Val};

/// `[body for element in source if filter]`, where the source has no fixed length.
pub(super) fn generate(cx: &mut Checker<'_>, each: &ast::Reduce, source: &Source) -> Res<Val> {
    if let Some(result) = for_each_choice(cx, source, |cx, source| generate(cx, each, source)) {
        return result;
    }
    let sample = reduce::with_index(cx, |checker, _, index| {
        let inner = at(checker, source, index)?;
        transform(checker, each, index, inner)
    })?;
    let mut locals = Vec::new();
    let keys = if cx.frame.anchor.is_none() { cx.keys.clone() } else { Vec::new() };
    for (number, key) in (0..).zip(keys) {
        let Some(ty) = key.ty else { continue };
        locals.push(Local::Named(key.name, Ok(Val::of(cx.add(Expr::Key(number), ty.ty())?, &ty))));
    }
    locals.extend_from_slice(&cx.frame.locals);
    let (part, name) = key_of(cx.frame.item).ok_or(Failed)?;
    let (def, source, each) =
        (Def { module: cx.frame.module, part, name }, source.clone(), each.clone());
    Ok(Val::Generated(Arc::new(Generated { source, def, locals, each, types: Vec::new(), sample })))
}

/// For a choice among generated arrays, the same choice among what `work` makes of each.
pub(super) fn for_each_choice<'db>(
    cx: &mut Checker<'db>,
    source: &Source,
    work: impl Fn(&mut Checker<'db>, &Source) -> Res<Val>,
) -> Option<Res<Val>> {
    let Source::Array(array @ Val::Lifted(lift @ (Lift::If(_) | Lift::Pick(_)), parts, _)) = source
    else {
        return None;
    };
    matches!(array.sample(), Val::Generated(_)).then(|| {
        let results = cx.map(parts, |checker, part| match part {
            Val::Unknown => Ok(Val::Unknown),
            part => work(checker, &Source::Array(part.clone())),
        })?;
        cx.lift(*lift, results)
    })
}

/// How many indices a walk over it takes, with those that a filter leaves out.
pub(super) fn span(cx: &mut Checker<'_>, source: &Source) -> Res<ExprId> {
    match source {
        Source::Range { len, .. } => Ok(*len),
        Source::Array(Val::Generated(array)) => span(cx, &array.source),
        Source::Array(array) => cx.len(array).and_then(|len| cx.as_int(len)),
    }
}

/// The element at an index below [`span`], and whether it is there if a filter decides that.
pub(super) fn at(
    cx: &mut Checker<'_>,
    source: &Source,
    index: ExprId,
) -> Res<(Val, Option<ExprId>)> {
    match source {
        &Source::Range { first, .. } => {
            let sum = Expr::Arithmetic(Arithmetic::Add, first, index);
            let is_zero = cx.constant(first) == Some(Constant::Int(0));
            let id = if is_zero { index } else { cx.add(sum, Ty::Int)? };
            Ok((Val::Num(Num::new(id, true, NO_UNIT)), None))
        }
        Source::Array(Val::Generated(array)) => walk(cx, array, index),
        Source::Array(array) => Ok((cx.element(array, index)?, None)),
    }
}

fn walk(cx: &mut Checker<'_>, array: &Generated, index: ExprId) -> Res<(Val, Option<ExprId>)> {
    let (inner, item) = (at(cx, &array.source, index)?, array.def.item(cx.db).ok_or(Failed)?);
    let anchor = Some((cx.here, format!("in the array that `{}` makes", array.def.name)));
    let frame = Frame { module: array.def.module, item, locals: array.locals.clone(), anchor };
    let (value, filter) =
        cx.inside(frame, |checker| transform(checker, &array.each, index, inner))?;
    Ok((array.types.iter().try_fold(value, |value, ty| cx.conform(value, ty))?, filter))
}

/// Takes an element of the source through the body and the filter of a `for`.
fn transform(
    cx: &mut Checker<'_>,
    each: &ast::Reduce,
    index: ExprId,
    (element, is_there): (Val, Option<ExprId>),
) -> Res<(Val, Option<ExprId>)> {
    reduce::with_element(cx, each, index, element, |checker| {
        let filter = each.filter.map(|filter| checker.condition(filter)).transpose();
        let body = checker.expr(each.body);
        Ok((body?, both(checker, is_there, filter?)?))
    })
}

pub(super) fn both(
    cx: &mut Checker<'_>,
    a: Option<ExprId>,
    b: Option<ExprId>,
) -> Res<Option<ExprId>> {
    match (a, b) {
        (Some(a), Some(b)) => cx.and(a, b).map(Some),
        _ => Ok(a.or(b)),
    }
}

/// A value that is known just if the element is there and, if it is a scalar, known.
pub(super) fn known_if(
    cx: &mut Checker<'_>,
    is_there: ExprId,
    element: Option<ExprId>,
) -> Res<ExprId> {
    let is_known = element.map(|it| cx.add(Expr::Known(it), Ty::Bool)).transpose()?;
    let counts = both(cx, Some(is_there), is_known)?.unwrap_or(is_there);
    cx.add(Expr::Or([counts, cx.literal(Constant::Unknown, Ty::Bool)].into()), Ty::Bool)
}

pub(super) fn len(cx: &mut Checker<'_>, array: &Generated) -> Res<Val> {
    require_unfiltered(cx, array)?;
    let len = span(cx, &array.source)?;
    Ok(Val::Num(Num::new(len, true, NO_UNIT)))
}

pub(super) fn element(cx: &mut Checker<'_>, array: &Generated, index: ExprId) -> Res<Val> {
    require_unfiltered(cx, array)?;
    let (len, first) = (span(cx, &array.source)?, cx.int_literal(0));
    let above = cx.compare_ints(wai_program::Comparison::LessEqual, first, index)?;
    let below = cx.compare_ints(wai_program::Comparison::Less, index, len)?;
    let is_inside = cx.and(above, below)?;
    let (place, element) = (cx.only_if(is_inside, first)?, walk(cx, array, index)?.0);
    cx.lift(Lift::Pick(place), vec![element])
}

fn require_unfiltered(cx: &mut Checker<'_>, array: &Generated) -> Res<()> {
    if array.sample.1.is_none() {
        return Ok(());
    }
    let message = "an array that an `if` thins out can only be walked by a `for` or reduced";
    cx.fail_with_help(Code::TypeMismatch, message, "`count(xs)` gives the number of its records")
}

/// The same array, with elements that are fitted to `ty`.
pub(super) fn typed(cx: &mut Checker<'_>, array: Arc<Generated>, ty: &Type) -> Res<Val> {
    let mut array = Arc::unwrap_or_clone(array);
    array.sample.0 = cx.conform(array.sample.0, ty)?;
    array.types.push(ty.clone());
    Ok(Val::Generated(Arc::new(array)))
}

/// Adds what the array depends on.
pub(super) fn absorb(cx: &Checker<'_>, array: &Generated, facts: &mut Facts) {
    absorb_source(cx, &array.source, facts);
    temporal::absorb(cx, &array.sample.0, facts);
    array.sample.1.into_iter().for_each(|filter| facts.absorb(&cx.facts(filter)));
}

pub(super) fn absorb_source(cx: &Checker<'_>, source: &Source, facts: &mut Facts) {
    match *source {
        Source::Array(ref array) => temporal::absorb(cx, array, facts),
        Source::Range { first, len } => {
            [first, len].into_iter().for_each(|id| facts.absorb(&cx.facts(id)))
        }
    }
}

/// `concat(a, b, ...)`, of arrays of fixed length.
pub(super) fn concat(cx: &mut Checker<'_>, arrays: &[ast::ExprId]) -> Res<Val> {
    let parts = cx.each(arrays, |checker, &id| {
        let array = Source::Array(checker.array(id)?);
        checker.at(checker.span(id), |checker| unroll::elements_of(checker, &array))
    })?;
    cx.aligned_list(parts.concat())
}

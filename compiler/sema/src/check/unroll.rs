//! A `for` whose body is checked once for each element, with constants for its indices.

use crate::check::generate;
use crate::check::model;
use crate::check::reduce;
use wai_program::{Constant, Expr, ExprId, Reduction, Ty};
use wai_schema::Kind;
use wai_syntax::Code;
use wai_syntax::ast;

use super::model::Site;
use super::name::Resolved;
use super::number::NO_UNIT;
use super::reduce::Source;
use super::{Checker, Failed, Res};
use crate::arena::PARAMETERS;
use crate::types::Type;
use crate::value::{Num, Sources, Val};

/// The most elements that are spelt out.
const MAX_UNROLLED: usize = 4096;

/// An array, or the variants of the enum that is named.
pub(super) fn array_or_variants(cx: &mut Checker<'_>, id: ast::ExprId) -> Res<Val> {
    if !matches!(cx.frame.item[id].kind, ast::ExprKind::Name(_) | ast::ExprKind::Member(..)) {
        return cx.array(id);
    }
    cx.nested(id, |checker| match checker.resolve(id)? {
        Resolved::Type(_, Type::Scalar(ref ty)) if let Kind::Enum(names) = &ty.scalar.kind => {
            let variant = |at| Val::Enum(checker.int_literal(at), ty.clone());
            checker.list((0..names.len() as i64).map(variant).collect())
        }
        other => match checker.value_of(other)? {
            value if value.is_array() => Ok(value),
            value => checker.mismatch("an array", &value),
        },
    })
}

pub(super) fn fixed_len(cx: &Checker<'_>, source: &Source) -> Option<usize> {
    match *source {
        Source::Array(ref array) => array.fixed_len(),
        Source::Range { first, len } => match (cx.constant(first)?, cx.constant(len)?) {
            (Constant::Int(_), Constant::Int(len)) => usize::try_from(len).ok(),
            _ => None,
        },
    }
}

/// Whether it depends on the arguments of a `fn` that is checked by itself.
fn is_up_to_the_call(cx: &Checker<'_>, source: &Source) -> bool {
    let mut facts = wai_program::Facts::default();
    generate::absorb_source(cx, source, &mut facts);
    facts.names.contains(&PARAMETERS)
}

pub(super) fn elements_of(cx: &mut Checker<'_>, source: &Source) -> Res<Vec<Val>> {
    let Some(len) = fixed_len(cx, source) else {
        if is_up_to_the_call(cx, source) {
            return Err(Failed);
        }
        let help = "it takes a range between constants, an enum, or an array of fixed length";
        return cx.fail_with_help(Code::NotConstant, "this has no fixed length", help);
    };
    if len > MAX_UNROLLED {
        return cx.fail(Code::Limit, format!("this takes at most {MAX_UNROLLED} elements"));
    }
    let element = |at| match *source {
        Source::Array(ref array) => cx.element(array, cx.int_literal(at)),
        Source::Range { first, .. } => {
            let Some(Constant::Int(first)) = cx.constant(first) else { return Err(Failed) };
            let number = Num::new(cx.int_literal(first + at), true, NO_UNIT);
            Ok(Val::Num(Num { sources: Sources::CONSTANT, ..number }))
        }
    };
    (0..len as i64).map(element).collect()
}

/// Gives `visit` the position among those that may be included, their number, and the filter.
pub(super) fn unrolled<'db, T>(
    cx: &mut Checker<'db>,
    each: &ast::Reduce,
    source: &Source,
    mut visit: impl FnMut(&mut Checker<'db>, usize, usize, ExprId) -> Res<T>,
) -> Res<Vec<T>> {
    let (watches, culprits) = (cx.watches.len(), cx.culprits.len());
    let (mut included, mut notes) = (Vec::new(), None);
    for (at, element) in (0..).zip(elements_of(cx, source)?) {
        let at = cx.int_literal(at);
        let filter = reduce::with_element(cx, each, at, element.clone(), |checker| {
            each.filter.map_or(Ok(checker.truth_literal(true)), |id| checker.condition(id))
        })?;
        // An editor shows what the first element gives.
        cx.notes.truncate(*notes.get_or_insert(cx.notes.len()));
        if cx.constant(filter) != Some(Constant::Bool(false)) {
            included.push((at, element, filter));
        }
    }
    let (len, mut results, mut notes) = (included.len(), Vec::new(), None);
    for (position, (at, element, filter)) in included.into_iter().enumerate() {
        results.push(reduce::with_element(cx, each, at, element, |c| {
            visit(c, position, len, filter)
        })?);
        cx.notes.truncate(*notes.get_or_insert(cx.notes.len()));
    }
    // The source of a value in here would not tell which element it is of.
    cx.watches.truncate(watches);
    cx.culprits.truncate(culprits);
    Ok(results)
}

/// `[body for element in source]`
pub(super) fn array_of(cx: &mut Checker<'_>, each: &ast::Reduce, site: Option<&Site>) -> Res<Val> {
    let source = reduce::source(cx, each.source)?;
    if fixed_len(cx, &source).is_none() && !is_up_to_the_call(cx, &source) && !cx.is_const {
        return generate::generate(cx, each, &source);
    }
    let items = unrolled(cx, each, &source, |checker, at, len, filter| {
        checker.at(checker.span(each.filter.unwrap_or(each.body)), |checker| {
            match checker.require_constant(filter, "the condition of an array's `for`")? {
                Constant::Bool(_) => Ok(()),
                _ => checker.fail(Code::BadValue, "this condition is unknown"),
            }
        })?;
        model::expr_at(checker, each.body, site.map(|site| site.element(at, len)))
    })?;
    cx.aligned_list(items)
}

/// An `all` as an `and`, or an `any` as an `or`.
pub(super) fn spelt_out(
    cx: &mut Checker<'_>,
    op: Reduction,
    each: &ast::Reduce,
    source: &Source,
) -> Res<Val> {
    let is_all = op == Reduction::All;
    let terms = unrolled(cx, each, source, |checker, _, _, filter| {
        let body = checker.condition(each.body)?;
        match is_all && checker.constant(filter) != Some(Constant::Bool(true)) {
            true => checker.add(Expr::Implies(filter, body), Ty::Bool),
            false => checker.and(filter, body),
        }
    })?;
    let whole = if is_all { Expr::And(terms.into()) } else { Expr::Or(terms.into()) };
    cx.add(whole, Ty::Bool).map(Val::Bool)
}

//! `iterate(step, times, state, more...)`: a function applied again and again.

use wai_program::{Comparison, Constant, Expr, ExprId};
use wai_schema::MAX_ARRAY_LEN;
use wai_syntax::{Code, ast};

use super::name::Resolved;
use super::{Checker, Failed, Output, Res, reduce};
use crate::db::{Def, OrderedMap};
use crate::types::Type;
use crate::value::{Entry, Val};

/// Up to this many turns are written out, so that constants fold.
const MAX_UNROLLED: i64 = 32;

/// The function, with the arguments that follow the state.
struct Step<'a> {
    def: Def,
    ty: &'a Type,
    more: Vec<Val>,
}

pub(super) fn iterate(cx: &mut Checker<'_>, arguments: &[ast::ExprId]) -> Res<Val> {
    let function = cx.nested(arguments[0], |checker| match checker.resolve(arguments[0])? {
        Resolved::Function(def) => match &def.checked(checker.db).output {
            Output::Function { parameters, .. } if let Some(Some(ty)) = parameters.first() => {
                Ok((def, ty))
            }
            Output::Failed => Err(Failed),
            _ => {
                checker.fail(Code::Arguments, "its first parameter is the state, and needs a type")
            }
        },
        _ => checker.fail(Code::TypeMismatch, "`iterate` first takes the name of a `fn`"),
    });
    let times = cx.with(arguments[1], Checker::as_int);
    let mut more = cx.each(arguments[2..].iter().copied(), Checker::expr)?;
    let ((def, ty), times) = (function?, times?);
    let first = cx.at(cx.span(arguments[2]), |checker| checker.conform(more.remove(0), ty))?;
    let step = Step { def, ty, more };
    if let Some(Constant::Int(times @ ..=MAX_UNROLLED)) = cx.constant(times) {
        return (0..times).try_fold(first, |state, _| step.take(cx, state));
    }
    // No input may keep the gate in a loop for long.
    let is_few =
        cx.compare_ints(Comparison::LessEqual, times, cx.int_literal(MAX_ARRAY_LEN.into()))?;
    let (times, mut state) = (cx.only_if(is_few, times)?, Vec::new());
    flatten(cx, first, ty, &mut state)?;
    let index = reduce::with_index(cx, |checker, index, _| {
        let present = assemble(checker, ty, &mut 0, &|part| Expr::Carried(index, part))?;
        let next = step.take(checker, present)?;
        flatten(checker, next, ty, &mut state).map(|()| index)
    })?;
    let Some(&first_part) = state.first() else { return cx.record(OrderedMap::default()) };
    let whole = cx.add(Expr::Iterate { index, times, state: state.into() }, cx.ty(first_part))?;
    assemble(cx, ty, &mut 0, &|part| Expr::Part(whole, part))
}

impl Step<'_> {
    fn take(&self, cx: &mut Checker<'_>, state: Val) -> Res<Val> {
        let next = cx.inline_with(&self.def, 1 + self.more.len(), |checker, at, ty| {
            let value = at.checked_sub(1).map_or(&state, |at| &self.more[at]).clone();
            match ty {
                Some(ty) => checker.conform(value, ty),
                None => Ok(value),
            }
        })?;
        // A choice between records would otherwise nest deeper at each turn.
        let (next, mut parts) = (cx.conform(next, self.ty)?, Vec::new());
        flatten(cx, next, self.ty, &mut parts)?;
        let nodes: Vec<_> = parts.into_iter().map(|part| cx.node(part)).collect();
        assemble(cx, self.ty, &mut 0, &|part| nodes[part as usize].clone())
    }
}

/// Adds the scalars of a state to `parts`, each in its declared unit.
fn flatten(cx: &mut Checker<'_>, value: Val, ty: &Type, parts: &mut Vec<ExprId>) -> Res<()> {
    match ty {
        Type::Scalar(ty) => cx.store(value, ty).map(|id| parts.push(id)),
        Type::Record(record) => record.fields.iter().try_for_each(|(name, (ty, _))| {
            let field = cx.member(&value, name)?;
            flatten(cx, field, ty, parts)
        }),
        Type::Array(element, Some(len)) => {
            let items = cx.elements(&value, *len as usize)?;
            items.into_iter().try_for_each(|item| flatten(cx, item, element, parts))
        }
        Type::Array(_, None) => cx.fail_with_help(
            Code::TypeMismatch,
            "an array in the state of `iterate` needs a fixed length",
            "pass an array that does not change as a further argument",
        ),
    }
}

/// A state whose scalars are numbered from `next` on.
fn assemble(
    cx: &mut Checker<'_>,
    ty: &Type,
    next: &mut u32,
    part: &dyn Fn(u32) -> Expr,
) -> Res<Val> {
    match ty {
        Type::Scalar(ty) => {
            *next += 1;
            Ok(Val::of(cx.add(part(*next - 1), ty.ty())?, ty))
        }
        Type::Record(record) => {
            let entries = record.fields.iter().map(|(name, (ty, _))| {
                Ok((name.clone(), Entry::new(assemble(cx, ty, next, part)?)))
            });
            let entries = entries.collect::<Res<_>>()?;
            cx.record(entries)
        }
        Type::Array(element, len) => {
            let items = (0..len.unwrap_or(0)).map(|_| assemble(cx, element, next, part));
            let items = items.collect::<Res<_>>()?;
            cx.list(items)
        }
    }
}

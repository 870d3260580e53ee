//! The effects of production rules.
//!
//! A place is worked out like any value, whose expressions then show which scalars it is.

use crate::check::rule;
use crate::check::stopping;
use std::sync::Arc;

use wai_program::{Comparison, Effect, Expr, ExprId, Path, PathStep};
use wai_schema::EventId;
use wai_syntax::Code;
use wai_syntax::ast::{self, ExprKind};

use super::number::NO_UNIT;
use super::{Checker, Failed, Output, Res};
use crate::types::{ScalarType, Type};
use crate::value::{Place, Val};

type Effects = Vec<(ExprId, Effect)>;

/// One scalar that an effect writes, or each of an array's.
enum Slot {
    Var(wai_program::VarId),
    Field(EventId, Path),
}

pub(super) fn effects(cx: &mut Checker<'_>, body: ast::ExprId) -> Res<Effects> {
    let mut effects = Vec::new();
    statement(cx, body, cx.truth_literal(true), &mut effects)?;
    let rule = wai_program::Rule { item: Default::default(), priority: 0, effects };
    let mut outcome = Ok(());
    cx.at(cx.span(body), |checker| {
        rule.for_each_expr(|id| outcome = outcome.and_then(|()| rule::refuse_future(checker, id)));
    });
    outcome.map(|()| rule.effects)
}

fn statement(cx: &mut Checker<'_>, id: ast::ExprId, guard: ExprId, out: &mut Effects) -> Res<()> {
    cx.nested(id, |checker| match checker.frame.item[id].kind {
        ExprKind::Effect(effect) => self::effect(checker, effect, guard, out),
        ExprKind::Paren(inner) => statement(checker, inner, guard, out),
        ExprKind::Block(ref all) => {
            checker.each(all, |checker, id| statement(checker, *id, guard, out)).map(drop)
        }
        ExprKind::If(condition, then, otherwise) => {
            let condition = checker.condition(condition);
            // The branches are checked even if the condition has an error.
            let holds = condition.unwrap_or(guard);
            let branches = [(then, true)].into_iter().chain(otherwise.map(|id| (id, false)));
            checker.each(branches, |checker, (branch, is_then)| {
                let own = if is_then { holds } else { checker.not(holds)? };
                let guard = checker.and(guard, own)?;
                statement(checker, branch, guard, out)
            })?;
            condition.map(drop)
        }
        ExprKind::Missing => Err(Failed),
        _ => checker.fail_with_help(
            Code::BadEffect,
            "expected an effect",
            "the effects are `set`, `scale`, `limit`, `emit`, `halt` and `resume`",
        ),
    })
}

fn effect(cx: &mut Checker<'_>, effect: ast::Effect, guard: ExprId, out: &mut Effects) -> Res<()> {
    let effect = match effect {
        ast::Effect::Halt => Effect::Halt,
        ast::Effect::Resume => Effect::Resume,
        ast::Effect::Set { place, value } => {
            let (target, new) = (cx.expr(place), cx.expr(value));
            let (target, new, spans) = (target?, new?, (cx.span(place), cx.span(value)));
            return cx.at(spans.1, |checker| assign(checker, &target, new, spans.0, guard, out));
        }
        ast::Effect::Limit { place, low, high } => {
            let (target, ends) = (cx.expr(place), cx.each([low, high], Checker::expr));
            let (target, ends) = (target?, ends?);
            let ends = [(&ends[0], cx.span(low)), (&ends[1], cx.span(high))];
            return cx.at(cx.span(place), |checker| limit(checker, &target, ends, guard, out));
        }
        ast::Effect::Scale { action, factor } => {
            let action = cx.with(action, |checker, value| {
                let Place { event, ty, .. } = checker.as_event(value)?;
                require_action(checker, event)?;
                stopping::require_scalable(checker, "scale", &checker.label(checker.here), &ty)
                    .map(|()| event)
            });
            let is_literal = matches!(cx.frame.item[factor].kind, ExprKind::Number { .. });
            let factor = cx.with(factor, |checker, value| {
                let factor =
                    checker.store(value, &ScalarType::new(wai_schema::Kind::F64, NO_UNIT))?;
                if is_literal {
                    stopping::require_slowing(checker, factor)?;
                }
                Ok(factor)
            });
            Effect::Scale(action?, factor?)
        }
        ast::Effect::Emit { event, fields } => {
            let place = cx.with(event, Checker::as_event);
            let value = match fields {
                Some(fields) => cx.expr(fields),
                None => cx.record(Default::default()),
            };
            let (place, value) = (place?, value?);
            let span = cx.span(fields.unwrap_or(event));
            Effect::Emit(place.event, cx.at(span, |checker| checker.data(value, &place.ty))?)
        }
    };
    out.push((guard, effect));
    Ok(())
}

fn require_action(cx: &mut Checker<'_>, event: EventId) -> Res<()> {
    if cx.is_action(event) {
        return Ok(());
    }
    let message = format!("`{}` is an event, so it cannot be changed", cx.event_def(event).name);
    cx.fail_with_help(Code::BadEffect, message, "only actions and `var`s can")
}

/// What `target` reads, if that is one scalar or an action's array of them.
fn slot(cx: &mut Checker<'_>, target: &Val) -> Res<(Slot, Arc<ScalarType>)> {
    let (event, path) = match (target, target.id().map(|id| cx.node(id))) {
        (_, Some(Expr::Var(var))) => {
            let (def, leaf) = cx.db.arena().borrow().vars[var.0 as usize].clone();
            let Output::Var(declared) = &def.checked(cx.db).output else {
                return Err(Failed);
            };
            return Ok((Slot::Var(var), declared.leaves[leaf].ty.clone()));
        }
        (_, Some(Expr::Field(event, path))) => (event, path),
        (Val::Place(Place { event, path, .. }), _) => (*event, path[..].into()),
        _ => return not_a_place(cx),
    };
    require_action(cx, event)?;
    for step in &path {
        if let PathStep::Element(index) = *step {
            cx.require_constant(index, "an index into an action that is rewritten")?;
        }
    }
    let Output::Event { place, .. } = cx.event_output(event) else { return Err(Failed) };
    let ty = match place.ty.at(&path) {
        Some(Type::Array(element, _)) => Some(&**element),
        other => other,
    };
    match ty {
        Some(Type::Scalar(ty)) => Ok((Slot::Field(event, path), ty.clone())),
        _ => not_a_place(cx),
    }
}

fn not_a_place<T>(cx: &mut Checker<'_>) -> Res<T> {
    let help = "only a `var` or a field of an action can";
    cx.fail_with_help(Code::BadEffect, "this cannot be changed", help)
}

fn assign(
    cx: &mut Checker<'_>,
    target: &Val,
    value: Val,
    place: wai_syntax::Span,
    guard: ExprId,
    out: &mut Effects,
) -> Res<()> {
    cx.spend(1)?;
    if let Some(names) = target.field_names() {
        let value = super::duration::as_fields(cx, value, names.iter())?;
        let given = value.field_names().unwrap_or_default();
        if let (Val::Record(..), Some(extra)) =
            (&value, given.iter().find(|it| !names.contains(it)))
        {
            return cx.member(target, extra).map(drop);
        }
        return names.iter().try_for_each(|name| {
            if matches!(value, Val::Record(..)) && !given.contains(name) {
                return cx.fail(Code::MissingField, format!("the field `{name}` is missing"));
            }
            let (target, value) = (cx.member(target, name)?, cx.member(&value, name)?);
            assign(cx, &target, value, place, guard, out)
        });
    }
    let is_filled = matches!(target, Val::Place(_)) && !value.is_array();
    if target.is_array() && !is_filled {
        let Some(len) = target.fixed_len() else {
            let help = "set its elements one by one, or give it a length in its type";
            let message = "an array of no fixed length cannot be replaced";
            return cx.fail_with_help(Code::BadEffect, message, help);
        };
        let values =
            if value.id().is_some() { vec![value; len] } else { cx.elements(&value, len)? };
        return (0..).zip(values).try_for_each(|(at, value)| {
            let target = cx.element(target, cx.int_literal(at))?;
            assign(cx, &target, value, place, guard, out)
        });
    }
    if let Some(Expr::Pick { index, options }) = target.id().map(|id| cx.node(id)) {
        // An index out of range is unknown, so it may be any of them.
        let (first, len) = (cx.int_literal(0), cx.int_literal(options.len() as i64));
        let above = cx.compare_ints(Comparison::LessEqual, first, index)?;
        let below = cx.compare_ints(Comparison::Less, index, len)?;
        let inside = cx.and(above, below)?;
        let index = cx.only_if(inside, index)?;
        return (0..).zip(options).try_for_each(|(at, option)| {
            let is_chosen = cx.compare_ints(Comparison::Equal, index, cx.int_literal(at))?;
            let guard = cx.and(guard, is_chosen)?;
            assign(cx, &target.clone().with_id(option), value.clone(), place, guard, out)
        });
    }
    let (slot, ty) = cx.at(place, |checker| self::slot(checker, target))?;
    let value = cx.store(value, &ty)?;
    out.push((
        guard,
        match slot {
            Slot::Var(var) => Effect::SetVar(var, value),
            Slot::Field(action, path) => Effect::SetField(action, path, value),
        },
    ));
    Ok(())
}

fn limit(
    cx: &mut Checker<'_>,
    target: &Val,
    ends: [(&Val, wai_syntax::Span); 2],
    guard: ExprId,
    out: &mut Effects,
) -> Res<()> {
    if let Some(names) = target.field_names() {
        return names.iter().try_for_each(|name| {
            let field = cx.member(target, name)?;
            limit(cx, &field, ends, guard, out)
        });
    }
    let (Slot::Field(action, path), ty) = self::slot(cx, target)? else {
        let help = "for a `var`, write `set x = clamp(x, low, high)`";
        return cx.fail_with_help(Code::BadEffect, "`limit` is for a field of an action", help);
    };
    if !ty.is_number() {
        return cx.mismatch("a number to limit", target);
    }
    let ends = cx.each(ends, |c, (end, span)| c.at(span, |c| c.store(end.clone(), &ty)))?;
    out.push((guard, Effect::Limit { action, path, low: ends[0], high: ends[1] }));
    Ok(())
}

//! The effects of production rules.
//!
//! A place is worked out like any value, whose expressions then show which scalars it is.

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

impl Checker<'_> {
    pub(super) fn effects(&mut self, body: ast::ExprId) -> Res<Effects> {
        let mut effects = Vec::new();
        self.statement(body, self.truth_literal(true), &mut effects)?;
        let rule = wai_program::Rule { item: Default::default(), priority: 0, effects };
        let mut outcome = Ok(());
        self.at(self.span(body), |checker| {
            rule.for_each_expr(|id| outcome = outcome.and_then(|()| checker.refuse_future(id)));
        });
        outcome.map(|()| rule.effects)
    }

    fn statement(&mut self, id: ast::ExprId, guard: ExprId, out: &mut Effects) -> Res<()> {
        self.nested(id, |checker| match checker.frame.item[id].kind {
            ExprKind::Effect(effect) => checker.effect(effect, guard, out),
            ExprKind::Paren(inner) => checker.statement(inner, guard, out),
            ExprKind::Block(ref all) => {
                checker.each(all, |checker, id| checker.statement(*id, guard, out)).map(drop)
            }
            ExprKind::If(condition, then, otherwise) => {
                let condition = checker.condition(condition);
                // The branches are checked even if the condition has an error.
                let holds = condition.unwrap_or(guard);
                let branches = [(then, true)].into_iter().chain(otherwise.map(|id| (id, false)));
                checker.each(branches, |checker, (branch, is_then)| {
                    let own = if is_then { holds } else { checker.not(holds)? };
                    let guard = checker.and(guard, own)?;
                    checker.statement(branch, guard, out)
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

    fn effect(&mut self, effect: ast::Effect, guard: ExprId, out: &mut Effects) -> Res<()> {
        let effect = match effect {
            ast::Effect::Halt => Effect::Halt,
            ast::Effect::Resume => Effect::Resume,
            ast::Effect::Set { place, value } => {
                let (target, new) = (self.expr(place), self.expr(value));
                let (target, new, spans) = (target?, new?, (self.span(place), self.span(value)));
                return self
                    .at(spans.1, |checker| checker.assign(&target, new, spans.0, guard, out));
            }
            ast::Effect::Limit { place, low, high } => {
                let (target, ends) = (self.expr(place), self.each([low, high], Self::expr));
                let (target, ends) = (target?, ends?);
                let ends = [(&ends[0], self.span(low)), (&ends[1], self.span(high))];
                return self
                    .at(self.span(place), |checker| checker.limit(&target, ends, guard, out));
            }
            ast::Effect::Scale { action, factor } => {
                let action = self.with(action, |checker, value| {
                    let Place { event, ty, .. } = checker.as_event(value)?;
                    checker.require_action(event)?;
                    checker.require_scalable(&checker.label(checker.here), &ty).map(|()| event)
                });
                let is_literal = matches!(self.frame.item[factor].kind, ExprKind::Number { .. });
                let factor = self.with(factor, |checker, value| {
                    let factor =
                        checker.store(value, &ScalarType::new(wai_schema::Kind::F64, NO_UNIT))?;
                    if is_literal {
                        checker.require_slowing(factor)?;
                    }
                    Ok(factor)
                });
                Effect::Scale(action?, factor?)
            }
            ast::Effect::Emit { event, fields } => {
                let place = self.with(event, Self::as_event);
                let value = match fields {
                    Some(fields) => self.expr(fields),
                    None => self.record(Default::default()),
                };
                let (place, value) = (place?, value?);
                let span = self.span(fields.unwrap_or(event));
                Effect::Emit(place.event, self.at(span, |checker| checker.data(value, &place.ty))?)
            }
        };
        out.push((guard, effect));
        Ok(())
    }

    fn require_action(&mut self, event: EventId) -> Res<()> {
        if self.is_action(event) {
            return Ok(());
        }
        let message =
            format!("`{}` is an event, so it cannot be changed", self.event_def(event).name);
        self.fail_with_help(Code::BadEffect, message, "only actions and `var`s can")
    }

    /// What `target` reads, if that is one scalar or an action's array of them.
    fn slot(&mut self, target: &Val) -> Res<(Slot, Arc<ScalarType>)> {
        let (event, path) = match (target, target.id().map(|id| self.node(id))) {
            (_, Some(Expr::Var(var))) => {
                let (def, leaf) = self.db.arena().borrow().vars[var.0 as usize].clone();
                let Output::Var(declared) = &def.checked(self.db).output else {
                    return Err(Failed);
                };
                return Ok((Slot::Var(var), declared.leaves[leaf].ty.clone()));
            }
            (_, Some(Expr::Field(event, path))) => (event, path),
            (Val::Place(Place { event, path, .. }), _) => (*event, path[..].into()),
            _ => return self.not_a_place(),
        };
        self.require_action(event)?;
        for step in &path {
            if let PathStep::Element(index) = *step {
                self.require_constant(index, "an index into an action that is rewritten")?;
            }
        }
        let Output::Event { place, .. } = self.event_output(event) else { return Err(Failed) };
        let ty = match place.ty.at(&path) {
            Some(Type::Array(element, _)) => Some(&**element),
            other => other,
        };
        match ty {
            Some(Type::Scalar(ty)) => Ok((Slot::Field(event, path), ty.clone())),
            _ => self.not_a_place(),
        }
    }

    fn not_a_place<T>(&mut self) -> Res<T> {
        let help = "only a `var` or a field of an action can";
        self.fail_with_help(Code::BadEffect, "this cannot be changed", help)
    }

    fn assign(
        &mut self,
        target: &Val,
        value: Val,
        place: wai_syntax::Span,
        guard: ExprId,
        out: &mut Effects,
    ) -> Res<()> {
        self.spend(1)?;
        if let Some(names) = target.field_names() {
            let given = value.field_names().unwrap_or_default();
            if let (Val::Record(..), Some(extra)) =
                (&value, given.iter().find(|it| !names.contains(it)))
            {
                return self.member(target, extra).map(drop);
            }
            return names.iter().try_for_each(|name| {
                if matches!(value, Val::Record(..)) && !given.contains(name) {
                    return self.fail(Code::MissingField, format!("the field `{name}` is missing"));
                }
                let (target, value) = (self.member(target, name)?, self.member(&value, name)?);
                self.assign(&target, value, place, guard, out)
            });
        }
        let is_filled = matches!(target, Val::Place(_)) && !value.is_array();
        if target.is_array() && !is_filled {
            let Some(len) = target.fixed_len() else {
                let help = "set its elements one by one, or give it a length in its type";
                let message = "an array of no fixed length cannot be replaced";
                return self.fail_with_help(Code::BadEffect, message, help);
            };
            let values =
                if value.id().is_some() { vec![value; len] } else { self.elements(&value, len)? };
            return (0..).zip(values).try_for_each(|(at, value)| {
                let target = self.element(target, self.int_literal(at))?;
                self.assign(&target, value, place, guard, out)
            });
        }
        if let Some(Expr::Pick { index, options }) = target.id().map(|id| self.node(id)) {
            // An index out of range is unknown, so it may be any of them.
            let (first, len) = (self.int_literal(0), self.int_literal(options.len() as i64));
            let above = self.compare_ints(Comparison::LessEqual, first, index)?;
            let below = self.compare_ints(Comparison::Less, index, len)?;
            let inside = self.and(above, below)?;
            let index = self.only_if(inside, index)?;
            return (0..).zip(options).try_for_each(|(at, option)| {
                let is_chosen =
                    self.compare_ints(Comparison::Equal, index, self.int_literal(at))?;
                let guard = self.and(guard, is_chosen)?;
                self.assign(&target.clone().with_id(option), value.clone(), place, guard, out)
            });
        }
        let (slot, ty) = self.at(place, |checker| checker.slot(target))?;
        let value = self.store(value, &ty)?;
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
        &mut self,
        target: &Val,
        ends: [(&Val, wai_syntax::Span); 2],
        guard: ExprId,
        out: &mut Effects,
    ) -> Res<()> {
        if let Some(names) = target.field_names() {
            return names.iter().try_for_each(|name| {
                let field = self.member(target, name)?;
                self.limit(&field, ends, guard, out)
            });
        }
        let (Slot::Field(action, path), ty) = self.slot(target)? else {
            let help = "for a `var`, write `set x = clamp(x, low, high)`";
            return self.fail_with_help(
                Code::BadEffect,
                "`limit` is for a field of an action",
                help,
            );
        };
        if !ty.is_number() {
            return self.mismatch("a number to limit", target);
        }
        let ends = self.each(ends, |c, (end, span)| c.at(span, |c| c.store(end.clone(), &ty)))?;
        out.push((guard, Effect::Limit { action, path, low: ends[0], high: ends[1] }));
        Ok(())
    }
}

//! What a `with` puts in the place of a module's `let`s, events and actions.

use wai_syntax::Code;

use super::{Checker, Output, Res};
use crate::types::Type;
use crate::value::Val;

/// The value that a `with` gives the item that is being declared.
pub(super) fn given_value(cx: &mut Checker<'_>) -> Res<Option<Val>> {
    let (db, name) = (cx.db, cx.def.name.clone());
    match cx.def.module.overrides(db).with.as_ref().map(|with| &with.checked(db).output) {
        Some(Output::With(_, types)) if types.iter().any(|it| it.0 == name) => cx
            .fail(Code::BadOverride, format!("`with` gives `{name}` a type, where a value is due")),
        Some(Output::With(Val::Record(values, _), _)) => {
            Ok(values.get(&name).map(|it| it.value.clone()))
        }
        _ => Ok(None),
    }
}

pub(super) fn as_let(cx: &mut Checker<'_>, value: Val, ty: Option<&Type>) -> Res<Output> {
    match ty {
        Some(ty) => cx.conform(value, ty).map(Output::Value),
        None => Ok(Output::Value(value)),
    }
}

/// The module's own event or action is then not declared, and its name stands for the given one.
pub(super) fn as_event(
    cx: &mut Checker<'_>,
    value: Val,
    ty: &Type,
    is_action: bool,
) -> Res<Output> {
    let (name, place) = (cx.def.name.clone(), cx.as_event(value.clone())?);
    if cx.is_action(place.event) != is_action {
        let wanted = if is_action { "an action" } else { "an event" };
        return cx.fail(
            Code::BadOverride,
            format!("`{name}` is {wanted}, and what `with` gives it is not"),
        );
    }
    if !place.ty.serves_as(ty) {
        let message = format!("`{name}` is a `{ty}`, and `with` gives it a `{}`", place.ty);
        let help =
            "it needs all the fields of that type; if the module names the type, give that too";
        return cx.fail_with_help(Code::TypeMismatch, message, help);
    }
    Ok(Output::Value(value))
}

//! `as_of(event, value)`: a value as it was when the latest event came.

use wai_program::{Expr, ExprId};
use wai_schema::EventId;
use wai_syntax::{Code, ast};

use super::{Checker, Failed, Res};
use crate::arena::PARAMETERS;
use crate::value::{Lift, Val};

pub(super) fn as_of(cx: &mut Checker<'_>, event: ast::ExprId, value: ast::ExprId) -> Res<Val> {
    let event = cx.with(event, |checker, value| match value {
        // A part of an event comes when that does.
        Val::Place(place) => Ok(place.event),
        other => checker.mismatch("an event", &other),
    });
    let (value, event) = (cx.expr(value), event?);
    cx.lift(Lift::AsOf(event), vec![value?])
}

/// One scalar of it, or `None` for a constant, which is the same at all times.
pub(super) fn sampled(cx: &mut Checker<'_>, event: EventId, operand: ExprId) -> Res<Option<Expr>> {
    let facts = cx.facts(operand).clone();
    let events = || facts.names.iter().copied().chain([event]);
    let declared = cx.db.arena().borrow().events.len();
    let refused = match cx.constant(operand) {
        Some(_) => return Ok(None),
        // Each call decides.
        _ if events().any(|it| it == PARAMETERS) => return Err(Failed),
        _ if events().any(|it| it.0 as usize >= declared) => "a query's stream",
        _ if events().any(|it| cx.is_action(it)) => "an action",
        _ if facts.has_past || facts.has_future || !facts.recalls.is_empty() => {
            "earlier or later steps"
        }
        _ if !facts.vars.is_empty() => "a `var`",
        _ if facts.has_key => "a key",
        _ if facts.free_indices != 0 => "the element of a `for`",
        _ => return Ok(Some(Expr::AsOf(event, operand))),
    };
    let help = "it keeps single values that are worked out from the latest events and the time";
    cx.fail_with_help(Code::BadTemporal, format!("`as_of` cannot depend on {refused}"), help)
}

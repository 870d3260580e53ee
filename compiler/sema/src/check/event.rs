//! Events and actions.

use crate::check::clause;
use crate::check::declare;
use crate::check::fallback;
use crate::check::rule;
use crate::check::stopping;
use crate::check::temporal;
use crate::check::{given, model};
use std::sync::Arc;

use wai_program::Repair;
use wai_program::Ty;
use wai_schema::EventId;
use wai_syntax::ast::{self, ClauseKind, ExprKind, Name, Namespace};
use wai_syntax::{Code, Dimension, Problem, Unit};

use super::{Behaviour, Checker, Failed, Output, Res};
use crate::db::{Def, Part, Target, is_model_step};
use crate::fold;
use crate::types::{RecordType, Type};
use crate::value::{Place, Val};

pub(super) fn event(cx: &mut Checker<'_>, is_action: bool, ty: Option<&ast::Type>) -> Res<Output> {
    let ty = match declare::annotation(cx, ty)? {
        None => Type::Record(Arc::new(declare::record_type(cx, &[])?)),
        Some(Type::Record(record)) if record.name.is_none() => {
            let name = Some(cx.def.name.clone());
            Type::Record(Arc::new(RecordType { name, ..Arc::unwrap_or_clone(record) }))
        }
        Some(ty @ Type::Record(_)) => ty,
        Some(other) => {
            let message = format!("an event is a record, and `{other}` is not");
            let help = format!("give it a field: `{{ value: {other} }}`");
            return cx.fail_with_help(Code::TypeMismatch, message, help);
        }
    };
    if let Some(value) = given::given_value(cx)? {
        return given::as_event(cx, value, &ty, is_action);
    }
    let id = cx.db.arena().borrow_mut().events.insert_full(cx.def.clone()).0;
    let place = Place { event: EventId(id as u32), path: Vec::new(), ty };
    Ok(Output::Event { place, is_action })
}

pub(super) fn behaviour(cx: &mut Checker<'_>, is_action: bool) -> Res<Output> {
    let event = Def { part: Part::Item(Namespace::Value), ..cx.def.clone() };
    let ty = match &event.checked(cx.db).output {
        Output::Event { place, .. } => &place.ty,
        // A `with` has put another event in its place, with clauses of its own.
        Output::Value(given) => return Ok(Output::Value(given.clone())),
        _ => return Err(Failed),
    };
    let clauses = match is_action {
        true => clause::clauses(
            cx,
            "an action",
            &["from", "to", "stale", "fallback", "repair", "capacity"],
        ),
        false if is_model_step(cx.frame.item) => model::step_clauses(cx),
        false => clause::clauses(cx, "an event", &["from", "to", "stale", "for each", "capacity"]),
    };
    let mut behaviour = Behaviour::default();
    cx.each(clauses, |checker, clause| {
        match clause {
            ClauseKind::From(topic) => behaviour.from = Some(self::topic(checker, topic)?),
            ClauseKind::To(topic) => behaviour.to = Some(self::topic(checker, topic)?),
            ClauseKind::Stale(id) => behaviour.stale = stale(checker, *id, ty, is_action)?,
            ClauseKind::Fallback(id) => behaviour.fallback = fallback::fallback(checker, *id, ty)?,
            ClauseKind::Capacity(id) => behaviour.capacity = clause::capacity(checker, *id),
            ClauseKind::ForEach(names) => behaviour.key = Some(key(checker, names, ty)?),
            ClauseKind::Every(id) => behaviour.period = Some(rule::period(checker, *id)?),
            ClauseKind::Repair(how) => behaviour.repair = Some(repair(checker, how, ty)?),
            _ => {}
        }
        Ok(())
    })?;
    Ok(Output::Behaviour(behaviour))
}

fn repair(cx: &mut Checker<'_>, how: &Name, ty: &Type) -> Res<Repair> {
    match how.text.as_str() {
        "nearest" => Ok(Repair::Nearest),
        "slower" => cx.at(how.span, |cx| {
            let action = cx.frame.item.name.text.as_str();
            stopping::require_scalable(cx, "repair slower", action, ty).map(|()| Repair::Slower)
        }),
        other => {
            let message = format!("a repair is `slower` or `nearest`, not `{other}`");
            let problem = Problem::new(Code::Unsupported, how.span, message);
            Err(cx.report(problem.suggest(other, ["slower", "nearest"])))
        }
    }
}

/// Finds the array whose elements have the field that `for each` names.
fn key(cx: &mut Checker<'_>, names: &[Name], ty: &Type) -> Res<[usize; 2]> {
    let (Type::Record(record), Some(name)) = (ty, names.last()) else { return Err(Failed) };
    let is_key =
        |ty: &Type| matches!(ty, Type::Scalar(it) if matches!(it.ty(), Ty::Int | Ty::Text));
    let found = record.fields.values().enumerate().filter_map(|(array, (ty, _))| {
        let Type::Array(element, None) = ty else { return None };
        let Type::Record(element) = &**element else { return None };
        let (field, _, (ty, _)) = element.fields.get_full(&name.text)?;
        is_key(ty).then_some([array, field])
    });
    if let ([only], [_]) = (&found.collect::<Vec<_>>()[..], names) {
        return Ok(*only);
    }
    let message = "an event's `for each` takes one string, integer or enum that the elements of one of its arrays have";
    let help = "to judge each value of one of the event's own fields by itself, write `for each` on the rule";
    Err(cx.report(Problem::new(Code::BadSlicing, name.span, message).help(help)))
}

fn topic(cx: &mut Checker<'_>, name: &Name) -> Res<smol_str::SmolStr> {
    if name.text.is_empty() {
        return Err(cx.report(Problem::new(Code::BadValue, name.span, "a topic needs a name")));
    }
    Ok(name.text.clone())
}

fn stale(cx: &mut Checker<'_>, id: ast::ExprId, ty: &Type, is_action: bool) -> Res<Option<i64>> {
    let is_time =
        |value: &Val| matches!(value, Val::Num(it) if it.unit.dimension == Dimension::TIME);
    if is_word(cx, id, "never", is_time) {
        return Ok(None);
    }
    let number = cx.number(id)?;
    if cx.constant(number.id) == Some(fold::float(f64::INFINITY)) {
        let seconds = Unit::si(Dimension::TIME);
        return cx.at(cx.span(id), |it| it.require_dimension(&number, &seconds)).map(|()| None);
    }
    // An action's defaults also fill what `emit` and `fallback` leave out.
    if let Some(field) = ty.find(&|scalar| scalar.default.is_some() && !is_action) {
        let message = format!("the default of `{field}` never applies");
        let help = "with `stale`, an event that has not come is stale, so its fields are unknown";
        cx.report(Problem::new(Code::UnusedDefault, cx.span(id), message).help(help));
    }
    cx.at(cx.span(id), |checker| temporal::nanoseconds(checker, number)).map(Some)
}

/// Whether it is this word of a clause. A `const` or a `let` of that name comes first, if it
/// `fits` the clause.
pub(super) fn is_word(
    cx: &Checker<'_>,
    id: ast::ExprId,
    word: &str,
    fits: fn(&Val) -> bool,
) -> bool {
    let ast::Expr { span, kind: ExprKind::Name(text) } = &cx.frame.item[id] else {
        return false;
    };
    let name = Name { text: text.clone(), span: *span };
    let is_hidden = || match cx.find(cx.frame.module, Namespace::Value, &name) {
        Some(Target::Def(def)) => {
            matches!(&def.checked(cx.db).output, Output::Value(value) if fits(value))
        }
        _ => false,
    };
    text == word && !is_hidden()
}

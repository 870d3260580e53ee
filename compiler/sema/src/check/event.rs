//! Events and actions.

use std::sync::Arc;

use wai_schema::EventId;
use wai_syntax::ast::{self, ClauseKind, ExprKind, Name, Namespace};
use wai_syntax::{Code, Dimension, Problem, Unit};

use super::{Behaviour, Checker, Failed, Output, Res};
use crate::db::{Def, Part, Target, is_model_step};
use crate::fold;
use crate::types::{RecordType, Type};
use crate::value::{Place, Val};

impl Checker<'_> {
    pub(super) fn event(&mut self, is_action: bool, ty: Option<&ast::Type>) -> Res<Output> {
        let ty = match self.annotation(ty)? {
            None => Type::Record(Arc::new(self.record_type(&[])?)),
            Some(Type::Record(record)) if record.name.is_none() => {
                let name = Some(self.def.name.clone());
                Type::Record(Arc::new(RecordType { name, ..Arc::unwrap_or_clone(record) }))
            }
            Some(ty @ Type::Record(_)) => ty,
            Some(other) => {
                let message = format!("an event is a record, and `{other}` is not");
                let help = format!("give it a field: `{{ value: {other} }}`");
                return self.fail_with_help(Code::TypeMismatch, message, help);
            }
        };
        let id = self.db.arena().borrow_mut().events.insert_full(self.def.clone()).0;
        let place = Place { event: EventId(id as u32), path: Vec::new(), ty };
        Ok(Output::Event { place, is_action })
    }

    pub(super) fn behaviour(&mut self, is_action: bool) -> Res<Output> {
        let event = Def { part: Part::Item(Namespace::Value), ..self.def.clone() };
        let Output::Event { place: Place { ty, .. }, .. } = &event.checked(self.db).output else {
            return Err(Failed);
        };
        let clauses = match is_action {
            true => self
                .clauses("an action", &["from", "to", "stale", "fallback", "repair", "capacity"]),
            false if is_model_step(self.frame.item) => self.step_clauses(),
            false => self.clauses("an event", &["from", "to", "stale", "capacity"]),
        };
        let mut behaviour = Behaviour::default();
        self.each(clauses, |checker, clause| {
            match clause {
                ClauseKind::From(topic) => behaviour.from = Some(checker.topic(topic)?),
                ClauseKind::To(topic) => behaviour.to = Some(checker.topic(topic)?),
                ClauseKind::Stale(id) => behaviour.stale = checker.stale(*id, ty, is_action)?,
                ClauseKind::Fallback(id) => behaviour.fallback = checker.fallback(*id, ty)?,
                ClauseKind::Capacity(id) => behaviour.capacity = checker.capacity(*id),
                ClauseKind::Every(id) => behaviour.period = Some(checker.period(*id)?),
                ClauseKind::Repair(how) if how.text == "nearest" => behaviour.is_repaired = true,
                ClauseKind::Repair(how) => {
                    let message = format!("the only repair is `nearest`, not `{}`", how.text);
                    return Err(checker.report(Problem::new(Code::Unsupported, how.span, message)));
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(Output::Behaviour(behaviour))
    }

    fn topic(&mut self, name: &Name) -> Res<smol_str::SmolStr> {
        if name.text.is_empty() {
            return Err(self.report(Problem::new(
                Code::BadValue,
                name.span,
                "a topic needs a name",
            )));
        }
        Ok(name.text.clone())
    }

    fn stale(&mut self, id: ast::ExprId, ty: &Type, is_action: bool) -> Res<Option<i64>> {
        let is_time =
            |value: &Val| matches!(value, Val::Num(it) if it.unit.dimension == Dimension::TIME);
        if self.is_word(id, "never", is_time) {
            return Ok(None);
        }
        let number = self.number(id)?;
        if self.constant(number.id) == Some(fold::float(f64::INFINITY)) {
            let seconds = Unit::si(Dimension::TIME);
            return self
                .at(self.span(id), |it| it.require_dimension(&number, &seconds))
                .map(|()| None);
        }
        // An action's defaults also fill what `emit` and `fallback` leave out.
        if let Some(field) = ty.find(&|scalar| scalar.default.is_some() && !is_action) {
            let message = format!("the default of `{field}` never applies");
            let help =
                "with `stale`, an event that has not come is stale, so its fields are unknown";
            self.report(Problem::new(Code::UnusedDefault, self.span(id), message).help(help));
        }
        self.at(self.span(id), |checker| checker.nanoseconds(number)).map(Some)
    }

    /// Whether it is this word of a clause. A `const` or a `let` of that name comes first, if it
    /// `fits` the clause.
    pub(super) fn is_word(&self, id: ast::ExprId, word: &str, fits: fn(&Val) -> bool) -> bool {
        let ast::Expr { span, kind: ExprKind::Name(text) } = &self.frame.item[id] else {
            return false;
        };
        let name = Name { text: text.clone(), span: *span };
        let is_hidden = || match self.find(self.frame.module, Namespace::Value, &name) {
            Some(Target::Def(def)) => {
                matches!(&def.checked(self.db).output, Output::Value(value) if fits(value))
            }
            _ => false,
        };
        text == word && !is_hidden()
    }
}

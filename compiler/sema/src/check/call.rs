//! Functions, and the filters that look like calls.

use crate::check::clause;
use crate::check::declare;
use crate::check::model;
use crate::check::zone;
use wai_program::{Expr, PathStep, Ty};
use wai_syntax::Code;
use wai_syntax::ast::{self, Binding, ExprKind, ItemKind, Name, Namespace, Parameter};

use super::builtin::{self, Builtin};
use super::model::Site;
use super::name::Resolved;
use super::{Checker, Failed, Frame, Local, Output, Res};
use crate::arena::PARAMETERS;
use crate::db::{Def, Target};
use crate::types::Type;
use crate::value::{Place, Val};

impl Checker<'_> {
    /// Checks the body with arguments about which only their types are known.
    pub(super) fn fn_item(&mut self, parameters: &[Parameter], result: &Binding) -> Res<Output> {
        let _ = clause::refuse_repeats(self, parameters.iter().map(|parameter| &parameter.name));
        let types =
            self.each(parameters, |checker, it| declare::annotation(checker, it.ty.as_ref()));
        let (result_type, types) = (declare::annotation(self, result.ty.as_ref())?, types?);
        for (at, (parameter, ty)) in (0..).zip(parameters.iter().zip(&types)) {
            let value = ty.as_ref().ok_or(Failed).and_then(|ty| {
                let all = Place { event: PARAMETERS, path: Vec::new(), ty: ty.clone() };
                self.step(&all, PathStep::Member(at), ty)
            });
            self.frame.locals.push(Local::Named(parameter.name.text.clone(), value));
        }
        // With no problem reported, a failure only means that the rest depends on the arguments.
        let _ = declare::annotated(self, result.value, result_type.as_ref());
        Ok(Output::Function { parameters: types, result: result_type })
    }

    /// The built-in function that `callee` names. Only a `fn` or an event hides one, so a value
    /// may be called `min` or `count`.
    pub(super) fn builtin_named(&self, callee: ast::ExprId) -> Option<Builtin> {
        let ast::Expr { span, kind: ExprKind::Name(text) } = &self.frame.item[callee] else {
            return None;
        };
        let (builtin, name) = (builtin::named(text)?, Name { text: text.clone(), span: *span });
        let is_hidden = match self.find(self.frame.module, Namespace::Value, &name) {
            Some(Target::Def(def)) => matches!(
                def.item(self.db).map(|item| &item.kind),
                Some(ItemKind::Fn { .. } | ItemKind::Event { .. })
            ),
            _ => false,
        };
        // Outside a model the names of draws are free for any use.
        let is_hidden = is_hidden
            || matches!(builtin, Builtin::Draw(_))
                && !model::is_in_model(self)
                && self.is_declared(&name);
        (!is_hidden).then_some(builtin)
    }

    pub(super) fn call(
        &mut self,
        callee: ast::ExprId,
        arguments: &[ast::ExprId],
        site: Option<Site>,
    ) -> Res<Val> {
        if let Some(builtin) = self.builtin_named(callee) {
            return self.builtin(builtin, self.text(self.span(callee)), arguments, site);
        }
        // A field or a parameter may share its name with the function.
        let function = match &self.frame.item[callee].kind {
            ExprKind::Name(text) if !self.frame.locals.is_empty() => {
                let name = Name { text: text.clone(), span: self.span(callee) };
                let is_fn = |def: &Def| {
                    def.item(self.db).is_some_and(|item| matches!(item.kind, ItemKind::Fn { .. }))
                };
                let target = self.find(self.frame.module, Namespace::Value, &name);
                target.filter(|it| matches!(it, Target::Def(def) if is_fn(def))).zip(Some(name))
            }
            _ => None,
        };
        let resolved = self.nested(callee, |checker| match function {
            Some((target, name)) => checker.follow(target, &name),
            None => checker.resolve(callee),
        });
        match resolved? {
            Resolved::Function(def) => {
                let value = self.inline(&def, arguments)?;
                self.watch(self.here, &value);
                Ok(value)
            }
            Resolved::Value(event @ Val::Place(_)) => self.filter(event, arguments),
            _ => {
                let message = format!("`{}` is no function or event", self.text(self.span(callee)));
                self.fail(Code::TypeMismatch, message)
            }
        }
    }

    pub(super) fn require_count(&mut self, name: &str, wanted: usize, found: usize) -> Res<()> {
        if wanted == found {
            return Ok(());
        }
        let plural = if wanted == 1 { "" } else { "s" };
        self.fail(Code::Arguments, format!("`{name}` takes {wanted} argument{plural}, not {found}"))
    }

    fn inline(&mut self, def: &Def, arguments: &[ast::ExprId]) -> Res<Val> {
        self.inline_with(def, arguments.len(), |checker, at, ty| {
            declare::annotated(checker, arguments[at], ty)
        })
    }

    /// `argument` gives each of `count` arguments, fitted to its parameter's type.
    pub(super) fn inline_with(
        &mut self,
        def: &Def,
        count: usize,
        mut argument: impl FnMut(&mut Self, usize, Option<&Type>) -> Res<Val>,
    ) -> Res<Val> {
        let item = def.item(self.db).ok_or(Failed)?;
        let (
            Output::Function { parameters: types, result },
            ItemKind::Fn { parameters, result: body },
        ) = (&def.checked(self.db).output, &item.kind)
        else {
            return Err(Failed);
        };
        self.require_count(&def.name, parameters.len(), count)?;
        let locals = self.each(parameters.iter().zip(types).enumerate(), |c, (at, (it, ty))| {
            Ok(Local::Named(it.name.text.clone(), Ok(argument(c, at, ty.as_ref())?)))
        })?;
        let anchor = Some((self.here, format!("in this call of `{}`", def.name)));
        let asked = zone::asked_about(self, def, &locals);
        let value = self.inside(Frame { module: def.module, item, locals, anchor }, |checker| {
            declare::annotated(checker, body.value, result.as_ref())
        })?;
        zone::note(self, asked, &value);
        Ok(value)
    }

    fn filter(&mut self, event: Val, conditions: &[ast::ExprId]) -> Res<Val> {
        let occurs = self.as_truth(event.clone())?;
        self.frame.locals.push(Local::Fields(event));
        let conditions = self.conditions(conditions);
        self.frame.locals.pop();
        let all: Box<[_]> = [occurs].into_iter().chain(conditions?).collect();
        Ok(Val::Bool(if all.len() == 1 { occurs } else { self.add(Expr::And(all), Ty::Bool)? }))
    }
}

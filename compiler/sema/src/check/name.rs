//! What names and dotted paths stand for.

use crate::check::model;
use std::sync::Arc;

use wai_program::{Expr, Ty};
use wai_schema::{EventId, Kind};
use wai_syntax::ast::{self, ExprKind, ItemKind, Name, Namespace};
use wai_syntax::{Code, Dimension, Edit, Problem, Unit};

use super::{Checker, Failed, Local, Meaning, Output, Res, START, builtin};
use crate::db::{Db, Def, Import, Module, Part, Target, lookup, visible_names};
use crate::stdlib;
use crate::types::{BUILT_IN_TYPES, ScalarType, Type};
use crate::value::{Num, Place, Sources, Val};

/// What the start of a dotted expression is.
pub(super) enum Resolved {
    Value(Val),
    Function(Def),
    Type(Def, Type),
    Module(Module),
}

/// The item that a path through modules leads to, if there is one.
pub(crate) fn resolve_path(
    db: &dyn Db,
    module: Module,
    namespace: Namespace,
    path: &[Name],
) -> Option<Target> {
    path.iter().try_fold(Target::Module(module), |target, name| match target {
        Target::Module(module) => lookup(db, module, namespace, name.text.clone()).clone(),
        Target::Def(_) => None,
        other => Some(other),
    })
}

impl<'db> Checker<'db> {
    /// Resolves an expression that may also name a module, a type or a function.
    pub(super) fn resolve(&mut self, id: ast::ExprId) -> Res<Resolved> {
        let ast::Expr { span, kind } = &self.frame.item[id];
        match kind {
            ExprKind::Name(text) => self.bare_name(&Name { text: text.clone(), span: *span }),
            ExprKind::Member(base, name) => {
                let base = self.nested(*base, |checker| checker.resolve(*base))?;
                self.at(name.span, |checker| checker.resolve_member(base, name))
            }
            _ => self.expr(id).map(Resolved::Value),
        }
    }

    pub(super) fn value_of(&mut self, resolved: Resolved) -> Res<Val> {
        let what = match resolved {
            Resolved::Value(value) => return Ok(value),
            Resolved::Function(_) => "a function, which needs arguments",
            Resolved::Type(..) => "a type, not a value",
            Resolved::Module(_) => "a module, not a value",
        };
        self.fail(Code::TypeMismatch, format!("`{}` is {what}", self.text(self.here)))
    }

    fn bare_name(&mut self, name: &Name) -> Res<Resolved> {
        for local in self.frame.locals.iter().rev() {
            match local {
                Local::Named(text, value) if *text == name.text => {
                    let value = value.clone()?;
                    self.note(name.span, Meaning::Value(value.clone()), None);
                    return Ok(Resolved::Value(value));
                }
                Local::Fields(event @ Val::Place(Place { ty: Type::Record(ty), .. }))
                    if ty.fields.contains_key(&name.text) =>
                {
                    let event = Resolved::Value(event.clone());
                    return self.at(name.span, |checker| checker.resolve_member(event, name));
                }
                Local::Refused(text, help) if *text == name.text => {
                    let problem = Problem::new(
                        Code::BadQuery,
                        name.span,
                        format!("`{text}` cannot be read here"),
                    );
                    return Err(self.report(problem.help(*help)));
                }
                _ => {}
            }
        }
        let key = self.keys.iter().position(|key| key.name == name.text);
        if let Some(key) = key.filter(|_| self.frame.anchor.is_none()) {
            return self.key(key).map(Resolved::Value);
        }
        let module = self.frame.module;
        if let Some(target) = self.find(module, Namespace::Value, name) {
            return self.follow(target, name);
        }
        if let Some(value) = self.built_in_value(&name.text) {
            return value.map(Resolved::Value);
        }
        match self.find(module, Namespace::Type, name) {
            Some(target) => self.follow(target, name),
            None => self.undeclared(module, Namespace::Value, name),
        }
    }

    /// A model's `start`, or else an error.
    fn undeclared(&mut self, module: Module, namespace: Namespace, name: &Name) -> Res<Resolved> {
        let is_start = namespace == Namespace::Value && name.text == START;
        let Some(start) = is_start.then(|| model::model_event(self, module, Part::Start)).flatten()
        else {
            return Err(self.unknown_name(module, namespace, name));
        };
        let start = Val::Place(start?);
        self.note(name.span, Meaning::Value(start.clone()), None);
        Ok(Resolved::Value(start))
    }

    /// Whether it is a local or an item.
    pub(super) fn is_declared(&self, name: &Name) -> bool {
        let is_it = |local: &Local| matches!(local, Local::Named(text, _) if *text == name.text);
        self.frame.locals.iter().any(is_it)
            || self.find(self.frame.module, Namespace::Value, name).is_some()
    }

    pub(super) fn find(&self, module: Module, namespace: Namespace, name: &Name) -> Option<Target> {
        lookup(self.db, module, namespace, name.text.clone()).clone()
    }

    pub(super) fn follow(&mut self, target: Target, name: &Name) -> Res<Resolved> {
        let def = match target {
            Target::Def(def) => def,
            Target::Module(module) => {
                self.note(name.span, Meaning::Module(module), None);
                return Ok(Resolved::Module(module));
            }
            Target::Failed => return Err(Failed),
            Target::Ambiguous => {
                let message = format!("more than one `use` with `*` brings `{}`", name.text);
                let problem = Problem::new(Code::Duplicate, name.span, message);
                return Err(self.report(problem.help("name the one that you mean in a `use`")));
            }
        };
        let value = |value: Val| (Meaning::Value(value.clone()), Resolved::Value(value));
        let (meaning, resolved) = match &def.checked(self.db).output {
            Output::Value(constant) => value(constant.clone()),
            Output::Var(var) => value(var.value.clone()),
            Output::Event { place, .. } | Output::Query { place, .. } => {
                value(Val::Place(place.clone()))
            }
            Output::Function { .. } => (Meaning::Function, Resolved::Function(def.clone())),
            Output::Type(ty) => {
                (Meaning::Type(ty.clone()), Resolved::Type(def.clone(), ty.clone()))
            }
            _ => return Err(Failed),
        };
        self.note(name.span, meaning, Some((def, None)));
        Ok(resolved)
    }

    fn resolve_member(&mut self, base: Resolved, name: &Name) -> Res<Resolved> {
        let module = match base {
            Resolved::Module(module) => module,
            // A message's constants lie beside it.
            Resolved::Type(def, Type::Record(ty)) if ty.ros_type.is_some() => def.module,
            Resolved::Type(def, Type::Scalar(ty)) if !ty.enum_name.is_empty() => {
                return self.variant(def, ty, name).map(Resolved::Value);
            }
            base => {
                let base = self.value_of(base)?;
                let value = self.member(&base, &name.text)?;
                if let Val::Place(Place { ty: Type::Record(ty), .. }) = base.sample() {
                    let definition = (ty.def.clone(), ty.fields.get(&name.text).map(|it| it.1));
                    self.note(name.span, Meaning::Value(value.clone()), Some(definition));
                }
                return Ok(Resolved::Value(value));
            }
        };
        let value = self.find(module, Namespace::Value, name);
        match value.or_else(|| self.find(module, Namespace::Type, name)) {
            Some(target) => self.follow(target, name),
            None => self.undeclared(module, Namespace::Value, name),
        }
    }

    fn variant(&mut self, def: Def, ty: Arc<ScalarType>, name: &Name) -> Res<Val> {
        let Kind::Enum(variants) = &ty.scalar.kind else { return Err(Failed) };
        let Some(index) = variants.iter().position(|variant| *variant == name.text) else {
            let message = format!("`{}` has no variant `{}`", ty.enum_name, name.text);
            let problem = self.problem(Code::UnknownField, message);
            return Err(self.report(problem.suggest(&name.text, variants.iter().map(|it| &it[..]))));
        };
        let span = match def.item(self.db).map(|item| &item.kind) {
            Some(ItemKind::Enum(names)) => names.get(index).map(|name| name.span),
            _ => None,
        };
        let value = Val::Enum(self.int_literal(index as i64), ty);
        self.note(name.span, Meaning::Value(value.clone()), Some((def, span)));
        Ok(value)
    }

    fn built_in_value(&mut self, name: &str) -> Option<Res<Val>> {
        let constant = |value: f64| Num {
            sources: Sources::CONSTANT,
            fits_any_unit: value.is_infinite(),
            ..Num::new(self.float_literal(value), false, Unit::si(Dimension::NONE))
        };
        Some(match name {
            "pi" => Ok(Val::Num(constant(std::f64::consts::PI))),
            "inf" => Ok(Val::Num(constant(f64::INFINITY))),
            "unknown" | "nan" => Ok(Val::Unknown),
            "now" => self.seconds(Expr::Now),
            _ => return None,
        })
    }

    pub(super) fn seconds(&mut self, expr: Expr) -> Res<Val> {
        Ok(Val::Num(Num::new(self.add(expr, Ty::Float)?, false, Unit::si(Dimension::TIME))))
    }

    /// Resolves a path that is written where no expression is, as after `on`.
    pub(super) fn resolve_item(&mut self, namespace: Namespace, path: &[Name]) -> Res<Resolved> {
        path.iter().try_fold(Resolved::Module(self.frame.module), |resolved, name| {
            let Resolved::Module(module) = resolved else {
                return self.at(name.span, |checker| checker.resolve_member(resolved, name));
            };
            match self.find(module, namespace, name) {
                Some(target) => self.follow(target, name),
                None => self.undeclared(module, namespace, name),
            }
        })
    }

    pub(super) fn event_at(&mut self, path: &[Name]) -> Res<Place> {
        let resolved = self.resolve_item(Namespace::Value, path)?;
        self.at(ast::path_span(path), |checker| {
            let value = checker.value_of(resolved)?;
            checker.as_event(value)
        })
    }

    pub(super) fn is_action(&self, event: EventId) -> bool {
        matches!(self.event_output(event), Output::Event { is_action: true, .. })
    }

    pub(super) fn event_def(&self, event: EventId) -> Def {
        self.db.arena().borrow().events[event.0 as usize].clone()
    }

    pub(super) fn event_output(&self, event: EventId) -> &'db Output {
        &self.event_def(event).checked(self.db).output
    }

    fn unknown_name(&mut self, module: Module, namespace: Namespace, name: &Name) -> Failed {
        let (db, word) = (self.db, &name.text);
        if module.imports(db).globs.contains(&None) {
            return Failed;
        }
        let what = if namespace == Namespace::Type { "type" } else { "name" };
        let mut problem =
            Problem::new(Code::UnknownName, name.span, format!("unknown {what} `{word}`"));
        let mut candidates: Vec<&str> =
            visible_names(db, module, namespace).iter().map(|name| name.as_str()).collect();
        if module != self.frame.module {
            return self.report(problem.suggest(word, candidates));
        }
        for local in &self.frame.locals {
            match local {
                Local::Named(name, _) => candidates.push(name),
                Local::Fields(Val::Place(Place { ty: Type::Record(ty), .. })) => {
                    candidates.extend(ty.fields.keys().map(|name| name.as_str()));
                }
                Local::Fields(_) | Local::Refused(..) => {}
            }
        }
        if namespace == Namespace::Type {
            candidates.extend(BUILT_IN_TYPES.map(|entry| entry.0));
            if matches!(word.as_str(), "float" | "double" | "real") {
                problem = problem.help("a float is `f64` or `f32`").replace(name.span, "f64");
            }
        } else {
            candidates.extend(visible_names(db, module, Namespace::Type).iter().map(|it| &it[..]));
            candidates.extend(builtin::names().chain(["now", "true", "false", "unknown"]));
        }
        problem = match (self.qualified(namespace, name), stdlib::path_to(namespace, word)) {
            (Some(path), _) => {
                problem.help(format!("did you mean `{path}`?")).replace(name.span, path)
            }
            (None, Some(path)) => {
                let edit = Some(Edit::Prepend(format!("use {path}")));
                Problem { edit, ..problem.help(format!("add `use {path}`")) }
            }
            _ if problem.help.is_some() => problem,
            _ if word == "pow" => problem.help("a power is written `x^2`"),
            _ if word == "between" => problem.help("write `x in a..b`, which includes both ends"),
            _ if builtin::names().any(|other| other == word) => {
                problem.help(format!("`{word}` is a function: write `{word}(...)`"))
            }
            (None, None) => problem.suggest(word, candidates),
        };
        self.report(problem)
    }

    /// `name` after a module, an enum or an event that has it.
    fn qualified(&self, namespace: Namespace, name: &Name) -> Option<String> {
        /// Keeps a file full of unknown names from taking quadratic time.
        const MAX_SEARCHED: usize = 200;
        let (db, module) = (self.db, self.frame.module);
        let in_module = module.imports(db).names.iter().find(|(_, import)| {
            matches!(import, Import::Module(home) if self.find(*home, namespace, name).is_some())
        });
        // The syntax is searched, since checking those items from here could make a cycle.
        let declares = |namespace, owner: &&smol_str::SmolStr| {
            let Some(Target::Def(def)) = lookup(db, module, namespace, (*owner).clone()) else {
                return false;
            };
            match def.item(db).map(|item| &item.kind) {
                Some(ItemKind::Enum(variants)) => variants.iter().any(|it| it.text == name.text),
                Some(ItemKind::Event { ty: Some(ty), .. }) => matches!(&ty.kind,
                    ast::TypeKind::Record(fields) if fields.iter().any(|it| it.name.text == name.text)),
                _ => false,
            }
        };
        let search = |within| {
            visible_names(db, module, within)
                .iter()
                .take(MAX_SEARCHED)
                .find(|it| declares(within, it))
        };
        let in_item = || search(Namespace::Type).or_else(|| search(Namespace::Value));
        let owner = in_module.map(|entry| entry.0);
        let owner = owner.or_else(|| (namespace == Namespace::Value).then(in_item)?)?;
        Some(format!("{owner}.{}", name.text))
    }

    /// The value of a `for each` key. It has the type of the field of that name, in an event that
    /// the item names or else in any that it could; linking checks that all of its events agree.
    fn key(&mut self, index: usize) -> Res<Val> {
        let (db, module, item) = (self.db, self.frame.module, self.frame.item);
        let name = self.keys[index].name.clone();
        let field_of = |event: &smol_str::SmolStr| {
            let Some(Target::Def(def)) = lookup(db, module, Namespace::Value, event.clone()) else {
                return None;
            };
            let ItemKind::Event { .. } = def.item(db)?.kind else { return None };
            match &def.checked(db).output {
                Output::Event { place: Place { ty: Type::Record(ty), .. }, .. } => {
                    match ty.fields.get(&name)? {
                        (Type::Scalar(ty), _) => Some(ty.clone()),
                        _ => None,
                    }
                }
                _ => None,
            }
        };
        let in_module = |module| visible_names(db, module, Namespace::Value).iter();
        let named = item.exprs.iter().filter_map(|expr| match &expr.kind {
            ExprKind::Name(name) => Some(name),
            _ => None,
        });
        let listed = item.clauses.iter().flat_map(|clause| match &clause.kind {
            ast::ClauseKind::On(paths) => &paths[..],
            _ => &[],
        });
        let known = self.keys[index].ty.clone();
        let found = known
            .or_else(|| listed.map(|path| &path[0].text).chain(named).find_map(field_of))
            .or_else(|| in_module(module).find_map(field_of));
        let Some(ty) = found else {
            return self.fail(Code::BadSlicing, format!("no event here has a field `{name}`"));
        };
        self.keys[index].ty = Some(ty.clone());
        Ok(Val::of(self.add(Expr::Key(index as u32), ty.ty())?, &ty))
    }
}

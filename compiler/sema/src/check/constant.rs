//! Constants, their domains, and what `with` and `--set` put in the place of constants and types.

use crate::check::clause;
use crate::check::declare;
use crate::check::temporal;
use wai_program::{Constant, Facts};
use wai_schema::Domain;
use wai_syntax::Code;
use wai_syntax::ast::{self, Binding, ClauseKind, ExprKind, ItemKind};

use super::convert::admits;
use super::name::Resolved;
use super::{Checker, Frame, Output, Res};
use crate::types::{ScalarType, Type};
use crate::value::Val;

impl Checker<'_> {
    pub(super) fn const_item(&mut self, binding: &Binding) -> Res<Output> {
        clause::clauses(self, "a `const`", &[]);
        let ty = declare::annotation(self, binding.ty.as_ref())?;
        let own = self.with(binding.value, |it, value| it.typed_constant(value, ty.as_ref()))?;

        let (db, def) = (self.db, self.def.clone());
        let overrides = def.module.overrides(db);
        let setting = overrides.settings.iter().rfind(|item| item.name.text == def.name);
        let (item, source) = setting.map_or((self.frame.item, "with"), |item| (&**item, "--set"));
        let anchor =
            Some((self.here, format!("in the value that `{source}` gives `{}`", def.name)));
        self.inside(Frame { module: def.module, item, locals: Vec::new(), anchor }, |checker| {
            let with = overrides.with.as_ref().map(|with| &with.checked(db).output);
            let value = match (setting.map(|item| &item.kind), with) {
                (Some(ItemKind::Const(setting)), _) => checker.expr(setting.value)?,
                (_, Some(Output::With(_, types))) if types.iter().any(|it| it.0 == def.name) => {
                    return checker.fail(Code::BadOverride, "expected a value, found a type");
                }
                (_, Some(Output::With(Val::Record(entries, _), _)))
                    if entries.contains_key(&def.name) =>
                {
                    entries[&def.name].value.clone()
                }
                _ => return Ok(Output::Value(own)),
            };
            let value = checker.typed_constant(value, ty.as_ref())?;
            match ty {
                Some(_) => Ok(value),
                None => checker.replacement(&own, value),
            }
            .map(Output::Value)
        })
    }

    /// Checks that `value` can stand in for `own`.
    fn replacement(&mut self, own: &Val, value: Val) -> Res<Val> {
        match (own, value) {
            (Val::Num(own), Val::Num(new)) if own.fits_any_unit => Ok(Val::Num(new)),
            (Val::Num(own), Val::Num(new)) => {
                self.require_dimension(&new, own.written_unit())?;
                Ok(Val::Num(if own.is_int { new } else { self.float(new)? }))
            }
            (own, value) => {
                self.align(&mut [own.clone(), value.clone()])?;
                Ok(value)
            }
        }
    }

    fn require_constants(&mut self, value: &Val) -> Res<()> {
        let mut facts = Facts::default();
        temporal::absorb(self, value, &mut facts);
        if facts.depth <= 1 && facts == (Facts { depth: facts.depth, ..Facts::default() }) {
            return Ok(());
        }
        let help = "a value that changes as the gate runs is a `let`";
        self.fail_with_help(Code::NotConstant, "this is not a constant", help)
    }

    pub(super) fn use_item(&mut self) -> Res<Output> {
        let mut with = Output::With(Val::Unknown, Vec::new());
        for clause in clause::clauses(self, "a `use`", &["with", "under"]) {
            if let ClauseKind::With(id) = *clause
                && let ExprKind::Record(_, entries) = &self.frame.item[id].kind
            {
                with = self.at(self.span(id), |checker| checker.with_entries(entries))?;
            }
        }
        Ok(with)
    }

    fn with_entries(&mut self, entries: &[(ast::Path, ast::ExprId)]) -> Res<Output> {
        let (mut types, mut values) = (Vec::new(), Vec::new());
        self.each(entries, |checker, entry @ (path, id)| {
            let is_name =
                matches!(checker.frame.item[*id].kind, ExprKind::Name(_) | ExprKind::Member(..));
            let named = is_name.then(|| checker.nested(*id, |checker| checker.resolve(*id)));
            match (named.transpose()?, &path[..]) {
                (Some(Resolved::Type(_, ty)), [name]) => types.push((name, ty)),
                _ => values.push(entry.clone()),
            }
            Ok(())
        })?;
        clause::refuse_repeats(self, types.iter().map(|it| it.0))?;
        let values = self.record_literal(None, &values, None)?;
        let types = types.into_iter().map(|(name, ty)| (name.text.clone(), ty));
        Ok(Output::With(values, types.collect()))
    }

    /// The type that a `with` puts in the place of the one that is being declared.
    pub(super) fn given_type(&mut self) -> Res<Option<Type>> {
        let (db, name) = (self.db, self.def.name.clone());
        match self.def.module.overrides(db).with.as_ref().map(|with| &with.checked(db).output) {
            Some(Output::With(Val::Record(values, _), _)) if values.contains_key(&name) => {
                self.fail(Code::BadOverride, format!("`with` gives the type `{name}` a value"))
            }
            Some(Output::With(_, types)) => {
                Ok(types.iter().find(|it| it.0 == name).map(|it| it.1.clone()))
            }
            _ => Ok(None),
        }
    }

    /// Fits the value of this `const` to its type.
    fn typed_constant(&mut self, value: Val, ty: Option<&Type>) -> Res<Val> {
        self.require_constants(&value)?;
        let Some(ty) = ty else { return Ok(value) };
        self.require_in_domain(&self.def.name.clone(), &value, ty)?;
        self.conform(value, ty)
    }

    /// A part that does not have its type's shape is left for `conform` to refuse.
    fn require_in_domain(&mut self, name: &str, value: &Val, ty: &Type) -> Res<()> {
        match (ty, value) {
            _ if ty.find(&|scalar| scalar.domain.is_some()).is_none() => Ok(()),
            (Type::Scalar(ty), _) => self.require_scalar_in_domain(name, value, ty),
            (_, Val::Unknown) => {
                self.fail(Code::BadValue, format!("`{name}` is unknown, and its type has a domain"))
            }
            (Type::Record(record), _) => {
                value.field_names().unwrap_or_default().iter().try_for_each(|field| {
                    let Some((ty, _)) = record.fields.get(field) else { return Ok(()) };
                    let part = self.member(value, field)?;
                    self.require_in_domain(&format!("{name}.{field}"), &part, ty)
                })
            }
            (Type::Array(element, _), Val::Lifted(_, parts, _)) if value.fixed_len().is_none() => {
                let ty = Type::Array(element.clone(), None);
                parts.iter().try_for_each(|part| self.require_in_domain(name, part, &ty))
            }
            (Type::Array(element, _), _) => {
                (0..value.fixed_len().unwrap_or(0)).try_for_each(|at| {
                    let part = self.element(value, self.int_literal(at as i64))?;
                    self.require_in_domain(&format!("{name}[{at}]"), &part, element)
                })
            }
        }
    }

    fn require_scalar_in_domain(&mut self, name: &str, value: &Val, ty: &ScalarType) -> Res<()> {
        let stored = self.store(value.clone(), ty)?;
        let unit = if ty.scalar.unit.is_empty() { String::new() } else { format!(" {}", ty.unit) };
        let shown = match self.constant(stored) {
            Some(constant) if admits(&ty.scalar, constant) => return Ok(()),
            Some(Constant::Int(value)) => format!("{value}{unit}"),
            Some(Constant::Float(bits)) => format!("{}{unit}", f64::from_bits(bits)),
            _ => "unknown".to_owned(),
        };
        let range = match (ty.scalar.domain, ty.scalar.int_range()) {
            (Some(Domain::Float(low, high)), _) => format!("{low}..{high}{unit}"),
            (_, (low, high)) => format!("{low}..{high}{unit}"),
        };
        let message = format!("`{name}` is {shown}, which is outside its range {range}");
        let help = "the rules that read it are written for that range; give it a value within";
        self.fail_with_help(Code::BadValue, message, help)
    }
}

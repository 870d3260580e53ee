//! Constants, their domains, and the values that `with` and `--set` give them.

use wai_program::{Constant, Facts};
use wai_schema::Domain;
use wai_syntax::Code;
use wai_syntax::ast::{Binding, ClauseKind, ItemKind};

use super::convert::admits;
use super::{Checker, Frame, Output, Res};
use crate::types::{ScalarType, Type};
use crate::value::Val;

impl Checker<'_> {
    pub(super) fn const_item(&mut self, binding: &Binding) -> Res<Output> {
        self.clauses("a `const`", &[]);
        let ty = self.annotation(binding.ty.as_ref())?;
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
                (_, Some(Output::Value(Val::Record(entries, _))))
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
        self.absorb(value, &mut facts);
        if facts.depth <= 1 && facts == (Facts { depth: facts.depth, ..Facts::default() }) {
            return Ok(());
        }
        let help = "a value that changes as the gate runs is a `let`";
        self.fail_with_help(Code::NotConstant, "this is not a constant", help)
    }

    pub(super) fn use_item(&mut self) -> Res<Output> {
        let mut with = Val::Unknown;
        for clause in self.clauses("a `use`", &["with", "under"]) {
            if let ClauseKind::With(id) = *clause {
                with = self.with(id, |c, value| c.require_constants(&value).map(|()| value))?;
            }
        }
        Ok(Output::Value(with))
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

//! What goes out in place of a blocked or revoked command.

use wai_program::{Comparison, Constant, Data, Expr, ExprId, Facts, Reduction, Ty, UnitScale};
use wai_schema::{Domain, Kind, Scalar};
use wai_syntax::Code;
use wai_syntax::ast::{self, ExprKind, Name, Namespace};

use super::convert::admits;
use super::rule::watch_of;
use super::{Checker, Fallback, Res};
use crate::fold;
use crate::types::{ScalarType, Type};
use crate::value::Val;

impl Checker<'_> {
    /// There is none for `fallback none`.
    pub(super) fn fallback(&mut self, id: ast::ExprId, ty: &Type) -> Res<Option<Fallback>> {
        if self.is_word(id, "none", |value| value.field_names().is_some()) {
            return Ok(None);
        }
        self.at(self.span(id), |checker| {
            let remembered = checker.last_known(id)?;
            let is_remembered = remembered.is_some();
            let data = match remembered {
                None if checker.is_word(id, "zero", |_| false) => checker.zero(ty)?,
                given => {
                    let value = given.map_or_else(|| checker.expr(id), Ok)?;
                    let data = checker.data(value.clone(), ty)?;
                    checker.require_stopped_by_rest(&value, ty).map(|()| data)?
                }
            };
            let mut facts = Facts::default();
            data.for_each_expr(&mut |id| facts.absorb(&checker.facts(id)));
            if facts.has_past || facts.has_future {
                let help = "keep what it needs in a `var`";
                let message = "a fallback cannot have a temporal operator";
                return checker.fail_with_help(Code::BadTemporal, message, help);
            }
            checker.require_releasable(&data, ty, "")?;
            let is_usable = is_remembered.then(|| checker.is_usable(&data, ty)).transpose()?;
            let watches = checker.watches.iter().filter(|_| is_remembered);
            let watches = watches.filter_map(|(span, it)| watch_of(checker.label(*span), it, None));
            Ok(Some(Fallback { data, is_usable, watches: watches.collect() }))
        })
    }

    /// The record in `last_known { ... }` or `last_known(record)`, unless the file declares that name.
    fn last_known(&mut self, id: ast::ExprId) -> Res<Option<Val>> {
        let is_word = |word: ast::ExprId, namespace| {
            let name = Name { text: "last_known".into(), span: self.span(word) };
            self.text(name.span) == name.text
                && self.find(self.frame.module, namespace, &name).is_none()
        };
        match &self.frame.item[id].kind {
            ExprKind::Record(Some(word), entries) if is_word(*word, Namespace::Type) => {
                self.record_literal(None, entries, None).map(Some)
            }
            ExprKind::Call(word, arguments) if is_word(*word, Namespace::Value) => {
                self.require_count("last_known", 1, arguments.len())?;
                self.expr(arguments[0]).map(Some)
            }
            _ if self.frame.item.exprs.iter().zip(0..).any(|(expr, at)| {
                matches!(expr.kind, ExprKind::Name(_))
                    && is_word(ast::ExprId(at), Namespace::Value)
                    && is_word(ast::ExprId(at), Namespace::Type)
            }) =>
            {
                let help = "write it like `fallback last_known { q: joints.q }`";
                self.fail_with_help(Code::BadFallback, "`last_known` takes the whole record", help)
            }
            _ => Ok(None),
        }
    }

    /// That the gate could release the data, with something in each array that it copies.
    fn is_usable(&mut self, data: &Data, ty: &Type) -> Res<ExprId> {
        let mut all = match (data, ty) {
            (&Data::Scalar(id), Type::Scalar(ty)) if self.constant(id).is_none() => {
                self.is_admitted(id, ty)?
            }
            (Data::Record(parts), Type::Record(record)) => {
                let fields = parts.iter().zip(record.fields.values());
                self.each(fields, |checker, (part, (ty, _))| checker.is_usable(part, ty))?
            }
            (Data::List(parts), Type::Array(element, _)) => {
                self.map(parts, |checker, part| checker.is_usable(part, element))?
            }
            (&Data::Array { index, len, ref element }, Type::Array(element_type, fixed)) => {
                let (op, bound) = match *fixed {
                    Some(fixed) => (Comparison::Equal, fixed.into()),
                    None => (Comparison::Greater, 0),
                };
                let has_len = self.compare_ints(op, len, self.int_literal(bound))?;
                let (body, filter) =
                    (self.is_usable(element, element_type)?, self.truth_literal(true));
                let each =
                    Expr::Reduce { op: Reduction::All, index, len, element: None, filter, body };
                vec![has_len, self.add(each, Ty::Bool)?]
            }
            _ => Vec::new(),
        };
        all.retain(|&part| self.constant(part) != Some(Constant::Bool(true)));
        match all[..] {
            [] => Ok(self.truth_literal(true)),
            [only] => Ok(only),
            _ => self.add(Expr::And(all.into()), Ty::Bool),
        }
    }

    /// Conditions that all hold if the value is known, finite and in the domain.
    fn is_admitted(&mut self, mut id: ExprId, ty: &ScalarType) -> Res<Vec<ExprId>> {
        if ty.scalar.kind == Kind::F32 {
            id = self.add(Expr::RoundToF32(id), Ty::Float)?;
        }
        let (low, high) = match (ty.ty(), ty.scalar.domain) {
            (Ty::Float, domain) => {
                let (low, high) = match domain {
                    Some(Domain::Float(low, high)) => (low.max(f64::MIN), high.min(f64::MAX)),
                    _ => (f64::MIN, f64::MAX),
                };
                (self.float_literal(low), self.float_literal(high))
            }
            _ if ty.is_number() => {
                let (low, high) = ty.scalar.int_range();
                (self.int_literal(low), self.int_literal(high))
            }
            _ => {
                return Ok(vec![
                    self.add(Expr::Compare(Comparison::Equal, id, id, None), Ty::Bool)?,
                ]);
            }
        };
        self.each([(low, id), (id, high)], |checker, (less, more)| {
            checker.add(
                Expr::Compare(Comparison::LessEqual, less, more, Some(UnitScale::SI)),
                Ty::Bool,
            )
        })
    }

    fn zero(&mut self, ty: &Type) -> Res<Data> {
        if let Some(field) = ty.find(&|scalar| scalar.is_position) {
            return self.fail_with_help(
                Code::BadFallback,
                format!("`zero` is no stop: `{field}` is a position, so it would move there"),
                "to hold where it was last seen, write `fallback last_known { q: joints.q }`",
            );
        }
        self.require_stopped_by_zero(ty)?;
        self.filled("", ty, &|checker, _, ty| {
            Ok(checker.value_literal(&Scalar::new(ty.scalar.kind.clone()).neutral(), ty))
        })
    }

    /// Refuses a constant that the gate could never release.
    fn require_releasable(&mut self, data: &Data, ty: &Type, name: &str) -> Res<()> {
        match (data, ty) {
            (Data::Scalar(id), Type::Scalar(ty)) => {
                let Some(constant) = self.constant(*id) else { return Ok(()) };
                let overflows =
                    ty.scalar.kind == Kind::F32 && (fold::to_f64(constant) as f32).is_infinite();
                let why = match constant {
                    Constant::Unknown if ty.scalar.may_be_nonfinite => return Ok(()),
                    Constant::Unknown => "unknown",
                    _ if !admits(&ty.scalar, constant) => "outside its domain",
                    _ if ty.scalar.may_be_nonfinite => return Ok(()),
                    _ if overflows || !self.is_finite(*id) => "infinite",
                    _ => return Ok(()),
                };
                let (name, help) = (name.trim_start_matches('.'), "it could never be released");
                self.fail_with_help(
                    Code::BadFallback,
                    format!("the fallback's `{name}` is {why}"),
                    help,
                )
            }
            (Data::Record(parts), Type::Record(record)) => {
                parts.iter().zip(&record.fields).try_for_each(|(part, (field, (ty, _)))| {
                    self.require_releasable(part, ty, &format!("{name}.{field}"))
                })
            }
            (Data::List(parts), Type::Array(element, _)) => {
                parts.iter().try_for_each(|part| self.require_releasable(part, element, name))
            }
            (Data::Array { element: part, .. }, Type::Array(element, _)) => {
                self.require_releasable(part, element, name)
            }
            _ => Ok(()),
        }
    }
}

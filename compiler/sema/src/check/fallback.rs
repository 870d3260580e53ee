//! What goes out in place of a blocked or revoked command.

use crate::check::event;
use crate::check::stopping;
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

/// There is none for `fallback none`.
pub(super) fn fallback(cx: &mut Checker<'_>, id: ast::ExprId, ty: &Type) -> Res<Option<Fallback>> {
    if event::is_word(cx, id, "none", |value| value.field_names().is_some()) {
        return Ok(None);
    }
    cx.at(cx.span(id), |checker| {
        let remembered = last_known(checker, id)?;
        let is_remembered = remembered.is_some();
        let data = match remembered {
            None if event::is_word(checker, id, "zero", |_| false) => zero(checker, ty)?,
            given => {
                let value = given.map_or_else(|| checker.expr(id), Ok)?;
                let data = checker.data(value.clone(), ty)?;
                stopping::require_stopped_by_rest(checker, &value, ty).map(|()| data)?
            }
        };
        let mut facts = Facts::default();
        data.for_each_expr(&mut |id| facts.absorb(&checker.facts(id)));
        if facts.has_past || facts.has_future {
            let help = "keep what it needs in a `var`";
            let message = "a fallback cannot have a temporal operator";
            return checker.fail_with_help(Code::BadTemporal, message, help);
        }
        require_releasable(checker, &data, ty, "")?;
        let is_usable = is_remembered.then(|| self::is_usable(checker, &data, ty)).transpose()?;
        let watches = checker.watches.iter().filter(|_| is_remembered);
        let watches = watches.filter_map(|(span, it)| watch_of(checker.label(*span), it, None));
        Ok(Some(Fallback { data, is_usable, watches: watches.collect() }))
    })
}

/// The record in `last_known { ... }` or `last_known(record)`, unless the file declares that name.
fn last_known(cx: &mut Checker<'_>, id: ast::ExprId) -> Res<Option<Val>> {
    let is_word = |word: ast::ExprId, namespace| {
        let name = Name { text: "last_known".into(), span: cx.span(word) };
        cx.text(name.span) == name.text && cx.find(cx.frame.module, namespace, &name).is_none()
    };
    match &cx.frame.item[id].kind {
        ExprKind::Record(Some(word), entries) if is_word(*word, Namespace::Type) => {
            cx.record_literal(None, entries, None).map(Some)
        }
        ExprKind::Call(word, arguments) if is_word(*word, Namespace::Value) => {
            cx.require_count("last_known", 1, arguments.len())?;
            cx.expr(arguments[0]).map(Some)
        }
        _ if cx.frame.item.exprs.iter().zip(0..).any(|(expr, at)| {
            matches!(expr.kind, ExprKind::Name(_))
                && is_word(ast::ExprId(at), Namespace::Value)
                && is_word(ast::ExprId(at), Namespace::Type)
        }) =>
        {
            let help = "write it like `fallback last_known { q: joints.q }`";
            cx.fail_with_help(Code::BadFallback, "`last_known` takes the whole record", help)
        }
        _ => Ok(None),
    }
}

/// That the gate could release the data, with something in each array that it copies.
fn is_usable(cx: &mut Checker<'_>, data: &Data, ty: &Type) -> Res<ExprId> {
    let mut all = match (data, ty) {
        (&Data::Scalar(id), Type::Scalar(ty)) if cx.constant(id).is_none() => {
            is_admitted(cx, id, ty)?
        }
        (Data::Record(parts), Type::Record(record)) => {
            let fields = parts.iter().zip(record.fields.values());
            cx.each(fields, |checker, (part, (ty, _))| self::is_usable(checker, part, ty))?
        }
        (Data::List(parts), Type::Array(element, _)) => {
            cx.map(parts, |checker, part| self::is_usable(checker, part, element))?
        }
        (&Data::Array { index, len, ref element }, Type::Array(element_type, fixed)) => {
            let (op, bound) = match *fixed {
                Some(fixed) => (Comparison::Equal, fixed.into()),
                None => (Comparison::Greater, 0),
            };
            let has_len = cx.compare_ints(op, len, cx.int_literal(bound))?;
            let (body, filter) =
                (self::is_usable(cx, element, element_type)?, cx.truth_literal(true));
            let each = Expr::Reduce { op: Reduction::All, index, len, element: None, filter, body };
            vec![has_len, cx.add(each, Ty::Bool)?]
        }
        _ => Vec::new(),
    };
    all.retain(|&part| cx.constant(part) != Some(Constant::Bool(true)));
    match all[..] {
        [] => Ok(cx.truth_literal(true)),
        [only] => Ok(only),
        _ => cx.add(Expr::And(all.into()), Ty::Bool),
    }
}

/// Conditions that all hold if the value is known, finite and in the domain.
fn is_admitted(cx: &mut Checker<'_>, mut id: ExprId, ty: &ScalarType) -> Res<Vec<ExprId>> {
    if ty.scalar.kind == Kind::F32 {
        id = cx.add(Expr::RoundToF32(id), Ty::Float)?;
    }
    let (low, high) = match (ty.ty(), ty.scalar.domain) {
        (Ty::Float, domain) => {
            let (low, high) = match domain {
                Some(Domain::Float(low, high)) => (low.max(f64::MIN), high.min(f64::MAX)),
                _ => (f64::MIN, f64::MAX),
            };
            (cx.float_literal(low), cx.float_literal(high))
        }
        _ if ty.is_number() => {
            let (low, high) = ty.scalar.int_range();
            (cx.int_literal(low), cx.int_literal(high))
        }
        _ => {
            return Ok(vec![cx.add(Expr::Compare(Comparison::Equal, id, id, None), Ty::Bool)?]);
        }
    };
    cx.each([(low, id), (id, high)], |checker, (less, more)| {
        checker.add(Expr::Compare(Comparison::LessEqual, less, more, Some(UnitScale::SI)), Ty::Bool)
    })
}

fn zero(cx: &mut Checker<'_>, ty: &Type) -> Res<Data> {
    if let Some(field) = ty.find(&|scalar| scalar.is_position) {
        return cx.fail_with_help(
            Code::BadFallback,
            format!("`zero` is no stop: `{field}` is a position, so it would move there"),
            "to hold where it was last seen, write `fallback last_known { q: joints.q }`",
        );
    }
    stopping::require_stopped_by_zero(cx, ty)?;
    cx.filled("", ty, &|checker, _, ty| {
        Ok(checker.value_literal(&Scalar::new(ty.scalar.kind.clone()).neutral(), ty))
    })
}

/// Refuses a constant that the gate could never release.
fn require_releasable(cx: &mut Checker<'_>, data: &Data, ty: &Type, name: &str) -> Res<()> {
    match (data, ty) {
        (Data::Scalar(id), Type::Scalar(ty)) => {
            let Some(constant) = cx.constant(*id) else { return Ok(()) };
            let overflows =
                ty.scalar.kind == Kind::F32 && (fold::to_f64(constant) as f32).is_infinite();
            let why = match constant {
                Constant::Unknown if ty.scalar.may_be_nonfinite => return Ok(()),
                Constant::Unknown => "unknown",
                _ if !admits(&ty.scalar, constant) => "outside its domain",
                _ if ty.scalar.may_be_nonfinite => return Ok(()),
                _ if overflows || !cx.is_finite(*id) => "infinite",
                _ => return Ok(()),
            };
            let (name, help) = (name.trim_start_matches('.'), "it could never be released");
            cx.fail_with_help(Code::BadFallback, format!("the fallback's `{name}` is {why}"), help)
        }
        (Data::Record(parts), Type::Record(record)) => {
            parts.iter().zip(&record.fields).try_for_each(|(part, (field, (ty, _)))| {
                require_releasable(cx, part, ty, &format!("{name}.{field}"))
            })
        }
        (Data::List(parts), Type::Array(element, _)) => {
            parts.iter().try_for_each(|part| require_releasable(cx, part, element, name))
        }
        (Data::Array { element: part, .. }, Type::Array(element, _)) => {
            require_releasable(cx, part, element, name)
        }
        _ => Ok(()),
    }
}

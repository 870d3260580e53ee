//! Types, and the items that name a value.

use crate::check::clause;
use crate::check::{given, model};
use std::sync::Arc;

use wai_program::{Constant, Expr, VarId};
use wai_schema::{Domain, Kind, MAX_ARRAY_LEN};
use wai_syntax::ast::{self, Binding, ClauseKind, Name, Namespace, TypeKind};
use wai_syntax::{Code, Problem, Unit};

use super::name::Resolved;
use super::number::NO_UNIT;
use super::{Checker, Failed, Leaf, Output, Res, Var};
use crate::db::OrderedMap;
use crate::fold;
use crate::types::{BUILT_IN_TYPES, RecordType, ScalarType, Type};
use crate::value::{Entry, Num, Val};

/// The most scalars in one `var`.
const MAX_VAR_SCALARS: usize = 4096;

pub(super) fn annotation(cx: &mut Checker<'_>, ty: Option<&ast::Type>) -> Res<Option<Type>> {
    ty.map(|ty| declared_type(cx, ty)).transpose()
}

pub(super) fn annotated(cx: &mut Checker<'_>, id: ast::ExprId, ty: Option<&Type>) -> Res<Val> {
    cx.with(id, |checker, value| match ty {
        Some(ty) => checker.conform(value, ty),
        None => Ok(value),
    })
}

pub(super) fn declared_type(cx: &mut Checker<'_>, ty: &ast::Type) -> Res<Type> {
    let bare = cx.at(ty.span, |checker| match &ty.kind {
        TypeKind::Named(path, unit) => named_type(checker, path, unit.as_ref()),
        TypeKind::Array(element, len) => {
            let lengths = 0..=MAX_ARRAY_LEN.into();
            let len =
                len.map(|len| clause::whole_number(checker, len, "an array's length", lengths));
            let element = declared_type(checker, element)?;
            checker.extent_around([element.extent()].into_iter())?;
            Ok(Type::Array(Arc::new(element), len.transpose()?.map(|len| len as u32)))
        }
        TypeKind::Record(fields) => record_type(checker, fields).map(|it| Type::Record(it.into())),
    })?;
    let Some((low, high)) = ty.domain else { return Ok(bare) };
    cx.at(cx.span(low).to(cx.span(high)), |checker| {
        refine(checker, &bare, "a domain", &mut |checker, ty| restrict(checker, ty, low, high))
    })
}

/// Changes the scalar that a type is, or that its arrays hold.
fn refine<'db>(
    cx: &mut Checker<'db>,
    ty: &Type,
    what: &str,
    change: &mut dyn FnMut(&mut Checker<'db>, &mut ScalarType) -> Res<()>,
) -> Res<Type> {
    match ty {
        Type::Scalar(ty) => {
            let mut ty = ScalarType::clone(ty);
            change(cx, &mut ty)?;
            Ok(Type::Scalar(Arc::new(ty)))
        }
        Type::Array(element, len) => {
            Ok(Type::Array(Arc::new(refine(cx, element, what, change)?), *len))
        }
        Type::Record(_) => cx.fail(Code::TypeMismatch, format!("a record cannot have {what}")),
    }
}

fn named_type(cx: &mut Checker<'_>, path: &[Name], unit: Option<&Name>) -> Res<Type> {
    let built_in = BUILT_IN_TYPES.iter().find(|entry| path.len() == 1 && entry.0 == path[0].text);
    let Some((name, kind)) = built_in else {
        return match cx.resolve_item(Namespace::Type, path)? {
            Resolved::Type(_, ty) if unit.is_none() => Ok(ty),
            _ => cx.fail(Code::TypeMismatch, "expected a type"),
        };
    };
    let unit = unit.map(|unit| {
        Unit::parse(&unit.text.replace(' ', "")).ok_or_else(|| {
            let message = format!("`{}` is not a unit", unit.text);
            let problem = Problem::new(Code::UnknownUnit, unit.span, message)
                .help("units are written like `m`, `ms`, `deg` and `m/s^2`");
            let with_caret = unit.text.replace("**", "^");
            cx.report(match Unit::parse(&with_caret.replace(' ', "")) {
                Some(_) => problem.help("a power is written `^`").replace(unit.span, with_caret),
                None => problem.suggest(&unit.text, Unit::examples()),
            })
        })
    });
    let mut ty = ScalarType::new(kind.clone(), unit.unwrap_or(Ok(NO_UNIT))?);
    ty.scalar.is_wide = *name == "wstring";
    Ok(Type::Scalar(Arc::new(ty)))
}

fn restrict(
    cx: &mut Checker<'_>,
    ty: &mut ScalarType,
    low: ast::ExprId,
    high: ast::ExprId,
) -> Res<()> {
    if !ty.is_number() {
        return cx.fail(Code::TypeMismatch, format!("`{ty}` cannot have a domain"));
    }
    let ends = cx.each([low, high], |checker, end| {
        checker.with(end, |checker, value| {
            // A bare number is in the field's unit.
            let mut number = checker.as_number(value)?;
            if *number.written_unit() == NO_UNIT {
                number = Num { unit: ty.unit.clone(), literal: None, ..number };
            }
            let id = checker.store(Val::Num(number), ty)?;
            checker.require_constant(id, "the end of a domain")
        })
    })?;
    let real = |end| match ty.scalar.kind {
        Kind::F32 => f64::from(fold::to_f64(end) as f32),
        _ => fold::to_f64(end),
    };
    ty.scalar.domain = match (ends[0], ends[1], ty.scalar.domain) {
        (Constant::Int(low), Constant::Int(high), _) => {
            let (least, most) = ty.scalar.int_range();
            let (low, high) = (low.max(least), high.min(most));
            (low <= high).then_some(Domain::Int(low, high))
        }
        (low @ Constant::Float(_), high @ Constant::Float(_), outer) => {
            let (low, high) = match outer {
                Some(Domain::Float(least, most)) => (real(low).max(least), real(high).min(most)),
                _ => (real(low), real(high)),
            };
            (low <= high).then_some(Domain::Float(low, high))
        }
        _ => None,
    };
    match ty.scalar.domain {
        Some(_) => Ok(()),
        None => cx.fail(Code::BadValue, "no value lies in this domain"),
    }
}

pub(super) fn record_type(cx: &mut Checker<'_>, fields: &[ast::Field]) -> Res<RecordType> {
    let distinct = clause::refuse_repeats(cx, fields.iter().map(|field| &field.name));
    let fields = cx.each(fields, |checker, field| {
        Ok((field.name.text.clone(), (field_type(checker, field)?, field.name.span)))
    })?;
    distinct?;
    let extent = cx.extent_around(fields.iter().map(|(_, (ty, _))| ty.extent()))?;
    let (def, fields) = (cx.def.clone(), fields.into_iter().collect());
    Ok(RecordType { def, name: None, ros_type: None, fields, extent })
}

fn field_type(cx: &mut Checker<'_>, field: &ast::Field) -> Res<Type> {
    let mut ty = declared_type(cx, &field.ty)?;
    if field.allow.as_ref().is_some_and(|word| word.text == "missing") {
        ty = ty.optional();
    } else if let Some(word) = &field.allow {
        ty = cx.at(word.span, |checker| {
            refine(checker, &ty, "`allow nan`", &mut |checker, ty| {
                ty.scalar.may_be_nonfinite = true;
                match word.text == "nan" && ty.scalar.kind.is_float() {
                    true => Ok(()),
                    false => {
                        let message = "`allow` is for `allow nan`, on a float, or `allow missing`";
                        checker.fail(Code::BadClause, message)
                    }
                }
            })
        })?;
    }
    let Some(default) = field.default else { return Ok(ty) };
    cx.with(default, |checker, value| {
        let Type::Scalar(scalar) = &ty else {
            return checker.fail(Code::TypeMismatch, "only a single value can have a default");
        };
        let value = checker.conform(value, &ty)?;
        let mut scalar = ScalarType::clone(scalar);
        scalar.scalar.default = Some(checker.constant_value(value, &ty, "a default")?);
        Ok(Type::Scalar(Arc::new(scalar)))
    })
}

pub(super) fn type_item(cx: &mut Checker<'_>, ty: &ast::Type) -> Res<Output> {
    let item = cx.frame.item;
    if BUILT_IN_TYPES.iter().any(|entry| entry.0 == item.name.text) {
        return cx.fail(Code::Duplicate, format!("`{}` is a built-in type", item.name.text));
    }
    if let Some(given) = cx.given_type()? {
        return Ok(Output::Type(given));
    }
    let TypeKind::Record(fields) = &ty.kind else {
        return declared_type(cx, ty).map(Output::Type);
    };
    let ros_type = item.clauses.iter().find_map(|clause| match &clause.kind {
        ClauseKind::From(name) => Some(wai_msg::full_name(&name.text)),
        _ => None,
    });
    let record =
        RecordType { name: Some(item.name.text.clone()), ros_type, ..record_type(cx, fields)? };
    Ok(Output::Type(Type::Record(Arc::new(record))))
}

pub(super) fn enum_item(cx: &mut Checker<'_>, variants: &[Name]) -> Res<Output> {
    clause::refuse_repeats(cx, variants.iter())?;
    if variants.is_empty() {
        return cx.fail(Code::BadValue, "an enum needs a variant");
    }
    let kind = Kind::Enum(variants.iter().map(|variant| variant.text.to_string()).collect());
    let ty = ScalarType { enum_name: cx.def.name.clone(), ..ScalarType::plain(kind) };
    Ok(Output::Type(Type::Scalar(Arc::new(ty))))
}

pub(super) fn let_item(cx: &mut Checker<'_>, binding: &Binding) -> Res<Output> {
    clause::clauses(cx, "a `let`", &[]);
    let ty = annotation(cx, binding.ty.as_ref())?;
    if let Some(value) = given::given_value(cx)? {
        return given::as_let(cx, value, ty.as_ref());
    }
    model::allow_draws(cx);
    annotated(cx, binding.value, ty.as_ref()).map(Output::Value)
}

pub(super) fn var_item(cx: &mut Checker<'_>, binding: &Binding) -> Res<Output> {
    let mut capacity = None;
    for clause in clause::clauses(cx, "a `var`", &["for each", "capacity"]) {
        match clause {
            ClauseKind::ForEach(names) => clause::declare_keys(cx, names),
            ClauseKind::Capacity(id) => capacity = clause::capacity(cx, *id),
            _ => {}
        }
    }
    let (keys, ty) = (std::mem::take(&mut cx.keys), annotation(cx, binding.ty.as_ref())?);
    model::allow_draws(cx);
    cx.with(binding.value, |checker, initial| {
        if !keys.is_empty() && !checker.draws.is_empty() {
            let message = "a `var` with `for each` cannot start with a draw";
            return checker.fail_with_help(Code::BadModel, message, "keep agents in an array");
        }
        let inferred = initial.scalar_type().map(|ty| Type::Scalar(Arc::new(ty)));
        let Some(ty) = ty.or(inferred) else {
            return checker.fail(Code::TypeMismatch, "this `var` needs a type");
        };
        let (initial, mut leaves) = (checker.conform(initial, &ty)?, Vec::new());
        let value = scalarise(checker, initial, &ty, String::new(), &mut leaves)?;
        Ok(Output::Var(Var { value, leaves, keys, capacity }))
    })
}

/// Makes a `var` of each scalar in `ty`.
fn scalarise(
    cx: &mut Checker<'_>,
    initial: Val,
    ty: &Type,
    suffix: String,
    leaves: &mut Vec<Leaf>,
) -> Res<Val> {
    match ty {
        _ if leaves.len() == MAX_VAR_SCALARS => {
            cx.fail(Code::Limit, format!("a `var` has at most {MAX_VAR_SCALARS} values"))
        }
        Type::Scalar(scalar) => {
            let stored = cx.store(initial.clone(), scalar)?;
            let drawn = model::is_drawn_at_start(cx, stored).then_some(stored);
            let initial = if drawn.is_some() { Val::Unknown } else { initial };
            let initial = cx.constant_value(initial, ty, "the first value of a `var`")?;
            let key = (cx.def.clone(), leaves.len());
            let id = VarId(cx.db.arena().borrow_mut().vars.insert_full(key).0 as u32);
            leaves.push(Leaf { suffix, ty: scalar.clone(), initial, drawn });
            Ok(Val::of(cx.add(Expr::Var(id), scalar.ty())?, scalar))
        }
        Type::Record(record) => {
            let mut entries = OrderedMap::default();
            for given in cx.given(&initial, record)? {
                let (initial, suffix) =
                    (given.value.ok_or(Failed)?, format!("{suffix}.{}", given.name));
                let value = scalarise(cx, initial, given.ty, suffix, leaves)?;
                entries.insert(given.name.clone(), Entry::new(value));
            }
            cx.record(entries)
        }
        Type::Array(element, Some(len)) => {
            let items = cx.elements(&initial, *len as usize)?.into_iter().enumerate();
            let items = items
                .map(|(at, item)| scalarise(cx, item, element, format!("{suffix}[{at}]"), leaves))
                .collect::<Res<_>>()?;
            cx.list(items)
        }
        Type::Array(element, None) => cx.fail_with_help(
            Code::TypeMismatch,
            "an array in a `var` needs a fixed length",
            format!("write its type like `[{element}; 4]`"),
        ),
    }
}

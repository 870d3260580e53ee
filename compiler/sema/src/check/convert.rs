//! Fitting a value to a declared type.

use crate::check::duration;
use crate::check::reduce;
use crate::check::{adapt, generate};
use std::sync::Arc;

use smol_str::SmolStr;
use wai_program::{Comparison, Constant, Data, Expr, ExprId, Ty};
use wai_schema::{Domain, Kind, Scalar, Value};
use wai_syntax::ast::Namespace;
use wai_syntax::{Code, Problem, Span};

use super::aggregate::offer_fields;
use super::{Checker, Fields, Meaning, Res};
use crate::db::{Def, OrderedMap, Part};
use crate::fold;
use crate::types::{RecordType, ScalarType, Type};
use crate::value::{Entry, Num, Val};

/// A declared field, with the value that was given for it and where that stands.
pub(super) struct Given<'a> {
    pub name: &'a SmolStr,
    pub ty: &'a Type,
    pub value: Option<Val>,
    pub span: Span,
}

/// Whether a place of this type can hold the constant as a known value.
pub(super) fn admits(scalar: &Scalar, constant: Constant) -> bool {
    let value = fold::to_f64(constant);
    let value = if scalar.kind == Kind::F32 { f64::from(value as f32) } else { value };
    match (constant, scalar.domain) {
        (Constant::Int(value), _) => (scalar.int_range().0..=scalar.int_range().1).contains(&value),
        (Constant::Float(_), Some(Domain::Float(low, high))) => (low..=high).contains(&value),
        _ => constant != Constant::Unknown,
    }
}

impl Checker<'_> {
    /// The expression for a place of this type: of its kind and in its unit.
    pub(super) fn store(&mut self, value: Val, ty: &ScalarType) -> Res<ExprId> {
        match (duration::as_time(self, value)?, &ty.scalar.kind) {
            (Val::Unknown, _) => Ok(self.literal(Constant::Unknown, ty.ty())),
            (value @ (Val::Bool(_) | Val::Place(_) | Val::Lifted(..)), Kind::Bool) => {
                self.as_truth(value)
            }
            (Val::Text(id), Kind::String) => Ok(id),
            (Val::Enum(id, own), _) if own.is_like(ty) => Ok(id),
            (Val::Num(number), kind) if ty.is_number() => {
                self.refuse_bare_ratio(&number, &ty.unit)?;
                let number = self.in_unit(number, &ty.unit)?;
                Ok(if kind.is_float() { self.float(number) } else { self.integer(number) }?.id)
            }
            (other, _) => self.mismatch(format_args!("`{ty}`"), &other),
        }
    }

    /// Checks a value against an annotation. A float keeps its own unit and exactness.
    pub(super) fn conform(&mut self, value: Val, ty: &Type) -> Res<Val> {
        match (adapt::restamped(self, value, ty)?, ty) {
            (value, Type::Scalar(ty)) => self.conform_scalar(value, ty),
            (Val::Place(place), _) if place.ty.serves_as(ty) => Ok(Val::Place(place)),
            (Val::Place(place), Type::Record(record)) => {
                let shared = adapt::shared_fields(self, place, record)?;
                self.conform(shared, ty)
            }
            (Val::Lifted(lift, parts, _), _) => {
                let parts = self.map(&parts, |checker, part| checker.conform(part.clone(), ty))?;
                self.lift(lift, parts)
            }
            (value @ (Val::Record(..) | Val::Unknown), Type::Record(record)) => {
                let mut entries = OrderedMap::default();
                for given in self.given(&value, record)? {
                    let value = match given.value {
                        Some(value) => value,
                        None => self.default_for(given.name, given.ty)?,
                    };
                    let value = self.at(given.span, |checker| checker.conform(value, given.ty))?;
                    entries.insert(given.name.clone(), Entry::new(value));
                }
                self.record(entries)
            }
            (Val::Unknown, Type::Array(_, None)) => Ok(Val::Unknown),
            (Val::Generated(array), Type::Array(element, None)) => {
                generate::typed(self, array, element)
            }
            (value @ (Val::List(..) | Val::Unknown), Type::Array(element, len)) => {
                let len = len.map(|len| len as usize).or(value.fixed_len()).unwrap_or(0);
                let items = self.elements(&value, len)?;
                let items = self.map(&items, |checker, it| checker.conform(it.clone(), element))?;
                self.list(items)
            }
            (other, _) => self.mismatch(format_args!("`{ty}`"), &other),
        }
    }

    fn conform_scalar(&mut self, value: Val, ty: &Arc<ScalarType>) -> Res<Val> {
        let value = duration::as_time(self, value)?;
        let id = self.store(value.clone(), ty)?;
        let typed = match value {
            Val::Num(number) => {
                let number = if ty.ty() == Ty::Int || number.fits_any_unit {
                    self.in_unit(number, &ty.unit)?
                } else {
                    number
                };
                let number =
                    if ty.ty() == Ty::Int { self.integer(number) } else { self.float(number) };
                Val::Num(Num { fits_any_unit: false, ..number? })
            }
            _ => Val::of(id, ty),
        };
        let (low, high) = match (self.constant(id), ty.scalar.domain) {
            (Some(Constant::Unknown), _) | (None, None) => return Ok(typed),
            (Some(constant), _) => return self.require_admitted(ty, constant).map(|()| typed),
            (None, Some(Domain::Int(low, high))) => (self.int_literal(low), self.int_literal(high)),
            (None, Some(Domain::Float(low, high))) => {
                (self.float_literal(low), self.float_literal(high))
            }
        };
        let above = self.compare(Comparison::LessEqual, Val::of(low, ty), Val::of(id, ty))?;
        let below = self.compare(Comparison::LessEqual, Val::of(id, ty), Val::of(high, ty))?;
        let inside = self.and(above, below)?;
        Ok(match (Val::of(self.only_if(inside, id)?, ty), typed) {
            (Val::Num(inside), Val::Num(Num { truncated, .. })) => {
                Val::Num(Num { truncated, ..inside })
            }
            (inside, _) => inside,
        })
    }

    pub(super) fn require_admitted(&mut self, ty: &ScalarType, constant: Constant) -> Res<()> {
        if admits(&ty.scalar, constant) {
            return Ok(());
        }
        let range = match (ty.scalar.domain, ty.scalar.int_range()) {
            (Some(Domain::Float(low, high)), _) => format!("{low}..{high}"),
            (_, (low, high)) => format!("{low}..{high}"),
        };
        self.fail(Code::BadValue, format!("this is outside `{ty} in {range}`"))
    }

    fn default_for(&mut self, name: &str, ty: &Type) -> Res<Val> {
        match ty {
            Type::Scalar(ty) if ty.scalar.default.is_some() => {
                Ok(Val::of(self.value_literal(&ty.scalar.neutral(), ty), ty))
            }
            _ => self.fail(Code::MissingField, format!("the field `{name}` is missing")),
        }
    }

    pub(super) fn value_literal(&self, value: &Value, ty: &ScalarType) -> ExprId {
        let constant = match value {
            Value::Bool(value) => Constant::Bool(*value),
            Value::Int(value) => Constant::Int(*value),
            Value::Float(value) => fold::float(*value),
            Value::Text(text) => Constant::Text(self.db.arena().borrow_mut().symbols.intern(text)),
            _ => Constant::Unknown,
        };
        self.literal(constant, ty.ty())
    }

    /// Pairs each declared field with what `value` has for it. A literal may have no others.
    pub(super) fn given<'a>(
        &mut self,
        value: &Val,
        ty: &'a Arc<RecordType>,
    ) -> Res<Vec<Given<'a>>> {
        self.spend(ty.fields.len())?;
        let wanted = Type::Record(ty.clone());
        if *value != Val::Unknown && (value.id().is_some() || value.is_array()) {
            return self.mismatch(format_args!("`{wanted}`"), value);
        }
        if let Val::Record(entries, _) = value {
            let extra =
                entries.iter().filter(|(name, it)| it.is_written && !ty.fields.contains_key(*name));
            self.each(extra, |checker, (name, entry)| {
                let span = checker.own_span(entry.name_origin);
                let message = format!("`{wanted}` has no field `{name}`");
                let problem =
                    Problem::new(Code::UnknownField, span.unwrap_or(checker.here), message);
                let problem =
                    offer_fields(problem, name, &Vec::from_iter(ty.fields.keys().cloned()));
                let edit = span.and(problem.edit.clone());
                Err::<(), _>(checker.report(Problem { edit, ..problem }))
            })?;
        }
        let def = &ty.def;
        let fields = ty.fields.iter().map(|(name, (ty, declared))| {
            let (value, span) = match value {
                Val::Record(entries, _) => {
                    let entry = entries.get(name);
                    if let Some(span) = entry.and_then(|it| self.own_span(it.name_origin)) {
                        // A field of a model's step or start is declared by an item of its own.
                        let definition = Some(match *declared == Span::default() {
                            true => (
                                Def {
                                    part: Part::Item(Namespace::Value),
                                    name: name.clone(),
                                    ..def.clone()
                                },
                                None,
                            ),
                            false => (def.clone(), Some(*declared)),
                        });
                        self.note(span, Meaning::Type(ty.clone()), definition);
                    }
                    (
                        entry.map(|it| it.value.clone()),
                        entry.and_then(|it| self.own_span(it.origin)),
                    )
                }
                _ => (Some(self.member(value, name)?), None),
            };
            Ok(Given { name, ty, value, span: span.unwrap_or(self.here) })
        });
        fields.collect()
    }

    /// The elements of an array that is to have `len`. With any other length they are unknown.
    pub(super) fn elements(&mut self, array: &Val, len: usize) -> Res<Vec<Val>> {
        self.spend(len)?;
        let has_len = match (array, array.fixed_len()) {
            (Val::Unknown, _) => return Ok(vec![Val::Unknown; len]),
            (_, Some(own)) if own != len => {
                return self
                    .fail(Code::TypeMismatch, format!("expected {len} elements, found {own}"));
            }
            (Val::List(items, _), _) => return Ok(items.to_vec()),
            (_, Some(_)) => self.truth_literal(true),
            (_, None) => {
                let own = self.len(array)?;
                let (own, len) = (self.as_int(own)?, self.int_literal(len as i64));
                self.compare_ints(Comparison::Equal, own, len)?
            }
        };
        let element = |at| {
            let index = self.only_if(has_len, self.int_literal(at))?;
            self.element(array, index)
        };
        (0..len as i64).map(element).collect()
    }

    pub(super) fn compare_ints(&mut self, op: Comparison, a: ExprId, b: ExprId) -> Res<ExprId> {
        self.add(Expr::Compare(op, a, b, Some(wai_program::UnitScale::SI)), Ty::Bool)
    }

    /// A whole record to emit or to fall back on. Fields that are left out are neutral.
    pub(super) fn data(&mut self, value: Val, ty: &Type) -> Res<Data> {
        let value = adapt::restamped(self, value, ty)?;
        match ty {
            Type::Scalar(ty) => self.store(value, ty).map(Data::Scalar),
            Type::Record(record) => {
                let fields = self.given(&value, record)?;
                let field = |checker: &mut Self, given: Given| match given.value {
                    Some(value) => checker.at(given.span, |checker| checker.data(value, given.ty)),
                    None => checker.neutral(given.name, given.ty),
                };
                self.each(fields, field).map(Data::Record)
            }
            Type::Array(element, len) => {
                let fixed = len.map(|len| len as usize);
                if let (Val::List(..), Some(len)) = (&value, fixed.or(value.fixed_len())) {
                    let items = self.elements(&value, len)?;
                    return self
                        .map(&items, |c, item| c.data(item.clone(), element))
                        .map(Data::List);
                }
                if let (Some(wanted), Some(_)) =
                    (fixed, value.fixed_len().filter(|&n| Some(n) != fixed))
                {
                    self.elements(&value, wanted)?;
                }
                let len = self.len(&value)?;
                let len = self.as_int(len)?;
                reduce::with_index(self, |checker, index, at| {
                    let item = checker.element(&value, at)?;
                    Ok(Data::Array { index, len, element: Box::new(checker.data(item, element)?) })
                })
            }
        }
    }

    fn neutral(&mut self, name: &str, ty: &Type) -> Res<Data> {
        self.filled(name, ty, &|checker, name, ty| {
            if ty.scalar.is_position && ty.scalar.default.is_none() {
                let message = format!("the field `{name}` is missing");
                let help = "it is a position, so zero would be a place to go rather than a stop";
                return checker.fail_with_help(Code::MissingField, message, help);
            }
            Ok(checker.value_literal(&ty.scalar.neutral(), ty))
        })
    }

    /// Data with `scalar` in every place, and nothing in arrays of no fixed length.
    pub(super) fn filled(
        &mut self,
        name: &str,
        ty: &Type,
        scalar: &dyn Fn(&mut Self, &str, &ScalarType) -> Res<ExprId>,
    ) -> Res<Data> {
        self.spend(1)?;
        match ty {
            Type::Scalar(ty) => scalar(self, name, ty).map(Data::Scalar),
            Type::Record(record) => (record.fields.iter())
                .map(|(field, (ty, _))| {
                    self.filled(format!("{name}.{field}").trim_start_matches('.'), ty, scalar)
                })
                .collect::<Res<_>>()
                .map(Data::Record),
            Type::Array(_, None) => Ok(Data::List(Vec::new())),
            Type::Array(element, Some(len)) => reduce::with_index(self, |checker, index, _| {
                let element = Box::new(checker.filled(name, element, scalar)?);
                Ok(Data::Array { index, len: checker.int_literal((*len).into()), element })
            }),
        }
    }

    /// The value of a constant in a place of this type, with only the fields that were given.
    pub(super) fn constant_value(&mut self, value: Val, ty: &Type, what: &str) -> Res<Value> {
        match (value, ty) {
            (Val::Unknown, _) => Ok(Value::Unknown),
            (value, Type::Scalar(ty)) => {
                let id = self.store(value, ty)?;
                Ok(match self.require_constant(id, what)? {
                    Constant::Unknown => Value::Unknown,
                    Constant::Bool(value) => Value::Bool(value),
                    Constant::Int(value) => Value::Int(value),
                    Constant::Float(bits) if ty.scalar.kind == Kind::F32 => {
                        Value::Float(f64::from(f64::from_bits(bits) as f32))
                    }
                    Constant::Float(bits) => Value::Float(f64::from_bits(bits)),
                    Constant::Text(symbol) => {
                        let arena = self.db.arena().borrow();
                        arena
                            .symbols
                            .text(symbol)
                            .map_or(Value::Unknown, |it| Value::Text(it.into()))
                    }
                })
            }
            (value, Type::Record(record)) => {
                let value = duration::as_fields(self, value, record.fields.keys())?;
                self.constant_fields(&value, record, what).map(Value::Record)
            }
            (Val::List(items, _), Type::Array(element, _)) => self
                .map(&items, |checker, item| checker.constant_value(item.clone(), element, what))
                .map(Value::List),
            (other, _) => self.mismatch(format_args!("a constant `{ty}`"), &other),
        }
    }

    pub(super) fn constant_fields(
        &mut self,
        value: &Val,
        ty: &Arc<RecordType>,
        what: &str,
    ) -> Res<Fields> {
        let fields = self.given(value, ty)?.into_iter();
        let present = fields.filter_map(|it| Some((it.name, it.ty, it.value?, it.span)));
        self.each(present, |checker, (name, ty, value, span)| {
            Ok((name.to_string(), checker.at(span, |c| c.constant_value(value, ty, what))?))
        })
    }
}

//! Records and arrays, and operators that choose among values of any type.

use crate::check::temporal;
use crate::check::{as_of, generate, model};
use std::sync::Arc;

use smol_str::SmolStr;
use wai_program::{Constant, Expr, ExprId, PathStep, Ty};
use wai_schema::Kind;
use wai_syntax::ast::{self, Name, Path};
use wai_syntax::{Code, Problem};

use super::model::Site;
use super::name::Resolved;
use super::{Checker, Failed, Res};
use crate::db::OrderedMap;
use crate::types::{Extent, Type};
use crate::value::{Entry, Lift, Place, Val};

impl Checker<'_> {
    /// Maps parts that the user did not write one by one, so it stops at the first problem.
    pub(super) fn map<A, T>(
        &mut self,
        parts: &[A],
        mut map: impl FnMut(&mut Self, &A) -> Res<T>,
    ) -> Res<Vec<T>> {
        self.spend(parts.len() / 8)?;
        parts.iter().map(|part| map(self, part)).collect()
    }

    pub(super) fn extent_around(&mut self, parts: impl Iterator<Item = Extent>) -> Res<Extent> {
        let Extent { parts: most, depth } = Extent::MAX;
        Extent::around(parts).ok_or_else(|| {
            let message = format!("a record or an array has at most {most} parts, {depth} deep");
            self.report(self.problem(Code::Limit, message))
        })
    }

    pub(super) fn list(&mut self, items: Vec<Val>) -> Res<Val> {
        let extent = self.extent_around(items.iter().map(Val::extent))?;
        Ok(Val::List(items.into(), extent))
    }

    pub(super) fn record(&mut self, entries: OrderedMap<SmolStr, Entry>) -> Res<Val> {
        let extent = self.extent_around(entries.values().map(|entry| entry.value.extent()))?;
        Ok(Val::Record(Arc::new(entries), extent))
    }

    pub(super) fn list_literal(&mut self, items: &[ast::ExprId], site: Option<&Site>) -> Res<Val> {
        let items = self.each(items.iter().enumerate(), |checker, (at, &id)| {
            model::expr_at(checker, id, site.map(|site| site.element(at, items.len())))
        })?;
        self.aligned_list(items)
    }

    pub(super) fn aligned_list(&mut self, items: Vec<Val>) -> Res<Val> {
        // The elements stay as written, so that each converts exactly to wherever it goes.
        self.align(&mut items.clone())?;
        self.list(items)
    }

    pub(super) fn record_literal(
        &mut self,
        ty: Option<ast::ExprId>,
        entries: &[(Path, ast::ExprId)],
        site: Option<&Site>,
    ) -> Res<Val> {
        let ty = ty.map(|id| {
            self.nested(id, |checker| match checker.resolve(id)? {
                Resolved::Type(_, ty) => Ok(ty),
                _ => checker.fail(Code::TypeMismatch, "only a type's name may stand before `{`"),
            })
        });
        let entries = self.each(entries, |checker, (path, id)| {
            let value = model::expr_at(checker, *id, site.map(|site| site.field(path)))?;
            Ok((&path[..], value, checker.span(*id)))
        })?;
        let record = self.group(entries, 0)?;
        match ty {
            Some(ty) => self.conform(record, &ty?),
            None => Ok(record),
        }
    }

    /// Makes `{ a.x: 1, a.y: 2 }` into `{ a: { x: 1, y: 2 } }`.
    fn group(&mut self, entries: Vec<(&[Name], Val, wai_syntax::Span)>, depth: u32) -> Res<Val> {
        self.extent_around([Extent { parts: 0, depth }].into_iter())?;
        let mut groups = OrderedMap::<SmolStr, (&Name, Vec<_>)>::default();
        for (path, value, span) in entries {
            let (name, rest) = path.split_first().ok_or(Failed)?;
            let (_, group) = groups.entry(name.text.clone()).or_insert((name, Vec::new()));
            if group
                .first()
                .is_some_and(|first: &(&[Name], _, _)| first.0.is_empty() || rest.is_empty())
            {
                let message = format!("`{}` is given twice", name.text);
                return Err(self.report(Problem::new(Code::Duplicate, name.span, message)));
            }
            group.push((rest, value, span));
        }
        let mut fields = OrderedMap::default();
        for (text, (name, group)) in groups {
            let (value, span) = match &group[..] {
                [([], value, span)] => (value.clone(), *span),
                _ => (self.group(group, depth + 1)?, name.span),
            };
            let (name_origin, origin) = (self.origin(name.span), self.origin(span));
            fields.insert(text, Entry { value, is_written: true, name_origin, origin });
        }
        self.record(fields)
    }

    /// Reads a scalar, or stays a place until one is read from it.
    pub(super) fn step(&mut self, place: &Place, step: PathStep, ty: &Type) -> Res<Val> {
        let (event, path) = (place.event, [&place.path[..], &[step]].concat());
        Ok(match ty {
            Type::Scalar(ty) => Val::of(self.add(Expr::Field(event, path.into()), ty.ty())?, ty),
            _ => Val::Place(Place { event, path, ty: ty.clone() }),
        })
    }

    pub(super) fn member(&mut self, base: &Val, name: &SmolStr) -> Res<Val> {
        match base {
            Val::Unknown => return Ok(Val::Unknown),
            Val::Record(entries, _) if entries.contains_key(name) => {
                return Ok(entries[name].value.clone());
            }
            Val::Place(place @ Place { ty: Type::Record(record), .. }) => {
                if let Some((at, _, (ty, _))) = record.fields.get_full(name) {
                    return self.step(place, PathStep::Member(at as u32), ty);
                }
            }
            Val::Lifted(lift, parts, _) => {
                let parts = self.map(parts, |checker, part| checker.member(part, name))?;
                return self.lift(*lift, parts);
            }
            _ => {}
        }
        let mut problem =
            self.problem(Code::UnknownField, format!("`{base}` has no field `{name}`"));
        if base.is_array() && matches!(name.as_str(), "len" | "length" | "size") {
            problem = problem.help("the length of an array is `len(xs)`");
        }
        Err(self.report(offer_fields(problem, name, &base.field_names().unwrap_or_default())))
    }

    pub(super) fn array(&mut self, id: ast::ExprId) -> Res<Val> {
        self.with(id, |checker, value| {
            if value.is_array() { Ok(value) } else { checker.mismatch("an array", &value) }
        })
    }

    pub(super) fn element(&mut self, array: &Val, index: ExprId) -> Res<Val> {
        match array {
            Val::Unknown => Ok(Val::Unknown),
            Val::List(items, _) => {
                let fixed = match self.constant(index) {
                    Some(Constant::Int(at)) => {
                        usize::try_from(at).ok().and_then(|at| items.get(at))
                    }
                    _ => None,
                };
                let is_float = |item: &Val| matches!(item, Val::Num(number) if !number.is_int);
                match fixed {
                    // Among floats, an integer is a float.
                    Some(Val::Num(number)) if items.iter().any(is_float) => {
                        self.float(number.clone()).map(Val::Num)
                    }
                    Some(item) => Ok(item.clone()),
                    None => self.lift(Lift::Pick(index), items.to_vec()),
                }
            }
            Val::Place(place @ Place { ty: Type::Array(element, _), .. }) => {
                self.step(place, PathStep::Element(index), element)
            }
            Val::Lifted(lift, parts, _) => {
                let parts = self.map(parts, |checker, part| checker.element(part, index))?;
                self.lift(*lift, parts)
            }
            Val::Generated(array) => generate::element(self, array, index),
            other => self.mismatch("an array", other),
        }
    }

    pub(super) fn len(&mut self, array: &Val) -> Res<Val> {
        let expr = match array {
            Val::Unknown => return Ok(Val::Unknown),
            Val::Generated(array) => return generate::len(self, array),
            Val::List(items, _) => Expr::Const(Constant::Int(items.len() as i64)),
            Val::Place(Place { event, path, ty: Type::Array(..) }) => {
                Expr::Len(*event, path[..].into())
            }
            Val::Lifted(lift, parts, _) => {
                let parts = self.map(parts, Self::len)?;
                return self.lift(*lift, parts);
            }
            other => return self.mismatch("an array", other),
        };
        self.computed(expr, true, super::number::NO_UNIT).map(Val::Num)
    }

    /// Gives values that meet one type. Records and arrays are checked as they are read.
    pub(super) fn align(&mut self, values: &mut [Val]) -> Res<()> {
        self.spend(values.len() / 8)?;
        let known = || values.iter().filter(|value| **value != Val::Unknown);
        let leader = known().find(|value| value.id().is_some()).or(known().next());
        let Some(leader) = leader.cloned() else { return Ok(()) };
        if let Val::Num(_) = leader {
            let mut numbers = self.map(values, |checker, it| checker.as_number(it.clone()))?;
            self.unify(&mut numbers)?;
            values.iter_mut().zip(numbers).for_each(|(value, number)| *value = Val::Num(number));
            return Ok(());
        }
        for value in values {
            match (&leader, &*value, leader.id()) {
                (_, Val::Unknown, Some(id)) => {
                    *value = leader.clone().with_id(self.literal(Constant::Unknown, self.ty(id)));
                }
                (Val::Bool(_), ..) => *value = Val::Bool(self.as_truth(value.clone())?),
                (Val::Text(_), Val::Text(_), _) | (_, Val::Unknown, _) => {}
                (Val::Enum(_, a), Val::Enum(_, b), _) if a.is_like(b) => {}
                (_, other, None) if other.is_array() == leader.is_array() => {}
                (Val::Enum(_, ty), Val::Text(_), _) | (Val::Text(_), Val::Enum(_, ty), _) => {
                    let Kind::Enum(variants) = &ty.scalar.kind else { return Err(Failed) };
                    let message = format!("expected `{leader}`, found `{value}`");
                    let help = format!("a variant is written like `{ty}.{}`", variants[0]);
                    return self.fail_with_help(Code::TypeMismatch, message, help);
                }
                _ => return self.mismatch(format_args!("`{leader}`"), value),
            }
        }
        Ok(())
    }

    /// Applies an operator that gives one of `parts`.
    pub(super) fn lift(&mut self, lift: Lift, mut parts: Vec<Val>) -> Res<Val> {
        if parts.iter().all(|part| *part == Val::Unknown) {
            return Ok(Val::Unknown);
        }
        self.align(&mut parts)?;
        let Some(ids) = parts.iter().map(Val::id).collect::<Option<Vec<_>>>() else {
            let extent = self.extent_around(parts.iter().map(Val::extent))?;
            return Ok(Val::Lifted(lift, parts.into(), extent));
        };
        let expr = match lift {
            Lift::If(condition) if self.is_future_choice(condition, &ids) => {
                let otherwise = self.not(condition)?;
                let then = self.add(Expr::Implies(condition, ids[0]), Ty::Bool)?;
                Expr::And([then, self.add(Expr::Implies(otherwise, ids[1]), Ty::Bool)?].into())
            }
            Lift::If(condition) => Expr::If(condition, ids[0], ids[1]),
            Lift::OrElse => Expr::OrElse(ids[0], ids[1]),
            Lift::Pick(index) => Expr::Pick { index, options: ids[..].into() },
            Lift::AsOf(event) => match as_of::sampled(self, event, ids[0])? {
                Some(expr) => expr,
                None => return Ok(parts.swap_remove(0)),
            },
            Lift::Previous(event) => temporal::previous_of(self, event, ids[0])?,
        };
        let numbers: Vec<_> = (parts.iter())
            .filter_map(
                |part| if let Val::Num(number) = part { Some(number.clone()) } else { None },
            )
            .collect();
        if !numbers.is_empty() {
            return self.chosen(expr, &numbers).map(Val::Num);
        }
        let id = self.add(expr, self.ty(ids[0]))?;
        Ok(parts.swap_remove(0).with_id(id))
    }

    fn is_future_choice(&self, condition: ExprId, branches: &[ExprId]) -> bool {
        self.ty(branches[0]) == Ty::Bool
            && branches.iter().chain([&condition]).any(|&id| self.facts(id).has_future)
    }
}

/// Suggests the nearest field, or else lists them.
pub(super) fn offer_fields(problem: Problem, name: &str, fields: &[SmolStr]) -> Problem {
    const MAX_LISTED: usize = 20;
    let problem = problem.suggest(name, fields.iter().map(SmolStr::as_str));
    if problem.help.is_some() || !(1..=MAX_LISTED).contains(&fields.len()) {
        return problem;
    }
    problem.help(format!("its fields are {}", fields.join(", ")))
}

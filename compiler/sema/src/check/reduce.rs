//! Reductions over arrays and ranges.

use wai_program::{Arithmetic, Comparison, Constant, Expr, ExprId, Reduction, Ty};
use wai_schema::MAX_ARRAY_LEN;
use wai_syntax::Code;
use wai_syntax::ast::{self, Collection};

use super::builtin::Builtin;
use super::draw::Law;
use super::model::Site;
use super::number::NO_UNIT;
use super::rule::watch_of;
use super::{Checker, Failed, Local, Res};
use crate::value::{Num, Val};

/// What a reduction walks over.
pub(super) enum Source {
    Array(Val),
    Range { first: ExprId, len: ExprId },
}

impl Checker<'_> {
    /// Opens an index, and hands `work` its number and its value.
    pub(super) fn with_index<T>(
        &mut self,
        work: impl FnOnce(&mut Self, u32, ExprId) -> Res<T>,
    ) -> Res<T> {
        let index = self.open_indices;
        if index == u32::BITS {
            return self.fail(Code::Limit, format!("reductions nest at most {index} deep"));
        }
        let value = self.add(Expr::Index(index), Ty::Int)?;
        self.open_indices += 1;
        let result = work(self, index, value);
        self.open_indices -= 1;
        result
    }

    pub(super) fn comprehension(&mut self, reduce: &ast::Reduce, site: Option<Site>) -> Res<Val> {
        let Some(function) = reduce.function else { return self.array_of(reduce, site.as_ref()) };
        let op = match self.builtin_named(function) {
            Some(Builtin::Reduce(op)) if op != Reduction::IndexOf => op,
            Some(Builtin::Draw(Law::Choice { is_fair })) => {
                return self.restricted_choice(reduce, is_fair, site);
            }
            _ => {
                let message =
                    "only `min`, `max`, `sum`, `avg`, `count`, `all` and `any` take a `for`";
                return self.at(self.span(function), |c| c.fail(Code::Arguments, message));
            }
        };
        let (source, reported) = (self.source(reduce.source)?, self.problems.len());
        let result = self.reduce(op, &source, |checker, at, element| {
            checker.with_element(reduce, at, element, |checker| {
                let filter = reduce.filter.map(|filter| checker.condition(filter)).transpose();
                let body = checker.expr(reduce.body);
                Ok((filter?, body?))
            })
        });
        // A loop cannot hold a temporal operator for each element, but a conjunction can.
        if self.problems[reported..].iter().any(|problem| problem.code == Code::BadTemporal)
            && matches!(op, Reduction::All | Reduction::Any)
            && self.fixed_len(&source).is_some_and(|len| len > 0)
        {
            self.problems.truncate(reported);
            return self.spelt_out(op, reduce, &source);
        }
        let result = result?;
        if let Val::Bool(whole) = result {
            self.watch_culprit(whole, &source, &reduce.element.text)?;
        }
        Ok(result)
    }

    pub(super) fn source(&mut self, collection: Collection) -> Res<Source> {
        match collection {
            Collection::Array(array) => self.array_or_variants(array).map(Source::Array),
            Collection::Range(low, high) => self.range(low, high),
        }
    }

    /// Runs `work` with the names of a `for` bound.
    pub(super) fn with_element<T>(
        &mut self,
        each: &ast::Reduce,
        at: ExprId,
        element: Val,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.frame.locals.len();
        let index = each.index.iter().map(|name| (name, Val::Num(Num::new(at, true, NO_UNIT))));
        for (name, value) in index.chain([(&each.element, element)]) {
            self.frame.locals.push(Local::Named(name.text.clone(), Ok(value)));
        }
        let result = work(self);
        self.frame.locals.truncate(outer);
        result
    }

    /// Lets findings show the first element that makes an `all` false or an `any` true.
    fn watch_culprit(&mut self, whole: ExprId, source: &Source, name: &str) -> Res<()> {
        let Expr::Reduce { op, index, len, element, filter, body } = self.node(whole) else {
            return Ok(());
        };
        let facts = self.facts(whole).clone();
        let is_shown = self.frame.anchor.is_none() && facts.free_indices == 0;
        let is_new = self.watches.iter().all(|watch| watch.1.id() != Some(whole));
        if !is_shown || !is_new || facts.has_past || facts.has_future {
            return Ok(());
        }
        let (decides, verb) =
            if op == Reduction::All { (self.not(body)?, "fails") } else { (body, "holds") };
        let decides = self.and(filter, decides)?;
        let body = self.add(Expr::OrElse(decides, self.truth_literal(false)), Ty::Bool)?;
        let (op, filter) = (Reduction::IndexOf, self.truth_literal(true));
        let at = self.add(Expr::Reduce { op, index, len, element, filter, body }, Ty::Int)?;
        let whole_number = |id| Val::Num(Num::new(id, true, NO_UNIT));
        let shown = match *source {
            Source::Array(ref array) => vec![
                (format!("first index at which it {verb}"), whole_number(at)),
                (format!("{name} there"), self.element(array, at)?),
            ],
            Source::Range { first, .. } => {
                let number = self.add(Expr::Arithmetic(Arithmetic::Add, first, at), Ty::Int)?;
                vec![(format!("first {name} for which it {verb}"), whole_number(number))]
            }
        };
        let watches = shown.into_iter().filter_map(|(label, it)| watch_of(label, &it, Some(whole)));
        self.culprits.extend(watches);
        Ok(())
    }

    /// `min(xs)` and the like, and `index_of(xs, x)`.
    pub(super) fn whole_array(&mut self, op: Reduction, arguments: &[ast::ExprId]) -> Res<Val> {
        let array = self.array(arguments[0]);
        let Some(&wanted) = arguments.get(1) else {
            return self.reduce(op, &Source::Array(array?), |_, _, element| Ok((None, element)));
        };
        let wanted = self.expr(wanted)?;
        Ok(Val::Num(Num::new(self.search(op, &array?, wanted)?, true, NO_UNIT)))
    }

    /// Reduces whether each element equals `wanted`.
    pub(super) fn search(&mut self, op: Reduction, array: &Val, wanted: Val) -> Res<ExprId> {
        let found = self.reduce(op, &Source::Array(array.clone()), |checker, _, element| {
            Ok((None, Val::Bool(checker.compare(Comparison::Equal, element, wanted)?)))
        });
        found?.id().ok_or(Failed)
    }

    fn range(&mut self, low: ast::ExprId, high: ast::ExprId) -> Res<Source> {
        let (first, last) = (self.with(low, Self::as_int), self.with(high, Self::as_int));
        let (first, last) = (first?, last?);
        let mut len = self.add(Expr::Arithmetic(Arithmetic::Subtract, last, first), Ty::Int)?;
        for (op, operand) in [(Arithmetic::Add, 1), (Arithmetic::Max, 0)] {
            len = self.add(Expr::Arithmetic(op, len, self.int_literal(operand)), Ty::Int)?;
        }
        // No input may keep the gate in a loop for long.
        let most = self.int_literal(MAX_ARRAY_LEN.into());
        let is_short = self.compare_ints(Comparison::LessEqual, len, most)?;
        if self.constant(is_short) == Some(Constant::Bool(false)) {
            return self.fail(Code::Limit, format!("a range has at most {MAX_ARRAY_LEN} numbers"));
        }
        Ok(Source::Range { first, len: self.only_if(is_short, len)? })
    }

    /// `visit` takes the index and the element, and gives the filter and the body.
    fn reduce(
        &mut self,
        op: Reduction,
        source: &Source,
        visit: impl FnOnce(&mut Self, ExprId, Val) -> Res<(Option<ExprId>, Val)>,
    ) -> Res<Val> {
        self.with_index(|checker, index, at| {
            let (len, value, element) = match *source {
                Source::Array(ref array) => {
                    let (len, value) = (checker.len(array)?, checker.element(array, at)?);
                    (checker.as_int(len)?, value.clone(), value.id())
                }
                Source::Range { first, len } => {
                    let sum = Expr::Arithmetic(Arithmetic::Add, first, at);
                    let is_zero = checker.constant(first) == Some(Constant::Int(0));
                    let id = if is_zero { at } else { checker.add(sum, Ty::Int)? };
                    (len, Val::Num(Num::new(id, true, NO_UNIT)), None)
                }
            };
            let (filter, body) = visit(checker, at, value)?;
            let filter = filter.unwrap_or_else(|| checker.truth_literal(true));
            checker.fold(op, body, |body| Expr::Reduce { op, index, len, element, filter, body })
        })
    }

    fn fold(&mut self, op: Reduction, body: Val, reduce: impl Fn(ExprId) -> Expr) -> Res<Val> {
        let number = match op {
            Reduction::All | Reduction::Any => {
                let body = self.as_truth(body)?;
                return self.add(reduce(body), Ty::Bool).map(Val::Bool);
            }
            Reduction::Count | Reduction::IndexOf => {
                let counts = match (&body, body.id()) {
                    (Val::Bool(id), _) => *id,
                    // Any other value counts once it is known.
                    (_, Some(_)) => self.compare(Comparison::Equal, body.clone(), body)?,
                    (_, None) => self.truth_literal(true),
                };
                self.computed(reduce(counts), true, NO_UNIT)?
            }
            Reduction::Min | Reduction::Max => {
                let body = self.as_number(body)?;
                self.chosen(reduce(body.id), &[body])?
            }
            Reduction::Sum | Reduction::Average => {
                let body = self.as_number(body)?;
                let body = if op == Reduction::Average { self.float(body)? } else { body };
                Num {
                    truncated: body.truncated,
                    ..self.computed(reduce(body.id), body.is_int, body.unit)?
                }
            }
        };
        Ok(Val::Num(number))
    }
}

//! Expressions: the walk itself, logic and comparisons.

use crate::check::duration;
use crate::check::model;
use crate::check::power;
use crate::check::query;
use crate::check::reduce;
use crate::check::slips;
use crate::check::temporal;
use wai_program::{Comparison, Constant, Expr, ExprId, Ty};
use wai_syntax::ast::{self, Binary, Collection, ExprKind};
use wai_syntax::{Code, MAX_DEPTH};

use super::{Checker, Failed, Meaning, Res};
use crate::arena::PARAMETERS;
use crate::value::{Lift, Place, Val};

/// The most values that a finding shows.
const MAX_WATCHES: usize = 8;

impl Checker<'_> {
    pub(super) fn expr(&mut self, id: ast::ExprId) -> Res<Val> {
        let value = self.nested(id, |checker| checker.evaluate(id))?;
        let ast::Expr { span, kind } = &self.frame.item[id];
        let is_named = matches!(kind, ExprKind::Name(_) | ExprKind::Member(..));
        if is_named || matches!(kind, ExprKind::Index(..) | ExprKind::Reduce(_)) {
            self.watch(*span, &value);
        }
        if !is_named || self.notes.last().is_none_or(|note| note.span.end != span.end) {
            self.note(*span, Meaning::Value(value.clone()), None);
        }
        Ok(value)
    }

    /// Goes one level deeper, to the expression `id`.
    pub(super) fn nested<T>(
        &mut self,
        id: ast::ExprId,
        work: impl FnOnce(&mut Self) -> Res<T>,
    ) -> Res<T> {
        self.at(self.span(id), |checker| {
            checker.spend(1)?;
            if checker.depth >= MAX_DEPTH {
                return checker.too_deep();
            }
            checker.depth += 1;
            let result = work(checker);
            checker.depth -= 1;
            result
        })
    }

    /// Offers a value for findings to show.
    pub(super) fn watch(&mut self, span: wai_syntax::Span, value: &Val) {
        let Some(id) = value.id() else { return };
        if self.frame.anchor.is_some() || self.watches.len() == MAX_WATCHES {
            return;
        }
        let is_shown = self.facts(id).free_indices == 0 && !self.facts(id).has_future;
        let is_given = matches!(self.db.arena().borrow().exprs[id], Expr::Const(_) | Expr::Key(_));
        if is_shown && !is_given && self.watches.iter().all(|watch| watch.1.id() != Some(id)) {
            self.watches.push((span, value.clone()));
        }
    }

    fn evaluate(&mut self, id: ast::ExprId) -> Res<Val> {
        let site = self.site.take();
        match &self.frame.item[id].kind {
            ExprKind::Missing => Err(Failed),
            ExprKind::Bool(value) => Ok(Val::Bool(self.truth_literal(*value))),
            ExprKind::Number { digits, unit } => self.number_literal(*digits, *unit, false),
            ExprKind::Text(text) => Ok(self.text_literal(text)),
            ExprKind::Name(_) | ExprKind::Member(..) => {
                let resolved = self.resolve(id)?;
                self.value_of(resolved)
            }
            ExprKind::Paren(inner) => model::expr_at(self, *inner, site),
            ExprKind::List(items) => self.list_literal(items, site.as_ref()),
            ExprKind::Record(ty, entries) => self.record_literal(*ty, entries, site.as_ref()),
            ExprKind::Index(array, index) => {
                let (elements, at) = (self.array(*array), self.with(*index, Self::as_int));
                slips::refuse_index_from_end(self, *array, *index, at?)?;
                self.element(&elements?, at?)
            }
            ExprKind::Call(callee, arguments) => self.call(*callee, arguments, site),
            ExprKind::Reduce(reduce) => reduce::comprehension(self, reduce, site),
            ExprKind::Range(..) => {
                self.fail(Code::Arguments, "only `choose` and `choose_fairly` take a range")
            }
            &ExprKind::Aggregate(op, operand, filter) => {
                query::aggregate(self, op, operand, filter)
            }
            ExprKind::Negate(operand) => self.negate(*operand),
            ExprKind::Binary(Binary::OrElse, left, right) => {
                let both = self.each([*left, *right], Self::expr)?;
                self.lift(Lift::OrElse, both)
            }
            ExprKind::Power(base, exponent) => power::power(self, *base, *exponent),
            ExprKind::Binary(op, left, right) => self.arithmetic(*op, *left, *right),
            ExprKind::Compare(op, left, right) => {
                let (left, right) = (self.expr(*left), self.expr(*right));
                self.compare(comparison(*op), left?, right?).map(Val::Bool)
            }
            ExprKind::In(value, collection) => self.membership(*value, *collection).map(Val::Bool),
            ExprKind::If(condition, then, Some(otherwise)) => {
                let condition = self.condition(*condition);
                let branches =
                    self.each([(*then, true), (*otherwise, false)], |c, (id, side)| {
                        let site = model::branch_site(c, site.as_ref(), condition, side)?;
                        model::expr_at(c, id, site)
                    })?;
                self.lift(Lift::If(condition?), branches)
            }
            ExprKind::Effect(_) | ExprKind::Block(_) => self.fail_with_help(
                Code::BadEffect,
                "an effect cannot stand here",
                "effects belong after the colon or the `then` of a `rule` with no `hard` or `soft`",
            ),
            ExprKind::Pattern(_) => {
                self.fail(Code::BadPattern, "only a `hard` or `soft` property can be a pattern")
            }
            formula => self.formula(formula).map(Val::Bool),
        }
    }

    fn formula(&mut self, kind: &ExprKind) -> Res<ExprId> {
        let expr = match *kind {
            ExprKind::Not(operand) => Expr::Not(self.condition(operand)?),
            ExprKind::And(ref all) => Expr::And(self.conditions(all)?),
            ExprKind::Or(ref all) => Expr::Or(self.conditions(all)?),
            ExprKind::Implies(left, right) | ExprKind::If(left, right, _) => {
                let both = self.conditions(&[left, right])?;
                Expr::Implies(both[0], both[1])
            }
            _ => return temporal::temporal(self, kind),
        };
        self.add(expr, Ty::Bool)
    }

    pub(super) fn text_literal(&self, text: &str) -> Val {
        let symbol = self.db.arena().borrow_mut().symbols.intern(text);
        let is_known = symbol != wai_schema::Symbol::UNKNOWN;
        let constant = if is_known { Constant::Text(symbol) } else { Constant::Unknown };
        Val::Text(self.literal(constant, Ty::Text))
    }

    pub(super) fn condition(&mut self, id: ast::ExprId) -> Res<ExprId> {
        self.with(id, Self::as_truth)
    }

    pub(super) fn conditions(&mut self, all: &[ast::ExprId]) -> Res<Box<[ExprId]>> {
        self.each(all.iter().copied(), Self::condition).map(Vec::into_boxed_slice)
    }

    pub(super) fn not(&mut self, id: ExprId) -> Res<ExprId> {
        self.add(Expr::Not(id), Ty::Bool)
    }

    pub(super) fn and(&mut self, left: ExprId, right: ExprId) -> Res<ExprId> {
        if self.constant(left) == Some(Constant::Bool(true)) {
            return Ok(right);
        }
        self.add(Expr::And([left, right].into()), Ty::Bool)
    }

    /// Where a bool is wanted, an event is true on its own steps.
    pub(super) fn as_truth(&mut self, value: Val) -> Res<ExprId> {
        match value {
            Val::Bool(id) => Ok(id),
            Val::Unknown => Ok(self.literal(Constant::Unknown, Ty::Bool)),
            Val::Place(Place { event, ref path, .. }) if path.is_empty() || event == PARAMETERS => {
                self.add(Expr::Occurs(event), Ty::Bool)
            }
            Val::Lifted(lift @ (Lift::If(_) | Lift::Pick(_)), parts, _) => {
                let parts = self.map(&parts, |c, part| c.as_truth(part.clone()).map(Val::Bool))?;
                let truth = self.lift(lift, parts)?;
                self.as_truth(truth)
            }
            other => self.mismatch("a condition", &other),
        }
    }

    pub(super) fn as_event(&mut self, value: Val) -> Res<Place> {
        match value {
            Val::Place(place) if place.path.is_empty() => Ok(place),
            // Each call decides.
            Val::Place(Place { event: PARAMETERS, .. }) => Err(Failed),
            other => self.mismatch("an event or an action", &other),
        }
    }

    pub(super) fn compare(&mut self, op: Comparison, left: Val, right: Val) -> Res<ExprId> {
        if left == Val::Unknown || right == Val::Unknown {
            let help = "write `known(x)` or `not known(x)`";
            return self.fail_with_help(Code::BadValue, "this comparison is always unknown", help);
        }
        let is_equality = matches!(op, Comparison::Equal | Comparison::NotEqual);
        let mut sides = match (duration::as_time(self, left)?, duration::as_time(self, right)?) {
            (Val::Num(left), Val::Num(right)) => return self.compare_numbers(op, left, right),
            (left, right) => [left, right],
        };
        if let Some(other) = sides.iter().find(|side| !is_equality && !matches!(side, Val::Num(_)))
        {
            return self.mismatch("a number to compare", other);
        }
        self.align(&mut sides)?;
        match (sides[0].id(), sides[1].id()) {
            (Some(left), Some(right)) => self.add(Expr::Compare(op, left, right, None), Ty::Bool),
            _ => self.mismatch("a single value to compare", &sides[0]),
        }
    }

    fn membership(&mut self, value: ast::ExprId, collection: Collection) -> Res<ExprId> {
        let value = self.expr(value);
        match collection {
            Collection::Range(low, high) => {
                let (low, high) = (self.expr(low), self.expr(high));
                let (value, low, high) = (value?, low?, high?);
                let above = self.compare(Comparison::LessEqual, low, value.clone());
                let below = self.compare(Comparison::LessEqual, value, high);
                self.add(Expr::And([above?, below?].into()), Ty::Bool)
            }
            Collection::Array(array) => match (self.array(array)?, value?) {
                (Val::List(options, _), value) => {
                    let equal = |checker: &mut Self, option: &Val| {
                        checker.compare(Comparison::Equal, value.clone(), option.clone())
                    };
                    let matches = self.map(&options, equal)?;
                    self.add(Expr::Or(matches.into()), Ty::Bool)
                }
                (array, value) => reduce::search(self, wai_program::Reduction::Any, &array, value),
            },
        }
    }
}

fn comparison(op: ast::Comparison) -> Comparison {
    match op {
        ast::Comparison::Less => Comparison::Less,
        ast::Comparison::LessEqual => Comparison::LessEqual,
        ast::Comparison::Greater => Comparison::Greater,
        ast::Comparison::GreaterEqual => Comparison::GreaterEqual,
        ast::Comparison::Equal => Comparison::Equal,
        ast::Comparison::NotEqual => Comparison::NotEqual,
    }
}

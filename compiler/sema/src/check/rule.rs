//! Checks, claims and production rules.

use wai_program::{Formula, Severity, Watch};
use wai_schema::Kind;
use wai_syntax::ast::{self, ClauseKind, ExprKind, Role};
use wai_syntax::{Code, Problem, Span};

use super::number::NO_UNIT;
use super::{Body, Checker, Output, Res, Rule};
use crate::fold;

/// The shortest period of `every`, in nanoseconds.
const MIN_PERIOD: i64 = 1000;
use crate::value::Val;

impl Checker<'_> {
    pub(super) fn rule_item(
        &mut self,
        role: Role,
        is_property: bool,
        body: ast::ExprId,
    ) -> Res<Output> {
        let exprs = &self.frame.item.exprs;
        let has_effect = exprs.iter().any(|expr| matches!(expr.kind, ExprKind::Effect(_)));
        let role = if role == Role::Plain && (is_property || !has_effect) {
            self.missing_severity(is_property)
        } else {
            role
        };
        let clauses = match role {
            Role::Hard => {
                self.clauses("a hard check", &["on", "every", "for each", "capacity", "reports"])
            }
            Role::Soft => {
                self.clauses("a soft check", &["weight", "on", "every", "for each", "capacity"])
            }
            Role::Plain => self
                .clauses("a production rule", &["priority", "on", "every", "for each", "capacity"]),
            Role::Assume | Role::Prove => {
                self.clauses("this item", &["on", "every", "for each", "capacity"])
            }
        };
        let (mut on, mut every, mut capacity) = (Vec::new(), None, None);
        let (mut weight, mut priority) = (1.0, 0);
        let header = self.each(clauses, |checker, clause| {
            match clause {
                ClauseKind::On(paths) => {
                    on = checker.each(paths, |c, path| Ok(c.event_at(path)?.event))?
                }
                ClauseKind::Every(id) => every = Some(checker.period(*id)?),
                ClauseKind::ForEach(names) => checker.declare_keys(names),
                ClauseKind::Capacity(id) => capacity = checker.capacity(*id),
                ClauseKind::Weight(id) => weight = checker.weight(*id)?,
                ClauseKind::Priority(id) => {
                    priority = checker.whole_number(*id, "a priority", i64::MIN..=i64::MAX)?;
                }
                _ => {}
            }
            Ok(())
        });
        let mut formula = |is_hard| match &self.frame.item[body].kind {
            ExprKind::Pattern(pattern) => {
                let pattern = self.pattern(pattern, &on, is_hard)?;
                on.clone_from(&pattern.events);
                Ok(Formula::Pattern(pattern))
            }
            _ => self.check_formula(body, is_property).map(Formula::Expr),
        };
        let body = match role {
            Role::Hard => Body::Check(Severity::Hard, formula(true)?),
            Role::Soft => Body::Check(Severity::Soft { weight }, formula(false)?),
            Role::Assume => {
                Body::Check(Severity::Assumption, Formula::Expr(self.check_formula(body, false)?))
            }
            // Linking sees to it that only a model's claims look ahead.
            Role::Prove => Body::Claim(self.check_formula(body, true)?),
            Role::Plain => Body::Production { priority, effects: self.effects(body)? },
        };
        header?;
        let mut watches = Vec::new();
        for (span, value) in &self.watches {
            watches.extend(watch_of(self.label(*span), value, None));
            watches.extend(self.culprits.iter().filter(|it| it.explains == value.id()).cloned());
        }
        watches.extend(self.empty_array_watches(&body)?);
        let keys = std::mem::take(&mut self.keys);
        Ok(Output::Rule(Rule { on, every, keys, capacity, watches, body }))
    }

    /// Reports it, and gives the role that the item seems to have.
    fn missing_severity(&mut self, is_property: bool) -> Role {
        let clauses = &self.frame.item.clauses;
        let is_soft = clauses.iter().any(|clause| matches!(clause.kind, ClauseKind::Weight(_)));
        let what = if is_property { "a property" } else { "a rule with no effect" };
        let span = Span::new(0, self.here.end);
        let problem = Problem::new(
            Code::MissingSeverity,
            span,
            format!("{what} must be `hard` or `soft`"),
        )
        .help("a `hard` one blocks an action that breaks it; a `soft` one only adds to its cost")
        .replace(Span::default(), if is_soft { "soft " } else { "hard " });
        self.report(problem);
        if is_soft { Role::Soft } else { Role::Hard }
    }

    fn check_formula(&mut self, body: ast::ExprId, may_wait: bool) -> Res<wai_program::ExprId> {
        let formula = self.condition(body)?;
        if !may_wait {
            self.at(self.span(body), |checker| checker.refuse_future(formula))?;
        }
        Ok(formula)
    }

    pub(super) fn refuse_future(&mut self, id: wai_program::ExprId) -> Res<()> {
        if !self.facts(id).has_future {
            return Ok(());
        }
        let help = "a rule is decided at once; write `hard property` for a check that may wait";
        self.fail_with_help(Code::BadTemporal, "only a property can have a future operator", help)
    }

    pub(super) fn period(&mut self, id: ast::ExprId) -> Res<i64> {
        let period = self.duration(id)?;
        if period < MIN_PERIOD {
            return self
                .at(self.span(id), |c| c.fail(Code::BadValue, "`every` takes at least 1 us"));
        }
        Ok(period)
    }

    pub(super) fn weight(&mut self, id: ast::ExprId) -> Res<f64> {
        self.with(id, |checker, value| {
            let number = checker.as_number(value)?;
            let number = checker.in_unit(number, &NO_UNIT)?;
            let number = checker.float(number)?;
            let weight = fold::to_f64(checker.require_constant(number.id, "a weight")?);
            if !(0.0..f64::INFINITY).contains(&weight) {
                return checker.fail(Code::BadValue, "a weight is finite and not negative");
            }
            Ok(weight)
        })
    }
}

pub(super) fn watch_of(
    label: String,
    value: &Val,
    explains: Option<wai_program::ExprId>,
) -> Option<Watch> {
    let mut scalar = value.scalar_type()?.scalar;
    // A choice between an `f32` and a constant is shown as briefly as the `f32` would be.
    if matches!(value, Val::Num(number) if number.sources.f32 && !number.sources.other) {
        scalar.kind = Kind::F32;
    }
    Some(Watch { label, expr: value.id()?, scalar, explains })
}

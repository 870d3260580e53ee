//! Checks, claims and production rules.

use crate::check::clause;
use crate::check::effect;
use crate::check::pattern;
use crate::check::temporal;
use crate::check::{empty, explain};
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

pub(super) fn rule_item(
    cx: &mut Checker<'_>,
    role: Role,
    is_property: bool,
    body: ast::ExprId,
) -> Res<Output> {
    let exprs = &cx.frame.item.exprs;
    let has_effect = exprs.iter().any(|expr| matches!(expr.kind, ExprKind::Effect(_)));
    let role = if role == Role::Plain && (is_property || !has_effect) {
        missing_severity(cx, is_property)
    } else {
        role
    };
    let clauses = match role {
        Role::Hard => {
            clause::clauses(cx, "a hard check", &["on", "every", "for each", "capacity", "reports"])
        }
        Role::Soft => {
            clause::clauses(cx, "a soft check", &["weight", "on", "every", "for each", "capacity"])
        }
        Role::Plain => clause::clauses(
            cx,
            "a production rule",
            &["priority", "on", "every", "for each", "capacity"],
        ),
        Role::Assume | Role::Prove => {
            clause::clauses(cx, "this item", &["on", "every", "for each", "capacity"])
        }
    };
    let (mut on, mut every, mut capacity) = (Vec::new(), None, None);
    let (mut weight, mut priority) = (1.0, 0);
    let header = cx.each(clauses, |checker, clause| {
        match clause {
            ClauseKind::On(paths) => {
                on = checker.each(paths, |c, path| Ok(c.event_at(path)?.event))?
            }
            ClauseKind::Every(id) => every = Some(self::period(checker, *id)?),
            ClauseKind::ForEach(names) => clause::declare_keys(checker, names),
            ClauseKind::Capacity(id) => capacity = clause::capacity(checker, *id),
            ClauseKind::Weight(id) => weight = self::weight(checker, *id)?,
            ClauseKind::Priority(id) => {
                priority = clause::whole_number(checker, *id, "a priority", i64::MIN..=i64::MAX)?;
            }
            _ => {}
        }
        Ok(())
    });
    let mut formula = |is_hard| match &cx.frame.item[body].kind {
        ExprKind::Pattern(pattern) => {
            let pattern = pattern::pattern(cx, pattern, &on, is_hard)?;
            on.clone_from(&pattern.events);
            Ok(Formula::Pattern(pattern))
        }
        _ => check_formula(cx, body, is_property).map(Formula::Expr),
    };
    let body = match role {
        Role::Hard => Body::Check(Severity::Hard, formula(true)?),
        Role::Soft => Body::Check(Severity::Soft { weight }, formula(false)?),
        Role::Assume => {
            Body::Check(Severity::Assumption, Formula::Expr(check_formula(cx, body, false)?))
        }
        // Linking sees to it that only a model's claims look ahead.
        Role::Prove => Body::Claim(check_formula(cx, body, true)?),
        Role::Plain => Body::Production { priority, effects: effect::effects(cx, body)? },
    };
    header?;
    let mut watches = Vec::new();
    for (span, value) in &cx.watches {
        watches.extend(watch_of(cx.label(*span), value, None));
        watches.extend(cx.culprits.iter().filter(|it| it.explains == value.id()).cloned());
    }
    watches.extend(empty::empty_array_watches(cx, &body)?);
    watches.extend(explain::explanations(cx, &body)?);
    let keys = std::mem::take(&mut cx.keys);
    Ok(Output::Rule(Rule { on, every, keys, capacity, watches, body }))
}

/// Reports it, and gives the role that the item seems to have.
fn missing_severity(cx: &mut Checker<'_>, is_property: bool) -> Role {
    let clauses = &cx.frame.item.clauses;
    let is_soft = clauses.iter().any(|clause| matches!(clause.kind, ClauseKind::Weight(_)));
    let what = if is_property { "a property" } else { "a rule with no effect" };
    let span = Span::new(0, cx.here.end);
    let problem =
        Problem::new(Code::MissingSeverity, span, format!("{what} must be `hard` or `soft`"))
            .help(
                "a `hard` one blocks an action that breaks it; a `soft` one only adds to its cost",
            )
            .replace(Span::default(), if is_soft { "soft " } else { "hard " });
    cx.report(problem);
    if is_soft { Role::Soft } else { Role::Hard }
}

fn check_formula(
    cx: &mut Checker<'_>,
    body: ast::ExprId,
    may_wait: bool,
) -> Res<wai_program::ExprId> {
    let formula = cx.condition(body)?;
    if !may_wait {
        cx.at(cx.span(body), |checker| refuse_future(checker, formula))?;
    }
    Ok(formula)
}

pub(super) fn refuse_future(cx: &mut Checker<'_>, id: wai_program::ExprId) -> Res<()> {
    if !cx.facts(id).has_future {
        return Ok(());
    }
    let help = "a rule is decided at once; write `hard property` for a check that may wait";
    cx.fail_with_help(Code::BadTemporal, "only a property can have a future operator", help)
}

pub(super) fn period(cx: &mut Checker<'_>, id: ast::ExprId) -> Res<i64> {
    let period = temporal::duration(cx, id)?;
    if period < MIN_PERIOD {
        return cx.at(cx.span(id), |c| c.fail(Code::BadValue, "`every` takes at least 1 us"));
    }
    Ok(period)
}

pub(super) fn weight(cx: &mut Checker<'_>, id: ast::ExprId) -> Res<f64> {
    cx.with(id, |checker, value| {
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

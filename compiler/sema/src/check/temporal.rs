//! Temporal operators, `previous`, and lengths of time.

use crate::check::generate;
use wai_program::Past;
use wai_program::{Bound, Clock, Constant, Expr, ExprId, Facts, Ty};
use wai_schema::{EventId, MAX_TIME, NANOS_PER_SECOND};
use wai_syntax::ast::{self, ExprKind, Tense};
use wai_syntax::{Code, Dimension, Unit};

use super::{Checker, Failed, Res};
use crate::arena::PARAMETERS;
use crate::fold;
use crate::value::{Lift, Num, Val};

/// The longest duration in nanoseconds, and the most steps in a bound.
const MAX_DURATION: i64 = MAX_TIME / 16;

pub(super) fn temporal(cx: &mut Checker<'_>, kind: &ExprKind) -> Res<ExprId> {
    let always = cx.truth_literal(true);
    match *kind {
        ExprKind::Prev(operand) => {
            let operand = cx.with(operand, |checker, value| match value {
                Val::Num(_) | Val::Enum(..) | Val::Text(_) => checker.fail_with_help(
                    Code::TypeMismatch,
                    format!("expected a condition, found `{value}`"),
                    "an earlier value is `previous(x)`",
                ),
                _ => checker.as_truth(value),
            })?;
            cx.add(Expr::Past(Past::Prev(operand)), Ty::Bool)
        }
        ExprKind::Next(operand) => {
            let operand = cx.condition(operand)?;
            cx.add(Expr::Next(operand), Ty::Bool)
        }
        ExprKind::Sometime(tense, bound, operand) => {
            let (bound, operand) = (self::bound(cx, bound), cx.condition(operand));
            stretch(cx, tense, bound?, always, operand?)
        }
        ExprKind::Throughout(tense, bound, operand) => {
            let (bound, operand) = (self::bound(cx, bound), cx.condition(operand));
            let broken = cx.not(operand?)?;
            let sometime_broken = stretch(cx, tense, bound?, always, broken)?;
            cx.not(sometime_broken)
        }
        ExprKind::Stretch(tense, bound, left, right) => {
            let (bound, both) = (self::bound(cx, bound), cx.conditions(&[left, right])?);
            stretch(cx, tense, bound?, both[0], both[1])
        }
        _ => Err(Failed),
    }
}

fn stretch(cx: &mut Checker<'_>, tense: Tense, bound: Bound, p: ExprId, q: ExprId) -> Res<ExprId> {
    let expr = match tense {
        Tense::Past => Expr::Past(Past::Since(bound, p, q)),
        Tense::Future => Expr::Until(bound, p, q),
    };
    cx.add(expr, Ty::Bool)
}

pub(super) fn held(cx: &mut Checker<'_>, condition: ast::ExprId, time: ast::ExprId) -> Res<ExprId> {
    let (condition, time) = (cx.condition(condition), duration(cx, time));
    cx.add(Expr::Past(Past::Held(condition?, time?)), Ty::Bool)
}

/// `rises(p)`, or `falls(p)`.
pub(super) fn edge(cx: &mut Checker<'_>, operand: ast::ExprId, rises: bool) -> Res<ExprId> {
    let high = cx.condition(operand)?;
    let low = cx.not(high)?;
    let (present, before) = if rises { (high, low) } else { (low, high) };
    let before = cx.add(Expr::Past(Past::Prev(before)), Ty::Bool)?;
    cx.add(Expr::And([present, before].into()), Ty::Bool)
}

fn bound(cx: &mut Checker<'_>, bound: ast::Bound) -> Res<Bound> {
    let mut end = |id: Option<ast::ExprId>| id.map(|id| cx.with(id, bound_end));
    let (from, to) = (end(bound.from), end(bound.to));
    let (from, to) = (from.transpose()?, to.transpose()?);
    let (from_clock, from) = from.unwrap_or((None, Some(0)));
    let (to_clock, to) = to.unwrap_or_default();
    let span = bound.from.iter().chain(&bound.to).map(|id| cx.span(*id)).reduce(|a, b| a.to(b));
    cx.at(span.unwrap_or(cx.here), |checker| match from {
        _ if from_clock.zip(to_clock).is_some_and(|(a, b)| a != b) => checker.fail_with_help(
            Code::BadTemporal,
            "one end of this bound counts steps and the other time",
            "give both ends a unit of time, or neither",
        ),
        Some(from) if to.is_none_or(|to| from <= to) => {
            Ok(Bound { clock: from_clock.or(to_clock).unwrap_or(Clock::Steps), from, to })
        }
        _ => checker.fail(Code::BadTemporal, "this bound ends before it starts"),
    })
}

/// What it counts, unless it is a bare 0, and how many, unless it is `inf`.
fn bound_end(cx: &mut Checker<'_>, value: Val) -> Res<(Option<Clock>, Option<i64>)> {
    let number = cx.as_number(value)?;
    if cx.require_constant(number.id, "a bound")? == fold::float(f64::INFINITY) {
        return Ok((None, None));
    }
    if number.unit.dimension != Dimension::NONE {
        return Ok((Some(Clock::Nanoseconds), Some(nanoseconds(cx, number)?)));
    }
    let clock = (!number.fits_any_unit).then_some(Clock::Steps);
    let steps = cx.as_int(Val::Num(number))?;
    match cx.constant(steps) {
        Some(Constant::Int(steps @ 0..=MAX_DURATION)) => Ok((clock, Some(steps))),
        _ => cx.fail(Code::BadValue, format!("a bound is from 0 to {MAX_DURATION} steps")),
    }
}

/// A constant length of time, in nanoseconds.
pub(super) fn duration(cx: &mut Checker<'_>, id: ast::ExprId) -> Res<i64> {
    let number = cx.number(id)?;
    cx.at(cx.span(id), |checker| nanoseconds(checker, number))
}

pub(super) fn nanoseconds(cx: &mut Checker<'_>, number: Num) -> Res<i64> {
    match instant(cx, &number)? {
        Some(nanoseconds @ 0..=MAX_DURATION) => Ok(nanoseconds),
        _ => {
            let most = MAX_DURATION / NANOS_PER_SECOND;
            cx.fail(Code::BadValue, format!("a length of time is from 0 s to {most} s"))
        }
    }
}

/// A constant time in nanoseconds, if they fit an `i64`.
pub(super) fn instant(cx: &mut Checker<'_>, number: &Num) -> Res<Option<i64>> {
    let seconds = Unit::si(Dimension::TIME);
    cx.require_dimension(number, &seconds)?;
    cx.require_constant(number.id, "this time")?;
    Ok(cx.exact(number, &seconds).and_then(|exact| exact.to_nanoseconds()))
}

pub(super) fn previous(cx: &mut Checker<'_>, value: Val) -> Res<Val> {
    let mut facts = Facts::default();
    absorb(cx, &value, &mut facts);
    match facts.names[..] {
        // Each call decides.
        [.., PARAMETERS] => Err(Failed),
        [event] => cx.lift(Lift::Previous(event), vec![value]),
        [] => cx.fail_with_help(
            Code::BadTemporal,
            "`previous` needs a value of one event, and this names none",
            "for a `var`, keep the old value in another `var`; for a condition, write `prev`",
        ),
        _ => cx.fail_with_help(
            Code::BadTemporal,
            "`previous` needs a value of one event, and this names several",
            "apply `previous` to each event's part by itself",
        ),
    }
}

/// Adds what any part of `value` depends on.
pub(super) fn absorb(cx: &Checker<'_>, value: &Val, facts: &mut Facts) {
    match value {
        Val::Place(place) => facts.names.insert(place.event),
        Val::Generated(array) => generate::absorb(cx, array, facts),
        Val::Record(entries, _) => entries.values().for_each(|it| absorb(cx, &it.value, facts)),
        Val::List(parts, _) | Val::Lifted(_, parts, _) => {
            parts.iter().for_each(|part| absorb(cx, part, facts));
            if let Val::Lifted(Lift::If(id) | Lift::Pick(id), ..) = value {
                facts.absorb(&cx.facts(*id));
            }
        }
        scalar => scalar.id().into_iter().for_each(|id| facts.absorb(&cx.facts(id))),
    }
}

pub(super) fn previous_of(cx: &mut Checker<'_>, event: EventId, operand: ExprId) -> Res<Expr> {
    let facts = cx.facts(operand).clone();
    let reads_more = !facts.vars.is_empty()
        || facts.has_key
        || facts.moves_with_time
        || !facts.recalls.is_empty();
    if facts.has_past || facts.has_future {
        cx.fail(Code::BadTemporal, "`previous` cannot have a temporal operator inside it")
    } else if facts.names.iter().any(|&other| other != event && other != PARAMETERS) {
        let message = "an index into `previous` cannot read another event";
        cx.fail(Code::BadTemporal, message)
    } else if facts.free_indices != 0 && reads_more {
        let message = "inside a reduction, `previous` may read nothing but its event's fields";
        cx.fail(Code::BadTemporal, message)
    } else {
        Ok(Expr::Previous(event, operand))
    }
}

/// Refuses a temporal operator where it cannot be monitored.
pub(super) fn allow_temporal(cx: &mut Checker<'_>, expr: &Expr) -> Res<()> {
    use Expr::*;
    let is_temporal = matches!(expr, Past(_) | Next(_) | Until(..));
    let takes_future = is_temporal || matches!(expr, Not(_) | And(_) | Or(_) | Implies(..));
    let (mut has_future, mut has_index) = (false, false);
    expr.for_each_operand(|operand| {
        let facts = cx.facts(operand);
        has_future |= facts.has_future;
        has_index |= facts.free_indices != 0;
    });
    if is_temporal && has_index {
        let message = "a temporal operator cannot depend on the element of a reduction";
        cx.fail_with_help(Code::BadTemporal, message, "put it around the whole reduction")
    } else if has_future && !takes_future {
        let message = "a future operator has no value yet to compute with";
        let help = "it may stand under `not`, `and`, `or`, `->` and other temporal operators";
        cx.fail_with_help(Code::BadTemporal, message, help)
    } else {
        Ok(())
    }
}

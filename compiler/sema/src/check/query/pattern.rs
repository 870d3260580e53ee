//! Patterns, and the tags that they bring.

use crate::check::clause;
use crate::check::query::from;
use crate::check::query::keep;
use wai_program::query::Pattern;

use wai_syntax::Code;
use wai_syntax::ast::{self, Filtered, PatternKind};

use crate::check::{Checker, Local, Res};
use crate::value::Val;

const MAX_PARTS: usize = 64;
/// The most events that a repeated tag holds.
const MAX_TAGGED: i64 = 64;

/// What a part stands under.
#[derive(Clone, Copy, PartialEq)]
enum Rounds {
    One,
    AtMost(i64),
    Unbounded,
}

fn has_every(pattern: &Pattern) -> bool {
    pattern.nodes().iter().any(|node| matches!(node, Pattern::Every(..)))
}

/// Whether one event or one instant can advance both.
fn overlap(a: &Pattern, b: &Pattern) -> bool {
    let is_timed =
        |it: &Pattern| it.nodes().iter().any(|node| matches!(node, Pattern::Interval(_)));
    a.events().iter().any(|event| b.events().contains(event)) || is_timed(a) && is_timed(b)
}

pub(super) fn whole_pattern(cx: &mut Checker<'_>, pattern: &ast::EventPattern) -> Res<Pattern> {
    positive(cx, pattern, Rounds::One)
}

fn positive(cx: &mut Checker<'_>, pattern: &ast::EventPattern, rounds: Rounds) -> Res<Pattern> {
    cx.at(pattern.span, |checker| {
        let checked = self::part(checker, &pattern.kind, rounds)?;
        if checked.nodes().len() > MAX_PARTS {
            return checker.fail(Code::Limit, format!("a pattern has at most {MAX_PARTS} parts"));
        }
        Ok(checked)
    })
}

/// A part that matches once and is then over.
fn finite(
    cx: &mut Checker<'_>,
    pattern: &ast::EventPattern,
    rounds: Rounds,
    outer: &str,
) -> Res<Box<Pattern>> {
    let checked = positive(cx, pattern, rounds)?;
    if has_every(&checked) { refuse_every(cx, outer) } else { Ok(checked.into()) }
}

fn refuse_every<T>(cx: &mut Checker<'_>, outer: &str) -> Res<T> {
    let help = "put the `every` around the whole, or give that part a query of its own";
    cx.fail_with_help(Code::Unsupported, format!("`every` within {outer} is not supported"), help)
}

fn lone_not<T>(cx: &mut Checker<'_>) -> Res<T> {
    let help = "it needs something to wait for: `timer:interval(2 s) and not pong`";
    cx.fail_with_help(Code::Unsupported, "`not` by itself is not supported", help)
}

fn part(cx: &mut Checker<'_>, kind: &PatternKind, rounds: Rounds) -> Res<Pattern> {
    Ok(match kind {
        PatternKind::Event(source) => tagged(cx, source, rounds)?,
        PatternKind::Interval(period) => Pattern::Interval(from::time_period(cx, *period)?),
        PatternKind::Every(body) => {
            Pattern::Every(finite(cx, body, rounds, "`every`")?, cx.truth_literal(true))
        }
        PatternKind::Not(_) => return lone_not(cx),
        PatternKind::Sequence(all) => Pattern::Sequence(
            all.iter().take(MAX_PARTS).map(|it| positive(cx, it, rounds)).collect::<Res<_>>()?,
        ),
        PatternKind::And(all) => conjunction(cx, all, rounds)?,
        PatternKind::Or(all) => {
            let all = side_by_side(cx, all, |checker, part| positive(checker, part, rounds))?;
            if all.iter().any(|part| has_every(part) && !matches!(part, Pattern::Every(..))) {
                return refuse_every(cx, "an alternative of `or`");
            }
            Pattern::Or(all)
        }
        PatternKind::Within(body, period) => {
            Pattern::Within(positive(cx, body, rounds)?.into(), from::time_period(cx, *period)?)
        }
        PatternKind::While(body, condition) => {
            let (body, condition) = (positive(cx, body, rounds)?, cx.condition(*condition)?);
            let condition = keep::with_columns(cx, condition, None)?;
            match body {
                Pattern::Every(body, own) => Pattern::Every(body, cx.and(own, condition)?),
                body if has_every(&body) => {
                    return refuse_every(cx, "a longer pattern under `while`");
                }
                body => Pattern::While(body.into(), condition),
            }
        }
        PatternKind::Repeat { body, least, most, until } => {
            let mut bound = |id: &Option<_>| {
                id.map(|id| clause::whole_number(cx, id, "a number of repeats", 0..=1 << 30))
                    .transpose()
            };
            let (least, most) = (bound(least)?.unwrap_or(0), bound(most)?.unwrap_or(i64::MAX));
            if least > most || most == 0 || until.is_none() && least != most {
                let help = "write `[3] a`, or `[2:5] a until b` with the lower number first";
                return cx.fail_with_help(Code::BadQuery, "this is no number of repeats", help);
            }
            let is_listed = rounds == Rounds::One && most <= MAX_TAGGED;
            let inner = if is_listed { Rounds::AtMost(most) } else { Rounds::Unbounded };
            let sides =
                [(body, inner)].into_iter().chain(until.iter().map(|until| (until, rounds)));
            let mut sides = side_by_side(cx, sides, |c, (side, rounds)| {
                finite(c, side, rounds, "a repetition")
            })?;
            Pattern::Repeat { body: sides.remove(0), least, most, until: sides.pop() }
        }
    })
}

/// Checks parts that wait at the same time, so that none can read another's tags.
fn side_by_side<'db, A, T>(
    cx: &mut Checker<'db>,
    parts: impl IntoIterator<Item = A>,
    mut check: impl FnMut(&mut Checker<'db>, A) -> Res<T>,
) -> Res<Vec<T>> {
    let (outer, mut checked, mut tags) = (cx.frame.locals.len(), Vec::new(), Vec::new());
    for part in parts.into_iter().take(MAX_PARTS) {
        checked.push(check(cx, part)?);
        for local in &mut cx.frame.locals[outer + tags.len()..] {
            let (Local::Named(name, _) | Local::Refused(name, _)) = local else { continue };
            let help = "a filter can read the tags that come before it, across a `->`";
            let hidden = Local::Refused(name.clone(), help);
            tags.push(std::mem::replace(local, hidden));
        }
    }
    cx.frame.locals.splice(outer.., tags);
    Ok(checked)
}

fn conjunction(cx: &mut Checker<'_>, all: &[ast::EventPattern], rounds: Rounds) -> Res<Pattern> {
    let parts = side_by_side(cx, all, |checker, part| match &part.kind {
        PatternKind::Not(body) => finite(checker, body, rounds, "`not`").map(Pattern::Not),
        _ => positive(checker, part, rounds),
    })?;
    if parts.iter().all(|part| matches!(part, Pattern::Not(_))) {
        return lone_not(cx);
    }
    let endless: Vec<_> = parts.iter().filter(|part| has_every(part)).collect();
    if (1..endless.len()).any(|at| endless[..at].iter().any(|other| overlap(endless[at], other))) {
        return refuse_every(cx, "two sides of `and` that wait for the same thing");
    }
    Ok(Pattern::And(parts))
}

fn tagged(cx: &mut Checker<'_>, source: &Filtered, rounds: Rounds) -> Res<Pattern> {
    let (place, first) = (cx.event_at(&source.event)?, cx.query.sources.len());
    let filter = from::arriving(cx, source, &place, |_, filter| Ok(filter))?;
    if let Some(tag) = &source.alias {
        let is_taken = |local: &Local| matches!(local, Local::Named(name, _) | Local::Refused(name, _) if *name == tag.text);
        if cx.frame.locals.iter().any(is_taken) {
            let message = format!("the tag `{}` is given twice", tag.text);
            return cx.at(tag.span, |checker| checker.fail(Code::Duplicate, message));
        }
        let local = match rounds {
            Rounds::One => {
                Local::Named(tag.text.clone(), Ok(Val::Place(from::new_source(cx, &place))))
            }
            Rounds::AtMost(most) => {
                let each = (0..most).map(|_| Val::Place(from::new_source(cx, &place))).collect();
                Local::Named(tag.text.clone(), cx.list(each))
            }
            Rounds::Unbounded => {
                let help = "a repeated tag needs one bound of at most 64, as in `[:5] a=e until b`";
                Local::Refused(tag.text.clone(), help)
            }
        };
        cx.frame.locals.push(local);
    }
    Ok(Pattern::Event {
        event: place.event,
        filter,
        sources: (first..cx.query.sources.len()).collect(),
    })
}

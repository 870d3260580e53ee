//! Patterns, and the tags that they bring.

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

impl Checker<'_> {
    pub(super) fn whole_pattern(&mut self, pattern: &ast::EventPattern) -> Res<Pattern> {
        self.positive(pattern, Rounds::One)
    }

    fn positive(&mut self, pattern: &ast::EventPattern, rounds: Rounds) -> Res<Pattern> {
        self.at(pattern.span, |checker| {
            let checked = checker.part(&pattern.kind, rounds)?;
            if checked.nodes().len() > MAX_PARTS {
                return checker
                    .fail(Code::Limit, format!("a pattern has at most {MAX_PARTS} parts"));
            }
            Ok(checked)
        })
    }

    /// A part that matches once and is then over.
    fn finite(
        &mut self,
        pattern: &ast::EventPattern,
        rounds: Rounds,
        outer: &str,
    ) -> Res<Box<Pattern>> {
        let checked = self.positive(pattern, rounds)?;
        if has_every(&checked) { self.refuse_every(outer) } else { Ok(checked.into()) }
    }

    fn refuse_every<T>(&mut self, outer: &str) -> Res<T> {
        let help = "put the `every` around the whole, or give that part a query of its own";
        self.fail_with_help(
            Code::Unsupported,
            format!("`every` within {outer} is not supported"),
            help,
        )
    }

    fn lone_not<T>(&mut self) -> Res<T> {
        let help = "it needs something to wait for: `timer:interval(2 s) and not pong`";
        self.fail_with_help(Code::Unsupported, "`not` by itself is not supported", help)
    }

    fn part(&mut self, kind: &PatternKind, rounds: Rounds) -> Res<Pattern> {
        Ok(match kind {
            PatternKind::Event(source) => self.tagged(source, rounds)?,
            PatternKind::Interval(period) => Pattern::Interval(self.time_period(*period)?),
            PatternKind::Every(body) => {
                Pattern::Every(self.finite(body, rounds, "`every`")?, self.truth_literal(true))
            }
            PatternKind::Not(_) => return self.lone_not(),
            PatternKind::Sequence(all) => Pattern::Sequence(
                all.iter()
                    .take(MAX_PARTS)
                    .map(|it| self.positive(it, rounds))
                    .collect::<Res<_>>()?,
            ),
            PatternKind::And(all) => self.conjunction(all, rounds)?,
            PatternKind::Or(all) => {
                let all = self.side_by_side(all, |checker, part| checker.positive(part, rounds))?;
                if all.iter().any(|part| has_every(part) && !matches!(part, Pattern::Every(..))) {
                    return self.refuse_every("an alternative of `or`");
                }
                Pattern::Or(all)
            }
            PatternKind::Within(body, period) => {
                Pattern::Within(self.positive(body, rounds)?.into(), self.time_period(*period)?)
            }
            PatternKind::While(body, condition) => {
                let (body, condition) = (self.positive(body, rounds)?, self.condition(*condition)?);
                let condition = self.with_columns(condition, None)?;
                match body {
                    Pattern::Every(body, own) => Pattern::Every(body, self.and(own, condition)?),
                    body if has_every(&body) => {
                        return self.refuse_every("a longer pattern under `while`");
                    }
                    body => Pattern::While(body.into(), condition),
                }
            }
            PatternKind::Repeat { body, least, most, until } => {
                let mut bound = |id: &Option<_>| {
                    id.map(|id| self.whole_number(id, "a number of repeats", 0..=1 << 30))
                        .transpose()
                };
                let (least, most) = (bound(least)?.unwrap_or(0), bound(most)?.unwrap_or(i64::MAX));
                if least > most || most == 0 || until.is_none() && least != most {
                    let help = "write `[3] a`, or `[2:5] a until b` with the lower number first";
                    return self.fail_with_help(
                        Code::BadQuery,
                        "this is no number of repeats",
                        help,
                    );
                }
                let is_listed = rounds == Rounds::One && most <= MAX_TAGGED;
                let inner = if is_listed { Rounds::AtMost(most) } else { Rounds::Unbounded };
                let sides =
                    [(body, inner)].into_iter().chain(until.iter().map(|until| (until, rounds)));
                let mut sides = self.side_by_side(sides, |c, (side, rounds)| {
                    c.finite(side, rounds, "a repetition")
                })?;
                Pattern::Repeat { body: sides.remove(0), least, most, until: sides.pop() }
            }
        })
    }

    /// Checks parts that wait at the same time, so that none can read another's tags.
    fn side_by_side<A, T>(
        &mut self,
        parts: impl IntoIterator<Item = A>,
        mut check: impl FnMut(&mut Self, A) -> Res<T>,
    ) -> Res<Vec<T>> {
        let (outer, mut checked, mut tags) = (self.frame.locals.len(), Vec::new(), Vec::new());
        for part in parts.into_iter().take(MAX_PARTS) {
            checked.push(check(self, part)?);
            for local in &mut self.frame.locals[outer + tags.len()..] {
                let (Local::Named(name, _) | Local::Refused(name, _)) = local else { continue };
                let help = "a filter can read the tags that come before it, across a `->`";
                let hidden = Local::Refused(name.clone(), help);
                tags.push(std::mem::replace(local, hidden));
            }
        }
        self.frame.locals.splice(outer.., tags);
        Ok(checked)
    }

    fn conjunction(&mut self, all: &[ast::EventPattern], rounds: Rounds) -> Res<Pattern> {
        let parts = self.side_by_side(all, |checker, part| match &part.kind {
            PatternKind::Not(body) => checker.finite(body, rounds, "`not`").map(Pattern::Not),
            _ => checker.positive(part, rounds),
        })?;
        if parts.iter().all(|part| matches!(part, Pattern::Not(_))) {
            return self.lone_not();
        }
        let endless: Vec<_> = parts.iter().filter(|part| has_every(part)).collect();
        if (1..endless.len())
            .any(|at| endless[..at].iter().any(|other| overlap(endless[at], other)))
        {
            return self.refuse_every("two sides of `and` that wait for the same thing");
        }
        Ok(Pattern::And(parts))
    }

    fn tagged(&mut self, source: &Filtered, rounds: Rounds) -> Res<Pattern> {
        let (place, first) = (self.event_at(&source.event)?, self.query.sources.len());
        let filter = self.arriving(source, &place, |_, filter| Ok(filter))?;
        if let Some(tag) = &source.alias {
            let is_taken = |local: &Local| matches!(local, Local::Named(name, _) | Local::Refused(name, _) if *name == tag.text);
            if self.frame.locals.iter().any(is_taken) {
                let message = format!("the tag `{}` is given twice", tag.text);
                return self.at(tag.span, |checker| checker.fail(Code::Duplicate, message));
            }
            let local = match rounds {
                Rounds::One => {
                    Local::Named(tag.text.clone(), Ok(Val::Place(self.new_source(&place))))
                }
                Rounds::AtMost(most) => {
                    let each = (0..most).map(|_| Val::Place(self.new_source(&place))).collect();
                    Local::Named(tag.text.clone(), self.list(each))
                }
                Rounds::Unbounded => {
                    let help =
                        "a repeated tag needs one bound of at most 64, as in `[:5] a=e until b`";
                    Local::Refused(tag.text.clone(), help)
                }
            };
            self.frame.locals.push(local);
        }
        Ok(Pattern::Event {
            event: place.event,
            filter,
            sources: (first..self.query.sources.len()).collect(),
        })
    }
}

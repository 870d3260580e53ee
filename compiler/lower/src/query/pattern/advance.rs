//! What an event or an instant does to one open match. Nothing here changes any state.

use wai_emit::{Emitter, Val};
use wai_ir::{Binary, Value};
use wai_program::ExprId;
use wai_program::query::Pattern;

use super::super::Turn;
use super::Matcher;
use crate::expr::Env;
use crate::{Lowering, query};

/// An open match. Each list has an entry for each node of the pattern.
#[derive(Clone)]
pub(super) struct Attempt {
    /// For an event or a timer, whether it is awaited.
    pub waits: Vec<Value>,
    /// For a part of `and`, whether it has matched.
    pub is_done: Vec<Value>,
    /// A timer's deadline, or the rounds of a repetition.
    pub number: Vec<Value>,
    /// Whether the wait began in this step.
    pub is_fresh: Vec<Value>,
    /// For each source, its kept values.
    pub tags: Vec<Vec<Val>>,
}

/// One way in which a match goes on.
pub(super) struct Outcome {
    pub attempt: Attempt,
    /// Whether there is such a way.
    pub exists: Value,
    pub is_complete: Value,
    /// Whether a `while` was unknown.
    pub is_open: Value,
}

#[derive(Clone, Copy)]
struct Verdict {
    matches: Value,
    fails: Value,
}

/// Takes a match through one step. An `every` whose operand matches does two things, so there is a
/// walk in which all start again, and one for each in which it lets the match go on.
pub(super) struct Walk<'w, 'p> {
    pub turn: &'w Turn<'p>,
    pub matcher: &'w Matcher<'p>,
    /// For each event or timer, whether it is awaited and has come.
    pub hits: &'w [Value],
    /// Whether an unknown `while` counts as true.
    pub is_hopeful: bool,
    pub fork: Option<usize>,
    pub outcome: Outcome,
}

pub(super) fn with_tags<'p>(e: &Emitter<impl Sized>, turn: &Turn<'p>, attempt: &Attempt) -> Env {
    let mut env = turn.env.clone();
    for (source, vals) in turn.query.sources.iter().zip(&attempt.tags) {
        query::bind_columns(e, &mut env, &source.kept, vals);
    }
    env
}

pub(super) fn absent(cx: &mut Lowering<'_>, expr: ExprId) -> Val {
    Val { waits: Value::TRUE, ..cx.unknown(cx.ty(expr)) }
}

impl<'p> Walk<'_, 'p> {
    pub fn run(mut self, cx: &mut Lowering<'p>) -> Outcome {
        let zero = cx.b.int(0);
        self.outcome.is_complete = self.advance(cx, 0, Value::TRUE, zero).matches;
        self.outcome
    }

    /// `round` is that of the nearest repetition.
    fn advance(
        &mut self,
        cx: &mut Lowering<'p>,
        node: usize,
        enabled: Value,
        round: Value,
    ) -> Verdict {
        let (matcher, never) = (self.matcher, Value::FALSE);
        let (parts, hit) = (&matcher.nodes[node].parts, cx.b.and(self.hits[node], enabled));
        let verdict = match *matcher.nodes[node].pattern {
            Pattern::Event { ref sources, .. } => {
                for (at, &source) in (0..).zip(sources).filter(|_| hit != never) {
                    let is_its_round = if sources.len() == 1 {
                        Value::TRUE
                    } else {
                        cx.b.with(Binary::Equal, round, at)
                    };
                    let (binds, vals) = (
                        cx.b.and(hit, is_its_round),
                        query::values_of(
                            cx,
                            &mut self.turn.env.clone(),
                            &self.turn.query.sources[source].kept,
                        ),
                    );
                    self.tag(cx, source, binds, &vals);
                }
                Verdict { matches: hit, fails: never }
            }
            Pattern::Interval(_) => Verdict { matches: hit, fails: never },
            Pattern::Not(_) => Verdict {
                matches: never,
                fails: self.advance(cx, parts[0], enabled, round).matches,
            },
            Pattern::Within(..) => {
                let enabled = cx.b.and_not(enabled, hit);
                let body = self.advance(cx, parts[0], enabled, round);
                Verdict { fails: cx.b.or(body.fails, hit), ..body }
            }
            Pattern::While(_, condition) => {
                let body = self.advance(cx, parts[0], enabled, round);
                let (matches, ends) = self.guard(cx, body.matches, condition);
                Verdict { matches, fails: cx.b.or(body.fails, ends) }
            }
            Pattern::Every(_, condition) => {
                let body = self.advance(cx, parts[0], enabled, round);
                let (matches, fails) = self.guard(cx, body.matches, condition);
                if self.fork == Some(node) {
                    self.outcome.exists = matches;
                    Verdict { matches, fails }
                } else {
                    let is_over = cx.b.or(matches, body.fails);
                    self.forget_tags(cx, node, is_over);
                    self.start(cx, parts[0], is_over);
                    Verdict { matches: never, fails }
                }
            }
            Pattern::Sequence(_) => {
                let each: Vec<_> =
                    parts.iter().map(|&part| self.advance(cx, part, enabled, round)).collect();
                each.iter()
                    .zip(&parts[1..])
                    .for_each(|(before, &next)| self.start(cx, next, before.matches));
                Verdict {
                    matches: each[each.len() - 1].matches,
                    fails: cx.b.any(each.iter().map(|it| it.fails)),
                }
            }
            Pattern::And(_) => self.conjunction(cx, parts, enabled, round),
            Pattern::Or(_) => {
                let (mut any, mut winners) = (Verdict { matches: never, fails: never }, Vec::new());
                for &part in parts {
                    let enabled = cx.b.and_not(enabled, any.matches);
                    let own = self.advance(cx, part, enabled, round);
                    winners.push(own.matches);
                    any = Verdict {
                        matches: cx.b.or(any.matches, own.matches),
                        fails: cx.b.or(any.fails, own.fails),
                    };
                }
                for (&part, wins) in parts.iter().zip(winners) {
                    let loses = cx.b.and_not(any.matches, wins);
                    self.forget_tags(cx, part, loses);
                }
                let goes_on = cx.b.any(
                    self.outcome.attempt.waits[matcher.within(node)]
                        .iter()
                        .copied()
                        .chain([any.matches]),
                );
                Verdict { fails: cx.b.and_not(any.fails, goes_on), ..any }
            }
            Pattern::Repeat { .. } => self.repetition(cx, node, enabled, round),
        };
        let is_over = cx.b.or(verdict.matches, verdict.fails);
        for waits in &mut self.outcome.attempt.waits[matcher.within(node)] {
            *waits = cx.b.and_not(*waits, is_over);
        }
        verdict
    }

    /// Whether a match gets past a `while`, and whether it ends there.
    fn guard(
        &mut self,
        cx: &mut Lowering<'p>,
        matches: Value,
        condition: ExprId,
    ) -> (Value, Value) {
        let mut env = with_tags(cx, self.turn, &self.outcome.attempt);
        let holds = self.turn.condition(cx, &mut env, condition);
        let is_unknown = cx.b.and_not(holds.may, holds.yes);
        let is_open = cx.b.and(is_unknown, matches);
        self.outcome.is_open = cx.b.or(self.outcome.is_open, is_open);
        let holds = if self.is_hopeful { holds.may } else { holds.yes };
        (cx.b.and(matches, holds), cx.b.and_not(matches, holds))
    }

    fn conjunction(
        &mut self,
        cx: &mut Lowering<'p>,
        parts: &[usize],
        enabled: Value,
        round: Value,
    ) -> Verdict {
        let (mut any_now, mut all, mut fails) = (Value::FALSE, Value::TRUE, Value::FALSE);
        for &part in parts {
            let own = self.advance(cx, part, enabled, round);
            (any_now, fails) = (cx.b.or(any_now, own.matches), cx.b.or(fails, own.fails));
            if !matches!(self.matcher.nodes[part].pattern, Pattern::Not(_)) {
                let is_done = &mut self.outcome.attempt.is_done[part];
                *is_done = cx.b.or(*is_done, own.matches);
                all = cx.b.and(all, *is_done);
            }
        }
        let is_whole = cx.b.and(any_now, all);
        Verdict { matches: cx.b.and_not(is_whole, fails), fails }
    }

    fn repetition(
        &mut self,
        cx: &mut Lowering<'p>,
        node: usize,
        enabled: Value,
        round: Value,
    ) -> Verdict {
        let (parts, before) = (&self.matcher.nodes[node].parts, self.outcome.attempt.number[node]);
        let Pattern::Repeat { least, most, .. } = *self.matcher.nodes[node].pattern else {
            unreachable!("only a repetition comes here")
        };
        let end = parts.get(1).map(|&until| self.advance(cx, until, enabled, round));
        let enabled = end.map_or(enabled, |end| cx.b.and_not(enabled, end.matches));
        let body = self.advance(cx, parts[0], enabled, before);
        let next = cx.b.with(Binary::Add, before, 1);
        let has_room = cx.b.with(Binary::Less, next, most);
        let repeats = cx.b.and(body.matches, has_room);
        self.start(cx, parts[0], repeats);
        self.outcome.attempt.number[node] = cx.b.select(body.matches, next, before);
        let Some(end) = end else {
            return Verdict { matches: cx.b.and_not(body.matches, has_room), ..body };
        };
        let is_short = cx.b.with(Binary::Less, before, least);
        let is_early = cx.b.and(end.matches, is_short);
        Verdict {
            matches: cx.b.and_not(end.matches, is_short),
            fails: cx.b.any([body.fails, end.fails, is_early]),
        }
    }

    /// Begins to wait for a node if `condition` holds.
    pub fn start(&mut self, cx: &mut Lowering<'p>, node: usize, condition: Value) {
        let (super::Node { pattern, parts, .. }, attempt) =
            (&self.matcher.nodes[node], &mut self.outcome.attempt);
        let number = match **pattern {
            Pattern::Interval(period) | Pattern::Within(_, period) => self.turn.after(cx, period),
            _ => cx.b.int(0),
        };
        attempt.number[node] = cx.b.select(condition, number, attempt.number[node]);
        attempt.is_done[node] = cx.b.and_not(attempt.is_done[node], condition);
        if matches!(pattern, Pattern::Event { .. } | Pattern::Interval(_) | Pattern::Within(..)) {
            attempt.waits[node] = cx.b.or(attempt.waits[node], condition);
            attempt.is_fresh[node] = cx.b.or(attempt.is_fresh[node], condition);
        }
        let started = if matches!(pattern, Pattern::Sequence(_)) { &parts[..1] } else { parts };
        started.iter().for_each(|&part| self.start(cx, part, condition));
    }

    fn tag(&mut self, cx: &mut Lowering<'p>, source: usize, condition: Value, vals: &[Val]) {
        for (old, &new) in self.outcome.attempt.tags[source].iter_mut().zip(vals) {
            *old = cx.choose(condition, new, *old);
        }
    }

    fn forget_tags(&mut self, cx: &mut Lowering<'p>, node: usize, condition: Value) {
        for inner in &self.matcher.nodes[self.matcher.within(node)] {
            let Pattern::Event { sources, .. } = inner.pattern else { continue };
            for &source in sources {
                let nothing: Vec<_> = self.turn.query.sources[source]
                    .kept
                    .iter()
                    .map(|kept| absent(cx, kept.name))
                    .collect();
                self.tag(cx, source, condition, &nothing);
            }
        }
    }
}

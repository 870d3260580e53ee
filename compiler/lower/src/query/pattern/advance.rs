//! What an event or an instant does to one open match. Nothing here changes any state.

use wai_ir::{Binary, Value};
use wai_program::query::Pattern;
use wai_program::{Constant, Expr, ExprId};

use super::super::Turn;
use super::Matcher;
use crate::Lowering;
use crate::expr::{Env, Val};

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

impl<'p> Lowering<'p> {
    pub(super) fn with_tags(&self, turn: &Turn<'p>, attempt: &Attempt) -> Env {
        let mut env = turn.env.clone();
        for (source, vals) in turn.query.sources.iter().zip(&attempt.tags) {
            self.bind_columns(&mut env, &source.kept, vals);
        }
        env
    }

    pub(super) fn absent(&mut self, expr: ExprId) -> Val {
        Val { waits: Value::TRUE, ..self.unknown(self.ty(expr)) }
    }

    pub(super) fn is_always(&self, condition: ExprId) -> bool {
        self.exprs[condition] == Expr::Const(Constant::Bool(true))
    }
}

impl<'p> Walk<'_, 'p> {
    pub fn run(mut self, l: &mut Lowering<'p>) -> Outcome {
        let zero = l.b.int(0);
        self.outcome.is_complete = self.advance(l, 0, Value::TRUE, zero).matches;
        self.outcome
    }

    /// `round` is that of the nearest repetition.
    fn advance(
        &mut self,
        l: &mut Lowering<'p>,
        node: usize,
        enabled: Value,
        round: Value,
    ) -> Verdict {
        let (matcher, never) = (self.matcher, Value::FALSE);
        let (parts, hit) = (&matcher.nodes[node].parts, l.b.and(self.hits[node], enabled));
        let verdict = match *matcher.nodes[node].pattern {
            Pattern::Event { ref sources, .. } => {
                for (at, &source) in (0..).zip(sources).filter(|_| hit != never) {
                    let is_its_round = if sources.len() == 1 {
                        Value::TRUE
                    } else {
                        l.b.with(Binary::Equal, round, at)
                    };
                    let (binds, vals) = (
                        l.b.and(hit, is_its_round),
                        l.values_of(
                            &mut self.turn.env.clone(),
                            &self.turn.query.sources[source].kept,
                        ),
                    );
                    self.tag(l, source, binds, &vals);
                }
                Verdict { matches: hit, fails: never }
            }
            Pattern::Interval(_) => Verdict { matches: hit, fails: never },
            Pattern::Not(_) => {
                Verdict { matches: never, fails: self.advance(l, parts[0], enabled, round).matches }
            }
            Pattern::Within(..) => {
                let enabled = l.b.and_not(enabled, hit);
                let body = self.advance(l, parts[0], enabled, round);
                Verdict { fails: l.b.or(body.fails, hit), ..body }
            }
            Pattern::While(_, condition) => {
                let body = self.advance(l, parts[0], enabled, round);
                let (matches, ends) = self.guard(l, body.matches, condition);
                Verdict { matches, fails: l.b.or(body.fails, ends) }
            }
            Pattern::Every(_, condition) => {
                let body = self.advance(l, parts[0], enabled, round);
                let (matches, fails) = self.guard(l, body.matches, condition);
                if self.fork == Some(node) {
                    self.outcome.exists = matches;
                    Verdict { matches, fails }
                } else {
                    let is_over = l.b.or(matches, body.fails);
                    self.forget_tags(l, node, is_over);
                    self.start(l, parts[0], is_over);
                    Verdict { matches: never, fails }
                }
            }
            Pattern::Sequence(_) => {
                let each: Vec<_> =
                    parts.iter().map(|&part| self.advance(l, part, enabled, round)).collect();
                each.iter()
                    .zip(&parts[1..])
                    .for_each(|(before, &next)| self.start(l, next, before.matches));
                Verdict {
                    matches: each[each.len() - 1].matches,
                    fails: l.b.any(each.iter().map(|it| it.fails)),
                }
            }
            Pattern::And(_) => self.conjunction(l, parts, enabled, round),
            Pattern::Or(_) => {
                let (mut any, mut winners) = (Verdict { matches: never, fails: never }, Vec::new());
                for &part in parts {
                    let enabled = l.b.and_not(enabled, any.matches);
                    let own = self.advance(l, part, enabled, round);
                    winners.push(own.matches);
                    any = Verdict {
                        matches: l.b.or(any.matches, own.matches),
                        fails: l.b.or(any.fails, own.fails),
                    };
                }
                for (&part, wins) in parts.iter().zip(winners) {
                    let loses = l.b.and_not(any.matches, wins);
                    self.forget_tags(l, part, loses);
                }
                let goes_on = l.b.any(
                    self.outcome.attempt.waits[matcher.within(node)]
                        .iter()
                        .copied()
                        .chain([any.matches]),
                );
                Verdict { fails: l.b.and_not(any.fails, goes_on), ..any }
            }
            Pattern::Repeat { .. } => self.repetition(l, node, enabled, round),
        };
        let is_over = l.b.or(verdict.matches, verdict.fails);
        for waits in &mut self.outcome.attempt.waits[matcher.within(node)] {
            *waits = l.b.and_not(*waits, is_over);
        }
        verdict
    }

    /// Whether a match gets past a `while`, and whether it ends there.
    fn guard(&mut self, l: &mut Lowering<'p>, matches: Value, condition: ExprId) -> (Value, Value) {
        let mut env = l.with_tags(self.turn, &self.outcome.attempt);
        let holds = l.condition(self.turn, &mut env, condition);
        let is_unknown = l.b.and_not(holds.may, holds.yes);
        let is_open = l.b.and(is_unknown, matches);
        self.outcome.is_open = l.b.or(self.outcome.is_open, is_open);
        let holds = if self.is_hopeful { holds.may } else { holds.yes };
        (l.b.and(matches, holds), l.b.and_not(matches, holds))
    }

    fn conjunction(
        &mut self,
        l: &mut Lowering<'p>,
        parts: &[usize],
        enabled: Value,
        round: Value,
    ) -> Verdict {
        let (mut any_now, mut all, mut fails) = (Value::FALSE, Value::TRUE, Value::FALSE);
        for &part in parts {
            let own = self.advance(l, part, enabled, round);
            (any_now, fails) = (l.b.or(any_now, own.matches), l.b.or(fails, own.fails));
            if !matches!(self.matcher.nodes[part].pattern, Pattern::Not(_)) {
                let is_done = &mut self.outcome.attempt.is_done[part];
                *is_done = l.b.or(*is_done, own.matches);
                all = l.b.and(all, *is_done);
            }
        }
        let is_whole = l.b.and(any_now, all);
        Verdict { matches: l.b.and_not(is_whole, fails), fails }
    }

    fn repetition(
        &mut self,
        l: &mut Lowering<'p>,
        node: usize,
        enabled: Value,
        round: Value,
    ) -> Verdict {
        let (parts, before) = (&self.matcher.nodes[node].parts, self.outcome.attempt.number[node]);
        let Pattern::Repeat { least, most, .. } = *self.matcher.nodes[node].pattern else {
            unreachable!("only a repetition comes here")
        };
        let end = parts.get(1).map(|&until| self.advance(l, until, enabled, round));
        let enabled = end.map_or(enabled, |end| l.b.and_not(enabled, end.matches));
        let body = self.advance(l, parts[0], enabled, before);
        let next = l.b.with(Binary::Add, before, 1);
        let has_room = l.b.with(Binary::Less, next, most);
        let repeats = l.b.and(body.matches, has_room);
        self.start(l, parts[0], repeats);
        self.outcome.attempt.number[node] = l.b.select(body.matches, next, before);
        let Some(end) = end else {
            return Verdict { matches: l.b.and_not(body.matches, has_room), ..body };
        };
        let is_short = l.b.with(Binary::Less, before, least);
        let is_early = l.b.and(end.matches, is_short);
        Verdict {
            matches: l.b.and_not(end.matches, is_short),
            fails: l.b.any([body.fails, end.fails, is_early]),
        }
    }

    /// Begins to wait for a node if `condition` holds.
    pub fn start(&mut self, l: &mut Lowering<'p>, node: usize, condition: Value) {
        let (super::Node { pattern, parts, .. }, attempt) =
            (&self.matcher.nodes[node], &mut self.outcome.attempt);
        let number = match **pattern {
            Pattern::Interval(period) | Pattern::Within(_, period) => l.after(self.turn, period),
            _ => l.b.int(0),
        };
        attempt.number[node] = l.b.select(condition, number, attempt.number[node]);
        attempt.is_done[node] = l.b.and_not(attempt.is_done[node], condition);
        if matches!(pattern, Pattern::Event { .. } | Pattern::Interval(_) | Pattern::Within(..)) {
            attempt.waits[node] = l.b.or(attempt.waits[node], condition);
            attempt.is_fresh[node] = l.b.or(attempt.is_fresh[node], condition);
        }
        let started = if matches!(pattern, Pattern::Sequence(_)) { &parts[..1] } else { parts };
        started.iter().for_each(|&part| self.start(l, part, condition));
    }

    fn tag(&mut self, l: &mut Lowering<'p>, source: usize, condition: Value, vals: &[Val]) {
        for (old, &new) in self.outcome.attempt.tags[source].iter_mut().zip(vals) {
            *old = l.choose(condition, new, *old);
        }
    }

    fn forget_tags(&mut self, l: &mut Lowering<'p>, node: usize, condition: Value) {
        for inner in &self.matcher.nodes[self.matcher.within(node)] {
            let Pattern::Event { sources, .. } = inner.pattern else { continue };
            for &source in sources {
                let nothing: Vec<_> = self.turn.query.sources[source]
                    .kept
                    .iter()
                    .map(|kept| l.absent(kept.name))
                    .collect();
                self.tag(l, source, condition, &nothing);
            }
        }
    }
}

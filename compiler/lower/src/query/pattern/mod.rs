//! Patterns. Each open match is a row, listed under every event and timer that it waits for, so an
//! event reaches only the matches whose keys it has.
//!
//! Where a filter is unknown the match goes on as if it were false, and a *ghost* goes on as if it
//! were true. A ghost gives no row, only doubt.

mod advance;
mod foresee;
mod margin;

use std::ops::Range;

use wai_emit::{Emitter, Pool};
use wai_ir::{Binary, CellId, Value};
use wai_program::ExprId;
use wai_program::query::{Pattern, Query};
use wai_schema::EventId;

use self::advance::{Attempt, Outcome, Walk};
use super::doubt::Lanes;
use super::keyed::{Chains, Finder};
use super::{Kept, Owner, Turn};
use crate::query::join;
use crate::{Lowering, query};

/// Ghosts can multiply, so past this many the whole pattern is doubted instead.
const MAX_GHOSTS: i64 = 4096;

pub(super) struct Matcher<'p> {
    /// Each before its parts.
    nodes: Vec<Node<'p>>,
    pool: Pool,
    tags: Vec<Vec<Kept>>,
    is_ghost: CellId,
    ghosts: CellId,
    /// Whether the match is on the list of those that the event reaches, which the pool's link makes.
    is_reached: CellId,
}

struct Node<'p> {
    pattern: &'p Pattern,
    parts: Vec<usize>,
    /// Those of [`Attempt`]: `waits`, `is_done` and `number`.
    cells: [CellId; 3],
    waiting: Waiting,
}

/// The matches that wait for a node.
enum Waiting {
    Never,
    /// With the sides of each equality: that of the event, and that of the match.
    Event(Box<Finder>, Vec<[ExprId; 2]>),
    /// All wait equally long, so the oldest is due first.
    Timer(Box<Chains>),
}

impl<'p> Matcher<'p> {
    fn within(&self, node: usize) -> Range<usize> {
        node..node + self.nodes[node].pattern.nodes().len()
    }

    fn timers(&self) -> impl Iterator<Item = (&Chains, CellId)> {
        self.nodes.iter().filter_map(|node| {
            if let Waiting::Timer(list) = &node.waiting {
                Some((&**list, node.cells[2]))
            } else {
                None
            }
        })
    }

    pub fn is_timed(&self) -> bool {
        self.timers().next().is_some()
    }

    /// The shortest timer that can start again by itself.
    pub fn period(&self) -> Option<i64> {
        let repeating = self
            .nodes
            .iter()
            .filter(|node| matches!(node.pattern, Pattern::Every(..) | Pattern::Repeat { .. }));
        let period = |node: &Pattern| {
            if let Pattern::Interval(period) | Pattern::Within(_, period) = *node {
                Some(period)
            } else {
                None
            }
        };
        repeating.flat_map(|node| node.pattern.nodes()).filter_map(period).min()
    }

    pub(super) fn new(
        cx: &mut Lowering<'p>,
        owner: &Owner,
        query: &Query,
        pattern: &'p Pattern,
    ) -> Matcher<'p> {
        let pool = Pool::new(cx, &owner.home, owner.capacity);
        let home = pool.home.clone();
        let node = |(at, pattern): (usize, &'p Pattern)| {
            let waiting = match *pattern {
                Pattern::Event { filter, .. } => {
                    let mut keys = join::equalities(cx, filter);
                    keys.retain(|&[own, other]| {
                        !cx.exprs.facts(own).has_key && join::is_of_columns(cx, other)
                    });
                    Waiting::Event(
                        Finder::new(cx, owner, &home, keys.len(), owner.capacity).into(),
                        keys,
                    )
                }
                Pattern::Interval(_) | Pattern::Within(..) => {
                    Waiting::Timer(Chains::new(cx, &owner.home, &home, 0, owner.capacity).into())
                }
                _ => Waiting::Never,
            };
            let parts = pattern.parts().into_iter().scan(at + 1, |next, part| {
                Some(std::mem::replace(next, *next + part.nodes().len()))
            });
            let cells = [
                cx.bool_cell(&home, "waits", false),
                cx.bool_cell(&home, "done", false),
                cx.int_cell(&home, "number", 0),
            ];
            Node { pattern, parts: parts.collect(), cells, waiting }
        };
        Matcher {
            nodes: pattern.nodes().into_iter().enumerate().map(node).collect(),
            tags: query
                .sources
                .iter()
                .map(|source| query::kept_cells(cx, &home, &source.kept))
                .collect(),
            is_ghost: cx.bool_cell(&home, "ghost", false),
            ghosts: cx.int_cell(&owner.home, "ghosts", 0),
            is_reached: cx.bool_cell(&home, "reached", false),
            pool,
        }
    }

    pub(super) fn start(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>) {
        let none = cx.b.int(0);
        let mut attempt = self.load_attempt(cx, none);
        for (tags, source) in attempt.tags.iter_mut().zip(&turn.query.sources) {
            *tags = source.kept.iter().map(|kept| advance::absent(cx, kept.name)).collect();
        }
        let mut walk = pattern_walk(turn, self, &attempt, &[], false, None);
        walk.start(cx, 0, Value::TRUE);
        self.spawn(cx, turn, &walk.outcome.attempt, none, Value::FALSE);
    }

    fn load_attempt(&self, e: &mut Emitter<impl Sized>, row: Value) -> Attempt {
        let [mut waits, is_done, number] = [0, 1, 2].map(|at| {
            self.nodes.iter().map(|node| e.get_in(node.cells[at], row)).collect::<Vec<_>>()
        });
        for (waits, _) in
            waits.iter_mut().zip(&self.nodes).filter(|it| matches!(it.1.waiting, Waiting::Never))
        {
            *waits = Value::FALSE;
        }
        let tags = self.tags.iter().map(|cells| query::load_kept(e, cells, row)).collect();
        Attempt { waits, is_done, number, is_fresh: vec![Value::FALSE; self.nodes.len()], tags }
    }

    fn store_attempt(&self, e: &mut Emitter<impl Sized>, row: Value, attempt: &Attempt) {
        for (at, node) in self.nodes.iter().enumerate() {
            e.store_all(
                &node.cells,
                row,
                &[attempt.waits[at], attempt.is_done[at], attempt.number[at]],
            );
        }
        self.tags
            .iter()
            .zip(&attempt.tags)
            .for_each(|(cells, vals)| query::store_kept(e, cells, row, vals));
    }

    /// For each node, whether the match waits for it and it has come. With no event, the timers come.
    fn hits(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        attempt: &Attempt,
        event: Option<EventId>,
    ) -> Vec<Lanes> {
        let mut env = advance::with_tags(cx, turn, attempt);
        let hit = |(at, node): (usize, &Node)| {
            let has_come = match (node.pattern, &node.waiting) {
                (&Pattern::Event { event: own, filter, .. }, _) if Some(own) == event => {
                    turn.filter(cx, &mut env, filter)
                }
                (_, Waiting::Timer(_)) if event.is_none() => {
                    Lanes::sure(cx.b.less_equal(attempt.number[at], turn.env.clock))
                }
                _ => Lanes::NO,
            };
            has_come.and(cx, Lanes::sure(attempt.waits[at]))
        };
        self.nodes.iter().enumerate().map(hit).collect()
    }

    /// The ways in which a match goes on: a copy for each `every`, with that node, and last itself.
    fn ways_on(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        attempt: &Attempt,
        hits: &[Lanes],
        is_hopeful: bool,
    ) -> Vec<(Option<usize>, Outcome)> {
        let hits: Vec<_> =
            hits.iter().map(|hit| if is_hopeful { hit.may } else { hit.yes }).collect();
        let forks = (0..self.nodes.len())
            .filter(|&at| matches!(self.nodes[at].pattern, Pattern::Every(..)));
        let walk =
            |fork| (fork, pattern_walk(turn, self, attempt, &hits, is_hopeful, fork).run(cx));
        forks.map(Some).chain([None]).map(walk).collect()
    }

    fn listeners(&self, event: EventId) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(move |&at| {
            matches!(*self.nodes[at].pattern, Pattern::Event { event: own, .. } if own == event)
        })
    }

    fn sole_listener(&self, event: EventId) -> Option<usize> {
        self.listeners(event).next().filter(|_| self.listeners(event).count() == 1)
    }

    /// A match is in one part of a sequence at a time, so most of its step folds away.
    fn assume_waiting_at(&self, node: usize, attempt: &mut Attempt) {
        attempt.waits[node] = Value::TRUE;
        for (at, sequence) in self.nodes.iter().enumerate() {
            if matches!(sequence.pattern, Pattern::Sequence(_)) && self.within(at).contains(&node) {
                let parts = sequence.parts.iter().map(|&part| self.within(part));
                for other in parts.filter(|part| !part.contains(&node)) {
                    attempt.waits[other].fill(Value::FALSE);
                }
            }
        }
    }

    fn is_ghost(&self, e: &mut Emitter<impl Sized>, turn: &Turn<'p>, row: Value) -> Value {
        if turn.owner.is_strict { e.get_in(self.is_ghost, row) } else { Value::FALSE }
    }

    fn advance_match(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        row: Value,
        event: Option<EventId>,
    ) {
        let (mut attempt, is_ghost) = (self.load_attempt(cx, row), self.is_ghost(cx, turn, row));
        if let Some(node) = event.and_then(|event| self.sole_listener(event)) {
            self.assume_waiting_at(node, &mut attempt);
        }
        let hits = self.hits(cx, turn, &attempt, event);
        let outcomes = self.ways_on(cx, turn, &attempt, &hits, false);
        let [is_unknown, is_tangled] = unknown_hits(cx, &hits);
        let is_open = cx.b.any(outcomes.iter().map(|it| it.1.is_open).chain([is_unknown]));
        cx.rarely(is_open, |cx| {
            cx.when(is_tangled, |cx| turn.doubt_window(cx, 0));
            // An `every` on one event is the same after it as before, and needs no ghost of itself.
            let mut is_unchanged = Value::FALSE;
            for (fork, mut outcome) in self.ways_on(cx, turn, &attempt, &hits, true) {
                match fork.map(|fork| self.nodes[fork].pattern) {
                    Some(Pattern::Every(body, condition))
                        if body.parts().is_empty() && cx.analysis.is_always(*condition) =>
                    {
                        is_unchanged = cx.b.or(is_unchanged, outcome.exists);
                    }
                    Some(_) => {}
                    None => outcome.exists = cx.b.not(is_unchanged),
                }
                self.branch_off(cx, turn, &outcome, row, Value::TRUE);
            }
        });
        for (fork, outcome) in &outcomes {
            if fork.is_some() {
                self.branch_off(cx, turn, outcome, row, is_ghost);
            } else {
                complete(cx, turn, outcome, is_ghost);
                self.update_match(cx, turn, row, &attempt, &outcome.attempt, is_ghost);
            }
        }
    }

    fn branch_off(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        outcome: &Outcome,
        parent: Value,
        is_ghost: Value,
    ) {
        cx.when(outcome.exists, |cx| {
            complete(cx, turn, outcome, is_ghost);
            let (goes_on, ghosts) =
                (cx.b.any(outcome.attempt.waits.iter().copied()), cx.get(self.ghosts));
            let are_many = cx.b.with(Binary::Equal, ghosts, MAX_GHOSTS);
            let is_refused = cx.b.and(is_ghost, are_many);
            cx.when(goes_on, |cx| {
                cx.branch(
                    is_refused,
                    true,
                    |cx| turn.doubt_window(cx, 0),
                    |cx| self.spawn(cx, turn, &outcome.attempt, parent, is_ghost),
                );
            });
        });
    }

    fn spawn(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        attempt: &Attempt,
        parent: Value,
        is_ghost: Value,
    ) {
        let row = self.pool.take(cx);
        let is_full = cx.b.with(Binary::Equal, row, 0);
        cx.branch(
            is_full,
            true,
            |cx| turn.lose_event(cx, 0),
            |cx| {
                self.store_attempt(cx, row, attempt);
                cx.set_in(self.is_ghost, row, is_ghost);
                cx.when(is_ghost, |cx| cx.step_by(self.ghosts, 1));
                for (at, node) in self.nodes.iter().enumerate() {
                    cx.when(attempt.waits[at], |cx| match &node.waiting {
                        // A timer that goes on has its parent's deadline, and so its place.
                        Waiting::Timer(list) => cx.either(
                            attempt.is_fresh[at],
                            |cx| list.put_last(cx, row, &[]),
                            |cx| list.put_after(cx, row, parent),
                        ),
                        _ => wait_for(cx, turn, node, row, attempt),
                    });
                }
            },
        );
    }

    fn update_match(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        row: Value,
        old: &Attempt,
        new: &Attempt,
        is_ghost: Value,
    ) {
        for (at, node) in self.nodes.iter().enumerate() {
            let has_no_key = matches!(&node.waiting, Waiting::Event(_, keys) if keys.is_empty());
            let (goes_on, moves) = (
                cx.b.and(old.waits[at], new.waits[at]),
                if has_no_key { Value::FALSE } else { new.is_fresh[at] },
            );
            let stays = cx.b.and_not(goes_on, moves);
            let [ends, begins] =
                [old.waits[at], new.waits[at]].map(|waits| cx.b.and_not(waits, stays));
            cx.when(ends, |cx| match &node.waiting {
                Waiting::Never => {}
                Waiting::Timer(list) => list.unlink(cx, row),
                Waiting::Event(finder, _) => finder.unfile(cx, row),
            });
            cx.when(begins, |cx| wait_for(cx, turn, node, row, new));
        }
        let goes_on = cx.b.any(new.waits.iter().copied());
        cx.either(
            goes_on,
            |cx| self.store_attempt(cx, row, new),
            |cx| {
                self.pool.free(cx, row);
                cx.when(is_ghost, |cx| cx.step_by(self.ghosts, -1));
            },
        );
    }

    /// Visits the matches that wait for the event, each once for every node at which it does.
    fn each_waiting(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        event: EventId,
        mut body: impl FnMut(&mut Lowering<'p>, Value),
    ) {
        for node in self.listeners(event).map(|at| &self.nodes[at]) {
            let (Waiting::Event(finder, keys), &Pattern::Event { filter, .. }) =
                (&node.waiting, node.pattern)
            else {
                continue;
            };
            // With no tag bound, what the filter says of the event alone may already rule it out.
            let mut env = turn.env.clone();
            let (may_fit, keys) = (
                turn.may_hold(cx, &mut env, filter),
                query::eval_all(cx, &mut env, keys.iter().map(|key| key[0])),
            );

            cx.when(may_fit, |cx| match finder.has_one_list() {
                true => finder.each_filed(cx, &keys, &mut body),
                false => finder.each_candidate(cx, &keys, &mut body),
            });
        }
    }

    pub(super) fn arrive(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>, event: EventId) {
        let is_one_list = self.sole_listener(event).is_some_and(
            |at| matches!(&self.nodes[at].waiting, Waiting::Event(it, _) if it.has_one_list()),
        );
        if is_one_list {
            self.each_waiting(cx, turn, event, |cx, row| {
                self.advance_match(cx, turn, row, Some(event))
            });
        } else {
            self.gather_and_advance(cx, turn, event);
        }
        let lacks = turn.lacks(cx, &turn.marks, 0).may;
        turn.doubt(cx, lacks);
    }

    /// Lists the matches first, since one may be on several lists and advancing it changes them.
    fn gather_and_advance(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>, event: EventId) {
        let (none, link) = (cx.b.int(0), self.pool.link);
        let last = cx.b.local(none);
        cx.set_in(link, none, none);
        self.each_waiting(cx, turn, event, |cx, row| {
            let is_reached = cx.get_in(self.is_reached, row);
            let is_new = cx.b.not(is_reached);
            cx.when(is_new, |cx| {
                let before = cx.b.read(last);
                cx.set_in(self.is_reached, row, Value::TRUE);
                cx.set_in(link, before, row);
                cx.set_in(link, row, none);
                cx.b.write(last, row);
            });
        });
        let first = cx.get_in(link, none);
        cx.each_linked(first, link, |cx, row| {
            cx.set_in(self.is_reached, row, Value::FALSE);
            self.advance_match(cx, turn, row, Some(event));
        });
    }

    pub(super) fn deadlines(&self, e: &mut Emitter<impl Sized>) -> Vec<Value> {
        self.timers().map(|(list, deadline)| list.first_deadline(e, deadline)).collect()
    }

    pub(super) fn expire(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>) {
        if !self.is_timed() {
            return;
        }
        cx.repeat(|cx| {
            let mut row = cx.b.int(0);
            for (list, deadline) in self.timers() {
                let (due, first) = (list.first_deadline(cx, deadline), list.first_of(cx, &[]));
                let is_due = cx.b.less_equal(due, turn.env.clock);
                row = cx.b.select(is_due, first, row);
            }
            let exists = cx.is_row(row);
            cx.stop_unless(exists);
            self.advance_match(cx, turn, row, None);
        });
    }
}

fn pattern_walk<'p, 'w>(
    turn: &'w Turn<'p>,
    matcher: &'w Matcher<'p>,
    attempt: &Attempt,
    hits: &'w [Value],
    is_hopeful: bool,
    fork: Option<usize>,
) -> Walk<'w, 'p> {
    let outcome = Outcome {
        attempt: attempt.clone(),
        exists: Value::TRUE,
        is_complete: Value::FALSE,
        is_open: Value::FALSE,
    };
    Walk { turn, matcher, hits, is_hopeful, fork, outcome }
}

/// Whether one filter is unknown, and whether several are. A ghost takes them all as true, so
/// it does not stand for the other ways in which several could fall.
fn unknown_hits(e: &mut Emitter<impl Sized>, hits: &[Lanes]) -> [Value; 2] {
    hits.iter().fold([Value::FALSE; 2], |[one, several], hit| {
        let is_unknown = e.b.and_not(hit.may, hit.yes);
        let is_another = e.b.and(one, is_unknown);
        [e.b.or(one, is_unknown), e.b.or(several, is_another)]
    })
}

fn complete<'p>(cx: &mut Lowering<'p>, turn: &Turn<'p>, outcome: &Outcome, is_ghost: Value) {
    cx.when(outcome.is_complete, |cx| {
        let env = advance::with_tags(cx, turn, &outcome.attempt);
        let doubt = |cx: &mut Lowering<'p>| {
            let may = turn.may_have_row(cx, &env);
            turn.doubt(cx, may);
            if !turn.query.aggregates.is_empty() {
                turn.doubt_window(cx, 0);
            }
        };
        cx.branch(is_ghost, true, doubt, |cx| turn.accumulate(cx, &mut env.clone()));
    });
}

fn wait_for<'p>(
    cx: &mut Lowering<'p>,
    turn: &Turn<'p>,
    node: &Node<'p>,
    row: Value,
    attempt: &Attempt,
) {
    match &node.waiting {
        Waiting::Never => {}
        Waiting::Timer(list) => list.put_last(cx, row, &[]),
        Waiting::Event(finder, keys) => {
            let keys = query::eval_all(
                cx,
                &mut advance::with_tags(cx, turn, attempt),
                keys.iter().map(|key| key[1]),
            );
            finder.file_under(cx, row, &keys);
        }
    }
}

//! Joins, with an index for each set of equalities. An aggregate over `unique` is a join of one stream.

use wai_emit::{Emitter, Pool, Val};
use wai_ir::{Binary, CellId, Value};
use wai_program::query::{Query, Window};
use wai_program::{Comparison, Expr, ExprId};
use wai_schema::EventId;

use super::doubt::Lanes;
use super::group::Groups;
use super::keyed::{Chains, Finder, Keyed, key_width};
use super::tree::Trees;
use super::{Kept, Owner, Turn};
use crate::expr::Env;
use crate::query::doubt::AnyLanes;
use crate::query::group;
use crate::{Lowering, query};

pub(super) struct Join {
    sides: Vec<Side>,
    /// For each stream, how its events find their partners, stream by stream.
    plans: Vec<Vec<Probe>>,
    trees: Option<Trees>,
}

/// The window of one stream.
struct Side {
    entries: Entries,
    kept: Vec<Kept>,
    lookups: Vec<(Vec<ExprId>, Lookup)>,
}

/// How the entries with some keys are found.
enum Lookup {
    /// They are the keys of `unique`, which has each at this place among them.
    Own(Vec<usize>),
    Filed(Box<Finder>),
}

enum Entries {
    Unique { table: Keyed, is_taken: CellId },
    InOrder { pool: Pool, order: Chains, deadline: CellId, count: CellId },
}

struct Probe {
    side: usize,
    finder: usize,
    keys: Vec<ExprId>,
}

type Visit<'v, 'p> = &'v mut dyn FnMut(&mut Lowering<'p>, &mut Env, &[Value]);

impl Join {
    pub(super) fn new(
        cx: &mut Lowering<'_>,
        owner: &Owner,
        query: &Query,
        groups: &Groups,
    ) -> Join {
        let (count, equalities) = (query.sources.len(), equalities(cx, query.condition));
        let (mut wanted, mut plans) = (vec![Vec::<Vec<ExprId>>::new(); count], Vec::new());
        let has_leader = query.streams().iter().any(|stream| stream.is_unidirectional);
        for (start, stream) in query.streams().iter().enumerate() {
            let (mut bound, mut plan) = (1 << start, Vec::new());
            let keys = |side: usize, bound: u64| -> (Vec<_>, Vec<_>) {
                let fits = |[own, other]: &&[ExprId; 2]| {
                    sources_in(cx, query, *own) == Some(1 << side)
                        && sources_in(cx, query, *other).is_some_and(|all| all & !bound == 0)
                };
                equalities.iter().filter(fits).map(|&[own, other]| (own, other)).unzip()
            };
            // A stream that an equality leads to comes before one that has to be gone through.
            while let Some(side) = (0..count)
                .filter(|side| bound & 1 << side == 0)
                .min_by_key(|&side| keys(side, bound).0.is_empty())
                && (stream.is_unidirectional || !has_leader)
            {
                let (own, keys) = keys(side, bound);
                let finder = wanted[side]
                    .iter()
                    .position(|other| *other == own)
                    .unwrap_or(wanted[side].len());
                if finder == wanted[side].len() {
                    wanted[side].push(own);
                }
                plan.push(Probe { side, finder, keys });
                bound |= 1 << side;
            }
            plans.push(plan);
        }
        let sides = wanted
            .into_iter()
            .enumerate()
            .map(|(side, keys)| Side::new(cx, owner, query, side, keys))
            .collect();
        Join {
            sides,
            plans,
            trees: (!query.aggregates.is_empty()).then(|| Trees::new(cx, owner, query, groups)),
        }
    }

    fn bind_entry<'p>(
        &self,
        e: &mut Emitter<impl Sized>,
        turn: &Turn<'p>,
        env: &Env,
        side: usize,
        row: Value,
    ) -> Env {
        let (mut env, vals) = (env.clone(), query::load_kept(e, &self.sides[side].kept, row));
        query::bind_columns(e, &mut env, &turn.query.sources[side].kept, &vals);
        env
    }

    /// Visits each choice of partners for the entry `row`, which `env` binds.
    fn each_tuple<'p>(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        env: &Env,
        side: usize,
        row: Value,
        visit: Visit<'_, 'p>,
    ) {
        self.find_partners(
            cx,
            turn,
            &mut env.clone(),
            &self.plans[side],
            &mut vec![row; self.sides.len()],
            visit,
        );
    }

    fn find_partners<'p>(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        env: &mut Env,
        plan: &[Probe],
        rows: &mut [Value],
        visit: Visit<'_, 'p>,
    ) {
        let Some((probe, rest)) = plan.split_first() else { return visit(cx, env, rows) };
        let keys = query::eval_all(cx, env, probe.keys.iter().copied());
        self.sides[probe.side].each_candidate(cx, probe.finder, &keys, |cx, row| {
            rows[probe.side] = row;
            let mut env = self.bind_entry(cx, turn, env, probe.side, row);
            self.find_partners(cx, turn, &mut env, rest, rows, visit);
        });
    }

    fn leads(&self, side: usize) -> bool {
        self.plans[side].len() + 1 == self.sides.len()
    }

    pub(super) fn arrive<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>, event: EventId) {
        let mut sides = streams_of(turn, event);
        sides.sort_by_key(|&side| turn.query.streams()[side].is_unidirectional);
        let admit = |&side: &usize| (side, turn.admits(cx, &mut turn.env.clone(), side).yes);
        let sides: Vec<_> = sides.iter().map(admit).collect();
        // What the event displaces is gone from every window before it meets any partner.
        let mut rows = Vec::new();
        for &(side, is_admitted) in &sides {
            let none = cx.b.int(0);
            let row = cx.b.local(none);
            cx.when(is_admitted, |cx| {
                let taken = self.make_room(cx, turn, side);
                cx.b.write(row, taken);
            });
            rows.push(cx.b.read(row));
        }
        let mut entered = Vec::new();
        for (&(side, is_admitted), row) in sides.iter().zip(rows) {
            let has_row = cx.is_row(row);
            let is_lost = cx.b.and_not(is_admitted, has_row);
            cx.rarely(is_lost, |cx| turn.lose_event(cx, side));
            cx.when(has_row, |cx| self.enter_window(cx, turn, side, row));
            entered.push((side, row, has_row));
        }
        let Some(trees) = self.trees.as_ref().filter(|_| turn.query.is_per_event) else { return };
        for (at, &(side, row, has_row)) in entered.iter().enumerate() {
            cx.when(has_row, |cx| {
                let env = as_entry(cx, turn, side).0;
                self.each_tuple(cx, turn, &env, side, row, &mut |cx, env, rows| {
                    let are_old: Vec<_> = entered[at + 1..]
                        .iter()
                        .map(|later| cx.b.not_equal(rows[later.0], later.1))
                        .collect();
                    let is_first_visit = cx.b.all(are_old);
                    cx.when(is_first_visit, |cx| {
                        trees.with_node(cx, rows, |cx, [_, group, is_counted]| {
                            turn.bind_group(cx, env, group);
                            turn.offer_row(cx, env, group, is_counted);
                        });
                    });
                });
            });
        }
    }

    /// Removes what the arriving event displaces, and returns its row, or 0 at capacity.
    fn make_room<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>, side: usize) -> Value {
        let stream = &turn.query.streams()[side];
        match (&self.sides[side].entries, &stream.window) {
            _ if stream.is_unidirectional => cx.b.int(1),
            (Entries::Unique { table, is_taken }, window) => {
                let keys = if let Window::Unique(keys) = window { &keys[..] } else { &[] };
                let keys = query::eval_all(cx, &mut turn.env.clone(), keys.iter().copied());
                let (key, is_astray) = (table.key_of(cx, &keys), turn.is_astray(cx, &keys));
                turn.doubt(cx, is_astray);
                turn.marks[side].settle_key(cx, &key);
                let row = table.obtain(cx, &key, |_, _| {});
                let was_taken = cx.get_in(*is_taken, row);
                // Two unknown keys may be different ones, and then the older event would have stayed.
                let may_be_lost = cx.b.and(was_taken, is_astray);
                cx.rarely(may_be_lost, |cx| turn.doubt_whole_window(cx, side));
                cx.when(was_taken, |cx| self.withdraw(cx, turn, side, row));
                row
            }
            (Entries::InOrder { pool, count, .. }, window) => {
                if let Window::Length(length) = *window {
                    let count = cx.get(*count);
                    let is_at_length = cx.b.with(Binary::Equal, count, length);
                    cx.when(is_at_length, |cx| self.evict_oldest(cx, turn, side));
                    cx.step_by(turn.marks[side].progress, 1);
                }
                pool.take(cx)
            }
        }
    }

    fn withdraw<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>, side: usize, row: Value) {
        if let Some(trees) = &self.trees {
            let env = self.bind_entry(cx, turn, &turn.env, side, row);
            self.each_tuple(cx, turn, &env, side, row, &mut |cx, _, rows| {
                trees.remove_member(cx, turn, rows)
            });
        }
        for (_, finder) in
            self.sides[side].finders().filter(|it| !is_stable(turn.query, side, it.0))
        {
            finder.unfile(cx, row);
        }
    }

    fn evict_oldest<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>, side: usize) {
        let Entries::InOrder { pool, order, count, .. } = &self.sides[side].entries else { return };
        let row = order.first_of(cx, &[]);
        self.withdraw(cx, turn, side, row);
        order.unlink(cx, row);
        pool.free(cx, row);
        cx.step_by(*count, -1);
    }

    fn enter_window<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>, side: usize, row: Value) {
        let ((mut env, vals), stream) = (as_entry(cx, turn, side), &turn.query.streams()[side]);
        let mut is_new = Value::TRUE;
        match &self.sides[side].entries {
            _ if stream.is_unidirectional => {}
            Entries::Unique { is_taken, .. } => {
                let was_taken = cx.get_in(*is_taken, row);
                is_new = cx.b.not(was_taken);
                cx.set_in(*is_taken, row, Value::TRUE);
            }
            Entries::InOrder { order, deadline, count, .. } => {
                if let Window::Time(period) = stream.window {
                    let due = turn.after(cx, period);
                    cx.set_in(*deadline, row, due);
                }
                order.put_last(cx, row, &[]);
                cx.step_by(*count, 1);
            }
        }
        query::store_kept(cx, &self.sides[side].kept, row, &vals);
        for (keys, finder) in self.sides[side].finders() {
            let is_unlisted = if is_stable(turn.query, side, keys) { is_new } else { Value::TRUE };
            let keys = query::eval_all(cx, &mut env, keys.iter().copied());
            cx.when(is_unlisted, |cx| finder.file_under(cx, row, &keys));
        }
        if !self.leads(side) {
            return;
        }
        let may_miss = may_miss_partner(cx, turn, &env, side);
        turn.doubt(cx, may_miss);
        self.each_tuple(cx, turn, &env, side, row, &mut |cx, env, rows| {
            let Some(trees) = &self.trees else { return turn.accumulate(cx, env) };
            let passes = turn.condition(cx, env, turn.query.condition);
            cx.when(passes.may, |cx| {
                trees.add_member(cx, turn, env, rows, side, group::given_may(passes))
            });
        });
    }

    pub(super) fn deadlines<'p>(&self, e: &mut Emitter<impl Sized>, turn: &Turn<'p>) -> Vec<Value> {
        timed_sides(turn, self)
            .into_iter()
            .map(|(_, order, deadline)| order.first_deadline(e, deadline))
            .collect()
    }

    pub(super) fn expire<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>) {
        for (side, order, deadline) in timed_sides(turn, self) {
            cx.repeat(|cx| {
                let due = order.first_deadline(cx, deadline);
                let is_due = cx.b.less_equal(due, turn.env.clock);
                cx.stop_unless(is_due);
                self.evict_oldest(cx, turn, side);
            });
        }
    }

    /// Whether the arriving event would make a row, in a join with no aggregate.
    pub(super) fn foresee<'p>(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        event: EventId,
    ) -> Lanes {
        let side = streams_of(turn, event).into_iter().find(|&side| self.leads(side));
        let Some(side) = side else { return Lanes::NO };
        let (mut env, none) = (as_entry(cx, turn, side).0, cx.b.int(0));
        let (filter, may_miss) = (
            turn.filter(cx, &mut env, turn.query.streams()[side].filter),
            may_miss_partner(cx, turn, &env, side),
        );
        let any = AnyLanes::new(cx, turn, may_miss);
        self.each_tuple(cx, turn, &env, side, none, &mut |cx, env, _| {
            let row = turn.foresee_plain_row(cx, env);
            any.include(cx, row);
        });
        let any = any.result(cx);
        filter.and(cx, any)
    }
}

impl Side {
    fn new(
        cx: &mut Lowering<'_>,
        owner: &Owner,
        query: &Query,
        side: usize,
        keys: Vec<Vec<ExprId>>,
    ) -> Side {
        let (stream, home) = (&query.streams()[side], &owner.home);
        let capacity = if stream.is_unidirectional {
            1
        } else {
            group::window_capacity(query, &stream.window)
        };
        let (entries, entry) = if let Window::Unique(keys) = &stream.window {
            let table = Keyed::new(cx, home, key_width(keys.len()), capacity);
            let entry = table.home.clone();
            (Entries::Unique { table, is_taken: cx.bool_cell(&entry, "taken", false) }, entry)
        } else {
            let pool = Pool::new(cx, home, capacity);
            let entry = pool.home.clone();
            let (order, deadline) =
                (Chains::new(cx, home, &entry, 0, capacity), cx.int_cell(&entry, "deadline", 0));
            (
                Entries::InOrder { pool, order, deadline, count: cx.int_cell(home, "count", 0) },
                entry,
            )
        };
        let lookup = |keys: Vec<_>| {
            // Only a finder leads to the entries whose keys are unknown.
            let lookup = match places_of_unique(query, side, &keys).filter(|_| !owner.is_strict) {
                Some(places) => Lookup::Own(places),
                None => Lookup::Filed(Finder::new(cx, owner, &entry, keys.len(), capacity).into()),
            };
            (keys, lookup)
        };
        let lookups = keys.into_iter().map(lookup).collect();
        Side { entries, kept: query::kept_cells(cx, &entry, &query.sources[side].kept), lookups }
    }

    fn finders(&self) -> impl Iterator<Item = (&[ExprId], &Finder)> {
        self.lookups.iter().filter_map(|(keys, lookup)| match lookup {
            Lookup::Own(_) => None,
            Lookup::Filed(finder) => Some((&keys[..], &**finder)),
        })
    }

    fn each_candidate<C>(
        &self,
        e: &mut Emitter<C>,
        lookup: usize,
        keys: &[Val],
        body: impl FnOnce(&mut Emitter<C>, Value),
    ) {
        match (&self.lookups[lookup].1, &self.entries) {
            (Lookup::Filed(finder), _) => finder.each_candidate(e, keys, body),
            (Lookup::Own(places), Entries::Unique { table, .. }) => {
                let keys: Vec<_> = places.iter().map(|&place| keys[place]).collect();
                let key = table.key_of(e, &keys);
                let row = table.row_of(e, &key);
                let exists = e.is_row(row);
                e.when(exists, |e| body(e, row));
            }
            (Lookup::Own(_), Entries::InOrder { .. }) => unreachable!("only `unique` has keys"),
        }
    }
}

/// The sides of each `=` that a condition needs, both ways round.
pub(super) fn equalities(cx: &Lowering<'_>, condition: ExprId) -> Vec<[ExprId; 2]> {
    let (mut pending, mut seen, mut found) =
        (vec![condition], rustc_hash::FxHashSet::default(), Vec::new());
    while let Some(expr) = pending.pop() {
        match cx.exprs[expr] {
            _ if !seen.insert(expr) => {}
            Expr::And(ref all) => pending.extend(all),
            Expr::Compare(Comparison::Equal, a, b, _) => found.extend([[a, b], [b, a]]),
            _ => {}
        }
    }
    found
}

/// A bit for each source that the expression reads, if it reads some and nothing that changes.
fn sources_in(cx: &Lowering<'_>, query: &Query, expr: ExprId) -> Option<u64> {
    let (mut pending, mut seen, mut sources) = (vec![expr], rustc_hash::FxHashSet::default(), 0);
    while let Some(expr) = pending.pop().filter(|_| is_of_columns(cx, expr)) {
        let source =
            query.sources.iter().position(|it| it.kept.iter().any(|kept| kept.name == expr));
        sources |= source.map_or(0, |source| 1 << source);
        cx.exprs[expr]
            .for_each_operand(|operand| pending.extend(seen.insert(operand).then_some(operand)));
    }
    (sources != 0).then_some(sources)
}

pub(super) fn is_of_columns(cx: &Lowering<'_>, expr: ExprId) -> bool {
    let facts = cx.exprs.facts(expr);
    facts.has_key && facts.names.is_empty() && facts.vars.is_empty() && !facts.moves_with_time
}

fn streams_of<'p>(turn: &Turn<'p>, event: EventId) -> Vec<usize> {
    (0..turn.query.sources.len()).filter(|&side| turn.query.sources[side].event == event).collect()
}

/// An `Env` in which the arriving event is that of the stream, and the values that are kept of it.
fn as_entry<'p>(cx: &mut Lowering<'p>, turn: &Turn<'p>, side: usize) -> (Env, Vec<Val>) {
    let (mut env, columns) = (turn.env.clone(), &turn.query.sources[side].kept);
    let vals = query::values_of(cx, &mut env, columns);
    query::bind_columns(cx, &mut env, columns, &vals);
    (env, vals)
}

/// Whether an entry's keys in an index are among those that make it unique, so that the entry
/// that replaces it can stay where it is listed. In a join with itself it must not be found.
fn is_stable(query: &Query, side: usize, keys: &[ExprId]) -> bool {
    let (Window::Unique(unique), source) = (&query.streams()[side].window, &query.sources[side])
    else {
        return false;
    };
    let is_unique = |key: &ExprId| {
        source.kept.iter().any(|kept| kept.name == *key && unique.contains(&kept.value))
    };
    keys.iter().all(is_unique)
        && query.sources.iter().filter(|it| it.event == source.event).count() == 1
}

/// For each key of `unique`, its place among `keys`, if those are the same and stable.
fn places_of_unique(query: &Query, side: usize, keys: &[ExprId]) -> Option<Vec<usize>> {
    let Window::Unique(unique) = &query.streams()[side].window else { return None };
    let place = |value: &ExprId| {
        let kept = query.sources[side].kept.iter().filter(|kept| kept.value == *value);
        kept.filter_map(|kept| keys.iter().position(|&key| key == kept.name)).next()
    };
    unique.iter().map(place).collect::<Option<_>>().filter(|_| is_stable(query, side, keys))
}

/// Whether the event in `env` may have a row with one that another window lacks.
fn may_miss_partner<'p>(cx: &mut Lowering<'p>, turn: &Turn<'p>, env: &Env, side: usize) -> Value {
    let lacks =
        [&turn.marks[..side], &turn.marks[side + 1..]].map(|marks| turn.lacks(cx, marks, 0).may);
    let (lacks, may) = (cx.b.any(lacks), turn.may_have_row(cx, env));
    cx.b.and(lacks, may)
}

/// Each stream whose entries leave in time, with what says when.
fn timed_sides<'p, 'j>(turn: &Turn<'p>, join: &'j Join) -> Vec<(usize, &'j Chains, CellId)> {
    let timed =
        |(at, side): (usize, &'j Side)| match (&side.entries, &turn.query.streams()[at].window) {
            (Entries::InOrder { order, deadline, .. }, Window::Time(_)) => {
                Some((at, order, *deadline))
            }
            _ => None,
        };
    join.sides.iter().enumerate().filter_map(timed).collect()
}

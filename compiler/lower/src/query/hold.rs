//! `output`, `distinct`, `order by` and `limit`: which rows go out, when, and in what order.

use wai_emit::{Emitter, FOREVER, NEVER};
use wai_ir::{Binary, CellId, Value};
use wai_program::Comparison;
use wai_program::query::{Column, Keeps, Query, Rate};

use super::keyed::{Chains, Keyed, key_width};
use super::row::Row;
use super::{Kept, Owner, Turn};
use crate::expr::{Env, number};
use crate::query::row;
use crate::record::leaves_of;
use crate::{Lowering, query};

pub(super) struct Pacing {
    /// How often rows go out, if time says so.
    pub period: Option<i64>,
    pub due: CellId,
    anchor: CellId,
    /// The events since rows last went out, and whether any row was considered.
    events: CellId,
    pub is_updated: CellId,
    /// Whether each group's latest row goes out every time.
    pub remembers_groups: bool,
    first: Option<First>,
    held: Option<Held>,
}

/// The groups that have had their row, for `output first`.
struct First {
    groups: Keyed,
    order: Chains,
    /// A clock, or how many more events it takes.
    until: CellId,
}

/// The rows that go out together.
struct Held {
    count: CellId,
    shown: Vec<CellId>,
    handed: Vec<CellId>,
    exists: CellId,
    sort_keys: Vec<Kept>,
    /// Two arrays of rows, between which sorting merges.
    order: CellId,
    /// Where a group has at most one row: one more than its place, and each row's group.
    places: Option<(Keyed, CellId, CellId)>,
    /// For `distinct`: the values that have gone out, and those of each row.
    seen: Option<(Keyed, CellId)>,
}

impl Pacing {
    pub(super) fn holds_rows(&self, e: &mut Emitter<impl Sized>) -> Value {
        let Some(held) = &self.held else { return Value::FALSE };
        let count = e.get(held.count);
        e.b.with(Binary::NotEqual, count, 0)
    }

    pub(super) fn new(cx: &mut Lowering<'_>, owner: &Owner, query: &Query) -> Pacing {
        let (home, keeps) = (&owner.home, query.rate.map(|rate| rate.keeps));
        let waits = keeps.is_some_and(|keeps| keeps != Keeps::First);
        let remembers_groups =
            keeps == Some(Keeps::All) && !query.is_per_event && !query.keys.is_empty();
        let has_one_row =
            query.is_per_event && matches!(query.streams(), [only] if !only.window.is_batch());
        let compares = query.is_distinct || !query.order.is_empty() || query.limit.is_some();
        let holds = waits || compares && !has_one_row || query.offset > 0 || query.limit == Some(0);
        let first = (keeps == Some(Keeps::First)).then(|| {
            let groups = Keyed::new(cx, home, key_width(query.keys.len()), owner.capacity);
            First {
                order: Chains::new(cx, home, &groups.home, 0, owner.capacity),
                until: cx.int_cell(&groups.home, "until", 0),
                groups,
            }
        });
        Pacing {
            period: query.rate.filter(|rate| waits && !rate.counts_events).map(|rate| rate.every),
            due: cx.int_cell(home, "due", FOREVER),
            anchor: cx.int_cell(home, "anchor", NEVER),
            events: cx.int_cell(home, "events", 0),
            is_updated: cx.bool_cell(home, "updated", false),
            held: holds.then(|| {
                Held::new(cx, owner, query, remembers_groups || keeps == Some(Keeps::Last))
            }),
            remembers_groups,
            first,
        }
    }
}

impl Held {
    fn new(cx: &mut Lowering<'_>, owner: &Owner, query: &Query, is_by_group: bool) -> Held {
        let (home, capacity) = (&owner.home, owner.capacity);
        let [(entry, _), (order, _)] =
            [1, 2].map(|times| cx.table(home, times * u64::from(capacity)));
        let sort_keys: Vec<_> =
            query.order.iter().map(|&(key, _)| Column { name: key, value: key }).collect();
        let scalars = leaves_of(&cx.program.schema[query.event()].fields).len();
        Held {
            count: cx.int_cell(home, "held", 0),
            shown: row::piece_cells(cx, &entry, [query.event()]),
            handed: row::piece_cells(cx, &entry, row::read_events(cx, query)),
            exists: cx.bool_cell(&entry, "exists", false),
            sort_keys: query::kept_cells(cx, &entry, &sort_keys),
            order: cx.int_cell(&order, "order", 0),
            places: is_by_group.then(|| {
                let groups = Keyed::new(cx, home, key_width(query.keys.len()), capacity);
                let place = cx.int_cell(&groups.home, "place", 0);
                (groups, place, cx.int_cell(&entry, "group", 0))
            }),
            seen: query.is_distinct.then(|| {
                (
                    Keyed::new(cx, home, key_width(scalars.max(1)), capacity),
                    cx.int_cell(&entry, "seen", 0),
                )
            }),
        }
    }

    fn hold<'p>(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        env: &mut Env,
        row: &Row,
        exists: Value,
    ) {
        let (count, capacity) = (cx.get(self.count), cx.b.int(turn.owner.capacity.into()));
        let (mut place, mut group) = (count, None);
        if let Some((groups, places, _)) = &self.places {
            let key = turn.group_key(cx, env, groups);
            let found = groups.obtain(cx, &key, |_, _| {});
            let taken = cx.get_in(*places, found);
            let (has_place, own) = (cx.is_row(taken), cx.b.with(Binary::Subtract, taken, 1));
            (place, group) = (cx.b.select(has_place, own, count), Some(found));
        }
        let is_full = cx.b.equal(place, capacity);
        cx.branch(
            is_full,
            true,
            |cx| turn.say_full(cx),
            |cx| {
                let (end, sort_keys) = (
                    cx.b.with(Binary::Add, place, 1),
                    query::eval_all(cx, env, turn.query.order.iter().map(|it| it.0)),
                );
                if let (Some((_, places, of_row)), Some(group)) = (&self.places, group) {
                    cx.set_in(*places, group, end);
                    cx.set_in(*of_row, place, group);
                }
                cx.update(cx.place(self.count), Binary::Max, end);
                cx.store_all(&self.shown, place, &row.shown);
                cx.store_all(&self.handed, place, &row.handed);
                query::store_kept(cx, &self.sort_keys, place, &sort_keys);
                cx.set_in(self.exists, place, exists);
            },
        );
    }

    fn publish_held<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>) {
        let (query, count, none) = (turn.query, cx.get(self.count), cx.b.int(0));
        let (sorted, rank) =
            ((!query.order.is_empty()).then(|| self.sort(cx, turn, count)), cx.b.local(none));
        cx.each_index(count, |cx, index| {
            let place = sorted.map_or(index, |start| {
                let at = cx.b.add(start, index);
                cx.get_in(self.order, at)
            });
            let row = Row {
                shown: cx.load_all(&self.shown, place),
                handed: cx.load_all(&self.handed, place),
            };
            let mut counts = cx.get_in(self.exists, place);
            if let Some((values, of_row)) = &self.seen {
                let mut scalars = row::scalars_of(cx, query.event(), &row.shown);
                scalars.resize(scalars.len().max(1), wai_emit::Val::number(none));
                let key = values.key_of(cx, &scalars);
                cx.set_in(*of_row, place, none);
                cx.when(counts, |cx| {
                    _ = values.obtain(cx, &key, |cx, new| cx.set_in(*of_row, place, new))
                });
                let new = cx.get_in(*of_row, place);
                counts = cx.is_row(new);
            }
            cx.when(counts, |cx| {
                let reached = cx.b.read(rank);
                let shown = cx.b.with(Binary::Subtract, reached, query.offset.into());
                let is_within =
                    cx.b.with(Binary::Below, shown, query.limit.map_or(i64::MAX, i64::from));
                cx.increment(rank);
                cx.when(is_within, |cx| turn.publish(cx, &row));
            });
        });
        let forgets = !turn.pacing.remembers_groups;
        cx.each_index(count, |cx, place| {
            if let Some((values, of_row)) = &self.seen {
                let seen = cx.get_in(*of_row, place);
                let exists = cx.is_row(seen);
                cx.when(exists, |cx| values.discard(cx, seen));
            }
            if let Some((groups, places, of_row)) = self.places.as_ref().filter(|_| forgets) {
                let group = cx.get_in(*of_row, place);
                cx.set_in(*places, group, none);
                groups.discard(cx, group);
            }
        });
        if forgets {
            cx.set(self.count, none);
        }
    }

    /// A stable merge sort. Returns where the sorted array starts.
    fn sort<'p>(&self, e: &mut Emitter<impl Sized>, turn: &Turn<'p>, count: Value) -> Value {
        let [zero, one, capacity] = [0, 1, turn.owner.capacity.into()].map(|int| e.b.int(int));
        e.each_index(count, |e, index| e.set_in(self.order, index, index));
        let [start, width] = [zero, one].map(|value| e.b.local(value));
        e.repeat(|e| {
            let (from, run) = (e.b.read(start), e.b.read(width));
            let (is_unsorted, to) = (e.b.less(run, count), e.b.subtract(capacity, from));
            e.stop_unless(is_unsorted);
            // Where each of the two runs that are being merged has got to, and where it ends.
            let [left, middle, right, end] = [zero; 4].map(|value| e.b.local(value));
            e.each_index(count, |e, index| {
                let reached = e.b.read(end);
                let starts_pair = e.b.equal(index, reached);
                e.when(starts_pair, |e| {
                    let half = e.b.add(index, run);
                    let [half, whole] = [half, e.b.add(half, run)].map(|at| e.b.min(at, count));
                    [(left, index), (middle, half), (right, half), (end, whole)]
                        .into_iter()
                        .for_each(|(local, at)| e.b.write(local, at));
                });
                let [l, m, r, z] = [left, middle, right, end].map(|local| e.b.read(local));
                let (has_left, has_right) = (e.b.less(l, m), e.b.less(r, z));
                let [a, b] = [l, e.b.select(has_right, r, l)].map(|at| {
                    let at = e.b.add(from, at);
                    e.get_in(self.order, at)
                });
                let precedes = self.precedes(e, turn, b, a);
                let takes_right = e.b.implies(has_left, precedes);
                let (taken, at) = (e.b.select(takes_right, b, a), e.b.add(to, index));
                e.set_in(self.order, at, taken);
                e.either(takes_right, |e| e.increment(right), |e| e.increment(left));
            });
            e.b.write(start, to);
            e.update(width, Binary::Add, run);
        });
        e.b.read(start)
    }

    /// Null is below every value.
    fn precedes<'p>(
        &self,
        e: &mut Emitter<impl Sized>,
        turn: &Turn<'p>,
        a: Value,
        b: Value,
    ) -> Value {
        let [a, b] = [a, b].map(|row| query::load_kept(e, &self.sort_keys, row));
        a.into_iter().zip(b).zip(&turn.query.order).rev().fold(
            Value::FALSE,
            |on_a_tie, ((a, b), &(_, descends))| {
                let [low, high] = if descends { [b, a] } else { [a, b] };
                let ([has_low, has_high], is_tie) =
                    ([low, high].map(|val| e.is_known(val)), e.are_same(a, b));
                let is_less = match e.b.ty(a.value) {
                    wai_ir::Ty::Bool => e.b.and(low.flag, high.value),
                    _ => number::compare(e, Comparison::Less, low, high).yes,
                };
                let is_null = e.b.and_not(has_high, has_low);
                let is_before = e.b.or(is_less, is_null);
                e.b.select(is_tie, on_a_tie, is_before)
            },
        )
    }
}

impl<'p> Turn<'p> {
    /// An event or a match has passed `where`, if `condition` holds. The first starts the clock.
    pub(super) fn count_event(&self, e: &mut Emitter<impl Sized>, condition: Value) {
        let (Some(rate), pacing) = (self.query.rate, &self.pacing) else { return };
        e.when(condition, |e| {
            let anchor = e.get(pacing.anchor);
            let is_first = e.b.with(Binary::Equal, anchor, NEVER);
            e.step_by(pacing.events, 1);
            e.rarely(is_first, |e| {
                let due = self.next_on_grid(e, pacing.anchor, rate.every);
                e.set(pacing.due, due);
            });
        });
    }

    fn group_key(&self, cx: &mut Lowering<'p>, env: &mut Env, table: &Keyed) -> Vec<Value> {
        let keys = query::eval_all(cx, env, self.query.keys.iter().map(|key| key.name));
        table.key_of(cx, &keys)
    }

    /// Publishes the row, or holds it back. One that does not exist stands for its group's last.
    pub(super) fn pace(&self, cx: &mut Lowering<'p>, env: &mut Env, row: &Row, exists: Value) {
        let goes = match (&self.pacing.first, self.query.rate) {
            (Some(first), Some(rate)) => first.is_first(cx, self, env, rate),
            _ => Value::TRUE,
        };
        cx.when(goes, |cx| match &self.pacing.held {
            Some(held) => held.hold(cx, self, env, row, exists),
            None => self.publish(cx, row),
        });
    }

    /// Publishes the held rows, if it is their time.
    pub(super) fn release_held(&self, cx: &mut Lowering<'p>) {
        let (Some(held), pacing, query) = (&self.pacing.held, &self.pacing, self.query) else {
            return;
        };
        let is_due = match query.rate.filter(|rate| rate.keeps != Keeps::First) {
            None => Value::TRUE,
            Some(rate) if rate.counts_events => {
                let (events, every) = (cx.get(pacing.events), cx.b.int(rate.every));
                cx.b.less_equal(every, events)
            }
            Some(_) => {
                let due = cx.get(pacing.due);
                cx.b.less_equal(due, self.env.clock)
            }
        };
        cx.when(is_due, |cx| {
            if let Some(period) = pacing.period {
                cx.step_by(pacing.due, 2 * period);
                if !query.is_per_event && query.keys.is_empty() {
                    let (is_updated, only) = (cx.get(pacing.is_updated), cx.b.int(1));
                    let is_idle = cx.b.not(is_updated);
                    cx.when(is_idle, |cx| self.produce_group(cx, only, Value::TRUE));
                }
            }
            cx.set(pacing.is_updated, Value::FALSE);
            cx.set_int(pacing.events, 0);
            held.publish_held(cx, self);
        });
    }
}

impl First {
    fn is_first<'p>(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        env: &mut Env,
        rate: Rate,
    ) -> Value {
        let is_grouped = !turn.query.keys.is_empty();
        if is_grouped && !rate.counts_events {
            cx.repeat(|cx| {
                let (until, oldest) =
                    (self.order.first_deadline(cx, self.until), self.order.first_of(cx, &[]));
                let is_over = cx.b.less_equal(until, turn.env.clock);
                cx.stop_unless(is_over);
                self.order.unlink(cx, oldest);
                self.groups.discard(cx, oldest);
            });
        }
        let (key, is_new) = (turn.group_key(cx, env, &self.groups), cx.b.local(Value::FALSE));
        let group = self.groups.obtain(cx, &key, |cx, _| cx.b.write(is_new, Value::TRUE));
        let (is_new, is_full) = (cx.b.read(is_new), cx.b.with(Binary::Equal, group, 0));
        cx.rarely(is_full, |cx| turn.say_full(cx));
        let until = cx.get_in(self.until, group);
        let is_first = if rate.counts_events {
            let (is_first, every) = (cx.b.with(Binary::Equal, until, 0), cx.b.int(rate.every));
            let left = cx.b.select(is_first, every, until);
            let left = cx.b.with(Binary::Subtract, left, 1);
            let is_over = cx.b.with(Binary::Equal, left, 0);
            let is_freed = cx.b.and_not(is_over, is_full);
            cx.set_in(self.until, group, left);
            cx.when(is_freed, |cx| self.groups.discard(cx, group));
            is_first
        } else if is_grouped {
            cx.when(is_new, |cx| {
                let until = turn.after(cx, rate.every);
                cx.set_in(self.until, group, until);
                self.order.put_last(cx, group, &[]);
            });
            is_new
        } else {
            // Odd, so that it differs from the zero that the cell starts with.
            let end = turn.next_on_grid(cx, turn.pacing.anchor, rate.every);
            let end = cx.b.with(Binary::Or, end, 1);
            cx.set_in(self.until, group, end);
            cx.b.not_equal(end, until)
        };
        cx.b.or(is_first, is_full)
    }
}

//! `output`, `distinct`, `order by` and `limit`: which rows go out, when, and in what order.

use wai_ir::{Binary, CellId, Value};
use wai_program::Comparison;
use wai_program::query::{Column, Keeps, Query, Rate};

use super::keyed::{Chains, Keyed, key_width};
use super::row::Row;
use super::{Kept, Owner, Turn};
use crate::Lowering;
use crate::expr::Env;
use crate::record::leaves_of;
use crate::time::{FOREVER, NEVER};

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

impl<'p> Lowering<'p> {
    pub(super) fn holds_rows(&mut self, pacing: &Pacing) -> Value {
        let Some(held) = &pacing.held else { return Value::FALSE };
        let count = self.get(held.count);
        self.b.with(Binary::NotEqual, count, 0)
    }

    pub(super) fn pacing(&mut self, owner: &Owner, query: &Query) -> Pacing {
        let (home, keeps) = (&owner.home, query.rate.map(|rate| rate.keeps));
        let waits = keeps.is_some_and(|keeps| keeps != Keeps::First);
        let remembers_groups =
            keeps == Some(Keeps::All) && !query.is_per_event && !query.keys.is_empty();
        let has_one_row =
            query.is_per_event && matches!(query.streams(), [only] if !only.window.is_batch());
        let compares = query.is_distinct || !query.order.is_empty() || query.limit.is_some();
        let holds = waits || compares && !has_one_row || query.offset > 0 || query.limit == Some(0);
        let first = (keeps == Some(Keeps::First)).then(|| {
            let groups = self.keyed(home, key_width(query.keys.len()), owner.capacity);
            First {
                order: self.chains(home, &groups.home, 0, owner.capacity),
                until: self.int_cell(&groups.home, "until", 0),
                groups,
            }
        });
        Pacing {
            period: query.rate.filter(|rate| waits && !rate.counts_events).map(|rate| rate.every),
            due: self.int_cell(home, "due", FOREVER),
            anchor: self.int_cell(home, "anchor", NEVER),
            events: self.int_cell(home, "events", 0),
            is_updated: self.bool_cell(home, "updated", false),
            held: holds.then(|| {
                self.held_rows(owner, query, remembers_groups || keeps == Some(Keeps::Last))
            }),
            remembers_groups,
            first,
        }
    }

    fn held_rows(&mut self, owner: &Owner, query: &Query, is_by_group: bool) -> Held {
        let (home, capacity) = (&owner.home, owner.capacity);
        let [(entry, _), (order, _)] =
            [1, 2].map(|times| self.table(home, times * u64::from(capacity)));
        let sort_keys: Vec<_> =
            query.order.iter().map(|&(key, _)| Column { name: key, value: key }).collect();
        let scalars = leaves_of(&self.program.schema[query.event()].fields).len();
        Held {
            count: self.int_cell(home, "held", 0),
            shown: self.piece_cells(&entry, [query.event()]),
            handed: self.piece_cells(&entry, self.read_events(query)),
            exists: self.bool_cell(&entry, "exists", false),
            sort_keys: self.kept_cells(&entry, &sort_keys),
            order: self.int_cell(&order, "order", 0),
            places: is_by_group.then(|| {
                let groups = self.keyed(home, key_width(query.keys.len()), capacity);
                let place = self.int_cell(&groups.home, "place", 0);
                (groups, place, self.int_cell(&entry, "group", 0))
            }),
            seen: query.is_distinct.then(|| {
                (
                    self.keyed(home, key_width(scalars.max(1)), capacity),
                    self.int_cell(&entry, "seen", 0),
                )
            }),
        }
    }

    /// An event or a match has passed `where`, if `condition` holds. The first starts the clock.
    pub(super) fn count_event(&mut self, turn: &Turn<'p>, condition: Value) {
        let (Some(rate), pacing) = (turn.query.rate, &turn.pacing) else { return };
        self.when(condition, |this| {
            let anchor = this.get(pacing.anchor);
            let is_first = this.b.with(Binary::Equal, anchor, NEVER);
            this.step_by(pacing.events, 1);
            this.rarely(is_first, |this| {
                let due = this.next_on_grid(turn, pacing.anchor, rate.every);
                this.set(pacing.due, due);
            });
        });
    }

    fn group_key(&mut self, turn: &Turn<'p>, env: &mut Env, table: &Keyed) -> Vec<Value> {
        let keys = self.eval_all(env, turn.query.keys.iter().map(|key| key.name));
        self.key_of(table, &keys)
    }

    /// Publishes the row, or holds it back. One that does not exist stands for its group's last.
    pub(super) fn pace(&mut self, turn: &Turn<'p>, env: &mut Env, row: &Row, exists: Value) {
        let goes = match (&turn.pacing.first, turn.query.rate) {
            (Some(first), Some(rate)) => self.is_first(turn, env, first, rate),
            _ => Value::TRUE,
        };
        self.when(goes, |this| match &turn.pacing.held {
            Some(held) => this.hold(turn, env, held, row, exists),
            None => this.publish(turn, row),
        });
    }

    fn is_first(&mut self, turn: &Turn<'p>, env: &mut Env, first: &First, rate: Rate) -> Value {
        let is_grouped = !turn.query.keys.is_empty();
        if is_grouped && !rate.counts_events {
            self.repeat(|this| {
                let (until, oldest) = (
                    this.first_deadline(&first.order, first.until),
                    this.first_of(&first.order, &[]),
                );
                let is_over = this.b.less_equal(until, turn.env.clock);
                this.stop_unless(is_over);
                this.unlink(&first.order, oldest);
                this.discard(&first.groups, oldest);
            });
        }
        let (key, is_new) = (self.group_key(turn, env, &first.groups), self.b.local(Value::FALSE));
        let group = self.obtain(&first.groups, &key, |this, _| this.b.write(is_new, Value::TRUE));
        let (is_new, is_full) = (self.b.read(is_new), self.b.with(Binary::Equal, group, 0));
        self.rarely(is_full, |this| this.say_full(turn));
        let until = self.get_in(first.until, group);
        let is_first = if rate.counts_events {
            let (is_first, every) = (self.b.with(Binary::Equal, until, 0), self.b.int(rate.every));
            let left = self.b.select(is_first, every, until);
            let left = self.b.with(Binary::Subtract, left, 1);
            let is_over = self.b.with(Binary::Equal, left, 0);
            let is_freed = self.b.and_not(is_over, is_full);
            self.set_in(first.until, group, left);
            self.when(is_freed, |this| this.discard(&first.groups, group));
            is_first
        } else if is_grouped {
            self.when(is_new, |this| {
                let until = this.after(turn, rate.every);
                this.set_in(first.until, group, until);
                this.put_last(&first.order, group, &[]);
            });
            is_new
        } else {
            // Odd, so that it differs from the zero that the cell starts with.
            let end = self.next_on_grid(turn, turn.pacing.anchor, rate.every);
            let end = self.b.with(Binary::Or, end, 1);
            self.set_in(first.until, group, end);
            self.b.not_equal(end, until)
        };
        self.b.or(is_first, is_full)
    }

    fn hold(&mut self, turn: &Turn<'p>, env: &mut Env, held: &Held, row: &Row, exists: Value) {
        let (count, capacity) = (self.get(held.count), self.b.int(turn.owner.capacity.into()));
        let (mut place, mut group) = (count, None);
        if let Some((groups, places, _)) = &held.places {
            let key = self.group_key(turn, env, groups);
            let found = self.obtain(groups, &key, |_, _| {});
            let taken = self.get_in(*places, found);
            let (has_place, own) = (self.is_row(taken), self.b.with(Binary::Subtract, taken, 1));
            (place, group) = (self.b.select(has_place, own, count), Some(found));
        }
        let is_full = self.b.equal(place, capacity);
        self.branch(
            is_full,
            true,
            |this| this.say_full(turn),
            |this| {
                let (end, sort_keys) = (
                    this.b.with(Binary::Add, place, 1),
                    this.eval_all(env, turn.query.order.iter().map(|it| it.0)),
                );
                if let (Some((_, places, of_row)), Some(group)) = (&held.places, group) {
                    this.set_in(*places, group, end);
                    this.set_in(*of_row, place, group);
                }
                this.update(this.place(held.count), Binary::Max, end);
                this.store_all(&held.shown, place, &row.shown);
                this.store_all(&held.handed, place, &row.handed);
                this.store_kept(&held.sort_keys, place, &sort_keys);
                this.set_in(held.exists, place, exists);
            },
        );
    }

    /// Publishes the held rows, if it is their time.
    pub(super) fn release_held(&mut self, turn: &Turn<'p>) {
        let (Some(held), pacing, query) = (&turn.pacing.held, &turn.pacing, turn.query) else {
            return;
        };
        let is_due = match query.rate.filter(|rate| rate.keeps != Keeps::First) {
            None => Value::TRUE,
            Some(rate) if rate.counts_events => {
                let (events, every) = (self.get(pacing.events), self.b.int(rate.every));
                self.b.less_equal(every, events)
            }
            Some(_) => {
                let due = self.get(pacing.due);
                self.b.less_equal(due, turn.env.clock)
            }
        };
        self.when(is_due, |this| {
            if let Some(period) = pacing.period {
                this.step_by(pacing.due, 2 * period);
                if !query.is_per_event && query.keys.is_empty() {
                    let (is_updated, only) = (this.get(pacing.is_updated), this.b.int(1));
                    let is_idle = this.b.not(is_updated);
                    this.when(is_idle, |this| this.produce_group(turn, only, Value::TRUE));
                }
            }
            this.set(pacing.is_updated, Value::FALSE);
            this.set_int(pacing.events, 0);
            this.publish_held(turn, held);
        });
    }

    fn publish_held(&mut self, turn: &Turn<'p>, held: &Held) {
        let (query, count, none) = (turn.query, self.get(held.count), self.b.int(0));
        let (sorted, rank) =
            ((!query.order.is_empty()).then(|| self.sort(turn, held, count)), self.b.local(none));
        self.each_index(count, |this, index| {
            let place = sorted.map_or(index, |start| {
                let at = this.b.add(start, index);
                this.get_in(held.order, at)
            });
            let row = Row {
                shown: this.load_all(&held.shown, place),
                handed: this.load_all(&held.handed, place),
            };
            let mut counts = this.get_in(held.exists, place);
            if let Some((values, of_row)) = &held.seen {
                let mut scalars = this.scalars_of(query.event(), &row.shown);
                scalars.resize(scalars.len().max(1), crate::expr::Val::number(none));
                let key = this.key_of(values, &scalars);
                this.set_in(*of_row, place, none);
                this.when(counts, |this| {
                    _ = this.obtain(values, &key, |this, new| this.set_in(*of_row, place, new))
                });
                let new = this.get_in(*of_row, place);
                counts = this.is_row(new);
            }
            this.when(counts, |this| {
                let reached = this.b.read(rank);
                let shown = this.b.with(Binary::Subtract, reached, query.offset.into());
                let is_within =
                    this.b.with(Binary::Below, shown, query.limit.map_or(i64::MAX, i64::from));
                this.increment(rank);
                this.when(is_within, |this| this.publish(turn, &row));
            });
        });
        let forgets = !turn.pacing.remembers_groups;
        self.each_index(count, |this, place| {
            if let Some((values, of_row)) = &held.seen {
                let seen = this.get_in(*of_row, place);
                let exists = this.is_row(seen);
                this.when(exists, |this| this.discard(values, seen));
            }
            if let Some((groups, places, of_row)) = held.places.as_ref().filter(|_| forgets) {
                let group = this.get_in(*of_row, place);
                this.set_in(*places, group, none);
                this.discard(groups, group);
            }
        });
        if forgets {
            self.set(held.count, none);
        }
    }

    /// A stable merge sort. Returns where the sorted array starts.
    fn sort(&mut self, turn: &Turn<'p>, held: &Held, count: Value) -> Value {
        let [zero, one, capacity] = [0, 1, turn.owner.capacity.into()].map(|int| self.b.int(int));
        self.each_index(count, |this, index| this.set_in(held.order, index, index));
        let [start, width] = [zero, one].map(|value| self.b.local(value));
        self.repeat(|this| {
            let (from, run) = (this.b.read(start), this.b.read(width));
            let (is_unsorted, to) = (this.b.less(run, count), this.b.subtract(capacity, from));
            this.stop_unless(is_unsorted);
            // Where each of the two runs that are being merged has got to, and where it ends.
            let [left, middle, right, end] = [zero; 4].map(|value| this.b.local(value));
            this.each_index(count, |this, index| {
                let reached = this.b.read(end);
                let starts_pair = this.b.equal(index, reached);
                this.when(starts_pair, |this| {
                    let half = this.b.add(index, run);
                    let [half, whole] =
                        [half, this.b.add(half, run)].map(|at| this.b.min(at, count));
                    [(left, index), (middle, half), (right, half), (end, whole)]
                        .into_iter()
                        .for_each(|(local, at)| this.b.write(local, at));
                });
                let [l, m, r, e] = [left, middle, right, end].map(|local| this.b.read(local));
                let (has_left, has_right) = (this.b.less(l, m), this.b.less(r, e));
                let [a, b] = [l, this.b.select(has_right, r, l)].map(|at| {
                    let at = this.b.add(from, at);
                    this.get_in(held.order, at)
                });
                let precedes = this.precedes(turn, held, b, a);
                let takes_right = this.b.implies(has_left, precedes);
                let (taken, at) = (this.b.select(takes_right, b, a), this.b.add(to, index));
                this.set_in(held.order, at, taken);
                this.either(takes_right, |this| this.increment(right), |this| this.increment(left));
            });
            this.b.write(start, to);
            this.update(width, Binary::Add, run);
        });
        self.b.read(start)
    }

    /// Null is below every value.
    fn precedes(&mut self, turn: &Turn<'p>, held: &Held, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|row| self.load_kept(&held.sort_keys, row));
        a.into_iter().zip(b).zip(&turn.query.order).rev().fold(
            Value::FALSE,
            |on_a_tie, ((a, b), &(_, descends))| {
                let [low, high] = if descends { [b, a] } else { [a, b] };
                let ([has_low, has_high], is_tie) =
                    ([low, high].map(|val| self.is_known(val)), self.are_same(a, b));
                let is_less = match self.b.ty(a.value) {
                    wai_ir::Ty::Bool => self.b.and(low.flag, high.value),
                    _ => self.compare(Comparison::Less, low, high).yes,
                };
                let is_null = self.b.and_not(has_high, has_low);
                let is_before = self.b.or(is_less, is_null);
                self.b.select(is_tie, on_a_tie, is_before)
            },
        )
    }
}

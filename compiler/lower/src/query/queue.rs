//! A window on one stream whose events leave in the order in which they came.
//!
//! Events are appended to the *newer* of two arrays and leave from the *older*. As that runs out
//! the two [swap](super::swap), which gives each entry the partial of the later entries of its group:
//! what the group has left once the entry is gone. Every access runs along an array, so the cost of
//! an event does not depend on the size of the window. In a batch window the older array is the last
//! batch.

use wai_emit::{Emitter, FOREVER, NEVER};
use wai_ir::{Binary, CellId, FunctionId, Value};
use wai_program::query::{Query, Window};

use super::doubt::Lanes;
use super::group::Groups;
use super::swap::Swap;
use super::{Kept, Owner, Turn};
use crate::expr::Env;
use crate::query::{aggregate, group};
use crate::{Lowering, query};

pub(super) struct Queue {
    window: Window,
    pub capacity: i64,
    /// The first row of each array, and the row after its last.
    pub older: [CellId; 2],
    pub newer: [CellId; 2],
    /// When the next entry or batch leaves.
    pub due: CellId,
    anchor: CellId,
    swap: Swap,
    go_on_swapping: FunctionId,
    deadline: CellId,
    /// 0 for an entry that `where` rules out, and that only takes up a place.
    pub group: CellId,
    is_counted: CellId,
    pub partial: Vec<CellId>,
    kept: Vec<Kept>,
}

impl Queue {
    pub(super) fn new(
        cx: &mut Lowering<'_>,
        owner: &Owner,
        query: &Query,
        groups: &Groups,
    ) -> Queue {
        let window = query.streams()[0].window.clone();
        let capacity = group::window_capacity(query, &window);
        let swap = Swap::new(cx, &owner.home, query, groups, capacity);
        let (entry, _) = cx.table(&owner.home, 2 * (swap.slack as u64 + u64::from(capacity)) + 1);
        let queue = Queue {
            window,
            capacity: capacity.into(),
            older: [(); 2].map(|()| cx.int_cell(&owner.home, "older", 0)),
            newer: [(); 2].map(|()| cx.int_cell(&owner.home, "newer", swap.slack)),
            due: cx.int_cell(&owner.home, "due", FOREVER),
            anchor: cx.int_cell(&owner.home, "anchor", NEVER),
            swap,
            go_on_swapping: cx.b.declare(format!("swap_{}", owner.home.owner), &[], None),
            deadline: cx.int_cell(&entry, "deadline", 0),
            group: cx.int_cell(&entry, "group", 0),
            is_counted: cx.bool_cell(&entry, "counted", false),
            partial: aggregate::partial_cells(cx, &entry, query),
            kept: query::kept_cells(cx, &entry, &query.sources[0].kept),
        };
        cx.function(queue.go_on_swapping, |cx, _| queue.swap.go_on(cx, query, groups, &queue));
        queue
    }

    /// Those of an entry.
    pub(super) fn cells(&self) -> Vec<CellId> {
        [&[self.deadline, self.group, self.is_counted], &self.partial[..], self.kept.as_flattened()]
            .concat()
    }

    pub(super) fn has_open_batch(&self, e: &mut Emitter<impl Sized>) -> Value {
        let [first, end] = self.newer.map(|cell| e.get(cell));
        let has_entries = e.b.not_equal(first, end);
        e.b.and(has_entries, e.b.bool(self.window.is_batch()))
    }

    /// The entries that count against the window's length and its capacity.
    fn occupancy(&self, e: &mut Emitter<impl Sized>) -> Value {
        let [older, newer] = [self.older, self.newer].map(|array| length_of(e, array));
        if self.window.is_batch() { newer } else { e.b.add(older, newer) }
    }

    pub(super) fn is_full(&self, e: &mut Emitter<impl Sized>) -> Value {
        if matches!(self.window, Window::Length(length) | Window::LengthBatch(length) if length == self.capacity)
        {
            return Value::FALSE;
        }
        let occupancy = self.occupancy(e);
        e.b.with(Binary::Equal, occupancy, self.capacity)
    }

    fn is_at_length(&self, e: &mut Emitter<impl Sized>) -> Value {
        let (Window::Length(length) | Window::LengthBatch(length)) = self.window else {
            return Value::FALSE;
        };
        let occupancy = self.occupancy(e);
        e.b.with(Binary::Equal, occupancy, length)
    }

    pub(super) fn arrive<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>) {
        let mut env = turn.env.clone();
        let filter = turn.admits(cx, &mut env, 0);
        cx.when(filter.yes, |cx| {
            if let Window::Length(_) = self.window {
                let is_at_length = self.is_at_length(cx);
                cx.when(is_at_length, |cx| self.evict(cx, turn));
                cx.step_by(turn.marks[0].progress, 1);
            }
            let is_full = self.is_full(cx);
            cx.branch(
                is_full,
                true,
                |cx| turn.lose_event(cx, 0),
                |cx| self.push(cx, turn, &mut env),
            );
            match self.window {
                Window::LengthBatch(_) => {
                    let is_at_length = self.is_at_length(cx);
                    cx.when(is_at_length, |cx| self.release_batch(cx, turn));
                }
                Window::TimeBatch(period) => {
                    let due = cx.get(self.due);
                    let is_idle = cx.b.with(Binary::Equal, due, FOREVER);
                    cx.rarely(is_idle, |cx| {
                        let due = turn.next_on_grid(cx, self.anchor, period);
                        cx.set(self.due, due);
                    });
                }
                _ => self.refill(cx),
            }
        });
    }

    fn push<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>, env: &mut Env) {
        let (passes, row) = (turn.condition(cx, env, turn.query.condition), cx.get(self.newer[1]));
        let fill = |cx: &mut Lowering<'p>, env: &mut Env, group: Value, passes: Lanes| {
            let (partial, kept) = (
                aggregate::partial_of(cx, turn, env, passes),
                query::values_of(cx, env, &turn.query.sources[0].kept),
            );
            if let Window::Time(period) = self.window {
                let deadline = turn.after(cx, period);
                cx.set_in(self.deadline, row, deadline);
            }
            cx.store_all(&[self.group, self.is_counted], row, &[group, passes.yes]);
            cx.store_all(&self.partial, row, &partial);
            query::store_kept(cx, &self.kept, row, &kept);
            cx.step_by(self.newer[1], 1);
            partial
        };
        let mut spare = env.clone();
        let count = |cx: &mut Lowering<'p>| {
            let passes = group::given_may(passes);
            turn.count_event(cx, passes.yes);
            turn.join_group(cx, env, 0, |cx, env, group| {
                let partial = fill(cx, env, group, passes);
                self.swap.touch(cx, turn.query, &turn.groups, group);
                self.swap.note_entry(cx, turn.query, group, &partial);
                turn.add_to_newer(cx, group, &partial);
                if !self.window.is_batch() {
                    turn.offer_row(cx, env, group, passes.yes);
                }
            });
        };
        cx.either(passes.may, count, |cx| {
            if self.keeps_places() {
                let none = cx.b.int(0);
                fill(cx, &mut spare, none, Lanes::NO);
            }
        });
    }

    fn keeps_places(&self) -> bool {
        matches!(self.window, Window::Length(_) | Window::LengthBatch(_))
    }

    /// Goes on with the swap if that is due, so that the older array always holds the oldest entry.
    fn refill(&self, e: &mut Emitter<impl Sized>) {
        let is_due = self.swap.is_due(e, self);
        e.rarely(is_due, |e| {
            e.b.call(self.go_on_swapping, &[]);
            if let Window::Time(_) = self.window {
                let (first, length) = (e.get(self.older[0]), length_of(e, self.older));
                let (has_any, deadline, forever) =
                    (e.is_row(length), e.get_in(self.deadline, first), e.b.int(FOREVER));
                let due = e.b.select(has_any, deadline, forever);
                e.set(self.due, due);
            }
        });
    }

    /// Runs `body` with an entry's group and whether it was counted, if it has a group.
    fn with_member<'p, C>(
        &self,
        e: &mut Emitter<C>,
        turn: &Turn<'p>,
        row: Value,
        body: impl FnOnce(&mut Emitter<C>, Value, Value),
    ) {
        let group = e.get_in(self.group, row);
        let is_counted =
            if turn.owner.is_strict { e.get_in(self.is_counted, row) } else { Value::TRUE };
        let has_group = if self.keeps_places() { e.is_row(group) } else { Value::TRUE };
        e.when(has_group, |e| body(e, group, is_counted));
    }

    fn evict<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>) {
        let row = cx.get(self.older[0]);
        cx.step_by(self.older[0], 1);
        self.with_member(cx, turn, row, |cx, group, is_counted| {
            self.swap.touch(cx, turn.query, &turn.groups, group);
            let later = cx.load_all(&self.partial, row);
            cx.store_all(&turn.groups.older, group, &later);
            turn.leave_group(cx, group, is_counted);
        });
    }

    pub(super) fn expire<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>) {
        let is_due = |cx: &mut Lowering<'p>| {
            let due = cx.get(self.due);
            cx.b.less_equal(due, turn.env.clock)
        };
        match self.window {
            Window::Time(_) => cx.repeat(|cx| {
                let is_due = is_due(cx);
                cx.stop_unless(is_due);
                self.evict(cx, turn);
                let next = cx.get(self.older[0]);
                let due = cx.get_in(self.deadline, next);
                cx.set(self.due, due);
                self.refill(cx);
            }),
            Window::TimeBatch(period) => {
                let is_due = is_due(cx);
                cx.when(is_due, |cx| {
                    self.release_batch(cx, turn);
                    let length = length_of(cx, self.older);
                    let (has_any, next, forever) =
                        (cx.is_row(length), turn.after(cx, period), cx.b.int(FOREVER));
                    let due = cx.b.select(has_any, next, forever);
                    cx.set(self.due, due);
                });
            }
            _ => {}
        }
    }

    fn release_batch<'p>(&self, cx: &mut Lowering<'p>, turn: &Turn<'p>) {
        if !turn.query.is_per_event {
            each_entry(cx, self.newer, |cx, row| {
                self.with_member(cx, turn, row, |cx, group, is_counted| {
                    turn.note_change(cx, group, is_counted)
                });
            });
        }
        each_entry(cx, self.older, |cx, _| self.evict(cx, turn));
        cx.b.call(self.go_on_swapping, &[]);
        if turn.query.is_per_event {
            each_entry(cx, self.older, |cx, row| {
                self.with_member(cx, turn, row, |cx, group, is_counted| {
                    let (mut env, kept) = (turn.env.clone(), query::load_kept(cx, &self.kept, row));
                    query::bind_columns(cx, &mut env, &turn.query.sources[0].kept, &kept);
                    turn.bind_group(cx, &mut env, group);
                    turn.offer_row(cx, &env, group, is_counted);
                });
            });
        }
        turn.flush_groups(cx);
        cx.step_by(turn.marks[0].progress, 1);
    }
}

pub(super) fn length_of(e: &mut Emitter<impl Sized>, array: [CellId; 2]) -> Value {
    let [start, end] = array.map(|cell| e.get(cell));
    e.b.subtract(end, start)
}

fn each_entry<C>(
    e: &mut Emitter<C>,
    array: [CellId; 2],
    body: impl FnOnce(&mut Emitter<C>, Value),
) {
    let (start, length) = (e.get(array[0]), length_of(e, array));
    e.each_index(length, |e, index| {
        let row = e.b.add(start, index);
        body(e, row);
    });
}

/// Whether the arriving event would make a row. Without a queue, no event ever leaves.
pub(super) fn foresee_in_queue<'p>(
    cx: &mut Lowering<'p>,
    turn: &Turn<'p>,
    queue: Option<&Queue>,
) -> Lanes {
    let (query, groups, mut env) = (turn.query, &turn.groups, turn.env.clone());
    let (filter, passes) = (
        turn.filter(cx, &mut env, query.streams()[0].filter),
        turn.condition(cx, &mut env, query.condition),
    );
    let (keys, mut lacks) = (turn.bind_keys(cx, &mut env), turn.lacks(cx, &turn.marks, 1));
    let is_astray = turn.is_astray(cx, &keys);
    lacks.may = cx.b.or(lacks.may, is_astray);
    let key = groups.table.key_of(cx, &keys);
    let group =
        if query.aggregates.is_empty() { cx.b.int(0) } else { groups.table.row_of(cx, &key) };
    let (mut older, mut of_oldest) = (cx.load_all(&groups.older, group), Lanes::NO);
    let mut newer = cx.load_all(&groups.newer, group);
    if let Some(queue) = queue {
        let is_full = queue.is_full(cx);
        lacks = lacks.or(cx, Lanes::sure(is_full));
        let (evicts, row) = (queue.is_at_length(cx), cx.get(queue.older[0]));
        let (other, later) = (cx.get_in(queue.group, row), cx.load_all(&queue.partial, row));
        let is_same = cx.b.equal(other, group);
        let loses_oldest = cx.b.and(evicts, is_same);
        let its_newer = queue.swap.newer_of(cx, groups, other);
        for (part, left) in older.iter_mut().chain(&mut newer).zip(later.iter().chain(&its_newer)) {
            *part = cx.b.select(loses_oldest, *left, *part);
        }
        if !query.is_per_event {
            let mut env = turn.env.clone();
            turn.bind_group(cx, &mut env, other);
            let (left, is_joined) =
                (aggregate::combine(cx, query, &later, &its_newer), cx.b.and(is_same, passes.yes));
            let changes = [evicts, cx.is_row(other), cx.b.not(is_joined)];
            let (may, is_counted) = (cx.b.all(changes), cx.get_in(queue.is_counted, row));
            let changes = Lanes::new(cx.b.and(may, is_counted), may);
            let (has_row, [_, handed]) = turn.assess(cx, &env, &left, lacks);
            let exists = changes.and(cx, has_row);
            of_oldest = turn.foresee_onward(cx, &handed, exists);
        }
    }
    let own = aggregate::partial_of(cx, turn, &mut env, passes);
    let newer = aggregate::combine(cx, query, &newer, &own);
    let total = aggregate::combine(cx, query, &older, &newer);
    let (has_row, [_, handed]) = turn.assess(cx, &env, &total, lacks);
    let exists = passes.and(cx, has_row);
    let own = turn.foresee_onward(cx, &handed, exists);
    let any = own.or(cx, of_oldest);
    filter.and(cx, any)
}

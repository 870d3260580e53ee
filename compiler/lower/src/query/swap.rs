//! Swaps a window's two arrays a stretch at a time, so that no event pays for the whole window.
//!
//! A *round* starts just before the older array runs out. Its last few entries move in front of the
//! newer array, which becomes the older, and a cursor goes back along that to give each entry the
//! partial of the later entries of its group. Meanwhile groups keep their aggregates as they were,
//! and build the new ones on the side. Each takes those over when it is first touched afterwards.
//!
//! A stretch is about the square root of the capacity, and so are the entries that move.

use wai_emit::{Emitter, Home};
use wai_ir::{Binary, CellId, Value};
use wai_program::query::Query;

use super::aggregate::{self, Partial};
use super::group::Groups;
use super::queue::{Queue, length_of};
use crate::Lowering;

pub(super) struct Swap {
    /// The base-2 logarithm of the entries in a stretch.
    stretch: i64,
    /// The rows in front of each array, for the entries that move there.
    pub slack: i64,
    /// The number of the round under way, or 0; and that of the last. They are 1 and 2 in turn,
    /// which is enough since a round touches every group that has entries.
    round: CellId,
    last_round: CellId,
    /// Where the newer array started, and how far back the round has come.
    border: CellId,
    cursor: CellId,
    /// For each group: the round that it has built partials in, or 0; that of its entries which the
    /// cursor has passed; and that of its entries since the round began.
    built_in: CellId,
    passed: Vec<CellId>,
    fresh: Vec<CellId>,
}

impl Swap {
    pub fn new(
        cx: &mut Lowering<'_>,
        home: &Home,
        query: &Query,
        groups: &Groups,
        capacity: u32,
    ) -> Swap {
        let (stretch, group) = (capacity.max(1).ilog2().div_ceil(2), &groups.table.home);
        let [round, border, cursor] =
            ["round", "border", "cursor"].map(|name| cx.int_cell(home, name, 0));
        Swap {
            stretch: stretch.into(),
            slack: (capacity >> stretch).into(),
            round,
            last_round: cx.int_cell(home, "last_round", 1),
            border,
            cursor,
            built_in: cx.int_cell(group, "built_in", 0),
            passed: aggregate::partial_cells(cx, group, query),
            fresh: aggregate::partial_cells(cx, group, query),
        }
    }

    /// Whether [`Swap::go_on`] has to be called before the next entry leaves.
    pub fn is_due(&self, e: &mut Emitter<impl Sized>, queue: &Queue) -> Value {
        let [older, newer] = [queue.older, queue.newer].map(|array| length_of(e, array));
        let stretches = e.b.with(Binary::ShiftRight, newer, self.stretch);
        let (runs_out, is_under_way) = (e.b.less_equal(older, stretches), self.is_under_way(e));
        e.b.or(runs_out, is_under_way)
    }

    fn is_under_way(&self, e: &mut Emitter<impl Sized>) -> Value {
        let round = e.get(self.round);
        e.b.with(Binary::NotEqual, round, 0)
    }

    /// Takes the next stretch, or all that is left if no entry lies before the border.
    pub fn go_on(&self, cx: &mut Lowering<'_>, query: &Query, groups: &Groups, queue: &Queue) {
        let is_under_way = self.is_under_way(cx);
        cx.unless(is_under_way, |cx| self.start(cx, queue));
        let [first, border, cursor] =
            [queue.older[0], self.border, self.cursor].map(|it| cx.get(it));
        let (has_time, end) =
            (cx.b.less(first, border), cx.b.with(Binary::Subtract, cursor, 1 << self.stretch));
        let end = cx.b.max(end, border);
        let end = cx.b.select(has_time, end, border);
        let (count, last) = (cx.b.subtract(cursor, end), cx.b.with(Binary::Subtract, cursor, 1));
        cx.each_index(count, |cx, index| {
            let row = cx.b.subtract(last, index);
            let (group, total, later) = self.with_passed(cx, query, groups, queue, row);
            cx.store_all(&queue.partial, row, &later);
            cx.store_all(&self.passed, group, &total);
        });
        cx.set(self.cursor, end);
        let is_over = cx.b.equal(end, border);
        cx.when(is_over, |cx| {
            cx.each_position(first, border, |cx, row| {
                let (_, total, _) = self.with_passed(cx, query, groups, queue, row);
                cx.store_all(&queue.partial, row, &total);
            });
            cx.set_int(self.round, 0);
        });
    }

    /// An entry's group, its partial together with what the cursor has passed of that group, and
    /// the latter alone.
    fn with_passed(
        &self,
        cx: &mut Lowering<'_>,
        query: &Query,
        groups: &Groups,
        queue: &Queue,
        row: Value,
    ) -> (Value, Partial, Partial) {
        let group = cx.get_in(queue.group, row);
        self.touch(cx, query, groups, group);
        let (own, passed) = (cx.load_all(&queue.partial, row), cx.load_all(&self.passed, group));
        (group, aggregate::combine(cx, query, &own, &passed), passed)
    }

    fn start(&self, e: &mut Emitter<impl Sized>, queue: &Queue) {
        let ([first, _], [border, end]) =
            (queue.older.map(|it| e.get(it)), queue.newer.map(|it| e.get(it)));
        let left = length_of(e, queue.older);
        let moved_to = e.b.subtract(border, left);
        e.each_index(left, |e, index| {
            let [from, to] = [first, moved_to].map(|start| e.b.add(start, index));
            let entry = e.load_all(&queue.cells(), from);
            e.store_all(&queue.cells(), to, &entry);
        });
        let both_starts = e.b.int(3 * self.slack + queue.capacity);
        let other = e.b.subtract(both_starts, border);
        let last_round = e.get(self.last_round);
        let round = e.b.with(Binary::Xor, last_round, 3);
        e.set(self.last_round, round);
        let cells = [queue.older, queue.newer, [self.border, self.cursor]].concat();
        for (cell, row) in cells.into_iter().zip([moved_to, end, other, other, border, end]) {
            e.set(cell, row);
        }
        e.set(self.round, round);
    }

    /// Has the group take over what it built in an earlier round. It comes before any change to it.
    pub fn touch(&self, cx: &mut Lowering<'_>, query: &Query, groups: &Groups, group: Value) {
        let (round, built_in) = (cx.get(self.round), cx.get_in(self.built_in, group));
        let lags = cx.b.not_equal(built_in, round);
        cx.rarely(lags, |cx| {
            let has_built = cx.b.with(Binary::NotEqual, built_in, 0);
            cx.when(has_built, |cx| {
                let [older, passed, fresh] =
                    [&groups.older, &self.passed, &self.fresh].map(|it| cx.load_all(it, group));
                let older = aggregate::combine(cx, query, &older, &passed);
                let nothing: Vec<_> =
                    older.iter().map(|&it| cx.b.literal(cx.b.ty(it), 0)).collect();
                cx.store_all(&groups.older, group, &older);
                cx.store_all(&groups.newer, group, &fresh);
                cx.store_all(&self.passed, group, &nothing);
                cx.store_all(&self.fresh, group, &nothing);
            });
            cx.set_in(self.built_in, group, round);
        });
    }

    /// For an entry that joins a group which has been touched.
    pub fn note_entry(
        &self,
        cx: &mut Lowering<'_>,
        query: &Query,
        group: Value,
        partial: &[Value],
    ) {
        let is_under_way = self.is_under_way(cx);
        cx.rarely(is_under_way, |cx| {
            let fresh = cx.load_all(&self.fresh, group);
            let fresh = aggregate::combine(cx, query, &fresh, partial);
            cx.store_all(&self.fresh, group, &fresh);
        });
    }

    /// What the group's `newer` would be once it is touched, which goes with its entries' partials.
    pub fn newer_of(&self, e: &mut Emitter<impl Sized>, groups: &Groups, group: Value) -> Partial {
        let (round, built_in) = (e.get(self.round), e.get_in(self.built_in, group));
        let conditions = [e.b.not_equal(built_in, round), e.b.with(Binary::NotEqual, built_in, 0)];
        let takes_over = e.b.all(conditions);
        let [fresh, newer] = [&self.fresh, &groups.newer].map(|cells| e.load_all(cells, group));
        fresh
            .into_iter()
            .zip(newer)
            .map(|(fresh, newer)| e.b.select(takes_over, fresh, newer))
            .collect()
    }
}

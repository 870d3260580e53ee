//! An action that is gated `for each` key stands once for each key, so that every robot of a fleet
//! is revoked for itself and gets its own fallback.
//!
//! The standing actions wait in a table. To be judged again, one is copied into the cells of
//! [`Standing`], where an action with no key always is, and afterwards back into its row.

use wai_emit::{Emitter, FOREVER, Home, Index, Line, NEVER, Pool};
use wai_ir::report::Site;
use wai_ir::{CellId, FunctionId, Ty, Value};
use wai_program::SlicingId;
use wai_schema::EventId;

use super::standing::Standing;
use crate::live::Inventory;
use crate::record::{Record, Store};
use crate::{Lowering, report};

/// Keys for which an action may stand at once. A proposal for one more is blocked.
const CAPACITY: u32 = 4096;

#[derive(Debug)]
pub(super) struct Keyed {
    /// The offset of each key field, and its cell in a row.
    keys: Vec<(u32, CellId)>,
    pool: Pool,
    by_key: Index,
    all: Index,
    saved: Saved,
    /// What is in force for the key that is being judged.
    pub current: Store,
    /// The first time at which any of them goes stale.
    timer: CellId,
    by_staleness: Line,
    /// If the action of just one key is unsettled, that key.
    has_due: CellId,
    due_key: Vec<CellId>,
    action: EventId,
    /// Takes a row, and whether to revoke whatever the checks say.
    rejudge_row: FunctionId,
    /// Judges the one that has been copied into the cells of [`Standing`].
    pub rejudge_one: FunctionId,
}

#[derive(Debug)]
struct Saved {
    proposal: Store,
    current: Store,
    is_overdue: CellId,
    silence: CellId,
}

impl Keyed {
    pub(super) fn new(cx: &mut Lowering<'_>, home: &Home, action: EventId) -> Option<Keyed> {
        let fields = Some(cx.program.key_fields(action)).filter(|fields| !fields.is_empty())?;
        let (pool, slots) = (Pool::new(cx, home, CAPACITY), &cx.program.schema[action].fields);
        let keys: Vec<_> = fields
            .iter()
            .map(|&index| slots[index as usize].offset)
            .map(|offset| (offset, cx.int_cell(&pool.home, "key", 0)))
            .collect();
        let silence = cx.int_cell(&pool.home, "silence", NEVER);
        Some(Keyed {
            by_staleness: Line::new(cx, &pool, silence),
            has_due: cx.bool_cell(home, "has_due", false),
            due_key: keys.iter().map(|_| cx.int_cell(home, "due_key", 0)).collect(),
            action,
            rejudge_row: cx.b.declare(
                format!("rejudge_row_{}", home.owner),
                &[Ty::Int, Ty::Bool],
                None,
            ),
            by_key: Index::new(cx, &pool, keys.iter().map(|key| key.1).collect(), true),
            all: Index::new(cx, &pool, Vec::new(), false),
            saved: Saved {
                proposal: Store::new(cx, &pool.home, "proposal", action),
                current: Store::new(cx, &pool.home, "current", action),
                is_overdue: cx.bool_cell(&pool.home, "overdue", false),
                silence,
            },
            current: Store::new(cx, home, "current", action),
            timer: cx.timer(home, "silences"),
            rejudge_one: cx.b.declare(format!("rejudge_one_{}", home.owner), &[Ty::Bool], None),
            keys,
            pool,
        })
    }

    /// Gives a fallback the key of the action that it replaces.
    pub(super) fn address(&self, fallback: &mut Record, replaced: &Record) {
        fallback
            .leaves
            .extend(self.keys.iter().map(|(offset, _)| (*offset, replaced.leaves[offset])));
    }

    /// The row of the record's key, which is made if `goes`; 0 if there is none, or no room.
    pub(super) fn row_for<'p>(&self, cx: &mut Lowering<'p>, record: &Record, goes: Value) -> Value {
        let words: Vec<_> = self.keys.iter().map(|(offset, _)| record.leaves[offset][0]).collect();
        let found = self.by_key.find(cx, &words);
        let (result, exists) = (cx.b.local(found), cx.is_row(found));
        let is_new = cx.b.and_not(goes, exists);
        cx.when(is_new, |cx| {
            let row = self.pool.take(cx);
            let has_room = cx.is_row(row);
            cx.b.write(result, row);
            let enter = |cx: &mut Lowering<'p>| {
                self.keys
                    .iter()
                    .zip(&words)
                    .for_each(|(&(_, cell), &word)| cx.set_in(cell, row, word));
                [&self.by_key, &self.all].into_iter().for_each(|index| index.insert(cx, row));
                self.by_staleness.start_outside(cx, row);
            };
            cx.either(has_room, enter, |cx| {
                report::verdict(cx, Site::Capacity(self.pool.home.owner.to_string()), None)
            });
        });
        cx.b.read(result)
    }

    /// Keeps a proposal that has just gone out as `current`.
    pub(super) fn stand(
        &self,
        cx: &mut Lowering<'_>,
        standing: &Standing,
        row: Value,
        current: &Record,
    ) {
        self.save(cx, standing, row, current);
        if standing.silence.is_some() {
            self.by_staleness.join(cx, row);
            let [first, _] = self.by_staleness.first(cx);
            cx.arm(self.timer, first);
        }
    }

    /// Copies the cells of [`Standing`] into the row, with `current` as what is in force.
    fn save(&self, cx: &mut Lowering<'_>, standing: &Standing, row: Value, current: &Record) {
        let (proposal, is_overdue) = (standing.proposal.read(cx), cx.get(standing.is_overdue));
        let silence = match standing.silence {
            Some(timer) => cx.get(timer),
            None => cx.b.int(FOREVER),
        };
        cx.in_row(self.pool.rows, row, |cx| {
            self.saved.proposal.write(cx, &proposal);
            self.saved.current.write(cx, current);
            cx.set(self.saved.is_overdue, is_overdue);
            cx.set(self.saved.silence, silence);
        });
    }

    /// Replaces what is in force under the record's key, if anything is.
    pub(super) fn replace_in_force(&self, cx: &mut Lowering<'_>, record: &Record) {
        let row = self.row_for(cx, record, Value::FALSE);
        let stands = cx.is_row(row);
        cx.when(stands, |cx| {
            cx.in_row(self.pool.rows, row, |cx| self.saved.current.write(cx, record))
        });
    }

    pub(super) fn remove(&self, e: &mut Emitter<impl Sized>, row: Value) {
        [&self.by_key, &self.all].into_iter().for_each(|index| index.remove(e, row));
        self.by_staleness.leave(e, row);
        self.pool.free(e, row);
    }

    pub(super) fn each_in_force<'p>(
        &self,
        cx: &mut Lowering<'p>,
        body: impl FnOnce(&mut Lowering<'p>, Record),
    ) {
        self.all.each_match(cx, &[], |cx, row| {
            let current = cx.in_row(self.pool.rows, row, |cx| self.saved.current.read(cx));
            body(cx, current);
        });
    }

    /// If `is_touched`, unsettles the action for the key of the present slice.
    pub(super) fn unsettle_slice(
        &self,
        cx: &mut Lowering<'_>,
        standing: &Standing,
        slicing: SlicingId,
        is_touched: Value,
    ) {
        let Some(positions) = cx.program.key_positions(slicing, self.action) else {
            return standing.unsettle(cx, is_touched);
        };
        cx.when(is_touched, |cx| {
            let (key, is_bound) = cx.parts.slices.key_words(cx, slicing, &positions);
            cx.either(
                is_bound,
                |cx| self.unsettle_key(cx, standing, &key),
                |cx| standing.unsettle(cx, Value::TRUE),
            );
        });
    }

    /// There is room to note one key, so a second one unsettles the actions of all keys.
    fn unsettle_key(&self, cx: &mut Lowering<'_>, standing: &Standing, key: &[Value]) {
        let mut is_another = Value::FALSE;
        for (&cell, &word) in self.due_key.iter().zip(key) {
            let old = cx.get(cell);
            let differs = cx.b.not_equal(old, word);
            is_another = cx.b.or(is_another, differs);
            cx.set(cell, word);
        }
        let had_due = cx.get(self.has_due);
        let is_second = cx.b.and(had_due, is_another);
        standing.unsettle(cx, is_second);
        cx.set(self.has_due, Value::TRUE);
        cx.parts.actions.call_for_settling(cx);
    }

    /// Unsettles those that go stale in this deadline pass.
    pub(super) fn unsettle_stale(&self, cx: &mut Lowering<'_>, standing: &Standing) {
        let is_due = cx.is_due(&[self.timer]);
        cx.when(is_due, |cx| {
            cx.repeat(|cx| {
                let ([first, row], clock) = (self.by_staleness.first(cx), cx.clock());
                cx.arm(self.timer, first);
                let is_ahead = cx.b.less(clock, first);
                cx.stop_if(is_ahead);
                self.by_staleness.leave(cx, row);
                let key: Vec<_> = self.keys.iter().map(|key| cx.get_in(key.1, row)).collect();
                self.unsettle_key(cx, standing, &key);
            })
        });
    }

    /// The row of the one key that is unsettled, or 0.
    pub(super) fn take_due(&self, e: &mut Emitter<impl Sized>) -> Value {
        let (none, has_due) = (e.b.int(0), e.get(self.has_due));
        let row = e.b.local(none);
        e.when(has_due, |e| {
            let key: Vec<_> = self.due_key.iter().map(|&cell| e.get(cell)).collect();
            let found = self.by_key.find(e, &key);
            e.b.write(row, found);
            e.set(self.has_due, Value::FALSE);
        });
        e.b.read(row)
    }

    /// Judges each key's action again.
    pub(super) fn rejudge_each(&self, e: &mut Emitter<impl Sized>, is_forced: Value) {
        self.all.each_match(e, &[], |e, row| self.rejudge_row(e, row, is_forced));
    }

    pub(super) fn rejudge_row(&self, e: &mut Emitter<impl Sized>, row: Value, is_forced: Value) {
        let exists = e.is_row(row);
        e.when(exists, |e| _ = e.b.call(self.rejudge_row, &[row, is_forced]));
    }

    pub(super) fn define<'p>(&self, cx: &mut Lowering<'p>, standing: &Standing) {
        cx.function(self.rejudge_row, |cx, params| {
            let (row, is_forced) = (params[0], params[1]);
            let (proposal, current) = cx.in_row(self.pool.rows, row, |cx| {
                (self.saved.proposal.read(cx), self.saved.current.read(cx))
            });
            standing.proposal.write(cx, &proposal);
            self.current.write(cx, &current);
            let [is_overdue, silence] =
                [self.saved.is_overdue, self.saved.silence].map(|cell| cx.get_in(cell, row));
            cx.set(standing.is_overdue, is_overdue);
            standing.silence.into_iter().for_each(|timer| cx.set(timer, silence));
            cx.b.call(self.rejudge_one, &[is_forced]);

            let stands = cx.get(standing.is_active);
            let save = |cx: &mut Lowering<'p>| {
                let current = self.current.read(cx);
                self.save(cx, standing, row, &current);
            };
            cx.either(stands, save, |cx| self.remove(cx, row));
            cx.set(standing.is_active, Value::TRUE);
        });
    }

    pub(super) fn list(&self, inventory: &mut Inventory<'_>) {
        inventory.scratch.cells.extend(self.due_key.iter().chain([&self.has_due]));
    }
}

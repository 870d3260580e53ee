//! An action that is gated `for each` key stands once for each key, so that every robot of a fleet
//! is revoked for itself and gets its own fallback.
//!
//! The standing actions wait in a table, and each in turn takes the place of the single one.

use wai_ir::report::Site;
use wai_ir::{CellId, FunctionId, Ty, Value};
use wai_schema::EventId;

use super::standing::Standing;
use crate::Lowering;
use crate::container::{Index, Pool};
use crate::record::{Record, Store};
use crate::state::Home;
use crate::time::{FOREVER, NEVER};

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
    pub timer: CellId,
    /// Judges the one that has taken the single one's place.
    pub rejudge_one: FunctionId,
}

#[derive(Debug)]
struct Saved {
    proposal: Store,
    current: Store,
    is_overdue: CellId,
    silence: CellId,
}

impl Lowering<'_> {
    pub(super) fn allocate_keyed(&mut self, home: &Home, action: EventId) -> Option<Keyed> {
        let fields = Some(self.program.key_fields(action)).filter(|fields| !fields.is_empty())?;
        let (pool, slots) = (self.pool(home, CAPACITY), &self.program.schema[action].fields);
        let keys: Vec<_> = fields
            .iter()
            .map(|&index| slots[index as usize].offset)
            .map(|offset| (offset, self.int_cell(&pool.home, "key", 0)))
            .collect();
        Some(Keyed {
            by_key: self.index(&pool, keys.iter().map(|key| key.1).collect(), true),
            all: self.index(&pool, Vec::new(), false),
            saved: Saved {
                proposal: self.store_for(&pool.home, "proposal", action),
                current: self.store_for(&pool.home, "current", action),
                is_overdue: self.bool_cell(&pool.home, "overdue", false),
                silence: self.int_cell(&pool.home, "silence", NEVER),
            },
            current: self.store_for(home, "current", action),
            timer: self.timer(home, "silences"),
            rejudge_one: self.b.declare(format!("rejudge_one_{}", home.owner), &[Ty::Bool], None),
            keys,
            pool,
        })
    }

    /// Gives a fallback the key of the action that it replaces.
    pub(super) fn address(keyed: &Keyed, fallback: &mut Record, replaced: &Record) {
        fallback
            .leaves
            .extend(keyed.keys.iter().map(|(offset, _)| (*offset, replaced.leaves[offset])));
    }

    /// The row of the record's key, which is made if `goes`; 0 if there is none, or no room.
    pub(super) fn row_for(&mut self, keyed: &Keyed, record: &Record, goes: Value) -> Value {
        let words: Vec<_> = keyed.keys.iter().map(|(offset, _)| record.leaves[offset][0]).collect();
        let found = self.find(&keyed.by_key, &words);
        let (result, exists) = (self.b.local(found), self.is_row(found));
        let is_new = self.b.and_not(goes, exists);
        self.when(is_new, |this| {
            let row = this.take_row(&keyed.pool);
            let has_room = this.is_row(row);
            this.b.write(result, row);
            let enter = |this: &mut Self| {
                keyed
                    .keys
                    .iter()
                    .zip(&words)
                    .for_each(|(&(_, cell), &word)| this.set_in(cell, row, word));
                [&keyed.by_key, &keyed.all].into_iter().for_each(|index| this.insert(index, row));
            };
            this.either(has_room, enter, |this| {
                this.report(Site::Capacity(keyed.pool.home.owner.to_string()), None)
            });
        });
        self.b.read(result)
    }

    /// Puts the single standing action, with `current` in force, back in its row.
    pub(super) fn save_standing(
        &mut self,
        standing: &Standing,
        keyed: &Keyed,
        row: Value,
        current: &Record,
    ) {
        let (proposal, is_overdue) =
            (self.stored(&standing.proposal), self.get(standing.is_overdue));
        let silence = match standing.silence {
            Some(timer) => self.get(timer),
            None => self.b.int(FOREVER),
        };
        self.in_row(keyed.pool.rows, row, |this| {
            this.store(&keyed.saved.proposal, &proposal);
            this.store(&keyed.saved.current, current);
            this.set(keyed.saved.is_overdue, is_overdue);
            this.set(keyed.saved.silence, silence);
        });
        let (clock, first) = (self.clock(), self.get(keyed.timer));
        let first = self.earliest_after(clock, [first, silence]);
        self.arm(keyed.timer, first);
    }

    /// Replaces what is in force under the record's key, if anything is.
    pub(super) fn replace_in_force(&mut self, keyed: &Keyed, record: &Record) {
        let row = self.row_for(keyed, record, Value::FALSE);
        let stands = self.is_row(row);
        self.when(stands, |this| {
            this.in_row(keyed.pool.rows, row, |this| this.store(&keyed.saved.current, record))
        });
    }

    pub(super) fn drop_standing(&mut self, keyed: &Keyed, row: Value) {
        [&keyed.by_key, &keyed.all].into_iter().for_each(|index| self.remove(index, row));
        self.free_row(&keyed.pool, row);
    }

    pub(super) fn each_in_force(&mut self, keyed: &Keyed, body: impl FnOnce(&mut Self, Record)) {
        self.each_match(&keyed.all, &[], |this, row| {
            let current =
                this.in_row(keyed.pool.rows, row, |this| this.stored(&keyed.saved.current));
            body(this, current);
        });
    }

    /// Judges each key's action again.
    pub(super) fn rejudge_each(&mut self, standing: &Standing, keyed: &Keyed, is_forced: Value) {
        self.each_match(&keyed.all, &[], |this, row| {
            let (proposal, current) = this.in_row(keyed.pool.rows, row, |this| {
                (this.stored(&keyed.saved.proposal), this.stored(&keyed.saved.current))
            });
            this.store(&standing.proposal, &proposal);
            this.store(&keyed.current, &current);
            let [is_overdue, silence] =
                [keyed.saved.is_overdue, keyed.saved.silence].map(|cell| this.get_in(cell, row));
            this.set(standing.is_overdue, is_overdue);
            standing.silence.into_iter().for_each(|timer| this.set(timer, silence));
            this.b.call(keyed.rejudge_one, &[is_forced]);

            let stands = this.get(standing.is_active);
            let save = |this: &mut Self| {
                let current = this.stored(&keyed.current);
                this.save_standing(standing, keyed, row, &current);
            };
            this.either(stands, save, |this| this.drop_standing(keyed, row));
            this.set(standing.is_active, Value::TRUE);
        });
    }
}

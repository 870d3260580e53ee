//! Hands out the rows of a table, freed ones first, so that memory follows the live entries.

use wai_ir::{Binary, CellId, Value};

use crate::Lowering;
use crate::state::{Home, Rows};

#[derive(Clone, Debug)]
pub(crate) struct Pool {
    /// Allocate the cells of a row here. A row that is taken holds what it last held.
    pub home: Home,
    pub rows: Rows,
    /// The highest row that was ever taken.
    used: CellId,
    free: CellId,
    /// Links the free rows, and is at its owner's disposal while a row is taken.
    pub link: CellId,
}

impl Lowering<'_> {
    pub fn pool(&mut self, owner: &Home, capacity: u32) -> Pool {
        let (home, rows) = self.table(owner, u64::from(capacity) + 1);
        let [used, free] = ["used", "free"].map(|name| self.int_cell(owner, name, 0));
        Pool { link: self.int_cell(&home, "link", 0), home, rows, used, free }
    }

    /// A row, or 0 at capacity.
    pub fn take_row(&mut self, pool: &Pool) -> Value {
        let free = self.get(pool.free);
        let (row, has_free) = (self.b.local(free), self.is_row(free));
        let reuse = |this: &mut Self| {
            let next = this.get_in(pool.link, free);
            this.set(pool.free, next);
        };
        self.either(has_free, reuse, |this| {
            let used = this.get(pool.used);
            let next = this.b.with(Binary::Add, used, 1);
            let has_room = this.b.with(Binary::Less, next, pool.rows.count as i64);
            this.when(has_room, |this| {
                this.set(pool.used, next);
                this.b.write(row, next);
            });
        });
        self.b.read(row)
    }

    pub fn free_row(&mut self, pool: &Pool, row: Value) {
        let free = self.get(pool.free);
        self.set_in(pool.link, row, free);
        self.set(pool.free, row);
    }

    pub fn is_row(&mut self, row: Value) -> Value {
        self.b.with(Binary::NotEqual, row, 0)
    }

    /// Visits a linked list of rows. The body may unlink or free the row that it is given.
    pub fn each_linked(&mut self, first: Value, link: CellId, body: impl FnOnce(&mut Self, Value)) {
        let cursor = self.b.local(first);
        self.repeat(|this| {
            let row = this.b.read(cursor);
            let exists = this.is_row(row);
            this.stop_unless(exists);
            let next = this.get_in(link, row);
            this.b.write(cursor, next);
            body(this, row);
        });
    }
}

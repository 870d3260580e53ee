//! Hands out the rows of a table, freed ones first, so that memory follows the live entries.

use wai_ir::{Binary, CellId, Value};

use crate::{Emitter, Home, Rows};

#[derive(Clone, Debug)]
pub struct Pool {
    /// Allocate the cells of a row here. A row that is taken holds what it last held.
    pub home: Home,
    pub rows: Rows,
    /// The highest row that was ever taken.
    used: CellId,
    free: CellId,
    /// Links the free rows, and is at its owner's disposal while a row is taken.
    pub link: CellId,
}

impl Pool {
    pub fn new(e: &mut Emitter<impl Sized>, owner: &Home, capacity: u32) -> Pool {
        let (home, rows) = e.table(owner, u64::from(capacity) + 1);
        let [used, free] = ["used", "free"].map(|name| e.int_cell(owner, name, 0));
        Pool { link: e.int_cell(&home, "link", 0), home, rows, used, free }
    }

    /// A row, or 0 at capacity.
    pub fn take<C>(&self, e: &mut Emitter<C>) -> Value {
        let free = e.get(self.free);
        let (row, has_free) = (e.b.local(free), e.is_row(free));
        let reuse = |e: &mut Emitter<C>| {
            let next = e.get_in(self.link, free);
            e.set(self.free, next);
        };
        e.either(has_free, reuse, |e| {
            let used = e.get(self.used);
            let next = e.b.with(Binary::Add, used, 1);
            let has_room = e.b.with(Binary::Less, next, self.rows.count as i64);
            e.when(has_room, |e| {
                e.set(self.used, next);
                e.b.write(row, next);
            });
        });
        e.b.read(row)
    }

    pub fn free(&self, e: &mut Emitter<impl Sized>, row: Value) {
        let free = e.get(self.free);
        e.set_in(self.link, row, free);
        e.set(self.free, row);
    }
}

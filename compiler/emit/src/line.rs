//! A pool's rows in the order of a key, for keys that mostly come in that order.

use wai_ir::{CellId, Value};

use crate::{Emitter, FOREVER, Pool};

/// A ring through row 0. A row that is not in it points to itself.
#[derive(Clone, Debug)]
pub struct Line {
    key: CellId,
    before: CellId,
    after: CellId,
}

impl Line {
    pub fn new(e: &mut Emitter<impl Sized>, pool: &Pool, key: CellId) -> Line {
        let [before, after] = ["before", "after"].map(|name| e.int_cell(&pool.home, name, 0));
        Line { key, before, after }
    }

    /// Prepares a row that has just been taken from the pool.
    pub fn start_outside(&self, e: &mut Emitter<impl Sized>, row: Value) {
        self.link(e, row, row);
    }

    /// Moves the row to where its key belongs, which is looked for from the end.
    pub fn join(&self, e: &mut Emitter<impl Sized>, row: Value) {
        self.leave(e, row);
        let (none, key) = (e.b.int(0), e.get_in(self.key, row));
        let last = e.get_in(self.before, none);
        let cursor = e.b.local(last);
        e.repeat(|e| {
            let other = e.b.read(cursor);
            let (exists, its_key) = (e.is_row(other), e.get_in(self.key, other));
            let is_later = e.b.less(key, its_key);
            let goes_on = e.b.and(exists, is_later);
            e.stop_unless(goes_on);
            let earlier = e.get_in(self.before, other);
            e.b.write(cursor, earlier);
        });
        let before = e.b.read(cursor);
        let after = e.get_in(self.after, before);
        self.link(e, before, row);
        self.link(e, row, after);
    }

    pub fn leave(&self, e: &mut Emitter<impl Sized>, row: Value) {
        let [before, after] = [self.before, self.after].map(|cell| e.get_in(cell, row));
        self.link(e, before, after);
        self.link(e, row, row);
    }

    /// The least key, or `FOREVER`, and its row.
    pub fn first(&self, e: &mut Emitter<impl Sized>) -> [Value; 2] {
        let [none, forever] = [0, FOREVER].map(|int| e.b.int(int));
        let row = e.get_in(self.after, none);
        let (exists, key) = (e.is_row(row), e.get_in(self.key, row));
        [e.b.select(exists, key, forever), row]
    }

    fn link(&self, e: &mut Emitter<impl Sized>, first: Value, second: Value) {
        e.set_in(self.after, first, second);
        e.set_in(self.before, second, first);
    }
}

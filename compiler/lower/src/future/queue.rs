//! Open obligations in the order of their opening, with a cursor for each lane.

use wai_emit::{Emitter, FOREVER, Home};
use wai_ir::{Address, Binary, CellId, Value, Width};

use super::{LANES, Opened, Ring};

/// An entry is three words, and then a byte for each lane.
const IS_OPEN: u32 = 24;
const ENTRY_BYTES: u32 = 32;

#[derive(Clone, Copy)]
pub(super) struct Obligation {
    /// The count of steps or the clock from which its bound is measured.
    pub key: Value,
    pub opened: Opened,
    pub is_open: [Value; 2],
}

#[derive(Debug)]
pub(super) struct Queue {
    ring: Ring,
    pub tail: CellId,
    /// The position of the oldest obligation that is open in each lane. This and the next two are
    /// `FOREVER` if there is none.
    heads: [CellId; 2],
    /// Its key, and that of the newest.
    pub oldest: [CellId; 2],
    pub newest: [CellId; 2],
}

impl Queue {
    pub(super) fn new(e: &mut Emitter<impl Sized>, home: &Home, capacity: i64) -> Queue {
        let [heads, oldest, newest] =
            ["head", "oldest", "newest"].map(|name| LANES.map(|_| e.int_cell(home, name, FOREVER)));
        let ring = Ring::new(e, home, "obligations", capacity, ENTRY_BYTES);
        Queue { ring, tail: e.int_cell(home, "tail", 0), heads, oldest, newest }
    }

    pub(super) fn is_full(&self, e: &mut Emitter<impl Sized>) -> Value {
        let (head, tail) = (self.head(e), e.get(self.tail));
        let last_to_fit = e.b.with(Binary::Subtract, tail, self.ring.capacity);
        e.b.less_equal(head, last_to_fit)
    }

    pub(super) fn enqueue(&self, e: &mut Emitter<impl Sized>, obligation: Obligation) {
        let (Obligation { key, opened, is_open }, tail) = (obligation, e.get(self.tail));
        let (entry, forever) = (self.ring.slot(e, tail), e.b.int(FOREVER));
        e.store_words(entry, &[key, opened[0], opened[1]]);
        store_lanes(e, entry, is_open);
        e.increment(e.place(self.tail));
        for lane in LANES {
            for (cell, value) in [(self.heads[lane], tail), (self.oldest[lane], key)] {
                let value = e.b.select(is_open[lane], value, forever);
                e.update(e.place(cell), Binary::Min, value);
            }
            e.set_if(is_open[lane], self.newest[lane], key);
        }
    }

    /// Hands a lane's obligations to `take` for as long as their keys are `due`. It says which of
    /// their lanes stay open, and this one must not.
    pub(super) fn drain<C>(
        &self,
        e: &mut Emitter<C>,
        lane: usize,
        due: impl Fn(&mut Emitter<C>, Value) -> Value,
        take: impl FnOnce(&mut Emitter<C>, Obligation) -> [Value; 2],
    ) {
        let (oldest, is_empty) = (e.get(self.oldest[lane]), is_vacant(e, self.oldest[lane]));
        let is_due = due(e, oldest);
        let has_work = e.b.and_not(is_due, is_empty);
        e.when(has_work, |e| {
            let (head, tail) = (e.get(self.heads[lane]), e.get(self.tail));
            let cursor = e.b.local(head);
            e.repeat(|e| {
                let position = e.b.read(cursor);
                let is_over = e.b.equal(position, tail);
                e.when(is_over, |e| {
                    for cells in [self.heads, self.oldest, self.newest] {
                        e.set_int(cells[lane], FOREVER);
                    }
                    e.stop_if(Value::TRUE);
                });
                let entry = self.ring.slot(e, position);
                let obligation = obligation_at(e, entry);
                e.when(obligation.is_open[lane], |e| {
                    let is_due = due(e, obligation.key);
                    let waits = e.b.not(is_due);
                    e.when(waits, |e| {
                        e.set(self.heads[lane], position);
                        e.set(self.oldest[lane], obligation.key);
                        e.stop_if(Value::TRUE);
                    });
                    let is_open = take(e, obligation);
                    store_lanes(e, entry, is_open);
                });
                e.increment(cursor);
            });
        });
    }

    pub(super) fn each_queued<C>(
        &self,
        e: &mut Emitter<C>,
        visit: impl FnOnce(&mut Emitter<C>, Obligation),
    ) {
        let (head, tail) = (self.head(e), e.get(self.tail));
        e.each_position(head, tail, |e, position| {
            let entry = self.ring.slot(e, position);
            let obligation = obligation_at(e, entry);
            let is_open = e.b.any(obligation.is_open);
            e.when(is_open, |e| visit(e, obligation));
        });
    }

    fn head(&self, e: &mut Emitter<impl Sized>) -> Value {
        let [a, b] = self.heads.map(|cell| e.get(cell));
        e.b.min(a, b)
    }
}

pub(super) fn is_vacant(e: &mut Emitter<impl Sized>, cell: CellId) -> Value {
    let value = e.get(cell);
    e.b.with(Binary::Equal, value, FOREVER)
}

fn obligation_at(e: &mut Emitter<impl Sized>, entry: Address) -> Obligation {
    let [key, clock, step] = e.load_words(entry);
    let is_open = LANES.map(|lane| e.b.load(entry.plus(IS_OPEN + lane as u32), Width::Bool));
    Obligation { key, opened: [clock, step], is_open }
}

fn store_lanes(e: &mut Emitter<impl Sized>, entry: Address, is_open: [Value; 2]) {
    for lane in LANES {
        e.b.store(entry.plus(IS_OPEN + lane as u32), Width::Bool, is_open[lane]);
    }
}

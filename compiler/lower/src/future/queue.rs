//! Open obligations in the order of their opening, with a cursor for each lane.

use wai_ir::{Address, Binary, CellId, Value, Width};

use super::{LANES, Opened, Ring};
use crate::Lowering;
use crate::state::Home;
use crate::time::FOREVER;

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

impl Lowering<'_> {
    pub(super) fn queue(&mut self, home: &Home, capacity: i64) -> Queue {
        let [heads, oldest, newest] = ["head", "oldest", "newest"]
            .map(|name| LANES.map(|_| self.int_cell(home, name, FOREVER)));
        let ring = self.ring(home, "obligations", capacity, ENTRY_BYTES);
        Queue { ring, tail: self.int_cell(home, "tail", 0), heads, oldest, newest }
    }

    pub(super) fn is_vacant(&mut self, cell: CellId) -> Value {
        let value = self.get(cell);
        self.b.with(Binary::Equal, value, FOREVER)
    }

    pub(super) fn is_full(&mut self, queue: &Queue) -> Value {
        let (head, tail) = (self.head(queue), self.get(queue.tail));
        let last_to_fit = self.b.with(Binary::Subtract, tail, queue.ring.capacity);
        self.b.less_equal(head, last_to_fit)
    }

    pub(super) fn enqueue(&mut self, queue: &Queue, obligation: Obligation) {
        let (Obligation { key, opened, is_open }, tail) = (obligation, self.get(queue.tail));
        let (entry, forever) = (self.slot(queue.ring, tail), self.b.int(FOREVER));
        self.store_words(entry, &[key, opened[0], opened[1]]);
        self.store_lanes(entry, is_open);
        self.increment(self.place(queue.tail));
        for lane in LANES {
            for (cell, value) in [(queue.heads[lane], tail), (queue.oldest[lane], key)] {
                let value = self.b.select(is_open[lane], value, forever);
                self.update(self.place(cell), Binary::Min, value);
            }
            self.set_if(is_open[lane], queue.newest[lane], key);
        }
    }

    /// Hands a lane's obligations to `take` for as long as their keys are `due`. It says which of
    /// their lanes stay open, and this one must not.
    pub(super) fn drain(
        &mut self,
        queue: &Queue,
        lane: usize,
        due: impl Fn(&mut Self, Value) -> Value,
        take: impl FnOnce(&mut Self, Obligation) -> [Value; 2],
    ) {
        let (oldest, is_empty) = (self.get(queue.oldest[lane]), self.is_vacant(queue.oldest[lane]));
        let is_due = due(self, oldest);
        let has_work = self.b.and_not(is_due, is_empty);
        self.when(has_work, |this| {
            let (head, tail) = (this.get(queue.heads[lane]), this.get(queue.tail));
            let cursor = this.b.local(head);
            this.repeat(|this| {
                let position = this.b.read(cursor);
                let is_over = this.b.equal(position, tail);
                this.when(is_over, |this| {
                    for cells in [queue.heads, queue.oldest, queue.newest] {
                        this.set_int(cells[lane], FOREVER);
                    }
                    this.stop_if(Value::TRUE);
                });
                let entry = this.slot(queue.ring, position);
                let obligation = this.obligation_at(entry);
                this.when(obligation.is_open[lane], |this| {
                    let is_due = due(this, obligation.key);
                    let waits = this.b.not(is_due);
                    this.when(waits, |this| {
                        this.set(queue.heads[lane], position);
                        this.set(queue.oldest[lane], obligation.key);
                        this.stop_if(Value::TRUE);
                    });
                    let is_open = take(this, obligation);
                    this.store_lanes(entry, is_open);
                });
                this.increment(cursor);
            });
        });
    }

    pub(super) fn each_queued(&mut self, queue: &Queue, visit: impl FnOnce(&mut Self, Obligation)) {
        let (head, tail) = (self.head(queue), self.get(queue.tail));
        self.each_position(head, tail, |this, position| {
            let entry = this.slot(queue.ring, position);
            let obligation = this.obligation_at(entry);
            let is_open = this.b.any(obligation.is_open);
            this.when(is_open, |this| visit(this, obligation));
        });
    }

    fn head(&mut self, queue: &Queue) -> Value {
        let [a, b] = queue.heads.map(|cell| self.get(cell));
        self.b.min(a, b)
    }

    fn obligation_at(&mut self, entry: Address) -> Obligation {
        let [key, clock, step] = self.load_words(entry);
        let is_open = LANES.map(|lane| self.b.load(entry.plus(IS_OPEN + lane as u32), Width::Bool));
        Obligation { key, opened: [clock, step], is_open }
    }

    fn store_lanes(&mut self, entry: Address, is_open: [Value; 2]) {
        for lane in LANES {
            self.b.store(entry.plus(IS_OPEN + lane as u32), Width::Bool, is_open[lane]);
        }
    }
}

//! A binary heap of a pool's rows, least key first, in which any row can be moved or removed.

use wai_ir::{Address, Binary, CellId, FunctionId, Memory, RegionId, Ty, Value, Width};

use super::Pool;
use crate::Lowering;
use crate::state::Home;
use crate::time::FOREVER;

/// A key and a row.
const ENTRY_BYTES: i64 = 16;

#[derive(Clone, Debug)]
pub(crate) struct Heap {
    /// Positions count from 1.
    entries: RegionId,
    len: CellId,
    /// Each row's position, or 0.
    position: CellId,
    /// Takes a row and its key, which is `FOREVER` to take it out.
    schedule: FunctionId,
}

impl Lowering<'_> {
    /// Call this outside any function.
    pub fn heap(&mut self, pool: &Pool) -> Heap {
        let owner = Home::new(&pool.home.owner, None);
        let heap = Heap {
            entries: self.b.region(
                &owner.owner,
                "heap",
                (pool.rows.count + 1) * ENTRY_BYTES as u64,
            ),
            len: self.int_cell(&owner, "heap_len", 0),
            position: self.int_cell(&pool.home, "heap_position", 0),
            schedule: self.b.declare(
                format!("schedule_{}", owner.owner),
                &[Ty::Int, Ty::Int],
                None,
            ),
        };
        self.function(heap.schedule, |this, params| this.move_in_heap(&heap, params[0], params[1]));
        heap
    }

    /// Gives the row a key. `FOREVER` takes it out.
    pub fn schedule(&mut self, heap: &Heap, row: Value, key: Value) {
        self.b.call(heap.schedule, &[row, key]);
    }

    /// The row's key, or `FOREVER`.
    pub fn scheduled(&mut self, heap: &Heap, row: Value) -> Value {
        let position = self.get_in(heap.position, row);
        let ([key, _], is_in, forever) =
            (self.heap_entry(heap, position), self.is_row(position), self.b.int(FOREVER));
        self.b.select(is_in, key, forever)
    }

    /// The least key, or `FOREVER`, and its row.
    pub fn heap_top(&mut self, heap: &Heap) -> [Value; 2] {
        let (len, [top, forever]) = (self.get(heap.len), [1, FOREVER].map(|int| self.b.int(int)));
        let ([key, row], has_any) = (self.heap_entry(heap, top), self.is_row(len));
        [self.b.select(has_any, key, forever), row]
    }

    fn move_in_heap(&mut self, heap: &Heap, row: Value, key: Value) {
        let (position, len) = (self.get_in(heap.position, row), self.get(heap.len));
        let (is_in, leaves) = (self.is_row(position), self.b.with(Binary::Equal, key, FOREVER));
        let (hole, entry) = (self.b.local(position), [key, row].map(|value| self.b.local(value)));
        let remove = |this: &mut Self| {
            let is_absent = this.b.not(is_in);
            this.return_if(is_absent);
            let (none, last) = (this.b.int(0), this.heap_entry(heap, len));
            let (shorter, was_last) =
                (this.b.with(Binary::Subtract, len, 1), this.b.equal(position, len));
            this.set_in(heap.position, row, none);
            this.set(heap.len, shorter);
            this.return_if(was_last);
            entry.into_iter().zip(last).for_each(|(local, value)| this.b.write(local, value));
        };
        self.either(leaves, remove, |this| {
            let longer = this.b.with(Binary::Add, len, 1);
            let (position, len) =
                (this.b.select(is_in, position, longer), this.b.select(is_in, len, longer));
            this.b.write(hole, position);
            this.set(heap.len, len);
        });

        let (entry, len) = (entry.map(|local| self.b.read(local)), self.get(heap.len));
        self.repeat(|this| {
            let at = this.b.read(hole);
            let parent = this.b.with(Binary::ShiftRight, at, 1);
            let (above, has_parent) = (this.heap_entry(heap, parent), this.is_row(parent));
            let is_earlier = this.b.less(entry[0], above[0]);
            let rises = this.b.and(has_parent, is_earlier);
            this.stop_unless(rises);
            this.put_in_heap(heap, at, above);
            this.b.write(hole, parent);
        });
        self.repeat(|this| {
            let at = this.b.read(hole);
            let left = this.b.add(at, at);
            let has_child = this.b.less_equal(left, len);
            this.stop_unless(has_child);
            let next = this.b.with(Binary::Add, left, 1);
            let right = this.b.min(next, len);
            let [left_key, right_key] = [left, right].map(|child| this.heap_entry(heap, child)[0]);
            let goes_right = this.b.less(right_key, left_key);
            let child = this.b.select(goes_right, right, left);
            let below = this.heap_entry(heap, child);
            let sinks = this.b.less(below[0], entry[0]);
            this.stop_unless(sinks);
            this.put_in_heap(heap, at, below);
            this.b.write(hole, child);
        });
        let at = self.b.read(hole);
        self.put_in_heap(heap, at, entry);
    }

    fn heap_entry(&mut self, heap: &Heap, position: Value) -> [Value; 2] {
        let address = self.heap_address(heap, position);
        [0, 8].map(|offset| self.b.load(address.plus(offset), Width::I64))
    }

    fn put_in_heap(&mut self, heap: &Heap, position: Value, [key, row]: [Value; 2]) {
        let address = self.heap_address(heap, position);
        self.b.store(address, Width::I64, key);
        self.b.store(address.plus(8), Width::I64, row);
        self.set_in(heap.position, row, position);
    }

    fn heap_address(&mut self, heap: &Heap, position: Value) -> Address {
        Address {
            memory: Memory::Region(heap.entries),
            base: self.b.with(Binary::Multiply, position, ENTRY_BYTES),
            offset: 0,
        }
    }
}

//! A binary heap of a pool's rows, least key first, in which any row can be moved or removed.

use wai_ir::{Address, Binary, CellId, FunctionId, Memory, RegionId, Ty, Value, Width};

use crate::{Emitter, FOREVER, Home, Pool};

/// A key and a row.
const ENTRY_BYTES: i64 = 16;

#[derive(Clone, Debug)]
pub struct Heap {
    /// Positions count from 1.
    entries: RegionId,
    len: CellId,
    /// Each row's position, or 0.
    position: CellId,
    /// Takes a row and its key, which is `FOREVER` to take it out.
    schedule: FunctionId,
}

impl Heap {
    /// Call this outside any function.
    pub fn new(e: &mut Emitter<impl Sized>, pool: &Pool) -> Heap {
        let owner = Home::new(&pool.home.owner);
        let heap = Heap {
            entries: e.b.region(&owner.owner, "heap", (pool.rows.count + 1) * ENTRY_BYTES as u64),
            len: e.int_cell(&owner, "heap_len", 0),
            position: e.int_cell(&pool.home, "heap_position", 0),
            schedule: e.b.declare(format!("schedule_{}", owner.owner), &[Ty::Int, Ty::Int], None),
        };
        e.function(heap.schedule, |e, params| heap.move_row(e, params[0], params[1]));
        heap
    }

    /// Gives the row a key. `FOREVER` takes it out.
    pub fn schedule(&self, e: &mut Emitter<impl Sized>, row: Value, key: Value) {
        e.b.call(self.schedule, &[row, key]);
    }

    /// The row's key, or `FOREVER`.
    pub fn scheduled(&self, e: &mut Emitter<impl Sized>, row: Value) -> Value {
        let position = e.get_in(self.position, row);
        let ([key, _], is_in, forever) =
            (self.entry(e, position), e.is_row(position), e.b.int(FOREVER));
        e.b.select(is_in, key, forever)
    }

    /// The least key, or `FOREVER`, and its row.
    pub fn top(&self, e: &mut Emitter<impl Sized>) -> [Value; 2] {
        let (len, [top, forever]) = (e.get(self.len), [1, FOREVER].map(|int| e.b.int(int)));
        let ([key, row], has_any) = (self.entry(e, top), e.is_row(len));
        [e.b.select(has_any, key, forever), row]
    }

    fn move_row<C>(&self, e: &mut Emitter<C>, row: Value, key: Value) {
        let (position, len) = (e.get_in(self.position, row), e.get(self.len));
        let (is_in, leaves) = (e.is_row(position), e.b.with(Binary::Equal, key, FOREVER));
        let (hole, entry) = (e.b.local(position), [key, row].map(|value| e.b.local(value)));
        let remove = |e: &mut Emitter<C>| {
            let is_absent = e.b.not(is_in);
            e.return_if(is_absent);
            let (none, last) = (e.b.int(0), self.entry(e, len));
            let (shorter, was_last) =
                (e.b.with(Binary::Subtract, len, 1), e.b.equal(position, len));
            e.set_in(self.position, row, none);
            e.set(self.len, shorter);
            e.return_if(was_last);
            entry.into_iter().zip(last).for_each(|(local, value)| e.b.write(local, value));
        };
        e.either(leaves, remove, |e| {
            let longer = e.b.with(Binary::Add, len, 1);
            let (position, len) =
                (e.b.select(is_in, position, longer), e.b.select(is_in, len, longer));
            e.b.write(hole, position);
            e.set(self.len, len);
        });

        let (entry, len) = (entry.map(|local| e.b.read(local)), e.get(self.len));
        e.repeat(|e| {
            let at = e.b.read(hole);
            let parent = e.b.with(Binary::ShiftRight, at, 1);
            let (above, has_parent) = (self.entry(e, parent), e.is_row(parent));
            let is_earlier = e.b.less(entry[0], above[0]);
            let rises = e.b.and(has_parent, is_earlier);
            e.stop_unless(rises);
            self.put(e, at, above);
            e.b.write(hole, parent);
        });
        e.repeat(|e| {
            let at = e.b.read(hole);
            let left = e.b.add(at, at);
            let has_child = e.b.less_equal(left, len);
            e.stop_unless(has_child);
            let next = e.b.with(Binary::Add, left, 1);
            let right = e.b.min(next, len);
            let [left_key, right_key] = [left, right].map(|child| self.entry(e, child)[0]);
            let goes_right = e.b.less(right_key, left_key);
            let child = e.b.select(goes_right, right, left);
            let below = self.entry(e, child);
            let sinks = e.b.less(below[0], entry[0]);
            e.stop_unless(sinks);
            self.put(e, at, below);
            e.b.write(hole, child);
        });
        let at = e.b.read(hole);
        self.put(e, at, entry);
    }

    fn entry(&self, e: &mut Emitter<impl Sized>, position: Value) -> [Value; 2] {
        let address = self.address(e, position);
        [0, 8].map(|offset| e.b.load(address.plus(offset), Width::I64))
    }

    fn put(&self, e: &mut Emitter<impl Sized>, position: Value, [key, row]: [Value; 2]) {
        let address = self.address(e, position);
        e.b.store(address, Width::I64, key);
        e.b.store(address.plus(8), Width::I64, row);
        e.set_in(self.position, row, position);
    }

    fn address(&self, e: &mut Emitter<impl Sized>, position: Value) -> Address {
        Address {
            memory: Memory::Region(self.entries),
            base: e.b.with(Binary::Multiply, position, ENTRY_BYTES),
            offset: 0,
        }
    }
}

//! A place in the state that holds one record.

use std::collections::BTreeMap;

use wai_ir::report::Site;
use wai_ir::{Binary, CellId, State, Value};
use wai_schema::{Event, EventId, Kind, MAX_RECORD_BYTES, Shape, Slot, encoding};

use super::leaf::{Leaf, Record, Tail, leaf_from, leaves_of, pieces};
use crate::Lowering;
use crate::live::{Claim, Claims, Loss, Structure};
use crate::state::{Buffer, Home};

/// Elements of each array that can be kept, unless the event says `capacity`.
const DEFAULT_CAPACITY: u32 = 1 << 16;
/// The same for each slice.
const DEFAULT_SLICE_CAPACITY: u32 = 64;
/// What an array inside an array's element is taken to hold.
const NESTED_ELEMENTS: u64 = 16;

#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub event: EventId,
    cells: BTreeMap<u32, Vec<CellId>>,
    pub buffer: Buffer,
    /// The size of the record in the buffer; 0 if it did not fit, so that its arrays are unknown.
    bytes: CellId,
}

impl Store {
    pub fn claim_as_scratch(&self, claims: &mut Claims<'_>) {
        claims.scratch.cells.extend(self.cells.values().flatten().chain([&self.bytes]));
        claims.scratch.regions.push(self.buffer.region);
    }
}

/// The size of a record of the event with that many elements in each array.
pub fn record_bytes(event: &Event, elements: u32) -> u64 {
    event.blank.len() as u64 + tail_bytes(&event.fields, elements.into())
}

fn tail_bytes(slots: &[Slot], elements: u64) -> u64 {
    let arrays = leaves_of(slots).into_iter().map(|slot| {
        let Shape::Array(array) = &slot.shape else { return 0 };
        let each = u64::from(array.stride)
            + tail_bytes(std::slice::from_ref(&array.element), NESTED_ELEMENTS);
        (array.fixed_len.map_or(elements, u64::from) * each)
            .next_multiple_of(8)
            .min(MAX_RECORD_BYTES.into())
    });
    arrays.sum()
}

impl Lowering<'_> {
    /// It starts with the fields' defaults.
    pub fn store_for(&mut self, home: &Home, name: &'static str, event: EventId) -> Store {
        let declared = &self.program.schema[event];
        let cells = leaves_of(&declared.fields).into_iter().map(|slot| {
            let default = Self::default_of(slot);
            let cells = pieces(slot).iter().enumerate().map(|(index, &(_, width, unknown))| {
                self.cell(home, name, width.ty(), default.map_or(unknown, |bits| bits[index]))
            });
            (slot.offset, cells.collect())
        });
        let cells = cells.collect();
        Store {
            event,
            cells,
            buffer: self.buffer_for(home, name, event),
            bytes: self.int_cell(home, "bytes", 0),
        }
    }

    /// Room for a whole record of the event.
    pub fn buffer_for(&mut self, home: &Home, name: &'static str, event: EventId) -> Buffer {
        let default =
            if self.rows_of(home).is_some() { DEFAULT_SLICE_CAPACITY } else { DEFAULT_CAPACITY };
        let (declared, capacity) =
            (&self.program.schema[event], self.program.behaviour(event).capacity);
        self.buffer(home, name, record_bytes(declared, capacity.unwrap_or(default)))
    }

    /// Room for a record while it is being built.
    pub fn work_area(&mut self, name: &'static str, event: EventId) -> Buffer {
        let buffer =
            self.buffer_for(&Home::new(&self.program.schema[event].name, None), name, event);
        self.work_areas.push(buffer.region);
        buffer
    }

    fn default_of(slot: &Slot) -> Option<[u64; 2]> {
        let Shape::Scalar(scalar) = &slot.shape else { return None };
        let bits = Self::bits_of(scalar, scalar.default.as_ref()?);
        let byte = if bits[0] == 1 { encoding::TRUE } else { encoding::FALSE };
        (bits != [0; 2]).then_some(if scalar.kind == Kind::Bool { [byte.into(); 2] } else { bits })
    }

    pub fn stored_leaf(&mut self, store: &Store, slot: &Slot) -> Leaf {
        leaf_from(slot, |index, _| self.get(store.cells[&slot.offset][index]))
    }

    pub fn stored_tail(&mut self, store: &Store) -> Tail {
        Tail { start: self.start_of(store.buffer), bytes: self.get(store.bytes) }
    }

    /// Its arrays are good until the store is written again.
    pub fn stored(&mut self, store: &Store) -> Record {
        let slots = leaves_of(&self.program.schema[store.event].fields).into_iter();
        let leaves = slots.map(|slot| (slot.offset, self.stored_leaf(store, slot))).collect();
        Record { leaves, tail: self.stored_tail(store) }
    }

    pub fn store(&mut self, store: &Store, record: &Record) {
        for (offset, cells) in &store.cells {
            cells
                .iter()
                .zip(record.leaves[offset])
                .for_each(|(&cell, value)| self.set(cell, value));
        }
        if self.program.schema[store.event].has_tail {
            let tail = self.copy_tail(store.event, store.buffer, record.tail);
            self.set(store.bytes, tail.bytes);
        }
    }

    /// Copies a record's arrays into a buffer. If they do not fit they are unknown there, and the
    /// gate says so.
    pub fn copy_tail(&mut self, event: EventId, buffer: Buffer, tail: Tail) -> Tail {
        let (start, zero) = (self.start_of(buffer), self.b.int(0));
        let fits = self.b.with(Binary::LessEqual, tail.bytes, buffer.bytes as i64);
        let bytes = self.b.select(fits, tail.bytes, zero);
        self.if_live(State::Region(buffer.region), |this| {
            this.b.copy(start, tail.start, bytes);
            let overflows = this.b.not(fits);
            this.report_overflow(event, overflows);
        });
        Tail { start, bytes }
    }

    pub fn report_overflow(&mut self, event: EventId, overflows: Value) {
        let name = &self.program.schema[event].name;
        self.rarely(overflows, |this| this.report(Site::Capacity(name.clone()), None));
    }

    /// A record whose fields are all unknown, with the store's own buffer as its empty tail.
    pub fn blank(&mut self, store: &Store) -> Record {
        let slots = leaves_of(&self.program.schema[store.event].fields).into_iter();
        let leaves = slots.map(|slot| (slot.offset, self.unknown_leaf(slot))).collect();
        Record { leaves, tail: Tail { start: self.start_of(store.buffer), bytes: self.b.int(0) } }
    }

    /// Each field is a piece, since other rules keep other fields.
    pub fn claim_store(&self, claims: &mut Claims<'_>, store: &Store, role: impl Structure) {
        let (prints, loss) = (&claims.prints, Loss::UnknownAfter(self.arrival_key(store.event)));
        let key = prints.of((prints.layout(store.event), role));
        for slot in leaves_of(&self.program.schema[store.event].fields) {
            let cells = store.cells[&slot.offset].iter().copied();
            let unknown = cells.clone().zip(pieces(slot).iter().map(|piece| piece.2)).collect();
            let claim = Claim::new(prints.of((key, slot.offset)), cells);
            claims.all.push(Claim { loss, unknown, ..claim });
        }
        let regions = vec![store.buffer.region];
        claims.all.push(Claim { regions, loss, ..Claim::new(key, [store.bytes]) });
    }
}

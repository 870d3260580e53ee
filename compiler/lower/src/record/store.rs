//! A place in the state that holds one record.

use std::collections::BTreeMap;

use wai_analysis::compare::Structure;
use wai_emit::{Buffer, Emitter, Home};
use wai_ir::report::Site;
use wai_ir::{Binary, CellId, CellRole, State, Value};
use wai_schema::{Event, EventId, Kind, MAX_PACKED_LEN, MAX_RECORD_BYTES, Shape, Slot, encoding};

use super::leaf::{Leaf, Record, Tail, leaf_from, leaves_of, pieces};
use crate::live::{Inventory, Loss, StateGroup, pieces};
use crate::record::leaf;
use crate::{Lowering, report};

/// Elements of each array that can be kept, unless the event says `capacity`.
const DEFAULT_CAPACITY: u32 = 1 << 16;
/// The same for each slice.
const DEFAULT_SLICE_CAPACITY: u32 = 64;
/// Beside a packed array, the capacity counts its bytes, and other arrays hold at most this many.
const BESIDE_PACKED: u32 = 1 << 12;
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
    pub fn list_as_scratch(&self, inventory: &mut Inventory<'_>) {
        inventory.scratch.cells.extend(self.cells.values().flatten().chain([&self.bytes]));
        inventory.scratch.regions.push(self.buffer.region);
    }
}

/// The size of a record of the event with that many elements in each array.
pub fn record_bytes(event: &Event, elements: u32) -> u64 {
    let others = if event.has_packed_array() { elements.min(BESIDE_PACKED) } else { elements };
    event.blank.len() as u64 + tail_bytes(&event.fields, others.into(), elements.into())
}

fn tail_bytes(slots: &[Slot], elements: u64, packed: u64) -> u64 {
    let arrays = leaves_of(slots).into_iter().map(|slot| {
        let Shape::Array(array) = &slot.shape else { return 0 };
        let each = u64::from(array.stride)
            + tail_bytes(std::slice::from_ref(&array.element), NESTED_ELEMENTS, NESTED_ELEMENTS);
        let elements = if array.is_packed() { packed } else { elements };
        (array.fixed_len.map_or(elements, u64::from) * each)
            .next_multiple_of(8)
            .min(MAX_RECORD_BYTES.into())
    });
    arrays.sum()
}

impl Store {
    /// It starts with the fields' defaults.
    pub fn new(cx: &mut Lowering<'_>, home: &Home, name: &'static str, event: EventId) -> Store {
        let declared = &cx.program.schema[event];
        let cells = leaves_of(&declared.fields).into_iter().map(|slot| {
            let default = default_of(slot);
            let cells = pieces(slot).iter().enumerate().map(|(index, &(_, width, unknown))| {
                cx.cell(home, name, width.ty(), default.map_or(unknown, |bits| bits[index]))
            });
            (slot.offset, cells.collect())
        });
        let cells = cells.collect();
        Store {
            event,
            cells,
            buffer: buffer_for(cx, home, name, event),
            bytes: cx.int_cell(home, "bytes", 0),
        }
    }

    pub fn with_role(self, e: &mut Emitter<impl Sized>, role: CellRole) -> Store {
        let cells = self.cells.values().flatten().chain([&self.bytes]);
        cells.for_each(|&cell| e.b.give_role(cell, role));
        e.b.give_region_role(self.buffer.region, role);
        self
    }

    pub fn read_leaf(&self, e: &mut Emitter<impl Sized>, slot: &Slot) -> Leaf {
        leaf_from(slot, |index, _| e.get(self.cells[&slot.offset][index]))
    }

    pub fn read_tail(&self, e: &mut Emitter<impl Sized>) -> Tail {
        Tail { start: e.start_of(self.buffer), bytes: e.get(self.bytes) }
    }

    /// Its arrays are good until the store is written again.
    pub fn read(&self, cx: &mut Lowering<'_>) -> Record {
        let slots = leaves_of(&cx.program.schema[self.event].fields).into_iter();
        let leaves = slots.map(|slot| (slot.offset, self.read_leaf(cx, slot))).collect();
        Record { leaves, tail: self.read_tail(cx) }
    }

    pub fn write(&self, cx: &mut Lowering<'_>, record: &Record) {
        for (offset, cells) in &self.cells {
            cells.iter().zip(record.leaves[offset]).for_each(|(&cell, value)| cx.set(cell, value));
        }
        if cx.program.schema[self.event].has_tail {
            let tail = copy_tail(cx, self.event, self.buffer, record.tail);
            cx.set(self.bytes, tail.bytes);
        }
    }

    /// A record whose fields are all unknown, with the store's own buffer as its empty tail.
    pub fn blank(&self, cx: &mut Lowering<'_>) -> Record {
        let slots = leaves_of(&cx.program.schema[self.event].fields).into_iter();
        let leaves = slots.map(|slot| (slot.offset, leaf::unknown_leaf(cx, slot))).collect();
        Record { leaves, tail: Tail { start: cx.start_of(self.buffer), bytes: cx.b.int(0) } }
    }

    /// Each field is a piece, since other rules keep other fields.
    pub fn list(&self, cx: &Lowering<'_>, inventory: &mut Inventory<'_>, role: impl Structure) {
        let (prints, loss) =
            (&inventory.prints, Loss::UnknownAfter(pieces::arrival_key(cx, self.event)));
        let key = prints.of((prints.layout(self.event), role));
        for slot in leaves_of(&cx.program.schema[self.event].fields) {
            let cells = self.cells[&slot.offset].iter().copied();
            let unknown = cells.clone().zip(pieces(slot).iter().map(|piece| piece.2)).collect();
            let group = StateGroup::new(prints.of((key, slot.offset)), cells);
            inventory.all.push(StateGroup { loss, unknown, ..group });
        }
        let regions = vec![self.buffer.region];
        inventory.all.push(StateGroup { regions, loss, ..StateGroup::new(key, [self.bytes]) });
    }
}

/// Room for a whole record of the event.
pub fn buffer_for(
    cx: &mut Lowering<'_>,
    home: &Home,
    name: &'static str,
    event: EventId,
) -> Buffer {
    let (declared, capacity) = (&cx.program.schema[event], cx.program.behaviour(event).capacity);
    let default = match home.rows {
        Some(_) => DEFAULT_SLICE_CAPACITY,
        None if declared.has_packed_array() => MAX_PACKED_LEN,
        None => DEFAULT_CAPACITY,
    };
    cx.buffer(home, name, record_bytes(declared, capacity.unwrap_or(default)))
}

/// Room for a record while it is being built.
pub fn work_area(cx: &mut Lowering<'_>, name: &'static str, event: EventId) -> Buffer {
    let buffer = buffer_for(cx, &Home::new(&cx.program.schema[event].name), name, event);
    cx.work_areas.push(buffer.region);
    cx.b.give_region_role(buffer.region, CellRole::Transient);
    buffer
}

fn default_of(slot: &Slot) -> Option<[u64; 2]> {
    let Shape::Scalar(scalar) = &slot.shape else { return None };
    let bits = leaf::bits_of(scalar, scalar.default.as_ref()?);
    let byte = if bits[0] == 1 { encoding::TRUE } else { encoding::FALSE };
    (bits != [0; 2]).then_some(if scalar.kind == Kind::Bool { [byte.into(); 2] } else { bits })
}

/// Copies a record's arrays into a buffer. If they do not fit they are unknown there, and the
/// gate says so.
pub fn copy_tail(cx: &mut Lowering<'_>, event: EventId, buffer: Buffer, tail: Tail) -> Tail {
    let (start, zero) = (cx.start_of(buffer), cx.b.int(0));
    let fits = cx.b.with(Binary::LessEqual, tail.bytes, buffer.bytes as i64);
    let bytes = cx.b.select(fits, tail.bytes, zero);
    cx.if_live(State::Region(buffer.region), |cx| {
        cx.b.copy(start, tail.start, bytes);
        let overflows = cx.b.not(fits);
        report_overflow(cx, event, overflows);
    });
    Tail { start, bytes }
}

pub fn report_overflow(cx: &mut Lowering<'_>, event: EventId, overflows: Value) {
    let name = &cx.program.schema[event].name;
    cx.rarely(overflows, |cx| report::verdict(cx, Site::Capacity(name.clone()), None));
}

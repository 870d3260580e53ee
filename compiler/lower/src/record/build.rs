//! Makes the record of an `emit` or a fallback.

use wai_ir::{Address, Binary, Place, Value};
use wai_program::Data;
use wai_schema::{Array, EventId, Shape, Slot, encoding};

use super::leaf::{Leaf, Record, Tail};
use crate::Lowering;
use crate::expr::{Env, Val};

/// The buffer that takes a record's arrays.
struct Space {
    event: EventId,
    start: Address,
    bytes: u64,
    used: Place,
}

impl Lowering<'_> {
    /// Its arrays are good until this code runs again.
    pub fn build(&mut self, env: &mut Env, event: EventId, data: &Data) -> Record {
        let declared = &self.program.schema[event];
        let buffer = self.work_area("built", event);
        let fixed = self.b.int(declared.blank.len() as i64);
        let space = Space {
            event,
            start: self.start_of(buffer),
            bytes: buffer.bytes,
            used: self.b.local(fixed),
        };
        let mut leaves = Vec::new();
        self.build_fields(env, &space, &declared.fields, data, &mut leaves);
        let leaves = leaves.into_iter().map(|(slot, leaf)| (slot.offset, leaf)).collect();
        Record { leaves, tail: Tail { start: space.start, bytes: self.b.read(space.used) } }
    }

    fn build_fields<'s>(
        &mut self,
        env: &mut Env,
        space: &Space,
        slots: &'s [Slot],
        data: &Data,
        leaves: &mut Vec<(&'s Slot, Leaf)>,
    ) {
        if let Data::Record(parts) = data {
            slots
                .iter()
                .zip(parts)
                .for_each(|(slot, part)| self.build_slot(env, space, slot, part, leaves));
        }
    }

    fn build_slot<'s>(
        &mut self,
        env: &mut Env,
        space: &Space,
        slot: &'s Slot,
        data: &Data,
        leaves: &mut Vec<(&'s Slot, Leaf)>,
    ) {
        let leaf = match (&slot.shape, data) {
            _ if !slot.is_stored() => return,
            (Shape::Record(fields), _) => {
                return self.build_fields(env, space, fields, data, leaves);
            }
            (Shape::Scalar(scalar), Data::Scalar(expr)) => {
                let val = self.eval(env, *expr);
                self.encode(scalar, val)
            }
            (Shape::Array(array), Data::List(items)) => {
                let len = Val::number(self.b.int(items.len() as i64));
                self.build_array(space, array, len, |this, first| {
                    for (index, item) in (0..).zip(items) {
                        let index = this.b.int(index);
                        this.build_element(env, space, array, first, index, item);
                    }
                })
            }
            (Shape::Array(array), Data::Array { index: number, len, element }) => {
                let len = self.eval(env, *len);
                self.build_array(space, array, len, |this, first| {
                    this.each_index(len.value, |this, index| {
                        env.with_index(*number, index, len.value, |env| {
                            this.build_element(env, space, array, first, index, element)
                        });
                    });
                })
            }
            _ => self.unknown_leaf(slot),
        };
        leaves.push((slot, leaf));
    }

    fn build_array(
        &mut self,
        space: &Space,
        array: &Array,
        len: Val,
        fill: impl FnOnce(&mut Self, Address),
    ) -> Leaf {
        let offset = self.b.read(space.used);
        let size = self.b.with(Binary::Multiply, len.value, array.stride.into());
        let (end, is_sane) = (
            self.b.add(offset, size),
            self.b.with(Binary::Below, len.value, encoding::UNKNOWN_LEN.into()),
        );
        let has_room = self.b.with(Binary::LessEqual, end, space.bytes as i64);
        let (fits, unknown) =
            (self.b.all([len.flag, is_sane, has_room]), self.b.int(encoding::UNKNOWN_LEN.into()));
        self.when(fits, |this| {
            let padded = this.b.with(Binary::Add, end, 7);
            let aligned = this.b.with(Binary::And, padded, !7);
            this.b.write(space.used, aligned);
            let base = this.b.add(space.start.base, offset);
            fill(this, Address { base, ..space.start });
        });
        let overflows = self.b.and_not(len.flag, fits);
        self.report_overflow(space.event, overflows);
        [offset, self.b.select(fits, len.value, unknown)]
    }

    fn build_element(
        &mut self,
        env: &mut Env,
        space: &Space,
        array: &Array,
        first: Address,
        index: Value,
        data: &Data,
    ) {
        let (frame, mut leaves) = (self.element(array, first, index), Vec::new());
        self.build_slot(env, space, &array.element, data, &mut leaves);
        leaves
            .into_iter()
            .for_each(|(slot, leaf)| self.store_leaf(frame.plus(slot.offset), slot, leaf));
    }
}

//! Makes the record of an `emit` or a fallback.

use wai_emit::Val;
use wai_ir::{Address, Binary, Place, Value};
use wai_program::Data;
use wai_schema::{Array, EventId, Shape, Slot, encoding};

use super::leaf::{Leaf, Record, Tail};
use crate::Lowering;
use crate::expr::Env;
use crate::record::{leaf, store};

/// The buffer that takes a record's arrays.
struct Space {
    event: EventId,
    start: Address,
    bytes: u64,
    used: Place,
}

impl Record {
    /// Its arrays are good until this code runs again.
    pub fn build(cx: &mut Lowering<'_>, env: &mut Env, event: EventId, data: &Data) -> Record {
        let declared = &cx.program.schema[event];
        let buffer = store::work_area(cx, "built", event);
        let fixed = cx.b.int(declared.blank.len() as i64);
        let space = Space {
            event,
            start: cx.start_of(buffer),
            bytes: buffer.bytes,
            used: cx.b.local(fixed),
        };
        let mut leaves = Vec::new();
        space.fields(cx, env, &declared.fields, data, &mut leaves);
        let leaves = leaves.into_iter().map(|(slot, leaf)| (slot.offset, leaf)).collect();
        Record { leaves, tail: Tail { start: space.start, bytes: cx.b.read(space.used) } }
    }
}

impl Space {
    fn fields<'s>(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        slots: &'s [Slot],
        data: &Data,
        leaves: &mut Vec<(&'s Slot, Leaf)>,
    ) {
        if let Data::Record(parts) = data {
            slots.iter().zip(parts).for_each(|(slot, part)| self.slot(cx, env, slot, part, leaves));
        }
    }

    fn slot<'s>(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        slot: &'s Slot,
        data: &Data,
        leaves: &mut Vec<(&'s Slot, Leaf)>,
    ) {
        let leaf = match (&slot.shape, data) {
            _ if !slot.is_stored() => return,
            (Shape::Record(fields), _) => {
                return self.fields(cx, env, fields, data, leaves);
            }
            (Shape::Scalar(scalar), Data::Scalar(expr)) => {
                let val = env.eval(cx, *expr);
                leaf::encode(cx, scalar, val)
            }
            (Shape::Array(array), Data::List(items)) => {
                let len = Val::number(cx.b.int(items.len() as i64));
                self.array(cx, array, len, |cx, first| {
                    for (index, item) in (0..).zip(items) {
                        let index = cx.b.int(index);
                        self.element(cx, env, array, first, index, item);
                    }
                })
            }
            (Shape::Array(array), Data::Array { index: number, len, element }) => {
                let len = env.eval(cx, *len);
                self.array(cx, array, len, |cx, first| {
                    cx.each_index(len.value, |cx, index| {
                        env.with_index(*number, index, len.value, |env| {
                            self.element(cx, env, array, first, index, element)
                        });
                    });
                })
            }
            _ => leaf::unknown_leaf(cx, slot),
        };
        leaves.push((slot, leaf));
    }

    fn array<'p>(
        &self,
        cx: &mut Lowering<'p>,
        array: &Array,
        len: Val,
        fill: impl FnOnce(&mut Lowering<'p>, Address),
    ) -> Leaf {
        let offset = cx.b.read(self.used);
        let size = cx.b.with(Binary::Multiply, len.value, array.stride.into());
        let (end, is_sane) = (
            cx.b.add(offset, size),
            cx.b.with(Binary::Below, len.value, encoding::UNKNOWN_LEN.into()),
        );
        let has_room = cx.b.with(Binary::LessEqual, end, self.bytes as i64);
        let (fits, unknown) =
            (cx.b.all([len.flag, is_sane, has_room]), cx.b.int(encoding::UNKNOWN_LEN.into()));
        cx.when(fits, |cx| {
            let padded = cx.b.with(Binary::Add, end, 7);
            let aligned = cx.b.with(Binary::And, padded, !7);
            cx.b.write(self.used, aligned);
            let base = cx.b.add(self.start.base, offset);
            fill(cx, Address { base, ..self.start });
        });
        let overflows = cx.b.and_not(len.flag, fits);
        store::report_overflow(cx, self.event, overflows);
        [offset, cx.b.select(fits, len.value, unknown)]
    }

    fn element(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        array: &Array,
        first: Address,
        index: Value,
        data: &Data,
    ) {
        let (frame, mut leaves) = (leaf::element(cx, array, first, index), Vec::new());
        self.slot(cx, env, &array.element, data, &mut leaves);
        leaves
            .into_iter()
            .for_each(|(slot, leaf)| leaf::store_leaf(cx, frame.plus(slot.offset), slot, leaf));
    }
}

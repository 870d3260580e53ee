//! An event with `for each` keeps the latest element of its array for each key.
//!
//! The elements that come are merged into those before as the record is loaded, so all other code
//! sees one array. Each has the clock at which it came, and goes stale by itself.

use wai_ir::{Address, Binary, FoldOp, Value, Width};
use wai_schema::{Array, EventId, Kind, Shape, Slot, encoding};

use super::leaf::{self, Elements, Record, Tail};
use super::store;
use crate::Lowering;

/// `record` with the elements of earlier ones, if its event keeps them. An array or a key that is
/// unknown could have replaced any of them, so then all are forgotten and the array is unknown.
pub(super) fn merged(cx: &mut Lowering<'_>, event: EventId, mut record: Record) -> Record {
    let declared = &cx.program.schema[event];
    let Some((slot, array)) = declared.merged_array() else { return record };
    let (buffer, fixed) = (store::work_area(cx, "merged", event), declared.blank.len() as u32);
    let (start, room) =
        (cx.start_of(buffer), (buffer.bytes - u64::from(fixed)) / u64::from(array.stride));
    let (old, new) = (
        kept(cx, event, slot, array),
        leaf::elements(cx, array, record.leaves[&slot.offset], record.tail),
    );
    let (first, stride) = (start.plus(fixed), cx.b.int(array.stride.into()));
    let old_len = cx.b.with(Binary::Min, old.len, room as i64);
    let old_bytes = cx.b.multiply(old_len, stride);
    cx.b.copy(first, old.first, old_bytes);

    let clock = cx.clock();
    let (now, len) = (cx.whole(clock), cx.b.local(old_len));
    let (is_known, overflows) = (cx.b.local(new.is_known), cx.b.local(Value::FALSE));
    cx.each_index(new.len, |cx, index| {
        let from = leaf::element(cx, array, new.first, index);
        let (key, so_far) = (key_at(cx, array, from), cx.b.read(len));
        cx.update(is_known, Binary::And, key.flag);
        let place = position(cx, array, first, so_far, key.value);
        let fits = cx.b.with(Binary::Less, place, room as i64);
        let write = |cx: &mut Lowering<'_>| {
            let (to, end) =
                (leaf::element(cx, array, first, place), cx.b.with(Binary::Add, place, 1));
            let (arrival, came) = (to.plus(array.arrival_offset()), cx.b.local(now));
            let replaces = cx.b.less(place, so_far);
            cx.when(replaces, |cx| {
                let (is_repeat, before) =
                    (has_same_stamp(cx, array, from, to), cx.b.load(arrival, Width::I64));
                let time = cx.b.select(is_repeat, before, now);
                cx.b.write(came, time);
            });
            let came = cx.b.read(came);
            cx.b.copy(to, from, stride);
            cx.b.store(arrival, Width::I64, came);
            cx.update(len, Binary::Max, end);
        };
        cx.either(fits, write, |cx| cx.b.write(overflows, Value::TRUE));
    });
    let [len, is_known, overflows] = [len, is_known, overflows].map(|local| cx.b.read(local));
    store::report_overflow(cx, event, overflows);

    let [offset, unknown] = [fixed, encoding::UNKNOWN_LEN].map(|number| cx.b.int(number.into()));
    record.leaves.insert(slot.offset, [offset, cx.b.select(is_known, len, unknown)]);
    let size = cx.b.multiply(len, stride);
    Record { tail: Tail { start, bytes: cx.b.add(offset, size) }, ..record }
}

/// If the event keeps its elements and has `stale`, the next deadline at which one of them or the
/// whole goes stale.
pub(crate) fn next_expiry(cx: &mut Lowering<'_>, event: EventId) -> Option<Value> {
    let ((slot, array), lifetime) =
        (cx.program.schema[event].merged_array()?, cx.analysis.lifetime(event)?);
    let (elements, clock) = (kept(cx, event, slot, array), cx.clock());
    let expiry = |cx: &mut Lowering<'_>, came: Value| {
        let key = cx.b.with(Binary::Add, came, 2 * lifetime + 1);
        cx.earliest_after(clock, [key])
    };
    let latest = cx.get(cx.parts.histories.of(cx, event, None)[0].time);
    let (of_whole, index) = (expiry(cx, latest), cx.b.open_fold());
    let element = leaf::element(cx, array, elements.first, index);
    let came = cx.b.load(element.plus(array.arrival_offset()), Width::I64);
    let key = expiry(cx, came);
    let earliest = cx.b.close_fold(index, elements.len, &[(FoldOp::Min, key)])[0];
    Some(cx.b.min(earliest, of_whole))
}

fn kept(cx: &mut Lowering<'_>, event: EventId, slot: &Slot, array: &Array) -> Elements {
    let store = &cx.parts.histories.of(cx, event, None)[0].store;
    let (leaf, tail) = (store.read_leaf(cx, slot), store.read_tail(cx));
    leaf::elements(cx, array, leaf, tail)
}

fn key_at(cx: &mut Lowering<'_>, array: &Array, element: Address) -> wai_emit::Val {
    field_at(cx, array.key(), element)
}

fn field_at(cx: &mut Lowering<'_>, slot: Option<&Slot>, element: Address) -> wai_emit::Val {
    let Some(slot @ Slot { shape: Shape::Scalar(scalar), .. }) = slot else {
        return cx.unknown(wai_ir::Ty::Int);
    };
    let leaf = leaf::load_leaf(cx, element.plus(slot.offset), slot);
    leaf::decode(cx, scalar, leaf)
}

/// A node that has frozen may go on sending its last value. A stamp of 0 is no stamp.
fn has_same_stamp(cx: &mut Lowering<'_>, array: &Array, new: Address, old: Address) -> Value {
    let (mut is_same, mut is_set) = (Value::TRUE, Value::FALSE);
    let is_integer =
        |it: &&Slot| matches!(&it.shape, Shape::Scalar(it) if matches!(it.kind, Kind::Int { .. }));
    for slot in array.stamp().iter().filter(is_integer) {
        let [new, old] = [new, old].map(|element| field_at(cx, Some(slot), element));
        for holds in [new.flag, old.flag, cx.b.equal(new.value, old.value)] {
            is_same = cx.b.and(is_same, holds);
        }
        let is_not_zero = cx.b.with(Binary::NotEqual, new.value, 0);
        is_set = cx.b.or(is_set, is_not_zero);
    }
    cx.b.and(is_same, is_set)
}

/// The index of the element with this key, or `len` if there is none.
fn position(cx: &mut Lowering<'_>, array: &Array, first: Address, len: Value, key: Value) -> Value {
    let index = cx.b.open_fold();
    let element = leaf::element(cx, array, first, index);
    let own = key_at(cx, array, element).value;
    let is_it = cx.b.equal(own, key);
    let place = cx.b.select(is_it, index, len);
    let found = cx.b.close_fold(index, len, &[(FoldOp::Min, place)])[0];
    cx.b.min(found, len)
}

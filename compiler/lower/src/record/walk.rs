//! Visits every scalar of one or more records of an event, side by side.

use wai_emit::{Emitter, Val};
use wai_ir::{Address, Binary, Unary, Value};
use wai_schema::{EventId, Scalar, Shape, Slot};

use super::leaf::{Leaf, Record, leaves_of};
use crate::Lowering;
use crate::record::leaf;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Position {
    Member(u32),
    Element(Value),
}

/// One scalar, as each of the records has it.
pub(crate) struct Spot<'a> {
    pub scalar: &'a Scalar,
    pub path: &'a [Position],
    /// Not yet confined to the domain.
    pub vals: Vec<Val>,
    /// Set this to change the first record, whose arrays must then lie in the state.
    pub replacement: Option<Val>,
}

/// Says whether all is well at a spot.
type Visit<'v, 'p> = &'v mut dyn FnMut(&mut Lowering<'p>, &mut Spot<'_>) -> Value;

struct Walk<'v, 'p> {
    records: &'v mut [Record],
    visit: Visit<'v, 'p>,
    path: Vec<Position>,
}

/// For each leaf of the fixed part, whether all is well with it. For an array that takes
/// its being known, and equally long in every record.
pub fn walk<'p>(
    cx: &mut Lowering<'p>,
    event: EventId,
    records: &mut [Record],
    visit: Visit<'_, 'p>,
) -> Vec<Value> {
    let (mut walk, mut verdicts) = (Walk { records, visit, path: Vec::new() }, Vec::new());
    walk_fields(cx, &mut walk, &cx.program.schema[event].fields, None, &mut verdicts);
    verdicts
}

fn walk_fields<'p>(
    cx: &mut Lowering<'p>,
    walk: &mut Walk<'_, 'p>,
    slots: &[Slot],
    frames: Option<&[Address]>,
    verdicts: &mut Vec<Value>,
) {
    for (index, slot) in (0..).zip(slots) {
        walk.path.push(Position::Member(index));
        walk_slot(cx, walk, slot, frames, verdicts);
        walk.path.pop();
    }
}

fn walk_slot<'p>(
    cx: &mut Lowering<'p>,
    walk: &mut Walk<'_, 'p>,
    slot: &Slot,
    frames: Option<&[Address]>,
    verdicts: &mut Vec<Value>,
) {
    let leaves = |cx: &mut Lowering<'p>| -> Vec<Leaf> {
        match frames {
            Some(frames) => frames
                .iter()
                .map(|frame| leaf::load_leaf(cx, frame.plus(slot.offset), slot))
                .collect(),
            None => walk.records.iter().map(|record| record.leaves[&slot.offset]).collect(),
        }
    };
    match &slot.shape {
        _ if !slot.is_stored() => {}
        Shape::Record(fields) => walk_fields(cx, walk, fields, frames, verdicts),
        Shape::Scalar(scalar) => {
            let vals = leaves(cx).into_iter().map(|leaf| leaf::decode(cx, scalar, leaf)).collect();
            let mut spot = Spot { scalar, path: &walk.path, vals, replacement: None };
            verdicts.push((walk.visit)(cx, &mut spot));
            let Some(leaf) = spot.replacement.map(|val| leaf::encode(cx, scalar, val)) else {
                return;
            };
            match frames {
                Some(frames) => leaf::store_leaf(cx, frames[0].plus(slot.offset), slot, leaf),
                None => walk.records[0].leaves.extend([(slot.offset, leaf)]),
            }
        }
        Shape::Array(array) => {
            let arrays = leaves(cx).into_iter().zip(&*walk.records);
            let arrays: Vec<_> =
                arrays.map(|(leaf, record)| leaf::elements(cx, array, leaf, record.tail)).collect();
            let are_alike = arrays.iter().fold(Value::TRUE, |so_far, other| {
                let is_as_long = cx.b.equal(other.len, arrays[0].len);
                cx.b.all([so_far, other.is_known, is_as_long])
            });
            let (is_well, zero) = (cx.b.local(are_alike), cx.b.int(0));
            let len = cx.b.select(are_alike, arrays[0].len, zero);
            cx.each_index(len, |cx, index| {
                let frames: Vec<_> = arrays
                    .iter()
                    .map(|elements| leaf::element(cx, array, elements.first, index))
                    .collect();
                let mut inner = Vec::new();
                walk.path.push(Position::Element(index));
                walk_slot(cx, walk, &array.element, Some(&frames), &mut inner);
                walk.path.pop();
                let all = cx.b.all(inner);
                cx.update(is_well, Binary::And, all);
            });
            verdicts.push(cx.b.read(is_well));
        }
    }
}

/// Whether two records hold the same, with unknown the same as unknown.
pub fn are_same_records(cx: &mut Lowering<'_>, event: EventId, a: &Record, b: &Record) -> Value {
    let each = walk(cx, event, &mut [a.clone(), b.clone()], &mut |cx, spot| {
        cx.are_same(spot.vals[0], spot.vals[1])
    });
    cx.b.all(each)
}

/// Whether an action may go out as far as its fields' types say, and the same for each leaf.
pub fn validity(cx: &mut Lowering<'_>, action: EventId, record: &Record) -> (Value, Vec<Value>) {
    let each = walk(cx, action, &mut [record.clone()], &mut |cx, spot| {
        is_valid(cx, spot.scalar, spot.vals[0])
    });
    // Zero times every plain float is zero only if they are all finite: one instruction each.
    let (zero, mut others) = (cx.b.float(0.0), Vec::new());
    // Two products, so that the multiplications do not all wait for each other.
    let mut products = [zero; 2];
    for (slot, &is_valid) in leaves_of(&cx.program.schema[action].fields).into_iter().zip(&each) {
        match &slot.shape {
            Shape::Scalar(scalar)
                if scalar.kind.is_float()
                    && scalar.domain.is_none()
                    && !scalar.may_be_nonfinite =>
            {
                products =
                    [products[1], cx.b.multiply(products[0], record.leaves[&slot.offset][0])];
            }
            _ => others.push(is_valid),
        }
    }
    others.push(cx.b.equal(products[0], products[1]));
    (cx.b.all(others), each)
}

fn is_valid(e: &mut Emitter<impl Sized>, scalar: &Scalar, val: Val) -> Value {
    let confined = leaf::confine(e, scalar, val);
    if !scalar.kind.is_float() {
        return e.is_known(confined);
    }
    let (magnitude, infinity) = (e.b.unary(Unary::Abs, val.value), e.b.float(f64::INFINITY));
    let is_finite = e.b.less(magnitude, infinity);
    if scalar.may_be_nonfinite {
        e.b.implies(is_finite, confined.flag)
    } else {
        e.b.and(is_finite, confined.flag)
    }
}

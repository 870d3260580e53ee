//! Reads a field of an event by its path.

use wai_emit::{Emitter, Val};
use wai_ir::{Address, Binary, Ty, Value};
use wai_program::PathStep;
use wai_schema::{EventId, Shape, Slot};

use super::history::Source;
use super::leaf::Leaf;
use crate::Lowering;
use crate::expr::Env;
use crate::record::leaf;

/// The element that a path has led into.
#[derive(Clone, Copy)]
struct Frame {
    start: Address,
    /// Whether it exists. If not, `start` must not be used.
    exists: Value,
}

/// The scalar at the end of the path, or the length of the array there.
pub fn field(cx: &mut Lowering<'_>, env: &mut Env, event: EventId, path: &[PathStep]) -> Val {
    let source = cx.parts.histories.source(cx, env, event, env.back());
    let mut fields = &cx.program.schema[event].fields[..];
    let (mut slot, mut frame, mut indices) = (None::<&Slot>, None, Vec::new());
    let mut has_array = Value::TRUE;
    for step in path {
        let next = match (*step, slot.map(|slot| (slot, &slot.shape))) {
            (PathStep::Element(index), Some((slot, Shape::Array(array)))) => {
                let index = env.eval(cx, index);
                let elements = source.array(cx, frame, slot, array);
                if frame.is_none() {
                    has_array = elements.is_known;
                }
                let is_inside = if env.runs_below(index.value, elements.len) {
                    Value::TRUE
                } else {
                    let is_below = cx.b.below(index.value, elements.len);
                    cx.b.and(is_below, index.flag)
                };
                frame = Some(Frame {
                    start: leaf::element(cx, array, elements.first, index.value),
                    exists: is_inside,
                });
                indices.push(index);
                &array.element
            }
            (PathStep::Member(index), _) => &fields[index as usize],
            (PathStep::Element(_), _) => break,
        };
        if let Shape::Record(inner) = &next.shape {
            fields = inner;
        }
        slot = Some(next);
    }

    let mut presence = cx.parts.histories.presence(cx, env, event, env.back());
    let val = match slot.map(|slot| (slot, &slot.shape)) {
        Some((slot, Shape::Scalar(scalar))) => {
            // Until the first event the state holds the default, or unknown.
            if env.back() == 0 && frame.is_none() && cx.analysis.lifetime(event).is_none() {
                presence.flag = Value::TRUE;
            }
            let leaf = source.leaf(cx, frame, slot);
            let val = leaf::decode(cx, scalar, leaf);
            leaf::confine(cx, scalar, val)
        }
        Some((slot, Shape::Array(array))) => {
            let elements = source.array(cx, frame, slot, array);
            Val::new(elements.len, elements.is_known)
        }
        _ => cx.unknown(Ty::Int),
    };
    let is_there = cx.b.and(presence.flag, frame.map_or(Value::TRUE, |frame| frame.exists));
    let val = cx.only_if(val, is_there);
    indices.push(Val { flag: cx.b.and(presence.flag, has_array), ..presence });
    cx.derived(val, &indices)
}

impl Source<'_> {
    fn array(
        &self,
        e: &mut Emitter<impl Sized>,
        frame: Option<Frame>,
        slot: &Slot,
        array: &wai_schema::Array,
    ) -> super::leaf::Elements {
        let tail = match self {
            Source::Arrival(arrival) => arrival.record.tail,
            Source::Entry(entry) => entry.store.read_tail(e),
        };
        let ([offset, len], unknown) = (self.leaf(e, frame, slot), leaf::unknown_leaf(e, slot));
        let len = e.b.select(frame.map_or(Value::TRUE, |frame| frame.exists), len, unknown[1]);
        leaf::elements(e, array, [offset, len], tail)
    }

    fn leaf(&self, e: &mut Emitter<impl Sized>, frame: Option<Frame>, slot: &Slot) -> Leaf {
        match (frame, self) {
            (None, Source::Arrival(arrival)) => arrival.record.leaves[&slot.offset],
            (None, Source::Entry(entry)) => entry.store.read_leaf(e, slot),
            (Some(Frame { start, exists: Value::TRUE }), _) => {
                leaf::load_leaf(e, start.plus(slot.offset), slot)
            }
            (Some(Frame { start, exists }), _) => {
                // Every memory has room for one leaf at its start.
                let (wanted, zero) = (
                    e.b.with(Binary::Add, start.base, (start.offset + slot.offset).into()),
                    e.b.int(0),
                );
                let base = e.b.select(exists, wanted, zero);
                leaf::load_leaf(e, Address { memory: start.memory, base, offset: 0 }, slot)
            }
        }
    }
}

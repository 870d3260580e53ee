//! Reads a field of an event by its path.

use wai_ir::{Address, Binary, Ty, Value};
use wai_program::PathStep;
use wai_schema::{EventId, Shape, Slot};

use super::history::Source;
use super::leaf::Leaf;
use crate::Lowering;
use crate::expr::{Env, Val};

/// The element that a path has led into.
#[derive(Clone, Copy)]
struct Frame {
    start: Address,
    /// Whether it exists. If not, `start` must not be used.
    exists: Value,
}

impl Lowering<'_> {
    /// The scalar at the end of the path, or the length of the array there.
    pub fn field(&mut self, env: &mut Env, event: EventId, path: &[PathStep]) -> Val {
        let source = self.source(env, event, env.back());
        let mut fields = &self.program.schema[event].fields[..];
        let (mut slot, mut frame, mut indices) = (None::<&Slot>, None, Vec::new());
        let mut has_array = Value::TRUE;
        for step in path {
            let next = match (*step, slot.map(|slot| (slot, &slot.shape))) {
                (PathStep::Element(index), Some((slot, Shape::Array(array)))) => {
                    let index = self.eval(env, index);
                    let elements = self.array(&source, frame, slot, array);
                    if frame.is_none() {
                        has_array = elements.is_known;
                    }
                    let is_inside = if env.runs_below(index.value, elements.len) {
                        Value::TRUE
                    } else {
                        let is_below = self.b.below(index.value, elements.len);
                        self.b.and(is_below, index.flag)
                    };
                    frame = Some(Frame {
                        start: self.element(array, elements.first, index.value),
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

        let mut presence = self.presence(env, event, env.back());
        let val = match slot.map(|slot| (slot, &slot.shape)) {
            Some((slot, Shape::Scalar(scalar))) => {
                // Until the first event the state holds the default, or unknown.
                if env.back() == 0 && frame.is_none() && self.lifetime(event).is_none() {
                    presence.flag = Value::TRUE;
                }
                let leaf = self.leaf(&source, frame, slot);
                let val = self.decode(scalar, leaf);
                self.confine(scalar, val)
            }
            Some((slot, Shape::Array(array))) => {
                let elements = self.array(&source, frame, slot, array);
                Val::new(elements.len, elements.is_known)
            }
            _ => self.unknown(Ty::Int),
        };
        let is_there = self.b.and(presence.flag, frame.map_or(Value::TRUE, |frame| frame.exists));
        let val = self.only_if(val, is_there);
        indices.push(Val { flag: self.b.and(presence.flag, has_array), ..presence });
        self.derived(val, &indices)
    }

    fn array(
        &mut self,
        source: &Source,
        frame: Option<Frame>,
        slot: &Slot,
        array: &wai_schema::Array,
    ) -> super::leaf::Elements {
        let tail = match source {
            Source::Arrival(arrival) => arrival.record.tail,
            Source::Entry(history, index) => self.stored_tail(&history[*index].store),
        };
        let ([offset, len], unknown) = (self.leaf(source, frame, slot), self.unknown_leaf(slot));
        let len = self.b.select(frame.map_or(Value::TRUE, |frame| frame.exists), len, unknown[1]);
        self.elements(array, [offset, len], tail)
    }

    fn leaf(&mut self, source: &Source, frame: Option<Frame>, slot: &Slot) -> Leaf {
        match (frame, source) {
            (None, Source::Arrival(arrival)) => arrival.record.leaves[&slot.offset],
            (None, Source::Entry(history, index)) => self.stored_leaf(&history[*index].store, slot),
            (Some(Frame { start, exists: Value::TRUE }), _) => {
                self.load_leaf(start.plus(slot.offset), slot)
            }
            (Some(Frame { start, exists }), _) => {
                // Every memory has room for one leaf at its start.
                let (wanted, zero) = (
                    self.b.with(Binary::Add, start.base, (start.offset + slot.offset).into()),
                    self.b.int(0),
                );
                let base = self.b.select(exists, wanted, zero);
                self.load_leaf(Address { memory: start.memory, base, offset: 0 }, slot)
            }
        }
    }
}

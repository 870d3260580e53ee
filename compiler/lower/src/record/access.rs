//! Reads a field of an event by its path.

use wai_emit::{Emitter, Val};
use wai_ir::{Address, Binary, Ty, Value, Width};
use wai_program::PathStep;
use wai_schema::{EventId, Shape, Slot};

use super::history::Source;
use super::leaf::{Elements, Leaf};
use crate::Lowering;
use crate::expr::Env;
use crate::record::leaf;

/// The element that a path has led into.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub start: Address,
    /// Whether it exists. If not, `start` must not be used.
    pub exists: Value,
}

/// Where a path has led.
struct Spot<'p> {
    source: Source<'p>,
    slot: Option<&'p Slot>,
    frame: Option<Frame>,
    indices: Vec<Val>,
    /// Whether the outermost array on the way is known.
    has_array: Value,
}

fn follow<'p>(cx: &mut Lowering<'p>, env: &mut Env, event: EventId, path: &[PathStep]) -> Spot<'p> {
    let source = cx.parts.histories.source(cx, env, event, env.back());
    let mut fields = &cx.program.schema[event].fields[..];
    let (mut slot, mut frame, mut indices) = (None::<&Slot>, None, Vec::new());
    let (mut has_array, mut merged) = (Value::TRUE, None);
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
                merged = array.key().and(Some(&**array));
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
    // Of a stale element only the key is left.
    let is_key = matches!(slot, Some(Slot { shape: Shape::Scalar(scalar), .. }) if scalar.is_key);
    if let (Some(array), Some(frame), false) = (merged, &mut frame, is_key)
        && let Some(lifetime) = cx.analysis.lifetime(event)
    {
        let at = frame.at(cx, array.arrival_offset());
        let came = cx.b.load(at, Width::I64);
        let until = cx.b.with(Binary::Add, came, 2 * lifetime);
        let is_fresh = cx.b.less_equal(env.clock, until);
        frame.exists = cx.b.and(frame.exists, is_fresh);
    }
    Spot { source, slot, frame, indices, has_array }
}

/// The elements of the array at the end of the path. There are none unless it is known and fresh.
pub fn elements(
    cx: &mut Lowering<'_>,
    env: &mut Env,
    event: EventId,
    path: &[PathStep],
) -> Option<Elements> {
    let Spot { source, slot, frame, .. } = follow(cx, env, event, path);
    let Shape::Array(array) = &slot?.shape else { return None };
    let elements = source.array(cx, frame, slot?, array);
    let (is_there, zero) =
        (cx.parts.histories.presence(cx, env, event, env.back()).flag, cx.b.int(0));
    let is_known = cx.b.and(elements.is_known, is_there);
    Some(Elements { len: cx.b.select(is_there, elements.len, zero), is_known, ..elements })
}

/// The scalar at the end of the path, or the length of the array there.
pub fn field(cx: &mut Lowering<'_>, env: &mut Env, event: EventId, path: &[PathStep]) -> Val {
    let Spot { source, slot, frame, mut indices, has_array } = follow(cx, env, event, path);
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
    ) -> Elements {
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
            (Some(frame), _) => {
                let at = frame.at(e, slot.offset);
                leaf::load_leaf(e, at, slot)
            }
        }
    }
}

impl Frame {
    /// Where to read a leaf of it, whether or not it exists.
    pub fn at(self, e: &mut Emitter<impl Sized>, offset: u32) -> Address {
        let Frame { start, exists } = self;
        if exists == Value::TRUE {
            return start.plus(offset);
        }
        // Every memory has room for one leaf at its start.
        let (wanted, zero) =
            (e.b.with(Binary::Add, start.base, (start.offset + offset).into()), e.b.int(0));
        Address { memory: start.memory, base: e.b.select(exists, wanted, zero), offset: 0 }
    }
}

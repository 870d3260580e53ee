//! Reading records back.

use std::borrow::Cow;

use crate::batch::Batch;
use crate::layout::{CLOCK_KIND, HEADER_BYTES, KIND_OFFSET, SIZE_OFFSET, TIME_OFFSET, encoding};
use crate::symbol::{Symbol, Symbols};
use crate::types::{Array, Event, EventId, Kind, Schema, Shape, Slot, Value};

/// One frame of a record that lies in a batch or in a verdict.
#[derive(Clone, Copy, Debug)]
pub struct RecordRef<'a> {
    bytes: &'a [u8],
    frame: usize,
    symbols: &'a Symbols,
}

/// What a slot holds, borrowed from its record.
#[derive(Clone, Debug)]
pub enum Datum<'a> {
    Unknown,
    Bool(bool),
    Int(i64),
    F32(f32),
    F64(f64),
    /// A string, or the name of an enum's variant.
    Text(Cow<'a, str>),
    /// Read these slots from the same frame.
    Record(&'a [Slot]),
    /// Read `array.element` from `first.element(array, index)`.
    Array {
        array: &'a Array,
        first: RecordRef<'a>,
        len: u32,
    },
}

impl<'a> RecordRef<'a> {
    /// The record that starts at `bytes[0]`.
    #[inline]
    pub fn new(bytes: &'a [u8], symbols: &'a Symbols) -> RecordRef<'a> {
        RecordRef { bytes, frame: 0, symbols }
    }

    pub fn element(self, array: &Array, index: u32) -> RecordRef<'a> {
        RecordRef { frame: self.frame + index as usize * array.stride as usize, ..self }
    }

    #[inline]
    pub fn get(self, slot: &'a Slot) -> Datum<'a> {
        self.known(slot).unwrap_or(Datum::Unknown)
    }

    /// The `f64` at a stored slot's offset, which is NaN if it is unknown.
    #[inline]
    pub fn get_f64(self, offset: u32) -> f64 {
        self.take(offset).map_or(f64::NAN, f64::from_le_bytes)
    }

    /// The stored fields of `event` as owned values, with enums by name.
    pub fn to_values(self, event: &'a Event) -> Vec<(String, Value)> {
        self.fields(&event.fields)
    }

    /// One slot as an owned value, with enums by name.
    pub fn to_value(self, slot: &'a Slot) -> Value {
        match self.get(slot) {
            Datum::Unknown => Value::Unknown,
            Datum::Bool(value) => Value::Bool(value),
            Datum::Int(value) => Value::Int(value),
            Datum::F32(value) => Value::Float(value.into()),
            Datum::F64(value) => Value::Float(value),
            Datum::Text(text) => Value::Text(text.into_owned()),
            Datum::Record(slots) => Value::Record(self.fields(slots)),
            Datum::Array { array, first, len } => Value::List(
                (0..len)
                    .map(|index| first.element(array, index).to_value(&array.element))
                    .collect(),
            ),
        }
    }

    fn fields(self, slots: &'a [Slot]) -> Vec<(String, Value)> {
        let stored = slots.iter().filter(|slot| slot.is_stored());
        stored.map(|slot| (slot.name.clone(), self.to_value(slot))).collect()
    }

    #[inline(always)]
    fn known(self, slot: &'a Slot) -> Option<Datum<'a>> {
        let offset = slot.offset;
        let scalar = match &slot.shape {
            _ if !slot.is_stored() => return None,
            Shape::Scalar(scalar) => scalar,
            Shape::Record(slots) => return Some(Datum::Record(slots)),
            Shape::Array(array) => {
                let frame = u32::from_le_bytes(self.take(offset)?) as usize;
                let len = u32::from_le_bytes(self.take(offset + encoding::ARRAY_LEN_OFFSET)?);
                let first = RecordRef { frame, ..self };
                return (len != encoding::UNKNOWN_LEN).then_some(Datum::Array {
                    array,
                    first,
                    len,
                });
            }
        };
        match &scalar.kind {
            Kind::Bool => match self.take(offset)? {
                [encoding::TRUE] => Some(Datum::Bool(true)),
                [encoding::FALSE] => Some(Datum::Bool(false)),
                _ => None,
            },
            Kind::Int { signed, .. } if scalar.is_packed => {
                let [byte] = self.take(offset)?;
                Some(Datum::Int(if *signed { (byte as i8).into() } else { byte.into() }))
            }
            Kind::Int { .. } => self.int(offset).map(Datum::Int),
            Kind::Enum(variants) => Some(variant(variants, self.int(offset)?)),
            Kind::F32 => {
                Some(f32::from_le_bytes(self.take(offset)?)).filter(|x| !x.is_nan()).map(Datum::F32)
            }
            Kind::F64 => {
                Some(f64::from_le_bytes(self.take(offset)?)).filter(|x| !x.is_nan()).map(Datum::F64)
            }
            Kind::String => {
                self.symbols.text(Symbol(u64::from_le_bytes(self.take(offset)?))).map(Datum::Text)
            }
        }
    }

    #[inline]
    fn int(self, offset: u32) -> Option<i64> {
        let known = self.take(offset + encoding::INT_KNOWN_OFFSET)? == [1];
        self.take(offset).filter(|_| known).map(i64::from_le_bytes)
    }

    #[inline]
    fn take<const N: usize>(self, offset: u32) -> Option<[u8; N]> {
        self.bytes.get(self.frame + offset as usize..)?.first_chunk().copied()
    }
}

fn variant(variants: &[String], index: i64) -> Datum<'_> {
    let name = usize::try_from(index).ok().and_then(|index| variants.get(index));
    name.map_or(Datum::Int(index), |name| Datum::Text(name.into()))
}

impl Batch {
    /// Each record's time, with its event and fields unless it only tells the time.
    pub fn records<'a>(
        &'a self,
        schema: &'a Schema,
    ) -> impl Iterator<Item = (i64, Option<(EventId, RecordRef<'a>)>)> {
        let mut at = 0;
        std::iter::from_fn(move || {
            let (time, event, size) = self.head_at(schema, at)?;
            let record = RecordRef::new(&self.bytes()[at..], self.symbols());
            at += size;
            Some((time, event.map(|event| (event, record))))
        })
    }

    /// The time, the event and the size of the record at byte `at`, if one is there.
    #[inline]
    pub fn head_at(&self, schema: &Schema, at: usize) -> Option<(i64, Option<EventId>, usize)> {
        let record = RecordRef::new(self.bytes().get(at..)?, self.symbols());
        let time = i64::from_le_bytes(record.take(TIME_OFFSET)?);
        let kind = u32::from_le_bytes(record.take(KIND_OFFSET)?);
        let size = match schema.events.get(kind as usize) {
            Some(event) if event.has_tail => u32::from_le_bytes(record.take(SIZE_OFFSET)?) as usize,
            Some(event) => event.blank.len(),
            None => HEADER_BYTES as usize,
        };
        (size <= record.bytes.len()).then_some((
            time,
            (kind != CLOCK_KIND).then_some(EventId(kind)),
            size,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{Scalar, Usage};

    fn slot(name: &str, kind: Kind) -> Slot {
        Slot::new(name, Shape::Scalar(Scalar::new(kind)), Usage::Read)
    }

    fn array_of(name: &str, element: Slot) -> Slot {
        let array = Array { element, fixed_len: None, stride: 0 };
        Slot::new(name, Shape::Array(Box::new(array)), Usage::Read)
    }

    #[test]
    fn nested_values_come_back_and_misfits_leave_nothing() {
        let point = vec![slot("id", Kind::INT), array_of("q", slot("", Kind::F32))];
        let points = array_of("points", Slot::new("", Shape::Record(point), Usage::Read));
        let fields = vec![slot("on", Kind::Bool), points, slot("frame", Kind::String)];
        let mut event = Event { fields, ..Event::default() };
        event.lay_out();
        let schema = Schema { events: vec![event] };
        let q = Value::List(vec![Value::Float(0.5), Value::Unknown]);
        let point = Value::Record(vec![("id".into(), Value::Int(i64::MIN)), ("q".into(), q)]);
        let values = vec![
            ("on".into(), Value::Unknown),
            ("points".into(), Value::List(vec![point.clone(), point])),
            ("frame".into(), Value::Text("base_footprint".into())),
        ];

        let mut batch = Batch::new();
        batch.push_clock(1);
        batch.push_values(&schema, EventId(0), 2, &values).unwrap();
        batch.push_values(&schema, EventId(0), 3, &[("on".into(), Value::Int(7))]).unwrap_err();

        let read: Vec<_> = batch
            .records(&schema)
            .map(|(time, record)| (time, record.map(|(id, record)| record.to_values(&schema[id]))))
            .collect();
        assert_eq!(read, [(1, None), (2, Some(values))]);
    }
}

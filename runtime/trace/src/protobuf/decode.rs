//! Writing the named fields of a message into a record.

use wai_msg::Definitions;
use wai_schema::{
    Array, Batch, EventId, Frame, Kind, RecordWriter, Schema, Shape, Slot, Usage, Value,
};

use super::descriptors::{Descriptor, Descriptors, Type};
use super::wire::{Cursor, Framing, Raw};
use crate::cdr::{Malformed, Number, match_fields, set_number, set_text};
use crate::error::Problem;
use crate::names::{find_field, fold};
use crate::unrecorded::{Unrecorded, neutral};

/// How many fields of a message are looked for in one pass over it.
const FIELDS_PER_PASS: usize = 8;

pub(crate) struct ProtobufDecoder {
    event: EventId,
    fields: Vec<FieldPlan>,
    pub unrecorded: Unrecorded,
}

struct FieldPlan {
    number: u64,
    ty: Type,
    slot: Slot,
    /// The plan of a message, or of the messages of a repeated field.
    inner: Vec<FieldPlan>,
    /// Each number of an enum with its variant's index, where the names match.
    variants: Vec<(i64, i64)>,
    /// Its value in a message that lacks it. `None` for the zero of its type.
    absent: Option<Value>,
}

impl ProtobufDecoder {
    pub fn new(
        schema: &Schema,
        event: EventId,
        descriptors: &Descriptors,
        definitions: &Definitions,
    ) -> Result<ProtobufDecoder, Problem> {
        let unrecorded = match_fields(&schema[event], definitions)?;
        let fields =
            plan(&schema[event].fields, &definitions.root().name, descriptors, definitions);
        Ok(ProtobufDecoder { event, fields, unrecorded })
    }

    /// Appends one record. If the message is malformed, all the record's fields are unknown.
    pub fn decode(
        &self,
        schema: &Schema,
        time: i64,
        message: &[u8],
        batch: &mut Batch,
    ) -> Result<(), Malformed> {
        let mut writer = batch.push(schema, self.event, time);
        let decoded = write_message(&self.fields, message, &mut writer, Frame::RECORD);
        if decoded.is_ok() {
            self.unrecorded.fill(&mut writer, Frame::RECORD);
        } else {
            writer.discard();
            batch.push(schema, self.event, time);
        }
        decoded
    }
}

/// The slots are known to fit the fields that `definitions` have.
fn plan(
    slots: &[Slot],
    message: &str,
    descriptors: &Descriptors,
    definitions: &Definitions,
) -> Vec<FieldPlan> {
    let defined = definitions.get(message).map_or(&[][..], |message| &message.fields);
    let field_plan = |field: &Descriptor| {
        let slot = &slots[find_field(slots, &field.name, defined.iter().map(|it| &*it.name))?];
        if !slot.is_stored() || defined.iter().all(|it| it.name != field.name) {
            return None;
        }
        let element = match &slot.shape {
            Shape::Array(array) => &array.element,
            _ => slot,
        };
        let names = descriptors.enums.get(&field.type_name).map_or(&[][..], Vec::as_slice);
        let (mut inner, mut variants) = (Vec::new(), Vec::new());
        match &element.shape {
            Shape::Record(slots) => inner = plan(slots, &field.type_name, descriptors, definitions),
            Shape::Scalar(scalar) => variants = match_variants(names, &scalar.kind),
            Shape::Array(_) => return None,
        }
        let absent = (field.has_presence && !field.is_repeated).then(|| unset(slot, field, names));
        let (number, slot) = (field.number, slot.clone());
        Some(FieldPlan { number, ty: field.ty?, slot, inner, variants, absent })
    };
    descriptors.messages.get(message).into_iter().flatten().filter_map(field_plan).collect()
}

/// `MODE_AUTO` is the variant `Auto`, unless one is called `ModeAuto`.
fn match_variants(names: &[(String, i64)], kind: &Kind) -> Vec<(i64, i64)> {
    let Kind::Enum(variants) = kind else { return Vec::new() };
    let matched = names.iter().filter_map(|(name, number)| {
        let mut tails = [0].into_iter().chain(name.match_indices('_').map(|(at, _)| at + 1));
        let plain = |name: &str| fold(name).replace('_', "");
        let index =
            tails.find_map(|at| variants.iter().position(|it| plain(it) == plain(&name[at..])));
        Some((*number, index? as i64))
    });
    matched.collect()
}

/// A field that was never set has the default that its schema states. With none it is unknown,
/// since a pose that was left out is not the origin.
fn unset(slot: &Slot, field: &Descriptor, names: &[(String, i64)]) -> Value {
    let stated = match (&slot.shape, field.default.as_deref()) {
        (Shape::Scalar(scalar), Some(text)) => match &scalar.kind {
            Kind::String => Some(Value::Text(text.to_owned())),
            Kind::Bool => text.parse().ok().map(Value::Bool),
            Kind::F32 | Kind::F64 => text.parse().ok().map(Value::Float),
            kind => {
                let named = names.iter().find(|it| it.0 == text).map(|it| it.1);
                let variants = match_variants(names, kind);
                named.or(text.parse().ok()).and_then(|it| variant(&variants, it)).map(Value::Int)
            }
        },
        _ => None,
    };
    stated.unwrap_or_else(|| unread_parts(slot))
}

/// Neutral where an action only carries a field, and unknown where a rule reads it.
fn unread_parts(slot: &Slot) -> Value {
    match &slot.shape {
        Shape::Record(fields) => {
            Value::Record(fields.iter().map(|it| (it.name.clone(), unread_parts(it))).collect())
        }
        _ if slot.usage == Usage::Carried => neutral(slot),
        _ => Value::Unknown,
    }
}

fn variant(variants: &[(i64, i64)], number: i64) -> Option<i64> {
    match variants {
        [] => Some(number),
        _ => variants.iter().find(|it| it.0 == number).map(|it| it.1),
    }
}

fn write_message(
    fields: &[FieldPlan],
    message: &[u8],
    writer: &mut RecordWriter,
    frame: Frame,
) -> Result<(), Malformed> {
    for fields in fields.chunks(FIELDS_PER_PASS) {
        // How often each has come, and its last value.
        let mut seen = [(0u32, Raw::default()); FIELDS_PER_PASS];
        let mut cursor = Cursor(message);
        while let Some((number, framing, value)) = cursor.field()? {
            if let Some(at) = fields.iter().position(|field| field.number == number) {
                if framing != fields[at].framing() && !fields[at].is_array() {
                    return Err(Malformed::Framing);
                }
                seen[at] = (seen[at].0 + 1, value);
            }
        }
        for (field, (count, last)) in fields.iter().zip(seen) {
            match (&field.slot.shape, &field.absent) {
                (_, Some(value)) if count == 0 => {
                    writer.set_value(frame, &field.slot, value).or(Err(Malformed::TooLarge))?
                }
                (Shape::Array(array), _) => {
                    field.write_array(array, message, last, writer, frame)?
                }
                // The parts of a message that comes several times are merged.
                (Shape::Record(_), _) if count > 1 => {
                    let mut whole = Vec::new();
                    field.for_each(message, |part| {
                        whole.extend_from_slice(part.bytes);
                        Ok(())
                    })?;
                    write_message(&field.inner, &whole, writer, frame)?;
                }
                _ => field.write(&field.slot, last, writer, frame)?,
            }
        }
    }
    Ok(())
}

impl FieldPlan {
    fn framing(&self) -> Framing {
        match self.ty {
            Type::Number { framing, .. } => framing,
            _ => Framing::Delimited,
        }
    }

    fn is_array(&self) -> bool {
        matches!(self.slot.shape, Shape::Array(_))
    }

    /// Visits each of its values in a message, whether numbers are packed or not.
    fn for_each(
        &self,
        message: &[u8],
        mut visit: impl FnMut(Raw) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let mut cursor = Cursor(message);
        while let Some((number, framing, value)) = cursor.field()? {
            match framing {
                _ if number != self.number => {}
                _ if framing == self.framing() => visit(value)?,
                Framing::Delimited => {
                    let mut packed = Cursor(value.bytes);
                    while !packed.0.is_empty() {
                        visit(packed.value(self.framing())?)?;
                    }
                }
                _ => return Err(Malformed::Framing),
            }
        }
        Ok(())
    }

    fn write_array(
        &self,
        array: &Array,
        message: &[u8],
        last: Raw,
        writer: &mut RecordWriter,
        frame: Frame,
    ) -> Result<(), Malformed> {
        let mut len = last.bytes.len();
        if self.ty != Type::Bytes {
            len = 0;
            self.for_each(message, |_| {
                len += 1;
                Ok(())
            })?;
        }
        if array.fixed_len.is_some_and(|fixed| fixed as usize != len) {
            return Ok(());
        }
        let first = writer.set_array(frame, self.slot.offset, array, len);
        let (first, mut index) = (first.ok_or(Malformed::TooLarge)?, 0);
        let mut write = |value: Raw| {
            index += 1;
            self.write(&array.element, value, writer, first.element(array, index - 1))
        };
        match self.ty {
            _ if !array.element.is_stored() => Ok(()),
            Type::Bytes => {
                last.bytes.iter().try_for_each(|&it| write(Raw { bits: it.into(), bytes: &[] }))
            }
            _ => self.for_each(message, write),
        }
    }

    /// Writes the field itself, or one of its elements.
    #[inline]
    fn write(
        &self,
        slot: &Slot,
        Raw { bits, bytes }: Raw,
        writer: &mut RecordWriter,
        frame: Frame,
    ) -> Result<(), Malformed> {
        let Shape::Scalar(scalar) = &slot.shape else {
            return write_message(&self.inner, bytes, writer, frame);
        };
        let (number, bits) = match self.ty {
            Type::Number { number: Number::Bool, .. } => (Number::Bool, u64::from(bits != 0)),
            Type::Number { number, is_zigzag: true, .. } => {
                (number, bits >> 1 ^ (bits & 1).wrapping_neg())
            }
            Type::Number { number, .. } => match variant(&self.variants, bits as i64) {
                Some(value) => (number, value as u64),
                None => return Ok(()),
            },
            Type::Bytes => (Number::Int { bytes: 1, signed: false }, bits),
            Type::Text | Type::Message => {
                let text = str::from_utf8(bytes).or(Err(Malformed::Text))?;
                set_text(text, writer, frame, slot.offset, &scalar.kind);
                return Ok(());
            }
        };
        set_number(number, bits, writer, frame, slot.offset, &scalar.kind)
    }
}

//! Records as little-endian CDR, and the message definition that describes them.

use std::fmt::Write;

use wai_schema::{Datum, Event, Kind, NANOS_PER_SECOND, RecordRef, Shape, Slot};

const ENCAPSULATION: [u8; 4] = [0, 1, 0, 0];

/// What the `std_msgs/Header` of a message is to say.
#[derive(Clone, Copy, Debug)]
pub struct Stamp<'a> {
    /// In nanoseconds. A trajectory keeps its own.
    pub time: i64,
    /// Used where the record's own is empty.
    pub frame_id: &'a str,
}

/// Replaces `out` by the record, laid out as the event's fields say. An unknown float is NaN, and
/// anything else that is unknown is zero or empty.
pub fn encode_cdr(out: &mut Vec<u8>, event: &Event, record: RecordRef<'_>, stamp: Stamp<'_>) {
    out.clear();
    out.extend(ENCAPSULATION);
    let mut writer = Writer(out);
    let mut fields = &event.fields[..];
    if let Some(frame_id) = frame_id_slot(event) {
        match &fields[0].shape {
            Shape::Record(header) if is_trajectory(fields) => writer.slot(&header[0], Some(record)),
            _ => writer.stamp(stamp.time),
        }
        match record.get(frame_id) {
            Datum::Text(own) if !own.is_empty() => writer.text(&own),
            _ => writer.text(stamp.frame_id),
        }
        fields = &fields[1..];
    }
    if event.fields.is_empty() {
        writer.number([0]);
    }
    fields.iter().for_each(|slot| writer.slot(slot, Some(record)));
}

/// Stamps anew a message that [`encode_cdr`] wrote, if it has a header and is no trajectory.
pub fn restamp_cdr(message: &mut [u8], event: &Event, time: i64) {
    if frame_id_slot(event).is_some() && !is_trajectory(&event.fields) {
        let mut start = ENCAPSULATION.to_vec();
        Writer(&mut start).stamp(time);
        message[..start.len()].copy_from_slice(&start);
    }
}

/// `header.frame_id`, if the event starts with a `std_msgs/Header`.
pub fn frame_id_slot(event: &Event) -> Option<&Slot> {
    match &event.fields.first().filter(|first| first.name == "header")?.shape {
        Shape::Record(fields) if standard_name(fields) == Some(HEADER) => fields.last(),
        _ => None,
    }
}

/// A trajectory's stamp says when it is to start, since its points are timed from there.
fn is_trajectory(fields: &[Slot]) -> bool {
    fields.iter().any(|slot| match &slot.shape {
        _ if slot.name == "time_from_start" => true,
        Shape::Scalar(_) => false,
        Shape::Record(fields) => is_trajectory(fields),
        Shape::Array(array) => is_trajectory(std::slice::from_ref(&array.element)),
    })
}

const HEADER: &str = "std_msgs/Header";
const TIME: &str = "builtin_interfaces/Time";

/// Viewers know these two by name.
fn standard_name(fields: &[Slot]) -> Option<&'static str> {
    let [first, second] = fields else { return None };
    let kind = |slot: &Slot, kind| matches!(&slot.shape, Shape::Scalar(it) if it.kind == kind);
    let int = |signed| Kind::Int { bits: 32, signed };
    match (first.name.as_str(), second.name.as_str(), &first.shape) {
        ("sec", "nanosec", _) if kind(first, int(true)) && kind(second, int(false)) => Some(TIME),
        ("stamp", "frame_id", Shape::Record(stamp))
            if standard_name(stamp) == Some(TIME) && kind(second, Kind::String) =>
        {
            Some(HEADER)
        }
        _ => None,
    }
}

struct Writer<'a>(&'a mut Vec<u8>);

impl Writer<'_> {
    fn number<const SIZE: usize>(&mut self, bytes: [u8; SIZE]) {
        let body = self.0.len() - ENCAPSULATION.len();
        self.0.resize(ENCAPSULATION.len() + body.next_multiple_of(SIZE), 0);
        self.0.extend(bytes);
    }

    fn stamp(&mut self, time: i64) {
        self.number((time.div_euclid(NANOS_PER_SECOND) as i32).to_le_bytes());
        self.number((time.rem_euclid(NANOS_PER_SECOND) as u32).to_le_bytes());
    }

    fn text(&mut self, text: &str) {
        self.number((text.len() as u32 + 1).to_le_bytes());
        self.0.extend(text.bytes().chain([0]));
    }

    fn slot(&mut self, slot: &Slot, record: Option<RecordRef<'_>>) {
        let datum = record.map_or(Datum::Unknown, |record| record.get(slot));
        match (&slot.shape, datum) {
            (Shape::Record(fields), _) if fields.is_empty() => self.number([0]),
            (Shape::Record(fields), _) => fields.iter().for_each(|field| self.slot(field, record)),
            (Shape::Array(array), datum) => {
                let (first, len) = match datum {
                    Datum::Array { first, len, .. } => (Some(first), len),
                    _ => (None, 0),
                };
                if array.fixed_len.is_none() {
                    self.number(len.to_le_bytes());
                }
                for index in 0..array.fixed_len.unwrap_or(len) {
                    let first = first.filter(|_| index < len);
                    self.slot(&array.element, first.map(|first| first.element(array, index)));
                }
            }
            (Shape::Scalar(scalar), datum) => self.scalar(&scalar.kind, datum),
        }
    }

    fn scalar(&mut self, kind: &Kind, datum: Datum<'_>) {
        let int = match (kind, datum) {
            (_, Datum::F32(value)) => return self.number(value.to_le_bytes()),
            (_, Datum::F64(value)) => return self.number(value.to_le_bytes()),
            (Kind::F32, _) => return self.number(f32::NAN.to_le_bytes()),
            (Kind::F64, _) => return self.number(f64::NAN.to_le_bytes()),
            (Kind::String, Datum::Text(text)) => return self.text(&text),
            (Kind::String, _) => return self.text(""),
            (Kind::Enum(names), Datum::Text(text)) => {
                names.iter().position(|name| *name == text).unwrap_or(0) as i64
            }
            (_, Datum::Bool(value)) => value.into(),
            (_, Datum::Int(value)) => value,
            _ => 0,
        };
        match kind {
            Kind::Int { bits: 64, .. } => self.number(int.to_le_bytes()),
            Kind::Int { bits: 32, .. } => self.number((int as u32).to_le_bytes()),
            Kind::Int { bits: 16, .. } => self.number((int as u16).to_le_bytes()),
            _ => self.number([int as u8]),
        }
    }
}

/// The event's fields as a `ros2msg` schema. Nested types are numbered, as their names are not kept.
pub fn message_definition(event: &Event) -> String {
    let mut types = Vec::new();
    let mut text = define(&event.fields, &mut types);
    for (name, body) in types {
        let _ = write!(text, "{:=<80}\nMSG: {name}\n{body}", "");
    }
    text
}

fn define(fields: &[Slot], types: &mut Vec<(String, String)>) -> String {
    fields.iter().map(|slot| format!("{} {}\n", type_name(slot, types), slot.name)).collect()
}

fn type_name(slot: &Slot, types: &mut Vec<(String, String)>) -> String {
    match &slot.shape {
        Shape::Scalar(scalar) => match scalar.kind {
            Kind::Bool => "bool".into(),
            Kind::Int { bits, signed } => format!("{}int{bits}", if signed { "" } else { "u" }),
            Kind::Enum(_) => "uint8".into(),
            Kind::F32 => "float32".into(),
            Kind::F64 => "float64".into(),
            Kind::String => "string".into(),
        },
        Shape::Array(array) => {
            let len = array.fixed_len.map(|len| len.to_string()).unwrap_or_default();
            format!("{}[{len}]", type_name(&array.element, types))
        }
        Shape::Record(fields) => {
            let body = define(fields, types);
            if let Some((name, _)) = types.iter().find(|(_, known)| *known == body) {
                return name.clone();
            }
            let numbered = || format!("wai/Part{}", types.len());
            let name = standard_name(fields).map_or_else(numbered, str::to_owned);
            types.push((name.clone(), body));
            name
        }
    }
}

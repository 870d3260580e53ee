//! Records and values as JSON. Unknown is `null`, and infinity `"inf"` or `"-inf"`.

use wai_schema::{Datum, Event, RecordRef, Slot, Value};

use crate::unrecorded::{Extent, Unrecorded};

/// Appends the stored fields as an object, with `null` for those that are `unrecorded`.
pub fn write_record(out: &mut Vec<u8>, event: &Event, record: RecordRef, unrecorded: &Unrecorded) {
    write_fields(out, &event.fields, record, unrecorded);
}

/// Appends one field, with an enum by name.
pub fn write_slot(out: &mut Vec<u8>, slot: &Slot, record: RecordRef, unrecorded: &Unrecorded) {
    let datum = record.get(slot);
    let in_elements = match (&datum, unrecorded.extent(slot)) {
        (Datum::Record(_), _) | (_, None) => Unrecorded::NONE,
        (_, Some(Extent::InElements(inner))) => inner,
        (_, Some(Extent::Whole(_))) => return write_null(out),
    };
    match datum {
        Datum::Unknown => write_null(out),
        Datum::Bool(value) => write_bool(out, value),
        Datum::Int(value) => write_int(out, value),
        Datum::F32(value) => write_f32(out, value),
        Datum::F64(value) => write_f64(out, value),
        Datum::Text(text) => write_text(out, &text),
        Datum::Record(slots) => write_fields(out, slots, record, unrecorded),
        Datum::Array { array, first, len } => write_list(out, *b"[]", 0..len, |out, index| {
            write_slot(out, &array.element, first.element(array, index), in_elements)
        }),
    }
}

pub fn write_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Unknown => write_null(out),
        Value::Bool(value) => write_bool(out, *value),
        Value::Int(value) => write_int(out, *value),
        Value::Float(value) => write_f64(out, *value),
        Value::Text(text) => write_text(out, text),
        Value::List(items) => write_list(out, *b"[]", items, write_value),
        Value::Record(fields) => write_list(out, *b"{}", fields, |out, (name, value)| {
            write_key(out, name);
            write_value(out, value);
        }),
    }
}

/// Appends the shortest text that reads back as the same `f64`.
pub fn write_f64(out: &mut Vec<u8>, value: f64) {
    match value {
        _ if value.is_finite() => out.extend(zmij::Buffer::new().format_finite(value).as_bytes()),
        f64::INFINITY => out.extend(b"\"inf\""),
        f64::NEG_INFINITY => out.extend(b"\"-inf\""),
        _ => write_null(out),
    }
}

/// Appends the shortest text that reads back as the same `f32`.
pub fn write_f32(out: &mut Vec<u8>, value: f32) {
    if value.is_finite() {
        out.extend(zmij::Buffer::new().format_finite(value).as_bytes());
    } else {
        write_f64(out, value.into());
    }
}

/// Appends a string with its quotes.
pub fn write_text(out: &mut Vec<u8>, text: &str) {
    // Writing a string to memory cannot fail.
    drop(serde_json::to_writer(out, text));
}

fn write_fields(out: &mut Vec<u8>, slots: &[Slot], record: RecordRef, unrecorded: &Unrecorded) {
    write_list(out, *b"{}", slots.iter().filter(|slot| slot.is_stored()), |out, slot| {
        write_key(out, &slot.name);
        write_slot(out, slot, record, unrecorded);
    });
}

fn write_list<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Vec<u8>, T),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(close);
}

fn write_key(out: &mut Vec<u8>, name: &str) {
    write_text(out, name);
    out.push(b':');
}

fn write_null(out: &mut Vec<u8>) {
    out.extend(b"null");
}

fn write_bool(out: &mut Vec<u8>, value: bool) {
    out.extend(if value { "true" } else { "false" }.as_bytes());
}

fn write_int(out: &mut Vec<u8>, value: i64) {
    out.extend(itoa::Buffer::new().format(value).as_bytes());
}

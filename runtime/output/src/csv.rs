//! A query's rows as CSV.

use wai_schema::{Datum, Event, Kind, RecordRef, Seconds, Shape, Slot};
use wai_trace::Unrecorded;
use wai_trace::json::write_slot;

use crate::json::Json;

/// Writes the records of one event. A nested field is a dotted column, and an array is JSON.
#[derive(Debug)]
pub struct CsvRows<'p> {
    columns: Vec<(String, &'p Slot)>,
}

impl<'p> CsvRows<'p> {
    /// Appends the header.
    pub fn new(out: &mut Vec<u8>, event: &'p Event) -> CsvRows<'p> {
        let columns = event.leaves();
        out.extend_from_slice(b"time");
        for (name, _) in &columns {
            out.push(b',');
            write_text(out, name.as_bytes());
        }
        out.push(b'\n');
        CsvRows { columns }
    }

    /// Appends one line. Unknown is an empty cell.
    pub fn write(&self, out: &mut Vec<u8>, time: i64, record: RecordRef<'_>) {
        Seconds(time).write(out);
        for (_, slot) in &self.columns {
            out.push(b',');
            let start = out.len();
            match (record.get(slot), &slot.shape) {
                (Datum::Unknown, _) => {}
                (Datum::Text(text), _) => write_text(out, text.as_bytes()),
                (_, Shape::Scalar(scalar)) if !matches!(scalar.kind, Kind::String) => {
                    write_slot(out, slot, record, Unrecorded::NONE)
                }
                _ => {
                    write_slot(out, slot, record, Unrecorded::NONE);
                    let json = out.split_off(start);
                    write_text(out, &json);
                }
            }
        }
        out.push(b'\n');
    }
}

/// An apostrophe goes before what a spreadsheet would take for a formula.
fn write_text(out: &mut Vec<u8>, text: &[u8]) {
    let needs_quotes = text.is_empty() || text.iter().any(|byte| b",\"\r\n;\t".contains(byte));
    out.extend(needs_quotes.then_some(b'"'));
    out.extend(text.first().filter(|first| b"=+-@\t\r".contains(first)).map(|_| b'\''));
    for &byte in text {
        out.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 }));
    }
    out.extend(needs_quotes.then_some(b'"'));
}

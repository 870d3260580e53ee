//! Text that is the same on every line, worked out once.

use wai_schema::{Datum, Event, RecordRef, Shape, Slot};
use wai_trace::Unrecorded;
use wai_trace::json::write_slot;

use super::write::Json;

const CHUNK_BYTES: usize = 32;

/// JSON text that is copied in whole chunks, which is quicker than a copy of any length.
#[derive(Debug)]
pub(super) struct Snippet {
    chunks: Vec<[u8; CHUNK_BYTES]>,
    padding: usize,
}

impl Snippet {
    pub fn new(text: &str) -> Snippet {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(text.len().next_multiple_of(CHUNK_BYTES), 0);
        Snippet { chunks: bytes.as_chunks().0.to_vec(), padding: bytes.len() - text.len() }
    }
}

impl Json for &Snippet {
    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) {
        self.chunks.iter().for_each(|chunk| out.extend_from_slice(chunk));
        out.truncate(out.len() - self.padding);
    }
}

/// An event's object: each scalar or array with the text before it.
#[derive(Debug)]
pub(super) struct Template<'p> {
    leaves: Vec<(Snippet, &'p Slot)>,
    end: Snippet,
}

impl<'p> Template<'p> {
    pub fn new(event: &'p Event) -> Template<'p> {
        fn walk<'p>(slots: &'p [Slot], text: &mut String, leaves: &mut Vec<(Snippet, &'p Slot)>) {
            text.push('{');
            for (index, slot) in slots.iter().filter(|slot| slot.is_stored()).enumerate() {
                *text += &format!("{}\"{}\":", if index > 0 { "," } else { "" }, slot.name);
                match &slot.shape {
                    Shape::Record(slots) => walk(slots, text, leaves),
                    _ => leaves.push((Snippet::new(&std::mem::take(text)), slot)),
                }
            }
            text.push('}');
        }
        let (mut text, mut leaves) = (String::new(), Vec::new());
        walk(&event.fields, &mut text, &mut leaves);
        Template { leaves, end: Snippet::new(&text) }
    }
}

/// A record as an object, with `null` for what is unrecorded.
pub(super) struct Record<'a>(pub &'a Template<'a>, pub RecordRef<'a>, pub &'a Unrecorded);

impl Json for Record<'_> {
    fn write(self, out: &mut Vec<u8>) {
        let Record(template, record, unrecorded) = self;
        for (before, slot) in &template.leaves {
            before.write(out);
            match record.get(slot) {
                Datum::F64(value) if unrecorded.is_empty() => value.write(out),
                _ => write_slot(out, slot, record, unrecorded),
            }
        }
        template.end.write(out);
    }
}

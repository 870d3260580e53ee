//! Writing a JSON object into the fields of a record.

use rustc_hash::FxHashSet;
use wai_schema::{Event, Frame, Kind, RecordWriter, Shape, Slot};

use super::bytes::bytes_at;
use super::tape::{Form, Tape, content};
use crate::coverage::{Coverage, parts};
use crate::error::{Problem, quoted};
use crate::names::{MAX_NAME_BYTES, MAX_STRANGERS};
use crate::text::{is_unknown, set_array, set_scalar, too_large};
use crate::unrecorded::Unrecorded;

/// What the JSON records of one event have held so far.
pub(crate) struct EventFields {
    coverage: Coverage,
    strangers: FxHashSet<String>,
    records: u64,
    pub unrecorded: Unrecorded,
}

/// Where the values of one record went, so that lines like it can skip the search.
pub(crate) struct Bindings<'a> {
    /// The token of each stored scalar, in order.
    pub scalars: Vec<(usize, u32, &'a Kind)>,
    /// Whether only scalars were stored.
    pub is_flat: bool,
}

impl EventFields {
    pub fn new(event: &Event) -> EventFields {
        let coverage = Coverage::new(&event.fields);
        let unrecorded = Unrecorded::new(event, &coverage);
        EventFields { coverage, strangers: FxHashSet::default(), records: 0, unrecorded }
    }

    pub fn has_come(&self) -> bool {
        self.records > 0
    }

    /// Writes the object on `tape`. The values at the tokens `envelope` need not be fields.
    pub fn write<'a>(
        &mut self,
        event: &'a Event,
        json: &[u8],
        tape: &Tape,
        envelope: &[Option<usize>],
        writer: &mut RecordWriter,
    ) -> Result<Bindings<'a>, Problem> {
        self.records += 1;
        let mut walk = Walk::new(json, tape, writer, self.records, &self.strangers);
        walk.envelope = envelope;
        let walked = walk.object(0, &event.fields, &mut self.coverage, Frame::RECORD);
        let Walk { bindings, has_news, new_strangers, .. } = walk;
        // Even a refused record has news, and a stand-in must never overwrite a recorded field.
        if has_news {
            self.unrecorded = Unrecorded::new(event, &self.coverage);
        }
        walked?;
        self.coverage.refuse_misspellings(event, "", &new_strangers)?;
        let room = MAX_STRANGERS.saturating_sub(self.strangers.len());
        self.strangers.extend(new_strangers.into_iter().take(room));
        self.unrecorded.fill(writer, Frame::RECORD);
        Ok(bindings)
    }

    /// Refuses a trace that has ended with a field that rules read still missing.
    pub fn require_read(&self, event: &Event) -> Result<(), Problem> {
        if !self.has_come() {
            return Ok(());
        }
        let mut strangers: Vec<String> = self.strangers.iter().cloned().collect();
        strangers.sort();
        self.coverage.require_read(event, "", &strangers)
    }
}

/// Writes one JSON text into one slot.
pub(crate) fn set_from_json(
    writer: &mut RecordWriter,
    frame: Frame,
    slot: &Slot,
    json: &[u8],
    tape: &mut Tape,
) -> Result<(), Problem> {
    tape.parse(json)?;
    let mut coverage = Coverage::new(parts(slot));
    Walk::new(json, tape, writer, 0, &FxHashSet::default()).value(0, slot, &mut coverage, frame)
}

/// Writes the string or word at `span` into a scalar.
#[inline]
pub(crate) fn set_from_token(
    writer: &mut RecordWriter,
    frame: Frame,
    offset: u32,
    kind: &Kind,
    json: &[u8],
    span: (usize, usize),
) -> Result<(), Problem> {
    let source = &json[span.0..span.1];
    if source.starts_with(b"\"") {
        let text = content(source)?;
        set_scalar(writer, frame, offset, kind, &text, (0, text.len()))
    } else if matches!(kind, Kind::String | Kind::Enum(_)) && is_unknown(source) {
        Ok(())
    } else {
        set_scalar(writer, frame, offset, kind, json, span)
    }
}

struct Walk<'a, 'b, 'w> {
    json: &'b [u8],
    tape: &'b Tape,
    writer: &'b mut RecordWriter<'w>,
    record: u64,
    envelope: &'b [Option<usize>],
    strangers: &'b FxHashSet<String>,
    new_strangers: Vec<String>,
    /// The dotted name of the value being written.
    path: String,
    has_news: bool,
    bindings: Bindings<'a>,
}

impl<'a, 'b, 'w> Walk<'a, 'b, 'w> {
    fn new(
        json: &'b [u8],
        tape: &'b Tape,
        writer: &'b mut RecordWriter<'w>,
        record: u64,
        strangers: &'b FxHashSet<String>,
    ) -> Self {
        Walk {
            json,
            tape,
            writer,
            record,
            envelope: &[],
            strangers,
            new_strangers: Vec::new(),
            path: String::new(),
            has_news: false,
            bindings: Bindings { scalars: Vec::new(), is_flat: true },
        }
    }

    fn object(
        &mut self,
        token: usize,
        slots: &'a [Slot],
        coverage: &mut Coverage,
        frame: Frame,
    ) -> Result<(), Problem> {
        let outer = self.path.len();
        for (key, value) in self.tape.members(token) {
            let key = key.content(self.json)?;
            let key = String::from_utf8_lossy(&key);
            self.path.extend([if outer > 0 { "." } else { "" }, &key]);
            self.member(&key, value, slots, coverage, frame)?;
            self.path.truncate(outer);
        }
        Ok(())
    }

    /// `key` may be dotted.
    fn member(
        &mut self,
        key: &str,
        token: usize,
        slots: &'a [Slot],
        coverage: &mut Coverage,
        frame: Frame,
    ) -> Result<(), Problem> {
        let (name, rest) =
            key.split_once('.').map_or((key, None), |(name, rest)| (name, Some(rest)));
        let Some(index) = slots.iter().position(|slot| slot.name == name) else {
            self.meet_stranger(token);
            return Ok(());
        };
        let (slot, part) = (&slots[index], &mut coverage.parts[index]);
        match (rest, &slot.shape) {
            _ if !slot.is_stored() => Ok(()),
            (None, _) => self.value(token, slot, part, frame),
            (Some(rest), Shape::Record(fields)) => self.member(rest, token, fields, part, frame),
            (Some(_), _) => {
                Err(self.blame(Problem::new(format!("`{name}` has no fields of its own"))))
            }
        }
    }

    fn meet_stranger(&mut self, token: usize) {
        let is_new = !self.envelope.contains(&Some(token))
            && self.path.len() <= MAX_NAME_BYTES
            && !self.strangers.contains(&self.path)
            && self.new_strangers.len() < MAX_STRANGERS
            && !self.new_strangers.contains(&self.path);
        if is_new {
            self.new_strangers.push(self.path.clone());
        }
    }

    fn value(
        &mut self,
        index: usize,
        slot: &'a Slot,
        coverage: &mut Coverage,
        frame: Frame,
    ) -> Result<(), Problem> {
        let token = self.tape.tokens[index];
        self.has_news |= !std::mem::replace(&mut coverage.is_recorded, true);
        let write = Some((self.record, frame));
        if std::mem::replace(&mut coverage.last_write, write) == write && token.form != Form::Object
        {
            return Err(self.blame(Problem::new("it is given twice")));
        }
        match (&slot.shape, token.form) {
            (Shape::Scalar(scalar), Form::Word | Form::Text) => {
                if self.bindings.is_flat {
                    self.bindings.scalars.push((index, slot.offset, &scalar.kind));
                }
                set_from_token(
                    self.writer,
                    frame,
                    slot.offset,
                    &scalar.kind,
                    self.json,
                    token.span(),
                )
                .map_err(|problem| self.blame(problem))
            }
            (Shape::Record(fields), Form::Object) => self.object(index, fields, coverage, frame),
            (Shape::Array(array), Form::Array | Form::Text) if array.is_packed() => {
                self.bindings.is_flat = false;
                self.has_news |= coverage.record_all();
                let bytes =
                    bytes_at(self.json, self.tape, index, array).map_err(|it| self.blame(it))?;
                let Some(bytes) = bytes else { return Ok(()) };
                let written = self.writer.set_packed(frame, slot.offset, array, &bytes);
                written.ok_or_else(|| self.blame(too_large(array)))
            }
            (Shape::Array(array), Form::Array) => {
                self.bindings.is_flat = false;
                let tape = self.tape;
                let first =
                    set_array(self.writer, frame, slot.offset, array, tape.children(index).count());
                let first = first.map_err(|problem| self.blame(problem))?;
                let Some(first) = first.filter(|_| array.stride > 0) else { return Ok(()) };
                (0..).zip(tape.children(index)).try_for_each(|(at, child)| {
                    self.value(
                        child,
                        &array.element,
                        &mut coverage.parts[0],
                        first.element(array, at),
                    )
                })
            }
            (_, Form::Word) if is_unknown(token.source(self.json)) => {
                self.bindings.is_flat = false;
                self.has_news |= coverage.record_all();
                Ok(())
            }
            (shape, _) => {
                let wanted = match shape {
                    Shape::Scalar(_) => "a single value",
                    Shape::Record(_) => "an object",
                    Shape::Array(_) => "an array",
                };
                let found = quoted(token.source(self.json));
                Err(self.blame(Problem::new(format!("{found} is not {wanted}"))))
            }
        }
    }

    fn blame(&self, problem: Problem) -> Problem {
        if self.path.is_empty() {
            return problem;
        }
        Problem { cause: format!("in {}, {}", quoted(&self.path), problem.cause), ..problem }
    }
}

//! Running a plan over one message.

use std::fmt;

use wai_msg::Definitions;
use wai_schema::{Batch, EventId, Frame, Kind, RecordWriter, Schema};

use super::plan::{ArrayStep, Step, plan, unaligned};
use super::store::{set_number, set_text};
use super::wire::{Encoding, Number, Wire};
use crate::coverage::may_be_missing;
use crate::error::Problem;
use crate::unrecorded::Unrecorded;

/// The most fields that the end of a message may lack. Each is one more layout to try.
const MAX_OPTIONAL: usize = 16;

/// Why a message does not fit its layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Malformed {
    Encapsulation,
    TooShort,
    TooLong,
    Bool,
    Text,
    TooLarge,
    Framing,
}

/// Decodes the CDR messages of one event.
pub struct CdrDecoder {
    event: EventId,
    encoding: Encoding,
    steps: Vec<Step>,
    unrecorded: Unrecorded,
    /// For an older message that lacks the last field, if that is declared with `allow missing`.
    shorter: Option<Box<CdrDecoder>>,
}

impl CdrDecoder {
    /// Plans to read messages laid out as `definitions` say, matching fields by name. Without
    /// them, the event's own fields are the layout. Either way, a message may lack its last fields
    /// if they are declared with `allow missing`.
    pub fn new(
        schema: &Schema,
        event: EventId,
        definitions: Option<&Definitions>,
    ) -> Result<CdrDecoder, Problem> {
        let wire = match definitions {
            Some(definitions) => Wire::defined(definitions.root(), definitions, Encoding::Cdr),
            None => Wire::declared(&schema[event].fields),
        };
        CdrDecoder::planned(schema, event, wire, MAX_OPTIONAL)
    }

    /// For messages that are laid out just as `definitions` say, with no header and no alignment.
    pub(crate) fn of(
        encoding: Encoding,
        schema: &Schema,
        event: EventId,
        definitions: &Definitions,
    ) -> Result<CdrDecoder, Problem> {
        let wire = Wire::defined(definitions.root(), definitions, encoding);
        let (steps, unrecorded) = plan(&schema[event], &wire)?;
        Ok(CdrDecoder { event, encoding, steps: unaligned(steps), unrecorded, shorter: None })
    }

    fn planned(
        schema: &Schema,
        event: EventId,
        wire: Wire,
        optional: usize,
    ) -> Result<CdrDecoder, Problem> {
        let (steps, unrecorded) = plan(&schema[event], &wire)?;
        let mut shorter = None;
        if let Wire::Struct(mut fields) = wire
            && let Some((last, _)) = fields.pop().filter(|_| optional > 0)
            && schema[event].fields.iter().any(|slot| slot.name == last && may_be_missing(slot))
        {
            let rest = CdrDecoder::planned(schema, event, Wire::Struct(fields), optional - 1)?;
            shorter = Some(Box::new(rest));
        }
        Ok(CdrDecoder { event, encoding: Encoding::Cdr, steps, unrecorded, shorter })
    }

    /// Appends one record. If the message is malformed, all the record's fields are unknown.
    ///
    /// `message` starts with the four bytes of its encapsulation header.
    pub fn decode(
        &self,
        schema: &Schema,
        time: i64,
        message: &[u8],
        batch: &mut Batch,
    ) -> Result<(), Malformed> {
        let mut writer = batch.push(schema, self.event, time);
        let decoded = match message {
            body if self.encoding != Encoding::Cdr => {
                Cursor::<true, false> { body, at: 0 }.message(&self.steps, &mut writer)
            }
            [0, 0, _, _, body @ ..] => {
                Cursor::<false, true> { body, at: 0 }.message(&self.steps, &mut writer)
            }
            [0, 1, _, _, body @ ..] => {
                Cursor::<true, true> { body, at: 0 }.message(&self.steps, &mut writer)
            }
            _ => Err(Malformed::Encapsulation),
        };
        if decoded.is_ok() {
            self.unrecorded.fill(&mut writer, Frame::RECORD);
        } else {
            writer.discard();
            if let (Err(Malformed::TooShort), Some(shorter)) = (decoded, &self.shorter) {
                return shorter.decode(schema, time, message, batch).or(decoded);
            }
            batch.push(schema, self.event, time);
        }
        decoded
    }

    /// The fields of an action that the definitions lack, and that hold neutral stand-ins.
    pub fn unrecorded(&self) -> &Unrecorded {
        &self.unrecorded
    }
}

struct Cursor<'a, const IS_LITTLE_ENDIAN: bool, const IS_CDR: bool> {
    body: &'a [u8],
    at: usize,
}

impl<'a, const IS_LITTLE_ENDIAN: bool, const IS_CDR: bool> Cursor<'a, IS_LITTLE_ENDIAN, IS_CDR> {
    fn message(mut self, steps: &[Step], writer: &mut RecordWriter) -> Result<(), Malformed> {
        self.run(steps, writer, Frame::RECORD)?;
        // Senders may pad a message to a multiple of four bytes.
        let padding = if IS_CDR { 3 } else { 0 };
        if self.body.len() - self.at <= padding { Ok(()) } else { Err(Malformed::TooLong) }
    }

    fn run(
        &mut self,
        steps: &[Step],
        writer: &mut RecordWriter,
        frame: Frame,
    ) -> Result<(), Malformed> {
        for step in steps {
            match step {
                &Step::Skip { size, count } => _ = self.take(size, count)?,
                &Step::F64 { offset } => {
                    writer.set_f64(frame, offset, f64::from_bits(self.unsigned::<8>()?))
                }
                Step::Number { number, offset, kind } => {
                    self.number(*number, writer, frame, *offset, kind)?
                }
                Step::Text { is_wide, target } => {
                    self.text(*is_wide, target.as_ref(), writer, frame)?
                }
                Step::Chars { len, offset, kind } => {
                    let mut parts = self.take(1, *len as usize)?.split(|&byte| byte == 0);
                    let text = str::from_utf8(parts.next().unwrap_or_default());
                    set_text(text.or(Err(Malformed::Text))?, writer, frame, *offset, kind);
                }
                Step::Array(array) => self.array(array, writer, frame)?,
            }
        }
        Ok(())
    }

    /// `count` numbers of `size` bytes. Only the first is aligned, so none of them take no padding.
    #[inline(always)]
    fn take(&mut self, size: usize, count: usize) -> Result<&'a [u8], Malformed> {
        let start =
            if count == 0 || !IS_CDR { self.at } else { (self.at + size - 1) & !(size - 1) };
        self.at = start.saturating_add(size.saturating_mul(count));
        self.body.get(start..self.at).ok_or(Malformed::TooShort)
    }

    #[inline(always)]
    fn unsigned<const SIZE: usize>(&mut self) -> Result<u64, Malformed> {
        let mut bytes = [0; 8];
        bytes[..SIZE].copy_from_slice(self.take(SIZE, 1)?);
        if !IS_LITTLE_ENDIAN {
            bytes[..SIZE].reverse();
        }
        Ok(u64::from_le_bytes(bytes))
    }

    fn number(
        &mut self,
        number: Number,
        writer: &mut RecordWriter,
        frame: Frame,
        offset: u32,
        kind: &Kind,
    ) -> Result<(), Malformed> {
        let bits = match number.size() {
            1 => self.unsigned::<1>()?,
            2 => self.unsigned::<2>()?,
            4 => self.unsigned::<4>()?,
            _ => self.unsigned::<8>()?,
        };
        set_number(number, bits, writer, frame, offset, kind)
    }

    fn text(
        &mut self,
        is_wide: bool,
        target: Option<&(u32, Kind)>,
        writer: &mut RecordWriter,
        frame: Frame,
    ) -> Result<(), Malformed> {
        let len = self.unsigned::<4>()? as usize;
        let bytes = match self.take(if is_wide { 4 } else { 1 }, len)? {
            bytes if is_wide || bytes.is_empty() || !IS_CDR => bytes,
            bytes => bytes.strip_suffix(b"\0").ok_or(Malformed::Text)?,
        };
        let Some((offset, kind)) = target else { return Ok(()) };
        let wide;
        let text = if is_wide {
            // Each UTF-16 unit is sent in four bytes.
            let mut units = Self { body: bytes, at: 0 };
            let units: Vec<u16> =
                std::iter::from_fn(|| Some(units.unsigned::<4>().ok()? as u16)).collect();
            wide = String::from_utf16(&units).or(Err(Malformed::Text))?;
            &wide
        } else {
            str::from_utf8(bytes).or(Err(Malformed::Text))?
        };
        set_text(text, writer, frame, *offset, kind);
        Ok(())
    }

    fn array(
        &mut self,
        step: &ArrayStep,
        writer: &mut RecordWriter,
        frame: Frame,
    ) -> Result<(), Malformed> {
        let len = match step.fixed_len {
            Some(len) => len as usize,
            None => self.unsigned::<4>()? as usize,
        };
        if len.saturating_mul(step.least_element_size) > self.body.len() - self.at {
            return Err(Malformed::TooShort);
        }
        let is_copied = step.is_packed && (IS_LITTLE_ENDIAN || step.least_element_size == 1);
        let mut elements = None;
        if let Some((offset, array)) = &step.target {
            if is_copied {
                let bytes = self.take(step.least_element_size, len)?;
                writer.set_packed(frame, *offset, array, bytes).ok_or(Malformed::TooLarge)?;
            } else {
                let first =
                    writer.set_array(frame, *offset, array, len).ok_or(Malformed::TooLarge)?;
                elements = Some((first, array));
            }
        }
        match step.element[..] {
            [] => {}
            _ if is_copied => {}
            [Step::Skip { size, count }] => _ = self.take(size, count.saturating_mul(len))?,
            _ => (0..len as u32).try_for_each(|index| {
                let frame = elements.map_or(frame, |(first, array)| first.element(array, index));
                self.run(&step.element, writer, frame)
            })?,
        }
        if let Some((offset, array)) = &step.target {
            writer.close_array(frame, *offset, array);
        }
        Ok(())
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Malformed::Encapsulation => "it is not plain CDR",
            Malformed::TooShort => "it is shorter than its type",
            Malformed::TooLong => "it is longer than its type",
            Malformed::Bool => "it has a bool that is neither 0 nor 1",
            Malformed::Text => "it has a string that is not terminated or not Unicode",
            Malformed::Framing => "it has a field that is not encoded as its type is",
            Malformed::TooLarge => "it has an array past the size limit",
        })
    }
}

impl std::error::Error for Malformed {}

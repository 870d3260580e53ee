//! The fast path: a line that differs from an earlier one only in its values needs no parsing.
//!
//! Whatever a template declines goes to the general decoder, which alone reports errors.

use wai_schema::{Batch, EventId, Frame, Kind, RecordWriter, Schema};

use super::fields::{Bindings, EventFields, set_from_token};
use super::tape::{Form, Tape, content, scalar_end};
use crate::text::{Decimal, TimeUnit, find_near, plain_bool};

const MAX_TEMPLATES: usize = 32;
const MAX_LINE_BYTES: usize = 4096;
const PIECE_BYTES: usize = 16;

/// What says which event a line is, and when. The indices are those of tokens.
pub(crate) struct Envelope {
    pub event: Option<EventId>,
    pub name: Option<usize>,
    pub time: usize,
    pub unit: TimeUnit,
}

#[derive(Default)]
pub(crate) struct Templates {
    templates: Vec<Template>,
    latest: usize,
}

struct Template {
    event: Option<EventId>,
    unit: TimeUnit,
    pieces: Vec<Piece>,
    /// The template of the line that last came after one of these.
    successor: usize,
}

/// Fixed text and the value after it.
#[derive(PartialEq)]
struct Piece {
    text: u128,
    mask: u128,
    len: usize,
    hole: Hole,
    offset: u32,
    kind: Kind,
    /// The byte after the value.
    stop: u8,
}

#[derive(Clone, Copy, PartialEq)]
enum Hole {
    None,
    Time,
    F64,
    Bool,
    Other,
    Skipped,
}

impl Templates {
    #[inline(always)]
    pub fn decode(
        &mut self,
        schema: &Schema,
        events: &[EventFields],
        lines: &[u8],
        start: usize,
        batch: &mut Batch,
    ) -> Option<(i64, usize)> {
        let mut index = self.templates.get(self.latest)?.successor;
        for _ in 0..self.templates.len() {
            if let Some(decoded) = self.templates[index].decode(schema, events, lines, start, batch)
            {
                self.templates[self.latest].successor = index;
                self.latest = index;
                return Some(decoded);
            }
            index = if index + 1 == self.templates.len() { 0 } else { index + 1 };
        }
        None
    }

    /// Makes a template of a line that has just been decoded.
    pub fn learn(
        &mut self,
        line: &[u8],
        tape: &Tape,
        envelope: Envelope,
        bindings: Option<Bindings>,
    ) {
        let Bindings { scalars, is_flat } =
            bindings.unwrap_or(Bindings { scalars: Vec::new(), is_flat: true });
        let is_envelope = |token| token == envelope.time || Some(token) == envelope.name;
        let is_suitable = self.templates.len() < MAX_TEMPLATES
            && is_flat
            && line.len() <= MAX_LINE_BYTES
            && line.ends_with(b"\n")
            && !scalars.iter().any(|scalar| is_envelope(scalar.0));
        if !is_suitable {
            return;
        }
        let (mut pieces, mut done, mut scalars) = (Vec::new(), 0, scalars.into_iter().peekable());
        for (index, token) in tape.tokens.iter().enumerate() {
            let (start, end) = token.span();
            let is_key = line[end..].trim_ascii_start().starts_with(b":");
            if matches!(token.form, Form::Object | Form::Array)
                || is_key
                || Some(index) == envelope.name
            {
                continue;
            }
            pieces.extend(line[done..start].chunks(PIECE_BYTES).map(Piece::fixed));
            let Some(piece) = pieces.last_mut() else { return };
            (piece.stop, done) = (line[end], end);
            piece.hole = if index == envelope.time { Hole::Time } else { Hole::Skipped };
            if let Some((_, offset, kind)) = scalars.next_if(|scalar| scalar.0 == index) {
                (piece.offset, piece.kind) = (offset, kind.clone());
                piece.hole = match kind {
                    Kind::F64 => Hole::F64,
                    Kind::Bool => Hole::Bool,
                    _ => Hole::Other,
                };
            }
        }
        pieces.extend(line[done..].chunks(PIECE_BYTES).map(Piece::fixed));
        if self.templates.iter().all(|known| known.pieces != pieces) {
            let (Envelope { event, unit, .. }, successor) = (envelope, self.templates.len());
            self.templates.push(Template { event, unit, pieces, successor });
        }
    }
}

impl Template {
    #[inline(always)]
    fn decode(
        &self,
        schema: &Schema,
        events: &[EventFields],
        lines: &[u8],
        start: usize,
        batch: &mut Batch,
    ) -> Option<(i64, usize)> {
        let Some(event) = self.event else {
            return self.read(lines, start, None).inspect(|&(time, _)| batch.push_clock(time));
        };
        let mut writer = batch.push(schema, event, 0);
        let Some((time, end)) = self.read(lines, start, Some(&mut writer)) else {
            writer.discard();
            return None;
        };
        writer.set_time(time);
        events[event.0 as usize].unrecorded.fill(&mut writer, Frame::RECORD);
        Some((time, end))
    }

    #[inline(always)]
    fn read(
        &self,
        lines: &[u8],
        mut at: usize,
        mut writer: Option<&mut RecordWriter>,
    ) -> Option<(i64, usize)> {
        let mut time = 0;
        for piece in &self.pieces {
            let text = u128::from_le_bytes(*lines.get(at..at + PIECE_BYTES)?.first_chunk()?);
            if text & piece.mask != piece.text {
                return None;
            }
            at += piece.len;
            at = match piece.hole {
                Hole::None => at,
                Hole::Time => {
                    let plain = find_near(lines, at, piece.stop)
                        .and_then(|end| Some((self.unit.plain(lines, at, end, b'.')?, end)));
                    (time, at) = plain.or_else(|| self.read_any_time(lines, at))?;
                    at
                }
                Hole::F64 => {
                    let writer = writer.as_deref_mut()?;
                    let plain = find_near(lines, at, piece.stop).and_then(|end| {
                        let value = Decimal::parse(lines, at, end, b'.')?.to_f64()?;
                        writer.set_f64(Frame::RECORD, piece.offset, value);
                        Some(end)
                    });
                    plain.or_else(|| piece.read_any(lines, at, writer))?
                }
                Hole::Bool => {
                    let writer = writer.as_deref_mut()?;
                    match plain_bool(lines, at) {
                        Some((stored, len)) => {
                            writer.bytes_mut()[piece.offset as usize] = stored;
                            at + len
                        }
                        None => piece.read_any(lines, at, writer)?,
                    }
                }
                Hole::Other => piece.read_any(lines, at, writer.as_deref_mut()?)?,
                Hole::Skipped => scalar_end(lines, at)?,
            };
        }
        Some((time, at))
    }

    #[inline(never)]
    fn read_any_time(&self, lines: &[u8], at: usize) -> Option<(i64, usize)> {
        let end = scalar_end(lines, at)?;
        Some((self.unit.parse(&content(&lines[at..end]).ok()?).ok()?, end))
    }
}

impl Piece {
    fn fixed(text: &[u8]) -> Piece {
        let (len, mut bytes) = (text.len(), [0; PIECE_BYTES]);
        bytes[..len].copy_from_slice(text);
        let (text, mask) = (u128::from_le_bytes(bytes), u128::MAX >> (8 * (PIECE_BYTES - len)));
        Piece { text, mask, len, hole: Hole::None, offset: 0, kind: Kind::Bool, stop: 0 }
    }

    #[inline(never)]
    fn read_any(&self, lines: &[u8], at: usize, writer: &mut RecordWriter) -> Option<usize> {
        let end = scalar_end(lines, at)?;
        set_from_token(writer, Frame::RECORD, self.offset, &self.kind, lines, (at, end)).ok()?;
        Some(end)
    }
}

//! A JSON Lines trace.

use wai_schema::{Batch, EventId, Schema};

use super::decoder::JsonDecoder;
use crate::error::{Place, Problem, TraceError};
use crate::text::{Clock, Input, TimeUnit};
use crate::trace::{BATCH_BYTES, Note, Origins, Reader};
use crate::unrecorded::Unrecorded;

pub(crate) struct JsonReader {
    input: Input,
    decoder: JsonDecoder,
    clock: Clock,
    /// As of the current batch; the decoder may be a line ahead.
    unrecorded: Vec<Unrecorded>,
    /// The line of each event's first record.
    first_lines: Vec<Option<u64>>,
}

impl JsonReader {
    pub fn new(input: Input, bare_unit: TimeUnit, schema: &Schema) -> JsonReader {
        let mut decoder = JsonDecoder::new(schema);
        decoder.bare_unit = bare_unit;
        let unrecorded = schema.ids().map(|id| decoder.unrecorded(id).clone()).collect();
        let first_lines = vec![None; schema.events.len()];
        JsonReader { input, decoder, clock: Clock::START, unrecorded, first_lines }
    }

    /// Stops before a line that is unlike those before it, or whose time runs backwards.
    #[inline(never)]
    fn read_familiar(&mut self, batch: &mut Batch, origins: &mut Origins) {
        let (lines, mut at, mut line) = (self.input.lines(), 0, self.input.line);
        let mut clock = self.clock;
        while batch.bytes().len() < BATCH_BYTES {
            let start = batch.bytes().len();
            let Some((time, end)) = self.decoder.decode_familiar(lines, at, batch) else { break };
            if clock.advance(time).is_err() {
                batch.truncate(start);
                break;
            }
            origins.push((start, line));
            (at, line) = (end, line + 1);
        }
        self.clock = clock;
        self.input.consume(at, line - self.input.line);
    }

    /// Reads one line, unless it has to start a batch of its own.
    fn read_any(&mut self, batch: &mut Batch, origins: &mut Origins) -> Result<bool, Problem> {
        let (lines, start) = (self.input.lines(), batch.bytes().len());
        let line = &lines[..memchr::memchr(b'\n', lines).map_or(lines.len(), |at| at + 1)];
        if !line.trim_ascii_start().is_empty() {
            let decoded = self.decoder.decode(line, None, batch).map_err(|problem| {
                self.decoder.blame_cut(line, self.input.ends_abruptly_at(line.len()), problem)
            })?;
            self.clock.advance(decoded.time).map_err(|problem| {
                batch.truncate(start);
                *problem
            })?;
            if let Some(event) = decoded.event {
                let (index, unrecorded) = (event.0 as usize, self.decoder.unrecorded(event));
                if !unrecorded.is_like(&self.unrecorded[index]) {
                    if start > 0 && self.first_lines[index].is_some() {
                        batch.truncate(start);
                        return Ok(false);
                    }
                    self.unrecorded[index] = unrecorded.clone();
                }
                self.first_lines[index].get_or_insert(self.input.line);
            }
            origins.push((start, self.input.line));
        }
        self.input.consume(line.len(), 1);
        Ok(true)
    }

    fn finish(&self) -> Result<(), TraceError> {
        let mut arrived =
            (0..).zip(&self.first_lines).filter_map(|(id, line)| Some((EventId(id), (*line)?)));
        arrived.try_for_each(|(event, line)| {
            self.decoder
                .require_read(event)
                .map_err(|problem| problem.on_line(self.input.name(), line))
        })
    }
}

impl Reader for JsonReader {
    fn read(&mut self, batch: &mut Batch, origins: &mut Origins) -> Result<bool, TraceError> {
        if self.input.lines().is_empty() && !self.input.extend()? {
            return self.finish().map(|()| false);
        }
        // The first line goes the general way, since the last batch may have ended for its sake.
        while self.read_any(batch, origins).map_err(|problem| self.input.locate(problem))? {
            self.read_familiar(batch, origins);
            if self.input.lines().is_empty() || batch.bytes().len() >= BATCH_BYTES {
                break;
            }
        }
        Ok(true)
    }

    fn unrecorded(&self, event: EventId) -> &Unrecorded {
        &self.unrecorded[event.0 as usize]
    }

    fn notes(&self, has_ended: bool) -> Vec<Note> {
        if has_ended { self.decoder.notes() } else { Vec::new() }
    }

    fn excuse(&mut self, event: EventId) {
        self.decoder.names.excuse(event);
    }

    fn progress(&self) -> Option<(u64, u64)> {
        self.input.progress()
    }

    fn place(&self, number: u64) -> Place {
        Place::Line(number)
    }
}

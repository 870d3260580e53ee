//! A CSV trace, row by row.

use wai_columns::Columns;
use wai_schema::{Batch, EventId, Schema};

use super::header::Header;
use super::pieces::Pieces;
use super::plan::plan;
use super::rows::{Parser, Rows};
use super::split::open_quote;
use crate::error::{Place, TraceError};
use crate::text::Input;
use crate::trace::{BATCH_BYTES, Note, Origins, Reader};
use crate::unrecorded::Unrecorded;

pub(crate) struct CsvReader {
    input: Input,
    parser: Parser,
    pieces: Pieces,
}

impl CsvReader {
    pub fn open(input: Input, header: Header, schema: &Schema) -> Result<CsvReader, TraceError> {
        let (layout, plans) =
            plan(&header, schema).map_err(|problem| problem.on_line(input.name(), header.line))?;
        let mut parser =
            Parser::new(schema.clone().into(), header.into(), layout.into(), plans.into());
        parser.mark(input.lines());
        Ok(CsvReader { input, parser, pieces: Pieces::new() })
    }

    /// Reads one row, unless it needs more input while the batch has records to deliver.
    fn read_any(&mut self, batch: &mut Batch, origins: &mut Origins) -> Result<bool, TraceError> {
        let len = match self.parser.splitter.split(self.input.lines()) {
            Some(len) => len,
            None if !batch.is_empty() => return Ok(false),
            None => self.close_quote()?,
        };
        let row = (&self.input.lines()[..len], self.input.line);
        let read = self.parser.read_split(row, self.input.ends_abruptly_at(len), batch, origins);
        self.input.consume(len, read.map_err(|problem| self.input.locate(problem))?);
        Ok(true)
    }

    /// Reads on to the end of a row that has a line break within quotes.
    fn close_quote(&mut self) -> Result<usize, TraceError> {
        while self.input.extend()? {
            if let Some(len) = self.parser.splitter.resume(self.input.lines()) {
                self.parser.mark(self.input.lines());
                return Ok(len);
            }
        }
        Err(self.input.locate(open_quote(&self.input)))
    }
}

impl Reader for CsvReader {
    fn read(&mut self, batch: &mut Batch, origins: &mut Origins) -> Result<bool, TraceError> {
        if self.pieces.read(&mut self.input, &mut self.parser, batch, origins) {
            return Ok(true);
        }
        if self.input.lines().is_empty() {
            if !self.input.extend()? {
                return Ok(false);
            }
            self.parser.mark(self.input.lines());
        }
        loop {
            let lines = (self.input.lines(), self.input.line);
            let (bytes, lines) = self.parser.read_plain(lines, BATCH_BYTES, batch, origins);
            self.input.consume(bytes, lines);
            let is_done = self.input.lines().is_empty() || batch.bytes().len() >= BATCH_BYTES;
            if is_done || !self.read_any(batch, origins)? {
                return Ok(true);
            }
        }
    }

    fn read_columns(&mut self) -> Option<(Columns, u64)> {
        let first = self.input.line;
        self.pieces.read_columns(&mut self.input, &mut self.parser).map(|it| (it, first))
    }

    fn unrecorded(&self, event: EventId) -> &Unrecorded {
        &self.parser.rows.plans[event.0 as usize].unrecorded
    }

    fn notes(&self, has_ended: bool) -> Vec<Note> {
        let Rows { schema, has_come, names, .. } = &self.parser.rows;
        if has_ended { names.notes(schema, |id| has_come[id.0 as usize]) } else { Vec::new() }
    }

    fn excuse(&mut self, event: EventId) {
        self.parser.rows.names.excuse(event);
    }

    fn progress(&self) -> Option<(u64, u64)> {
        self.input.progress()
    }

    fn place(&self, number: u64) -> Place {
        self.input.place(number)
    }
}

//! Turning the lines of a CSV trace into records.

use std::sync::Arc;

use wai_schema::{Batch, EventId, Schema};

use super::cells::Cells;
use super::header::Header;
use super::owned::{Owned, refuse_strays};
use super::plan::{EventPlan, Layout};
use super::split::{Row, Splitter, Stops};
use crate::error::{Problem, quoted};
use crate::text::{Clock, EventNames, is_mark, is_unknown};
use crate::trace::Origins;

/// Splits lines and hands their rows on.
pub(super) struct Parser {
    pub splitter: Splitter,
    stops: Stops,
    starts: Vec<usize>,
    pub layout: Arc<Layout>,
    pub rows: Rows,
    /// Whether the writer has been seen to leave off empty cells at a row's end.
    has_short_rows: bool,
}

/// Turns rows into records.
pub(super) struct Rows {
    pub schema: Arc<Schema>,
    pub header: Arc<Header>,
    pub plans: Arc<[EventPlan]>,
    /// By event.
    pub has_come: Vec<bool>,
    pub names: EventNames,
    pub cells: Cells,
    pub clock: Clock,
}

impl Parser {
    pub fn new(
        schema: Arc<Schema>,
        header: Arc<Header>,
        layout: Arc<Layout>,
        plans: Arc<[EventPlan]>,
    ) -> Parser {
        let (splitter, cells) = (Splitter::new(header.delimiter), Cells::new(header.delimiter));
        let (starts, has_come) = (vec![0; header.names.len() + 1], vec![false; plans.len()]);
        let names = EventNames::in_any_case(&schema);
        let rows = Rows { schema, header, plans, has_come, names, cells, clock: Clock::START };
        Parser { splitter, stops: Stops::default(), starts, layout, rows, has_short_rows: false }
    }

    /// A parser for the same header, which has seen no row.
    pub fn sibling(&self) -> Parser {
        let Rows { schema, header, plans, .. } = &self.rows;
        Parser::new(schema.clone(), header.clone(), self.layout.clone(), plans.clone())
    }

    /// Goes on from where a sibling that read the next lines has got to.
    pub fn follow(&mut self, sibling: &Parser) {
        let (own, other) = (&mut self.rows, &sibling.rows);
        own.has_come.iter_mut().zip(&other.has_come).for_each(|(own, other)| *own |= other);
        own.names.meet_strangers_of(&other.names);
        own.clock = own.clock.max(other.clock);
        self.has_short_rows |= sibling.has_short_rows;
    }

    /// Needed before any of these lines is read.
    pub fn mark(&mut self, lines: &[u8]) {
        self.stops.mark(lines, self.rows.header.delimiter);
    }

    /// Reads from the line number `line` on, and says how many bytes and lines it took. It stops
    /// once the batch has `limit` bytes, or before a row that has quotes, the wrong number of
    /// cells, or an error.
    #[inline(never)]
    pub fn read_plain(
        &mut self,
        (lines, line): (&[u8], u64),
        limit: usize,
        batch: &mut Batch,
        origins: &mut Origins,
    ) -> (usize, u64) {
        let (mut at, mut count, layout) = (0, 0, &*self.layout);
        let (delimiter, starts) = (self.rows.header.delimiter, &mut self.starts[..]);
        while batch.bytes().len() < limit {
            let Some(end) = self.stops.split_plain(lines, at, delimiter, starts) else { break };
            let start = batch.bytes().len();
            if self.rows.push(layout, Row { bytes: lines, starts }, batch).is_err() {
                batch.truncate(start);
                break;
            }
            origins.push((start, line + count));
            (at, count) = (end, count + 1);
        }
        (at, count)
    }

    /// Reads the row that the splitter holds, whose text is `row`, and counts its lines.
    pub fn read_split(
        &mut self,
        (row, line): (&[u8], u64),
        is_unterminated: bool,
        batch: &mut Batch,
        origins: &mut Origins,
    ) -> Result<u64, Problem> {
        let start = batch.bytes().len();
        self.push_split(is_unterminated, batch).inspect_err(|_| batch.truncate(start))?;
        origins.push((start, line));
        Ok(memchr::memchr_iter(b'\n', row).count() as u64)
    }

    fn push_split(&mut self, is_unterminated: bool, batch: &mut Batch) -> Result<(), Problem> {
        let (row, names) = (self.splitter.row(), &self.rows.header.names);
        if self.rows.header.is_filler(row) {
            return Ok(());
        }
        let (found, width) = (row.len(), names.len());
        let cut_short = || Problem::cut_short("its last row stops midway");
        let ragged = || Problem::new(format!("the row has {found} cells, and the header {width}"));
        if !row.is_blank_from(width) {
            return Err(ragged().hint("put quotes round a cell that holds the delimiter"));
        }
        let is_cut = is_unterminated && is_unfinished(row.text(found - 1));
        let is_short = names.iter().skip(found).any(|name| !name.is_empty());
        self.splitter.pad(width);
        let row = self.splitter.row();
        if is_short {
            let has_enough = self.rows.cells_needed(&self.layout, row) <= found;
            if is_unterminated && !(has_enough && self.has_short_rows) {
                return Err(cut_short());
            }
            if !has_enough {
                return Err(ragged().hint("leave a cell empty where its value is unknown"));
            }
            self.has_short_rows = true;
        }
        self.rows
            .push(&self.layout, row, batch)
            .map_err(|problem| if is_cut { cut_short() } else { *problem })
    }
}

/// Whether a cell looks like the first part of a value.
pub(super) fn is_unfinished(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text).to_lowercase();
    let begins = |word: &&str| word.starts_with(&text) && **word != text && !text.is_empty();
    let is_number = |text: &str| text.parse::<f64>().is_ok();
    text.contains('\0')
        || ["true", "false", "nan", "inf", "-inf", "null"].iter().any(begins)
        || !text.is_empty() && !is_number(&text) && is_number(&format!("{text}0"))
        || text.starts_with('[') && !text.ends_with(']')
}

/// Whether a cell that starts with `#` is what a spreadsheet writes for a value that it cannot
/// show, in any language. `#NV` and `####` could be comments, unless they stand among data.
fn is_spreadsheet_error(cell: &[u8], is_among_data: bool) -> bool {
    let word = String::from_utf8_lossy(&cell[1..]);
    let is_plainly_one = word.eq_ignore_ascii_case("n/a") || word.ends_with(['!', '?']);
    let is_code = word.starts_with(char::is_alphabetic) && !word.contains(char::is_lowercase);
    let is_overflow = !word.is_empty() && word.chars().all(|sign| sign == '#');
    !word.contains(char::is_whitespace)
        && (is_plainly_one || is_among_data && (is_code || is_overflow))
}

impl Rows {
    #[inline(always)]
    fn push(&mut self, layout: &Layout, row: Row, batch: &mut Batch) -> Result<(), Box<Problem>> {
        let (start, end) = row.span(self.header.time);
        let time =
            match self.header.unit.plain(row.bytes, start, end, self.cells.point.unwrap_or(b'.')) {
                Some(time) => time,
                None => match self.any_time(row)? {
                    Some(time) => time,
                    None => return Ok(()),
                },
            };
        self.clock.advance(time)?;
        match layout {
            Layout::Sole(event) => self.push_event(*event, time, row, batch),
            _ => self.push_chosen(layout, time, row, batch),
        }
    }

    #[inline(never)]
    fn push_chosen(
        &mut self,
        layout: &Layout,
        time: i64,
        row: Row,
        batch: &mut Batch,
    ) -> Result<(), Box<Problem>> {
        let start = batch.bytes().len();
        let named;
        let events = match layout {
            Layout::Sole(event) => std::slice::from_ref(event),
            Layout::Wide(events) => events,
            &Layout::Long { column, sole, ref owned } => {
                named = self.named_event(row, column, sole)?;
                refuse_strays(
                    owned,
                    named,
                    &self.header,
                    |&Owned { column, is_marker, .. }| {
                        let text = row.text(column);
                        !text.is_empty() && !is_unknown(text) && (!is_marker || is_mark(text))
                    },
                )?;
                named.as_slice()
            }
        };
        for &event in events {
            let plan = &self.plans[event.0 as usize];
            if matches!(layout, Layout::Wide(_)) && !is_in_wide_row(plan, row) {
                continue;
            }
            if let Some(refusal) = &plan.refusal {
                return Err(Box::new(refusal.clone()));
            }
            self.push_event(event, time, row, batch)?;
        }
        if batch.bytes().len() == start {
            batch.push_clock(time);
        }
        Ok(())
    }

    #[inline(always)]
    fn push_event(
        &mut self,
        event: EventId,
        time: i64,
        row: Row,
        batch: &mut Batch,
    ) -> Result<(), Box<Problem>> {
        let plan = &self.plans[event.0 as usize];
        self.has_come[event.0 as usize] = true;
        self.cells.write(plan, row, &mut batch.push(&self.schema, event, time)).map_err(|bad| {
            let (column, problem) = *bad;
            let cause =
                format!("in column {}, {}", quoted(&self.header.names[column]), problem.cause);
            Box::new(Problem { cause, ..problem })
        })
    }

    #[inline]
    fn named_event(
        &mut self,
        row: Row,
        column: usize,
        sole: Option<EventId>,
    ) -> Result<Option<EventId>, Box<Problem>> {
        match row.text(column) {
            [] if sole.is_some() => Ok(sole),
            [] if (0..row.len()).all(|at| at == self.header.time || row.text(at).is_empty()) => {
                Ok(None)
            }
            [] => Err(Box::new(Problem::new("the row has values but names no event"))),
            name => Ok(self.names.find(name)),
        }
    }

    /// `None` for a row that holds no data.
    #[inline(never)]
    fn any_time(&self, row: Row) -> Result<Option<i64>, Box<Problem>> {
        let ((start, end), unit) = (row.trimmed_span(self.header.time), &self.header.unit);
        if self.header.is_filler(row) {
            return Ok(None);
        }
        let plain = unit.plain(row.bytes, start, end, b'.');
        Ok(Some(plain.map_or_else(|| unit.parse(&row.bytes[start..end]), Ok)?))
    }

    /// A long row may stop after its own event's columns.
    fn cells_needed(&mut self, layout: &Layout, row: Row) -> usize {
        let &Layout::Long { column, sole, .. } = layout else { return self.header.names.len() };
        let event = self.named_event(row, column, sole).ok().flatten();
        let last = event.and_then(|event| self.plans[event.0 as usize].columns.last().copied());
        last.unwrap_or(0).max(column).max(self.header.time) + 1
    }
}

#[inline]
fn is_in_wide_row(plan: &EventPlan, row: Row) -> bool {
    plan.columns.iter().any(|&column| !row.text(column).is_empty())
        || plan.marker.is_some_and(|column| is_mark(row.text(column)))
}

impl Header {
    /// An empty row, a comment, or the header again, as in files that were joined.
    pub(super) fn is_filler(&self, row: Row) -> bool {
        let names = &self.names;
        let is_name = |(column, name): (usize, &String)| {
            let text = row.text(column);
            text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text) == name.as_bytes()
        };
        // A first column of text may start with `#` and still be data.
        let is_comment = || {
            row.text(0).starts_with(b"#")
                && (self.time == 0 || row.len() < names.len())
                && !is_spreadsheet_error(row.text(0), names.len() == 1 || !row.is_blank_from(1))
        };
        row.is_blank_from(0)
            || is_comment()
            || (self.written.iter())
                .any(|it| row.len() == it.len() && it.iter().enumerate().all(is_name))
    }
}

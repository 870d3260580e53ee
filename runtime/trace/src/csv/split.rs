//! Cutting a row into cells.

use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};

use crate::error::Problem;
use crate::text::{Input, mark_stops};

/// How many cells of the usual width one word of stops covers.
const CELLS_PER_WORD: usize = 5;
/// Room after the last cell, since numbers are loaded in whole words.
const SLACK: usize = 32;

/// Cell `i` runs from `starts[i]` up to the one byte that lies before `starts[i + 1]`.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub bytes: &'a [u8],
    pub starts: &'a [usize],
}

impl<'a> Row<'a> {
    pub fn len(self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn span(self, column: usize) -> (usize, usize) {
        // Narrowed so that the sum cannot wrap, which saves a second bounds check.
        let column = column as u32 as usize;
        let end = self.starts[column + 1] - 1;
        (self.starts[column], end)
    }

    /// Without its padding, and without quotes that the padding hid.
    #[inline]
    pub fn trimmed_span(self, column: usize) -> (usize, usize) {
        trim(self.bytes, self.span(column))
    }

    #[inline]
    pub fn text(self, column: usize) -> &'a [u8] {
        let (start, end) = self.trimmed_span(column);
        &self.bytes[start..end]
    }

    pub fn texts(self) -> Vec<String> {
        (0..self.len()).map(|at| String::from_utf8_lossy(self.text(at)).into_owned()).collect()
    }

    pub fn is_blank_from(self, column: usize) -> bool {
        (column..self.len()).all(|column| self.text(column).is_empty())
    }
}

#[inline]
pub(crate) fn trim(bytes: &[u8], (start, end): (usize, usize)) -> (usize, usize) {
    let cell = &bytes[start..end];
    let is_bare = |byte: &u8| (b'#'..=b'~').contains(byte) && *byte != b'\'';
    if cell.first().is_none_or(is_bare) && cell.last().is_none_or(is_bare) {
        return (start, end);
    }
    // Text is trimmed of the spaces of Unicode too, such as the one that does not break.
    let (front, len) = match str::from_utf8(cell) {
        Ok(text) => (text.len() - text.trim_start().len(), text.trim().len()),
        Err(_) => (cell.len() - cell.trim_ascii_start().len(), cell.trim_ascii().len()),
    };
    let (start, end) = (start + front, start + front + len);
    match bytes[start..end] {
        [b'"', .., b'"'] if front > 0 => (start + 1, end - 1),
        _ => (start, end),
    }
}

/// Appends a cell, in quotes if it needs them.
pub(crate) fn write_cell(out: &mut Vec<u8>, text: &[u8], delimiter: u8) {
    if memchr::memchr3(delimiter, b'"', b'\n', text).is_none() {
        return out.extend_from_slice(text);
    }
    out.push(b'"');
    out.extend(
        text.iter().flat_map(|&byte| [byte, byte].into_iter().take(1 + usize::from(byte == b'"'))),
    );
    out.push(b'"');
}

/// Where the cells of the buffered lines end, marked ahead so that no row waits on a search.
#[derive(Default)]
pub(crate) struct Stops {
    bits: Vec<u8>,
    marked: usize,
}

impl Stops {
    pub fn mark(&mut self, lines: &[u8], delimiter: u8) {
        mark_stops(lines, delimiter, &mut self.bits);
        self.marked = lines.len();
    }

    /// Splits the line at `at` and returns its end, if it has no quote and just the cells to fill
    /// `starts`. `lines` is what is left of those that were marked.
    #[inline(always)]
    pub fn split_plain(
        &self,
        lines: &[u8],
        at: usize,
        delimiter: u8,
        starts: &mut [usize],
    ) -> Option<usize> {
        let consumed = self.marked - lines.len();
        let word_at = |at: usize| {
            let bit = consumed + at;
            Some(
                u64::from_le_bytes(*self.bits.get(bit / 8..bit / 8 + 8)?.first_chunk()?)
                    >> (bit % 8),
            )
        };
        let (first, rest) = starts.split_first_mut()?;
        *first = at;
        let (mut next, mut stop) = (at, delimiter);
        // Loading a word at fixed columns keeps the branches predictable.
        for group in rest.chunks_mut(CELLS_PER_WORD) {
            let (mut base, mut stops) = (next, word_at(next)?);
            for start in group {
                if stop != delimiter {
                    return None;
                }
                while stops == 0 {
                    base += 64 - (consumed + base) % 8;
                    stops = word_at(base)?;
                }
                let end = base + stops.trailing_zeros() as usize;
                (stop, next) = (*lines.get(end)?, end + 1);
                stops &= stops - 1;
                *start = next;
            }
        }
        match stop {
            b'\n' => Some(next),
            b'\r' if lines.get(next) == Some(&b'\n') => Some(next + 1),
            _ => None,
        }
    }
}

/// What is wrong with a text that ends within the quotes of its next row.
pub(crate) fn open_quote(input: &Input) -> Problem {
    let line = memchr::memchr(b'\n', input.lines()).map_or(0, |at| at + 1);
    if input.ends_abruptly_at(line) {
        return Problem::cut_short("its last row stops inside quotes");
    }
    Problem::new("a quote is opened and never closed")
}

/// Splits any row, undoing its quotes.
pub(crate) struct Splitter {
    reader: csv_core::Reader,
    bytes: Vec<u8>,
    starts: Vec<usize>,
    /// The bytes read and written of a row whose quote is still open.
    open_at: (usize, usize),
}

impl Splitter {
    pub fn new(delimiter: u8) -> Splitter {
        let reader =
            ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build();
        Splitter { reader, bytes: Vec::new(), starts: Vec::new(), open_at: (0, 0) }
    }

    /// Splits the first row and returns its length, or `None` if a quote is still open at the end.
    pub fn split(&mut self, lines: &[u8]) -> Option<usize> {
        self.reader.reset();
        self.starts.clear();
        self.starts.push(0);
        self.open_at = (0, 0);
        if lines.starts_with(b"\n") {
            return Some(1);
        }
        self.resume(lines)
    }

    /// Splits the input's next row, which it waits for, and returns its length. `None` at the end.
    pub fn split_next(&mut self, input: &mut Input) -> Result<Option<usize>, Problem> {
        if input.lines().is_empty() && !input.read_lines()? {
            return Ok(None);
        }
        let mut len = self.split(input.lines());
        while len.is_none() && input.read_lines()? {
            len = self.resume(input.lines());
        }
        len.map(Some).ok_or_else(|| open_quote(input))
    }

    /// Goes on with an open row, once `lines` has grown.
    pub fn resume(&mut self, lines: &[u8]) -> Option<usize> {
        let (mut read, mut written) = self.open_at;
        while read < lines.len() {
            if self.bytes.len() < written + 2 * SLACK {
                self.bytes.resize(2 * written + 2 * SLACK, 0);
            }
            let room = self.bytes.len() - SLACK;
            let (result, taken, given) =
                self.reader.read_field(&lines[read..], &mut self.bytes[written..room]);
            (read, written) = (read + taken, written + given);
            if let ReadFieldResult::Field { record_end } = result {
                self.bytes[written] = b'\n';
                written += 1;
                self.starts.push(written);
                if record_end {
                    return Some(read);
                }
            }
        }
        self.open_at = (read, written);
        None
    }

    /// Adds empty cells until there are `len`.
    pub fn pad(&mut self, len: usize) {
        while let Some(&end) = self.starts.last().filter(|_| self.starts.len() <= len) {
            self.starts.push(end + 1);
            self.bytes.resize(self.bytes.len().max(end + 1), 0);
        }
    }

    pub fn row(&self) -> Row<'_> {
        Row { bytes: &self.bytes, starts: &self.starts }
    }
}

//! Buffered text, handed out in whole lines.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr2, memrchr};

use super::rewritten::Rewritten;
use crate::error::{Place, Problem, TraceError};

const BUFFER_BYTES: usize = 128 << 10;
/// What one core parses at a time, which stays in its cache.
const PIECE_BYTES: usize = 256 << 10;
const MAX_LINE_BYTES: usize = 64 << 20;

/// Counts the bytes taken from a file.
#[derive(Clone)]
pub(crate) struct Meter {
    done: Rc<Cell<u64>>,
    total: u64,
}

struct Metered<R>(R, Meter);

impl Meter {
    pub fn new(total: u64) -> Meter {
        Meter { done: Rc::default(), total }
    }

    pub fn done(&self) -> u64 {
        self.done.get()
    }

    pub fn watch(&self, stream: impl Read + 'static) -> Box<dyn Read> {
        Box::new(Metered(stream, self.clone()))
    }
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.done.update(|done| done + count as u64);
        Ok(count)
    }
}

pub(crate) struct Input {
    stream: Box<dyn Read>,
    name: PathBuf,
    meter: Option<Meter>,
    buffer: Vec<u8>,
    start: usize,
    lines_end: usize,
    filled: usize,
    /// Whether lines end in a lone carriage return, once the first line has shown it.
    ends_in_return: Option<bool>,
    has_ended: bool,
    is_unterminated: bool,
    /// Met while reading ahead, and held back until the lines before it have been consumed.
    failure: Option<Problem>,
    /// For lines that were put in another order, where each came from.
    sources: Option<Vec<u64>>,
    /// The number of the first line of [`Input::lines`].
    pub line: u64,
}

/// UTF-8, from that or from UTF-16 with a byte-order mark.
pub(crate) fn decode(stream: Box<dyn Read>) -> Box<dyn Read> {
    Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream))
}

impl Input {
    pub fn new(stream: Box<dyn Read>, name: &Path, meter: Option<Meter>) -> Input {
        Input {
            stream,
            name: name.to_owned(),
            meter,
            buffer: vec![0; BUFFER_BYTES],
            start: 0,
            lines_end: 0,
            filled: 0,
            ends_in_return: None,
            has_ended: false,
            is_unterminated: false,
            failure: None,
            sources: None,
            line: 1,
        }
    }

    /// The text that `rewrite` makes of this one. That consumes a row, appends as many lines, and
    /// says whether there was one.
    pub fn rewritten(
        mut self,
        mut rewrite: impl FnMut(&mut Input, &mut Vec<u8>) -> Result<bool, Problem> + 'static,
    ) -> Input {
        let (name, meter, line) = (self.name.clone(), self.meter.clone(), self.line);
        let stream = Rewritten::new(move |out: &mut Vec<u8>| {
            while rewrite(&mut self, out)? {
                if self.lines().is_empty() {
                    return Ok(true);
                }
            }
            Ok(false)
        });
        Input { line, ends_in_return: Some(false), ..Input::new(Box::new(stream), &name, meter) }
    }

    /// The lines that `write` appends one at a time. Each is made from a line of this text.
    pub fn reordered(
        self,
        sources: Vec<u64>,
        mut write: impl FnMut(&mut Vec<u8>) -> Result<bool, Problem> + 'static,
    ) -> Input {
        let stream = Rewritten::new(move |out: &mut Vec<u8>| {
            while out.len() < BUFFER_BYTES {
                if !write(out)? {
                    return Ok(false);
                }
            }
            Ok(true)
        });
        let input = Input::new(Box::new(stream), &self.name, self.meter);
        Input { line: 0, sources: Some(sources), ends_in_return: Some(false), ..input }
    }

    /// The whole lines that have been read and not consumed. Each ends in a line feed.
    #[inline]
    pub fn lines(&self) -> &[u8] {
        &self.buffer[self.start..self.lines_end]
    }

    #[inline]
    pub fn consume(&mut self, bytes: usize, lines: u64) {
        self.start += bytes;
        self.line += lines;
    }

    pub fn consume_lines(&mut self, bytes: usize) {
        let lines = memchr::memchr_iter(b'\n', &self.lines()[..bytes]).count();
        self.consume(bytes, lines as u64);
    }

    /// Whether the first `len` bytes of the lines reach the end of a text with no final line feed.
    pub fn ends_abruptly_at(&self, len: usize) -> bool {
        self.is_unterminated && self.start + len >= self.lines_end
    }

    pub fn progress(&self) -> Option<(u64, u64)> {
        self.meter.as_ref().map(|meter| (meter.done.get().min(meter.total), meter.total))
    }

    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Places a problem on the first line that is not consumed.
    pub fn locate(&self, problem: Problem) -> TraceError {
        problem.on_line(&self.name, self.source(self.line))
    }

    pub fn place(&self, line: u64) -> Place {
        Place::Line(self.source(line))
    }

    fn source(&self, line: u64) -> u64 {
        self.sources.as_ref().and_then(|lines| lines.get(line as usize).copied()).unwrap_or(line)
    }

    /// Consumes blank lines and returns the first visible byte.
    pub fn skip_blank_lines(&mut self) -> Result<Option<u8>, TraceError> {
        while !self.lines().is_empty() || self.extend()? {
            let len = memchr(b'\n', self.lines()).map_or(0, |at| at + 1);
            if let Some(&first) = self.lines()[..len].trim_ascii_start().first() {
                return Ok(Some(first));
            }
            self.consume(len, 1);
        }
        Ok(None)
    }

    /// Adds at least one line, or returns `false` at the end.
    pub fn extend(&mut self) -> Result<bool, TraceError> {
        self.read_lines().map_err(|problem| self.locate(problem))
    }

    /// The same, but a failure is held back until the lines before it have been consumed.
    pub fn peek_more(&mut self) -> bool {
        self.read_lines().map_err(|problem| self.failure = Some(problem)) == Ok(true)
    }

    /// Reads ahead in a file, and swaps `text` for a buffer that starts with the next lines. Gives
    /// their length, unless there are lines to consume first, as the file's last always is.
    pub fn take_lines(&mut self, text: &mut Vec<u8>) -> Option<usize> {
        if self.meter.is_none() || !self.lines().is_empty() {
            return None;
        }
        if !self.peek_more() || self.has_ended {
            return None;
        }
        let (len, rest) = (self.lines_end, &self.buffer[self.lines_end..self.filled]);
        text.resize(PIECE_BYTES.max(rest.len()), 0);
        text[..rest.len()].copy_from_slice(rest);
        (self.lines_end, self.filled) = (0, rest.len());
        std::mem::swap(text, &mut self.buffer);
        Some(len)
    }

    /// Puts back lines that were taken, before all others.
    pub fn unread(&mut self, lines: &[u8]) {
        self.buffer.splice(..self.start, lines.iter().copied());
        self.lines_end = self.lines_end - self.start + lines.len();
        (self.start, self.filled) = (0, self.filled - self.start + lines.len());
    }

    /// As [`Input::extend`], for a caller that places the problem.
    pub fn read_lines(&mut self) -> Result<bool, Problem> {
        self.failure.take().map_or(Ok(()), Err)?;
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.filled, 0);
            (self.filled, self.lines_end) = (self.filled - self.start, self.lines_end - self.start);
            self.start = 0;
        }
        while !self.has_ended {
            let from = self.filled;
            self.read()?;
            let from = self.normalise_line_ends(from);
            if let Some(last) = memrchr(b'\n', &self.buffer[from..self.filled]) {
                self.lines_end = from + last + 1;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read(&mut self) -> Result<(), Problem> {
        if self.filled >= MAX_LINE_BYTES {
            let cause = format!("a record is longer than {} MiB", MAX_LINE_BYTES >> 20);
            return Err(Problem::new(cause).hint("is a quote left open, or is this not text?"));
        }
        if self.filled == self.buffer.len() {
            self.buffer.resize(self.filled * 2, 0);
        }
        match self.stream.read(&mut self.buffer[self.filled..]) {
            Ok(0) => {
                self.has_ended = true;
                if self.filled > self.lines_end {
                    self.is_unterminated = self.buffer[self.filled - 1] != b'\r';
                    self.buffer[self.filled] = b'\n';
                    self.filled += 1;
                }
            }
            Ok(count) => self.filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Turns the line ends of classic Mac OS into line feeds, and says where new ones may start.
    fn normalise_line_ends(&mut self, mut from: usize) -> usize {
        if self.ends_in_return.is_none() {
            from = from.saturating_sub(1);
            let text = &self.buffer[from..self.filled];
            self.ends_in_return = memchr2(b'\n', b'\r', text).and_then(|at| match &text[at..] {
                [b'\r'] => None,
                [b'\r', next, ..] => Some(!matches!(next, b'\n' | b'\r')),
                _ => Some(false),
            });
        }
        if self.ends_in_return == Some(true) {
            let returns = self.buffer[from..self.filled].iter_mut().filter(|byte| **byte == b'\r');
            returns.for_each(|byte| *byte = b'\n');
        }
        from
    }
}

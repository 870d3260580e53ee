//! Writing a row's cells into a record.

use wai_schema::{Array, Frame, Kind, RecordWriter, Shape, Slot};

use super::plan::{EventPlan, Source};
use super::split::{Row, trim};
use crate::error::{Problem, quoted};
use crate::json::{Tape, set_from_json};
use crate::text::{Decimal, is_unknown, parse_pair, plain_bool, set_array, set_scalar};

/// A column, and what is wrong with its cell.
pub(crate) type BadCell = Box<(usize, Problem)>;

pub(crate) struct Cells {
    /// The file's decimal mark, once a number has shown it.
    pub point: Option<u8>,
    /// The number that showed it, if that could also have had a mark for thousands.
    doubtful: Option<String>,
    delimiter: u8,
    tape: Tape,
    number: Vec<u8>,
    spans: Vec<(usize, usize)>,
}

impl Cells {
    pub fn new(delimiter: u8) -> Cells {
        let point = (delimiter == b',').then_some(b'.');
        Cells {
            point,
            doubtful: None,
            delimiter,
            tape: Tape::default(),
            number: Vec::new(),
            spans: Vec::new(),
        }
    }

    /// Takes over what another has learnt of the file's decimal mark.
    pub fn learn_from(&mut self, other: &Cells) {
        self.point = other.point;
        self.doubtful.clone_from(&other.doubtful);
    }

    #[inline(always)]
    pub fn write(
        &mut self,
        plan: &EventPlan,
        row: Row,
        writer: &mut RecordWriter,
    ) -> Result<(), BadCell> {
        let mut floats = &plan.floats[..];
        while !floats.is_empty() {
            if let Some(point) = self.point.filter(|_| floats.len() > 1) {
                floats = write_pairs(floats, row, point, writer.bytes_mut());
            }
            for &(column, offset) in floats.split_off(..floats.len().min(2)).unwrap_or_default() {
                match self.point.and_then(|point| any_float(row.bytes, row.span(column), point)) {
                    Some(value) => writer.set_f64(Frame::RECORD, offset, value),
                    None => {
                        self.scalar_cell(row, column, writer, Frame::RECORD, offset, &Kind::F64)?
                    }
                }
            }
        }
        let mut record = writer.bytes_mut();
        for &(column, offset) in &plan.bools {
            let (start, end) = row.span(column);
            match plain_bool(row.bytes, start) {
                Some((stored, len)) if start + len == end => record[offset as usize] = stored,
                _ => {
                    self.scalar_cell(row, column, writer, Frame::RECORD, offset, &Kind::Bool)?;
                    record = writer.bytes_mut();
                }
            }
        }
        for (slot, source) in &plan.others {
            self.slot(row, source, writer, Frame::RECORD, slot)?;
        }
        plan.unrecorded.fill(writer, Frame::RECORD);
        Ok(())
    }

    fn slot(
        &mut self,
        row: Row,
        source: &Source,
        writer: &mut RecordWriter,
        frame: Frame,
        slot: &Slot,
    ) -> Result<(), BadCell> {
        match (source, &slot.shape) {
            _ if !slot.is_stored() => Ok(()),
            (&Source::Cell(column), Shape::Scalar(scalar)) => {
                self.scalar_cell(row, column, writer, frame, slot.offset, &scalar.kind)
            }
            (&Source::Cell(column), _) => self
                .compound(row.text(column), writer, frame, slot)
                .map_err(|problem| Box::new((column, problem))),
            (Source::Parts(sources), Shape::Record(fields)) => {
                sources.iter().try_for_each(|(&index, source)| {
                    self.slot(row, source, writer, frame, &fields[index as usize])
                })
            }
            (Source::Parts(sources), Shape::Array(array))
                if source.has_column(&|column| !row.text(column).is_empty()) =>
            {
                let first = set_array(writer, frame, slot.offset, array, source.elements(array));
                let Some(first) = first.map_err(|problem| Box::new((source.column(), problem)))?
                else {
                    return Ok(());
                };
                sources.iter().try_for_each(|(&index, source)| {
                    self.slot(row, source, writer, first.element(array, index), &array.element)
                })
            }
            (Source::Parts(_), _) => Ok(()),
        }
    }

    #[inline(never)]
    fn scalar_cell(
        &mut self,
        row: Row,
        column: usize,
        writer: &mut RecordWriter,
        frame: Frame,
        offset: u32,
        kind: &Kind,
    ) -> Result<(), BadCell> {
        self.scalar(row.bytes, row.trimmed_span(column), writer, frame, offset, kind)
            .map_err(|problem| Box::new((column, problem)))
    }

    pub fn scalar(
        &mut self,
        bytes: &[u8],
        span: (usize, usize),
        writer: &mut RecordWriter,
        frame: Frame,
        offset: u32,
        kind: &Kind,
    ) -> Result<(), Problem> {
        let text = &bytes[span.0..span.1];
        match kind {
            _ if text.is_empty() => return Ok(()),
            Kind::String if is_unknown(text) => return Ok(()),
            Kind::String => return set_scalar(writer, frame, offset, kind, bytes, span),
            // Where commas part the cells a point is a point, so only a failure needs a closer look.
            _ if self.delimiter == b','
                && set_scalar(writer, frame, offset, kind, bytes, span).is_ok() =>
            {
                return Ok(());
            }
            _ => {}
        }
        self.spell_plainly(text)?;
        set_scalar(writer, frame, offset, kind, &self.number, (0, self.number.len())).map_err(
            |problem| Problem {
                cause: problem.cause.replacen(&quoted(&self.number), &quoted(text), 1),
                ..problem
            },
        )
    }

    /// Copies a number into `self.number`, with a decimal point and an ASCII minus.
    fn spell_plainly(&mut self, text: &[u8]) -> Result<(), Problem> {
        self.number.clear();
        match text.strip_prefix("\u{2212}".as_bytes()) {
            Some(magnitude) => self.number.extend([b"-", magnitude].concat()),
            None => self.number.extend(text),
        }
        let Some(at) = memchr::memchr2(b'.', b',', &self.number) else { return Ok(()) };
        let mark = std::mem::replace(&mut self.number[at], b'.');
        let whole = self.number[..at].strip_prefix(b"-").unwrap_or(&self.number[..at]);
        let may_be_grouped = matches!(whole, [b'1'..=b'9', rest @ ..] if rest.len() < 3)
            && self.number.len() - at == 4
            && self.number[at + 1..].iter().all(u8::is_ascii_digit);
        let doubtful = may_be_grouped.then(|| quoted(text));
        if self.point.is_none() {
            (self.point, self.doubtful) = (Some(mark), doubtful);
        } else if self.point != Some(mark)
            && let Some(number) = doubtful.as_ref().or(self.doubtful.as_ref())
        {
            return Err(Problem::new(format!(
                "the mark in {number} may be for decimals or thousands"
            ))
            .hint("use one decimal mark throughout, and none for thousands"));
        }
        Ok(())
    }

    /// An array or a record in one cell.
    fn compound(
        &mut self,
        text: &[u8],
        writer: &mut RecordWriter,
        frame: Frame,
        slot: &Slot,
    ) -> Result<(), Problem> {
        if text.is_empty() || is_unknown(text) {
            return Ok(());
        }
        if let Shape::Array(array) = &slot.shape
            && let Shape::Scalar(scalar) = &array.element.shape
            && !text.contains(&b'"')
        {
            return self.list(text, writer, frame, slot.offset, array, &scalar.kind);
        }
        set_from_json(writer, frame, slot, text, &mut self.tape)
    }

    /// Elements parted by semicolons, commas or spaces, with or without brackets.
    fn list(
        &mut self,
        text: &[u8],
        writer: &mut RecordWriter,
        frame: Frame,
        offset: u32,
        array: &Array,
        kind: &Kind,
    ) -> Result<(), Problem> {
        let (inner, has_brackets) = match text {
            [b'[', inner @ .., b']'] | [b'(', inner @ .., b')'] => (inner.trim_ascii(), true),
            _ => (text, false),
        };
        // `1,5 2,5` has decimal commas, but `1, 5`, `1,5,2` and `[1,5]` do not.
        let has_decimal_commas = self.delimiter != b','
            && *kind != Kind::String
            && !has_brackets
            && inner.split(u8::is_ascii_whitespace).all(|word| {
                !word.ends_with(b",")
                    && !word.contains(&b'.')
                    && memchr::memchr_iter(b',', word).count() < 2
            });
        let is_separator =
            |byte: &u8| inner.contains(byte) && !(*byte == b',' && has_decimal_commas);
        let separator = b";|,".iter().copied().find(is_separator);
        let mut spans = std::mem::take(&mut self.spans);
        spans.clear();
        let mut start = 0;
        for item in inner.split(|byte| separator.map_or(byte.is_ascii_whitespace(), |s| s == *byte))
        {
            let (from, to) = trim(inner, (start, start + item.len()));
            match inner[from..to] {
                [] if separator.is_none() => {}
                [b'\'', .., b'\''] => spans.push((from + 1, to - 1)),
                _ => spans.push((from, to)),
            }
            start += item.len() + 1;
            if spans.len() > wai_schema::MAX_ARRAY_LEN as usize {
                break;
            }
        }
        let first = set_array(writer, frame, offset, array, spans.len())?;
        if let Some(first) = first.filter(|_| array.stride > 0) {
            for (index, &span) in (0..).zip(&spans) {
                self.scalar(
                    inner,
                    span,
                    writer,
                    first.element(array, index),
                    array.element.offset,
                    kind,
                )?;
            }
        }
        self.spans = spans;
        Ok(())
    }
}

/// Writes floats two at a time for as long as they are short decimals, and returns the rest.
#[inline(never)]
fn write_pairs<'a>(
    mut floats: &'a [(usize, u32)],
    row: Row,
    point: u8,
    record: &mut [u8],
) -> &'a [(usize, u32)] {
    while let [a, b, rest @ ..] = floats
        && let Some(values) = parse_pair(row.bytes, [row.span(a.0), row.span(b.0)], point)
    {
        for (offset, value) in [a.1 as usize, b.1 as usize].into_iter().zip(values) {
            record[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
        }
        floats = rest;
    }
    floats
}

/// A number with no padding and the file's own decimal mark.
#[inline(always)]
pub(super) fn any_float(bytes: &[u8], (start, end): (usize, usize), point: u8) -> Option<f64> {
    const LONGEST_EXACT: usize = 16;
    let short =
        (end - start <= LONGEST_EXACT).then(|| Decimal::parse(bytes, start, end, point)?.to_f64());
    short
        .flatten()
        .or_else(|| fast_float2::parse(&bytes[start..end]).ok().filter(|_| point == b'.'))
}

impl Source {
    pub(crate) fn has_column(&self, is_wanted: &impl Fn(usize) -> bool) -> bool {
        match self {
            Source::Cell(column) => is_wanted(*column),
            Source::Parts(sources) => sources.values().any(|source| source.has_column(is_wanted)),
        }
    }

    /// The length of an array that has a column for each element.
    pub(crate) fn elements(&self, array: &Array) -> usize {
        let last = match self {
            Source::Cell(_) => None,
            Source::Parts(sources) => sources.keys().next_back(),
        };
        last.map_or(0, |last| last + 1).max(array.fixed_len.unwrap_or(0)) as usize
    }

    /// The column of its last part.
    fn column(&self) -> usize {
        match self {
            Source::Cell(column) => *column,
            Source::Parts(sources) => sources.values().next_back().map_or(0, Source::column),
        }
    }
}

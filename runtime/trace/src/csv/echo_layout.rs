//! Which field each cell is in a row that lists a whole message, with no names and no lengths.

use wai_schema::{Array, Kind, Shape, Slot};

use super::split::Row;
use crate::coverage::parts;
use crate::names::time_parts;

/// What `ros2 topic echo` writes in place of an array's elements after the 128th.
const ELLIPSIS: &[u8] = b"...";

/// How the lengths of arrays are chosen.
#[derive(Clone, Copy)]
enum Lengths {
    /// Each has this many elements or none, as a joint state's and a scan's have.
    Equal(usize),
    /// Each goes on for as long as the cells are of its type.
    ByType,
}

/// One way to read a row.
#[derive(Default)]
pub(super) struct Fit {
    /// Of each array in order, and whether it is cut off after that.
    pub lengths: Vec<(usize, bool)>,
    /// The cell at which the first `stamp` starts.
    pub stamp: Option<usize>,
    /// The length that fitted the last row, which is tried first.
    usual: usize,
}

struct Walk<'a> {
    row: Row<'a>,
    at: usize,
    lengths: Lengths,
    /// Python writes every float with a point, which tells it from an integer beside it.
    is_strict: bool,
    fit: &'a mut Fit,
}

impl Fit {
    /// Says whether the row can be read as these fields.
    pub fn find(&mut self, fields: &[Slot], row: Row) -> bool {
        let has_arrays = any_array(fields, &|array| array.fixed_len.is_none());
        let is_strict = any_array(fields, &|array| {
            let is_int = matches!(&array.element.shape, Shape::Scalar(it) if matches!(it.kind, Kind::Int { .. }));
            is_int && array.fixed_len.is_none()
        });
        // Arrays of one length take a whole share of the cells that the other fields leave.
        let others = (1..=MAX_SHARES).flat_map(|shares| {
            let most = row.len() / shares;
            (most.saturating_sub(least_cells(fields))..=most).rev()
        });
        let equal =
            [self.usual].into_iter().chain(others.filter(|_| has_arrays)).map(Lengths::Equal);
        equal.chain([Lengths::ByType]).any(|lengths| {
            self.lengths.clear();
            self.stamp = None;
            let mut walk = Walk { row, at: 0, lengths, is_strict, fit: self };
            let fits = walk.fields(fields).is_some() && walk.at == row.len();
            if let (true, Lengths::Equal(len)) = (fits, lengths) {
                self.usual = len;
            }
            fits
        })
    }
}

/// The most cells that one element of each array may take in all.
const MAX_SHARES: usize = 64;

fn any_array(slots: &[Slot], is_wanted: &impl Fn(&Array) -> bool) -> bool {
    slots.iter().any(|slot| {
        matches!(&slot.shape, Shape::Array(array) if is_wanted(array))
            || any_array(parts(slot), is_wanted)
    })
}

/// With every array empty that can be.
fn least_cells(slots: &[Slot]) -> usize {
    let cells = slots.iter().map(|slot| match &slot.shape {
        Shape::Array(array) => {
            array.fixed_len.map_or(1, |len| least_cells(parts(slot)).saturating_mul(len as usize))
        }
        _ => least_cells(parts(slot)),
    });
    cells.fold(0, usize::saturating_add).max(1)
}

impl Walk<'_> {
    fn peek(&self) -> Option<&[u8]> {
        (self.at < self.row.len()).then(|| self.row.text(self.at))
    }

    /// An empty array, like a message with no fields, leaves one empty cell.
    fn take(&mut self, wanted: &[u8]) -> bool {
        let is_there = self.peek() == Some(wanted);
        self.at += usize::from(is_there);
        is_there
    }

    fn fields(&mut self, slots: &[Slot]) -> Option<()> {
        match slots {
            [] => self.take(b"").then_some(()),
            _ => slots.iter().try_for_each(|slot| self.slot(slot)),
        }
    }

    fn slot(&mut self, slot: &Slot) -> Option<()> {
        match &slot.shape {
            Shape::Scalar(scalar) => {
                let fits = self.is_a(&scalar.kind, self.peek()?);
                self.at += 1;
                fits.then_some(())
            }
            Shape::Record(fields) => {
                if slot.name == "stamp" && time_parts(slot).is_some() {
                    self.fit.stamp.get_or_insert(self.at);
                }
                self.fields(fields)
            }
            Shape::Array(array) => self.array(array),
        }
    }

    fn array(&mut self, array: &Array) -> Option<()> {
        let place = self.fit.lengths.len();
        self.fit.lengths.push((0, false));
        if array.fixed_len.is_none() && self.take(b"") {
            return Some(());
        }
        let wanted = match (array.fixed_len, self.lengths) {
            (Some(len), _) => Some(len as usize),
            (None, Lengths::Equal(len)) => Some(len),
            (None, Lengths::ByType) => None,
        };
        let mut len = 0;
        while Some(len) != wanted && self.peek().is_some_and(|cell| cell != ELLIPSIS) {
            let (at, arrays) = (self.at, self.fit.lengths.len());
            if self.slot(&array.element).is_none() {
                self.at = at;
                self.fit.lengths.truncate(arrays);
                break;
            }
            len += 1;
        }
        let is_cut = self.take(ELLIPSIS);
        self.fit.lengths[place] = (len, is_cut);
        (len > 0 && (is_cut || wanted.is_none_or(|wanted| wanted == len))).then_some(())
    }

    fn is_a(&self, kind: &Kind, cell: &[u8]) -> bool {
        let digits = cell.strip_prefix(b"-").unwrap_or(cell);
        let is_int = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
        let is_float = || fast_float2::parse::<f64, _>(cell).is_ok();
        match kind {
            Kind::Bool => cell.eq_ignore_ascii_case(b"true") || cell.eq_ignore_ascii_case(b"false"),
            Kind::Int { bits: 8, .. } | Kind::Enum(_) => is_int || byte(cell).is_some(),
            Kind::Int { .. } => is_int,
            Kind::F32 | Kind::F64 => is_float() && !(is_int && self.is_strict),
            Kind::String => is_int || !is_float() || matches!(self.lengths, Lengths::Equal(_)),
        }
    }
}

/// A `byte` is written as Python's `b'\x02'`.
pub(super) fn byte(cell: &[u8]) -> Option<u8> {
    match cell.strip_prefix(b"b'")?.strip_suffix(b"'")? {
        [b'\\', b'x', hex @ ..] => u8::from_str_radix(str::from_utf8(hex).ok()?, 16).ok(),
        b"\\t" => Some(b'\t'),
        b"\\n" => Some(b'\n'),
        b"\\r" => Some(b'\r'),
        &[byte] | &[b'\\', byte] => Some(byte),
        _ => None,
    }
}

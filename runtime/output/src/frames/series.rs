//! Columns that grow a row at a time, laid out as Arrow lays them out.

use std::sync::Arc;

use wai_schema::{Datum, Kind, RecordRef, Shape, Slot};
use wai_trace::Unrecorded;
use wai_trace::json::write_slot;

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub name: String,
    /// False in the rows that are null.
    pub known: Vec<bool>,
    pub cells: Cells,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cells {
    Bools(Vec<bool>),
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    /// Indices into a list of distinct names.
    Labels(Vec<i32>, Arc<[String]>),
    /// The offsets at which rows start, with one more for the end, and the rows in UTF-8.
    Texts(Vec<i64>, Vec<u8>),
}

impl Series {
    pub(super) fn new(name: &str, cells: Cells) -> Series {
        Series { name: name.to_owned(), known: Vec::new(), cells }
    }

    pub(super) fn labels<S: ToString>(name: &str, all: impl IntoIterator<Item = S>) -> Series {
        let all = all.into_iter().map(|label| label.to_string());
        Series::new(name, Cells::Labels(Vec::new(), all.collect()))
    }

    pub(super) fn texts(name: &str) -> Series {
        Series::new(name, Cells::Texts(vec![0], Vec::new()))
    }

    /// For a scalar, or for an array as JSON text.
    pub(super) fn of_field(name: &str, slot: &Slot) -> Series {
        let Shape::Scalar(scalar) = &slot.shape else { return Series::texts(name) };
        match &scalar.kind {
            Kind::Bool => Series::new(name, Cells::Bools(Vec::new())),
            Kind::Int { .. } => Series::new(name, Cells::Ints(Vec::new())),
            Kind::F32 | Kind::F64 => Series::new(name, Cells::Floats(Vec::new())),
            Kind::Enum(variants) => Series::labels(name, variants.iter()),
            Kind::String => Series::texts(name),
        }
    }

    /// A value of another type than the column's is null.
    #[inline(always)]
    pub(super) fn push(&mut self, datum: Datum<'_>) {
        fn add<T: Default>(cells: &mut Vec<T>, value: Option<T>) -> bool {
            let is_known = value.is_some();
            cells.push(value.unwrap_or_default());
            is_known
        }
        let is_known = match (&mut self.cells, datum) {
            (Cells::Bools(cells), Datum::Bool(value)) => add(cells, Some(value)),
            (Cells::Ints(cells), Datum::Int(value)) => add(cells, Some(value)),
            (Cells::Floats(cells), Datum::F64(value)) => add(cells, Some(value)),
            (Cells::Floats(cells), Datum::F32(value)) => add(cells, Some(value.into())),
            (Cells::Labels(cells, all), Datum::Int(index)) => {
                add(cells, (0..all.len() as i64).contains(&index).then_some(index as i32))
            }
            (Cells::Labels(cells, all), Datum::Text(text)) => {
                add(cells, all.iter().position(|label| *label == text).map(|index| index as i32))
            }
            (Cells::Texts(offsets, bytes), Datum::Text(text)) => {
                bytes.extend_from_slice(text.as_bytes());
                add(offsets, Some(bytes.len() as i64))
            }
            (Cells::Bools(cells), _) => add(cells, None),
            (Cells::Ints(cells), _) => add(cells, None),
            (Cells::Floats(cells), _) => add(cells, None),
            (Cells::Labels(cells, _), _) => add(cells, None),
            (Cells::Texts(offsets, bytes), _) => {
                offsets.push(bytes.len() as i64);
                false
            }
        };
        self.known.push(is_known);
    }

    /// An integer, or a label by its index.
    #[inline(always)]
    pub(super) fn push_int(&mut self, value: Option<impl TryInto<i64>>) {
        self.push(value.and_then(|value| value.try_into().ok()).map_or(Datum::Unknown, Datum::Int))
    }

    /// Text that `write` appends. It is null if there is none, or if it is JSON's `null`.
    #[inline]
    pub(super) fn push_written(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if let Cells::Texts(offsets, bytes) = &mut self.cells {
            let start = bytes.len();
            write(bytes);
            self.known.push(!matches!(&bytes[start..], b"" | b"null"));
            offsets.push(bytes.len() as i64);
        }
    }

    pub(super) fn push_field(
        &mut self,
        slot: &Slot,
        record: Option<RecordRef<'_>>,
        unrecorded: &Unrecorded,
    ) {
        match (record, &slot.shape) {
            (Some(record), Shape::Array(_)) => {
                self.push_written(|out| write_slot(out, slot, record, unrecorded))
            }
            (Some(record), _) if !unrecorded.lacks(slot) => self.push(record.get(slot)),
            _ => self.push(Datum::Unknown),
        }
    }
}

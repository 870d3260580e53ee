//! Copying a run of one column into one field of many records.

use wai_schema::{Batch, Frame, Kind, MAX_TIME, encoding};

use super::cell::set_plain;
use super::column::{Column, Number, Values};
use super::stamp::stamp;
use crate::error::Problem;
use crate::text::{Clock, TimeUnit};

/// Columns that are read side by side come from memory twice as fast as one after another.
pub(super) const ABREAST: usize = 4;

/// A row, counted from the first of the batch, and what is wrong with it.
pub(super) type BadRow = (usize, Box<Problem>);

/// A scalar that is in no array.
pub(super) struct Field {
    pub column: usize,
    pub offset: u32,
    pub kind: Kind,
}

/// A column from the first row of the batch on.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub column: &'a Column,
    pub first: usize,
}

impl<'a> Run<'a> {
    /// `places` gives rows, each with the byte at which its record starts.
    #[inline(never)]
    pub fn scatter(
        self,
        field: &Field,
        batch: &mut Batch,
        places: impl Iterator<Item = (usize, usize)>,
    ) -> Result<(), BadRow> {
        for (row, start) in places {
            let cell = self.column.cell(self.first + row);
            set_plain(&mut batch.reopen(start), Frame::RECORD, field.offset, &field.kind, cell)
                .map_err(|problem| (row, problem))?;
        }
        Ok(())
    }

    /// Fills in records of one `size`, a row each, if no cell needs a check. Says whether it did.
    pub fn copy(self, field: &Field, records: &mut [u8], size: usize) -> bool {
        let (offset, count) = (field.offset as usize, records.len() / size);
        let stored = |is_true| [if is_true { encoding::TRUE } else { encoding::FALSE }];
        match (&field.kind, &self.column.values) {
            (Kind::F64, _) if let Some(cells) = self.dense(Number::F64, count) => {
                let values = cells.iter().map(|cell| f64::from_ne_bytes(*cell).to_le_bytes());
                spread(values, records, size, offset)
            }
            (Kind::F32, _) if let Some(cells) = self.dense(Number::F32, count) => {
                let values = cells.iter().map(|cell| f32::from_ne_bytes(*cell).to_le_bytes());
                spread(values, records, size, offset)
            }
            (Kind::Bool, _) if let Some(cells) = self.dense(Number::Bool, count) => {
                spread(cells.iter().map(|&[byte]| stored(byte != 0)), records, size, offset)
            }
            (Kind::Bool, Values::Bools(bits)) if self.column.validity.is_empty() => {
                let values = (0..count).map(|row| bits.get(self.first + row).map_or([0], stored));
                spread(values, records, size, offset)
            }
            _ => return false,
        }
        true
    }

    /// Stamps records of one `size`, a row each.
    pub fn stamp(
        self,
        unit: &TimeUnit,
        clock: &mut Clock,
        records: &mut [u8],
        size: usize,
    ) -> Result<(), BadRow> {
        let (mut now, count) = (*clock, records.len() / size);
        let nanos = self.nanos(unit);
        let ticks = self.dense(Number::I64, count).unwrap_or_default();
        let allowed = -MAX_TIME / nanos..=MAX_TIME / nanos;
        for (row, record) in records.chunks_exact_mut(size).enumerate() {
            let time = match ticks.get(row).map(|cell| i64::from_ne_bytes(*cell)) {
                Some(ticks) if allowed.contains(&ticks) => ticks * nanos,
                _ => stamp(self.column.cell(self.first + row), unit).map_err(|it| (row, it))?,
            };
            now.advance(time).map_err(|problem| (row, problem))?;
            record[..8].copy_from_slice(&time.to_le_bytes());
        }
        *clock = now;
        Ok(())
    }

    /// The nanoseconds in one step of a column of stamps.
    pub fn nanos(self, unit: &TimeUnit) -> i64 {
        match self.column.values {
            Values::Times(_, nanos) => nanos,
            _ => unit.nanos(),
        }
    }

    fn dense<const N: usize>(self, kind: Number, count: usize) -> Option<&'a [[u8; N]]> {
        match &self.column.values {
            _ if !self.column.validity.is_empty() => None,
            Values::Times(..) if kind != Number::I64 => None,
            Values::Numbers(numbers) | Values::Times(numbers, _) => {
                numbers.dense(kind, self.first)?.get(..count)
            }
            _ => None,
        }
    }
}

/// [`Run::copy`] for several fields at once, if they and their columns are all plain `f64`.
#[inline(never)]
pub(super) fn copy_abreast(
    runs: [(Run, &Field); ABREAST],
    records: &mut [u8],
    size: usize,
) -> bool {
    let count = records.len() / size;
    let floats = runs.map(|(run, field)| {
        let cells = run.dense::<8>(Number::F64, count).filter(|_| field.kind == Kind::F64)?;
        Some((cells, field.offset as usize))
    });
    let [Some(a), Some(b), Some(c), Some(d)] = floats else { return false };
    for (record, row) in records.chunks_exact_mut(size).zip(0..count) {
        for (cells, offset) in [a, b, c, d] {
            let value = f64::from_ne_bytes(cells[row]);
            record[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
        }
    }
    true
}

#[inline(never)]
fn spread<const N: usize>(
    values: impl Iterator<Item = [u8; N]>,
    records: &mut [u8],
    size: usize,
    offset: usize,
) {
    for (record, value) in records.chunks_exact_mut(size).zip(values) {
        record[offset..offset + N].copy_from_slice(&value);
    }
}

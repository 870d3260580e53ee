//! Rows that each hold the same events.

use std::ops::Range;

use bytes::Bytes;
use wai_schema::{EventId, Symbols};

use crate::simd::{Isa, Kernel, Word, dispatch};

/// A stretch of a trace as columns. Each row has a time, and a record of each event in turn.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    /// Little-endian nanoseconds.
    pub times: Bytes,
    pub events: Vec<EventColumns>,
    /// The texts of the strings.
    pub symbols: Symbols,
}

#[derive(Clone, Debug)]
pub struct EventColumns {
    pub event: EventId,
    /// A record with no array elements, which has the bytes that are the same in every row.
    pub template: Vec<u8>,
    pub strips: Vec<Strip>,
}

/// The same `width` bytes of every record, side by side.
#[derive(Clone, Debug)]
pub struct Strip {
    pub offset: usize,
    /// 1, 4 or 8.
    pub width: usize,
    pub bytes: Bytes,
}

impl Columns {
    pub fn rows(&self) -> usize {
        self.times.len() / size_of::<i64>()
    }

    /// The size of one row's records.
    pub fn row_bytes(&self) -> usize {
        self.events.iter().map(|event| event.template.len()).sum()
    }

    /// Fills `records`, which has room for just these rows.
    pub fn write_records(&self, rows: Range<usize>, records: &mut [u8]) {
        let (size, mut start) = (self.row_bytes(), 0);
        if records.is_empty() {
            return;
        }
        let mut filled = 0;
        for EventColumns { template, .. } in &self.events {
            records[filled..][..template.len()].copy_from_slice(template);
            filled += template.len();
        }
        while filled < records.len() {
            let len = filled.min(records.len() - filled);
            records.copy_within(..len, filled);
            filled += len;
        }
        for event in &self.events {
            spread::<8>(&self.times, &rows, records, size, start);
            for Strip { offset, width, bytes } in &event.strips {
                match width {
                    1 => spread::<1>(bytes, &rows, records, size, start + offset),
                    4 => spread::<4>(bytes, &rows, records, size, start + offset),
                    _ => spread::<8>(bytes, &rows, records, size, start + offset),
                }
            }
            start += event.template.len();
        }
    }
}

fn spread<const N: usize>(
    cells: &[u8],
    rows: &Range<usize>,
    records: &mut [u8],
    size: usize,
    offset: usize,
) {
    for (record, cell) in
        records.chunks_exact_mut(size).zip(&cells.as_chunks::<N>().0[rows.clone()])
    {
        record[offset..offset + N].copy_from_slice(cell);
    }
}

/// Whether none of these little-endian integers is below the one before.
pub fn are_in_order(times: &[Word]) -> bool {
    struct InOrder<'a>(&'a [Word]);

    impl Kernel for InOrder<'_> {
        type Output = bool;

        #[inline(always)]
        fn run<I: Isa>(self, _: I) -> bool {
            let mut falls = 0;
            for (earlier, later) in self.0.iter().zip(self.0.get(1..).unwrap_or_default()) {
                falls += u64::from(i64::from_le_bytes(*later) < i64::from_le_bytes(*earlier));
            }
            falls == 0
        }
    }
    dispatch(InOrder(times))
}

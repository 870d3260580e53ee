//! A run of one column as the bytes that one field of its records would have.

use bytes::Bytes;
use wai_columns::{Strip, are_in_order};
use wai_schema::{Frame, Kind, MAX_TIME, encoding};

use super::cell::set_plain;
use super::column::{Bits, Number, Values};
use super::fill::{Field, Run};
use crate::strips::Scratch;
use crate::text::{Clock, TimeUnit};

/// The stored bools that each byte of bits stands for.
static BOOLS: [[u8; 8]; 256] = {
    let (mut bools, mut index) = ([[encoding::FALSE; 8]; 256], 0);
    while index < 8 * 256 {
        if (index / 8) >> (index % 8) & 1 == 1 {
            bools[index / 8][index % 8] = encoding::TRUE;
        }
        index += 1;
    }
    bools
};

impl Run<'_> {
    /// How many of the next `count` rows come before one that is null, or may be.
    pub fn filled(self, count: usize) -> usize {
        match self.column.values {
            Values::Numbers(_) | Values::Bools(_) => self.nulls(count).min().unwrap_or(count),
            _ => 0,
        }
    }

    /// `None` if a stamp is bad, or they are out of order.
    pub fn times(self, unit: &TimeUnit, clock: &mut Clock, count: usize) -> Option<Bytes> {
        let is_nanos = self.nanos(unit) == 1 && self.column.validity.is_empty();
        let Some(times) = self.shared(Number::I64, count).filter(|_| is_nanos) else {
            let mut times = vec![0; count * size_of::<i64>()];
            return self
                .stamp(unit, clock, &mut times, size_of::<i64>())
                .ok()
                .map(|()| times.into());
        };
        let words = times.as_chunks().0;
        let [first, last] = [words.first()?, words.last()?].map(|word| i64::from_le_bytes(*word));
        (first >= -MAX_TIME && last <= MAX_TIME && are_in_order(words)).then_some(())?;
        clock.advance(first).and_then(|()| clock.advance(last)).ok().map(|()| times)
    }

    /// Adds the field's strips, which share the column's memory if they can. `None` if a cell is bad.
    pub fn strips(self, field: &Field, count: usize, scratch: &mut Scratch) -> Option<()> {
        let offset = field.offset as usize;
        let stored = |is_true| if is_true { encoding::TRUE } else { encoding::FALSE };
        let plain = match (&field.kind, &self.column.values) {
            (_, Values::Times(..)) => None,
            (Kind::F64, _) => self.shared(Number::F64, count),
            (Kind::F32, _) => self.shared(Number::F32, count),
            (Kind::Int { .. } | Kind::Enum(_), _) if self.filled(count) == count => {
                let ints = self.shared(Number::I64, count);
                ints.inspect(|_| {
                    scratch.columns.template[offset + encoding::INT_KNOWN_OFFSET as usize] = 1
                })
            }
            (Kind::Bool, Values::Bools(bits)) => bools(bits, self.first, count),
            (Kind::Bool, _) => self
                .shared(Number::Bool, count)
                .map(|bytes| Vec::from_iter(bytes.iter().map(|&byte| stored(byte != 0))).into()),
            _ => None,
        };
        let Some(mut bytes) = plain else {
            return scratch.convert((field.offset, &field.kind), count, |row, writer| {
                let cell = self.column.cell(self.first + row);
                set_plain(writer, Frame::RECORD, field.offset, &field.kind, cell).ok()
            });
        };
        let width = bytes.len() / count;
        if self.nulls(count).next().is_some() {
            let (mut copy, unknown) =
                (bytes.to_vec(), &scratch.columns.template[offset..][..width]);
            self.nulls(count).for_each(|row| copy[row * width..][..width].copy_from_slice(unknown));
            bytes = copy.into();
        }
        scratch.columns.strips.push(Strip { offset, width, bytes });
        Some(())
    }

    /// The cells where they lie, if that is as a record holds them.
    fn shared(self, kind: Number, count: usize) -> Option<Bytes> {
        let (Values::Numbers(numbers) | Values::Times(numbers, _)) = &self.column.values else {
            return None;
        };
        let is_dense = numbers.kind == kind && numbers.stride == kind.bytes() as isize;
        let start = numbers.first.checked_add(self.first * kind.bytes())?;
        let cells = numbers.bytes.get(start..)?.get(..count * kind.bytes())?;
        (is_dense && cfg!(target_endian = "little")).then(|| numbers.bytes.slice_ref(cells))
    }

    /// The masked rows among the next `count`, mask by mask.
    fn nulls(self, count: usize) -> impl Iterator<Item = usize> {
        self.column.validity.iter().flat_map(move |bits| {
            let start = bits.first.wrapping_add(self.first);
            let is_full = move |row: &usize| {
                let bytes = bits.bytes.get(start.wrapping_add(*row) / 8..);
                bytes.and_then(|it| it.first_chunk()) == Some(&[u8::MAX; 9])
            };
            let doubtful = (0..count).step_by(64).filter(move |row| !is_full(row));
            let rows = doubtful.flat_map(move |row| row..count.min(row + 64));
            rows.filter(move |row| bits.get(self.first + row) != Some(true))
        })
    }
}

fn bools(bits: &Bits, first: usize, count: usize) -> Option<Bytes> {
    let first = bits.first.checked_add(first)?;
    let packed = bits.bytes.get(first / 8..)?.get(..(first % 8 + count).div_ceil(8))?;
    let stored = Vec::from_iter(packed.iter().map(|&byte| BOOLS[usize::from(byte)]));
    Some(Bytes::from(stored.into_flattened()).slice(first % 8..first % 8 + count))
}

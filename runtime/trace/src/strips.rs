//! Building one event's columns, with the code that writes records for any cell that is unusual.

use wai_columns::{Columns, EventColumns, Strip};
use wai_schema::{Batch, EventId, Frame, Kind, RecordWriter, Schema, encoding};

use crate::unrecorded::Unrecorded;

pub(crate) struct Scratch {
    pub columns: EventColumns,
    /// One record, which each cell is written to and copied from.
    batch: Batch,
}

impl Scratch {
    /// For an event with no arrays.
    pub fn new(schema: &Schema, event: EventId, unrecorded: &Unrecorded) -> Scratch {
        let mut batch = Batch::new();
        unrecorded.fill(&mut batch.push(schema, event, 0), Frame::RECORD);
        Scratch {
            columns: EventColumns { event, template: batch.bytes().to_vec(), strips: Vec::new() },
            batch,
        }
    }

    /// The bytes that `write` gives a field of `N` bytes, which is unknown before.
    #[inline(always)]
    pub fn cell<const N: usize>(
        &mut self,
        offset: usize,
        write: impl FnOnce(&mut RecordWriter) -> Option<()>,
    ) -> Option<[u8; N]> {
        let mut writer = self.batch.reopen(0);
        writer.bytes_mut()[offset..][..N].copy_from_slice(&self.columns.template[offset..][..N]);
        write(&mut writer)?;
        writer.bytes_mut()[offset..].first_chunk().copied()
    }

    /// Adds the strips of a field that `write` sets for each of `count` rows.
    pub fn convert(
        &mut self,
        (offset, kind): (u32, &Kind),
        count: usize,
        write: impl FnMut(usize, &mut RecordWriter) -> Option<()>,
    ) -> Option<()> {
        const KNOWN: usize = encoding::INT_KNOWN_OFFSET as usize;
        let offset = offset as usize;
        match kind {
            Kind::Bool => self.cells::<1>(offset, count, write).map(|it| self.push(offset, it)),
            Kind::F32 => self.cells::<4>(offset, count, write).map(|it| self.push(offset, it)),
            Kind::F64 | Kind::String => {
                self.cells::<8>(offset, count, write).map(|it| self.push(offset, it))
            }
            Kind::Int { .. } | Kind::Enum(_) => {
                let cells = self.cells::<{ KNOWN + 1 }>(offset, count, write)?;
                self.push(offset, cells.iter().map(|&[value @ .., _]| value).collect());
                self.push(offset + KNOWN, cells.iter().map(|cell| [cell[KNOWN]]).collect());
                Some(())
            }
        }
    }

    pub fn push<const N: usize>(&mut self, offset: usize, cells: Vec<[u8; N]>) {
        self.columns.strips.push(Strip { offset, width: N, bytes: cells.into_flattened().into() });
    }

    /// `None` if two strings have the same hash, which records report.
    pub fn add_to(self, columns: &mut Columns) -> Option<()> {
        columns.events.push(self.columns);
        columns.symbols.merge(self.batch.symbols()).ok()
    }

    fn cells<const N: usize>(
        &mut self,
        offset: usize,
        count: usize,
        mut write: impl FnMut(usize, &mut RecordWriter) -> Option<()>,
    ) -> Option<Vec<[u8; N]>> {
        let mut cells = vec![[0; N]; count];
        for (row, cell) in cells.iter_mut().enumerate() {
            *cell = self.cell(offset, |writer| write(row, writer))?;
        }
        Some(cells)
    }
}

//! A table's rows as records.

use bench_common::{Result, Table};
use wai::schema::{Kind, Shape};
use wai::{Batch, EventId, Frame, Schema};

/// For each stored field of one event, its place in a row and its offset in the record.
#[derive(Default)]
struct Places {
    floats: Vec<(usize, u32)>,
    ints: Vec<(usize, u32)>,
    bools: Vec<(usize, u32)>,
}

pub struct Records<'a> {
    schema: &'a Schema,
    events: Vec<Places>,
    /// Row after row, each the time, the event, then the fields.
    cells: Vec<f64>,
    width: usize,
}

impl<'a> Records<'a> {
    pub fn new(schema: &'a Schema, table: &Table) -> Result<Records<'a>> {
        let first_event = vec![0.0; table.rows()];
        let mut columns =
            vec![table.column("time")?, table.column("event").unwrap_or(&first_event)];
        let mut events = Vec::new();
        for event in &schema.events {
            let mut places = Places::default();
            for (name, slot) in event.leaves().into_iter().filter(|_| !event.is_emitted) {
                let list = match &slot.shape {
                    Shape::Scalar(scalar) if scalar.kind == Kind::F64 => &mut places.floats,
                    Shape::Scalar(scalar) if scalar.kind == Kind::INT => &mut places.ints,
                    Shape::Scalar(scalar) if scalar.kind == Kind::Bool => &mut places.bools,
                    _ => return Err(format!("`{name}` is not an f64, an int or a bool").into()),
                };
                list.push((columns.len(), slot.offset));
                columns.push(table.column(&name)?);
            }
            events.push(places);
        }
        let rows = (0..table.rows()).map(|row| columns.iter().map(move |column| column[row]));
        Ok(Records { schema, events, cells: rows.flatten().collect(), width: columns.len() })
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.cells.chunks_exact(self.width)
    }

    pub fn batch(&self) -> Batch {
        let mut batch = Batch::new();
        self.rows().for_each(|row| self.push(row, &mut batch));
        batch
    }

    #[inline]
    pub fn push(&self, row: &[f64], batch: &mut Batch) {
        let event = EventId(row[1] as u32);
        let places = &self.events[event.0 as usize];
        let mut record = batch.push(self.schema, event, row[0] as i64);
        for &(cell, offset) in &places.floats {
            record.set_f64(Frame::RECORD, offset, row[cell]);
        }
        for &(cell, offset) in &places.ints {
            record.set_int(Frame::RECORD, offset, row[cell] as i64);
        }
        for &(cell, offset) in &places.bools {
            record.set_bool(Frame::RECORD, offset, row[cell] != 0.0);
        }
    }
}

//! Tables in memory, read where they lie. They have the layouts and the column names of CSV.

mod cell;
mod column;
mod fill;
mod gaps;
mod reader;
mod rows;
mod stamp;
mod stretch;
mod strips;
mod unit;

pub use bytes::Bytes;
pub use cell::{set_row, set_value};
pub use column::{Bits, Column, Number, Numbers, Values};
pub(crate) use reader::TableReader;
pub use stamp::{seconds_to_nanos, value_to_nanos};

/// Named columns of one length, each in any number of chunks.
#[derive(Clone, Debug, Default)]
pub struct Table {
    columns: Vec<(String, Vec<Column>)>,
    /// The columns whose nulls may have been NaN.
    blurred: Vec<usize>,
    index: Option<Vec<Column>>,
}

impl Table {
    /// Adds a column. One of records is added as its fields, under dotted names.
    pub fn push(&mut self, name: &str, chunks: Vec<Column>) {
        let Some(Values::Records(fields)) = chunks.first().map(|chunk| &chunk.values) else {
            return self.columns.push((name.to_owned(), chunks));
        };
        for (index, (field, _)) in fields.iter().enumerate() {
            let parts = chunks.iter().filter_map(|chunk| chunk.field(index));
            self.push(&crate::coverage::join(name, field), parts.collect());
        }
    }

    /// The same for a source that has made null of both its empty cells and its NaNs.
    pub fn push_blurred(&mut self, name: &str, chunks: Vec<Column>) {
        let first = self.columns.len();
        self.push(name, chunks);
        self.blurred.extend(first..self.columns.len());
    }

    /// Gives the rows their times, for the case that no column does.
    pub fn set_index(&mut self, chunks: Vec<Column>) {
        self.index = Some(chunks);
    }
}

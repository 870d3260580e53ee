//! CSV, long and wide.

mod cells;
mod columns;
mod header;
mod plan;
mod reader;
mod split;

pub(crate) use reader::CsvReader;

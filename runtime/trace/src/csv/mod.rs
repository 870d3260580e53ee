//! CSV, long and wide.

mod cells;
mod columns;
mod contents;
mod grid;
mod header;
mod owned;
mod pieces;
mod plan;
mod reader;
mod rows;
mod split;

pub(crate) use contents::list;
pub(crate) use header::Header;
pub(crate) use owned::{Owned, refuse_strays};
pub(crate) use plan::{EventPlan, Layout, Source, plan};
pub(crate) use reader::CsvReader;

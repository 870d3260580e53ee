//! CSV, long and wide.

mod cells;
mod columns;
mod contents;
mod dialect;
mod echo;
mod echo_layout;
mod grid;
mod header;
mod open;
mod owned;
mod pieces;
mod plan;
mod plot;
mod reader;
mod rows;
mod split;
mod units;

pub(crate) use contents::list;
pub(crate) use header::{Header, Sole};
pub(crate) use open::open;
pub(crate) use owned::{Owned, refuse_strays};
pub(crate) use plan::{EventPlan, Layout, Source, plan};

//! Records: reading them, keeping them and making them.

mod access;
mod build;
mod history;
mod leaf;
mod store;
mod walk;

pub(crate) use history::History;
pub(crate) use leaf::{Record, leaves_of, pieces, type_of};
pub(crate) use store::Store;
pub use store::record_bytes;
pub(crate) use walk::{Position, Spot};

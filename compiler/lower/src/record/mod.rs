//! Records: reading them, keeping them and making them.

pub(crate) mod access;
mod build;
pub(crate) mod history;
pub(crate) mod leaf;
pub(crate) mod merge;
pub(crate) mod store;
pub(crate) mod walk;

pub(crate) use history::Histories;
pub(crate) use leaf::{Record, leaves_of, pieces, type_of};
pub(crate) use store::Store;
pub use store::record_bytes;
pub(crate) use walk::{Position, Spot};

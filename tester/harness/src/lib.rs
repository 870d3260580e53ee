//! What `wai explore` and `wai stress` share: the black box that they drive, and their error.

mod error;
mod process;
mod schema;

pub use error::SearchError;
pub use process::{Controller, Fault, FaultKind, Process};
pub use schema::whole;

//! Records held as columns, and the vector instructions that work on them.

mod columns;
#[allow(unsafe_code)]
pub mod simd;
pub mod text;

pub use columns::{Columns, EventColumns, Strip, are_in_order};

//! Verdicts, counts and diagnostics in the forms in which they leave wai.

mod csv;
pub mod frames;
pub mod json;
pub mod show;

pub use csv::CsvRows;

//! `wai explore` and `wai stress`, with a Python function as the black box.

mod explore;
mod lanes;
mod records;
mod stress;

pub use explore::Map;
use pyo3::PyErr;
pub use records::Records;
pub use stress::Paths;
use wai_harness::SearchError;

use crate::error::{bad_input, with_hint};

fn words(error: &SearchError) -> String {
    with_hint(&error.message, &error.help)
}

fn refusal(error: SearchError) -> PyErr {
    bad_input(words(&error))
}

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

/// The command's flags that messages name, and the package's arguments for them.
const ARGUMENTS: [(&str, &str); 5] = [
    ("--from RECORDING", "`recordings`"),
    ("--domain ", "in `domains` "),
    ("--period", "`period`"),
    ("--steps", "`steps`"),
    ("--available", "`available`"),
];

fn words(error: &SearchError) -> String {
    let words = with_hint(&error.message, &error.help);
    ARGUMENTS.iter().fold(words, |words, (flag, argument)| words.replace(flag, argument))
}

fn refusal(error: SearchError) -> PyErr {
    bad_input(words(&error))
}

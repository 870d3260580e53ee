//! `wai._native`, which the Python package in `package/wai` wraps.

mod columns;
mod error;
mod frame;
mod job;
mod program;
mod recording;
mod run;
mod step;
mod testers;
mod value;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        frame::Columns,
        program::Program,
        recording::Recording,
        step::{Decision, Gate, Notice, Step},
        testers::{Map, Paths, Records},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

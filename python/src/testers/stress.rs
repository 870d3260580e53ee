//! The likeliest paths to failure of a simulator that is a function.

use pyo3::prelude::*;
use wai_page::Circumstances;
use wai_stress::{Ending, Options, Report, Test, Wanted};

use super::{lanes, refusal, words};
use crate::error::{bad_input, text};
use crate::program::Program;

/// The options of `wai stress`, from a `wai._stress.Search`.
#[derive(FromPyObject)]
struct Search {
    budget: u64,
    seed: u64,
    steps: usize,
    paths: usize,
    violations: bool,
    dilemmas: bool,
    checks: Vec<String>,
    available: Option<String>,
    floor: f64,
}

#[pyclass(frozen, module = "wai._native")]
pub struct Paths(Report);

#[pymethods]
impl Paths {
    /// Searches `simulator`, which answers a list of calls.
    #[new]
    fn new(program: &Program, search: Search, simulator: &Bound<'_, PyAny>) -> PyResult<Paths> {
        let Search { budget, seed, steps, paths, violations, dilemmas, checks, available, floor } =
            search;
        let program = &program.loaded.program;
        if program.model.is_some() {
            return Err(bad_input("the rules are a model, which takes no environment"));
        }
        let report = lanes::serve(simulator, [1, 1], |mut lanes, stop| {
            let wanted = Wanted { violations, dilemmas, checks, available };
            let options = Options { budget, seed, horizon: steps, paths };
            let test = Test { wanted, options, floor, stop, progress: &|_, _| {} };
            test.simulator(program, &mut lanes[0]).map_err(refusal)
        })?;
        match report.ending {
            Ending::Fault(error) => Err(refusal(error)),
            _ => Ok(Paths(report)),
        }
    }

    /// Whether `wai stress` would exit with 0.
    #[getter]
    fn ok(&self) -> bool {
        self.0.paths.is_empty() && self.0.doubts.is_empty()
    }

    #[getter]
    fn notes(&self) -> Vec<String> {
        self.0.warnings.iter().map(words).chain(self.0.doubts.clone()).collect()
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        self.0.write_json(&mut lines);
        text(lines).lines().map(str::to_owned).collect()
    }

    fn html(&self, title: &str, warnings: Vec<String>, options: Vec<String>) -> String {
        self.0.html(title, &Circumstances { warnings, options })
    }
}

//! Compiled rules, and what can be done with them.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use pyo3::prelude::*;
use wai::proof::{self, Cancel, SearchOptions, Standing, Totals};
use wai::trace::{Problem, Trace, find_recordings};
use wai::{Detail, Fleet, Loaded, Monitor, Policy, Replay, SourceFile, Tally, json};

use crate::columns::{self, Part};
use crate::error::{bad_input, bad_source, failure, text, with_hint};
use crate::frame::Columns;
use crate::job::detached;
use crate::recording::Recording;
use crate::run::{Frames, Job};
use crate::step::Gate;

type Pairs = Vec<(String, String)>;

#[pyclass(frozen, module = "wai._native")]
pub struct Program {
    pub loaded: Loaded,
    /// Without costs and with them, each compiled when it is first needed.
    monitors: [OnceLock<Result<Monitor, String>>; 2],
}

impl Program {
    fn new(loaded: Result<Loaded, wai::CompileError>) -> PyResult<Program> {
        Ok(Program { loaded: loaded.map_err(bad_source)?, monitors: Default::default() })
    }

    fn monitor(&self, has_costs: bool) -> PyResult<&Monitor> {
        let detail = if has_costs { Detail::Costs } else { Detail::Causes };
        let compile =
            || Monitor::compile(self.loaded.program.clone(), detail).map_err(|it| it.to_string());
        self.monitors[usize::from(has_costs)].get_or_init(compile).as_ref().map_err(failure)
    }

    fn recording(&self, recording: wai::Recording) -> Recording {
        Recording::new(&self.loaded.program, recording)
    }
}

fn proof_options(nanos: i64, cancel: &Cancel) -> proof::Options {
    let timeout = Duration::from_nanos(nanos.unsigned_abs());
    proof::Options { timeout, cancel: cancel.clone(), ..proof::Options::default() }
}

#[pymethods]
impl Program {
    /// `files` are paths and texts, the main one first. It reads no file.
    #[staticmethod]
    fn compile(py: Python<'_>, files: Pairs, constants: Pairs) -> PyResult<Program> {
        let files = Vec::from_iter(files.into_iter().map(|(path, text)| SourceFile { path, text }));
        detached(py, |_| Program::new(wai::compile_files(&files, &constants)))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, constants: Pairs) -> PyResult<Program> {
        detached(py, |_| Program::new(wai::load(path, &constants)))
    }

    fn files(&self) -> Vec<(&str, &str)> {
        self.loaded.files.iter().map(|file| (file.path.as_str(), file.text.as_str())).collect()
    }

    fn warnings(&self) -> Vec<String> {
        let Loaded { program, warnings, files, .. } = &self.loaded;
        let is_idle =
            program.checks.is_empty() && program.rules.is_empty() && program.queries.is_empty();
        let idle = is_idle.then(|| "the file has no check, rule or query".to_owned());
        warnings.iter().map(|warning| warning.render(files, false)).chain(idle).collect()
    }

    /// Each one's name, whether it is an action, whether rules emit it, and its fields' names.
    fn events(&self) -> Vec<(&str, bool, bool, Vec<&str>)> {
        let events = self.loaded.program.schema.events.iter().map(|event| {
            let fields = event.fields.iter().map(|field| field.name.as_str()).collect();
            (event.name.as_str(), event.is_action, event.is_emitted, fields)
        });
        events.collect()
    }

    /// JSON lines, as from `wai check`.
    fn checks(&self) -> String {
        let (program, mut lines) = (&self.loaded.program, Vec::new());
        program.checks.iter().for_each(|check| json::check(&mut lines, program, check));
        text(lines)
    }

    fn gate(&self, py: Python<'_>) -> PyResult<Gate> {
        let monitor = match self.monitors[1].get() {
            Some(_) => self.monitor(true),
            None => detached(py, |_| self.monitor(true)),
        };
        Gate::new(py, monitor?)
    }

    fn run(
        &self,
        py: Python<'_>,
        sources: Vec<Part<'_>>,
        job: Job,
    ) -> PyResult<(Recording, Frames)> {
        let (table, name) = (columns::table(sources)?, "the table".as_ref());
        // The last reference is dropped here, where its owners can be released at once.
        let (recording, frames) = detached(py, |cancel| {
            let monitor = self.monitor(job.needs_costs())?;
            let (program, options) =
                (&self.loaded.program, job.table_options(&self.loaded.program)?);
            let trace = Trace::from_table_with(table.clone(), name, &program.schema, &options);
            let replay = Replay::of_trace(monitor, trace, name, job.policy()?).map_err(failure)?;
            job.finish(&self.loaded.program, replay, cancel)
        })?;
        Ok((self.recording(recording), frames))
    }

    fn replay(&self, py: Python<'_>, path: PathBuf, job: Job) -> PyResult<(Recording, Frames)> {
        let (recording, frames) =
            detached(py, |cancel| job.replay(self.monitor(job.needs_costs())?, &path, cancel))?;
        Ok((self.recording(recording), frames))
    }

    /// The recordings that a path stands for, and notes on the search.
    #[staticmethod]
    fn find(py: Python<'_>, path: PathBuf) -> (Vec<PathBuf>, Vec<String>) {
        let found = py.detach(|| find_recordings(&path));
        let notes = found.notes.iter().map(|note| with_hint(&note.message, &note.hint));
        (found.recordings, notes.collect())
    }

    fn replay_all(
        &self,
        py: Python<'_>,
        paths: Vec<PathBuf>,
        job: Job,
        jobs: Option<NonZeroUsize>,
    ) -> PyResult<Vec<Recording>> {
        let fleet = detached(py, |cancel| {
            let (monitor, policy) = (self.monitor(false)?, job.policy()?);
            let replay = |_, path: &std::path::Path| job.count(monitor, path, policy, cancel);
            Fleet::replay(&self.loaded.program, &paths, jobs, replay).map_err(failure)
        })?;
        Ok(fleet.recordings.into_iter().map(|it| self.recording(it)).collect())
    }

    /// A recording that could not be replayed at all.
    fn lost(&self, path: PathBuf, cause: String) -> Recording {
        let summary = Tally::new(&self.loaded.program, Policy::default()).summary();
        let flaw = Some(Problem::new(cause).in_file(&path));
        self.recording(wai::Recording { path, events: 0, summary, notes: Vec::new(), flaw })
    }

    /// The total as a JSON line, and the table.
    fn total(&self, recordings: Vec<Bound<'_, Recording>>) -> PyResult<(String, Columns)> {
        let (program, mut line) = (&self.loaded.program, Vec::new());
        let recordings = Vec::from_iter(recordings.iter().map(|it| it.get().inner.clone()));
        if recordings.iter().any(|it| it.summary.counts.checks.len() != program.checks.len()) {
            return Err(bad_input("a recording was replayed through other rules"));
        }
        let fleet = Fleet::new(program, recordings);
        json::fleet(&mut line, program, &fleet);
        Ok((text(line), Columns::new(wai::frames::fleet::frame(program, &fleet))?))
    }

    /// JSON lines, as from `wai verify`, and whether all was proved.
    fn verify(
        &self,
        py: Python<'_>,
        timeout: &str,
        warnings: bool,
        memory: Option<u64>,
    ) -> PyResult<(String, bool)> {
        let timeout = crate::run::duration("timeout", timeout)?;
        detached(py, |cancel| {
            let options = proof::Options { warnings, ..proof_options(timeout, cancel) };
            let defaults = SearchOptions::default();
            let search = SearchOptions { memory: memory.unwrap_or(defaults.memory), ..defaults };
            let answers =
                proof::verify_with(&self.loaded.program, &options, search).map_err(failure)?;
            let mut lines = Vec::new();
            answers.iter().for_each(|it| proof::write_answer(&mut lines, it, &self.loaded.files));
            Ok((text(lines), Totals::of(&answers).overall() == Standing::Proved))
        })
    }

    /// A JSON line, as from `wai diff`.
    fn diff(&self, py: Python<'_>, new: &Program, timeout: &str) -> PyResult<String> {
        let timeout = crate::run::duration("timeout", timeout)?;
        detached(py, |cancel| {
            let (options, mut line) = (proof_options(timeout, cancel), Vec::new());
            let comparison = proof::diff(&self.loaded.program, &new.loaded.program, &options);
            proof::write_comparison(&mut line, &comparison.map_err(failure)?);
            Ok(text(line))
        })
    }
}

//! Replaying a table or a recording, and keeping its verdicts as frames.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use wai::frames::{Decisions, Findings, Rows, Series};
use wai::proof::Cancel;
use wai::trace::{Options, parse_time_unit};
use wai::{BuildError, Monitor, Policy, Program, Recording, Replay};
use wai_live::AuditLog;

use crate::error::{bad_input, failure};
use crate::frame::Columns;

type Named = Vec<(String, Columns)>;

/// The findings, each action's decisions and each query's rows, if they were kept.
pub type Frames = (Option<Columns>, Option<Named>, Option<Named>);

/// The options of `wai run`, from a `wai._job.Job`.
#[derive(FromPyObject)]
pub struct Job {
    fail_on: String,
    warmup: String,
    remaps: Vec<(String, String)>,
    namespace: Option<String>,
    #[pyo3(from_py_with = time_unit)]
    time_unit: Option<NonZeroU64>,
    merged: Vec<PathBuf>,
    findings: bool,
    decisions: bool,
    rows: bool,
}

pub fn duration(option: &str, text: &str) -> PyResult<i64> {
    wai::parse_duration(text).map_err(|cause| bad_input(format!("{option} is `{text}`: {cause}")))
}

pub fn time_unit(name: &Bound<'_, PyAny>) -> PyResult<Option<NonZeroU64>> {
    let Some(name) = name.extract::<Option<String>>()? else { return Ok(None) };
    parse_time_unit(&name)
        .map(Some)
        .map_err(|cause| bad_input(format!("time_unit is `{name}`: {cause}")))
}

impl Job {
    pub fn table_options(&self, program: &Program) -> PyResult<Options> {
        let is_timeless = self.policy()?.is_timeless(program);
        Ok(Options { time_unit: self.time_unit, is_timeless, ..Options::default() })
    }

    pub fn needs_costs(&self) -> bool {
        self.decisions
    }

    pub fn policy(&self) -> PyResult<Policy> {
        let fail_on = self.fail_on.parse().map_err(|it| bad_input(format!("in fail_on, {it}")))?;
        Ok(Policy { fail_on, warmup: duration("warmup", &self.warmup)? })
    }

    pub fn replay(
        &self,
        monitor: &Monitor,
        path: &Path,
        cancel: &Cancel,
    ) -> PyResult<(Recording, Frames)> {
        let (log, options) = self.options(path);
        let replay = Replay::open(monitor, path, &options, self.policy()?).map_err(failure)?;
        let (mut recording, frames) = self.finish(monitor.program(), replay, cancel)?;
        recording.notes.extend(log.and_then(|log| log.only_inputs()));
        Ok((recording, frames))
    }

    /// The same with no frames.
    pub fn count(
        &self,
        monitor: &Monitor,
        path: &Path,
        policy: Policy,
        cancel: &Cancel,
    ) -> Result<Recording, BuildError> {
        let (log, options) = self.options(path);
        let mut recording =
            drain(Replay::open(monitor, path, &options, policy)?, cancel, Replay::count_stretch);
        recording.notes.extend(log.and_then(|log| log.only_inputs()));
        Ok(recording)
    }

    pub fn finish(
        &self,
        program: &Program,
        replay: Replay<'_>,
        cancel: &Cancel,
    ) -> PyResult<(Recording, Frames)> {
        let fail_on = self.policy()?.fail_on;
        let mut findings = self.findings.then(|| Findings::new(program, fail_on));
        let mut decisions = self.decisions.then(|| Decisions::new(program));
        let mut rows = (self.rows && !program.queries.is_empty()).then(|| Rows::new(program));
        let recording = match (&mut findings, &mut decisions, &mut rows) {
            (None, None, None) => drain(replay, cancel, Replay::count_stretch),
            (Some(findings), None, None) => drain(replay, cancel, |replay| {
                replay
                    .sift_stretch(|verdict, is_warming_up| findings.record(verdict, is_warming_up))
            }),
            (findings, decisions, rows) => drain(replay, cancel, |replay| {
                let Some(stretch) = replay.next_stretch() else { return false };
                let trace = stretch.trace;
                stretch.judge(|verdict, is_warming_up| {
                    findings.iter_mut().for_each(|it| it.record(verdict, is_warming_up));
                    decisions
                        .iter_mut()
                        .for_each(|it| it.record(verdict, |id| trace.unrecorded(id)));
                    rows.iter_mut().for_each(|it| it.record(verdict));
                });
                true
            }),
        };
        let named = |frames: Vec<(String, Vec<Series>)>| -> PyResult<Named> {
            frames.into_iter().map(|(name, frame)| Ok((name, Columns::new(frame)?))).collect()
        };
        let frames = (
            findings.map(|it| Columns::new(it.finish())).transpose()?,
            decisions.map(|it| named(it.finish())).transpose()?,
            self.rows.then(|| named(rows.map(Rows::finish).unwrap_or_default())).transpose()?,
        );
        Ok((recording, frames))
    }

    fn options(&self, path: &Path) -> (Option<AuditLog>, Options) {
        let log = AuditLog::open(path).filter(|_| self.merged.is_empty());
        let options = AuditLog::options(log.as_ref(), &self.remaps, self.namespace.as_deref());
        (log, Options { time_unit: self.time_unit, merged: self.merged.clone(), ..options })
    }
}

/// If it is cancelled, the result is of part of the trace and must be dropped.
fn drain<'m>(
    mut replay: Replay<'m>,
    cancel: &Cancel,
    mut judge_next: impl FnMut(&mut Replay<'m>) -> bool,
) -> Recording {
    while !cancel.is_cancelled() && judge_next(&mut replay) {}
    replay.end()
}

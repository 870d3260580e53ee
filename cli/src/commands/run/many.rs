//! `wai run` on many recordings, which gives one table.

use std::path::{Path, PathBuf};

use wai::{Detail, Fleet, json};
use wai_live::AuditLog;

use super::{Arguments, Job, judge, warning};
use crate::output::{Failure, Format, Output, Problem};
use crate::report::Report;
use crate::{text, watch};

pub fn replay(job: &Job<'_>, paths: &[PathBuf], out: &mut Output) -> Result<Fleet, Failure> {
    let (arguments, program) = (job.arguments, &job.loaded.program);
    refuse_what_needs_one(arguments, paths)?;
    let monitor = job.compile(Detail::Causes)?;
    let bar = watch::budget_bar(paths.len() as u64, "recordings");
    let replay = |index, path: &Path| {
        bar.set_message(text::printable(&path.file_name().unwrap_or_default().to_string_lossy()));
        let log = AuditLog::open(path);
        let mut replay = job.open(&monitor, path, log.as_ref())?;
        let mut history = job.report.as_ref().map(Report::history);
        while history.is_none() && replay.count_stretch() {}
        while let Some(stretch) = replay.next_stretch() {
            judge(stretch, &mut history, |_, _| {});
        }
        let mut recording = replay.end();
        recording.notes.extend(log.as_ref().and_then(AuditLog::only_inputs));
        if let Some((report, history)) = job.report.as_ref().zip(history) {
            report.add(index, (&recording, &job.options(log.as_ref())), history);
        }
        bar.inc(1);
        Ok(recording)
    };
    let fleet = Fleet::replay(program, paths, arguments.jobs, replay);
    bar.finish_and_clear();
    let fleet = fleet.map_err(|error| match error {
        wai::FleetError::Gate(error) => Failure::from(error),
        _ => Problem::new("cannot-build", error).into(),
    })?;

    for recording in &fleet.recordings {
        for note in &recording.notes {
            let message = format!("{}: {}", recording.path.display(), note.message);
            out.warning(&Problem { message, ..warning(note) });
        }
        recording.flaw.iter().for_each(|flaw| out.error(&flaw.clone().into()));
        if out.format == Format::Json && !arguments.summary {
            json::recording(&mut out.buffer, program, recording);
            out.spill();
        }
    }
    match out.format {
        Format::Text => text::fleet::print(out, program, &fleet),
        Format::Json => json::fleet(&mut out.buffer, program, &fleet),
    }
    Ok(fleet)
}

fn refuse_what_needs_one(arguments: &Arguments, paths: &[PathBuf]) -> Result<(), Problem> {
    let message = if arguments.all {
        "--all shows the episodes of one recording, and not of several or of a folder of them"
    } else if arguments.rows.is_some() {
        "--rows prints the rows of one recording, and not of several or of a folder of them"
    } else if paths.iter().filter(|path| *path == "-").count() > 1 {
        "`-` is given more than once, and there is only one standard input"
    } else {
        return Ok(());
    };
    Err(Problem::new("bad-option", message))
}

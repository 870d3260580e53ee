//! `wai run` on one recording, which shows its verdicts.

use std::path::Path;

use wai::history::History;
use wai::program::QueryId;
use wai::{Detail, Folder, Health, Loaded, Program, Recording, Stretch, Summary, What, json};
use wai_live::AuditLog;
use wai_output::CsvRows;

use super::{Job, judge, warning};
use crate::output::{Failure, Format, Output, Problem};
use crate::report::Report;
use crate::text::{self, Narrator, Scope};

/// How many episodes of each check the text shows without `--all`.
const EPISODES: u64 = 3;
/// Episodes wait to be printed, so that each can say when it ended, until there are this many.
const MAX_WAITING: usize = 1000;

pub fn replay(
    job: &Job<'_>,
    path: &Path,
    log: Option<&AuditLog>,
    out: &mut Output,
) -> Result<Recording, Failure> {
    let (arguments, loaded, program) = (job.arguments, job.loaded, &job.loaded.program);
    let detail = match out.format {
        _ if arguments.summary || arguments.rows.is_some() => Detail::Causes,
        Format::Json => Detail::Costs,
        Format::Text => Detail::Values,
    };
    let monitor = job.compile(detail)?;
    let mut replay = job.open(&monitor, path, log)?;
    let mut history = job.report.as_ref().map(Report::history);
    let mut mode = match out.format {
        _ if arguments.summary || !replay.is_open() => Mode::Summary,
        _ if let Some(name) = &arguments.rows => Mode::rows(program, name, out)?,
        Format::Json => Mode::Lines(json::Verdicts::new(program).into()),
        Format::Text => Mode::episodes(loaded, arguments.all),
    };
    while matches!((&mode, &history), (Mode::Summary, None)) && replay.count_stretch() {
        if let Some((done, total)) = replay.progress() {
            out.progress.update(done, total);
        }
    }
    while let Some(stretch) = replay.next_stretch() {
        mode.judge(stretch, &mut history, out);
        // The files are still wanted when whatever reads the output has had enough.
        if !arguments.writes_files() {
            out.status()?;
        }
    }

    let recording = replay.end();
    let Recording { events, summary, notes, flaw, .. } = &recording;
    mode.close(out, summary);
    notes.iter().for_each(|note| out.warning(&warning(note)));
    let is_usable = recording.health() != Health::Unusable;
    out.is_terse &= is_usable;
    flaw.iter().for_each(|flaw| out.error(&flaw.clone().into()));
    let is_complete = flaw.is_none();
    match out.format {
        _ if arguments.rows.is_some() || !is_usable => {}
        Format::Text => {
            text::summary(out, program, summary, *events, Scope { is_complete, is_total: false })
        }
        Format::Json => json::summary(&mut out.buffer, program, summary, *events, is_complete),
    }
    if let Some((report, history)) = job.report.as_ref().zip(history) {
        report.add(0, (&recording, &job.options(log)), history);
    }
    Ok(recording)
}

/// What becomes of verdicts, besides being counted.
enum Mode<'p> {
    Summary,
    Rows(QueryId, CsvRows<'p>),
    Lines(Box<json::Verdicts<'p>>),
    Episodes(Box<Folder<'p>>, Narrator<'p>),
}

impl<'p> Mode<'p> {
    fn episodes(loaded: &'p Loaded, all: bool) -> Mode<'p> {
        let folder = Folder::new(&loaded.program, if all { u64::MAX } else { EPISODES });
        Mode::Episodes(Box::new(folder), Narrator::new(loaded))
    }

    fn rows(program: &'p Program, name: &str, out: &mut Output) -> Result<Mode<'p>, Problem> {
        let names: Vec<_> = program.queries.iter().map(|query| query.item.name.as_str()).collect();
        let Some(id) = names.iter().position(|other| *other == name).map(|at| QueryId(at as u32))
        else {
            let help = (!names.is_empty()).then(|| format!("the queries are {}", names.join(", ")));
            return Err(Problem {
                help,
                ..Problem::new("unknown-name", format!("there is no query `{name}`"))
            });
        };
        // Warnings go to standard error, whatever `--format` says.
        out.is_terse = true;
        Ok(Mode::Rows(id, CsvRows::new(&mut out.buffer, &program.schema[program[id].event()])))
    }

    fn judge(
        &mut self,
        stretch: Stretch<'_, '_>,
        history: &mut Option<History<'_>>,
        out: &mut Output,
    ) {
        let (trace, progress) = (stretch.trace, stretch.trace.progress());
        let is_live = progress.is_none() && !stretch.batch.is_empty();
        match self {
            Mode::Summary => judge(stretch, history, |_, _| {}),
            Mode::Rows(wanted, rows) => judge(stretch, history, |verdict, _| {
                if let What::Row { query, record } = verdict.what
                    && query == *wanted
                {
                    rows.write(&mut out.buffer, verdict.time, record);
                    out.spill();
                }
            }),
            Mode::Lines(lines) => judge(stretch, history, |verdict, _| {
                lines.write(&mut out.buffer, verdict, |action| trace.unrecorded(action));
                out.spill();
            }),
            Mode::Episodes(folder, narrator) => {
                let mut follower = folder.follow(stretch.batch);
                narrator.start = follower.folder.start();
                judge(stretch, history, |verdict, is_warming_up| {
                    if is_warming_up {
                        follower.skip(verdict)
                    } else {
                        follower.record(verdict)
                    }
                    if follower.folder.ready() >= MAX_WAITING {
                        follower.folder.take(false, |episode| narrator.tell(out, episode));
                    }
                })
            }
        }
        if is_live {
            if let Mode::Episodes(folder, narrator) = self {
                folder.take(false, |episode| narrator.tell(out, episode));
            }
            out.flush();
        }
        if let Some((done, total)) = progress {
            out.progress.update(done, total);
        }
    }

    fn close(&mut self, out: &mut Output, summary: &Summary) {
        if let Mode::Episodes(folder, narrator) = self {
            folder.take(true, |episode| narrator.tell(out, episode));
            narrator.tell_rest(out, folder.left_out(summary));
        }
    }
}

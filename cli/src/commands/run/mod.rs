//! `wai run`

mod many;
mod one;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use wai::history::History;
use wai::trace::{Found, Note, Options, find_recordings, parse_time_unit};
use wai::{
    BuildError, Detail, FailOn, Fleet, Health, Loaded, Monitor, Policy, Replay, Stretch, Verdict,
};
use wai_live::AuditLog;

use crate::files::replace;
use crate::junit;
use crate::output::{Exit, Failure, Output, Problem};
use crate::report::Report;
use crate::rules::RuleFile;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rules: RuleFile,
    /// JSON, CSV, MCAP, ULog, a ROS 1 bag, a rosbag2 file or folder, a folder of recordings, or -
    /// for standard input. Several give one table
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Read all the traces as one recording, such as a CSV file for each topic
    #[arg(long)]
    merge: bool,
    /// Print only the closing summary
    #[arg(long)]
    summary: bool,
    /// Show every episode, not only the first few of each check
    #[arg(long, conflicts_with = "summary")]
    all: bool,
    /// Print only the rows of this query, as CSV
    #[arg(long, value_name = "QUERY", conflicts_with_all = ["summary", "all"])]
    rows: Option<String>,
    #[command(flatten)]
    topics: Topics,
    /// What counts as a finding, such as blocked,revoked or default,soft or no-unknown
    #[arg(long, value_name = "KINDS", default_value = "default")]
    fail_on: FailOn,
    /// Count no finding in this time from the trace's first stamp, such as 2s
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = wai::parse_duration)]
    warmup: i64,
    /// Write one self-contained page with a timeline, the signals and the findings
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE.xml")]
    junit: Option<PathBuf>,
    /// Use this many threads, to replay recordings and to read them [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

#[derive(clap::Args)]
pub struct Topics {
    /// Read the topic TO where the rules say FROM
    #[arg(long, value_name = "FROM:=TO", value_parser = remap)]
    remap: Vec<(String, String)>,
    /// The namespace that relative topics lie under
    #[arg(long)]
    namespace: Option<String>,
    /// The unit of a time column that names none: h, min, s, ms, us or ns
    #[arg(long, value_name = "UNIT", value_parser = parse_time_unit)]
    time_unit: Option<NonZeroU64>,
}

pub fn remap(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once(":=") {
        Some((from, to)) if !from.is_empty() && !to.is_empty() => {
            Ok((from.to_owned(), to.to_owned()))
        }
        _ => Err("write it as /declared_topic:=/recorded_topic"),
    }
}

impl Arguments {
    fn policy(&self) -> Policy {
        Policy { fail_on: self.fail_on, warmup: self.warmup }
    }

    fn writes_files(&self) -> bool {
        self.report.is_some() || self.junit.is_some()
    }
}

impl Topics {
    pub fn options(&self, log: Option<&AuditLog>) -> Options {
        let options = AuditLog::options(log, &self.remap, self.namespace.as_deref());
        Options { time_unit: self.time_unit, ..options }
    }
}

pub fn execute(arguments: &Arguments, out: &mut Output) -> Result<Exit, Failure> {
    out.is_terse = arguments.summary;
    let mut found = Found::default();
    for more in arguments.traces.iter().map(|trace| find_recordings(trace)) {
        found.recordings.extend(more.recordings);
        found.notes.extend(more.notes);
        found.passed_over.extend(more.passed_over);
    }
    let outputs = [("report", &arguments.report), ("junit", &arguments.junit)];
    let loaded = arguments.rules.load_for(&outputs, &found.recordings, out)?;
    let loaded = as_logged(arguments, &loaded).map_or(loaded, Ok);
    let mut suites = Vec::new();
    let ending = loaded.and_then(|loaded| run(arguments, &loaded, &found, &mut suites, out));
    if let Some(path) = &arguments.junit {
        out.flush();
        junit::write(path, &arguments.rules.file, ending.as_ref().map(|_| suites))?;
    }
    ending
}

/// The rules as a gate ran them, if the trace is its log and they now compile differently or not
/// at all, since the library or the language has changed.
fn as_logged(arguments: &Arguments, loaded: &Result<Loaded, Failure>) -> Option<Loaded> {
    let [trace] = &arguments.traces[..] else { return None };
    if arguments.merge {
        return None;
    }
    let (log, overrides) = (AuditLog::open(trace)?, arguments.rules.overrides());
    let files = match loaded {
        Ok(loaded) if !log.has_rules(loaded) => &loaded.files,
        Err(Failure::Compile(error)) => &error.files,
        _ => return None,
    };
    log.rules_as_run(files).filter(|_| overrides.is_empty() || overrides == log.overrides())
}

fn run(
    arguments: &Arguments,
    loaded: &Loaded,
    Found { recordings: paths, notes, passed_over }: &Found,
    suites: &mut Vec<junit::Suite>,
    out: &mut Output,
) -> Result<Exit, Failure> {
    let program = &loaded.program;
    if program.checks.is_empty() && program.rules.is_empty() && program.queries.is_empty() {
        out.warning(&Problem::new("no-rules", "the file has no check, rule or query"));
    }
    notes.iter().for_each(|note| out.warning(&warning(note)));
    let count = if arguments.merge { 1 } else { paths.len() };
    let report = arguments.report.as_ref().map(|_| Report::new(loaded, count, arguments.policy()));
    // Each recording's own warnings come with its part of the page.
    let circumstances = out.circumstances.clone();
    let job = Job { arguments, loaded, report };
    let is_many = !arguments.merge && (paths.len() > 1 || *paths != arguments.traces);
    let fleet = if is_many {
        many::replay(&job, paths, out)?
    } else {
        let path = &arguments.traces[0];
        let log = AuditLog::open(path).filter(|_| !arguments.merge);
        let rules = (&arguments.rules, loaded);
        if let Some(log) = log.as_ref().filter(|_| !arguments.writes_files())
            && let Some(ending) = super::gate::replay((log, path), rules, arguments.policy(), out)
        {
            return ending;
        }
        let mut recording = wai::trace::with_threads(arguments.jobs, || {
            one::replay(&job, path, log.as_ref(), out)
        })?;
        if let Some(note) =
            log.as_ref().filter(|_| arguments.writes_files()).and_then(AuditLog::only_inputs)
        {
            out.warning(&warning(&note));
            recording.notes.push(note);
        }
        Fleet::new(program, vec![recording])
    };
    if let Some((report, path)) = job.report.zip(arguments.report.as_ref()) {
        out.flush();
        replace(path, report.page(&fleet, is_many, circumstances, passed_over))?;
    }
    if arguments.junit.is_some() {
        *suites = junit::of_fleet(loaded, &fleet);
    }
    Ok(exit(fleet.health()))
}

/// What the replays of one command share.
struct Job<'a> {
    arguments: &'a Arguments,
    loaded: &'a Loaded,
    report: Option<Report<'a>>,
}

impl Job<'_> {
    /// With at least this detail.
    fn compile(&self, detail: Detail) -> Result<Monitor, BuildError> {
        let plain = || Monitor::compile(self.loaded.program.clone(), detail);
        self.report.as_ref().map_or_else(plain, Report::compile)
    }

    fn open<'m>(
        &self,
        monitor: &'m Monitor,
        path: &Path,
        log: Option<&AuditLog>,
    ) -> Result<Replay<'m>, BuildError> {
        Replay::open(monitor, path, &self.options(log), self.arguments.policy())
    }

    fn options(&self, log: Option<&AuditLog>) -> Options {
        let Arguments { traces, merge, topics, .. } = self.arguments;
        Options { merged: if *merge { traces.clone() } else { Vec::new() }, ..topics.options(log) }
    }
}

/// Through the history, if a report wants one.
fn judge(
    stretch: Stretch<'_, '_>,
    history: &mut Option<History<'_>>,
    mut sink: impl FnMut(&Verdict<'_>, bool),
) {
    match history {
        Some(history) => history.judge(stretch, &mut sink),
        None => stretch.judge(sink),
    }
}

pub fn warning(note: &Note) -> Problem {
    Problem { help: note.hint.clone(), ..Problem::new("trace-note", &note.message) }
}

fn exit(health: Health) -> Exit {
    match health {
        Health::Clean => Exit::Clean,
        Health::Findings => Exit::Findings,
        Health::CutShort | Health::Unusable => Exit::Unusable,
    }
}

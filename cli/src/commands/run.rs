//! `wai run`

use std::path::PathBuf;

use wai::program::QueryId;
use wai::trace::{Options, Place, Trace};
use wai::{
    Batch, CsvRows, Detail, FailOn, FeedError, Folder, Gate, Loaded, Monitor, Policy, Program,
    Summary, Tally, Verdict, What, json,
};

use crate::output::{Exit, Failure, Format, Output, Problem};
use crate::rules::RuleFile;
use crate::text::{self, Narrator};

/// How many episodes of each check the text shows without `--all`.
const EPISODES: u64 = 3;
/// Episodes wait to be printed, so that each can say when it ended, until there are this many.
const MAX_WAITING: usize = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rules: RuleFile,
    /// JSON Lines, CSV, MCAP, a rosbag2 file or folder, or - for standard input
    trace: PathBuf,
    /// Print only the closing summary
    #[arg(long)]
    summary: bool,
    /// Show every episode, not only the first few of each check
    #[arg(long, conflicts_with = "summary")]
    all: bool,
    /// Print only the rows of this query, as CSV
    #[arg(long, value_name = "QUERY", conflicts_with_all = ["summary", "all"])]
    rows: Option<String>,
    /// Read the topic TO where the rules say FROM
    #[arg(long, value_name = "FROM:=TO", value_parser = remap)]
    remap: Vec<(String, String)>,
    /// The namespace that relative topics lie under
    #[arg(long)]
    namespace: Option<String>,
    /// What counts as a finding, such as blocked,revoked or default,soft or no-unknown
    #[arg(long, value_name = "KINDS", default_value = "default")]
    fail_on: FailOn,
    /// Count no finding in this time from the trace's first stamp, such as 2s
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = wai::parse_duration)]
    warmup: i64,
}

pub fn remap(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once(":=") {
        Some((from, to)) if !from.is_empty() && !to.is_empty() => {
            Ok((from.to_owned(), to.to_owned()))
        }
        _ => Err("write it as /declared_topic:=/recorded_topic"),
    }
}

pub fn execute(arguments: &Arguments, out: &mut Output) -> Result<Exit, Failure> {
    out.is_terse = arguments.summary;
    let loaded = arguments.rules.load(out)?;
    let program = &loaded.program;
    let policy = Policy { fail_on: arguments.fail_on, warmup: arguments.warmup };
    if program.checks.is_empty() && program.rules.is_empty() && program.queries.is_empty() {
        out.warning(&Problem::new("no-rules", "the file has no check, rule or query"));
    }
    let mut options =
        Options { remaps: arguments.remap.clone(), namespace: arguments.namespace.clone() };
    if let Some(log) = wai_live::AuditLog::open(&arguments.trace) {
        let rules = (&arguments.rules, &loaded);
        if let Some(ending) = super::gate::replay((&log, &arguments.trace), rules, policy, out) {
            return ending;
        }
        options.remaps.extend(log.topics.remaps);
        options.namespace = options.namespace.or(log.topics.namespace);
    }
    let trace = Trace::open(&arguments.trace, &program.schema, &options).map_err(Problem::from)?;
    let (detail, mut mode) = match (arguments.summary, out.format) {
        _ if let Some(name) = &arguments.rows => (Detail::Causes, Mode::rows(program, name, out)?),
        (true, _) => (Detail::Causes, Mode::Summary),
        (false, Format::Json) => (Detail::Costs, Mode::Lines(json::Verdicts::new(program).into())),
        (false, Format::Text) => (Detail::Values, Mode::episodes(&loaded, arguments.all)),
    };
    let mut replay = Replay {
        gate: Monitor::compile(program.clone(), detail)?.start()?,
        tally: Tally::new(program, policy),
        trace,
        name: match arguments.trace.to_string_lossy().as_ref() {
            "-" => "standard input".to_owned(),
            path => path.to_owned(),
        },
    };

    let ending = replay.run(&mut mode, out);
    let summary = replay.tally.summary();
    mode.close(out, &summary);
    for note in replay.trace.notes() {
        out.warning(&Problem { help: note.hint, ..Problem::new("trace-note", note.message) });
    }
    let cut = ending?;
    cut.iter().for_each(|problem| out.error(problem));
    let events = replay.gate.events();
    match out.format {
        _ if arguments.rows.is_some() => {}
        Format::Text => text::summary(out, program, &summary, events, cut.is_none()),
        Format::Json => json::summary(&mut out.buffer, program, &summary, events, cut.is_none()),
    }
    Ok(match cut {
        Some(_) => Exit::Unusable,
        None if summary.findings.is_empty() => Exit::Clean,
        None => Exit::Findings,
    })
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

    fn close(&mut self, out: &mut Output, summary: &Summary) {
        if let Mode::Episodes(folder, narrator) = self {
            folder.take(true, |episode| narrator.tell(out, episode));
            narrator.tell_rest(out, folder.left_out(summary));
        }
    }
}

struct Replay<'p> {
    gate: Gate,
    tally: Tally<'p>,
    trace: Trace,
    name: String,
}

impl<'p> Replay<'p> {
    /// Replays the trace to its end, or to where it is cut short, which it then returns.
    fn run(&mut self, mode: &mut Mode<'p>, out: &mut Output) -> Result<Option<Problem>, Failure> {
        let mut batch = Batch::new();
        let cut = loop {
            match self.trace.fill(&mut batch) {
                Ok(true) => self.judge(&batch, mode, out)?,
                Ok(false) => break None,
                Err(error) if error.is_cut_short => break Some(error.into()),
                Err(error) => return Err(Problem::from(error).into()),
            }
        };
        self.judge(&Batch::new(), mode, out)?;
        Ok(cut)
    }

    /// An empty batch ends the trace.
    fn judge(
        &mut self,
        batch: &Batch,
        mode: &mut Mode<'p>,
        out: &mut Output,
    ) -> Result<(), Failure> {
        let Replay { gate, tally, trace, .. } = self;
        let progress = trace.progress();
        let is_live = progress.is_none() && !batch.is_empty();
        tally.follow(batch);
        let fed = match mode {
            Mode::Summary => feed(gate, batch, |verdict| tally.record(verdict)),
            Mode::Rows(wanted, rows) => feed(gate, batch, |verdict| {
                tally.record(verdict);
                if let What::Row { query, record } = verdict.what
                    && query == *wanted
                {
                    rows.write(&mut out.buffer, verdict.time, record);
                    out.spill();
                }
            }),
            Mode::Lines(lines) => feed(gate, batch, |verdict| {
                tally.record(verdict);
                lines.write(&mut out.buffer, verdict, |action| trace.unrecorded(action));
                out.spill();
            }),
            Mode::Episodes(folder, narrator) => {
                let mut follower = folder.follow(batch);
                narrator.start = follower.folder.start();
                feed(gate, batch, |verdict| {
                    tally.record(verdict);
                    if tally.is_warming_up() {
                        follower.skip(verdict)
                    } else {
                        follower.record(verdict)
                    }
                    if follower.folder.ready() >= MAX_WAITING {
                        follower.folder.take(false, |episode| narrator.tell(out, episode));
                    }
                })
            }
        };
        if is_live {
            if let Mode::Episodes(folder, narrator) = mode {
                folder.take(false, |episode| narrator.tell(out, episode));
            }
            out.flush();
        }
        if let Some((done, total)) = progress {
            out.progress.update(done, total);
        }
        fed.map_err(|error| self.refusal(&error))?;
        out.status()
    }

    fn refusal(&self, error: &FeedError) -> Problem {
        let place = error.offset().and_then(|offset| self.trace.place(offset));
        let at = place.map(|place| format!("{place}: ")).unwrap_or_default();
        let line = match place {
            Some(Place::Line(line)) => Some(line),
            _ => None,
        };
        Problem { line, ..Problem::new("bad-trace", format!("{}: {at}{error}", self.name)) }
    }
}

/// Not inlined, so that each sink gets a loop of its own.
#[inline(never)]
fn feed(
    gate: &mut Gate,
    batch: &Batch,
    mut sink: impl FnMut(&Verdict<'_>),
) -> Result<(), FeedError> {
    if batch.is_empty() {
        gate.finish(&mut sink as &mut dyn FnMut(&Verdict<'_>))
    } else {
        gate.feed(batch, sink)
    }
}

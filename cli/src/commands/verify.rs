//! `wai verify`

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use wai::proof::{self, Answer, Cited, Options, Record, SearchOptions, Standing, Totals};
use wai::{Batch, Loaded, Program};
use wai_stress::{Test, Wanted};

use crate::files::{cannot_write, replace};
use crate::output::{Exit, Failure, Format, Output, Problem};
use crate::rules::RuleFile;
use crate::text::{Sources, counted, printable};

/// An undecided answer may be about a thousand checks.
const MAX_QUOTED: usize = 12;
/// The stress search for what a proof leaves open.
const HUNT: wai_stress::Options =
    wai_stress::Options { budget: 1_000_000, seed: 0, horizon: 150, paths: 1 };

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rules: RuleFile,
    #[command(flatten)]
    proving: Proving,
    /// Do not look for dead, redundant and vacuous rules
    #[arg(long)]
    no_warnings: bool,
    /// Search a finite model without its symmetries
    #[arg(long)]
    no_symmetry: bool,
}

#[derive(clap::Args)]
pub struct Proving {
    /// What is not settled after this long is undecided
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = wai::parse_duration)]
    timeout: i64,
    /// What needs more memory than this is undecided
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = |text: &str| parse_size::parse_size(text))]
    memory: u64,
    /// Write each witness into this folder, as a trace that `wai run` replays
    #[arg(long, value_name = "FOLDER")]
    witnesses: Option<PathBuf>,
}

impl Proving {
    pub fn options(&self) -> Options {
        let timeout = Duration::from_nanos(self.timeout.unsigned_abs());
        Options { timeout, memory: self.memory, ..Options::default() }
    }

    /// Saves the trace if that was asked for, and in text shows it.
    pub fn witness(
        &self,
        out: &mut Output,
        programs: &[&Program],
        name: &str,
        trace: &[Record],
    ) -> Result<(), Failure> {
        let lines = trace.iter().map(|record| proof::show_record(programs, record));
        self.witness_as(out, name, trace, lines)
    }

    fn witness_as(
        &self,
        out: &mut Output,
        name: &str,
        trace: &[Record],
        lines: impl Iterator<Item = String>,
    ) -> Result<(), Failure> {
        let mut heading = "  witness:".to_owned();
        if let Some(folder) = &self.witnesses {
            let (path, mut text) = (folder.join(format!("{name}.jsonl")), Vec::new());
            proof::write_trace(&mut text, trace);
            std::fs::create_dir_all(folder).map_err(|error| cannot_write(&path, &error))?;
            replace(&path, text)?;
            heading = format!("  witness, in {}:", printable(&path.to_string_lossy()));
        }
        if out.format == Format::Text {
            out.line(heading);
            lines.for_each(|line| out.line(format!("    {line}").trim_end()));
        }
        Ok(())
    }
}

impl From<proof::Error> for Failure {
    fn from(error: proof::Error) -> Failure {
        match error {
            proof::Error::Lower(error) => error.into(),
            _ => Problem::new("cannot-prove", error).into(),
        }
    }
}

pub fn execute(arguments: &Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let loaded = arguments.rules.load(out)?;
    if out.format == Format::Text {
        out.diagnostics(&loaded.omissions(), &loaded.files);
    }
    let Loaded { program, files, .. } = loaded;
    let options = Options { warnings: !arguments.no_warnings, ..arguments.proving.options() };
    let search = SearchOptions { memory: options.memory, uses_symmetry: !arguments.no_symmetry };
    let (answers, sources) =
        (proof::verify_hunting(&program, &options, search, &hunt)?, Sources::new(&files));
    let not_searched = answers.iter().find_map(|answer| answer.not_searched.as_ref());
    if let (Some(reason), Format::Text) = (not_searched, out.format) {
        out.line(format!("This model is not searched state by state: {}.\n", printable(reason)));
    }
    for alike in answers.chunk_by(|a, b| a.question == b.question) {
        for (number, answer @ Answer { picture, .. }) in (1..).zip(alike) {
            match out.format {
                Format::Text => describe(out, &sources, &program, answer),
                Format::Json => proof::write_answer(&mut out.buffer, answer, &files),
            }
            let (name, trace) = (format!("{}-{number}", answer.question.name()), &answer.witness);
            if !picture.is_empty() {
                arguments.proving.witness_as(out, &name, trace, picture.iter().cloned())?;
            } else if !trace.is_empty() {
                arguments.proving.witness(out, &[&program], &name, trace)?;
            }
        }
    }
    let totals = Totals::of(&answers);
    if out.format == Format::Text {
        let warnings = counted(totals.warnings + program.omissions.len() as u64, "warning");
        out.line(format!("\n{totals}, {warnings}"));
    }
    Ok(match totals.overall() {
        Standing::Proved => Exit::Clean,
        Standing::Undecided => Exit::Undecided,
        Standing::Refuted => Exit::Findings,
    })
}

/// The runs that the stress search finds in this time. A model that it cannot take has none.
fn hunt(program: &Arc<Program>, checks: &[String], time: Duration) -> Vec<Batch> {
    let (began, stop) = (Instant::now(), AtomicBool::new(false));
    let test = Test {
        wanted: Wanted {
            violations: true,
            dilemmas: false,
            checks: checks.into(),
            available: None,
        },
        options: HUNT,
        floor: f64::NEG_INFINITY,
        stop: &stop,
        progress: &|_, _| stop.store(began.elapsed() >= time, Ordering::Relaxed),
    };
    let paths = test.model(program).map(|report| report.paths).unwrap_or_default();
    paths.iter().filter_map(|path| path.batch(program).ok()).collect()
}

fn describe(out: &mut Output, sources: &Sources<'_>, program: &Program, answer: &Answer) {
    let status = match answer.status {
        _ if answer.question.is_warning() => out.palette.doubtful("warning  "),
        Standing::Proved => out.palette.good("proved   "),
        Standing::Refuted => out.palette.bad("REFUTED  "),
        Standing::Undecided => out.palette.doubtful("undecided"),
    };
    let question = answer.question.name();
    if answer.message.is_empty() {
        let mut line =
            format!("{status} {question} {}", answer.name.as_deref().unwrap_or_default());
        if let Some(extent) = &answer.extent {
            line = format!("{} {}", line.trim_end(), out.palette.faint(&format!("({extent})")));
        }
        return out.line(line);
    }
    out.line(format!("{status} {question}: {}", printable(&answer.message)));
    quote(out, sources, &answer.checks);
    if !answer.situation.is_empty() {
        out.line(format!("  with {}", printable(&proof::show_situation(answer).join(", "))));
    }
    for line in proof::show_slip(program, answer) {
        out.line(format!("  {}", printable(&line)));
    }
}

pub fn quote(out: &mut Output, sources: &Sources<'_>, checks: &[Cited]) {
    for check in checks.iter().take(MAX_QUOTED) {
        out.line(format!("  {}", out.palette.faint(&sources.place(&check.location))));
        sources.lines(&check.location).for_each(|line| out.line(format!("    {line}")));
    }
    if checks.len() > MAX_QUOTED {
        out.line(format!("  and {} more", checks.len() - MAX_QUOTED));
    }
}

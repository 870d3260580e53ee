//! `wai verify`

use std::path::PathBuf;
use std::time::Duration;

use wai::proof::{self, Answer, Cited, Options, Record, Standing};
use wai::{Loaded, Program};

use crate::output::{Exit, Failure, Format, Output, Problem};
use crate::rules::RuleFile;
use crate::text::{Sources, counted, printable};

/// An undecided answer may be about a thousand checks.
const MAX_QUOTED: usize = 12;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rules: RuleFile,
    #[command(flatten)]
    proving: Proving,
    /// Do not look for dead, redundant and vacuous rules
    #[arg(long)]
    no_warnings: bool,
}

#[derive(clap::Args)]
pub struct Proving {
    /// What is not settled after this long is undecided
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = wai::parse_duration)]
    timeout: i64,
    /// Write each witness into this folder, as a trace that `wai run` replays
    #[arg(long, value_name = "FOLDER")]
    witnesses: Option<PathBuf>,
}

impl Proving {
    pub fn options(&self) -> Options {
        Options { timeout: Duration::from_nanos(self.timeout.unsigned_abs()), ..Options::default() }
    }

    /// Saves the trace if that was asked for, and in text shows it.
    pub fn witness(
        &self,
        out: &mut Output,
        programs: &[&Program],
        name: &str,
        trace: &[Record],
    ) -> Result<(), Failure> {
        let mut heading = "  witness:".to_owned();
        if let Some(folder) = &self.witnesses {
            let (path, mut text) = (folder.join(format!("{name}.jsonl")), Vec::new());
            proof::write_trace(&mut text, trace);
            std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, text)).map_err(
                |error| {
                    Problem::new(
                        "cannot-write",
                        format!("cannot write {}: {error}", path.display()),
                    )
                },
            )?;
            heading = format!("  witness, in {}:", printable(&path.to_string_lossy()));
        }
        if out.format == Format::Text {
            out.line(heading);
            trace.iter().for_each(|record| {
                out.line(format!("    {}", proof::show_record(programs, record)))
            });
        }
        Ok(())
    }
}

impl From<proof::Error> for Failure {
    fn from(error: proof::Error) -> Failure {
        Problem::new("cannot-prove", error).into()
    }
}

pub fn execute(arguments: &Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let Loaded { program, files, .. } = arguments.rules.load(out)?;
    let options = Options { warnings: !arguments.no_warnings, ..arguments.proving.options() };
    let (answers, sources) = (proof::verify(&program, &options)?, Sources::new(&files));
    for alike in answers.chunk_by(|a, b| a.question == b.question) {
        for (number, answer) in (1..).zip(alike) {
            match out.format {
                Format::Text => describe(out, &sources, answer),
                Format::Json => proof::write_answer(&mut out.buffer, answer, &files),
            }
            if !answer.witness.is_empty() {
                let name = format!("{}-{number}", answer.question.name());
                arguments.proving.witness(out, &[&program], &name, &answer.witness)?;
            }
        }
    }
    let count = |status| {
        answers.iter().filter(|it| it.status == status && !it.question.is_warning()).count()
    };
    let [proved, refuted, undecided] =
        [Standing::Proved, Standing::Refuted, Standing::Undecided].map(count);
    if out.format == Format::Text {
        let warnings = counted((answers.len() - proved - refuted - undecided) as u64, "warning");
        out.line(format!(
            "\n{proved} proved, {refuted} refuted, {undecided} undecided, {warnings}"
        ));
    }
    Ok(match (refuted, undecided) {
        (0, 0) => Exit::Clean,
        (0, _) => Exit::Undecided,
        _ => Exit::Findings,
    })
}

fn describe(out: &mut Output, sources: &Sources<'_>, answer: &Answer) {
    let status = match answer.status {
        _ if answer.question.is_warning() => out.palette.doubtful("warning  "),
        Standing::Proved => out.palette.good("proved   "),
        Standing::Refuted => out.palette.bad("REFUTED  "),
        Standing::Undecided => out.palette.doubtful("undecided"),
    };
    let question = answer.question.name();
    if answer.message.is_empty() {
        return out
            .line(format!("{status} {question} {}", answer.name.as_deref().unwrap_or_default()));
    }
    out.line(format!("{status} {question}: {}", printable(&answer.message)));
    quote(out, sources, &answer.checks);
    if !answer.situation.is_empty() {
        out.line(format!("  with {}", printable(&proof::show_situation(answer).join(", "))));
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

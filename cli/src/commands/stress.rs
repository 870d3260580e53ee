//! `wai stress`

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use clap::value_parser;
use wai::Loaded;
use wai_stress::{Ending, Options, Process, Report, Test, Wanted};

use crate::files::{beside, cannot_write, refuse_clashes, replace};
use crate::output::{Exit, Failure, Format, Output, Problem};
use crate::rules::{RuleFile, refuse_model};
use crate::text;
use crate::watch::{self, cannot_start, duration};

const MODEL_BUDGET: u64 = 2_000_000;
const SIMULATOR_BUDGET: u64 = 100_000;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Find {
    Violation,
    Dilemma,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rules: RuleFile,
    /// A simulator that is reset and stepped over JSON Lines, if the file is not a model
    #[arg(last = true)]
    command: Vec<OsString>,
    /// The most resets and steps [default: 2000000 of a model, 100000 of a simulator]
    #[arg(long, value_parser = value_parser!(u64).range(1..=1_000_000_000_000))]
    budget: Option<u64>,
    /// The same seed gives the same paths
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The most steps in a path
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=1_000_000))]
    steps: u32,
    /// The most paths to report for each check and each dilemma
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u8).range(1..=100))]
    paths: u8,
    /// Search for only this kind of failure
    #[arg(long, value_enum)]
    find: Option<Find>,
    /// Search for violations of only this hard check
    #[arg(long, value_name = "NAME", conflicts_with = "find")]
    check: Vec<String>,
    /// The actions of which a dilemma leaves none, such as '[{"cmd":{"v":0}},{"cmd":{"v":1}}]'
    #[arg(long, value_name = "JSON", conflicts_with = "check")]
    available: Option<String>,
    /// A path whose log-likelihood is lower than this is no finding
    #[arg(long, value_name = "LOG_LIKELIHOOD", allow_negative_numbers = true, value_parser = floor)]
    floor: Option<f64>,
    /// How long a simulator's answer may take; the first may take three times that
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = duration)]
    timeout: i64,
    /// Write the paths and their plots as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write each path into this folder, as a trace that `wai run` replays
    #[arg(long, value_name = "FOLDER")]
    traces: Option<PathBuf>,
}

fn floor(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|it| *it <= 0.0)
        .ok_or("write a number of 0 or less, such as -20")
}

pub fn execute(arguments: &Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let mut loaded = arguments.rules.load(out)?;
    if !arguments.command.is_empty() {
        loaded = refuse_model(loaded, "stress -- COMMAND")?;
    }
    let outputs = [("html", &arguments.html), ("traces", &arguments.traces)];
    refuse_clashes(&loaded, &arguments.command, &outputs)?;
    // Better to learn of a folder that cannot be written to before the budget is spent.
    if let Some(folder) = &arguments.traces {
        fs::create_dir_all(folder).map_err(|error| cannot_write(folder, &error))?;
    }
    if let Some(path) = &arguments.html {
        beside(path).map_err(|error| cannot_write(path, &error))?;
    }
    let Some(mut report) = arguments.search(&loaded)? else {
        out.warning(&Problem::new("incomplete", "interrupted before the search began"));
        return Ok(Exit::Undecided);
    };
    report.warnings.drain(..).for_each(|warning| out.warning(&warning.into()));
    report.doubts.iter().for_each(|doubt| out.warning(&Problem::new("incomplete", doubt)));
    if arguments.budget.is_none() {
        out.circumstances.options.push(format!("--budget {}", arguments.budget()));
    }
    let written = arguments.write(&report, &loaded, out);
    match (out.format, &report.ending) {
        (_, Ending::Fault(_)) if report.paths.is_empty() => {}
        (Format::Text, _) => text::paths(out, &report, &loaded.files),
        (Format::Json, _) => report.write_json(&mut out.buffer),
    }
    written?;
    match report.ending {
        Ending::Fault(error) => Err(error.into()),
        _ if !report.paths.is_empty() => Ok(Exit::Findings),
        _ if report.doubts.is_empty() => Ok(Exit::Clean),
        _ => Ok(Exit::Undecided),
    }
}

impl Arguments {
    fn budget(&self) -> u64 {
        self.budget.unwrap_or(if self.command.is_empty() { MODEL_BUDGET } else { SIMULATOR_BUDGET })
    }

    /// Gives nothing if it is interrupted while the simulator starts.
    fn search(&self, loaded: &Loaded) -> Result<Option<Report>, Problem> {
        let (budget, stop) = (self.budget(), watch::interruption()?);
        let bar =
            watch::budget_bar(budget, "calls").with_finish(indicatif::ProgressFinish::AndClear);
        let test = Test {
            wanted: Wanted {
                violations: self.find != Some(Find::Dilemma),
                dilemmas: self.find != Some(Find::Violation) && self.check.is_empty(),
                checks: self.check.clone(),
                available: self.available.clone(),
            },
            options: Options {
                budget,
                seed: self.seed,
                horizon: self.steps as usize,
                paths: self.paths.into(),
            },
            floor: self.floor.unwrap_or(f64::NEG_INFINITY),
            stop: &stop,
            progress: &|calls, best| {
                bar.set_message(
                    best.map_or("no path yet".into(), |best| format!("best {best:.2}")),
                );
                bar.set_position(calls);
            },
        };
        let Some((program, arguments)) = self.command.split_first() else {
            return Ok(Some(test.model(&loaded.program)?));
        };
        let timeout = Duration::from_nanos(self.timeout as u64);
        let started = Process::start(program, arguments, timeout, stop.clone());
        match test.simulator(
            &loaded.program,
            &mut started.map_err(|error| cannot_start(program, &error))?,
        ) {
            Err(_) if stop.load(Ordering::Relaxed) => Ok(None),
            report => Ok(Some(report?)),
        }
    }

    fn write(&self, report: &Report, loaded: &Loaded, out: &Output) -> Result<(), Problem> {
        if let Some(path) = &self.html {
            let words = self.command.iter().map(|word| format!(" {}", word.to_string_lossy()));
            let with = if self.command.is_empty() { "" } else { " with" };
            let title = format!("{}{with}{}", loaded.files[0].path, String::from_iter(words));
            replace(path, report.html(&title, &out.circumstances))?;
        }
        if let Some(folder) = &self.traces {
            let file = |rank: usize| folder.join(format!("path-{rank}.jsonl"));
            for (rank, path) in (1..).zip(&report.paths) {
                replace(&file(rank), path.trace())?;
            }
            // An earlier search's would pass for this one's.
            for stale in (report.paths.len() + 1..).map(file).take_while(|it| it.exists()) {
                fs::remove_file(&stale).map_err(|error| cannot_write(&stale, &error))?;
            }
        }
        Ok(())
    }
}

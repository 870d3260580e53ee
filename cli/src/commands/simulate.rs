//! `wai simulate`

use std::path::PathBuf;

use clap::value_parser;
use wai_simulate::{
    Course, Ending, Error, Experiment, Horizon, Outcome, Precision, Sweep, Watch, by_measure,
    chance, crossings, show_time,
};

use crate::files::{beside, cannot_write, refuse_clashes, replace};
use crate::output::{Exit, Failure, Format, Output, Problem};
use crate::rules::RuleFile;
use crate::text::{Table, counted, printable};
use crate::watch;

const RUNS: u64 = 1000;
const MOST_RUNS_FOR_A_PRECISION: u64 = 1 << 24;
const MEMORY: u64 = 4 << 30;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rules: RuleFile,
    /// Estimate the probability that this has held by a time, such as 'energy < 0'
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    ever: Vec<String>,
    /// Estimate the expected value of a number at a time, or the probability of a condition
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    expect: Vec<String>,
    /// The length of a run
    #[arg(long, default_value_t = 1000, conflicts_with = "until")]
    steps: u64,
    /// The same as a time, such as 10min, or with --exact `forever`
    #[arg(long, value_name = "TIME", value_parser = horizon)]
    until: Option<Horizon>,
    /// Take no runs, but work out the results of a finite model from all its states
    #[arg(long, conflicts_with_all = ["runs", "confidence", "seed"])]
    exact: bool,
    /// With --exact, a model that needs more memory than this is refused [default: 4GiB]
    #[arg(long, value_name = "SIZE", requires = "exact", value_parser = |text: &str| parse_size::parse_size(text))]
    memory: Option<u64>,
    /// Print estimates this far apart in time, and not only at the end
    #[arg(long, value_name = "TIME", value_parser = wai::parse_duration)]
    every: Option<i64>,
    /// How many runs to take, or with --precision the most [default: 1000, or 16777216]
    #[arg(long, value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    runs: Option<u64>,
    /// Go on until each interval's half-width is at most this, such as 0.001 or 5%
    #[arg(long, value_name = "WIDTH")]
    precision: Option<Precision>,
    /// The probability with which each interval holds the true value
    #[arg(long, default_value = "0.95", value_parser = confidence)]
    confidence: f64,
    /// Give a `const` these values in turn, such as GAMMA=0.1..0.9:0.1 or ROBOTS=10,100
    #[arg(long, value_name = "NAME=VALUES")]
    sweep: Vec<Sweep>,
    /// The same seed gives the same result, on any number of cores
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Use this many threads [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Write the plots as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn horizon(text: &str) -> Result<Horizon, String> {
    match text.trim() {
        "forever" => Ok(Horizon::Forever),
        _ => wai::parse_duration(text).map(Horizon::Nanoseconds).map_err(|error| error.to_string()),
    }
}

fn confidence(text: &str) -> Result<f64, &'static str> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    share.ok().filter(|it| (0.8..=0.999_999).contains(it)).ok_or("it must lie from 0.8 to 0.999999")
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            Error::Compile(error) => Failure::Compile(error),
            Error::Threads(_) => Problem::new("cannot-start", error).into(),
            Error::Experiment(_) => Problem::new("bad-option", error).into(),
            Error::TooLarge(_) => Problem::new("too-large", error).into(),
            Error::Model(_) | Error::Run(_) => Problem::new("bad-model", error).into(),
        }
    }
}

impl Arguments {
    fn experiment(&self) -> Experiment {
        let runs = if self.precision.is_some() { MOST_RUNS_FOR_A_PRECISION } else { RUNS };
        let course = if self.html.is_some() { Course::Fine } else { Course::EndOnly };
        Experiment {
            ever: self.ever.clone(),
            expect: self.expect.clone(),
            overrides: self.rules.overrides().to_vec(),
            sweeps: self.sweep.clone(),
            horizon: self.until.unwrap_or(Horizon::Steps(self.steps)),
            course: self.every.map_or(course, Course::Every),
            runs: self.runs.unwrap_or(runs),
            precision: self.precision,
            confidence: self.confidence,
            seed: self.seed,
            threads: self.jobs.map_or(0, usize::from),
            exact_within: self.exact.then(|| self.memory.unwrap_or(MEMORY)),
        }
    }
}

pub fn execute(arguments: &Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let (loaded, experiment) = (arguments.rules.load(out)?, arguments.experiment());
    refuse_clashes(&loaded, &[], &[("html", &arguments.html)])?;
    if let Some(path) = &arguments.html {
        beside(path).map_err(|error| cannot_write(path, &error))?;
    }
    let stop = watch::interruption()?;
    let (each, unit) = if arguments.exact { (1, "settings") } else { (experiment.runs, "runs") };
    let bar = watch::budget_bar(each * experiment.settings()?.len() as u64, unit);
    bar.set_message("Ctrl-C shows what there is");
    let (mut outcomes, has_course) = (Vec::new(), arguments.every.is_some());
    let watch = Watch { stop: &stop, progress: &|runs| bar.inc(runs) };
    let simulated = wai_simulate::simulate(&loaded.files, &experiment, &watch, |outcome| {
        bar.inc(each - outcome.runs);
        if out.format == Format::Json {
            wai_simulate::write_outcome(&mut out.buffer, &experiment, &outcome, has_course);
            bar.suspend(|| out.flush());
        }
        outcomes.push(outcome);
    });
    bar.finish_and_clear();
    match out.format {
        Format::Text => describe(out, &experiment, &outcomes, has_course),
        Format::Json => crossings(&outcomes)
            .iter()
            .for_each(|it| wai_simulate::write_crossing(&mut out.buffer, it)),
    }
    simulated?;
    if let Some(path) = &arguments.html {
        if arguments.runs.is_none() && !arguments.exact {
            out.circumstances.options.push(format!("--runs {}", experiment.runs));
        }
        replace(
            path,
            wai_simulate::page(&loaded.files[0].path, &experiment, &outcomes, &out.circumstances),
        )?;
    }
    Ok(if outcomes.iter().any(Outcome::has_failed) {
        Exit::Findings
    } else if outcomes.iter().any(Outcome::is_undecided) {
        Exit::Undecided
    } else {
        Exit::Clean
    })
}

fn describe(out: &mut Output, experiment: &Experiment, outcomes: &[Outcome], has_course: bool) {
    let Some(first) = outcomes.first() else { return };
    let interval = experiment.intervals();
    let names = experiment.sweeps.iter().map(|sweep| sweep.name.as_str());
    let headings = [""].into_iter().chain(names).chain([
        "time",
        experiment.size_name(),
        "estimate",
        &interval,
        "",
    ]);
    let mut table = Table::new(&Vec::from_iter(headings));
    for (measure, results) in by_measure(outcomes) {
        let mut title = measure.title();
        for (outcome, series) in results {
            for estimate in series.course.iter().filter(|it| has_course || it.time == outcome.time)
            {
                let mut row = vec![std::mem::take(&mut title)];
                row.extend(outcome.setting.iter().map(|(_, value)| value.clone()));
                row.extend([show_time(estimate.time), outcome.size().to_string()]);
                row.extend(series.cells(estimate));
                table.push(row.iter().map(|cell| printable(cell)).collect());
            }
        }
    }
    table.print(out);
    crossings(outcomes).iter().for_each(|crossing| out.line(printable(&crossing.to_string())));
    let choices = outcomes.iter().find_map(Outcome::choices).map(str::to_owned);
    for caveat in choices.into_iter().chain(outcomes.iter().flat_map(Outcome::caveats)) {
        out.line(format!("{}: {}", out.palette.doubtful("note"), printable(&caveat)));
    }
    if experiment.exact_within.is_some() {
        return conclude_exactly(out, outcomes);
    }
    let [runs, failed] = [|it: &Outcome| it.runs, |it: &Outcome| it.failed]
        .map(|count| outcomes.iter().map(count).sum());
    let is_even = outcomes.iter().all(|it| it.steps == first.steps);
    let length =
        if is_even { format!(" of {}", counted(first.steps, "step")) } else { String::new() };
    let verdict = match failed {
        0 => out.palette.good("none failed"),
        _ => out.palette.bad(&format!("{failed} failed")),
    };
    out.line(format!("{}{length} with seed {}: {verdict}", counted(runs, "run"), experiment.seed));
}

fn conclude_exactly(out: &mut Output, outcomes: &[Outcome]) {
    let listed = || outcomes.iter().filter_map(|it| it.listed);
    let failed = listed().fold(0.0, |most, it| it.failed.max(most));
    let up_to = if outcomes.len() > 1 || outcomes[0].has_choices { "up to " } else { "" };
    let verdict = match () {
        () if failed > 0.0 => {
            out.palette.bad(&format!("a run fails with probability {up_to}{}", chance(failed)))
        }
        () if outcomes.iter().any(|it| it.ending == Ending::Interrupted) => return,
        () => out.palette.good("no run fails"),
    };
    let states = counted(listed().map(|it| it.states).sum(), "state");
    let transitions = counted(listed().map(|it| it.transitions).sum(), "transition");
    out.line(format!("{states} and {transitions}: {verdict}"));
}

//! `wai gate`, and the replay of what it records

mod ros;

use std::path::{Path, PathBuf};
use std::time::Duration;

use wai::trace::Options;
use wai::{FailOn, Loaded, Policy};
use wai_live::{AuditLog, Ending, Error, Settings, Style};

use super::run::remap;
use crate::output::{Exit, Failure, Format, Output, Problem};
use crate::rules::{RuleFile, refuse_model};

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("transport").required(true),
    after_help = "Signals: INT or TERM sends the fallbacks and stops; HUP reloads the rules, and the \
                  old ones go on beside them; USR2 reloads them and ends the old; USR1 resets the gate after a halt."
)]
pub struct Arguments {
    #[command(flatten)]
    rules: RuleFile,
    /// Be a ROS 2 node
    #[arg(long, group = "transport")]
    ros2: bool,
    /// Read events and write verdicts as JSON Lines
    #[arg(long, group = "transport")]
    stdio: bool,
    /// Judge, but release nothing
    #[arg(long)]
    dry_run: bool,
    /// Write an audit log, as MCAP
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Keep the halt and the `var`s in this file, so that they outlive the process
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    state: Option<PathBuf>,
    /// Reload the rules whenever they are saved
    #[arg(long)]
    watch: bool,
    /// Let each reload end the old rules, so that it may loosen them
    #[arg(long)]
    allow_looser: bool,
    /// Let time pass only as /clock or the stamps on lines say
    #[arg(long, alias = "use-sim-time")]
    sim_time: bool,
    /// Block a proposal that was held up for longer than this
    #[arg(long, value_name = "TIME", default_value = "200ms", value_parser = wai::parse_duration)]
    max_delay: i64,
    /// Use the topic TO where the rules say FROM
    #[arg(long, value_name = "FROM:=TO", value_parser = remap)]
    remap: Vec<(String, String)>,
    /// The namespace of the node and of relative topics
    #[arg(long)]
    namespace: Option<String>,
    /// What makes the exit status 1, as for `wai run`
    #[arg(long, value_name = "KINDS", default_value = "default")]
    fail_on: FailOn,
    /// Count no finding in this time from the start, such as 2s
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = wai::parse_duration)]
    warmup: i64,
    #[command(flatten)]
    node: ros::Arguments,
}

pub fn execute(arguments: Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let loaded =
        refuse_model(arguments.rules.load(out)?, "gate")?.for_robot().map_err(Failure::Compile)?;
    let sources = loaded.files.iter().map(|file| Path::new(&file.path));
    refuse_as_state(arguments.state.as_deref(), sources.chain(arguments.record.as_deref()))?;
    out.flush();
    let settings = Settings {
        overrides: arguments.rules.overrides().to_vec(),
        topics: Options {
            remaps: arguments.remap,
            namespace: arguments.namespace,
            ..Options::default()
        },
        policy: Policy { fail_on: arguments.fail_on, warmup: arguments.warmup },
        style: style(out),
        is_dry_run: arguments.dry_run,
        has_simulated_time: arguments.sim_time,
        max_delay: Duration::from_nanos(arguments.max_delay.max(0) as u64),
        record: arguments.record,
        watches: arguments.watch,
        forces_reloads: arguments.allow_looser,
        state: arguments.state,
    };
    let ending = match arguments.stdio {
        true => wai_live::stdio::run(loaded, settings),
        false => arguments.node.run(loaded, settings),
    };
    exit(ending, Path::new(""))
}

/// The state file is replaced whatever it holds.
fn refuse_as_state<'a>(
    state: Option<&Path>,
    mut others: impl Iterator<Item = &'a Path>,
) -> Result<(), Problem> {
    let place = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    match state.filter(|state| others.any(|other| place(other) == place(state))) {
        Some(state) => {
            let message =
                format!("--state would overwrite {}, which the gate also uses", state.display());
            Err(Problem::new("cannot-gate", message))
        }
        None => Ok(()),
    }
}

/// What a running gate starts as a child process, to compile and compare new rules.
pub fn try_rules() -> Result<Exit, Failure> {
    wai_live::serve_trial(looseness).map(|()| Exit::Clean).map_err(Failure::Output)
}

#[cfg(feature = "verify")]
fn looseness(old: &wai::Program, new: &wai::Program) -> Option<String> {
    let options = wai::proof::Options { memory: wai_live::COMPARING_BYTES, ..Default::default() };
    let comparison = wai::proof::diff(old, new, &options).ok()?;
    comparison.only_new.map(|_| "allow more, as `wai diff` shows".into())
}

#[cfg(not(feature = "verify"))]
fn looseness(_: &wai::Program, _: &wai::Program) -> Option<String> {
    None
}

/// An audit log, given to `wai run` with rules that were in force, is replayed with its reloads,
/// resets and restarts. `None` if it is to be read as an ordinary recording.
pub fn replay(
    (log, path): (&AuditLog, &Path),
    (rules, loaded): (&RuleFile, &Loaded),
    policy: Policy,
    out: &mut Output,
) -> Option<Result<Exit, Failure>> {
    let is_unchanged = rules.overrides().is_empty() || rules.overrides() == log.overrides();
    if !(is_unchanged && log.has_rules(loaded)) {
        let message =
            "these are not the rules that the gate ran, so only the log's inputs are read";
        out.warning(&Problem::new("trace-note", message));
        return None;
    }
    // An ordinary replay explains itself better, and says the same of a log with nothing else in it.
    if out.format == Format::Text && log.is_plain && rules.overrides() == log.overrides() {
        return None;
    }
    out.flush();
    Some(exit(log.replay(style(out), policy, out.is_terse), path))
}

fn style(out: &Output) -> Style {
    if out.format == Format::Json { Style::Json } else { Style::Text }
}

fn exit(ending: Result<Ending, Error>, log: &Path) -> Result<Exit, Failure> {
    match ending {
        Ok(Ending::Clean) => Ok(Exit::Clean),
        Ok(Ending::Findings) => Ok(Exit::Findings),
        Err(Error::Output(error)) => Err(Failure::Output(error)),
        Err(Error::Build(wai::BuildError::Lower(error))) => Err(error.into()),
        Err(Error::Parameters(error)) => Err(Failure::Compile(error)),
        Err(Error::Log(problem)) => Err(Problem::from(problem.in_file(log)).into()),
        Err(error) => Err(Problem::new("cannot-gate", error).into()),
    }
}

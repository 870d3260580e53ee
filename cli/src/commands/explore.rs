//! `wai explore`

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clap::value_parser;
use wai::Loaded;
use wai_explore::{Controller, Footage, Map, Options, Process, Saved, Space, Status};
use wai_node::{RosNode, Settings};

use super::run::{Topics, warning};
use crate::files::{beside, cannot_write, claim, refuse_clashes, replace};
use crate::output::{Exit, Failure, Format, Output, Problem};
use crate::rules::{RuleFile, refuse_model};
use crate::text;
use crate::watch::{self, cannot_start, duration};

const NODE_BUDGET: u64 = 1_000;
const PATIENCE: i64 = 100_000_000;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rules: RuleFile,
    /// The controller: a program that answers each JSON line with one, or a ROS 2 node
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    /// Take stretches of these recordings as the stimuli, and vary them
    #[arg(long, value_name = "RECORDING", num_args = 1..)]
    from: Vec<PathBuf>,
    /// How: obstacle, lost, noise, delay, drop, shift, all or none, or as in shift:odom.speed
    #[arg(long, value_name = "WAY", value_delimiter = ',', requires = "from")]
    vary: Vec<String>,
    #[command(flatten)]
    topics: Topics,
    /// The command starts a ROS 2 node, which gets a network and a domain of its own
    #[arg(long)]
    ros2: bool,
    /// How long a node that has gone to sleep is given to publish [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = duration, requires = "ros2")]
    patience: Option<i64>,
    /// Start the node afresh for each stimulus, so that it remembers none
    #[arg(long, requires = "ros2")]
    restart: bool,
    /// Keep the node apart only by its domain, where it cannot have a network of its own
    #[arg(long, requires = "ros2")]
    shared_network: bool,
    /// The most stimuli to send [default: 10000; 3000 with --from; 1000 with --ros2; 200 with --frugal]
    #[arg(long, value_parser = value_parser!(u64).range(1..=10_000_000))]
    budget: Option<u64>,
    /// The same seed gives the same map
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The share of a permissible region that may be of another class
    #[arg(long, default_value_t = 0.02, value_parser = epsilon)]
    epsilon: f64,
    /// How many copies of the controller run at once
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u8).range(1..=8))]
    jobs: u8,
    /// The longest sequence of stimuli after a reset, or the steps in a stretch
    #[arg(long, default_value_t = 8, value_parser = value_parser!(u16).range(1..=1000))]
    steps: u16,
    /// The time between the stimuli of a sequence
    #[arg(long, value_name = "TIME", default_value = "100ms", value_parser = duration)]
    period: i64,
    /// How long an answer may take; the first may take three times that
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = duration)]
    timeout: i64,
    /// Give an input a range, or narrow it, such as odom.speed=0..2
    #[arg(long, value_name = "INPUT=LOW..HIGH", value_parser = domain)]
    domain: Vec<(String, [f64; 2])>,
    /// Hunt only for violations of this check
    #[arg(long, value_name = "NAME")]
    check: Vec<String>,
    /// Find stimuli that make the controller answer this, such as cmd.v=0.3
    #[arg(long, value_name = "FIELD=VALUE", value_parser = target)]
    target: Vec<(String, f64)>,
    /// How near to the target each field must come
    #[arg(long, default_value_t = 0.001, value_parser = number)]
    tolerance: f64,
    /// Start from the map in this file if there is one, report what changed, and save the new one
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// Write the map as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the rules with one more for each unpermissible region
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// Write each counterexample into this folder, as a trace that `wai run` replays
    #[arg(long, value_name = "FOLDER")]
    traces: Option<PathBuf>,
    /// For a costly simulation: spend every call on finding another failure, and none on bounds
    #[arg(long, conflicts_with = "no_shepherd")]
    frugal: bool,
    /// Give the testers fixed parameters, to measure what the shepherd adds
    #[arg(long)]
    no_shepherd: bool,
}

fn number(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .ok_or("write a finite number with no unit")
}

fn epsilon(text: &str) -> Result<f64, &'static str> {
    Some(number(text)?)
        .filter(|share| (1e-6..=0.5).contains(share))
        .ok_or("it must lie from 0.000001 to 0.5")
}

fn domain(text: &str) -> Result<(String, [f64; 2]), &'static str> {
    let parts =
        text.split_once('=').and_then(|(name, range)| Some((name, range.split_once("..")?)));
    let (name, (low, high)) = parts.ok_or("write it as INPUT=LOW..HIGH")?;
    Ok((name.trim().to_owned(), [number(low)?, number(high)?]))
}

fn target(text: &str) -> Result<(String, f64), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as FIELD=VALUE")?;
    Ok((name.trim().to_owned(), number(value)?))
}

pub fn execute(arguments: &Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let loaded = refuse_model(arguments.rules.load(out)?, "explore")?;
    let outputs = [
        ("map", &arguments.map),
        ("html", &arguments.html),
        ("export", &arguments.export),
        ("traces", &arguments.traces),
    ];
    refuse_clashes(&loaded, &arguments.command, &outputs)?;
    claim(std::iter::empty(), &arguments.from, &outputs[..3])?;
    let space = arguments.space(&loaded, out)?;
    space.warning().into_iter().for_each(|warning| out.warning(&warning.into()));
    let saved = arguments
        .map
        .as_deref()
        .filter(|path| path.exists())
        .map(|path| read_map(path, &space))
        .transpose()?;
    // Better to learn of a folder that cannot be written to before the budget is spent.
    for path in [&arguments.map, &arguments.html, &arguments.export].into_iter().flatten() {
        beside(path).map_err(|error| cannot_write(path, &error))?;
    }
    if let Some(folder) = &arguments.traces {
        fs::create_dir_all(folder).map_err(|error| cannot_write(folder, &error))?;
    }

    if arguments.budget.is_none() {
        out.circumstances.options.push(format!("--budget {}", arguments.budget(&space)));
    }
    let map = arguments.explore(&loaded, &space, saved.as_ref(), out)?;
    map.warnings().into_iter().for_each(|warning| out.warning(&warning.into()));
    let written = arguments.write(&map, saved.as_ref(), &loaded, out);
    match out.format {
        Format::Text => text::map(out, &map),
        Format::Json => map.lines().iter().for_each(|line| out.line(line.to_string())),
    }
    written?;
    Ok(match map.doubts()[..] {
        _ if map.has_findings() => Exit::Findings,
        [] => Exit::Clean,
        _ => Exit::Undecided,
    })
}

/// The process that `--ros2` starts the node from.
pub fn stage_node() -> Result<Exit, Failure> {
    wai_node::serve().map_err(|error| Problem::new("cannot-start", error))?;
    Ok(Exit::Clean)
}

impl Arguments {
    fn budget(&self, space: &Space) -> u64 {
        let usual = space.usual_budget(self.frugal);
        self.budget.unwrap_or(if self.ros2 { usual.min(NODE_BUDGET) } else { usual })
    }

    fn copies(&self) -> u8 {
        if self.frugal { 1 } else { self.jobs }
    }

    fn space(&self, loaded: &Loaded, out: &mut Output) -> Result<Space, Failure> {
        if self.from.is_empty() {
            return Ok(Space::new(&loaded.program, &self.domain)?);
        }
        let footage = Footage {
            recordings: self.from.clone(),
            topics: self.topics.options(None),
            vary: self.vary.clone(),
            steps: self.steps.into(),
            period: self.period,
        };
        let (space, notes) = Space::of_recordings(&loaded.program, &footage, &self.domain)?;
        notes.iter().for_each(|note| out.warning(&warning(note)));
        Ok(space)
    }

    fn explore(
        &self,
        loaded: &Loaded,
        space: &Space,
        saved: Option<&Saved>,
        out: &mut Output,
    ) -> Result<Map, Failure> {
        let (stop, program) = (watch::interruption()?, &self.command[0]);
        let timeout = Duration::from_nanos(self.timeout as u64);
        if !self.ros2 {
            let processes = (0..self.copies())
                .map(|_| Process::start(program, &self.command[1..], timeout, stop.clone()));
            let mut processes: Vec<_> = processes
                .collect::<Result<_, _>>()
                .map_err(|error| cannot_start(program, &error))?;
            return self.search((loaded, space), &mut processes, saved, &stop);
        }
        let settings = Settings {
            command: &self.command,
            files: &loaded.files,
            overrides: self.rules.overrides(),
            topics: self.topics.options(None),
            period: space.pace(self.period),
            has_stamps: space.is_recorded(),
            timeout,
            patience: Duration::from_nanos(self.patience.unwrap_or(PATIENCE) as u64),
            restarts: self.restart,
            shares_network: self.shared_network,
        };
        let nodes = (0..self.copies()).map(|_| RosNode::start(&settings, stop.clone()));
        let mut nodes: Vec<_> = nodes.collect::<Result<_, _>>()?;
        let mut told = BTreeSet::new();
        let mut tell = |nodes: &[RosNode]| {
            let all = nodes.iter().flat_map(|node| &node.warnings);
            let new = all.filter(|&warning| told.insert(warning.clone()));
            new.for_each(|warning| out.warning(&Problem::new("node", warning)));
        };
        tell(&nodes);
        let map = self.search((loaded, space), &mut nodes, saved, &stop);
        tell(&nodes);
        map
    }

    fn search(
        &self,
        (loaded, space): (&Loaded, &Space),
        controllers: &mut [impl Controller],
        saved: Option<&Saved>,
        stop: &AtomicBool,
    ) -> Result<Map, Failure> {
        let options = Options {
            budget: self.budget(space),
            seed: self.seed,
            epsilon: self.epsilon,
            steps: self.steps.into(),
            period: self.period,
            has_shepherd: !self.no_shepherd,
            is_frugal: self.frugal,
            checks: self.check.clone(),
            target: self.target.clone(),
            tolerance: self.tolerance,
            rules_text: wai_explore::rules_text(&loaded.files, self.rules.overrides()),
        };
        let bar = watch::budget_bar(options.budget, "calls");
        let show = |Status { calls, counterexamples, regions }| {
            bar.set_message(format!("{counterexamples} counterexamples, {regions} regions"));
            bar.set_position(calls);
        };
        let map = wai_explore::explore(
            (&loaded.program, space),
            controllers,
            &options,
            saved,
            stop,
            show,
        );
        bar.finish_and_clear();
        Ok(map?)
    }

    fn write(
        &self,
        map: &Map,
        saved: Option<&Saved>,
        loaded: &Loaded,
        out: &mut Output,
    ) -> Result<(), Problem> {
        if let Some(path) = &self.map {
            match map.why_not_to_save(saved) {
                Some(why) => out.warning(&Problem::new(
                    "map-not-saved",
                    format!("{} is left untouched, since {why}", path.display()),
                )),
                None => replace(path, map.save())?,
            }
        }
        if let Some(folder) = &self.traces {
            let faults = map.faults.iter().map(|(_, example)| example);
            for (number, example) in (1..).zip(map.examples.iter().chain(faults)) {
                let lines: String =
                    map.trace(example).iter().map(|record| format!("{record}\n")).collect();
                replace(&folder.join(format!("round{}-{number}.jsonl", map.round)), &lines)?;
            }
        }
        if let Some(path) = &self.export {
            let texts: Vec<&str> = loaded.files.iter().map(|file| &*file.text).collect();
            replace(path, map.rules(texts[0], &texts[1..]))?;
            if let Err(error) = wai::load(path, &[]) {
                let help =
                    Some("put it beside the rule file, so that it finds the same modules".into());
                let message = format!("{} does not compile:\n{error}", path.display());
                out.warning(&Problem { help, ..Problem::new("bad-export", message) });
            }
        }
        // Last, so that it has every warning.
        if let Some(path) = &self.html {
            let words: Vec<_> = self.command.iter().map(|word| word.to_string_lossy()).collect();
            replace(path, map.html(&words.join(" "), &out.circumstances))?;
        }
        Ok(())
    }
}

fn read_map(path: &Path, space: &Space) -> Result<Saved, Failure> {
    let about =
        |why: &dyn ToString| format!("cannot start from {}: {}", path.display(), why.to_string());
    let text = wai::read_source(&path.to_string_lossy())
        .map_err(|error| Problem::new("bad-map", about(&error)))?;
    Ok(Saved::read(&text, space)
        .map_err(|error| wai_explore::Error { message: about(&error), ..error })?)
}

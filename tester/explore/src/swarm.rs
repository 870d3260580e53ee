//! Runs the testers in rounds. A round's jobs, seeds and allowances are fixed before it starts and
//! its results are taken in order, so neither timing nor the number of processes changes the map.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;
use wai::program::Severity;
use wai::trace::JsonDecoder;
use wai::{CheckId, Detail, Monitor, Program};
use wai_harness::{Controller, FaultKind};

use crate::adapt::Saved;
use crate::blame::History;
use crate::findings::Findings;
use crate::forecast::Forecast;
use crate::goals::{goals, has_memory, judges};
use crate::hunt::Goal;
use crate::map::{Counterexample, Map};
use crate::partition::{Cell, Partition};
use crate::probe::{Class, Log, MAX_STRAYS, Sample, Setting, Worker};
use crate::round::{Assignment, run_round};
use crate::shepherd::Shepherd;
use crate::space::{Point, Space, distance};
use crate::tester::{Job, Yield};
use crate::{Error, compress};

/// Faults cost time, and a hang the most, so an exploration gives up after so many.
const MAX_FAULTS: u64 = 200;
const MAX_HANGS: u64 = 8;
const MAX_WAITS: u64 = 20;

#[derive(Clone, Debug)]
pub struct Options {
    /// The most stimuli to send.
    pub budget: u64,
    pub seed: u64,
    pub epsilon: f64,
    /// The longest sequence after a reset.
    pub steps: usize,
    /// Nanoseconds between the stimuli of a sequence.
    pub period: i64,
    pub has_shepherd: bool,
    /// Whether every call goes to finding another failure, and none to bounds or replays.
    pub is_frugal: bool,
    /// If any, the only checks to hunt.
    pub checks: Vec<String>,
    /// Values of an action's fields to find a stimulus for.
    pub target: Vec<(String, f64)>,
    pub tolerance: f64,
    /// As [`crate::rules_text`] gives it.
    pub rules_text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    Interrupted,
    TooManyFaults,
}

impl Ending {
    pub(crate) fn name(self) -> &'static str {
        ["finished", "interrupted", "too_many_faults"][self as usize]
    }
}

/// How far an exploration has come.
pub struct Status {
    pub calls: u64,
    pub counterexamples: usize,
    pub regions: usize,
}

/// Explores on all the `controllers` at once, until the budget is spent or `stop` is set.
pub fn explore<C: Controller>(
    (program, space): (&Arc<Program>, &Space),
    controllers: &mut [C],
    options: &Options,
    saved: Option<&Saved>,
    stop: &AtomicBool,
    mut show: impl FnMut(Status),
) -> Result<Map, Error> {
    let (mut rng, judges) = (Rng::with_seed(options.seed), judges(program, options));
    let (goals, inputs) = (goals(program, space, options)?, space.inputs.len());
    // A stretch of a recording is a sequence already.
    let steps = if space.is_recorded() { 1 } else { options.steps };
    let forecast = options.is_frugal.then(|| Forecast::new(&goals, inputs));
    let mut shepherd = Shepherd::new(goals, inputs, steps, options.has_shepherd, &mut rng);
    shepherd.has_memory = has_memory(program, &judges);
    // A check that only reports changes the classes if it is named, as another rule would.
    let named = judges.iter().map(|&id| &program[id]).filter(|check| check.gates.is_empty());
    let rules_text = named
        .fold(options.rules_text.clone(), |text, it| format!("{text}\n--check {}", it.item.name));
    let is_owed = |id: &CheckId| {
        let check = &program[*id];
        check.severity == Severity::Hard
            && (options.checks.is_empty() || options.checks.contains(&check.item.name))
    };
    let unjudged = judges.iter().copied().filter(is_owed).collect();
    let monitor = Monitor::compile(program.clone(), Detail::Margins)
        .map_err(|error| Error::new("cannot-build", error))?;
    let setting = Setting { monitor, space, judges, period: options.period, stop };
    let mut swarm = Swarm {
        space,
        options,
        saved,
        shepherd,
        forecast,
        rng,
        tally: Tally::default(),
        samples: Vec::new(),
        findings: Findings::default(),
        replays: Vec::new(),
        partition: None,
        unjudged,
        strays: BTreeSet::new(),
    };
    let workers = controllers.iter_mut().map(|controller| Worker {
        controller,
        decoder: JsonDecoder::new(&program.schema),
        history: History::default(),
    });
    let mut workers: Vec<_> = workers.collect();
    let ending = loop {
        let Tally { calls, answers, faults, hangs, waits, .. } = swarm.tally;
        if stop.load(Ordering::Relaxed) {
            break Ending::Interrupted;
        } else if faults >= MAX_FAULTS
            || hangs >= MAX_HANGS
            || waits >= MAX_WAITS
            || (answers == 0 && (hangs >= 2 || faults >= 16))
        {
            break Ending::TooManyFaults;
        }
        let orders = swarm.plan();
        let (results, mut shifted) = (run_round(&setting, &mut workers, &orders), Vec::new());
        for (order, (mut log, found)) in orders.into_iter().zip(results) {
            shifted.append(&mut log.shifted);
            swarm.take(order, log, found)?;
        }
        if !shifted.is_empty() {
            swarm.forget(&shifted);
        }
        swarm.findings.thin();
        swarm.fit();
        let regions = swarm.partition.as_ref().map_or(0, |partition| partition.cells.len());
        show(Status {
            calls: swarm.tally.calls,
            counterexamples: swarm.findings.examples.len(),
            regions,
        });
        if swarm.tally.calls == calls && !stop.load(Ordering::Relaxed) {
            break Ending::Finished;
        }
    };
    Ok(swarm.finish(program, rules_text, ending))
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub calls: u64,
    pub answers: u64,
    faults: u64,
    hangs: u64,
    waits: u64,
    /// How many of the saved probes were sent.
    pub replayed: usize,
    /// The calls that had been made at the latest new counterexample, and at the latest drawing.
    pub found_at: u64,
    pub drawn_at: u64,
}

pub(crate) struct Swarm<'a> {
    pub space: &'a Space,
    pub options: &'a Options,
    pub saved: Option<&'a Saved>,
    pub shepherd: Shepherd,
    pub forecast: Option<Forecast>,
    pub rng: Rng,
    pub tally: Tally,
    pub samples: Vec<Sample>,
    pub findings: Findings,
    replays: Vec<(Class, Sample)>,
    pub partition: Option<Partition>,
    /// The hard checks that are hunted, and that no run has judged yet.
    unjudged: Vec<CheckId>,
    strays: BTreeSet<String>,
}

impl Swarm<'_> {
    fn take(&mut self, order: Assignment, mut log: Log, found: Yield) -> Result<(), Error> {
        log.error.take().map_or(Ok(()), Err)?;
        self.tally.calls += log.calls;
        self.tally.answers += log.answers;
        self.unjudged.retain(|id| !log.judged.contains(id));
        if self.strays.len() < MAX_STRAYS {
            self.strays.append(&mut log.strays);
        }
        let findings = &mut self.findings;
        let mut unknown = log.samples.iter().filter(|it| it.is_failure() && !findings.covers(it));
        let mut lead = match &order.job {
            Job::Place(..) | Job::Outline(..) => unknown.find(|it| {
                !findings.examples.iter().chain(&found.example).any(|known| known.is_like(it))
            }),
            _ => unknown.max_by_key(|sample| sample.class),
        };
        match order.job {
            Job::Scout => {}
            Job::Forecast(before) => {
                let forecast = self.forecast.insert(found.forecast.unwrap_or(before));
                log.samples.iter().for_each(|it| findings.add_sighting(it, forecast.is_target(it)));
            }
            Job::Replay(points) => self.take_replays(&points, &log),
            Job::Hunt(hunt) => {
                let tactic = order.tactic.unwrap_or_default();
                self.shepherd.learn(tactic, log.calls, &found);
                match (found.catch.as_deref(), &hunt.goal) {
                    (Some([caught]), Goal::Break(_)) => {
                        findings.add_lead(caught.clone(), order.tactic);
                        let scouts = found.scouts.iter().filter(|it| it.is_failure());
                        let scouts =
                            scouts.filter(|it| it.point != caught.point && !findings.covers(it));
                        let is_unlike = |lead: &&Sample| lead.failed != caught.failed;
                        lead = lead.filter(is_unlike).or(scouts.max_by_key(|it| it.class));
                    }
                    (Some(run), goal) if findings.add_catch(run, Some(goal)) => {
                        self.shepherd.credit(tactic)
                    }
                    _ => {}
                }
                found.asides.iter().for_each(|run| findings.add_aside(run));
            }
            Job::Outline(at, example) => findings.examples[at] = found.example.unwrap_or(example),
            Job::Place(sample, _) => {
                if let Some(at) = found.joins {
                    findings.examples[at].hull.include(&sample.point);
                }
                if let Some(example) = found.example {
                    findings.examples.push(example);
                    self.tally.found_at = self.tally.calls;
                    order.tactic.into_iter().for_each(|tactic| self.shepherd.credit(tactic));
                }
            }
            Job::Shrink(run, goal) => {
                match found.example.unwrap_or_else(|| Counterexample::new(run, goal.is_some())) {
                    example if example.point().is_some() => {
                        findings.add_lead(example.last().clone(), None)
                    }
                    example => findings.examples.push(example),
                }
            }
            Job::Audit { cell, class, .. } => {
                if let Some(partition) = &mut self.partition {
                    let cell = &mut partition.cells[cell];
                    cell.is_mixed |= log.samples.iter().any(|sample| sample.class != class);
                    cell.clean += log.samples.len() as u64;
                    cell.audited += log.calls;
                }
            }
        }
        if let Some(lead) = lead.filter(|_| self.findings.wants_leads()) {
            self.findings.add_lead(lead.clone(), None);
        }
        self.samples
            .extend(log.samples.into_iter().map(|sample| Sample { margins: Vec::new(), ..sample }));
        if let Some((fault, run)) = log.fault {
            self.tally.faults += 1;
            self.tally.hangs += u64::from(fault.kind == FaultKind::Hang);
            self.tally.waits += u64::from(log.was_kept_waiting);
            self.findings.add_fault(fault, run);
        }
        Ok(())
    }

    /// Those after a fault are left for the next round.
    fn take_replays(&mut self, points: &[Point], log: &Log) {
        let probes = self.saved.map_or(&[][..], |saved| &saved.probes[self.tally.replayed..]);
        for ((was, _), point) in probes.iter().zip(points).take(log.runs) {
            let sample = log.samples.iter().find(|sample| distance(&sample.point, point) < 1e-9);
            self.replays.extend(sample.map(|sample| (*was, sample.clone())));
            if let Some(sample) = sample.filter(|sample| sample.is_failure()) {
                self.findings.add_lead(sample.clone(), None);
            }
        }
        self.tally.replayed += log.runs;
    }

    /// Drops the answers that were shifted. If any had been taken in, the cells are drawn anew.
    fn forget(&mut self, shifted: &[Point]) {
        let count = self.samples.len();
        self.samples.retain(|sample| !shifted.contains(&sample.point));
        self.replays.retain(|(_, sample)| !shifted.contains(&sample.point));
        self.findings.forget(shifted);
        if self.samples.len() < count {
            self.partition = None;
        }
    }

    fn finish(mut self, program: &Arc<Program>, rules_text: String, ending: Ending) -> Map {
        self.findings.conclude(&self.samples);
        let mut cells = self.partition.take().unwrap_or_else(|| self.draw()).cells;
        cells.sort_by(|a, b| {
            b.class.cmp(&a.class).then(b.bounds.volume().total_cmp(&a.bounds.volume()))
        });
        let samples = &self.samples;
        let witnesses = [true, false].into_iter().flat_map(|is_own| {
            cells.iter().filter_map(move |cell: &Cell| {
                cell.members
                    .iter()
                    .copied()
                    .rfind(|&at| (samples[at].class == cell.class) == is_own)
            })
        });
        let mut map = Map {
            program: program.clone(),
            space: self.space.clone(),
            period: self.options.period,
            witnesses: witnesses.collect(),
            round: self.saved.map_or(1, |saved| saved.round.saturating_add(1)),
            epsilon: self.options.epsilon,
            calls: self.tally.calls,
            ending,
            has_other_rules: self.saved.is_some_and(|saved| saved.rules_text != rules_text),
            rules_text,
            is_retested: self.is_retested(),
            has_target: !self.options.target.is_empty(),
            inputs: cells.iter().map(|cell| cell.region(self.options.epsilon)).collect(),
            actions: compress::action_regions(&self.samples),
            samples: self.samples,
            examples: self.findings.examples,
            faults: self.findings.faults,
            fault_count: self.tally.faults,
            changes: Vec::new(),
            redrawn: 0.0,
            never_checked: Vec::new(),
            strays: self.strays.into_iter().take(MAX_STRAYS).collect(),
        };
        // A run that was cut short, or had no action at all, is in doubt as a whole.
        if ending == Ending::Finished && map.has_judged() {
            map.never_checked =
                self.unjudged.iter().map(|&id| program[id].item.name.clone()).collect();
        }
        if let Some(saved) = self.saved {
            map.compare(saved, &self.replays);
        }
        map
    }
}

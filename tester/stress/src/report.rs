//! A whole stress test, and what came of it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use wai::{Detail, EventId, Monitor, Program};
use wai_harness::Controller;

use crate::Error;
use crate::closed::Closed;
use crate::diary::Diarist;
use crate::goal::{Goal, Goals, Wanted};
use crate::outside::{Greeting, Outside};
use crate::path::Path;
use crate::search::{Ending, Options, borrow_paths, search};

/// The most draws in a run.
const MAX_DRAWS: usize = 1 << 20;

/// How a stress test is run.
pub struct Test<'a> {
    pub wanted: Wanted,
    pub options: Options,
    /// A path with a lower log-likelihood is no finding.
    pub floor: f64,
    /// Setting it ends the search, with what it has found.
    pub stop: &'a AtomicBool,
    /// Is told the calls so far, and the best log-likelihood.
    pub progress: &'a dyn Fn(u64, Option<f64>),
}

/// How the search for one goal went.
pub struct Hunted {
    pub kind: &'static str,
    pub name: String,
    /// Of its likeliest path, even if that is below the floor.
    pub log_likelihood: Option<f64>,
    /// The least margin of any run, if it has no path and a margin was seen.
    pub closest: Option<f64>,
    pub was_judged: bool,
}

pub struct Report {
    pub program: Arc<Program>,
    /// The likeliest first.
    pub paths: Vec<Path>,
    pub goals: Vec<Hunted>,
    pub calls: u64,
    pub runs: u64,
    pub ending: Ending,
    /// What was asked for and could not be searched for.
    pub warnings: Vec<Error>,
    /// Why finding nothing would say even less than it does anyway.
    pub doubts: Vec<String>,
}

impl Test<'_> {
    pub fn model(&self, program: &Arc<Program>) -> Result<Report, Error> {
        if program.model.is_none() {
            let help = "declare `event step every 100 ms`, or name a simulator after `--`";
            return Err(Error::new("not-a-model", "the file is not a model").help(help));
        }
        let plan = Goals::new(program, &self.wanted, None, |id| program.schema[id].is_emitted)?;
        let mut closed = Closed::new(program, &plan)?;
        let horizon = self.options.horizon + usize::from(closed.has_drawn_start);
        let mut report = self.run(program, &plan.goals, &mut closed, horizon)?;
        if closed.was_stopped && !closed.has_stepped && report.paths.is_empty() {
            report.doubts.push("no step was taken that meets the assumptions".into());
        }
        Ok(Report { warnings: plan.warnings, ..report })
    }

    pub fn simulator(
        &self,
        program: &Arc<Program>,
        simulator: &mut dyn Controller,
    ) -> Result<Report, Error> {
        let greeting = Greeting::new(simulator)?;
        let plan = greeting.plan(program, &self.wanted)?;
        let mut outside = Outside::new(program, &plan, greeting)?;
        let mut report = self.run(program, &plan.goals, &mut outside, self.options.horizon)?;
        if matches!(report.ending, Ending::Done) {
            let unsent = outside.never_sent().filter(|&id| !is_listed(&plan.goals, id));
            let doubt =
                |id: EventId| format!("the simulator never sent `{}`", program.schema[id].name);
            report.doubts.extend(unsent.map(doubt));
        }
        Ok(Report { warnings: plan.warnings, ..report })
    }

    fn run(
        &self,
        program: &Arc<Program>,
        goals: &[Goal],
        simulator: &mut impl Diarist,
        horizon: usize,
    ) -> Result<Report, Error> {
        let width = simulator.noises().len();
        if width * horizon > MAX_DRAWS {
            let message = format!(
                "{horizon} steps of {width} draws are more than the {MAX_DRAWS} draws that a run may have"
            );
            return Err(Error::new("too-many-draws", message).help("lower --steps"));
        }
        let options = Options { horizon, ..self.options };
        let mut outcome = search(simulator, goals.len(), &options, self.stop, self.progress);
        let mut report = Report {
            program: program.clone(),
            paths: Vec::new(),
            goals: Vec::new(),
            calls: outcome.calls,
            runs: outcome.runs,
            ending: outcome.ending,
            warnings: Vec::new(),
            doubts: Vec::new(),
        };
        match &report.ending {
            // Its paths would not happen again.
            Ending::Fault(error) if error.code == "not-deterministic" => return Ok(report),
            Ending::Interrupted => {
                report.doubts.push("interrupted, so the paths are the best so far".into())
            }
            Ending::Done if outcome.goals.iter().any(|found| !found.has_run) => {
                report
                    .doubts
                    .push("the budget is too small for one whole run for each goal".into());
            }
            _ => {}
        }
        borrow_paths(simulator, &mut outcome.goals, options.paths)?;
        let monitor =
            Monitor::compile(program.clone(), Detail::Values).map_err(Error::cannot_judge)?;
        for ((number, goal), found) in goals.iter().enumerate().zip(outcome.goals) {
            let (kind, name) = (goal.kind(), goal.name(program));
            let gates_a_proposal =
                matches!(goal, Goal::Check(id) if !program[*id].gates.is_empty());
            if !found.was_judged
                && !gates_a_proposal
                && found.has_run
                && matches!(report.ending, Ending::Done)
            {
                report.doubts.push(format!(
                    "`{name}` was never judged: what it reads never came, or was unknown"
                ));
            }
            let log_likelihood = found.failures.first().map(|run| 0.0 - run.cost);
            for run in found.failures.into_iter().filter(|run| -run.cost >= self.floor) {
                match Path::tell(simulator, &monitor, (number, goal), run)? {
                    Some(path) => report.paths.push(path),
                    None => report.doubts.push(format!("a path to a {kind} of `{name}` is left out, since its trace does not show it")),
                }
            }
            let closest =
                Some(found.closest).filter(|it| it.is_finite() && log_likelihood.is_none());
            report.goals.push(Hunted {
                kind,
                name,
                log_likelihood,
                closest,
                was_judged: found.was_judged,
            });
        }
        report.paths.sort_by(|a, b| b.log_likelihood.total_cmp(&a.log_likelihood));
        Ok(report)
    }
}

/// An action may be declared only to say what is available, and never be proposed.
fn is_listed(goals: &[Goal], action: EventId) -> bool {
    goals.iter().filter_map(Goal::menu).any(|menu| menu.actions().contains(&action))
}

impl Hunted {
    /// In words.
    pub fn result(&self) -> String {
        match (self.log_likelihood, self.closest) {
            (Some(best), _) => format!("log-likelihood {best:.2}"),
            (None, Some(margin)) => format!("none found; the least margin was {margin:.3}"),
            (None, None) if self.was_judged => "none found".into(),
            (None, None) => "never judged".into(),
        }
    }
}

//! The permissible action of least cost, as the gate confirms it. See `docs/verify.md`.

use std::path::Path;
use std::sync::Arc;

use wai_gate::{ActionClass, BuildError, Detail, FeedError, Gate, Monitor, Outcome, What};
use wai_output::json::{List, Members, Name, Object};
use wai_program::Program;
use wai_replay::{Decision, Happened, Named, Report, locate_feed_error};
use wai_schema::{Batch, EventId, Seconds};
use wai_trace::{Note, Trace, TraceError};
use wai_verify::{Found, Obstacle, Optimality, Optimum, Options, Situation};

use crate::output::TraceLine;

#[derive(Debug, thiserror::Error)]
pub enum SolveError {
    #[error("{0}")]
    Action(String),
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error(transparent)]
    Feed(#[from] FeedError),
    #[error(transparent)]
    Proof(#[from] wai_verify::Error),
}

/// Takes a context, and then finds the best action in the state that it leaves.
pub struct Solver {
    gate: Gate,
    situation: Situation,
    action: EventId,
    /// The context's last stamp.
    time: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct Solution {
    pub action: EventId,
    /// When it would be proposed, in nanoseconds.
    pub time: i64,
    pub choice: Choice,
}

#[derive(Clone, Debug)]
pub enum Choice {
    /// With what the gate made of it.
    Found(Optimum, Box<Decision>),
    Nothing(Obstacle),
    Undecided(String),
}

impl Solver {
    /// The action need not be named if there is only one. `fixed` gives some of its fields, such
    /// as `linear.x`, their values as a trace would spell them.
    pub fn new(
        program: Arc<Program>,
        action: Option<&str>,
        fixed: &[(String, String)],
    ) -> Result<Solver, SolveError> {
        let schema = &program.schema;
        let actions: Vec<_> = schema.ids().filter(|&id| schema[id].is_action).collect();
        let names = Vec::from_iter(actions.iter().map(|&id| schema[id].name.as_str())).join(", ");
        let action = match (action, &actions[..]) {
            (_, []) => Err("the file declares no action".to_owned()),
            (None, &[only]) => Ok(only),
            (None, _) => Err(format!("name one of the actions: {names}")),
            (Some(name), _) => (schema.find(name).filter(|id| actions.contains(id)))
                .ok_or_else(|| format!("there is no action `{name}`; the actions are {names}")),
        };
        let action = action.map_err(SolveError::Action)?;
        let situation = Situation::new(&program, action, fixed)?;
        let gate = Monitor::compile(program, Detail::Costs)?.start()?;
        Ok(Solver { gate, situation, action, time: None })
    }

    /// Takes more of the context. After an error the solver is of no further use.
    pub fn feed(&mut self, batch: &Batch) -> Result<(), FeedError> {
        self.gate.feed(batch, |_| {})?;
        self.situation.feed(batch);
        let last = batch.records(&self.gate.program().schema).last();
        self.time = last.map(|(time, _)| time).or(self.time);
        Ok(())
    }

    /// Feeds a whole recording, and gives what its reader has to say.
    pub fn read(
        &mut self,
        path: &Path,
        options: &wai_trace::Options,
    ) -> Result<Vec<Note>, TraceError> {
        let is_timeless = !self.gate.program().measures_time();
        let options = wai_trace::Options { is_timeless, ..options.clone() };
        let mut trace = Trace::open(path, &self.gate.program().schema, &options)?;
        let mut batch = Batch::new();
        while trace.fill(&mut batch)? {
            self.feed(&batch).map_err(|error| locate_feed_error(&error, &trace, path))?;
        }
        Ok(trace.notes())
    }

    /// For a proposal `delay` nanoseconds after the context's last stamp, or after 0 with none.
    pub fn solve(mut self, delay: i64, options: &Options) -> Result<Solution, SolveError> {
        let start = self.time.unwrap_or(0);
        let (time, mut clock) = (start.saturating_add(delay), Batch::new());
        [start, time].into_iter().for_each(|time| clock.push_clock(time));
        self.feed(&clock)?;
        let Solver { mut gate, situation, action, .. } = self;
        let choice = match situation.solve(time, options)? {
            Found::Action(optimum) => confirm(&mut gate, action, optimum)?,
            Found::Nothing(obstacle) => Choice::Nothing(obstacle),
            Found::Undecided(reason) => Choice::Undecided(reason),
        };
        Ok(Solution { action, time, choice })
    }
}

fn confirm(gate: &mut Gate, action: EventId, optimum: Optimum) -> Result<Choice, FeedError> {
    let (program, proposal, mut judged) = (gate.program().clone(), &optimum.proposal, None);
    gate.feed_values(action, proposal.time, &proposal.fields, |verdict| {
        if let What::Action(it) = verdict.what
            && !it.is_emitted()
            && it.class() != ActionClass::Unpermissible
            && it.outcome() != Outcome::Blocked
        {
            judged = Some((it.cost(), Report::new(&program, verdict).what));
        }
    })?;
    Ok(match judged {
        Some((cost, Happened::Action { decision, .. })) if cost >= optimum.bound => {
            Choice::Found(Optimum { cost, ..optimum }, Box::new(decision))
        }
        _ => Choice::Undecided("the gate did not bear out the one that was found".to_owned()),
    })
}

/// Appends a `solution` line.
pub fn write_solution(out: &mut Vec<u8>, program: &Program, solution: &Solution) {
    let mut line = Object::line(out, "solution");
    line.put("action", program.schema[solution.action].name.as_str())
        .put("time", Seconds(solution.time));
    match &solution.choice {
        Choice::Found(optimum, decision) => {
            let status = match optimum.optimality() {
                Optimality::Least => "least",
                Optimality::NearlyLeast => "nearly_least",
                Optimality::Unproved => "unproved",
            };
            let unmet = decision.failed().map(|(check, _)| program[check].item.name.as_str());
            let released = decision.released.clone().map(Members);
            line.put("status", Name(status))
                .put("cost", optimum.cost)
                .put("bound", optimum.bound)
                .put("unmet", List(unmet))
                .put("outcome", Name(decision.outcome.name()))
                .put("released", released)
                .put("proposal", TraceLine(&optimum.proposal))
        }
        Choice::Nothing(obstacle) => {
            let (cause, checks, unknown) = match obstacle {
                Obstacle::Clash { checks, unknown } => ("clash", &checks[..], &unknown[..]),
                Obstacle::Halt => ("halt", &[][..], &[][..]),
                Obstacle::Rewriting => ("rewriting", &[][..], &[][..]),
            };
            line.put("status", Name("impossible"))
                .put("cause", Name(cause))
                .put("checks", List(checks.iter().map(|check| check.name.as_str())))
                .put("unknown", List(unknown.iter().map(String::as_str)))
        }
        Choice::Undecided(reason) => {
            line.put("status", Name("undecided")).put("message", reason.as_str())
        }
    };
}

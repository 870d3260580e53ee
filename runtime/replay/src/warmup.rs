//! What began in the warm-up and outlasts it.

use wai_gate::{Outcome, Status, Verdict, What};
use wai_program::{CheckId, Formula, Program, RuleId, VarId};
use wai_schema::{Batch, EventId};

use crate::arrivals::step_events;
use crate::finding::Finding;
use crate::tally::finding_of;

/// A state of affairs that the gate reports once, when it begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lasting {
    Check(CheckId, Status),
    Revoked(EventId),
    Halt(RuleId),
    VarUnknown(VarId),
}

impl Lasting {
    pub fn finding(self, program: &Program) -> Finding {
        match self {
            Lasting::Check(check, status) => finding_of(program[check].severity, status),
            Lasting::Revoked(_) => Finding::Revoked,
            Lasting::Halt(_) => Finding::Halt,
            Lasting::VarUnknown(_) => Finding::VarUnknown,
        }
    }
}

/// A time and a step. Ticks and deadlines come after the steps of their time.
type Moment = (i64, u64);

#[derive(Clone, Debug)]
pub(crate) struct Warmup<'p> {
    program: &'p Program,
    length: i64,
    start: Option<i64>,
    steps: u64,
    /// For each event, its latest arrival.
    arrivals: Vec<Option<Moment>>,
    /// For each check, its latest failure.
    failures: Vec<Option<(Status, Moment)>>,
    /// For each action, when it was revoked, unless one has been released since.
    revocations: Vec<Option<i64>>,
    vars: Vec<Option<i64>>,
    halt: Option<(Lasting, i64)>,
}

impl<'p> Warmup<'p> {
    pub fn new(program: &'p Program, length: i64) -> Warmup<'p> {
        let events = program.schema.events.len();
        Warmup {
            program,
            length,
            start: None,
            steps: 0,
            arrivals: vec![None; events],
            failures: vec![None; program.checks.len()],
            revocations: vec![None; events],
            vars: vec![None; program.vars.len()],
            halt: None,
        }
    }

    /// The first time that it is asked about starts it.
    pub fn covers(&mut self, time: i64) -> bool {
        time < self.start.get_or_insert(time).saturating_add(self.length)
    }

    pub fn follow(&mut self, batch: &Batch) {
        for (time, record) in batch.records(&self.program.schema) {
            if !self.covers(time) {
                break;
            } else if let Some((event, _)) = record {
                self.arrive(event, (time, self.steps));
                self.steps += 1;
            }
        }
    }

    pub fn record(&mut self, verdict: &Verdict<'_>) {
        let (program, time) = (self.program, verdict.time);
        let moment = (time, verdict.step.unwrap_or(u64::MAX));
        match &verdict.what {
            What::Check { check, status } if self.is_state(*check, verdict) => {
                self.failures[check.0 as usize] = Some((*status, moment));
            }
            What::Action(action) => {
                self.arrive(action.action, moment);
                for check in action.failed().iter() {
                    self.failures[check.0 as usize].iter_mut().for_each(|it| it.1 = moment);
                }
                if action.outcome() != Outcome::Blocked {
                    self.revocations[action.action.0 as usize] = None;
                }
            }
            What::Revoke(revoke) if revoke.outcome() == Outcome::Blocked => {
                self.revocations[revoke.action.0 as usize] = Some(time);
            }
            What::Emit { event, .. } => self.arrive(*event, moment),
            What::Row { query, .. } => {
                program[*query].rows.iter().for_each(|row| self.arrive(row.0, moment))
            }
            What::Halt(rule) => self.halt = Some((Lasting::Halt(*rule), time)),
            What::Resume(_) => self.halt = None,
            What::VarUnknown(var) => self.vars[var.0 as usize] = Some(time),
            What::Check { .. } | What::Revoke(_) | What::Capacity(_) => {}
        }
    }

    /// In order of time.
    pub fn lasting(&self) -> Vec<(Lasting, i64)> {
        let checks = (0..).map(CheckId).zip(&self.failures).filter_map(|(id, failure)| {
            let (status, moment) = failure.filter(|it| !self.has_step_after(id, it.1))?;
            Some((Lasting::Check(id, status), moment.0))
        });
        let actions = self.program.schema.ids().map(Lasting::Revoked).zip(&self.revocations);
        let vars = (0..).map(|id| Lasting::VarUnknown(VarId(id))).zip(&self.vars);
        let others = actions.chain(vars).filter_map(|(what, &time)| Some((what, time?)));
        let mut all: Vec<_> = checks.chain(others).chain(self.halt).collect();
        all.sort_by_key(|&(_, time)| time);
        all
    }

    fn arrive(&mut self, event: EventId, moment: Moment) {
        let latest = &mut self.arrivals[event.0 as usize];
        *latest = Some(moment).max(*latest);
    }

    /// Whether the failure lasts until the check's next step. An event's occurrence, a missed
    /// obligation, a match and a row do not: they are over as soon as they happen.
    fn is_state(&self, check: CheckId, verdict: &Verdict<'_>) -> bool {
        let Formula::Expr(formula) = self.program[check].formula else { return false };
        let facts = self.program.exprs.facts(formula);
        !facts.has_future && (facts.occurs.is_empty() || verdict.step.is_none())
    }

    /// Whether the check was judged again in the warm-up after `moment`. If so it held there,
    /// since the gate reports only the steps at which it does not.
    fn has_step_after(&self, check: CheckId, moment: Moment) -> bool {
        let steps = &self.program[check].item.steps;
        let elapsed = moment.0 - self.start.unwrap_or(moment.0);
        step_events(steps).any(|event| self.arrivals[event.0 as usize] > Some(moment))
            || steps.periods.iter().any(|period| elapsed / period < (self.length - 1) / period)
    }
}

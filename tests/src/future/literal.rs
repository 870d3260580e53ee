//! Judges every obligation afresh at every step and every nanosecond.

use super::formula::{Formula, Prefix, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Reports,
    Hard,
    Soft,
}

/// A verdict on an obligation or, if nothing opened it, on a proposal that the property fails.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub time: i64,
    pub step: Option<u64>,
    pub word: String,
    pub opened: Option<u64>,
}

struct Run<'a> {
    formula: &'a Formula,
    steps: Vec<Step>,
    /// Each open obligation, and whether it can still hold.
    open: Vec<(usize, bool)>,
    findings: Vec<Finding>,
}

pub fn evaluate(formula: &Formula, role: Role, trace: &[Step], end: i64) -> Vec<Finding> {
    let mut run = Run { formula, steps: Vec::new(), open: Vec::new(), findings: Vec::new() };
    for time in trace.first().map_or(end, |step| step.time)..=end {
        for step in trace.iter().filter(|step| step.time == time) {
            run.open.push((run.steps.len(), true));
            run.steps.push(*step);
            let objection = run.objection(time).filter(|_| role != Role::Reports);
            objection.into_iter().for_each(|word| run.note(time, Some(step.index), word, None));
            if objection.is_some() && role == Role::Hard {
                run.open.pop();
                run.steps.pop();
            } else {
                run.decide(time, Some(step.index));
            }
        }
        run.decide(time, None);
    }
    for (at, can_hold) in std::mem::take(&mut run.open) {
        run.note(end, None, if can_hold { "pending" } else { "unknown" }, Some(at));
    }
    run.findings
}

impl Run<'_> {
    fn truth(&self, at: usize, next_time: i64, hopes: bool, fears_last: bool) -> Option<bool> {
        self.formula.truth(Prefix { steps: &self.steps, next_time, fears_last }, at, hopes, false)
    }

    fn objection(&self, time: i64) -> Option<&'static str> {
        let fails = |at, hopes, fears_last| self.truth(at, time, hopes, fears_last) == Some(false);
        let is_at_risk = |&(at, can_hold): &(usize, bool)| {
            can_hold && fails(at, false, false) || fails(at, true, true)
        };
        if self.open.iter().any(|open| fails(open.0, true, false)) {
            Some("violated")
        } else {
            self.open.iter().any(is_at_risk).then_some("unknown")
        }
    }

    /// At a step or, without one, after the last step of that time.
    fn decide(&mut self, time: i64, step: Option<u64>) {
        let next_time = time + i64::from(step.is_none());
        for (at, _) in std::mem::take(&mut self.open) {
            match [false, true].map(|hopes| self.truth(at, next_time, hopes, false)) {
                [Some(true), _] => {}
                [_, Some(false)] => self.note(time, step, "violated", Some(at)),
                [Some(false), Some(true)] => self.note(time, step, "unknown", Some(at)),
                [at_worst, _] => self.open.push((at, at_worst.is_none())),
            }
        }
    }

    fn note(&mut self, time: i64, step: Option<u64>, word: &str, at: Option<usize>) {
        let opened = at.map(|at| self.steps[at].index);
        self.findings.push(Finding { time, step, word: word.into(), opened });
    }
}

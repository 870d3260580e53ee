//! A row for each finding.

use std::collections::BTreeSet;

use wai_gate::{ActionClass, Judgement, Outcome, Status, Verdict, What};
use wai_program::{CheckId, Program, Severity};
use wai_replay::{FailOn, Finding, finding_of};
use wai_schema::{Datum, EventId};

use super::{Cells, Moments, Series};
use crate::json::{Json, Members};

/// The findings that a [`wai_replay::Tally`] counts, one by one. Needs [`wai_gate::Detail::Causes`].
#[derive(Debug)]
pub struct Findings<'p> {
    program: &'p Program,
    fail_on: FailOn,
    /// Of checks, rules, `var`s and queries, in order.
    names: Vec<&'p str>,
    /// Each check's index among them.
    checks: Vec<Option<usize>>,
    moments: Moments,
    columns: [Series; 5],
}

impl<'p> Findings<'p> {
    pub fn new(program: &'p Program, fail_on: FailOn) -> Findings<'p> {
        let checks = program.checks.iter().map(|check| check.item.name.as_str());
        let names: BTreeSet<&str> = (checks.clone())
            .chain(program.rules.iter().map(|rule| rule.item.name.as_str()))
            .chain(program.vars.iter().map(|var| var.name.as_str()))
            .chain(program.queries.iter().map(|query| query.item.name.as_str()))
            .collect();
        let names = Vec::from_iter(names);
        let columns = [
            Series::labels("kind", Finding::ALL.iter().map(|kind| kind.name())),
            Series::labels("name", &names),
            Series::labels("action", program.schema.events.iter().map(|event| &event.name)),
            Series::texts("key"),
            Series::new("warmup", Cells::Bools(Vec::new())),
        ];
        let checks = checks.map(|name| names.binary_search(&name).ok()).collect();
        Findings { program, fail_on, names, checks, moments: Moments::new(), columns }
    }

    #[inline]
    pub fn record(&mut self, verdict: &Verdict<'_>, is_warming_up: bool) {
        let is_plain = matches!(&verdict.what, What::Action(action)
            if action.class() == ActionClass::Efficient && action.outcome() == Outcome::Passed);
        if !is_plain {
            self.record_any(verdict, is_warming_up);
        }
    }

    pub fn finish(self) -> Vec<Series> {
        self.moments.followed_by(self.columns)
    }

    #[inline(never)]
    fn record_any(&mut self, verdict: &Verdict<'_>, is_warming_up: bool) {
        let Findings { program, fail_on, names, checks, moments, columns } = self;
        let mut add = |kind: Finding, name: Option<usize>, action: Option<EventId>| {
            if !fail_on.contains(kind) {
                return;
            }
            let [kinds, names, actions, keys, warmups] = columns;
            moments.push(verdict);
            kinds.push_int(Some(kind as usize));
            names.push_int(name);
            actions.push_int(action.map(|action| action.0));
            keys.push_written(|out| {
                verdict.parts.keys().take(1).for_each(|key| Members(key).write(out))
            });
            warmups.push(Datum::Bool(is_warming_up));
        };
        let named = |name: &str| names.binary_search(&name).ok();
        let check = |id: CheckId| checks[id.0 as usize];
        let is_hard = |id: &CheckId| !matches!(program[*id].severity, Severity::Soft { .. });
        let culprit = |judged: &Judgement<'_>| judged.failed().iter().find(is_hard);
        match &verdict.what {
            What::Action(judged) => {
                let (action, cause) = (Some(judged.action), culprit(judged));
                for (status, failed) in
                    [(Status::Violated, judged.violated()), (Status::Unknown, judged.unknown())]
                {
                    for id in failed.iter() {
                        add(finding_of(program[id].severity, status), check(id), action);
                    }
                }
                match judged.outcome() {
                    Outcome::Passed => {}
                    Outcome::Blocked => add(Finding::Blocked, cause.and_then(check), action),
                    Outcome::Modified => {
                        if cause.is_none() && judged.class() == ActionClass::Unpermissible {
                            add(Finding::Invalid, None, action);
                        }
                        add(Finding::Modified, cause.and_then(check), action);
                    }
                }
            }
            What::Revoke(judged) => {
                let is_revoked = judged.outcome() == Outcome::Blocked;
                let kind = if is_revoked { Finding::Revoked } else { Finding::Modified };
                add(kind, culprit(judged).and_then(check), Some(judged.action));
            }
            &What::Check { check: id, status } => {
                add(finding_of(program[id].severity, status), check(id), None)
            }
            What::Emit { rule, is_certain: false, .. } => {
                add(Finding::UncertainEmit, named(&program[*rule].item.name), None)
            }
            What::Halt(rule) => add(Finding::Halt, named(&program[*rule].item.name), None),
            What::VarUnknown(var) => add(Finding::VarUnknown, named(&program[*var].name), None),
            What::Capacity(item) => add(Finding::Capacity, named(item), None),
            What::Emit { .. } | What::Resume(_) | What::Row { .. } => {}
        }
    }
}

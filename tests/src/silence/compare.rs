//! A run in which an event is silent, beside one in which it goes on.

use wai::{Batch, Fields, Happened, Monitor, Outcome, Report, Value, Verdict};

use super::fair::key_fields;
use crate::agreement::inputs;
use crate::compiled::Input;
use crate::line::show;
use crate::model::{Expr, Stamped};
use crate::random::Case;

pub struct Silence {
    pub event: String,
    pub from: i64,
}

pub struct Breach {
    pub kind: Kind,
    pub message: String,
}

/// What the silent run does, and the other does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Releases,
    RewritesLess,
    LetsStand,
}

#[derive(Debug, Default)]
pub struct Counts {
    pub programs: u64,
    /// Proposals that both runs released while the event was stale.
    pub released: u64,
    /// How often only the silent run held one back.
    pub held_back: u64,
}

/// What the gate did with an action.
#[derive(Clone, Debug, PartialEq)]
struct Deed {
    /// The line of the trace at or before which it happened.
    line: usize,
    time: i64,
    action: String,
    /// Nothing if a standing action was revoked or tightened.
    proposed: Option<Fields>,
    is_emitted: bool,
    outcome: Outcome,
    released: Option<Fields>,
}

impl Silence {
    pub fn breach(&self, monitor: &Monitor, case: &Case, counts: &mut Counts) -> Option<Breach> {
        let (trace, is_extra, stale_after) = self.fair_trace(case)?;
        let mut going_on = inputs(&case.program, monitor.program(), &trace);
        loop {
            let mut silent = going_on.clone();
            silent.iter_mut().zip(&is_extra).filter(|it| *it.1).for_each(|it| it.0.1 = None);
            let [silent, other] = [&silent, &going_on].map(|trace| deeds(monitor, trace));
            let (silent, other) = (silent?, other?);
            let alike = silent.iter().zip(&other).take_while(|(a, b)| a == b).count();
            let (ours, theirs) = (silent.get(alike), other.get(alike));
            if let Some(kind) = theirs.and_then(|theirs| excess(case, ours, theirs)) {
                let [ours, theirs] =
                    [ours, theirs].map(|it| it.map_or("nothing".into(), Deed::show));
                return Some(Breach {
                    kind,
                    message: format!("  silent: {ours}\ngoing on: {theirs}"),
                });
            }
            // The runs part here, unless the latest proposal of that action is left out.
            let parting = ours.into_iter().chain(theirs).min_by_key(|it| (it.line, it.time));
            let proposal = parting.and_then(|parting| {
                let so_far = silent[..alike].iter().chain([parting]);
                so_far.rev().find(|it| it.action == parting.action && it.proposed.is_some())
            });
            match proposal.filter(|it| !it.is_emitted) {
                Some(proposal) => {
                    going_on[proposal.line].1 = None;
                    counts.held_back += 1;
                }
                None => {
                    let stale = silent[..alike].iter().filter(|it| it.time > stale_after);
                    counts.released +=
                        stale.filter(|it| it.outcome != Outcome::Blocked).count() as u64;
                    return None;
                }
            }
        }
    }

    /// The trace without the records that it would be unfair to go on with, which of its lines
    /// only one run gets, and the time after which the event is stale.
    fn fair_trace(&self, Case { program, trace }: &Case) -> Option<(Vec<Stamped>, Vec<bool>, i64)> {
        let event = program.events.iter().position(|event| event.name == self.event)?;
        let (stale, keys) = (program.events[event].stale?, key_fields(program, event));
        let keys_of = |line: &Stamped| {
            let (_, record) = line.event.as_ref().filter(|it| it.0 == event)?;
            Some(keys.iter().map(|&key| record[key].clone()).collect::<Vec<_>>())
        };
        let earlier = trace.iter().filter(|line| line.time < self.from);
        let heard: Vec<_> = earlier.filter_map(|line| Some((line.time, keys_of(line)?))).collect();
        let stale_after = heard.last().map_or(i64::MIN, |last| last.0 + stale);
        // With no key anywhere else, whatever key the event first brings meets the same context.
        let is_alone = (0..program.events.len())
            .all(|other| other == event || key_fields(program, other).is_empty());
        let (mut trace, mut is_extra) = (trace.clone(), Vec::new());
        for line in &mut trace {
            let extra = keys_of(line).filter(|_| line.time >= self.from);
            let is_heard_of = |own: &Vec<_>| match heard[..] {
                [] => own.is_empty() || is_alone,
                _ => heard.iter().any(|earlier| earlier.1 == *own),
            };
            if extra.as_ref().is_some_and(|own| line.time <= stale_after || !is_heard_of(own)) {
                line.event = None;
            }
            is_extra.push(extra.is_some());
        }
        Some((trace, is_extra, stale_after))
    }
}

/// How the silent run's next deed gives the action more than the other run's does, if it does.
fn excess(case: &Case, ours: Option<&Deed>, theirs: &Deed) -> Option<Kind> {
    let action = case.program.events.iter().find(|action| action.name == theirs.action)?;
    let Some(proposed) = &theirs.proposed else {
        // A tightening is a step towards the fallback only if that is zero.
        let is_zero = |value: &Expr| value.op == Expr::zero(value.ty).op;
        let stops = !action.is_repaired && action.fallback.iter().flatten().all(is_zero);
        if theirs.outcome != Outcome::Blocked && !stops {
            return None;
        }
        // A revocation that a proposal forestalls, or that only comes in another order, is none.
        let is_late = ours.is_none_or(|ours| ours.time > theirs.time);
        return (is_late && theirs.released.is_some()).then_some(Kind::LetsStand);
    };
    let ours = ours.filter(|ours| {
        (ours.line, &ours.action, &ours.proposed) == (theirs.line, &theirs.action, &theirs.proposed)
            && ours.outcome != Outcome::Blocked
    })?;
    // The nearest point that is permissible whatever the values may lie anywhere.
    if action.is_repaired && ours.outcome == Outcome::Modified {
        return None;
    }
    if theirs.outcome == Outcome::Blocked {
        return Some(Kind::Releases);
    }
    let mut fields = proposed.iter().zip(ours.released.as_ref()?).zip(theirs.released.as_ref()?);
    let moves_less = fields.any(|((from, ours), theirs)| {
        let is_between = |[a, b, c]: [f64; 3]| a.min(c) <= b && b <= a.max(c);
        match [&from.1, &theirs.1, &ours.1] {
            [&Value::Float(a), &Value::Float(b), &Value::Float(c)] => !is_between([a, b, c]),
            [&Value::Int(a), &Value::Int(b), &Value::Int(c)] => !(a.min(c)..=a.max(c)).contains(&b),
            [from, theirs, ours] => theirs != from && theirs != ours,
        }
    });
    moves_less.then_some(Kind::RewritesLess)
}

/// `None` if anything ran out of room.
fn deeds(monitor: &Monitor, trace: &[Input]) -> Option<Vec<Deed>> {
    let (program, mut gate) = (monitor.program(), monitor.start().unwrap());
    let (mut reports, mut batch) = (Vec::new(), Batch::new());
    for (line, (time, event)) in trace.iter().enumerate() {
        batch.clear();
        match event {
            Some((id, fields)) => batch.push_values(&program.schema, *id, *time, fields).unwrap(),
            None => batch.push_clock(*time),
        }
        let keep = |verdict: &Verdict<'_>| reports.push((line, Report::new(program, verdict)));
        gate.feed(&batch, keep).unwrap();
    }
    // Not `finish`, but the deadlines of the last instant count.
    let keep = |verdict: &Verdict<'_>| reports.push((trace.len(), Report::new(program, verdict)));
    gate.advance(trace.last()?.0, keep).unwrap();
    let mut deeds = Vec::new();
    for (line, Report { time, what, .. }) in reports {
        let (decision, proposed, is_emitted) = match what {
            Happened::Action { decision, proposed, is_emitted, .. } => {
                (decision, Some(proposed), is_emitted)
            }
            Happened::Revoke { decision, .. } => (decision, None, false),
            Happened::Capacity(_) => return None,
            _ => continue,
        };
        let (action, outcome) = (program.schema[decision.action].name.clone(), decision.outcome);
        let released = decision.released;
        deeds.push(Deed { line, time, action, proposed, is_emitted, outcome, released });
    }
    Some(deeds)
}

impl Deed {
    fn show(&self) -> String {
        let [proposed, released] = [&self.proposed, &self.released]
            .map(|fields| fields.clone().map(|fields| show(&Value::Record(fields))));
        format!(
            "at {} ns {} {} is {:?}, and {} goes out",
            self.time,
            self.action,
            proposed.unwrap_or("that stands".into()),
            self.outcome,
            released.unwrap_or("nothing".into())
        )
    }
}

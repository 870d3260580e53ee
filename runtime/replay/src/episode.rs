//! A run of like verdicts, and the evidence from its first.

use std::collections::BTreeMap;
use std::rc::Rc;

use wai_analysis::{Sensors, Silence};
use wai_gate::{Outcome, Status, Verdict, What};
use wai_program::{CheckId, Effect, IdSet, Item, Program, RuleId, Severity, Watch};
use wai_schema::{EventId, Value};

use crate::arrivals::{Absence, Arrivals, step_events};
use crate::finding::{FailOn, Finding};
use crate::report::{Decision, Happened, Report};
use crate::tally::finding_of;

/// What an episode is about. Each topic has its own limit on episodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Check(CheckId, Status),
    /// Proposals that were blocked though no hard check failed on them.
    Blocked(EventId),
    Modified(EventId),
    Revoked(EventId),
    Tightened(EventId),
    Emitted(EventId),
    MaybeEmitted(EventId),
    /// The rows of the query whose event this is.
    Row(EventId),
    Halt,
    Resume,
    VarUnknown,
    Capacity,
}

impl Topic {
    /// `None` for a proposal, which may have several.
    #[inline(always)]
    pub(crate) fn of(program: &Program, what: &What<'_>) -> Option<Topic> {
        Some(match what {
            What::Action(_) => return None,
            What::Revoke(revoke) if revoke.outcome() == Outcome::Blocked => {
                Topic::Revoked(revoke.action)
            }
            What::Revoke(revoke) => Topic::Tightened(revoke.action),
            What::Check { check, status } => Topic::Check(*check, *status),
            What::Emit { event, is_certain: true, .. } => Topic::Emitted(*event),
            What::Emit { event, .. } => Topic::MaybeEmitted(*event),
            What::Row { query, .. } => Topic::Row(program[*query].event()),
            What::Halt(_) => Topic::Halt,
            What::Resume(_) => Topic::Resume,
            What::VarUnknown(_) => Topic::VarUnknown,
            What::Capacity(_) => Topic::Capacity,
        })
    }
}

/// An item that had a part in a verdict, with what it read.
#[derive(Clone, Debug)]
pub struct Witness<'p> {
    pub item: &'p Item,
    /// For a check.
    pub status: Option<Status>,
    /// Needs [`wai_gate::Detail::Values`].
    pub values: Vec<(&'p Watch, Value)>,
    /// The events that it lacked.
    pub absent: Vec<(EventId, Absence)>,
}

/// Verdicts on one topic with no step between them at which all was well.
#[derive(Clone, Debug)]
pub struct Episode<'p> {
    pub topic: Topic,
    pub first: Rc<Report>,
    pub witnesses: Vec<Witness<'p>>,
    pub count: u64,
    pub last_time: i64,
    pub last_step: Option<u64>,
    /// Whether more verdicts may still join it.
    pub is_open: bool,
    /// Whether it was handed out before, while it was open and shorter.
    pub is_sequel: bool,
}

impl<'p> Episode<'p> {
    /// The check that it is about, if it is about one.
    pub fn check(&self, program: &Program) -> Option<CheckId> {
        match self.topic {
            Topic::Check(check, _) => Some(check),
            Topic::Row(event) => program.queries.iter().find(|it| it.event() == event)?.check,
            _ => None,
        }
    }

    /// Whether it is among what makes a run fail.
    pub fn fails(&self, program: &Program, fail_on: FailOn) -> bool {
        let decision = self.first.decision();
        let kind = match self.topic {
            Topic::Check(check, status) => {
                // A proposal that a hard check blocks has no episode but the check's.
                let is_hard = !matches!(program[check].severity, Severity::Soft { .. });
                let blocks = is_hard && decision.is_some_and(|it| it.outcome == Outcome::Blocked);
                if blocks && fail_on.contains(Finding::Blocked) {
                    return true;
                }
                finding_of(program[check].severity, status)
            }
            Topic::Modified(_)
                if fail_on.contains(Finding::Invalid)
                    && decision.is_some_and(|it| !it.invalid_fields.is_empty()) =>
            {
                Finding::Invalid
            }
            Topic::Modified(_) | Topic::Tightened(_) => Finding::Modified,
            Topic::Blocked(_) => Finding::Blocked,
            Topic::Revoked(_) => Finding::Revoked,
            Topic::MaybeEmitted(_) => Finding::UncertainEmit,
            Topic::Halt => Finding::Halt,
            Topic::VarUnknown => Finding::VarUnknown,
            Topic::Capacity => Finding::Capacity,
            Topic::Emitted(_) | Topic::Row(_) | Topic::Resume => return false,
        };
        fail_on.contains(kind)
    }

    pub(crate) fn new(
        program: &'p Program,
        arrivals: &Arrivals,
        silence: &Silence<'_>,
        topic: Topic,
        first: Rc<Report>,
        verdict: &Verdict<'_>,
    ) -> Episode<'p> {
        // `behind` are the sensors that reach the item by way of something else.
        let witness = |item: &'p Item, status: Option<Status>, behind: &Sensors| {
            let value = |watch: &'p Watch| Some((watch, verdict.parts.value(watch)?));
            let mut values: Vec<_> = item.watches.iter().filter_map(value).collect();
            values.retain(|(watch, value)| watch.is_shown(value));
            let unknown = values.iter().filter(|(_, value)| *value == Value::Unknown);
            let lacked: IdSet<EventId> = match status {
                Some(Status::NeverChecked) => step_events(&item.steps).collect(),
                _ => unknown
                    .flat_map(|(watch, _)| program.exprs.facts(watch.expr).reads.iter().copied())
                    .chain(behind.iter().map(|sensor| sensor.event))
                    .collect(),
            };
            let absence =
                |&event: &EventId| Some((event, arrivals.absence(program, event, verdict)?));
            let mut absent: Vec<_> = lacked.iter().filter_map(absence).collect();
            let is_in_doubt = matches!(status, None | Some(Status::Unknown));
            if let Some(slicing) = item.slicing.filter(|_| is_in_doubt && absent.is_empty()) {
                // Arrivals are not kept for each key, which would slow every step.
                let is_keyed = |&&event: &&EventId| {
                    program.is_sensor(event) && program.key_mask(slicing, event) != 0
                };
                absent.extend(lacked.iter().filter(is_keyed).filter_map(|&event| {
                    Some((event, Absence::MaybeForKey { bound: program.behaviour(event).stale? }))
                }));
            }
            Witness { item, status, values, absent }
        };
        let none = Sensors::default();
        let check = |(id, status): (CheckId, Status)| {
            let is_in_doubt = status == Status::Unknown && !program[id].gates.is_empty();
            let behind = if is_in_doubt { silence.of_check(&program[id]) } else { none.clone() };
            witness(&program[id].item, Some(status), &behind)
        };
        let rule = |&id: &RuleId| witness(&program[id].item, None, &none);
        // The rules that acted on it, and those that a silent sensor kept from deciding.
        let rules = |decision: &Decision, is_emitted: bool| {
            let mut behind =
                BTreeMap::from_iter(decision.fired.iter().map(|&id| (id, none.clone())));
            let emits = |&id: &RuleId| {
                let mut effects = program[id].effects.iter();
                effects.any(|it| matches!(it.1, Effect::Emit(event, _) if event == decision.action))
            };
            let is_lost = is_emitted && !decision.invalid_fields.is_empty();
            let emitters =
                (0..program.rules.len() as u32).map(RuleId).filter(|id| is_lost && emits(id));
            for id in decision.unknown_rules.iter().map(|it| it.0).chain(emitters) {
                behind.insert(id, silence.of_rule(&program[id]));
            }
            for (&id, sensors) in silence.halts_by_rule().iter().filter(|_| decision.is_halted) {
                behind.entry(id).or_default().extend(sensors);
            }
            let witnesses = behind.into_iter().filter_map(|(id, sensors)| {
                let witness = witness(&program[id].item, None, &sensors);
                (decision.fired.contains(&id) || !witness.absent.is_empty()).then_some(witness)
            });
            witnesses.collect::<Vec<_>>()
        };
        let witnesses = match (topic, &first.what) {
            (Topic::Check(id, status), _) => vec![check((id, status))],
            (_, Happened::Action { decision, is_emitted, .. }) => {
                let failed = decision
                    .failed_after_rewriting
                    .iter()
                    .map(|&id| witness(&program[id].item, None, &silence.of_check(&program[id])));
                rules(decision, *is_emitted).into_iter().chain(failed).collect()
            }
            (_, Happened::Revoke { decision, .. }) => {
                decision.failed().map(check).chain(rules(decision, false)).collect()
            }
            (_, Happened::Emit { rule: id, .. } | Happened::Halt(id) | Happened::Resume(id)) => {
                vec![rule(id)]
            }
            (_, Happened::VarUnknown(var)) => {
                let sets_it = |(_, effect): &(_, Effect)| matches!(effect, Effect::SetVar(set, _) if set == var);
                let writers = program.rules.iter().filter(|rule| rule.effects.iter().any(sets_it));
                writers.map(|rule| witness(&rule.item, None, &none)).collect()
            }
            (_, Happened::Check { .. } | Happened::Row { .. } | Happened::Capacity(_)) => {
                Vec::new()
            }
        };
        let (last_time, last_step) = (verdict.time, verdict.step);
        Episode {
            topic,
            first,
            witnesses,
            count: 1,
            last_time,
            last_step,
            is_open: true,
            is_sequel: false,
        }
    }
}

//! Verdicts that outlive the call that gave them.

use wai_gate::{
    ActionClass, Cause, Judgement, Lack, Outcome, Parts, Position, Status, Verdict, What,
};
use wai_program::{CheckId, Program, QueryId, RuleId, VarId};
use wai_schema::{EventId, RecordRef, Value};

/// A record's stored fields by name.
pub type Fields = Vec<(String, Value)>;

/// An owned copy of a [`Verdict`]. Making one allocates.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub time: i64,
    pub step: Option<u64>,
    pub what: Happened,
    /// The keys of each slice that it is about.
    pub keys: Vec<Fields>,
    /// The time and the step at which the obligation was opened.
    pub opened: Option<(i64, Option<u64>)>,
    /// Where each pattern that does not hold stood.
    pub positions: Vec<Position>,
}

/// The owned twin of [`What`].
#[derive(Clone, Debug, PartialEq)]
pub enum Happened {
    Action {
        decision: Decision,
        class: ActionClass,
        proposed: Fields,
        is_emitted: bool,
        is_lost_in_rewriting: bool,
    },
    Revoke {
        decision: Decision,
        cause: Cause,
    },
    Check {
        check: CheckId,
        status: Status,
    },
    Emit {
        event: EventId,
        rule: RuleId,
        fields: Fields,
        is_certain: bool,
    },
    Row {
        query: QueryId,
        fields: Fields,
    },
    Halt(RuleId),
    Resume(RuleId),
    VarUnknown(VarId),
    Capacity(String),
}

/// What the gate made of a proposal or a standing action, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub action: EventId,
    pub outcome: Outcome,
    pub violated: Vec<CheckId>,
    pub unknown: Vec<CheckId>,
    pub failed_after_rewriting: Vec<CheckId>,
    pub invalid_fields: Vec<String>,
    /// The rules that rewrote it or held it by a `halt`, or may have.
    pub fired: Vec<RuleId>,
    pub unknown_rules: Vec<(RuleId, Lack)>,
    pub is_halted: bool,
    pub released: Option<Fields>,
}

impl Decision {
    fn new(
        program: &Program,
        judged: &Judgement<'_>,
        parts: Parts<'_>,
        released: Option<RecordRef<'_>>,
    ) -> Decision {
        let action = &program.schema[judged.action];
        let rewritten = parts.failed_after_rewriting().into_iter();
        Decision {
            action: judged.action,
            outcome: judged.outcome(),
            violated: judged.violated().iter().collect(),
            unknown: judged.unknown().iter().collect(),
            failed_after_rewriting: rewritten.flat_map(|checks| checks.iter()).collect(),
            invalid_fields: parts.invalid_fields(action),
            fired: parts.fired().collect(),
            unknown_rules: parts.unknown_rules(),
            is_halted: judged.is_halted(),
            released: released.map(|record| record.to_values(action)),
        }
    }

    /// The checks that do not hold of it, before any rewriting.
    pub fn failed(&self) -> impl Iterator<Item = (CheckId, Status)> {
        let violated = self.violated.iter().map(|&check| (check, Status::Violated));
        violated.chain(self.unknown.iter().map(|&check| (check, Status::Unknown)))
    }
}

impl Happened {
    /// The `kind` of its JSON line.
    pub fn kind(&self) -> &'static str {
        match self {
            Happened::Action { .. } => "action",
            Happened::Revoke { .. } => "revoke",
            Happened::Check { status, .. } => crate::names::line_kind(*status),
            Happened::Emit { .. } => "emit",
            Happened::Row { .. } => "row",
            Happened::Halt(_) => "halt",
            Happened::Resume(_) => "resume",
            Happened::VarUnknown(_) => "var_unknown",
            Happened::Capacity(_) => "capacity",
        }
    }
}

pub(crate) fn owned_key(key: Vec<(&str, Value)>) -> Fields {
    key.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

impl Report {
    pub fn new(program: &Program, verdict: &Verdict<'_>) -> Report {
        let parts = verdict.parts;
        let what = match verdict.what {
            What::Action(action) => Happened::Action {
                decision: Decision::new(program, &action, parts, action.released()),
                class: action.class(),
                proposed: action.proposed().to_values(&program.schema[action.action]),
                is_lost_in_rewriting: action.is_lost_in_rewriting(),
                is_emitted: action.is_emitted(),
            },
            What::Revoke(revoke) => Happened::Revoke {
                decision: Decision::new(program, &revoke, parts, revoke.released()),
                cause: revoke.cause(),
            },
            What::Check { check, status } => Happened::Check { check, status },
            What::Emit { event, rule, record, is_certain } => {
                let fields = record.to_values(&program.schema[event]);
                Happened::Emit { event, rule, fields, is_certain }
            }
            What::Row { query, record } => Happened::Row {
                query,
                fields: record.to_values(&program.schema[program[query].event()]),
            },
            What::Halt(rule) => Happened::Halt(rule),
            What::Resume(rule) => Happened::Resume(rule),
            What::VarUnknown(var) => Happened::VarUnknown(var),
            What::Capacity(item) => Happened::Capacity(item.to_owned()),
        };
        let keys = parts.keys().map(owned_key).collect();
        let (opened, positions) = (parts.opened(), parts.positions().collect());
        Report { time: verdict.time, step: verdict.step, what, keys, opened, positions }
    }

    /// For a proposal or a standing action.
    pub fn decision(&self) -> Option<&Decision> {
        match &self.what {
            Happened::Action { decision, .. } | Happened::Revoke { decision, .. } => Some(decision),
            _ => None,
        }
    }
}

//! Gates that run beside the newest rules. An action goes out only if all of them allow it.

use std::collections::BTreeMap;

use wai_gate::LiveGate;

use super::ledger::Ledger;
use crate::intake::Intake;
use crate::rules::Rules;

pub(super) struct Guard {
    pub duty: Duty,
    pub rules: Rules,
    pub live: LiveGate,
    pub intake: Intake,
    pub ledger: Ledger,
}

/// Times are the steady ones that the gates run on.
pub(super) enum Duty {
    /// The very gate that was in force before a reload, so it has missed nothing.
    OldRules,
    /// Has heard nothing from before a jump of the clock. It leaves once each of these inputs has
    /// come again, or has reached the time at which it is stale.
    AwaitsInputs(BTreeMap<String, i64>),
    /// Blocks everything until this time, since a leap of the clock cut windows short.
    HoldsUntil(i64),
}

impl Guard {
    pub fn has_old_rules(&self) -> bool {
        matches!(self.duty, Duty::OldRules)
    }

    pub fn is_done(&self, time: i64) -> bool {
        match &self.duty {
            Duty::OldRules => false,
            Duty::AwaitsInputs(inputs) => inputs.values().all(|&stale_at| stale_at < time),
            Duty::HoldsUntil(end) => *end < time,
        }
    }

    pub fn hear(&mut self, event: &str) {
        if let Duty::AwaitsInputs(inputs) = &mut self.duty {
            inputs.remove(event);
        }
    }
}

//! The words that text and JSON use for the gate's verdicts.

use wai_gate::{ActionClass, Cause, Outcome, Status};
use wai_program::Severity;

/// Has a stable name in lower case.
pub trait Named {
    fn name(self) -> &'static str;
}

impl Named for ActionClass {
    fn name(self) -> &'static str {
        match self {
            ActionClass::Efficient => "efficient",
            ActionClass::Inefficient => "inefficient",
            ActionClass::Unpermissible => "unpermissible",
        }
    }
}

impl Named for Outcome {
    fn name(self) -> &'static str {
        match self {
            Outcome::Passed => "passed",
            Outcome::Modified => "modified",
            Outcome::Blocked => "blocked",
        }
    }
}

impl Named for Status {
    fn name(self) -> &'static str {
        match self {
            Status::Violated => "violated",
            Status::Unknown => "unknown",
            Status::Pending => "pending",
            Status::NeverChecked => "never checked",
        }
    }
}

impl Named for Cause {
    fn name(self) -> &'static str {
        match self {
            Cause::Context => "context",
            Cause::Silence => "silence",
        }
    }
}

impl Named for Severity {
    fn name(self) -> &'static str {
        match self {
            Severity::Hard => "hard",
            Severity::Soft { .. } => "soft",
            Severity::Assumption => "assumption",
            Severity::Claim => "claim",
        }
    }
}

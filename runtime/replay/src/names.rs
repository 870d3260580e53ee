//! The words that text and JSON use for the gate's verdicts.

use wai_gate::{ActionClass, Cause, Outcome, Status};
use wai_program::Severity;

/// Has a stable name in lower case.
pub trait Named {
    fn name(self) -> &'static str;
}

impl Named for ActionClass {
    #[inline]
    fn name(self) -> &'static str {
        match self {
            ActionClass::Efficient => "efficient",
            ActionClass::Inefficient => "inefficient",
            ActionClass::Unpermissible => "unpermissible",
        }
    }
}

impl Named for Outcome {
    #[inline]
    fn name(self) -> &'static str {
        match self {
            Outcome::Passed => "passed",
            Outcome::Modified => "modified",
            Outcome::Blocked => "blocked",
        }
    }
}

impl Named for Status {
    #[inline]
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
    #[inline]
    fn name(self) -> &'static str {
        match self {
            Cause::Context => "context",
            Cause::Silence => "silence",
        }
    }
}

impl Named for Severity {
    #[inline]
    fn name(self) -> &'static str {
        match self {
            Severity::Hard => "hard",
            Severity::Soft { .. } => "soft",
            Severity::Assumption => "assumption",
            Severity::Claim => "claim",
        }
    }
}

/// The `kind` of the JSON line that reports a check with this status.
#[inline]
pub fn line_kind(status: Status) -> &'static str {
    match status {
        Status::Violated => "violation",
        Status::Unknown => "unknown",
        Status::Pending => "pending",
        Status::NeverChecked => "never_checked",
    }
}

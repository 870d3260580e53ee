//! `test` blocks, with their values worked out and in the declared units.

use wai_schema::{EventId, Value};

use crate::item::{CheckId, Location};

#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub name: String,
    pub location: Location,
    pub lines: Vec<TestLine>,
}

/// `at 0.1 s: cmd { v: 0.2 m/s } expect blocked by stop`, or `at 2 s: expect revoked`.
#[derive(Clone, Debug, PartialEq)]
pub struct TestLine {
    pub location: Location,
    pub time: i64,
    /// Without one, the line lets the deadlines up to and including its time fire.
    pub event: Option<(EventId, Vec<(String, Value)>)>,
    /// Separated by commas. Each is about what happened since the line before.
    pub expectations: Vec<(Location, Expectation)>,
}

/// Where fields are given, only those are compared.
#[derive(Clone, Debug, PartialEq)]
pub enum Expectation {
    /// `passed`
    Passed,
    /// `modified`
    Modified,
    /// `blocked`, `blocked by a, b`
    Blocked(Vec<CheckId>),
    /// `efficient`
    Efficient,
    /// `inefficient`, `inefficient by a`
    Inefficient(Vec<CheckId>),
    /// `unpermissible`, `unpermissible by a`
    Unpermissible(Vec<CheckId>),
    /// `released { v: 0 m/s }`, `released cmd { v: 0 m/s }`: the last release of that action.
    Released(EventId, Vec<(String, Value)>),
    /// `revoked`, `revoked by a`
    Revoked(Vec<CheckId>),
    /// `violated a`
    Violated(CheckId),
    /// `unknown a`
    Unknown(CheckId),
    /// `unknown x` of a `var`: one of these, which are its parts, turned unknown.
    VarUnknown(Vec<crate::VarId>),
    /// `pending a`, on a test's last line.
    Pending(CheckId),
    /// `emit alert`, `emit alert { level: 2 }`
    Emit(EventId, Vec<(String, Value)>),
    /// `halted`
    Halted,
    /// `nothing`: no finding, emitted event or action.
    Nothing,
}

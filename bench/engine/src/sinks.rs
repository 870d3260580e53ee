//! What each workload reads from the verdicts.

use std::fmt::Display;

use bench_common::{Result, Tally};
use wai::{ActionClass, Schema, Status, Verdict, What};

pub trait Sink: Sized {
    type Sum: Display;

    fn new(schema: &Schema) -> Result<Self>;
    fn take(&mut self, verdict: &Verdict<'_>);
    fn tally(self) -> Tally<Self::Sum>;
}

/// Each action's class, and which of the first 64 checks it fails.
pub struct Actions(Tally<u64>);

impl Sink for Actions {
    type Sum = u64;

    fn new(_: &Schema) -> Result<Self> {
        Ok(Actions(Tally::default()))
    }

    #[inline]
    fn take(&mut self, verdict: &Verdict<'_>) {
        if let What::Action(action) = &verdict.what {
            self.0.action(action.class() == ActionClass::Unpermissible, action.failed().word(0));
        }
    }

    fn tally(self) -> Tally<u64> {
        self.0
    }
}

/// The steps at which a check is violated.
pub struct Violations(Tally<u64>);

impl Sink for Violations {
    type Sum = u64;

    fn new(_: &Schema) -> Result<Self> {
        Ok(Violations(Tally::default()))
    }

    #[inline]
    fn take(&mut self, verdict: &Verdict<'_>) {
        if let (What::Check { status, .. }, Some(step)) = (&verdict.what, verdict.step) {
            self.0.step(step, *status == Status::Violated);
        }
    }

    fn tally(self) -> Tally<u64> {
        self.0
    }
}

/// The steps that opened the obligations that are violated.
pub struct Obligations(Tally<u64>);

impl Sink for Obligations {
    type Sum = u64;

    fn new(_: &Schema) -> Result<Self> {
        Ok(Obligations(Tally::default()))
    }

    #[inline]
    fn take(&mut self, verdict: &Verdict<'_>) {
        if let What::Check { status, .. } = verdict.what
            && let Some((_, Some(step))) = verdict.parts.opened()
        {
            self.0.step(step, status == Status::Violated);
        }
    }

    fn tally(self) -> Tally<u64> {
        self.0
    }
}

/// The field `v` of each row of the query `result`.
pub struct Rows(Tally<f64>, u32);

impl Sink for Rows {
    type Sum = f64;

    fn new(schema: &Schema) -> Result<Self> {
        let slot = schema.find("result").and_then(|rows| schema[rows].field("v"));
        Ok(Rows(Tally::default(), slot.ok_or("there is no query `result` with a `v`")?.offset))
    }

    // Left to itself it is too long to be inlined, and copying the verdict for the call stalls.
    #[inline(always)]
    fn take(&mut self, verdict: &Verdict<'_>) {
        if let What::Row { record, .. } = verdict.what {
            self.0.row(record.get_f64(self.1));
        }
    }

    fn tally(self) -> Tally<f64> {
        self.0
    }
}

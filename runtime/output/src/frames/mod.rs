//! Verdicts as the columns of data frames.

mod findings;
pub mod fleet;
mod records;
mod series;

pub use findings::Findings;
pub use records::{Decisions, Rows};
pub use series::{Cells, Series};
use wai_gate::Verdict;
use wai_schema::{Datum, NANOS_PER_SECOND};

/// The columns that every frame starts with.
#[derive(Clone, Debug)]
struct Moments([Series; 3]);

impl Moments {
    fn new() -> Moments {
        Moments([
            Series::new("step", Cells::Ints(Vec::new())),
            Series::new("time", Cells::Floats(Vec::new())),
            Series::new("time_ns", Cells::Ints(Vec::new())),
        ])
    }

    #[inline]
    fn push(&mut self, verdict: &Verdict<'_>) {
        let [step, time, nanos] = &mut self.0;
        step.push_int(verdict.step);
        time.push(Datum::F64(seconds(verdict.time)));
        nanos.push(Datum::Int(verdict.time));
    }

    fn followed_by(self, others: impl IntoIterator<Item = Series>) -> Vec<Series> {
        self.0.into_iter().chain(others).collect()
    }
}

/// Nanoseconds as seconds, rounded as the same time would be if it were written as a decimal.
#[inline]
pub fn seconds(nanos: i64) -> f64 {
    const EXACT: u64 = 1 << f64::MANTISSA_DIGITS;
    if nanos.unsigned_abs() <= EXACT {
        return nanos as f64 / NANOS_PER_SECOND as f64;
    }
    (nanos / NANOS_PER_SECOND) as f64 + (nanos % NANOS_PER_SECOND) as f64 / NANOS_PER_SECOND as f64
}

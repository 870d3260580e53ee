//! Stamps in text, read exactly.

use std::num::NonZeroU64;

use wai_schema::{MAX_TIME, NANOS_PER_SECOND, Seconds};

use super::date;
use super::number::{Decimal, scale_exactly};
use crate::error::{Problem, quoted};

/// What a time column may be called, the likeliest first.
const NAMES: [&str; 6] = ["time", "timestamp", "timestamps", "datetime", "log_time", "t"];
const SECOND: u64 = NANOS_PER_SECOND as u64;
/// The nanoseconds in each unit, and its spellings.
const UNITS: [(u64, &[&str]); 6] = [
    (3600 * SECOND, &["h", "hours"]),
    (60 * SECOND, &["min", "minutes"]),
    (SECOND, &["s", "sec", "secs", "second", "seconds"]),
    (1_000_000, &["ms", "msec", "millis", "milliseconds"]),
    (1_000, &["us", "µs", "μs", "usec", "micros", "microseconds"]),
    (1, &["ns", "nsec", "nanos", "nanosec", "nanoseconds"]),
];

/// The nanoseconds in a unit such as `us`.
pub fn parse_time_unit(name: &str) -> Result<NonZeroU64, &'static str> {
    let name = name.to_lowercase();
    let unit = UNITS.iter().find(|unit| unit.1.contains(&name.as_str()));
    unit.and_then(|unit| NonZeroU64::new(unit.0)).ok_or(TimeUnit::UNITS)
}

#[derive(Clone, Debug)]
pub(crate) struct TimeUnit {
    /// The nanoseconds in one step of the last digit, by the count of decimals; 0 if not whole.
    steps: [u64; 13],
    /// The nanoseconds in one, for a number that has a point.
    decimal: u64,
}

impl TimeUnit {
    pub const UNITS: &str = "the units are h, min, s, ms, us and ns";
    pub const HINT: &str = "call it `time` for seconds or ISO 8601, or add a unit, as in `time_ms` \
        or `timestamp [us]`; the units are h, min, s, ms, us and ns";

    /// The index of the name that most clearly means the time, and its unit.
    pub fn find<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Option<(usize, TimeUnit)> {
        let ranked = names.into_iter().enumerate().filter_map(|(index, name)| {
            rank_and_nanos(name.as_ref())
                .map(|(rank, nanos)| (rank, index, nanos.unwrap_or(SECOND)))
        });
        ranked.min().map(|(_, index, nanos)| (index, TimeUnit::new(nanos)))
    }

    /// Whether it is a time's name that gives no unit.
    pub fn is_bare(name: &str) -> bool {
        matches!(rank_and_nanos(name), Some((_, None)))
    }

    pub fn named(name: &str) -> Option<TimeUnit> {
        parse_time_unit(name).ok().map(|nanos| TimeUnit::new(nanos.get()))
    }

    pub fn symbol(&self) -> Option<&'static str> {
        UNITS.iter().find(|unit| unit.0 == self.steps[0]).map(|unit| unit.1[0])
    }

    /// As ROS's tools write a time: whole nanoseconds, or seconds with a point.
    pub fn ros() -> TimeUnit {
        let mut unit = TimeUnit::seconds();
        unit.steps[0] = 1;
        unit
    }

    pub fn seconds() -> TimeUnit {
        TimeUnit::new(SECOND)
    }

    #[inline(always)]
    pub fn nanos(&self) -> i64 {
        self.steps[0] as i64
    }

    pub fn new(mut nanos: u64) -> TimeUnit {
        let mut steps = [0; 13];
        for step in &mut steps {
            *step = nanos;
            nanos = if nanos.is_multiple_of(10) { nanos / 10 } else { 0 };
        }
        TimeUnit { steps, decimal: steps[0] }
    }

    /// Reads `bytes[start..end]` if it is a plain decimal that needs no rounding.
    #[inline(always)]
    pub fn plain(&self, bytes: &[u8], start: usize, end: usize, point: u8) -> Option<i64> {
        let decimal = Decimal::parse(bytes, start, end, point)?;
        let step = *self.steps.get(decimal.decimals)?;
        let nanos = decimal.digits.checked_mul(step)?;
        (step != 0 && nanos <= MAX_TIME as u64 && !decimal.is_negative).then_some(nanos as i64)
    }

    pub fn parse(&self, text: &[u8]) -> Result<i64, Problem> {
        let factor =
            if memchr::memchr2(b'.', b',', text).is_some() { self.decimal } else { self.steps[0] };
        let word = str::from_utf8(text).unwrap_or_default();
        let nanos = match scale_exactly(word, factor) {
            Some(scaled) => Some(scaled.value),
            None => date::parse(word)?,
        };
        match nanos {
            None if text.is_empty() => Err(Problem::new("the time is missing")),
            None if text.starts_with(b"#") => Err(Problem::new(format!(
                "{} is not a time",
                quoted(text)
            ))
            .hint(
                "a spreadsheet writes this for a failed formula or a column that is too narrow; \
                    for a comment, put a space after `#`",
            )),
            None => Err(Problem::new(format!("{} is not a time", quoted(text)))
                .hint("write a number, or a date such as `2024-05-01T12:00:00.25Z` (ISO 8601) or `1 May 2024 12:00`")),
            Some(nanos) if nanos.abs() <= MAX_TIME.into() => Ok(nanos as i64),
            Some(_) => {
                let limit = MAX_TIME / NANOS_PER_SECOND;
                let cause = format!("the time {} is more than {limit} s from zero", quoted(text));
                Err(Problem::new(cause).hint(
                    "if it is not in seconds, name its unit, as `time_ms` does, or use `--time-unit ms`",
                ))
            }
        }
    }
}

fn rank_and_nanos(name: &str) -> Option<(usize, Option<u64>)> {
    let name = name.trim_start_matches(['#', '_', ' ']);
    if !name.starts_with(['t', 'T', 'd', 'D', 'l', 'L']) {
        return None;
    }
    let name = name.to_lowercase();
    NAMES.iter().enumerate().find_map(|(rank, base)| {
        let suffix = name.strip_prefix(base)?;
        let unit = suffix.trim_matches([' ', '_', '-', '/', '(', ')', '[', ']']);
        // `ts` and `times` are not `t` and `time` in seconds.
        if suffix.starts_with(char::is_alphabetic) && (rank > 1 || unit.len() < 2) {
            return None;
        }
        let nanos = match unit.strip_prefix("in ").unwrap_or(unit) {
            "" | "utc" | "iso" | "stamp" => None,
            // `t_min` is likelier a least temperature.
            unit => Some(
                parse_time_unit(unit).ok().filter(|it| it.get() <= SECOND || *base != "t")?.get(),
            ),
        };
        Some((rank * 2 + usize::from(!unit.is_empty()), nanos))
    })
}

/// The latest stamp of a text trace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Clock(i64);

impl Clock {
    pub const START: Clock = Clock(i64::MIN);

    #[inline(always)]
    pub fn advance(&mut self, time: i64) -> Result<(), Box<Problem>> {
        if time < self.0 {
            return Err(self.backwards(time));
        }
        self.0 = time;
        Ok(())
    }

    #[cold]
    fn backwards(self, time: i64) -> Box<Problem> {
        let cause =
            format!("time runs backwards, from {} s to {} s", Seconds(self.0), Seconds(time));
        Box::new(
            Problem::new(cause)
                .hint("sort the records by time, or split the trace where its clock restarts"),
        )
    }
}

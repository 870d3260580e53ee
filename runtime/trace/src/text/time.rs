//! Stamps in text, read exactly.

use wai_schema::{MAX_TIME, NANOS_PER_SECOND, Seconds};

use super::number::{Decimal, scale_exactly};
use crate::error::{Problem, quoted};

/// What a time column may be called, the likeliest first.
const NAMES: [&str; 6] = ["time", "timestamp", "timestamps", "datetime", "log_time", "t"];
const SECOND: u64 = NANOS_PER_SECOND as u64;

#[derive(Clone, Debug)]
pub(crate) struct TimeUnit {
    /// The nanoseconds in one step of the last digit, by the count of decimals; 0 if not whole.
    steps: [u64; 13],
}

impl TimeUnit {
    pub const HINT: &str = "call it `time` for seconds or ISO 8601, or add a unit, as in `time_ms` \
        or `timestamp [us]`; the units are h, min, s, ms, us and ns";

    /// The index of the name that most clearly means the time, and its unit.
    pub fn find<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Option<(usize, TimeUnit)> {
        let ranked = names.into_iter().enumerate().filter_map(|(index, name)| {
            rank_and_nanos(name.as_ref()).map(|(rank, nanos)| (rank, index, nanos))
        });
        ranked.min().map(|(_, index, nanos)| (index, TimeUnit::new(nanos)))
    }

    pub fn seconds() -> TimeUnit {
        TimeUnit::new(SECOND)
    }

    #[inline(always)]
    pub fn nanos(&self) -> i64 {
        self.steps[0] as i64
    }

    fn new(mut nanos: u64) -> TimeUnit {
        let mut steps = [0; 13];
        for step in &mut steps {
            *step = nanos;
            nanos = if nanos.is_multiple_of(10) { nanos / 10 } else { 0 };
        }
        TimeUnit { steps }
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
        let nanos = str::from_utf8(text).ok().and_then(|text| {
            scale_exactly(text, self.steps[0]).map(|scaled| scaled.value).or_else(|| iso(text))
        });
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
                .hint("write a number, or an ISO 8601 stamp such as `2024-05-01T12:00:00.25Z`")),
            Some(nanos) if nanos.abs() <= MAX_TIME.into() => Ok(nanos as i64),
            Some(_) => {
                let limit = MAX_TIME / NANOS_PER_SECOND;
                let cause = format!("the time {} is more than {limit} s from zero", quoted(text));
                Err(Problem::new(cause).hint(
                    "if it is not in seconds, name its unit: `time_ms`, `time_us` or `time_ns`",
                ))
            }
        }
    }
}

fn rank_and_nanos(name: &str) -> Option<(usize, u64)> {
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
            "" | "s" | "sec" | "secs" | "second" | "seconds" | "utc" | "iso" | "stamp" => SECOND,
            "ms" | "msec" | "millis" | "milliseconds" => 1_000_000,
            "us" | "µs" | "μs" | "usec" | "micros" | "microseconds" => 1_000,
            "ns" | "nsec" | "nanos" | "nanosec" | "nanoseconds" => 1,
            // `t_min` is likelier a least temperature.
            "min" | "minutes" if *base != "t" => 60 * SECOND,
            "h" | "hours" if *base != "t" => 3600 * SECOND,
            _ => return None,
        };
        Some((rank * 2 + usize::from(!unit.is_empty()), nanos))
    })
}

/// A stamp with no offset is taken as UTC.
fn iso(text: &str) -> Option<i128> {
    let text = text.strip_suffix(" UTC").unwrap_or(text);
    let stamp = text
        .parse::<jiff::Timestamp>()
        .or_else(|_| text.parse().and_then(|civil| jiff::tz::Offset::UTC.to_timestamp(civil)));
    stamp.ok().map(|stamp| stamp.as_nanosecond())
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

//! Time is integer nanoseconds.

use std::fmt;

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// No stamp may lie further from zero than this: 126 years, so 2096 as Unix time.
/// Generated code counts half nanoseconds and adds bounds to them, which needs the headroom.
pub const MAX_TIME: i64 = 4_000_000_000 * NANOS_PER_SECOND;

/// Shows nanoseconds as exact decimal seconds, with at least one decimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seconds(pub i64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.0.unsigned_abs();
        let (mut fraction, mut digits) = (nanos % NANOS_PER_SECOND as u64, 9);
        while digits > 1 && fraction % 10 == 0 {
            fraction /= 10;
            digits -= 1;
        }
        let sign = if self.0 < 0 { "-" } else { "" };
        write!(f, "{sign}{}.{fraction:0digits$}", nanos / NANOS_PER_SECOND as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::Seconds;

    #[test]
    fn seconds_lose_no_digit() {
        assert_eq!(Seconds(1_700_000_000_123_456_789).to_string(), "1700000000.123456789");
        assert_eq!(Seconds(-50_000_000).to_string(), "-0.05");
        assert_eq!(Seconds(0).to_string(), "0.0");
    }
}

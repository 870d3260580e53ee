//! Durations in options.

use wai_schema::{MAX_TIME, NANOS_PER_SECOND};
use wai_syntax::{Dimension, Unit};

/// Reads `2s`, `500 ms` or a bare number of seconds as nanoseconds.
pub fn parse_duration(text: &str) -> Result<i64, &'static str> {
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(digits);
    let unit = Unit::parse(if unit.is_empty() { "s" } else { unit.trim() });
    let (Ok(number), Some(Unit { dimension: Dimension::TIME, scale, .. })) =
        (number.parse::<f64>(), unit)
    else {
        return Err("write a time, such as 2s or 500ms");
    };
    let nanos = number * NANOS_PER_SECOND as f64 * *scale.numer() as f64 / *scale.denom() as f64;
    if nanos <= MAX_TIME as f64 { Ok(nanos.round() as i64) } else { Err("that is too long a time") }
}

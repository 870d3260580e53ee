//! Round numbers, and how they are written.

use wai::schema::NANOS_PER_SECOND;

/// Reading it back gives the nearest float to the decimal, which multiplying would not.
fn decimal(digits: f64, exponent: i32) -> f64 {
    format!("{digits:.0}e{exponent}").parse().unwrap_or(f64::NAN)
}

/// The next number up of 1, 1.5, 2, 3, 4, 5, 6 and 8, times a power of ten.
pub fn round_up(value: f64) -> f64 {
    round_numbers(value).find(|&round| round >= value).unwrap_or(f64::INFINITY)
}

/// The next of those down.
pub fn round_down(value: f64) -> f64 {
    round_numbers(value).take_while(|&round| round <= value).last().unwrap_or(0.0)
}

fn round_numbers(near: f64) -> impl Iterator<Item = f64> {
    let exponent = near.log10().floor().clamp(-300.0, 300.0) as i32 - 1;
    let digits = [8.0, 10.0, 15.0, 20.0, 30.0, 40.0, 50.0, 60.0, 80.0, 100.0, 150.0];
    digits.into_iter().map(move |digits| decimal(digits, exponent))
}

/// The nearest multiples of a round step that lie outside `low..high`. The step is 1, 2 or 5 times
/// a power of ten, at most a quarter of the width, and at least `least_step`.
pub fn round_outwards(low: f64, high: f64, least_step: f64) -> Option<(f64, f64)> {
    let coarsest = ((high - low) / 4.0).max(least_step);
    if !(1e-300..1e300).contains(&coarsest) {
        return None;
    }
    let exponent = coarsest.log10().floor() as i32;
    let fits = |&digit: &f64| decimal(digit, exponent) <= coarsest;
    let digit = [5.0, 2.0].into_iter().find(fits).unwrap_or(1.0);
    let multiple = |steps: f64| decimal(steps * digit, exponent) + 0.0;
    let step = multiple(1.0);
    // A bound that is a multiple but for rounding stays where it is.
    Some((multiple((low / step + 1e-9).floor()), multiple((high / step - 1e-9).ceil())))
}

/// A literal with every digit.
pub fn exactly(value: f64) -> String {
    if value == 0.0 || (1e-5..1e12).contains(&value.abs()) {
        format!("{}", value + 0.0)
    } else {
        format!("{value:e}")
    }
}

/// To that many significant digits.
pub fn approximately(value: f64, digits: usize) -> String {
    let digits = digits.max((value.abs().log10().floor() + 1.0).clamp(1.0, 12.0) as usize);
    exactly(format!("{value:.*e}", digits - 1).parse().unwrap_or(value))
}

/// The two ends of what was seen, with the digits that it takes to tell them apart.
pub fn span(low: f64, high: f64) -> (String, String) {
    let lost = (low.abs().max(high.abs()) / (high - low)).log10();
    let digits = 3 + if lost.is_finite() { lost.clamp(0.0, 12.0) as usize } else { 0 };
    (approximately(low, digits), approximately(high, digits))
}

/// A number with its unit, if it has one.
pub fn quantity(number: String, unit: &str) -> String {
    if unit.is_empty() { number } else { format!("{number} {unit}") }
}

/// Nanoseconds to three digits, such as `250 ms` or `1.5 s`.
pub fn duration(nanos: i64) -> String {
    match nanos as f64 / NANOS_PER_SECOND as f64 {
        seconds if seconds >= 1.0 || nanos == 0 => format!("{} s", approximately(seconds, 3)),
        seconds => format!("{} ms", approximately(seconds * 1e3, 3)),
    }
}

//! The unit of a time column that names none.
//!
//! Decimals are seconds. Whole numbers are too where they count as seconds do, but `3200000,
//! 3300000` is likelier in microseconds, and to read it as seconds would hide violations.

use wai_schema::{MAX_TIME, NANOS_PER_SECOND};

use super::input::Input;
use super::number::scale_exactly;
use super::time::TimeUnit;
use crate::error::{Problem, quoted};
use crate::trace::{Note, Options};

/// How many different stamps are looked at, and in how many lines or rows at most.
const MAX_STAMPS: usize = 100;
pub(crate) const MAX_ROWS: usize = 4096;
const MAX_BYTES: usize = 16 << 20;
/// A count of seconds that is written by hand starts below the first, and stays below the second.
const SMALL: (i128, i128) = (1000, 100_000);
/// The years 2001 to 2096.
const UNIX_SECONDS: std::ops::Range<i128> = 1_000_000_000..4_000_000_000;
/// The years 2000 to 2099, as a spreadsheet counts its days.
const SERIAL_DATES: std::ops::Range<f64> = 36526.0..73051.0;
/// As days this is 43 s, and as seconds it would be a rate of 2 kHz.
const SERIAL_STEP: f64 = 5e-4;
const MICROSECOND: u64 = 1000;

/// The first stamps of a column.
#[derive(Default)]
pub(crate) struct BareStamps {
    /// Each differs from the one before.
    whole: Vec<i128>,
    has_decimal: bool,
    /// The first two different stamps, while they could be a spreadsheet's dates.
    serial: Vec<f64>,
    /// Whether a whole number is written with a point, as `2.0` is.
    has_point: bool,
    /// Whether they are in a stream or a table, where a long count 0, 1, 2 ... gets no warning.
    pub trusts_counting: bool,
    /// Whether the column is `time` beside `event`, as in a trace that was written for wai.
    pub is_own_format: bool,
    /// Whether the file is named as `ulog2csv` names them, beside others that are.
    pub is_from_ulog: bool,
}

impl BareStamps {
    /// Takes in a stamp, and says whether more could tell anything new.
    pub fn add(&mut self, text: &[u8]) -> bool {
        let text = String::from_utf8_lossy(text);
        match scale_exactly(&text, 1) {
            Some(it) if it.is_exact => {
                self.has_point |= text.contains(['.', ',']);
                self.whole.extend((self.whole.last() != Some(&it.value)).then_some(it.value))
            }
            _ => self.has_decimal = true,
        }
        let serial = text.replace(',', ".").trim().parse().ok();
        let is_new = |it: &f64| self.serial.len() < 2 && self.serial.last() != Some(it);
        self.serial.extend(serial.filter(|it| SERIAL_DATES.contains(it) && is_new(it)));
        let is_settled = self.has_decimal && self.serial.len() != 1
            || self.trusts_counting && (self.counts_up() || self.are_floats());
        !is_settled && self.whole.len() < MAX_STAMPS
    }

    /// Looks ahead in a text, and consumes nothing. `stamp` finds the stamp of a line that has one.
    pub fn look_ahead(
        &mut self,
        input: &mut Input,
        column: &str,
        mut stamp: impl FnMut(&[u8]) -> Option<Vec<u8>>,
    ) {
        self.trusts_counting = input.progress().is_none();
        let mut at = 0;
        for _ in 0..MAX_ROWS {
            // A live trace in the documented form is not kept waiting for its second stamp.
            let is_live = self.trusts_counting && column == "time";
            let must_not_wait = is_live && matches!(self.whole[..], [first] if first < SMALL.0);
            if at > MAX_BYTES || at == input.lines().len() && (must_not_wait || !input.peek_more())
            {
                break;
            }
            let rest = &input.lines()[at..];
            let line = &rest[..memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)];
            at += line.len();
            if stamp(line).is_some_and(|text| !self.add(&text)) {
                break;
            }
        }
    }

    fn least_step(&self) -> Option<i128> {
        self.whole.windows(2).map(|pair| pair[1].saturating_sub(pair[0]).saturating_abs()).min()
    }

    /// `2.0` is in seconds, but `3200000.0` and `0.0, 100000.0` have only been through a float.
    fn are_floats(&self) -> bool {
        let [first, last] = [self.whole.first(), self.whole.last()].map(|it| it < Some(&SMALL.1));
        self.has_point && first && (last || self.least_step() < Some(SMALL.0))
    }

    /// `0, 5, 10` may be a sensor at 200 Hz, timed in milliseconds.
    fn may_be_samples(&self) -> bool {
        let is_even = |three: &[i128]| three[1].abs_diff(three[0]) == three[2].abs_diff(three[1]);
        self.least_step() > Some(1)
            && (self.whole.len() >= 10
                || self.whole.len() >= 3 && self.whole.windows(3).all(is_even))
    }

    fn counts_up(&self) -> bool {
        self.least_step().is_some_and(|step| step < 10) && self.whole[0] < SMALL.0
    }

    /// The unit, and what to say of it.
    pub fn settle(
        &self,
        column: &str,
        options: &Options,
    ) -> Result<(TimeUnit, Option<Note>), Problem> {
        if let [first, second] = self.serial[..]
            && (second - first).abs() < SERIAL_STEP
            && !options.is_timeless
        {
            let problem = format!(
                "{} has no unit, and its numbers ({first} ...) could be seconds or a spreadsheet's \
                 dates, which count days",
                quoted(column)
            );
            let hint = "for seconds, give `--time-unit s`; for dates, format the column as \
                        YYYY-MM-DD HH:MM:SS.000 and save it again";
            return Err(Problem::new(problem).hint(hint));
        }
        let seconds = Ok((TimeUnit::seconds(), None));
        let (&[first, ..], false) = (&self.whole[..], self.has_decimal || self.are_floats()) else {
            return seconds;
        };
        let fits = |nanos: &u64| first.saturating_mul((*nanos).into()) <= MAX_TIME.into();
        let units =
            [(NANOS_PER_SECOND as u64, "s"), (1_000_000, "ms"), (MICROSECOND, "us"), (1, "ns")];
        let Some((largest, name)) = units.into_iter().find(|unit| fits(&unit.0)) else {
            return seconds;
        };
        let (count, step) = (self.whole.len(), self.least_step().unwrap_or(1));
        let is_long = count == MAX_STAMPS && !self.trusts_counting;
        let is_short_count = self.counts_up() && !is_long;
        let is_plain = is_short_count
            && (self.is_own_format || options.is_timeless || !self.may_be_samples())
            || count == 1 && name == "s" && !self.is_from_ulog
            || UNIX_SECONDS.contains(&first) && step < 100;
        if is_plain || name == "ns" {
            return Ok((TimeUnit::new(largest), None));
        }
        let shown = Vec::from_iter(self.whole.iter().take(2).map(i128::to_string)).join(", ");

        let hint =
            "give the unit with `--time-unit us` (or s, ms, ns), or in the name, as in `time_us`";
        let is_typed =
            self.is_own_format && self.whole[count - 1] < SMALL.1 && (count == 2 || step < 100)
                || is_short_count && column.eq_ignore_ascii_case("time");
        let (nanos, name) = match () {
            _ if self.is_from_ulog && fits(&MICROSECOND) => {
                (MICROSECOND, "us, as `ulog2csv` writes them")
            }
            _ if options.is_timeless || is_typed || self.counts_up() && step == 1 => {
                (largest, name)
            }
            _ => {
                return Err(
                    Problem::new(format!("{} has no unit, and its whole numbers ({shown} ...) could be seconds or a smaller unit", quoted(column))).hint(hint)
                );
            }
        };
        let note = Note {
            message: format!(
                "{} has no unit, and its whole numbers are read in {name}",
                quoted(column)
            ),
            hint: Some(hint.to_owned()),
        };
        Ok((TimeUnit::new(nanos), Some(note)))
    }
}

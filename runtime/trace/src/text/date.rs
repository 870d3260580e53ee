//! Dates as people and spreadsheets write them.

use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use crate::error::{Problem, quoted};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MAX_BYTES: usize = 80;

/// Nanoseconds since 1970, or `None` if it is no date. One with no offset is taken as UTC.
pub(super) fn parse(text: &str) -> Result<Option<i128>, Problem> {
    if let Some(nanos) = iso(text) {
        return Ok(Some(nanos));
    }
    let lower = Some(text).filter(|text| text.len() <= MAX_BYTES).map(str::to_lowercase);
    let Some((dates, time, offset)) = lower.as_deref().and_then(parts) else { return Ok(None) };
    let date = match dates {
        [Some(a), Some(b)] if a != b => {
            let (a, b) = (a.strftime("%-d %B"), b.strftime("%-d %B"));
            return Err(Problem::new(format!(
                "the date {} is ambiguous: {a} or {b}",
                quoted(text)
            ))
            .hint("write the year first, as in `2026-03-04`, or the month by its name"));
        }
        [a, b] => a.or(b),
    };
    let stamp = date.and_then(|date| offset.to_timestamp(date.to_datetime(time)).ok());
    Ok(stamp.map(|stamp| stamp.as_nanosecond()))
}

fn iso(text: &str) -> Option<i128> {
    let stamp = text
        .parse::<jiff::Timestamp>()
        .or_else(|_| text.parse().and_then(|civil| Offset::UTC.to_timestamp(civil)));
    stamp.ok().map(|stamp| stamp.as_nanosecond())
}

/// The dates that it may mean, the time of day, and the offset.
fn parts(text: &str) -> Option<([Option<Date>; 2], Time, Offset)> {
    let Some(colon) = text.find(':') else {
        return Some((dates(text, None)?, Time::midnight(), Offset::UTC));
    };
    let start = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let after = text[start..].trim_start_matches(|c: char| c.is_ascii_digit() || ":.,".contains(c));
    let clock = text[start..text.len() - after.len()].trim_end_matches(',');
    let (hour, rest) = clock.split_once(':')?;
    let (mut hour, mut offset, mut year) = (hour.parse::<u8>().ok()?, Offset::UTC, None);
    for word in after.split_whitespace() {
        match word.trim_start_matches("utc").trim_start_matches("gmt") {
            "" | "z" => {}
            half @ ("am" | "pm" | "a.m." | "p.m.") if (1..=12).contains(&hour) => {
                hour = hour % 12 + 12 * u8::from(half.starts_with('p'))
            }
            signed if signed.starts_with(['+', '-']) => {
                let seconds = iso(&format!("1970-01-01T00:00{signed}"))? / -1_000_000_000;
                offset = Offset::from_seconds(seconds as i32).ok()?;
            }
            // As `date` prints it.
            digits if digits.len() == 4 => year = Some(digits),
            _ => return None,
        }
    }
    let date = text[..start].strip_suffix('t').unwrap_or(&text[..start]);
    Some((dates(date, year)?, format!("{hour:02}:{rest}").parse().ok()?, offset))
}

/// With the day first, and with the month first, where the text leaves that open.
fn dates(text: &str, late_year: Option<&str>) -> Option<[Option<Date>; 2]> {
    let named = |names: &[&str], word: &str| {
        names.iter().position(|name| word.len() >= 3 && name.starts_with(word))
    };
    let (mut month, mut numbers) = (None, Vec::new());
    for word in text.split(|c: char| !c.is_alphanumeric()).chain(late_year) {
        if let Some(index) = named(&MONTHS, word).filter(|_| month.is_none()) {
            month = Some(index as i16 + 1);
        } else if !["", "at", "of"].contains(&word) && named(&DAYS, word).is_none() {
            let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end));
            numbers.push((
                digits.unwrap_or(word).parse::<i16>().ok()?,
                word.len() == 4 && digits.is_none(),
            ));
        }
    }
    let date = |year, month: i16, day: i16| {
        Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
    };
    Some(match (month, &numbers[..]) {
        (Some(month), &[(day, false), (year, true)] | &[(year, true), (day, false)])
        | (None, &[(year, true), (month, false), (day, false)]) => [date(year, month, day), None],
        // Only those who put the day first part it with points.
        (None, &[(a, false), (b, false), (year, true)]) => {
            [date(year, b, a), date(year, a, b).filter(|_| !text.contains('.'))]
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_is_the_same_instant() {
        for (iso_text, spellings) in [
            (
                "2026-03-04",
                &["2026/03/04", "4 Mar 2026", "March 4th, 2026", "04.03.2026", "4-MAR-2026"][..],
            ),
            ("2026-03-25T09:05", &["25/03/2026 9:05", "3/25/2026 9:05 AM", "2026/3/25T09:05:00Z"]),
            (
                "2026-03-04T00:00:01.25",
                &["Mar 4, 2026 12:00:01.25 am", "2026-03-04 00:00:01,25 UTC"],
            ),
            (
                "2026-03-04T13:00",
                &["Wed, 04 Mar 2026 14:00:00 +0100", "Wed Mar  4 13:00:00 UTC 2026"],
            ),
            ("2026-04-04T13:00", &["04/04/2026 1:00 PM", "2026.04.04 08:00:00 GMT-05:00"]),
        ] {
            for text in spellings {
                assert_eq!(parse(text), Ok(Some(iso(iso_text).unwrap())), "{text}");
            }
        }
    }

    #[test]
    fn what_is_not_certain_is_not_read() {
        let error = parse("04/03/2026 10:00").unwrap_err();
        assert!(error.cause.ends_with("ambiguous: 4 March or 3 April"), "{error}");
        for text in [
            "4/3/26",
            "10:00:00",
            "30 Feb 2026",
            "2026/03/04 10:00 PST",
            "4 Mar 2026 13:00 PM",
            ":",
        ] {
            assert_eq!(parse(text), Ok(None), "{text}");
        }
    }
}

//! A row of units under the header, which becomes part of the columns' names.

use wai_schema::Schema;

use super::columns::Column;
use super::header::Header;
use super::plan::unit;
use super::split::Splitter;
use crate::contents::Guess;
use crate::error::{Problem, TraceError, quoted};
use crate::text::{Input, TimeUnit};

const NO_UNIT: [&str; 8] = ["", "-", "--", "\u{2013}", "1", "none", "n/a", "unitless"];
/// Words by which a row of units says that the time is a date, or counts from 1970.
const DATE_WORDS: [&str; 9] = ["yy", "hh", "iso", "utc", "gmt", "date", "time", "unix", "epoch"];
const MAX_BLANK_ROWS: usize = 100;

/// Consumes the next row, if it holds units.
pub(super) fn read(
    input: &mut Input,
    header: &mut Header,
    schema: &Schema,
) -> Result<(), TraceError> {
    let mut splitter = Splitter::new(header.delimiter);
    for _ in 0..MAX_BLANK_ROWS {
        if input.lines().is_empty() && !input.peek_more() {
            break;
        }
        let Some(len) = splitter.split(input.lines()) else { break };
        let cells = splitter.row().texts();
        if cells.iter().any(|cell| !cell.is_empty()) {
            let next_row = || {
                if input.lines().len() == len {
                    input.peek_more();
                }
                splitter.split(&input.lines()[len..]).map(|_| splitter.row().texts())
            };
            if !holds_units(&cells, header, schema, next_row) {
                break;
            }
            add_units(&cells, header).map_err(|problem| input.locate(problem))?;
            header.written.push(cells);
            input.consume_lines(len);
            break;
        }
        input.consume_lines(len);
    }
    Ok(())
}

fn bare(cell: &str) -> &str {
    let cell = cell.trim_start_matches(['#', ' ']);
    let inner = ["[]", "()"]
        .iter()
        .find_map(|ends| cell.strip_prefix(&ends[..1])?.strip_suffix(&ends[1..]));
    let unit = inner.unwrap_or(cell).trim();
    if NO_UNIT.iter().any(|none| unit.eq_ignore_ascii_case(none)) { "" } else { unit }
}

/// A row of data that lacks its time must not pass for one.
fn holds_units(
    cells: &[String],
    header: &Header,
    schema: &Schema,
    next_row: impl FnOnce() -> Option<Vec<String>>,
) -> bool {
    let Some(time) = cells.get(header.time).filter(|_| cells.len() >= header.names.len().min(2))
    else {
        return false;
    };
    let is_number = |cell: &String| cell.replace(',', ".").parse::<f64>().is_ok();
    let guess = |cell: &String| Guess::of_word(bare(cell).as_bytes());
    let is_value = |cell: &String| {
        !bare(cell).is_empty() && is_number(cell) || matches!(guess(cell), Guess::Bool)
    };
    let is_declared = |(name, cell): (&String, &String)| {
        let column = Column::new(name);
        let slots = schema.events.iter().filter_map(|event| column.find(event, true, true)?.slot);
        slots.filter_map(unit).any(|declared| is_same_unit(bare(cell), declared))
    };
    let is_word_over_amount =
        |(cell, below): (&String, String)| matches!(guess(cell), Guess::Text) && is_number(&below);
    let is_undated = !time.contains(|c: char| c.is_ascii_digit()) && !time.starts_with('#');
    let has_sign_of_units = || {
        cells.iter().all(|cell| cell.chars().all(|c| "-\u{2013}".contains(c)))
            || header.names.iter().zip(cells).any(is_declared)
            || cells
                .iter()
                .zip(next_row().unwrap_or_default())
                .enumerate()
                .any(|(at, pair)| at != header.time && is_word_over_amount(pair))
    };
    !cells.iter().any(is_value)
        && (TimeUnit::named(bare(time)).is_some() || is_undated && has_sign_of_units())
}

fn add_units(cells: &[String], header: &mut Header) -> Result<(), Problem> {
    for (column, (name, cell)) in header.names.iter_mut().zip(cells).enumerate() {
        let unit = bare(cell);
        let differs = || {
            Problem::new(format!("the column {} has the unit {} too", quoted(&*name), quoted(unit)))
        };
        if unit.is_empty() || name.is_empty() || Some(column) == header.event {
            continue;
        } else if column == header.time {
            let Some(stated) = TimeUnit::named(unit) else {
                if DATE_WORDS.iter().any(|word| unit.to_lowercase().contains(word)) {
                    continue;
                }
                let cause = format!("{} is not a unit of time that wai knows", quoted(unit));
                return Err(Problem::new(cause).hint(TimeUnit::UNITS));
            };
            if !TimeUnit::is_bare(name) && stated.nanos() != header.unit.nanos() {
                return Err(differs());
            }
            header.unit = stated;
        }
        match Column::new(name).unit {
            Some(own) if column != header.time && !is_same_unit(own, unit) => return Err(differs()),
            Some(_) => {}
            None => *name = format!("{name} [{}]", unit.replace(['(', ')', '[', ']'], "")),
        }
    }
    Ok(())
}

/// `m/s²`, `m/s2` and `m / s^2` are one unit.
pub(super) fn is_same_unit(a: &str, b: &str) -> bool {
    let plain = |unit: &str| {
        let unit = unit.to_lowercase().replace([' ', '^', '(', ')'], "").replace("**", "");
        let unit = unit.replace('²', "2").replace('³', "3").replace(['µ', 'μ'], "u");
        unit.replace("°c", "degc").replace('°', "deg")
    };
    plain(a) == plain(b)
}

//! Finding the header, below any title, and the delimiter with it.

use wai_schema::{Event, EventId, Schema};

use super::columns::Column;
use super::dialect::Dialect;
use super::split::Splitter;
use crate::error::{Problem, TraceError, quoted};
use crate::names::{fold, is_misspelling};
use crate::text::{Input, TimeUnit};

pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";
const MAX_TITLE_LINES: u64 = 100;
pub(super) const MAX_COLUMNS: usize = 1 << 16;

/// Whose fields the columns are that name no event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sole {
    /// The rule file's only event, if it has just one.
    Declared,
    /// The one that the file is named after, among several files.
    Named(EventId),
    /// Such a file is among several, and is named after none.
    Nobody,
}

#[derive(Clone)]
pub(crate) struct Header {
    pub names: Vec<String>,
    pub delimiter: u8,
    pub line: u64,
    pub time: usize,
    pub unit: TimeUnit,
    pub event: Option<usize>,
    pub sole: Sole,
    pub dialect: Option<Dialect>,
    /// The header and any row of units as the file has them.
    pub written: Vec<Vec<String>>,
}

impl Header {
    /// Consumes the input up to the first row of data.
    ///
    /// The header is the first line with a time column and a declared name. Failing that it is the
    /// first with a time column, so that the error can say what that one lacks.
    pub fn read(input: &mut Input, schema: &Schema) -> Result<Header, TraceError> {
        let mut splitters = DELIMITERS.map(|delimiter| (delimiter, Splitter::new(delimiter)));
        let (mut at, mut fallback) = (0, None);
        let mut widest = (input.line, Vec::new());
        for line in input.line..=input.line + MAX_TITLE_LINES {
            if at == input.lines().len() && !input.extend()? {
                break;
            }
            let rest = &input.lines()[at..];
            let text = &rest[..memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1)];
            at += text.len();
            for (delimiter, splitter) in &mut splitters {
                if memchr::memchr_iter(*delimiter, text).count() >= MAX_COLUMNS {
                    let cause = format!("there are more than {MAX_COLUMNS} columns");
                    return Err(Problem::new(cause).on_line(input.name(), line));
                }
                let Some(row) = splitter.split(text).map(|_| splitter.row()) else { continue };
                let names = row.texts();
                let dialect = Dialect::of(&names);
                let header = match Header::new(names, dialect, *delimiter, line) {
                    Ok(header) => header,
                    Err(names) => {
                        if names.len() > widest.1.len() {
                            widest = (line, names);
                        }
                        continue;
                    }
                };
                if dialect.is_some() || header.has_declared_name(schema) {
                    return Ok(header.consume(input, at));
                }
                fallback.get_or_insert((header, at));
            }
        }
        match fallback {
            Some((header, end)) => Ok(header.consume(input, end)),
            None => Err(no_time_column(&widest.1, input.lines()).on_line(input.name(), widest.0)),
        }
    }

    /// The names of a table's columns, read as if they were the first line of a file.
    pub fn of_table(names: Vec<String>) -> Result<Header, Problem> {
        Header::new(names, None, DELIMITERS[0], 1).map_err(|names| no_time_column(&names, b""))
    }

    /// Gives the names back if none is the time.
    fn new(
        names: Vec<String>,
        dialect: Option<(Dialect, usize)>,
        delimiter: u8,
        line: u64,
    ) -> Result<Header, Vec<String>> {
        let time =
            dialect.map(|(_, time)| (time, TimeUnit::ros())).or_else(|| TimeUnit::find(&names));
        let Some((time, mut unit)) = time else { return Err(names) };
        let dialect = dialect.map(|(dialect, _)| dialect);
        if dialect == Some(Dialect::Plot) {
            unit = TimeUnit::seconds();
        }
        let event = names.iter().position(|name| fold(name) == "event" && dialect.is_none());
        let (sole, written) = (Sole::Declared, vec![names.clone()]);
        Ok(Header { names, delimiter, line, time, unit, event, sole, dialect, written })
    }

    /// Whether its rows could all be records of this event.
    pub fn has_bare_field(&self, event: &Event) -> bool {
        let is_field = |name: &String| {
            Column::new(name).find(event, true, true).is_some_and(|it| !it.names_event)
        };
        self.event.is_none() && (event.fields.is_empty() || self.names.iter().any(is_field))
    }

    fn consume(self, input: &mut Input, end: usize) -> Header {
        input.consume(end, self.line + 1 - input.line);
        self
    }

    fn has_declared_name(&self, schema: &Schema) -> bool {
        let is_declared = |name: &String| {
            let column = Column::new(name);
            schema.events.iter().any(|event| column.find(event, true, true).is_some())
        };
        let is_time_enough =
            || self.names.len() == 1 && schema.events.iter().all(|event| event.fields.is_empty());
        self.event.is_some() || is_time_enough() || self.names.iter().any(is_declared)
    }
}

fn no_time_column(names: &[String], text: &[u8]) -> Problem {
    if text.contains(&0) {
        return Problem::new("this is not a trace")
            .hint("traces are JSON, CSV, MCAP, rosbag2, ROS 1 bags or ULog");
    }
    if text.trim_ascii_start().starts_with(b"[") {
        return Problem::new("this is a JSON array, but not one of records")
            .hint("make each element an object with a `time`");
    }
    if names.first().is_some_and(|name| name.parse::<f64>().is_ok()) {
        return Problem::new("the file has no header, and so no `time` column").hint(
            "add one; or if `ros2 topic echo --csv` wrote it, declare the event with the topic's type",
        );
    }
    if names.first().is_some_and(|name| name.starts_with('{')) {
        return Problem::new("text comes before this first JSON record")
            .hint("JSON Lines has no titles or comments");
    }
    let is_near = |name: &&String| is_misspelling(name, "time") || fold(name).contains("time");
    let near = names.iter().find(is_near).map(|name| format!(", only {}", quoted(name)));
    Problem::new(format!("the header has no `time` column{}", near.unwrap_or_default()))
        .hint(TimeUnit::HINT)
}

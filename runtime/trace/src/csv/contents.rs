//! The events of a CSV trace, and their fields.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use wai_msg::{MAX_DEPTH, MAX_FIELDS};
use wai_schema::Schema;

use super::columns::Column;
use super::header::Header;
use super::open::make_plain;
use super::split::{Row, Splitter};
use crate::contents::{Arrivals, Guess, Guesser, Layout, Listing};
use crate::error::{Problem, TraceError};
use crate::json::Tape;
use crate::names::fold;
use crate::open::Opening;
use crate::text::{Clock, Input, is_mark};

/// Names that begin a message's fields far more often than they name an event.
const FIELD_WORDS: [&str; 4] = ["linear", "angular", "header", "twist"];
/// The most parts of a column's name that are taken for its topic.
const MAX_TOPIC_PARTS: usize = 4;

/// What one column has held.
#[derive(Default)]
struct Cells {
    guess: Guess,
    filled: u64,
    /// Whether it has held a number other than 0 or 1, so that it is no event's marker.
    has_amounts: bool,
}

/// The rows of one event in a long file, or all the rows of any other.
#[derive(Default)]
struct Rows {
    name: String,
    arrivals: Arrivals,
    columns: BTreeMap<usize, Cells>,
}

/// The rows that fill any column whose name starts in one way, which may be an event's name.
#[derive(Default)]
struct Prefix {
    arrivals: Arrivals,
    latest_row: u64,
    columns: Vec<usize>,
}

struct Lister<'h> {
    header: &'h Header,
    columns: Vec<Column<'h>>,
    /// Whether all rows are known to be of one topic, whatever the columns are called.
    is_one_topic: bool,
    /// The names that two columns have, or that one has and another starts with.
    clashes: FxHashSet<Vec<String>>,
    /// By the event's folded name.
    events: FxHashMap<String, Rows>,
    prefixes: Vec<Prefix>,
    /// For each column, its prefixes from the shortest on.
    prefixes_of: Vec<Vec<usize>>,
    rows: u64,
    cells: usize,
    clock: Clock,
    guesser: Guesser,
    tape: Tape,
}

pub(crate) fn list(
    mut input: Input,
    opening: &mut Opening,
    listing: &mut Listing,
) -> Result<(), TraceError> {
    let header = Header::read(&mut input, &Schema::default())?;
    let (mut input, header) = make_plain(input, header, &Schema::default(), opening)?;
    let mut lister = Lister::new(&header, opening.is_from_ulog);
    let ending = lister.read(&mut input);
    lister.finish(listing).map_err(|problem| problem.on_line(input.name(), header.line))?;
    ending
}

impl<'h> Lister<'h> {
    fn new(header: &'h Header, is_one_topic: bool) -> Lister<'h> {
        let columns: Vec<Column> = header.names.iter().map(|name| Column::new(name)).collect();
        let (mut prefixes, mut known) = (Vec::<Prefix>::new(), FxHashMap::default());
        let mut prefixes_of = vec![Vec::new(); columns.len()];
        for (index, column) in columns.iter().enumerate().filter(|_| header.event.is_none()) {
            for len in 1..=column.segments.len().min(MAX_TOPIC_PARTS) {
                let parts = folded_name(&column.segments[..len]);
                let place = *known.entry(parts).or_insert(prefixes.len());
                prefixes.resize_with(prefixes.len().max(place + 1), Prefix::default);
                prefixes[place].columns.push(index);
                prefixes_of[index].push(place);
            }
        }
        let (events, guesser, tape) = Default::default();
        let clock = Clock::START;
        Lister {
            header,
            is_one_topic,
            clashes: clashes(&columns),
            columns,
            events,
            prefixes,
            prefixes_of,
            rows: 0,
            cells: 0,
            clock,
            guesser,
            tape,
        }
    }

    fn read(&mut self, input: &mut Input) -> Result<(), TraceError> {
        let mut splitter = Splitter::new(self.header.delimiter);
        while !input.lines().is_empty() || input.extend()? {
            let mut split = splitter.split(input.lines());
            while split.is_none() && input.extend()? {
                split = splitter.resume(input.lines());
            }
            let is_last = input.ends_abruptly_at(split.unwrap_or(input.lines().len()));
            let cut = || Problem::cut_short("its last row stops midway");
            let added = match split {
                None => Err(Problem::new("a quote is opened and never closed")),
                Some(_) if is_last && self.is_partial(splitter.row()) => Err(cut()),
                Some(_) => self.add(splitter.row()),
            };
            added.map_err(|problem| input.locate(if is_last { cut() } else { problem }))?;
            let len = split.unwrap_or(0);
            input.consume(len, memchr::memchr_iter(b'\n', &input.lines()[..len]).count() as u64);
        }
        Ok(())
    }

    /// Whether a last row with no line feed stops before its end.
    fn is_partial(&self, row: Row) -> bool {
        let is_short = self.header.names.iter().skip(row.len()).any(|name| !name.is_empty());
        !self.header.is_filler(row)
            && (is_short && self.header.event.is_none()
                || super::rows::is_unfinished(row.text(row.len() - 1)))
    }

    fn add(&mut self, row: Row) -> Result<(), Problem> {
        let header = self.header;
        if header.is_filler(row) {
            return Ok(());
        }
        let text = |column| if column < row.len() { row.text(column) } else { &[][..] };
        let time = header.unit.parse(text(header.time))?;
        self.clock.advance(time).map_err(|problem| *problem)?;
        self.rows += 1;
        let name = String::from_utf8_lossy(header.event.map_or(&[][..], text));
        let rows = self.events.entry(fold(name.strip_prefix('/').unwrap_or(&name))).or_default();
        if rows.arrivals.count == 0 {
            (rows.name, self.cells) = (name.into_owned(), self.cells + 1);
        }
        rows.arrivals.add(time);
        for column in 0..row.len().min(header.names.len()) {
            let cell = row.text(column);
            if cell.is_empty() || column == header.time || Some(column) == header.event {
                continue;
            }
            let cells = rows.columns.entry(column).or_default();
            self.cells += usize::from(cells.filled == 0);
            cells.filled += 1;
            let guess = guess_cell(cell, header.delimiter);
            let is_number = matches!(guess, Some(Guess::Number | Guess::List(_)) | None);
            cells.has_amounts |= is_number && !matches!(cell, b"0" | b"1");
            match guess {
                Some(guess) => cells.guess.widen(guess),
                None if self.tape.parse(cell).is_ok() => {
                    self.guesser.value(&mut cells.guess, (cell, &self.tape), 0, 0)?
                }
                None => cells.guess.widen(Guess::Text),
            }
            let is_present = self.columns[column].segments.len() > 1 || is_mark(cell);
            for &place in self.prefixes_of[column].iter().filter(|_| is_present) {
                let prefix = &mut self.prefixes[place];
                if std::mem::replace(&mut prefix.latest_row, self.rows) != self.rows {
                    prefix.arrivals.add(time);
                }
            }
        }
        if self.cells > 2 * MAX_FIELDS {
            return Err(Problem::new(format!("there are more than {MAX_FIELDS} events or fields")));
        }
        Ok(())
    }

    fn finish(mut self, listing: &mut Listing) -> Result<(), Problem> {
        let mut events = Vec::from_iter(std::mem::take(&mut self.events).into_values());
        // Among named events, a row with only a time is none.
        if events.len() > 1 {
            events.retain(|rows| !rows.name.is_empty() || !rows.columns.is_empty());
        }
        for rows in events {
            let parts = if self.is_wide(&rows) { self.by_prefix(rows) } else { vec![rows] };
            for Rows { name, arrivals, columns } in parts {
                let mut record = Guess::Nothing;
                for (column, cells) in columns {
                    self.insert(&mut record, &name, column, cells.guess)?;
                }
                let place = listing.add(&name, "", Layout::Guessed(record.into_fields()))?;
                listing.topics[place].arrivals = arrivals;
            }
        }
        Ok(())
    }

    /// Whether the columns are named after events, and not just after the fields of one.
    fn is_wide(&self, rows: &Rows) -> bool {
        let names_field = |column: usize| {
            let segments = &self.columns[column].segments;
            segments.get(1).is_some_and(|it| !is_index(it.0))
                && !FIELD_WORDS.contains(&segments[0].1.as_str())
        };
        let is_marker = |column: usize, cells: &Cells| {
            self.columns[column].segments.len() == 1
                && !cells.has_amounts
                && cells.filled < rows.arrivals.count
        };
        self.header.event.is_none()
            && !self.is_one_topic
            && rows.columns.keys().any(|&column| names_field(column))
            && rows.columns.iter().all(|(&at, cells)| {
                names_field(at) || is_marker(at, cells) || self.prefixes_of[at].is_empty()
            })
    }

    /// In `/left/odom.speed` the topic ends at the dot. In `/left/odom/speed` it is the shortest
    /// start of the name whose columns are all filled in the same rows.
    fn by_prefix(&self, rows: Rows) -> Vec<Rows> {
        let is_uniform = Vec::from_iter(self.prefixes.iter().map(|prefix| {
            let mut filled = prefix.columns.iter().filter_map(|column| rows.columns.get(column));
            filled.all(|cells| cells.filled == prefix.arrivals.count)
        }));
        let mut events = BTreeMap::<usize, Rows>::new();
        for (column, cells) in rows.columns {
            let (name, segments) = (&self.header.names[column], &self.columns[column].segments);
            let prefixes = &self.prefixes_of[column];
            let prefixes = &prefixes[..prefixes.len().min(segments.len().max(2) - 1)];
            let depth = match name.split_once('.') {
                Some((topic, _)) => topic.split('/').filter(|part| !part.is_empty()).count(),
                None => prefixes.iter().position(|&place| is_uniform[place]).unwrap_or(0) + 1,
            };
            let depth = depth.max(1).min(prefixes.len());
            let Some(&place) = prefixes[..depth].last() else { continue };
            let event = events.entry(place).or_insert_with(|| {
                let parts = Vec::from_iter(segments[..depth].iter().map(|it| it.0));
                let slash = if name.starts_with('/') { "/" } else { "" };
                let (name, arrivals) =
                    (slash.to_owned() + &parts.join("/"), self.prefixes[place].arrivals);
                Rows { name, arrivals, columns: BTreeMap::new() }
            });
            event.columns.extend((segments.len() > depth).then_some((column, cells)));
        }
        events.into_values().collect()
    }

    /// Puts a column into its event's record, under the rest of its name.
    fn insert(
        &mut self,
        record: &mut Guess,
        event: &str,
        column: usize,
        guess: Guess,
    ) -> Result<(), Problem> {
        let Column { segments, unit } = &self.columns[column];
        let own = Column::new(event).segments;
        let is_prefixed =
            segments.len() > own.len() && own.iter().zip(segments).all(|(a, b)| a.1 == b.1);
        let path = &segments[if is_prefixed { own.len() } else { 0 }..];
        let (mut target, mut is_element) = (record, false);
        for (depth, (text, folded)) in path.iter().enumerate().take(MAX_DEPTH) {
            let inner = if depth > 0 && is_index(text) {
                is_element = true;
                target.element()
            } else {
                self.guesser.field(target, folded)?
            };
            let Some(inner) = inner else { return Ok(()) };
            target = inner;
            let so_far = &segments[..segments.len() - path.len() + depth + 1];
            if self.clashes.contains(&folded_name(so_far)) {
                *target = Guess::Mixed;
                return Ok(());
            }
        }
        match target {
            _ if path.is_empty() => {}
            Guess::InUnit(known, _) if is_element => known.widen(guess),
            Guess::Nothing if path.len() <= MAX_DEPTH => {
                *target = Guess::InUnit(Box::new(guess), unit.unwrap_or_default().to_owned())
            }
            // Two columns have one name.
            _ => *target = Guess::Mixed,
        }
        Ok(())
    }
}

fn folded_name(segments: &[(&str, String)]) -> Vec<String> {
    segments.iter().map(|segment| segment.1.clone()).collect()
}

/// A field takes every column that fits its name, whichever event fills it.
fn clashes(columns: &[Column]) -> FxHashSet<Vec<String>> {
    let mut names = Vec::from_iter(columns.iter().map(|column| folded_name(&column.segments)));
    names.sort();
    names
        .windows(2)
        .filter(|pair| pair[1].starts_with(&pair[0]))
        .map(|pair| pair[0].clone())
        .collect()
}

fn is_index(segment: &str) -> bool {
    segment.bytes().all(|byte| byte.is_ascii_digit())
}

/// `None` for what may be JSON.
fn guess_cell(cell: &[u8], delimiter: u8) -> Option<Guess> {
    let word = |text: &[u8]| match Guess::of_word(text) {
        Guess::Text => {
            let text = String::from_utf8_lossy(text).replace('\u{2212}', "-");
            let text = if delimiter == b',' { text } else { text.replacen(',', ".", 1) };
            Guess::of_word(text.as_bytes())
        }
        guess => guess,
    };
    let (inner, has_brackets) = match cell {
        [b'{', ..] => return None,
        [b'[', inner @ ..] if inner.iter().any(|byte| b"\"[{".contains(byte)) => return None,
        [b'[', inner @ .., b']'] | [b'(', inner @ .., b')'] => (inner, true),
        _ => match word(cell) {
            Guess::Text => (cell, false),
            guess => return Some(guess),
        },
    };
    let mut element = Guess::Nothing;
    for item in inner.split(|byte| b";|, ".contains(byte)) {
        element.widen(Guess::of_word(item));
    }
    let is_list = has_brackets || matches!(element, Guess::Number);
    Some(if is_list { Guess::List(Box::new(element)) } else { Guess::Text })
}

//! Which files make up a recording, and which event each holds.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use wai_schema::{Batch, EventId, NANOS_PER_SECOND, Schema};

use super::reader::Merged;
use crate::bag::{is_part_name, unpacked};
use crate::contents::Listing;
use crate::csv::Sole;
use crate::error::{Problem, TraceError, quoted};
use crate::open::{self, Opening};
use crate::search::find_recordings;
use crate::trace::{Options, Trace};

const MAX_HEADER_BYTES: u64 = 1 << 20;
/// A topic that ends more than this after the others is on another clock.
const MAX_LEAP: i64 = 24 * 3600 * NANOS_PER_SECOND;

struct Files {
    paths: Vec<PathBuf>,
    /// Each name with no ending, in the form that [`key`] gives. That of a CSV file only.
    stems: Vec<Option<String>>,
    is_from_ulog: bool,
}

/// In lower case, with `_` between its words and before the first.
fn key(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| format!("_{}", word.to_lowercase())).collect()
}

fn stem(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let (stem, ending) = unpacked(&name).rsplit_once('.')?;
    ["csv", "tsv", "txt"].contains(&ending).then(|| key(stem))
}

/// The files that `ulog2csv` has written into a folder, if that holds no bag.
pub(crate) fn ulog_export(folder: &Path) -> Option<Vec<PathBuf>> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).collect();
    let has_bag = paths.iter().any(|path| is_part_name(&path.to_string_lossy()));
    paths.retain(|path| instance(path).is_some());
    paths.sort();
    Some(paths).filter(|paths| !has_bag && is_from_ulog(paths))
}

/// The 0 of `flight_battery_status_0.csv`.
fn instance(path: &Path) -> Option<u8> {
    let name = path.file_name()?.to_str().filter(|name| !name.starts_with('.'))?;
    let (log_and_topic, number) = name.strip_suffix(".csv")?.rsplit_once('_')?;
    number.parse().ok().filter(|_| log_and_topic.contains('_'))
}

/// They are named so, each starts with `timestamp`, and they are not many runs of one thing.
fn is_from_ulog(paths: &[PathBuf]) -> bool {
    let fields = |path: &PathBuf| {
        let mut line = String::new();
        BufReader::new(File::open(path).ok()?.take(MAX_HEADER_BYTES)).read_line(&mut line).ok()?;
        let mut names =
            line.split([',', ';', '\t']).map(|name| name.trim().trim_matches(['"', '\u{feff}']));
        let is_stamp = |name: &&str| name.starts_with("timestamp");
        names.next().filter(is_stamp).and(instance(path))?;
        Some(Vec::from_iter(names.filter(|name| !is_stamp(name)).map(str::to_owned)))
    };
    let Some(headers) = paths.iter().map(fields).collect::<Option<Vec<_>>>() else { return false };
    let first_word = |path: &PathBuf| stem(path)?.split('_').nth(1).map(str::to_owned);
    paths.iter().all(|path| first_word(path) == first_word(&paths[0]))
        && headers.iter().any(|names| names.iter().all(|name| !headers[0].contains(name)))
        && paths.len() > 1
}

impl Files {
    /// A folder stands for the recordings in it.
    fn new(given: &[PathBuf]) -> Files {
        let expand =
            |path: &PathBuf| ulog_export(path).unwrap_or_else(|| find_recordings(path).recordings);
        let mut paths: Vec<PathBuf> = given.iter().flat_map(expand).collect();
        let mut seen = std::collections::HashSet::new();
        paths.retain(|path| seen.insert(fs::canonicalize(path).unwrap_or(path.clone())));
        let is_from_ulog = is_from_ulog(&paths);
        Files { stems: paths.iter().map(|path| stem(path)).collect(), paths, is_from_ulog }
    }

    /// The file whose name ends in the topic, with or without `ulog2csv`'s `_0`. What comes before
    /// must begin every name, unless only one file ends so.
    fn named_after(&self, topic: &str) -> Result<Option<usize>, Problem> {
        let endings = [key(topic), key(topic) + "_0"];
        let prefix = |index: usize| {
            let stem = self.stems[index].as_ref()?;
            Some((index, endings.iter().rev().find_map(|ending| stem.strip_suffix(ending))?))
        };
        let found: Vec<_> = (0..self.paths.len()).filter_map(prefix).collect();
        let is_common = |prefix: &str| {
            self.stems
                .iter()
                .flatten()
                .all(|stem| stem.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('_')))
        };
        let common: Vec<_> = found.iter().copied().filter(|it| is_common(it.1)).collect();
        match if common.is_empty() { &found[..] } else { &common[..] } {
            [] => Ok(None),
            [(only, _)] => Ok(Some(*only).filter(|_| !self.is_from_ulog || !common.is_empty())),
            [(a, _), (b, _), ..] => {
                let [a, b] =
                    [a, b].map(|&at| quoted(self.paths[at].as_os_str().as_encoded_bytes()));
                Err(Problem::new(format!("both {a} and {b} are named after {}", quoted(topic)))
                    .hint("give the files of one recording, with `--merge`"))
            }
        }
    }

    fn opening<'o>(&self, options: &'o Options, sole: Sole) -> Opening<'o> {
        Opening { sole, is_from_ulog: self.is_from_ulog, ..Opening::new(options) }
    }

    /// What each name has after the words that begin them all.
    fn topic(&self, index: usize) -> String {
        let Some(stem) = &self.stems[index] else { return String::new() };
        let stem = stem.strip_suffix("_0").filter(|_| self.is_from_ulog).unwrap_or(stem);
        let is_common =
            |&at: &usize| self.stems.iter().flatten().all(|it| it.starts_with(&stem[..=at]));
        let start = stem.rmatch_indices('_').map(|it| it.0).find(is_common);
        start.map_or(stem, |at| &stem[at + 1..]).to_owned()
    }
}

pub(crate) fn open(
    name: &Path,
    given: &[PathBuf],
    schema: &Schema,
    options: &Options,
) -> Result<Trace, TraceError> {
    let files = Files::new(given);
    let mut events = vec![Vec::<EventId>::new(); files.paths.len()];
    for id in schema.ids() {
        let by_topic = files.named_after(&options.topic(&schema[id]));
        let found = by_topic.and_then(|it| {
            it.map_or_else(|| files.named_after(&schema[id].name), |it| Ok(Some(it)))
        });
        if let Some(index) = found.map_err(|problem| problem.in_file(name))? {
            events[index].push(id);
        }
    }
    let unnamed = if events.iter().all(Vec::is_empty) && !files.is_from_ulog {
        Sole::Declared
    } else {
        Sole::Nobody
    };
    let (mut parts, mut ends) = (Vec::new(), Vec::new());
    for (path, events) in files.paths.iter().zip(events) {
        if events.is_empty() && files.is_from_ulog {
            ends.extend(last_stamp(path, &mut files.opening(options, Sole::Nobody)));
            continue;
        }
        let soles =
            events.iter().map(|&id| Sole::Named(id)).chain(events.is_empty().then_some(unnamed));
        for sole in soles {
            parts.push((path.clone(), open::one(path, schema, &mut files.opening(options, sole))?));
        }
    }
    if parts.is_empty() {
        let cause = "no file is named after the topic of an event";
        let hint = format!("the first holds {}", quoted(files.topic(0)));
        return Err(Problem::new(cause).hint(hint).in_file(name));
    }
    ends.sort();
    let end = ends.iter().copied().take_while(|end| end - ends[ends.len() / 2] < MAX_LEAP).last();
    Ok(Trace::new(Box::new(Merged::new(parts, end, schema)), Vec::new()))
}

/// Of a topic that no event reads. It moves the clock, but a flaw in it spoils no verdict.
fn last_stamp(path: &Path, opening: &mut Opening) -> Option<i64> {
    let (schema, mut batch, mut last) = (Schema::default(), Batch::new(), None);
    let mut trace = open::one(path, &schema, opening).ok()?;
    while trace.fill(&mut batch) == Ok(true) {
        last = batch.records(&schema).last().map(|record| record.0);
    }
    last
}

/// The rows that name no event are listed under their file's topic.
pub(crate) fn contents(
    given: &[PathBuf],
    options: &Options,
    listing: &mut Listing,
) -> Result<(), TraceError> {
    let files = Files::new(given);
    for (index, path) in files.paths.iter().enumerate() {
        let mut own = Listing::default();
        let ending = open::list_one(path, &mut files.opening(options, Sole::Declared), &mut own);
        for mut topic in own.topics {
            if topic.name.is_empty() {
                topic.name = files.topic(index);
            }
            match listing
                .topics
                .iter_mut()
                .find(|it| (&it.name, &it.type_name) == (&topic.name, &topic.type_name))
            {
                Some(known) => known.arrivals.absorb(&topic.arrivals),
                None => listing.topics.push(topic),
            }
        }
        own.notes.retain(|note| !listing.notes.contains(note));
        listing.notes.extend(own.notes);
        ending?;
    }
    Ok(())
}

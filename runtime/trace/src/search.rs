//! Finding the recordings in a folder.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::bag::{Numbered, is_part_name, listed_files, unpacked};
use crate::merge::ulog_export;
use crate::trace::Note;

/// Of the files that are each a recording.
const ENDINGS: [&str; 6] = [".ulg", ".ulog", ".csv", ".tsv", ".jsonl", ".ndjson"];
/// What wai reads and writes beside recordings, which is not worth a note.
const OWN_ENDINGS: [&str; 3] = [".wai", ".html", ".xml"];

/// The recordings that a path stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Found {
    /// At least one, in the order of their names.
    pub recordings: Vec<PathBuf>,
    pub notes: Vec<Note>,
    /// The files beside them that are not named like recordings.
    pub passed_over: Vec<PathBuf>,
}

/// Whether a file in a folder would be taken for a recording, or for a part of one.
pub fn is_recording_name(name: &str) -> bool {
    let lower = name.to_lowercase();
    is_part_name(&lower) || ENDINGS.iter().any(|ending| unpacked(&lower).ends_with(ending))
}

/// Searches a folder and all below it, unless it is a rosbag2. Any other path stands for itself, as
/// does a folder with no recording, so that opening it says what is wrong.
pub fn find_recordings(path: &Path) -> Found {
    let mut search = Search::default();
    if path != "-" && path.is_dir() {
        search.visit(path);
    }
    let Search { mut found, passed_over, .. } = search;
    if found.recordings.is_empty() || found.recordings == [path] {
        found.recordings = vec![path.to_owned()];
    } else if let Some(first) = passed_over.first() {
        let others = match passed_over.len() - 1 {
            0 => String::new(),
            others => format!(", nor {others} more"),
        };
        found.notes.push(Note {
            message: format!("{} is not named like a recording{others}", first.display()),
            hint: Some("to replay such a file, name it on its own".to_owned()),
        });
        found.passed_over = passed_over;
    }
    found
}

#[derive(Default)]
struct Search {
    found: Found,
    passed_over: Vec<PathBuf>,
    /// So that a link to a folder, such as `latest`, neither loops nor counts it twice.
    visited: HashSet<PathBuf>,
}

impl Search {
    fn visit(&mut self, folder: &Path) {
        let place = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
        if !self.visited.insert(place.clone()) {
            return;
        }
        let metadata = folder.join("metadata.yaml");
        let entries = fs::read_dir(folder).and_then(|entries| {
            entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, std::io::Error>>()
        });
        let Some(mut paths) = entries.ok().filter(|_| listed_files(&metadata).is_empty()) else {
            return self.found.recordings.push(folder.to_owned());
        };
        paths.retain(|path| !name(path).starts_with('.') && *path != metadata);
        paths.sort_by_cached_key(|path| order(&name(path)));

        let files = paths.iter().filter(|path| !path.is_dir()).map(|path| name(path));
        let parts: Vec<_> = files.filter(|name| is_part_name(name)).collect();
        let (is_split, before) = (is_split(&parts, &name(&place)), self.found.recordings.len());
        if is_split {
            self.found.recordings.push(folder.to_owned());
            self.found.notes.extend(doubt(folder, &parts, &name(&place)));
        }
        if let Some(export) = ulog_export(folder) {
            self.found.recordings.push(folder.to_owned());
            paths.retain(|path| export.binary_search(path).is_err());
        }
        for path in paths {
            let name = name(&path);
            if path.is_dir() {
                self.visit(&path);
            } else if is_recording_name(&name) {
                self.found.recordings.extend((!is_split || !is_part_name(&name)).then_some(path));
            } else if !OWN_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
                self.passed_over.push(path);
            }
        }
        match &mut self.found.recordings[before..] {
            [only] if !parts.is_empty() => *only = folder.to_owned(),
            [] if metadata.exists() => self.found.recordings.push(folder.to_owned()),
            _ => {}
        }
    }
}

/// Whether they are the files of one rosbag2 that has no `metadata.yaml`. Its recorder names them
/// after the folder and numbers them from 0, but the folder may have been renamed since.
fn is_split(parts: &[String], folder: &str) -> bool {
    let [first, _, ..] = parts else { return false };
    let Numbered { series, counter, is_dated } = Numbered::new(first);
    parts.iter().all(|name| unpacked(name) == unpacked(first))
        || parts.iter().all(|name| Numbered::new(name).counter.is_some())
            && Numbered::is_one_series(parts)
            && (counter == Some(0) || series == folder || is_dated)
}

/// `robot_0.mcap` and `robot_1.mcap` may as well be two robots.
fn doubt(folder: &Path, parts: &[String], folder_name: &str) -> Option<Note> {
    let (first, last) = (Numbered::new(parts.first()?), Numbered::new(parts.last()?));
    (first.series != folder_name && first.counter != last.counter && !first.is_dated).then(|| {
        Note {
            message: format!(
                "the numbered files in {} are read as one recording",
                folder.display()
            ),
            hint: Some("if each is a recording, name the files and not the folder".to_owned()),
        }
    })
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `run_2` comes before `run_10`.
fn order(name: &str) -> (String, Option<u64>, String) {
    let Numbered { series, counter, .. } = Numbered::new(name);
    (series.to_owned(), counter, name.to_owned())
}

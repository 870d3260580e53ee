//! The files of a rosbag2 folder.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use yaml_rust2::parser::{Event, Parser};

use super::part::PartFile;
use super::series::{Numbered, is_part_name, unpacked};
use crate::error::{Problem, TraceError, quoted};
use crate::trace::Note;

const MAX_METADATA_BYTES: u64 = 64 << 20;

/// The files in their order. A recorder that crashed leaves no `metadata.yaml`, or an old one, so
/// files that it does not list follow those that it does, in the order of their counters.
pub(crate) fn list_folder(folder: &Path) -> Result<(Vec<PartFile>, Option<Note>), TraceError> {
    let failed = |error: io::Error| Problem::from(error).in_file(folder);
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).map_err(failed)? {
        let name = entry.map_err(failed)?.file_name().to_string_lossy().into_owned();
        if is_part_name(&name) && !name.starts_with('.') {
            names.push(name);
        }
    }
    let listed = listed_files(&folder.join("metadata.yaml"));
    let places: FxHashMap<&str, usize> =
        listed.iter().map(|name| unpacked(name)).zip(0..).collect();
    let series: FxHashSet<&str> = listed.iter().map(|name| Numbered::new(name).series).collect();
    let is_in_series = |name: &String| series.contains(Numbered::new(name).series);
    if names.iter().any(is_in_series) {
        names.retain(is_in_series);
        let present: FxHashSet<String> =
            names.iter().map(|name| unpacked(name).to_owned()).collect();
        names.extend(listed.iter().filter(|name| !present.contains(unpacked(name))).cloned());
    } else if names.len() < listed.len() || names.is_empty() {
        let cause = match listed.first() {
            Some(name) => {
                format!("`metadata.yaml` lists {}, which is missing", quoted(name))
            }
            None => "the folder holds no `.mcap`, `.db3` or `.bag` file".to_owned(),
        };
        return Err(Problem::new(cause)
            .hint("give a rosbag2 folder or a trace file")
            .in_file(folder));
    } else if !Numbered::is_one_series(&names) {
        return Err(Problem::new("the folder holds several recordings")
            .hint("give one of its files")
            .in_file(folder));
    }
    // Where a file is there both plain and compressed, the compressed one may be half written.
    names.sort_by_cached_key(|name| {
        let place = places.get(unpacked(name)).copied().unwrap_or(usize::MAX);
        (place, Numbered::new(name).counter, name.clone())
    });
    names.dedup_by(|later, earlier| unpacked(later) == unpacked(earlier));
    // An MCAP file shows for itself whether it is whole, but a database need not.
    let is_database = names.iter().any(|name| unpacked(name).ends_with(".db3"));
    let note = (listed.is_empty() && is_database).then(|| Note {
        message: "the folder has no readable `metadata.yaml`".to_owned(),
        hint: Some("if its recorder crashed, the last messages may be missing".to_owned()),
    });
    Ok((names.iter().map(|name| PartFile::on_disk(&folder.join(name))).collect(), note))
}

/// Reads events rather than a document, so that aliases are never expanded.
pub(crate) fn listed_files(metadata: &Path) -> Vec<String> {
    let mut text = String::new();
    if File::open(metadata)
        .and_then(|file| file.take(MAX_METADATA_BYTES).read_to_string(&mut text))
        .is_err()
    {
        return Vec::new();
    }
    let mut parser = Parser::new_from_str(&text);
    let events = std::iter::from_fn(|| parser.next_token().ok().map(|(event, _)| event));
    let file_name = |event| match event {
        Event::Scalar(path, ..) => {
            Some(PathBuf::from(path).file_name()?.to_string_lossy().into_owned())
        }
        _ => None,
    };
    events
        .take_while(|event| *event != Event::StreamEnd)
        .skip_while(
            |event| !matches!(event, Event::Scalar(key, ..) if key == "relative_file_paths"),
        )
        .skip(2)
        .map_while(file_name)
        .collect()
}

//! Telling formats apart by their first bytes.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use wai_schema::Schema;

use crate::bag::{self, Bag, PartFile};
use crate::contents::Listing;
use crate::csv::{self, Sole};
use crate::error::{Problem, TraceError};
use crate::json::{self, JsonReader};
use crate::merge;
use crate::text::{self, BareStamps, Input, Meter, TimeUnit};
use crate::trace::{Note, Options, Reader, Trace};

pub(crate) const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// Formats that are likely to be tried, and what to do about each.
const FOREIGN: [(&[u8], &str, &str); 5] = [
    (b"#ROSRECO", "a ROS 1 bag of format 1.2", "convert it with `rosbag fix`"),
    (b"\x1f\x8b", "gzip data", "pipe it through `gzip -dc` and give `-` as the trace"),
    (b"PK\x03\x04", "a zip archive or a workbook", "unpack it, or save the sheet as CSV"),
    (b"PAR1", "a Parquet file", "export it as CSV"),
    (b"rosbag2_", "the metadata of a rosbag2", "give the folder that holds it"),
];

type Stream = Box<dyn Read>;
type Opened = Result<Trace, TraceError>;

/// What the opening of one file is told, and what it has to say.
pub(crate) struct Opening<'o> {
    pub options: &'o Options,
    pub sole: Sole,
    /// Whether it is one of the files that `ulog2csv` has made of a log.
    pub is_from_ulog: bool,
    pub notes: Vec<Note>,
}

impl Opening<'_> {
    pub fn new(options: &Options) -> Opening<'_> {
        Opening { options, sole: Sole::Declared, is_from_ulog: false, notes: Vec::new() }
    }

    /// The unit of a text's time `column`, which names none. `stamp` finds the stamp in a line.
    pub fn settle_unit(
        &mut self,
        mut stamps: BareStamps,
        input: &mut Input,
        column: &str,
        stamp: impl FnMut(&[u8]) -> Option<Vec<u8>>,
    ) -> Result<TimeUnit, Problem> {
        if let Some(unit) = self.options.stated_unit() {
            return Ok(unit);
        }
        stamps.is_from_ulog = self.is_from_ulog;
        stamps.look_ahead(input, column, stamp);
        let (unit, note) = stamps.settle(column, self.options)?;
        self.notes.extend(note);
        Ok(unit)
    }
}

/// A recording whose format is known, and which has not been read yet.
enum Format {
    Bag(Vec<PartFile>, Option<Note>),
    Json(Input),
    Csv(Input),
}

/// The files of a recording that has several.
fn merged_files(path: &Path, options: &Options) -> Option<Vec<PathBuf>> {
    if options.merged.is_empty() { merge::ulog_export(path) } else { Some(options.merged.clone()) }
}

pub(crate) fn path(path: &Path, schema: &Schema, options: &Options) -> Opened {
    match merged_files(path, options) {
        Some(files) => merge::open(path, &files, schema, options),
        None => one(path, schema, &mut Opening::new(options)),
    }
}

/// One file, one rosbag2 folder, or standard input.
pub(crate) fn one(path: &Path, schema: &Schema, opening: &mut Opening) -> Opened {
    Format::of_path(path)?.open(schema, opening)
}

pub(crate) fn stream(stream: Stream, name: &Path, schema: &Schema, options: &Options) -> Opened {
    Format::of_stream(stream, name, None)?.open(schema, &mut Opening::new(options))
}

pub(crate) fn contents(
    path: &Path,
    options: &Options,
    listing: &mut Listing,
) -> Result<(), TraceError> {
    match merged_files(path, options) {
        Some(files) => merge::contents(&files, options, listing),
        None => list_one(path, &mut Opening::new(options), listing),
    }
}

pub(crate) fn list_one(
    path: &Path,
    opening: &mut Opening,
    listing: &mut Listing,
) -> Result<(), TraceError> {
    let ending = match Format::of_path(path)? {
        Format::Bag(files, note) => {
            listing.notes.extend(note);
            bag::list(files, opening.options, listing)
        }
        Format::Json(mut input) => {
            let unit = json::bare_unit(&mut input, opening)?;
            json::list(input, unit, listing)
        }
        Format::Csv(input) => csv::list(input, opening, listing),
    };
    listing.notes.append(&mut opening.notes);
    ending
}

impl Format {
    fn open(self, schema: &Schema, opening: &mut Opening) -> Opened {
        let reader: Box<dyn Reader> = match self {
            Format::Bag(files, note) => Box::new(Bag::open(files, note, schema, opening.options)?),
            Format::Json(mut input) => {
                let unit = json::bare_unit(&mut input, opening)?;
                Box::new(JsonReader::new(input, unit, schema))
            }
            Format::Csv(input) => csv::open(input, schema, opening)?,
        };
        Ok(Trace::new(reader, std::mem::take(&mut opening.notes)))
    }

    fn of_path(path: &Path) -> Result<Format, TraceError> {
        if path == "-" {
            return Format::of_stream(Box::new(io::stdin()), "standard input".as_ref(), None);
        }
        let failed = |error: io::Error| Problem::from(error).in_file(path);
        let metadata = path.metadata().map_err(failed)?;
        if metadata.is_dir() {
            let (files, note) = bag::list_folder(path)?;
            return Ok(Format::Bag(files, note));
        }
        let file = File::open(path).map_err(failed)?;
        if !metadata.is_file() {
            return Format::of_stream(Box::new(file), path, None);
        }
        let meter = Meter::new(metadata.len());
        Format::of_stream(meter.watch(file), path, Some(meter))
    }

    /// Only a regular file has a `meter`.
    fn of_stream(stream: Stream, name: &Path, meter: Option<Meter>) -> Result<Format, TraceError> {
        let failed = |problem: Problem| problem.in_file(name);
        let taken = Meter::new(0);
        let content = Content::sniff(taken.watch(stream)).map_err(|error| failed(error.into()))?;
        if bag::is_storage(&content.head) {
            let part = match meter {
                Some(_) => PartFile::on_disk(name),
                None => PartFile::piped(name, content, taken),
            };
            return Ok(Format::Bag(vec![part], None));
        }
        if let Some((_, what, hint)) =
            FOREIGN.iter().find(|known| content.head.starts_with(known.0))
        {
            return Err(failed(Problem::new(format!("this is {what}, not a trace")).hint(*hint)));
        }
        let text = json::unwrap_array(text::decode(content.stream));
        let mut input = Input::new(text.map_err(|error| failed(error.into()))?, name, meter);
        match input.skip_blank_lines()? {
            None => Err(failed(Problem::new("the trace is empty"))),
            Some(b'{') => Ok(Format::Json(input)),
            Some(_) => Ok(Format::Csv(input)),
        }
    }
}

/// A stream with any zstd compression undone.
pub(crate) struct Content {
    /// A copy of its first bytes.
    pub head: Vec<u8>,
    pub stream: Stream,
    pub is_compressed: bool,
}

impl Content {
    pub fn sniff(stream: Stream) -> io::Result<Content> {
        let content = Content::peek(stream, false)?;
        // Parallel compressors start with a skippable frame.
        if content.head.starts_with(ZSTD_MAGIC) || content.head.starts_with(b"\x50\x2a\x4d\x18") {
            return Content::peek(Box::new(zstd::Decoder::new(content.stream)?), true);
        }
        Ok(content)
    }

    /// No record is shorter than the bytes taken here, so a live pipe is not kept waiting.
    fn peek(mut stream: Stream, is_compressed: bool) -> io::Result<Content> {
        let mut head = Vec::new();
        stream.by_ref().take(8).read_to_end(&mut head)?;
        let stream = Box::new(Cursor::new(head.clone()).chain(stream));
        Ok(Content { head, stream, is_compressed })
    }
}

//! Telling formats apart by their first bytes.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use wai_schema::Schema;

use crate::bag::{self, Bag, PartFile};
use crate::csv::CsvReader;
use crate::error::{Problem, TraceError};
use crate::json::JsonReader;
use crate::text::{Input, Meter};
use crate::trace::{Options, Reader};

pub(crate) const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// Formats that are likely to be tried, and what to do about each.
const FOREIGN: [(&[u8], &str, &str); 5] = [
    (b"#ROSBAG", "a ROS 1 bag", "convert it to rosbag2, for example with `rosbags-convert`"),
    (b"\x1f\x8b", "gzip data", "pipe it through `gzip -dc` and give `-` as the trace"),
    (b"PK\x03\x04", "a zip archive or a workbook", "unpack it, or save the sheet as CSV"),
    (b"PAR1", "a Parquet file", "export it as CSV"),
    (b"rosbag2_", "the metadata of a rosbag2", "give the folder that holds it"),
];

type Stream = Box<dyn Read>;
type Opened = Result<Box<dyn Reader>, TraceError>;

pub(crate) fn path(path: &Path, schema: &Schema, options: &Options) -> Opened {
    let failed = |error: io::Error| Problem::from(error).in_file(path);
    let metadata = path.metadata().map_err(failed)?;
    if metadata.is_dir() {
        let (files, note) = bag::list_folder(path)?;
        return Ok(Box::new(Bag::open(files, note, schema, options)?));
    }
    let file = File::open(path).map_err(failed)?;
    if !metadata.is_file() {
        return stream(Box::new(file), path, None, schema, options);
    }
    let meter = Meter::new(metadata.len());
    stream(meter.watch(file), path, Some(meter), schema, options)
}

/// Only a regular file has a `meter`.
pub(crate) fn stream(
    stream: Stream,
    name: &Path,
    meter: Option<Meter>,
    schema: &Schema,
    options: &Options,
) -> Opened {
    let failed = |problem: Problem| problem.in_file(name);
    let content = Content::sniff(stream).map_err(|error| failed(error.into()))?;
    if bag::is_storage(&content.head) {
        let part = match meter {
            Some(_) => PartFile::on_disk(name),
            None => PartFile::piped(name, content.stream),
        };
        return Ok(Box::new(Bag::open(vec![part], None, schema, options)?));
    }
    if let Some((_, what, hint)) = FOREIGN.iter().find(|known| content.head.starts_with(known.0)) {
        return Err(failed(Problem::new(format!("this is {what}, not a trace")).hint(*hint)));
    }
    let mut input = Input::new(content.stream, name, meter);
    match input.skip_blank_lines()? {
        None => Err(failed(Problem::new("the trace is empty"))),
        Some(b'{') => Ok(Box::new(JsonReader::new(input, schema))),
        Some(_) => Ok(Box::new(CsvReader::open(input, schema)?)),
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

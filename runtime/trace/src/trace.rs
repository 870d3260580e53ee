//! A trace of any format, read batch by batch.

use std::io::Read;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use wai_columns::Columns;
use wai_schema::{Batch, EventId, Schema};

use crate::error::{Place, Problem, TraceError};
use crate::open;
use crate::table::{Table, TableReader};
use crate::text::TimeUnit;
use crate::unrecorded::Unrecorded;

/// A batch ends once it is this large, so that the gate finds it in the cache.
pub(crate) const BATCH_BYTES: usize = 32 << 10;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Pairs of a declared topic and the topic to read in its place.
    pub remaps: Vec<(String, String)>,
    /// What relative topics lie under, such as `/robot1`.
    pub namespace: Option<String>,
    /// Whether a bag's stamps of 0 are true, and not from before its clock was set.
    pub keeps_zero_stamps: bool,
    /// The nanoseconds in the unit of a time column that names none.
    pub time_unit: Option<NonZeroU64>,
    /// Whether no verdict can depend on that unit, so that a doubt about it refuses nothing.
    pub is_timeless: bool,
    /// If there are any, these files and folders are read as one recording, which a path only names.
    pub merged: Vec<PathBuf>,
}

impl Options {
    pub(crate) fn stated_unit(&self) -> Option<TimeUnit> {
        self.time_unit.map(|nanos| TimeUnit::new(nanos.get()))
    }
}

/// Something that the user should hear, though the trace can be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub message: String,
    pub hint: Option<String>,
}

/// One format.
pub(crate) trait Reader {
    /// Appends records, and says whether more may follow.
    fn read(&mut self, batch: &mut Batch, origins: &mut Origins) -> Result<bool, TraceError>;
    /// The next rows and the number of the first, if it has them as columns.
    fn read_columns(&mut self) -> Option<(Columns, u64)> {
        None
    }
    fn unrecorded(&self, event: EventId) -> &Unrecorded;
    fn notes(&self, has_ended: bool) -> Vec<Note>;
    fn progress(&self) -> Option<(u64, u64)>;
    fn place(&self, number: u64) -> Place;

    /// Another file of the recording has this event, so its absence here needs no note.
    fn excuse(&mut self, _event: EventId) {}
}

/// The byte offset at which each line's or message's records start in the batch, and its number.
pub(crate) type Origins = Vec<(usize, u64)>;

pub struct Trace {
    reader: Box<dyn Reader>,
    /// From when it was opened.
    notes: Vec<Note>,
    origins: Origins,
    /// The number of the first row, if the latest were columns.
    first_row: Option<u64>,
    has_ended: bool,
    /// Held back until the records before it have been delivered.
    error: Option<TraceError>,
}

impl Trace {
    /// Opens a file, a rosbag2 folder, or standard input for `-`. The content decides the format.
    pub fn open(
        path: impl AsRef<Path>,
        schema: &Schema,
        options: &Options,
    ) -> Result<Trace, TraceError> {
        open::path(path.as_ref(), schema, options)
    }

    /// Reads a stream. Errors call it `name`.
    pub fn from_reader(
        stream: impl Read + 'static,
        name: impl AsRef<Path>,
        schema: &Schema,
        options: &Options,
    ) -> Result<Trace, TraceError> {
        open::stream(Box::new(stream), name.as_ref(), schema, options)
    }

    /// Reads a table without copying its columns. Errors call it `name`.
    pub fn from_table(
        table: Table,
        name: impl AsRef<Path>,
        schema: &Schema,
    ) -> Result<Trace, TraceError> {
        Trace::from_table_with(table, name, schema, &Options::default())
    }

    /// The same, with the options that concern the time's unit.
    pub fn from_table_with(
        mut table: Table,
        name: impl AsRef<Path>,
        schema: &Schema,
        options: &Options,
    ) -> Result<Trace, TraceError> {
        let failed = |problem: Problem| problem.in_file(name.as_ref());
        let note = table.settle_time_unit(options).map_err(failed)?;
        let reader = TableReader::open(table, name.as_ref(), schema).map_err(failed)?;
        Ok(Trace::new(Box::new(reader), Vec::from_iter(note)))
    }

    pub(crate) fn new(reader: Box<dyn Reader>, notes: Vec<Note>) -> Trace {
        Trace { reader, notes, origins: Vec::new(), first_row: None, has_ended: false, error: None }
    }

    pub(crate) fn excuse(&mut self, event: EventId) {
        self.reader.excuse(event);
    }

    /// Clears `batch` and refills it. Returns `false`, with the batch empty, at the end.
    ///
    /// The records before an error are delivered first. A pipe is waited on only while the batch
    /// is empty.
    pub fn fill(&mut self, batch: &mut Batch) -> Result<bool, TraceError> {
        batch.clear();
        self.first_row = None;
        while batch.is_empty() && !self.has_ended {
            self.origins.clear();
            let more = self.reader.read(batch, &mut self.origins);
            self.has_ended = more != Ok(true);
            self.error = more.err();
        }
        match &self.error {
            Some(error) if batch.is_empty() => Err(error.clone()),
            _ => Ok(!batch.is_empty()),
        }
    }

    /// The next rows of a table or a CSV file as columns. If they cannot be had so, or there are
    /// none, call [`Trace::fill`]; later rows may come as columns again.
    pub fn next_columns(&mut self) -> Option<Columns> {
        let (columns, first) = (!self.has_ended).then(|| self.reader.read_columns())??;
        self.first_row = Some(first);
        Some(columns)
    }

    /// Bytes done and bytes in all, or a table's rows, unless it is a stream.
    pub fn progress(&self) -> Option<(u64, u64)> {
        self.reader.progress()
    }

    /// All the notes so far. Some are known only at the end.
    pub fn notes(&self) -> Vec<Note> {
        let has_ended = self.has_ended && self.error.as_ref().is_none_or(|e| e.is_cut_short);
        [self.notes.clone(), self.reader.notes(has_ended)].concat()
    }

    /// Where the record at byte `offset` of the latest batch came from, or that row of columns.
    pub fn place(&self, offset: usize) -> Option<Place> {
        if let Some(first) = self.first_row {
            return Some(self.reader.place(first + offset as u64));
        }
        let after = self.origins.partition_point(|&(start, _)| start <= offset);
        Some(self.reader.place(self.origins[after.checked_sub(1)?].1))
    }

    /// The fields of an action that hold neutral stand-ins throughout the latest batch.
    pub fn unrecorded(&self, action: EventId) -> &Unrecorded {
        self.reader.unrecorded(action)
    }
}

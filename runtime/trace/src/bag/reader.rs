//! A recording of one file or several, merged by time.

use std::io::Read;
use std::path::PathBuf;

use wai_schema::{Batch, EventId, MAX_RECORD_BYTES, MAX_TIME, NANOS_PER_SECOND, Schema, Seconds};

use super::part::{Head, OpenFile, PartFile};
use super::routes::Route;
use super::topics::{Subscriptions, absolute};
use super::unpack::Room;
use super::zero_stamps;
use crate::error::{Place, Problem, TraceError, quoted};
use crate::open::ZSTD_MAGIC;
use crate::trace::{BATCH_BYTES, Note, Options, Origins, Reader};
use crate::unrecorded::Unrecorded;

/// For one event. Each has a decoder, which may be far larger than its definition.
const MAX_LAYOUTS: usize = 64;

/// How many files may be open at once in the search for the first stamp that is not 0.
const MAX_PARTS_AHEAD: usize = 64;

struct Part {
    source: PartFile,
    file: OpenFile,
    head: Head,
    /// For each topic, indices into the bag's routes.
    routes: Vec<Vec<usize>>,
    has_begun: bool,
}

pub(crate) struct Bag {
    schema: Schema,
    subscriptions: Subscriptions,
    routes: Vec<Route>,
    /// The next is last.
    unopened: Vec<PartFile>,
    /// In file order. One is kept open ahead of those that have begun, since files may overlap.
    parts: Vec<Part>,
    last_path: PathBuf,
    unrecorded: Vec<Unrecorded>,
    time: i64,
    messages: u64,
    done_bytes: u64,
    total_bytes: u64,
    inflated: Vec<u8>,
    room: Room,
    /// The time that messages stamped 0 are given, once that is settled.
    start: Option<i64>,
    /// Of the folder and of its files.
    notes: Vec<Note>,
    /// Reported once all that can be read has been.
    flaw: Option<TraceError>,
}

impl Bag {
    pub fn open(
        mut files: Vec<PartFile>,
        folder_note: Option<Note>,
        schema: &Schema,
        options: &Options,
    ) -> Result<Bag, TraceError> {
        files.reverse();
        let mut bag = Bag {
            schema: schema.clone(),
            subscriptions: Subscriptions::new(schema, options),
            routes: Vec::new(),
            total_bytes: files.iter().map(|file| file.size).sum(),
            unopened: files,
            parts: Vec::new(),
            last_path: PathBuf::new(),
            unrecorded: vec![Unrecorded::default(); schema.events.len()],
            time: i64::MIN,
            messages: 0,
            done_bytes: 0,
            inflated: Vec::new(),
            room: Room::default(),
            start: options.keeps_zero_stamps.then_some(0),
            notes: Vec::from_iter(folder_note),
            flaw: None,
        };
        bag.open_next()?;
        Ok(bag)
    }

    /// Opens files until one has a message. Nothing after a flawed file is read, since the
    /// verdicts would rest on a gap.
    fn open_next(&mut self) -> Result<(), TraceError> {
        while let Some(mut source) = self.unopened.pop() {
            self.last_path.clone_from(&source.path);
            let opened =
                source.open(&|topic| !self.subscriptions.readers(topic).is_empty(), &self.room);
            let mut file = match opened {
                Ok(file) => file,
                Err(problem) if problem.is_cut_short || !self.parts.is_empty() => {
                    self.stop_after(problem);
                    break;
                }
                Err(problem) => return Err(problem.in_file(&source.path)),
            };
            self.notes.extend(file.storage.notes());
            if let Some(flaw) = file.flaw.take() {
                self.stop_after(flaw);
            }
            let routes = self.route(&file).map_err(|problem| problem.in_file(&source.path))?;
            match file.storage.advance().map_err(|problem| problem.in_file(&source.path))? {
                Some(head) => {
                    self.parts.push(Part { source, file, head, routes, has_begun: false });
                    break;
                }
                None => self.done_bytes += source.size,
            }
        }
        Ok(())
    }

    fn stop_after(&mut self, mut problem: Problem) {
        if !self.unopened.is_empty() {
            problem.cause += "; the files after this one were not read";
        }
        self.unopened.clear();
        self.flaw = Some(problem.in_file(&self.last_path));
    }

    fn route(&mut self, file: &OpenFile) -> Result<Vec<Vec<usize>>, Problem> {
        let mut all = Vec::new();
        for topic in file.storage.topics() {
            self.subscriptions.recorded.insert(absolute(&topic.name), topic.type_name.clone());
            let mut routes = Vec::new();
            for &event in self.subscriptions.readers(&topic.name) {
                let known = self.routes.iter().position(|route| route.serves(event, topic));
                routes.push(known.unwrap_or(self.routes.len()));
                if known.is_none() {
                    if self.routes.iter().filter(|route| route.event == event).count()
                        == MAX_LAYOUTS
                    {
                        let name = quoted(&topic.name);
                        return Err(Problem::new(format!(
                            "{name} has more than {MAX_LAYOUTS} different types or definitions"
                        )));
                    }
                    self.routes.push(Route::new(&self.schema, event, topic)?);
                }
            }
            all.push(routes);
        }
        Ok(all)
    }

    /// The part with the earliest message.
    fn earliest(&mut self) -> Result<Option<usize>, TraceError> {
        loop {
            let earliest = (0..self.parts.len()).min_by_key(|&index| self.parts[index].head.time);
            match earliest {
                Some(index) if !self.parts[index].has_begun => {
                    self.parts[index].has_begun = true;
                    self.open_next()?;
                }
                _ => return Ok(earliest),
            }
        }
    }

    /// Appends a part's next message, unless that has to start a batch of its own.
    fn push(
        &mut self,
        index: usize,
        batch: &mut Batch,
        origins: &mut Origins,
    ) -> Result<bool, Problem> {
        let Head { mut time, topic } = self.parts[index].head;
        if time == 0 {
            time = self.start.unwrap_or(0);
        }
        let (part, start) = (&self.parts[index], batch.bytes().len());
        if time < self.time || time.unsigned_abs() > MAX_TIME as u64 {
            return Err(bad_stamp(self.time, time));
        }
        let Some(topic) = topic else {
            if std::mem::replace(&mut self.time, time) < time {
                batch.push_clock(time);
            }
            return Ok(true);
        };
        let storage = &*part.file.storage;
        let mut message = Ok(storage.message());
        // In another encoding, these bytes may be data.
        if message.is_ok_and(|message| message.starts_with(ZSTD_MAGIC))
            && matches!(&*storage.topics()[topic].encoding, "cdr" | "json")
        {
            message = inflate(storage.message(), &mut self.inflated);
        }
        for &route in &part.routes[topic] {
            let route = &mut self.routes[route];
            let pushed = route.push(&self.schema, time, message, self.messages + 1, batch);
            pushed.inspect_err(|_| batch.truncate(start))?;
            let shown = &mut self.unrecorded[route.event.0 as usize];
            if !route.unrecorded().is_like(shown) {
                if start > 0 {
                    batch.truncate(start);
                    return Ok(false);
                }
                *shown = route.unrecorded().clone();
            }
        }
        (self.time, self.messages) = (time, self.messages + 1);
        origins.push((start, self.messages));
        Ok(true)
    }

    /// Finds the time of the messages that are stamped 0, which may fill several files.
    #[cold]
    fn settle_start(&mut self) -> Result<(), TraceError> {
        let mut first = self.parts.iter().filter_map(|part| part.file.first_real_stamp()).min();
        while first.is_none() && !self.unopened.is_empty() && self.parts.len() < MAX_PARTS_AHEAD {
            self.open_next()?;
            first = self.parts.last().and_then(|part| part.file.first_real_stamp());
        }
        let first = first.filter(|_| self.time == i64::MIN);
        let has_clock = self.subscriptions.recorded.contains_key("/clock");
        self.start = Some(zero_stamps::true_time(first, has_clock, &mut self.notes));
        Ok(())
    }

    fn finish(&mut self) -> Result<bool, TraceError> {
        self.flaw.clone().map_or(Ok(()), Err)?;
        let complete = self.routes.iter().try_for_each(|route| route.require_read(&self.schema));
        complete.map(|()| false).map_err(|problem| problem.in_file(&self.last_path))
    }
}

/// Undoes rosbag2's compression by message. Neither CDR nor JSON can start as zstd does.
#[inline]
pub(super) fn inflate<'a>(
    message: &'a [u8],
    buffer: &'a mut Vec<u8>,
) -> Result<&'a [u8], &'static str> {
    if !message.starts_with(ZSTD_MAGIC) {
        return Ok(message);
    }
    buffer.clear();
    let limit = u64::from(MAX_RECORD_BYTES);
    match zstd::Decoder::with_buffer(message)
        .and_then(|decoder| decoder.take(limit).read_to_end(buffer))
    {
        Ok(len) if (len as u64) < limit => Ok(buffer),
        Ok(_) => Err("it unpacks to more than the size limit"),
        Err(_) => Err("it does not unpack"),
    }
}

#[cold]
fn bad_stamp(previous: i64, time: i64) -> Problem {
    if time.unsigned_abs() > MAX_TIME as u64 {
        let limit = MAX_TIME / NANOS_PER_SECOND;
        return Problem::new(format!(
            "a log time of {} s is more than {limit} s from zero",
            Seconds(time)
        ));
    }
    Problem::new(format!(
        "time runs backwards, from {} s to {} s",
        Seconds(previous),
        Seconds(time)
    ))
    .hint("the recording's files are not in time order, or its index is wrong")
}

impl Reader for Bag {
    fn read(&mut self, batch: &mut Batch, origins: &mut Origins) -> Result<bool, TraceError> {
        while batch.bytes().len() < BATCH_BYTES {
            let Some(index) = self.earliest()? else { return self.finish() };
            if self.parts[index].head.time == 0 && self.start.is_none() {
                self.settle_start()?;
            }
            let pushed = self.push(index, batch, origins);
            let part = &mut self.parts[index];
            if !pushed.map_err(|problem| problem.in_file(&part.source.path))? {
                break;
            }
            match part
                .file
                .storage
                .advance()
                .map_err(|problem| problem.in_file(&part.source.path))?
            {
                Some(head) => part.head = head,
                None => self.done_bytes += self.parts.remove(index).source.size,
            }
        }
        Ok(true)
    }

    fn unrecorded(&self, event: EventId) -> &Unrecorded {
        &self.unrecorded[event.0 as usize]
    }

    fn notes(&self, has_ended: bool) -> Vec<Note> {
        let is_silent = |id| {
            has_ended && !self.routes.iter().any(|route| route.event == id && route.has_come())
        };
        let mut notes = self.notes.clone();
        if self.unopened.is_empty() {
            let is_cut = self.flaw.is_some() || has_ended && !self.parts.is_empty();
            notes.extend(self.subscriptions.notes(&self.schema, is_cut, is_silent));
        }
        notes.extend(self.routes.iter().flat_map(|route| route.notes(&self.schema)));
        notes
    }

    fn excuse(&mut self, event: EventId) {
        self.subscriptions.excused.push(event);
    }

    fn progress(&self) -> Option<(u64, u64)> {
        let begun = self.parts.iter().filter(|part| part.has_begun);
        let partial: f64 =
            begun.map(|part| part.file.storage.fraction_done() * part.source.size as f64).sum();
        let done = self.done_bytes.saturating_add(partial as u64).min(self.total_bytes);
        (self.total_bytes > 0).then_some((done, self.total_bytes))
    }

    fn place(&self, number: u64) -> Place {
        Place::Message(number)
    }
}

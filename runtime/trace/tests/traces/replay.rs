//! Reads a whole trace into text that a test can compare.

use std::io::{Cursor, Read};
use std::path::Path;

use wai_schema::{Batch, Schema, Seconds};
use wai_trace::{Options, Trace, TraceError, json};

use crate::declare::declare;

#[derive(Debug, Default, PartialEq)]
pub struct Replay {
    /// Such as `0.1 cmd {"v":0.2}`.
    pub records: Vec<String>,
    /// The first and the last stamp.
    pub span: Option<(i64, i64)>,
    pub notes: String,
    pub error: Option<TraceError>,
}

impl Replay {
    pub fn of(trace: Result<Trace, TraceError>, schema: &Schema) -> Replay {
        let mut replay = Replay::default();
        replay.error = trace.and_then(|trace| replay.read(trace, schema)).err();
        replay
    }

    fn read(&mut self, mut trace: Trace, schema: &Schema) -> Result<(), TraceError> {
        let mut batch = Batch::new();
        while trace.fill(&mut batch)? {
            for (time, record) in batch.records(schema) {
                let span = self.span.get_or_insert((time, time));
                assert!(std::mem::replace(&mut span.1, time) <= time, "time ran backwards");
                if let Some((id, record)) = record {
                    let mut line = format!("{} {} ", Seconds(time), schema[id].name).into_bytes();
                    json::write_record(&mut line, &schema[id], record, trace.unrecorded(id));
                    self.records.push(String::from_utf8(line).unwrap());
                }
            }
        }
        assert!(trace.progress().is_none_or(|(done, total)| done == total));
        for note in trace.notes() {
            self.notes += &format!("{}: {}\n", note.message, note.hint.unwrap_or_default());
        }
        Ok(())
    }

    #[track_caller]
    pub fn whole(self) -> Vec<String> {
        assert_eq!(self.error, None);
        self.records
    }

    /// Checks that the trace is unusable, and that the cause and the hint say so much.
    #[track_caller]
    pub fn assert_refused(&self, line: Option<u64>, words: &[&str]) {
        let error = self.error.as_ref().unwrap_or_else(|| panic!("not refused for {words:?}"));
        let text = format!("{error} {:?}", error.hint);
        assert!(!error.is_cut_short && error.line == line, "{text}");
        assert!(words.iter().all(|word| text.contains(word)), "{text}");
    }

    pub fn is_cut_short(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.is_cut_short)
    }
}

/// Gives a few bytes at a time, as a pipe may.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.by_ref().take(3).read(buffer)
    }
}

pub fn stream(bytes: impl AsRef<[u8]>, schema: &Schema) -> Result<Trace, TraceError> {
    Trace::from_reader(Cursor::new(bytes.as_ref().to_vec()), "trace", schema, &Options::default())
}

/// Reads the text at once, which takes the fast paths, and in a trickle, which mostly does not.
#[track_caller]
pub fn text(declarations: &str, text: impl AsRef<[u8]>) -> Replay {
    let schema = declare(declarations);
    let trickle = Trickle(Cursor::new(text.as_ref().to_vec()));
    let slow =
        Replay::of(Trace::from_reader(trickle, "trace", &schema, &Options::default()), &schema);
    let fast = Replay::of(stream(&text, &schema), &schema);
    assert_eq!(fast, slow, "{}", String::from_utf8_lossy(text.as_ref()));
    fast
}

pub fn file(declarations: &str, path: &Path) -> Replay {
    let schema = declare(declarations);
    Replay::of(Trace::open(path, &schema, &Options::default()), &schema)
}

//! Traces and messages, read to their end.

use std::fs;
use std::io::{self, Cursor, Read};
use std::sync::LazyLock;

use wai_msg::Definitions;
use wai_schema::{Batch, EventId, Schema};
use wai_trace::{CdrDecoder, Options, Trace, TraceError, Unrecorded, json};

use crate::{seeds, source};

pub static SCHEMAS: LazyLock<[Schema; 2]> = LazyLock::new(|| {
    [include_str!("../rules/one.wai"), include_str!("../rules/many.wai")].map(|rules| {
        let compiled = source::compile(&[(source::ROOT, rules)]);
        compiled.program.unwrap_or_else(|| panic!("{:?}", compiled.diagnostics)).schema
    })
});

/// Every record as JSON, which shows that it is well laid out, and whether the trace was whole.
fn read(trace: Result<Trace, TraceError>, schema: &Schema) -> (String, bool) {
    let Ok(mut trace) = trace else { return (String::new(), false) };
    let (mut batch, mut out, mut latest) = (Batch::new(), Vec::new(), i64::MIN);
    while trace.fill(&mut batch) == Ok(true) {
        for (time, record) in batch.records(schema) {
            assert!(std::mem::replace(&mut latest, time) <= time, "time ran backwards");
            let Some((event, record)) = record else { continue };
            json::write_text(&mut out, &format!("{time} {}", schema[event].name));
            json::write_record(&mut out, &schema[event], record, trace.unrecorded(event));
        }
    }
    drop(trace.notes());
    (String::from_utf8(out).unwrap(), trace.fill(&mut batch).is_ok())
}

/// With the time's unit given, since a guess at it may depend on how much of a pipe has come.
fn stream(stream: impl Read + 'static, schema: &Schema) -> (String, bool) {
    let options = Options { time_unit: wai_trace::parse_time_unit("s").ok(), ..Options::default() };
    read(Trace::from_reader(stream, "trace", schema, &options), schema)
}

/// Gives a few bytes at a time, so that a reader takes few of its fast paths.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(7).read(buffer)
    }
}

/// CSV or JSON, which must read the same however the bytes arrive.
pub fn text(bytes: &[u8]) {
    for schema in &*SCHEMAS {
        let whole = Cursor::new(bytes.to_vec());
        read(Trace::from_reader(whole.clone(), "trace", schema, &Options::default()), schema);
        assert_eq!(stream(whole.clone(), schema), stream(Trickle(whole), schema));
    }
}

pub fn recording(bytes: &[u8]) {
    stream(Cursor::new(bytes.to_vec()), &SCHEMAS[0]);
}

/// The `metadata.yaml` of a folder that holds two sound files.
pub fn metadata(bytes: &[u8]) {
    let (folder, schema) = (tempfile::tempdir().unwrap(), &SCHEMAS[0]);
    fs::write(folder.path().join("metadata.yaml"), bytes).unwrap();
    for (name, second) in [("run_0.mcap", 0), ("run_1.mcap", 1)] {
        fs::write(folder.path().join(name), seeds::short_mcap(second)).unwrap();
    }
    read(Trace::open(folder.path(), schema, &Options::default()), schema);
}

/// Definitions, a zero byte and a message, for every event. With none, the event is the layout.
pub fn cdr(bytes: &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    let text = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let message = parts.next().unwrap_or_default();
    let Ok(definitions) = Definitions::parse("demo/msg/Cmd", &text) else { return };
    let definitions = (!text.is_empty()).then_some(&definitions);
    for schema in &*SCHEMAS {
        for (event, id) in schema.events.iter().zip((0..).map(EventId)) {
            let Ok(decoder) = CdrDecoder::new(schema, id, definitions) else { continue };
            let mut batch = Batch::new();
            let _ = decoder.decode(schema, 0, message, &mut batch);
            let records: Vec<_> = batch.records(schema).collect();
            let [(0, Some((_, record)))] = records[..] else { panic!("not one record") };
            json::write_record(&mut Vec::new(), event, record, Unrecorded::NONE);
        }
    }
}

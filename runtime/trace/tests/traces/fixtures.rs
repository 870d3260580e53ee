//! Writes small recordings.

use std::io::Write;
use std::path::Path;

use rusqlite::{Connection, params};

pub const DECLARED: &str =
    "action cmd from /cmd as demo/msg/Cmd { -id u8 v f64 tag string r [ f32 ] }";
pub const DEFINITION: &str = "uint8 id\nfloat64 v\nstring tag\nfloat32[] r";

/// Channel 1 is `/cmd`, and channel 2 `/other`.
pub type Message = (u16, i64, Vec<u8>);

pub fn cdr(v: f64) -> Vec<u8> {
    [
        &[0, 1, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0][..],
        &v.to_le_bytes(),
        b"\x03\0\0\0ab\0\0\x01\0\0\0",
        &0.1f32.to_le_bytes(),
    ]
    .concat()
}

/// A command at each of these seconds, whose `v` counts them.
pub fn commands(seconds: impl IntoIterator<Item = i64>) -> Vec<Message> {
    seconds
        .into_iter()
        .zip(0..)
        .map(|(second, v)| (1, second * 1_000_000_000, cdr(v.into())))
        .collect()
}

/// What [`commands`] must read as.
pub fn expected(seconds: impl IntoIterator<Item = i64>) -> Vec<String> {
    let mut numbered: Vec<(i64, i32)> = seconds.into_iter().zip(0..).collect();
    numbered.sort();
    numbered
        .iter()
        .map(|(second, v)| format!(r#"{second}.0 cmd {{"v":{v}.0,"tag":"ab","r":[0.1]}}"#))
        .collect()
}

#[derive(Clone, Copy)]
pub struct Mcap<'a> {
    /// `None` writes no chunks.
    pub compression: Option<&'a str>,
    pub has_summary: bool,
    pub has_checksums: bool,
    pub encoding: &'a str,
    pub type_name: &'a str,
    /// Of the definition.
    pub language: &'a str,
    pub definition: &'a str,
}

pub const MCAP: Mcap = Mcap {
    compression: Some(""),
    has_summary: true,
    has_checksums: true,
    encoding: "cdr",
    type_name: "demo/msg/Cmd",
    language: "ros2msg",
    definition: DEFINITION,
};

pub fn record(opcode: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&[opcode][..], &(body.len() as u64).to_le_bytes(), &body].concat()
}

pub fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()
}

impl Mcap<'_> {
    pub fn bytes(self, messages: &[Message]) -> Vec<u8> {
        const MAGIC: &[u8] = b"\x89MCAP0\r\n";
        let channel = |id, topic| {
            record(4, &[&[id, 0, 1, 0], &string(topic), &string(self.encoding), &[0; 4]])
        };
        let schema = record(
            3,
            &[&[1, 0], &string(self.type_name), &string(self.language), &string(self.definition)],
        );
        let catalogue = [schema, channel(1, "/cmd"), channel(2, "/other")].concat();
        let mut file = [MAGIC, &record(1, &[&string("ros2"), &string("")])].concat();
        let mut records = catalogue.clone();
        for group in messages.chunks(3) {
            for (channel, time, data) in group {
                let time = time.to_le_bytes();
                records.extend(record(5, &[&channel.to_le_bytes(), &[0; 4], &time, &time, data]));
            }
            file.extend(self.chunk(group, std::mem::take(&mut records)));
        }
        file.extend(record(0x0f, &[&[0; 4]]));
        if self.has_summary {
            file.extend(catalogue);
        }
        [&file, &record(2, &[&[0; 20]]), MAGIC].concat()
    }

    fn chunk(self, group: &[Message], records: Vec<u8>) -> Vec<u8> {
        let Some(compression) = self.compression else { return records };
        let packed = match compression {
            "zstd" => zstd::encode_all(&records[..], 0).unwrap(),
            "lz4" => {
                let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
                encoder.write_all(&records).unwrap();
                encoder.finish().unwrap()
            }
            _ => records.clone(),
        };
        let times = || group.iter().map(|message| message.1);
        let numbers = [times().min().unwrap(), times().max().unwrap(), records.len() as i64]
            .map(i64::to_le_bytes);
        let (crc, len) = (
            (crc32fast::hash(&records) * u32::from(self.has_checksums)).to_le_bytes(),
            (packed.len() as u64).to_le_bytes(),
        );
        let chunk = record(6, &[&numbers.concat(), &crc, &string(compression), &len, &packed]);
        // No reader here uses the offset that follows each time.
        let indices = group.iter().flat_map(|(channel, time, _)| {
            record(7, &[&channel.to_le_bytes(), &[16, 0, 0, 0], &time.to_le_bytes(), &[0; 8]])
        });
        chunk.into_iter().chain(indices).collect()
    }
}

/// Returns the connection, so that a test can leave it open as a crash would.
pub fn write_db3(path: &Path, journal: &str, messages: &[Message]) -> Connection {
    let connection = Connection::open(path).unwrap();
    let sql = format!(
        "PRAGMA page_size = 512; PRAGMA journal_mode = {journal}; PRAGMA synchronous = OFF; BEGIN;
        CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT, serialization_format TEXT);
        CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER, data BLOB);
        CREATE INDEX timestamp_idx ON messages (timestamp ASC);
        INSERT INTO topics VALUES (1, '/cmd', 'demo/msg/Cmd', 'cdr'), (2, '/other', 'demo/msg/Cmd', 'cdr');"
    );
    connection.execute_batch(&sql).unwrap();
    for (topic, time, data) in messages {
        connection
            .execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", params![topic, time, data])
            .unwrap();
    }
    connection.execute_batch("COMMIT").unwrap();
    connection
}

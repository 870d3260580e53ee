//! MCAP as a log: records with no chunks around them, so that any whole prefix can be read.

use std::collections::BTreeMap;
use std::io::{self, Read};

use super::mcap_records::{Fields, MAGIC, MAX_BLOCK_BYTES, MessageHeader, damaged, op, too_large};
use crate::error::Problem;

const HEADER: u8 = 0x01;
const ATTACHMENT: u8 = 0x09;
const ATTACHMENT_INDEX: u8 = 0x0a;
const STATISTICS: u8 = 0x0b;
const ROS_PROFILE: &str = "ros2";

/// What a channel's messages are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogChannel {
    pub topic: String,
    pub encoding: &'static str,
    pub schema_name: String,
    pub schema_encoding: &'static str,
    pub schema: String,
}

/// Turns messages into bytes, which the caller takes from `bytes` whenever it likes.
#[derive(Debug, Default)]
pub struct LogWriter {
    pub bytes: Vec<u8>,
    /// How many bytes were ever appended.
    offset: u64,
    channels: BTreeMap<LogChannel, u16>,
    counts: Vec<u64>,
    span: Option<(u64, u64)>,
    /// Records to repeat in the summary, by opcode.
    summary: BTreeMap<u8, Vec<u8>>,
    attachments: u32,
    /// For ROS 2, whose tools need log times that never run backwards: how far those are ahead.
    shift: Option<u64>,
}

fn prefixed(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&(bytes.as_ref().len() as u32).to_le_bytes(), bytes.as_ref()].concat()
}

fn put_record(out: &mut Vec<u8>, opcode: u8, fields: &[&[u8]]) {
    out.push(opcode);
    out.extend((fields.iter().map(|field| field.len() as u64).sum::<u64>()).to_le_bytes());
    fields.iter().for_each(|field| out.extend_from_slice(field));
}

impl LogWriter {
    /// With the profile of ROS 2, every channel must be CDR with a `ros2msg` schema.
    pub fn new(library: &str, is_for_ros: bool) -> LogWriter {
        let (offset, shift) = (MAGIC.len() as u64, is_for_ros.then_some(0));
        let mut writer = LogWriter { bytes: MAGIC.to_vec(), offset, shift, ..LogWriter::default() };
        let profile = if is_for_ros { ROS_PROFILE } else { "" };
        writer.record(HEADER, &[&prefixed(profile), &prefixed(library)]);
        writer
    }

    /// The clock has jumped to `time`.
    pub fn jump(&mut self, time: u64) {
        let last = self.span.map_or(0, |span| span.1);
        self.shift = self.shift.map(|_| last.saturating_sub(time));
    }

    /// The channel's id, or `None` if all ids are taken.
    pub fn channel(&mut self, channel: LogChannel) -> Option<u16> {
        if let Some(&id) = self.channels.get(&channel) {
            return Some(id);
        }
        // A schema's id may not be 0.
        let id = u16::try_from(self.counts.len() + 1).ok()?;
        let [topic, encoding, name, language, schema] = [
            &channel.topic,
            channel.encoding,
            &channel.schema_name,
            channel.schema_encoding,
            &channel.schema,
        ]
        .map(prefixed);
        let number = id.to_le_bytes();
        for (opcode, fields) in [
            (op::SCHEMA, &[&number[..], &name, &language, &schema][..]),
            (op::CHANNEL, &[&number, &number, &topic, &encoding, &[0; 4]]),
        ] {
            self.record(opcode, fields);
            put_record(self.summary.entry(opcode).or_default(), opcode, fields);
        }
        self.channels.insert(channel, id);
        self.counts.push(0);
        Some(id)
    }

    pub fn message(&mut self, channel: u16, time: u64, data: &[u8]) {
        self.start_message(channel, time, data.len());
        self.bytes.extend_from_slice(data);
    }

    /// The caller is to put `len` bytes of data after what `bytes` now holds. `time` is the
    /// message's publish time, whatever its log time.
    pub fn start_message(&mut self, channel: u16, time: u64, len: usize) {
        let count = &mut self.counts[usize::from(channel) - 1];
        let (sequence, stamp) = ((*count as u32).to_le_bytes(), time.to_le_bytes());
        *count += 1;
        let (first, last) = self.span.unwrap_or((time, time));
        let logged = self.shift.map_or(time, |shift| time.saturating_add(shift).max(last));
        self.span = Some((first.min(logged), last.max(logged)));
        let (start, size) = (self.bytes.len(), ((MessageHeader::BYTES + len) as u64).to_le_bytes());
        let fields: [&[u8]; 6] = [
            &[op::MESSAGE],
            &size,
            &channel.to_le_bytes(),
            &sequence,
            &logged.to_le_bytes(),
            &stamp,
        ];
        fields.iter().for_each(|field| self.bytes.extend_from_slice(field));
        self.offset += (self.bytes.len() - start + len) as u64;
    }

    pub fn attach_text(&mut self, time: u64, name: &str, text: &str) {
        let (start, time, size) =
            (self.offset, time.to_le_bytes(), (text.len() as u64).to_le_bytes());
        let (name, media) = (prefixed(name), prefixed("text/plain"));
        self.record(ATTACHMENT, &[&time, &time, &name, &media, &size, text.as_bytes(), &[0; 4]]);
        let [start, len] = [start, self.offset - start].map(u64::to_le_bytes);
        let index = self.summary.entry(ATTACHMENT_INDEX).or_default();
        put_record(index, ATTACHMENT_INDEX, &[&start, &len, &time, &time, &size, &name, &media]);
        self.attachments += 1;
    }

    /// Appends the summary and the footer.
    pub fn finish(&mut self) {
        self.record(op::DATA_END, &[&[0; 4]]);
        let summary_start = self.offset.to_le_bytes();
        self.bytes.extend(self.summary.values().flatten());
        let counts = (1u16..).zip(&self.counts);
        let counts = counts.flat_map(|(id, n)| id.to_le_bytes().into_iter().chain(n.to_le_bytes()));
        let (channels, (first, last)) = (self.counts.len(), self.span.unwrap_or_default());
        let statistics: [&[u8]; 8] = [
            &self.counts.iter().sum::<u64>().to_le_bytes(),
            &(channels as u16).to_le_bytes(),
            &(channels as u32).to_le_bytes(),
            &self.attachments.to_le_bytes(),
            // No metadata and no chunks.
            &[0; 8],
            &first.to_le_bytes(),
            &last.to_le_bytes(),
            &prefixed(counts.collect::<Vec<_>>()),
        ];
        self.record(STATISTICS, &statistics);
        self.record(op::FOOTER, &[&summary_start, &[0; 12]]);
        self.bytes.extend(MAGIC);
    }

    fn record(&mut self, opcode: u8, fields: &[&[u8]]) {
        let start = self.bytes.len();
        put_record(&mut self.bytes, opcode, fields);
        self.offset += (self.bytes.len() - start) as u64;
    }
}

/// A message's topic, publish time and data.
type Logged<'a> = (&'a str, i64, &'a [u8]);

/// Reads what a [`LogWriter`] wrote, in the order of writing.
#[derive(Debug)]
pub struct LogReader<R> {
    stream: R,
    topics: BTreeMap<u16, String>,
    body: Vec<u8>,
}

impl<R: Read> LogReader<R> {
    /// `None` unless the stream is MCAP that `library` wrote.
    pub fn open(mut stream: R, library: &str) -> Option<LogReader<R>> {
        let mut start = Vec::new();
        let mut is_start = |expected: Vec<u8>| {
            let missing = (expected.len() - start.len()) as u64;
            stream.by_ref().take(missing).read_to_end(&mut start).is_ok() && start == expected
        };
        // The shorter comes first.
        let is_log = [false, true].iter().any(|&ros| is_start(LogWriter::new(library, ros).bytes));
        is_log.then(|| LogReader { stream, topics: BTreeMap::new(), body: Vec::new() })
    }

    pub fn message(&mut self) -> Result<Option<Logged<'_>>, Problem> {
        loop {
            match self.record()? {
                op::DATA_END => return Ok(None),
                op::MESSAGE => break,
                op::CHANNEL => {
                    let mut fields = Fields(&self.body);
                    let ids = fields.number::<2>().zip(fields.number::<2>());
                    let channel = ids.zip(fields.text()).map(|(ids, topic)| (ids.0 as u16, topic));
                    self.topics.extend(channel);
                }
                _ => {}
            }
        }
        let header =
            MessageHeader::parse(&self.body).ok_or_else(|| damaged("a message has no header"))?;
        let topic = (self.topics.get(&header.channel))
            .ok_or_else(|| damaged("a message is on a channel that is not defined"))?;
        // A time before 1970 was written in two's complement.
        let time = Fields(&self.body[14..]).number::<8>().unwrap_or(0) as i64;
        Ok(Some((topic, time, &self.body[MessageHeader::BYTES..])))
    }

    fn record(&mut self) -> Result<u8, Problem> {
        let cut = || Problem::cut_short("the log was not closed");
        let mut prefix = [0; 9];
        self.stream.read_exact(&mut prefix).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => cut(),
            _ => error.into(),
        })?;
        let [opcode, len @ ..] = prefix;
        let len = Some(u64::from_le_bytes(len)).filter(|&len| len <= MAX_BLOCK_BYTES);
        let len = len.ok_or_else(too_large)?;
        self.body.clear();
        let read = self.stream.by_ref().take(len).read_to_end(&mut self.body)?;
        // After a power cut, a file may end in zeros.
        if opcode != 0 && read as u64 == len { Ok(opcode) } else { Err(cut()) }
    }
}

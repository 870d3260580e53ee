//! Writing the audit log.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wai::EventId;
use wai::trace::{LogChannel, LogWriter};

use super::{FORMAT, LIBRARY, ORDERS, OTHER, VERDICTS};
use crate::health::{Level, Notice};
use crate::intake::Encoding;
use crate::judge::Order;
use crate::rules::{Rules, files_to_json};
use crate::session::Message;
use crate::spool::{Shared, Spool};
use crate::{Error, Settings};

/// How much may wait for a slow disk before the log ends. One with a gap could not be replayed.
const BACKLOG_BYTES: usize = 64 << 20;
/// A message this large is not copied.
const SHARED_BYTES: usize = 32 << 10;
const SYNC_PERIOD: Duration = Duration::from_secs(1);

/// A file that a power cut robs of little. A sync may take seconds, so writing goes on beside it.
struct Synced {
    file: File,
    synced_at: Instant,
    sync: Option<JoinHandle<io::Result<()>>>,
}

impl Synced {
    fn new(file: File) -> Synced {
        Synced { file, synced_at: Instant::now(), sync: None }
    }
}

impl Write for Synced {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(Ok(outcome)) = self.sync.take_if(|it| it.is_finished()).map(JoinHandle::join) {
            outcome?;
        }
        let is_due = self.sync.is_none() && self.synced_at.elapsed() >= SYNC_PERIOD;
        if is_due && self.file.metadata()?.is_file() {
            let file = self.file.try_clone()?;
            self.sync = Some(thread::Builder::new().spawn(move || file.sync_data())?);
            self.synced_at = Instant::now();
        }
        Ok(())
    }
}

pub(crate) struct Recorder {
    path: PathBuf,
    writer: LogWriter,
    /// The data of large messages, each with its place among the writer's bytes.
    shared: Vec<(usize, Shared)>,
    spool: Spool,
    encoding: Encoding,
    /// The first order, until there is a time to stamp it with.
    opening: Option<Value>,
    /// The channels of the orders, the verdicts and other lines.
    own: [u16; 3],
    /// For JSON, the channel of each event that has come under the rules in force.
    channels: Vec<Option<u16>>,
    /// For CDR, what each topic carries, and its channel once it has had a message.
    described: BTreeMap<String, (LogChannel, Option<u16>)>,
    has_no_channel_left: bool,
}

fn json_channel(topic: &str, name: &str) -> LogChannel {
    LogChannel {
        topic: topic.to_owned(),
        encoding: "json",
        schema_name: name.to_owned(),
        schema_encoding: "jsonschema",
        schema: r#"{"type":"object"}"#.to_owned(),
    }
}

/// The tools of ROS 2 read nothing but its messages, so there a line of JSON is a string.
fn string_channel(topic: &str) -> LogChannel {
    LogChannel {
        topic: topic.to_owned(),
        encoding: "cdr",
        schema_name: "std_msgs/msg/String".into(),
        schema_encoding: "ros2msg",
        schema: "string data\n".into(),
    }
}

impl Recorder {
    pub fn new(path: &Path, settings: &Settings, encoding: Encoding) -> Result<Recorder, Error> {
        let refuse = |cause: &str| Error::Refused(format!("cannot record to {path:?}: {cause}"));
        let (owned, metadata) = (path.to_owned(), path.metadata().ok());
        let open = move || File::options().append(true).create(true).open(&owned);
        let early = match metadata {
            Some(it) if it.is_file() && it.len() > 0 => {
                return Err(refuse("it exists, and an audit log is never overwritten"));
            }
            // Opening a pipe waits for its reader.
            Some(it) if !it.is_file() && !it.is_dir() => None,
            _ => Some(open().map_err(|error| refuse(&error.to_string()))?),
        };
        let open = move || early.map_or_else(open, Ok).map(Synced::new);
        let mut writer = LogWriter::new(LIBRARY, encoding == Encoding::Cdr);
        let own = [(ORDERS, "wai.Order"), (VERDICTS, "wai.Verdict"), (OTHER, "wai.Line")]
            .map(|(topic, name)| match encoding {
                Encoding::Json => writer.channel(json_channel(topic, name)),
                Encoding::Cdr if topic == OTHER => None,
                Encoding::Cdr => writer.channel(string_channel(topic)),
            })
            .map(Option::unwrap_or_default);
        let opening = json!({
            "order": "start",
            "format": FORMAT,
            "version": env!("CARGO_PKG_VERSION"),
            "encoding": encoding.name(),
            "dry_run": settings.is_dry_run,
            "set": settings.overrides,
            "remap": settings.topics.remaps,
            "namespace": settings.topics.namespace,
        });
        Ok(Recorder {
            path: path.to_owned(),
            writer,
            shared: Vec::new(),
            spool: Spool::new(BACKLOG_BYTES, open),
            encoding,
            opening: Some(opening),
            own,
            channels: Vec::new(),
            described: BTreeMap::new(),
            has_no_channel_left: false,
        })
    }

    pub fn input(
        &mut self,
        rules: &Rules,
        time: i64,
        event: Option<EventId>,
        Message { bytes, shared, .. }: &Message<'_>,
        is_trusted: bool,
    ) {
        self.begin(rules, time);
        if !is_trusted {
            self.put_order(time, &json!({"order": "distrust"}));
        }
        match (event.map_or(Some(self.own[2]), |event| self.channel(rules, event)), shared) {
            (Some(channel), Some(shared)) if bytes.len() >= SHARED_BYTES => {
                self.writer.start_message(channel, time as u64, bytes.len());
                self.shared.push((self.writer.bytes.len(), shared.clone()));
            }
            (Some(channel), _) => self.writer.message(channel, time as u64, bytes),
            (None, _) => self.has_no_channel_left = true,
        }
    }

    pub fn order(&mut self, rules: &Rules, time: i64, order: &Order) {
        self.begin(rules, time);
        if matches!(order, Order::Jump { .. }) {
            self.writer.jump(time as u64);
        }
        match order {
            Order::Reload(next, _) => self.put_rules(next, time, order.to_json()),
            _ => self.put_order(time, &order.to_json()),
        }
    }

    /// Adds the lines, and sends all that has gathered on its way. After an error it is of no use.
    pub fn verdicts(&mut self, time: Option<i64>, lines: &[u8]) -> Result<(), Notice> {
        for line in lines.split_inclusive(|&byte| byte == b'\n').filter(|_| time.is_some()) {
            self.put_json(self.own[1], time.unwrap_or(0), line.trim_ascii_end());
        }
        let written = match self.has_no_channel_left {
            true => Err(io::Error::other("it has too many channels")),
            false => self.spool.write_with(&self.writer.bytes, self.shared.drain(..)),
        };
        self.writer.bytes.clear();
        written.map_err(|error| self.failure(&error))
    }

    pub fn close(mut self) -> Result<(), Notice> {
        self.writer.finish();
        self.verdicts(None, &[])?;
        self.spool.close().map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &io::Error) -> Notice {
        let message = format!("the audit log {:?} ends here: {error}", self.path);
        Notice::new(Level::Error, "log-failed", "", message)
    }

    fn begin(&mut self, rules: &Rules, time: i64) {
        if let Some(opening) = self.opening.take() {
            self.put_rules(rules, time, opening);
        }
    }

    fn put_rules(&mut self, rules: &Rules, time: i64, mut order: Value) {
        order["files"] = files_to_json(&rules.files);
        self.put_order(time, &order);
        self.writer.attach_text(time as u64, &rules.files[0].path, &rules.files[0].text);
        self.channels = vec![None; rules.program.schema.events.len()];
    }

    fn put_order(&mut self, time: i64, order: &Value) {
        self.put_json(self.own[0], time, order.to_string().as_bytes());
    }

    fn put_json(&mut self, channel: u16, time: i64, json: &[u8]) {
        let len = (json.len() as u32 + 1).to_le_bytes();
        let parts: &[&[u8]] = match self.encoding {
            Encoding::Json => &[json],
            Encoding::Cdr => &[&[0, 1, 0, 0], &len, json, &[0]],
        };
        self.writer.start_message(channel, time as u64, parts.iter().map(|it| it.len()).sum());
        parts.iter().for_each(|part| self.writer.bytes.extend_from_slice(part));
    }

    fn channel(&mut self, rules: &Rules, id: EventId) -> Option<u16> {
        let topic = rules.sources[id.0 as usize].as_deref().unwrap_or(OTHER);
        if self.encoding == Encoding::Cdr {
            return self.described_channel(topic);
        }
        let (known, event) = (&mut self.channels[id.0 as usize], &rules.program.schema[id]);
        if known.is_none() {
            *known = self.writer.channel(json_channel(topic, &event.name));
        }
        *known
    }

    fn described_channel(&mut self, topic: &str) -> Option<u16> {
        let (channel, known) = self.described.get_mut(topic)?;
        if known.is_none() {
            *known = self.writer.channel(channel.clone());
        }
        *known
    }
}

/// What only the ROS 2 node needs.
#[cfg(feature = "ros2")]
impl Recorder {
    /// Says what the messages of a topic are from now on.
    pub fn describe(&mut self, channel: LogChannel) {
        self.described.insert(channel.topic.clone(), (channel, None));
    }

    /// A message that the gate has sent. On a topic that it also reads, it is recorded as it comes back.
    pub fn release(&mut self, rules: &Rules, time: i64, topic: &str, bytes: &[u8]) {
        if rules.sources.iter().all(|source| source.as_deref() != Some(topic)) {
            match self.described_channel(topic) {
                Some(channel) => self.writer.message(channel, time as u64, bytes),
                None => self.has_no_channel_left = true,
            }
        }
    }
}

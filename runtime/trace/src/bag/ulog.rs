//! A PX4 ULog file.
//!
//! It has no index, and its topics are not in time order with each other. So a first pass finds
//! the topics and cuts the file into blocks, and looks at nothing of a message but its stamp.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use wai_msg::UlogFormats;

use super::mcap_records::Fields;
use super::ordered::{BlockFile, Entry, Ordered};
use super::part::{Catalogue, Topic};
use super::queue::{Records, Stretch};
use super::ulog_topics::{Clock, MAX_PADDING_BYTES, Subscription, subscribe};
use crate::error::Problem;
use crate::trace::Note;

pub(crate) const MAGIC: &[u8] = b"ULog\x01\x12\x35";
const HEADER_BYTES: u64 = 16;
/// More than the largest message, and little enough to stay in the cache.
const BLOCK_BYTES: u64 = 128 << 10;

mod kind {
    pub const SUBSCRIPTION: u8 = b'A';
    pub const FLAGS: u8 = b'B';
    pub const DATA: u8 = b'D';
    pub const FORMAT: u8 = b'F';
    pub const DROPOUT: u8 = b'O';
}

#[derive(Clone, Copy)]
pub(crate) struct Block {
    offset: u64,
    len: usize,
    first_time: i64,
    last_time: i64,
    has_wanted: bool,
    /// As it is before the block's first message.
    clock: Clock,
}

#[derive(Default)]
pub(crate) struct Ulog {
    topics: Vec<Topic>,
    /// By their ids.
    subscriptions: Vec<Option<Subscription>>,
    /// How often the logger lost data, and for how many milliseconds in all.
    dropouts: (u64, u64),
    /// How many wanted messages do not keep their stamps.
    restamped: u64,
    flaw: Option<Problem>,
}

/// The first pass.
struct Survey<'a> {
    log: Ulog,
    formats: UlogFormats,
    catalogue: Catalogue,
    clock: Clock,
    /// Where data was appended, as a crash dump is, perhaps in the middle of a message.
    appended: Vec<u64>,
    is_wanted: &'a dyn Fn(&str) -> bool,
}

fn damaged(what: &str) -> Problem {
    Problem::new(format!("the log is damaged: {what}"))
}

/// Takes a message's kind and body from the front of `bytes`, if all of it is there.
#[inline(always)]
fn next_message<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (&[low, high, kind], rest) = bytes.split_first_chunk()?;
    let body;
    (body, *bytes) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())?;
    Some((kind, body))
}

impl Ulog {
    pub fn open(path: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<Ordered<Ulog>, Problem> {
        let (file, mut header) = (File::open(path)?, [0; HEADER_BYTES as usize]);
        file.read_exact_at(&mut header, 0)?;
        let survey_from = |start| {
            let (log, formats, catalogue, appended) = Default::default();
            let clock = Clock::new(start);
            let mut survey = Survey { log, formats, catalogue, clock, appended, is_wanted };
            survey.blocks(&file).map(|blocks| (survey, blocks))
        };
        let (mut survey, mut blocks) =
            survey_from(Fields(&header[8..]).number::<8>().unwrap_or(0))?;
        if let Some(start) = survey.clock.better_start() {
            (survey, blocks) = survey_from(start)?;
        }
        survey.log.restamped = survey.clock.restamped;
        Ok(Ordered::new(survey.log, Arc::new(file), blocks, ()))
    }

    /// The subscription of a data message, and its fields.
    #[inline(always)]
    fn data<'a>(&self, body: &'a [u8]) -> Option<(&Subscription, &'a [u8])> {
        let (&id, fields) = body.split_first_chunk()?;
        Some((self.subscriptions.get(usize::from(u16::from_le_bytes(id)))?.as_ref()?, fields))
    }
}

impl Survey<'_> {
    /// Those up to any flaw.
    fn blocks(&mut self, file: &File) -> Result<Vec<Block>, Problem> {
        let size = file.metadata()?.len();
        let (mut blocks, mut bytes, mut offset) = (Vec::new(), Records::default(), HEADER_BYTES);
        while offset < size && self.log.flaw.is_none() {
            let ends = self.appended.iter().copied().filter(|&end| end > offset);
            let len = (ends.fold(size, u64::min) - offset).min(BLOCK_BYTES) as usize;
            file.read_exact_at(bytes.resize(len), offset)?;
            let block = self.block(offset, bytes.bytes())?;
            if block.len == 0 {
                self.log.flaw.get_or_insert(Problem::cut_short("its last message stops midway"));
            }
            offset += block.len as u64;
            blocks.extend((block.first_time <= block.last_time).then_some(block));
        }
        if self.appended.iter().any(|&start| start > size) {
            self.log.flaw.get_or_insert(Problem::cut_short("its appended data is missing"));
        } else if self.log.topics.is_empty() {
            self.log.flaw.get_or_insert(Problem::cut_short("it ends before its first topic"));
        }
        Ok(blocks)
    }

    /// The whole messages at the start of `bytes`.
    fn block(&mut self, offset: u64, bytes: &[u8]) -> Result<Block, Problem> {
        let (first_time, last_time, clock) = (i64::MAX, i64::MIN, self.clock);
        let mut block = Block { offset, len: 0, first_time, last_time, has_wanted: false, clock };
        let mut rest = bytes;
        while let Some((kind, body)) = next_message(&mut rest) {
            let data = self.log.data(body).filter(|_| kind == kind::DATA);
            if let Some((subscription, fields)) = data {
                block.has_wanted |= subscription.topic.is_some();
                if let Some(time) = self.clock.stamp(subscription, fields) {
                    block.first_time = block.first_time.min(time);
                    block.last_time = block.last_time.max(time);
                }
            } else if let Some(flaw) = self.take_in(kind, body)? {
                self.log.flaw = Some(flaw);
                break;
            }
            block.len = bytes.len() - rest.len();
            // The flags may say that the data ends within these bytes.
            if kind == kind::FLAGS {
                break;
            }
        }
        Ok(block)
    }

    /// Any message but data on a known topic. Gives the flaw at which the reading must stop.
    #[cold]
    fn take_in(&mut self, kind: u8, body: &[u8]) -> Result<Option<Problem>, Problem> {
        match (kind, body) {
            (kind::FORMAT, _) => {
                self.catalogue.add(body.len())?;
                self.formats.add(&String::from_utf8_lossy(body));
            }
            (kind::SUBSCRIPTION, &[instance, low, high, ref name @ ..]) => {
                let (log, id) = (&mut self.log, usize::from(u16::from_le_bytes([low, high])));
                log.subscriptions.resize(log.subscriptions.len().max(id + 1), None);
                if log.subscriptions[id].is_some() {
                    return Ok(Some(damaged("two topics have one id")));
                }
                let name = String::from_utf8_lossy(name);
                let (topic, mut subscription) = subscribe(&self.formats, &name, instance);
                subscription.topic =
                    (self.is_wanted)(&topic.name).then_some(log.topics.len() as u32);
                log.subscriptions[id] = Some(subscription);
                log.topics.push(self.catalogue.admit(topic)?);
            }
            (kind::FLAGS, _) => {
                // Only the first of the flags that a reader must know has a meaning: data is appended.
                let mut fields = Fields(body.get(8..).unwrap_or_default());
                if fields.number::<8>().is_none_or(|flags| flags > 1) {
                    return Err(Problem::new("the log needs a feature of ULog that is not known"));
                }
                self.appended = std::iter::from_fn(|| fields.number::<8>()).take(3).collect();
            }
            (kind::DROPOUT, _) => {
                self.log.dropouts.0 += 1;
                self.log.dropouts.1 += Fields(body).number::<2>().unwrap_or(0);
            }
            (kind::DATA, _) => return Ok(Some(damaged("data is on a topic that is not defined"))),
            // Parameters, texts and any kind that is added later.
            (b'A'..=b'Z', _) => {}
            // After a power cut, a file may end in zeros.
            (0, []) => return Ok(Some(Problem::cut_short("zeros follow its last message"))),
            _ => return Ok(Some(damaged("it holds something other than messages"))),
        }
        Ok(None)
    }
}

impl Stretch for Block {
    type Filter = ();

    fn start(&self) -> (i64, u64) {
        (self.first_time, self.offset)
    }

    fn is_sought(&self, (): ()) -> bool {
        self.has_wanted
    }

    fn heavy_bytes(&self) -> Option<usize> {
        None
    }

    /// With room for the padding that its last message may have left out.
    fn read(&self, file: &File, (): (), records: &mut Records) -> Result<(), Problem> {
        let bytes = records.resize(self.len + MAX_PADDING_BYTES);
        Ok(file.read_exact_at(&mut bytes[..self.len], self.offset)?)
    }
}

impl BlockFile for Ulog {
    type Block = Block;

    fn list(
        &self,
        block: &Block,
        records: Option<&[u8]>,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Problem> {
        if let Some(records) = records {
            let (mut rest, mut clock) = (&records[..block.len], block.clock);
            while let Some((kind, body)) = next_message(&mut rest) {
                if kind == kind::DATA
                    && let Some((subscription, fields)) = self.data(body)
                    && let Some(time) = clock.stamp(subscription, fields)
                    && let topic @ Some(_) = subscription.topic
                {
                    let start = block.len - rest.len() - fields.len();
                    let end = start + subscription.padded(fields.len());
                    entries.push(Entry { time, start: start as u32, end: end as u32, topic });
                }
            }
        }
        entries.extend(Entry::clocks(block.first_time, block.last_time));
        Ok(())
    }

    fn topics(&self) -> &[Topic] {
        &self.topics
    }

    fn flaw(&self) -> Option<Problem> {
        self.flaw.clone()
    }

    fn notes(&self) -> Vec<Note> {
        let (count, millis) = self.dropouts;
        let places = if count == 1 { "place" } else { "places" };
        let lost = (count > 0).then(|| Note {
            message: format!("the logger lost {millis} ms of data in {count} {places}"),
            hint: Some("a topic that looks stale there may not have been".to_owned()),
        });
        let have = if self.restamped == 1 { "message has" } else { "messages have" };
        let restamped = (self.restamped > 0).then(|| Note {
            message: format!("{} {have} a `timestamp` outside the log", self.restamped),
            hint: Some("such a message is taken to have come when it was logged".to_owned()),
        });
        lost.into_iter().chain(restamped).collect()
    }
}

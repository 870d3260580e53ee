//! The messages of an MCAP file in time order.
//!
//! A block is loaded when its first stamp is due, so only blocks that overlap in time are held.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::mcap_block::{Records, channel_bit};
use super::mcap_index::Index;
use super::mcap_queue::BlockQueue;
use super::mcap_records::{Fields, MessageHeader, damaged, op};
use super::mcap_stamps;
use super::part::{Head, Storage, Topic, read_stamps};
use crate::error::Problem;

const MAX_HELD_BYTES: usize = 2 << 30;

#[derive(Clone, Copy)]
enum Channel {
    Undefined,
    Unwanted,
    Wanted(u16),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    time: i64,
    start: u32,
    end: u32,
    topic: Option<u16>,
}

/// Ordered by the time of its next message, then by its place in the file.
#[derive(Default)]
struct Loaded {
    next: (i64, u64),
    records: Records,
    /// The earliest is last.
    entries: Vec<Entry>,
}

pub(crate) struct Mcap {
    topics: Vec<Topic>,
    channels: Vec<Channel>,
    /// The earliest is first.
    pending: BlockQueue,
    block_count: usize,
    current: Loaded,
    waiting: BinaryHeap<Reverse<Loaded>>,
    waiting_bytes: usize,
    message: (usize, usize),
    flaw: Option<Problem>,
}

impl Mcap {
    pub fn open(path: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<Mcap, Problem> {
        let file = Arc::new(File::open(path)?);
        let index = Index::scan(&file)?;
        let (mut topics, mut channels, mut wanted_bits) = (Vec::new(), Vec::new(), 0);
        for (id, topic) in index.topics()? {
            channels.resize(id.into(), Channel::Undefined);
            if is_wanted(&topic.name) {
                wanted_bits |= channel_bit(id);
                channels.push(Channel::Wanted(topics.len() as u16));
            } else {
                channels.push(Channel::Unwanted);
            }
            topics.push(topic);
        }
        let Index { blocks: mut pending, flaw, .. } = index;
        pending.sort_by_key(|block| (block.first_time, block.offset));
        Ok(Mcap {
            topics,
            channels,
            block_count: pending.len(),
            pending: BlockQueue::new(file, pending, wanted_bits, wanted_bits),
            current: Loaded::default(),
            waiting: BinaryHeap::new(),
            waiting_bytes: 0,
            message: (0, 0),
            flaw,
        })
    }

    /// Makes the block with the earliest message the current one.
    fn choose(&mut self) -> Result<(), Problem> {
        loop {
            let waiting = self.waiting.peek().map(|waiting| waiting.0.next);
            let pending = self.pending.peek().map(|block| (block.first_time, block.offset));
            let Some(rival) = waiting.into_iter().chain(pending).min() else { return Ok(()) };
            if !self.current.entries.is_empty() {
                if self.current.next <= rival {
                    return Ok(());
                }
                self.set_aside()?;
            }
            if Some(rival) == pending {
                self.load()?;
            } else if let Some(Reverse(loaded)) = self.waiting.pop() {
                self.waiting_bytes -= loaded.bytes();
                self.current = loaded;
            }
        }
    }

    fn set_aside(&mut self) -> Result<(), Problem> {
        let loaded = std::mem::take(&mut self.current);
        self.waiting_bytes += loaded.bytes();
        self.waiting.push(Reverse(loaded));
        if self.waiting_bytes > MAX_HELD_BYTES {
            let cause =
                format!("more than {} GiB of messages are out of order", MAX_HELD_BYTES >> 30);
            return Err(Problem::new(cause).hint("put them in order with `mcap sort`"));
        }
        Ok(())
    }

    fn load(&mut self) -> Result<(), Problem> {
        let Loaded { records, entries, .. } = &mut self.current;
        let Some((block, read)) = self.pending.next(records) else { return Ok(()) };
        let (mut first, mut last) = (block.first_time, block.last_time);
        if read? {
            let records = records.bytes();
            let mut fields = Fields(records);
            (first, last) = (i64::MAX, i64::MIN);
            while let Some((opcode, body)) = fields.record() {
                if opcode != op::MESSAGE {
                    continue;
                }
                let header =
                    MessageHeader::parse(body).ok_or_else(|| damaged("a message has no header"))?;
                let (time, end) = (header.log_time, (records.len() - fields.0.len()) as u32);
                (first, last) = (first.min(time), last.max(time));
                match self.channels.get(usize::from(header.channel)) {
                    Some(&Channel::Wanted(topic)) => {
                        let start = end - (body.len() - MessageHeader::BYTES) as u32;
                        entries.push(Entry { time, start, end, topic: Some(topic) });
                    }
                    Some(Channel::Unwanted) => {}
                    _ => return Err(damaged("a message is on a channel that is not defined")),
                }
            }
            if !fields.0.is_empty() && !block.is_cut {
                return Err(damaged("a chunk ends within a record"));
            }
        }
        if first <= last {
            let clock = |time| Entry { time, start: 0, end: 0, topic: None };
            entries.extend([clock(last), clock(first)]);
            entries.sort();
            entries.reverse();
            self.current.next = (first, block.offset);
        }
        if self.waiting.len() > 1 {
            self.current.compact();
        }
        Ok(())
    }
}

impl Loaded {
    fn bytes(&self) -> usize {
        self.records.capacity() + self.entries.capacity() * size_of::<Entry>()
    }

    /// Keeps only the wanted messages.
    fn compact(&mut self) {
        let mut kept =
            Vec::with_capacity(self.entries.iter().map(|e| (e.end - e.start) as usize).sum());
        for entry in &mut self.entries {
            let start = kept.len() as u32;
            kept.extend_from_slice(&self.records.bytes()[entry.start as usize..entry.end as usize]);
            (entry.start, entry.end) = (start, kept.len() as u32);
        }
        self.records = Records::holding(kept);
    }
}

impl Ord for Loaded {
    fn cmp(&self, other: &Loaded) -> Ordering {
        self.next.cmp(&other.next)
    }
}

impl PartialOrd for Loaded {
    fn partial_cmp(&self, other: &Loaded) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Loaded {
    fn eq(&self, other: &Loaded) -> bool {
        self.next == other.next
    }
}

impl Eq for Loaded {}

impl Storage for Mcap {
    fn topics(&self) -> &[Topic] {
        &self.topics
    }

    fn advance(&mut self) -> Result<Option<Head>, Problem> {
        self.choose()?;
        let Some(entry) = self.current.entries.pop() else { return Ok(None) };
        self.current.next.0 = self.current.entries.last().unwrap_or(&entry).time;
        self.message = (entry.start as usize, entry.end as usize);
        Ok(Some(Head { time: entry.time, topic: entry.topic.map(usize::from) }))
    }

    fn message(&self) -> &[u8] {
        &self.current.records.bytes()[self.message.0..self.message.1]
    }

    fn fraction_done(&self) -> f64 {
        1.0 - self.pending.len() as f64 / self.block_count.max(1) as f64
    }

    fn flaw(&self) -> Option<Problem> {
        self.flaw.clone()
    }

    fn stamps(&mut self, visit: &mut dyn FnMut(usize, i64)) -> Result<(), Problem> {
        let is_done = self.flaw.is_none()
            && mcap_stamps::visit(self.pending.rest(), |channel, time| {
                let Channel::Wanted(topic) = *self.channels.get(usize::from(channel))? else {
                    return None;
                };
                visit(topic.into(), time);
                Some(())
            })?;
        if is_done { Ok(()) } else { read_stamps(self, visit) }
    }
}

//! The messages of a file in time order, where the file holds them in blocks.
//!
//! A block is loaded when its first stamp is due, so only blocks that overlap in time are held.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};
use std::fs::File;
use std::sync::Arc;

use super::part::{Head, Storage, Topic, read_stamps};
use super::queue::{BlockQueue, Records, Stretch};
use crate::error::Problem;
use crate::trace::Note;

const MAX_HELD_BYTES: usize = 2 << 30;

/// What a format has to supply.
pub(crate) trait BlockFile {
    type Block: Stretch;

    /// Adds a block's entries in any order. It comes with no records if nothing in it is sought.
    fn list(
        &self,
        block: &Self::Block,
        records: Option<&[u8]>,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Problem>;
    fn topics(&self) -> &[Topic];
    fn flaw(&self) -> Option<Problem>;

    fn notes(&self) -> Vec<Note> {
        Vec::new()
    }

    /// Does [`Storage::stamps`] and says so, if an index has the stamps. The earliest block is first.
    fn indexed_stamps(
        &self,
        _blocks: (&File, &VecDeque<Self::Block>),
        _visit: &mut dyn FnMut(usize, i64),
    ) -> Result<bool, Problem> {
        Ok(false)
    }
}

/// A wanted message and where its data lies in its block, or just a time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    pub time: i64,
    pub start: u32,
    pub end: u32,
    pub topic: Option<u32>,
}

impl Entry {
    /// The entries by which a block moves the clock, unless it has no stamp.
    pub fn clocks(first: i64, last: i64) -> impl Iterator<Item = Entry> {
        let times = [last, first].into_iter().filter(move |_| first <= last);
        times.map(|time| Entry { time, start: 0, end: 0, topic: None })
    }
}

/// Ordered by the time of its next message, then by its place in the file.
#[derive(Default)]
struct Loaded {
    next: (i64, u64),
    records: Records,
    /// The earliest is last.
    entries: Vec<Entry>,
}

pub(crate) struct Ordered<F: BlockFile> {
    format: F,
    /// The earliest is first.
    pending: BlockQueue<F::Block>,
    block_count: usize,
    current: Loaded,
    /// A block that has been used up, kept for its memory.
    spare: Loaded,
    waiting: BinaryHeap<Reverse<Loaded>>,
    waiting_bytes: usize,
    message: (usize, usize),
}

impl<F: BlockFile> Ordered<F> {
    pub fn new(
        format: F,
        file: Arc<File>,
        mut blocks: Vec<F::Block>,
        filter: <F::Block as Stretch>::Filter,
    ) -> Ordered<F> {
        blocks.sort_by_key(Stretch::start);
        Ordered {
            format,
            block_count: blocks.len(),
            pending: BlockQueue::new(file, blocks, filter),
            current: Loaded::default(),
            spare: Loaded::default(),
            waiting: BinaryHeap::new(),
            waiting_bytes: 0,
            message: (0, 0),
        }
    }

    /// Makes the block with the earliest message the current one.
    #[inline]
    fn choose(&mut self) -> Result<(), Problem> {
        loop {
            let waiting = self.waiting.peek().map(|waiting| waiting.0.next);
            let pending = self.pending.peek().map(Stretch::start);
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
                self.spare = std::mem::replace(&mut self.current, loaded);
            }
        }
    }

    fn set_aside(&mut self) -> Result<(), Problem> {
        let loaded = std::mem::replace(&mut self.current, std::mem::take(&mut self.spare));
        self.waiting_bytes += loaded.bytes();
        self.waiting.push(Reverse(loaded));
        if self.waiting_bytes > MAX_HELD_BYTES {
            let cause =
                format!("more than {} GiB of messages are out of order", MAX_HELD_BYTES >> 30);
            return Err(Problem::new(cause).hint("put them in order, as `mcap sort` does"));
        }
        Ok(())
    }

    #[inline(never)]
    fn load(&mut self) -> Result<(), Problem> {
        let Loaded { next, records, entries } = &mut self.current;
        let Some((block, read)) = self.pending.next(records) else { return Ok(()) };
        self.format.list(&block, read?.then(|| records.bytes()), entries)?;
        entries.sort();
        entries.reverse();
        *next = (entries.last().map_or(0, |entry| entry.time), block.start().1);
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

impl<F: BlockFile> Storage for Ordered<F> {
    fn topics(&self) -> &[Topic] {
        self.format.topics()
    }

    fn advance(&mut self) -> Result<Option<Head>, Problem> {
        self.choose()?;
        let Some(entry) = self.current.entries.pop() else { return Ok(None) };
        self.current.next.0 = self.current.entries.last().unwrap_or(&entry).time;
        self.message = (entry.start as usize, entry.end as usize);
        Ok(Some(Head { time: entry.time, topic: entry.topic.map(|topic| topic as usize) }))
    }

    fn message(&self) -> &[u8] {
        &self.current.records.bytes()[self.message.0..self.message.1]
    }

    fn fraction_done(&self) -> f64 {
        1.0 - self.pending.len() as f64 / self.block_count.max(1) as f64
    }

    fn flaw(&self) -> Option<Problem> {
        self.format.flaw()
    }

    fn notes(&self) -> Vec<Note> {
        self.format.notes()
    }

    fn stamps(&mut self, visit: &mut dyn FnMut(usize, i64)) -> Result<(), Problem> {
        if self.format.indexed_stamps(self.pending.rest(), visit)? {
            Ok(())
        } else {
            read_stamps(self, visit)
        }
    }
}

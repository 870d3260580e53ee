//! The messages of an MCAP file.

use std::collections::VecDeque;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::mcap_block::{Block, Channels, channel_bit};
use super::mcap_index::Index;
use super::mcap_records::{Fields, MessageHeader, damaged, op};
use super::mcap_stamps;
use super::ordered::{BlockFile, Entry, Ordered};
use super::part::Topic;
use crate::error::Problem;

#[derive(Clone, Copy)]
enum Channel {
    Undefined,
    Unwanted,
    Wanted(u32),
}

pub(crate) struct Mcap {
    topics: Vec<Topic>,
    channels: Vec<Channel>,

    flaw: Option<Problem>,
}

impl Mcap {
    pub fn open(path: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<Ordered<Mcap>, Problem> {
        let file = Arc::new(File::open(path)?);
        let index = Index::scan(&file)?;
        let (mut topics, mut channels, mut wanted_bits) = (Vec::new(), Vec::new(), 0);
        for (id, topic) in index.topics()? {
            channels.resize(id.into(), Channel::Undefined);
            if is_wanted(&topic.name) {
                wanted_bits |= channel_bit(id);
                channels.push(Channel::Wanted(topics.len() as u32));
            } else {
                channels.push(Channel::Unwanted);
            }
            topics.push(topic);
        }
        let Index { blocks, flaw, .. } = index;
        let filter = Channels { sought: wanted_bits, wanted: wanted_bits };
        Ok(Ordered::new(Mcap { topics, channels, flaw }, file, blocks, filter))
    }
}

impl BlockFile for Mcap {
    type Block = Block;

    fn list(
        &self,
        block: &Block,
        records: Option<&[u8]>,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Problem> {
        let (mut first, mut last) = (block.first_time, block.last_time);
        if let Some(records) = records {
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
        entries.extend(Entry::clocks(first, last));
        Ok(())
    }

    fn topics(&self) -> &[Topic] {
        &self.topics
    }

    fn flaw(&self) -> Option<Problem> {
        self.flaw.clone()
    }

    fn indexed_stamps(
        &self,
        blocks: (&File, &VecDeque<Block>),
        visit: &mut dyn FnMut(usize, i64),
    ) -> Result<bool, Problem> {
        Ok(self.flaw.is_none()
            && mcap_stamps::visit(blocks, |channel, time| {
                let Channel::Wanted(topic) = *self.channels.get(usize::from(channel))? else {
                    return None;
                };
                visit(topic as usize, time);
                Some(())
            })?)
    }
}

//! The times of an MCAP file's messages, from the indices that follow its chunks.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use super::mcap_block::{Block, Packing};
use super::mcap_records::{Fields, MAX_BLOCK_BYTES, PREFIX_BYTES, damaged, op, stamp};
use crate::error::Problem;

/// Each takes 16 bytes.
const MAX_HELD_STAMPS: usize = 1 << 26;

/// Gives `visit` the channel and the time of each message in time order, and says whether every
/// chunk had an index. If not, it has given none. The earliest of `blocks` is first.
pub(crate) fn visit(
    (file, blocks): (&File, &VecDeque<Block>),
    mut visit: impl FnMut(u16, i64) -> Option<()>,
) -> Result<bool, Problem> {
    let (mut reader, mut body) = (BufReader::new(file), Vec::new());
    for block in blocks {
        if block.packing == Packing::Loose || !has_index(&mut reader, block)? {
            return Ok(false);
        }
    }
    let mut held = BinaryHeap::new();
    for (at, block) in blocks.iter().enumerate() {
        reader.seek(SeekFrom::Start(block.offset + block.len))?;
        while let Some(len) = index_length(&mut reader)? {
            body.clear();
            reader.by_ref().take(len.min(MAX_BLOCK_BYTES)).read_to_end(&mut body)?;
            let mut fields = Fields(&body);
            let (channel, entries) = (fields.number::<2>().zip(fields.bytes::<4>()))
                .ok_or_else(|| damaged("a message index ends early"))?;
            let times = entries.chunks_exact(16).filter_map(|entry| Fields(entry).number::<8>());
            held.extend(times.map(|time| Reverse((stamp(time), channel as u16))));
            if held.len() > MAX_HELD_STAMPS {
                return Err(Problem::new("too many messages are out of order")
                    .hint("put them in order with `mcap sort`"));
            }
        }
        let next = blocks.get(at + 1).map_or(i64::MAX, |next| next.first_time);
        while let Some(&Reverse((time, channel))) = held.peek().filter(|it| it.0.0 <= next) {
            held.pop();
            visit(channel, time)
                .ok_or_else(|| damaged("a message is on a channel that is not defined"))?;
        }
    }
    Ok(true)
}

/// Whether an index that is not empty follows the chunk.
fn has_index(reader: &mut BufReader<&File>, block: &Block) -> Result<bool, Problem> {
    const EMPTY_BYTES: u64 = 6;
    reader.seek(SeekFrom::Start(block.offset + block.len))?;
    while let Some(len) = index_length(reader)? {
        if len > EMPTY_BYTES {
            return Ok(true);
        }
        reader.seek_relative(len as i64)?;
    }
    Ok(false)
}

/// The length of the next record, if that is a message index.
fn index_length(reader: &mut impl Read) -> Result<Option<u64>, Problem> {
    let mut prefix = [0; PREFIX_BYTES as usize];
    reader.read_exact(&mut prefix)?;
    let [opcode, len @ ..] = prefix;
    Ok((opcode == op::MESSAGE_INDEX).then_some(u64::from_le_bytes(len)))
}

//! Reading a stretch of an MCAP file, without the data of the messages that nobody wants.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::mcap_records::{
    ChunkHeader, Fields, MAX_BLOCK_BYTES, MessageHeader, PREFIX_BYTES, op, too_large, unpack_chunk,
};
use super::queue::{Records, Stretch};
use crate::error::Problem;

/// One more call to the kernel costs about as much as copying this many bytes.
const READ_BYTES: usize = 4 << 10;
const MESSAGE_START_BYTES: usize = PREFIX_BYTES as usize + MessageHeader::BYTES;

/// A chunk, or a run of records that are in none.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub offset: u64,
    pub len: u64,
    pub first_time: i64,
    pub last_time: i64,
    pub packing: Packing,
    pub is_cut: bool,
    /// The [`channel_bit`] of each of its channels, or 0 if the file does not say.
    pub channels: u128,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    /// Records that are in no chunk.
    Loose,
    /// A whole chunk whose records follow its header as they are, so that any can be passed over.
    Plain,
    /// Any other chunk. Compression and a checksum both need every byte. With the size it claims.
    Sealed(u32),
}

pub(crate) fn channel_bit(channel: u16) -> u128 {
    1 << (channel % 128)
}

/// Channels, each by its [`channel_bit`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Channels {
    /// Those that make a block worth reading.
    pub sought: u128,
    /// Those whose data is wanted.
    pub wanted: u128,
}

impl Packing {
    /// Of a chunk of `len` bytes that starts with `head`.
    pub fn of_chunk(head: &[u8], len: u64, is_cut: bool) -> Packing {
        let Some(header) = ChunkHeader::parse(head) else { return Packing::Sealed(0) };
        let rest = len - header.bytes as u64;
        let is_plain = header.compression.is_empty() && header.crc == 0 && !is_cut;
        if is_plain && header.size == rest && header.stored == rest {
            return Packing::Plain;
        }
        Packing::Sealed(header.size.min(MAX_BLOCK_BYTES) as u32)
    }
}

impl Stretch for Block {
    type Filter = Channels;

    fn start(&self) -> (i64, u64) {
        (self.first_time, self.offset)
    }

    fn is_sought(&self, channels: Channels) -> bool {
        self.channels == 0 || self.channels & channels.sought != 0
    }

    fn heavy_bytes(&self) -> Option<usize> {
        let Packing::Sealed(size) = self.packing else { return None };
        Some(self.len.min(MAX_BLOCK_BYTES) as usize + size as usize)
    }

    /// A message on a channel that is not wanted may come without its data.
    fn read(
        &self,
        file: &File,
        Channels { wanted, .. }: Channels,
        records: &mut Records,
    ) -> Result<(), Problem> {
        if self.len > MAX_BLOCK_BYTES {
            return Err(too_large());
        }
        let header = match self.packing {
            Packing::Loose => 0,
            Packing::Plain => ChunkHeader::PLAIN_BYTES as u64,
            Packing::Sealed(_) => {
                records.packed.resize(self.len as usize, 0);
                file.read_exact_at(&mut records.packed, self.offset)?;
                let start = unpack_chunk(&mut records.packed, &mut records.bytes, self.is_cut)?;
                records.span = (start, records.bytes.len());
                return Ok(());
            }
        };
        let is_all_wanted = self.channels != 0 && self.channels & !wanted == 0;
        let first_read = if is_all_wanted { usize::MAX } else { READ_BYTES };
        records.skim(file, (self.offset + header, self.offset + self.len), wanted, first_read)
    }
}

impl Records {
    /// Goes from record to record, so it meets whatever damage reading every byte would meet, and
    /// a wrong index cannot hide a message. Reads grow until there is data to pass over.
    fn skim(
        &mut self,
        file: &File,
        (mut offset, end): (u64, u64),
        wanted: u128,
        mut step: usize,
    ) -> Result<(), Problem> {
        // The records before `whole` have been seen to their ends.
        let (mut whole, mut filled) = (0, 0);
        while offset < end {
            let len = step.min((end - offset) as usize);
            if self.bytes.len() < filled + len {
                self.bytes.resize(filled + len, 0);
            }
            file.read_exact_at(&mut self.bytes[filled..filled + len], offset)?;
            (filled, offset, step) = (filled + len, offset + len as u64, 2 * len);
            if offset == end {
                break;
            }
            let mut fields = Fields(&self.bytes[whole..filled]);
            while fields.record().is_some() {}
            whole = filled - fields.0.len();
            let missing = unwanted_rest(fields.0, wanted);
            if let Some(missing) = missing.filter(|&missing| missing <= end - offset) {
                let len = (MessageHeader::BYTES as u64).to_le_bytes();
                self.bytes[whole + 1..][..len.len()].copy_from_slice(&len);
                whole += MESSAGE_START_BYTES;
                (filled, offset) = (whole, offset + missing);
                if missing > READ_BYTES as u64 {
                    step = READ_BYTES;
                }
            }
        }
        self.span = (0, filled);
        Ok(())
    }
}

/// If `start` is the first part of a message that is not wanted, how many bytes are still to come.
fn unwanted_rest(start: &[u8], wanted: u128) -> Option<u64> {
    let mut fields = Fields(start);
    let (opcode, len) = (fields.number::<1>()? as u8, fields.number::<8>()?);
    let header = MessageHeader::parse(fields.0)?;
    let is_unwanted = opcode == op::MESSAGE && channel_bit(header.channel) & wanted == 0;
    len.checked_sub(fields.0.len() as u64).filter(|_| is_unwanted)
}

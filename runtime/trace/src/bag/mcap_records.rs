//! The records of an MCAP file.
//!
//! They are read here rather than by a library so that a length is never trusted before its bytes
//! are there, and so that half a chunk still gives its messages.

use std::cell::RefCell;
use std::io::Read;

use crate::error::{Problem, quoted};

pub(crate) const MAGIC: &[u8] = b"\x89MCAP0\r\n";
/// An opcode and a length.
pub(crate) const PREFIX_BYTES: u64 = 9;
/// The most that one chunk or one message may hold.
pub(crate) const MAX_BLOCK_BYTES: u64 = 1 << 30;

pub(crate) mod op {
    pub const FOOTER: u8 = 0x02;
    pub const SCHEMA: u8 = 0x03;
    pub const CHANNEL: u8 = 0x04;
    pub const MESSAGE: u8 = 0x05;
    pub const CHUNK: u8 = 0x06;
    pub const MESSAGE_INDEX: u8 = 0x07;
    pub const DATA_END: u8 = 0x0f;
}

pub(crate) fn damaged(what: &str) -> Problem {
    Problem::new(format!("the file is damaged: {what}")).hint("`mcap recover` may save the rest")
}

pub(crate) fn too_large() -> Problem {
    Problem::new(format!("a chunk or a message is larger than {} GiB", MAX_BLOCK_BYTES >> 30))
}

/// The fields of a record, taken from the front.
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn number<const SIZE: usize>(&mut self) -> Option<u64> {
        let mut bytes = [0; 8];
        bytes[..SIZE].copy_from_slice(self.0.split_off(..SIZE)?);
        Some(u64::from_le_bytes(bytes))
    }

    /// Bytes that follow their length, which takes `SIZE` bytes.
    #[inline]
    pub fn bytes<const SIZE: usize>(&mut self) -> Option<&'a [u8]> {
        let len = usize::try_from(self.number::<SIZE>()?).ok()?;
        self.0.split_off(..len)
    }

    pub fn text(&mut self) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes::<4>()?).into_owned())
    }

    /// The opcode and the body of the next record, which stays in place if it is not whole.
    #[inline]
    pub fn record(&mut self) -> Option<(u8, &'a [u8])> {
        let mut rest = Fields(self.0);
        let record = (rest.number::<1>().filter(|&op| op != 0)? as u8, rest.bytes::<8>()?);
        *self = rest;
        Some(record)
    }
}

/// What precedes a message's data.
pub(crate) struct MessageHeader {
    pub channel: u16,
    pub log_time: i64,
}

impl MessageHeader {
    pub const BYTES: usize = 22;

    #[inline]
    pub fn parse(body: &[u8]) -> Option<MessageHeader> {
        let mut fields = Fields(body.get(..MessageHeader::BYTES)?);
        let (channel, _sequence) = (fields.number::<2>()? as u16, fields.number::<4>()?);
        Some(MessageHeader { channel, log_time: stamp(fields.number::<8>()?) })
    }
}

#[inline]
pub(crate) fn stamp(nanos: u64) -> i64 {
    i64::try_from(nanos).unwrap_or(i64::MAX)
}

/// What precedes a chunk's records.
pub(crate) struct ChunkHeader<'a> {
    /// Of the records once they are unpacked.
    pub size: u64,
    pub crc: u64,
    pub compression: &'a [u8],
    pub stored: u64,
    /// Its own size.
    pub bytes: usize,
}

impl ChunkHeader<'_> {
    /// Its size if it names no compression.
    pub const PLAIN_BYTES: usize = 40;

    pub fn parse(body: &[u8]) -> Option<ChunkHeader<'_>> {
        let mut fields = Fields(body.get(16..)?);
        let (size, crc) = (fields.number::<8>()?, fields.number::<4>()?);
        let (compression, stored) = (fields.bytes::<4>()?, fields.number::<8>()?);
        Some(ChunkHeader { size, crc, compression, stored, bytes: body.len() - fields.0.len() })
    }
}

/// Unpacks a sound zstd chunk in one go, which saves a copy. Says whether it was one.
fn unpack_at_once(packed: &[u8], size: usize, records: &mut Vec<u8>) -> bool {
    thread_local! {
        static DECODER: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
    }
    records.clear();
    !packed.is_empty()
        && records.try_reserve(size).is_ok()
        && DECODER.with_borrow_mut(|it| it.decompress_to_buffer(packed, records).is_ok())
}

/// Leaves the records of the chunk `body` in `records`, and returns where they start.
/// Of a chunk that `is_cut`, it leaves as many as are there.
pub(crate) fn unpack_chunk(
    body: &mut Vec<u8>,
    records: &mut Vec<u8>,
    is_cut: bool,
) -> Result<usize, Problem> {
    let ChunkHeader { size, crc, compression, stored, bytes: start } =
        ChunkHeader::parse(body).ok_or_else(|| damaged("a chunk has no header"))?;
    let compression = String::from_utf8_lossy(compression).into_owned();
    if !is_cut {
        if size > MAX_BLOCK_BYTES {
            return Err(too_large());
        }
        body.truncate(start.saturating_add(usize::try_from(stored).unwrap_or(usize::MAX)));
    }
    let limit = if is_cut { MAX_BLOCK_BYTES } else { size + 1 };
    let is_unpacked =
        compression == "zstd" && !is_cut && unpack_at_once(&body[start..], size as usize, records);
    let mut inflate = |decoder: &mut dyn Read| {
        records.clear();
        decoder.take(limit).read_to_end(records).map(|_| 0)
    };
    let unpacked = match compression.as_str() {
        _ if is_unpacked => Ok(0),
        "zstd" => {
            zstd::Decoder::with_buffer(&body[start..]).and_then(|mut decoder| inflate(&mut decoder))
        }
        "lz4" => inflate(&mut lz4_flex::frame::FrameDecoder::new(&body[start..])),
        "" => {
            std::mem::swap(body, records);
            Ok(start)
        }
        other => {
            return Err(Problem::new(format!(
                "chunks compressed with {} cannot be read",
                quoted(other)
            )));
        }
    };
    if is_cut {
        return Ok(unpacked.unwrap_or(0));
    }
    let start = unpacked.map_err(|error| damaged(&format!("a chunk does not unpack ({error})")))?;
    let records = &records[start..];
    if records.len() as u64 != size || crc != 0 && u64::from(crc32fast::hash(records)) != crc {
        return Err(damaged("a chunk fails its checksum or has the wrong size"));
    }
    Ok(start)
}

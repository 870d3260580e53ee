//! The records of a ROS 1 bag, format 2.0.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use wai_schema::NANOS_PER_SECOND;

use super::mcap_records::{Fields, MAX_BLOCK_BYTES, too_large};
use super::queue::Records;
use crate::error::{Problem, quoted};

/// A record's header holds a few short fields. A connection's definition is in its data.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// How much is unpacked at a time, so that a false size takes no memory.
const STEP_BYTES: usize = 64 << 10;

pub(super) mod op {
    pub const MESSAGE: u8 = 0x02;
    pub const BAG_HEADER: u8 = 0x03;
    pub const CHUNK: u8 = 0x05;
    pub const CHUNK_INFO: u8 = 0x06;
    pub const CONNECTION: u8 = 0x07;
}

pub(super) fn damaged(what: &str) -> Problem {
    Problem::new(format!("the bag is damaged: {what}")).hint("`rosbag reindex` may save the rest")
}

/// A list of `name=value` fields, each after its length.
#[derive(Clone, Copy)]
pub(super) struct Header<'a>(pub &'a [u8]);

impl<'a> Header<'a> {
    #[inline(always)]
    fn fields(self) -> impl Iterator<Item = &'a [u8]> {
        let mut fields = Fields(self.0);
        std::iter::from_fn(move || fields.bytes::<4>())
    }

    pub fn get(self, name: &str) -> Option<&'a [u8]> {
        self.fields().find_map(|field| field.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    }

    pub fn number<const SIZE: usize>(self, name: &str) -> Option<u64> {
        Fields(self.get(name)?).number::<SIZE>()
    }

    pub fn op(self) -> Option<u8> {
        self.get("op")?.first().copied()
    }

    pub fn time(self, name: &str) -> Option<i64> {
        self.number::<8>(name).map(nanos)
    }

    /// The connection and the time, if this is a message's header.
    #[inline(always)]
    pub fn message(self) -> Option<(u32, i64)> {
        let (mut op, mut connection, mut time) = (None, None, None);
        for field in self.fields() {
            match field {
                &[b'o', b'p', b'=', code] => op = Some(code),
                [b'c', b'o', b'n', b'n', b'=', id @ ..] => connection = id.first_chunk(),
                [b't', b'i', b'm', b'e', b'=', stamp @ ..] => time = stamp.first_chunk(),
                _ => {}
            }
        }
        let message = (u32::from_le_bytes(*connection?), nanos(u64::from_le_bytes(*time?)));
        (op? == op::MESSAGE).then_some(message)
    }
}

/// The low half counts seconds, and the high half nanoseconds.
#[inline(always)]
fn nanos(stamp: u64) -> i64 {
    i64::from(stamp as u32) * NANOS_PER_SECOND + (stamp >> 32) as i64
}

/// Takes a record's header and data from the front of `records`, if all of it is there.
#[inline(always)]
pub(super) fn next_record<'a>(records: &mut &'a [u8]) -> Option<(Header<'a>, &'a [u8])> {
    let mut fields = Fields(records);
    let record = (Header(fields.bytes::<4>()?), fields.bytes::<4>()?);
    *records = fields.0;
    Some(record)
}

/// A record of the file itself, whose data has not been read.
pub(super) struct Record {
    header: Vec<u8>,
    pub data_offset: u64,
    pub data_len: u64,
}

impl Record {
    /// `None` if the file ends before the record's data starts, or no record is there.
    pub fn at(file: &File, offset: u64) -> Option<Record> {
        let mut length = [0; 4];
        file.read_exact_at(&mut length, offset).ok()?;
        let len = Some(u64::from(u32::from_le_bytes(length)));
        let len = len.filter(|len| (1..=MAX_HEADER_BYTES).contains(len))?;
        let mut header = vec![0; len as usize + 4];
        file.read_exact_at(&mut header, offset + 4).ok()?;
        let data_len = Fields(&header.split_off(len as usize)).number::<4>()?;
        Some(Record { header, data_offset: offset + 8 + len, data_len })
    }

    pub fn header(&self) -> Header<'_> {
        Header(&self.header)
    }

    pub fn end(&self) -> u64 {
        self.data_offset + self.data_len
    }

    /// Leaves as much of its data in `data` as the file has.
    pub fn read(&self, file: &File, data: &mut Records) -> Result<(), Problem> {
        let len = self.data_len.min(file.metadata()?.len().saturating_sub(self.data_offset));
        if len > MAX_BLOCK_BYTES {
            return Err(too_large());
        }
        Ok(file.read_exact_at(data.resize(len as usize), self.data_offset)?)
    }

    /// Leaves this chunk's records in `records`. Of one that `is_cut`, as many as are there.
    pub fn unpack(
        mut self,
        file: &File,
        is_cut: bool,
        records: &mut Records,
    ) -> Result<(), Problem> {
        // The recorder fills in a chunk's length only once it has written all of it.
        if is_cut {
            self.data_len = u32::MAX.into();
        }
        let header = self.header();
        let (compression, size) = (header.get("compression").zip(header.number::<4>("size")))
            .ok_or_else(|| damaged("a chunk is not where the index says"))?;
        if size > MAX_BLOCK_BYTES {
            return Err(too_large());
        }
        let unpacked = match compression {
            b"none" => self.read(file, records).map(Ok)?,
            _ => {
                // Each buffer keeps its role, so that neither grows to the other's size.
                let mut packed = Records::holding(std::mem::take(&mut records.packed));
                self.read(file, &mut packed)?;
                let size = (!is_cut).then_some(size as usize);
                let unpacked = inflate(decoder(compression, packed.bytes())?, size, records);
                records.packed = packed.bytes;
                unpacked
            }
        };
        match unpacked {
            _ if is_cut => Ok(()),
            Err(error) => Err(damaged(&format!("a chunk does not unpack ({error})"))),
            Ok(()) if records.bytes().len() as u64 != size => {
                Err(damaged("a chunk has the wrong size"))
            }
            Ok(()) => Ok(()),
        }
    }
}

fn decoder<'a>(compression: &[u8], packed: &'a [u8]) -> Result<Box<dyn Read + 'a>, Problem> {
    match compression {
        b"bz2" => Ok(Box::new(bzip2::bufread::BzDecoder::new(packed))),
        b"lz4" => Ok(Box::new(lz4_flex::frame::FrameDecoder::new(packed))),
        _ => Err(Problem::new(format!(
            "chunks compressed with {} cannot be read",
            quoted(compression)
        ))),
    }
}

/// Leaves what unpacks in `records`, up to one byte more than any stated `size`. Unlike
/// `read_to_end`, it does not clear a buffer that has been used before.
fn inflate(decoder: impl Read, size: Option<usize>, records: &mut Records) -> io::Result<()> {
    let limit = size.map_or(MAX_BLOCK_BYTES as usize, |size| size + 1);
    let mut decoder = decoder.take(limit as u64);
    records.resize(0);
    loop {
        let filled = records.bytes().len();
        let read = decoder.read(&mut records.resize(limit.min(filled + STEP_BYTES))[filled..]);
        records.resize(filled + read.as_ref().map_or(0, |&len| len));
        if read? == 0 {
            return Ok(());
        }
    }
}

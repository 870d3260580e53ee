//! Finds the rows of `messages` in a database whose tree no longer leads to them.
//!
//! A growing table gets new interior pages at the file's end, so a cut loses those first. The
//! leaves before the cut are whole, and the shape of their rows tells them from other tables'.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use wai_schema::MAX_RECORD_BYTES;

use crate::error::Problem;

const TABLE_LEAF: u8 = 13;
const LEAF_HEADER_BYTES: usize = 8;
const MIN_USABLE_BYTES: usize = 480;

pub(super) struct Row<'a> {
    pub id: i64,
    pub topic: i64,
    pub time: i64,
    pub data: &'a [u8],
}

/// The whole pages of a database file.
pub(super) struct Pages {
    file: File,
    size: usize,
    /// A page's bytes less those reserved at its end.
    usable: usize,
    count: u64,
    /// Whether the header counts more.
    pub is_truncated: bool,
}

impl Pages {
    pub fn open(path: &Path) -> io::Result<Pages> {
        let (mut file, mut header) = (File::open(path)?, [0; 32]);
        file.read_exact(&mut header)?;
        let size = match u16::from_be_bytes([header[16], header[17]]) {
            1 => 1 << 16,
            size => usize::from(size),
        };
        let claimed = u32::from_be_bytes([header[28], header[29], header[30], header[31]]);
        let count = file.metadata()?.len().checked_div(size as u64).unwrap_or(0);
        let (usable, is_truncated) =
            (size.saturating_sub(header[20].into()), size > 0 && count < claimed.into());
        Ok(Pages { file, size, usable, count, is_truncated })
    }

    pub fn bytes(&self) -> u64 {
        self.count * self.size as u64
    }

    /// Visits, in file order, each row with an id above `after` that is there in full.
    pub fn salvage(
        &mut self,
        after: i64,
        mut visit: impl FnMut(Row<'_>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let (mut page, mut payload) = (vec![0; self.size], Vec::new());
        // Rows share no bytes, so this stops only chains that loop or are used twice.
        let mut budget = self.bytes();
        for number in 2..=self.count {
            self.read(number, &mut page)?;
            if self.usable < MIN_USABLE_BYTES || page[0] != TABLE_LEAF {
                continue;
            }
            let (page, cells) = (&page[..self.usable], u16::from_be_bytes([page[3], page[4]]));
            for pointer in page[LEAF_HEADER_BYTES..].as_chunks().0.iter().take(cells.into()) {
                let mut cell = page.get(u16::from_be_bytes(*pointer).into()..).unwrap_or_default();
                let (Some(len), Some(id)) = (varint(&mut cell), varint(&mut cell)) else { break };
                if id as i64 <= after || len > budget.min(MAX_RECORD_BYTES.into()) {
                    continue;
                }
                budget -= len;
                if self.gather(cell, len as usize, &mut payload)? {
                    message(id as i64, &payload).map_or(Ok(()), &mut visit)?;
                }
            }
        }
        Ok(())
    }

    /// Joins a cell's own bytes to those on its overflow pages, and says whether all are there.
    fn gather(&mut self, cell: &[u8], len: usize, payload: &mut Vec<u8>) -> io::Result<bool> {
        let Some((own, rest)) = cell.split_at_checked(self.local_len(len)) else {
            return Ok(false);
        };
        own.clone_into(payload);
        let mut next = rest.first_chunk().copied().unwrap_or_default();
        while payload.len() < len {
            let (number, start) = (u32::from_be_bytes(next).into(), payload.len());
            if !(2..=self.count).contains(&number) {
                return Ok(false);
            }
            payload.resize(len.min(start + self.usable - next.len()), 0);
            self.read(number, &mut next)?;
            self.file.read_exact(&mut payload[start..])?;
        }
        Ok(true)
    }

    /// How much of a payload SQLite keeps on the leaf.
    fn local_len(&self, len: usize) -> usize {
        let (most, least) = (self.usable - 35, (self.usable - 12) * 32 / 255 - 23);
        if len <= most {
            return len;
        }
        let remainder = least + (len - least) % (self.usable - 4);
        if remainder <= most { remainder } else { least }
    }

    fn read(&mut self, number: u64, start: &mut [u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start((number - 1) * self.size as u64))?;
        self.file.read_exact(start)
    }
}

/// A record of the id's placeholder, two integers and a blob.
fn message(id: i64, payload: &[u8]) -> Option<Row<'_>> {
    let mut header = payload;
    let mut body = payload.get(usize::try_from(varint(&mut header)?).ok()?..)?;
    let [key, topic, time, data] = [(); 4].map(|()| varint(&mut header));
    let (topic, time) = (integer(topic?, &mut body)?, integer(time?, &mut body)?);
    let is_message = key? == 0 && data? == 12 + 2 * body.len() as u64;
    is_message.then_some(Row { id, topic, time, data: body })
}

fn integer(serial_type: u64, body: &mut &[u8]) -> Option<i64> {
    let len = match serial_type {
        1..=4 => serial_type as usize,
        5 => 6,
        6 => 8,
        8 | 9 => return Some(serial_type as i64 - 8),
        _ => return None,
    };
    let (&first, rest) = body.split_off(..len)?.split_first()?;
    Some(rest.iter().fold((first as i8).into(), |value, &byte| value << 8 | i64::from(byte)))
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    Some(value << 8 | u64::from(*bytes.split_off_first()?))
}

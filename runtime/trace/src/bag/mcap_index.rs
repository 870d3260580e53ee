//! A first pass over an MCAP file: its channels, and where its messages lie.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::definition::Definition;
use super::mcap_block::{Block, Channels, Packing, channel_bit};
use super::mcap_records::{
    ChunkHeader, Fields, MAGIC, MAX_BLOCK_BYTES, MessageHeader, PREFIX_BYTES, damaged, op, stamp,
    too_large,
};
use super::part::{Catalogue, Topic};
use super::queue::{BlockQueue, Records};
use crate::error::Problem;

/// Messages outside chunks are read in blocks of about this size.
const RUN_BYTES: u64 = 256 << 10;
/// Enough for the indices between two chunks, and little of what lies in either.
const WALK_BYTES: usize = 2 << 10;

#[derive(Default)]
pub(crate) struct Index {
    pub blocks: Vec<Block>,
    pub flaw: Option<Problem>,
    schemas: BTreeMap<u16, (String, Option<Definition>)>,
    channels: BTreeMap<u16, (u16, String, String)>,
    /// The size of their records. Past the limit, no more are kept.
    catalogue: Catalogue,
    /// Whether the summary lists the channels, so that no chunk has to be opened to find them.
    has_summary: bool,
}

impl Index {
    pub fn scan(file: &Arc<File>) -> Result<Index, Problem> {
        let mut index = Index::default();
        let size = file.metadata()?.len();
        if !index.walk(file, size)? {
            let mut tail = Vec::new();
            let mut file = &**file;
            file.seek(SeekFrom::Start(size.saturating_sub(MAGIC.len() as u64)))?;
            file.read_to_end(&mut tail)?;
            index.flaw = Some(if tail == MAGIC && size > MAGIC.len() as u64 {
                damaged("its records do not lead to its footer")
            } else {
                Problem::cut_short("the MCAP file has no footer")
            });
        }
        let lacks_schema =
            |&(schema, ..): &(u16, _, _)| schema != 0 && !index.schemas.contains_key(&schema);
        if !index.has_summary || index.flaw.is_some() || index.channels.values().any(lacks_schema) {
            index.open_chunks(file);
        }
        index.catalogue.add(0).map(|()| index)
    }

    /// Each channel's id and topic.
    pub fn topics(&self) -> Result<Vec<(u16, Topic)>, Problem> {
        let mut catalogue = Catalogue::default();
        let topic = |(&id, (schema, name, encoding)): (&u16, &(u16, String, String))| {
            let (type_name, definition) = self.schemas.get(schema).cloned().unwrap_or_default();
            let (name, encoding) = (name.clone(), encoding.clone());
            Ok((id, catalogue.admit(Topic { name, type_name, encoding, definition })?))
        };
        self.channels.iter().map(topic).collect()
    }

    /// Visits the records outside chunks, and says whether they end in the footer.
    fn walk(&mut self, file: &File, size: u64) -> Result<bool, Problem> {
        let mut reader = Window::new(file, size);
        let (mut offset, mut body, mut is_in_summary) = (MAGIC.len() as u64, Vec::new(), false);
        while offset + PREFIX_BYTES <= size {
            let mut prefix = [0; PREFIX_BYTES as usize];
            reader.read(offset, &mut prefix)?;
            let [opcode, stated @ ..] = prefix;
            let start = offset + PREFIX_BYTES;
            let len = u64::from_le_bytes(stated).min(size - start);
            let is_cut = len < u64::from_le_bytes(stated);
            let needed = match opcode {
                0 => break,
                op::CHUNK => ChunkHeader::PLAIN_BYTES as u64 + 4,
                _ if is_cut => break,
                op::SCHEMA | op::CHANNEL if len > MAX_BLOCK_BYTES => return Err(too_large()),
                op::SCHEMA | op::CHANNEL => len,
                op::MESSAGE => MessageHeader::BYTES as u64,
                op::MESSAGE_INDEX => 2,
                op::FOOTER => return Ok(size - start - len >= MAGIC.len() as u64),
                _ => 0,
            };
            body.resize(needed.min(len) as usize, 0);
            reader.read(start, &mut body)?;
            let mut fields = Fields(&body);
            match opcode {
                op::CHUNK => {
                    let mut time = || fields.number::<8>().map_or(0, stamp);
                    let (first_time, last_time) = (time(), time());
                    let block = Block {
                        offset: start,
                        len,
                        first_time,
                        last_time,
                        packing: Packing::of_chunk(&body, len, is_cut),
                        is_cut,
                        channels: 0,
                    };
                    self.blocks.push(block);
                }
                op::MESSAGE => match MessageHeader::parse(&body) {
                    Some(header) => self.add_message(offset, start + len, &header),
                    None => break,
                },
                op::MESSAGE_INDEX => {
                    if let Some((block, channel)) = self.blocks.last_mut().zip(fields.number::<2>())
                    {
                        block.channels |= channel_bit(channel as u16);
                    }
                }
                op::DATA_END => is_in_summary = true,
                _ if self.define(opcode, &body).is_none() => break,
                _ => self.has_summary |= is_in_summary && opcode == op::CHANNEL,
            }
            offset = start + len;
        }
        Ok(false)
    }

    fn add_message(&mut self, offset: u64, end: u64, header: &MessageHeader) {
        let (time, channels) = (header.log_time, channel_bit(header.channel));
        match self.blocks.last_mut() {
            Some(run) if run.packing == Packing::Loose && end - run.offset <= RUN_BYTES => {
                (run.len, run.channels) = (end - run.offset, run.channels | channels);
                (run.first_time, run.last_time) =
                    (run.first_time.min(time), run.last_time.max(time));
            }
            _ => self.blocks.push(Block {
                offset,
                len: end - offset,
                first_time: time,
                last_time: time,
                packing: Packing::Loose,
                is_cut: false,
                channels,
            }),
        }
    }

    /// Takes in a schema or a channel, and fails only on a malformed one.
    fn define(&mut self, opcode: u8, body: &[u8]) -> Option<()> {
        let mut fields = Fields(body);
        if !matches!(opcode, op::SCHEMA | op::CHANNEL) {
            return Some(());
        }
        let id = fields.number::<2>()? as u16;
        let is_known = match opcode {
            op::SCHEMA => self.schemas.contains_key(&id),
            _ => self.channels.contains_key(&id),
        };
        if is_known || self.catalogue.add(body.len()).is_err() {
            return Some(());
        }
        if opcode == op::SCHEMA {
            let (name, encoding) = (fields.text()?, fields.text()?);
            let definition = Definition::new(&encoding, fields.bytes::<4>()?);
            self.schemas.insert(id, (name, definition));
        } else {
            let schema = fields.number::<2>()? as u16;
            self.channels.insert(id, (schema, fields.text()?, fields.text()?));
        }
        Some(())
    }

    /// Learns the channels and the true times from the chunks, and keeps those up to a bad one.
    fn open_chunks(&mut self, file: &Arc<File>) {
        let mut blocks = std::mem::take(&mut self.blocks);
        // Runs have been walked already, and what an index says of a chunk is not relied on.
        let chunks = blocks.iter_mut().filter(|block| block.packing != Packing::Loose);
        chunks.for_each(|chunk| chunk.channels = 0);
        let (mut blocks, mut records) =
            (BlockQueue::new(file.clone(), blocks, Channels::default()), Records::default());
        while self.catalogue.add(0).is_ok()
            && let Some((mut block, read)) = blocks.next(&mut records)
        {
            let is_chunk = match read {
                Ok(is_read) => is_read,
                // A crash explains a bad last chunk, but no other.
                Err(_) if blocks.len() == 0 && self.flaw.is_some() => return,
                Err(problem) => return self.flaw = Some(problem),
            };
            if is_chunk {
                (block.first_time, block.last_time, block.channels) = (i64::MAX, 0, 0);
                let mut fields = Fields(records.bytes());
                while let Some((opcode, body)) = fields.record() {
                    if let Some(header) =
                        MessageHeader::parse(body).filter(|_| opcode == op::MESSAGE)
                    {
                        block.first_time = block.first_time.min(header.log_time);
                        block.last_time = block.last_time.max(header.log_time);
                        block.channels |= channel_bit(header.channel);
                    }
                    // A message on a channel that fails here is reported when it is read.
                    self.define(opcode, body);
                }
            }
            self.blocks.push(block);
        }
    }
}

/// A buffer over a file that is read from front to back, with jumps.
struct Window<'f> {
    file: &'f File,
    size: u64,
    start: u64,
    bytes: Vec<u8>,
}

impl Window<'_> {
    fn new(file: &File, size: u64) -> Window<'_> {
        Window { file, size, start: 0, bytes: Vec::new() }
    }

    /// It grows for as long as what is asked for lies close together.
    fn read(&mut self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let end = self.start + self.bytes.len() as u64;
        if offset + out.len() as u64 > end {
            let is_near = offset < end + WALK_BYTES as u64;
            let len = if is_near { 2 * self.bytes.len() } else { 0 };
            let len = len.clamp(WALK_BYTES, RUN_BYTES as usize).max(out.len());
            self.bytes.resize((self.size - offset).min(len as u64) as usize, 0);
            self.file.read_exact_at(&mut self.bytes, offset)?;
            self.start = offset;
        }
        out.copy_from_slice(&self.bytes[(offset - self.start) as usize..][..out.len()]);
        Ok(())
    }
}

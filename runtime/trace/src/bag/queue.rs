//! The blocks of a file one after another, with those that take unpacking read ahead.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::Arc;

use crate::ahead::Ahead;
use crate::error::Problem;

/// Larger buffers are not kept for another block.
const MAX_SPARE_BYTES: usize = 16 << 20;

/// A stretch of a file that is read at once.
pub(crate) trait Stretch: Copy + Send + 'static {
    /// Which messages are wanted, for a format whose blocks do not know.
    type Filter: Copy + Send;

    /// The earliest stamp that it gives, and its place in the file.
    fn start(&self) -> (i64, u64);
    fn is_sought(&self, filter: Self::Filter) -> bool;
    /// The memory that reading it takes, if that is worth another core.
    fn heavy_bytes(&self) -> Option<usize>;
    fn read(&self, file: &File, filter: Self::Filter, records: &mut Records)
    -> Result<(), Problem>;
}

/// A block's records. It is used again for the next, so that reading allocates nothing.
#[derive(Default)]
pub(crate) struct Records {
    /// Longer than the records, since to grow it again would cost as much as to fill it.
    pub(super) bytes: Vec<u8>,
    pub(super) span: (usize, usize),
    pub(super) packed: Vec<u8>,
}

impl Records {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[self.span.0..self.span.1]
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity() + self.packed.capacity()
    }

    pub fn holding(bytes: Vec<u8>) -> Records {
        Records { span: (0, bytes.len()), bytes, packed: Vec::new() }
    }

    /// Makes them `len` bytes long, for the caller to fill.
    pub fn resize(&mut self, len: usize) -> &mut [u8] {
        self.bytes.resize(self.bytes.len().max(len), 0);
        self.span = (0, len);
        &mut self.bytes[..len]
    }
}

pub(crate) struct BlockQueue<Block: Stretch> {
    file: Arc<File>,
    blocks: VecDeque<Block>,
    filter: Block::Filter,
    ahead: Ahead<(Records, Result<(), Problem>)>,
    /// How many of `blocks` have been given to `ahead`, or need not be.
    planned: usize,
    spare: Option<Records>,
}

impl<Block: Stretch> BlockQueue<Block> {
    pub fn new(file: Arc<File>, blocks: Vec<Block>, filter: Block::Filter) -> Self {
        let (blocks, ahead) = (blocks.into(), Ahead::new());
        BlockQueue { file, blocks, filter, ahead, planned: 0, spare: None }
    }

    /// The file, and the blocks that have yet to be given.
    pub fn rest(&self) -> (&File, &VecDeque<Block>) {
        (&self.file, &self.blocks)
    }

    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn peek(&self) -> Option<&Block> {
        self.blocks.front()
    }

    /// The next block, and whether it was read into `records`: not if nothing in it is sought.
    pub fn next(&mut self, records: &mut Records) -> Option<(Block, Result<bool, Problem>)> {
        self.plan();
        let block = self.blocks.pop_front()?;
        self.planned -= 1;
        let read = match block.heavy_bytes() {
            _ if !block.is_sought(self.filter) => return Some((block, Ok(false))),
            None => block.read(&self.file, self.filter, records),
            Some(_) => {
                let (unpacked, read) = self.ahead.pop()?;
                let spare = std::mem::replace(records, unpacked);
                self.spare = (spare.capacity() <= MAX_SPARE_BYTES).then_some(spare);
                read
            }
        };
        Some((block, read.map(|()| true)))
    }

    fn plan(&mut self) {
        while let Some(&block) = self.blocks.get(self.planned) {
            if let Some(bytes) = block.heavy_bytes().filter(|_| block.is_sought(self.filter)) {
                if !self.ahead.has_room(bytes) {
                    break;
                }
                let (file, filter) = (self.file.clone(), self.filter);
                let mut records = self.spare.take().unwrap_or_default();
                self.ahead.push(bytes, move || {
                    let read = block.read(&file, filter, &mut records);
                    (records, read)
                });
            }
            self.planned += 1;
        }
    }
}

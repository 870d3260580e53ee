//! The blocks of an MCAP file one after another, with those that take unpacking read ahead.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::Arc;

use super::mcap_block::{Block, Records};
use crate::ahead::Ahead;
use crate::error::Problem;

/// Larger buffers are not kept for another block.
const MAX_SPARE_BYTES: usize = 16 << 20;

pub(crate) struct BlockQueue {
    file: Arc<File>,
    blocks: VecDeque<Block>,
    /// The channels that make a block worth reading, and those whose data is wanted.
    sought: u128,
    wanted: u128,
    ahead: Ahead<(Records, Result<(), Problem>)>,
    /// How many of `blocks` have been given to `ahead`, or need not be.
    planned: usize,
    spare: Option<Records>,
}

impl BlockQueue {
    pub fn new(file: Arc<File>, blocks: Vec<Block>, sought: u128, wanted: u128) -> BlockQueue {
        let (blocks, ahead) = (blocks.into(), Ahead::new());
        BlockQueue { file, blocks, sought, wanted, ahead, planned: 0, spare: None }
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

    /// The next block, and whether it was read into `records`: not if it has no sought channel.
    pub fn next(&mut self, records: &mut Records) -> Option<(Block, Result<bool, Problem>)> {
        self.plan();
        let block = self.blocks.pop_front()?;
        self.planned -= 1;
        let read = match block.heavy_bytes() {
            _ if !self.is_sought(&block) => return Some((block, Ok(false))),
            None => block.read(&self.file, self.wanted, records),
            Some(_) => {
                let (unpacked, read) = self.ahead.pop()?;
                let spare = std::mem::replace(records, unpacked);
                self.spare = (spare.capacity() <= MAX_SPARE_BYTES).then_some(spare);
                read
            }
        };
        Some((block, read.map(|()| true)))
    }

    fn is_sought(&self, block: &Block) -> bool {
        block.channels == 0 || block.channels & self.sought != 0
    }

    fn plan(&mut self) {
        while let Some(&block) = self.blocks.get(self.planned) {
            if let Some(bytes) = block.heavy_bytes().filter(|_| self.is_sought(&block)) {
                if !self.ahead.has_room(bytes) {
                    break;
                }
                let (file, wanted) = (self.file.clone(), self.wanted);
                let mut records = self.spare.take().unwrap_or_default();
                self.ahead.push(bytes, move || {
                    let read = block.read(&file, wanted, &mut records);
                    (records, read)
                });
            }
            self.planned += 1;
        }
    }
}

//! Handling the checks of an action's verdict 64 at a time. Which of them fail is unpredictable,
//! so a branch on each verdict would cost more than the gate itself.

use wai_program::CheckId;

/// The checks that the bits of an action's masks stand for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Legend {
    ids: Vec<CheckId>,
    /// Where the gate last kept the same list.
    address: usize,
}

impl Legend {
    pub fn new(ids: &[CheckId]) -> Legend {
        Legend { ids: ids.to_vec(), address: ids.as_ptr().addr() }
    }

    #[inline]
    pub fn fits(&mut self, ids: &[CheckId]) -> bool {
        let address = ids.as_ptr().addr();
        std::mem::replace(&mut self.address, address) == address || self.ids == ids
    }

    #[inline]
    pub fn words(&self) -> usize {
        self.ids.len().div_ceil(64)
    }

    /// Word number `index` of the mask of the checks that pass `test`.
    pub fn word(&self, index: usize, test: impl Fn(CheckId) -> bool) -> u64 {
        let ids = self.ids[index * 64..].iter().take(64);
        ids.rev().fold(0, |word, &id| word << 1 | u64::from(test(id)))
    }
}

/// The positions of the bits that are set.
#[inline]
pub fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

const BACKLOG_WORDS: usize = 64;

/// Words of masks that are not zero, and whose bits have yet to be counted.
#[derive(Clone, Debug)]
pub(crate) struct Backlog {
    words: [(usize, u64); BACKLOG_WORDS],
    len: usize,
}

impl Default for Backlog {
    fn default() -> Backlog {
        Backlog { words: [(0, 0); BACKLOG_WORDS], len: 0 }
    }
}

impl Backlog {
    /// Returns whether it must now be drained.
    #[inline]
    pub fn push(&mut self, index: usize, word: u64) -> bool {
        self.words[self.len % BACKLOG_WORDS] = (index, word);
        self.len += usize::from(word != 0);
        self.len == BACKLOG_WORDS
    }

    pub fn drain(&mut self, legend: &Legend, mut count: impl FnMut(CheckId)) {
        for &(index, word) in &self.words[..std::mem::take(&mut self.len)] {
            bits(word).for_each(|bit| count(legend.ids[index * 64 + bit]));
        }
    }
}

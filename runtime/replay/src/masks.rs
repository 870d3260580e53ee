//! Handling the checks of an action's verdict 64 at a time. Which of them fail is unpredictable,
//! so a branch on each verdict would cost more than the gate itself.

use wai_program::CheckId;

/// Which check each bit of an action's masks stands for.
#[derive(Clone, Debug, Default)]
pub(crate) struct MaskLayout {
    ids: Vec<CheckId>,
    /// The address of the gate's own copy of `ids`, so that [`MaskLayout::fits`] need not compare them.
    address: usize,
}

impl MaskLayout {
    pub fn new(ids: &[CheckId]) -> MaskLayout {
        MaskLayout { ids: ids.to_vec(), address: ids.as_ptr().addr() }
    }

    /// Whether a verdict with these checks has this layout.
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

    pub fn drain(&mut self, layout: &MaskLayout, mut count: impl FnMut(CheckId)) {
        for &(index, word) in &self.words[..std::mem::take(&mut self.len)] {
            bits(word).for_each(|bit| count(layout.ids[index * 64 + bit]));
        }
    }
}

//! Read-only tables, packed into integer constants so that no back end needs a data section.

use wai_ir::{Binary, FunctionId, Stmt, Ty, Value};

use crate::Lowering;

/// Up to this many words are picked without a branch.
const MAX_SELECTED_WORDS: usize = 8;

#[derive(Debug)]
pub(super) struct Table {
    /// Of an entry: a power of two.
    pub bits: u32,
    words: Vec<u64>,
    /// For a large table, gives the word with an index.
    fetch: Option<FunctionId>,
}

/// The fewest bits that hold `largest`, as a power of two.
pub(super) fn bits_for(largest: u64) -> u32 {
    (u64::BITS - largest.leading_zeros()).next_power_of_two()
}

impl Lowering<'_> {
    /// Call this outside any function.
    pub(super) fn packed(&mut self, name: &str, bits: u32, entries: &[u64]) -> Table {
        let words = entries.chunks((u64::BITS / bits) as usize).map(|entries| {
            (0..).zip(entries).fold(0, |word, (at, entry)| word | entry << (at * bits))
        });
        let words: Vec<_> = words.collect();
        let fetch = (words.len() > MAX_SELECTED_WORDS).then(|| {
            let name = format!("table_{name}_{}", self.b.module().functions.len());
            let fetch = self.b.declare(name, &[Ty::Int], Some(Ty::Int));
            self.function(fetch, |this, params| {
                let cases = words.iter().map(|&word| this.block(|this| this.leave(word as i64)));
                let cases = cases.collect();
                this.b.push(Stmt::Switch(params[0], cases));
                this.leave(0);
            });
            fetch
        });
        Table { bits, words, fetch }
    }

    pub(super) fn look_up(&mut self, table: &Table, index: Value) -> Value {
        let position = self.b.with(Binary::Multiply, index, table.bits.into());
        self.look_up_at(table, position)
    }

    /// The entry that starts at this bit.
    pub(super) fn look_up_at(&mut self, table: &Table, position: Value) -> Value {
        let mask = u64::MAX >> (u64::BITS - table.bits);
        if let Some(position) = self.b.constant(position) {
            let word = table.words[position as usize / 64];
            return self.b.int((word >> (position % 64) & mask) as i64);
        }
        let (mut word, mut shift) = (self.b.int(table.words[0] as i64), position);
        if let Some(fetch) = table.fetch {
            let index = self.b.with(Binary::ShiftRight, position, 6);
            word = self.b.call(fetch, &[index]).unwrap_or(word);
        } else {
            for (index, &later) in (1..).zip(&table.words[1..]) {
                let is_before = self.b.with(Binary::Less, position, 64 * index);
                let later = self.b.int(later as i64);
                word = self.b.select(is_before, word, later);
            }
        }
        if table.words.len() > 1 {
            shift = self.b.with(Binary::And, position, 63);
        }
        let shifted = self.b.binary(Binary::ShiftRight, word, shift);
        self.b.with(Binary::And, shifted, mask as i64)
    }
}

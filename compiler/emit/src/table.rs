//! Read-only tables, packed into integer constants so that no back end needs a data section.

use wai_ir::{Binary, FunctionId, Stmt, Ty, Value};

use crate::Emitter;

/// Up to this many words are picked without a branch.
const MAX_SELECTED_WORDS: usize = 8;

#[derive(Debug)]
pub struct Table {
    /// Of an entry: a power of two.
    pub bits: u32,
    words: Vec<u64>,
    /// For a large table, gives the word with an index.
    fetch: Option<FunctionId>,
}

/// The fewest bits that hold `largest`, as a power of two.
pub fn bits_for(largest: u64) -> u32 {
    (u64::BITS - largest.leading_zeros()).next_power_of_two()
}

impl Table {
    /// Call this outside any function.
    pub fn new(e: &mut Emitter<impl Sized>, name: &str, bits: u32, entries: &[u64]) -> Table {
        let words = entries.chunks((u64::BITS / bits) as usize).map(|entries| {
            (0..).zip(entries).fold(0, |word, (at, entry)| word | entry << (at * bits))
        });
        let words: Vec<_> = words.collect();
        let fetch = (words.len() > MAX_SELECTED_WORDS).then(|| {
            let name = format!("table_{name}_{}", e.b.module().functions.len());
            let fetch = e.b.declare(name, &[Ty::Int], Some(Ty::Int));
            e.function(fetch, |e, params| {
                let cases = words.iter().map(|&word| e.block(|e| e.leave(word as i64)));
                let cases = cases.collect();
                e.b.push(Stmt::Switch(params[0], cases));
                e.leave(0);
            });
            fetch
        });
        Table { bits, words, fetch }
    }

    pub fn look_up(&self, e: &mut Emitter<impl Sized>, index: Value) -> Value {
        let position = e.b.with(Binary::Multiply, index, self.bits.into());
        self.look_up_at(e, position)
    }

    /// The entry that starts at this bit.
    pub fn look_up_at(&self, e: &mut Emitter<impl Sized>, position: Value) -> Value {
        let mask = u64::MAX >> (u64::BITS - self.bits);
        if let Some(position) = e.b.constant(position) {
            let word = self.words[position as usize / 64];
            return e.b.int((word >> (position % 64) & mask) as i64);
        }
        let (mut word, mut shift) = (e.b.int(self.words[0] as i64), position);
        if let Some(fetch) = self.fetch {
            let index = e.b.with(Binary::ShiftRight, position, 6);
            word = e.b.call(fetch, &[index]).unwrap_or(word);
        } else {
            for (index, &later) in (1..).zip(&self.words[1..]) {
                let is_before = e.b.with(Binary::Less, position, 64 * index);
                let later = e.b.int(later as i64);
                word = e.b.select(is_before, word, later);
            }
        }
        if self.words.len() > 1 {
            shift = e.b.with(Binary::And, position, 63);
        }
        let shifted = e.b.binary(Binary::ShiftRight, word, shift);
        e.b.with(Binary::And, shifted, mask as i64)
    }
}

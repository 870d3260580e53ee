//! Regions, table columns and the input, each as the history of what was written to it.
//!
//! The lowering reads every scalar at the address and the width at which it wrote it.

use rustc_hash::FxHashMap;
use wai_ir::{Binary, Width};

use super::snapshot::Stretch;
use crate::term::{Range, Term, Terms};

/// A read takes a term for each write before it, so nested loops over tables could fill any memory.
/// No solver gets through as many as this.
const MAX_TERMS: Term = Term(4_000_000);

/// Whether the executor should finish at any cost in precision.
pub(super) fn is_spent(terms: &Terms) -> bool {
    terms.horizon() > MAX_TERMS
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Memory(u32);

#[derive(Clone, Copy)]
pub(crate) enum Content {
    Zero,
    Anything,
    /// An index into the stretches of a real state.
    Snapshot(usize),
    Store {
        old: Memory,
        at: Term,
        width: Width,
        value: Term,
    },
    Copy {
        old: Memory,
        at: Term,
        source: Memory,
        from: Term,
        bytes: Term,
    },
    Either(Term, Memory, Memory),
}

#[derive(Default)]
pub(crate) struct Memories {
    contents: Vec<Content>,
    loads: FxHashMap<(Memory, Term, Width), Term>,
    pub(super) stretches: Vec<Stretch>,
}

impl Memories {
    pub fn add(&mut self, content: Content) -> Memory {
        self.contents.push(content);
        Memory(self.contents.len() as u32 - 1)
    }

    pub fn store(&mut self, old: Memory, at: Term, width: Width, value: Term) -> Memory {
        self.add(Content::Store { old, at, width, value })
    }

    pub fn load(&mut self, terms: &mut Terms, memory: Memory, at: Term, width: Width) -> Term {
        if let Some(&value) = self.loads.get(&(memory, at, width)) {
            return value;
        }
        // A value that may be anything covers the real one, so no proof becomes wrong.
        if is_spent(terms) {
            return terms.havoc(Range::of_width(width));
        }
        let value = match self.contents[memory.0 as usize] {
            Content::Zero => terms.literal(width.ty(), 0),
            Content::Anything => terms.havoc(Range::of_width(width)),
            Content::Snapshot(index) => self.stretches[index].load(terms, at, width),
            Content::Store { old, at: written, width: stored, value } => {
                let is_it = terms.binary(Binary::Equal, at, written);
                self.unless(terms, is_it, (old, at, width), |_, terms| {
                    if stored == width { value } else { terms.havoc(Range::of_width(width)) }
                })
            }
            Content::Copy { old, at: start, source, from, bytes } => {
                let offset = terms.binary(Binary::Subtract, at, start);
                let is_inside = terms.binary(Binary::Below, offset, bytes);
                self.unless(terms, is_inside, (old, at, width), |this, terms| {
                    let from = terms.binary(Binary::Add, from, offset);
                    this.load(terms, source, from, width)
                })
            }
            Content::Either(condition, a, b) => {
                self.unless(terms, condition, (b, at, width), |this, terms| {
                    this.load(terms, a, at, width)
                })
            }
        };
        self.loads.insert((memory, at, width), value);
        value
    }

    /// What the old memory holds, unless `condition` puts something else there.
    fn unless(
        &mut self,
        terms: &mut Terms,
        condition: Term,
        (old, at, width): (Memory, Term, Width),
        new: impl FnOnce(&mut Self, &mut Terms) -> Term,
    ) -> Term {
        match condition {
            Term::TRUE => new(self, terms),
            Term::FALSE => self.load(terms, old, at, width),
            _ => {
                let (new, old) = (new(self, terms), self.load(terms, old, at, width));
                terms.select(condition, new, old)
            }
        }
    }
}

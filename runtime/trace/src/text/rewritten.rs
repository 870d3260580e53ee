//! Text that is made from other text as it is read.

use std::io::{self, Read};

use crate::error::Problem;

/// A stream of what `produce` appends. That says whether more may follow.
pub(crate) struct Rewritten<F> {
    produce: F,
    text: Vec<u8>,
    taken: usize,
    /// Held back until the text before it has been taken.
    ending: Result<bool, Problem>,
}

impl<F: FnMut(&mut Vec<u8>) -> Result<bool, Problem>> Rewritten<F> {
    pub fn new(produce: F) -> Rewritten<F> {
        Rewritten { produce, text: Vec::new(), taken: 0, ending: Ok(true) }
    }
}

impl<F: FnMut(&mut Vec<u8>) -> Result<bool, Problem>> Read for Rewritten<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.text.len() && self.ending.clone().map_err(io::Error::other)? {
            self.text.clear();
            (self.ending, self.taken) = ((self.produce)(&mut self.text), 0);
        }
        let count = (&self.text[self.taken..]).read(buffer)?;
        self.taken += count;
        Ok(count)
    }
}

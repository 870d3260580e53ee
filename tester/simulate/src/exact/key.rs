//! What tells the states of the graph apart: the model's packed state, marks for what the step
//! into it reported, and the values of the questions that read that step's draws.

use wai::model::{Failure, Finite, Move};
use wai::{CheckId, Status};

use crate::study::{Source, Study};

#[derive(Clone, Copy)]
pub(super) enum Mark {
    /// Before the start.
    Root,
    /// After a state with no possible step.
    Stuck,
    /// A `var` turned unknown. A finite model has no such state, so nothing more is known.
    Lost,
    Failed,
    Violated(CheckId),
    Unknown(CheckId),
}

impl Mark {
    fn bit(self) -> usize {
        match self {
            Mark::Root => 0,
            Mark::Stuck => 1,
            Mark::Lost => 2,
            Mark::Failed => 3,
            Mark::Violated(check) => 4 + 2 * check.0 as usize,
            Mark::Unknown(check) => 5 + 2 * check.0 as usize,
        }
    }
}

pub(super) struct Keys<'a> {
    pub finite: &'a Finite,
    /// The words of a key at which its marks begin, and its values, and all its words.
    marks: usize,
    values: usize,
    pub words: usize,
    /// The observed values that read draws, and whether each counts as false at the start.
    drawn: Vec<(usize, bool)>,
}

impl<'a> Keys<'a> {
    pub fn new(finite: &'a Finite, study: &Study) -> Keys<'a> {
        let drawn = study.measures.iter().filter_map(|(_, source)| match *source {
            Source::Ever(index) => Some((index, true)),
            Source::Value(index, _) => Some((index, false)),
            Source::Check(_) => None,
        });
        let drawn = Vec::from_iter(drawn.filter(|it| study.reads_draws[it.0]));
        let bits = Mark::Violated(CheckId(study.program.checks.len() as u32)).bit();
        let (marks, values) = (finite.words(), finite.words() + bits.div_ceil(64));
        Keys { finite, marks, values, words: values + drawn.len(), drawn }
    }

    pub fn has_values(&self) -> bool {
        !self.drawn.is_empty()
    }

    #[inline]
    pub fn has(&self, key: &[u64], mark: Mark) -> bool {
        key[self.marks + mark.bit() / 64] >> (mark.bit() % 64) & 1 == 1
    }

    #[inline]
    fn set(&self, key: &mut [u64], mark: Mark) {
        key[self.marks + mark.bit() / 64] |= 1 << (mark.bit() % 64);
    }

    /// Whether nothing is known from there on.
    pub fn is_dark(&self, key: &[u64]) -> bool {
        self.has(key, Mark::Stuck) || self.has(key, Mark::Lost)
    }

    /// A key with nothing else in it.
    pub fn of_mark(&self, mark: Mark) -> Vec<u64> {
        let mut key = vec![0; self.words];
        self.set(&mut key, mark);
        key
    }

    /// Appends the key of the state that a step leads to.
    #[inline]
    pub fn push(&self, keys: &mut Vec<u64>, step: &Move<'_>, is_start: bool) {
        let first = keys.len();
        keys.resize(first + self.words, 0);
        let key = &mut keys[first..];
        for &(check, status) in step.reports {
            match status {
                Status::Violated => self.set(key, Mark::Violated(check)),
                Status::Unknown => self.set(key, Mark::Unknown(check)),
                Status::Pending | Status::NeverChecked => {}
            }
        }
        if let Some(failure) = step.failure {
            self.set(key, Mark::Failed);
            if let Failure::VarUnknown(_) = failure {
                return self.set(key, Mark::Lost);
            }
        }
        self.finite.pack(step.state, &mut key[..self.marks]);
        for (word, &(index, is_ever)) in key[self.values..].iter_mut().zip(&self.drawn) {
            *word = if is_start && is_ever { 0 } else { step.values[index].to_bits() };
        }
    }

    /// Puts those that the key has in their places among all observed values.
    pub fn read_values(&self, key: &[u64], observed: &mut [f64]) {
        for (&word, &(index, _)) in key[self.values..].iter().zip(&self.drawn) {
            observed[index] = f64::from_bits(word);
        }
    }
}

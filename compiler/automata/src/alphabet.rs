//! Several filters on one event may hold at once, so an automaton's symbols are their combinations.

use std::ops::Range;

use crate::{Letter, MAX_SYMBOLS, TooLarge};

/// One event that is a step, with its letters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Channel {
    /// The letter that has no filter.
    pub plain: Option<Letter>,
    /// At most one letter of each group fits a step.
    pub groups: Vec<Vec<Letter>>,
    /// Whether a step that violates the pattern leaves the state as it was.
    pub is_enforced: bool,
}

impl Channel {
    /// Each group with its stride. A combination is a number with a digit for each group: 0 if
    /// none of its letters fits, and otherwise that letter's place, from 1.
    pub fn digits(&self) -> impl Iterator<Item = (&[Letter], usize)> {
        self.groups.iter().scan(1, |stride, group| {
            let own = *stride;
            *stride *= group.len() + 1;
            Some((&group[..], own))
        })
    }

    pub fn combinations(&self) -> usize {
        self.groups.iter().fold(1, |count, group| count.saturating_mul(group.len() + 1))
    }

    pub fn letters(&self) -> impl Iterator<Item = Letter> {
        self.groups.iter().flatten().copied().chain(self.plain)
    }

    fn fitting(&self, combination: usize) -> Vec<Letter> {
        let filtered = self.digits().filter_map(|(group, stride)| {
            Some(group[(combination / stride % (group.len() + 1)).checked_sub(1)?])
        });
        filtered.chain(self.plain).collect()
    }
}

/// The symbols of all channels, numbered in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Alphabet {
    /// For each symbol, the letters that fit it, and whether its channel is enforced.
    pub(crate) symbols: Vec<(Vec<Letter>, bool)>,
    ranges: Vec<Range<usize>>,
}

impl Alphabet {
    pub fn new(channels: &[Channel]) -> Result<Alphabet, TooLarge> {
        let (mut symbols, mut ranges) = (Vec::new(), Vec::new());
        for channel in channels {
            let (start, count) = (symbols.len(), channel.combinations());
            if count > MAX_SYMBOLS - start {
                return Err(TooLarge::Symbols);
            }
            symbols.extend((0..count).map(|at| (channel.fitting(at), channel.is_enforced)));
            ranges.push(start..start + count);
        }
        Ok(Alphabet { symbols, ranges })
    }

    /// The symbols that stand for a channel's combinations.
    pub fn of_channel(&self, channel: usize) -> Range<usize> {
        self.ranges[channel].clone()
    }

    pub fn channel_of(&self, symbol: usize) -> usize {
        self.ranges.partition_point(|range| range.end <= symbol)
    }

    /// The letters that fit a symbol, those with a filter first.
    pub fn fitting(&self, symbol: usize) -> &[Letter] {
        &self.symbols[symbol].0
    }

    /// The first symbol that the letter fits, which has no other filter that holds.
    pub fn plainest(&self, letter: Letter) -> Option<usize> {
        self.symbols.iter().position(|symbol| symbol.0.contains(&letter))
    }
}

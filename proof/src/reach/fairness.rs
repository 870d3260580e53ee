//! Gives each option of each fair choice one bit.

use wai_model::{DrawKind, Finite, Move};

use crate::reach::symmetry::Map;

pub const MAX_OPTIONS: usize = u64::BITS as usize;

pub struct Choice {
    draw: usize,
    /// Its number among the `var`s and the draws of a step.
    pub place: usize,
    first_bit: usize,
    options: usize,
}

#[derive(Default)]
pub struct Fairness {
    pub choices: Vec<Choice>,
}

impl Fairness {
    /// `None` if there are more than [`MAX_OPTIONS`].
    pub fn new(finite: &Finite) -> Option<Fairness> {
        let draws = finite.model().draws().iter().enumerate().filter(|(_, draw)| !draw.is_initial);
        let (mut choices, mut bits) = (Vec::new(), 0);
        for (place, (at, draw)) in (finite.model().program().vars.len()..).zip(draws) {
            if let (DrawKind::Choice(options), true) = (&draw.kind, draw.is_fair) {
                choices.push(Choice { draw: at, place, first_bit: bits, options: options.len() });
                bits += options.len();
            }
        }
        (bits <= MAX_OPTIONS).then_some(Fairness { choices })
    }

    /// The options that a step enables, and those that it takes.
    #[inline]
    pub fn of(&self, step: &Move<'_>) -> (u64, u64) {
        let made = self.choices.iter().filter(|choice| !step.drawn[choice.draw].is_nan());
        made.fold((0, 0), |(enabled, taken), choice| {
            let own = step.enabled[choice.draw] & u64::MAX >> (MAX_OPTIONS - choice.options);
            let bit = choice.first_bit + step.drawn[choice.draw] as usize;
            (enabled | own << choice.first_bit, taken | 1 << bit)
        })
    }

    /// What the map makes of each bit, unless it takes a fair choice to another kind of draw.
    pub fn renamed(&self, map: &Map) -> Option<Vec<usize>> {
        let mut bits: Vec<_> = (0..MAX_OPTIONS).collect();
        for choice in &self.choices {
            let image = self.choices.iter().find(|it| it.place == map.to[choice.place])?;
            for (bit, &option) in bits[choice.first_bit..].iter_mut().zip(&map.values[choice.place])
            {
                *bit = image.first_bit + option as usize;
            }
        }
        Some(bits)
    }
}

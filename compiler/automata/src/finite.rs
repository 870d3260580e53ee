//! Finite monitors, whose moves say whether a step violates the pattern.

use rustc_hash::FxHashMap;

use crate::ere::{Dfa, dfa};
use crate::{Alphabet, Ere, Letter, TooLarge, check_size};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    pub to: usize,
    pub violates: bool,
}

/// Of an `fsm`: on a letter, or on any step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transition {
    pub on: Option<Letter>,
    pub to: usize,
}

/// Starts in state 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finite {
    pub alphabet: Alphabet,
    /// By state, then by symbol.
    pub moves: Vec<Vec<Move>>,
}

const RESTART: Move = Move { to: 0, violates: true };

impl Finite {
    /// Violated where no continuation can match. It has as few states as can be.
    pub fn follows(ere: &Ere, alphabet: Alphabet) -> Result<Finite, TooLarge> {
        let dfa = dfa(ere, false, &alphabet)?;
        let can_match = can_accept(&dfa);
        let enter = |to: usize| if can_match[to] { Move { to, violates: false } } else { RESTART };
        Ok(Finite::of_dfa(&dfa, alphabet, enter))
    }

    /// Violated where a suffix matches. It has as few states as can be.
    pub fn never(ere: &Ere, alphabet: Alphabet) -> Result<Finite, TooLarge> {
        let dfa = dfa(ere, true, &alphabet)?;
        Ok(Finite::of_dfa(&dfa, alphabet, |to| Move { to, violates: dfa.accepts[to] }))
    }

    /// Takes the first transition that fits. The states stay as they are, since they have names.
    pub fn fsm(states: &[Vec<Transition>], alphabet: Alphabet) -> Result<Finite, TooLarge> {
        check_size(states.len(), alphabet.symbols.len())?;
        let moves = states.iter().map(|transitions| {
            let first: FxHashMap<_, _> =
                transitions.iter().enumerate().rev().map(|(at, it)| (it.on, at)).collect();
            let row = alphabet.symbols.iter().map(|(letters, _)| {
                let triggers = letters.iter().copied().map(Some).chain([None]);
                let taken = triggers.filter_map(|on| first.get(&on)).min();
                taken.map_or(RESTART, |&at| Move { to: transitions[at].to, violates: false })
            });
            row.collect()
        });
        let moves = moves.collect();
        Ok(Finite::new(moves, alphabet))
    }

    /// Whether some sequence of steps on these channels alone violates the pattern.
    pub fn can_be_violated_on(&self, channels: &[usize]) -> bool {
        let (mut pending, mut seen) = (vec![0], vec![false; self.moves.len()]);
        while let Some(state) = pending.pop() {
            if std::mem::replace(&mut seen[state], true) {
                continue;
            }
            for step in channels
                .iter()
                .flat_map(|&channel| &self.moves[state][self.alphabet.of_channel(channel)])
            {
                if step.violates {
                    return true;
                }
                pending.push(step.to);
            }
        }
        false
    }

    fn of_dfa(dfa: &Dfa, alphabet: Alphabet, enter: impl Fn(usize) -> Move) -> Finite {
        let moves = dfa.next.iter().map(|row| row.iter().map(|&to| enter(to)).collect());
        Finite::new(moves.collect(), alphabet).minimised()
    }

    fn new(mut moves: Vec<Vec<Move>>, alphabet: Alphabet) -> Finite {
        for (state, row) in moves.iter_mut().enumerate() {
            for (step, (_, is_enforced)) in row.iter_mut().zip(&alphabet.symbols) {
                if step.violates && *is_enforced {
                    step.to = state;
                }
            }
        }
        Finite { alphabet, moves }
    }

    /// Moore's refinement, and then only the classes that can be reached, nearest first.
    fn minimised(self) -> Finite {
        let (mut classes, mut count) = (vec![0; self.moves.len()], 1);
        loop {
            let mut numbers = FxHashMap::default();
            let refined = self.moves.iter().map(|row| {
                let signature = row.iter().map(|it| 2 * classes[it.to] + u16::from(it.violates));
                let fresh = numbers.len() as u16;
                *numbers.entry(signature.collect::<Vec<_>>()).or_insert(fresh)
            });
            classes = refined.collect();
            if std::mem::replace(&mut count, numbers.len()) == count {
                break;
            }
        }
        let (mut members, mut numbers) = (vec![0], FxHashMap::from_iter([(classes[0], 0)]));
        let mut moves = Vec::new();
        while let Some(&member) = members.get(moves.len()) {
            let row = self.moves[member].iter().map(|&step| {
                let to = *numbers.entry(classes[step.to]).or_insert_with(|| {
                    members.push(step.to);
                    members.len() - 1
                });
                Move { to, ..step }
            });
            moves.push(row.collect());
        }
        Finite { moves, ..self }
    }

    /// For each state, the symbols of a shortest way there from the start.
    pub fn shortest_words(&self) -> Vec<Option<Vec<usize>>> {
        let mut words = vec![None; self.moves.len()];
        let mut queue = std::collections::VecDeque::from([(0, Vec::new())]);
        words[0] = Some(Vec::new());
        while let Some((state, word)) = queue.pop_front() {
            for (symbol, step) in self.moves[state].iter().enumerate() {
                if words[step.to].is_none() {
                    let longer = [&word[..], &[symbol]].concat();
                    words[step.to] = Some(longer.clone());
                    queue.push_back((step.to, longer));
                }
            }
        }
        words
    }
}

fn can_accept(dfa: &Dfa) -> Vec<bool> {
    let mut sources = vec![Vec::new(); dfa.next.len()];
    for (state, row) in dfa.next.iter().enumerate() {
        row.iter().for_each(|&to| sources[to].push(state));
    }
    let mut can = dfa.accepts.clone();
    let mut pending: Vec<_> = (0..can.len()).filter(|&state| can[state]).collect();
    while let Some(state) = pending.pop() {
        pending.extend(sources[state].iter().filter(|&&it| !std::mem::replace(&mut can[it], true)));
    }
    can
}

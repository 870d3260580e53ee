//! Context-free grammars, and rewritings that keep their language.

use crate::Letter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    Letter(Letter),
    Nonterminal(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Production {
    pub head: usize,
    pub body: Vec<Symbol>,
}

/// Starts from nonterminal 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Grammar {
    pub letters: usize,
    /// For each nonterminal, the one that the user wrote and that it is named after.
    pub origins: Vec<usize>,
    pub productions: Vec<Production>,
}

impl Grammar {
    pub fn new(letters: usize, nonterminals: usize, productions: Vec<Production>) -> Grammar {
        Grammar { letters, origins: (0..nonterminals).collect(), productions }
    }

    /// For each nonterminal, the indices of its productions.
    pub(crate) fn by_head(&self) -> Vec<Vec<usize>> {
        let mut all = vec![Vec::new(); self.origins.len()];
        self.productions.iter().enumerate().for_each(|(at, it)| all[it.head].push(at));
        all
    }

    /// Whether each nonterminal derives some word, or without `letters` the empty one.
    pub fn derives(&self, letters: bool) -> Vec<bool> {
        let mut derives = vec![false; self.origins.len()];
        let mut uses = vec![Vec::new(); derives.len()];
        let mut missing = vec![0; self.productions.len()];
        for (at, production) in self.productions.iter().enumerate() {
            for &symbol in &production.body {
                match symbol {
                    Symbol::Letter(_) if letters => continue,
                    Symbol::Letter(_) => {}
                    Symbol::Nonterminal(used) => uses[used].push(at),
                }
                missing[at] += 1;
            }
        }
        let mut pending: Vec<_> = (0..missing.len()).filter(|&at| missing[at] == 0).collect();
        while let Some(at) = pending.pop() {
            let head = self.productions[at].head;
            derives[head] = true;
            for user in std::mem::take(&mut uses[head]) {
                missing[user] -= 1;
                pending.extend((missing[user] == 0).then_some(user));
            }
        }
        derives
    }

    /// Turns `N -> a N | b` into `N -> R b` with `R -> R a | empty`, which a parser reduces as it
    /// goes. A repetition of a repetition, which no parser could count, becomes the inner one.
    pub(crate) fn with_loops(&self) -> Grammar {
        let (by_head, mut origins) = (self.by_head(), self.origins.clone());
        let bodies = |head: usize| by_head[head].iter().map(|&at| &self.productions[at].body[..]);
        let is_repetition = |head: usize| {
            let own = Some(&Symbol::Nonterminal(head));
            let rounds = || bodies(head).filter(|body| !body.is_empty());
            bodies(head).any(<[_]>::is_empty)
                && (rounds().all(|it| it.first() == own) || rounds().all(|it| it.last() == own))
        };
        let repeats: Vec<_> = (0..by_head.len()).map(is_repetition).collect();
        let mut productions = Vec::new();
        for head in 0..by_head.len() {
            let own = Symbol::Nonterminal(head);
            let (rounds, ends): (Vec<_>, Vec<_>) =
                bodies(head).partition(|body| body.len() > 1 && body.last() == Some(&own));
            let start = match rounds[..] {
                [] => None,
                [&[Symbol::Nonterminal(inner), _]] if inner != head && repeats[inner] => {
                    Some(inner)
                }
                _ => {
                    origins.push(head);
                    let head = origins.len() - 1;
                    productions.push(Production { head, body: Vec::new() });
                    productions.extend(rounds.iter().map(|round| {
                        let body = [&[Symbol::Nonterminal(head)], &round[..round.len() - 1]];
                        Production { head, body: body.concat() }
                    }));
                    Some(head)
                }
            };
            productions.extend(ends.into_iter().map(|end| {
                let body = start.map(Symbol::Nonterminal).into_iter().chain(end.iter().copied());
                Production { head, body: body.collect() }
            }));
        }
        Grammar { letters: self.letters, origins, productions }
    }
}

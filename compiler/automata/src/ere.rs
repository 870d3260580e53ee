//! Extended regular expressions, by Brzozowski's derivatives.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::{Alphabet, Letter, TooLarge, Work, check_size};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ere {
    Letter(Letter),
    /// One step of any kind.
    Any,
    /// With no parts, `empty`.
    Sequence(Vec<Ere>),
    Either(Vec<Ere>),
    Both(Vec<Ere>),
    Not(Box<Ere>),
    /// `?` may skip, `+` may repeat, and `*` may do both.
    Repeat {
        part: Box<Ere>,
        may_skip: bool,
        may_repeat: bool,
    },
}

/// A complete automaton that starts in state 0.
pub(crate) struct Dfa {
    /// By state, then by symbol.
    pub next: Vec<Vec<usize>>,
    pub accepts: Vec<bool>,
}

/// The automaton of the words that match, or with `as_suffix` of those that end in a match of at
/// least one step.
pub(crate) fn dfa(ere: &Ere, as_suffix: bool, alphabet: &Alphabet) -> Result<Dfa, TooLarge> {
    let mut terms = Terms::new(alphabet)?;
    let mut start = terms.of(ere)?;
    if as_suffix {
        let some_step = terms.add(Node::Not(EMPTY))?;
        let proper = terms.join(true, vec![start, some_step])?;
        start = terms.concat(EVERYTHING, proper)?;
    }
    let (mut states, mut numbers) = (vec![start], FxHashMap::from_iter([(start, 0)]));
    let mut next = Vec::new();
    while let Some(&state) = states.get(next.len()) {
        check_size(states.len(), alphabet.symbols.len())?;
        let row = (0..alphabet.symbols.len()).map(|symbol| {
            let term = terms.derive(state, symbol)?;
            Ok(*numbers.entry(term).or_insert_with(|| {
                states.push(term);
                states.len() - 1
            }))
        });
        next.push(row.collect::<Result<_, _>>()?);
    }
    Ok(Dfa { next, accepts: states.iter().map(|&state| terms.is_nullable(state)).collect() })
}

type Term = usize;

const NOTHING: Term = 0;
const EMPTY: Term = 1;
const EVERYTHING: Term = 2;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    Nothing,
    Empty,
    /// One step that fits the letter, or any step.
    Step(Option<Letter>),
    /// The first is no `Concat`.
    Concat(Term, Term),
    Star(Term),
    Not(Term),
    /// An intersection if true, else a union. Sorted, so that there are finitely many derivatives.
    Join(bool, Rc<[Term]>),
}

/// Each term once, with whether it matches the empty word.
struct Terms<'a> {
    alphabet: &'a Alphabet,
    nodes: Vec<(Node, bool)>,
    numbers: FxHashMap<Node, Term>,
    derivatives: FxHashMap<(Term, usize), Term>,
    work: Work,
}

impl<'a> Terms<'a> {
    fn new(alphabet: &'a Alphabet) -> Result<Terms<'a>, TooLarge> {
        let (nodes, numbers, derivatives, work) = Default::default();
        let mut terms = Terms { alphabet, nodes, numbers, derivatives, work };
        for node in [Node::Nothing, Node::Empty, Node::Not(NOTHING)] {
            terms.add(node)?;
        }
        Ok(terms)
    }

    fn is_nullable(&self, term: Term) -> bool {
        self.nodes[term].1
    }

    fn add(&mut self, node: Node) -> Result<Term, TooLarge> {
        self.work.spend(2)?;
        if let Some(&term) = self.numbers.get(&node) {
            return Ok(term);
        }
        let is_nullable = match node {
            Node::Nothing | Node::Step(_) => false,
            Node::Empty | Node::Star(_) => true,
            Node::Concat(head, tail) => self.is_nullable(head) && self.is_nullable(tail),
            Node::Not(part) => !self.is_nullable(part),
            Node::Join(true, ref parts) => parts.iter().all(|&part| self.is_nullable(part)),
            Node::Join(false, ref parts) => parts.iter().any(|&part| self.is_nullable(part)),
        };
        self.nodes.push((node.clone(), is_nullable));
        self.numbers.insert(node, self.nodes.len() - 1);
        Ok(self.nodes.len() - 1)
    }

    fn of(&mut self, ere: &Ere) -> Result<Term, TooLarge> {
        match ere {
            Ere::Letter(letter) => self.add(Node::Step(Some(*letter))),
            Ere::Any => self.add(Node::Step(None)),
            Ere::Sequence(parts) => parts.iter().rev().try_fold(EMPTY, |tail, part| {
                let head = self.of(part)?;
                self.concat(head, tail)
            }),
            Ere::Either(parts) | Ere::Both(parts) => {
                let parts = parts.iter().map(|part| self.of(part)).collect::<Result<_, _>>()?;
                self.join(matches!(ere, Ere::Both(_)), parts)
            }
            Ere::Not(part) => {
                let part = self.of(part)?;
                self.not(part)
            }
            Ere::Repeat { part, may_skip, may_repeat } => {
                let part = self.of(part)?;
                let star = match self.nodes[part].0 {
                    Node::Step(None) => EVERYTHING,
                    Node::Star(_) => part,
                    _ => self.add(Node::Star(part))?,
                };
                match (may_skip, may_repeat) {
                    (true, true) => Ok(star),
                    (false, true) => self.concat(part, star),
                    (true, false) => self.join(false, vec![EMPTY, part]),
                    (false, false) => Ok(part),
                }
            }
        }
    }

    fn not(&mut self, term: Term) -> Result<Term, TooLarge> {
        if let Node::Not(inner) = self.nodes[term].0 {
            Ok(inner)
        } else {
            self.add(Node::Not(term))
        }
    }

    fn concat(&mut self, mut first: Term, second: Term) -> Result<Term, TooLarge> {
        match (first, second) {
            (NOTHING, _) | (_, NOTHING) => return Ok(NOTHING),
            (EMPTY, only) | (only, EMPTY) => return Ok(only),
            _ => {}
        }
        let mut heads = Vec::new();
        while let Node::Concat(head, tail) = self.nodes[first].0 {
            heads.push(head);
            first = tail;
        }
        heads.push(first);
        heads.into_iter().rev().try_fold(second, |tail, head| self.add(Node::Concat(head, tail)))
    }

    fn join(&mut self, is_both: bool, parts: Vec<Term>) -> Result<Term, TooLarge> {
        let (neutral, absorbing) =
            if is_both { (EVERYTHING, NOTHING) } else { (NOTHING, EVERYTHING) };
        let mut flat = Vec::new();
        for part in parts {
            let members = match &self.nodes[part].0 {
                _ if part == absorbing => return Ok(absorbing),
                _ if part == neutral => &[][..],
                Node::Join(kind, members) if *kind == is_both => members,
                _ => &[part],
            };
            self.work.spend(1 + members.len())?;
            flat.extend(members);
        }
        flat.sort_unstable();
        flat.dedup();
        match flat[..] {
            [] => Ok(neutral),
            [only] => Ok(only),
            _ => self.add(Node::Join(is_both, flat.into())),
        }
    }

    /// What must follow `symbol` for the whole to match `term`.
    fn derive(&mut self, term: Term, symbol: usize) -> Result<Term, TooLarge> {
        self.work.spend(1)?;
        if let Some(&known) = self.derivatives.get(&(term, symbol)) {
            return Ok(known);
        }
        let derivative = match self.nodes[term].0.clone() {
            Node::Nothing | Node::Empty => return Ok(NOTHING),
            Node::Step(letter) => {
                let fits = letter.is_none_or(|it| self.alphabet.fitting(symbol).contains(&it));
                return Ok(if fits { EMPTY } else { NOTHING });
            }
            Node::Concat(..) => self.derive_sequence(term, symbol)?,
            Node::Star(part) => {
                let head = self.derive(part, symbol)?;
                self.concat(head, term)?
            }
            Node::Not(part) => {
                let part = self.derive(part, symbol)?;
                self.not(part)?
            }
            Node::Join(is_both, parts) => {
                let parts = parts.iter().map(|&part| self.derive(part, symbol));
                let parts = parts.collect::<Result<_, _>>()?;
                self.join(is_both, parts)?
            }
        };
        self.derivatives.insert((term, symbol), derivative);
        Ok(derivative)
    }

    /// A loop, so that a long sequence does not recurse.
    fn derive_sequence(&mut self, mut rest: Term, symbol: usize) -> Result<Term, TooLarge> {
        let mut options = Vec::new();
        while let Node::Concat(head, tail) = self.nodes[rest].0 {
            let derivative = self.derive(head, symbol)?;
            options.push(self.concat(derivative, tail)?);
            rest = if self.is_nullable(head) { tail } else { NOTHING };
        }
        options.push(self.derive(rest, symbol)?);
        self.join(false, options)
    }
}

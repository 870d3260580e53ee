//! Canonical LR(1) tables.
//!
//! In those, a state has an action on a letter exactly if some word goes on with that letter, so
//! the top of the stack alone gives the verdict. A trace has no end, so nothing is accepted.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{Grammar, Letter, MAX_GRAMMAR_LETTERS, Production, Symbol, TooLarge, Work, check_size};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Shift(usize),
    Reduce { head: usize, len: usize },
}

/// A place in a production.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Item {
    pub production: usize,
    pub dot: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ParserState {
    /// By letter.
    pub actions: Vec<Option<Action>>,
    /// By nonterminal.
    pub gotos: Vec<Option<usize>>,
    /// Whether nothing pops it, so that the stack below can be dropped.
    pub is_floor: bool,
    /// Whether the parser goes on from here just as it does from the start.
    pub is_fresh: bool,
    /// The productions that it is in the middle of.
    pub kernel: Vec<Item>,
}

impl ParserState {
    /// The reduction that comes next whatever the letter, and so need not wait for one.
    pub fn eager(&self) -> Option<Action> {
        let mut actions = self.actions.iter().flatten();
        let first = *actions.next().filter(|action| matches!(action, Action::Reduce { .. }))?;
        actions.all(|&action| action == first).then_some(first)
    }
}

/// Starts in state 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parser {
    /// What the items refer to. It has the language of the grammar that was given.
    pub grammar: Grammar,
    pub states: Vec<ParserState>,
}

/// After `prefix`, with `letter` next or at the end, `reduced` is complete and `rival` applies too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub prefix: Vec<Symbol>,
    pub letter: Option<Letter>,
    pub reduced: Item,
    /// `None` if the rival is the whole grammar's end.
    pub rival: Option<Item>,
}

impl Parser {
    /// Every nonterminal must derive some word. A conflict is in terms of `grammar`.
    pub fn new(grammar: &Grammar) -> Result<Result<Parser, Conflict>, TooLarge> {
        if grammar.letters > MAX_GRAMMAR_LETTERS {
            return Err(TooLarge::Letters);
        }
        let looped = grammar.with_loops();
        match Builder::new(looped)?.build() {
            Ok(Ok(parser)) => Ok(Ok(parser)),
            _ => Builder::new(grammar.clone())?.build(),
        }
    }
}

/// The lookahead that stands for the end of a word.
const END: u64 = 1 << MAX_GRAMMAR_LETTERS;

/// Items, each with a mask of the letters that may follow its production.
type Items = BTreeMap<Item, u64>;

struct Builder {
    grammar: Grammar,
    /// The production that has the start symbol as its body, which is the last.
    whole: usize,
    by_head: Vec<Vec<usize>>,
    is_nullable: Vec<bool>,
    first: Vec<u64>,
    work: Work,
}

impl Builder {
    fn new(mut grammar: Grammar) -> Result<Builder, TooLarge> {
        let (by_head, is_nullable) = (grammar.by_head(), grammar.derives(false));
        let (whole, first) = (grammar.productions.len(), vec![0; by_head.len()]);
        grammar.productions.push(Production { head: 0, body: vec![Symbol::Nonterminal(0)] });
        let mut builder =
            Builder { grammar, whole, by_head, is_nullable, first, work: Work::default() };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for production in 0..whole {
                let letters = builder.first_from(Item { production, dot: 0 }, 0)?;
                let first = &mut builder.first[builder.grammar.productions[production].head];
                has_changed |= letters & !*first != 0;
                *first |= letters;
            }
        }
        Ok(builder)
    }

    fn after_dot(&self, item: Item) -> Option<Symbol> {
        self.grammar.productions[item.production].body.get(item.dot).copied()
    }

    /// The letters that can come at the item's dot, if `follow` can come after its production.
    fn first_from(&mut self, mut item: Item, follow: u64) -> Result<u64, TooLarge> {
        let mut letters = 0;
        loop {
            self.work.spend(1)?;
            match self.after_dot(item) {
                None => return Ok(letters | follow),
                Some(Symbol::Letter(letter)) => return Ok(letters | 1 << letter),
                Some(Symbol::Nonterminal(next)) if self.is_nullable[next] => {
                    letters |= self.first[next]
                }
                Some(Symbol::Nonterminal(next)) => return Ok(letters | self.first[next]),
            }
            item.dot += 1;
        }
    }

    fn closure(&mut self, kernel: &Items) -> Result<Items, TooLarge> {
        let (mut items, mut pending) = (kernel.clone(), Vec::from_iter(kernel.keys().copied()));
        while let Some(item) = pending.pop() {
            let Some(Symbol::Nonterminal(next)) = self.after_dot(item) else { continue };
            let follow = self.first_from(Item { dot: item.dot + 1, ..item }, items[&item])?;
            self.work.spend(4 * self.by_head[next].len())?;
            for &production in &self.by_head[next] {
                let known = items.entry(Item { production, dot: 0 }).or_default();
                if follow & !*known != 0 {
                    *known |= follow;
                    pending.push(Item { production, dot: 0 });
                }
            }
        }
        Ok(items)
    }

    /// The first clash between a complete item and another, with the mask of letters that it is on.
    fn clash(&self, items: &Items) -> Option<(Item, Item, u64)> {
        let claim = |item: Item, follow: u64| match self.after_dot(item) {
            None => follow,
            Some(Symbol::Letter(letter)) => 1 << letter,
            Some(Symbol::Nonterminal(_)) => 0,
        };
        // At most 64 complete items can be free of clashes, so this is not quadratic.
        items.iter().filter(|it| self.after_dot(*it.0).is_none()).find_map(|(&reduced, &follow)| {
            let mut claims =
                items.iter().map(|(&item, &it)| (reduced, item, follow & claim(item, it)));
            claims.find(|&(_, rival, shared)| rival != reduced && shared != 0)
        })
    }

    fn build(mut self) -> Result<Result<Parser, Conflict>, TooLarge> {
        let start = Items::from([(Item { production: self.whole, dot: 0 }, END)]);
        let (letters, nonterminals) = (self.grammar.letters, self.by_head.len());
        let (mut kernels, mut numbers) = (vec![(start, Vec::new())], FxHashMap::default());
        let mut states = Vec::new();
        while let Some((kernel, prefix)) = kernels.get(states.len()).cloned() {
            check_size(kernels.len(), letters + nonterminals)?;
            let items = self.closure(&kernel)?;
            if let Some((reduced, rival, shared)) = self.clash(&items) {
                let letter = (shared != END).then(|| shared.trailing_zeros() as usize);
                let rival = Some(rival).filter(|item| item.production != self.whole);
                return Ok(Err(Conflict { prefix, letter, reduced, rival }));
            }
            let mut state = ParserState {
                actions: vec![None; letters],
                gotos: vec![None; nonterminals],
                is_floor: kernel.values().all(|&follow| follow == END),
                is_fresh: false,
                kernel: kernel.into_keys().filter(|it| it.production != self.whole).collect(),
            };
            let mut successors = BTreeMap::<Symbol, Items>::new();
            for (item, follow) in items {
                if let Some(symbol) = self.after_dot(item) {
                    let moved = Item { dot: item.dot + 1, ..item };
                    successors.entry(symbol).or_default().insert(moved, follow);
                    continue;
                }
                let head = self.grammar.productions[item.production].head;
                for letter in (0..letters).filter(|letter| follow & 1 << letter != 0) {
                    state.actions[letter] = Some(Action::Reduce { head, len: item.dot });
                }
            }
            for (symbol, kernel) in successors {
                let target = *numbers.entry(kernel).or_insert_with_key(|kernel: &Items| {
                    kernels.push((kernel.clone(), [&prefix[..], &[symbol]].concat()));
                    kernels.len() - 1
                });
                match symbol {
                    Symbol::Letter(letter) => state.actions[letter] = Some(Action::Shift(target)),
                    Symbol::Nonterminal(head) => state.gotos[head] = Some(target),
                }
            }
            states.push(state);
        }
        mark_fresh(&mut states);
        self.grammar.productions.pop();
        Ok(Ok(Parser { grammar: self.grammar, states }))
    }
}

fn mark_fresh(states: &mut [ParserState]) {
    // A reduction is made only on the way to a shift, so never into a state with no action.
    let is_stuck: Vec<_> = states.iter().map(|it| it.actions.iter().all(Option::is_none)).collect();
    let mut entrances = vec![0; states.len()];
    for goto in states.iter_mut().flat_map(|state| &mut state.gotos) {
        *goto = goto.filter(|&target| !is_stuck[target]);
        goto.iter().for_each(|&target| entrances[target] += 1);
    }
    let start = states[0].clone();
    for state in states.iter_mut() {
        state.is_fresh =
            state.is_floor && state.actions == start.actions && state.gotos == start.gotos;
    }
    // What the start leads to by empty productions alone, if there is no other way there.
    let mut at = 0;
    while let Some(Action::Reduce { head, len: 0 }) = states[at].eager()
        && let Some(next) = states[at].gotos[head].filter(|&next| entrances[next] == 1)
    {
        (at, states[next].is_fresh) = (next, true);
    }
}

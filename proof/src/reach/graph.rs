//! The states that have been found, and the steps between them.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::reach::symmetry::Permutation;

/// States, and the nodes made of them, are numbered in 32 bits.
pub const NONE: u32 = u32::MAX;

/// What a step does besides changing the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label {
    /// Where each agent is in the representative of the next state.
    pub order: Permutation,
    /// This and the next have a bit for each option of each fair choice.
    pub enabled: u64,
    pub taken: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub to: u32,
    /// An index into [`Graph::labels`].
    pub label: u32,
}

/// The edges of nodes that are finished in the order of their numbers.
pub struct Adjacency<E> {
    pub edges: Vec<E>,
    ends: Vec<usize>,
}

impl<E> Adjacency<E> {
    pub fn new() -> Adjacency<E> {
        Adjacency { edges: Vec::new(), ends: vec![0] }
    }

    /// The edges that were pushed since the last call are the next node's.
    pub fn finish_node(&mut self) {
        self.ends.push(self.edges.len());
    }

    pub fn nodes(&self) -> usize {
        self.ends.len() - 1
    }

    pub fn span(&self, node: u32) -> std::ops::Range<usize> {
        self.ends[node as usize]..self.ends[node as usize + 1]
    }

    pub fn of(&self, node: u32) -> &[E] {
        &self.edges[self.span(node)]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.edges) + size_of_val(&*self.ends)
    }
}

/// One way in which the model starts.
pub struct Root {
    /// Its representative.
    pub id: u32,
    pub packed: Box<[u64]>,
    pub drawn: Box<[f64]>,
}

pub struct Graph {
    words: usize,
    packed: Vec<u64>,
    index: HashTable<u32>,
    /// The state that each was first reached from, or [`NONE`] for a root.
    pub parents: Vec<u32>,
    pub roots: Vec<Root>,
    /// This and the rest are kept only for claims that look ahead, for the states that were expanded.
    pub atoms: Vec<u64>,
    pub steps: Adjacency<Edge>,
    pub labels: IndexSet<Label, FxBuildHasher>,
}

pub fn hash(packed: &[u64]) -> u64 {
    FxBuildHasher.hash_one(packed)
}

impl Graph {
    pub fn new(words: usize) -> Graph {
        Graph {
            words,
            packed: Vec::new(),
            index: HashTable::new(),
            parents: Vec::new(),
            roots: Vec::new(),
            atoms: Vec::new(),
            steps: Adjacency::new(),
            labels: IndexSet::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.parents.len()
    }

    pub fn state(&self, id: u32) -> &[u64] {
        &self.packed[id as usize * self.words..][..self.words]
    }

    pub fn find(&self, packed: &[u64]) -> Option<u32> {
        self.index.find(hash(packed), |&id| self.state(id).iter().eq(packed)).copied()
    }

    /// The state's number, which is the next one if it is new.
    pub fn insert(&mut self, packed: &[u64], parent: u32) -> u32 {
        let state = |id: &u32| &self.packed[*id as usize * self.words..][..self.words];
        let is_it = |id: &u32| state(id).iter().eq(packed);
        match self.index.entry(hash(packed), is_it, |id| hash(state(id))) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let id = *entry.insert(self.parents.len() as u32).get();
                self.packed.extend_from_slice(packed);
                self.parents.push(parent);
                id
            }
        }
    }

    /// Makes it a root, with the start that leads to it, unless it is one.
    pub fn insert_root(&mut self, packed: &[u64], start: &[u64], drawn: &[f64]) {
        let known = self.len();
        let id = self.insert(packed, NONE);
        if std::mem::replace(&mut self.parents[id as usize], NONE) != NONE || id as usize == known {
            self.roots.push(Root { id, packed: start.into(), drawn: drawn.into() });
        }
    }

    /// The states from a root to this one.
    pub fn path(parents: &[u32], last: u32) -> Vec<u32> {
        let parent = |&id: &u32| Some(parents[id as usize]).filter(|&it| it != NONE);
        let mut path: Vec<_> = std::iter::successors(Some(last), parent).collect();
        path.reverse();
        path
    }

    /// What it takes, with room for the index to double, during which both tables live.
    pub fn bytes(&self) -> usize {
        let root =
            |it: &Root| size_of::<Root>() + size_of_val(&*it.packed) + size_of_val(&*it.drawn);
        let is_nearly_full = self.index.len() > self.index.capacity() / 8 * 7;
        size_of_val(&*self.packed)
            + self.index.allocation_size() * if is_nearly_full { 3 } else { 1 }
            + size_of_val(&*self.parents)
            + self.roots.first().map_or(0, root) * self.roots.len()
            + size_of_val(&*self.atoms)
            + self.steps.bytes()
            + self.labels.capacity() * 2 * size_of::<Label>()
    }
}

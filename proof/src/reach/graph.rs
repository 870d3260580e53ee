//! The states that have been found, and the steps between them.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use wai_model::{Adjacency, States};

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

/// One way in which the model starts.
pub struct Root {
    /// Its representative.
    pub id: u32,
    pub packed: Box<[u64]>,
    pub drawn: Box<[f64]>,
}

pub struct Graph {
    states: States,
    /// The state that each was first reached from, or [`NONE`] for a root.
    pub parents: Vec<u32>,
    pub roots: Vec<Root>,
    /// This and the rest are kept only for claims that look ahead, for the states that were expanded.
    pub atoms: Vec<u64>,
    pub steps: Adjacency<Edge>,
    pub labels: IndexSet<Label, FxBuildHasher>,
}

impl Graph {
    pub fn new(words: usize) -> Graph {
        Graph {
            states: States::new(words),
            parents: Vec::new(),
            roots: Vec::new(),
            atoms: Vec::new(),
            steps: Adjacency::default(),
            labels: IndexSet::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.parents.len()
    }

    pub fn state(&self, id: u32) -> &[u64] {
        self.states.get(id)
    }

    pub fn find(&self, packed: &[u64]) -> Option<u32> {
        self.states.find(packed)
    }

    /// The state's number, which is the next one if it is new.
    pub fn insert(&mut self, packed: &[u64], parent: u32) -> u32 {
        let id = self.states.insert(packed);
        if id as usize == self.parents.len() {
            self.parents.push(parent);
        }
        id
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

    pub fn bytes(&self) -> usize {
        let root =
            |it: &Root| size_of::<Root>() + size_of_val(&*it.packed) + size_of_val(&*it.drawn);
        self.states.bytes()
            + size_of_val(&*self.parents)
            + self.roots.first().map_or(0, root) * self.roots.len()
            + size_of_val(&*self.atoms)
            + self.steps.bytes()
            + self.labels.capacity() * 2 * size_of::<Label>()
    }
}

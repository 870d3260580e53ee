//! What every search of a finite model keeps: its states by number, the edges between them, and
//! their strongly connected components.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;

/// Packed states of one length, numbered in the order in which they came.
#[derive(Debug)]
pub struct States {
    words: usize,
    packed: Vec<u64>,
    index: HashTable<u32>,
}

#[inline]
fn hash(packed: &[u64]) -> u64 {
    FxBuildHasher.hash_one(packed)
}

impl States {
    pub fn new(words: usize) -> States {
        States { words, packed: Vec::new(), index: HashTable::new() }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.index.len()
    }

    #[inline]
    pub fn get(&self, id: u32) -> &[u64] {
        &self.packed[id as usize * self.words..][..self.words]
    }

    #[inline]
    pub fn find(&self, packed: &[u64]) -> Option<u32> {
        self.index.find(hash(packed), |&id| self.get(id).iter().eq(packed)).copied()
    }

    /// The state's number, which is the next one if it is new.
    #[inline]
    pub fn insert(&mut self, packed: &[u64]) -> u32 {
        let next = self.count() as u32;
        let state = |id: &u32| &self.packed[*id as usize * self.words..][..self.words];
        let is_it = |id: &u32| state(id).iter().eq(packed);
        match self.index.entry(hash(packed), is_it, |id| hash(state(id))) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                entry.insert(next);
                self.packed.extend_from_slice(packed);
                next
            }
        }
    }

    /// What it takes, with room for the index to double, during which both tables live.
    pub fn bytes(&self) -> usize {
        let is_nearly_full = self.index.len() > self.index.capacity() / 8 * 7;
        size_of_val(&*self.packed)
            + self.index.allocation_size() * if is_nearly_full { 3 } else { 1 }
    }
}

/// The edges of nodes that are finished in the order of their numbers.
#[derive(Debug)]
pub struct Adjacency<E> {
    pub edges: Vec<E>,
    ends: Vec<usize>,
}

impl<E> Default for Adjacency<E> {
    fn default() -> Adjacency<E> {
        Adjacency { edges: Vec::new(), ends: vec![0] }
    }
}

impl<E> Adjacency<E> {
    /// The edges that were pushed since the last call are the next node's.
    pub fn finish_node(&mut self) {
        self.ends.push(self.edges.len());
    }

    pub fn clear(&mut self) {
        self.edges.clear();
        self.ends.truncate(1);
    }

    pub fn nodes(&self) -> usize {
        self.ends.len() - 1
    }

    pub fn span(&self, node: u32) -> Range<usize> {
        self.spans(node..node + 1)
    }

    /// The edges of consecutive nodes are consecutive.
    pub fn spans(&self, nodes: Range<u32>) -> Range<usize> {
        self.ends[nodes.start as usize]..self.ends[nodes.end as usize]
    }

    pub fn of(&self, node: u32) -> &[E] {
        &self.edges[self.span(node)]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.edges) + size_of_val(&*self.ends)
    }
}

/// Tarjan's algorithm, for any number of parts of one graph.
#[derive(Debug, Default)]
pub struct Components {
    /// For each node, when it was found and the earliest that it reaches, from 1.
    numbers: Vec<(u32, u32)>,
}

impl Components {
    pub fn new(nodes: usize) -> Components {
        Components { numbers: vec![(0, 0); nodes] }
    }

    /// The components of `region`, each after all that it reaches. `span` numbers a node's edges,
    /// and `follow` gives where one of them leads, unless it leaves the region or does not count.
    pub fn of(
        &mut self,
        region: &[u32],
        span: impl Fn(u32) -> Range<usize>,
        follow: impl Fn(u32, usize) -> Option<u32>,
    ) -> Adjacency<u32> {
        let numbers = &mut self.numbers;
        region.iter().for_each(|&node| numbers[node as usize] = (0, 0));
        let (mut found, mut stack, mut calls, mut count) =
            (Adjacency::default(), vec![], vec![], 0);
        for &first in region {
            let mut entered = Some(first).filter(|&node| numbers[node as usize].0 == 0);
            loop {
                if let Some(node) = entered.take() {
                    count += 1;
                    numbers[node as usize] = (count, count);
                    calls.push((node, stack.len() as u32, span(node)));
                    stack.push(node);
                }
                let Some((node, height, edges)) = calls.last_mut() else { break };
                let (node, height) = (*node, *height as usize);
                if edges.start < edges.end {
                    match follow(node, edges.start).map(|to| (to, numbers[to as usize])) {
                        None => edges.start += 1,
                        // The edge is looked at again when that call has ended.
                        Some((to, (0, _))) => entered = Some(to),
                        Some((_, (_, low))) => {
                            let own = &mut numbers[node as usize].1;
                            (*own, edges.start) = (low.min(*own), edges.start + 1);
                        }
                    }
                    continue;
                }
                calls.pop();
                if numbers[node as usize].0 == numbers[node as usize].1 {
                    stack[height..].iter().for_each(|&it| numbers[it as usize].1 = u32::MAX);
                    found.edges.extend(stack.drain(height..));
                    found.finish_node();
                }
            }
        }
        found
    }
}

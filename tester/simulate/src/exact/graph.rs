//! A model as a Markov decision process. A node has *rows* to choose among, and a row has edges
//! whose chances add up to one.

use std::ops::Range;

use wai::model::Adjacency;

/// The node before the start. Its step is the start.
pub(super) const ROOT: u32 = 0;
/// A smaller chance counts as this, so that what is possible never looks impossible.
pub(super) const TINY: f64 = 1e-300;

/// Packed, since reading edges is most of what solving does.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Edge {
    pub to: u32,
    pub chance: f64,
}

/// Nodes that are finished in the order of their numbers.
#[derive(Default)]
pub(super) struct Nodes {
    pub rows: Adjacency<Edge>,
    /// For each row, a bit for each fair option that it takes.
    pub taken: Adjacency<u64>,
}

impl Nodes {
    pub fn finish_row(&mut self, taken: u64) {
        self.rows.finish_node();
        self.taken.edges.push(taken);
    }

    pub fn finish_node(&mut self) {
        self.taken.finish_node();
    }

    pub fn count(&self) -> usize {
        self.taken.nodes()
    }

    #[inline]
    pub fn rows_of(&self, node: u32) -> Range<u32> {
        let rows = self.taken.span(node);
        rows.start as u32..rows.end as u32
    }

    /// Those of all its rows, as indices into `rows.edges`.
    #[inline]
    pub fn span(&self, node: u32) -> Range<usize> {
        self.rows.spans(self.rows_of(node))
    }

    #[inline]
    pub fn edges_of(&self, node: u32) -> &[Edge] {
        &self.rows.edges[self.span(node)]
    }

    /// Copies a node of `other`, with its edges led elsewhere. Those that then meet become one.
    pub fn copy(&mut self, other: &Nodes, node: u32, mut rename: impl FnMut(u32) -> u32) {
        for row in other.rows_of(node) {
            let first = self.rows.edges.len();
            let renamed = other.rows.of(row).iter().map(|&it| Edge { to: rename(it.to), ..it });
            self.rows.edges.extend(renamed);
            merge(&mut self.rows.edges, first);
            self.finish_row(other.taken.edges[row as usize]);
        }
        self.finish_node();
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.taken.clear();
    }

    pub fn bytes(&self) -> usize {
        self.rows.bytes() + self.taken.bytes()
    }
}

/// Sorts the edges from `first` on, and adds up those that lead to the same node.
pub(super) fn merge(edges: &mut Vec<Edge>, first: usize) {
    edges[first..].sort_unstable_by_key(|edge| edge.to);
    let mut last = first;
    for at in first + 1..edges.len() {
        if edges[at].to == edges[last].to {
            edges[last].chance += edges[at].chance;
        } else {
            last += 1;
            edges[last] = edges[at];
        }
    }
    edges.truncate(last + 1);
}

/// The expected value after a row.
#[inline]
pub(super) fn expected(row: &[Edge], values: &[f64]) -> f64 {
    row.iter().map(|edge| edge.chance * values[edge.to as usize]).sum()
}

pub(super) struct Graph {
    /// The states in the order of their distance from the root, and then the *midsteps*: choices
    /// that follow a random draw of the same step. A midstep takes no time, and leads only to
    /// states and earlier midsteps. A state that is first reached at the horizon has no row.
    pub nodes: Nodes,
    pub states: usize,
    /// How many states lie within each number of steps of the root, until that is all of them.
    pub within: Vec<u32>,
    /// A bound on the relative error that the chances and rounding give to one row's sum.
    pub slack: f64,
    /// Whether there is nothing to choose.
    pub is_chain: bool,
}

impl Graph {
    pub fn states_within(&self, steps: u64) -> u32 {
        self.within.get(steps as usize).copied().unwrap_or(self.states as u32)
    }

    pub fn midsteps(&self) -> Range<u32> {
        self.states as u32..self.nodes.count() as u32
    }
}

/// A result, and bounds that hold the true one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Figure {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Figure {
    pub const ZERO: Figure = Figure { value: 0.0, low: 0.0, high: 0.0 };

    pub fn around(value: f64, error: f64) -> Figure {
        // Twice, for the rounding of the bounds themselves.
        Figure { value, low: value - 2.0 * error, high: value + 2.0 * error }
    }

    /// For a result that cannot lie outside these.
    pub fn clamp(self, [least, most]: [f64; 2]) -> Figure {
        let [value, low, high] = [self.value, self.low, self.high].map(|it| it.clamp(least, most));
        Figure { value, low, high }
    }
}

/// The least and the greatest. Both are 0 if there are none.
pub(super) fn range(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let each = values.into_iter().map(|it| [it; 2]);
    each.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default()
}

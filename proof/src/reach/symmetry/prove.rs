//! Proves that a circuit commutes with a map of its places.
//!
//! The circuit is copied with its places mapped, and each copied node is replaced by a node of the
//! original that provably determines it. Samples only suggest which. A proof tries all values of the
//! nodes at which the two cones meet, which covers every input, and looks deeper if that fails.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use wai_program::Constant;

use super::circuit::{Circuit, Wire, varies};
use super::places::Map;
use crate::reach::limits::Limits;

/// How many nodes a proof may evaluate: one that would only help others, and one that is needed.
const INNER_EFFORT: usize = 50_000;
const OUTPUT_EFFORT: usize = 5_000_000;
const MAX_CANDIDATES: usize = 4;

pub struct Mapped {
    circuit: Circuit,
    /// What each node of the original gives on the mapped places, as its class.
    images: Vec<Wire>,
    /// Each node's class in each sample.
    columns: Vec<Vec<u16>>,
    /// Classes that a proof showed no input to give.
    impossible: FxHashSet<(usize, u16)>,
    partial: Vec<Partial>,
}

/// What is known of a node while only some of the cut has values.
#[derive(Clone, Copy)]
enum Partial {
    Is(u16),
    Needs(usize),
}

/// For each node, a bit for each of the two tops that reads it.
type Cut = BTreeMap<usize, u8>;

/// The nodes above a cut, in rising order, and the two that are compared.
struct Cone {
    inner: Vec<usize>,
    tops: [usize; 2],
}

impl Mapped {
    /// Each sample has the classes of all nodes.
    pub fn new(
        original: &Circuit,
        samples: &[Vec<u16>],
        map: &Map,
        limits: &Limits,
    ) -> Option<Mapped> {
        let column = |node| samples.iter().map(|sample| sample[node]).collect();
        let mut this = Mapped {
            circuit: original.clone(),
            images: vec![original.constant(Constant::Unknown); original.places],
            columns: (0..original.nodes.len()).map(column).collect(),
            impossible: FxHashSet::default(),
            partial: Vec::new(),
        };
        for (node, (&to, values)) in map.to.iter().zip(&map.values).enumerate() {
            let values = values.iter().map(|&value| Constant::Int(value.into())).collect();
            this.images[to] = Wire { node, values };
        }
        let mut alike = FxHashMap::<u64, Vec<usize>>::default();
        for node in 0..original.nodes.len() {
            alike.entry(this.signature(node)).or_default().push(node);
        }
        for node in original.places..original.nodes.len() {
            (!limits.is_late()).then_some(())?;
            let operands = &original.nodes[node].table.operands;
            let wires: Vec<_> = operands.iter().map(|&operand| &this.images[operand]).collect();
            let mut image = this.circuit.apply(&wires, |classes| {
                let of = |operand| class_in(classes[operands.partition_point(|&it| it < operand)]);
                Some(Constant::Int(original.class(node, of).into()))
            })?;
            if image.node == this.columns.len() {
                let class = |at: usize| this.circuit.class(image.node, |it| this.columns[it][at]);
                let column = (0..samples.len()).map(class).collect();
                this.columns.push(column);
            }
            if image.node >= original.nodes.len() {
                let candidates = alike.get(&this.signature(image.node)).into_iter().flatten();
                let mut merged = candidates.take(MAX_CANDIDATES).map(|&it| this.merge(&image, it));
                image = merged.find_map(|wire| wire).unwrap_or(image);
            }
            this.images.push(image);
        }
        Some(this)
    }

    /// Whether `after` on the mapped places always gives what `before` gives on the places themselves.
    pub fn gives(&mut self, after: &Wire, before: &Wire) -> bool {
        let image = self.images[after.node].clone();
        let are_equal = |_: &mut (), [class, other]: [u16; 2]| {
            after.values[class_in(image.values[class as usize]) as usize]
                == before.values[other as usize]
        };
        self.always([image.node, before.node], OUTPUT_EFFORT, are_equal).is_some()
    }

    /// Equal for nodes that read the same places and sort the samples alike.
    fn signature(&self, node: usize) -> u64 {
        let (mut names, mut count) = (vec![u16::MAX; self.circuit.nodes[node].classes], 0);
        let renamed = self.columns[node].iter().map(|&class| {
            let name = &mut names[class as usize];
            if *name == u16::MAX {
                (*name, count) = (count, count + 1);
            }
            *name
        });
        FxBuildHasher.hash_one((renamed.collect::<Vec<_>>(), &self.circuit.nodes[node].support))
    }

    /// The same value as a function of `node`, if it is one.
    fn merge(&mut self, wire: &Wire, node: usize) -> Option<Wire> {
        let is_function = |seen: &mut FxHashMap<u16, u16>, [class, of]: [u16; 2]| {
            *seen.entry(of).or_insert(class) == class
        };
        let seen = self.always([wire.node, node], INNER_EFFORT, is_function)?;
        let values = (0..self.circuit.nodes[node].classes as u16).map(|of| {
            if !seen.contains_key(&of) {
                self.impossible.insert((node, of));
            }
            wire.values[seen.get(&of).map_or(0, |&class| class as usize)]
        });
        Some(Wire { node, values: values.collect() })
    }

    /// Shows that `accepts` takes every pair of classes that the two nodes can have together.
    fn always<T: Default>(
        &mut self,
        tops: [usize; 2],
        mut effort: usize,
        accepts: impl Fn(&mut T, [u16; 2]) -> bool,
    ) -> Option<T> {
        self.partial.resize(self.circuit.nodes.len(), Partial::Is(0));
        let mut cut = Cut::from([(tops[0], 1)]);
        *cut.entry(tops[1]).or_default() |= 2;
        let mut cone = Cone { inner: Vec::new(), tops };
        loop {
            effort = effort.checked_sub(cut.len() * cut.len())?;
            let node = match self.in_the_way(&cut) {
                Some(node) => node,
                None => {
                    cut.keys().for_each(|&node| self.partial[node] = Partial::Needs(node));
                    let mut seen = T::default();
                    if self.cover(&cone, &mut effort, &mut |pair| accepts(&mut seen, pair)) {
                        return Some(seen);
                    }
                    self.suspect(&cut)?
                }
            };
            let sides = cut.remove(&node)?;
            cone.inner.insert(cone.inner.partition_point(|&it| it < node), node);
            for operand in self.operands(node) {
                if cone.inner.binary_search(operand).is_err() {
                    *cut.entry(*operand).or_default() |= sides;
                }
            }
        }
    }

    fn operands(&self, node: usize) -> &[usize] {
        &self.circuit.nodes[node].table.operands
    }

    /// A node with which no try is likely to succeed: the rest of the cut is bound to it, or only one
    /// top reads it.
    fn in_the_way(&self, cut: &Cut) -> Option<usize> {
        const BOTH: u8 = 3;
        let mut openable = cut.range(self.circuit.places..).rev().map(|(&node, _)| node);
        let is_bound = |&node: &usize| {
            let operands = self.operands(node);
            let has_twin = || cut.keys().any(|&it| it != node && self.operands(it) == operands);
            operands.iter().all(|it| cut.contains_key(it)) || operands.len() == 1 && has_twin()
        };
        openable.clone().find(is_bound).or_else(|| openable.find(|node| cut[node] != BOTH))
    }

    /// The node to look into after a try failed. If two had classes that samples often give but never
    /// together, it is the later of those.
    fn suspect(&self, cut: &Cut) -> Option<usize> {
        let tried = cut.keys().filter_map(|&node| match self.partial[node] {
            Partial::Is(class) => {
                let samples = self.columns[node].chunks(u64::BITS as usize);
                let mask =
                    |it: &[u16]| it.iter().fold(0, |all, &it| all << 1 | u64::from(it == class));
                Some((node, samples.map(mask).collect::<Vec<_>>()))
            }
            Partial::Needs(_) => None,
        });
        let tried: Vec<_> = tried.collect();
        let count = |masks: &[u64]| masks.iter().map(|mask| mask.count_ones()).sum::<u32>();
        let openable = tried.iter().enumerate().filter(|(_, it)| it.0 >= self.circuit.places);
        let surprises = openable.map(|(at, (node, own))| {
            let apart =
                tried[..at].iter().filter(|it| it.1.iter().zip(own).all(|(a, b)| a & b == 0));
            (apart.map(|it| count(&it.1) * count(own)).max().unwrap_or(0), *node)
        });
        surprises.max().map(|(_, node)| node)
    }

    /// Tries all values of as much of the cut as decides the two tops. What fails is left in place.
    fn cover(
        &mut self,
        cone: &Cone,
        effort: &mut usize,
        accepts: &mut impl FnMut([u16; 2]) -> bool,
    ) -> bool {
        *effort = effort.saturating_sub(cone.inner.len() + 1);
        let mut rows = Vec::new();
        for &node in &cone.inner {
            self.partial[node] = self.evaluate(node, &mut rows);
        }
        let needed = match cone.tops.map(|top| self.partial[top]) {
            _ if *effort == 0 => return false,
            [Partial::Is(first), Partial::Is(second)] => return accepts([first, second]),
            [Partial::Needs(node), _] | [_, Partial::Needs(node)] => node,
        };
        let is_covered = (0..self.circuit.nodes[needed].classes as u16).all(|class| {
            self.partial[needed] = Partial::Is(class);
            self.impossible.contains(&(needed, class)) || self.cover(cone, effort, accepts)
        });
        if is_covered {
            self.partial[needed] = Partial::Needs(needed);
        }
        is_covered
    }

    /// `rows` is room for the rows of its table that are still possible.
    fn evaluate(&self, node: usize, rows: &mut Vec<usize>) -> Partial {
        let table = &self.circuit.nodes[node].table;
        let operands = table.operands.iter().scan(1, |stride, &operand| {
            let size = self.circuit.nodes[operand].classes;
            *stride *= size;
            Some((self.partial[operand], *stride / size, size))
        });
        rows.clear();
        rows.push(0);
        for (partial, stride, size) in operands.clone() {
            match partial {
                Partial::Is(class) => rows.iter_mut().for_each(|it| *it += class as usize * stride),
                Partial::Needs(_) => {
                    let count = rows.len();
                    (0..count * (size - 1)).for_each(|at| rows.push(rows[at] + stride));
                }
            }
        }
        let deciding = operands.filter(|&(partial, stride, size)| {
            matches!(partial, Partial::Needs(_))
                && varies(&table.rows, rows.iter().copied(), stride, size)
        });
        // The smallest is most likely the condition of an `if`.
        let smallest = deciding.min_by_key(|&(_, _, size)| size);
        smallest.map_or(Partial::Is(table.rows[rows[0]]), |(partial, ..)| partial)
    }
}

fn class_in(image: Constant) -> u16 {
    if let Constant::Int(class) = image { class as u16 } else { 0 }
}

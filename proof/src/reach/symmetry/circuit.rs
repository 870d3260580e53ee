//! Functions of finitely many values, as a graph of small tables.
//!
//! A node only sorts its operands' values into classes, numbered as they first come in its table. What a
//! class stands for is on the wire, so that `x`, `x + 1` and `not x` share a node.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wai_program::{Constant, IdSet};

use super::places::Place;

const MAX_ROWS: usize = u16::MAX as usize;
const MAX_NODES: usize = 100_000;
const MAX_ALL_ROWS: usize = 1 << 22;

#[derive(Clone, Debug)]
pub struct Wire {
    pub node: usize,
    /// One for each class of the node.
    pub values: Rc<[Constant]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Table {
    /// In rising order. The first varies fastest.
    pub operands: Vec<usize>,
    pub rows: Vec<u16>,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// Empty for a place.
    pub table: Rc<Table>,
    pub classes: usize,
    /// The places that it reads.
    pub support: IdSet<usize>,
}

/// Its first nodes are the places, and the next is the constant.
#[derive(Clone, Debug)]
pub struct Circuit {
    pub nodes: Vec<Node>,
    pub places: usize,
    ids: FxHashMap<Rc<Table>, usize>,
    rows: usize,
}

impl Circuit {
    pub fn new(places: &[Place]) -> Circuit {
        let inputs = places.iter().enumerate().map(|(index, place)| Node {
            table: Rc::default(),
            classes: place.values.len(),
            support: [index].into_iter().collect(),
        });
        let table = Rc::new(Table { operands: Vec::new(), rows: vec![0] });
        let constant = Node { table: table.clone(), classes: 1, support: IdSet::default() };
        Circuit {
            nodes: inputs.chain([constant]).collect(),
            places: places.len(),
            ids: [(table, places.len())].into_iter().collect(),
            rows: 0,
        }
    }

    pub fn constant(&self, value: Constant) -> Wire {
        Wire { node: self.places, values: [value].into() }
    }

    /// A function of some wires, unless the circuit would grow too large.
    pub fn apply(
        &mut self,
        wires: &[&Wire],
        mut function: impl FnMut(&[Constant]) -> Option<Constant>,
    ) -> Option<Wire> {
        // What is a function of one node takes one table, however it is spelt.
        let mut roots =
            wires.iter().filter(|it| it.node != self.places).map(|it| self.root(it.node));
        let has_one_root = roots.next().is_some_and(|first| roots.all(|root| root == first));
        let wires = wires.iter().map(|&wire| match self.root(wire.node) {
            root if has_one_root && root != wire.node => {
                let rows = self.nodes[wire.node].table.rows.iter();
                Wire {
                    node: root,
                    values: rows.map(|&class| wire.values[class as usize]).collect(),
                }
            }
            _ => wire.clone(),
        });
        let wires: Vec<_> = wires.collect();
        let mut operands: Vec<_> = wires.iter().map(|wire| wire.node).collect();
        operands.sort_unstable();
        operands.dedup();
        let mut strides = Vec::new();
        let count = operands.iter().try_fold(1, |stride, &operand| {
            strides.push(stride);
            Some(stride * self.nodes[operand].classes).filter(|&rows| rows <= MAX_ROWS)
        })?;
        self.rows += count;
        if self.rows > MAX_ALL_ROWS || self.nodes.len() > MAX_NODES {
            return None;
        }
        let stride_of = |wire: &Wire| strides[operands.partition_point(|&it| it < wire.node)];
        let wires: Vec<_> = wires.iter().map(|wire| (&wire.values, stride_of(wire))).collect();
        let (mut values, mut classes, mut arguments) = (vec![], FxHashMap::default(), vec![]);
        let mut rows = Vec::with_capacity(count);
        for row in 0..count {
            arguments.clear();
            arguments.extend(wires.iter().map(|(all, stride)| all[row / stride % all.len()]));
            let value = function(&arguments)?;
            rows.push(*classes.entry(value).or_insert_with(|| {
                values.push(value);
                values.len() as u16 - 1
            }));
        }
        for at in (0..operands.len()).rev() {
            let (stride, size) = (strides[at], self.nodes[operands[at]].classes);
            if !varies(&rows, 0..rows.len(), stride, size) {
                rows = rows.chunks(stride * size).flat_map(|it| &it[..stride]).copied().collect();
                operands.remove(at);
            }
        }
        let node = match operands[..] {
            [only] if values.len() == rows.len() => only,
            _ => self.add(Table { operands, rows }, values.len()),
        };
        Some(Wire { node, values: values.into() })
    }

    /// Its operand if it has just one, and otherwise itself.
    fn root(&self, node: usize) -> usize {
        if let [only] = self.nodes[node].table.operands[..] { only } else { node }
    }

    fn add(&mut self, table: Table, classes: usize) -> usize {
        *self.ids.entry(Rc::new(table)).or_insert_with_key(|table| {
            let mut support = IdSet::default();
            table.operands.iter().for_each(|&operand| support.extend(&self.nodes[operand].support));
            self.nodes.push(Node { table: table.clone(), classes, support });
            self.nodes.len() - 1
        })
    }

    /// The class of a node that is no place, from those of its operands.
    pub fn class(&self, node: usize, of: impl Fn(usize) -> u16) -> u16 {
        let Table { operands, rows } = &*self.nodes[node].table;
        let digit =
            |row, &operand: &usize| row * self.nodes[operand].classes + of(operand) as usize;
        rows[operands.iter().rev().fold(0, digit)]
    }

    /// Fills in the classes of all nodes, after those of the places.
    pub fn evaluate(&self, classes: &mut [u16]) {
        for node in self.places..self.nodes.len() {
            classes[node] = self.class(node, |operand| classes[operand]);
        }
    }
}

/// Whether the operand with that stride and size makes a difference to any of these rows.
pub fn varies(
    rows: &[u16],
    mut among: impl Iterator<Item = usize>,
    stride: usize,
    size: usize,
) -> bool {
    among.any(|row| rows[row] != rows[row - row / stride % size * stride])
}

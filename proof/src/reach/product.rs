//! The product of the state graph and the automaton that accepts the runs which break a claim.

use wai_model::Adjacency;

use crate::reach::formula::{Automaton, Family};
use crate::reach::graph::{Edge, Graph, NONE};
use crate::reach::limits::{Limits, Stop};
use crate::reach::symmetry::Renamings;

/// What the search for cycles needs for each node and each edge.
const CYCLE_BYTES: (usize, usize) = (48, 1);

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub state: u32,
    /// Which conjunct is being broken, by the numbers that the agents have in this state.
    pub frame: u32,
    duties: u32,
    /// The node that it was first reached from, if it is not where the claim was asked.
    from: Edge,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub edge: Edge,
    pub postponed: u64,
}

pub struct Product<'a> {
    pub graph: &'a Graph,
    family: &'a Family,
    automaton: Automaton<'a>,
    /// Nearer ones first.
    pub nodes: Vec<Node>,
    pub steps: Adjacency<Step>,
    /// For each number of duties and each frame, the node of each state.
    index: Vec<Vec<u32>>,
    index_bytes: usize,
    /// For each state, the one before it on a shortest path.
    parents: Vec<u32>,
    /// A node at which the claim is broken whatever follows. The product is then incomplete.
    pub broken: Option<u32>,
}

/// A run of the graph that breaks a claim.
#[derive(Clone, Debug, Default)]
pub struct Route {
    /// The states from a root to where the claim is asked.
    pub approach: Vec<u32>,
    pub stem: Vec<Edge>,
    /// Empty if the stem is enough.
    pub cycle: Vec<Edge>,
}

impl<'a> Product<'a> {
    /// Over the states that have been expanded.
    pub fn new(
        graph: &'a Graph,
        family: &'a Family,
        renamings: &mut Renamings<'_>,
        limits: &Limits,
    ) -> Result<Product<'a>, Stop> {
        let states = graph.steps.nodes();
        let mut product = Product {
            graph,
            family,
            automaton: Automaton::new(family),
            nodes: Vec::new(),
            steps: Adjacency::default(),
            index: Vec::new(),
            index_bytes: 0,
            parents: vec![NONE; states],
            broken: None,
        };
        let frames: Vec<_> =
            graph.labels.iter().map(|it| renamings.frames(it.order, family)).collect();
        let mut is_seen = vec![false; states];
        let mut is_new =
            |id: u32| is_seen.get_mut(id as usize).is_some_and(|it| !std::mem::replace(it, true));
        let mut level: Vec<_> =
            graph.roots.iter().map(|it| it.id).filter(|&id| is_new(id)).collect();
        // The states and the nodes go a step further in turn, so that nodes come by their distance.
        while product.broken.is_none() && level.len() + product.nodes.len() > product.steps.nodes()
        {
            let mut next = Vec::new();
            for &state in &level {
                for frame in 0..family.frames.len() as u32 {
                    let from = Edge { to: NONE, label: NONE };
                    product.reach(Node { state, frame, duties: 0, from }, limits)?;
                }
                for edge in graph.steps.of(state) {
                    if !family.is_at_start && is_new(edge.to) {
                        product.parents[edge.to as usize] = state;
                        next.push(edge.to);
                    }
                }
            }
            for id in product.steps.nodes()..product.nodes.len() {
                product.expand(id as u32, &frames, limits)?;
            }
            level = next;
        }
        Ok(product)
    }

    fn truths(&self, node: Node) -> u64 {
        let atoms = self.graph.atoms[node.state as usize];
        let frame = self.family.frames[node.frame as usize].iter();
        frame.rev().fold(0, |truths, &atom| truths << 1 | atoms >> atom & 1)
    }

    /// The node's number, unless it leads nowhere.
    fn reach(&mut self, node: Node, limits: &Limits) -> Result<Option<u32>, Stop> {
        const DEAD: u32 = NONE - 1;
        let states = self.parents.len();
        if node.state as usize >= states {
            return Ok(None);
        }
        let layer = node.duties as usize * self.family.frames.len() + node.frame as usize;
        if self.index.get(layer).is_none_or(Vec::is_empty) {
            self.index_bytes += states * size_of::<u32>();
            limits.check(self.bytes(), self.nodes.len())?;
            self.index.resize(self.index.len().max(layer + 1), Vec::new());
            self.index[layer] = vec![NONE; states];
        }
        if self.index[layer][node.state as usize] == NONE {
            let (ways, id) = (self.ways(node)?, self.nodes.len() as u32);
            if ways.iter().any(|way| way.duties.is_none()) {
                self.broken.get_or_insert(id);
            }
            self.index[layer][node.state as usize] = if ways.is_empty() { DEAD } else { id };
            self.nodes.extend((!ways.is_empty()).then_some(node));
        }
        Ok(Some(self.index[layer][node.state as usize]).filter(|&id| id != DEAD))
    }

    fn ways(&mut self, node: Node) -> Result<std::rc::Rc<[crate::reach::formula::Way]>, Stop> {
        self.automaton.ways(node.duties as usize, self.truths(node)).map_err(|_| Stop::Formula)
    }

    /// `frames` has, for each label, what becomes of each frame.
    fn expand(&mut self, id: u32, frames: &[Vec<u32>], limits: &Limits) -> Result<(), Stop> {
        if id.is_multiple_of(1024) {
            limits.check(self.bytes(), self.nodes.len())?;
        }
        let node = self.nodes[id as usize];
        for way in self.ways(node)?.iter() {
            let Some(duties) = way.duties else { continue };
            for &Edge { to: state, label } in self.graph.steps.of(node.state) {
                let frame = frames[label as usize][node.frame as usize];
                let next =
                    Node { state, frame, duties: duties as u32, from: Edge { to: id, label } };
                if let Some(to) = self.reach(next, limits)? {
                    self.steps
                        .edges
                        .push(Step { edge: Edge { to, label }, postponed: way.postponed });
                }
            }
        }
        self.steps.finish_node();
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.graph.bytes()
            + self.index_bytes
            + self.parents.len() * (size_of::<u32>() + 1)
            + self.nodes.len() * (size_of::<Node>() + CYCLE_BYTES.0)
            + self.steps.bytes()
            + self.steps.edges.len() * CYCLE_BYTES.1
    }

    /// The shortest way to a node, and then a cycle of edges between nodes.
    pub fn route(&self, last: u32, cycle: &[Edge]) -> Route {
        let (mut node, mut stem) = (self.nodes[last as usize], Vec::new());
        while node.from.to != NONE {
            stem.push(Edge { to: node.state, label: node.from.label });
            node = self.nodes[node.from.to as usize];
        }
        stem.reverse();
        let cycle =
            cycle.iter().map(|edge| Edge { to: self.nodes[edge.to as usize].state, ..*edge });
        Route { approach: Graph::path(&self.parents, node.state), stem, cycle: cycle.collect() }
    }
}

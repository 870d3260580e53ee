//! Fair cycles of a product that its automaton accepts.
//!
//! Under symmetry, one node stands for all those that differ only in how the agents are numbered.
//! So the fair options that a component enables and takes are given in the numbering of its first
//! node, and options that a cycle permutes into one another count as one.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};
use wai_model::Components;
use wai_replay::bits;

use crate::reach::graph::{Edge, Label};
use crate::reach::product::{Product, Route, Step};
use crate::reach::symmetry::{Permutation, Renamings};

/// A shorter lasso is looked for at this many nodes, and until this many edges have been seen.
const MAX_ENTRIES: usize = 64;
const SHORTENING_EFFORT: usize = 100_000;

pub struct Cycles<'a, 'b> {
    product: &'a Product<'a>,
    renamings: &'a mut Renamings<'b>,
    /// For each node, a number that it shares with the rest of its component.
    component: Vec<u32>,
    /// For each edge, whether it enables something that its component never takes.
    is_unfair: Vec<bool>,
    /// For each node, where the agents of its component's first node are.
    orders: Vec<Option<Permutation>>,
    components: Components,
    effort: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// An edge that does not postpone this part.
    Fulfil(usize),
    Take(usize),
    Return(u32),
}

/// Some runs that break the claim, if there is any.
pub fn routes(product: &Product<'_>, renamings: &mut Renamings<'_>) -> Vec<Route> {
    if let Some(broken) = product.broken {
        return vec![product.route(broken, &[])];
    }
    let nodes = product.nodes.len();
    let mut cycles = Cycles {
        product,
        renamings,
        component: vec![0; nodes],
        is_unfair: vec![false; product.steps.edges.len()],
        orders: vec![None; nodes],
        components: Components::new(nodes),
        effort: 0,
    };
    let mut entries = cycles.fair_nodes();
    entries.sort_unstable();
    let mut routes = Vec::new();
    for &entry in entries.iter().take(MAX_ENTRIES) {
        // If a bug leaves no cycle, the empty route fails to replay, and the claim is undecided.
        routes.push(cycles.cycle(entry).map(|it| product.route(entry, &it)).unwrap_or_default());
        if cycles.effort > SHORTENING_EFFORT {
            break;
        }
    }
    routes
}

impl<'a> Cycles<'a, '_> {
    /// The edges from a node that stay in its component, with their numbers.
    fn inner(&self, node: u32) -> impl Iterator<Item = (usize, Step)> {
        let edges = self.product.steps.span(node).map(|at| (at, self.product.steps.edges[at]));
        edges.filter(move |&(at, _)| self.is_inner(node, at))
    }

    fn is_inner(&self, node: u32, edge: usize) -> bool {
        let to = self.product.steps.edges[edge].edge.to;
        !self.is_unfair[edge] && self.component[to as usize] == self.component[node as usize]
    }

    fn label(&self, step: Step) -> Label {
        self.product.graph.labels[step.edge.label as usize]
    }

    /// The nodes that lie on a fair and accepted cycle.
    fn fair_nodes(&mut self) -> Vec<u32> {
        let (mut fair, mut count) = (Vec::new(), 0);
        let mut regions = vec![(0..self.product.nodes.len() as u32).collect::<Vec<_>>()];
        while let Some(region) = regions.pop() {
            for nodes in self.components(&region) {
                count += 1;
                nodes.iter().for_each(|&node| self.component[node as usize] = count);
                let steps = nodes.iter().flat_map(|&node| self.inner(node));
                if steps.map(|(_, step)| step.postponed).reduce(|a, b| a & b) != Some(0) {
                    continue;
                }
                if self.remove_unfair(&nodes) { regions.push(nodes) } else { fair.extend(nodes) }
            }
        }
        fair
    }

    /// It leaves out single nodes with no edge to themselves.
    fn components(&mut self, region: &[u32]) -> Vec<Vec<u32>> {
        let (mut components, steps) = (std::mem::take(&mut self.components), &self.product.steps);
        let follow = |node, at| self.is_inner(node, at).then(|| steps.edges[at].edge.to);
        let found = components.of(region, |node| steps.span(node), follow);
        self.components = components;
        let has_cycle = |nodes: &&[u32]| {
            nodes.len() > 1 || self.inner(nodes[0]).any(|it| it.1.edge.to == nodes[0])
        };
        let each = (0..found.nodes() as u32).map(|at| found.of(at));
        each.filter(has_cycle).map(<[u32]>::to_vec).collect()
    }

    /// Marks the edges that a fair run which stays in the component cannot take again and again.
    fn remove_unfair(&mut self, nodes: &[u32]) -> bool {
        if !self.renamings.has_fairness() {
            return false;
        }
        nodes.iter().for_each(|&node| self.orders[node as usize] = None);
        self.orders[nodes[0] as usize] = Some(Permutation::SAME);
        let (mut pending, mut steps) = (vec![(nodes[0], Permutation::SAME)], Vec::new());
        let (mut taken, mut loops) = (0, FxHashSet::default());
        while let Some((node, order)) = pending.pop() {
            steps.extend(self.inner(node));
            let back = self.renamings.of(order.inverse());
            for (_, step) in steps.drain(..) {
                let label = self.label(step);
                let next = order.then(label.order);
                taken |= back.options(label.taken);
                match self.orders[step.edge.to as usize] {
                    Some(other) if other == next => {}
                    Some(other) => _ = loops.insert(next.then(other.inverse())),
                    None => {
                        self.orders[step.edge.to as usize] = Some(next);
                        pending.push((step.edge.to, next));
                    }
                }
            }
        }
        let mut before = 0;
        while std::mem::replace(&mut before, taken) != taken {
            loops.iter().for_each(|&order| taken |= self.renamings.of(order).options(taken));
        }
        let mut is_changed = false;
        for &node in nodes {
            let order = self.orders[node as usize].unwrap_or(Permutation::SAME);
            let taken = self.renamings.of(order).options(taken);
            steps.extend(self.inner(node).filter(|it| self.label(it.1).enabled & !taken != 0));
            is_changed |= !steps.is_empty();
            steps.drain(..).for_each(|(edge, _)| self.is_unfair[edge] = true);
        }
        is_changed
    }

    /// A short cycle through a fair node that postpones nothing for ever and takes all that it enables.
    fn cycle(&mut self, entry: u32) -> Option<Vec<Edge>> {
        let mut goals = vec![Goal::Return(entry)];
        loop {
            let (mut cycle, mut order) = (Vec::<Edge>::new(), Permutation::SAME);
            let (mut postponed, mut enabled, mut taken) = (u64::MAX, 0, 0);
            for &goal in &goals {
                let at = cycle.last().map_or(entry, |edge| edge.to);
                let goal = match goal {
                    Goal::Fulfil(part) if postponed >> part & 1 == 0 => continue,
                    Goal::Take(option) if taken >> option & 1 == 1 => continue,
                    Goal::Return(_) if at == entry && !cycle.is_empty() => continue,
                    Goal::Take(option) => Goal::Take(self.renamings.of(order).options[option]),
                    other => other,
                };
                for step in self.nearest(at, goal)? {
                    let (label, back) = (self.label(step), self.renamings.of(order.inverse()));
                    postponed &= step.postponed;
                    enabled |= back.options(label.enabled);
                    taken |= back.options(label.taken);
                    order = order.then(label.order);
                    cycle.push(step.edge);
                }
            }
            let missed = bits(postponed).map(Goal::Fulfil);
            match missed.chain(bits(enabled & !taken).map(Goal::Take)).next() {
                Some(goal) => goals.insert(goals.len() - 1, goal),
                None => return Some(cycle),
            }
        }
    }

    /// The fewest steps within the component that end in one which meets the goal.
    fn nearest(&mut self, from: u32, goal: Goal) -> Option<Vec<Step>> {
        // An option is followed as the agents are renumbered.
        let first = (from, if let Goal::Take(option) = goal { option } else { 0 });
        let (mut pending, mut steps) = (VecDeque::from([first]), Vec::new());
        let mut came = FxHashMap::from_iter([(first, None)]);
        while let Some(at @ (node, option)) = pending.pop_front() {
            steps.extend(self.inner(node));
            for (_, step) in steps.drain(..) {
                self.effort += 1;
                let label = self.label(step);
                let (is_met, option) = match goal {
                    Goal::Fulfil(part) => (step.postponed >> part & 1 == 0, 0),
                    Goal::Return(entry) => (step.edge.to == entry, 0),
                    Goal::Take(_) => (
                        label.taken >> option & 1 == 1,
                        self.renamings.of(label.order).options[option],
                    ),
                };
                if is_met {
                    let back = std::iter::successors(Some((at, step)), |(at, _)| came[at]);
                    let mut path: Vec<_> = back.map(|(_, step)| step).collect();
                    path.reverse();
                    return Some(path);
                }
                if let Entry::Vacant(entry) = came.entry((step.edge.to, option)) {
                    pending.push_back(*entry.key());
                    entry.insert(Some((at, step)));
                }
            }
        }
        None
    }
}

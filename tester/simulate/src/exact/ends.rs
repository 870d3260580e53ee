//! End components: sets of nodes in which the choices can keep a run for ever, visiting them all.

use wai::model::{Adjacency, Components};

use super::graph::Nodes;

pub(super) struct Ends<'a> {
    nodes: &'a Nodes,
    components: Components,
    /// For each node, a number that it shares with the rest of its latest component.
    parts: Vec<u32>,
    count: u32,
    /// For each edge, whether its row cannot be taken by a run that stays.
    is_cut: Vec<bool>,
    /// For each node, how many of its rows are not cut.
    open_rows: Vec<u32>,
    /// For each node, the rows that lead to it and their nodes.
    sources: Adjacency<(u32, u32)>,
}

impl<'a> Ends<'a> {
    pub fn new(nodes: &'a Nodes) -> Ends<'a> {
        let count = nodes.count();
        let mut sizes = vec![0; count];
        nodes.rows.edges.iter().for_each(|edge| sizes[edge.to as usize] += 1);
        let mut sources = Adjacency::default();
        for &size in &sizes {
            sources.edges.resize(sources.edges.len() + size, (0, 0));
            sources.finish_node();
        }
        for node in 0..count as u32 {
            for row in nodes.rows_of(node) {
                for edge in nodes.rows.of(row) {
                    sizes[edge.to as usize] -= 1;
                    let at = sources.span(edge.to).start + sizes[edge.to as usize];
                    sources.edges[at] = (row, node);
                }
            }
        }
        Ends {
            nodes,
            components: Components::new(count),
            parts: vec![0; count],
            count: 0,
            is_cut: vec![false; nodes.rows.edges.len()],
            open_rows: vec![0; count],
            sources,
        }
    }

    /// The largest end components among these nodes. If they must be fair, then a run can stay in
    /// one and take each fair option that it enables.
    pub fn within(&mut self, region: &[u32], must_be_fair: bool) -> Vec<Vec<u32>> {
        let nodes = self.nodes;
        for &node in region {
            self.is_cut[nodes.span(node)].fill(false);
            self.open_rows[node as usize] = nodes.rows_of(node).len() as u32;
        }
        let (mut found, mut pending) = (Vec::new(), vec![(region.to_vec(), false)]);
        while let Some((mut part, is_connected)) = pending.pop() {
            let has_changed = self.confine(&part, must_be_fair && is_connected);
            if is_connected && !has_changed {
                found.push(part);
                continue;
            }
            part.retain(|&node| self.open_rows[node as usize] > 0);
            let follow = |_, edge: usize| (!self.is_cut[edge]).then(|| nodes.rows.edges[edge].to);
            let parts = self.components.of(&part, |node| nodes.span(node), follow);
            pending.extend((0..parts.nodes() as u32).map(|at| (parts.of(at).to_vec(), true)));
        }
        found
    }

    fn is_open(&self, row: u32) -> bool {
        !self.is_cut[self.nodes.rows.span(row).start]
    }

    /// Cuts each row that can lead out of the part, or to a node that has no row left. Says whether
    /// there was one.
    fn confine(&mut self, part: &[u32], must_be_fair: bool) -> bool {
        let nodes = self.nodes;
        self.count += 1;
        part.iter().for_each(|&node| self.parts[node as usize] = self.count);
        let taken_by = |taken, row: u32| taken | nodes.taken.edges[row as usize];
        let rows = part.iter().flat_map(|&node| nodes.rows_of(node));
        let taken = rows.filter(|&row| must_be_fair && self.is_open(row)).fold(0, taken_by);
        let mut doomed = Vec::new();
        for &node in part {
            let is_unfair = must_be_fair && nodes.rows_of(node).fold(taken, taken_by) != taken;
            let leaves =
                |row| nodes.rows.of(row).iter().any(|it| self.parts[it.to as usize] != self.count);
            let rows =
                nodes.rows_of(node).filter(|&row| self.is_open(row) && (is_unfair || leaves(row)));
            doomed.extend(rows.map(|row| (row, node)));
        }
        let has_changed = !doomed.is_empty();
        while let Some((row, node)) = doomed.pop() {
            if self.parts[node as usize] == self.count && self.is_open(row) {
                self.is_cut[nodes.rows.span(row)].fill(true);
                self.open_rows[node as usize] -= 1;
                if self.open_rows[node as usize] == 0 {
                    doomed.extend(self.sources.of(node));
                }
            }
        }
        has_changed
    }
}

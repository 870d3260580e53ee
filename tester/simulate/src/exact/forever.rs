//! Results with no horizon.
//!
//! Every run ends up in an end component, where it has some long-run average. So each becomes one
//! node, with a row that stays for good. No run can then avoid an end, and the equations have one
//! solution, which is bounded from both sides (Haddad and Monmege, 2014), a component at a time.

use std::sync::atomic::AtomicBool;

use wai::model::{Adjacency, Components};

use super::average::Average;
use super::effort::Effort;
use super::ends::Ends;
use super::graph::{Edge, Figure, Graph, ROOT, range};
use super::system::{Bounds, System, better};
use crate::outcome::Extreme;

pub(super) struct Forever<'a> {
    pub graph: &'a Graph,
    /// The wanted width, over a result's distance from the least value that there is.
    pub tolerance: f64,
    /// How many edges an elimination may add.
    pub room: usize,
    pub stop: &'a AtomicBool,
}

/// A node whose bounds are known is in no class.
const SOLVED: u32 = u32::MAX;

/// An end component, and the parts of it in which a fair run can stay.
struct End {
    members: Vec<u32>,
    cores: Vec<Vec<u32>>,
}

impl Forever<'_> {
    /// The long-run average of the goal, where a run that reaches one of `ends` stays there.
    pub fn solve(&self, goal: &[f64], ends: &[bool], extreme: Extreme) -> Figure {
        let (graph, nodes) = (self.graph, &self.graph.nodes);
        let least = range(goal.iter().copied())[0].min(0.0);
        let goal = Vec::from_iter(goal.iter().map(|value| value - least));
        let has_ended = |node: u32| ends.get(node as usize) == Some(&true);
        let is_idle = |node: u32| {
            extreme == Extreme::Least && goal.get(node as usize).is_none_or(|&it| it == 0.0)
        };
        let parts = Components::new(nodes.count()).of(
            &[ROOT],
            |node| if has_ended(node) { 0..0 } else { nodes.span(node) },
            |_, edge| Some(nodes.rows.edges[edge].to),
        );
        let tolerance = self.tolerance / (self.cyclic_depth(&parts, &has_ended) + 1) as f64;
        let mut effort = Effort::new(nodes.rows.edges.len(), self.room, self.stop);
        let (mut values, mut classes) =
            (vec![[0.0; 2]; nodes.count()], vec![SOLVED; nodes.count()]);
        let (mut system, mut finder, mut members) = (System::default(), None, Vec::new());
        for part in (0..parts.nodes() as u32).map(|at| parts.of(at)) {
            if has_ended(part[0]) {
                values[part[0] as usize] = [goal[part[0] as usize]; 2];
                continue;
            }
            part.iter().for_each(|&node| classes[node as usize] = 0);
            let found = self.ends_of(part, &classes, is_idle, &mut finder);
            // Each end component is one class. Of the rest, those far from the root go first.
            part.iter().for_each(|&node| classes[node as usize] = SOLVED);
            for (class, end) in (0..).zip(&found) {
                end.members.iter().for_each(|&node| classes[node as usize] = class);
            }
            members.clear();
            members.extend(part.iter().filter(|&&node| classes[node as usize] == SOLVED));
            members.sort_unstable_by_key(|&node: &u32| std::cmp::Reverse(node));
            (found.len() as u32..)
                .zip(&members)
                .for_each(|(class, &node)| classes[node as usize] = class);

            system.clear();
            for end in &found {
                let averages = end.cores.iter().map(|core| {
                    Average::new(graph, core, &goal).solve(extreme, tolerance, &mut effort)
                });
                if let Some(stay) = averages.reduce(|a, b| better(extreme, a, b)) {
                    system.add_exit(1.0, stay);
                    system.finish_row();
                }
                self.add_class(&mut system, &end.members, &classes, &values);
            }
            members.chunks(1).for_each(|node| self.add_class(&mut system, node, &classes, &values));
            system.solve(extreme, 2.0 * graph.slack, tolerance, &mut effort);
            for &node in part {
                let class = std::mem::replace(&mut classes[node as usize], SOLVED);
                values[node as usize] = system.values[class as usize];
            }
        }
        let [low, high] = values[ROOT as usize];
        let error = if least == 0.0 { 0.0 } else { 2.0 * f64::EPSILON * (high - least) };
        Figure {
            value: low.midpoint(high) + least,
            low: low + least - error,
            high: high + least + error,
        }
    }

    /// The most parts with a cycle that a run can pass, each of which adds its tolerance.
    fn cyclic_depth(&self, parts: &Adjacency<u32>, has_ended: &impl Fn(u32) -> bool) -> u32 {
        let mut depths = vec![0; self.graph.nodes.count()];
        for part in (0..parts.nodes() as u32).map(|at| parts.of(at)).filter(|it| !has_ended(it[0]))
        {
            let edges = part.iter().flat_map(|&node| self.graph.nodes.edges_of(node));
            let beyond = edges.map(|edge| depths[edge.to as usize]).max().unwrap_or(0);
            part.iter()
                .for_each(|&node| depths[node as usize] = beyond + u32::from(part.len() > 1));
        }
        depths[ROOT as usize]
    }

    /// The end components of a strongly connected part, whose nodes are those that have a class.
    /// An average would only ever approach zero, so where a run can stay among idle nodes, it does.
    fn ends_of<'a>(
        &'a self,
        part: &[u32],
        classes: &[u32],
        is_idle: impl Fn(u32) -> bool,
        finder: &mut Option<Ends<'a>>,
    ) -> Vec<End> {
        let nodes = &self.graph.nodes;
        let rows = || part.iter().flat_map(|&node| nodes.rows_of(node));
        let stays = |row| nodes.rows.of(row).iter().all(|it| classes[it.to as usize] != SOLVED);
        let mut search = |region: &[u32], must_be_fair| {
            finder.get_or_insert_with(|| Ends::new(nodes)).within(region, must_be_fair)
        };
        let largest = match () {
            () if rows().all(stays) => vec![part.to_vec()],
            () if rows().count() == part.len() || !rows().any(stays) => Vec::new(),
            () => search(part, false),
        };
        let ends = largest.into_iter().map(|members| {
            let is_free =
                members.iter().all(|&node| nodes.taken.of(node).iter().all(|&it| it == 0));
            let mut cores = if is_free { vec![members.clone()] } else { search(&members, true) };
            for core in &mut cores {
                let idle = Vec::from_iter(core.iter().copied().filter(|&node| is_idle(node)));
                if !self.graph.is_chain && (1..core.len()).contains(&idle.len()) {
                    search(&idle, false).into_iter().take(1).for_each(|end| *core = end);
                }
                core.sort_unstable();
            }
            End { members, cores }
        });
        ends.collect()
    }

    fn add_class(&self, system: &mut System, members: &[u32], classes: &[u32], values: &[Bounds]) {
        let (nodes, own) = (&self.graph.nodes, classes[members[0] as usize]);
        for row in members.iter().flat_map(|&node| nodes.rows_of(node)) {
            for &Edge { to, chance } in nodes.rows.of(row) {
                match classes[to as usize] {
                    SOLVED => system.add_exit(chance, values[to as usize]),
                    class if class == own => {}
                    class => system.add_edge(Edge { to: class, chance }),
                }
            }
            system.finish_row();
        }
        system.finish_node();
    }
}

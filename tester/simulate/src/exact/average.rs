//! The least or greatest long-run average of a value within one end component.

use super::effort::{Effort, Progress};
use super::eliminate::{Equation, eliminate};
use super::graph::{Edge, Graph, Nodes, expected, range};
use super::system::{Bounds, widen};
use crate::outcome::Extreme;

/// The share of each step that is taken. The rest waits, which changes no average and ends cycling.
const PACE: f64 = 0.875;

/// The sweeps of a guess.
const BURST: usize = 8;

pub(super) struct Average {
    /// Only the rows that stay. The states come first, then the midsteps.
    nodes: Nodes,
    /// One for each state.
    values: Vec<f64>,
    slack: f64,
}

impl Average {
    /// `members` are in rising order.
    pub fn new(graph: &Graph, members: &[u32], goal: &[f64]) -> Average {
        let mut nodes = Nodes::default();
        let (first, last) = (members[0], members[members.len() - 1]);
        let is_dense = (last - first) as usize + 1 == members.len();
        let local = |to: u32| match to {
            _ if is_dense => (first..=last).contains(&to).then(|| to - first),
            _ => members.binary_search(&to).ok().map(|at| at as u32),
        };
        for &node in members {
            for row in graph.nodes.rows_of(node).map(|row| graph.nodes.rows.of(row)) {
                let before = nodes.rows.edges.len();
                nodes
                    .rows
                    .edges
                    .extend(row.iter().map_while(|&it| Some(Edge { to: local(it.to)?, ..it })));
                match nodes.rows.edges.len() - before == row.len() {
                    true => nodes.finish_row(0),
                    false => nodes.rows.edges.truncate(before),
                }
            }
            nodes.finish_node();
        }
        let values = members.iter().map_while(|&node| goal.get(node as usize).copied()).collect();
        Average { nodes, values, slack: graph.slack }
    }

    /// Whatever each state is credited with, the average lies between the least and the most that
    /// one more step adds to a state's credit (Odoni, 1969). Iterating brings the two together.
    pub fn solve(&self, extreme: Extreme, tolerance: f64, effort: &mut Effort<'_>) -> Bounds {
        let Average { nodes, values, slack } = self;
        let (mut bounds, edges) = (range(values.iter().copied()), nodes.rows.edges.len());
        let (largest, sign) = (bounds[1], if extreme == Extreme::Least { -1.0 } else { 1.0 });
        let best = |node: usize, credits: &[f64]| {
            let each =
                nodes.rows_of(node as u32).map(|row| sign * expected(nodes.rows.of(row), credits));
            sign * each.fold(f64::NEG_INFINITY, f64::max)
        };
        let (mut credits, mut added) = (vec![0.0; nodes.count()], vec![0.0; values.len()]);
        let is_chain = nodes.rows.nodes() == nodes.count();
        let (mut progress, mut totals) = (Progress::default(), Vec::new());
        let is_wide = |[low, high]: Bounds| high - low > tolerance * high;
        while is_wide(bounds) && effort.spend(edges) {
            if is_chain {
                totals.resize(nodes.count(), [0.0; 2]);
                self.guess(&mut totals, &mut credits);
                effort.spend(BURST * edges);
            }
            for midstep in values.len()..nodes.count() {
                credits[midstep] = best(midstep, &credits);
            }
            for (state, added) in added.iter_mut().enumerate() {
                *added = values[state] + (best(state, &credits) - credits[state]);
            }
            let [least, most] = range(added.iter().copied());
            let [lowest, highest] = range(credits.iter().copied());
            let error = slack * (largest + 2.0 * highest.max(-lowest));
            bounds = [bounds[0].max(least - error), bounds[1].min(most + error)];
            credits
                .iter_mut()
                .zip(&added)
                .for_each(|(credit, it)| *credit += PACE * (it - added[0]));
            let (gap, is_stalled) = (bounds[1] - bounds[0], most - least <= error);
            let allowed =
                progress.note([gap, tolerance * bounds[1]], BURST * edges, is_stalled, effort);
            let allowed = allowed.filter(|_| is_chain && is_wide(bounds));
            if let Some([low, high]) = allowed.and_then(|it| self.eliminate(it, effort.room)) {
                return [bounds[0].max(low), bounds[1].min(high)];
            } else if is_stalled {
                break;
            }
        }
        bounds
    }

    /// Finds good credits for a chain sooner, by using each new total at once. `totals` has the
    /// value and the time that each node has gathered, beyond the first node's.
    fn guess(&self, totals: &mut [[f64; 2]], credits: &mut [f64]) {
        let mut growth = [0.0; 2];
        for _ in 0..BURST {
            let before = totals[0];
            for node in (0..totals.len()).rev() {
                let own = self.values.get(node).map_or([0.0; 2], |&value| [value, 1.0]);
                let after = self.nodes.rows.of(node as u32).iter().fold(own, |sum, edge| {
                    let total = totals[edge.to as usize];
                    [sum[0] + edge.chance * total[0], sum[1] + edge.chance * total[1]]
                });
                totals[node] = [0, 1].map(|at| PACE * after[at] + (1.0 - PACE) * totals[node][at]);
            }
            growth = [0, 1].map(|at| totals[0][at] - before[at]);
        }
        let (average, first) = (growth[0] / growth[1], totals[0]);
        for (credit, total) in credits.iter_mut().zip(totals) {
            *total = [total[0] - first[0], total[1] - first[1]];
            *credit = if average.is_finite() { total[0] - average * total[1] } else { 0.0 };
        }
    }

    /// With nothing to choose, it is the value gained in a round over the time that a round takes.
    fn eliminate(&self, effort: usize, room: usize) -> Option<Bounds> {
        let equations = (0..self.nodes.count() as u32).map(|node| Equation {
            edges: self.nodes.rows.of(node).iter().filter(|it| it.to != node).copied().collect(),
            exit: 0.0,
            gain: self.values.get(node as usize).map_or([0.0; 2], |&value| [value, 1.0]),
        });
        let solved = eliminate(equations.collect(), self.slack, effort, room)?;
        let [gain, time] = solved.gain_of_a_round()?;
        Some(widen([gain / time, (gain / time).max(f64::MIN_POSITIVE)], 3.0 * solved.error))
    }
}

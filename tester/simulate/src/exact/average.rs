//! The least or greatest long-run average of a value within one end component.

use super::effort::Effort;
use super::eliminate::{Equation, eliminate};
use super::graph::{Edge, Graph, Nodes, expected, range};
use super::system::{Bounds, widen};
use crate::outcome::Extreme;

/// The share of each step that is taken. The rest waits, which changes no average and ends cycling.
const PACE: f64 = 0.875;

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
        for sweeps in 1.. {
            if bounds[1] - bounds[0] <= tolerance * bounds[1] || !effort.spend(edges) {
                break;
            }
            for midstep in values.len()..nodes.count() {
                credits[midstep] = best(midstep, &credits);
            }
            for (state, added) in added.iter_mut().enumerate() {
                *added = values[state] + PACE * (best(state, &credits) - credits[state]);
            }
            let ([least, most], [lowest, highest]) =
                (range(added.iter().copied()), range(credits.iter().copied()));
            let error = slack * (largest + 2.0 * highest.max(-lowest));
            bounds = [bounds[0].max(least - error), bounds[1].min(most + error)];
            credits.iter_mut().zip(&added).for_each(|(credit, it)| *credit += it - added[0]);
            let is_stalled = most - least <= error;
            let is_wide = bounds[1] - bounds[0] > tolerance * bounds[1];
            let allowed = effort.for_elimination(sweeps, edges, is_stalled);
            let allowed = allowed.filter(|_| is_wide && nodes.rows.nodes() == nodes.count());
            if let Some([low, high]) = allowed.and_then(|it| self.eliminate(it, effort.room)) {
                return [bounds[0].max(low), bounds[1].min(high)];
            } else if is_stalled {
                break;
            }
        }
        bounds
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

//! Solves a chain directly, by taking out one node after another. This is for those that a run
//! leaves or crosses so slowly that iterating would take too long. As in the method of Grassmann,
//! Taksar and Heyman nothing is subtracted, so even a tiny result has a small relative error.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Edge, TINY};

/// Says that a node's value is its gain and the expected value after its edges, over the sum of
/// the chances of those and of its exit.
pub(super) struct Equation {
    /// They are in order, and none leads to the node itself.
    pub edges: Vec<Edge>,
    pub exit: f64,
    /// Two equations with the same chances are solved at once.
    pub gain: [f64; 2],
}

impl Equation {
    fn total(&self) -> f64 {
        self.exit + self.edges.iter().map(|edge| edge.chance).sum::<f64>()
    }
}

pub(super) struct Eliminated {
    /// Each reads only nodes that come later in `order`.
    equations: Vec<Equation>,
    order: Vec<u32>,
    /// A bound on the relative error of what follows from them.
    pub error: f64,
}

/// Below this, too much of a sum may have been lost to underflow.
const LEAST_TOTAL: f64 = TINY * 1e30;

/// Gives up once it has handled `effort` edges or holds `room`. `slack` is the relative error of
/// the given numbers.
pub(super) fn eliminate(
    mut equations: Vec<Equation>,
    slack: f64,
    mut effort: usize,
    room: usize,
) -> Option<Eliminated> {
    let count = equations.len();
    let mut readers = vec![Vec::new(); count];
    for (node, equation) in (0..).zip(&equations) {
        equation.edges.iter().for_each(|edge| readers[edge.to as usize].push(node));
    }
    // By Kirchhoff's theorem, a relative error in one equation at most doubles in the result.
    let (mut error, mut held) = (2.0 * count as f64 * slack, 0);
    let (mut order, mut is_done, mut merged) = (Vec::new(), vec![false; count], Vec::new());
    // The node whose removal adds the fewest edges goes first. Its place is corrected when it is due.
    let mut queue = BinaryHeap::from_iter((0..count).map(|node| Reverse((0, node))));
    while let Some(Reverse((expected, node))) = queue.pop() {
        readers[node].retain(|&reader| !is_done[reader as usize]);
        let cost = readers[node].len() * equations[node].edges.len();
        if cost > expected {
            queue.push(Reverse((cost, node)));
            continue;
        }
        // Those that are left will cost no less, until few are.
        effort.checked_sub(cost * (count - order.len()) / 3)?;
        is_done[node] = true;
        order.push(node as u32);
        let (total, exit, gain) =
            (equations[node].total(), equations[node].exit, equations[node].gain);
        if total < LEAST_TOTAL && order.len() < count {
            return None;
        }
        let onward = std::mem::take(&mut equations[node].edges);
        error += (2 * (readers[node].len() + 1) * (onward.len() + 4)) as f64 * f64::EPSILON;
        for reader in std::mem::take(&mut readers[node]) {
            let into = &mut equations[reader as usize];
            let at = into.edges.binary_search_by_key(&(node as u32), |edge| edge.to).ok()?;
            let share = into.edges.remove(at).chance / total;
            let mut old = into.edges.iter().copied().peekable();
            for &Edge { to, chance } in onward.iter().filter(|edge| edge.to != reader) {
                while let Some(edge) = old.next_if(|edge| edge.to < to) {
                    merged.push(edge);
                }
                let known = old.next_if(|edge| edge.to == to).map_or_else(
                    || {
                        readers[to as usize].push(reader);
                        0.0
                    },
                    |edge| edge.chance,
                );
                merged.push(Edge { to, chance: known + share * chance });
            }
            merged.extend(old);
            held += merged.len() - into.edges.len();
            into.edges.clone_from(&merged);
            merged.clear();
            into.exit += share * exit;
            into.gain = [0, 1].map(|at| into.gain[at] + share * gain[at]);
            effort = effort.checked_sub(into.edges.len() + 1).filter(|_| held <= room)?;
        }
        equations[node].edges = onward;
    }
    Some(Eliminated { equations, order, error: error.exp_m1() })
}

impl Eliminated {
    /// For a chain with no exit: what a run gains between two visits to some node.
    pub fn gain_of_a_round(&self) -> Option<[f64; 2]> {
        let gain = self.equations[*self.order.last()? as usize].gain;
        gain.iter().all(|it| it.is_finite()).then_some(gain)
    }

    /// For a chain that every run leaves: the values of each node.
    pub fn values(&self) -> Option<Vec<[f64; 2]>> {
        let mut values = vec![[0.0; 2]; self.order.len()];
        for &node in self.order.iter().rev() {
            let equation = &self.equations[node as usize];
            let total = Some(equation.total()).filter(|&total| total >= LEAST_TOTAL)?;
            values[node as usize] = [0, 1].map(|at| {
                let onward = equation.edges.iter().map(|it| it.chance * values[it.to as usize][at]);
                (equation.gain[at] + onward.sum::<f64>()) / total
            });
        }
        Some(values)
    }
}

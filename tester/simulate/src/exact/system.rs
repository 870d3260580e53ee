//! The equations of one strongly connected part, which no run can stay in for ever, and interval
//! iteration on them: a lower bound rises and an upper one falls, and both hold at every moment.

use super::effort::{Effort, Progress};
use super::eliminate::{Equation, eliminate};
use super::graph::{Edge, Nodes, TINY, merge};
use super::policy::{Policies, tighten};
use crate::outcome::Extreme;

/// Rows are pruned after this many sweeps, and after each doubling.
const FIRST_PRUNING: usize = 32;

/// A lower and an upper bound. Neither is negative.
pub(super) type Bounds = [f64; 2];

/// Allows for a relative error. What is too small to be sure of is left out, or taken as more.
#[inline]
pub(super) fn widen([low, high]: Bounds, slack: f64) -> Bounds {
    let high = if high > 0.0 { (high * (1.0 + slack)).max(TINY) } else { 0.0 };
    [if low < TINY { 0.0 } else { low * (1.0 - slack) }, high]
}

#[inline]
pub(super) fn better(extreme: Extreme, a: Bounds, b: Bounds) -> Bounds {
    let is_least = extreme == Extreme::Least;
    [0, 1].map(|at| if (a[at] < b[at]) == is_least { a[at] } else { b[at] })
}

/// The width over the upper bound.
#[inline]
fn gap([low, high]: Bounds) -> f64 {
    if high > 1e10 * TINY { (high - low) / high } else { 0.0 }
}

#[derive(Default)]
pub(super) struct System {
    /// Only the edges that stay in the part, and lead to another node.
    nodes: Nodes,
    /// For each row, the chance that it leaves, and the value that it gains by that.
    exits: Vec<f64>,
    gains: Vec<Bounds>,
    /// The least and the greatest value outside, and the widest gap there.
    outside: Option<(Bounds, f64)>,
    /// Those of the row that is being added.
    exit: f64,
    gain: Bounds,
    pub values: Vec<Bounds>,
}

impl System {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.exits.clear();
        self.gains.clear();
        self.outside = None;
    }

    pub fn add_edge(&mut self, edge: Edge) {
        self.nodes.rows.edges.push(edge);
    }

    pub fn add_exit(&mut self, chance: f64, value: Bounds) {
        let gain = if value[1] > 0.0 { (chance * value[1]).max(f64::MIN_POSITIVE) } else { 0.0 };
        self.exit += chance;
        self.gain = [self.gain[0] + chance * value[0], self.gain[1] + gain];
        let ([least, most], widest) = self.outside.unwrap_or((value, 0.0));
        self.outside = Some(([least.min(value[0]), most.max(value[1])], widest.max(gap(value))));
    }

    /// A row is taken until it leads to another node, so its chances are scaled to add up to one.
    /// One that never does is left out.
    pub fn finish_row(&mut self) {
        let (exit, gain) = (std::mem::take(&mut self.exit), std::mem::take(&mut self.gain));
        let first = self.nodes.rows.spans(0..self.exits.len() as u32).end;
        let edges = &mut self.nodes.rows.edges;
        merge(edges, first);
        let total = exit + edges[first..].iter().map(|edge| edge.chance).sum::<f64>();
        if total > 0.0 {
            edges[first..].iter_mut().for_each(|edge| edge.chance /= total);
            self.exits.push(exit / total);
            self.gains.push(gain.map(|gain| gain / total));
            self.nodes.finish_row(0);
        }
    }

    pub fn finish_node(&mut self) {
        self.nodes.finish_node();
    }

    /// Narrows `values` until no gap is wider than those outside by more than `tolerance`.
    pub fn solve(&mut self, extreme: Extreme, slack: f64, tolerance: f64, effort: &mut Effort<'_>) {
        let (first, inherited) = self.outside.unwrap_or_default();
        let count = self.nodes.count();
        self.values.clear();
        self.values.resize(count, first);
        if first[0] == first[1] {
            return;
        } else if first[0] == 0.0 && count > 1 {
            self.find_zeros(extreme);
        }
        let mut progress = Progress::default();
        for sweeps in 1usize.. {
            if sweeps >= FIRST_PRUNING && sweeps.is_power_of_two() && self.exits.len() > count {
                self.prune(extreme, slack);
            }
            let edges = self.nodes.rows.edges.len();
            let (widest, has_changed) = self.sweep(extreme, slack);
            if count == 1 || widest <= inherited + tolerance || !effort.spend(edges) {
                return;
            }
            let allowed =
                progress.note([widest - inherited, tolerance], edges, !has_changed, effort);
            if allowed.and_then(|it| self.eliminate(extreme, slack, it, effort.room)).is_some()
                || !has_changed
            {
                return;
            }
        }
    }

    /// An upper bound would only ever approach zero, so the graph decides where the value is that.
    fn find_zeros(&mut self, extreme: Extreme) {
        let (nodes, mut is_positive) = (&self.nodes, vec![false; self.nodes.count()]);
        let mut zeros = Vec::from_iter(0..nodes.count() as u32);
        loop {
            let before = zeros.len();
            zeros.retain(|&node| {
                let gains = |row: u32| {
                    self.gains[row as usize][1] > 0.0
                        || nodes.rows.of(row).iter().any(|edge| is_positive[edge.to as usize])
                };
                let mut rows = nodes.rows_of(node);
                let gains =
                    if extreme == Extreme::Least { rows.all(gains) } else { rows.any(gains) };
                is_positive[node as usize] = gains;
                !gains
            });
            if zeros.len() == before {
                return zeros.iter().for_each(|&node| self.values[node as usize] = [0.0; 2]);
            }
            // News then travels far in one pass, whichever way the edges point.
            zeros.reverse();
        }
    }

    #[inline]
    fn after(&self, row: u32) -> Bounds {
        self.nodes.rows.of(row).iter().fold(self.gains[row as usize], |sum, edge| {
            let value = self.values[edge.to as usize];
            [sum[0] + edge.chance * value[0], sum[1] + edge.chance * value[1]]
        })
    }

    /// Drops each row that the bounds show to be worse than another of its node.
    fn prune(&mut self, extreme: Extreme, slack: f64) {
        let (mut nodes, mut exits, mut gains) = (Nodes::default(), Vec::new(), Vec::new());
        for (node, own) in (0..).zip(&self.values) {
            for row in self.nodes.rows_of(node) {
                let [low, high] = widen(self.after(row), slack);
                let is_worse = match extreme {
                    Extreme::Least => low > own[1],
                    Extreme::Greatest => high.max(TINY) < own[0],
                };
                if !is_worse {
                    nodes.rows.edges.extend(self.nodes.rows.of(row));
                    nodes.finish_row(0);
                    exits.push(self.exits[row as usize]);
                    gains.push(self.gains[row as usize]);
                }
            }
            nodes.finish_node();
        }
        (self.nodes, self.exits, self.gains) = (nodes, exits, gains);
    }

    /// Gives the widest gap, and whether anything changed.
    fn sweep(&mut self, extreme: Extreme, slack: f64) -> (f64, bool) {
        let (mut widest, mut has_changed) = (0.0, false);
        for node in 0..self.nodes.count() as u32 {
            let each = self.nodes.rows_of(node).map(|row| self.after(row));
            let best = each.reduce(|a, b| better(extreme, a, b));
            let (old, [low, high]) =
                (self.values[node as usize], widen(best.unwrap_or_default(), slack));
            let high = if self.values.len() > 1 { high.max(TINY) } else { high };
            let new = [old[0].max(low), old[1].min(high)];
            (widest, has_changed) = (gap(new).max(widest), has_changed | (new != old));
            self.values[node as usize] = new;
        }
        (widest, has_changed)
    }

    fn eliminate(
        &mut self,
        extreme: Extreme,
        slack: f64,
        effort: usize,
        room: usize,
    ) -> Option<()> {
        if self.exits.len() > self.nodes.count() {
            let System { nodes, exits, gains, values, .. } = self;
            return Policies { nodes, exits, gains, extreme, slack }.narrow(
                values,
                effort / 8,
                room,
            );
        }
        let equations = (0..self.exits.len()).map(|row| Equation {
            edges: self.nodes.rows.of(row as u32).to_vec(),
            exit: self.exits[row],
            gain: self.gains[row],
        });
        let solved = eliminate(equations.collect(), slack, effort, room)?;
        for (old, new) in self.values.iter_mut().zip(solved.values()?) {
            let new = widen(new, solved.error);
            (0..2).for_each(|side| tighten(old, side, new[side]));
        }
        Some(())
    }
}

//! Policy iteration, for choices in a part that runs leave too slowly for sweeps to close the gap.
//!
//! One way of choosing is a chain, and its value bounds the best from one side. For the other side
//! each step gets a small bonus. If no row can then do better than those values, no run can.

use super::eliminate::{Equation, eliminate};
use super::graph::{Nodes, TINY};
use super::system::{Bounds, widen};
use crate::outcome::Extreme;

const MAX_POLICIES: usize = 48;

/// The equations of a [`super::system::System`].
pub(super) struct Policies<'a> {
    pub nodes: &'a Nodes,
    pub exits: &'a [f64],
    pub gains: &'a [Bounds],
    pub extreme: Extreme,
    pub slack: f64,
}

impl Policies<'_> {
    /// Narrows `bounds`, and gives nothing unless it did so from both sides. `effort` and `room`
    /// are for each elimination.
    pub fn narrow(&self, bounds: &mut [Bounds], effort: usize, room: usize) -> Option<()> {
        let (sign, bold) = self.side();
        let mut values = Vec::from_iter(bounds.iter().map(|it| it[bold]));
        let all = 0..self.nodes.count() as u32;
        let mut rows = Vec::from_iter(all.map(|node| self.best(node, &values).1));
        let mut bonuses = vec![0.0; rows.len()];
        for _ in 0..MAX_POLICIES {
            let equations = rows.iter().zip(&bonuses).map(|(&row, bonus)| {
                let mut gain = self.gains[row as usize];
                gain[bold] += sign * bonus;
                Equation {
                    edges: self.nodes.rows.of(row).to_vec(),
                    exit: self.exits[row as usize],
                    gain,
                }
            });
            let solved = eliminate(equations.collect(), self.slack, effort, room)?;
            for ((bounds, value), new) in bounds.iter_mut().zip(&mut values).zip(solved.values()?) {
                *value = new[bold];
                tighten(bounds, 1 - bold, widen(new, solved.error)[1 - bold]);
            }
            let mut is_best = true;
            for (node, (row, bonus)) in (0..).zip(rows.iter_mut().zip(&mut bonuses)) {
                let ((lead, best), (own, doubt)) =
                    (self.best(node, &values), self.lead(node, *row, &values));
                let noise = 2.0 * (doubt + f64::EPSILON * values[node as usize].abs());
                is_best &= lead <= 0.0;
                if lead > 0.0 && lead - own <= noise.max(*bonus) {
                    *bonus *= 2.0;
                }
                (*row, *bonus) = (if lead > 0.0 { best } else { *row }, noise.max(*bonus));
            }
            if is_best {
                bounds.iter_mut().zip(values).for_each(|(bounds, it)| tighten(bounds, bold, it));
                return Some(());
            }
        }
        None
    }

    /// Which way is better, and the bound that lies that way.
    fn side(&self) -> (f64, usize) {
        if self.extreme == Extreme::Least { (-1.0, 0) } else { (1.0, 1) }
    }

    /// The most by which a row is better than its node's value, and how much of that is allowed for
    /// rounding. Summing differences keeps that small where a run goes round among like values.
    fn lead(&self, node: u32, row: u32, values: &[f64]) -> (f64, f64) {
        let ((sign, bold), own) = (self.side(), values[node as usize]);
        let onward =
            self.nodes.rows.of(row).iter().map(|it| it.chance * (values[it.to as usize] - own));
        let terms = onward.chain([self.gains[row as usize][bold], -self.exits[row as usize] * own]);
        let (sum, size) = terms.fold((0.0, 0.0), |sums, it| (sums.0 + it, sums.1 + it.abs()));
        (sign * sum + self.slack * size, self.slack * size)
    }

    fn best(&self, node: u32, values: &[f64]) -> (f64, u32) {
        let leads = self.nodes.rows_of(node).map(|row| (self.lead(node, row, values).0, row));
        leads.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }
}

/// Side 0 is the lower bound.
pub(super) fn tighten(bounds: &mut Bounds, side: usize, to: f64) {
    bounds[side] = if side == 0 { bounds[0].max(to) } else { bounds[1].min(to.max(1e10 * TINY)) };
}

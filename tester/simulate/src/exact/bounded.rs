//! Results after given numbers of steps. Nothing is approximated, so the only error is rounding.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Halt;
use super::graph::{Figure, Graph, ROOT, TINY, expected, range};
use crate::outcome::Extreme;

pub(super) struct Bounded<'a> {
    pub graph: &'a Graph,
    /// The steps after which results are wanted, with the start as step 0.
    pub points: &'a [u64],
    pub stop: &'a AtomicBool,
}

/// What underflow can take from a result, for each edge and step.
const UNDERFLOW: f64 = 2.0 * TINY;

impl Bounded<'_> {
    /// For each goal, its expected value at each point. A run that reaches one of `ends` stays there.
    pub fn solve(
        &self,
        goals: &[&[f64]],
        ends: &[bool],
        extreme: Extreme,
    ) -> Result<Vec<Vec<Figure>>, Halt> {
        if self.graph.is_chain {
            return self.forwards(goals, ends);
        }
        goals.iter().map(|goal| self.backwards(goal, ends, extreme)).collect()
    }

    /// Calls `step` with the present values, room for the next and the number of steps so far. It
    /// gives how many of them matter, and once those stay the same, they always will. At each point
    /// `read` gets the values, the steps, and the most that underflow took from a value of 1.
    fn walk(
        &self,
        first: Vec<f64>,
        step: impl Fn(&mut [f64], &mut [f64], u64) -> usize,
        mut read: impl FnMut(&[f64], u64, f64),
    ) -> Result<(), Halt> {
        let edges = &self.graph.nodes.rows.edges;
        let safe = TINY / range(edges.iter().map(|edge| edge.chance))[0];
        let (mut now, mut next) = (first.clone(), first);
        let (mut taken, mut is_changing, mut has_underflow) = (0, true, false);
        for &point in self.points {
            while taken <= point && is_changing {
                if self.stop.load(Ordering::Relaxed) {
                    return Err(Halt::Interrupted);
                }
                let count = step(&mut now, &mut next, taken);
                let is_small = |any, it: &f64| any | (*it != 0.0) & (it.abs() <= safe);
                has_underflow = has_underflow || now.iter().fold(false, is_small);
                (is_changing, taken) = (now[..count] != next[..count], taken + 1);
                std::mem::swap(&mut now, &mut next);
            }
            let steps = point + 1;
            read(
                &now,
                steps,
                f64::from(has_underflow) * UNDERFLOW * steps as f64 * edges.len() as f64,
            );
        }
        Ok(())
    }

    /// With nothing to choose, one pass carries the chance of each state forward for all goals.
    fn forwards(&self, goals: &[&[f64]], ends: &[bool]) -> Result<Vec<Vec<Figure>>, Halt> {
        let (graph, states) = (self.graph, self.graph.states);
        let mut arrivals = vec![0u32; states];
        graph.nodes.rows.edges.iter().for_each(|edge| arrivals[edge.to as usize] += 1);
        let most = arrivals.into_iter().max().unwrap_or(0);
        let slack = graph.slack + f64::from(most + 1) * f64::EPSILON;
        let ranges = Vec::from_iter(goals.iter().map(|goal| range(goal.iter().copied())));
        let (mut chances, mut results) = (vec![0.0; states], vec![vec![]; goals.len()]);
        chances[ROOT as usize] = 1.0;
        let step = |now: &mut [f64], next: &mut [f64], taken: u64| {
            let reached = graph.states_within(taken + 1) as usize;
            next[..reached].fill(0.0);
            for (state, &chance) in (0..graph.states_within(taken)).zip(&*now) {
                if ends[state as usize] {
                    next[state as usize] += chance;
                } else if chance >= TINY {
                    // In a chain, each state's one row has its number.
                    for edge in graph.nodes.rows.of(state) {
                        next[edge.to as usize] += chance * edge.chance;
                    }
                }
            }
            reached
        };
        self.walk(chances, step, |now, steps, underflow| {
            let now = &now[..graph.states_within(steps) as usize];
            let relative = steps as f64 * slack + now.len() as f64 * f64::EPSILON;
            for ((goal, results), [least, most]) in goals.iter().zip(&mut results).zip(&ranges) {
                let terms = now.iter().zip(*goal).map(|(chance, value)| chance * value);
                let (value, size) =
                    terms.fold((0.0, 0.0), |sums, it| (sums.0 + it, sums.1 + it.abs()));
                let error = relative.exp_m1() * size + underflow * most.max(-least);
                results.push(Figure::around(value, error));
            }
        })?;
        Ok(results)
    }

    /// After `n` passes, each state has the best that can be expected `n` steps on from it.
    fn backwards(
        &self,
        goal: &[f64],
        ends: &[bool],
        extreme: Extreme,
    ) -> Result<Vec<Figure>, Halt> {
        let (graph, [least, most]) = (self.graph, range(goal.iter().copied()));
        let sign = if extreme == Extreme::Least { -1.0 } else { 1.0 };
        let mut first = Vec::from_iter(goal.iter().map(|value| sign * value));
        first.resize(graph.nodes.count(), 0.0);
        let best = |node: u32, values: &[f64]| {
            let each =
                graph.nodes.rows_of(node).map(|row| expected(graph.nodes.rows.of(row), values));
            each.fold(f64::NEG_INFINITY, |best, it| if it > best { it } else { best })
        };
        let last = self.points.last().copied().unwrap_or(0);
        let step = |now: &mut [f64], next: &mut [f64], taken: u64| {
            for midstep in graph.midsteps() {
                now[midstep as usize] = best(midstep, now);
            }
            // Those further from the root can no longer change its result.
            let near = graph.states_within(last - taken) as usize;
            for state in (0..near).filter(|&state| !ends[state]) {
                next[state] = best(state as u32, now);
            }
            near
        };
        let mut results = Vec::new();
        self.walk(first, step, |now, steps, underflow| {
            let (value, largest) = (sign * now[ROOT as usize] + 0.0, most.max(-least));
            let size = if least < 0.0 && most > 0.0 { largest } else { value.abs() };
            let relative = 2.0 * steps as f64 * graph.slack;
            results.push(Figure::around(value, relative.exp_m1() * size + underflow * largest));
        })?;
        Ok(results)
    }
}

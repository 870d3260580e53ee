//! Turns each measure into questions about the graph, and their answers into estimates.

use std::collections::HashMap;

use rayon::prelude::*;

use super::Halt;
use super::bounded::Bounded;
use super::forever::Forever;
use super::graph::{Figure, Graph, ROOT, range};
use crate::outcome::{Estimate, Extreme, Method};

pub(super) enum Solver<'a> {
    Bounded(Bounded<'a>),
    Forever(Forever<'a>),
}

/// A result at each time.
pub(super) type Course = Vec<Figure>;

/// Questions are first all asked, so that equal ones are answered once and others in one pass.
#[derive(Default)]
pub(super) struct Questions {
    /// Each has a value for each state.
    goals: Vec<Goal>,
    known: HashMap<(Vec<bool>, bool), usize>,
}

struct Goal {
    values: Vec<f64>,
    /// Whether it is about ever reaching a state whose value is 1.
    is_ever: bool,
}

/// The numbers of the questions that one measure needs.
pub(super) enum Plan {
    /// That it is certainly true, and that it may be.
    Chance { certain: usize, possible: usize },
    /// Its finite values, with 0 for any other, and that it is known, unknown, and infinite.
    Mean { sum: usize, known: usize, unknown: usize, infinite: usize },
}

impl Questions {
    /// Whether a run is in one of these states, or has been. What is given for the root is ignored.
    pub fn chance(&mut self, states: impl Iterator<Item = bool>, is_ever: bool) -> usize {
        let mut states = Vec::from_iter(states);
        states[ROOT as usize] = !is_ever && states[1];
        let goals = &mut self.goals;
        *self.known.entry((states, is_ever)).or_insert_with_key(|(states, _)| {
            goals.push(Goal { values: states.iter().map(|&it| f64::from(it)).collect(), is_ever });
            goals.len() - 1
        })
    }

    /// `truths` has 0, 1 or NaN for each state.
    pub fn condition(&mut self, truths: &[f64], is_ever: bool) -> Plan {
        Plan::Chance {
            certain: self.chance(truths.iter().map(|&it| it == 1.0), is_ever),
            possible: self.chance(truths.iter().map(|&it| it != 0.0), is_ever),
        }
    }

    pub fn mean(&mut self, mut values: Vec<f64>) -> Plan {
        let tests: [fn(f64) -> bool; 3] = [|it| !it.is_nan(), f64::is_nan, f64::is_infinite];
        let [known, unknown, infinite] =
            tests.map(|test| self.chance(values.iter().map(|&it| test(it)), false));
        values.iter_mut().filter(|it| !it.is_finite()).for_each(|it| *it = 0.0);
        values[ROOT as usize] = values[1];
        self.goals.push(Goal { values, is_ever: false });
        Plan::Mean { sum: self.goals.len() - 1, known, unknown, infinite }
    }

    /// Answers those that are wanted, and gives the rest an empty course.
    pub fn answer(
        &self,
        solver: &Solver<'_>,
        extreme: Extreme,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Course>, Halt> {
        let (graph, times) = match solver {
            Solver::Bounded(it) => (it.graph, it.points.len()),
            Solver::Forever(it) => (it.graph, 1),
        };
        let ranges = Vec::from_iter(self.goals.iter().map(|it| range(it.values.iter().copied())));
        let (mut courses, mut batches) = (vec![Vec::new(); self.goals.len()], Vec::new());
        let mut shared = Vec::new();
        for (at, goal) in self.goals.iter().enumerate().filter(|it| is_wanted(it.0)) {
            match ranges[at] {
                [low, high] if low == high => {
                    courses[at] = vec![Figure { value: low, low, high }; times]
                }
                _ if !goal.is_ever && graph.is_chain && matches!(solver, Solver::Bounded(_)) => {
                    shared.push(at)
                }
                _ => batches.push(vec![at]),
            }
        }
        batches.extend((!shared.is_empty()).then_some(shared));
        let solve = |batch: &Vec<usize>| self.solve(solver, graph, batch, extreme);
        // Without a horizon, solving takes as much memory again as the graph.
        let solved: Result<Vec<_>, _> = match solver {
            Solver::Bounded(_) => batches.par_iter().map(solve).collect(),
            Solver::Forever(_) => batches.iter().map(solve).collect(),
        };
        for (&at, course) in batches.iter().flatten().zip(solved?.into_iter().flatten()) {
            courses[at] = course.into_iter().map(|figure| figure.clamp(ranges[at])).collect();
        }
        Ok(courses)
    }

    fn solve(
        &self,
        solver: &Solver<'_>,
        graph: &Graph,
        batch: &[usize],
        extreme: Extreme,
    ) -> Result<Vec<Course>, Halt> {
        let first = &self.goals[batch[0]];
        let ends =
            Vec::from_iter((0..graph.states).map(|at| first.is_ever && first.values[at] == 1.0));
        match solver {
            Solver::Forever(it) => Ok(vec![vec![it.solve(&first.values, &ends, extreme)]]),
            Solver::Bounded(it) => {
                let goals = Vec::from_iter(batch.iter().map(|&at| &self.goals[at].values[..]));
                it.solve(&goals, &ends, extreme)
            }
        }
    }
}

impl Plan {
    /// The questions that are asked with the measure's own extreme. Whether it can be unknown or
    /// infinite is always asked of the worst choices.
    pub fn own(&self) -> [usize; 2] {
        match *self {
            Plan::Chance { certain, possible } => [certain, possible],
            Plan::Mean { sum, .. } => [sum; 2],
        }
    }

    pub fn estimate(
        &self,
        point: usize,
        time: i64,
        own: &[Course],
        worst: &[Course],
        is_chain: bool,
    ) -> Estimate {
        let estimate = |Figure { value, low, high }, doubt| Estimate {
            time,
            value,
            interval: Some([low, high]).filter(|_| !value.is_nan()),
            method: Method::Numerical,
            hits: None,
            deviation: None,
            unknown: 0,
            doubt: Some(doubt),
        };
        match *self {
            Plan::Chance { certain, possible } => {
                let (certain, possible) = (own[certain][point], own[possible][point]);
                let doubt = (possible.value - certain.value).max(0.0);
                estimate(Figure { high: possible.high.max(certain.high), ..certain }, doubt)
            }
            Plan::Mean { sum, known, unknown, infinite } => {
                let (sum, doubt) = (own[sum][point], worst[unknown][point].value);
                let (known, none) =
                    (worst[known][point], Figure { value: f64::NAN, ..Figure::ZERO });
                match () {
                    () if worst[infinite][point].value > 0.0 => {
                        Estimate { method: Method::Infinite, ..estimate(none, doubt) }
                    }
                    () if doubt == 0.0 => estimate(sum, doubt),
                    // The choices that are best given that it is known are another problem.
                    () if !is_chain || known.low <= 0.0 => estimate(none, doubt),
                    () => {
                        let corners =
                            [sum.low, sum.high].map(|it| [it / known.low, it / known.high]);
                        let [low, high] = range(corners.into_iter().flatten());
                        let value = sum.value / known.value;
                        estimate(
                            Figure { value, low: low.next_down(), high: high.next_up() },
                            doubt,
                        )
                    }
                }
            }
        }
    }
}

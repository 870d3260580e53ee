//! A lemma that nobody wrote: the room before a wall covers a reserve that grows with the other
//! `var`s, as a stopping distance does with the speed.
//!
//! The weights are fitted to the states of real runs, and corrected by each step that Z3 finds to
//! break them. A bad guess costs only time, since a barrier is proved like any claim.

use std::fmt;

use wai_ir::{Binary, Unary};
use z3::SatResult;
use z3::ast::{Bool, Real};

use super::linear::{Budget, Linear, number, numeral, ratio, simpler};
use super::period::{Period, Plant};
use crate::exec::State;
use crate::term::{Node, Terms};

const MAX_WALLS: usize = 8;
/// The weights must meet their lessons with a margin, which is halved down to this.
const LEAST_MARGIN: f64 = 1.0 / 256.0;
/// How many steps a barrier may be corrected by, for each side of a `var` that it reads.
const MAX_LESSONS: usize = 8;

/// One side of a `var`: `sign * (value - from)`.
#[derive(Clone, PartialEq)]
struct Reach {
    name: String,
    cell: usize,
    sign: f64,
    from: f64,
}

impl Reach {
    fn of(&self, cells: &[u64]) -> f64 {
        self.sign * (f64::from_bits(cells[self.cell]) - self.from)
    }
}

/// `room >= least + Σ (a * x + b * x²)`, in exact arithmetic, where each `x` is at least 0.
#[derive(PartialEq)]
pub(super) struct Barrier {
    room: Reach,
    least: f64,
    reserve: Vec<(Reach, [f64; 2])>,
}

impl Barrier {
    /// One that leaves this much less room.
    pub fn eased(&self, by: f64) -> Barrier {
        Barrier { room: self.room.clone(), least: self.least - by, reserve: self.reserve.clone() }
    }

    pub fn holds(&self, terms: &Terms, linear: &mut Linear, state: &State) -> Bool {
        let Reach { cell, sign, from, .. } = self.room;
        let room =
            (linear.float(terms, state.cells[cell]).value - linear.real(from)) * linear.real(sign);
        let mut needed = vec![linear.real(self.least)];
        for (reach, weights) in &self.reserve {
            let powers = linear.excursion(terms, state.cells[reach.cell], reach.sign);
            needed.extend(
                powers
                    .iter()
                    .zip(weights)
                    .map(|(power, &it)| power * numeral(&simpler(&ratio(it)))),
            );
        }
        // The value that stands for a NaN is arbitrary, so nothing may rest on it.
        let read = self.reserve.iter().map(|it| it.0.cell).chain([cell]);
        let numbers = read.map(|cell| linear.float(terms, state.cells[cell]).is_nan.not());
        Bool::and(&numbers.chain([room.ge(Real::add(&needed))]).collect::<Vec<_>>())
    }
}

impl fmt::Display for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Reach { name, sign, from, .. } = &self.room;
        let (order, plus) = if *sign > 0.0 { (">=", '+') } else { ("<=", '-') };
        write!(f, "{name} {order} {}", (from + sign * self.least) as f32)?;
        for (Reach { name, sign, .. }, weights) in &self.reserve {
            let minus = if *sign < 0.0 { "-" } else { "" };
            for (weight, power) in weights.iter().zip(["", "^2"]).filter(|it| *it.0 != 0.0) {
                write!(f, " {plus} {weight} * max({minus}{name}, 0){power}")?;
            }
        }
        Ok(())
    }
}

pub(super) struct Learner<'s> {
    room: Reach,
    reaches: Vec<Reach>,
    samples: &'s [Vec<u64>],
    z3: z3::Solver,
    /// The least room, then two for each of `reaches`.
    weights: Vec<Real>,
    margin: Real,
    wanted_margin: f64,
    /// The weights that were proposed so far.
    tried: Vec<Vec<f64>>,
}

impl<'s> Learner<'s> {
    /// One for each constant that a claim or a check holds a `var` to, and that no run has met.
    /// It reads at most `most` of the `var`s that move that one.
    pub fn all(
        plant: &mut Plant<'_>,
        step: &Period,
        samples: &'s [Vec<u64>],
        most: usize,
    ) -> Vec<Learner<'s>> {
        let terms = &mut plant.system.world.terms;
        let mut walls = Vec::new();
        for term in terms.cone(&plant.guesses) {
            let Node::Binary(Binary::Less | Binary::LessEqual, a, b) = terms[term] else {
                continue;
            };
            for (value, limit) in [(a, b), (b, a)] {
                let (value, sides) = match terms[value] {
                    Node::Unary(Unary::Abs, inner) => (inner, [1.0, -1.0]),
                    _ => (value, [1.0; 2]),
                };
                let var = plant.vars.iter().find(|var| plant.cells.get(&value) == Some(&var.1));
                let (Some(&(name, cell)), Some(limit)) = (var, terms.constant(limit)) else {
                    continue;
                };
                for (side, sign) in sides.into_iter().flat_map(|side| [(side, 1.0), (side, -1.0)]) {
                    let wall =
                        Reach { name: name.into(), cell, sign, from: side * f64::from_bits(limit) };
                    let is_clear =
                        samples.iter().all(|it| (LEAST_MARGIN..1e9).contains(&wall.of(it)));
                    if is_clear && wall.from.is_finite() && !walls.contains(&wall) {
                        walls.push(wall);
                    }
                }
            }
        }
        let learner = |wall: Reach| {
            let vars = movers(plant, step, wall.cell).into_iter().skip(1).take(most);
            let reaches = vars.flat_map(|(name, cell)| {
                [1.0, -1.0].map(|sign| Reach { name: name.into(), cell, sign, from: 0.0 })
            });
            let is_of_use = |it: &Reach| {
                samples.iter().any(|sample| it.of(sample) > 0.0)
                    && samples.iter().all(|sample| it.of(sample).is_finite())
            };
            Learner::new(wall, reaches.filter(is_of_use).collect(), samples)
        };
        walls.into_iter().take(MAX_WALLS).map(learner).collect()
    }

    fn new(room: Reach, reaches: Vec<Reach>, samples: &'s [Vec<u64>]) -> Learner<'s> {
        let weights: Vec<_> =
            (0..=2 * reaches.len()).map(|_| Real::fresh_const("weight")).collect();
        let (z3, margin) = (z3::Solver::new(), Real::fresh_const("margin"));
        weights.iter().for_each(|weight| z3.assert(weight.ge(real(0.0))));
        z3.assert(weights[0].ge(&margin));
        Learner {
            room,
            reaches,
            samples,
            z3,
            weights,
            margin,
            wanted_margin: 0.25,
            tried: Vec::new(),
        }
    }

    /// What each weight is multiplied by in this state.
    fn features(&self, cells: &[u64]) -> impl Iterator<Item = f64> {
        let reaches = self.reaches.iter().map(|reach| reach.of(cells).max(0.0));
        [1.0].into_iter().chain(reaches.flat_map(|x| [x, x * x]))
    }

    /// The room that is left over in this state.
    fn slack(&self, cells: &[u64]) -> Real {
        let needed =
            self.weights.iter().zip(self.features(cells)).map(|(weight, it)| weight * real(it));
        real(self.room.of(cells)) - Real::add(&needed.collect::<Vec<_>>())
    }

    /// A step between these two states must end well inside the barrier, or gain on it.
    pub fn must_keep(&mut self, [before, after]: [Vec<u64>; 2]) -> Option<()> {
        let used = (self.room.of(&before) - self.room.of(&after)).abs();
        self.features(&before)
            .chain(self.features(&after))
            .chain([used])
            .all(f64::is_finite)
            .then_some(())?;
        let gains = self.slack(&after).ge(self.slack(&before) + &self.margin * real(used));
        self.z3.assert(Bool::or(&[self.slack(&after).ge(&self.margin), gains]));
        Some(())
    }

    /// A barrier that meets the lessons so far, and that every sample is inside.
    pub fn propose(&mut self, budget: &Budget) -> Option<Barrier> {
        budget.limit(&self.z3);
        while self.wanted_margin >= LEAST_MARGIN {
            if budget.check(&self.z3, &[self.margin.eq(real(self.wanted_margin))]) != SatResult::Sat
            {
                self.wanted_margin /= 2.0;
                continue;
            }
            let model = self.z3.get_model()?;
            let weights: Vec<_> =
                self.weights.iter().map(|it| (number(&model, it) * 1e4).round() / 1e4).collect();
            let slack = |cells: &[u64]| {
                self.room.of(cells)
                    - self.features(cells).zip(&weights).map(|(a, b)| a * b).sum::<f64>()
            };
            let worst = self.samples.iter().min_by(|a, b| slack(a).total_cmp(&slack(b)))?;
            if slack(worst) >= 0.0 {
                (self.tried.len() < MAX_LESSONS * self.reaches.len().max(1)
                    && !self.tried.contains(&weights))
                .then_some(())?;
                self.tried.push(weights.clone());
                let reserve =
                    self.reaches.iter().cloned().zip(weights[1..].as_chunks().0.iter().copied());
                let reserve = reserve.filter(|it| it.1 != [0.0; 2]).collect();
                return Some(Barrier { room: self.room.clone(), least: weights[0], reserve });
            }
            self.z3.assert(self.slack(worst).ge(&self.margin));
        }
        None
    }
}

/// The `var` in this cell, then those that a step works it out from, and so on.
fn movers<'m>(plant: &mut Plant<'m>, step: &Period, cell: usize) -> Vec<(&'m str, usize)> {
    let (mut found, mut others): (Vec<_>, Vec<_>) =
        plant.vars.iter().partition(|var| var.1 == cell);
    let mut next = 0;
    while let Some(&(_, cell)) = found.get(next) {
        let read = plant.terms().support(&[step.after.cells[cell]]);
        found.extend(others.extract_if(.., |var| read.contains(&step.before.cells[var.1])));
        next += 1;
    }
    found
}

fn real(value: f64) -> Real {
    numeral(&ratio(value))
}

//! The partition operator: boxes that tile the inputs, split until each holds one class.

use std::collections::VecDeque;

use statrs::distribution::{ContinuousCDF, DiscreteCDF, Exp, Geometric};

use crate::map::{Counterexample, Region};
use crate::probe::{Class, Sample};
use crate::space::{Bounds, Space};

pub(crate) const MAX_CELLS: usize = 400;
/// The chance that one region's bound is wrong.
pub(crate) const RISK: f64 = 0.05;
/// How much more a worse stimulus in a better region weighs than the reverse.
const CAUTION: f64 = 10.0;
/// A cell is split no further once it is this small a part of the failure that it belongs to.
const FINEST: f64 = 1.0 / 24.0;
/// A cell with fewer samples may be what a cut past one stray failure has left.
const SLIVER_SAMPLES: usize = 4;
/// A cell that is no wider than this share of an input is a strip beside any neighbour.
const THIN: f64 = 0.02;
/// What a cut between moments of a recording counts for. A hunt stays at one moment, so such a cut
/// parts its failures well even where the moment makes no difference.
const MOMENTS_WORTH: f64 = 0.25;
/// How much more a part of a cell is in need of an audit if it lies within a worse failure's outline.
const SUSPICION: f64 = 3000.0;

/// Clopper and Pearson's bound: the share of other classes that `clean` uniform samples with no exception rule out. Whenever
/// the drawing stops, a cell with more gets this far with a chance of at most [`RISK`].
pub(crate) fn error_bound(clean: u64) -> f64 {
    // Exact, where the quantile of the equivalent beta distribution loses digits on many samples.
    Exp::new(clean as f64).map_or(1.0, |it| -(-it.inverse_cdf(1.0 - RISK)).exp_m1())
}

/// How many clean samples bring the bound down to `epsilon`.
pub(crate) fn samples_for(epsilon: f64) -> u64 {
    Geometric::new(epsilon).map_or(1, |first_error| first_error.inverse_cdf(1.0 - RISK))
}

pub(crate) fn tolerance(class: Class, epsilon: f64) -> f64 {
    if class == Class::Unpermissible { (CAUTION * epsilon).min(0.5) } else { epsilon }
}

/// The box that holds the point. On an edge between several, that is one of its class.
pub(crate) fn locate<'a>(
    boxes: impl Iterator<Item = (Class, &'a Bounds)>,
    class: Class,
    point: &[f64],
) -> Option<usize> {
    let holding = boxes.enumerate().filter(|(_, (_, bounds))| bounds.contains(point));
    holding.min_by_key(|(_, (own, _))| (*own != class, *own < class)).map(|(at, _)| at)
}

#[derive(Clone)]
pub(crate) struct Cell {
    pub bounds: Bounds,
    /// The worst that was seen in it.
    pub class: Class,
    pub members: Vec<usize>,
    /// Fresh uniform samples since its bounds and its class were fixed, all of that class.
    pub clean: u64,
    /// Calls spent on it, which stimuli outside the assumptions use up too.
    pub audited: u64,
    /// Whether a fresh sample was of another class, and it could not be split.
    pub is_mixed: bool,
}

impl Cell {
    pub fn new(bounds: Bounds, class: Class) -> Cell {
        Cell { bounds, class, members: Vec::new(), clean: 0, audited: 0, is_mixed: false }
    }

    pub fn region(&self, epsilon: f64) -> Region {
        let error = (self.clean > 0 && !self.is_mixed).then(|| error_bound(self.clean));
        let is_pure = error.is_some() && self.clean >= samples_for(tolerance(self.class, epsilon));
        Region {
            class: self.class,
            bounds: self.bounds.clone(),
            samples: self.members.len(),
            error,
            is_pure,
        }
    }
}

/// What is known, for the cells to be fitted to.
#[derive(Clone, Copy)]
pub(crate) struct Evidence<'a> {
    pub space: &'a Space,
    pub samples: &'a [Sample],
    pub examples: &'a [Counterexample],
}

/// An axis, the last coordinate below the cut, and its own.
type Cut = (usize, f64, f64);

fn touch(a: &[f64; 2], b: &[f64; 2]) -> bool {
    a[0] == b[1] || a[1] == b[0]
}

pub(crate) struct Partition {
    pub cells: Vec<Cell>,
    /// How many of the samples are in the cells.
    placed: usize,
}

impl Partition {
    /// Fits cells that tile the inputs to the evidence, and merges those that it can.
    pub fn new(cells: Vec<Cell>, evidence: Evidence<'_>) -> Partition {
        let mut partition = Partition { cells, placed: 0 };
        partition.update(evidence);
        while partition.merge(|_, _| true) {}
        partition
    }

    /// Takes in the new samples, and splits the cells that they contradict. Says whether any did.
    pub fn update(&mut self, evidence: Evidence<'_>) -> bool {
        let mut doubted = Vec::new();
        for (index, sample) in evidence.samples.iter().enumerate().skip(self.placed) {
            let cells = self.cells.iter().map(|cell| (cell.class, &cell.bounds));
            if let Some(at) = locate(cells, sample.class, &sample.point) {
                self.cells[at].members.push(index);
                doubted.extend((sample.class != self.cells[at].class).then_some(at));
            }
        }
        let was_fitted = std::mem::replace(&mut self.placed, evidence.samples.len()) > 0;
        doubted.sort_unstable();
        doubted.dedup();
        // Each comes with the class that earlier samples gave it.
        let was = |at: usize| (at, was_fitted.then_some(self.cells[at].class));
        let mut doubted: VecDeque<_> = doubted.into_iter().map(was).collect();
        let is_changed = !doubted.is_empty();
        while let Some((at, was)) = doubted.pop_front() {
            let (count, cell) = (self.cells.len(), &mut self.cells[at]);
            let worst = cell.members.iter().map(|&index| evidence.samples[index].class).max();
            if let Some(worst) = worst.filter(|&worst| worst != cell.class) {
                *cell = Cell {
                    members: std::mem::take(&mut cell.members),
                    ..Cell::new(cell.bounds.clone(), worst)
                };
            }
            let cell = &self.cells[at];
            let was = was.filter(|&was| was < cell.class);
            let cut = || {
                let is_stray = was.is_some() && cell.members.len() < SLIVER_SAMPLES;
                self.aligned_cut(cell, evidence.samples, is_stray)
                    .or_else(|| evidence.best_cut(cell))
            };
            let Some((axis, last, cut)) = (count < MAX_CELLS).then(cut).flatten() else { continue };
            // A half with no samples keeps this class, and any other takes that of its worst.
            let class = was.unwrap_or(cell.class);
            let mut halves = [(); 2].map(|()| Cell::new(cell.bounds.clone(), class));
            (halves[0].bounds.0[axis][1], halves[1].bounds.0[axis][0]) = (cut, cut);
            for &index in &cell.members {
                halves[usize::from(evidence.samples[index].point[axis] > last)].members.push(index);
            }
            let [below, above] = halves;
            self.cells[at] = below;
            self.cells.push(above);
            doubted.extend([(at, was), (count, was)]);
        }
        is_changed
    }

    /// A strip beside a cell of its class most likely ends where that one does. This is the cut at
    /// such an end, if no failure lies beyond it. Some sample must, unless the failure `is_stray`.
    fn aligned_cut(&self, cell: &Cell, samples: &[Sample], is_stray: bool) -> Option<Cut> {
        let members = || cell.members.iter().map(|&index| &samples[index]);
        let alike = self.cells.iter().filter(|it| it.class == cell.class);
        let mut alike = alike.take_while(|_| cell.class > Class::Efficient);
        alike.find_map(|other| {
            let sides = || cell.bounds.0.iter().zip(&other.bounds.0).enumerate();
            let (shared, (ours, _)) = sides()
                .find(|(_, (a, b))| touch(a, b) && a[1] - a[0] <= (b[1] - b[0]).max(THIN))?;
            let mut reach = other.bounds.clone();
            reach.0[shared] = *ours;
            if members().any(|it| it.class == cell.class && !reach.contains(&it.point)) {
                return None;
            }
            let cuts = reach.0.iter().enumerate().flat_map(|(axis, &[low, high])| {
                [(axis, low.next_down(), low, false), (axis, high, high, true)]
            });
            let mut cuts = cuts.filter(|&(axis, last, cut, is_above)| {
                let [low, high] = cell.bounds.0[axis];
                let is_beyond = |it: &Sample| (it.point[axis] > last) == is_above;
                low < cut && cut < high && (is_stray || members().any(is_beyond))
            });
            cuts.next().map(|(axis, last, cut, _)| (axis, last, cut))
        })
    }

    /// Merges the cells that splits have left, if the calls that are `left` can earn a bound anew.
    pub fn tidy(&mut self, samples: &[Sample], epsilon: f64, left: u64) {
        let needed = Class::ALL.map(|class| samples_for(tolerance(class, epsilon)));
        let owed = |cell: &Cell| needed[cell.class as usize].saturating_sub(cell.clean);
        let owed: u64 = self.cells.iter().filter(|cell| !cell.is_mixed).map(owed).sum();
        let is_even = |cell: &Cell| cell.members.iter().all(|&at| samples[at].class == cell.class);
        let may_merge = |a: &Cell, b: &Cell| {
            // The few calls that an unpermissible cell takes go before those of the others.
            let others = if a.class == Class::Unpermissible { 0 } else { owed };
            let is_affordable = left >= others + 2 * needed[a.class as usize];
            (is_affordable || a.clean + b.clean == 0) && is_even(a) && is_even(b)
        };
        while self.merge(may_merge) {}
    }

    /// Joins neighbours of one class whose union is a box, and says whether there were any.
    fn merge(&mut self, may_merge: impl Fn(&Cell, &Cell) -> bool) -> bool {
        let count = self.cells.len();
        let mut merged: Vec<Cell> = Vec::new();
        for cell in self.cells.drain(..) {
            let fits = |other: &&mut Cell| {
                let mut unlike = cell.bounds.0.iter().zip(&other.bounds.0).filter(|(a, b)| a != b);
                other.class == cell.class
                    && unlike.next().is_some_and(|(a, b)| touch(a, b))
                    && unlike.next().is_none()
                    && may_merge(other, &cell)
            };
            match merged.iter_mut().find(fits) {
                Some(other) => {
                    let mut members = std::mem::take(&mut other.members);
                    members.extend(cell.members);
                    *other =
                        Cell { members, ..Cell::new(other.bounds.hull(&cell.bounds), cell.class) };
                }
                None => merged.push(cell),
            }
        }
        self.cells = merged;
        self.cells.len() < count
    }

    /// The cells that are not yet pure to ε, those first where a call removes the most doubt.
    pub fn wanting(
        &self,
        epsilon: f64,
        Evidence { space, examples, .. }: Evidence<'_>,
    ) -> Vec<usize> {
        let needed = Class::ALL.map(|class| samples_for(tolerance(class, epsilon)));
        let wants = |cell: &Cell| {
            let needed = needed[cell.class as usize];
            !cell.is_mixed && cell.clean < needed && cell.audited < needed.saturating_mul(4)
        };
        let urgency = |cell: &Cell| {
            let is_hit = |example: &Counterexample| {
                example.point().is_some_and(|point| cell.bounds.contains(point))
            };
            // A cut past one stray failure leaves a sliver, which a call or two trims.
            let is_sliver = cell.class > Class::Efficient && cell.members.len() < SLIVER_SAMPLES;
            let is_telling = is_sliver || examples.iter().any(is_hit);
            let size = cell.bounds.volume() + if is_telling { 0.05 } else { 0.0 };
            // A recording leaves more cells than calls to audit them. One that is called better
            // than a failure whose outline it shares is the likeliest to be wrong.
            let worse = examples.iter().filter(|it| space.is_recorded() && it.class() > cell.class);
            let shared = worse.filter_map(|it| it.hull.intersection(&cell.bounds));
            let size = size + SUSPICION * shared.map(|it| it.volume()).fold(0.0, f64::max);
            size / (cell.audited as f64 + 10.0).powi(2)
        };
        let cells = self.cells.iter().enumerate().filter(|(_, cell)| wants(cell));
        let mut wanting: Vec<_> = cells.map(|(at, cell)| (at, urgency(cell))).collect();
        wanting.sort_by(|a, b| b.1.total_cmp(&a.1));
        wanting.into_iter().map(|(at, _)| at).collect()
    }
}

impl Evidence<'_> {
    /// The cut that best parts the cell's worst class from the rest, by weighted Gini impurity.
    fn best_cut(&self, cell: &Cell) -> Option<Cut> {
        let members = || cell.members.iter().map(|&index| &self.samples[index]);
        let witness = members().find(|sample| sample.class == cell.class)?;
        let worst = members().filter(|sample| sample.class == cell.class).count() as f64;
        let others = cell.members.len() as f64 - worst;
        let hulls = self.examples.iter().filter(|example| example.covers(witness));
        let size = hulls.map(|example| example.hull.volume()).fold(0.0, f64::max);
        if others == 0.0 || cell.bounds.volume() < FINEST * size {
            return None;
        }
        let weight = (others / worst).max(1.0) * CAUTION;
        let impurity =
            |worst: f64, others: f64| weight * worst * others / (weight * worst + others);
        let before = impurity(worst, others);
        let mut best = (before * (1.0 - 1e-9), None);
        for axis in 0..cell.bounds.0.len() {
            let is_moment = axis == 0 && self.space.is_recorded();
            let mut line: Vec<_> =
                members().map(|sample| (sample.point[axis], sample.class == cell.class)).collect();
            line.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let mut below = 0.0;
            for (count, pair) in (1..).map(f64::from).zip(line.windows(2)) {
                below += f64::from(pair[0].1);
                let rest = count - below;
                let score = impurity(below, rest) + impurity(worst - below, others - rest);
                let score =
                    if is_moment { before - MOMENTS_WORTH * (before - score) } else { score };
                if score < best.0 && pair[0].0 < pair[1].0 {
                    best = (score, Some((axis, pair[0].0, pair[1].0)));
                }
            }
        }
        let (axis, below, above) = best.1?;
        let cut = self.space.inputs[axis].cut([below, above], cell.bounds.0[axis]);
        (below..=above).contains(&cut).then_some((axis, below, cut))
    }
}

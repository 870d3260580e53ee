//! A Gaussian process over the unit cube, with a Matérn 3/2 kernel, since margins have kinks.

use nalgebra::{DMatrix, DVector};

use crate::space::Point;

/// The variance of a measurement, over that of the process.
const NOISE: f64 = 1e-3;
/// An input's usual length scale, for each root of the number of inputs.
const USUAL_LENGTH: f64 = 0.35;
/// How far a length scale's logarithm follows its gradient in one step, and at most.
const RATE: f64 = 0.15;
const LONGEST_STEP: f64 = 0.2;

/// For each input, the logarithm of the distance over which it makes a difference.
#[derive(Clone)]
pub(crate) struct Scales(Vec<f64>);

impl Scales {
    pub fn new(inputs: usize) -> Scales {
        Scales(vec![Scales::usual(inputs); inputs])
    }

    fn usual(inputs: usize) -> f64 {
        (USUAL_LENGTH * (inputs as f64).sqrt()).ln()
    }

    /// In these coordinates every input matters alike.
    pub fn apply(&self, point: &[f64]) -> Point {
        point.iter().zip(&self.0).map(|(x, scale)| x * (-scale).exp()).collect()
    }
}

pub(crate) fn apart(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}

fn likeness(a: &[f64], b: &[f64]) -> f64 {
    let distance = apart(a, b);
    (1.0 + distance) * (-distance).exp()
}

/// All its points have had the [`Scales`] applied.
pub(crate) struct Surrogate {
    points: Vec<Point>,
    inverse: DMatrix<f64>,
    weights: DVector<f64>,
    mean: f64,
    variance: f64,
}

impl Surrogate {
    pub fn fit(points: Vec<Point>, values: Vec<f64>) -> Option<Surrogate> {
        let (count, values) = (points.len(), DVector::from(values));
        let kernel = DMatrix::from_fn(count, count, |a, b| {
            likeness(&points[a], &points[b]) + if a == b { NOISE } else { 0.0 }
        });
        let (inverse, mean) = (kernel.cholesky()?.inverse(), values.mean());
        let values = values.add_scalar(-mean);
        let weights = &inverse * &values;
        let variance = values.dot(&weights) / count as f64;
        (variance > 1e-12).then_some(Surrogate { points, inverse, weights, mean, variance })
    }

    /// For each point, by how many standard deviations its value is expected to lie below zero.
    pub fn depths(&self, points: &[Point]) -> Vec<f64> {
        let likenesses = DMatrix::from_fn(self.points.len(), points.len(), |known, new| {
            likeness(&self.points[known], &points[new])
        });
        let solved = &self.inverse * &likenesses;
        let depths = likenesses.column_iter().zip(solved.column_iter()).map(|(own, solved)| {
            let variance = self.variance * (1.0 - own.dot(&solved)).max(1e-6);
            -(self.mean + own.dot(&self.weights)) / variance.sqrt()
        });
        depths.collect()
    }

    /// One step towards the likeliest scales, under a log-normal prior.
    pub fn improve(&self, Scales(scales): &mut Scales) {
        let usual = Scales::usual(scales.len());
        let mut slopes = Vec::from_iter(scales.iter().map(|scale| usual - scale));
        for (a, first) in self.points.iter().enumerate() {
            for (b, second) in self.points[..a].iter().enumerate() {
                let misfit =
                    self.weights[a] * self.weights[b] / self.variance - self.inverse[(a, b)];
                let pull = misfit * (-apart(first, second)).exp();
                let gaps = first.iter().zip(second).map(|(x, y)| (x - y) * (x - y));
                slopes.iter_mut().zip(gaps).for_each(|(slope, gap)| *slope += pull * gap);
            }
        }
        for (scale, slope) in scales.iter_mut().zip(slopes) {
            *scale += (RATE * slope).clamp(-LONGEST_STEP, LONGEST_STEP);
        }
    }
}

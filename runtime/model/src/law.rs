//! The laws of draws: sampling, likelihood and support.

use std::f64::consts::TAU;

use rand::{Rng, RngExt};
use rand_distr::{Binomial, Distribution, StandardNormal};
use wai_program::{DrawKind, MAX_TRIALS};

/// A draw's law in one state. What is drawn is a float: the value in SI units, 0 or 1, the count,
/// or the index of the option or the weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Law<'a> {
    /// `enabled` has a bit for each option. With more than 64, all are.
    Choice {
        options: usize,
        enabled: u64,
    },
    Normal {
        mean: f64,
        sd: f64,
    },
    Uniform {
        low: f64,
        high: f64,
    },
    Bernoulli {
        p: f64,
    },
    Binomial {
        n: u64,
        p: f64,
    },
    Categorical {
        weights: &'a [f64],
    },
}

impl<'a> Law<'a> {
    /// The parameters of a choice are none, or the bits of its mask.
    #[inline]
    pub(super) fn new(kind: &DrawKind, parameters: &'a [f64]) -> Option<Law<'a>> {
        let is_chance = |p: f64| (0.0..=1.0).contains(&p);
        Some(match (kind, parameters) {
            (DrawKind::Choice(options), mask) => {
                let all = u64::MAX >> 64usize.saturating_sub(options.len());
                Law::Choice {
                    options: options.len(),
                    enabled: mask.first().map_or(all, |it| it.to_bits()),
                }
            }
            (DrawKind::Normal, &[mean, sd]) if sd >= 0.0 && (mean.abs() + sd).is_finite() => {
                Law::Normal { mean, sd }
            }
            (DrawKind::Uniform, &[low, high]) if low <= high && (high - low).is_finite() => {
                Law::Uniform { low, high }
            }
            (DrawKind::Bernoulli, &[p]) if is_chance(p) => Law::Bernoulli { p },
            (DrawKind::Binomial, &[n, p])
                if is_chance(p) && (0.0..=MAX_TRIALS as f64).contains(&n) =>
            {
                Law::Binomial { n: n as u64, p }
            }
            (DrawKind::Categorical, weights) => {
                let total: f64 = weights.iter().sum();
                let is_sound =
                    total > 0.0 && total.is_finite() && weights.iter().all(|&it| it >= 0.0);
                return is_sound.then_some(Law::Categorical { weights });
            }
            _ => return None,
        })
    }

    /// Why [`Law::new`] gives none.
    #[cold]
    pub(super) fn fault(kind: &DrawKind, parameters: &[f64]) -> String {
        let (name, rule) = match kind {
            DrawKind::Normal => ("normal", "finite numbers, the second not negative"),
            DrawKind::Uniform => ("uniform", "finite ends, the lower first"),
            DrawKind::Binomial => {
                ("binomial", "from 0 to 2^53 trials and a probability from 0 to 1")
            }
            DrawKind::Categorical => {
                ("categorical", "finite weights that are not negative or all zero")
            }
            DrawKind::Bernoulli | DrawKind::Choice(_) => ("bernoulli", "a probability from 0 to 1"),
        };
        let shown = |value: &f64| if value.is_nan() { "unknown".into() } else { value.to_string() };
        let given: Vec<_> = parameters.iter().map(shown).collect();
        format!("`{name}` takes {rule}, and here has {}", given.join(", "))
    }

    /// A choice is uniform over what is enabled. The cost of a binomial does not grow with `n`.
    #[inline]
    pub fn sample(&self, rng: &mut impl Rng) -> f64 {
        match *self {
            Law::Normal { mean, sd } => mean + sd * rng.sample::<f64, _>(StandardNormal),
            Law::Uniform { low, high } => (low + (high - low) * rng.random::<f64>()).min(high),
            Law::Bernoulli { p } => f64::from(rng.random::<f64>() < p),
            Law::Binomial { n: 0, .. } => 0.0,
            Law::Binomial { n, p } => {
                Binomial::new(n, p).map_or(f64::NAN, |it| it.sample(rng) as f64)
            }
            Law::Choice { options: options @ 65.., .. } => rng.random_range(0..options) as f64,
            Law::Choice { enabled: 0, .. } => f64::NAN,
            Law::Choice { enabled, .. } => {
                let skipped = rng.random_range(0..enabled.count_ones());
                (0..skipped).fold(enabled, |rest, _| rest & (rest - 1)).trailing_zeros().into()
            }
            Law::Categorical { weights } => {
                let (mut left, mut last) = (rng.random::<f64>() * weights.iter().sum::<f64>(), 0);
                for (at, weight) in weights.iter().enumerate().filter(|it| *it.1 > 0.0) {
                    (left, last) = (left - weight, at);
                    if left < 0.0 {
                        break;
                    }
                }
                last as f64
            }
        }
    }

    /// The logarithm of the density, or of the probability where the law has no spread or is
    /// discrete. Minus infinity for what it cannot give.
    #[inline]
    pub fn log_likelihood(&self, drawn: f64) -> f64 {
        match *self {
            _ if !self.can_give(drawn) => f64::NEG_INFINITY,
            Law::Normal { sd: 0.0, .. } => 0.0,
            Law::Normal { sd, .. } => -0.5 * (self.deviation(drawn).powi(2) + TAU.ln()) - sd.ln(),
            Law::Uniform { low, high } if low == high => 0.0,
            Law::Uniform { low, high } => -(high - low).ln(),
            Law::Bernoulli { p } if drawn == 0.0 => (-p).ln_1p(),
            Law::Bernoulli { p } => p.ln(),
            Law::Binomial { p: 0.0 | 1.0, .. } => 0.0,
            Law::Binomial { n, p } => {
                let ([all, hits, misses], rest) = (
                    [n as f64, drawn, n as f64 - drawn].map(|it| libm::lgamma(it + 1.0)),
                    n as f64 - drawn,
                );
                all - hits - misses + drawn * p.ln() + rest * (-p).ln_1p()
            }
            Law::Choice { options: options @ 65.., .. } => -(options as f64).ln(),
            Law::Choice { enabled, .. } => -f64::from(enabled.count_ones()).ln(),
            Law::Categorical { weights } => {
                (weights[drawn as usize] / weights.iter().sum::<f64>()).ln()
            }
        }
    }

    /// How many standard deviations it lies from the mean. The root of the sum of their squares is
    /// the Mahalanobis distance of a step. It is 0 where all values are equally likely, and for
    /// weights it is the distance at which a normal density has fallen as far below its peak.
    #[inline]
    pub fn deviation(&self, drawn: f64) -> f64 {
        let (mean, sd) = match *self {
            Law::Choice { .. } | Law::Uniform { .. } => return 0.0,
            Law::Categorical { weights } => {
                let peak = weights.iter().copied().fold(0.0, f64::max);
                let own = weights.get(drawn as usize).copied().unwrap_or(0.0);
                return (2.0 * (peak / own).ln()).sqrt();
            }
            Law::Normal { mean, sd } => (mean, sd),
            Law::Bernoulli { p } => (p, (p * (1.0 - p)).sqrt()),
            Law::Binomial { n, p } => (n as f64 * p, (n as f64 * p * (1.0 - p)).sqrt()),
        };
        if drawn == mean { 0.0 } else { (drawn - mean).abs() / sd }
    }

    #[inline]
    pub fn can_give(&self, drawn: f64) -> bool {
        let whole = drawn as u64;
        match *self {
            Law::Normal { mean, sd } => drawn == mean || sd > 0.0 && drawn.is_finite(),
            Law::Uniform { low, high } => (low..=high).contains(&drawn),
            _ => whole as f64 == drawn && self.has_outcome(whole),
        }
    }

    /// Every value that it can give, in rising order, unless it is normal or uniform.
    #[inline]
    pub fn outcomes(&self) -> Option<impl Iterator<Item = f64> + use<'a>> {
        let law = *self;
        Some(self.candidates()?.filter(move |&it| law.has_outcome(it)).map(|it| it as f64))
    }

    /// Whole numbers among which its outcomes lie.
    #[inline]
    pub(super) fn candidates(&self) -> Option<std::ops::Range<u64>> {
        Some(match *self {
            Law::Normal { .. } | Law::Uniform { .. } => return None,
            Law::Choice { options, .. } => 0..options as u64,
            Law::Bernoulli { .. } => 0..2,
            Law::Binomial { p: 0.0, .. } => 0..1,
            Law::Binomial { n, p: 1.0 } => n..n + 1,
            Law::Binomial { n, .. } => 0..n + 1,
            Law::Categorical { weights } => 0..weights.len() as u64,
        })
    }

    #[inline]
    pub(super) fn has_outcome(&self, outcome: u64) -> bool {
        self.candidates().is_some_and(|all| all.contains(&outcome))
            && match *self {
                Law::Choice { enabled, .. } => outcome >= 64 || enabled >> outcome & 1 == 1,
                Law::Bernoulli { p } => p != 1.0 - outcome as f64,
                Law::Categorical { weights } => weights[outcome as usize] > 0.0,
                _ => true,
            }
    }
}

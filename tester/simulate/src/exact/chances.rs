//! The chance of each outcome of a draw, with a known bound on its rounding error.

use wai::model::Law;

/// The chances of the latest outcomes of all draws.
pub(super) struct Chances {
    latest: Vec<f64>,
    /// For each draw, the latest binomial law and the chances of all its outcomes.
    tables: Vec<((u64, f64), Vec<f64>)>,
    /// For each draw, the most roundings that went into one of its chances.
    roundings: Vec<usize>,
}

impl Chances {
    pub fn new(draws: usize) -> Chances {
        Chances {
            latest: vec![1.0; draws],
            tables: vec![Default::default(); draws],
            roundings: vec![0; draws],
        }
    }

    #[inline]
    pub fn note(&mut self, draw: usize, law: &Law<'_>, outcome: f64) {
        let (chance, roundings) = match *law {
            Law::Bernoulli { p } => (if outcome == 0.0 { 1.0 - p } else { p }, 2),
            Law::Categorical { weights } => {
                (weights[outcome as usize] / weights.iter().sum::<f64>(), weights.len() + 1)
            }
            Law::Binomial { n: n @ 1.., p } if p > 0.0 && p < 1.0 => {
                let (of, table) = &mut self.tables[draw];
                if *of != (n, p) {
                    *of = (n, p);
                    binomial(n as usize, p, table);
                }
                (table[outcome as usize], 12 * n as usize)
            }
            _ => (1.0, 0),
        };
        self.latest[draw] = chance;
        self.roundings[draw] = self.roundings[draw].max(roundings);
    }

    /// That of all these draws together, of which `drawn` has NaN for any that is not made.
    #[inline]
    pub fn of(&self, draws: &[usize], drawn: &[f64]) -> f64 {
        draws.iter().filter(|&&at| !drawn[at].is_nan()).map(|&at| self.latest[at]).product()
    }

    /// The most that went into the chance of a step since the last call.
    pub fn take_roundings(&mut self) -> usize {
        self.roundings.iter_mut().map(std::mem::take).sum()
    }
}

/// Each from its neighbour, outwards from the likeliest, so that none overflows.
fn binomial(n: usize, p: f64, table: &mut Vec<f64>) {
    let (mode, odds) = ((((n + 1) as f64 * p) as usize).min(n), p / (1.0 - p));
    table.clear();
    table.resize(n + 1, 1.0);
    for k in mode..n {
        table[k + 1] = table[k] * (odds * (n - k) as f64 / (k + 1) as f64);
    }
    for k in (0..mode).rev() {
        table[k] = table[k + 1] / (odds * (n - k) as f64 / (k + 1) as f64);
    }
    let total: f64 = table.iter().sum();
    table.iter_mut().for_each(|chance| *chance /= total);
}

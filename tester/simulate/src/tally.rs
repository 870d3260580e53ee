//! What many runs came to, in memory that does not grow with them.

use wai::Status;

use crate::interval;
use crate::outcome::{Estimate, Kind, Method};
use crate::study::{Source, Study};
use crate::walker::Walk;

#[derive(Clone)]
pub(crate) struct Tally {
    pub runs: u64,
    /// For each point, and then each measure.
    cells: Vec<Cell>,
    /// For each check, the runs that ended with it pending, and never checked.
    pub open: Vec<[u64; 2]>,
    pub failed: u64,
    pub lost_vars: u64,
    pub stuck: u64,
    pub redrawn: u64,
}

#[derive(Clone, Copy)]
enum Cell {
    Chance { hits: u64, unknown: u64 },
    Mean { finite: Moments, unknown: u64, infinite: f64 },
}

/// A count, a mean, and the sums of the second and third powers of the deviations from it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moments {
    pub count: f64,
    pub mean: f64,
    pub squares: f64,
    pub cubes: f64,
}

impl Moments {
    /// The pairwise update, which loses no digits to a mean that is far from zero.
    #[inline]
    pub fn merge(&mut self, other: Moments) {
        if other.count == 0.0 {
            return;
        }
        let (a, b, gap) = (self.count, other.count, other.mean - self.mean);
        let share = gap / (a + b);
        self.cubes += other.cubes
            + a * b * (a - b) * gap * share * share
            + 3.0 * share * (a * other.squares - b * self.squares);
        self.squares += other.squares + a * b * gap * share;
        self.mean = if a == 0.0 { other.mean } else { self.mean + b * share };
        self.count = a + b;
    }
}

impl Cell {
    #[inline]
    fn add(&mut self, value: f64) {
        match self {
            Cell::Chance { unknown, .. } | Cell::Mean { unknown, .. } if value.is_nan() => {
                *unknown += 1
            }
            Cell::Chance { hits, .. } => *hits += u64::from(value != 0.0),
            Cell::Mean { infinite, .. } if value.is_infinite() => *infinite += value,
            Cell::Mean { finite, .. } => {
                finite.merge(Moments { count: 1.0, mean: value, ..Moments::default() })
            }
        }
    }

    fn merge(&mut self, other: Cell) {
        match (self, other) {
            (Cell::Chance { hits, unknown }, Cell::Chance { hits: more, unknown: others }) => {
                (*hits, *unknown) = (*hits + more, *unknown + others);
            }
            (
                Cell::Mean { finite, unknown, infinite },
                Cell::Mean { finite: more, unknown: others, infinite: beyond },
            ) => {
                finite.merge(more);
                (*unknown, *infinite) = (*unknown + others, *infinite + beyond);
            }
            _ => unreachable!("the tallies of one study are alike"),
        }
    }
}

impl Tally {
    pub fn new(study: &Study) -> Tally {
        let row = study.measures.iter().map(|(measure, _)| match measure.kind {
            Kind::Mean => Cell::Mean { finite: Moments::default(), unknown: 0, infinite: 0.0 },
            _ => Cell::Chance { hits: 0, unknown: 0 },
        });
        let cells = Vec::from_iter(row).repeat(study.points.len());
        let open = vec![[0; 2]; study.program.checks.len()];
        Tally { runs: 0, cells, open, failed: 0, lost_vars: 0, stuck: 0, redrawn: 0 }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Tally>() + size_of_val(&self.cells[..]) + size_of_val(&self.open[..])
    }

    pub fn add(&mut self, walk: &Walk) {
        self.cells.iter_mut().zip(&walk.values).for_each(|(cell, &value)| cell.add(value));
        for &(check, status) in &walk.open {
            let [pending, never_checked] = &mut self.open[check.0 as usize];
            *pending += u64::from(status == Status::Pending);
            *never_checked += u64::from(status == Status::NeverChecked);
        }
        self.runs += 1;
        self.failed += u64::from(walk.has_failed);
        self.lost_vars += u64::from(walk.has_lost_var);
        self.stuck += u64::from(walk.is_stuck);
        self.redrawn += walk.redrawn;
    }

    pub fn merge(&mut self, other: &Tally) {
        self.cells.iter_mut().zip(&other.cells).for_each(|(cell, &more)| cell.merge(more));
        let open = self.open.as_flattened_mut().iter_mut().zip(other.open.as_flattened());
        open.for_each(|(count, more)| *count += more);
        self.runs += other.runs;
        self.failed += other.failed;
        self.lost_vars += other.lost_vars;
        self.stuck += other.stuck;
        self.redrawn += other.redrawn;
    }

    /// Its interval misses with a probability of at most `risk`.
    pub fn estimate(&self, study: &Study, point: usize, measure: usize, risk: f64) -> Estimate {
        let time = study.points[point] as i64 * study.period;
        match self.cells[point * study.measures.len() + measure] {
            Cell::Chance { hits, unknown } => Estimate {
                time,
                value: hits as f64 / self.runs as f64,
                interval: Some(interval::of_chance(hits, unknown, self.runs, risk)),
                method: Method::Exact,
                hits: Some(hits),
                deviation: None,
                unknown,
                doubt: None,
            },
            Cell::Mean { finite, unknown, infinite } => {
                let (method, interval) = match study.measures[measure].1 {
                    _ if infinite != 0.0 => (Method::Infinite, None),
                    Source::Value(_, Some(domain)) => {
                        interval::of_bounded_mean(finite, domain, risk)
                    }
                    _ => interval::of_mean(finite, risk),
                };
                let mean = if finite.count > 0.0 { finite.mean } else { f64::NAN };
                let has_deviation = finite.count > 1.0 && infinite == 0.0;
                Estimate {
                    time,
                    value: if infinite == 0.0 { mean } else { infinite },
                    interval,
                    method,
                    hits: None,
                    deviation: has_deviation
                        .then(|| (finite.squares / (finite.count - 1.0)).sqrt()),
                    unknown,
                    doubt: None,
                }
            }
        }
    }
}

//! Shares out the budget: which jobs a round has, and when the cells are drawn.

use crate::adapt::CALLS_PER_REPLAY;
use crate::partition::{Cell, Evidence, Partition, error_bound, samples_for, tolerance};
use crate::probe::Class;
use crate::round::Assignment;
use crate::space::Bounds;
use crate::swarm::Swarm;
use crate::tester::Job;

const TESTERS: usize = 8;
/// The stimuli of a tester that scouts the variations of a recording.
const SCOUTS: u64 = 96;
/// The stimuli in a round of a frugal search, which has one tester.
const FORECASTS: u64 = 16;
const SPARE_AUDIT: u64 = 32;
/// Hunts have dried up when this share of the budget, and so many hunts, have brought nothing new.
const DRY_SPELL: f64 = 0.25;
const DRY_HUNTS: u64 = 5;
/// The share of the budget after which failures are outlined though hunts still find more.
const OUTLINES_FROM: f64 = 0.75;
/// The shares after which cells are drawn and audited: if hunts have dried up, and in any case.
const AUDITS_FROM: [f64; 2] = [0.5, 0.88];
/// After this share, early cells are drawn again with what their audits have shown.
const REDRAW_FROM: f64 = 0.65;

impl Swarm<'_> {
    pub fn plan(&mut self) -> Vec<Assignment> {
        let (mut left, mut orders) = (self.options.budget - self.tally.calls, Vec::new());
        if let Some(forecast) = &self.forecast {
            let search = || Assignment::new(Job::Forecast(forecast.clone()), FORECASTS);
            let order = self.replay(&orders).unwrap_or_else(search);
            let (seed, allowance) = (self.rng.u64(..), order.allowance.min(left));
            return vec![Assignment { seed, allowance, spare: left - allowance, ..order }];
        }
        let wanting = self
            .partition
            .as_ref()
            .map(|cells| cells.wanting(self.options.epsilon, self.evidence()));
        let mut wanting = wanting.unwrap_or_default().into_iter();
        // A first round of two shows soon whether the controller answers at all.
        let testers = if self.tally.answers == 0 { 2 } else { TESTERS };
        while orders.len() < testers && left > 0 {
            let next = self
                .replay(&orders)
                .or_else(|| self.findings.follow_up(&orders))
                .or_else(|| self.outline(&orders))
                .or_else(|| self.audit(wanting.next()?))
                .or_else(|| self.tighten(left, &orders));
            let mut order = match next {
                Some(order) => order,
                None if !orders.is_empty() && left <= self.reserve() => break,
                None if orders
                    .iter()
                    .any(|order| matches!(order.job, Job::Audit { .. } | Job::Outline(..))) =>
                {
                    break;
                }
                None if self.wants_scout(&orders) => {
                    Assignment::new(Job::Scout, SCOUTS.min(self.options.budget / 16 + 1))
                }
                None => match self.shepherd.assign(&mut self.rng, left) {
                    Some((tactic, hunt, allowance)) if hunt.steps as u64 <= left => {
                        let spare = left.checked_sub(self.reserve()).filter(|&spare| spare > 0);
                        let allowance = allowance.min(
                            spare.unwrap_or(left).max(hunt.steps as u64 + hunt.scouts.len() as u64),
                        );
                        Assignment {
                            tactic: Some(tactic),
                            ..Assignment::new(Job::Hunt(hunt), allowance)
                        }
                    }
                    _ => Assignment::new(Job::Scout, 32),
                },
            };
            (order.seed, order.allowance) = (self.rng.u64(..), order.allowance.min(left));
            left -= order.allowance;
            orders.push(order);
        }
        let spare = left / orders.len().max(1) as u64;
        orders.iter_mut().for_each(|order| order.spare = spare);
        orders
    }

    /// The saved stimuli, on up to a third of the budget.
    fn replay(&self, orders: &[Assignment]) -> Option<Assignment> {
        let probes = self
            .saved
            .filter(|_| orders.is_empty())?
            .probes
            .iter()
            .take((self.options.budget / CALLS_PER_REPLAY) as usize);
        let points: Vec<_> =
            probes.skip(self.tally.replayed).map(|probe| probe.1.clone()).collect();
        let count = points.len() as u64;
        (count > 0).then(|| Assignment::new(Job::Replay(points), count))
    }

    /// A controller that stops for an obstacle has a margin of zero wherever it does, and so gives
    /// a hunt no slope. So every other tester scouts.
    fn wants_scout(&self, orders: &[Assignment]) -> bool {
        let count = |is_it: fn(&Job) -> bool| orders.iter().filter(|it| is_it(&it.job)).count();
        self.space.is_recorded()
            && count(|job| matches!(job, Job::Scout)) <= count(|job| matches!(job, Job::Hunt(_)))
    }

    fn share(&self, calls: u64) -> f64 {
        calls as f64 / self.options.budget as f64
    }

    fn is_dry(&self) -> bool {
        let spell = self.tally.calls - self.tally.found_at;
        self.share(spell) >= DRY_SPELL && spell >= DRY_HUNTS * self.shepherd.stake()
    }

    /// An outline costs more than a hunt, so it waits while hunts still pay. It also comes one a
    /// round, since it may show other counterexamples to be of the same failure.
    fn outline(&mut self, orders: &[Assignment]) -> Option<Assignment> {
        let spent = self.share(self.tally.calls);
        let is_due = (self.is_dry() || spent >= OUTLINES_FROM) && spent < AUDITS_FROM[1];
        let is_first = !orders.iter().any(|order| matches!(order.job, Job::Outline(..)));
        let at = self.findings.unoutlined().filter(|_| is_due && is_first)?;
        self.findings.examples[at].is_outlined = true;
        Some(Assignment::new(
            Job::Outline(at, self.findings.examples[at].clone()),
            26 * self.space.inputs.len() as u64,
        ))
    }

    /// The last calls go to no hunt, since a cell that it split could not earn its bound again.
    fn reserve(&self) -> u64 {
        let calls = (3 * samples_for(self.options.epsilon)).min(self.options.budget / 8);
        if self.partition.is_some() { calls } else { 0 }
    }

    /// Spends the reserve that no cell needs on the loosest bound, one audit a round.
    fn tighten(&self, left: u64, orders: &[Assignment]) -> Option<Assignment> {
        let cells = self.partition.as_ref()?.cells.iter().enumerate();
        let doubt = |cell: &Cell| cell.bounds.volume() * error_bound(cell.clean);
        let (at, _) = cells
            .filter(|(_, cell)| !cell.is_mixed)
            .max_by(|a, b| doubt(a.1).total_cmp(&doubt(b.1)))?;
        let is_due = left <= self.reserve() && orders.is_empty();
        self.audit(at)
            .filter(|_| is_due)
            .map(|order| Assignment { allowance: SPARE_AUDIT, ..order })
    }

    fn audit(&self, at: usize) -> Option<Assignment> {
        let cell = &self.partition.as_ref()?.cells[at];
        let epsilon = self
            .shepherd
            .epsilon(error_bound(cell.clean), tolerance(cell.class, self.options.epsilon));
        let calls = samples_for(epsilon).saturating_sub(cell.clean).max(1);
        Some(Assignment::new(
            Job::Audit { cell: at, bounds: cell.bounds.clone(), class: cell.class },
            calls,
        ))
    }

    pub fn fit(&mut self) {
        if self.forecast.is_some() {
            return;
        }
        let spent = self.share(self.tally.calls);
        let is_due = match self.partition {
            None => {
                spent
                    >= AUDITS_FROM
                        [usize::from(!self.is_dry() || self.findings.unoutlined().is_some())]
            }
            Some(_) => {
                self.share(self.tally.drawn_at) < REDRAW_FROM - 0.05
                    && (REDRAW_FROM..OUTLINES_FROM).contains(&spent)
            }
        };
        if is_due {
            self.tally.drawn_at = self.tally.calls;
            self.partition = Some(self.draw());
        } else if let Some(partition) = &mut self.partition {
            let examples = &self.findings.examples;
            if partition.update(Evidence { space: self.space, samples: &self.samples, examples }) {
                let left = self.options.budget - self.tally.calls;
                partition.tidy(&self.samples, self.options.epsilon, left);
            }
        }
    }

    fn evidence(&self) -> Evidence<'_> {
        Evidence { space: self.space, samples: &self.samples, examples: &self.findings.examples }
    }

    /// Starts from the saved regions, unless all were tested again and fewer cells fit as well.
    pub fn draw(&self) -> Partition {
        let evidence = self.evidence();
        let whole = Cell::new(Bounds::whole(self.space.inputs.len()), Class::Efficient);
        let fresh =
            Partition::new(Vec::from_iter((!self.samples.is_empty()).then_some(whole)), evidence);
        let Some(saved) = self.saved.filter(|saved| !saved.inputs.is_empty()) else { return fresh };
        let cells = saved.inputs.iter().map(|(class, bounds)| Cell::new(bounds.clone(), *class));
        let adapted = Partition::new(cells.collect(), evidence);
        let is_retested = self.is_retested() && !self.samples.is_empty();
        if is_retested && fresh.cells.len() < adapted.cells.len() { fresh } else { adapted }
    }

    pub fn is_retested(&self) -> bool {
        self.saved.is_none_or(|saved| self.tally.replayed == saved.probes.len())
    }
}

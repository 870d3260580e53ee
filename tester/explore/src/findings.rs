//! The failures that were seen, from a first sighting to a confirmed counterexample.

use std::collections::VecDeque;

use wai_harness::Fault;

use crate::hunt::Goal;
use crate::map::Counterexample;
use crate::probe::Sample;
use crate::round::Assignment;
use crate::space::{Point, distance};
use crate::tester::Job;

const MAX_EXAMPLES: usize = 200;
const FAULTS_KEPT_OF_A_KIND: usize = 5;

#[derive(Default)]
pub(crate) struct Findings {
    pub examples: Vec<Counterexample>,
    pub faults: Vec<(Fault, Counterexample)>,
    /// Failures that no counterexample covered when they were seen, each with the tactic that did.
    leads: VecDeque<(Sample, Option<usize>)>,
    /// Sequences that have yet to be shrunk, each with its goal if that is the target.
    catches: VecDeque<(Vec<Sample>, Option<Goal>)>,
}

/// Each sequence comes with whether it gives the target.
fn end_alike((a, is_target): (&[Sample], bool), b: (&[Sample], bool)) -> bool {
    let [ours, theirs] = [a, b.0].map(|run| run.last().map(|last| &last.failed));
    is_target == b.1 && (is_target || ours == theirs)
}

impl Findings {
    pub fn covers(&self, sample: &Sample) -> bool {
        self.examples.iter().any(|example| example.covers(sample))
    }

    pub fn add_lead(&mut self, sample: Sample, tactic: Option<usize>) {
        self.leads.push_back((sample, tactic));
    }

    /// Reports a failure or a target as it was seen, with no call to confirm or outline it.
    pub fn add_sighting(&mut self, sample: &Sample, is_target: bool) {
        let is_new = is_target || sample.is_failure() && !self.covers(sample);
        if is_new && self.examples.len() < MAX_EXAMPLES {
            self.examples.push(Counterexample::new(vec![sample.clone()], is_target));
        }
    }

    pub fn wants_leads(&self) -> bool {
        self.leads.len() < MAX_EXAMPLES
    }

    pub fn add_fault(&mut self, fault: Fault, run: Vec<Sample>) {
        let alike = self.faults.iter().filter(|kept| kept.0.kind == fault.kind);
        if alike.count() < FAULTS_KEPT_OF_A_KIND {
            self.faults.push((fault, Counterexample::new(run, false)));
        }
    }

    /// Keeps the shortest sequence for each way of failing, and says whether this way is new.
    pub fn add_catch(&mut self, run: &[Sample], goal: Option<&Goal>) -> bool {
        let Some(last) = run.last() else { return false };
        let target = goal.filter(|goal| matches!(goal, Goal::Target(..)));
        let is_target = target.is_some();
        let kept = self.examples.iter().filter(|it| it.point().is_none());
        let kept = kept.map(|it| (&it.run, it.is_target));
        let kept = kept.chain(self.catches.iter().map(|(run, goal)| (run, goal.is_some())));
        let alike = kept.filter(|&(other, target)| end_alike((other, target), (run, is_target)));
        let shortest = alike.map(|(other, _)| other.len()).min();
        let is_wanted =
            shortest.is_none_or(|len| run.len() < len) && (is_target || !self.covers(last));
        if is_wanted {
            self.catches.push_back((run.to_vec(), target.cloned()));
        }
        is_wanted && shortest.is_none()
    }

    /// Keeps a sequence that a hunt for something else has met, if nothing has failed in that way.
    pub fn add_aside(&mut self, run: &[Sample]) {
        if !self.examples.iter().any(|it| end_alike((&it.run, it.is_target), (run, false))) {
            self.add_catch(run, None);
        }
    }

    /// The next catch to shrink or lead to place, given the round's `orders` so far.
    pub fn follow_up(&mut self, orders: &[Assignment]) -> Option<Assignment> {
        if let Some((run, goal)) = self.catches.pop_front() {
            let steps = run.len() as u64;
            return Some(Assignment::new(Job::Shrink(run, goal), steps * (steps + 14)));
        }
        let examples = &self.examples;
        self.leads.retain(|(lead, _)| {
            examples.len() < MAX_EXAMPLES && !examples.iter().any(|example| example.covers(lead))
        });
        // Two leads side by side in one round might be placed as two, and be one.
        let is_taken = |lead: &Sample| {
            orders.iter().any(|order| match &order.job {
                Job::Place(other, _) => {
                    other.failed == lead.failed && distance(&other.point, &lead.point) < 0.1
                }
                _ => false,
            })
        };
        let free = self.leads.iter().enumerate().filter(|(_, (lead, _))| !is_taken(lead));
        let at = free.rev().max_by_key(|(_, (lead, _))| lead.class)?.0;
        let (lead, tactic) = self.leads.remove(at)?;
        let alike = examples.iter().enumerate().filter(|(_, example)| example.is_like(&lead));
        let mut near: Vec<_> =
            alike.map(|(at, example)| (at, example.last().point.clone())).collect();
        near.sort_by(|a, b| distance(&a.1, &lead.point).total_cmp(&distance(&b.1, &lead.point)));
        // Among many inputs, those that do not matter make nearness a poor guide.
        near.truncate(1 + lead.point.len().min(15));
        Some(Assignment { tactic, ..Assignment::new(Job::Place(lead, near), 48) })
    }

    pub fn unoutlined(&self) -> Option<usize> {
        self.examples.iter().position(|example| example.point().is_some() && !example.is_outlined)
    }

    /// Drops the counterexamples that lie within the outline of an earlier one, and the sequences
    /// that have a shorter like.
    pub fn thin(&mut self) {
        let mut kept: Vec<Counterexample> = Vec::new();
        for example in self.examples.drain(..) {
            let is_twin = |other: &&mut Counterexample| {
                example.point().or(other.point()).is_none()
                    && end_alike((&other.run, other.is_target), (&example.run, example.is_target))
            };
            if let Some(twin) = kept.iter_mut().find(is_twin) {
                if example.steps() < twin.steps() {
                    *twin = example;
                }
            } else if example.is_outlined
                || example.point().is_none()
                || !kept.iter().any(|other| other.covers(example.last()))
            {
                kept.push(example);
            }
        }
        self.examples = kept;
    }

    /// Drops what rests on these stimuli, unless it failed again each time that it was sent.
    pub fn forget(&mut self, points: &[Point]) {
        let is_sound = |run: &[Sample]| run.first().is_none_or(|it| !points.contains(&it.point));
        self.leads.retain(|(lead, _)| !points.contains(&lead.point));
        self.catches.retain(|(run, _)| is_sound(run));
        self.examples
            .retain(|it| is_sound(&it.run) || it.replays > 0 && it.confirmed == it.replays);
    }

    /// What there were no calls left to shrink is still reported. The most telling comes first.
    pub fn conclude(&mut self, samples: &[Sample]) {
        for (run, goal) in self.catches.drain(..) {
            self.examples.push(Counterexample::new(run, goal.is_some()));
        }
        self.thin();
        for sample in samples.iter().filter(|it| it.is_failure()) {
            if !self.examples.iter().any(|example| example.is_like(sample)) {
                self.examples.push(Counterexample::new(vec![sample.clone()], false));
            }
        }
        self.examples
            .sort_by_key(|example| std::cmp::Reverse((example.is_target, example.class())));
    }
}

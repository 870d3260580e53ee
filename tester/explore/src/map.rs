//! What an exploration has found.

use std::sync::Arc;

use wai::Program;
use wai_harness::Fault;

use crate::Error;
use crate::change::Change;
use crate::cover::Slack;
use crate::partition::tolerance;
use crate::probe::{Class, Sample, has_action};
use crate::space::{Bounds, Space};
use crate::swarm::Ending;

#[derive(Clone, Debug)]
pub struct Region {
    pub class: Class,
    /// In the unit cube for inputs, and in the fields' own units for actions.
    pub bounds: Bounds,
    pub samples: usize,
    /// At most this share of it is of another class, with 95% confidence.
    pub error: Option<f64>,
    /// Whether `error` is within what was asked for.
    pub is_pure: bool,
}

/// Stimuli that, sent after a reset, end in a failure or in the target action.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// Never empty.
    pub(crate) run: Vec<Sample>,
    /// Encloses the failing stimuli that were found to be connected to it.
    pub(crate) hull: Bounds,
    pub(crate) is_outlined: bool,
    pub is_target: bool,
    /// How often it was sent again, and how often it then ended the same way.
    pub replays: u32,
    pub confirmed: u32,
}

impl Counterexample {
    pub(crate) fn new(run: Vec<Sample>, is_target: bool) -> Counterexample {
        let hull = Bounds::at(&run[run.len() - 1].point);
        Counterexample { run, hull, is_outlined: false, is_target, replays: 0, confirmed: 0 }
    }

    pub(crate) fn last(&self) -> &Sample {
        &self.run[self.run.len() - 1]
    }

    pub fn class(&self) -> Class {
        self.last().class
    }

    pub fn steps(&self) -> usize {
        self.run.len()
    }

    /// Where it lies on the map, if it is a failure of one stimulus.
    pub(crate) fn point(&self) -> Option<&[f64]> {
        (self.run.len() == 1 && !self.is_target).then(|| &self.last().point[..])
    }

    pub(crate) fn is_like(&self, sample: &Sample) -> bool {
        self.point().is_some()
            && sample.class == self.class()
            && sample.failed == self.last().failed
    }

    pub(crate) fn covers(&self, sample: &Sample) -> bool {
        self.is_like(sample) && self.hull.contains(&sample.point)
    }
}

pub struct Map {
    pub(crate) program: Arc<Program>,
    pub(crate) space: Space,
    pub(crate) period: i64,
    pub(crate) samples: Vec<Sample>,
    /// For each input region that has one, a sample of its class, and then for each one of another.
    pub(crate) witnesses: Vec<usize>,
    /// 1, or one more than that of the saved map that it started from.
    pub round: u64,
    pub epsilon: f64,
    pub calls: u64,
    pub ending: Ending,
    /// They tile the inputs. The worst class comes first, and within it the largest.
    pub inputs: Vec<Region>,
    pub actions: Vec<Region>,
    pub examples: Vec<Counterexample>,
    /// The first few of each kind, with the stimuli that led to them.
    pub faults: Vec<(Fault, Counterexample)>,
    pub fault_count: u64,
    pub changes: Vec<Change>,
    /// The share of the inputs where the two rounds' maps differ only in how they draw a border.
    pub redrawn: f64,
    /// The hard checks that no answer was ever judged by.
    pub never_checked: Vec<String>,
    /// Words for the first few names in answers that are no action.
    pub strays: Vec<String>,
    pub(crate) rules_text: String,
    /// Whether the saved map was judged by other rules, so that no change is the controller's.
    pub has_other_rules: bool,
    /// Whether every stimulus of the saved map, if there is one, was sent again.
    pub(crate) is_retested: bool,
    pub(crate) has_target: bool,
}

impl Map {
    /// Whether the controller did something unpermissible, was at fault or left a hard check unjudged.
    pub fn has_findings(&self) -> bool {
        let seen = self.samples.iter().map(|sample| sample.class);
        self.fault_count > 0
            || !self.never_checked.is_empty()
            || seen
                .chain(self.examples.iter().map(Counterexample::class))
                .any(|class| class == Class::Unpermissible)
    }

    /// Why finding nothing would say less than it seems to.
    pub fn doubts(&self) -> Vec<&'static str> {
        let doubts = [
            (self.ending == Ending::Interrupted, "interrupted, so the map is of the calls so far"),
            (
                self.ending == Ending::TooManyFaults,
                "stopped early, since the controller keeps failing to answer",
            ),
            (
                !self.has_judged(),
                "no action was judged: none was proposed for a stimulus within the assumptions",
            ),
            (
                self.has_target && !self.examples.iter().any(|example| example.is_target),
                "no stimulus was found that gives the target",
            ),
        ];
        doubts.into_iter().filter_map(|(holds, doubt)| holds.then_some(doubt)).collect()
    }

    /// All that the user should hear, the doubts included.
    pub fn warnings(&self) -> Vec<Error> {
        let other_rules = self.has_other_rules.then(|| {
            let message = "the rules differ from those of the saved map, so no change is reported";
            Error::new("other-rules", message)
        });
        let strays = self.strays.iter().map(|stray| {
            Error::new("stray-name", format!("in an answer, {stray}, so it is not judged"))
        });
        let doubts = self.doubts().into_iter().map(|doubt| Error::new("incomplete", doubt));
        other_rules.into_iter().chain(strays).chain(doubts).collect()
    }

    /// Whether any action was proposed for a stimulus within the assumptions.
    pub fn has_judged(&self) -> bool {
        self.samples.iter().any(|sample| has_action(&sample.answer))
    }

    /// What the regions speak of.
    pub fn scope(&self) -> &'static str {
        match self.space.is_recorded() {
            true => "stretches of these recordings, which do not change with the answers",
            false => "first answers after a reset, not the failures that need a sequence",
        }
    }

    /// A box around regions may be as wrong as an unpermissible one, up to ε of all inputs.
    pub(crate) fn slack(&self) -> Slack {
        let of_itself = tolerance(Class::Unpermissible, self.epsilon);
        Slack { of_itself, of_all_inputs: self.epsilon }
    }

    /// A sentence on [`Map::redrawn`], if there is any.
    pub fn redrawing(&self) -> Option<String> {
        (self.redrawn > 0.0).then(|| {
            let share = crate::percent(self.redrawn);
            format!(
                "the maps also differ in {share} of the inputs, where no stimulus shows a change"
            )
        })
    }

    /// The share of the inputs that lies in regions which pass the filter.
    pub fn share(&self, filter: impl Fn(&Region) -> bool) -> f64 {
        self.inputs
            .iter()
            .filter(|region| filter(region))
            .fold(0.0, |sum, region| sum + region.bounds.volume())
    }
}

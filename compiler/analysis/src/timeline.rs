//! Items that count the same steps share their past operators, on one *timeline*.

use rustc_hash::FxHashMap;
use wai_program::{Check, ExprId, Facts, IdSet, Item, Severity, Steps};
use wai_schema::EventId;

use crate::{Sensors, Sliced};

/// An index into [`crate::Analysis::timelines`]. The first is for items with no past operator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Timeline(pub usize);

/// All that two items must have in common to share a timeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pace {
    pub steps: Steps,
    pub slicing: Sliced,
    pub capacity: Option<u32>,
    /// See [`early_events`].
    pub early_events: Option<IdSet<EventId>>,
    /// The sensors whose unheard events would have been among the steps.
    pub missed_steps: Sensors,
}

#[derive(Debug, Default)]
pub struct TimelineFacts {
    /// The first of its items.
    pub owner: String,
    pub pace: Pace,
    pub roots: Vec<ExprId>,
}

#[derive(Debug)]
pub(crate) struct Timelines {
    pub all: Vec<TimelineFacts>,
    pub by_item: FxHashMap<String, Timeline>,
    by_pace: FxHashMap<Pace, Timeline>,
}

impl Timelines {
    pub fn new() -> Timelines {
        let none = TimelineFacts { owner: "gate".into(), ..TimelineFacts::default() };
        Timelines { all: vec![none], by_item: FxHashMap::default(), by_pace: FxHashMap::default() }
    }

    pub fn add(&mut self, item: &Item, pace: Pace, roots: &[ExprId]) {
        let timeline = *self.by_pace.entry(pace.clone()).or_insert_with(|| {
            self.all.push(TimelineFacts { owner: item.name.clone(), pace, roots: Vec::new() });
            Timeline(self.all.len() - 1)
        });
        self.all[timeline.0].roots.extend(roots);
        self.by_item.insert(item.name.clone(), timeline);
    }
}

/// A check that only reports sees the new values of `var`s at the steps of their writers. For such
/// a check, these are its other steps, at which it sees the old ones.
pub fn early_events<'f>(check: &'f Check, facts: &'f Facts) -> Option<&'f IdSet<EventId>> {
    if check.severity == Severity::Claim {
        // One that reads no action is about what each step leaves behind.
        return check.gates.is_empty().then_some(&check.gates);
    }
    let reports = check.gates.is_empty() || check.severity == Severity::Assumption;
    (reports && !check.item.steps.is_explicit && !facts.vars.is_empty()).then_some(&facts.names)
}

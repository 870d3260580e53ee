//! Passes that learn facts about a typed program. They change nothing and emit no code.

pub mod compare;
mod exprs;
mod groups;
mod items;
mod sharing;
mod silence;
mod slicing;
mod timeline;

use std::collections::BTreeMap;

use wai_program::{Check, ExprId, Exprs, Facts, Item, Program, RuleId, SlicingId};

pub use self::groups::rule_groups;
pub use self::items::deadline_triggers;
pub use self::sharing::with_all_sharing;
pub use self::silence::{Keys, Sensor, Sensors, Silence, VarDoubt, VarWriter};
use self::timeline::Timelines;
pub use self::timeline::{Pace, Timeline, TimelineFacts, early_events};

/// The `for each` that an item or a piece of state belongs to, if any.
pub type Sliced = Option<SlicingId>;

/// What the lowering needs to know of all items before it starts.
#[derive(Debug)]
pub struct Analysis<'p> {
    program: &'p Program,
    exprs: &'p Exprs,
    /// Every expression that is worked out for its own sake.
    pub roots: BTreeMap<Sliced, Vec<ExprId>>,
    pub check_facts: Vec<Facts>,
    pub rule_facts: Vec<Facts>,
    /// The items of each slicing, where rules are numbered on from the checks.
    sliced: Vec<Vec<usize>>,
    /// So that the order of the source cannot show.
    pub rules_by_name: Vec<RuleId>,
    /// For each rule, one rule that stands for its group.
    pub groups: Vec<usize>,
    pub silence: Silence<'p>,
    /// The sensors whose silence hides something that bears on an action.
    pub hiding: Sensors,
    timelines: Timelines,
}

impl<'p> Analysis<'p> {
    /// `asked` are further expressions that the host wants worked out.
    pub fn of(program: &'p Program, asked: Vec<ExprId>) -> Analysis<'p> {
        let silence = Silence::of(program);
        let mut rules_by_name: Vec<_> = (0..program.rules.len() as u32).map(RuleId).collect();
        rules_by_name.sort_by_key(|&rule| &program[rule].item.name);
        let mut analysis = Analysis {
            program,
            exprs: &program.exprs,
            roots: BTreeMap::new(),
            check_facts: Vec::new(),
            rule_facts: Vec::new(),
            sliced: vec![Vec::new(); program.slicings.len()],
            rules_by_name,
            groups: rule_groups(program),
            hiding: silence.bearing_on_actions(),
            silence,
            timelines: Timelines::new(),
        };
        for check in &program.checks {
            let roots = check.formula.roots().iter().copied().chain(check.implied).collect();
            let facts = analysis.add_item(&check.item, roots, Some(check));
            analysis.check_facts.push(facts);
        }
        for rule in &program.rules {
            let facts = analysis.add_item(&rule.item, rule.roots(), None);
            analysis.rule_facts.push(facts);
        }
        let shared = analysis.roots.entry(None).or_default();
        for fallback in program.behaviours.iter().filter_map(|it| it.fallback.as_ref()) {
            fallback.for_each_expr(&mut |expr| shared.push(expr));
        }
        shared.extend(program.queries.iter().flat_map(|query| query.roots()).chain(asked));
        analysis
    }

    fn add_item(&mut self, item: &Item, mut roots: Vec<ExprId>, check: Option<&Check>) -> Facts {
        if let Some(id) = item.slicing {
            self.sliced[id.0 as usize].push(self.check_facts.len() + self.rule_facts.len());
        }
        let (mut facts, judged) = (Facts::default(), roots.len());
        roots.iter().for_each(|&root| facts.absorb(self.exprs.facts(root)));
        roots.extend(item.watches.iter().map(|watch| watch.expr));
        if roots.iter().any(|&root| self.exprs.facts(root).has_past) {
            let pace = Pace {
                steps: item.steps.clone(),
                slicing: item.slicing,
                capacity: item.capacity,
                early_events: check.and_then(|check| early_events(check, &facts)).cloned(),
                missed_steps: match self.hiding.is_empty() {
                    true => Sensors::default(),
                    false => self.silence.missed_steps(item, &roots[..judged]),
                },
            };
            self.timelines.add(item, pace, &roots);
        }
        self.roots.entry(item.slicing).or_default().extend(roots);
        facts
    }

    pub fn timeline(&self, item: &Item) -> Timeline {
        self.timelines.by_item.get(&item.name).copied().unwrap_or_default()
    }

    pub fn timelines(&self) -> impl Iterator<Item = Timeline> + use<> {
        (0..self.timelines.all.len()).map(Timeline)
    }
}

impl std::ops::Index<Timeline> for Analysis<'_> {
    type Output = TimelineFacts;

    fn index(&self, timeline: Timeline) -> &TimelineFacts {
        &self.timelines.all[timeline.0]
    }
}

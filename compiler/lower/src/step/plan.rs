//! What the lowering needs to know of all items before it starts.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use wai_analysis::{Sensors, Silence, rule_groups};
use wai_program::{Check, ExprId, Facts, IdSet, Item, Program, RuleId, Severity, Steps};
use wai_schema::EventId;

use super::{Phase, Trigger};
use crate::Unit;
use crate::state::Home;
use crate::temporal::Timeline;

#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// Every expression that is worked out for its own sake.
    pub roots: BTreeMap<Unit, Vec<ExprId>>,
    pub check_facts: Vec<Facts>,
    pub rule_facts: Vec<Facts>,
    /// The items of each slicing, where rules are numbered on from the checks.
    pub sliced: Vec<Vec<usize>>,
    /// So that the order of the source cannot show.
    pub rules_by_name: Rc<[RuleId]>,
    /// For each rule, one rule that stands for its group.
    pub groups: Vec<usize>,
    /// The first is for items without past operators.
    pub timelines: Vec<TimelinePlan>,
    /// The sensors whose silence hides something that bears on an action.
    pub hiding: Sensors,
    timeline_of: FxHashMap<String, Timeline>,
}

/// Items that count the same steps, and so share their past operators.
#[derive(Debug)]
pub(crate) struct TimelinePlan {
    pub steps: Steps,
    pub home: Home,
    pub early_events: Option<IdSet<EventId>>,
    /// The sensors whose unheard events would have been among the steps.
    pub missed_steps: Sensors,
    pub roots: Vec<ExprId>,
}

/// The expressions of a check's formula.
pub(crate) fn formula_roots(check: &Check) -> Vec<ExprId> {
    check.formula.roots().to_vec()
}

/// For a check that sees new values of `var`s at the steps of their writers, the other steps.
pub(crate) fn early_events<'f>(check: &'f Check, facts: &'f Facts) -> Option<&'f IdSet<EventId>> {
    if check.severity == Severity::Claim {
        // One that reads no action is about what each step leaves behind.
        return check.gates.is_empty().then_some(&check.gates);
    }
    let reports = check.gates.is_empty() || check.severity == Severity::Assumption;
    (reports && !check.item.steps.is_explicit && !facts.vars.is_empty()).then_some(&facts.names)
}

pub(crate) fn phase(early_events: Option<&IdSet<EventId>>, trigger: &Trigger) -> Phase {
    match early_events {
        Some(events) if trigger.event().is_none_or(|event| !events.contains(&event)) => Phase::Late,
        _ => Phase::Early,
    }
}

impl Plan {
    pub fn of(program: &Program, silence: &Silence<'_>) -> Plan {
        let mut plan = Plan {
            groups: rule_groups(program),
            hiding: silence.bearing_on_actions(),
            ..Plan::default()
        };
        let home = Home::new("gate", None);
        plan.timelines.push(TimelinePlan {
            steps: Steps::default(),
            home,
            early_events: None,
            missed_steps: Sensors::default(),
            roots: Vec::new(),
        });
        plan.sliced = vec![Vec::new(); program.slicings.len()];
        let checks = program.checks.iter().map(|check| &check.item);
        for (at, item) in checks.chain(program.rules.iter().map(|rule| &rule.item)).enumerate() {
            item.slicing.into_iter().for_each(|id| plan.sliced[id.0 as usize].push(at));
        }
        let mut shared = FxHashMap::default();
        let mut add =
            |plan: &mut Plan, item: &Item, mut roots: Vec<ExprId>, check: Option<&Check>| {
                let mut facts = Facts::default();
                roots.iter().for_each(|&root| facts.absorb(program.exprs.facts(root)));
                let judged = roots.len();
                roots.extend(item.watches.iter().map(|watch| watch.expr));
                if roots.iter().any(|&root| program.exprs.facts(root).has_past) {
                    let early_events = check.and_then(|check| early_events(check, &facts)).cloned();
                    let missed_steps = match plan.hiding.is_empty() {
                        true => Sensors::default(),
                        false => silence.missed_steps(item, &roots[..judged]),
                    };
                    let steps = (item.steps.clone(), missed_steps.clone());
                    let key = (steps, item.slicing, early_events.clone(), item.capacity);
                    let timeline = *shared.entry(key).or_insert_with(|| {
                        let home =
                            Home { capacity: item.capacity, ..Home::new(&item.name, item.slicing) };
                        plan.timelines.push(TimelinePlan {
                            steps: item.steps.clone(),
                            home,
                            early_events,
                            missed_steps,
                            roots: Vec::new(),
                        });
                        Timeline(plan.timelines.len() - 1)
                    });
                    plan.timelines[timeline.0].roots.extend(&roots);
                    plan.timeline_of.insert(item.name.clone(), timeline);
                }
                plan.roots.entry(item.slicing).or_default().extend(roots);
                facts
            };
        for check in &program.checks {
            let roots = formula_roots(check).into_iter().chain(check.implied).collect();
            let facts = add(&mut plan, &check.item, roots, Some(check));
            plan.check_facts.push(facts);
        }
        for rule in &program.rules {
            let mut roots = Vec::new();
            rule.for_each_expr(|expr| roots.push(expr));
            let facts = add(&mut plan, &rule.item, roots, None);
            plan.rule_facts.push(facts);
        }
        for fallback in
            program.behaviours.iter().filter_map(|behaviour| behaviour.fallback.as_ref())
        {
            fallback.for_each_expr(&mut |expr| plan.roots.entry(None).or_default().push(expr));
        }
        for query in &program.queries {
            plan.roots.entry(None).or_default().extend(query.roots());
        }
        let mut rules: Vec<_> = (0..program.rules.len() as u32).map(RuleId).collect();
        rules.sort_by_key(|&rule| &program[rule].item.name);
        plan.rules_by_name = rules.into();
        plan
    }

    pub fn timeline(&self, item: &Item) -> Timeline {
        self.timeline_of.get(&item.name).copied().unwrap_or_default()
    }
}

impl std::ops::Index<Timeline> for Plan {
    type Output = TimelinePlan;

    fn index(&self, timeline: Timeline) -> &TimelinePlan {
        &self.timelines[timeline.0]
    }
}

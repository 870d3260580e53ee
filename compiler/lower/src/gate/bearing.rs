//! What bears on a standing action, and so when it is judged again.

use wai_analysis::{Sensors, Timeline};
use wai_ir::Value;
use wai_program::{CheckId, Effect, ExprId, Formula, IdSet, Item, Program, QueryId, RuleId};
use wai_schema::EventId;

use super::moment::Moments;
use crate::Lowering;
use crate::step::Change;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bearer {
    Check(CheckId),
    Rule(RuleId),
}

impl Bearer {
    pub fn item(self, program: &Program) -> &Item {
        match self {
            Bearer::Check(id) => &program[id].item,
            Bearer::Rule(id) => &program[id].item,
        }
    }

    /// The sensors whose silence hides something from it.
    pub fn sensors(self, cx: &Lowering<'_>) -> Sensors {
        match self {
            Bearer::Check(id) => cx.analysis.silence.of_check(&cx.program[id]),
            Bearer::Rule(id) => cx.analysis.silence.of_rule(&cx.program[id]),
        }
    }
}

/// A hard check, a rewriting rule or a `halt` that applies to an action while it stands.
#[derive(Debug)]
pub(crate) struct Bearing {
    pub bearer: Bearer,
    pub roots: Vec<ExprId>,
    /// What moves its automaton or its queries, whether or not a root names it.
    events: IdSet<EventId>,
    timeline: Timeline,
    pub queries: Vec<QueryId>,
    pub(super) moments: Option<Moments>,
}

impl Bearing {
    fn new(cx: &Lowering<'_>, bearer: Bearer, roots: Vec<ExprId>) -> Bearing {
        let timeline = cx.analysis.timeline(bearer.item(cx.program));
        let (events, queries) = Default::default();
        Bearing { bearer, roots, timeline, events, queries, moments: None }
    }

    /// The `halt`s that bear on every standing action alike.
    pub(super) fn common(cx: &Lowering<'_>) -> Vec<Bearing> {
        let rules = (0..).map(RuleId).zip(&cx.program.rules);
        let common = rules.filter(|(id, _)| is_common(cx, *id));
        common.map(|(id, rule)| Bearing::new(cx, Bearer::Rule(id), rule.roots())).collect()
    }

    /// What bears on the action beside the [`Bearing::common`] ones.
    pub(super) fn all_of(
        cx: &mut Lowering<'_>,
        action: EventId,
        checks: &[CheckId],
    ) -> Vec<Bearing> {
        let mut bearings: Vec<_> =
            checks.iter().map(|&id| Bearing::of_check(cx, id, action)).collect();
        for (id, rule) in (0..).map(RuleId).zip(&cx.program.rules) {
            let intervenes = |(_, effect): &(_, Effect)| {
                (*effect == Effect::Halt || effect.rewritten() == Some(action))
                    && !cx.analysis.recalls(rule, effect, action)
            };
            if (rule.rewrites(action) || !is_common(cx, id)) && rule.effects.iter().any(intervenes)
            {
                let mut bearing = Bearing::new(cx, Bearer::Rule(id), rule.roots());
                if rule.rewrites(action) {
                    bearing.moments = Moments::new(cx, &rule.item, &bearing.roots, action);
                }
                bearings.push(bearing);
            }
        }
        bearings
    }

    fn of_check(cx: &mut Lowering<'_>, id: CheckId, action: EventId) -> Bearing {
        let (program, mut bearing) = (cx.program, Bearing::new(cx, Bearer::Check(id), Vec::new()));
        match (program.lasting_formula(id), &program[id].formula) {
            (Some(formula), _) => {
                bearing.roots.push(formula);
                if program.has_moments(id, action) {
                    bearing.moments = Moments::new(cx, &program[id].item, &[formula], action);
                }
            }
            (None, Formula::Pattern(pattern)) => {
                let channels = pattern.events.iter().zip(&pattern.automaton.channels);
                let own = channels.filter(|it| *it.0 == action).flat_map(|it| it.1.letters());
                bearing.roots.extend(own.map(|letter| pattern.letters[letter]));
                bearing.events = pattern.events.iter().copied().collect();
            }
            (None, &Formula::Query(last)) => {
                for stage in program.routes(action, last).into_iter().flatten() {
                    bearing.roots.extend(program[stage.query].roots());
                    bearing.events.extend(&program[stage.query].events().into_iter().collect());
                    bearing.queries.push(stage.query);
                }
            }
            (None, Formula::Expr(_)) => {}
        }
        bearing
    }

    /// Whether the step may have changed what it says of the action.
    pub(super) fn is_touched(
        &self,
        cx: &mut Lowering<'_>,
        change: &Change<'_>,
        only_vars: bool,
    ) -> Value {
        let is_moved =
            if only_vars { Value::FALSE } else { change.trigger.is_arrival(cx, &self.events) };
        self.roots.iter().fold(is_moved, |so_far, &root| {
            let facts = cx.exprs.facts(root);
            let is_touched = match only_vars {
                true => change.vars.include(cx, &facts.vars),
                false => change.touches(cx, facts, self.timeline),
            };
            cx.b.or(so_far, is_touched)
        })
    }
}

fn is_common(cx: &Lowering<'_>, rule: RuleId) -> bool {
    let recalled = &cx.analysis.rule_facts[rule.0 as usize].recalls;
    cx.program[rule].effects.iter().any(|(_, effect)| *effect == Effect::Halt)
        && recalled.iter().all(|&event| !cx.program.schema[event].is_action)
}

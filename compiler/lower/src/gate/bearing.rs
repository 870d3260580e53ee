//! What bears on a standing action, and so when it is judged again.

use wai_program::{CheckId, Effect, ExprId, Formula, Item, Program, QueryId, RuleId};
use wai_schema::EventId;

use super::moment::Moments;
use crate::step::{Change, Trigger};
use crate::{Lowering, step};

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
}

/// A hard check, a rewriting rule or a `halt` that applies to an action while it stands.
#[derive(Debug)]
pub(crate) struct Bearing {
    pub bearer: Bearer,
    pub roots: Vec<ExprId>,
    /// What moves its automaton or its queries, whether or not a root names it.
    pub events: Vec<EventId>,
    pub queries: Vec<QueryId>,
    pub(super) moments: Option<Moments>,
}

impl Bearing {
    fn new(bearer: Bearer, roots: Vec<ExprId>) -> Bearing {
        Bearing { bearer, roots, events: Vec::new(), queries: Vec::new(), moments: None }
    }
}

impl Bearing {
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
            if rule.effects.iter().any(intervenes) {
                let mut bearing = Bearing::new(Bearer::Rule(id), Vec::new());
                rule.for_each_expr(|expr| bearing.roots.push(expr));
                if rule.rewrites(action) {
                    bearing.moments = Moments::new(cx, &rule.item, &bearing.roots, action);
                }
                bearings.push(bearing);
            }
        }
        bearings
    }

    fn of_check(cx: &mut Lowering<'_>, id: CheckId, action: EventId) -> Bearing {
        let (program, mut bearing) = (cx.program, Bearing::new(Bearer::Check(id), Vec::new()));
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
                bearing.events.clone_from(&pattern.events);
            }
            (None, &Formula::Query(last)) => {
                for stage in program.routes(action, last).into_iter().flatten() {
                    bearing.roots.extend(program[stage.query].roots());
                    bearing.events.extend(program[stage.query].events());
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
    ) -> bool {
        let timeline = cx.analysis.timeline(self.bearer.item(cx.program));
        let exprs = cx.exprs;
        let is_moved =
            matches!(change.trigger, Trigger::Event(it) if self.events.contains(&it.event));
        is_moved && !only_vars
            || self.roots.iter().map(|&root| exprs.facts(root)).any(|facts| match only_vars {
                true => facts.vars.iter().any(|var| change.vars.contains(var)),
                false => step::touches(cx, change, facts, timeline),
            })
    }
}

//! How much of a check goes on binding an action while it stands.

use crate::SlicingId;
use crate::past::Looks;
use rustc_hash::FxHashSet;
use wai_schema::EventId;

use crate::expr::{Expr, ExprId, Exprs, PathStep};
use crate::facts::IdSet;
use crate::item::{Check, CheckId, Effect, Formula, Program, Severity};
use crate::query::{Input, Pattern};
use crate::route::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lasting {
    Not,
    /// It may hold of a standing action that it would not let through as a proposal.
    Partly,
    Wholly,
}

impl Program {
    /// The formula that a check puts on an action for as long as it stands, if it is one.
    pub fn lasting_formula(&self, id: CheckId) -> Option<ExprId> {
        match self[id].formula {
            Formula::Expr(formula) if !self.exprs.facts(formula).has_future => Some(formula),
            _ => self[id].implied,
        }
    }

    /// The positions of the fields by which the items that gate or rewrite the action are sliced.
    /// With a fallback, it stands once for each value of them.
    pub fn key_fields(&self, action: EventId) -> IdSet<u32> {
        let checks = self.checks.iter().filter(|check| check.severity != Severity::Claim);
        let checks = checks.filter(|check| check.gates.contains(&action));
        let rules = self.rules.iter().filter(|rule| rule.rewrites(action));
        let items = checks.map(|check| &check.item).chain(rules.map(|rule| &rule.item));
        let bindings = items.filter_map(|item| item.slicing).flat_map(|id| &self[id].bindings);
        let fields = bindings.filter(|it| it.0 == action).flat_map(|it| it.1.iter().flatten());
        fields.filter_map(|&field| self.position_of(field)).collect()
    }

    /// For each of the [`Program::key_fields`], which key of the slicing it is. `None` unless all
    /// are keys of it, none is a bool, which a slice stores in another way than a record, and no
    /// rule rewrites one, for the action then stands under another key than it was proposed with.
    pub fn key_positions(&self, id: SlicingId, action: EventId) -> Option<Vec<usize>> {
        let binding = self.binding(id, action);
        let is_it = |field: ExprId, wanted: u32| {
            self.position_of(field) == Some(wanted)
                && self.exprs.ty(field) != crate::Ty::Bool
                && !self.sets_or_limits(action, wanted)
        };
        let find =
            |&wanted: &u32| binding.iter().position(|key| key.is_some_and(|it| is_it(it, wanted)));
        self.key_fields(action).iter().map(find).collect()
    }

    fn sets_or_limits(&self, action: EventId, position: u32) -> bool {
        self.rules.iter().flat_map(|rule| &rule.effects).any(|(_, effect)| match effect {
            Effect::SetField(event, path, _) | Effect::Limit { action: event, path, .. } => {
                *event == action && path.first() == Some(&PathStep::Member(position))
            }
            _ => false,
        })
    }

    fn position_of(&self, field: ExprId) -> Option<u32> {
        match &self.exprs[field] {
            Expr::Field(_, path) => match path[..] {
                [PathStep::Member(index)] => Some(index),
                _ => None,
            },
            _ => None,
        }
    }

    /// For a check that gates the action.
    pub fn lasting(&self, id: CheckId, action: EventId) -> Lasting {
        let (check, exprs) = (&self[id], &self.exprs);
        let lasts = match (self.lasting_formula(id), &check.formula) {
            _ if matches!(check.severity, Severity::Soft { .. }) => false,
            _ if self.behaviour(action).fallback.is_none() => false,
            (Some(formula), whole) => {
                let looks_ahead = whole.roots().iter().any(|&root| exprs.facts(root).has_future);
                if !looks_ahead && !exprs.facts(formula).recalls.contains(&action) {
                    return Lasting::Wholly;
                }
                exprs.has_lasting_part(formula, action)
            }
            (None, Formula::Expr(_)) => false,
            (None, Formula::Pattern(_)) => true,
            (None, &Formula::Query(query)) => {
                self.routes(action, query).iter().flatten().all(|&stage| !self.recalls(stage))
            }
        };
        if lasts { Lasting::Partly } else { Lasting::Not }
    }

    /// The standing actions that a claim is about between steps too. There are none if it is only
    /// about releases.
    pub fn in_force(&self, claim: &Check) -> Vec<EventId> {
        let Formula::Expr(formula) = claim.formula else { return Vec::new() };
        let facts = self.exprs.facts(formula);
        let stands = |&action: &EventId| {
            // A slice has the last release with its key, which is in force only if each key has one.
            let keys = claim.item.slicing.map_or(&[][..], |id| self.binding(id, action));
            let mut keys = keys.iter().flatten().map(|&field| self.position_of(field));
            self.behaviour(action).fallback.is_some()
                && !facts.recalls.contains(&action)
                && keys.all(|key| key.is_some_and(|key| self.key_fields(action).contains(&key)))
        };
        // An occurrence under a past operator is a recall. Any other makes it a claim about that step.
        let is_of_release = |it: &EventId| facts.occurs.contains(it) && !facts.recalls.contains(it);
        let lasts = !claim.item.steps.is_explicit
            && !facts.has_future
            && !claim.gates.iter().any(is_of_release);
        claim.gates.iter().filter(|action| lasts && stands(action)).copied().collect()
    }

    /// Whether the check also judges a standing action by what was true only at a step.
    pub fn has_moments(&self, id: CheckId, action: EventId) -> bool {
        let formula = self.lasting_formula(id);
        self[id].severity == Severity::Hard
            && matches!(self[id].formula, Formula::Expr(_))
            && self.lasting(id, action) > Lasting::Not
            && !self.momentary_atoms(formula.as_slice(), action)[0].is_empty()
    }

    /// Outside other past operators, each event's occurrence and each `prev` that does not recall
    /// the action; and then those other operators.
    pub fn momentary_atoms(&self, roots: &[ExprId], action: EventId) -> [Vec<ExprId>; 2] {
        let (mut pending, mut seen) = (roots.to_vec(), FxHashSet::default());
        let (mut atoms, mut others) = (Vec::new(), Vec::new());
        while let Some(expr) = pending.pop() {
            let facts = self.exprs.facts(expr);
            match &self.exprs[expr] {
                _ if facts.occurs.is_empty() && !facts.has_past || !seen.insert(expr) => {}
                &Expr::Occurs(event) if !self.schema[event].is_action => atoms.push(expr),
                node if node.looks(Looks::AtOneStep) && !facts.recalls.contains(&action) => {
                    atoms.push(expr)
                }
                Expr::Past(_) => others.push(expr),
                node => node.for_each_operand(|operand| pending.push(operand)),
            }
        }
        [atoms, others]
    }

    /// Whether the query's rows at the stage's event depend on earlier ones of that event.
    fn recalls(&self, Stage { query, event }: Stage) -> bool {
        let query = &self[query];
        let repeats = |node: &&Pattern| matches!(node, Pattern::Repeat { body, .. } if body.events().contains(&event));
        !query.aggregates.is_empty()
            || query.events().iter().filter(|&&other| other == event).count() > 1
            || matches!(&query.from, Input::Pattern(pattern) if pattern.nodes().iter().any(repeats))
            || query.roots().iter().any(|&root| self.exprs.facts(root).recalls.contains(&event))
    }
}

impl Exprs {
    pub fn is_logic(&self, expr: ExprId) -> bool {
        matches!(
            self[expr],
            Expr::Not(_) | Expr::And(_) | Expr::Or(_) | Expr::Implies(..) | Expr::If(..)
        )
    }

    /// Whether some atom does not compare the action with its own past.
    fn has_lasting_part(&self, formula: ExprId, action: EventId) -> bool {
        let (mut pending, mut seen) = (vec![formula], FxHashSet::default());
        while let Some(expr) = pending.pop() {
            if !self.facts(expr).recalls.contains(&action) {
                return true;
            } else if self.is_logic(expr) && seen.insert(expr) {
                self[expr].for_each_operand(|operand| pending.push(operand));
            }
        }
        false
    }
}

//! What can be told of an expression before any event has come.

use rustc_hash::FxHashSet;
use wai_program::{Constant, Expr, ExprId, Looks, Ty};
use wai_schema::EventId;

use crate::{Analysis, Timeline};

impl<'p> Analysis<'p> {
    pub fn is_always(&self, condition: ExprId) -> bool {
        self.exprs[condition] == Expr::Const(Constant::Bool(true))
    }

    /// The event, if `expr` is a reduction that depends on one record of it and on nothing else.
    pub fn reduced_event(&self, expr: ExprId) -> Option<EventId> {
        let Expr::Reduce { len, element, .. } = self.exprs[expr] else { return None };
        let facts = self.exprs.facts(expr);
        let stands_alone = facts.free_indices == 0
            && facts.vars.is_empty()
            && facts.occurs.is_empty()
            && facts.recalls.is_empty()
            && !(facts.moves_with_time || facts.has_past || facts.has_key);
        // Only then is it unknown whenever the record is stale.
        let is_over_field = matches!(self.exprs[len], Expr::Len(..))
            || element.is_some_and(|element| matches!(self.exprs[element], Expr::Field(..)));
        let is_over_bytes = facts.has_unpack && !self.exprs.facts(len).fields.is_empty();
        // The elements of a merged array go stale one by one.
        let is_merged = |event| self.program.schema[event].merged_array().is_some();
        match *facts.names {
            [event] if stands_alone && (is_over_field || is_over_bytes) && !is_merged(event) => {
                Some(event)
            }
            _ => None,
        }
    }

    /// After how long the event's fields are unknown. An action's fallback takes over instead.
    pub fn lifetime(&self, event: EventId) -> Option<i64> {
        let behaviour = self.program.behaviour(event);
        behaviour.stale.filter(|_| behaviour.fallback.is_none())
    }

    /// Nothing waits where every step is the one event that is read, and no earlier one is.
    pub fn may_wait(&self, timeline: Timeline, expr: ExprId) -> bool {
        let (steps, names) = (&self[timeline].pace.steps, &self.exprs.facts(expr).names);
        if steps.events.len() != 1
            || !steps.proposals.is_empty()
            || !steps.periods.is_empty()
            || *names != steps.events
        {
            return true;
        }
        let (mut pending, mut seen) = (vec![expr], FxHashSet::default());
        while let Some(expr) = pending.pop() {
            match &self.exprs[expr] {
                Expr::Previous(..) | Expr::Dt(_) => return true,
                node if node.looks(Looks::AtAllTimes) => return true,
                node if seen.insert(expr) => node.for_each_operand(|operand| pending.push(operand)),
                _ => {}
            }
        }
        false
    }

    /// The conditions that the timeline's formulas are made of, by logic, `prev` and `since`.
    pub fn atoms(&self, timeline: Timeline) -> Vec<ExprId> {
        let (mut pending, mut seen, mut atoms) =
            (self[timeline].roots.clone(), FxHashSet::default(), Vec::new());
        pending.retain(|&root| self.exprs.facts(root).has_past);
        while let Some(expr) = pending.pop() {
            let (node, facts) = (&self.exprs[expr], self.exprs.facts(expr));
            let is_logic =
                matches!(node, Expr::Not(_) | Expr::And(_) | Expr::Or(_) | Expr::Implies(..));
            match node {
                _ if !seen.insert(expr) => {}
                _ if is_logic || facts.has_past => {
                    node.for_each_operand(|operand| pending.push(operand))
                }
                _ if self.exprs.ty(expr) == Ty::Bool
                    && facts.free_indices == 0
                    && !facts.has_future =>
                {
                    atoms.push(expr)
                }
                _ => {}
            }
        }
        atoms
    }

    /// Whether it is a smallest condition that time alone can change. One that time reaches only
    /// through other conditions changes at their deadlines, and needs no search for its own.
    pub fn crosses(&self, expr: ExprId) -> bool {
        let is_condition =
            |expr| self.exprs.ty(expr) == Ty::Bool && self.exprs.facts(expr).free_indices == 0;
        let (mut pending, mut seen) = (vec![expr], FxHashSet::default());
        while let Some(part) = pending.pop().filter(|_| is_condition(expr)) {
            match &self.exprs[part] {
                _ if !self.exprs.facts(part).moves_with_time => {}
                Expr::Now | Expr::Age(_) => return true,
                node => node.for_each_operand(|operand| {
                    pending
                        .extend((!is_condition(operand) && seen.insert(operand)).then_some(operand))
                }),
            }
        }
        false
    }
}

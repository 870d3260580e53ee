//! Which items and events belong to each `for each`, and what its slices are asked.

use rustc_hash::{FxHashMap, FxHashSet};
use wai_program::{Effect, Expr, ExprId, Facts, Item, Looks, Rule, Severity, SlicingId};
use wai_schema::{EventId, Value};

use crate::{Analysis, Sliced, deadline_triggers};

impl<'p> Analysis<'p> {
    /// The slicing whose state holds the event's history, as `slicing` sees it.
    pub fn keeper(&self, event: EventId, slicing: Sliced) -> Sliced {
        slicing.filter(|&slicing| self.program.key_mask(slicing, event) != 0)
    }

    pub fn slicing_ids(&self) -> impl Iterator<Item = SlicingId> + use<> {
        (0..self.program.slicings.len() as u32).map(SlicingId)
    }

    pub fn items_of(&self, id: SlicingId) -> impl Iterator<Item = (&'p Item, &Facts)> {
        let program = self.program;
        self.sliced[id.0 as usize].iter().map(move |&at| {
            match at.checked_sub(program.checks.len()) {
                None => (&program.checks[at].item, &self.check_facts[at]),
                Some(at) => (&program.rules[at].item, &self.rule_facts[at]),
            }
        })
    }

    pub fn depends_on_slice(&self, expr: ExprId, slicing: Sliced) -> bool {
        let facts = self.exprs.facts(expr);
        facts.has_key
            || facts.vars.iter().any(|&var| self.program[var].slicing.is_some())
            || facts.names.iter().any(|&event| self.keeper(event, slicing).is_some())
    }

    /// The keys of each action that the slices gate, rewrite or halt, and none if they act unprompted.
    pub fn asked_with(&self, id: SlicingId) -> Vec<u32> {
        let program = self.program;
        let is_asked = |&action: &EventId| {
            let mut checks = program.checks.iter().filter(|it| it.item.slicing == Some(id));
            let rules = program.rules.iter().filter(|rule| rule.item.slicing == Some(id));
            let mut effects = rules.flat_map(|rule| &rule.effects).map(|pair| &pair.1);
            program.schema[action].is_action
                && (checks.any(|it| it.severity != Severity::Claim && it.gates.contains(&action))
                    || effects.any(|it| *it == Effect::Halt || it.rewritten() == Some(action)))
        };
        let actions =
            program.schema.ids().filter(is_asked).map(|action| self.program.key_mask(id, action));
        actions.chain(self.acts_unprompted(id).then_some(0)).collect()
    }

    pub fn asks_age(&self, item: &Item, action: EventId) -> bool {
        let (mut pending, mut seen) = (self.roots[&item.slicing].clone(), FxHashSet::default());
        while let Some(expr) = pending.pop() {
            match &self.exprs[expr] {
                Expr::Age(event) if *event == action => return true,
                node if seen.insert(expr) => node.for_each_operand(|operand| pending.push(operand)),
                _ => {}
            }
        }
        false
    }

    /// Whether one of its rules may write a shared `var`, emit or halt in a slice with no key.
    /// Other slicings are spared that slice, since later ones would inherit its ticks and deadlines.
    pub fn acts_unprompted(&self, id: SlicingId) -> bool {
        let mut known = FxHashMap::default();
        let mut rules = self.program.rules.iter().filter(|rule| rule.item.slicing == Some(id));
        rules.any(|rule| {
            self.is_judged_without_key(id, rule)
                && rule.effects.iter().any(|(condition, effect)| {
                    let is_outward = match *effect {
                        Effect::SetVar(var, _) => self.program[var].slicing.is_none(),
                        _ => matches!(effect, Effect::Emit(..) | Effect::Halt),
                    };
                    is_outward && !self.needs_key(id, *condition, &mut known)
                })
        })
    }

    fn is_judged_without_key(&self, id: SlicingId, rule: &Rule) -> bool {
        let (steps, exprs) = (&rule.item.steps, self.exprs);
        let has_deadline = |expr| {
            exprs.facts(expr).moves_with_time && !steps.is_explicit
                || exprs.contains(expr, |node| node.looks(Looks::AtAllTimes))
        };
        let mut events = steps.events.iter().chain(steps.proposals.iter());
        !steps.periods.is_empty()
            || events.any(|&event| self.program.key_mask(id, event) == 0)
            || deadline_triggers(exprs, rule).into_iter().any(has_deadline)
    }

    /// Whether the condition is false until an event with a key has come.
    fn needs_key(&self, id: SlicingId, expr: ExprId, known: &mut FxHashMap<ExprId, bool>) -> bool {
        if let Some(&known) = known.get(&expr) {
            return known;
        }
        // A `var`'s writers may read it.
        known.insert(expr, false);
        let mut needs_key = |expr: &ExprId| self.needs_key(id, *expr, known);
        let result = match &self.exprs[expr] {
            &Expr::Occurs(event) => self.program.key_mask(id, event) != 0,
            Expr::And(all) => all.iter().any(needs_key),
            Expr::Or(all) => all.iter().all(needs_key),
            Expr::Past(past) => needs_key(&past.cause()),
            &Expr::Var(var) => {
                let effects = self.program.rules.iter().flat_map(|rule| &rule.effects);
                let mut writers =
                    effects.filter(|it| matches!(it.1, Effect::SetVar(it, _) if it == var));
                self.program[var].slicing.is_some()
                    && self.program[var].initial == Value::Bool(false)
                    && writers.all(|(condition, _)| needs_key(condition))
            }
            _ => false,
        };
        known.insert(expr, result);
        result
    }
}

//! Rules that act outside their slices, and may do so before a key has come, as a watchdog does.

use rustc_hash::FxHashMap;
use wai_program::{Effect, Expr, ExprId, Rule, SlicingId};
use wai_schema::Value;

use crate::Lowering;

impl Lowering<'_> {
    /// Whether one of its rules may write a shared `var`, emit or halt in a slice with no key.
    /// Other units are spared that slice, since later ones would inherit its ticks and deadlines.
    pub(super) fn acts_unprompted(&self, id: SlicingId) -> bool {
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
                || exprs.contains(expr, |node| matches!(node, Expr::Held(..)))
        };
        let mut events = steps.events.iter().chain(steps.proposals.iter());
        !steps.periods.is_empty()
            || events.any(|&event| self.program.key_mask(id, event) == 0)
            || Self::deadline_triggers(exprs, rule).into_iter().any(has_deadline)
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
            Expr::Prev(operand) | Expr::Held(operand, _) | Expr::Since(_, _, operand) => {
                needs_key(operand)
            }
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

//! What each check and rule is, as far as lowering it depends on that.

use rustc_hash::FxHashSet;
use wai_program::{CheckId, Effect, ExprId, Exprs, Formula, Location, Rule, Severity};
use wai_schema::EventId;

use crate::Analysis;

impl<'p> Analysis<'p> {
    /// Where the first item that has the expression stands.
    pub fn location_of(&self, wanted: ExprId) -> Location {
        let program = self.program;
        let checks = program.checks.iter().map(|it| (&it.item, it.formula.roots().to_vec()));
        let rules = program.rules.iter().map(|it| (&it.item, it.roots()));
        let queries = program.queries.iter().map(|it| (&it.item, it.roots()));
        let items = checks.chain(rules).chain(queries).map(|(item, mut roots)| {
            roots.extend(item.watches.iter().map(|watch| watch.expr));
            (&item.location, roots)
        });
        let fallbacks = program.behaviours.iter().map(|behaviour| {
            let mut roots = Vec::new();
            behaviour.fallback.iter().for_each(|it| it.for_each_expr(&mut |root| roots.push(root)));
            (&behaviour.location, roots)
        });
        let mut seen = FxHashSet::default();
        for (location, mut pending) in items.chain(fallbacks) {
            while let Some(expr) = pending.pop() {
                if expr == wanted {
                    return location.clone();
                } else if seen.insert(expr) {
                    self.exprs[expr].for_each_operand(|operand| pending.push(operand));
                }
            }
        }
        Location::default()
    }

    pub fn looks_ahead(&self, check: CheckId) -> bool {
        self.check_facts[check.0 as usize].has_future
    }

    /// Whether the effect is left out because it, or one beside it, compares the action with its past.
    pub fn recalls(&self, rule: &Rule, effect: &Effect, action: EventId) -> bool {
        let own = rule.effects.iter().find(|(_, other)| std::ptr::eq(other, effect));
        let Some(&(condition, _)) = own else { return false };
        let is_recall = |expr| self.exprs.facts(expr).recalls.contains(&action);
        let mut recalls = is_recall(condition);
        for (_, beside) in rule.effects.iter().filter(|pair| pair.0 == condition) {
            beside.for_each_expr(|expr| recalls |= is_recall(expr));
        }
        recalls
    }

    pub fn is_hard(&self, id: CheckId) -> bool {
        !matches!(self.program[id].severity, Severity::Soft { .. })
    }

    pub fn action_ids(&self) -> Vec<EventId> {
        self.program.schema.ids().filter(|&event| self.program.schema[event].is_action).collect()
    }

    pub fn is_claim(&self, id: CheckId) -> bool {
        self.program[id].severity == Severity::Claim
    }

    /// Whether its truth between steps means what it does at a step.
    pub fn has_truth_at_rest(&self, id: CheckId) -> bool {
        let (check, facts) = (&self.program[id], &self.check_facts[id.0 as usize]);
        matches!(check.formula, Formula::Expr(_))
            && check.item.slicing.is_none()
            && facts.occurs.is_empty()
            && !facts.has_future
            && (facts.recalls.is_empty() || !facts.has_past)
    }

    pub fn is_read(&self, event: EventId) -> bool {
        let program = self.program;
        let mut items = (program.checks.iter().map(|check| &check.item))
            .chain(program.rules.iter().map(|rule| &rule.item))
            .chain(program.queries.iter().map(|query| &query.item));
        let mut roots = self.roots.values().flatten();
        items.any(|item| item.steps.events.contains(&event))
            || roots.any(|&root| self.exprs.facts(root).names.contains(&event))
    }

    pub fn check_ids(&self) -> impl Iterator<Item = CheckId> + use<> {
        (0..self.program.checks.len() as u32).map(CheckId)
    }

    /// Whether it says something only of a proposal or a standing action.
    pub fn is_left_to_its_action(&self, id: CheckId) -> bool {
        let (check, facts) = (&self.program[id], &self.check_facts[id.0 as usize]);
        let reads_fields = check.gates.iter().any(|action| facts.fields.contains(action));
        matches!(check.formula, Formula::Expr(_)) && (check.is_precondition || reads_fields)
    }

    pub fn has_halt(&self) -> bool {
        let mut effects = self.program.rules.iter().flat_map(|rule| &rule.effects);
        effects.any(|(_, effect)| *effect == Effect::Halt)
    }
}

/// The conditions, and the bools written to `var`s, whose change at a deadline fires a rule.
pub fn deadline_triggers(exprs: &Exprs, rule: &Rule) -> Vec<ExprId> {
    let triggers = rule.effects.iter().flat_map(|(condition, effect)| match *effect {
        Effect::SetVar(_, value) if exprs.ty(value) == wai_program::Ty::Bool => {
            vec![*condition, value]
        }
        Effect::SetVar(..) | Effect::Emit(..) | Effect::Halt | Effect::Resume => {
            vec![*condition]
        }
        Effect::SetField(..) | Effect::Scale(..) | Effect::Limit { .. } => Vec::new(),
    });
    triggers.collect()
}

//! Finds where code of its own for each event or action would make code grow with their square.
//!
//! The writers of one `var` are all judged at each event that one of them names, and all `halt`s
//! at each proposal. Where those are many, one function serves many events.

use std::cell::Cell;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use wai_program::{Effect, Expr, Formula, IdSet, Item, PathStep, Rule};
use wai_schema::EventId;

use crate::Analysis;

/// Code of its own is faster, so nothing is shared by fewer than this many, or for less code.
const MANY: usize = 12;

thread_local! {
    static ENOUGH: Cell<usize> = const { Cell::new(MANY) };
}

/// Shares all code that can be while `work` runs, so that tests reach it with small programs.
pub fn with_all_sharing<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(usize);
    impl Drop for Restore {
        fn drop(&mut self) {
            ENOUGH.set(self.0);
        }
    }
    let _restore = Restore(ENOUGH.replace(1));
    work()
}

impl Analysis<'_> {
    /// Sets of events that take their step in one function. Arrays are at hand only in an event's
    /// own code, and `needs_arrays` says that even a reduction over one needs more than its result.
    pub fn shared_steps(&self, needs_arrays: bool) -> Vec<IdSet<EventId>> {
        let (program, enough) = (self.program, ENOUGH.get());
        let mut common_items = vec![Vec::new(); program.schema.events.len()];
        for (index, item) in self.items().enumerate().filter(|it| it.1.steps.events.len() >= enough)
        {
            item.steps.events.iter().for_each(|it| common_items[it.0 as usize].push(index));
        }
        if common_items.iter().all(|items| items.len() < enough) {
            return Vec::new();
        }
        let needs_own_code = self.events_with_own_code(needs_arrays);
        let mut alike = BTreeMap::<&[usize], Vec<_>>::new();
        for (event, items) in program.schema.ids().zip(&common_items) {
            if items.len() >= enough && !needs_own_code.contains(&event) {
                alike.entry(if enough == 1 { &[0] } else { items }).or_default().push(event);
            }
        }
        // Each event brings its own items along, and those must not outweigh the common ones.
        let sets =
            alike.iter().flat_map(|(items, events)| events.chunks(MANY.max(2 * items.len())));
        sets.filter(|events| events.len() >= enough)
            .map(|it| it.iter().copied().collect())
            .collect()
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        let checks = self.program.checks.iter().map(|check| &check.item);
        checks.chain(self.program.rules.iter().map(|rule| &rule.item))
    }

    fn events_with_own_code(&self, needs_arrays: bool) -> FxHashSet<EventId> {
        let program = self.program;
        let is_special = |&event: &EventId| {
            let declared = &program.schema[event];
            declared.is_action || declared.is_emitted || declared.has_tail && needs_arrays
        };
        let mut events: FxHashSet<_> = program.schema.ids().filter(is_special).collect();
        events.extend(program.queries.iter().flat_map(|it| it.item.steps.events.iter()));
        for check in program.checks.iter().filter(|it| matches!(it.formula, Formula::Pattern(_))) {
            events.extend(check.item.steps.events.iter());
        }
        for id in self.slicing_ids() {
            events.extend(program[id].bindings.iter().map(|binding| binding.0));
            for (item, facts) in self.items_of(id) {
                events.extend(item.steps.events.iter().chain(facts.names.iter()));
            }
        }
        let mut pending: Vec<_> = self.roots.values().flatten().copied().collect();
        // The length that explains an empty reduction is only shown.
        let watches = self.items().flat_map(|item| &item.watches);
        let lengths = watches.filter(|it| it.empty_reduction(self.exprs).is_some());
        let mut seen: FxHashSet<_> = lengths.map(|watch| watch.expr).collect();
        while let Some(expr) = pending.pop() {
            if !seen.insert(expr) || self.reduced_event(expr).is_some() {
                continue;
            }
            let is_element = |step: &PathStep| matches!(step, PathStep::Element(_));
            match &self.exprs[expr] {
                Expr::Field(event, path) if path.iter().any(is_element) => events.extend([event]),
                Expr::Len(event, _) => events.extend([event]),
                _ => {}
            }
            self.exprs[expr].for_each_operand(|operand| pending.push(operand));
        }
        events
    }

    /// The actions for which one function judges all `halt`s and `resume`s.
    pub fn actions_sharing_halts(&self) -> IdSet<EventId> {
        let (program, enough) = (self.program, ENOUGH.get());
        let halts = |rule: &Rule| {
            rule.effects.iter().any(|it| matches!(it.1, Effect::Halt | Effect::Resume))
        };
        let rules: Vec<(&Item, _)> = (program.rules.iter().zip(&self.rule_facts))
            .filter_map(|(rule, facts)| halts(rule).then_some((&rule.item, facts)))
            .collect();
        let named: FxHashSet<_> = rules.iter().flat_map(|it| it.1.names.iter()).collect();
        let mut actions = self.action_ids();
        actions.retain(|action| {
            let declared = &program.schema[*action];
            !declared.is_emitted && (!declared.has_tail || !named.contains(action))
        });
        let is_worth_it = rules.len().min(actions.len()) >= enough;
        if !is_worth_it || rules.iter().any(|it| it.0.slicing.is_some()) {
            return IdSet::default();
        }
        actions.into_iter().collect()
    }
}

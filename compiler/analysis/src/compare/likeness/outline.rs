//! A program as its checks and all the rest, whatever its items are called and wherever they stand.

use std::collections::BTreeSet;

use wai_program::query::Query;
use wai_program::{Check, Effect, ExprId, Formula, Item, Program, Repair, Rule, Severity};
use wai_schema::EventId;

use crate::compare::Structure;
use crate::compare::fingerprint::{Fingerprints, hash};

pub(super) struct Outline<'p> {
    pub program: &'p Program,
    pub prints: Fingerprints<'p>,
    /// All that decides what goes out, but for checks that can only hold it back.
    pub machinery: u64,
    /// The print of each check.
    checks: Vec<u64>,
    sorted_checks: BTreeSet<u64>,
}

/// Whether it can hold an action back.
pub(super) fn is_demand(check: &Check) -> bool {
    !check.gates.is_empty() && !matches!(check.severity, Severity::Soft { .. })
}

/// Those that some item reads or has as a step.
pub(super) fn heard_events(program: &Program) -> BTreeSet<EventId> {
    let exprs = (0..program.exprs.len() as u32).map(|id| program.exprs.facts(ExprId(id)));
    let items = (program.checks.iter().map(|it| &it.item))
        .chain(program.rules.iter().map(|it| &it.item))
        .chain(program.queries.iter().map(|it| &it.item));
    let steps = items.flat_map(|item| item.steps.events.iter());
    exprs.flat_map(|facts| facts.names.iter()).chain(steps).copied().collect()
}

fn in_any_order(prints: impl IntoIterator<Item = u64>) -> u64 {
    let mut prints = Vec::from_iter(prints);
    prints.sort_unstable();
    hash(prints)
}

impl<'p> Outline<'p> {
    pub fn new(program: &'p Program) -> Outline<'p> {
        let (checks, sorted_checks) = Default::default();
        let prints = Fingerprints::new(program);
        let mut outline = Outline { program, prints, machinery: 0, checks, sorted_checks };
        outline.checks = program.checks.iter().map(|check| outline.check(check)).collect();
        outline.sorted_checks = outline.checks.iter().copied().collect();
        outline.machinery =
            hash((outline.outputs(), outline.rules(), outline.state(), program.entries_per_slice));
        outline
    }

    /// The checks that the other lacks.
    pub fn beyond(&self, other: &Outline<'_>) -> impl Iterator<Item = &'p Check> {
        self.printed_checks().filter(|it| !other.sorted_checks.contains(&it.1)).map(|it| it.0)
    }

    /// All of a check but its formula.
    pub fn frame(&self, check: &Check) -> u64 {
        let severity = std::mem::discriminant(&check.severity);
        hash((self.item(&check.item), severity, self.set(&check.gates), check.is_precondition))
    }

    fn printed_checks(&self) -> impl Iterator<Item = (&'p Check, u64)> {
        self.program.checks.iter().zip(self.checks.iter().copied())
    }

    fn set(&self, members: &[impl Structure]) -> u64 {
        in_any_order(members.iter().map(|member| self.prints.of(member)))
    }

    fn item(&self, Item { steps, slicing, capacity, .. }: &Item) -> u64 {
        let slicing = slicing.map(|id| {
            let (slicing, vars) = (&self.program[id], self.program.vars.iter());
            let vars = vars.filter(|var| var.slicing == Some(id)).map(|var| hash(&var.name));
            (self.prints.of(id), self.set(&slicing.bindings), slicing.capacity, in_any_order(vars))
        });
        let events = [&steps.events, &steps.proposals].map(|events| self.set(events));
        hash((events, &steps.periods, steps.is_explicit, slicing, capacity))
    }

    fn check(&self, check: &Check) -> u64 {
        let formula = match &check.formula {
            &Formula::Query(query) => self.query(&self.program[query]),
            formula => self.prints.of(formula),
        };
        hash((self.frame(check), formula, self.prints.of(check.implied)))
    }

    fn query(&self, query: &Query) -> u64 {
        hash((self.item(&query.item), self.prints.of(query)))
    }

    fn rule(&self, rule: &Rule) -> u64 {
        hash((self.item(&rule.item), rule.priority, self.prints.of(&rule.effects)))
    }

    fn outputs(&self) -> u64 {
        let (program, schema) = (self.program, &self.program.schema);
        let output = |id: EventId| {
            let behaviour = program.behaviour(id);
            let keys = behaviour.fallback.as_ref().map(|_| program.key_fields(id));
            // One more check may move the nearest point anywhere, but can only lower a share.
            let is_steered = behaviour.repair == Some(Repair::Nearest);
            let steering = self
                .printed_checks()
                .filter(|(check, _)| is_steered && is_demand(check) && check.gates.contains(&id));
            let fallback = self.prints.of((
                id,
                &behaviour.fallback,
                behaviour.repair.map(|it| it as u32),
                keys,
            ));
            hash((fallback, schema[id].is_action, Vec::from_iter(steering.map(|it| it.1))))
        };
        // Standing actions are judged again in the order of their declarations.
        let standing = schema.ids().filter(|&id| program.behaviour(id).fallback.is_some());
        let outputs = schema.ids().filter(|&id| schema[id].goes_out()).map(output);
        hash((in_any_order(outputs), self.prints.of(Vec::from_iter(standing))))
    }

    fn rules(&self) -> u64 {
        let (program, mut emits) = (self.program, Vec::new());
        for rule in &program.rules {
            for (_, effect) in &rule.effects {
                if let Effect::Emit(id, _) = *effect
                    && !program.schema[id].is_action
                {
                    emits.push((&program.schema[id].name, rule.priority, &rule.item.name, rule));
                }
            }
        }
        // Names count only where they say which of two events comes first.
        emits.sort_by_key(|emit| (emit.0, emit.1, emit.2));
        let order = Vec::from_iter(emits.into_iter().map(|emit| self.rule(emit.3)));
        hash((in_any_order(program.rules.iter().map(|rule| self.rule(rule))), order))
    }

    /// The `var`s, the queries whose rows go somewhere, and what shares its slices with a `var`.
    fn state(&self) -> u64 {
        let (program, schema) = (self.program, &self.program.schema);
        let vars = program.vars.iter();
        let vars = vars.map(|var| self.prints.of((&var.name, &var.scalar, &var.initial)));
        let capacities = schema.ids().filter_map(|id| Some((id, program.behaviour(id).capacity?)));

        let heard = heard_events(program);
        let queries = program.queries.iter().filter(|query| {
            query.rows.iter().any(|(event, _)| heard.contains(event) || schema[*event].goes_out())
        });

        let shared: BTreeSet<_> = program.vars.iter().filter_map(|var| var.slicing).collect();
        let sharers = self
            .printed_checks()
            .filter(|(check, _)| check.item.slicing.is_some_and(|id| shared.contains(&id)));
        hash([
            in_any_order(vars),
            self.set(&Vec::from_iter(capacities)),
            in_any_order(queries.map(|query| self.query(query))),
            in_any_order(sharers.map(|it| it.1)),
        ])
    }
}

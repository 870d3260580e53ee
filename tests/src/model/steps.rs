//! Which steps each item has, and which actions each check gates.

use std::collections::BTreeSet;

use super::{Expr, Item, Op, Program, Role, Verb};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    /// An event, or the release of an action.
    Event(usize),
    Proposal(usize),
    Tick(i64),
}

pub type Triggers = BTreeSet<Trigger>;

/// Each list has an entry for every item.
#[derive(Debug)]
pub struct Plan {
    /// The steps that it has without any `var` or group.
    pub own: Vec<Triggers>,
    pub steps: Vec<Triggers>,
    /// The first rule of its group.
    pub group: Vec<usize>,
    pub gates: Vec<BTreeSet<usize>>,
}

impl Plan {
    pub fn of(program: &Program) -> Plan {
        let items = &program.items;
        let own: Vec<_> = items.iter().map(|item| own_steps(program, item)).collect();
        let gates = items.iter().map(|item| gates(program, item)).collect();
        let mut plan = Plan { steps: own.clone(), own, group: (0..items.len()).collect(), gates };
        // No chain of groups or of `var`s is longer than the list of items.
        for _ in items {
            for (a, b) in (0..items.len()).flat_map(|a| (0..items.len()).map(move |b| (a, b))) {
                if share_a_place(&items[a], &items[b]) {
                    plan.group[a] = plan.group[a].min(plan.group[b]);
                }
            }
        }
        for _ in items {
            for (index, item) in items.iter().enumerate() {
                let is_source = |&other: &usize| {
                    plan.group[other] == plan.group[index]
                        || item.exprs().any(|expr| reads_from(expr, &items[other]))
                };
                if item.schedule.is_none() {
                    let sources = (0..items.len()).filter(is_source);
                    plan.steps[index] = sources.flat_map(|at| plan.steps[at].clone()).collect();
                }
            }
        }
        plan
    }

    /// The steps at which `expr` may change: of what it names, and of the writers of what it reads.
    pub fn changes(&self, program: &Program, expr: &Expr) -> Triggers {
        let writers = program.items.iter().zip(&self.steps);
        let writers = writers.filter(|(writer, _)| reads_from(expr, writer));
        writers.flat_map(|(_, steps)| steps.iter().copied()).chain(named(program, expr)).collect()
    }

    /// Whether every item has a step, and no emitted event can lead to itself.
    pub fn is_well_formed(&self, program: &Program) -> bool {
        let mut live: BTreeSet<usize> = (0..program.events.len()).collect();
        for _ in &program.events {
            let is_live = |step: &Trigger| match step {
                Trigger::Event(event) | Trigger::Proposal(event) => live.contains(event),
                Trigger::Tick(_) => false,
            };
            let rules = program.items.iter().zip(&self.steps);
            let rules = rules.filter(|(_, steps)| steps.iter().any(is_live));
            let verbs = rules.flat_map(|(rule, _)| &rule.effects).map(|effect| effect.verb);
            live = verbs
                .filter_map(|verb| if let Verb::Emit(event) = verb { Some(event) } else { None })
                .collect();
        }
        live.is_empty() && self.steps.iter().all(|steps| !steps.is_empty())
    }
}

fn reads_from(expr: &Expr, writer: &Item) -> bool {
    expr.has(&|op| matches!(op, Op::Var(var) if writer.does(|verb| verb == Verb::SetVar(var))))
}

fn share_a_place(a: &Item, b: &Item) -> bool {
    a.does(|verb| match verb {
        Verb::SetVar(_) => b.does(|other| other == verb),
        Verb::Halt | Verb::Resume => b.does(|other| matches!(other, Verb::Halt | Verb::Resume)),
        _ => false,
    })
}

fn named(program: &Program, expr: &Expr) -> Triggers {
    let trigger = |node: &Expr| match node.op {
        Op::Age(event) if program.events[event].is_action => Some(Trigger::Proposal(event)),
        Op::Age(event) => Some(Trigger::Event(event)),
        op => op.names().map(Trigger::Event),
    };
    expr.nodes().into_iter().filter_map(trigger).collect()
}

fn own_steps(program: &Program, item: &Item) -> Triggers {
    if let Some(schedule) = item.schedule {
        let is_read = |&action: &usize| item.has(|op| op.names() == Some(action));
        let gated = gates(program, item).into_iter().filter(is_read);
        return gated.map(Trigger::Event).chain([schedule]).collect();
    }
    let rewritten = item.effects.iter().filter_map(|effect| effect.verb.rewrites());
    let named = item.exprs().flat_map(|expr| named(program, expr));
    let all: Triggers = named.chain(rewritten.map(Trigger::Event)).collect();
    let is_also_read =
        |step| matches!(step, Trigger::Proposal(action) if all.contains(&Trigger::Event(action)));
    all.iter().copied().filter(|&step| !is_also_read(step)).collect()
}

fn gates(program: &Program, item: &Item) -> BTreeSet<usize> {
    let actions = (0..program.events.len()).filter(|&event| program.events[event].is_action);
    // The check that comes with a `last_known` gates its own action alone.
    let is_written = !item.name.ends_with(".fallback");
    let is_gated = |&action: &usize| {
        item.is_check()
            && (is_written && item.has(|op| op.names() == Some(action))
                || item.schedule == Some(Trigger::Event(action)))
    };
    let gated: BTreeSet<usize> = actions.clone().filter(is_gated).collect();
    if gated.is_empty() && item.role == Role::Assumption { actions.collect() } else { gated }
}

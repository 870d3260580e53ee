//! What the form of two programs shows of how their gates compare.
//!
//! While two gates have released the same, whatever is written alike in both has the same state.
//! So if they differ only in their checks, the first difference comes from those checks.

mod implication;
mod outline;
mod staleness;
mod timing;

use std::collections::BTreeSet;

use wai_program::{Check, Constant, Effect, Expr, Program};
use wai_schema::EventId;

use self::outline::{Outline, is_demand};
use super::fingerprint::Fingerprints;

/// Whether, where the gates first differ, it can only be that the new one holds an action back.
/// If that is so both ways round, they never differ. False if their form does not show it.
pub fn only_holds_back(old: &Program, new: &Program) -> bool {
    let (mut new, is_steady) = (with_var_names_of(old, new), timing::is_steady(old));
    if is_steady {
        staleness::undo_tightening(old, &mut new);
    }
    let (old, new) = (Outline::new(old), Outline::new(&new));
    if old.machinery != new.machinery {
        return false;
    }
    let is_covered = |check: &Check| match is_demand(check) {
        true => {
            (is_steady || !timing::has_own_clock(old.program, check))
                && new.beyond(&old).any(|tight| implication::implies((&new, tight), (&old, check)))
        }
        false => is_steady || !timing::lets_time_pass(old.program, check),
    };
    let mut added = new.beyond(&old).filter(|check| is_demand(check));
    old.beyond(&new).all(is_covered)
        && added
            .all(|check| check.gates.iter().all(|&action| is_safe_to_block(new.program, action)))
}

/// Whether two programs write the same fallback for an action, which each knows by its own id.
pub fn same_fallback(first: (&Program, EventId), second: (&Program, EventId)) -> bool {
    let [first, second] = [first, second].map(|(program, action)| {
        // How long an input lasts is no part of what the fallback says.
        let mut program = Program { tests: Vec::new(), ..program.clone() };
        program.behaviours.iter_mut().for_each(|behaviour| behaviour.stale = None);
        Fingerprints::new(&program).of(&program.behaviour(action).fallback)
    });
    first == second
}

/// Takes the `var`s that only one of them has, in order, to have been renamed.
fn with_var_names_of(old: &Program, new: &Program) -> Program {
    let [old_names, new_names] =
        [old, new].map(|program| BTreeSet::from_iter(program.vars.iter().map(|var| &var.name)));
    let mut renamed = Program { tests: Vec::new(), ..new.clone() };
    let fresh = renamed.vars.iter_mut().filter(|var| !old_names.contains(&var.name));
    let gone = old.vars.iter().filter(|var| !new_names.contains(&var.name));
    fresh.zip(gone).for_each(|(fresh, gone)| fresh.name.clone_from(&gone.name));
    renamed
}

fn is_safe_to_block(program: &Program, action: EventId) -> bool {
    let behaviour = program.behaviour(action);
    let mut is_at_rest = true;
    // Where one gate slows a standing action, the other may keep it for want of a fallback, or
    // because it is the fallback.
    if behaviour.repair.is_some() || program.rules.iter().any(|rule| rule.rewrites(action)) {
        behaviour.fallback.iter().for_each(|fallback| {
            fallback.for_each_expr(&mut |expr| {
                is_at_rest &= match program.exprs[expr] {
                    Expr::Const(Constant::Float(bits)) => f64::from_bits(bits) == 0.0,
                    Expr::Const(constant) => constant != Constant::Unknown,
                    _ => false,
                }
            })
        });
    }
    is_at_rest && !drives_output(program, action)
}

/// Whether the action's release may at once make something else go out, which a block would change.
fn drives_output(program: &Program, action: EventId) -> bool {
    let (mut pending, mut seen) = (vec![action], BTreeSet::new());
    while let Some(event) = pending.pop() {
        let rules = program.rules.iter().filter(|rule| rule.item.steps.events.contains(&event));
        let emitted = rules.flat_map(|rule| &rule.effects).filter_map(|(_, effect)| match effect {
            Effect::Emit(event, _) => Some(*event),
            _ => None,
        });
        let queries = program.queries.iter().filter(|it| it.item.steps.events.contains(&event));
        let rows = queries.flat_map(|query| &query.rows).map(|row| row.0);
        pending.extend(emitted.chain(rows).filter(|&event| seen.insert(event)));
    }
    let mut standing = program.schema.ids().filter(|&it| program.behaviour(it).fallback.is_some());
    seen.iter().any(|&event| program.schema[event].goes_out())
        || standing.any(|other| {
            other != action && seen.iter().chain([&action]).any(|&it| bears_on(program, it, other))
        })
}

/// Whether the event may tighten or revoke the standing action, or change its fallback.
fn bears_on(program: &Program, event: EventId, standing: EventId) -> bool {
    let names = |expr| program.exprs.facts(expr).names.contains(&event);
    let by_check = program.checks.iter().any(|check| {
        let roots = check.formula.roots();
        check.gates.contains(&standing)
            && (check.item.steps.events.contains(&event) || roots.iter().copied().any(names))
    });
    let by_rule = program.rules.iter().any(|rule| {
        let lasts = |it: &Effect| matches!(it, Effect::SetVar(..) | Effect::Halt | Effect::Resume);
        let mut is_concerned = rule.item.steps.events.contains(&event);
        rule.for_each_expr(|expr| is_concerned |= names(expr));
        is_concerned && (rule.rewrites(standing) || rule.effects.iter().any(|it| lasts(&it.1)))
    });
    let (fallback, mut by_fallback) = (&program.behaviour(standing).fallback, false);
    fallback.iter().for_each(|it| it.for_each_expr(&mut |expr| by_fallback |= names(expr)));
    by_check || by_rule || by_fallback
}

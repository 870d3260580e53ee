//! Where a shorter `stale` can only hold actions back.

use wai_program::{Effect, Expr, ExprId, Formula, Program, Repair, Severity};
use wai_schema::EventId;

use super::is_safe_to_block;
use super::outline::{heard_events, is_demand};
use crate::Silence;

/// Gives `new` the `stale` of `old` wherever its own is shorter to no other effect.
pub(super) fn undo_tightening(old: &Program, new: &mut Program) {
    for id in new.schema.ids() {
        let Some(twin) = old.schema.find(&new.schema[id].name) else { continue };
        let (was, behaviour) = (old.behaviour(twin).stale, new.behaviour(id));
        let is_shorter = behaviour.stale.is_some_and(|is| was.is_none_or(|was| is < was));
        let only_blocks = || match behaviour.fallback {
            Some(_) => is_safe_to_block(new, id),
            None => only_blocks_when_unknown(new, id),
        };
        if is_shorter && only_blocks() {
            new.behaviours[id.0 as usize].stale = was;
        }
    }
}

/// An unknown input leaves a result as it is or makes it unknown, unless `known` or `??` sees it.
/// A hard check or a rewriting then blocks, but a `var`, a `halt` or an `emit` may miss its cause.
fn only_blocks_when_unknown(program: &Program, event: EventId) -> bool {
    let (exprs, heard) = (&program.exprs, heard_events(program));
    let reads = |expr: ExprId| exprs.facts(expr).fields.contains(&event);
    let is_guarded = |expr| {
        exprs.contains(expr, |node| match *node {
            Expr::Known(operand) | Expr::OrElse(operand, _) => reads(operand),
            Expr::Previous(other, operand) => other != event && reads(operand),
            _ => false,
        })
    };
    let may_block = |action| {
        program.behaviour(action).repair != Some(Repair::Nearest)
            && is_safe_to_block(program, action)
    };
    let mut is_fine = !program.queries.iter().any(|query| {
        query.item.steps.events.contains(&event) || query.roots().into_iter().any(reads)
    });
    let is_kept = |id| matches!(exprs[ExprId(id)], Expr::AsOf(other, operand) if other != event && reads(operand));
    is_fine &= !(0..exprs.len() as u32).any(is_kept);
    // What the event feeds turns unknown along with it, and `??` may read that anywhere.
    let is_guard = |id| matches!(exprs[ExprId(id)], Expr::Known(_) | Expr::OrElse(..));
    is_fine &= !(0..exprs.len() as u32).any(is_guard)
        || !Silence::of(program).bearing_on_actions().iter().any(|sensor| sensor.event == event);
    for fallback in program.behaviours.iter().filter_map(|it| it.fallback.as_ref()) {
        fallback.for_each_expr(&mut |expr| is_fine &= !reads(expr));
    }
    for check in program.checks.iter().filter(|check| is_demand(check)) {
        is_fine &= !check.formula.roots().iter().any(|&root| reads(root))
            || matches!(check.formula, Formula::Expr(expr) if !is_guarded(expr) && !exprs.facts(expr).has_future)
                && (check.severity, check.item.slicing) == (Severity::Hard, None)
                && check.gates.iter().all(|&action| may_block(action));
    }
    for rule in &program.rules {
        let (mut is_reader, mut is_plain) = (false, rule.item.slicing.is_none());
        rule.for_each_expr(|expr| {
            is_reader |= reads(expr);
            is_plain &= !is_guarded(expr);
        });
        let is_harmless = |(_, effect): &(_, Effect)| match *effect {
            Effect::Emit(it, _) => !heard.contains(&it) && !program.schema[it].goes_out(),
            _ => is_plain && effect.rewritten().is_some_and(may_block),
        };
        is_fine &= !is_reader || rule.effects.iter().all(is_harmless);
    }
    is_fine
}

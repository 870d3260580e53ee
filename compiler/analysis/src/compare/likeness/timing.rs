//! A check's deadlines and slices also have standing actions judged again, which may show.

use wai_program::{Check, Effect, Expr, ExprId, Formula, Program, Trajectory};
use wai_schema::EventId;

use super::outline::is_demand;

/// Whether to judge a standing action once more, when nothing calls for it, changes nothing.
pub(super) fn is_steady(program: &Program) -> bool {
    let mut standing = program.schema.ids().filter(|&id| program.behaviour(id).fallback.is_some());
    standing.all(|action| stands_steadily(program, action))
}

fn stands_steadily(program: &Program, action: EventId) -> bool {
    let (exprs, behaviour) = (&program.exprs, program.behaviour(action));
    // What is left of a trajectory changes with no event.
    let mut is_steady = Trajectory::of(&program.schema[action]).is_none();
    let counts_steps =
        |expr| exprs.contains(expr, |node| matches!(node, Expr::Past(past) if past.counts_steps()));
    let drifts = |expr| exprs.facts(expr).moves_with_time;
    for check in program.checks.iter().filter(|it| is_demand(it) && it.gates.contains(&action)) {
        is_steady &= matches!(check.formula, Formula::Expr(expr)
            if !(exprs.facts(expr).has_future
                || counts_steps(expr)
                || behaviour.repair.is_some() && (drifts(expr) || exprs.facts(expr).recalls.contains(&action))));
    }
    for rule in &program.rules {
        let effects = || rule.effects.iter().map(|pair| &pair.1);
        if rule.rewrites(action) || effects().any(|effect| *effect == Effect::Halt) {
            rule.for_each_expr(|expr| {
                is_steady &= !counts_steps(expr) && !exprs.facts(expr).recalls.contains(&action)
            });
            effects().for_each(|effect| effect.for_each_expr(|expr| is_steady &= !drifts(expr)));
        }
    }
    // No deadline tells that a fallback has changed.
    behaviour.fallback.iter().for_each(|fallback| {
        fallback.for_each_expr(&mut |expr| {
            let is_guard = |node: &Expr| matches!(node, Expr::Known(_) | Expr::OrElse(..));
            is_steady &=
                !(drifts(expr) || goes_stale(program, expr) && exprs.contains(expr, is_guard));
        })
    });
    is_steady
}

fn goes_stale(program: &Program, expr: ExprId) -> bool {
    program.exprs.facts(expr).fields.iter().any(|&event| program.behaviour(event).stale.is_some())
}

/// Whether its constants may say when it is judged.
pub(super) fn has_own_clock(program: &Program, check: &Check) -> bool {
    let mut facts = check.formula.roots().iter().map(|&root| program.exprs.facts(root));
    facts.any(|facts| facts.moves_with_time || facts.has_past || facts.has_future)
}

/// Whether it gives the gate any step or deadline of its own.
pub(super) fn lets_time_pass(program: &Program, check: &Check) -> bool {
    has_own_clock(program, check)
        || check.item.slicing.is_some()
        || !check.item.steps.periods.is_empty()
        || matches!(check.formula, Formula::Query(_))
        || check.formula.roots().iter().any(|&root| goes_stale(program, root))
}

//! `explain(condition, "label", value)`: lets a library tell a finding why its answer is unknown.

use rustc_hash::FxHashSet;
use wai_program::{Constant, Expr, Watch};
use wai_syntax::{Code, ast};

use super::rule::watch_of;
use super::{Body, Checker, Res};
use crate::value::Val;

/// The most that one item's findings show.
const MAX_EXPLANATIONS: usize = 24;

/// Gives the condition. A finding that rests on it shows the value, if that is known.
pub(super) fn explain(cx: &mut Checker<'_>, arguments: &[ast::ExprId]) -> Res<Val> {
    let condition = cx.condition(arguments[0]);
    let label = cx.with(arguments[1], |checker, value| {
        let Val::Text(id) = value else { return checker.mismatch("a string", &value) };
        match checker.require_constant(id, "a label")? {
            Constant::Text(it) => {
                Ok(checker.db.arena().borrow().symbols.text(it).unwrap_or_default().into_owned())
            }
            _ => checker.fail(Code::BadValue, "this label is unknown"),
        }
    });
    // What the value reads is shown under the label, or not at all.
    let watches = cx.watches.len();
    let (condition, label) = (condition?, label?);
    let watch =
        cx.with(arguments[2], |checker, value| match watch_of(label, &value, Some(condition)) {
            Some(watch) => Ok(watch),
            None => checker.mismatch("a single value", &value),
        })?;
    cx.watches.truncate(watches);
    let is_shown = cx.facts(watch.expr).free_indices == 0 && !cx.facts(watch.expr).has_future;
    let mut arena = cx.db.arena().borrow_mut();
    let known = arena.explanations.entry(condition).or_default();
    if is_shown && !known.contains(&watch) {
        known.push(watch);
    }
    Ok(Val::Bool(condition))
}

/// Those of all conditions that an item rests on, also through `let`s.
pub(super) fn explanations(cx: &mut Checker<'_>, body: &Body) -> Res<Vec<Watch>> {
    if cx.db.arena().borrow().explanations.is_empty() {
        return Ok(Vec::new());
    }
    let mut pending: Vec<_> = body.watched_roots().into_iter().map(|root| (root, None)).collect();
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    while let Some((expr, kept_with)) = pending.pop().filter(|_| found.len() < MAX_EXPLANATIONS) {
        if !seen.insert((expr, kept_with)) {
            continue;
        }
        let own = cx.db.arena().borrow().explanations.get(&expr).cloned().unwrap_or_default();
        for mut watch in own {
            if let Some(event) = kept_with {
                watch.expr = cx.add(Expr::AsOf(event, watch.expr), cx.ty(watch.expr))?;
            }
            found.extend((!found.contains(&watch)).then_some(watch));
        }
        match cx.node(expr) {
            Expr::Previous(..) => {}
            Expr::AsOf(event, operand) => pending.push((operand, kept_with.or(Some(event)))),
            node => node.for_each_operand(|operand| pending.push((operand, kept_with))),
        }
    }
    Ok(found)
}

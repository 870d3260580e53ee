//! Lets a finding say that a value was unknown because its array was empty, or its scan blind.

use rustc_hash::FxHashSet;
use wai_program::{Comparison, Expr, ExprId, PathStep, Reduction, Ty, Watch};
use wai_schema::EventId;

use super::number::NO_UNIT;
use super::rule::watch_of;
use super::{Body, Checker, Output, Res};
use crate::types::Type;
use crate::value::{Num, Val};

/// The most arrays that are watched for one item.
const MAX_ARRAYS: usize = 4;

/// A value that is known only while enough beams of a scan are valid.
struct SightGuard {
    value: ExprId,
    sees: ExprId,
    /// The number of beams.
    len: ExprId,
}

/// For each array that the item reduces, its length while it gives no answer.
pub(super) fn empty_array_watches(cx: &mut Checker<'_>, body: &Body) -> Res<Vec<Watch>> {
    let (mut watches, (reductions, guards)) = (Vec::new(), unguarded_reductions(cx, body));
    for (reduction, len) in reductions {
        let is_empty = cx.compare_ints(Comparison::Equal, len, cx.int_literal(0))?;
        watches.extend(length_watch(cx, len, is_empty, reduction)?);
    }
    for of_scan in guards.chunk_by(|a, b| a.len == b.len).take(MAX_ARRAYS) {
        let sees = cx.add(Expr::And(of_scan.iter().map(|it| it.sees).collect()), Ty::Bool)?;
        let is_blind = cx.add(Expr::Not(sees), Ty::Bool)?;
        watches.extend(length_watch(cx, of_scan[0].len, is_blind, of_scan[0].value)?);
    }
    Ok(watches)
}

fn length_watch(
    cx: &mut Checker<'_>,
    len: ExprId,
    when: ExprId,
    explains: ExprId,
) -> Res<Option<Watch>> {
    let Expr::Len(event, path) = cx.node(len) else { return Ok(None) };
    let Some(array) = array_name(cx, event, &path) else { return Ok(None) };
    let length = Val::Num(Num::new(cx.only_if(when, len)?, true, NO_UNIT));
    Ok(watch_of(format!("len({array})"), &length, Some(explains)))
}

/// Recognises `only_if` of `std.lidar`, with a condition on a share of an array's elements.
fn sight_guard(cx: &Checker<'_>, value: ExprId) -> Option<SightGuard> {
    let Expr::Pick { index, options } = cx.node(value) else { return None };
    let (Expr::If(sees, ..), [_]) = (cx.node(index), &*options) else { return None };
    let (mut pending, mut seen) = (vec![sees], FxHashSet::default());
    while let Some(id) = pending.pop() {
        match cx.node(id) {
            _ if !cx.facts(id).has_reduction || !seen.insert(id) => {}
            Expr::Reduce { op: Reduction::Average, len, .. } => {
                let is_whole = cx.facts(sees).free_indices == 0;
                return is_whole.then_some(SightGuard { value, sees, len });
            }
            node => node.for_each_operand(|operand| pending.push(operand)),
        }
    }
    None
}

/// One reduction for each array, with the array's length. An item that tests that length, or
/// puts `??` or `known` round the reduction, has said what an empty array means. Then the
/// guards against a blind scanner, with those of one scan side by side.
fn unguarded_reductions(cx: &Checker<'_>, body: &Body) -> (Vec<(ExprId, ExprId)>, Vec<SightGuard>) {
    let mut pending = body.watched_roots();
    let exprs = &cx.db.arena().borrow().exprs;
    let (mut seen, mut settled, mut found) =
        (FxHashSet::default(), FxHashSet::default(), Vec::new());
    let mut guards = Vec::new();
    while let Some(id) = pending.pop() {
        match exprs[id] {
            _ if !seen.insert(id) => continue,
            Expr::Known(_) | Expr::Previous(..) => continue,
            Expr::OrElse(_, default) => {
                pending.push(default);
                continue;
            }
            Expr::Pick { .. } => guards.extend(sight_guard(cx, id)),
            Expr::Compare(_, left, right, _) => settled.extend([left, right]),
            Expr::Reduce { len, .. } if exprs.facts(len).free_indices == 0 => found.push((id, len)),
            _ => {}
        }
        if exprs.facts(id).has_reduction {
            exprs[id].for_each_operand(|operand| pending.push(operand));
        }
    }
    found.retain(|&(_, len)| matches!(exprs[len], Expr::Len(..)) && settled.insert(len));
    found.truncate(MAX_ARRAYS);
    guards.sort_by_key(|it| it.len);
    (found, guards)
}

/// Such as `people.list`, if its length is not fixed.
fn array_name(cx: &Checker<'_>, event: EventId, path: &[PathStep]) -> Option<String> {
    let (Output::Event { place, .. } | Output::Query { place, .. }) = cx.event_output(event) else {
        return None;
    };
    let (mut name, mut ty) = (cx.event_def(event).name.to_string(), &place.ty);
    for step in path {
        name += &match (ty, step) {
            (Type::Record(record), &PathStep::Member(at)) => {
                format!(".{}", record.fields.get_index(at as usize)?.0)
            }
            _ => "[...]".to_owned(),
        };
        ty = ty.at(std::slice::from_ref(step))?;
    }
    matches!(ty, Type::Array(_, None)).then_some(name)
}

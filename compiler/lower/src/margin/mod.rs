//! The signed margins of checks, which guide a search for violations.
//!
//! None of this state or code exists unless the host wants margins, and no verdict reads it.

mod future;
mod past;
pub(crate) mod trail;

use std::collections::BTreeMap;

use wai_analysis::Timeline;
use wai_emit::{Truth, Val};
use wai_ir::Value;
use wai_ir::report::Part;
use wai_program::{CheckId, ExprId, Formula};

use self::future::Hindsight;
use self::past::Recollection;
pub(crate) use self::trail::Note;
use crate::expr::{Env, Margins};
use crate::{Lowering, expr, report};

/// What is kept for margins alone.
#[derive(Default)]
pub(crate) struct Gauges {
    past: BTreeMap<(Timeline, ExprId), Recollection>,
    futures: BTreeMap<CheckId, Hindsight>,
}

/// As a part of the verdict on a proposal.
pub fn report_margins(cx: &mut Lowering<'_>, env: &mut Env, checks: &[CheckId], truths: &[Truth]) {
    let mut margins = Vec::new();
    for (&id, &truth) in checks.iter().zip(truths) {
        margins.push(Val::number(check_margin(cx, env, id, truth)));
    }
    if !margins.is_empty() {
        report::vals(cx, Part::Margins(checks.to_vec()), &margins);
    }
}

/// At a step that is no proposal, where a check that holds has no verdict to be a part of.
pub fn gauge_check(cx: &mut Lowering<'_>, env: &mut Env, id: CheckId, is_judged: Value) {
    if cx.has_margins() {
        let margin = raw_margin(cx, env, id);
        cx.when(is_judged, |cx| report::margin(cx, id, margin));
    }
}

/// Positive if the check's `truth` is that it holds, and negative otherwise.
pub fn check_margin(cx: &mut Lowering<'_>, env: &mut Env, id: CheckId, truth: Truth) -> Value {
    let margin = raw_margin(cx, env, id);
    expr::margin::on_the_side_of(cx, truth.yes, margin)
}

/// Its sign may differ from the verdict's, where something is unknown or was forgotten.
pub fn raw_margin(cx: &mut Lowering<'_>, env: &mut Env, id: CheckId) -> Value {
    let check = &cx.program[id];
    if let Some(slicing) = check.item.slicing.filter(|_| env.slicing.is_none()) {
        return cx.parts.slices.margin(cx, env, slicing, id);
    }
    env.timeline = cx.analysis.timeline(&check.item);
    match check.formula {
        _ if cx.analysis.looks_ahead(id) => cx.parts.gauges.future_margin(cx, env, id).0,
        Formula::Expr(formula) => env.signed_margin(cx, formula, &mut Margins::default()),
        Formula::Pattern(_) => cx.parts.automata.margin(cx, env, id),
        Formula::Query(query) => cx.parts.queries.margin(cx, env, query),
    }
}

impl Gauges {
    pub fn new(cx: &mut Lowering<'_>) -> Self {
        let mut gauges = Gauges::default();
        if cx.has_margins() {
            gauges.allocate_recollections(cx);
            gauges.allocate_hindsights(cx);
        }
        gauges
    }
}

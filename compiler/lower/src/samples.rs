//! Reports what checks read at each of their steps, whether or not they hold.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use wai_emit::Val;
use wai_ir::Binary;
use wai_ir::report::{Site, offset};
use wai_program::{CheckId, ExprId};
use wai_schema::EventId;

use crate::expr::Env;
use crate::step::Trigger;
use crate::{Lowering, report};

/// For each check, the signals to sample with it: the host's number for each, and its expression,
/// which has no free index and no future operator.
pub type Sampling = [Vec<(u32, ExprId)>];

/// For those of the checks that `is_due` picks and whose step this is.
pub fn sample_step<'p>(
    cx: &mut Lowering<'p>,
    env: &mut Env,
    trigger: &Trigger,
    is_due: impl Fn(&mut Lowering<'p>, CheckId) -> bool,
) {
    let mut by_steps = BTreeMap::<_, Vec<_>>::new();
    for id in cx.analysis.check_ids().take(cx.host.sampling.len()) {
        if !is_due(cx, id) {
            continue;
        }
        let steps = &cx.program[id].item.steps;
        let is_step = match trigger {
            Trigger::Event(arrival) => steps.events.contains(&arrival.event),
            Trigger::Proposal(proposal) => steps.proposals.contains(&proposal.event),
            Trigger::OneOf(_) | Trigger::Tick(_) | Trigger::Deadline(_) => true,
        };
        // Only at a tick is it left to the generated code to tell whose step it is.
        let periods = if trigger.event().is_none() { &steps.periods[..] } else { &[] };
        by_steps.entry(periods).or_default().extend(is_step.then_some(id));
    }
    for checks in by_steps.into_values() {
        let Some(&first) = checks.first() else { continue };
        let is_step = trigger.is_step(cx, &cx.program[first].item.steps);
        cx.when(is_step, |cx| sample(cx, env, &checks, None));
    }
}

pub fn sample_proposal(cx: &mut Lowering<'_>, env: &mut Env, action: EventId, checks: &[CheckId]) {
    if cx.host.sampling.is_empty() {
        return;
    }
    sample(cx, env, checks, Some(action));
    for slicing in cx.analysis.slicing_ids() {
        if checks.iter().any(|&id| cx.program[id].item.slicing == Some(slicing)) {
            cx.parts
                .slices
                .in_reached(cx, env, slicing, |cx, env| sample(cx, env, checks, Some(action)));
        }
    }
}

/// What reads an action is sampled only as it is proposed, since that is what was judged.
fn sample(cx: &mut Lowering<'_>, env: &mut Env, checks: &[CheckId], proposed: Option<EventId>) {
    let (program, slicing) = (cx.program, env.slicing);
    let (mut seen, mut signals, mut vals) = (FxHashSet::default(), Vec::new(), Vec::new());
    for &id in checks.iter().filter(|&&id| program[id].item.slicing == slicing) {
        env.timeline = cx.analysis.timeline(&program[id].item);
        for &(signal, expr) in &cx.host.sampling[id.0 as usize] {
            let reads = &program.exprs.facts(expr).reads;
            let is_due = proposed.is_some_and(|action| reads.contains(&action))
                || reads.iter().all(|&event| !program.schema[event].is_action);
            if is_due && seen.insert(signal) {
                signals.push(signal);
                vals.extend([env.eval(cx, expr), expiry(cx, env, expr)]);
            }
        }
    }
    if !signals.is_empty() {
        let bytes = offset::SAMPLES + offset::VALUE_BYTES * vals.len() as u32;
        let fields = report::val_fields(cx, offset::SAMPLES, &vals);
        report::verdict_with(cx, Site::Samples(signals), bytes, fields);
    }
}

/// The clock at which the first of the fresh sensors that `expr` reads will go stale. No step need
/// come then, so without this a plot would hold the value through an outage.
fn expiry(cx: &mut Lowering<'_>, env: &Env, expr: ExprId) -> Val {
    let (program, never) = (cx.program, cx.b.int(i64::MAX));
    let mut first = never;
    for &event in program.exprs.facts(expr).fields.iter().filter(|&&it| program.is_sensor(it)) {
        let Some(lifetime) = cx.analysis.lifetime(event) else { continue };
        let came = cx.parts.histories.last_seen(cx, env, event);
        let until = cx.b.with(Binary::Add, came.value, 2 * lifetime);
        let is_stale = cx.b.less(until, env.clock);
        let is_absent = cx.b.or(is_stale, came.waits);
        let until = cx.b.select(is_absent, never, until);
        first = cx.b.min(first, until);
    }
    Val::number(first)
}

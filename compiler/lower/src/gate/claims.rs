//! When a `prove` item is judged. One about a standing action waits until the gate has had its say,
//! so that no witness ends just before a revocation.

use std::collections::BTreeMap;

use wai_emit::Truth;
use wai_ir::{Binary, Value};
use wai_program::{CheckId, Expr};

use super::moment::Moments;
use crate::Lowering;
use crate::expr::Env;
use crate::gate::Actions;
use crate::step::{Trigger, checks};

/// For each claim about a standing action, what it reads that is true only at a step.
pub(super) fn moments(cx: &mut Lowering<'_>) -> BTreeMap<CheckId, Moments> {
    let (program, analysis) = (cx.program, cx.analysis);
    let each = analysis.check_ids().filter(|&id| analysis.is_claim(id)).filter_map(|id| {
        let (claim, action) = (&program[id], *program.in_force(&program[id]).first()?);
        Some((id, Moments::new(cx, &claim.item, claim.formula.roots(), action)?))
    });
    each.collect()
}

/// Whether a claim that reads an action is judged at this step of it.
pub fn is_claim_judged_at(cx: &mut Lowering<'_>, id: CheckId, trigger: &Trigger) -> Value {
    let (program, claim) = (cx.program, &cx.program[id]);
    let released = trigger.event().filter(|event| claim.gates.contains(event));
    match (&program.in_force(claim)[..], released) {
        ([], Some(_)) => Value::TRUE,
        ([], None) => {
            let [atoms, _] = program.momentary_atoms(claim.formula.roots(), claim.gates[0]);
            let each = atoms.into_iter().filter_map(|atom| match cx.exprs[atom] {
                Expr::Occurs(event) => Some(event),
                _ => None,
            });
            let events: wai_program::IdSet<_> = each.collect();
            trigger.is_arrival(cx, &events)
        }
        // A release at a deadline would see time bounds as they were before it.
        (&[only], Some(released)) if only == released => {
            let clock = cx.clock();
            let whole = cx.whole(clock);
            cx.b.equal(clock, whole)
        }
        _ => Value::FALSE,
    }
}

impl Actions {
    /// Once standing actions are settled, judges the claims that are about what is in force.
    pub(super) fn judge_claims(&self, cx: &mut Lowering<'_>) {
        let (program, analysis) = (cx.program, cx.analysis);
        for id in analysis.check_ids().filter(|&id| analysis.is_claim(id)) {
            let claim = &program[id];
            if !program.in_force(claim).is_empty() {
                let is_over = is_instant_over(cx);
                cx.when(is_over, |cx| judge(cx, id, |cx, env| checks::verdict(cx, env, id)));
            } else if claim.gates.is_empty()
                && !claim.item.steps.is_explicit
                && !analysis.check_facts[id.0 as usize].has_past
                && analysis.has_truth_at_rest(id)
            {
                judge(cx, id, |cx, env| checks::verdict(cx, env, id));
            }
        }
    }

    /// The same with what was true only at the steps that have just been taken.
    pub(super) fn judge_claims_at_moments(&self, cx: &mut Lowering<'_>) {
        for (&id, moments) in &self.claim_moments {
            judge(cx, id, |cx, env| {
                env.timeline = cx.analysis.timeline(&cx.program[id].item);
                moments.recall(cx, env, Truth::TRUE, |cx, env| checks::verdict(cx, env, id))
            });
        }
    }
}

/// False while a deadline of the present instant has yet to fire.
fn is_instant_over(cx: &mut Lowering<'_>) -> Value {
    let clock = cx.clock();
    let next = cx.b.with(Binary::Add, clock, 1);
    cx.timers_in(None).into_iter().fold(Value::TRUE, |is_over, timer| {
        let key = cx.get(timer);
        let is_next = cx.b.equal(key, next);
        cx.b.and_not(is_over, is_next)
    })
}

/// Reports the claim wherever it does not hold between steps.
fn judge<'p>(
    cx: &mut Lowering<'p>,
    id: CheckId,
    truth: impl FnOnce(&mut Lowering<'p>, &mut Env) -> Truth,
) {
    let report = |cx: &mut Lowering<'p>, env: &mut Env| {
        let truth = truth(cx, env);
        let mut fails = cx.b.not(truth.yes);
        // Nothing is in force until it has gone out.
        for action in cx.program.in_force(&cx.program[id]) {
            let has_gone_out = cx.parts.histories.presence(cx, env, action, 0).flag;
            fails = cx.b.and(fails, has_gone_out);
        }
        cx.rarely(fails, |cx| checks::report_check(cx, env, id, truth.no));
    };
    let mut env = Env::at_rest(cx, None);
    match cx.program[id].item.slicing {
        Some(slicing) => cx.parts.slices.in_reached(cx, &env, slicing, report),
        None => report(cx, &mut env),
    }
}

//! `repair slower`: the largest share of an action for which every hard check holds.
//!
//! The checks are only ever asked whether they hold, so their class does not matter. The result is
//! a candidate, which the gate judges like any other.

use rustc_hash::FxHashSet;
use wai_emit::Val;
use wai_ir::{Binary, Unary, Value};
use wai_program::{CheckId, Expr, Formula, Repair, Trajectory};
use wai_schema::EventId;

use super::judge::Judgement;
use super::rewrite::{self, Rewrites};
use super::trajectory;
use crate::expr::{Arrival, Env};
use crate::record::{Record, leaf, walk};
use crate::{Lowering, silence};

/// A share is a count of thousandths, so that what goes out is a number that a test can state.
const WHOLE: i64 = 1000;
/// The search comes down in steps of this size, since a check need not hold at every lower share.
const STRIDE: i64 = 50;

/// The factor `times / over`. A product that is exact stays so when it is divided last.
#[derive(Clone, Copy)]
pub(super) struct Ratio {
    pub times: Value,
    pub over: Value,
}

impl Ratio {
    fn of_share(cx: &mut Lowering<'_>, share: Value) -> Ratio {
        Ratio { times: cx.b.unary(Unary::IntToFloat, share), over: cx.b.float(WHOLE as f64) }
    }

    pub fn inverse(self) -> Ratio {
        Ratio { times: self.over, over: self.times }
    }

    pub fn apply(self, cx: &mut Lowering<'_>, value: Value) -> Value {
        let product = cx.b.multiply(value, self.times);
        cx.b.divide(product, self.over)
    }

    pub fn slows(self, cx: &mut Lowering<'_>) -> Value {
        cx.b.less(self.times, self.over)
    }
}

/// The record, slowed if `is_needed` and it breaks one of `checks` that a share above 0 meets.
pub(super) fn repair(
    cx: &mut Lowering<'_>,
    env: &Env,
    action: EventId,
    (checks, rewrites): (&[CheckId], &Rewrites<'_>),
    record: Record,
    is_needed: Value,
) -> Record {
    if cx.program.behaviour(action).repair != Some(Repair::Slower) {
        return record;
    }
    // What is unknown or outside its domain is a fault of the controller, and no excess of speed.
    let is_valid = walk::validity(cx, action, &record).0;
    let (is_needed, zero) = (cx.b.and(is_needed, is_valid), cx.b.int(0));
    let best = cx.b.local(zero);
    cx.when(is_needed, |cx| {
        let mut env = env.afresh(None);
        env.arrival = Some(Arrival::new(action, record.clone(), Value::TRUE));
        silence::mind_silence(cx, &mut env);
        reduce_context(cx, &mut env, action, checks);
        let share = largest_share(cx, |cx, share| {
            let ratio = Ratio::of_share(cx, share);
            let trial = slowed(cx, action, &record, ratio);
            env.arrival = Some(Arrival::new(action, trial.clone(), Value::TRUE));
            let is_permitted = Judgement::new(cx, &mut env, checks.to_vec()).is_permitted;
            let is_allowed = rewrites.allows(cx, action, &trial);
            cx.b.and(is_permitted, is_allowed)
        });
        cx.b.write(best, share);
    });
    let (best, whole) = (cx.b.read(best), cx.b.int(WHOLE));
    let is_found = cx.b.less(zero, best);
    let share = cx.b.select(is_found, best, whole);
    let ratio = Ratio::of_share(cx, share);
    slowed(cx, action, &record, ratio)
}

/// Tries the whole, then each stride down until one holds, and then halves the gap above that.
/// It gives 0 if none did. Where fewer shares hold it never gives more, which `wai diff` relies on.
fn largest_share<'p>(
    cx: &mut Lowering<'p>,
    holds: impl FnOnce(&mut Lowering<'p>, Value) -> Value,
) -> Value {
    let [passed, failed, next] = [0, WHOLE + 1, WHOLE].map(|first| {
        let first = cx.b.int(first);
        cx.b.local(first)
    });
    cx.repeat(|cx| {
        let share = cx.b.read(next);
        let holds = holds(cx, share);
        let (low, high) = (cx.b.read(passed), cx.b.read(failed));
        let (low, high) = (cx.b.select(holds, share, low), cx.b.select(holds, high, share));
        cx.b.write(passed, low);
        cx.b.write(failed, high);
        let gap = cx.b.subtract(high, low);
        let is_done = cx.b.with(Binary::LessEqual, gap, 1);
        cx.stop_if(is_done);
        let (is_near, stride) = (cx.b.with(Binary::LessEqual, gap, STRIDE), cx.b.int(STRIDE));
        let half = cx.b.with(Binary::ShiftRight, gap, 1);
        let step = cx.b.select(is_near, half, stride);
        let share = cx.b.subtract(high, step);
        cx.b.write(next, share);
    });
    cx.b.read(passed)
}

/// Works out, ahead of the search, the reductions that no share can change.
fn reduce_context(cx: &mut Lowering<'_>, env: &mut Env, action: EventId, checks: &[CheckId]) {
    let (program, mut seen) = (cx.program, FxHashSet::default());
    let plain = checks.iter().map(|&id| &program[id]).filter(|it| it.item.slicing.is_none());
    let formulas = plain.filter(|check| matches!(check.formula, Formula::Expr(_)));
    let mut pending: Vec<_> = formulas.flat_map(|check| check.formula.roots()).copied().collect();
    while let Some(expr) = pending.pop() {
        let facts = cx.exprs.facts(expr);
        let is_temporal = facts.has_past || facts.has_future;
        match &cx.exprs[expr] {
            _ if !facts.has_reduction || !seen.insert(expr) => {}
            _ if facts.free_indices == 0 && !is_temporal && !facts.names.contains(&action) => {
                env.eval(cx, expr);
            }
            Expr::Previous(..) => {}
            node => node.for_each_operand(|operand| pending.push(operand)),
        }
    }
}

/// A copy with each rate multiplied by the ratio, or a trajectory retimed, if the ratio is below 1.
fn slowed(cx: &mut Lowering<'_>, action: EventId, record: &Record, ratio: Ratio) -> Record {
    if let Some(parts) = Trajectory::of(&cx.program.schema[action]) {
        return trajectory::retimed(cx, action, parts, record, ratio);
    }
    let (slows, mut records) = (ratio.slows(cx), [rewrite::editable(cx, action, record)]);
    walk::walk(cx, action, &mut records, &mut |cx, spot| {
        if spot.scalar.is_rate() {
            let rate = spot.vals[0];
            let scaled = Val::number(ratio.apply(cx, rate.value));
            // The clamp changes nothing, but shows a prover that no share speeds anything up.
            let scaled = leaf::narrow(cx, spot.scalar, scaled);
            let scaled = rewrite::no_faster(cx, scaled, rate);
            spot.replacement = Some(cx.choose(slows, scaled, rate));
        }
        Value::TRUE
    });
    let [record] = records;
    record
}

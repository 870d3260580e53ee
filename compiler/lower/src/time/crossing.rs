//! When a condition on `age` or `now` next changes its truth.
//!
//! The time is found by bisection on the condition itself, so it is exact whatever the rounding.

use wai_analysis::Timeline;
use wai_emit::FOREVER;
use wai_ir::{Binary, Value};
use wai_program::{Comparison, Constant, Expr, ExprId};
use wai_schema::MAX_TIME;

use crate::Lowering;
use crate::expr::Env;

/// How far ahead to look, in half nanoseconds: the longest duration that a file can state.
const HORIZON: i64 = 2 * (MAX_TIME / 16) + 2;

/// The key of the deadline, or `FOREVER`.
pub(super) fn next_crossing<'p>(
    cx: &mut Lowering<'p>,
    rest: &mut Env,
    timeline: Timeline,
    condition: ExprId,
) -> Value {
    if let Some(key) = age_limit(cx, rest, condition) {
        return key;
    }
    let slicing = rest.slicing;
    let truth_at = |cx: &mut Lowering<'p>, clock: Value| {
        let mut env = Env::at(clock, slicing);
        env.timeline = timeline;
        env.eval(cx, condition)
    };
    // A change at this very instant still has its deadline pass to come.
    let before = cx.b.with(Binary::Subtract, rest.clock, 1);
    let from = cx.b.with(Binary::Or, before, 1);
    let (start, to, forever) =
        (truth_at(cx, from), cx.b.with(Binary::Add, from, HORIZON), cx.b.int(FOREVER));
    let (end, key) = (truth_at(cx, to), cx.b.local(forever));
    let stays = cx.are_same(start, end);
    let changes = cx.b.not(stays);
    cx.when(changes, |cx| {
        let (low, high) = (cx.b.local(from), cx.b.local(to));
        cx.repeat(|cx| {
            let [same_at, differs_at] = [low, high].map(|end| cx.b.read(end));
            let width = cx.b.subtract(differs_at, same_at);
            let half = cx.b.with(Binary::ShiftRight, width, 1);
            let (is_found, middle) = (cx.b.with(Binary::Equal, half, 0), cx.b.add(same_at, half));
            cx.stop_if(is_found);
            let truth = truth_at(cx, middle);
            let is_same = cx.are_same(start, truth);
            let ends =
                [cx.b.select(is_same, middle, same_at), cx.b.select(is_same, differs_at, middle)];
            [low, high].into_iter().zip(ends).for_each(|(end, value)| cx.b.write(end, value));
        });
        let found = cx.b.read(high);
        let found = cx.b.with(Binary::Or, found, 1);
        cx.b.write(key, found);
    });
    cx.b.read(key)
}

/// For `age(e)` against a constant, the search is done here instead.
pub(super) fn age_limit(cx: &mut Lowering<'_>, rest: &Env, condition: ExprId) -> Option<Value> {
    let Expr::Compare(op, a, b, _) = cx.exprs[condition] else { return None };
    let (event, limit, flips_at_limit) = match (&cx.exprs[a], &cx.exprs[b]) {
        (&Expr::Age(event), &Expr::Const(Constant::Float(limit))) => {
            (event, limit, matches!(op, Comparison::Less | Comparison::GreaterEqual))
        }
        (&Expr::Const(Constant::Float(limit)), &Expr::Age(event)) => {
            (event, limit, matches!(op, Comparison::Greater | Comparison::LessEqual))
        }
        _ => return None,
    };
    let has_flipped = |halves: i64| {
        let (age, limit) = (halves as f64 / 2e9, f64::from_bits(limit));
        age > limit || flips_at_limit && age == limit
    };
    let (mut low, mut high) = (0, HORIZON);
    if has_flipped(low) || !has_flipped(high) {
        return Some(cx.b.int(FOREVER));
    }
    while high - low > 1 {
        let middle = low.midpoint(high);
        if has_flipped(middle) { high = middle } else { low = middle }
    }
    let since = cx.parts.histories.last_seen_or_start(cx, rest, event).value;
    let key = cx.b.with(Binary::Add, since, high | 1);
    Some(cx.earliest_after(rest.clock, [key]))
}

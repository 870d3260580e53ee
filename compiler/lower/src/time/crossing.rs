//! When a condition on `age` or `now` next changes its truth.
//!
//! The time is found by bisection on the condition itself, so it is exact whatever the rounding.

use wai_ir::{Binary, Value};
use wai_program::{Comparison, Constant, Expr, ExprId};
use wai_schema::MAX_TIME;

use super::FOREVER;
use crate::Lowering;
use crate::expr::Env;
use crate::temporal::Timeline;

/// How far ahead to look, in half nanoseconds: the longest duration that a file can state.
const HORIZON: i64 = 2 * (MAX_TIME / 16) + 2;

impl Lowering<'_> {
    /// The key of the deadline, or `FOREVER`.
    pub(super) fn next_crossing(
        &mut self,
        rest: &mut Env,
        timeline: Timeline,
        condition: ExprId,
    ) -> Value {
        if let Some(key) = self.age_limit(rest, condition) {
            return key;
        }
        let unit = rest.unit;
        let truth_at = |this: &mut Self, clock: Value| {
            let mut env = Env::at(clock, unit);
            env.timeline = timeline;
            this.eval(&mut env, condition)
        };
        // A change at this very instant still has its deadline pass to come.
        let before = self.b.with(Binary::Subtract, rest.clock, 1);
        let from = self.b.with(Binary::Or, before, 1);
        let (start, to, forever) =
            (truth_at(self, from), self.b.with(Binary::Add, from, HORIZON), self.b.int(FOREVER));
        let (end, key) = (truth_at(self, to), self.b.local(forever));
        let stays = self.are_same(start, end);
        let changes = self.b.not(stays);
        self.when(changes, |this| {
            let (low, high) = (this.b.local(from), this.b.local(to));
            this.repeat(|this| {
                let [same_at, differs_at] = [low, high].map(|end| this.b.read(end));
                let width = this.b.subtract(differs_at, same_at);
                let half = this.b.with(Binary::ShiftRight, width, 1);
                let (is_found, middle) =
                    (this.b.with(Binary::Equal, half, 0), this.b.add(same_at, half));
                this.stop_if(is_found);
                let truth = truth_at(this, middle);
                let is_same = this.are_same(start, truth);
                let ends = [
                    this.b.select(is_same, middle, same_at),
                    this.b.select(is_same, differs_at, middle),
                ];
                [low, high].into_iter().zip(ends).for_each(|(end, value)| this.b.write(end, value));
            });
            let found = this.b.read(high);
            let found = this.b.with(Binary::Or, found, 1);
            this.b.write(key, found);
        });
        self.b.read(key)
    }

    /// For `age(e)` against a constant, the search is done here instead.
    pub(super) fn age_limit(&mut self, rest: &Env, condition: ExprId) -> Option<Value> {
        let Expr::Compare(op, a, b, _) = self.exprs[condition] else { return None };
        let (event, limit, flips_at_limit) = match (&self.exprs[a], &self.exprs[b]) {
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
            return Some(self.b.int(FOREVER));
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            if has_flipped(middle) { high = middle } else { low = middle }
        }
        let since = self.last_seen_or_start(rest, event).value;
        let key = self.b.with(Binary::Add, since, high | 1);
        Some(self.earliest_after(rest.clock, [key]))
    }
}

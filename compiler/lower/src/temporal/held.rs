//! `held`, which watches its operand between steps too.

use wai_ir::{Binary, CellId, Value};
use wai_program::{Expr, ExprId};
use wai_schema::MAX_TIME;

use super::{Memory, Timeline};
use crate::Lowering;
use crate::expr::{Env, Truth};
use crate::step::{Change, Trigger};

/// Later than any clock, with room to add a duration.
pub(super) const NOT_HELD: i64 = 2 * MAX_TIME + 2;

/// A `held` that a step may affect, and its operand at that step.
pub(crate) struct Hold {
    timeline: Timeline,
    operand: ExprId,
    starts: [CellId; 2],
    is_spoiled: Option<CellId>,
    /// A time bound such as `[2 s:2 s]` holds for one instant, which a deadline looks back at.
    seen: Vec<Truth>,
}

impl Lowering<'_> {
    pub(super) fn held(
        &mut self,
        env: &Env,
        starts: [CellId; 2],
        operand: Truth,
        duration: i64,
    ) -> Truth {
        let [yes, may] = self.maturities(starts, duration).map(|at| {
            let is_mature = self.b.less_equal(at, env.clock);
            self.b.or(is_mature, self.b.bool(duration == 0))
        });
        let is_too_young = self.b.not(may);
        self.both(operand, Truth::new(yes, is_too_young))
    }

    pub(super) fn maturities(&mut self, starts: [CellId; 2], duration: i64) -> [Value; 2] {
        starts.map(|start| {
            let start = self.get(start);
            self.b.with(Binary::Add, start, 2 * duration)
        })
    }

    pub fn holds(&mut self, env: &mut Env, change: &Change<'_>) -> Vec<Hold> {
        let mut holds = Vec::new();
        for ((timeline, expr), monitor) in self.monitors.all.clone() {
            let (Memory::Held(starts), Expr::Held(operand, _)) =
                (&monitor.memory, &self.exprs[expr])
            else {
                continue;
            };
            if self.plan[timeline].home.unit == env.unit
                && self.touches(change, self.exprs.facts(expr), timeline)
            {
                env.timeline = timeline;
                let mut seen = vec![self.truth(env, *operand)];
                let facts = self.exprs.facts(*operand);
                if matches!(change.trigger, Trigger::Deadline(_))
                    && (facts.has_past || facts.moves_with_time)
                {
                    let mut instant = Env::at(self.whole(env.clock), env.unit);
                    instant.timeline = timeline;
                    seen.push(self.truth(&mut instant, *operand));
                }
                let is_spoiled = monitor.is_spoiled;
                holds.push(Hold { timeline, operand: *operand, starts: *starts, is_spoiled, seen });
            }
        }
        holds
    }

    /// After the step has been committed, starts, keeps or ends each run of truth.
    pub fn restart_holds(&mut self, rest: &mut Env, holds: Vec<Hold>) {
        for Hold { timeline, operand, starts, is_spoiled, seen } in holds {
            rest.timeline = timeline;
            let (at_rest, now, never) =
                (self.truth(rest, operand), self.whole(rest.clock), self.b.int(NOT_HELD));
            for truth in seen.iter().chain([&at_rest]) {
                let spoils = self.is_spoiled(truth.val());
                is_spoiled.into_iter().for_each(|cell| self.raise(cell, spoils));
            }
            let at_step = seen.into_iter().fold(Truth::TRUE, |all, truth| self.both(all, truth));
            let lanes = [(at_step.yes, at_rest.yes), (self.may(at_step), self.may(at_rest))];
            for (cell, (is_unbroken, goes_on)) in starts.into_iter().zip(lanes) {
                let old = self.get(cell);
                let earliest = self.b.min(old, now);
                let start = self.b.select(is_unbroken, earliest, now);
                let start = self.b.select(goes_on, start, never);
                self.set(cell, start);
            }
        }
    }
}

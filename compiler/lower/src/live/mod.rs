//! What only a gate on a live system needs: orders from its host, and state that outlives the rules.

mod arrays;
mod fingerprint;
mod likeness;
mod order;
mod pieces;
mod structure;
mod vars;

use rustc_hash::FxHashMap;
use wai_ir::{Binary, CellId, Port, Stmt, Value, Width};
use wai_program::{Clock, Effect, Expr, ExprId};
use wai_schema::{EventId, SIZE_OFFSET};

pub use self::arrays::array_sources;
pub use self::likeness::{only_holds_back, same_fallback};
use self::order::KIND_BITS;
pub use self::order::{Handling, Order};
pub(crate) use self::pieces::{Claim, Claims};
pub use self::pieces::{Loss, Piece};
pub(crate) use self::structure::Structure;
pub(crate) use self::vars::Payload;
pub use self::vars::var_words;
use crate::Lowering;
use crate::expr::{Env, Truth};
use crate::state::Home;
use crate::step::Trigger;
use crate::temporal::Timeline;
use crate::time::{FOREVER, NEVER};

#[derive(Debug)]
pub(crate) struct Live {
    /// The code of the [`Handling`] in force.
    handling: CellId,
    /// A halt by the host, which no `resume` ends.
    locked: CellId,
    /// For each event, whether it ever came, under any rules and any clock.
    has_come: Vec<CellId>,
    blind_spots: FxHashMap<(Timeline, ExprId), BlindSpot>,
}

/// A past operator that a reload brought in has not seen what went before.
#[derive(Clone, Copy, Debug)]
struct BlindSpot {
    is_new: CellId,
    /// The first step count or clock at which it no longer looks back that far.
    end: CellId,
}

impl Lowering<'_> {
    pub fn allocate_live(&mut self) {
        let home = self.home.clone();
        let mut live = Live {
            handling: self.int_cell(&home, "handling", 0),
            locked: self.bool_cell(&home, "locked", false),
            has_come: Vec::new(),
            blind_spots: FxHashMap::default(),
        };
        for event in &self.program.schema.events {
            live.has_come.push(self.bool_cell(&Home::new(&event.name, None), "has_come", false));
        }
        for (timeline, expr) in self.unsliced_monitors() {
            let home = self.plan[timeline].home.clone();
            let spot = BlindSpot {
                is_new: self.bool_cell(&home, "new", false),
                end: self.int_cell(&home, "blind", NEVER),
            };
            live.blind_spots.insert((timeline, expr), spot);
        }
        self.live = Some(live);
    }

    pub fn note_arrival(&mut self, event: EventId) {
        if let Some(live) = &self.live {
            self.set(live.has_come[event.0 as usize], Value::TRUE);
        }
    }

    pub fn is_locked(&mut self) -> Value {
        let cell = self.live.as_ref().map(|live| live.locked);
        cell.map_or(Value::FALSE, |cell| self.get(cell))
    }

    /// Whether every past operator of the timeline has seen as far back as it looks.
    pub fn has_no_blind_spot(&mut self, env: &Env) -> Value {
        let mut is_clear = Value::TRUE;
        for ((_, expr), spot) in self.blind_spots().into_iter().filter(|it| it.0.0 == env.timeline)
        {
            let (now, end) = (self.lookback(env, expr).0, self.get(spot.end));
            let sees_all = self.b.less_equal(end, now);
            is_clear = self.b.and(is_clear, sees_all);
        }
        is_clear
    }

    /// Takes away a past operator's "false" while what it has not seen could make it true.
    pub fn mind_blind_spot(&mut self, env: &mut Env, expr: ExprId, truth: Truth) -> Truth {
        let spot = self.live.as_ref().and_then(|live| live.blind_spots.get(&(env.timeline, expr)));
        let Some(&BlindSpot { end, .. }) = spot else { return truth };
        let (now, end) = (self.lookback(env, expr).0, self.get(end));
        let mut is_blind = self.b.less(now, end);
        if let Expr::Held(operand, _) = self.exprs[expr] {
            let is_broken = self.truth(env, operand).no;
            is_blind = self.b.and_not(is_blind, is_broken);
        }
        let [no, waits] = [truth.no, truth.waits].map(|it| self.b.and_not(it, is_blind));
        Truth { no, waits, ..truth }
    }

    /// The present in the operator's own measure, and how much of that it takes to see all it needs.
    fn lookback(&mut self, env: &Env, expr: ExprId) -> (Value, Option<i64>) {
        let (clock, span) = match self.exprs[expr] {
            Expr::Since(bound, ..) => (bound.clock, bound.to),
            Expr::Held(_, duration) => (Clock::Nanoseconds, Some(duration)),
            _ => (Clock::Steps, Some(1)),
        };
        match clock {
            Clock::Steps => (self.get(self.step_counter(env.timeline)), span),
            Clock::Nanoseconds => (env.instant, span.map(|span| 2 * span + 1)),
        }
    }

    /// Only a live host gives orders. The cases are those of [`Order::code`].
    pub fn obey(&mut self, payload: Payload) {
        let Some(&Live { handling, locked, .. }) = self.live.as_ref() else { return };
        let code = self.b.load(payload.order.plus(SIZE_OFFSET), Width::U32);
        let kind = self.b.with(Binary::And, code, (1 << KIND_BITS) - 1);
        let argument = self.b.with(Binary::ShiftRightSigned, code, KIND_BITS.into());
        let cases = vec![
            Vec::new(),
            self.block(Self::tell_fallbacks),
            self.block(|this| this.reset(locked)),
            self.block(Self::review),
            self.block(|this| {
                let events = this.program.schema.ids();
                let each = events.map(|action| this.block(|this| this.revoke_by_order(action)));
                let cases = each.chain([Vec::new()]).collect();
                this.b.push(Stmt::Switch(argument, cases));
            }),
            self.block(|this| this.set(handling, argument)),
            self.block(Self::tell_vars),
            self.block(Self::tell_slices),
            // What follows these two is no record, so the input ends with them.
            self.block(|this| {
                this.set_vars(payload, locked);
                this.leave(0);
            }),
            self.block(|this| {
                this.set_slice(argument, payload);
                this.leave(0);
            }),
            Vec::new(),
        ];
        self.b.push(Stmt::Switch(kind, cases));
    }

    fn blind_spots(&self) -> Vec<((Timeline, ExprId), BlindSpot)> {
        let spots = self.live.iter().flat_map(|live| &live.blind_spots);
        spots.map(|(monitor, spot)| (*monitor, *spot)).collect()
    }

    fn reset(&mut self, locked: CellId) {
        self.set(self.halted, Value::FALSE);
        self.set(locked, Value::FALSE);
        self.blind_spots().into_iter().for_each(|(_, spot)| self.set_int(spot.end, NEVER));
        self.set_int(self.between_events, -1);
        let mut env = self.at_rest(None);
        let halts =
            self.all_firings(&mut env, |this, _, effect| this.b.bool(*effect == Effect::Halt));
        self.apply_halts(&mut env, &halts);
        self.settle_if_needed();
        self.set_int(self.between_events, 0);
    }

    fn review(&mut self) {
        self.set_int(self.between_events, -1);
        let mut env = self.at_rest(None);
        for ((timeline, expr), spot) in self.blind_spots() {
            env.timeline = timeline;
            let end = match self.lookback(&env, expr) {
                (now, Some(span)) => self.b.with(Binary::Add, now, span),
                (_, None) => self.b.int(FOREVER),
            };
            let is_new = self.get(spot.is_new);
            self.when(is_new, |this| this.set(spot.end, end));
            self.set(spot.is_new, Value::FALSE);
        }
        // Lanes that were carried in need not agree; the next step finds out.
        self.lane_agreements().into_iter().for_each(|cell| self.set(cell, Value::FALSE));
        self.retain_arrivals();
        self.arm_carried_timers();
        self.start_slices();
        self.step(&Trigger::Deadline(vec![Value::FALSE; self.program.rules.len()].into()));
        self.review_standing();
        self.set_int(self.between_events, 0);
    }

    /// Later rules may ask whether and when an event came, so that is kept though these do not.
    /// Feeding it into a port, which means nothing but after a fault, saves it from pruning.
    fn retain_arrivals(&mut self) {
        let has_come = self.live.as_ref().map(|live| live.has_come.clone()).unwrap_or_default();
        for (event, has_come) in self.program.schema.ids().zip(has_come) {
            let (has_come, zero) = (self.get(has_come), self.b.int(0));
            let latest = &self.history(event, None)[0];
            for time in [latest.time, latest.proposed_at] {
                let time = self.get(time);
                let time = self.b.select(has_come, time, zero);
                self.update(self.place(Port::Position.cell()), Binary::Max, time);
            }
        }
    }
}

//! What only a gate on a live system needs: orders from its host, and state that outlives the rules.

pub(crate) mod order;
pub(crate) mod pieces;
pub(crate) mod vars;

use rustc_hash::FxHashMap;
use wai_analysis::Timeline;
use wai_emit::{FOREVER, Home, NEVER, Truth};
use wai_ir::report::Detail;
use wai_ir::{Binary, CellId, Module, Port, Stmt, Value, Width};
use wai_program::{Bound, Clock, Effect, Expr, ExprId, Looks, Program};
use wai_schema::{EventId, SIZE_OFFSET};

use self::order::KIND_BITS;
pub use self::order::{Handling, Order};
pub(crate) use self::pieces::{Inventory, StateGroup};
pub use self::pieces::{Loss, Piece};
pub(crate) use self::vars::Payload;
pub use self::vars::var_words;
use crate::context::{Host, gate_home, lower_for};
use crate::expr::Env;
use crate::step::Trigger;
use crate::time::pass;
use crate::{Error, Lowering, Refusal, step};

#[derive(Debug)]
pub struct LiveModule {
    pub module: Module,
    pub pieces: Vec<Piece>,
    /// A longer time between two stamps is a fault.
    pub longest_gap: Option<i64>,
}

/// Lowers for a host that gives [`Order`]s, and carries pieces of state from other rules.
pub fn lower_live(program: &Program, detail: Detail) -> Result<LiveModule, Error> {
    if let Some(model) = &program.model {
        let location = program.behaviour(model.step).location.clone();
        return Err(Error { refusal: Refusal::LiveModel, location });
    }
    lower_for(program, detail, Host { gives_orders: true, ..Host::default() }, |cx, _| {
        let (inventory, longest_gap) = (pieces::inventory(&cx), pass::longest_gap(&cx));
        let module = cx.b.finish();
        LiveModule { pieces: inventory.place(&module), module, longest_gap }
    })
}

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

impl Live {
    pub fn new(cx: &mut Lowering<'_>) -> Live {
        let home = gate_home();
        let mut live = Live {
            handling: cx.int_cell(&home, "handling", 0),
            locked: cx.bool_cell(&home, "locked", false),
            has_come: Vec::new(),
            blind_spots: FxHashMap::default(),
        };
        for event in &cx.program.schema.events {
            live.has_come.push(cx.bool_cell(&Home::new(&event.name), "has_come", false));
        }
        for (timeline, expr) in cx.parts.past.unsliced_monitors(cx) {
            let home = cx.timeline_home(timeline);
            let spot = BlindSpot {
                is_new: cx.bool_cell(&home, "new", false),
                end: cx.int_cell(&home, "blind", NEVER),
            };
            live.blind_spots.insert((timeline, expr), spot);
        }
        live
    }
}

pub fn note_arrival(cx: &mut Lowering<'_>, event: EventId) {
    if let Some(live) = &*cx.parts.live {
        cx.set(live.has_come[event.0 as usize], Value::TRUE);
    }
}

pub fn is_locked(cx: &mut Lowering<'_>) -> Value {
    let cell = cx.parts.live.as_ref().map(|live| live.locked);
    cell.map_or(Value::FALSE, |cell| cx.get(cell))
}

/// Whether every past operator of the timeline has seen as far back as it looks.
pub fn has_no_blind_spot(cx: &mut Lowering<'_>, env: &Env) -> Value {
    let mut is_clear = Value::TRUE;
    for ((_, expr), spot) in blind_spots(cx).into_iter().filter(|it| it.0.0 == env.timeline) {
        let (now, end) = (lookback(cx, env, expr).0, cx.get(spot.end));
        let sees_all = cx.b.less_equal(end, now);
        is_clear = cx.b.and(is_clear, sees_all);
    }
    is_clear
}

/// Takes away a past operator's "false" while what it has not seen could make it true.
pub fn mind_blind_spot(cx: &mut Lowering<'_>, env: &mut Env, expr: ExprId, truth: Truth) -> Truth {
    let spot = cx.parts.live.as_ref().and_then(|live| live.blind_spots.get(&(env.timeline, expr)));
    let Some(&BlindSpot { end, .. }) = spot else { return truth };
    let (now, end) = (lookback(cx, env, expr).0, cx.get(end));
    let mut is_blind = cx.b.less(now, end);
    if let Expr::Past(past) = cx.exprs[expr]
        && past.looks() == Looks::AtAllTimes
    {
        let is_broken = env.truth(cx, past.cause()).no;
        is_blind = cx.b.and_not(is_blind, is_broken);
    }
    let [no, waits] = [truth.no, truth.waits].map(|it| cx.b.and_not(it, is_blind));
    Truth { no, waits, ..truth }
}

/// The present in the operator's own measure, and how much of that it takes to see all it needs.
fn lookback(cx: &mut Lowering<'_>, env: &Env, expr: ExprId) -> (Value, Option<i64>) {
    let Expr::Past(past) = cx.exprs[expr] else { return (env.instant, None) };
    let Bound { clock, to: span, .. } = past.bound();
    match clock {
        Clock::Steps => (cx.get(cx.parts.past.step_counter(env.timeline)), span),
        Clock::Nanoseconds => (env.instant, span.map(|span| 2 * span + 1)),
    }
}

/// Only a live host gives orders. The cases are those of [`Order::code`].
pub fn obey(cx: &mut Lowering<'_>, payload: Payload) {
    let Some(&Live { handling, locked, .. }) = cx.parts.live.as_ref() else { return };
    let code = cx.b.load(payload.order.plus(SIZE_OFFSET), Width::U32);
    let kind = cx.b.with(Binary::And, code, (1 << KIND_BITS) - 1);
    let argument = cx.b.with(Binary::ShiftRightSigned, code, KIND_BITS.into());
    let cases = vec![
        Vec::new(),
        cx.block(|cx| cx.parts.actions.tell_fallbacks(cx)),
        cx.block(|cx| reset(cx, locked)),
        cx.block(review),
        cx.block(|cx| {
            let events = cx.program.schema.ids();
            let each =
                events.map(|action| cx.block(|cx| cx.parts.actions.revoke_by_order(cx, action)));
            let cases = each.chain([Vec::new()]).collect();
            cx.b.push(Stmt::Switch(argument, cases));
        }),
        cx.block(|cx| cx.set(handling, argument)),
        cx.block(vars::tell_vars),
        cx.block(|cx| cx.parts.slices.tell_slices(cx)),
        // What follows these two is no record, so the input ends with them.
        cx.block(|cx| {
            payload.set_vars(cx, locked);
            cx.leave(0);
        }),
        cx.block(|cx| {
            cx.parts.slices.set_slice(cx, argument, payload);
            cx.leave(0);
        }),
        Vec::new(),
    ];
    cx.b.push(Stmt::Switch(kind, cases));
}

fn blind_spots(cx: &Lowering<'_>) -> Vec<((Timeline, ExprId), BlindSpot)> {
    let spots = cx.parts.live.iter().flat_map(|live| &live.blind_spots);
    spots.map(|(monitor, spot)| (*monitor, *spot)).collect()
}

fn reset(cx: &mut Lowering<'_>, locked: CellId) {
    cx.set(cx.parts.halt.halted, Value::FALSE);
    cx.set(locked, Value::FALSE);
    blind_spots(cx).into_iter().for_each(|(_, spot)| cx.set_int(spot.end, NEVER));
    cx.set_int(cx.between_events, -1);
    let mut env = Env::at_rest(cx, None);
    let halts = cx
        .parts
        .slices
        .all_firings(cx, &mut env, |cx, _, effect| cx.b.bool(*effect == Effect::Halt));
    cx.parts.halt.apply(cx, &mut env, &halts);
    cx.parts.actions.settle_if_needed(cx);
    cx.set_int(cx.between_events, 0);
}

fn review(cx: &mut Lowering<'_>) {
    cx.set_int(cx.between_events, -1);
    let mut env = Env::at_rest(cx, None);
    for ((timeline, expr), spot) in blind_spots(cx) {
        env.timeline = timeline;
        let end = match lookback(cx, &env, expr) {
            (now, Some(span)) => cx.b.with(Binary::Add, now, span),
            (_, None) => cx.b.int(FOREVER),
        };
        let is_new = cx.get(spot.is_new);
        cx.when(is_new, |cx| cx.set(spot.end, end));
        cx.set(spot.is_new, Value::FALSE);
    }
    // Lanes that were carried in need not agree; the next step finds out.
    cx.parts.past.lane_agreements(cx).into_iter().for_each(|cell| cx.set(cell, Value::FALSE));
    retain_arrivals(cx);
    cx.parts.timers.arm_carried(cx);
    cx.parts.slices.start(cx);
    step::step(cx, &Trigger::Deadline(vec![Value::FALSE; cx.program.rules.len()].into()));
    cx.parts.actions.review_standing(cx);
    cx.set_int(cx.between_events, 0);
}

/// Later rules may ask whether and when an event came, so that is kept though these do not.
/// Feeding it into a port, which means nothing but after a fault, saves it from pruning.
fn retain_arrivals(cx: &mut Lowering<'_>) {
    let has_come = cx.parts.live.as_ref().map(|live| live.has_come.clone()).unwrap_or_default();
    for (event, has_come) in cx.program.schema.ids().zip(has_come) {
        let (has_come, zero) = (cx.get(has_come), cx.b.int(0));
        let latest = &cx.parts.histories.of(cx, event, None)[0];
        for time in [latest.time, latest.proposed_at] {
            let time = cx.get(time);
            let time = cx.b.select(has_come, time, zero);
            cx.update(cx.place(Port::Position.cell()), Binary::Max, time);
        }
    }
}

//! A formula with one future operator. Each lane decides its obligations in the order of opening.

use wai_emit::{Emitter, FOREVER, Truth};
use wai_ir::{Binary, CellId, Value};
use wai_program::{Bound, Clock, Expr, ExprId, Literal};

use super::queue::{Obligation, Queue};
use super::{CERTAIN, Harm, LANES, Ledger, POSSIBLE};
use crate::expr::Env;
use crate::{Lowering, future};

/// Which lanes an obligation can have open. It only ever moves to an earlier kind.
const KINDS: [[bool; 2]; 3] = [[true, false], [false, true], [true, true]];

/// `p until[from:to] q` or its negation, in any context of connectives.
#[derive(Debug)]
pub(super) struct Flat {
    is_positive: bool,
    p: Option<ExprId>,
    q: ExprId,
    /// In steps, or as clocks.
    from: i64,
    to: Option<i64>,
    /// Counts the steps, if the bound does.
    counter: Option<CellId>,
    /// The obligations for which it matters when they were opened.
    queue: Option<Queue>,
    /// The others, with no end to the bound: of each kind the clock and the step of the oldest.
    merged: Vec<[CellId; 2]>,
}

/// A step or a deadline, as the operator sees it.
#[derive(Clone, Copy)]
struct Moment {
    /// The key of an obligation that opens now.
    now: Value,
    /// Obligations with a lower key than this can wait no longer.
    expired: Value,
    /// `p` and `q` in each lane.
    operands: [[Value; 2]; 2],
}

/// Whether a lane is decided for the formula, or against it.
#[derive(Clone, Copy)]
struct Outcome {
    good: Value,
    bad: Value,
}

const UNDECIDED: Outcome = Outcome { good: Value::FALSE, bad: Value::FALSE };

struct Resolution {
    is_open: [Value; 2],
    is_violated: Value,
    /// Whether it is violated or unknown, given that it was open.
    fails: Value,
}

impl Flat {
    pub(super) fn new(cx: &mut Lowering<'_>, ledger: &Ledger, operator: Literal) -> Flat {
        let (bound, p, q) = match cx.exprs[operator.0] {
            Expr::Until(bound, p, q) => (bound, Some(p), q),
            _ => {
                let bound = Bound { clock: Clock::Steps, from: 1, to: Some(1) };
                (bound, None, cx.exprs.literals_in(operator)[0].0)
            }
        };
        let (home, counts_steps) = (&ledger.home, bound.clock == Clock::Steps);
        let (ticks, is_queued) =
            (if counts_steps { 1 } else { 2 }, bound.to.is_some() || bound.from > 0);
        let needed = counts_steps.then_some(bound.to.unwrap_or(bound.from) + 1);
        let kinds = if bound.to.is_some() { 0 } else { KINDS.len() };
        Flat {
            is_positive: operator.1,
            p,
            q,
            from: bound.from * ticks,
            to: bound.to.map(|to| to * ticks),
            counter: (counts_steps && is_queued).then(|| cx.int_cell(home, "steps", 0)),
            queue: is_queued.then(|| Queue::new(cx, home, future::room_for(cx, home, needed))),
            merged: (0..kinds)
                .map(|_| ["opened_at", "opened_by"].map(|name| cx.int_cell(home, name, FOREVER)))
                .collect(),
        }
    }

    /// Says whether nothing is left open.
    pub(super) fn advance(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        ledger: &Ledger,
        is_step: bool,
    ) -> Value {
        let moment = self.moment(cx, env, is_step);
        if let (Some(queue), None) = (&self.queue, self.to) {
            LANES.into_iter().for_each(|lane| self.merge_mature(cx, queue, lane, moment));
        }
        self.decide_merged(cx, env, ledger, moment);
        if let Some(queue) = &self.queue {
            LANES
                .into_iter()
                .for_each(|lane| decide_queued(cx, env, ledger, (self, queue), lane, moment));
        }
        if is_step {
            self.open_obligation(cx, env, ledger, moment);
        }

        let mut idle: Vec<_> =
            self.merged.iter().map(|cells| future::queue::is_vacant(cx, cells[0])).collect();
        if let Some(queue) = &self.queue {
            let [a, b] = queue.oldest.map(|cell| cx.get(cell));
            let oldest = cx.b.min(a, b);
            let (is_empty, zero) = (cx.b.with(Binary::Equal, oldest, FOREVER), cx.b.int(0));
            if let Some(counter) = self.counter {
                let next = cx.b.with(Binary::Add, moment.now, 1);
                let next = cx.b.select(is_empty, zero, next);
                cx.set(counter, next);
            } else if let Some(to) = self.to {
                let deadline = cx.b.with(Binary::Add, oldest, to + 1);
                let deadline = cx.b.select(is_empty, oldest, deadline);
                ledger.await_deadline(cx, deadline);
            }
            cx.set_if(is_empty, queue.tail, zero);
            idle.push(is_empty);
        }
        cx.b.all(idle)
    }

    /// A lane decides a prefix one way and perhaps the rest the other, so its two ends tell all.
    pub(super) fn harm(&self, cx: &mut Lowering<'_>, env: &mut Env, ledger: &Ledger) -> Harm {
        let moment = self.moment(cx, env, true);
        let (holds, own) = self.own_obligation(cx, env, ledger, moment);
        let mature = cx.b.with(Binary::Subtract, moment.now, self.from);
        let (mut violates, mut endangers) = (own.is_violated, own.fails);
        let is_doomed = cx.b.and_not(own.is_open[POSSIBLE], own.is_open[CERTAIN]);
        endangers = cx.b.or(endangers, is_doomed);
        endangers = cx.b.and_not(endangers, holds);
        for lane in LANES {
            let mut keys = Vec::new();
            for (kind, cells) in KINDS.iter().zip(&self.merged) {
                keys.extend(kind[lane].then_some((cells[0], mature)));
            }
            if let Some(queue) = &self.queue {
                let ends = [queue.oldest[lane], queue.newest[lane]];
                keys.extend(ends.map(|cell| (cell, cx.get(cell))));
            }
            for (cell, key) in keys {
                let is_vacant = future::queue::is_vacant(cx, cell);
                let [may, does] = [CERTAIN, lane].map(|operands| {
                    let outcome = self.outcome(cx, moment, operands, key);
                    cx.b.and_not(outcome.bad, is_vacant)
                });
                endangers = cx.b.or(endangers, may);
                if lane == POSSIBLE {
                    violates = cx.b.or(violates, does);
                }
            }
        }
        if let Some(queue) = &self.queue {
            let (is_full, stays) = (queue.is_full(cx), cx.b.any(own.is_open));
            let overflows = cx.b.and(is_full, stays);
            endangers = cx.b.or(endangers, overflows);
        }
        Harm { violates, endangers }
    }

    pub(super) fn report_open(&self, cx: &mut Lowering<'_>, ledger: &Ledger) {
        for (kind, cells) in KINDS.iter().zip(&self.merged) {
            let (is_vacant, opened) =
                (future::queue::is_vacant(cx, cells[0]), cells.map(|cell| cx.get(cell)));
            let (is_open, can_hold) = (cx.b.not(is_vacant), cx.b.bool(kind[CERTAIN]));
            cx.when(is_open, |cx| ledger.report_open(cx, opened, can_hold));
        }
        if let Some(queue) = &self.queue {
            queue.each_queued(cx, |cx, it| ledger.report_open(cx, it.opened, it.is_open[CERTAIN]));
        }
    }

    fn moment(&self, cx: &mut Lowering<'_>, env: &mut Env, is_step: bool) -> Moment {
        let now = self.counter.map_or(env.instant, |counter| cx.get(counter));
        let passed =
            if self.counter.is_some() { cx.b.with(Binary::Add, now, 1) } else { env.clock };
        let p = self.p.filter(|_| is_step).map_or(Truth::TRUE, |p| env.truth(cx, p));
        let q = if is_step { env.truth(cx, self.q) } else { Truth::FALSE };
        let operands = LANES.map(|lane| {
            [p, q].map(|it| if (lane == CERTAIN) == self.is_positive { it.yes } else { cx.may(it) })
        });
        Moment { now, expired: cx.b.with(Binary::Subtract, passed, self.to.unwrap_or(0)), operands }
    }

    fn is_mature(&self, e: &mut Emitter<impl Sized>, moment: Moment, key: Value) -> Value {
        let latest = e.b.with(Binary::Subtract, moment.now, self.from);
        if self.from == 0 { Value::TRUE } else { e.b.less_equal(key, latest) }
    }

    fn outcome(
        &self,
        e: &mut Emitter<impl Sized>,
        moment: Moment,
        lane: usize,
        key: Value,
    ) -> Outcome {
        let ([p, q], is_mature) = (moment.operands[lane], self.is_mature(e, moment, key));
        let is_met = e.b.and(q, is_mature);
        let is_late = self.to.map_or(Value::FALSE, |_| e.b.less(key, moment.expired));
        let ends = e.b.implies(p, is_late);
        let is_missed = e.b.and_not(ends, is_met);
        let [good, bad] = if self.is_positive { [is_met, is_missed] } else { [is_missed, is_met] };
        Outcome { good, bad }
    }

    /// Whether the context alone fulfils this step's obligation, and if not what becomes of it.
    fn own_obligation(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        ledger: &Ledger,
        moment: Moment,
    ) -> (Value, Resolution) {
        let wanted = if self.is_positive { Truth::TRUE } else { Truth::FALSE };
        let [best, worst] =
            [wanted, wanted.not()].map(|it| future::assuming(cx, env, ledger.formula, it));
        let is_open = [cx.b.and_not(best.yes, worst.yes), cx.b.and_not(worst.no, best.no)];
        let outcomes = LANES.map(|lane| self.outcome(cx, moment, lane, moment.now));
        let own = resolve(cx, is_open, outcomes);
        (worst.yes, Resolution { is_violated: cx.b.or(own.is_violated, best.no), ..own })
    }

    fn open_obligation<'p>(
        &self,
        cx: &mut Lowering<'p>,
        env: &mut Env,
        ledger: &Ledger,
        moment: Moment,
    ) {
        let (holds, own) = self.own_obligation(cx, env, ledger, moment);
        let (is_needed, opened) = (cx.b.not(holds), future::opened_now(cx, env));
        let obligation = Obligation { key: moment.now, opened, is_open: own.is_open };
        cx.when(is_needed, |cx| {
            cx.rarely(own.fails, |cx| ledger.report_failure(cx, env, opened, own.is_violated));
            let stays = cx.b.any(own.is_open);
            cx.when(stays, |cx| {
                let Some(queue) = &self.queue else { return self.merge(cx, obligation) };
                let is_full = queue.is_full(cx);
                let give_up = |cx: &mut Lowering<'p>| {
                    ledger.report_capacity(cx);
                    ledger.report_undecided(cx, opened, Value::TRUE);
                };
                cx.either(is_full, give_up, |cx| queue.enqueue(cx, obligation));
            });
        });
    }

    fn merge_mature<C>(&self, e: &mut Emitter<C>, queue: &Queue, lane: usize, moment: Moment) {
        let is_mature = |e: &mut Emitter<C>, key| self.is_mature(e, moment, key);
        queue.drain(e, lane, is_mature, |e, obligation| {
            self.merge(e, obligation);
            [Value::FALSE; 2]
        });
    }

    fn decide_merged(&self, cx: &mut Lowering<'_>, env: &mut Env, ledger: &Ledger, moment: Moment) {
        let key = cx.b.with(Binary::Subtract, moment.now, self.from);
        let outcomes = LANES.map(|lane| self.outcome(cx, moment, lane, key));
        let decides = cx.b.any(outcomes.iter().flat_map(|outcome| [outcome.good, outcome.bad]));
        for (kind, cells) in KINDS.iter().zip(&self.merged) {
            let is_vacant = future::queue::is_vacant(cx, cells[0]);
            let changes = cx.b.and_not(decides, is_vacant);
            cx.when(changes, |cx| {
                let opened = cells.map(|cell| cx.get(cell));
                let now = resolve(cx, kind.map(|is_open| cx.b.bool(is_open)), outcomes);
                cells.iter().for_each(|&cell| cx.set_int(cell, FOREVER));
                cx.rarely(now.fails, |cx| ledger.report_failure(cx, env, opened, now.is_violated));
                let stays = cx.b.any(now.is_open);
                cx.rarely(stays, |cx| {
                    self.merge(cx, Obligation { key, opened, is_open: now.is_open })
                });
            });
        }
    }

    /// Keeps the older of the obligation and the one of its kind.
    fn merge(&self, e: &mut Emitter<impl Sized>, Obligation { opened, is_open, .. }: Obligation) {
        for (kind, cells) in KINDS.iter().zip(&self.merged) {
            let lanes = LANES.map(|lane| e.b.xor(is_open[lane], e.b.bool(!kind[lane])));
            let is_its_kind = e.b.all(lanes);
            e.when(is_its_kind, |e| {
                let [clock, step] = cells.map(|cell| e.get(cell));
                // A tick's step is -1, and it comes after the events of its instant.
                let (is_tied, comes_first) =
                    (e.b.equal(opened[0], clock), e.b.below(opened[1], step));
                let (is_earlier, wins_tie) =
                    (e.b.less(opened[0], clock), e.b.and(is_tied, comes_first));
                let is_older = e.b.or(is_earlier, wins_tie);
                cells.iter().zip(opened).for_each(|(&cell, value)| e.set_if(is_older, cell, value));
            });
        }
    }
}

fn resolve(
    e: &mut Emitter<impl Sized>,
    was_open: [Value; 2],
    outcomes: [Outcome; 2],
) -> Resolution {
    let holds = e.b.and(was_open[CERTAIN], outcomes[CERTAIN].good);
    let is_open = LANES.map(|lane| {
        let is_decided = e.b.any([outcomes[lane].good, outcomes[lane].bad, holds]);
        e.b.and_not(was_open[lane], is_decided)
    });
    let survives = e.b.any([holds, is_open[CERTAIN], is_open[POSSIBLE]]);
    let is_violated = e.b.and(was_open[POSSIBLE], outcomes[POSSIBLE].bad);
    Resolution { is_open, is_violated, fails: e.b.not(survives) }
}

fn decide_queued<'p>(
    cx: &mut Lowering<'p>,
    env: &mut Env,
    ledger: &Ledger,
    (flat, queue): (&Flat, &Queue),
    lane: usize,
    moment: Moment,
) {
    let is_decided = |cx: &mut Lowering<'p>, key| {
        let outcome = flat.outcome(cx, moment, lane, key);
        cx.b.or(outcome.good, outcome.bad)
    };
    queue.drain(cx, lane, is_decided, |cx, it| {
        let mut outcomes = [UNDECIDED; 2];
        outcomes[lane] = flat.outcome(cx, moment, lane, it.key);
        let now = resolve(cx, it.is_open, outcomes);
        cx.rarely(now.fails, |cx| ledger.report_failure(cx, env, it.opened, now.is_violated));
        now.is_open
    });
}

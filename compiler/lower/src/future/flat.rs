//! A formula with one future operator. Each lane decides its obligations in the order of opening.

use wai_ir::{Binary, CellId, Value};
use wai_program::{Bound, Clock, Expr, ExprId, Literal};

use super::queue::{Obligation, Queue};
use super::{CERTAIN, Harm, LANES, Ledger, POSSIBLE};
use crate::Lowering;
use crate::expr::{Env, Truth};
use crate::time::FOREVER;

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

impl Lowering<'_> {
    pub(super) fn allocate_flat(&mut self, ledger: &Ledger, operator: Literal) -> Flat {
        let (bound, p, q) = match self.exprs[operator.0] {
            Expr::Until(bound, p, q) => (bound, Some(p), q),
            _ => {
                let bound = Bound { clock: Clock::Steps, from: 1, to: Some(1) };
                (bound, None, self.exprs.literals_in(operator)[0].0)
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
            counter: (counts_steps && is_queued).then(|| self.int_cell(home, "steps", 0)),
            queue: is_queued.then(|| self.queue(home, self.room_for(home, needed))),
            merged: (0..kinds)
                .map(|_| ["opened_at", "opened_by"].map(|name| self.int_cell(home, name, FOREVER)))
                .collect(),
        }
    }

    /// Says whether nothing is left open.
    pub(super) fn advance_flat(
        &mut self,
        env: &mut Env,
        ledger: &Ledger,
        flat: &Flat,
        is_step: bool,
    ) -> Value {
        let moment = self.moment(env, flat, is_step);
        if let (Some(queue), None) = (&flat.queue, flat.to) {
            LANES.into_iter().for_each(|lane| self.merge_mature(flat, queue, lane, moment));
        }
        self.decide_merged(env, ledger, flat, moment);
        if let Some(queue) = &flat.queue {
            LANES
                .into_iter()
                .for_each(|lane| self.decide_queued(env, ledger, (flat, queue), lane, moment));
        }
        if is_step {
            self.open_obligation(env, ledger, flat, moment);
        }

        let mut idle: Vec<_> = flat.merged.iter().map(|cells| self.is_vacant(cells[0])).collect();
        if let Some(queue) = &flat.queue {
            let [a, b] = queue.oldest.map(|cell| self.get(cell));
            let oldest = self.b.min(a, b);
            let (is_empty, zero) = (self.b.with(Binary::Equal, oldest, FOREVER), self.b.int(0));
            if let Some(counter) = flat.counter {
                let next = self.b.with(Binary::Add, moment.now, 1);
                let next = self.b.select(is_empty, zero, next);
                self.set(counter, next);
            } else if let Some(to) = flat.to {
                let deadline = self.b.with(Binary::Add, oldest, to + 1);
                let deadline = self.b.select(is_empty, oldest, deadline);
                self.await_deadline(ledger, deadline);
            }
            self.set_if(is_empty, queue.tail, zero);
            idle.push(is_empty);
        }
        self.b.all(idle)
    }

    /// A lane decides a prefix one way and perhaps the rest the other, so its two ends tell all.
    pub(super) fn flat_harm(&mut self, env: &mut Env, ledger: &Ledger, flat: &Flat) -> Harm {
        let moment = self.moment(env, flat, true);
        let (holds, own) = self.own_obligation(env, ledger, flat, moment);
        let mature = self.b.with(Binary::Subtract, moment.now, flat.from);
        let (mut violates, mut endangers) = (own.is_violated, own.fails);
        let is_doomed = self.b.and_not(own.is_open[POSSIBLE], own.is_open[CERTAIN]);
        endangers = self.b.or(endangers, is_doomed);
        endangers = self.b.and_not(endangers, holds);
        for lane in LANES {
            let mut keys = Vec::new();
            for (kind, cells) in KINDS.iter().zip(&flat.merged) {
                keys.extend(kind[lane].then_some((cells[0], mature)));
            }
            if let Some(queue) = &flat.queue {
                let ends = [queue.oldest[lane], queue.newest[lane]];
                keys.extend(ends.map(|cell| (cell, self.get(cell))));
            }
            for (cell, key) in keys {
                let is_vacant = self.is_vacant(cell);
                let [may, does] = [CERTAIN, lane].map(|operands| {
                    let outcome = self.outcome(flat, moment, operands, key);
                    self.b.and_not(outcome.bad, is_vacant)
                });
                endangers = self.b.or(endangers, may);
                if lane == POSSIBLE {
                    violates = self.b.or(violates, does);
                }
            }
        }
        if let Some(queue) = &flat.queue {
            let (is_full, stays) = (self.is_full(queue), self.b.any(own.is_open));
            let overflows = self.b.and(is_full, stays);
            endangers = self.b.or(endangers, overflows);
        }
        Harm { violates, endangers }
    }

    pub(super) fn list_flat(&mut self, ledger: &Ledger, flat: &Flat) {
        for (kind, cells) in KINDS.iter().zip(&flat.merged) {
            let (is_vacant, opened) = (self.is_vacant(cells[0]), cells.map(|cell| self.get(cell)));
            let (is_open, can_hold) = (self.b.not(is_vacant), self.b.bool(kind[CERTAIN]));
            self.when(is_open, |this| this.report_open(ledger, opened, can_hold));
        }
        if let Some(queue) = &flat.queue {
            self.each_queued(queue, |this, it| {
                this.report_open(ledger, it.opened, it.is_open[CERTAIN])
            });
        }
    }

    fn moment(&mut self, env: &mut Env, flat: &Flat, is_step: bool) -> Moment {
        let now = flat.counter.map_or(env.instant, |counter| self.get(counter));
        let passed =
            if flat.counter.is_some() { self.b.with(Binary::Add, now, 1) } else { env.clock };
        let p = flat.p.filter(|_| is_step).map_or(Truth::TRUE, |p| self.truth(env, p));
        let q = if is_step { self.truth(env, flat.q) } else { Truth::FALSE };
        let operands = LANES.map(|lane| {
            [p, q]
                .map(|it| if (lane == CERTAIN) == flat.is_positive { it.yes } else { self.may(it) })
        });
        Moment {
            now,
            expired: self.b.with(Binary::Subtract, passed, flat.to.unwrap_or(0)),
            operands,
        }
    }

    fn is_mature(&mut self, flat: &Flat, moment: Moment, key: Value) -> Value {
        let latest = self.b.with(Binary::Subtract, moment.now, flat.from);
        if flat.from == 0 { Value::TRUE } else { self.b.less_equal(key, latest) }
    }

    fn outcome(&mut self, flat: &Flat, moment: Moment, lane: usize, key: Value) -> Outcome {
        let ([p, q], is_mature) = (moment.operands[lane], self.is_mature(flat, moment, key));
        let is_met = self.b.and(q, is_mature);
        let is_late = flat.to.map_or(Value::FALSE, |_| self.b.less(key, moment.expired));
        let ends = self.b.implies(p, is_late);
        let is_missed = self.b.and_not(ends, is_met);
        let [good, bad] = if flat.is_positive { [is_met, is_missed] } else { [is_missed, is_met] };
        Outcome { good, bad }
    }

    fn resolve(&mut self, was_open: [Value; 2], outcomes: [Outcome; 2]) -> Resolution {
        let holds = self.b.and(was_open[CERTAIN], outcomes[CERTAIN].good);
        let is_open = LANES.map(|lane| {
            let is_decided = self.b.any([outcomes[lane].good, outcomes[lane].bad, holds]);
            self.b.and_not(was_open[lane], is_decided)
        });
        let survives = self.b.any([holds, is_open[CERTAIN], is_open[POSSIBLE]]);
        let is_violated = self.b.and(was_open[POSSIBLE], outcomes[POSSIBLE].bad);
        Resolution { is_open, is_violated, fails: self.b.not(survives) }
    }

    /// Whether the context alone fulfils this step's obligation, and if not what becomes of it.
    fn own_obligation(
        &mut self,
        env: &mut Env,
        ledger: &Ledger,
        flat: &Flat,
        moment: Moment,
    ) -> (Value, Resolution) {
        let wanted = if flat.is_positive { Truth::TRUE } else { Truth::FALSE };
        let [best, worst] = [wanted, wanted.not()].map(|it| self.assuming(env, ledger.formula, it));
        let is_open = [self.b.and_not(best.yes, worst.yes), self.b.and_not(worst.no, best.no)];
        let outcomes = LANES.map(|lane| self.outcome(flat, moment, lane, moment.now));
        let own = self.resolve(is_open, outcomes);
        (worst.yes, Resolution { is_violated: self.b.or(own.is_violated, best.no), ..own })
    }

    fn open_obligation(&mut self, env: &mut Env, ledger: &Ledger, flat: &Flat, moment: Moment) {
        let (holds, own) = self.own_obligation(env, ledger, flat, moment);
        let (is_needed, opened) = (self.b.not(holds), self.opened_now(env));
        let obligation = Obligation { key: moment.now, opened, is_open: own.is_open };
        self.when(is_needed, |this| {
            this.rarely(own.fails, |this| {
                this.report_failure(env, ledger, opened, own.is_violated)
            });
            let stays = this.b.any(own.is_open);
            this.when(stays, |this| {
                let Some(queue) = &flat.queue else { return this.merge(flat, obligation) };
                let is_full = this.is_full(queue);
                let give_up = |this: &mut Self| {
                    this.report_capacity(ledger);
                    this.report_undecided(ledger, opened, Value::TRUE);
                };
                this.either(is_full, give_up, |this| this.enqueue(queue, obligation));
            });
        });
    }

    fn decide_queued(
        &mut self,
        env: &mut Env,
        ledger: &Ledger,
        (flat, queue): (&Flat, &Queue),
        lane: usize,
        moment: Moment,
    ) {
        let is_decided = |this: &mut Self, key| {
            let outcome = this.outcome(flat, moment, lane, key);
            this.b.or(outcome.good, outcome.bad)
        };
        self.drain(queue, lane, is_decided, |this, it| {
            let mut outcomes = [UNDECIDED; 2];
            outcomes[lane] = this.outcome(flat, moment, lane, it.key);
            let now = this.resolve(it.is_open, outcomes);
            this.rarely(now.fails, |this| {
                this.report_failure(env, ledger, it.opened, now.is_violated)
            });
            now.is_open
        });
    }

    fn merge_mature(&mut self, flat: &Flat, queue: &Queue, lane: usize, moment: Moment) {
        let is_mature = |this: &mut Self, key| this.is_mature(flat, moment, key);
        self.drain(queue, lane, is_mature, |this, obligation| {
            this.merge(flat, obligation);
            [Value::FALSE; 2]
        });
    }

    fn decide_merged(&mut self, env: &mut Env, ledger: &Ledger, flat: &Flat, moment: Moment) {
        let key = self.b.with(Binary::Subtract, moment.now, flat.from);
        let outcomes = LANES.map(|lane| self.outcome(flat, moment, lane, key));
        let decides = self.b.any(outcomes.iter().flat_map(|outcome| [outcome.good, outcome.bad]));
        for (kind, cells) in KINDS.iter().zip(&flat.merged) {
            let is_vacant = self.is_vacant(cells[0]);
            let changes = self.b.and_not(decides, is_vacant);
            self.when(changes, |this| {
                let opened = cells.map(|cell| this.get(cell));
                let now = this.resolve(kind.map(|is_open| this.b.bool(is_open)), outcomes);
                cells.iter().for_each(|&cell| this.set_int(cell, FOREVER));
                this.rarely(now.fails, |this| {
                    this.report_failure(env, ledger, opened, now.is_violated)
                });
                let stays = this.b.any(now.is_open);
                this.rarely(stays, |this| {
                    this.merge(flat, Obligation { key, opened, is_open: now.is_open })
                });
            });
        }
    }

    /// Keeps the older of the obligation and the one of its kind.
    fn merge(&mut self, flat: &Flat, Obligation { opened, is_open, .. }: Obligation) {
        for (kind, cells) in KINDS.iter().zip(&flat.merged) {
            let lanes = LANES.map(|lane| self.b.xor(is_open[lane], self.b.bool(!kind[lane])));
            let is_its_kind = self.b.all(lanes);
            self.when(is_its_kind, |this| {
                let [clock, step] = cells.map(|cell| this.get(cell));
                // A tick's step is -1, and it comes after the events of its instant.
                let (is_tied, comes_first) =
                    (this.b.equal(opened[0], clock), this.b.below(opened[1], step));
                let (is_earlier, wins_tie) =
                    (this.b.less(opened[0], clock), this.b.and(is_tied, comes_first));
                let is_older = this.b.or(is_earlier, wins_tie);
                cells
                    .iter()
                    .zip(opened)
                    .for_each(|(&cell, value)| this.set_if(is_older, cell, value));
            });
        }
    }
}

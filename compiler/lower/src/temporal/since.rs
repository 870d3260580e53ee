//! One lane of `p since[a:b] q`, in constant time for each step.
//!
//! A `q` at `n` makes the formula true from `n + a` to `n + b`, and a step without `p` cancels all
//! earlier ones. Intervals that touch are merged, so few are ever kept.

use wai_emit::{Buffer, Emitter, FOREVER, Fading, Home, NEVER};
use wai_ir::report::Site;
use wai_ir::{Address, Binary, CellId, CellRole, Port, Value, Width};
use wai_program::{Bound, Clock};

use crate::{Lowering, report};

/// Intervals that a lane may keep, unless its item says `capacity`.
const DEFAULT_CAPACITY: u32 = 1 << 20;
const SLICE_CAPACITY: u32 = 64;
const INTERVAL_BYTES: i64 = 16;

#[derive(Debug)]
pub(super) enum Lane {
    /// `[0:]`
    Always(CellId),
    /// `[0:b]`
    Until { end: CellId, b: i64 },
    /// `[a:]`
    From { start: CellId, a: i64 },
    /// The newest interval, and the older ones.
    Window { start: CellId, end: CellId, a: i64, b: i64, older: Older },
}

#[derive(Debug)]
pub(super) enum Older {
    /// With `2a <= b` only one can matter, and it has started; this is its end.
    One(CellId),
    Many(Ring),
}

#[derive(Clone, Debug)]
pub(super) struct Ring {
    buffer: Buffer,
    /// A power of two.
    capacity: i64,
    /// How many were ever taken out and put in, since it was last empty.
    head: CellId,
    tail: CellId,
    /// When full, whether to err towards true by stretching an interval, or to drop one.
    errs_high: bool,
    owner: String,
}

/// A write that waits until the step is committed.
pub(super) enum Update {
    Set(CellId, Value),
    /// Keeps the intervals from `head` on if `keeps`, then adds one if `adds`.
    Ring {
        ring: Ring,
        head: Value,
        keeps: Value,
        adds: Value,
        interval: [Value; 2],
    },
}

impl Lane {
    /// Its cells, other than a ring's.
    pub fn cells(&self) -> Vec<CellId> {
        match *self {
            Lane::Always(cell) | Lane::Until { end: cell, .. } | Lane::From { start: cell, .. } => {
                vec![cell]
            }
            Lane::Window { start, end, older: Older::One(older), .. } => vec![start, end, older],
            Lane::Window { start, end, older: Older::Many(_), .. } => vec![start, end],
        }
    }
}

impl Update {
    pub fn as_set(&self) -> Option<(CellId, Value)> {
        if let Update::Set(cell, value) = *self { Some((cell, value)) } else { None }
    }
}

impl Lane {
    /// `steps` is the cell that counts the timeline's steps.
    pub(super) fn new(
        e: &mut Emitter<impl Sized>,
        home: &Home,
        bound: Bound,
        steps: CellId,
        errs_high: bool,
    ) -> Lane {
        let lane = Lane::allocate(e, home, bound, errs_high);
        let now = if bound.clock == Clock::Steps { steps } else { Port::Clock.cell() };
        if bound.clock != Clock::Steps && !matches!(lane, Lane::Always(_)) {
            lane.cells().into_iter().for_each(|cell| e.b.give_role(cell, CellRole::Edge));
        }
        match lane {
            Lane::Always(_) | Lane::From { .. } => {}
            Lane::Until { end, .. } => e.fading.extend([(end, Fading::Before(now))]),
            Lane::Window { start, end, ref older, .. } => {
                let others = match older {
                    Older::One(cell) => vec![start, *cell],
                    Older::Many(ring) => vec![start, ring.head, ring.tail],
                };
                e.fading.extend(
                    others
                        .into_iter()
                        .map(|cell| (cell, Fading::Always))
                        .chain([(end, Fading::Before(now))]),
                );
            }
        }
        lane
    }

    fn allocate(e: &mut Emitter<impl Sized>, home: &Home, bound: Bound, errs_high: bool) -> Lane {
        let ticks = if bound.clock == Clock::Steps { 1 } else { 2 };
        let (a, b) = match (bound.from * ticks, bound.to.map(|to| to * ticks)) {
            (0, None) => return Lane::Always(e.bool_cell(home, "since", false)),
            (0, Some(b)) => return Lane::Until { end: e.int_cell(home, "end", NEVER), b },
            (a, None) => return Lane::From { start: e.int_cell(home, "start", FOREVER), a },
            (a, Some(b)) => (a, b),
        };
        let older = if 2 * a <= b {
            Older::One(e.int_cell(home, "older", NEVER))
        } else {
            // With `for each`, `capacity` counts the slices.
            let allowed = if home.rows.is_some() {
                SLICE_CAPACITY
            } else {
                home.capacity.unwrap_or(DEFAULT_CAPACITY)
            };
            let needed = (b / (b - a + 1) + 2) as u64;
            let capacity = needed.min(allowed.into()).next_power_of_two() as i64;
            let buffer = e.buffer(home, "intervals", (capacity * INTERVAL_BYTES) as u64);
            let [head, tail] = ["head", "tail"].map(|name| e.int_cell(home, name, 0));
            Older::Many(Ring {
                buffer,
                capacity,
                head,
                tail,
                errs_high,
                owner: home.owner.to_string(),
            })
        };
        Lane::Window {
            start: e.int_cell(home, "start", NEVER),
            end: e.int_cell(home, "end", NEVER),
            a,
            b,
            older,
        }
    }

    pub(super) fn step(
        &self,
        e: &mut Emitter<impl Sized>,
        now: Value,
        p: Value,
        q: Value,
        updates: &mut Vec<Update>,
    ) -> Value {
        match *self {
            Lane::Always(cell) => {
                let old = e.get(cell);
                let kept = e.b.and(p, old);
                let holds = e.b.or(q, kept);
                updates.push(Update::Set(cell, holds));
                holds
            }
            Lane::Until { end, b } => {
                let (kept, fresh) = (kept(e, end, p, NEVER), e.b.with(Binary::Add, now, b));
                let new = e.b.select(q, fresh, kept);
                updates.push(Update::Set(end, new));
                e.b.less_equal(now, new)
            }
            Lane::From { start, a } => {
                let (kept, fresh) = (kept(e, start, p, FOREVER), e.b.with(Binary::Add, now, a));
                let earliest = e.b.min(kept, fresh);
                updates.push(Update::Set(start, e.b.select(q, earliest, kept)));
                e.b.less_equal(kept, now)
            }
            Lane::Window { start, end, a, b, ref older } => {
                let newest = [e.get(start), kept(e, end, p, NEVER)];
                let [fresh_start, fresh_end, just_before] =
                    [a, b, a - 1].map(|far| e.b.with(Binary::Add, now, far));
                let leaves_gap = e.b.less(newest[1], just_before);
                let is_new = e.b.and(q, leaves_gap);
                updates.push(Update::Set(start, e.b.select(is_new, fresh_start, newest[0])));
                updates.push(Update::Set(end, e.b.select(q, fresh_end, newest[1])));
                let in_older = match older {
                    Older::One(cell) => {
                        let kept = kept(e, *cell, p, NEVER);
                        updates.push(Update::Set(*cell, e.b.select(is_new, newest[1], kept)));
                        e.b.less_equal(now, kept)
                    }
                    Older::Many(ring) => {
                        let ((head, oldest), matters) =
                            (ring.oldest(e, now), e.b.less_equal(now, newest[1]));
                        let adds = e.b.and(is_new, matters);
                        updates.push(Update::Ring {
                            ring: ring.clone(),
                            head,
                            keeps: p,
                            adds,
                            interval: newest,
                        });
                        let has_started = e.b.less_equal(oldest[0], now);
                        e.b.and(p, has_started)
                    }
                };
                let in_newest = e.is_between(newest[0], now, newest[1]);
                e.b.or(in_newest, in_older)
            }
        }
    }

    /// The clocks at which the lane's truth may change with no step.
    pub(super) fn ends(&self, e: &mut Emitter<impl Sized>, now: Value) -> Vec<Value> {
        match *self {
            Lane::Always(_) => Vec::new(),
            Lane::Until { end: cell, .. } | Lane::From { start: cell, .. } => vec![e.get(cell)],
            Lane::Window { start, end, older: Older::One(older), .. } => {
                [start, end, older].map(|cell| e.get(cell)).into()
            }
            Lane::Window { start, end, older: Older::Many(ref ring), .. } => {
                [[e.get(start), e.get(end)], ring.oldest(e, now).1].concat()
            }
        }
    }
}

fn kept(e: &mut Emitter<impl Sized>, cell: CellId, keeps: Value, otherwise: i64) -> Value {
    let (old, otherwise) = (e.get(cell), e.b.int(otherwise));
    e.b.select(keeps, old, otherwise)
}

impl Ring {
    /// The position of the first interval that has not ended, and that interval or `FOREVER`.
    fn oldest(&self, e: &mut Emitter<impl Sized>, now: Value) -> (Value, [Value; 2]) {
        let (head, tail, forever) = (e.get(self.head), e.get(self.tail), e.b.int(FOREVER));
        let (position, found) = (e.b.local(head), [(); 2].map(|()| e.b.local(forever)));
        e.repeat(|e| {
            let at = e.b.read(position);
            let is_empty = e.b.equal(at, tail);
            e.stop_if(is_empty);
            let address = self.interval_at(e, at);
            let interval = [0, 8].map(|offset| e.b.load(address.plus(offset), Width::I64));
            let lasts = e.b.less_equal(now, interval[1]);
            e.when(lasts, |e| {
                found.into_iter().zip(interval).for_each(|(local, value)| e.b.write(local, value));
                e.stop_if(Value::TRUE);
            });
            e.increment(position);
        });
        (e.b.read(position), found.map(|local| e.b.read(local)))
    }

    fn interval_at(&self, e: &mut Emitter<impl Sized>, position: Value) -> Address {
        let (start, index) =
            (e.start_of(self.buffer), e.b.with(Binary::And, position, self.capacity - 1));
        let offset = e.b.with(Binary::Multiply, index, INTERVAL_BYTES);
        Address { base: e.b.add(start.base, offset), ..start }
    }
}

impl Update {
    pub(super) fn apply<'p>(self, cx: &mut Lowering<'p>) {
        let (ring, head, keeps, adds, interval) = match self {
            Update::Set(cell, value) => return cx.set(cell, value),
            Update::Ring { ring, head, keeps, adds, interval } => {
                (ring, head, keeps, adds, interval)
            }
        };
        let (tail, zero) = (cx.get(ring.tail), cx.b.int(0));
        let has_any = cx.b.not_equal(head, tail);
        let keeps = cx.b.and(keeps, has_any);
        let [head, tail] = [head, tail].map(|position| cx.b.select(keeps, position, zero));
        cx.set(ring.head, head);
        cx.set(ring.tail, tail);
        cx.when(adds, |cx| {
            let len = cx.b.subtract(tail, head);
            let has_room = cx.b.with(Binary::Less, len, ring.capacity);
            let push = |cx: &mut Lowering<'p>| {
                let address = ring.interval_at(cx, tail);
                [0, 8]
                    .into_iter()
                    .zip(interval)
                    .for_each(|(offset, end)| cx.b.store(address.plus(offset), Width::I64, end));
                cx.increment(cx.place(ring.tail));
            };
            cx.either(has_room, push, |cx| {
                if ring.errs_high {
                    let last = cx.b.with(Binary::Subtract, tail, 1);
                    let address = ring.interval_at(cx, last);
                    cx.b.store(address.plus(8), Width::I64, interval[1]);
                }
                report::verdict(cx, Site::Capacity(ring.owner.clone()), None);
            });
        });
    }
}

//! One lane of `p since[a:b] q`, in constant time for each step.
//!
//! A `q` at `n` makes the formula true from `n + a` to `n + b`, and a step without `p` cancels all
//! earlier ones. Intervals that touch are merged, so few are ever kept.

use wai_ir::report::Site;
use wai_ir::{Address, Binary, CellId, Port, Value, Width};
use wai_program::{Bound, Clock};

use crate::Lowering;
use crate::slice::Fading;
use crate::state::{Buffer, Home};
use crate::time::{FOREVER, NEVER};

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

impl Lowering<'_> {
    /// `steps` is the cell that counts the timeline's steps.
    pub(super) fn lane(
        &mut self,
        home: &Home,
        bound: Bound,
        steps: CellId,
        errs_high: bool,
    ) -> Lane {
        let lane = self.allocate_lane(home, bound, errs_high);
        let now = if bound.clock == Clock::Steps { steps } else { Port::Clock.cell() };
        match lane {
            Lane::Always(_) | Lane::From { .. } => {}
            Lane::Until { end, .. } => self.fading.extend([(end, Fading::Before(now))]),
            Lane::Window { start, end, ref older, .. } => {
                let others = match older {
                    Older::One(cell) => vec![start, *cell],
                    Older::Many(ring) => vec![start, ring.head, ring.tail],
                };
                self.fading.extend(
                    others
                        .into_iter()
                        .map(|cell| (cell, Fading::Always))
                        .chain([(end, Fading::Before(now))]),
                );
            }
        }
        lane
    }

    fn allocate_lane(&mut self, home: &Home, bound: Bound, errs_high: bool) -> Lane {
        let ticks = if bound.clock == Clock::Steps { 1 } else { 2 };
        let (a, b) = match (bound.from * ticks, bound.to.map(|to| to * ticks)) {
            (0, None) => return Lane::Always(self.bool_cell(home, "since", false)),
            (0, Some(b)) => return Lane::Until { end: self.int_cell(home, "end", NEVER), b },
            (a, None) => return Lane::From { start: self.int_cell(home, "start", FOREVER), a },
            (a, Some(b)) => (a, b),
        };
        let older = if 2 * a <= b {
            Older::One(self.int_cell(home, "older", NEVER))
        } else {
            // With `for each`, `capacity` counts the slices.
            let allowed = if home.unit.is_some() {
                SLICE_CAPACITY
            } else {
                home.capacity.unwrap_or(DEFAULT_CAPACITY)
            };
            let needed = (b / (b - a + 1) + 2) as u64;
            let capacity = needed.min(allowed.into()).next_power_of_two() as i64;
            let buffer = self.buffer(home, "intervals", (capacity * INTERVAL_BYTES) as u64);
            let [head, tail] = ["head", "tail"].map(|name| self.int_cell(home, name, 0));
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
            start: self.int_cell(home, "start", NEVER),
            end: self.int_cell(home, "end", NEVER),
            a,
            b,
            older,
        }
    }

    pub(super) fn since(
        &mut self,
        lane: &Lane,
        now: Value,
        p: Value,
        q: Value,
        updates: &mut Vec<Update>,
    ) -> Value {
        match *lane {
            Lane::Always(cell) => {
                let old = self.get(cell);
                let kept = self.b.and(p, old);
                let holds = self.b.or(q, kept);
                updates.push(Update::Set(cell, holds));
                holds
            }
            Lane::Until { end, b } => {
                let (kept, fresh) = (self.kept(end, p, NEVER), self.b.with(Binary::Add, now, b));
                let new = self.b.select(q, fresh, kept);
                updates.push(Update::Set(end, new));
                self.b.less_equal(now, new)
            }
            Lane::From { start, a } => {
                let (kept, fresh) =
                    (self.kept(start, p, FOREVER), self.b.with(Binary::Add, now, a));
                let earliest = self.b.min(kept, fresh);
                updates.push(Update::Set(start, self.b.select(q, earliest, kept)));
                self.b.less_equal(kept, now)
            }
            Lane::Window { start, end, a, b, ref older } => {
                let newest = [self.get(start), self.kept(end, p, NEVER)];
                let [fresh_start, fresh_end, just_before] =
                    [a, b, a - 1].map(|far| self.b.with(Binary::Add, now, far));
                let leaves_gap = self.b.less(newest[1], just_before);
                let is_new = self.b.and(q, leaves_gap);
                updates.push(Update::Set(start, self.b.select(is_new, fresh_start, newest[0])));
                updates.push(Update::Set(end, self.b.select(q, fresh_end, newest[1])));
                let in_older = match older {
                    Older::One(cell) => {
                        let kept = self.kept(*cell, p, NEVER);
                        updates.push(Update::Set(*cell, self.b.select(is_new, newest[1], kept)));
                        self.b.less_equal(now, kept)
                    }
                    Older::Many(ring) => {
                        let ((head, oldest), matters) =
                            (self.oldest(ring, now), self.b.less_equal(now, newest[1]));
                        let adds = self.b.and(is_new, matters);
                        updates.push(Update::Ring {
                            ring: ring.clone(),
                            head,
                            keeps: p,
                            adds,
                            interval: newest,
                        });
                        let has_started = self.b.less_equal(oldest[0], now);
                        self.b.and(p, has_started)
                    }
                };
                let in_newest = self.is_between(newest[0], now, newest[1]);
                self.b.or(in_newest, in_older)
            }
        }
    }

    /// The clocks at which the lane's truth may change with no step.
    pub(super) fn ends(&mut self, lane: &Lane, now: Value) -> Vec<Value> {
        match *lane {
            Lane::Always(_) => Vec::new(),
            Lane::Until { end: cell, .. } | Lane::From { start: cell, .. } => vec![self.get(cell)],
            Lane::Window { start, end, older: Older::One(older), .. } => {
                [start, end, older].map(|cell| self.get(cell)).into()
            }
            Lane::Window { start, end, older: Older::Many(ref ring), .. } => {
                [[self.get(start), self.get(end)], self.oldest(ring, now).1].concat()
            }
        }
    }

    fn kept(&mut self, cell: CellId, keeps: Value, otherwise: i64) -> Value {
        let (old, otherwise) = (self.get(cell), self.b.int(otherwise));
        self.b.select(keeps, old, otherwise)
    }

    /// The position of the first interval that has not ended, and that interval or `FOREVER`.
    fn oldest(&mut self, ring: &Ring, now: Value) -> (Value, [Value; 2]) {
        let (head, tail, forever) = (self.get(ring.head), self.get(ring.tail), self.b.int(FOREVER));
        let (position, found) = (self.b.local(head), [(); 2].map(|()| self.b.local(forever)));
        self.repeat(|this| {
            let at = this.b.read(position);
            let is_empty = this.b.equal(at, tail);
            this.stop_if(is_empty);
            let address = this.interval_at(ring, at);
            let interval = [0, 8].map(|offset| this.b.load(address.plus(offset), Width::I64));
            let lasts = this.b.less_equal(now, interval[1]);
            this.when(lasts, |this| {
                found
                    .into_iter()
                    .zip(interval)
                    .for_each(|(local, value)| this.b.write(local, value));
                this.stop_if(Value::TRUE);
            });
            this.increment(position);
        });
        (self.b.read(position), found.map(|local| self.b.read(local)))
    }

    fn interval_at(&mut self, ring: &Ring, position: Value) -> Address {
        let (start, index) =
            (self.start_of(ring.buffer), self.b.with(Binary::And, position, ring.capacity - 1));
        let offset = self.b.with(Binary::Multiply, index, INTERVAL_BYTES);
        Address { base: self.b.add(start.base, offset), ..start }
    }

    pub(super) fn apply_update(&mut self, update: Update) {
        let (ring, head, keeps, adds, interval) = match update {
            Update::Set(cell, value) => return self.set(cell, value),
            Update::Ring { ring, head, keeps, adds, interval } => {
                (ring, head, keeps, adds, interval)
            }
        };
        let (tail, zero) = (self.get(ring.tail), self.b.int(0));
        let has_any = self.b.not_equal(head, tail);
        let keeps = self.b.and(keeps, has_any);
        let [head, tail] = [head, tail].map(|position| self.b.select(keeps, position, zero));
        self.set(ring.head, head);
        self.set(ring.tail, tail);
        self.when(adds, |this| {
            let len = this.b.subtract(tail, head);
            let has_room = this.b.with(Binary::Less, len, ring.capacity);
            let push = |this: &mut Self| {
                let address = this.interval_at(&ring, tail);
                [0, 8]
                    .into_iter()
                    .zip(interval)
                    .for_each(|(offset, end)| this.b.store(address.plus(offset), Width::I64, end));
                this.increment(this.place(ring.tail));
            };
            this.either(has_room, push, |this| {
                if ring.errs_high {
                    let last = this.b.with(Binary::Subtract, tail, 1);
                    let address = this.interval_at(&ring, last);
                    this.b.store(address.plus(8), Width::I64, interval[1]);
                }
                this.report(Site::Capacity(ring.owner.clone()), None);
            });
        });
    }
}

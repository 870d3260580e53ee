//! The greatest of some earlier margins, each lowered by what has come since.
//!
//! Every temporal operator's margin is made of this. A window is cut into a fixed number of
//! stretches, of which each keeps its greatest entry, so a step costs the same for any bound.

use wai_emit::{Buffer, Emitter, Fading, Home};
use wai_ir::{Address, Binary, CellId, Ty, Value, Width};
use wai_program::{Bound, Clock};

use crate::expr::Env;

/// One for each bit of a word.
const MAX_SLOTS: i64 = 64;
/// An entry is its step or time, and then its margin.
const MARGIN: u32 = 8;
const SLOT_BYTES: i64 = 16;

/// Ages in steps or nanoseconds, with both ends included.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub clock: Clock,
    /// When an entry counts.
    pub counts: [i64; 2],
    /// When a step's `cap` lowers it.
    pub capped: [i64; 2],
    /// At the first step that finds it this old, an entry leaves its slot.
    pub lifetime: i64,
    /// Whether it then counts for ever.
    pub is_endless: bool,
}

impl Window {
    pub const PREVIOUS: Window = Window::of(Bound { clock: Clock::Steps, from: 1, to: Some(1) });
    pub const EVER: Window = Window::of(Bound { clock: Clock::Steps, from: 0, to: None });

    pub const fn of(Bound { clock, from, to }: Bound) -> Window {
        let (last, lifetime) = match to {
            Some(to) => (to, to + 1),
            None => (i64::MAX, from),
        };
        let is_endless = to.is_none();
        Window { clock, counts: [from, last], capped: [0, i64::MAX], lifetime, is_endless }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Trail {
    window: Window,
    /// Counts the steps.
    counter: CellId,
    slots: Option<Slots>,
    /// The greatest of the entries that count for ever.
    settled: CellId,
    /// Whether a slice has had a step.
    has_begun: Option<CellId>,
}

#[derive(Clone, Copy, Debug)]
struct Slots {
    buffer: Buffer,
    count: i64,
    /// The logarithm of a stretch's length.
    shift: i64,
    /// A bit for each that holds an entry.
    filled: CellId,
}

/// What a step brings.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub margin: Value,
    pub cap: Value,
}

/// An entry that waits for its step to be committed.
pub(crate) struct Note {
    trail: Trail,
    now: Value,
    entry: Entry,
}

impl Trail {
    pub(super) fn new(
        e: &mut Emitter<impl Sized>,
        home: &Home,
        counter: CellId,
        window: Window,
    ) -> Trail {
        let slots = (window.lifetime > 0).then(|| {
            let stretches = |shift: i64| (window.lifetime >> shift) + 2;
            let shift = (0..63).find(|&shift| stretches(shift) <= MAX_SLOTS).unwrap_or(63);
            let count = (stretches(shift) as u64).next_power_of_two() as i64;
            let buffer = e.buffer(home, "margins", (count * SLOT_BYTES) as u64);
            Slots { buffer, count, shift, filled: gauge_cell(e, home, Ty::Int, 0) }
        });
        let settled = gauge_cell(e, home, Ty::Float, f64::NEG_INFINITY.to_bits());
        let has_begun = home.rows.map(|_| gauge_cell(e, home, Ty::Bool, 0));
        Trail { window, counter, slots, settled, has_begun }
    }

    pub(super) fn note(self, e: &mut Emitter<impl Sized>, env: &Env, entry: Entry) -> Note {
        let now = match self.window.clock {
            Clock::Steps => e.get(self.counter),
            Clock::Nanoseconds => e.b.with(Binary::ShiftRightSigned, env.instant, 1),
        };
        Note { trail: self, now, entry }
    }

    /// Gives `body` each entry's slot, its age and its margin under the cap.
    fn each_kept<C>(
        self,
        e: &mut Emitter<C>,
        now: Value,
        cap: Value,
        body: impl FnOnce(&mut Emitter<C>, Value, Value, Value),
    ) {
        let Some(slots) = self.slots else { return };
        let count = e.b.int(slots.count);
        e.each_index(count, |e, index| {
            let (address, bit) = slots.slot_at(e, index);
            let is_filled = slots.is_filled(e, bit);
            e.when(is_filled, |e| {
                let then = e.b.load(address, Width::I64);
                let margin = e.b.load(address.plus(MARGIN), Width::F64);
                let (age, lowered) = (e.b.subtract(now, then), e.b.min(margin, cap));
                let is_capped = is_aged(e, age, self.window.capped);
                let margin = e.b.select(is_capped, lowered, margin);
                body(e, index, age, margin);
            });
        });
    }
}

/// It keeps no slice alive, or the level of detail would decide when there is no more room.
pub(super) fn gauge_cell(e: &mut Emitter<impl Sized>, home: &Home, ty: Ty, initial: u64) -> CellId {
    let cell = e.cell(home, "margin", ty, initial);
    e.fading.insert(cell, Fading::Always);
    cell
}

/// The greatest entry that counts at the note's step.
pub(super) fn recall(e: &mut Emitter<impl Sized>, &Note { trail, now, entry }: &Note) -> Value {
    let (window, nothing) = (trail.window, e.b.float(f64::NEG_INFINITY));
    let settled = e.get(trail.settled);
    let settled = e.b.min(settled, entry.cap);
    let own = if window.counts[0] == 0 { entry.margin } else { nothing };
    let greatest = e.b.max(settled, own);
    let greatest = e.b.local(greatest);
    trail.each_kept(e, now, entry.cap, |e, _, age, margin| {
        let counts = is_aged(e, age, window.counts);
        let margin = e.b.select(counts, margin, nothing);
        e.update(greatest, Binary::Max, margin);
    });
    let greatest = e.b.read(greatest);
    // A slice that was as new has been freed, so its past is taken to be like its present.
    let has_begun = trail.has_begun.map_or(Value::TRUE, |cell| e.get(cell));
    e.b.select(has_begun, greatest, entry.margin)
}

pub fn commit<C>(e: &mut Emitter<C>, Note { trail, now, entry }: Note) {
    let (window, settled) = (trail.window, e.place(trail.settled));
    trail.has_begun.into_iter().for_each(|cell| e.set(cell, Value::TRUE));
    e.update(settled, Binary::Min, entry.cap);
    let settle = |e: &mut Emitter<C>, margin| {
        if window.is_endless {
            e.update(settled, Binary::Max, margin);
        }
    };
    let Some(slots) = trail.slots else { return settle(e, entry.margin) };
    trail.each_kept(e, now, entry.cap, |e, index, age, margin| {
        let (address, bit) = slots.slot_at(e, index);
        e.b.store(address.plus(MARGIN), Width::F64, margin);
        let leaves = is_aged(e, age, [window.lifetime, i64::MAX]);
        e.when(leaves, |e| {
            e.update(e.place(slots.filled), Binary::Xor, bit);
            settle(e, margin);
        });
    });
    let stretch = e.b.with(Binary::ShiftRightSigned, now, slots.shift);
    let index = e.b.with(Binary::And, stretch, slots.count - 1);
    let (address, bit) = slots.slot_at(e, index);
    let (is_taken, other) = (slots.is_filled(e, bit), e.b.load(address.plus(MARGIN), Width::F64));
    let is_no_less = e.b.less_equal(other, entry.margin);
    let enters = e.b.implies(is_taken, is_no_less);
    e.when(enters, |e| {
        e.b.store(address, Width::I64, now);
        e.b.store(address.plus(MARGIN), Width::F64, entry.margin);
        e.update(e.place(slots.filled), Binary::Or, bit);
    });
}

fn is_aged(e: &mut Emitter<impl Sized>, age: Value, ends: [i64; 2]) -> Value {
    let [from, to] = ends.map(|end| e.b.int(end));
    let within = [e.b.less_equal(from, age), e.b.less_equal(age, to)];
    e.b.all(within)
}

impl Slots {
    fn slot_at(self, e: &mut Emitter<impl Sized>, index: Value) -> (Address, Value) {
        let (start, one) = (e.start_of(self.buffer), e.b.int(1));
        let offset = e.b.with(Binary::Multiply, index, SLOT_BYTES);
        let address = Address { base: e.b.add(start.base, offset), ..start };
        (address, e.b.binary(Binary::ShiftLeft, one, index))
    }

    fn is_filled(self, e: &mut Emitter<impl Sized>, bit: Value) -> Value {
        let filled = e.get(self.filled);
        let masked = e.b.and(filled, bit);
        e.b.with(Binary::NotEqual, masked, 0)
    }
}

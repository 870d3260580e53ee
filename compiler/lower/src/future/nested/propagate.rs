//! Establishes facts, and all that follows from them.
//!
//! While no kept step has an unknown operand the lanes agree. Steps are then taken *plainly*: only
//! the certain lane is worked out, and written to both.

use wai_emit::Emitter;
use wai_ir::{Binary, FunctionId, Value};
use wai_program::Clock;

use super::circuit::{Fact, FactId};
use super::{Nested, bits_of, word_of};
use crate::Lowering;
use crate::future::nested;

/// The code that takes a step, in general or plainly.
pub(super) struct Pass<'n> {
    pub nested: &'n Nested,
    pub is_plain: bool,
}

/// The functions of a pass. Each takes the slice's row first.
#[derive(Debug)]
pub(super) struct Functions {
    /// For each fact, what establishes it at a position, unless that is done in place or never.
    pub establish: Vec<Option<FunctionId>>,
    /// Takes the clock, the step, and the facts that it establishes of itself.
    pub append: FunctionId,
}

impl std::ops::Deref for Pass<'_> {
    type Target = Nested;

    fn deref(&self) -> &Nested {
        self.nested
    }
}

impl Pass<'_> {
    pub(super) fn functions(&self) -> &Functions {
        &self.passes[usize::from(self.is_plain)]
    }

    pub(super) fn includes(&self, id: FactId) -> bool {
        !self.is_plain || self.circuit.twins[id].is_some()
    }

    /// The fact, and in a plain pass its twin.
    fn with_twin(&self, id: FactId) -> impl Iterator<Item = FactId> + use<> {
        std::iter::once(id).chain(self.circuit.twins[id].filter(|_| self.is_plain))
    }

    /// The facts whose bits are set when this one is established.
    pub(super) fn set_with(&self, id: FactId) -> impl Iterator<Item = FactId> + use<> {
        let fails_too = self.is_plain && id == self.circuit.is_doomed;
        self.with_twin(id).chain(fails_too.then_some(self.circuit.fails))
    }

    /// A plain pass is never a trial, so it logs nothing.
    fn write(&self, e: &mut Emitter<impl Sized>, position: Value, offset: u32, value: Value) {
        if self.is_plain {
            let entry = self.steps.slot(e, position);
            e.store_words(entry.plus(offset), &[value]);
        } else {
            self.write_field(e, position, offset, value);
        }
    }

    pub(super) fn link(&self, e: &mut Emitter<impl Sized>, position: Value, id: FactId, to: Value) {
        self.with_twin(id).for_each(|id| self.write(e, position, self.links[id], to));
    }

    /// A window closes before any step beyond it is appended, so it ends with the newest.
    pub(super) fn close_windows(&self, cx: &mut Lowering<'_>) {
        let (head, tail, clock) = (cx.get(self.head), cx.get(self.tail), cx.clock());
        let newest = cx.b.with(Binary::Subtract, tail, 1);
        for (index, window) in self.circuit.windows.iter().enumerate() {
            cx.repeat(|cx| {
                let position = cx.get(self.unclosed[index]);
                let (key, now) = match window.clock {
                    Clock::Steps => (position, tail),
                    Clock::Nanoseconds => (self.read_field(cx, position, 0), clock),
                };
                let end = cx.b.with(Binary::Add, key, window.to);
                let (is_kept, is_past) = (cx.b.less(position, tail), cx.b.less(end, now));
                cx.stop_unless(is_past);
                if window.clock == Clock::Nanoseconds {
                    cx.stop_unless(is_kept);
                }
                cx.increment(cx.place(self.unclosed[index]));
                for (id, fact) in self.circuit.facts.iter().enumerate() {
                    let &Fact::Throughout(its_window, operand) = fact else { continue };
                    if its_window == index && self.includes(id) {
                        let (ends_a_run, start) = (
                            self.is_so(cx, operand, newest),
                            self.read_field(cx, newest, self.links[id]),
                        );
                        let start = cx.b.select(ends_a_run, start, tail);
                        let first = self.viewers_before(cx, index, start, head);
                        let is_inside = cx.b.less_equal(first, position);
                        self.establish_if(cx, is_inside, id, position);
                    }
                }
            });
        }
    }

    pub(super) fn define_fact(&self, cx: &mut Lowering<'_>, id: FactId, position: Value) {
        let Fact::Chain { keeps, .. } = self.circuit.facts[id] else {
            let is_fresh = matches!(self.circuit.facts[id], Fact::Next(_));
            let was_so = if is_fresh { Value::FALSE } else { self.is_so(cx, id, position) };
            let is_news = cx.b.not(was_so);
            return cx.when(is_news, |cx| self.announce(cx, id, position));
        };
        let (head, cursor) = (cx.get(self.head), cx.b.local(position));
        cx.repeat(|cx| {
            let position = cx.b.read(cursor);
            let was_so = self.is_so(cx, id, position);
            cx.stop_if(was_so);
            self.announce(cx, id, position);
            let before = cx.b.with(Binary::Subtract, position, 1);
            let (is_kept, passes_on) = (cx.b.less(head, position), self.is_so(cx, keeps, before));
            let goes_on = cx.b.and(is_kept, passes_on);
            cx.stop_unless(goes_on);
            cx.b.write(cursor, before);
        });
    }

    pub(super) fn establish_if(
        &self,
        cx: &mut Lowering<'_>,
        condition: Value,
        id: FactId,
        position: Value,
    ) {
        cx.when(condition, |cx| match self.functions().establish[id] {
            Some(function) => nested::call_in_row(cx, function, &[position]),
            None => self.define_fact(cx, id, position),
        });
    }

    fn announce(&self, cx: &mut Lowering<'_>, id: FactId, position: Value) {
        let circuit = &self.circuit;
        let all: Vec<_> = self.set_with(id).collect();
        for alike in all.chunk_by(|&a, &b| word_of(a) == word_of(b)) {
            let word = self.read_field(cx, position, word_of(alike[0]));
            let word = cx.b.with(Binary::Or, word, bits_of(alike));
            self.write(cx, position, word_of(alike[0]), word);
        }
        self.note_outcome(cx, id, Value::TRUE, position);
        for &user in circuit.users[id].iter().filter(|&&user| self.includes(user)) {
            match circuit.facts[user] {
                Fact::All(ref all) => {
                    let others = all.iter().filter(|&&other| other != id);
                    let others: Vec<_> =
                        others.map(|&other| self.is_so(cx, other, position)).collect();
                    let is_so = cx.b.all(others);
                    self.establish_if(cx, is_so, user, position);
                }
                Fact::Next(_) => {
                    let (head, before) =
                        (cx.get(self.head), cx.b.with(Binary::Subtract, position, 1));
                    let is_kept = cx.b.less(head, position);
                    self.establish_if(cx, is_kept, user, before);
                }
                Fact::Chain { now, .. } if now != id => {
                    let (tail, next) = (cx.get(self.tail), cx.b.with(Binary::Add, position, 1));
                    let (has_come, is_so) = (cx.b.less(next, tail), self.is_so(cx, user, next));
                    let follows = cx.b.and(has_come, is_so);
                    self.establish_if(cx, follows, user, position);
                }
                Fact::Somewhere(window, _) => self.spread(cx, user, window, position),
                Fact::Throughout(window, _) => self.join_runs(cx, [user, id], window, position),
                _ => self.establish_if(cx, Value::TRUE, user, position),
            }
        }
    }

    /// Notes what a fact, if it `is_so`, means for the obligation at `position`.
    pub(super) fn note_outcome(
        &self,
        e: &mut Emitter<impl Sized>,
        id: FactId,
        is_so: Value,
        position: Value,
    ) {
        if !self.is_plain {
            self.note_harm(e, id, is_so);
        }
        if self.set_with(id).any(|it| it == self.circuit.fails) {
            e.when(is_so, |e| self.note_failure(e, position));
        }
    }

    fn note_failure(&self, e: &mut Emitter<impl Sized>, position: Value) {
        let (zero, count) = (e.b.int(0), e.get(self.failure_count));
        let [first, last] = [zero, count].map(|index| self.failures.slot(e, index));
        e.store_words(last, &[position]);
        let [oldest] = e.load_words(first);
        let [earlier, later] = [e.b.min(oldest, position), e.b.max(oldest, position)];
        e.store_words(last, &[later]);
        e.store_words(first, &[earlier]);
        e.increment(e.place(self.failure_count));
    }

    /// Establishes a `Somewhere` at all that have `position` in their window. A link leads past
    /// positions at which it is so already.
    pub(super) fn spread(&self, cx: &mut Lowering<'_>, id: FactId, window: usize, position: Value) {
        let ([first, end], head) = (self.viewers(cx, window, position), cx.get(self.head));
        let first = cx.b.max(first, head);
        let cursor = cx.b.local(first);
        cx.repeat(|cx| {
            let viewer = cx.b.read(cursor);
            let is_inside = cx.b.less(viewer, end);
            cx.stop_unless(is_inside);
            self.establish_if(cx, Value::TRUE, id, viewer);
            let next = self.read_field(cx, viewer, self.links[id]);
            let further = cx.b.max(next, end);
            self.link(cx, viewer, id, further);
            cx.b.write(cursor, next);
        });
    }

    /// Establishes a `Throughout` where `position` was the last gap in a closed window. The two ends
    /// of each run of steps at which its operand is so link to each other.
    fn join_runs(
        &self,
        cx: &mut Lowering<'_>,
        [id, operand]: [FactId; 2],
        window: usize,
        position: Value,
    ) {
        let (head, tail) = (cx.get(self.head), cx.get(self.tail));
        let [start, last] = [-1, 1].map(|side| {
            let neighbour = cx.b.with(Binary::Add, position, side);
            let is_kept =
                if side < 0 { cx.b.less(head, position) } else { cx.b.less(neighbour, tail) };
            let (is_so, far_end) = (
                self.is_so(cx, operand, neighbour),
                self.read_field(cx, neighbour, self.links[id]),
            );
            let is_run = cx.b.and(is_kept, is_so);
            cx.b.select(is_run, far_end, position)
        });
        let start = cx.b.max(start, head);
        self.link(cx, start, id, last);
        self.link(cx, last, id, start);

        let ([first, end], unclosed) =
            (self.viewers(cx, window, position), cx.get(self.unclosed[window]));
        let clear_of_earlier = self.viewers_before(cx, window, start, head);
        let gap = cx.b.with(Binary::Add, last, 1);
        let (has_gap, [sees_gap, _]) = (cx.b.less(gap, tail), self.viewers(cx, window, gap));
        let clear_of_later = cx.b.select(has_gap, sees_gap, tail);
        let first = cx.b.max(first, clear_of_earlier);
        let end =
            [unclosed, clear_of_later].into_iter().fold(end, |end, other| cx.b.min(end, other));
        cx.each_position(first, end, |cx, viewer| self.establish_if(cx, Value::TRUE, id, viewer));
    }

    /// The first position that has `position` in its window, and the one after the last.
    fn viewers(&self, e: &mut Emitter<impl Sized>, index: usize, position: Value) -> [Value; 2] {
        let window = self.circuit.windows[index];
        if window.clock == Clock::Steps {
            return [window.to, window.from - 1]
                .map(|far| e.b.with(Binary::Subtract, position, far));
        }
        let entry = self.steps.slot(e, position);
        e.load_words(entry.plus(self.viewers[index]))
    }

    /// The first kept position whose window has no step before `position`.
    pub(super) fn viewers_before(
        &self,
        e: &mut Emitter<impl Sized>,
        window: usize,
        position: Value,
        head: Value,
    ) -> Value {
        let before = e.b.with(Binary::Subtract, position, 1);
        let (is_kept, [_, end]) = (e.b.less(head, position), self.viewers(e, window, before));
        let end = e.b.max(end, head);
        e.b.select(is_kept, end, head)
    }
}

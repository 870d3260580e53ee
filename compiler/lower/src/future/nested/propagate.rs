//! Establishes facts, and all that follows from them.

use wai_ir::{Binary, Value};
use wai_program::Clock;

use super::circuit::{Fact, FactId};
use super::{Nested, word_of};
use crate::Lowering;

impl Lowering<'_> {
    /// `params` are the clock, the step, and whether each fact on an operand is so.
    pub(super) fn append(&mut self, nested: &Nested, params: &[Value]) {
        let (circuit, head, position) =
            (&nested.circuit, self.get(nested.head), self.get(nested.tail));
        let (entry, next) =
            (self.slot(nested.steps, position), self.b.with(Binary::Add, position, 1));
        let none = vec![self.b.int(0); circuit.facts.len().div_ceil(64)];
        self.store_words(entry, &[&params[..2], &none].concat());
        self.set(nested.tail, next);
        for (index, window) in circuit.windows.iter().enumerate() {
            if window.clock == Clock::Steps {
                continue;
            }
            let first = self.get(nested.unclosed[index]);
            let end = match window.from {
                0 => next,
                from => {
                    let (start, latest) = (
                        self.viewers_before(nested, index, position, head),
                        self.b.with(Binary::Subtract, params[0], from),
                    );
                    let cursor = self.b.local(start);
                    self.repeat(|this| {
                        let viewer = this.b.read(cursor);
                        let clock = this.read_field(nested, viewer, 0);
                        let is_too_near = this.b.less(latest, clock);
                        this.stop_if(is_too_near);
                        this.increment(cursor);
                    });
                    self.b.read(cursor)
                }
            };
            self.store_words(entry.plus(nested.viewers[index]), &[first, end]);
        }
        for (id, fact) in circuit.facts.iter().enumerate() {
            if matches!(fact, Fact::Somewhere(..)) {
                self.store_words(entry.plus(nested.links[id]), &[next]);
            }
        }
        if let Some(always) = circuit.facts.iter().position(|fact| *fact == Fact::All(Vec::new())) {
            self.establish_if(Value::TRUE, nested, always, position);
        }
        for ((id, _), &is_so) in circuit.operands().zip(&params[2..]) {
            self.establish_if(is_so, nested, id, position);
        }
        self.call_in_row(nested.close, &[]);
    }

    /// A window closes before any step beyond it is appended, so it ends with the newest.
    pub(super) fn close_windows(&mut self, nested: &Nested) {
        let (head, tail, clock) = (self.get(nested.head), self.get(nested.tail), self.clock());
        let newest = self.b.with(Binary::Subtract, tail, 1);
        for (index, window) in nested.circuit.windows.iter().enumerate() {
            self.repeat(|this| {
                let position = this.get(nested.unclosed[index]);
                let (key, now) = match window.clock {
                    Clock::Steps => (position, tail),
                    Clock::Nanoseconds => (this.read_field(nested, position, 0), clock),
                };
                let end = this.b.with(Binary::Add, key, window.to);
                let (is_kept, is_past) = (this.b.less(position, tail), this.b.less(end, now));
                let closes = this.b.and(is_kept, is_past);
                this.stop_unless(closes);
                this.increment(this.place(nested.unclosed[index]));
                for (id, fact) in nested.circuit.facts.iter().enumerate() {
                    let &Fact::Throughout(its_window, operand) = fact else { continue };
                    if its_window == index {
                        let (ends_a_run, start) = (
                            this.is_so(nested, operand, newest),
                            this.read_field(nested, newest, nested.links[id]),
                        );
                        let start = this.b.select(ends_a_run, start, tail);
                        let first = this.viewers_before(nested, index, start, head);
                        let is_inside = this.b.less_equal(first, position);
                        this.establish_if(is_inside, nested, id, position);
                    }
                }
            });
        }
    }

    pub(super) fn define_fact(&mut self, nested: &Nested, id: FactId, position: Value) {
        let Fact::Chain { keeps, .. } = nested.circuit.facts[id] else {
            let was_so = self.is_so(nested, id, position);
            let is_news = self.b.not(was_so);
            return self.when(is_news, |this| this.announce(nested, id, position));
        };
        let (head, cursor) = (self.get(nested.head), self.b.local(position));
        self.repeat(|this| {
            let position = this.b.read(cursor);
            let was_so = this.is_so(nested, id, position);
            this.stop_if(was_so);
            this.announce(nested, id, position);
            let before = this.b.with(Binary::Subtract, position, 1);
            let (is_kept, passes_on) =
                (this.b.less(head, position), this.is_so(nested, keeps, before));
            let goes_on = this.b.and(is_kept, passes_on);
            this.stop_unless(goes_on);
            this.b.write(cursor, before);
        });
    }

    fn establish_if(&mut self, condition: Value, nested: &Nested, id: FactId, position: Value) {
        self.when(condition, |this| this.call_in_row(nested.establish[id], &[position]));
    }

    fn announce(&mut self, nested: &Nested, id: FactId, position: Value) {
        let (circuit, word) = (&nested.circuit, self.read_field(nested, position, word_of(id)));
        let word = self.b.with(Binary::Or, word, 1 << (id % 64));
        self.write_field(nested, position, word_of(id), word);
        self.note_harm(nested, id);
        if id == circuit.fails {
            self.note_failure(nested, position);
        }
        for &user in &circuit.users[id] {
            match circuit.facts[user] {
                Fact::All(ref all) => {
                    let others = all.iter().filter(|&&other| other != id);
                    let others: Vec<_> =
                        others.map(|&other| self.is_so(nested, other, position)).collect();
                    let is_so = self.b.all(others);
                    self.establish_if(is_so, nested, user, position);
                }
                Fact::Next(_) => {
                    let (head, before) =
                        (self.get(nested.head), self.b.with(Binary::Subtract, position, 1));
                    let is_kept = self.b.less(head, position);
                    self.establish_if(is_kept, nested, user, before);
                }
                Fact::Chain { now, .. } if now != id => {
                    let (tail, next) =
                        (self.get(nested.tail), self.b.with(Binary::Add, position, 1));
                    let (has_come, is_so) =
                        (self.b.less(next, tail), self.is_so(nested, user, next));
                    let follows = self.b.and(has_come, is_so);
                    self.establish_if(follows, nested, user, position);
                }
                Fact::Somewhere(window, _) => self.spread(nested, user, window, position),
                Fact::Throughout(window, _) => self.join_runs(nested, [user, id], window, position),
                _ => self.establish_if(Value::TRUE, nested, user, position),
            }
        }
    }

    fn note_failure(&mut self, nested: &Nested, position: Value) {
        let (zero, count) = (self.b.int(0), self.get(nested.failure_count));
        let [first, last] = [zero, count].map(|index| self.slot(nested.failures, index));
        self.store_words(last, &[position]);
        let [oldest] = self.load_words(first);
        let [earlier, later] = [self.b.min(oldest, position), self.b.max(oldest, position)];
        self.store_words(last, &[later]);
        self.store_words(first, &[earlier]);
        self.increment(self.place(nested.failure_count));
    }

    /// Establishes a `Somewhere` at all that have `position` in their window. A link leads past
    /// positions at which it is so already.
    fn spread(&mut self, nested: &Nested, id: FactId, window: usize, position: Value) {
        let ([first, end], head) = (self.viewers(nested, window, position), self.get(nested.head));
        let first = self.b.max(first, head);
        let cursor = self.b.local(first);
        self.repeat(|this| {
            let viewer = this.b.read(cursor);
            let is_inside = this.b.less(viewer, end);
            this.stop_unless(is_inside);
            this.establish_if(Value::TRUE, nested, id, viewer);
            let next = this.read_field(nested, viewer, nested.links[id]);
            let further = this.b.max(next, end);
            this.write_field(nested, viewer, nested.links[id], further);
            this.b.write(cursor, next);
        });
    }

    /// Establishes a `Throughout` where `position` was the last gap in a closed window. The two ends
    /// of each run of steps at which its operand is so link to each other.
    fn join_runs(
        &mut self,
        nested: &Nested,
        [id, operand]: [FactId; 2],
        window: usize,
        position: Value,
    ) {
        let (head, tail) = (self.get(nested.head), self.get(nested.tail));
        let [start, last] = [-1, 1].map(|side| {
            let neighbour = self.b.with(Binary::Add, position, side);
            let is_kept =
                if side < 0 { self.b.less(head, position) } else { self.b.less(neighbour, tail) };
            let (is_so, far_end) = (
                self.is_so(nested, operand, neighbour),
                self.read_field(nested, neighbour, nested.links[id]),
            );
            let is_run = self.b.and(is_kept, is_so);
            self.b.select(is_run, far_end, position)
        });
        let start = self.b.max(start, head);
        self.write_field(nested, start, nested.links[id], last);
        self.write_field(nested, last, nested.links[id], start);

        let ([first, end], unclosed) =
            (self.viewers(nested, window, position), self.get(nested.unclosed[window]));
        let clear_of_earlier = self.viewers_before(nested, window, start, head);
        let gap = self.b.with(Binary::Add, last, 1);
        let (has_gap, [sees_gap, _]) = (self.b.less(gap, tail), self.viewers(nested, window, gap));
        let clear_of_later = self.b.select(has_gap, sees_gap, tail);
        let first = self.b.max(first, clear_of_earlier);
        let end =
            [unclosed, clear_of_later].into_iter().fold(end, |end, other| self.b.min(end, other));
        self.each_position(first, end, |this, viewer| {
            this.establish_if(Value::TRUE, nested, id, viewer)
        });
    }

    /// The first position that has `position` in its window, and the one after the last.
    fn viewers(&mut self, nested: &Nested, index: usize, position: Value) -> [Value; 2] {
        let window = nested.circuit.windows[index];
        if window.clock == Clock::Steps {
            return [window.to, window.from - 1]
                .map(|far| self.b.with(Binary::Subtract, position, far));
        }
        let entry = self.slot(nested.steps, position);
        self.load_words(entry.plus(nested.viewers[index]))
    }

    /// The first kept position whose window has no step before `position`.
    fn viewers_before(
        &mut self,
        nested: &Nested,
        window: usize,
        position: Value,
        head: Value,
    ) -> Value {
        let before = self.b.with(Binary::Subtract, position, 1);
        let (is_kept, [_, end]) =
            (self.b.less(head, position), self.viewers(nested, window, before));
        let end = self.b.max(end, head);
        self.b.select(is_kept, end, head)
    }
}

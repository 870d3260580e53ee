//! Appends a step.
//!
//! The facts that it establishes of itself are worked out together, with no branch. Only what they
//! mean for earlier steps is propagated.

use wai_emit::Emitter;
use wai_ir::{Binary, Value};
use wai_program::Clock;

use super::circuit::{Fact, FactId, StateGroup};
use super::propagate::Pass;
use crate::Lowering;
use crate::future::nested;

impl Pass<'_> {
    /// The words of the facts that are so at a new step, given which operands are.
    pub(super) fn first_words<C>(
        &self,
        e: &mut Emitter<C>,
        mut operand: impl FnMut(&mut Emitter<C>, StateGroup) -> Value,
    ) -> Vec<Value> {
        let mut truths: Vec<Value> = Vec::new();
        // For each word and condition, the bits if that is false and those if it is true.
        let mut choices: Vec<(usize, Value, [i64; 2])> = Vec::new();
        for (id, fact) in self.circuit.facts.iter().enumerate() {
            let truth = match *fact {
                _ if !self.includes(id) || !self.circuit.timings[id].is_early => Value::FALSE,
                Fact::Operand(claim) => operand(e, claim),
                Fact::All(ref all) => e.b.all(all.iter().map(|&it| truths[it])),
                Fact::Any(ref any) => e.b.any(any.iter().map(|&it| truths[it])),
                Fact::Chain { now, .. } | Fact::Somewhere(_, now) => truths[now],
                Fact::Next(_) | Fact::Throughout(..) => Value::FALSE,
            };
            truths.push(truth);
            for id in self.set_with(id) {
                let known = choices.iter().position(|&(word, other, _)| {
                    word == id / 64 && (other == truth || e.b.are_opposite(other, truth))
                });
                let at = known.unwrap_or_else(|| {
                    choices.push((id / 64, truth, [0; 2]));
                    choices.len() - 1
                });
                let (_, condition, bits) = &mut choices[at];
                bits[usize::from(*condition == truth)] |= 1 << (id % 64);
            }
        }
        let mut words = vec![e.b.int(0); self.circuit.words()];
        for (word, condition, bits) in choices {
            let [otherwise, then] = bits.map(|bits| e.b.int(bits));
            let chosen = e.b.select(condition, then, otherwise);
            words[word] = e.b.add(words[word], chosen);
        }
        words
    }

    /// `params` are the clock, the step and the [`Pass::first_words`].
    pub(super) fn append(&self, cx: &mut Lowering<'_>, params: &[Value]) {
        let (circuit, head, position) = (&self.circuit, cx.get(self.head), cx.get(self.tail));
        let (entry, next) = (self.steps.slot(cx, position), cx.b.with(Binary::Add, position, 1));
        cx.store_words(entry, params);
        cx.set(self.tail, next);
        for index in 0..circuit.windows.len() {
            self.note_viewers(cx, index, params[0], [head, position]);
        }
        let truths = (0..circuit.facts.len()).map(|id| {
            match self.includes(id) && circuit.timings[id].is_early {
                true => cx.has_bit(params[2 + id / 64], id as u32 % 64),
                false => Value::FALSE,
            }
        });
        let truths: Vec<_> = truths.collect();
        // The links come first, since whatever is propagated may follow them.
        for (id, fact) in circuit.facts.iter().enumerate() {
            match *fact {
                Fact::Somewhere(..) => cx.store_words(entry.plus(self.links[id]), &[next]),
                Fact::Throughout(_, operand) if truths[operand] != Value::FALSE => {
                    self.extend_run(cx, [id, operand], truths[operand], [head, position])
                }
                _ => {}
            }
        }
        for id in (0..circuit.facts.len()).filter(|&id| self.includes(id)) {
            self.tell_earlier(cx, id, &truths, [head, position]);
            self.note_outcome(cx, id, truths[id], position);
        }
        if self.is_plain {
            self.close_windows(cx)
        } else {
            nested::call_in_row(cx, self.close, &[])
        }
    }

    /// For a window in time, writes down which positions have the new one in theirs.
    fn note_viewers(
        &self,
        e: &mut Emitter<impl Sized>,
        index: usize,
        clock: Value,
        [head, position]: [Value; 2],
    ) {
        let window = self.circuit.windows[index];
        if window.clock == Clock::Steps {
            return;
        }
        let first = e.get(self.unclosed[index]);
        let end = if window.from == 0 {
            e.b.with(Binary::Add, position, 1)
        } else {
            let start = self.viewers_before(e, index, position, head);
            let (cursor, latest) =
                (e.b.local(start), e.b.with(Binary::Subtract, clock, window.from));
            e.repeat(|e| {
                let viewer = e.b.read(cursor);
                let its_clock = self.read_field(e, viewer, 0);
                let is_too_near = e.b.less(latest, its_clock);
                e.stop_if(is_too_near);
                e.increment(cursor);
            });
            e.b.read(cursor)
        };
        let entry = self.steps.slot(e, position);
        e.store_words(entry.plus(self.viewers[index]), &[first, end]);
    }

    /// If `is_so`, the new step ends a run of those at which the operand of a `Throughout` is. No
    /// closed window has that step, so nothing follows yet.
    fn extend_run(
        &self,
        e: &mut Emitter<impl Sized>,
        [id, operand]: [FactId; 2],
        is_so: Value,
        [head, position]: [Value; 2],
    ) {
        let before = e.b.with(Binary::Subtract, position, 1);
        let (is_kept, was_so) = (e.b.less(head, position), self.is_so(e, operand, before));
        let (goes_on, far_end) =
            (e.b.all([is_so, is_kept, was_so]), self.read_field(e, before, self.links[id]));
        let start = e.b.select(goes_on, far_end, position);
        let start = e.b.max(start, head);
        // Only a gap that is filled later looks at the start of the run after it.
        if self.circuit.timings[operand].is_late {
            self.link(e, start, id, position);
        }
        self.link(e, position, id, start);
    }

    /// Establishes a fact at the earlier steps that the new one decides.
    fn tell_earlier(
        &self,
        cx: &mut Lowering<'_>,
        id: FactId,
        truths: &[Value],
        [head, position]: [Value; 2],
    ) {
        let (is_kept, before) =
            (cx.b.less(head, position), cx.b.with(Binary::Subtract, position, 1));
        match self.circuit.facts[id] {
            Fact::Next(operand) => {
                cx.when(truths[operand], |cx| self.establish_if(cx, is_kept, id, before))
            }
            Fact::Chain { keeps, .. } => cx.when(truths[id], |cx| {
                let passes_on = self.is_so(cx, keeps, before);
                let follows = cx.b.and(is_kept, passes_on);
                self.establish_if(cx, follows, id, before);
            }),
            Fact::Somewhere(window, operand) => {
                cx.when(truths[operand], |cx| self.spread(cx, id, window, position))
            }
            _ => {}
        }
    }
}

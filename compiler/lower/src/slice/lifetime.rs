//! Starts, schedules and frees slices.

use wai_emit::{Emitter, FOREVER, Fading, Heap, Home, Index};
use wai_ir::{Address, Binary, CellId, Memory, Place, State, Value};
use wai_program::{Effect, Formula, Item, Machine};

use super::{Domain, Schedule, Slices};
use crate::Lowering;
use crate::slice::Slicings;

impl Slicings {
    /// To be called once all the state of slices has been allocated.
    pub fn finish(&self, cx: &mut Lowering<'_>) {
        for slices in &self.all {
            if !cx.timers_in(Some(slices.rows().table)).is_empty() {
                slices.schedule.get_or_init(|| Schedule {
                    first_cell: cx.b.module().cells.len() as u32,
                    heap: Heap::new(cx, &slices.pool),
                    timer: cx.timer(&Home::new(&slices.pool.home.owner), "slices"),
                });
            }
            cx.function(slices.inherit, |cx, params| {
                let (row, source) = (params[0], params[1]);
                let has_source = cx.is_row(source);
                cx.either(
                    has_source,
                    |cx| slices.copy(cx, row, source),
                    |cx| slices.reset(cx, row),
                );
            });
        }
    }
}

impl Slices {
    /// The cells that hold the state of the slice's items.
    pub(super) fn state_cells(&self, e: &Emitter<impl Sized>) -> Vec<CellId> {
        let end = self.schedule.get().map_or(e.b.module().cells.len() as u32, |it| it.first_cell);
        (self.first_cell..end)
            .map(CellId)
            .filter(|&cell| e.table_of(cell) == Some(self.rows().table))
            .collect()
    }

    /// Its buffers keep what they held, which its cells say is nothing.
    pub(super) fn reset(&self, e: &mut Emitter<impl Sized>, row: Value) {
        for cell in self.state_cells(e) {
            let initial = e.initial(cell);
            e.set_in(cell, row, initial);
        }
    }

    fn copy(&self, e: &mut Emitter<impl Sized>, row: Value, source: Value) {
        for cell in self.state_cells(e) {
            let value = e.get_in(cell, source);
            e.set_in(cell, row, value);
        }
        for buffer in e.buffers_in(self.rows().table) {
            let [to, from] = [row, source].map(|row| Address {
                memory: Memory::Region(buffer.region),
                base: e.b.with(Binary::Multiply, row, buffer.bytes as i64),
                offset: 0,
            });
            let bytes = e.b.int(buffer.bytes as i64);
            e.b.copy(to, from, bytes);
        }
    }

    /// Runs `body` on each index of the domain. The list of all slices is kept only if it is read.
    fn each_index_of<C>(
        &self,
        e: &mut Emitter<C>,
        domain: Domain,
        body: impl Fn(&mut Emitter<C>, &Index),
    ) {
        self.indices.iter().filter(|(key, _)| key.0 == domain).for_each(
            |(&(_, by), index)| match by == domain {
                true => body(e, index),
                false => e.if_live(index.usage(), |e| body(e, index)),
            },
        );
    }

    pub(super) fn enter(&self, e: &mut Emitter<impl Sized>, domain: Domain, row: Value) {
        self.each_index_of(e, domain, |e, index| index.insert(e, row));
    }

    /// Frees the present slice.
    pub(super) fn free(&self, e: &mut Emitter<impl Sized>) {
        let Some(row) = e.present_row(Some(self.rows().table)) else { return };
        for &domain in &self.domains {
            let is_it = self.has_domain(e, domain);
            e.when(is_it, |e| self.each_index_of(e, domain, |e, index| index.remove(e, row)));
        }
        self.pool.free(e, row);
    }

    /// After a step, schedules the present slice for its next timer, or frees it if making it
    /// again would give the same. A slice that is woken early is just scheduled again.
    pub(super) fn leave(&self, cx: &mut Lowering<'_>, may_free: bool) {
        let Some(row) = cx.present_row(Some(self.rows().table)) else { return };
        let (mut next, mut scheduled) = (cx.b.int(FOREVER), cx.b.int(FOREVER));
        if let Some(Schedule { heap, .. }) = self.schedule.get() {
            let keys: Vec<_> = cx
                .timers_in(Some(self.rows().table))
                .into_iter()
                .map(|timer| cx.get(timer))
                .collect();
            let clock = cx.clock();
            (next, scheduled) = (cx.earliest_after(clock, keys), heap.scheduled(cx, row));
        }
        let has_no_timer = cx.b.with(Binary::Equal, next, FOREVER);
        let is_dead = if may_free && self.forgets(cx) { self.is_as_new(cx) } else { Value::FALSE };
        let is_dead = cx.b.and(is_dead, has_no_timer);
        if let Some(Schedule { heap, timer, .. }) = self.schedule.get() {
            let (is_earlier, differs) =
                (cx.b.less(next, scheduled), cx.b.not_equal(next, scheduled));
            let must_leave = cx.b.and(is_dead, differs);
            let moves = cx.b.or(is_earlier, must_leave);
            cx.when(moves, |cx| {
                heap.schedule(cx, row, next);
                let [first, _] = heap.top(cx);
                cx.arm(*timer, first);
            });
        }
        let goes_on = cx.b.not(is_dead);
        self.tell_slice(cx, goes_on);
        cx.when(is_dead, |cx| self.free(cx));
    }

    /// Whether a slice that is as new can go. It has to stay if an event or a tick that does not
    /// carry its whole key could bring it to a verdict.
    fn forgets(&self, cx: &Lowering<'_>) -> bool {
        self.needs_whole_key(cx)
            || self.domains.len() == 1
                && cx.analysis.items_of(self.id).all(|(item, _)| {
                    item.steps.periods.is_empty() && !self.is_asked_at_large(cx, item)
                })
    }

    /// Whether the slicing is one automaton that no slice with only some of the keys can violate.
    pub(super) fn needs_whole_key(&self, cx: &Lowering<'_>) -> bool {
        let check = cx.program.checks.iter().find(|check| check.item.slicing == Some(self.id));
        let Some(Formula::Pattern(pattern)) = check.map(|check| &check.formula) else {
            return false;
        };
        let Machine::Finite(finite) = &pattern.automaton.machine else { return false };
        let has_plain_filters = pattern.letters.iter().all(|&letter| {
            let facts = cx.exprs.facts(letter);
            facts.names.len() <= 1 && facts.recalls.is_empty() && !facts.has_past && !facts.has_key
        });
        has_plain_filters
            && cx.analysis.items_of(self.id).count() == 1
            && self.domains.iter().filter(|&&domain| domain != self.whole()).all(|&domain| {
                let seen = (0..pattern.events.len()).filter(|&channel| {
                    cx.program.key_mask(self.id, pattern.events[channel]) & !domain == 0
                });
                !finite.can_be_violated_on(&seen.collect::<Vec<_>>())
            })
    }

    /// Whether an action that lacks the key is judged by the item.
    fn is_asked_at_large(&self, cx: &Lowering<'_>, item: &Item) -> bool {
        let check = cx.program.checks.iter().find(|check| check.item.name == item.name);
        let rule = cx.program.rules.iter().find(|rule| rule.item.name == item.name);
        let halts =
            rule.is_some_and(|rule| rule.effects.iter().any(|(_, effect)| *effect == Effect::Halt));
        let lacks_key = |action| {
            cx.program.schema[action].is_action
                && cx.program.key_mask(self.id, action) != self.whole()
        };
        check.is_some_and(|check| check.gates.iter().any(|&action| lacks_key(action)))
            || halts && cx.program.schema.ids().any(lacks_key)
    }

    fn is_as_new(&self, e: &mut Emitter<impl Sized>) -> Value {
        let is_as_new = e.b.local(Value::TRUE);
        for cell in self.state_cells(e) {
            e.if_live(State::Cell(cell), |e| {
                let (value, initial) = (e.get(cell), e.initial(cell));
                let is_idle = match e.fading.get(&cell).copied() {
                    Some(Fading::Always) => Value::TRUE,
                    Some(Fading::Before(now)) => {
                        let now = e.get(now);
                        e.b.less(value, now)
                    }
                    None => e.are_identical(value, initial),
                };
                e.update(is_as_new, Binary::And, is_idle);
            });
        }
        let words: Vec<_> = self.keys.iter().map(|&key| e.get(key)).collect();
        for &domain in &self.domains {
            let is_it = self.has_domain(e, domain);
            e.when(is_it, |e| {
                let ancestor = self.best_ancestor(e, domain, &words);
                let has_none = e.b.with(Binary::Equal, ancestor, 0);
                e.update(is_as_new, Binary::And, has_none);
            });
        }
        e.b.read(is_as_new)
    }

    /// Takes the slices whose timer is due out of the heap, into a list.
    pub(super) fn take_due(&self, e: &mut Emitter<impl Sized>) -> Option<Place> {
        let (Schedule { heap, timer, .. }, none) = (self.schedule.get()?, e.b.int(0));
        let list = e.b.local(none);
        e.repeat(|e| {
            let ([key, row], clock, forever) = (heap.top(e), e.clock(), e.b.int(FOREVER));
            e.set(*timer, key);
            let is_later = e.b.less(clock, key);
            e.stop_if(is_later);
            heap.schedule(e, row, forever);
            self.enlist(e, list, row);
        });
        Some(list)
    }
}

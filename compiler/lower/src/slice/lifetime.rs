//! Starts, schedules and frees slices.

use std::rc::Rc;

use wai_ir::{Address, Binary, CellId, Memory, Place, State, Value};
use wai_program::{Effect, Formula, Item, Machine};

use super::{Domain, Slices};
use crate::Lowering;
use crate::container::Index;
use crate::state::Home;
use crate::time::FOREVER;

/// When a cell has no bearing on what its slice does next, other than by having its first value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fading {
    /// It matters only along with other cells.
    Always,
    /// Once it is less than this cell.
    Before(CellId),
}

impl Lowering<'_> {
    /// To be called once all the state of slices has been allocated.
    pub fn finish_slices(&mut self) {
        for id in self.slicing_ids() {
            let mut slices = Slices::clone(&self.slices[id.0 as usize]);
            if self.timers.of_slices.contains_key(&id) {
                slices.last_cell = self.b.module().cells.len() as u32;
                slices.schedule = Some((
                    self.heap(&slices.pool),
                    self.timer(&Home::new(&slices.pool.home.owner, None), "slices"),
                ));
            }
            self.function(slices.inherit, |this, params| {
                let (row, source) = (params[0], params[1]);
                let has_source = this.is_row(source);
                this.either(
                    has_source,
                    |this| this.copy_slice(&slices, row, source),
                    |this| this.reset_slice(&slices, row),
                );
            });
            self.slices[id.0 as usize] = Rc::new(slices);
        }
    }

    /// The cells that hold the state of the slice's items.
    pub(super) fn state_cells(&self, slices: &Slices) -> Vec<CellId> {
        let end = slices.last_cell.min(self.b.module().cells.len() as u32);
        (slices.first_cell..end)
            .map(CellId)
            .filter(|&cell| self.table_of(cell) == Some(slices.rows().table))
            .collect()
    }

    fn initial(&mut self, cell: CellId) -> Value {
        let declared = &self.b.module().cells[cell.0 as usize];
        self.b.literal(declared.ty, declared.initial)
    }

    /// Its buffers keep what they held, which its cells say is nothing.
    pub(super) fn reset_slice(&mut self, slices: &Slices, row: Value) {
        for cell in self.state_cells(slices) {
            let initial = self.initial(cell);
            self.set_in(cell, row, initial);
        }
    }

    fn copy_slice(&mut self, slices: &Slices, row: Value, source: Value) {
        for cell in self.state_cells(slices) {
            let value = self.get_in(cell, source);
            self.set_in(cell, row, value);
        }
        for buffer in self
            .buffers
            .clone()
            .into_iter()
            .filter(|buffer| buffer.table == Some(slices.rows().table))
        {
            let [to, from] = [row, source].map(|row| Address {
                memory: Memory::Region(buffer.region),
                base: self.b.with(Binary::Multiply, row, buffer.bytes as i64),
                offset: 0,
            });
            let bytes = self.b.int(buffer.bytes as i64);
            self.b.copy(to, from, bytes);
        }
    }

    /// Runs `body` on each index of the domain. The list of all slices is kept only if it is read.
    fn each_index_of(&mut self, slices: &Slices, domain: Domain, body: impl Fn(&mut Self, &Index)) {
        slices.indices.iter().filter(|(key, _)| key.0 == domain).for_each(|(&(_, by), index)| {
            match by == domain {
                true => body(self, index),
                false => self.if_live(index.usage(), |this| body(this, index)),
            }
        });
    }

    pub(super) fn enter_slice(&mut self, slices: &Slices, domain: Domain, row: Value) {
        self.each_index_of(slices, domain, |this, index| this.insert(index, row));
    }

    /// Frees the present slice.
    pub(super) fn free_slice(&mut self, slices: &Slices) {
        let Some(row) = self.present_row(Some(slices.rows().table)) else { return };
        for &domain in &slices.domains {
            let is_it = self.has_domain(slices, domain);
            self.when(is_it, |this| {
                this.each_index_of(slices, domain, |this, index| this.remove(index, row))
            });
        }
        self.free_row(&slices.pool, row);
    }

    /// After a step, schedules the present slice for its next timer, or frees it if making it
    /// again would give the same. A slice that is woken early is just scheduled again.
    pub(super) fn leave_slice(&mut self, slices: &Slices, may_free: bool) {
        let Some(row) = self.present_row(Some(slices.rows().table)) else { return };
        let (mut next, mut scheduled) = (self.b.int(FOREVER), self.b.int(FOREVER));
        if let Some((heap, _)) = &slices.schedule {
            let keys: Vec<_> = self.timers.of_slices[&slices.id]
                .clone()
                .into_iter()
                .map(|timer| self.get(timer))
                .collect();
            let clock = self.clock();
            (next, scheduled) = (self.earliest_after(clock, keys), self.scheduled(heap, row));
        }
        let has_no_timer = self.b.with(Binary::Equal, next, FOREVER);
        let is_dead =
            if may_free && self.forgets(slices) { self.is_as_new(slices) } else { Value::FALSE };
        let is_dead = self.b.and(is_dead, has_no_timer);
        if let Some((heap, timer)) = &slices.schedule {
            let (is_earlier, differs) =
                (self.b.less(next, scheduled), self.b.not_equal(next, scheduled));
            let must_leave = self.b.and(is_dead, differs);
            let moves = self.b.or(is_earlier, must_leave);
            self.when(moves, |this| {
                this.schedule(heap, row, next);
                let [first, _] = this.heap_top(heap);
                this.arm(*timer, first);
            });
        }
        let goes_on = self.b.not(is_dead);
        self.tell_slice(slices, goes_on);
        self.when(is_dead, |this| this.free_slice(slices));
    }

    /// Whether a slice that is as new can go. It has to stay if an event or a tick that does not
    /// carry its whole key could bring it to a verdict.
    fn forgets(&self, slices: &Slices) -> bool {
        self.needs_whole_key(slices)
            || slices.domains.len() == 1
                && self.items_of(slices.id).all(|(item, _)| {
                    item.steps.periods.is_empty() && !self.is_asked_at_large(slices, item)
                })
    }

    /// Whether the unit is one automaton that no slice with only some of the keys can violate.
    pub(super) fn needs_whole_key(&self, slices: &Slices) -> bool {
        let check = self.program.checks.iter().find(|check| check.item.slicing == Some(slices.id));
        let Some(Formula::Pattern(pattern)) = check.map(|check| &check.formula) else {
            return false;
        };
        let Machine::Finite(finite) = &pattern.automaton.machine else { return false };
        let has_plain_filters = pattern.letters.iter().all(|&letter| {
            let facts = self.exprs.facts(letter);
            facts.names.len() <= 1 && facts.recalls.is_empty() && !facts.has_past && !facts.has_key
        });
        has_plain_filters
            && self.items_of(slices.id).count() == 1
            && slices.domains.iter().filter(|&&domain| domain != slices.whole()).all(|&domain| {
                let seen = (0..pattern.events.len()).filter(|&channel| {
                    self.program.key_mask(slices.id, pattern.events[channel]) & !domain == 0
                });
                !finite.can_be_violated_on(&seen.collect::<Vec<_>>())
            })
    }

    /// Whether an action that lacks the key is judged by the item.
    fn is_asked_at_large(&self, slices: &Slices, item: &Item) -> bool {
        let check = self.program.checks.iter().find(|check| check.item.name == item.name);
        let rule = self.program.rules.iter().find(|rule| rule.item.name == item.name);
        let halts =
            rule.is_some_and(|rule| rule.effects.iter().any(|(_, effect)| *effect == Effect::Halt));
        let lacks_key = |action| {
            self.program.schema[action].is_action
                && self.program.key_mask(slices.id, action) != slices.whole()
        };
        check.is_some_and(|check| check.gates.iter().any(|&action| lacks_key(action)))
            || halts && self.program.schema.ids().any(lacks_key)
    }

    fn is_as_new(&mut self, slices: &Slices) -> Value {
        let is_as_new = self.b.local(Value::TRUE);
        for cell in self.state_cells(slices) {
            self.if_live(State::Cell(cell), |this| {
                let (value, initial) = (this.get(cell), this.initial(cell));
                let is_idle = match this.fading.get(&cell).copied() {
                    Some(Fading::Always) => Value::TRUE,
                    Some(Fading::Before(now)) => {
                        let now = this.get(now);
                        this.b.less(value, now)
                    }
                    None => this.are_identical(value, initial),
                };
                this.update(is_as_new, Binary::And, is_idle);
            });
        }
        let words: Vec<_> = slices.keys.iter().map(|&key| self.get(key)).collect();
        for &domain in &slices.domains {
            let is_it = self.has_domain(slices, domain);
            self.when(is_it, |this| {
                let ancestor = this.best_ancestor(slices, domain, &words);
                let has_none = this.b.with(Binary::Equal, ancestor, 0);
                this.update(is_as_new, Binary::And, has_none);
            });
        }
        self.b.read(is_as_new)
    }

    /// Takes the slices whose timer is due out of the heap, into a list.
    pub(super) fn due_slices(&mut self, slices: &Slices) -> Option<Place> {
        let ((heap, timer), none) = (slices.schedule.as_ref()?, self.b.int(0));
        let list = self.b.local(none);
        self.repeat(|this| {
            let ([key, row], clock, forever) =
                (this.heap_top(heap), this.clock(), this.b.int(FOREVER));
            this.set(*timer, key);
            let is_later = this.b.less(clock, key);
            this.stop_if(is_later);
            this.schedule(heap, row, forever);
            this.enlist(slices, list, row);
        });
        Some(list)
    }
}

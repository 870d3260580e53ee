//! Finds, and if need be makes, the slices that an event reaches.

use wai_ir::{Address, Binary, Memory, Place, Ty, Unary, Value, Width};

use super::{Domain, Slices, within};
use crate::Lowering;
use crate::expr::{Arrival, Env, Val};
use crate::step::{Change, Trigger};

/// The keys that an event carries.
pub(super) struct Binding {
    domain: Domain,
    /// For each key, as an integer; 0 where it is not bound.
    words: Vec<Value>,
    pub vals: Vec<Val>,
    pub is_known: Value,
}

/// How a slice comes to be made.
#[derive(Clone, Copy)]
struct Making {
    is_provisional: Value,
    /// Turns false if there is no room.
    has_room: Place,
}

impl Lowering<'_> {
    pub(super) fn bind(&mut self, slices: &Slices, arrival: &Arrival) -> Binding {
        let (mut env, zero) = (self.at_rest(None), self.b.int(0));
        env.arrival = Some(arrival.clone());
        let (fields, mut known) = (self.program.binding(slices.id, arrival.event), Vec::new());
        let (words, vals) = (0..slices.keys.len())
            .map(|index| {
                let Some(&Some(field)) = fields.get(index) else {
                    return (zero, self.unknown(Ty::Int));
                };
                let val = self.eval(&mut env, field);
                known.push(self.is_known(val));
                (
                    if self.ty(field) == Ty::Bool {
                        self.b.unary(Unary::BoolToInt, val.value)
                    } else {
                        val.value
                    },
                    val,
                )
            })
            .unzip();
        Binding {
            domain: self.program.key_mask(slices.id, arrival.event),
            words,
            vals,
            is_known: self.b.all(known),
        }
    }

    /// Runs `body` in each slice that extends the binding, whose keys must be known. It may free
    /// its slice. Says whether there was room for all of them.
    pub(super) fn reach(
        &mut self,
        slices: &Slices,
        binding: &Binding,
        is_provisional: bool,
        body: impl FnOnce(&mut Self),
    ) -> Value {
        let making = Making {
            is_provisional: self.b.bool(is_provisional),
            has_room: self.b.local(Value::TRUE),
        };
        let (bound, words) = (binding.domain, &binding.words);
        if bound == slices.whole() {
            let row = self.ensure(slices, bound, words, making, |this| {
                this.best_ancestor(slices, bound, words)
            });
            let exists = self.is_row(row);
            self.when(exists, |this| this.in_row(slices.rows(), row, body));
            return exists;
        }
        // Larger domains come first, so each new slice is copied from its most informed ancestor.
        for &domain in slices.domains.iter().filter(|&domain| domain | bound != *domain) {
            self.each_match(
                &slices.indices[&(domain, domain & bound)],
                &within(domain & bound, words),
                |this, source| {
                    let joined = slices.keys.iter().zip(words).enumerate();
                    let joined: Vec<_> =
                        joined
                            .map(|(index, (&key, &word))| {
                                if bound >> index & 1 == 1 {
                                    word
                                } else {
                                    this.get_in(key, source)
                                }
                            })
                            .collect();
                    this.ensure(slices, domain | bound, &joined, making, |_| source);
                },
            );
        }
        if slices.domains.contains(&bound) {
            self.ensure(slices, bound, words, making, |this| this.b.int(0));
        }
        self.each_extending(slices, bound, words, body);
        self.b.read(making.has_room)
    }

    /// Makes the slice with no key wherever something is judged before any key has come.
    pub fn start_slices(&mut self) {
        for slices in self.slices.clone() {
            if !self.asked_with(slices.id).contains(&0) || self.needs_whole_key(&slices) {
                continue;
            }
            let (words, none) = (vec![self.b.int(0); slices.keys.len()], self.b.int(0));
            let making =
                Making { is_provisional: Value::FALSE, has_room: self.b.local(Value::TRUE) };
            let row = self.ensure(&slices, 0, &words, making, |_| none);
            let start = Change { trigger: &Trigger::Tick(Vec::new()), vars: Default::default() };
            self.in_row(slices.rows(), row, |this| this.look_again(&slices, &start));
        }
    }

    /// Runs `body` in every slice. It may free its slice.
    pub(super) fn each_slice(&mut self, slices: &Slices, body: impl FnOnce(&mut Self)) {
        self.each_extending(slices, 0, &[], body);
    }

    fn each_extending(
        &mut self,
        slices: &Slices,
        bound: Domain,
        words: &[Value],
        body: impl FnOnce(&mut Self),
    ) {
        let (keys, none) = (within(bound, words), self.b.int(0));
        let list = self.b.local(none);
        for &domain in slices.domains.iter().filter(|&domain| domain & bound == bound) {
            self.each_match(&slices.indices[&(domain, bound)], &keys, |this, row| {
                this.enlist(slices, list, row)
            });
        }
        self.each_listed(slices, list, body);
    }

    pub(super) fn enlist(&mut self, slices: &Slices, list: Place, row: Value) {
        let first = self.b.read(list);
        self.set_in(slices.pool.link, row, first);
        self.b.write(list, row);
    }

    pub(super) fn each_listed(
        &mut self,
        slices: &Slices,
        list: Place,
        body: impl FnOnce(&mut Self),
    ) {
        let first = self.b.read(list);
        self.each_linked(first, slices.pool.link, |this, row| {
            this.in_row(slices.rows(), row, body)
        });
    }

    /// The most informed slice that a binding extends, or 0.
    pub(super) fn best_ancestor(
        &mut self,
        slices: &Slices,
        domain: Domain,
        words: &[Value],
    ) -> Value {
        let none = self.b.int(0);
        slices.domains.iter().filter(|&&part| part != domain && part & domain == part).fold(
            none,
            |best, &part| {
                let (row, has_better) = (
                    self.find(&slices.indices[&(part, part)], &within(part, words)),
                    self.is_row(best),
                );
                self.b.select(has_better, best, row)
            },
        )
    }

    /// Like `ensure`, for a slice that the host asks for.
    pub(super) fn find_or_make(
        &mut self,
        slices: &Slices,
        domain: Domain,
        words: &[Value],
    ) -> Value {
        let making = Making { is_provisional: Value::FALSE, has_room: self.b.local(Value::TRUE) };
        self.ensure(slices, domain, words, making, |this| this.best_ancestor(slices, domain, words))
    }

    /// The slice with that binding, or 0 if there is no room for it.
    fn ensure(
        &mut self,
        slices: &Slices,
        domain: Domain,
        words: &[Value],
        making: Making,
        source: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let found = self.find(&slices.indices[&(domain, domain)], &within(domain, words));
        let (result, is_missing) = (self.b.local(found), self.b.with(Binary::Equal, found, 0));
        self.when(is_missing, |this| {
            let (source, row) = (source(this), this.take_row(&slices.pool));
            let (has_room, number, is_late) = (
                this.is_row(row),
                this.b.int(domain.into()),
                this.may_have_missed(slices, domain, words, source),
            );
            this.update(making.has_room, Binary::And, has_room);
            this.b.write(result, row);
            this.when(has_room, |this| {
                let own = [
                    (slices.domain, number),
                    (slices.is_provisional, making.is_provisional),
                    (slices.is_late, is_late),
                ];
                for (cell, value) in
                    slices.keys.iter().copied().zip(words.iter().copied()).chain(own)
                {
                    this.set_in(cell, row, value);
                }
                if this.b.constant(source) == Some(0) {
                    this.reset_slice(slices, row);
                } else {
                    this.b.call(slices.inherit, &[row, source]);
                }
                this.enter_slice(slices, domain, row);
            });
        });
        self.b.read(result)
    }

    fn may_have_missed(
        &mut self,
        slices: &Slices,
        domain: Domain,
        words: &[Value],
        source: Value,
    ) -> Value {
        let (has_overflowed, is_late) =
            (self.get(slices.has_overflowed), self.b.local(Value::FALSE));
        self.rarely(has_overflowed, |this| {
            let mark = this.missed_mark(slices, words);
            let was_missed = if domain == slices.whole() {
                this.b.load(mark, Width::Bool)
            } else {
                Value::FALSE
            };
            let causes =
                [was_missed, this.get(slices.has_missed_part), this.get_in(slices.is_late, source)];
            let any = this.b.any(causes);
            this.b.write(is_late, any);
        });
        self.b.read(is_late)
    }

    /// Notes that the binding's slices have missed an event.
    pub(super) fn note_missed(&mut self, slices: &Slices, binding: &Binding) {
        self.set(slices.has_overflowed, Value::TRUE);
        if binding.domain == slices.whole() {
            let mark = self.missed_mark(slices, &binding.words);
            self.b.store(mark, Width::Bool, Value::TRUE);
        } else {
            self.set(slices.has_missed_part, Value::TRUE);
        }
    }

    fn missed_mark(&mut self, slices: &Slices, words: &[Value]) -> Address {
        let (hash, bytes) =
            (self.hash(words), self.b.module().regions[slices.missed.0 as usize].bytes);
        Address {
            memory: Memory::Region(slices.missed),
            base: self.b.with(Binary::And, hash, bytes as i64 - 1),
            offset: 0,
        }
    }

    /// What `env` is within the present slice.
    pub(super) fn in_slice(&self, env: &Env, slices: &Slices) -> Env {
        env.afresh(Some(slices.id))
    }
}

//! Finds, and if need be makes, the slices that an event reaches.

use wai_emit::{Emitter, Val, hash};
use wai_ir::{Address, Binary, Memory, Place, Ty, Unary, Value, Width};

use super::{Domain, Slices, within};
use crate::Lowering;
use crate::expr::{Arrival, Env};
use crate::slice::Slicings;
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

impl Slices {
    pub(super) fn bind(&self, cx: &mut Lowering<'_>, arrival: &Arrival) -> Binding {
        let (mut env, zero) = (Env::at_rest(cx, None), cx.b.int(0));
        env.arrival = Some(arrival.clone());
        let (fields, mut known) = (cx.program.binding(self.id, arrival.event), Vec::new());
        let (words, vals) = (0..self.keys.len())
            .map(|index| {
                let Some(&Some(field)) = fields.get(index) else {
                    return (zero, cx.unknown(Ty::Int));
                };
                let val = env.eval(cx, field);
                known.push(cx.is_known(val));
                (
                    if cx.ty(field) == Ty::Bool {
                        cx.b.unary(Unary::BoolToInt, val.value)
                    } else {
                        val.value
                    },
                    val,
                )
            })
            .unzip();
        Binding {
            domain: cx.program.key_mask(self.id, arrival.event),
            words,
            vals,
            is_known: cx.b.all(known),
        }
    }

    /// Runs `body` in each slice that extends the binding, whose keys must be known. It may free
    /// its slice. Says whether there was room for all of them.
    pub(super) fn reach<C>(
        &self,
        e: &mut Emitter<C>,
        binding: &Binding,
        is_provisional: bool,
        body: impl FnOnce(&mut Emitter<C>),
    ) -> Value {
        let making =
            Making { is_provisional: e.b.bool(is_provisional), has_room: e.b.local(Value::TRUE) };
        let (bound, words) = (binding.domain, &binding.words);
        if bound == self.whole() {
            let row = self.ensure(e, bound, words, making, |e| self.best_ancestor(e, bound, words));
            let exists = e.is_row(row);
            e.when(exists, |e| e.in_row(self.rows(), row, body));
            return exists;
        }
        // Larger domains come first, so each new slice is copied from its most informed ancestor.
        for &domain in self.domains.iter().filter(|&domain| domain | bound != *domain) {
            self.indices[&(domain, domain & bound)].each_match(
                e,
                &within(domain & bound, words),
                |e, source| {
                    let joined = self.keys.iter().zip(words).enumerate();
                    let joined: Vec<_> = joined
                        .map(
                            |(index, (&key, &word))| {
                                if bound >> index & 1 == 1 { word } else { e.get_in(key, source) }
                            },
                        )
                        .collect();
                    self.ensure(e, domain | bound, &joined, making, |_| source);
                },
            );
        }
        if self.domains.contains(&bound) {
            self.ensure(e, bound, words, making, |e| e.b.int(0));
        }
        self.each_extending(e, bound, words, body);
        e.b.read(making.has_room)
    }

    /// Runs `body` in every slice. It may free its slice.
    pub(super) fn each<C>(&self, e: &mut Emitter<C>, body: impl FnOnce(&mut Emitter<C>)) {
        self.each_extending(e, 0, &[], body);
    }

    fn each_extending<C>(
        &self,
        e: &mut Emitter<C>,
        bound: Domain,
        words: &[Value],
        body: impl FnOnce(&mut Emitter<C>),
    ) {
        let (keys, none) = (within(bound, words), e.b.int(0));
        let list = e.b.local(none);
        for &domain in self.domains.iter().filter(|&domain| domain & bound == bound) {
            self.indices[&(domain, bound)].each_match(e, &keys, |e, row| self.enlist(e, list, row));
        }
        self.each_listed(e, list, body);
    }

    pub(super) fn enlist(&self, e: &mut Emitter<impl Sized>, list: Place, row: Value) {
        let first = e.b.read(list);
        e.set_in(self.pool.link, row, first);
        e.b.write(list, row);
    }

    pub(super) fn each_listed<C>(
        &self,
        e: &mut Emitter<C>,
        list: Place,
        body: impl FnOnce(&mut Emitter<C>),
    ) {
        let first = e.b.read(list);
        e.each_linked(first, self.pool.link, |e, row| e.in_row(self.rows(), row, body));
    }

    /// The most informed slice that a binding extends, or 0.
    pub(super) fn best_ancestor(
        &self,
        e: &mut Emitter<impl Sized>,
        domain: Domain,
        words: &[Value],
    ) -> Value {
        let none = e.b.int(0);
        self.domains.iter().filter(|&&part| part != domain && part & domain == part).fold(
            none,
            |best, &part| {
                let (row, has_better) =
                    (self.indices[&(part, part)].find(e, &within(part, words)), e.is_row(best));
                e.b.select(has_better, best, row)
            },
        )
    }

    /// Like `ensure`, for a slice that the host asks for.
    pub(super) fn find_or_make(
        &self,
        e: &mut Emitter<impl Sized>,
        domain: Domain,
        words: &[Value],
    ) -> Value {
        let making = Making { is_provisional: Value::FALSE, has_room: e.b.local(Value::TRUE) };
        self.ensure(e, domain, words, making, |e| self.best_ancestor(e, domain, words))
    }

    /// The slice with that binding, or 0 if there is no room for it.
    fn ensure<C>(
        &self,
        e: &mut Emitter<C>,
        domain: Domain,
        words: &[Value],
        making: Making,
        source: impl FnOnce(&mut Emitter<C>) -> Value,
    ) -> Value {
        let found = self.indices[&(domain, domain)].find(e, &within(domain, words));
        let (result, is_missing) = (e.b.local(found), e.b.with(Binary::Equal, found, 0));
        e.when(is_missing, |e| {
            let (source, row) = (source(e), self.pool.take(e));
            let (has_room, number, is_late) = (
                e.is_row(row),
                e.b.int(domain.into()),
                self.may_have_missed(e, domain, words, source),
            );
            e.update(making.has_room, Binary::And, has_room);
            e.b.write(result, row);
            e.when(has_room, |e| {
                let own = [
                    (self.domain, number),
                    (self.is_provisional, making.is_provisional),
                    (self.is_late, is_late),
                ];
                for (cell, value) in self.keys.iter().copied().zip(words.iter().copied()).chain(own)
                {
                    e.set_in(cell, row, value);
                }
                if e.b.constant(source) == Some(0) {
                    self.reset(e, row);
                } else {
                    e.b.call(self.inherit, &[row, source]);
                }
                self.enter(e, domain, row);
            });
        });
        e.b.read(result)
    }

    fn may_have_missed(
        &self,
        e: &mut Emitter<impl Sized>,
        domain: Domain,
        words: &[Value],
        source: Value,
    ) -> Value {
        let (has_overflowed, is_late) = (e.get(self.has_overflowed), e.b.local(Value::FALSE));
        e.rarely(has_overflowed, |e| {
            let mark = self.missed_mark(e, words);
            let was_missed =
                if domain == self.whole() { e.b.load(mark, Width::Bool) } else { Value::FALSE };
            let causes = [was_missed, e.get(self.has_missed_part), e.get_in(self.is_late, source)];
            let any = e.b.any(causes);
            e.b.write(is_late, any);
        });
        e.b.read(is_late)
    }

    /// Notes that the binding's slices have missed an event.
    pub(super) fn note_missed(&self, e: &mut Emitter<impl Sized>, binding: &Binding) {
        e.set(self.has_overflowed, Value::TRUE);
        if binding.domain == self.whole() {
            let mark = self.missed_mark(e, &binding.words);
            e.b.store(mark, Width::Bool, Value::TRUE);
        } else {
            e.set(self.has_missed_part, Value::TRUE);
        }
    }

    fn missed_mark(&self, e: &mut Emitter<impl Sized>, words: &[Value]) -> Address {
        let (hash, bytes) = (hash(e, words), e.b.module().regions[self.missed.0 as usize].bytes);
        Address {
            memory: Memory::Region(self.missed),
            base: e.b.with(Binary::And, hash, bytes as i64 - 1),
            offset: 0,
        }
    }
}

impl Slicings {
    /// Makes the slice with no key wherever something is judged before any key has come.
    pub fn start(&self, cx: &mut Lowering<'_>) {
        for slices in &self.all {
            if !cx.analysis.asked_with(slices.id).contains(&0) || slices.needs_whole_key(cx) {
                continue;
            }
            let (words, none) = (vec![cx.b.int(0); slices.keys.len()], cx.b.int(0));
            let making = Making { is_provisional: Value::FALSE, has_room: cx.b.local(Value::TRUE) };
            let row = slices.ensure(cx, 0, &words, making, |_| none);
            let start = Change { trigger: &Trigger::Tick(Vec::new()), vars: Default::default() };
            cx.in_row(slices.rows(), row, |cx| slices.look_again(cx, &start));
        }
    }
}

/// What `env` is within the present slice.
pub(super) fn in_slice(env: &Env, slices: &Slices) -> Env {
    env.afresh(Some(slices.id))
}

//! An `ere` or an `fsm`. With one state and known filters, a step is a shift of a constant.

use wai_automata::Finite;
use wai_emit::{Emitter, Home, Table, Truth, bits_for};
use wai_ir::{Binary, CellId, Place, Unary, Value};
use wai_program::Pattern;

use super::Reading;
use crate::Lowering;

/// Up to this many moves are tried in straight code, which a prover reads exactly.
const MAX_UNROLLED_MOVES: usize = 32;

#[derive(Debug)]
pub(crate) struct FiniteMonitor {
    pub states: usize,
    /// The state times the bits of an entry, which is its place in a row; 0 while in doubt.
    state: CellId,
    /// `None` if no step can be unknown.
    doubt: Option<Doubt>,
    /// For each channel, a row for each combination: the next `state`, plus 1 for a violation.
    tables: Vec<Table>,
    bits: i64,
}

impl FiniteMonitor {
    /// Those that say which states it may be in.
    pub(super) fn cells(&self) -> Vec<CellId> {
        let doubt = self.doubt.iter().flat_map(|it| it.members.iter().copied().chain([it.is_on]));
        doubt.chain([self.state]).collect()
    }
}

#[derive(Debug)]
struct Doubt {
    /// Whether it may be in several states. If not, the other cells are zero.
    is_on: CellId,
    /// A bit for each state that it may be in.
    members: Vec<CellId>,
    /// Whether the doubt has any other cause than waiting.
    is_spoiled: CellId,
}

/// What may come of a step that is in doubt.
struct Outcomes {
    members: Vec<Value>,
    may_hold: Value,
    may_violate: Value,
    is_spoiled: Value,
}

impl FiniteMonitor {
    pub(super) fn new(
        cx: &mut Lowering<'_>,
        home: &Home,
        pattern: &Pattern,
        finite: &Finite,
    ) -> FiniteMonitor {
        let states = finite.moves.len();
        let mut bits = 2;
        while bits_for((states as u64 - 1) * u64::from(bits) + 1) > bits {
            bits *= 2;
        }
        let tables = (0..pattern.events.len()).map(|channel| {
            let moves = (finite.alphabet.of_channel(channel))
                .flat_map(|symbol| finite.moves.iter().map(move |row| row[symbol]));
            let entries = moves.map(|it| it.to as u64 * u64::from(bits) + u64::from(it.violates));
            Table::new(cx, "moves", bits, &entries.collect::<Vec<_>>())
        });
        let tables = tables.collect();
        let mut steps = pattern.events.iter().zip(&pattern.automaton.channels);
        let may_doubt =
            steps.any(|(&event, it)| !it.groups.is_empty() || cx.program.schema[event].is_emitted);
        let doubt = may_doubt.then(|| Doubt {
            is_on: cx.bool_cell(home, "in_doubt", false),
            members: (0..states.div_ceil(64)).map(|_| cx.int_cell(home, "states", 0)).collect(),
            is_spoiled: cx.bool_cell(home, "spoiled", false),
        });
        let state = cx.int_cell(home, "state", 0);
        FiniteMonitor { states, state, doubt, tables, bits: bits.into() }
    }

    pub(super) fn verdict(&self, e: &mut Emitter<impl Sized>, reading: &Reading) -> Truth {
        let entry = self.known_move(e, reading);
        let violates = e.has_bit(entry, 0);
        let known = e.certain(violates).not();
        let Some(doubt) = &self.doubt else { return known };
        let is_in_doubt = doubt.is_in_doubt(e, reading);
        let places = [known.yes, known.no, Value::FALSE].map(|value| e.b.local(value));
        e.rarely(is_in_doubt, |e| {
            let Outcomes { may_hold, may_violate, is_spoiled, .. } =
                self.outcomes(e, doubt, reading);
            let is_open = e.b.and(may_hold, may_violate);
            let truth = [e.b.not(may_violate), e.b.not(may_hold), e.b.and_not(is_open, is_spoiled)];
            places.into_iter().zip(truth).for_each(|(place, value)| e.b.write(place, value));
        });
        let [yes, no, waits] = places.map(|place| e.b.read(place));
        Truth { yes, no, waits }
    }

    pub(super) fn take_step(&self, e: &mut Emitter<impl Sized>, reading: &Reading) {
        let entry = self.known_move(e, reading);
        let next = e.b.with(Binary::And, entry, !1);
        let next = e.b.local(next);
        if let Some(doubt) = &self.doubt {
            let is_in_doubt = doubt.is_in_doubt(e, reading);
            e.rarely(is_in_doubt, |e| self.move_in_doubt(e, doubt, reading, next));
        }
        let next = e.b.read(next);
        e.set(self.state, next);
    }

    /// The state, or -1 and then a bit for each that it may be in.
    pub(super) fn position(&self, e: &mut Emitter<impl Sized>) -> Vec<Value> {
        let state = self.present_state(e);
        let Some(doubt) = &self.doubt else { return vec![state] };
        let (is_on, none) = (e.get(doubt.is_on), e.b.int(-1));
        let state = e.b.select(is_on, none, state);
        [state].into_iter().chain(doubt.members.iter().map(|&cell| e.get(cell))).collect()
    }

    /// The first while it is in doubt.
    pub(super) fn present_state(&self, e: &mut Emitter<impl Sized>) -> Value {
        let place = e.get(self.state);
        self.state_at(e, place)
    }

    fn state_at(&self, e: &mut Emitter<impl Sized>, place: Value) -> Value {
        match e.b.constant(place) {
            Some(place) => e.b.int(place as i64 / self.bits),
            None => e.b.with(Binary::ShiftRight, place, self.bits.ilog2().into()),
        }
    }

    /// The table's entry, if nothing is in doubt.
    fn known_move(&self, e: &mut Emitter<impl Sized>, reading: &Reading) -> Value {
        let mut row = e.b.int(0);
        for (group, stride) in reading.channel.digits() {
            for (digit, letter) in (1..).zip(group) {
                let fits = e.b.unary(Unary::BoolToInt, reading.fits[letter].yes);
                let weight = digit * (stride * self.states) as i64 * self.bits;
                let offset = e.b.with(Binary::Multiply, fits, weight);
                row = e.b.add(row, offset);
            }
        }
        let state = e.get(self.state);
        let position = e.b.add(row, state);
        self.tables[reading.index].look_up_at(e, position)
    }

    /// Tries every combination that may be this step's, from every state that it may be in.
    fn outcomes<C>(&self, e: &mut Emitter<C>, doubt: &Doubt, reading: &Reading) -> Outcomes {
        let (is_on, place) = (e.get(doubt.is_on), e.get(self.state));
        let (state, is_single) = (self.state_at(e, place), e.b.not(is_on));
        let mut before: Vec<_> = doubt.members.iter().map(|&cell| e.get(cell)).collect();
        insert_member(e, &mut before, state, is_single);

        // An event that may not have come leaves every state as it is.
        let (zero, may_be_absent) = (e.b.int(0), e.b.not(reading.is_certain));
        let after = before.iter().map(|&word| {
            let kept = e.b.select(may_be_absent, word, zero);
            e.b.local(kept)
        });
        let after: Vec<_> = after.collect();
        let [may_hold, may_violate] = [may_be_absent, Value::FALSE].map(|it| e.b.local(it));
        let combinations = reading.channel.combinations();
        let unrolls = combinations * self.states <= MAX_UNROLLED_MOVES;
        let is_possible = |e: &mut Emitter<C>, at| reading.may_be_combination(e, at);
        each_where(e, combinations, unrolls, is_possible, |e, combination, is_possible| {
            let row = e.b.with(Binary::Multiply, combination, self.states as i64);
            let is_member = |e: &mut Emitter<C>, state| is_among(e, &before, state);
            each_where(e, self.states, unrolls, is_member, |e, state, is_member| {
                let (applies, index) = (e.b.and(is_possible, is_member), e.b.add(row, state));
                let entry = self.tables[reading.index].look_up(e, index);
                let (violates, next) = (e.has_bit(entry, 0), self.state_at(e, entry));
                let (holds, violates) =
                    (e.b.and_not(applies, violates), e.b.and(applies, violates));
                e.update(may_hold, Binary::Or, holds);
                e.update(may_violate, Binary::Or, violates);
                let mut words: Vec<_> = after.iter().map(|&word| e.b.read(word)).collect();
                insert_member(e, &mut words, next, applies);
                after.iter().zip(words).for_each(|(&place, word)| e.b.write(place, word));
            });
        });
        let mut causes: Vec<_> = reading.fits.values().map(|it| e.is_spoiled(it.val())).collect();
        causes.extend([e.get(doubt.is_spoiled), may_be_absent]);
        Outcomes {
            members: after.into_iter().map(|word| e.b.read(word)).collect(),
            may_hold: e.b.read(may_hold),
            may_violate: e.b.read(may_violate),
            is_spoiled: e.b.any(causes),
        }
    }

    fn move_in_doubt<C>(&self, e: &mut Emitter<C>, doubt: &Doubt, reading: &Reading, next: Place) {
        let Outcomes { members, is_spoiled, .. } = self.outcomes(e, doubt, reading);
        let zero = e.b.int(0);
        let [count, last] = [zero; 2].map(|zero| e.b.local(zero));
        let is_member = |e: &mut Emitter<C>, state| is_among(e, &members, state);
        let unrolls = self.states <= MAX_UNROLLED_MOVES;
        each_where(e, self.states, unrolls, is_member, |e, state, is_member| {
            let one = e.b.unary(Unary::BoolToInt, is_member);
            let place = e.b.with(Binary::Multiply, state, self.bits);
            let place = e.b.select(is_member, place, zero);
            e.update(count, Binary::Add, one);
            e.update(last, Binary::Max, place);
        });
        let (count, last) = (e.b.read(count), e.b.read(last));
        let is_on = e.b.with(Binary::NotEqual, count, 1);
        let (state, is_spoiled) = (e.b.select(is_on, zero, last), e.b.and(is_on, is_spoiled));
        e.b.write(next, state);
        e.set(doubt.is_on, is_on);
        e.set(doubt.is_spoiled, is_spoiled);
        for (&cell, word) in doubt.members.iter().zip(members) {
            let word = e.b.select(is_on, word, zero);
            e.set(cell, word);
        }
    }
}

impl<'p> Reading<'p> {
    /// Whether there is a state in which the step may be a violation.
    pub(super) fn may_violate_anywhere(
        &self,
        e: &mut Emitter<impl Sized>,
        finite: &Finite,
    ) -> Value {
        let mut may_violate = Value::FALSE;
        for (combination, symbol) in (0..).zip(finite.alphabet.of_channel(self.index)) {
            if finite.moves.iter().any(|row| row[symbol].violates) {
                let combination = e.b.int(combination);
                let is_possible = self.may_be_combination(e, combination);
                may_violate = e.b.or(may_violate, is_possible);
            }
        }
        may_violate
    }

    fn may_be_combination(&self, e: &mut Emitter<impl Sized>, combination: Value) -> Value {
        let mut is_possible = Value::TRUE;
        for (group, stride) in self.channel.digits() {
            let (stride, radix) = (stride as i64, group.len() as i64 + 1);
            let digit = match e.b.constant(combination) {
                Some(combination) => e.b.int(combination as i64 / stride % radix),
                None => {
                    let shifted = e.b.with(Binary::Divide, combination, stride);
                    e.b.with(Binary::Remainder, shifted, radix)
                }
            };
            for (place, letter) in (1..).zip(group) {
                let (fits, is_it) = (self.fits[letter], e.b.with(Binary::Equal, digit, place));
                let is_refuted = e.b.select(is_it, fits.no, fits.yes);
                is_possible = e.b.and_not(is_possible, is_refuted);
            }
        }
        is_possible
    }
}

impl Doubt {
    fn is_in_doubt(&self, e: &mut Emitter<impl Sized>, reading: &Reading) -> Value {
        let known: Vec<_> = reading.fits.values().map(|fits| e.is_known(fits.val())).collect();
        let is_clear = e.b.all(known.into_iter().chain([reading.is_certain]));
        let is_on = e.get(self.is_on);
        e.b.implies(is_clear, is_on)
    }
}

/// Runs `body` for the indices that pass `test`. Unrolled, it runs for all and is told which do.
fn each_where<C>(
    e: &mut Emitter<C>,
    count: usize,
    unrolls: bool,
    test: impl Fn(&mut Emitter<C>, Value) -> Value,
    body: impl Fn(&mut Emitter<C>, Value, Value),
) {
    if unrolls {
        return (0..count as i64).for_each(|index| {
            let index = e.b.int(index);
            let passes = test(e, index);
            body(e, index, passes);
        });
    }
    let count = e.b.int(count as i64);
    e.each_index(count, |e, index| {
        let passes = test(e, index);
        e.when(passes, |e| body(e, index, Value::TRUE));
    });
}

/// For each word of a set, the bit that it has for `state`.
fn member_bits(e: &mut Emitter<impl Sized>, words: usize, state: Value) -> Vec<Value> {
    let (one, shift) = (e.b.int(1), e.b.with(Binary::And, state, 63));
    let bit = e.b.binary(Binary::ShiftLeft, one, shift);
    if words == 1 {
        return vec![bit];
    }
    let (index, zero) = (e.b.with(Binary::ShiftRight, state, 6), e.b.int(0));
    let bits = (0..words as i64).map(|word| {
        let is_it = e.b.with(Binary::Equal, index, word);
        e.b.select(is_it, bit, zero)
    });
    bits.collect()
}

fn insert_member(e: &mut Emitter<impl Sized>, words: &mut [Value], state: Value, condition: Value) {
    let (bits, zero) = (member_bits(e, words.len(), state), e.b.int(0));
    for (word, bit) in words.iter_mut().zip(bits) {
        let bit = e.b.select(condition, bit, zero);
        *word = e.b.or(*word, bit);
    }
}

fn is_among(e: &mut Emitter<impl Sized>, words: &[Value], state: Value) -> Value {
    let bits = member_bits(e, words.len(), state);
    words.iter().zip(bits).fold(Value::FALSE, |is_found, (&word, bit)| {
        let masked = e.b.and(word, bit);
        let is_set = e.b.with(Binary::NotEqual, masked, 0);
        e.b.or(is_found, is_set)
    })
}

//! An `ere` or an `fsm`. With one state and known filters, a step is a shift of a constant.

use wai_automata::Finite;
use wai_ir::{Binary, CellId, Place, Unary, Value};
use wai_program::Pattern;

use super::Reading;
use super::table::{Table, bits_for};
use crate::Lowering;
use crate::expr::Truth;
use crate::state::Home;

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

impl Lowering<'_> {
    pub(super) fn finite_monitor(
        &mut self,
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
            self.packed("moves", bits, &entries.collect::<Vec<_>>())
        });
        let tables = tables.collect();
        let mut steps = pattern.events.iter().zip(&pattern.automaton.channels);
        let may_doubt = steps
            .any(|(&event, it)| !it.groups.is_empty() || self.program.schema[event].is_emitted);
        let doubt = may_doubt.then(|| Doubt {
            is_on: self.bool_cell(home, "in_doubt", false),
            members: (0..states.div_ceil(64)).map(|_| self.int_cell(home, "states", 0)).collect(),
            is_spoiled: self.bool_cell(home, "spoiled", false),
        });
        let state = self.int_cell(home, "state", 0);
        FiniteMonitor { states, state, doubt, tables, bits: bits.into() }
    }

    pub(super) fn finite_verdict(&mut self, monitor: &FiniteMonitor, reading: &Reading) -> Truth {
        let entry = self.known_move(monitor, reading);
        let violates = self.has_bit(entry, 0);
        let known = self.certain(violates).not();
        let Some(doubt) = &monitor.doubt else { return known };
        let is_in_doubt = self.is_in_doubt(doubt, reading);
        let places = [known.yes, known.no, Value::FALSE].map(|value| self.b.local(value));
        self.rarely(is_in_doubt, |this| {
            let Outcomes { may_hold, may_violate, is_spoiled, .. } =
                this.outcomes(monitor, doubt, reading);
            let is_open = this.b.and(may_hold, may_violate);
            let truth = [
                this.b.not(may_violate),
                this.b.not(may_hold),
                this.b.and_not(is_open, is_spoiled),
            ];
            places.into_iter().zip(truth).for_each(|(place, value)| this.b.write(place, value));
        });
        let [yes, no, waits] = places.map(|place| self.b.read(place));
        Truth { yes, no, waits }
    }

    /// Whether there is a state in which the step may be a violation.
    pub(super) fn may_violate_anywhere(&mut self, finite: &Finite, reading: &Reading) -> Value {
        let mut may_violate = Value::FALSE;
        for (combination, symbol) in (0..).zip(finite.alphabet.of_channel(reading.index)) {
            if finite.moves.iter().any(|row| row[symbol].violates) {
                let combination = self.b.int(combination);
                let is_possible = self.may_be_combination(reading, combination);
                may_violate = self.b.or(may_violate, is_possible);
            }
        }
        may_violate
    }

    pub(super) fn move_finite(&mut self, monitor: &FiniteMonitor, reading: &Reading) {
        let entry = self.known_move(monitor, reading);
        let next = self.b.with(Binary::And, entry, !1);
        let next = self.b.local(next);
        if let Some(doubt) = &monitor.doubt {
            let is_in_doubt = self.is_in_doubt(doubt, reading);
            self.rarely(is_in_doubt, |this| this.move_in_doubt(monitor, doubt, reading, next));
        }
        let next = self.b.read(next);
        self.set(monitor.state, next);
    }

    /// The state, or -1 and then a bit for each that it may be in.
    pub(super) fn finite_position(&mut self, monitor: &FiniteMonitor) -> Vec<Value> {
        let state = self.present_state(monitor);
        let Some(doubt) = &monitor.doubt else { return vec![state] };
        let (is_on, none) = (self.get(doubt.is_on), self.b.int(-1));
        let state = self.b.select(is_on, none, state);
        [state].into_iter().chain(doubt.members.iter().map(|&cell| self.get(cell))).collect()
    }

    /// The first while it is in doubt.
    pub(super) fn present_state(&mut self, monitor: &FiniteMonitor) -> Value {
        let place = self.get(monitor.state);
        self.state_at(monitor, place)
    }

    fn state_at(&mut self, monitor: &FiniteMonitor, place: Value) -> Value {
        match self.b.constant(place) {
            Some(place) => self.b.int(place as i64 / monitor.bits),
            None => self.b.with(Binary::ShiftRight, place, monitor.bits.ilog2().into()),
        }
    }

    pub(super) fn has_bit(&mut self, word: Value, bit: u32) -> Value {
        let masked = self.b.with(Binary::And, word, 1 << bit);
        self.b.with(Binary::NotEqual, masked, 0)
    }

    /// The table's entry, if nothing is in doubt.
    fn known_move(&mut self, monitor: &FiniteMonitor, reading: &Reading) -> Value {
        let mut row = self.b.int(0);
        for (group, stride) in reading.channel.digits() {
            for (digit, letter) in (1..).zip(group) {
                let fits = self.b.unary(Unary::BoolToInt, reading.fits[letter].yes);
                let weight = digit * (stride * monitor.states) as i64 * monitor.bits;
                let offset = self.b.with(Binary::Multiply, fits, weight);
                row = self.b.add(row, offset);
            }
        }
        let state = self.get(monitor.state);
        let position = self.b.add(row, state);
        self.look_up_at(&monitor.tables[reading.index], position)
    }

    fn is_in_doubt(&mut self, doubt: &Doubt, reading: &Reading) -> Value {
        let known: Vec<_> = reading.fits.values().map(|fits| self.is_known(fits.val())).collect();
        let is_clear = self.b.all(known.into_iter().chain([reading.is_certain]));
        let is_on = self.get(doubt.is_on);
        self.b.implies(is_clear, is_on)
    }

    /// Tries every combination that may be this step's, from every state that it may be in.
    fn outcomes(&mut self, monitor: &FiniteMonitor, doubt: &Doubt, reading: &Reading) -> Outcomes {
        let (is_on, place) = (self.get(doubt.is_on), self.get(monitor.state));
        let (state, is_single) = (self.state_at(monitor, place), self.b.not(is_on));
        let mut before: Vec<_> = doubt.members.iter().map(|&cell| self.get(cell)).collect();
        self.insert_member(&mut before, state, is_single);

        // An event that may not have come leaves every state as it is.
        let (zero, may_be_absent) = (self.b.int(0), self.b.not(reading.is_certain));
        let after = before.iter().map(|&word| {
            let kept = self.b.select(may_be_absent, word, zero);
            self.b.local(kept)
        });
        let after: Vec<_> = after.collect();
        let [may_hold, may_violate] = [may_be_absent, Value::FALSE].map(|it| self.b.local(it));
        let combinations = reading.channel.combinations();
        let unrolls = combinations * monitor.states <= MAX_UNROLLED_MOVES;
        let is_possible = |this: &mut Self, at| this.may_be_combination(reading, at);
        self.each_where(combinations, unrolls, is_possible, |this, combination, is_possible| {
            let row = this.b.with(Binary::Multiply, combination, monitor.states as i64);
            let is_member = |this: &mut Self, state| this.is_among(&before, state);
            this.each_where(monitor.states, unrolls, is_member, |this, state, is_member| {
                let (applies, index) = (this.b.and(is_possible, is_member), this.b.add(row, state));
                let entry = this.look_up(&monitor.tables[reading.index], index);
                let (violates, next) = (this.has_bit(entry, 0), this.state_at(monitor, entry));
                let (holds, violates) =
                    (this.b.and_not(applies, violates), this.b.and(applies, violates));
                this.update(may_hold, Binary::Or, holds);
                this.update(may_violate, Binary::Or, violates);
                let mut words: Vec<_> = after.iter().map(|&word| this.b.read(word)).collect();
                this.insert_member(&mut words, next, applies);
                after.iter().zip(words).for_each(|(&place, word)| this.b.write(place, word));
            });
        });
        let mut causes: Vec<_> =
            reading.fits.values().map(|it| self.is_spoiled(it.val())).collect();
        causes.extend([self.get(doubt.is_spoiled), may_be_absent]);
        Outcomes {
            members: after.into_iter().map(|word| self.b.read(word)).collect(),
            may_hold: self.b.read(may_hold),
            may_violate: self.b.read(may_violate),
            is_spoiled: self.b.any(causes),
        }
    }

    fn move_in_doubt(
        &mut self,
        monitor: &FiniteMonitor,
        doubt: &Doubt,
        reading: &Reading,
        next: Place,
    ) {
        let Outcomes { members, is_spoiled, .. } = self.outcomes(monitor, doubt, reading);
        let zero = self.b.int(0);
        let [count, last] = [zero; 2].map(|zero| self.b.local(zero));
        let is_member = |this: &mut Self, state| this.is_among(&members, state);
        let unrolls = monitor.states <= MAX_UNROLLED_MOVES;
        self.each_where(monitor.states, unrolls, is_member, |this, state, is_member| {
            let one = this.b.unary(Unary::BoolToInt, is_member);
            let place = this.b.with(Binary::Multiply, state, monitor.bits);
            let place = this.b.select(is_member, place, zero);
            this.update(count, Binary::Add, one);
            this.update(last, Binary::Max, place);
        });
        let (count, last) = (self.b.read(count), self.b.read(last));
        let is_on = self.b.with(Binary::NotEqual, count, 1);
        let (state, is_spoiled) = (self.b.select(is_on, zero, last), self.b.and(is_on, is_spoiled));
        self.b.write(next, state);
        self.set(doubt.is_on, is_on);
        self.set(doubt.is_spoiled, is_spoiled);
        for (&cell, word) in doubt.members.iter().zip(members) {
            let word = self.b.select(is_on, word, zero);
            self.set(cell, word);
        }
    }

    /// Runs `body` for the indices that pass `test`. Unrolled, it runs for all and is told which do.
    fn each_where(
        &mut self,
        count: usize,
        unrolls: bool,
        test: impl Fn(&mut Self, Value) -> Value,
        body: impl Fn(&mut Self, Value, Value),
    ) {
        if unrolls {
            return (0..count as i64).for_each(|index| {
                let index = self.b.int(index);
                let passes = test(self, index);
                body(self, index, passes);
            });
        }
        let count = self.b.int(count as i64);
        self.each_index(count, |this, index| {
            let passes = test(this, index);
            this.when(passes, |this| body(this, index, Value::TRUE));
        });
    }

    fn may_be_combination(&mut self, reading: &Reading, combination: Value) -> Value {
        let mut is_possible = Value::TRUE;
        for (group, stride) in reading.channel.digits() {
            let (stride, radix) = (stride as i64, group.len() as i64 + 1);
            let digit = match self.b.constant(combination) {
                Some(combination) => self.b.int(combination as i64 / stride % radix),
                None => {
                    let shifted = self.b.with(Binary::Divide, combination, stride);
                    self.b.with(Binary::Remainder, shifted, radix)
                }
            };
            for (place, letter) in (1..).zip(group) {
                let (fits, is_it) =
                    (reading.fits[letter], self.b.with(Binary::Equal, digit, place));
                let is_refuted = self.b.select(is_it, fits.no, fits.yes);
                is_possible = self.b.and_not(is_possible, is_refuted);
            }
        }
        is_possible
    }

    /// For each word of a set, the bit that it has for `state`.
    fn member_bits(&mut self, words: usize, state: Value) -> Vec<Value> {
        let (one, shift) = (self.b.int(1), self.b.with(Binary::And, state, 63));
        let bit = self.b.binary(Binary::ShiftLeft, one, shift);
        if words == 1 {
            return vec![bit];
        }
        let (index, zero) = (self.b.with(Binary::ShiftRight, state, 6), self.b.int(0));
        let bits = (0..words as i64).map(|word| {
            let is_it = self.b.with(Binary::Equal, index, word);
            self.b.select(is_it, bit, zero)
        });
        bits.collect()
    }

    fn insert_member(&mut self, words: &mut [Value], state: Value, condition: Value) {
        let (bits, zero) = (self.member_bits(words.len(), state), self.b.int(0));
        for (word, bit) in words.iter_mut().zip(bits) {
            let bit = self.b.select(condition, bit, zero);
            *word = self.b.or(*word, bit);
        }
    }

    fn is_among(&mut self, words: &[Value], state: Value) -> Value {
        let bits = self.member_bits(words.len(), state);
        words.iter().zip(bits).fold(Value::FALSE, |is_found, (&word, bit)| {
            let masked = self.b.and(word, bit);
            let is_set = self.b.with(Binary::NotEqual, masked, 0);
            self.b.or(is_found, is_set)
        })
    }
}

//! A `cfg`. The state on top of the stack gives the verdict, so judging needs no reductions.

use wai_automata::{Action, Parser};
use wai_emit::{Buffer, Emitter, Home, Table, Truth, bits_for};
use wai_ir::report::Site;
use wai_ir::{Address, Binary, CellId, Place, Stmt, Value, Width};

use super::Reading;
use crate::{Lowering, report};

/// Entries that a stack may have, unless its item says `capacity`.
const DEFAULT_CAPACITY: u32 = 1 << 20;
/// In a slice `capacity` counts the slices too, so it sets the stack's size only within these ends.
const SLICE_CAPACITIES: [u32; 2] = [1 << 10, 1 << 14];

// The flags of an instruction. One that enters a state has that state above them; a reduction has
// its length and then its head. 0 is for none.
const ENTERS: u32 = 0;
/// With `ENTERS`, that the stack below is dropped. Without, that it is a reduction.
const FLOOR: u32 = 1;
const FLAG_BITS: u32 = 2;

#[derive(Debug)]
pub(crate) struct StackMonitor {
    owner: String,
    top: CellId,
    /// How many entries of `below` are in use.
    depth: CellId,
    below: Buffer,
    entry: Width,
    capacity: u32,
    /// Whether the stack is unknown.
    is_lost: CellId,
    /// For each state, a mask of the letters that may come.
    expected: Table,
    is_fresh: Table,
    /// For each state: a column for each letter, one for eager reductions, one for each nonterminal.
    instructions: Table,
    letters: i64,
    columns: i64,
    head_bits: u32,
}

impl StackMonitor {
    /// Those that say which letters may come.
    pub(super) fn cells(&self) -> Vec<CellId> {
        vec![self.top, self.is_lost]
    }
}

/// A stack while a step works on it.
#[derive(Clone, Copy)]
struct Registers {
    top: Place,
    depth: Place,
    is_lost: Place,
}

impl StackMonitor {
    pub(super) fn new(e: &mut Emitter<impl Sized>, home: &Home, parser: &Parser) -> StackMonitor {
        let (letters, nonterminals) = (parser.grammar.letters, parser.grammar.origins.len());
        let head_bits = nonterminals.next_power_of_two().ilog2();
        let encode = |action: Option<Action>| match action {
            None => 0,
            Some(Action::Shift(to)) => {
                (to as u64) << FLAG_BITS
                    | u64::from(parser.states[to].is_floor) << FLOOR
                    | 1 << ENTERS
            }
            Some(Action::Reduce { head, len }) => {
                ((len << head_bits | head) as u64) << FLAG_BITS | 1 << FLOOR
            }
        };
        let instructions = parser.states.iter().flat_map(|state| {
            let gotos = state.gotos.iter().map(|goto| goto.map(Action::Shift));
            state.actions.iter().copied().chain([state.eager()]).chain(gotos).map(encode)
        });
        let expected = parser.states.iter().map(|state| {
            state
                .actions
                .iter()
                .rev()
                .fold(0, |mask, action| mask << 1 | u64::from(action.is_some()))
        });
        let is_fresh = parser.states.iter().map(|state| state.is_fresh.into());
        let mut table = |name, entries: Vec<u64>| {
            Table::new(e, name, bits_for(entries.iter().copied().max().unwrap_or(0)), &entries)
        };
        let capacity = match (home.rows, SLICE_CAPACITIES) {
            (Some(_), [least, most]) => home.capacity.unwrap_or(least).clamp(least, most),
            (None, _) => home.capacity.unwrap_or(DEFAULT_CAPACITY),
        };
        let entry = if parser.states.len() <= 1 << u8::BITS { Width::U8 } else { Width::U32 };
        StackMonitor {
            expected: table("expected", expected.collect()),
            is_fresh: table("fresh", is_fresh.collect()),
            instructions: table("parse", instructions.collect()),
            owner: home.owner.to_string(),
            top: e.int_cell(home, "top", 0),
            depth: e.int_cell(home, "depth", 0),
            below: e.buffer(home, "stack", u64::from(capacity) * u64::from(entry.bytes())),
            entry,
            capacity,
            is_lost: e.bool_cell(home, "lost", false),
            letters: letters as i64,
            columns: (letters + 1 + nonterminals) as i64,
            head_bits,
        }
    }

    /// It holds if exactly one of the letters that may come can fit the step, and certainly does.
    /// The second value is a mask with that letter.
    pub(super) fn verdict(&self, e: &mut Emitter<impl Sized>, reading: &Reading) -> (Truth, Value) {
        let zero = e.b.int(0);
        let (mut certain, mut possible) = (zero, zero);
        for letter in reading.channel.letters() {
            let fits = reading.fits.get(&letter).copied().unwrap_or(Truth::TRUE);
            let bit = e.b.int(1 << letter);
            let bits = [e.b.select(fits.yes, bit, zero), e.b.select(fits.no, zero, bit)];
            (certain, possible) = (e.b.or(certain, bits[0]), e.b.or(possible, bits[1]));
        }
        let (expected, is_lost) = (self.expected(e), e.get(self.is_lost));
        let (certain, possible) = (e.b.and(certain, expected), e.b.and(possible, expected));
        let lower = e.b.with(Binary::Subtract, possible, 1);
        let others = e.b.and(possible, lower);
        let conditions = [
            e.b.not_equal(certain, zero),
            e.b.equal(others, zero),
            e.b.not(is_lost),
            reading.is_certain,
        ];
        let none_fits = e.b.equal(possible, zero);
        (Truth::new(e.b.all(conditions), e.b.and(none_fits, reading.is_certain)), certain)
    }

    /// A bit for each letter that may come.
    pub(super) fn expected(&self, e: &mut Emitter<impl Sized>) -> Value {
        let (top, is_lost) = (e.get(self.top), e.get(self.is_lost));
        let (expected, all) = (self.expected.look_up(e, top), e.b.int(-1));
        e.b.select(is_lost, all, expected)
    }

    pub(super) fn take_step<'p>(&self, cx: &mut Lowering<'p>, reading: &Reading) {
        let (truth, mask) = self.verdict(cx, reading);
        let zero = cx.b.int(0);
        let letter = reading.channel.letters().fold(zero, |other, letter| {
            let (is_it, letter) = (cx.has_bit(mask, letter as u32), cx.b.int(letter as i64));
            cx.b.select(is_it, letter, other)
        });
        let parse = |cx: &mut Lowering<'p>| self.parse(cx, letter);
        cx.either(truth.yes, parse, |cx| {
            let is_lost = cx.b.not(truth.no);
            let moves = if reading.channel.is_enforced { is_lost } else { Value::TRUE };
            cx.when(moves, |cx| {
                cx.set(self.top, zero);
                cx.set(self.depth, zero);
                cx.set(self.is_lost, is_lost);
            });
        });
    }

    /// The state on top, or -1.
    pub(super) fn position(&self, e: &mut Emitter<impl Sized>) -> Value {
        let (is_lost, top, none) = (e.get(self.is_lost), e.get(self.top), e.b.int(-1));
        e.b.select(is_lost, none, top)
    }

    /// Reduces as `letter` asks, shifts it, and makes the reductions that need no further letter.
    fn parse<'p>(&self, cx: &mut Lowering<'p>, letter: Value) {
        let starts = [cx.get(self.top), cx.get(self.depth), Value::FALSE, letter];
        let [top, depth, is_lost, column] = starts.map(|value| cx.b.local(value));
        let registers = Registers { top, depth, is_lost };
        cx.repeat(|cx| {
            let at = cx.b.read(column);
            let instruction = self.instruction(cx, top, at);
            let is_done = cx.b.with(Binary::Equal, instruction, 0);
            cx.stop_if(is_done);
            let (shifts, entering) = (cx.has_bit(instruction, ENTERS), cx.b.local(instruction));
            let shift = |cx: &mut Lowering<'p>| {
                let eager = cx.b.int(self.letters);
                cx.b.write(column, eager);
            };
            cx.either(shifts, shift, |cx| {
                let goto = self.pop(cx, registers, instruction);
                cx.b.write(entering, goto);
            });
            let entering = cx.b.read(entering);
            self.enter(cx, registers, entering);
        });
        let [top, depth, is_lost] = [top, depth, is_lost].map(|place| cx.b.read(place));
        let is_fresh = self.is_fresh.look_up(cx, top);
        let (is_fresh, zero) = (cx.has_bit(is_fresh, 0), cx.b.int(0));
        let restarts = cx.b.or(is_fresh, is_lost);
        for (cell, value) in [(self.top, top), (self.depth, depth)] {
            let value = cx.b.select(restarts, zero, value);
            cx.set(cell, value);
        }
        cx.set(self.is_lost, is_lost);
    }

    fn instruction(&self, e: &mut Emitter<impl Sized>, top: Place, column: Value) -> Value {
        let state = e.b.read(top);
        let row = e.b.with(Binary::Multiply, state, self.columns);
        let index = e.b.add(row, column);
        self.instructions.look_up(e, index)
    }

    /// Takes a production's body off the stack, and gives the instruction that enters its head.
    fn pop(&self, e: &mut Emitter<impl Sized>, registers: Registers, reduction: Value) -> Value {
        let operands = e.b.with(Binary::ShiftRight, reduction, FLAG_BITS.into());
        let len = e.b.with(Binary::ShiftRight, operands, self.head_bits.into());
        let pops = e.b.with(Binary::NotEqual, len, 0);
        e.when(pops, |e| {
            e.update(registers.depth, Binary::Subtract, len);
            let address = self.entry_at(e, registers.depth);
            let uncovered = e.b.load(address, self.entry);
            e.b.write(registers.top, uncovered);
        });
        let head = e.b.with(Binary::And, operands, (1 << self.head_bits) - 1);
        let column = e.b.with(Binary::Add, head, self.letters + 1);
        self.instruction(e, registers.top, column)
    }

    /// Pushes a state, or leaves the loop if there is no room.
    fn enter<'p>(&self, cx: &mut Lowering<'p>, registers: Registers, instruction: Value) {
        let (is_floor, zero) = (cx.has_bit(instruction, FLOOR), cx.b.int(0));
        let drop_all = |cx: &mut Lowering<'p>| cx.b.write(registers.depth, zero);
        cx.either(is_floor, drop_all, |cx| {
            let depth = cx.b.read(registers.depth);
            let is_full = cx.b.with(Binary::Equal, depth, self.capacity.into());
            cx.rarely(is_full, |cx| {
                report::verdict(cx, Site::Capacity(self.owner.clone()), None);
                cx.b.write(registers.is_lost, Value::TRUE);
                cx.b.push(Stmt::Break);
            });
            let (address, top) = (self.entry_at(cx, registers.depth), cx.b.read(registers.top));
            cx.b.store(address, self.entry, top);
            cx.increment(registers.depth);
        });
        let state = cx.b.with(Binary::ShiftRight, instruction, FLAG_BITS.into());
        cx.b.write(registers.top, state);
    }

    fn entry_at(&self, e: &mut Emitter<impl Sized>, depth: Place) -> Address {
        let (start, depth) = (e.start_of(self.below), e.b.read(depth));
        let offset = e.b.with(Binary::Multiply, depth, self.entry.bytes().into());
        Address { base: e.b.add(start.base, offset), ..start }
    }
}

//! Runs a plan on the blocks of some columns.

use std::ops::Range;
use std::sync::Arc;

use wai_columns::Columns;
use wai_columns::simd::{Isa, Kernel, dispatch};
use wai_ir::Width;

use crate::graph::Input;
use crate::group::{Group, Rows};
use crate::kernels::{self, Chunk, Numbers};
use crate::plan::{After, Calculation, Number, Peek, Plan, Step};
use wai_ir::scalar;

/// So many that choosing a step costs little, and so few that its numbers stay in the cache.
pub const BLOCK_ROWS: usize = 1024;
const CHUNKS: usize = BLOCK_ROWS / 64;
const CACHE_LINE: usize = 64;

/// A bit for each row of a block.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Mask(pub(crate) [[u8; 8]; CHUNKS]);

impl Mask {
    /// The rows before `end`.
    pub fn up_to(end: usize) -> Mask {
        let word = |index: usize| !u64::MAX.unbounded_shl(end.saturating_sub(64 * index) as u32);
        Mask(std::array::from_fn(|index| word(index).to_le_bytes()))
    }

    #[inline(always)]
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|word| u64::from_le_bytes(*word))
    }

    #[inline(always)]
    fn has(&self, row: usize) -> bool {
        self.0.as_flattened()[row / 8] >> (row % 8) & 1 != 0
    }

    /// The first row from `row` on whose bit is `is_set`.
    fn next(&self, row: usize, is_set: bool) -> Option<usize> {
        self.words().enumerate().skip(row / 64).find_map(|(index, word)| {
            let word =
                if is_set { word } else { !word } & u64::MAX << row.saturating_sub(64 * index);
            (word != 0).then(|| 64 * index + word.trailing_zeros() as usize)
        })
    }

    /// The stretches of rows whose bits are set.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let after = |end: usize| {
            let start = self.next(end, true)?;
            Some(start..self.next(start, false).unwrap_or(BLOCK_ROWS))
        };
        std::iter::successors(after(0), move |run| after(run.end))
    }

    /// The last row before `end` whose bit is clear.
    fn last_clear(&self, end: usize) -> Option<usize> {
        (0..end.div_ceil(64)).rev().find_map(|index| {
            let before = !u64::MAX.unbounded_shl((end - 64 * index) as u32);
            Some(
                64 * index
                    + (!u64::from_le_bytes(self.0[index]) & before).checked_ilog2()? as usize,
            )
        })
    }

    /// With the bits of `set` where it has a bit, and those of `clear` elsewhere.
    #[inline(always)]
    pub fn select(&self, set: &Mask, clear: &Mask) -> Mask {
        let mut out = Mask::default();
        let [own, set, clear] = [self, set, clear].map(|mask| mask.0.as_flattened());
        for (index, byte) in out.0.as_flattened_mut().iter_mut().enumerate() {
            *byte = own[index] & set[index] | !own[index] & clear[index];
        }
        out
    }
}

#[derive(Debug)]
#[repr(align(64))]
struct Register([Chunk; CHUNKS]);

/// Where an input lies in the columns.
#[derive(Clone, Copy)]
enum Bound<'c> {
    Same(u64),
    /// With the bytes that a row takes.
    Each(&'c [u8], usize),
}

/// Registers for a plan, and what the last block left in them.
#[derive(Debug)]
pub struct Machine {
    plan: Arc<Plan>,
    /// One is taken out while it is written.
    numbers: Vec<Option<Box<Register>>>,
    masks: Vec<Mask>,
    /// The value of each of the plan's cells before the block.
    cells: Vec<u64>,
    counts: Vec<u32>,
}

/// A machine at work on some columns.
pub struct Run<'a> {
    machine: &'a mut Machine,
    inputs: Vec<Bound<'a>>,
    /// The first row of the block, and how many times 64 rows it has.
    first: usize,
    chunks: usize,
}

impl Machine {
    pub fn new(plan: Arc<Plan>) -> Machine {
        let register = |_| Some(Box::new(Register([[[0; 8]; 64]; CHUNKS])));
        let mut masks = vec![Mask::default(); plan.masks];
        masks[1] = Mask::up_to(BLOCK_ROWS);
        let (cells, counts) = (vec![0; plan.cells.len()], vec![0; plan.groups.len()]);
        Machine { numbers: (0..plan.numbers).map(register).collect(), masks, cells, counts, plan }
    }

    /// `None` if the code reads the records in other pieces than the columns hold.
    pub fn bind<'a>(&'a mut self, columns: &'a Columns) -> Option<Run<'a>> {
        let bind = |input: &Input| {
            let &Input::Field { record, offset, width } = input else {
                return Some(Bound::Each(&columns.times, size_of::<i64>()));
            };
            let (event, bytes) = (columns.events.get(record)?, width.bytes() as usize);
            let mut strips = event.strips.iter();
            match strips.find(|it| it.offset < offset + bytes && offset < it.offset + it.width) {
                None => Some(Bound::Same(kernels::widened(
                    width,
                    event.template.get(offset..offset + bytes)?,
                ))),
                Some(it) => (it.offset == offset && it.width == bytes)
                    .then_some(Bound::Each(&it.bytes, bytes)),
            }
        };
        let inputs = self.plan.inputs.iter().map(bind).collect::<Option<_>>()?;
        Some(Run { machine: self, inputs, first: 0, chunks: 0 })
    }
}

impl Run<'_> {
    /// Works out `len` rows from `first` on, a multiple of 64 up to [`BLOCK_ROWS`], for a gate
    /// that has this state before them. Returns how many come before one that needs compiled code.
    pub fn block(&mut self, first: usize, len: usize, state: &[u8]) -> usize {
        (self.first, self.chunks) = (first, len / 64);
        let Machine { plan, cells, .. } = &mut *self.machine;
        for (value, cell) in cells.iter_mut().zip(&plan.cells) {
            *value = kernels::widened(Width::I64, &state[cell.offset..][..cell.bytes]);
        }
        dispatch(Steps(self));
        let leaves = &self.machine.masks[self.machine.plan.leaves];
        leaves.next(0, true).map_or(len, |row| row.min(len))
    }

    /// The rows of the block that are in a group which is not plain.
    pub fn remarkable(&self) -> Mask {
        let Machine { plan, masks, .. } = &*self.machine;
        let groups = plan.groups.iter().filter(|(group, _)| !group.is_plain());
        groups.fold(Mask::default(), |any, &(_, rows)| any.select(&any, &masks[rows]))
    }

    /// Sorts these rows of the block into their groups.
    pub fn groups(&mut self, among: &Mask, sink: &mut dyn FnMut(Group, Rows<'_>)) {
        dispatch(Count(self.machine, among));
        let Machine { plan, masks, counts, .. } = &*self.machine;
        for (&(group, rows), &count) in plan.groups.iter().zip(counts).filter(|it| *it.1 > 0) {
            sink(group, Rows { first: self.first, count, masks: [&masks[rows], among] });
        }
    }

    /// Gives `write` the offset and the bytes of each cell, as the first `count` rows leave it.
    pub fn state_after(&self, count: usize, write: &mut dyn FnMut(usize, &[u8])) {
        let Machine { plan, masks, cells, .. } = &*self.machine;
        let Some(last) = count.checked_sub(1) else { return };
        for (cell, &first) in plan.cells.iter().zip(cells) {
            let value = match cell.after {
                After::Unchanged => continue,
                After::Counted(step) => first.wrapping_add(step.wrapping_mul(count as u64)),
                After::Held { keeps, ref next } => {
                    masks[keeps].last_clear(count).map_or(first, |row| self.peek(next, row))
                }
                After::Running { op, keeps, next, before } => {
                    let [next, before] = [next, before].map(|it| self.numbers(it).at(last));
                    if masks[keeps].has(last) { op.apply(before, next) } else { next }
                }
                After::Flag { before, if_false, if_true } => {
                    masks[if masks[before].has(last) { if_true } else { if_false }].has(last).into()
                }
            };
            write(cell.offset, &value.to_le_bytes()[..cell.bytes]);
        }
    }

    fn peek(&self, peek: &Peek, row: usize) -> u64 {
        match peek {
            Peek::At(number) => self.numbers(*number).at(row),
            Peek::Select(mask, both) => {
                self.peek(&both[usize::from(self.machine.masks[*mask].has(row))], row)
            }
        }
    }

    #[inline(always)]
    fn input(&self, index: usize) -> Bound<'_> {
        match self.inputs[index] {
            Bound::Each(bytes, width) => {
                Bound::Each(&bytes[self.first * width..][..64 * self.chunks * width], width)
            }
            same @ Bound::Same(_) => same,
        }
    }

    #[inline(always)]
    fn numbers(&self, number: Number) -> Numbers<'_> {
        match number {
            Number::Const(bits) => Numbers::Same(bits),
            Number::Cell(index) => Numbers::Same(self.machine.cells[index]),
            Number::Input(index) => match self.input(index) {
                Bound::Same(bits) => Numbers::Same(bits),
                Bound::Each(bytes, _) => Numbers::Each(bytes.as_chunks().0.as_chunks().0),
            },
            Number::Register(index) => Numbers::Each(
                self.machine.numbers[index].as_ref().map_or(&[], |register| &register.0),
            ),
        }
    }

    #[inline(always)]
    fn step<I: Isa>(&mut self, isa: I, step: &Step) {
        let (masks, mut mask) = (&self.machine.masks, Mask::default());
        match *step {
            Step::Logic { to, condition, set, clear } => {
                self.machine.masks[to] = masks[condition].select(&masks[set], &masks[clear]);
            }
            Step::IsByte { to, input, byte } => {
                match self.input(input) {
                    Bound::Same(same) => mask = masks[usize::from(same == byte.into())],
                    Bound::Each(bytes, _) => {
                        for (word, bytes) in mask.0.iter_mut().zip(bytes.as_chunks().0) {
                            *word = isa.find(bytes, byte).to_le_bytes();
                        }
                    }
                }
                self.machine.masks[to] = mask;
            }
            Step::Test { to, test, a, kept, b } => {
                let mut masks = std::mem::take(&mut self.machine.masks);
                kernels::test(
                    isa,
                    test,
                    (self.numbers(a), kept),
                    self.numbers(b),
                    &mut masks[to].0[..self.chunks],
                );
                self.machine.masks = masks;
            }
            Step::Flag { to, cell, if_false, if_true } => {
                let is_set = self.machine.cells[cell] != 0;
                self.machine.masks[to] = kernels::flag(is_set, &masks[if_false], &masks[if_true]);
            }
            Step::Number(to, calculation) => {
                let Some(mut register) = self.machine.numbers[to].take() else { return };
                self.calculate(isa, calculation, &mut register.0[..self.chunks]);
                self.machine.numbers[to] = Some(register);
            }
        }
    }

    #[inline(always)]
    fn calculate<I: Isa>(&self, isa: I, calculation: Calculation, out: &mut [Chunk]) {
        let Machine { masks, cells, .. } = &*self.machine;
        match calculation {
            Calculation::Widen(input, width) => match self.input(input) {
                Bound::Same(bits) => out.as_flattened_mut().fill(bits.to_le_bytes()),
                Bound::Each(bytes, _) => kernels::widen(width, bytes, out),
            },
            Calculation::Unary(op, a) => kernels::unary(op, self.numbers(a), out),
            Calculation::Floats(op, a, b) => {
                kernels::floats(op, self.numbers(a), self.numbers(b), out)
            }
            Calculation::Integers(op, a, b) => {
                kernels::integers(op, self.numbers(a), self.numbers(b), out)
            }
            Calculation::Libm(function, a, b) => {
                kernels::by_row(self.numbers(a), self.numbers(b), out, &|a, b| {
                    scalar::libm(function, a, b)
                });
            }
            Calculation::Select(mask, a, b) => {
                kernels::select(isa, &masks[mask], self.numbers(a), self.numbers(b), out)
            }
            Calculation::Scan { cell, op, keeps, next } => {
                kernels::scan(isa, op, (cells[cell], &masks[keeps]), self.numbers(next), out);
            }
        }
    }
}

struct Steps<'r, 'a>(&'r mut Run<'a>);

impl Kernel for Steps<'_, '_> {
    type Output = ();

    /// The next block is fetched a piece with each step, since a column that is read by itself
    /// comes from memory far more slowly than a step takes.
    #[inline(always)]
    fn run<I: Isa>(self, isa: I) {
        let (plan, run) = (self.0.machine.plan.clone(), self.0);
        let is_long = |step: &&Step| matches!(step, Step::Test { .. } | Step::Number(..));
        let (rows, turns) = (64 * run.chunks, plan.steps.iter().filter(is_long).count());
        let share = (rows * run.inputs.len()).div_ceil(turns.max(1)).next_multiple_of(8);
        let (mut input, mut row) = (0, 0);
        for step in &plan.steps {
            let mut wanted = if is_long(&step) { share } else { 0 };
            while let Some(&bound) = run.inputs.get(input).filter(|_| wanted > 0) {
                let count = wanted.min(rows - row);
                if let Bound::Each(bytes, width) = bound {
                    let start = bytes.as_ptr().wrapping_add((run.first + rows + row) * width);
                    for line in 0..(count * width).div_ceil(CACHE_LINE) {
                        isa.prefetch(start.wrapping_add(line * CACHE_LINE));
                    }
                }
                wanted -= count;
                (input, row) =
                    if row + count < rows { (input, row + count) } else { (input + 1, 0) };
            }
            run.step(isa, step);
        }
    }
}

struct Count<'a>(&'a mut Machine, &'a Mask);

impl Kernel for Count<'_> {
    type Output = ();

    #[inline(always)]
    fn run<I: Isa>(self, _: I) {
        let Count(Machine { plan, masks, counts, .. }, among) = self;
        for (count, &(_, rows)) in counts.iter_mut().zip(&plan.groups) {
            *count =
                masks[rows].words().zip(among.words()).map(|(a, b)| (a & b).count_ones()).sum();
        }
    }
}

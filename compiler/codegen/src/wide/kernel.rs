//! One round of a fold as operations on whole registers, each of which gives one [`Vector`].
//!
//! A round takes as many elements as a register has lanes of 32 bits. Their `f64`s fill two
//! registers. A bool is a lane of all ones or all zeros. All that is read of an element lies in a
//! *window* of four `f32`s, so a round loads whole windows and transposes them.

use rustc_hash::FxHashMap;
use wai_ir::{Binary, Fold, FoldOp, Function, Op, Ty, Unary, Value, Width};

use crate::vector_plan::VectorPlan;

/// The size of a lane.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Single,
    Double,
}

/// The place of the step that gives it.
pub(super) type Vector = usize;

/// What the caller puts in every lane of a slot of the frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    Invariant(Value, Lane),
    Bits(u64),
    /// In every four lanes, where each of [`Kernel::loads`] lies in the window.
    Order,
    /// It starts at the identity, and the caller reads it afterwards.
    Total(FoldOp, Value, Lane),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// By its place in [`Kernel::slots`].
    Slot(usize),
    /// The windows of the next quarter of the round's elements. The four come in order.
    Windows(usize),
    /// In every four lanes, those of the first vector that the second names.
    Permute(Vector, Vector),
    /// In every four lanes, two of each vector, each named by two bits.
    Shuffle(u8, Vector, Vector),
    /// As in the IR, but `Min` and `Max` give the second operand if either is NaN.
    Binary(Binary, Lane, Vector, Vector),
    SubtractIntegers(Vector, Vector),
    Sqrt(Lane, Vector),
    /// The upper half, as the lower.
    Upper(Vector),
    /// The lower half's floats or bools, in lanes of twice the size.
    Widen(Ty, Vector),
    /// The floats or the bools, in lanes of half the size in the lower half.
    Narrow(Vector),
    /// The lower halves of both.
    Join(Vector, Vector),
    /// Replaces a slot.
    Keep(usize, Vector),
}

impl Step {
    pub fn operands(self) -> Vec<Vector> {
        match self {
            Step::Slot(_) | Step::Windows(_) => Vec::new(),
            Step::Sqrt(_, a)
            | Step::Upper(a)
            | Step::Widen(_, a)
            | Step::Narrow(a)
            | Step::Keep(_, a) => vec![a],
            Step::Permute(a, b)
            | Step::Shuffle(_, a, b)
            | Step::Binary(_, _, a, b)
            | Step::SubtractIntegers(a, b)
            | Step::Join(a, b) => vec![a, b],
        }
    }
}

#[derive(Default)]
pub(super) struct Kernel {
    pub steps: Vec<Step>,
    pub slots: Vec<Slot>,
    pub loads: Vec<Value>,
    /// For each of the fold's accumulators, its slot.
    pub totals: Vec<(usize, Lane)>,
}

impl Kernel {
    /// `None` if the fold has an operation that no [`Step`] does.
    pub fn of(function: &Function, fold: &Fold, plan: &VectorPlan) -> Option<Kernel> {
        let (kernel, known, shared) = Default::default();
        let mut builder = Builder { function, plan, kernel, known, shared };
        for accumulator in &fold.accumulators {
            let total = builder.total(accumulator.op, accumulator.input)?;
            builder.kernel.totals.push(total);
        }
        Some(builder.kernel)
    }
}

/// Works from the totals back, so that it leaves out what only a rounded result needs.
struct Builder<'a> {
    function: &'a Function,
    plan: &'a VectorPlan<'a>,
    kernel: Kernel,
    known: FxHashMap<(Value, Lane), Vec<Vector>>,
    shared: FxHashMap<Step, Vector>,
}

impl Builder<'_> {
    fn total(&mut self, op: FoldOp, input: Value) -> Option<(usize, Lane)> {
        let is_bool = self.function.ty(input) == Ty::Bool;
        let lane = if is_bool { Lane::Single } else { self.own_lane(input) };
        let slot = Slot::Total(op, input, lane);
        if let Some(shared) = self.kernel.slots.iter().position(|&it| it == slot) {
            return Some((shared, lane));
        }
        let inputs = self.vectors(input, lane)?;
        let (at, mut total) = (self.kernel.slots.len(), self.slot(slot));
        for input in inputs {
            total = self.push(match op {
                // A true lane is -1.
                FoldOp::Count => Step::SubtractIntegers(total, input),
                FoldOp::Any => Step::Binary(Binary::Or, lane, input, total),
                FoldOp::Min => Step::Binary(Binary::Min, lane, input, total),
                FoldOp::Max => Step::Binary(Binary::Max, lane, input, total),
                FoldOp::Sum => return None,
            });
        }
        self.push(Step::Keep(at, total));
        Some((at, lane))
    }

    fn own_lane(&self, value: Value) -> Lane {
        if self.plan.is_narrow(value) { Lane::Single } else { Lane::Double }
    }

    /// One vector of single lanes, or two of double ones. Narrowing a float rounds it.
    fn vectors(&mut self, value: Value, lane: Lane) -> Option<Vec<Vector>> {
        if let Some(found) = self.known.get(&(value, lane)) {
            return Some(found.clone());
        }
        let own = self.own_lane(value);
        let vectors = if !self.plan.varies(value) {
            vec![self.slot(Slot::Invariant(value, lane)); if lane == Lane::Single { 1 } else { 2 }]
        } else if lane == own {
            self.work_out(value, lane)?
        } else if let [low, high] = *self.vectors(value, own)? {
            let [low, high] = [low, high].map(|half| self.push(Step::Narrow(half)));
            vec![self.push(Step::Join(low, high))]
        } else {
            let (whole, ty) = (self.vectors(value, own)?[0], self.function.ty(value));
            let upper = self.push(Step::Upper(whole));
            [whole, upper].map(|half| self.push(Step::Widen(ty, half))).into()
        };
        self.known.insert((value, lane), vectors.clone());
        Some(vectors)
    }

    fn work_out(&mut self, value: Value, lane: Lane) -> Option<Vec<Vector>> {
        let sign = if lane == Lane::Single { 1 << 63 | 1 << 31 } else { 1 << 63 };
        match *self.function.op(value) {
            Op::Load(_, Width::F32) if self.kernel.loads.len() < 4 => Some(vec![self.load(value)]),
            Op::Unary(Unary::RoundToF32, a) => match self.plan.narrow_arithmetic(a) {
                Some((op, [a, b])) => self.binary(op, lane, a, b),
                None => self.vectors(a, lane),
            },
            Op::Unary(Unary::Not, a) => self.with_bits(Binary::Xor, lane, a, u64::MAX),
            Op::Unary(Unary::Negate, a) => self.with_bits(Binary::Xor, lane, a, sign),
            Op::Unary(Unary::Abs, a) => self.with_bits(Binary::And, lane, a, !sign),
            Op::Unary(Unary::Sqrt, a) => {
                let operands = self.vectors(a, lane)?.into_iter();
                Some(operands.map(|a| self.push(Step::Sqrt(lane, a))).collect())
            }
            Op::Binary(Binary::Min | Binary::Max, ..) => None,
            Op::Binary(op, a, b) => self.binary(op, lane, a, b),
            Op::Select(condition, a, b) => {
                let differences = self.binary(Binary::Xor, lane, a, b)?;
                let (masks, others) = (self.vectors(condition, lane)?, self.vectors(b, lane)?);
                let changes = self.each(Binary::And, lane, differences, masks);
                Some(self.each(Binary::Xor, lane, changes, others))
            }
            _ => None,
        }
    }

    fn load(&mut self, load: Value) -> Vector {
        let (column, order) = (self.kernel.loads.len(), self.slot(Slot::Order));
        self.kernel.loads.push(load);
        let [a, b, c, d] = [0, 1, 2, 3].map(|quarter| {
            let windows = self.push(Step::Windows(quarter));
            self.push(Step::Permute(windows, order))
        });
        let pair = [0b01_00_01_00, 0b11_10_11_10][column / 2];
        let [low, high] = [(a, b), (c, d)].map(|(a, b)| self.push(Step::Shuffle(pair, a, b)));
        self.push(Step::Shuffle([0b10_00_10_00, 0b11_01_11_01][column % 2], low, high))
    }

    fn binary(&mut self, op: Binary, lane: Lane, a: Value, b: Value) -> Option<Vec<Vector>> {
        let (a, b) = (self.vectors(a, lane)?, self.vectors(b, lane)?);
        Some(self.each(op, lane, a, b))
    }

    fn with_bits(&mut self, op: Binary, lane: Lane, a: Value, bits: u64) -> Option<Vec<Vector>> {
        let (a, bits) = (self.vectors(a, lane)?, self.slot(Slot::Bits(bits)));
        Some(self.each(op, lane, a, vec![bits; 2]))
    }

    fn each(&mut self, op: Binary, lane: Lane, a: Vec<Vector>, b: Vec<Vector>) -> Vec<Vector> {
        a.into_iter().zip(b).map(|(a, b)| self.push(Step::Binary(op, lane, a, b))).collect()
    }

    fn slot(&mut self, slot: Slot) -> Vector {
        let at = self.kernel.slots.iter().position(|&it| it == slot).unwrap_or_else(|| {
            self.kernel.slots.push(slot);
            self.kernel.slots.len() - 1
        });
        self.push(Step::Slot(at))
    }

    fn push(&mut self, step: Step) -> Vector {
        *self.shared.entry(step).or_insert_with(|| {
            self.kernel.steps.push(step);
            self.kernel.steps.len() - 1
        })
    }
}

//! Whether a fold's body can run on vectors, and which of its values fit `f32` lanes.

use rustc_hash::{FxHashMap, FxHashSet};
use wai_ir::{
    Accumulator, Address, Binary, Fold, FoldOp, Function, Op, Stmt, Ty, Unary, Value, Width,
};

use crate::vector::is_lanewise;

pub(crate) struct VectorPlan<'f> {
    function: &'f Function,
    /// The body's bools and floats, in order.
    pub steps: Vec<Value>,
    /// For each load, the address of element 0 and the bytes from one element to the next.
    pub loads: FxHashMap<Value, (Address, Value)>,
    /// For each step, whether it is worked out in lanes of 32 bits. That is exact for an `f32`.
    is_narrow: FxHashMap<Value, bool>,
}

impl<'f> VectorPlan<'f> {
    pub fn of(function: &'f Function, fold: &Fold) -> Option<VectorPlan<'f>> {
        let takes_lanes =
            |it: &Accumulator| it.op != FoldOp::Sum && function.ty(it.input) != Ty::Int;
        if !fold.accumulators.iter().all(takes_lanes) {
            return None;
        }
        let (steps, loads, is_narrow) = Default::default();
        let mut plan = VectorPlan { function, steps, loads, is_narrow };
        let mut varying = FxHashSet::from_iter([fold.index]);
        for statement in &fold.body {
            let Stmt::Let(value) = *statement else { return None };
            varying.insert(value);
            match *function.op(value) {
                // An integer can only be part of an address: any other use is not lanewise.
                _ if function.ty(value) == Ty::Int => continue,
                Op::Load(address, Width::F32 | Width::F64) => {
                    let (base, stride) = progression(function, address.base, fold.index).filter(
                        |(base, stride)| !varying.contains(base) && !varying.contains(stride),
                    )?;
                    plan.loads.insert(value, (Address { base, ..address }, stride));
                }
                Op::Unary(Unary::IntToFloat, int) if int == fold.index => {}
                Op::Unary(Unary::RoundToF32, _) => {}
                _ if is_lanewise(function, value) => {}
                _ => return None,
            }
            plan.is_narrow.insert(value, plan.fits_narrow_lanes(value));
            plan.steps.push(value);
        }
        Some(plan)
    }

    /// Whether the value is at hand in lanes of 32 bits. One from outside the body is in both kinds.
    pub fn is_narrow(&self, value: Value) -> bool {
        let outside = || self.function.ty(value) == Ty::Bool || is_f32(self.function, value, 8);
        self.is_narrow.get(&value).copied().unwrap_or_else(outside)
    }

    /// Whether the body works it out.
    pub fn varies(&self, value: Value) -> bool {
        self.is_narrow.contains_key(&value)
    }

    fn fits_narrow_lanes(&self, value: Value) -> bool {
        let is_varying_and_narrow = |operand| self.is_narrow.get(&operand) == Some(&true);
        match *self.function.op(value) {
            Op::Load(_, width) => width == Width::F32,
            Op::Unary(Unary::RoundToF32, _) => true,
            Op::Unary(Unary::Not | Unary::Negate | Unary::Abs, a) => self.is_narrow(a),
            Op::Binary(_, a, b) if self.function.ty(a) == Ty::Bool => {
                is_varying_and_narrow(a) || is_varying_and_narrow(b)
            }
            Op::Binary(Binary::Subtract, a, b) => a == b && self.is_narrow(a),
            Op::Binary(Binary::Add | Binary::Multiply | Binary::Divide, ..) => false,
            Op::Binary(_, a, b) | Op::Select(_, a, b) => self.is_narrow(a) && self.is_narrow(b),
            _ => false,
        }
    }

    /// The operands, if `value` is arithmetic on two `f32`s. An `f64` has so many more digits that
    /// rounding its result gives just what `f32` arithmetic does.
    pub fn narrow_arithmetic(&self, value: Value) -> Option<(Binary, [Value; 2])> {
        use Binary::{Add, Divide, Multiply, Subtract};
        match *self.function.op(value) {
            Op::Binary(op @ (Add | Subtract | Multiply | Divide), a, b)
                if self.is_narrow(a) && self.is_narrow(b) =>
            {
                Some((op, [a, b]))
            }
            _ => None,
        }
    }

    /// Whether so little is done for each element that two sets of accumulators pay.
    pub fn is_light(&self) -> bool {
        self.steps.iter().all(|&step| self.is_narrow(step))
    }

    /// The bools and floats that the body takes from outside.
    pub fn invariants(&self, fold: &Fold) -> Vec<Value> {
        let mut used: Vec<Value> = fold.accumulators.iter().map(|it| it.input).collect();
        for &step in &self.steps {
            self.function.op(step).for_each_operand(|operand| used.push(operand));
        }
        used.retain(|&value| self.function.ty(value) != Ty::Int && !self.varies(value));
        used.sort_unstable();
        used.dedup();
        used
    }
}

/// `base` and `stride`, if the address is `base + index * stride`.
fn progression(function: &Function, address: Value, index: Value) -> Option<(Value, Value)> {
    let Op::Binary(Binary::Add, base, scaled) = *function.op(address) else { return None };
    let Op::Binary(Binary::Multiply, factor, stride) = *function.op(scaled) else { return None };
    (factor == index).then_some((base, stride))
}

/// Whether an `f32` certainly holds the float exactly.
fn is_f32(function: &Function, value: Value, depth: u32) -> bool {
    match *function.op(value) {
        Op::Load(_, Width::F32) | Op::Unary(Unary::RoundToF32, _) => true,
        Op::Const(bits) => {
            f64::from_bits(bits).is_nan()
                || f64::from(f64::from_bits(bits) as f32).to_bits() == bits
        }
        _ if depth == 0 => false,
        Op::Unary(Unary::Abs | Unary::Negate, a) => is_f32(function, a, depth - 1),
        Op::Select(_, a, b) | Op::Binary(Binary::Min | Binary::Max, a, b) => {
            is_f32(function, a, depth - 1) && is_f32(function, b, depth - 1)
        }
        _ => false,
    }
}

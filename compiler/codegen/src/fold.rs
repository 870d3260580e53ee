//! Loops over arrays: a vector loop where the body allows one, then a scalar loop for the rest.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, Type, types};
use cranelift_frontend::Variable;
use rustc_hash::{FxHashMap, FxHashSet};
use wai_ir::{
    Accumulator, Address, Binary, Fold, FoldOp, Function, Op, Stmt, Ty, Unary, Value, Width,
};

use crate::link::machine_type;
use crate::memory::MEMORY;
use crate::translate::Translator;
use crate::vector::is_lanewise;

/// Vectors a round, each with accumulators of its own so that they do not wait for each other.
const UNROLL: i64 = 2;

/// How a fold's body runs on vectors.
struct VectorForm {
    /// `F32X4` if every float in it is exactly an `f32`, else `F64X2`.
    floats: Type,
    /// The body's bools and floats, in order.
    steps: Vec<Value>,
    /// For each load, the address of element 0 and the stride.
    loads: FxHashMap<Value, (Address, i64)>,
}

impl Translator<'_> {
    pub fn fold(&mut self, fold: &Fold) {
        let index = self.variable(Ty::Int, 0);
        let totals = fold.accumulators.iter().map(|accumulator| {
            let ty = self.function.ty(accumulator.result);
            self.variable(ty, accumulator.op.identity(ty))
        });
        let totals: Vec<_> = totals.collect();
        // Only the scalar loop has checks.
        if let Some(plan) = VectorForm::of(self.function, fold).filter(|_| !self.is_checked()) {
            self.vector_loop(fold, &plan, index, &totals);
        }
        self.count_up(index, self.get(fold.len), 1, |this, at| {
            this.set(fold.index, at);
            this.block(&fold.body);
            for (accumulator, &total) in fold.accumulators.iter().zip(&totals) {
                let mut input = this.get(accumulator.input);
                if accumulator.op == FoldOp::Count {
                    input = this.unary(Unary::BoolToInt, input);
                }
                this.accumulate(accumulator.op, total, input);
            }
        });
        for (accumulator, total) in fold.accumulators.iter().zip(totals) {
            let result = self.b.use_var(total);
            self.set(accumulator.result, result);
        }
    }

    fn variable(&mut self, ty: Ty, bits: u64) -> Variable {
        let (variable, initial) = (self.b.declare_var(machine_type(ty)), self.constant(ty, bits));
        self.b.def_var(variable, initial);
        variable
    }

    /// Runs `body` as long as `step` more indices lie below `len`.
    fn count_up(
        &mut self,
        index: Variable,
        len: clif::Value,
        step: i64,
        body: impl FnOnce(&mut Self, clif::Value),
    ) {
        let (head, round, exit) = (self.new_block(), self.new_block(), self.new_block());
        self.b.ins().jump(head, &[]);
        self.b.switch_to_block(head);
        let at = self.b.use_var(index);
        let next = self.b.ins().iadd_imm_s(at, step);
        let fits = self.b.ins().icmp(IntCC::SignedLessThanOrEqual, next, len);
        self.b.ins().brif(fits, round, &[], exit, &[]);
        self.enter(round);
        body(self, at);
        self.b.def_var(index, next);
        self.b.ins().jump(head, &[]);
        self.b.seal_block(head);
        self.enter(exit);
    }

    /// On scalars or vectors.
    fn accumulate(&mut self, op: FoldOp, total: Variable, input: clif::Value) {
        let (old, ty) = (self.b.use_var(total), self.b.func.dfg.value_type(input));
        let new = match op {
            FoldOp::Min | FoldOp::Max if ty.lane_type().is_float() => {
                let (low, high) = if op == FoldOp::Min { (input, old) } else { (old, input) };
                let is_better = self.on_floats(Binary::Less, low, high);
                if ty.is_vector() {
                    self.blend(is_better, input, old)
                } else {
                    self.select(is_better, input, old)
                }
            }
            FoldOp::Min => self.b.ins().smin(old, input),
            FoldOp::Max => self.b.ins().smax(old, input),
            FoldOp::Sum => self.b.ins().fadd(old, input),
            FoldOp::Any => self.b.ins().bor(old, input),
            FoldOp::Count => self.b.ins().iadd(old, input),
        };
        self.b.def_var(total, new);
    }

    fn vector_loop(
        &mut self,
        fold: &Fold,
        plan: &VectorForm,
        index: Variable,
        totals: &[Variable],
    ) {
        let mut vectors = FxHashMap::default();
        for value in plan.invariants(self.function, fold) {
            let vector = self.splat(plan, self.get(value));
            vectors.insert(value, vector);
        }
        let partials = (0..UNROLL).map(|_| {
            let partial = |(accumulator, &total): (&Accumulator, _)| {
                let start = if accumulator.op == FoldOp::Count {
                    self.constant(Ty::Bool, 0)
                } else {
                    self.b.use_var(total)
                };
                let start = self.splat(plan, start);
                let partial = self.b.declare_var(self.b.func.dfg.value_type(start));
                self.b.def_var(partial, start);
                partial
            };
            fold.accumulators.iter().zip(totals).map(partial).collect::<Vec<_>>()
        });
        let partials: Vec<_> = partials.collect();

        let lanes = i64::from(plan.floats.lane_count());
        self.count_up(index, self.get(fold.len), lanes * UNROLL, |this, at| {
            for (skipped, partials) in (0..).step_by(lanes as usize).zip(&partials) {
                for &value in &plan.steps {
                    let vector = this.vector_step(plan, value, at, skipped, &vectors);
                    vectors.insert(value, vector);
                }
                for (accumulator, &partial) in fold.accumulators.iter().zip(partials) {
                    let mut input = vectors[&accumulator.input];
                    if accumulator.op == FoldOp::Count {
                        input = this.b.ins().ineg(input);
                    }
                    this.accumulate(accumulator.op, partial, input);
                }
            }
        });

        for (at, (accumulator, &total)) in fold.accumulators.iter().zip(totals).enumerate() {
            for other in &partials[1..] {
                let vector = self.b.use_var(other[at]);
                self.accumulate(accumulator.op, partials[0][at], vector);
            }
            let vector = self.b.use_var(partials[0][at]);
            self.gather(accumulator.op, total, vector);
        }
    }

    /// Adds the lanes of an accumulator to the scalar total.
    fn gather(&mut self, op: FoldOp, total: Variable, vector: clif::Value) {
        let ty = self.b.func.dfg.value_type(vector);
        if op == FoldOp::Any {
            let any = self.b.ins().vany_true(vector);
            return self.accumulate(op, total, any);
        }
        for lane in 0..ty.lane_count() {
            let part = self.b.ins().extractlane(vector, lane as u8);
            let part = match ty.lane_type() {
                types::F32 => self.b.ins().fpromote(types::F64, part),
                types::I32 => self.b.ins().uextend(types::I64, part),
                _ => part,
            };
            self.accumulate(op, total, part);
        }
    }

    fn splat(&mut self, plan: &VectorForm, scalar: clif::Value) -> clif::Value {
        let (ty, lane) = match (self.b.func.dfg.value_type(scalar), plan.floats) {
            (types::F64, types::F32X4) => (plan.floats, self.b.ins().fdemote(types::F32, scalar)),
            (types::F64, _) => (plan.floats, scalar),
            _ => (plan.floats.as_int(), self.mask(plan.floats.as_int().lane_type(), scalar)),
        };
        self.b.ins().splat(ty, lane)
    }

    /// The value for the indices from `at + skipped` on.
    fn vector_step(
        &mut self,
        plan: &VectorForm,
        value: Value,
        at: clif::Value,
        skipped: i64,
        vectors: &FxHashMap<Value, clif::Value>,
    ) -> clif::Value {
        match *self.function.op(value) {
            Op::Load(_, width) => {
                let (first, stride) = plan.loads[&value];
                let ((start, offset), passed) =
                    (self.pointer(first), self.b.ins().imul_imm_s(at, stride));
                let (pointer, offset) =
                    (self.b.ins().iadd(start, passed), offset + (skipped * stride) as i32);
                if width == Width::F64 || plan.floats == types::F32X4 {
                    return self.b.ins().load(plan.floats, MEMORY, pointer, offset);
                }
                let two = self.b.ins().load(types::F64, MEMORY, pointer, offset);
                let low = self.b.ins().scalar_to_vector(types::F64X2, two);
                let narrow = self.reinterpret(types::F32X4, low);
                self.b.ins().fvpromote_low(narrow)
            }
            Op::Unary(Unary::IntToFloat, _) => {
                let first = self.unary(Unary::IntToFloat, at);
                let first = self.splat(plan, first);
                let steps = self.vector_constant(
                    types::F64X2,
                    [skipped, skipped + 1].map(|step| (step as f64).to_bits()),
                );
                self.b.ins().fadd(first, steps)
            }
            ref op => {
                let mut operands = Vec::new();
                op.for_each_operand(|operand| operands.push(vectors[&operand]));
                self.lanewise(value, &operands)
            }
        }
    }
}

impl VectorForm {
    fn of(function: &Function, fold: &Fold) -> Option<VectorForm> {
        let takes_lanes =
            |it: &Accumulator| it.op != FoldOp::Sum && function.ty(it.input) != Ty::Int;
        if !fold.accumulators.iter().all(takes_lanes) {
            return None;
        }
        let mut plan =
            VectorForm { floats: types::F64X2, steps: Vec::new(), loads: FxHashMap::default() };
        let mut varying = FxHashSet::from_iter([fold.index]);
        for statement in &fold.body {
            let Stmt::Let(value) = *statement else { return None };
            varying.insert(value);
            match *function.op(value) {
                // An integer can only be part of an address: any other use is not lanewise.
                _ if function.ty(value) == Ty::Int => continue,
                Op::Load(address, width @ (Width::F32 | Width::F64)) => {
                    let stride = i64::from(width.bytes());
                    let base = first_element(function, address.base, fold.index, stride)
                        .filter(|base| !varying.contains(base))?;
                    plan.loads.insert(value, (Address { base, ..address }, stride));
                }
                Op::Unary(Unary::IntToFloat, int) if int == fold.index => {}
                _ if is_lanewise(function, value) => {}
                _ => return None,
            }
            plan.steps.push(value);
        }
        let mut floats =
            plan.invariants(function, fold).into_iter().chain(plan.steps.iter().copied());
        if floats.all(|value| function.ty(value) == Ty::Bool || is_f32(function, value, 8)) {
            plan.floats = types::F32X4;
        }
        Some(plan)
    }

    /// The bools and floats that the body takes from outside.
    fn invariants(&self, function: &Function, fold: &Fold) -> Vec<Value> {
        let mut used: Vec<Value> =
            fold.accumulators.iter().map(|accumulator| accumulator.input).collect();
        self.steps
            .iter()
            .for_each(|&step| function.op(step).for_each_operand(|operand| used.push(operand)));
        let steps: FxHashSet<_> = self.steps.iter().collect();
        used.retain(|value| function.ty(*value) != Ty::Int && !steps.contains(value));
        used.sort_unstable();
        used.dedup();
        used
    }
}

/// `base`, if the address is `base + index * stride`.
fn first_element(function: &Function, address: Value, index: Value, stride: i64) -> Option<Value> {
    let Op::Binary(Binary::Add, base, scaled) = *function.op(address) else { return None };
    let Op::Binary(Binary::Multiply, factor, by) = *function.op(scaled) else { return None };
    (factor == index && *function.op(by) == Op::Const(stride as u64)).then_some(base)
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

//! The vector loop of a fold. It takes four elements at a time: in one vector with narrow lanes
//! where [`VectorPlan`] allows that, and otherwise in two with wide ones.

use cranelift_codegen::ir::{self as clif, InstBuilder, Type, types};
use cranelift_frontend::Variable;
use rustc_hash::FxHashMap;
use wai_ir::{Accumulator, Fold, FoldOp, Op, Ty, Unary, Value, Width};

use crate::memory::MEMORY;
use crate::translate::Translator;
use crate::vector_plan::VectorPlan;

const GROUP: i64 = 4;

/// The values of four elements, by whether the lanes are narrow: in one vector or in two.
type Vectors = FxHashMap<(Value, bool), Vec<clif::Value>>;

/// Which four elements are being worked on: those from `at + skipped` on.
#[derive(Clone, Copy)]
struct Group {
    at: clif::Value,
    skipped: i64,
}

impl Translator<'_> {
    pub fn vector_loop(
        &mut self,
        fold: &Fold,
        plan: &VectorPlan<'_>,
        index: Variable,
        totals: &[Variable],
    ) {
        let mut invariants = Vectors::default();
        for value in plan.invariants(fold) {
            invariants.insert((value, false), vec![self.splat(false, self.get(value)); 2]);
            if plan.is_narrow(value) {
                invariants.insert((value, true), vec![self.splat(true, self.get(value))]);
            }
        }
        // Each vector of a round has accumulators of its own, so they do not wait for each other.
        let groups = if plan.is_light() { 2 } else { 1 };
        let partials = fold.accumulators.iter().zip(totals).map(|(accumulator, &total)| {
            let is_narrow = plan.is_narrow(accumulator.input);
            let vectors = if is_narrow { groups } else { 2 * groups };
            (0..vectors).map(|_| self.partial(accumulator, total, is_narrow)).collect::<Vec<_>>()
        });
        let partials: Vec<_> = partials.collect();

        self.count_up(index, self.get(fold.len), GROUP * groups, |this, at| {
            for number in 0..groups {
                let (group, mut vectors) =
                    (Group { at, skipped: GROUP * number }, invariants.clone());
                for &value in &plan.steps {
                    let step = this.vector_step(plan, value, group, &mut vectors);
                    vectors.insert((value, plan.is_narrow(value)), step);
                }
                for (accumulator, partials) in fold.accumulators.iter().zip(&partials) {
                    let inputs = &vectors[&(accumulator.input, plan.is_narrow(accumulator.input))];
                    for (&input, &partial) in
                        inputs.iter().zip(&partials[number as usize * inputs.len()..])
                    {
                        this.accumulate_lanes(accumulator.op, partial, input);
                    }
                }
            }
        });

        for ((accumulator, &total), partials) in fold.accumulators.iter().zip(totals).zip(&partials)
        {
            for &other in &partials[1..] {
                let vector = self.b.use_var(other);
                self.accumulate(accumulator.op, partials[0], vector);
            }
            let vector = self.b.use_var(partials[0]);
            self.gather(accumulator.op, total, vector);
        }
    }

    fn partial(&mut self, accumulator: &Accumulator, total: Variable, is_narrow: bool) -> Variable {
        let start = match accumulator.op {
            FoldOp::Count => self.constant(Ty::Bool, 0),
            _ => self.b.use_var(total),
        };
        let start = self.splat(is_narrow, start);
        let partial = self.b.declare_var(self.b.func.dfg.value_type(start));
        self.b.def_var(partial, start);
        partial
    }

    fn accumulate_lanes(&mut self, op: FoldOp, partial: Variable, input: clif::Value) {
        if op != FoldOp::Count {
            return self.accumulate(op, partial, input);
        }
        // A true lane is -1.
        let old = self.b.use_var(partial);
        let new = self.b.ins().isub(old, input);
        self.b.def_var(partial, new);
    }

    /// Adds the lanes of an accumulator to the scalar total.
    pub fn gather(&mut self, op: FoldOp, total: Variable, vector: clif::Value) {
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

    pub fn splat(&mut self, is_narrow: bool, scalar: clif::Value) -> clif::Value {
        let floats = if is_narrow { types::F32X4 } else { types::F64X2 };
        let (ty, lane) = match self.b.func.dfg.value_type(scalar) {
            types::F64 if is_narrow => (floats, self.b.ins().fdemote(types::F32, scalar)),
            types::F64 => (floats, scalar),
            _ => (floats.as_int(), self.mask(floats.as_int().lane_type(), scalar)),
        };
        self.b.ins().splat(ty, lane)
    }

    fn vector_step(
        &mut self,
        plan: &VectorPlan<'_>,
        value: Value,
        group: Group,
        vectors: &mut Vectors,
    ) -> Vec<clif::Value> {
        match *self.function.op(value) {
            Op::Load(_, Width::F32) => vec![self.load_lanes(plan, value, types::F32X4, group)],
            Op::Load(..) => {
                let halves = [0, 2].map(|more| Group { skipped: group.skipped + more, ..group });
                halves.map(|half| self.load_lanes(plan, value, types::F64X2, half)).into()
            }
            Op::Unary(Unary::IntToFloat, _) => {
                let first = self.unary(Unary::IntToFloat, group.at);
                let first = self.splat(false, first);
                let halves = [[0, 1], [2, 3]].map(|steps| {
                    let steps = steps.map(|step| ((group.skipped + step) as f64).to_bits());
                    let steps = self.vector_constant(types::F64X2, steps);
                    self.b.ins().fadd(first, steps)
                });
                halves.into()
            }
            // The wide result is then unused, and Cranelift drops it.
            Op::Unary(Unary::RoundToF32, a)
                if let Some((op, operands)) = plan.narrow_arithmetic(a) =>
            {
                let [a, b] = operands.map(|operand| vectors[&(operand, true)][0]);
                vec![self.on_floats(op, a, b)]
            }
            Op::Unary(Unary::RoundToF32, a) => self.in_lanes(a, true, vectors),
            ref op => {
                let (is_narrow, mut operands) = (plan.is_narrow(value), Vec::new());
                op.for_each_operand(|operand| {
                    operands.push(self.in_lanes(operand, is_narrow, vectors))
                });
                let part = |at| {
                    self.lanewise(value, &Vec::from_iter(operands.iter().map(|it: &Vec<_>| it[at])))
                };
                (0..operands[0].len()).map(part).collect()
            }
        }
    }

    /// The value in lanes of that kind. Narrowing a float rounds it.
    fn in_lanes(
        &mut self,
        value: Value,
        is_narrow: bool,
        vectors: &mut Vectors,
    ) -> Vec<clif::Value> {
        if let Some(found) = vectors.get(&(value, is_narrow)) {
            return found.clone();
        }
        let converted = match (self.function.ty(value), &vectors[&(value, !is_narrow)][..]) {
            (Ty::Float, &[low, high]) => {
                let halves = [low, high].map(|half| self.b.ins().fvdemote(half));
                vec![self.pick_lanes(types::F32X4, halves, [0, 1, 4, 5])]
            }
            (_, &[low, high]) => vec![self.pick_lanes(types::I32X4, [low, high], [0, 2, 4, 6])],
            (Ty::Float, narrow) => {
                let high = self.pick_lanes(types::F32X4, [narrow[0]; 2], [2, 3, 2, 3]);
                [narrow[0], high].map(|half| self.b.ins().fvpromote_low(half)).into()
            }
            (_, narrow) => {
                vec![self.b.ins().swiden_low(narrow[0]), self.b.ins().swiden_high(narrow[0])]
            }
        };
        vectors.insert((value, is_narrow), converted.clone());
        converted
    }

    /// Four of the eight 32-bit lanes of two vectors.
    fn pick_lanes(&mut self, ty: Type, both: [clif::Value; 2], lanes: [u8; 4]) -> clif::Value {
        let bytes: Vec<u8> = lanes.into_iter().flat_map(|lane| 4 * lane..4 * lane + 4).collect();
        let mask = self.b.func.dfg.immediates.push(bytes.into());
        let [a, b] = both.map(|vector| self.reinterpret(types::I8X16, vector));
        let picked = self.b.ins().shuffle(a, b, mask);
        self.reinterpret(ty, picked)
    }

    /// One vector of a load's elements, at once if they lie side by side.
    fn load_lanes(
        &mut self,
        plan: &VectorPlan<'_>,
        load: Value,
        ty: Type,
        group: Group,
    ) -> clif::Value {
        let (first, stride) = plan.loads[&load];
        let is_dense = *self.function.op(stride) == Op::Const(ty.lane_type().bytes().into());
        let ((start, offset), stride) = (self.pointer(first), self.get(stride));
        let passed = self.b.ins().imul(group.at, stride);
        let pointer = self.b.ins().iadd(start, passed);
        if is_dense {
            let skipped = group.skipped as i32 * ty.lane_type().bytes() as i32;
            return self.b.ins().load(ty, MEMORY, pointer, offset + skipped);
        }
        let lanes = (group.skipped..).take(ty.lane_count() as usize).map(|element| {
            let further = self.b.ins().imul_imm_s(stride, element);
            let pointer = self.b.ins().iadd(pointer, further);
            self.b.ins().load(ty.lane_type(), MEMORY, pointer, offset)
        });
        let lanes: Vec<_> = lanes.collect();
        let first = self.b.ins().scalar_to_vector(ty, lanes[0]);
        (1..)
            .zip(&lanes[1..])
            .fold(first, |vector, (lane, &it)| self.b.ins().insertlane(vector, it, lane))
    }
}

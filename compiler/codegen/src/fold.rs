//! Loops over arrays: vector loops where the body allows them, then a scalar loop for the rest.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_frontend::Variable;
use wai_ir::{Binary, Fold, FoldOp, Ty, Unary};

use crate::link::machine_type;
use crate::translate::Translator;
use crate::vector_plan::VectorPlan;

impl Translator<'_> {
    pub fn fold(&mut self, fold: &Fold) {
        let index = self.variable(Ty::Int, 0);
        let totals = fold.accumulators.iter().map(|accumulator| {
            let ty = self.function.ty(accumulator.result);
            self.variable(ty, accumulator.op.identity(ty))
        });
        let totals: Vec<_> = totals.collect();
        // Only the scalar loop has checks.
        if let Some(plan) = VectorPlan::of(self.function, fold).filter(|_| !self.is_checked()) {
            self.wide_loop(fold, &plan, index, &totals);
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
    pub fn count_up(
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
    pub fn accumulate(&mut self, op: FoldOp, total: Variable, input: clif::Value) {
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
}

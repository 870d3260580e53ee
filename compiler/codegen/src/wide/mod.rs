//! The loop over a cloud's points, in the widest registers of an x86-64 processor.
//!
//! Cranelift's vectors end at 128 bits. So where a fold reads its elements at a stride that only
//! the message tells, `kernel` states one round of it and `x86` makes a function of that. The
//! code here fills that function's frame, calls it, and takes the totals out.

mod kernel;
mod x86;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, StackSlotData, StackSlotKind, types};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::Variable;
use wai_ir::{Fold, FoldOp, Op, Ty, Value};

use crate::link::{POINTER, signature};
use crate::memory::MEMORY;
use crate::translate::Translator;
use crate::vector_plan::VectorPlan;
use kernel::{Kernel, Lane, Slot};
use x86::Extension;

/// These bound the stack of the compiler and that of the generated code.
const MAX_STEPS: usize = 1024;
const MAX_FRAME_BYTES: usize = 16 << 10;
/// Of one of Cranelift's vectors.
const PART_BYTES: usize = 16;
/// The offset of a window's last `f32`.
const LAST_IN_WINDOW: i64 = 12;

struct WideLoop {
    extension: Extension,
    kernel: Kernel,
    stride: Value,
    code: Vec<u8>,
    frame_bytes: usize,
}

fn extension_of(isa: &dyn TargetIsa) -> Option<Extension> {
    let flags = isa.isa_flags();
    let has = |name| flags.iter().any(|flag| flag.name == name && flag.as_bool() == Some(true));
    match has("has_avx512dq") {
        _ if isa.default_call_conv() != CallConv::SystemV => None,
        true => Some(Extension::Avx512),
        false => has("has_avx2").then_some(Extension::Avx2),
    }
}

impl Translator<'_> {
    /// Does the first elements of the fold, if it is one for such a loop.
    pub fn wide_loop(
        &mut self,
        fold: &Fold,
        plan: &VectorPlan<'_>,
        index: Variable,
        totals: &[Variable],
    ) {
        let Some(wide) = self.plan_wide(fold, plan) else { return };
        let (len, stride) = (self.get(fold.len), self.get(wide.stride));
        let (window, order, is_in_window) = self.window(&wide.kernel, plan);
        // A window may reach into the next element, so the last is left to another loop.
        let (lanes, last) = (wide.extension.bytes() as i64 / 4, self.b.ins().iadd_imm_s(len, -1));
        let rounds = self.b.ins().sshr_imm_u(last, i64::from(lanes.ilog2()));
        let needs = [(rounds, 1), (stride, LAST_IN_WINDOW)].map(|(number, least)| {
            self.b.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, number, least)
        });
        let applies = needs.into_iter().fold(is_in_window, |all, it| self.b.ins().band(all, it));
        let (run, after) = (self.new_block(), self.new_block());
        self.b.ins().brif(applies, run, &[], after, &[]);
        self.enter(run);

        let (frame, function) = (self.fill_frame(&wide, order), self.define(&wide.code));
        self.b.ins().call(function, &[frame, rounds, stride, window]);
        for ((accumulator, &total), &(room, lane)) in
            fold.accumulators.iter().zip(totals).zip(&wide.kernel.totals)
        {
            let ty = match lane {
                _ if self.function.ty(accumulator.input) == Ty::Bool => types::I32X4,
                Lane::Single => types::F32X4,
                Lane::Double => types::F64X2,
            };
            for offset in wide.parts(room) {
                let part = self.b.ins().load(ty, MEMORY, frame, offset);
                self.gather(accumulator.op, total, part);
            }
        }
        let done = self.b.ins().imul_imm_s(rounds, lanes);
        self.b.def_var(index, done);
        self.b.ins().jump(after, &[]);
        self.enter(after);
    }

    /// The lowest address that is read, [`Slot::Order`], and whether each load is one of the four
    /// `f32`s from there on.
    fn window(
        &mut self,
        kernel: &Kernel,
        plan: &VectorPlan<'_>,
    ) -> (clif::Value, clif::Value, clif::Value) {
        let firsts =
            Vec::from_iter(kernel.loads.iter().map(|it| self.flat_pointer(plan.loads[it].0)));
        let window = firsts.iter().fold(firsts[0], |least, &it| self.b.ins().umin(least, it));
        let mut order = self.vector_constant(types::I32X4, [0; 2]);
        let mut offsets = self.constant(Ty::Int, 0);
        for (lane, first) in (0..).zip(firsts) {
            let offset = self.b.ins().isub(first, window);
            let place = self.b.ins().ushr_imm_u(offset, 2);
            let place = self.b.ins().ireduce(types::I32, place);
            order = self.b.ins().insertlane(order, place, lane);
            offsets = self.b.ins().bor(offsets, offset);
        }
        let strays = self.b.ins().band_imm_s(offsets, !LAST_IN_WINDOW);
        (window, order, self.b.ins().icmp_imm_s(IntCC::Equal, strays, 0))
    }

    fn plan_wide(&self, fold: &Fold, plan: &VectorPlan<'_>) -> Option<WideLoop> {
        let stride = plan.loads.values().next()?.1;
        let is_suited = plan.loads.values().all(|load| load.1 == stride)
            && !matches!(self.function.op(stride), Op::Const(_))
            && plan.steps.len() <= MAX_STEPS;
        let extension = is_suited.then(|| extension_of(self.target.isa()))??;
        let kernel = Kernel::of(self.function, fold, plan).filter(|it| !it.loads.is_empty())?;
        let (code, frame_bytes) =
            x86::assemble(&kernel, extension).expect("each instruction has its operands");
        let wide = WideLoop { extension, kernel, stride, code, frame_bytes };
        (frame_bytes <= MAX_FRAME_BYTES).then_some(wide)
    }

    fn fill_frame(&mut self, wide: &WideLoop, order: clif::Value) -> clif::Value {
        // Cranelift cannot align a slot of the stack as far as a register's size.
        let alignment = wide.extension.bytes() as i64;
        let size = wide.frame_bytes as u32 + alignment as u32;
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, size, 4);
        let slot = self.b.create_sized_stack_slot(slot);
        let within = self.b.ins().stack_addr(POINTER, slot, alignment as i32);
        let frame = self.b.ins().band_imm_s(within, -alignment);

        for (room, &slot) in wide.kernel.slots.iter().enumerate() {
            let part = match slot {
                Slot::Order => order,
                Slot::Bits(bits) => self.vector_constant(types::I64X2, [bits; 2]),
                Slot::Invariant(value, lane) => self.splat(lane == Lane::Single, self.get(value)),
                Slot::Total(FoldOp::Any | FoldOp::Count, ..) => {
                    self.vector_constant(types::I64X2, [0; 2])
                }
                Slot::Total(op, _, lane) => {
                    let identity = self.constant(Ty::Float, op.identity(Ty::Float));
                    self.splat(lane == Lane::Single, identity)
                }
            };
            wide.parts(room).for_each(|offset| _ = self.b.ins().store(MEMORY, part, frame, offset));
        }
        frame
    }

    fn define(&mut self, code: &[u8]) -> clif::FuncRef {
        let signature = signature(self.target, [POINTER; 4], None);
        let id = self.target.declare_anonymous_function(&signature).expect("it has no name");
        self.target.define_function_bytes(id, 64, code, &[]).expect("it is new");
        self.import(id)
    }
}

impl WideLoop {
    /// Where the parts of a room lie in the frame.
    fn parts(&self, room: usize) -> impl Iterator<Item = i32> + use<> {
        let bytes = self.extension.bytes();
        (room * bytes..(room + 1) * bytes).step_by(PART_BYTES).map(|offset| offset as i32)
    }
}

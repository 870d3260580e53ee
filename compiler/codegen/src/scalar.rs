//! The IR's operations as scalar instructions.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::Ieee64;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use wai_ir::{Binary, Op, Ty, Unary, Value, Width};

use crate::link::machine_type;
use crate::translate::Translator;

impl Translator<'_> {
    pub fn scalar(&mut self, value: Value) -> clif::Value {
        let function = self.function;
        match *function.op(value) {
            Op::Const(bits) => self.constant(function.ty(value), bits),
            Op::Param(index) => self.params[3 + index as usize],
            Op::Unary(op, a) => self.unary(op, self.get(a)),
            Op::Binary(op, a, b) if function.ty(a) == Ty::Float => {
                let paired = (op == Binary::Equal).then(|| self.equal_side_by_side([a, b]));
                paired.flatten().unwrap_or_else(|| self.on_floats(op, self.get(a), self.get(b)))
            }
            Op::Binary(op, a, b) => self.on_integers(op, self.get(a), self.get(b)),
            Op::Select(condition, a, b) => {
                let [condition, a, b] = [condition, a, b].map(|value| self.get(value));
                self.select(condition, a, b)
            }
            Op::Libm(callee, a, b) => {
                let (import, args) =
                    (self.import(self.links.libm[callee as usize]), [self.get(a), self.get(b)]);
                let call = self.b.ins().call(import, &args[..callee.arity()]);
                self.b.inst_results(call)[0]
            }
            Op::Bits(ref bits) => self.bits(bits),
            Op::Read(place) => self.read(place),
            Op::Load(address, width) => {
                self.check_bytes(address, 0..width.bytes().into());
                let ((pointer, offset), flags) = (self.pointer(address), self.load_flags(address));
                match width {
                    Width::U8 => self.b.ins().uload8(types::I64, flags, pointer, offset),
                    Width::U32 => self.b.ins().uload32(flags, pointer, offset),
                    Width::F32 => {
                        let narrow = self.b.ins().load(types::F32, flags, pointer, offset);
                        self.b.ins().fpromote(types::F64, narrow)
                    }
                    _ => self.b.ins().load(machine_type(width.ty()), flags, pointer, offset),
                }
            }
            Op::Bound => self.get(value),
        }
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> clif::Value {
        match ty {
            Ty::Float => self.b.ins().f64const(Ieee64::with_bits(bits)),
            _ => self.b.ins().iconst(machine_type(ty), bits as i64),
        }
    }

    /// On x86 Cranelift selects floats with a branch, which data would mispredict.
    pub fn select(
        &mut self,
        condition: clif::Value,
        a: clif::Value,
        b: clif::Value,
    ) -> clif::Value {
        if self.b.func.dfg.value_type(a) != types::F64 {
            return self.b.ins().select(condition, a, b);
        }
        let [a, b] = [a, b].map(|float| self.reinterpret(types::I64, float));
        let chosen = self.b.ins().select(condition, a, b);
        self.reinterpret(types::F64, chosen)
    }

    pub fn reinterpret(&mut self, ty: clif::Type, value: clif::Value) -> clif::Value {
        self.b.ins().bitcast(
            ty,
            clif::MemFlagsData::new().with_endianness(clif::Endianness::Little),
            value,
        )
    }

    /// The operations on floats take vectors too.
    pub fn unary(&mut self, op: Unary, a: clif::Value) -> clif::Value {
        let ins = self.b.ins();
        match op {
            Unary::Not => ins.bxor_imm_u(a, 1),
            Unary::Negate => ins.fneg(a),
            Unary::Abs => ins.fabs(a),
            Unary::Sqrt => ins.sqrt(a),
            Unary::Floor => ins.floor(a),
            Unary::RoundToF32 => {
                let narrow = ins.fdemote(types::F32, a);
                self.b.ins().fpromote(types::F64, narrow)
            }
            Unary::IntToFloat => ins.fcvt_from_sint(types::F64, a),
            Unary::FloatToInt => ins.fcvt_to_sint_sat(types::I64, a),
            Unary::BoolToInt => ins.uextend(types::I64, a),
        }
    }

    /// Takes vectors too.
    pub fn on_floats(&mut self, op: Binary, a: clif::Value, b: clif::Value) -> clif::Value {
        let ins = self.b.ins();
        match op {
            Binary::Add => ins.fadd(a, b),
            Binary::Subtract => ins.fsub(a, b),
            Binary::Multiply => ins.fmul(a, b),
            Binary::Divide => ins.fdiv(a, b),
            Binary::Min => ins.fmin(a, b),
            Binary::Max => ins.fmax(a, b),
            Binary::Less => ins.fcmp(FloatCC::LessThan, a, b),
            Binary::LessEqual => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            Binary::Equal if a == b => ins.fcmp(FloatCC::Ordered, a, b),
            Binary::Equal => ins.fcmp(FloatCC::Equal, a, b),
            _ => {
                // Not every target has an ordered "not equal".
                let [below, above] =
                    [(a, b), (b, a)].map(|(a, b)| self.on_floats(Binary::Less, a, b));
                self.b.ins().bor(below, above)
            }
        }
    }

    /// Takes bools too, and the bitwise operations take masks.
    pub fn on_integers(&mut self, op: Binary, a: clif::Value, b: clif::Value) -> clif::Value {
        let ins = self.b.ins();
        match op {
            Binary::Add => ins.iadd(a, b),
            Binary::Subtract => ins.isub(a, b),
            Binary::Multiply => ins.imul(a, b),
            Binary::Divide => ins.sdiv(a, b),
            Binary::Remainder => ins.srem(a, b),
            Binary::Min => ins.smin(a, b),
            Binary::Max => ins.smax(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::ShiftLeft => ins.ishl(a, b),
            Binary::ShiftRight => ins.ushr(a, b),
            Binary::ShiftRightSigned => ins.sshr(a, b),
            Binary::Less => ins.icmp(IntCC::SignedLessThan, a, b),
            Binary::LessEqual => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            Binary::Equal => ins.icmp(IntCC::Equal, a, b),
            Binary::NotEqual => ins.icmp(IntCC::NotEqual, a, b),
            Binary::Below => ins.icmp(IntCC::UnsignedLessThan, a, b),
            Binary::AddOverflows => ins.sadd_overflow(a, b).1,
            Binary::SubtractOverflows => ins.ssub_overflow(a, b).1,
            Binary::MultiplyOverflows => ins.smul_overflow(a, b).1,
        }
    }
}

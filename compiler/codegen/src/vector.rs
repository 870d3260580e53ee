//! The IR's operations as vector instructions, on floats and on masks that stand for bools.

use cranelift_codegen::ir::{self as clif, InstBuilder, Type};
use wai_ir::{Binary, Function, Op, Ty, Unary, Value};

use crate::translate::Translator;

/// Whether [`Translator::lanewise`] can do the value's operation.
pub(crate) fn is_lanewise(function: &Function, value: Value) -> bool {
    match *function.op(value) {
        Op::Unary(op, _) => {
            matches!(op, Unary::Not | Unary::Negate | Unary::Abs | Unary::Sqrt | Unary::Floor)
        }
        Op::Binary(op, a, _) => match function.ty(a) {
            Ty::Float => true,
            Ty::Bool => matches!(op, Binary::And | Binary::Or | Binary::Xor),
            Ty::Int => false,
        },
        Op::Select(..) => function.ty(value) == Ty::Float,
        _ => false,
    }
}

impl Translator<'_> {
    /// Does the value's operation on each lane of `operands`.
    pub fn lanewise(&mut self, value: Value, operands: &[clif::Value]) -> clif::Value {
        match *self.function.op(value) {
            Op::Unary(Unary::Not, _) => self.b.ins().bnot(operands[0]),
            Op::Unary(op, _) => self.unary(op, operands[0]),
            Op::Binary(op, a, _) if self.function.ty(a) == Ty::Float => {
                self.on_floats(op, operands[0], operands[1])
            }
            Op::Binary(op, ..) => self.on_integers(op, operands[0], operands[1]),
            _ => self.blend(operands[0], operands[1], operands[2]),
        }
    }

    pub fn blend(&mut self, mask: clif::Value, a: clif::Value, b: clif::Value) -> clif::Value {
        let mask = self.reinterpret(self.b.func.dfg.value_type(a), mask);
        self.b.ins().bitselect(mask, a, b)
    }

    /// A bool as an integer of all ones or all zeros.
    pub fn mask(&mut self, lane: Type, bool: clif::Value) -> clif::Value {
        let bit = self.b.ins().uextend(lane, bool);
        self.b.ins().ineg(bit)
    }

    pub fn vector_constant(&mut self, ty: Type, lanes: [u64; 2]) -> clif::Value {
        let bytes = lanes.map(u64::to_le_bytes).concat();
        let constant = self.b.func.dfg.constants.insert(bytes.into());
        self.b.ins().vconst(ty, constant)
    }
}

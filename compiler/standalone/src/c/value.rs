//! The IR's operations as C expressions.

use wai_ir::{Address, Binary, CellId, Memory, Op, Place, Ty, Unary, Value, Width};

use super::Writer;

impl Writer<'_> {
    /// A constant or a variable.
    pub fn get(&self, value: Value) -> String {
        match *self.function.op(value) {
            Op::Const(bits) => constant(self.function.ty(value), bits),
            Op::Param(index) => format!("p{index}"),
            _ => format!("v{}", value.0),
        }
    }

    /// `None` for a value that needs no variable.
    pub fn expression(&self, value: Value) -> Option<String> {
        Some(match *self.function.op(value) {
            Op::Const(_) | Op::Param(_) | Op::Bound => return None,
            Op::Unary(op, a) => unary(op, &self.get(a)),
            Op::Binary(op, a, b) => binary(op, self.function.ty(a), &self.get(a), &self.get(b)),
            Op::Select(condition, a, b) => {
                format!("{} ? {} : {}", self.get(condition), self.get(a), self.get(b))
            }
            Op::Libm(function, a, b) => {
                let args = [self.get(a), self.get(b)];
                format!("{}({})", function.name(), args[..function.arity()].join(", "))
            }
            Op::Bits(ref bits) => {
                let bits = bits.iter().enumerate().filter(|(_, bit)| **bit != Value::FALSE);
                let bits = bits.map(|(index, &bit)| format!("wai_shl({}, {index})", self.get(bit)));
                bits.collect::<Vec<_>>().join(" | ")
            }
            Op::Read(Place::Local(local)) => format!("l{local}"),
            Op::Read(place @ (Place::Cell(cell) | Place::Row(cell, _))) => {
                load(Width::of(self.function.ty(value)), &self.cell_pointer(cell, place))
            }
            Op::Load(address, width) => load(width, &self.pointer(address)),
        })
    }

    pub fn cell_pointer(&self, CellId(cell): CellId, place: Place) -> String {
        let offset = u64::from(self.layout.cells[cell as usize]);
        match (place, self.module.cells[cell as usize].table) {
            (Place::Row(_, row), Some(table)) => {
                let (start, bytes) = self.layout.tables[table.0 as usize];
                format!("state + ({} + {} * {bytes})", start + offset, self.get(row))
            }
            _ => format!("state + {offset}"),
        }
    }

    pub fn pointer(&self, address: Address) -> String {
        let (memory, start) = match address.memory {
            Memory::Input => ("input", 0),
            Memory::Region(region) => ("state", self.layout.regions[region.0 as usize]),
        };
        let offset = start + u64::from(address.offset);
        match *self.function.op(address.base) {
            Op::Const(base) => format!("{memory} + {}", offset.wrapping_add(base) as i64),
            _ => format!("{memory} + ({offset} + {})", self.get(address.base)),
        }
    }
}

pub(super) fn constant(ty: Ty, bits: u64) -> String {
    let (int, float) = (bits as i64, f64::from_bits(bits));
    match ty {
        Ty::Bool => (bits != 0).to_string(),
        Ty::Int if int == i64::MIN => "INT64_MIN".into(),
        Ty::Int if int < 0 => format!("(-INT64_C({}))", -int),
        Ty::Int => format!("INT64_C({int})"),
        Ty::Float if !float.is_finite() => format!("wai_from_bits(UINT64_C({bits:#x}))"),
        Ty::Float if float.is_sign_negative() => format!("({float:?})"),
        Ty::Float => format!("{float:?}"),
    }
}

fn load(width: Width, pointer: &str) -> String {
    match width {
        Width::Bool => format!("wai_load_u8({pointer}) != 0"),
        Width::U8 => format!("wai_load_u8({pointer})"),
        Width::U32 => format!("wai_load_u32({pointer})"),
        Width::I64 => format!("wai_load_i64({pointer})"),
        Width::F32 => format!("(double)wai_load_f32({pointer})"),
        Width::F64 => format!("wai_load_f64({pointer})"),
    }
}

pub(super) fn store(width: Width, pointer: &str, value: &str) -> String {
    match width {
        Width::Bool | Width::U8 => format!("wai_store_u8({pointer}, (uint8_t){value});"),
        Width::U32 => format!("wai_store_u32({pointer}, (uint32_t){value});"),
        Width::I64 => format!("wai_store_i64({pointer}, {value});"),
        Width::F32 => format!("wai_store_f32({pointer}, (float){value});"),
        Width::F64 => format!("wai_store_f64({pointer}, {value});"),
    }
}

fn unary(op: Unary, a: &str) -> String {
    match op {
        Unary::Not => format!("!{a}"),
        Unary::Negate => format!("-{a}"),
        Unary::Abs => format!("fabs({a})"),
        Unary::Sqrt => format!("sqrt({a})"),
        Unary::Floor => format!("floor({a})"),
        Unary::RoundToF32 => format!("wai_round_to_f32({a})"),
        Unary::IntToFloat => format!("(double){a}"),
        Unary::FloatToInt => format!("wai_truncate({a})"),
        Unary::BoolToInt => format!("(int64_t){a}"),
    }
}

/// `ty` is that of the operands.
pub(super) fn binary(op: Binary, ty: Ty, a: &str, b: &str) -> String {
    let (infix, call) = (|sign| format!("{a} {sign} {b}"), |name| format!("wai_{name}({a}, {b})"));
    match (op, ty) {
        (Binary::Add, Ty::Float) => infix("+"),
        (Binary::Subtract, Ty::Float) => infix("-"),
        (Binary::Multiply, Ty::Float) => infix("*"),
        (Binary::Min, Ty::Float) => call("fmin"),
        (Binary::Max, Ty::Float) => call("fmax"),
        (Binary::NotEqual, Ty::Float) => call("differ"),
        (Binary::Add, _) => call("add"),
        (Binary::Subtract, _) => call("sub"),
        (Binary::Multiply, _) => call("mul"),
        (Binary::Divide, _) => infix("/"),
        (Binary::Remainder, _) => infix("%"),
        (Binary::Min, _) => call("min"),
        (Binary::Max, _) => call("max"),
        (Binary::And, _) => infix("&"),
        (Binary::Or, _) => infix("|"),
        (Binary::Xor, _) => infix("^"),
        (Binary::ShiftLeft, _) => call("shl"),
        (Binary::ShiftRight, _) => call("shr"),
        (Binary::ShiftRightSigned, _) => call("sar"),
        (Binary::Less, _) => infix("<"),
        (Binary::LessEqual, _) => infix("<="),
        (Binary::Equal, _) => infix("=="),
        (Binary::NotEqual, _) => infix("!="),
        (Binary::Below, _) => call("below"),
        (Binary::AddOverflows, _) => call("add_overflows"),
        (Binary::SubtractOverflows, _) => call("sub_overflows"),
        (Binary::MultiplyOverflows, _) => call("mul_overflows"),
    }
}

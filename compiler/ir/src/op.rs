//! Values and the operations that give them.

use crate::module::{CellId, RegionId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Bool,
    Int,
    Float,
}

/// An index into its function's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

impl Value {
    /// Every function's first two values.
    pub const FALSE: Value = Value(0);
    pub const TRUE: Value = Value(1);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// 0 or 1, an `i64`, or the bits of an `f64`.
    Const(u64),
    Param(u32),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    Select(Value, Value, Value),
    /// A function of one argument ignores the second.
    Libm(Libm, Value, Value),
    /// An integer whose bit `i` is bool `i`.
    Bits(Box<[Value]>),
    Read(Place),
    Load(Address, Width),
    /// Defined by a statement: a call's result, or a fold's index or result.
    Bound,
}

impl Op {
    /// Whether it gives the same value wherever it stands, so that it can be put off until used.
    pub fn is_pure(&self) -> bool {
        match self {
            Op::Read(_) | Op::Bound => false,
            Op::Load(address, _) => address.memory == Memory::Input,
            _ => true,
        }
    }

    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        match self {
            Op::Read(Place::Row(_, row)) => visit(*row),
            Op::Const(_) | Op::Param(_) | Op::Read(_) | Op::Bound => {}
            Op::Unary(_, a) => visit(*a),
            Op::Binary(_, a, b) | Op::Libm(_, a, b) => [*a, *b].into_iter().for_each(visit),
            Op::Select(a, b, c) => [*a, *b, *c].into_iter().for_each(visit),
            Op::Bits(all) => all.iter().copied().for_each(visit),
            Op::Load(address, _) => visit(address.base),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Not,
    /// This and the next four are on floats.
    Negate,
    Abs,
    Sqrt,
    Floor,
    RoundToF32,
    IntToFloat,
    /// Truncates and saturates; NaN gives 0.
    FloatToInt,
    BoolToInt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// Integers wrap round.
    Add,
    Subtract,
    Multiply,
    Divide,
    /// On integers.
    Remainder,
    /// On floats, NaN is passed on and -0 is below +0.
    Min,
    Max,
    /// On bools or integers.
    And,
    Or,
    Xor,
    /// By a count below 64.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    /// Every comparison with a NaN is false, `NotEqual` too.
    Less,
    LessEqual,
    Equal,
    NotEqual,
    /// `Less` on unsigned integers.
    Below,
    AddOverflows,
    SubtractOverflows,
    MultiplyOverflows,
}

impl Binary {
    /// Whether it gives a bool whatever its operands are.
    pub fn is_test(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Less | LessEqual
                | Equal
                | NotEqual
                | Below
                | AddOverflows
                | SubtractOverflows
                | MultiplyOverflows
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Libm {
    Sin,
    Cos,
    Exp,
    Log,
    Hypot,
    Atan2,
    Fmod,
    Tan,
    Asin,
    Acos,
    Atan,
    Pow,
}

impl Libm {
    pub const ALL: [Libm; 12] = {
        use Libm::*;
        [Sin, Cos, Exp, Log, Hypot, Atan2, Fmod, Tan, Asin, Acos, Atan, Pow]
    };

    /// Its name in C.
    pub fn name(self) -> &'static str {
        ["sin", "cos", "exp", "log", "hypot", "atan2", "fmod", "tan", "asin", "acos", "atan", "pow"]
            [self as usize]
    }

    pub fn arity(self) -> usize {
        if matches!(self, Libm::Hypot | Libm::Atan2 | Libm::Fmod | Libm::Pow) { 2 } else { 1 }
    }
}

/// Something that holds one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Cell(CellId),
    /// A table's cell in the row with that index.
    Row(CellId, Value),
    /// A variable of the function.
    Local(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// The batch that is being fed, which nothing writes to.
    Input,
    Region(RegionId),
}

/// `base + offset` bytes into a memory, with no alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub memory: Memory,
    pub base: Value,
    pub offset: u32,
}

impl Address {
    pub fn plus(self, offset: u32) -> Address {
        Address { offset: self.offset + offset, ..self }
    }
}

/// How a value lies in memory. Narrow integers are unsigned, and an `F32` is widened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    /// A byte that is 0 or 1.
    Bool,
    U8,
    U32,
    I64,
    F32,
    F64,
}

impl Width {
    pub fn of(ty: Ty) -> Width {
        match ty {
            Ty::Bool => Width::Bool,
            Ty::Int => Width::I64,
            Ty::Float => Width::F64,
        }
    }

    pub fn ty(self) -> Ty {
        match self {
            Width::Bool => Ty::Bool,
            Width::U8 | Width::U32 | Width::I64 => Ty::Int,
            Width::F32 | Width::F64 => Ty::Float,
        }
    }

    pub fn bytes(self) -> u32 {
        match self {
            Width::Bool | Width::U8 => 1,
            Width::U32 | Width::F32 => 4,
            Width::I64 | Width::F64 => 8,
        }
    }
}

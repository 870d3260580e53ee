//! Values that may be unknown, and Kleene's logic on them.

use wai_ir::{Binary, Ty, Value};

use crate::Emitter;

/// A bool that is certainly true, certainly false, or neither.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Truth {
    pub yes: Value,
    pub no: Value,
    /// Whether it is unknown only because something has not come yet.
    pub waits: Value,
}

/// A scalar of any type. A bool is a [`Truth`]'s `yes` and `no`. Anything else is known if `flag`
/// is true and, for a float, `value` is not NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Val {
    pub value: Value,
    pub flag: Value,
    pub waits: Value,
}

impl Truth {
    pub const TRUE: Truth = Truth::new(Value::TRUE, Value::FALSE);
    pub const FALSE: Truth = Truth::TRUE.not();

    pub const fn new(yes: Value, no: Value) -> Truth {
        Truth { yes, no, waits: Value::FALSE }
    }

    pub const fn not(self) -> Truth {
        Truth { yes: self.no, no: self.yes, waits: self.waits }
    }

    pub fn val(self) -> Val {
        Val { value: self.yes, flag: self.no, waits: self.waits }
    }
}

impl Val {
    pub fn new(value: Value, flag: Value) -> Val {
        Val { value, flag, waits: Value::FALSE }
    }

    /// A number that is known unless it is NaN.
    pub fn number(value: Value) -> Val {
        Val::new(value, Value::TRUE)
    }

    pub fn truth(self) -> Truth {
        Truth { yes: self.value, no: self.flag, waits: self.waits }
    }
}

impl<C> Emitter<C> {
    pub fn unknown(&mut self, ty: Ty) -> Val {
        Val::new(self.b.literal(ty, 0), Value::FALSE)
    }

    pub fn certain(&mut self, bool: Value) -> Truth {
        Truth::new(bool, self.b.not(bool))
    }

    /// Whether it is true or unknown.
    pub fn may(&mut self, truth: Truth) -> Value {
        self.b.not(truth.no)
    }

    pub fn is_known(&mut self, val: Val) -> Value {
        match self.b.ty(val.value) {
            Ty::Bool => self.b.or(val.value, val.flag),
            Ty::Int => val.flag,
            Ty::Float => {
                let is_number = self.b.equal(val.value, val.value);
                self.b.and(val.flag, is_number)
            }
        }
    }

    /// `val` where `condition` holds, and unknown elsewhere.
    pub fn only_if(&mut self, val: Val, condition: Value) -> Val {
        let value = if self.b.ty(val.value) == Ty::Bool {
            self.b.and(val.value, condition)
        } else {
            val.value
        };
        Val { value, flag: self.b.and(val.flag, condition), waits: val.waits }
    }

    pub fn choose(&mut self, condition: Value, a: Val, b: Val) -> Val {
        let value = self.b.select(condition, a.value, b.value);
        let is_certain =
            |it: Val| self.b.ty(it.value) == Ty::Bool && self.b.are_opposite(it.value, it.flag);
        let flag = match is_certain(a) && is_certain(b) {
            true => self.b.not(value),
            false => self.b.select(condition, a.flag, b.flag),
        };
        Val { value, flag, waits: self.b.select(condition, a.waits, b.waits) }
    }

    /// Whether both are known and equal.
    pub fn are_equal(&mut self, a: Val, b: Val) -> Value {
        let flags = self.b.and(a.flag, b.flag);
        if self.b.ty(a.value) == Ty::Bool {
            let both_true = self.b.and(a.value, b.value);
            return self.b.or(both_true, flags);
        }
        let equal = self.b.equal(a.value, b.value);
        self.b.and(equal, flags)
    }

    /// Whether they are equal, or both unknown.
    pub fn are_same(&mut self, a: Val, b: Val) -> Value {
        let (equal, known) = (self.are_equal(a, b), [a, b].map(|val| self.is_known(val)));
        let either = self.b.any(known);
        self.b.implies(either, equal)
    }

    /// Whether two raw values are the same, with NaN the same as NaN.
    pub fn are_identical(&mut self, a: Value, b: Value) -> Value {
        match self.b.ty(a) {
            Ty::Float => self.are_same(Val::number(a), Val::number(b)),
            Ty::Int => self.b.equal(a, b),
            Ty::Bool => {
                let differ = self.b.xor(a, b);
                self.b.not(differ)
            }
        }
    }

    /// What is known of a value that is one of the two.
    pub fn common(&mut self, a: Val, b: Val) -> Val {
        let equal = self.are_equal(a, b);
        self.only_if(Val::new(a.value, a.flag), equal)
    }

    pub fn conditional(&mut self, condition: Truth, a: Val, b: Val) -> Val {
        if self.b.are_opposite(condition.yes, condition.no) {
            return self.choose(condition.yes, a, b);
        }
        let common = self.common(a, b);
        let unless_false = self.choose(condition.yes, a, common);
        self.choose(condition.no, b, unless_false)
    }

    pub fn both(&mut self, a: Truth, b: Truth) -> Truth {
        let yes = self.b.and(a.yes, b.yes);
        if self.b.are_opposite(a.yes, a.no) && self.b.are_opposite(b.yes, b.no) {
            return self.certain(yes);
        }
        Truth::new(yes, self.b.or(a.no, b.no))
    }

    /// Whether it is unknown for some other reason than waiting.
    pub fn is_spoiled(&mut self, val: Val) -> Value {
        let known = self.is_known(val);
        let excused = self.b.or(known, val.waits);
        self.b.not(excused)
    }

    /// An operator's result waits if an operand does, and nothing else made it unknown.
    pub fn derived(&mut self, result: Val, operands: &[Val]) -> Val {
        let any_waits = self.b.any(operands.iter().map(|operand| operand.waits));
        if any_waits == Value::FALSE {
            return Val { waits: Value::FALSE, ..result };
        }
        let mut otherwise: Vec<_> =
            operands.iter().map(|&operand| self.is_spoiled(operand)).collect();
        otherwise.push(self.is_known(result));
        let otherwise = self.b.any(otherwise);
        Val { waits: self.b.and_not(any_waits, otherwise), ..result }
    }

    pub fn has_bit(&mut self, word: Value, bit: u32) -> Value {
        let masked = self.b.with(Binary::And, word, 1 << bit);
        self.b.with(Binary::NotEqual, masked, 0)
    }

    /// Both ends are included.
    pub fn is_between(&mut self, low: Value, x: Value, high: Value) -> Value {
        let (above, below) = (self.b.less_equal(low, x), self.b.less_equal(x, high));
        self.b.and(above, below)
    }
}

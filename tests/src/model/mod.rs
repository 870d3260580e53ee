//! The programs and traces that the literal evaluator runs.

mod print;
mod steps;

pub use steps::{Plan, Trigger, Triggers};

pub const MODES: [&str; 3] = ["Idle", "Run", "Dock"];

/// A scalar. Enums are the names of their variants, and durations are seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Val {
    Unknown,
    /// Unknown only because nothing has come yet.
    Waiting,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    Bool,
    Int,
    Float,
    Mode,
    Text,
    Time,
}

/// How a field or a `var` is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int,
    I8,
    F32,
    F64,
    /// An `f64<m>`, which the printer divides by `1 m` wherever it is read.
    Position,
    Mode,
    Text,
}

impl Kind {
    pub fn ty(self) -> Ty {
        match self {
            Kind::Bool => Ty::Bool,
            Kind::Int | Kind::I8 => Ty::Int,
            Kind::F32 | Kind::F64 | Kind::Position => Ty::Float,
            Kind::Mode => Ty::Mode,
            Kind::Text => Ty::Text,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Array(Option<usize>),
}

/// A field or a `var`.
#[derive(Clone, Debug)]
pub struct Place {
    pub name: String,
    pub kind: Kind,
    pub shape: Shape,
    pub domain: Option<(Val, Val)>,
    pub initial: Option<Val>,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    pub is_action: bool,
    pub fields: Vec<Place>,
    /// In nanoseconds, as are all times in a program or a trace.
    pub stale: Option<i64>,
    pub fallback: Option<Vec<Expr>>,
}

/// An event and one of its fields, by position.
pub type FieldId = (usize, usize);

#[derive(Clone, Debug)]
pub struct Expr {
    pub ty: Ty,
    pub op: Op,
    pub args: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Literal(Val),
    Nanoseconds(i64),
    /// The operand, given a name by a `let`.
    Let,
    Var(usize),
    Field(FieldId),
    Previous(FieldId),
    /// With a filter, if it has an operand.
    Occurs(usize),
    Now,
    Age(usize),
    Dt(usize),

    Not,
    And,
    Or,
    Implies,
    If,
    Known,
    OrElse,
    /// Spelled as in the source, like `Infix`, `Call` and `Reduce`.
    Compare(&'static str),
    Within,
    Infix(&'static str),
    Negate,
    Call(&'static str),

    Element(FieldId),
    Len(FieldId),
    IndexOf(FieldId),
    /// The operands are the filter and the body.
    Reduce(&'static str, FieldId),
    /// The index and the element of the enclosing reduction with this depth.
    LoopIndex(usize),
    LoopElement(usize),

    Prev,
    Rises,
    Falls,
    Once(Bound),
    Historically(Bound),
    Since(Bound),
    Held(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    pub is_time: bool,
    pub from: i64,
    pub to: Option<i64>,
}

impl Op {
    /// The event whose fields it reads.
    pub fn reads(self) -> Option<usize> {
        match self {
            Op::Field(field)
            | Op::Previous(field)
            | Op::Element(field)
            | Op::Len(field)
            | Op::IndexOf(field)
            | Op::Reduce(_, field) => Some(field.0),
            _ => None,
        }
    }

    /// The event that it names, other than in `age`.
    pub fn names(self) -> Option<usize> {
        match self {
            Op::Occurs(event) | Op::Dt(event) => Some(event),
            _ => self.reads(),
        }
    }

    pub fn is_past(self) -> bool {
        use Op::*;
        matches!(self, Prev | Rises | Falls | Once(_) | Historically(_) | Since(_) | Held(_))
    }
}

impl Expr {
    pub fn new(ty: Ty, op: Op, args: impl Into<Vec<Expr>>) -> Expr {
        Expr { ty, op, args: args.into() }
    }

    pub fn literal(ty: Ty, value: Val) -> Expr {
        Expr::new(ty, Op::Literal(value), [])
    }

    /// Itself and everything inside it.
    pub fn nodes(&self) -> Vec<&Expr> {
        std::iter::once(self).chain(self.args.iter().flat_map(Expr::nodes)).collect()
    }

    pub fn has(&self, wanted: &impl Fn(Op) -> bool) -> bool {
        wanted(self.op) || self.args.iter().any(|arg| arg.has(wanted))
    }
}

#[derive(Clone, Debug)]
pub struct Item {
    pub name: String,
    /// What `on` or `every` says.
    pub schedule: Option<Trigger>,
    pub role: Role,
    /// A check's formula, or a production rule's condition.
    pub formula: Expr,
    pub effects: Vec<Effect>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Hard,
    Soft { weight: f64 },
    Assumption,
    Production { priority: i64 },
}

#[derive(Clone, Debug)]
pub struct Effect {
    pub verb: Verb,
    pub args: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    SetVar(usize),
    SetField(FieldId),
    Scale(usize),
    Limit(FieldId),
    Emit(usize),
    Halt,
    Resume,
}

impl Verb {
    /// The action that it rewrites.
    pub fn rewrites(self) -> Option<usize> {
        match self {
            Verb::SetField((action, _)) | Verb::Limit((action, _)) | Verb::Scale(action) => {
                Some(action)
            }
            _ => None,
        }
    }
}

impl Item {
    pub fn is_check(&self) -> bool {
        !matches!(self.role, Role::Production { .. })
    }

    pub fn priority(&self) -> i64 {
        if let Role::Production { priority } = self.role { priority } else { 0 }
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        std::iter::once(&self.formula).chain(self.effects.iter().flat_map(|effect| &effect.args))
    }

    pub fn has(&self, wanted: impl Fn(Op) -> bool) -> bool {
        self.exprs().any(|expr| expr.has(&wanted))
    }

    pub fn does(&self, wanted: impl Fn(Verb) -> bool) -> bool {
        self.effects.iter().any(|effect| wanted(effect.verb))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub events: Vec<Event>,
    pub vars: Vec<Place>,
    pub items: Vec<Item>,
    /// Every duration in it, and every gap in its traces, is a multiple of this.
    pub grain: i64,
}

impl Program {
    pub fn field(&self, (event, field): FieldId) -> &Place {
        &self.events[event].fields[field]
    }
}

/// What one field of a record holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    One(Val),
    Many(Vec<Val>),
}

pub type Record = Vec<Cell>;

/// A line of a trace. Without an event it only tells the time.
#[derive(Clone, Debug)]
pub struct Stamped {
    pub time: i64,
    pub event: Option<(usize, Record)>,
}

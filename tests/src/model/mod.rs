//! Programs and traces as the generator makes them and the literal evaluator runs them.

mod print;
mod references;
mod steps;

pub use references::Reference;
pub use steps::{Plan, Trigger, Triggers};

/// The keys of a `for each`, or none.
pub type Keys = &'static [&'static str];

pub const KEYS: Keys = &["id", "side"];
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
    /// A part of a pattern or a query, which has no value.
    Syntax,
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
    /// Only a `var` has any.
    pub keys: Keys,
}

#[derive(Clone, Debug, Default)]
pub struct Event {
    pub name: String,
    pub is_action: bool,
    pub fields: Vec<Place>,
    /// In nanoseconds, as are all times in a program or a trace.
    pub stale: Option<i64>,
    pub fallback: Option<Vec<Expr>>,
    pub is_last_known: bool,
    pub is_repaired: bool,
    /// The query whose rows it is.
    pub query: Option<Query>,
}

#[derive(Clone, Debug)]
pub struct Query {
    /// Hard or soft, if it is a check.
    pub role: Option<Role>,
    pub capacity: Option<u32>,
    /// One for each field of the rows.
    pub columns: Vec<Expr>,
    /// `from`, and then those that follow it.
    pub clauses: Vec<Expr>,
}

impl Event {
    /// Whether only a trace brings it.
    pub fn is_sensor(&self) -> bool {
        ["odom", "bump"].contains(&&*self.name)
    }

    /// Those of its fallback or its query.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let of_query = self.query.iter().flat_map(|it| it.columns.iter().chain(&it.clauses));
        self.fallback.iter().flatten().chain(of_query)
    }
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

    // The literal evaluator has none of the rest.
    Next,
    Eventually(Bound),
    Always(Bound),
    Until(Bound),
    /// A key of the item's `for each`.
    Key(&'static str),
    /// Source text in which `$0` stands for the first operand, and so on: the structure of a
    /// pattern or a query.
    Form(&'static str),
    /// A query's source with this number, and its event. The operands are a filter and a window.
    Stream(usize, usize),
    /// The same in a query's pattern, with no window.
    Tag(usize, usize),
    /// A field of the source with this number.
    Column(usize, FieldId),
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

    pub fn is_future(self) -> bool {
        matches!(self, Op::Next | Op::Eventually(_) | Op::Always(_) | Op::Until(_))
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

    /// A constant that lies in every domain that is generated.
    pub fn zero(ty: Ty) -> Expr {
        let value = match ty {
            Ty::Int => Val::Int(0),
            Ty::Float => Val::Float(0.0),
            Ty::Mode => Val::Text(MODES[0]),
            Ty::Text => Val::Text(""),
            _ => Val::Bool(false),
        };
        Expr::literal(ty, value)
    }

    pub fn form(text: &'static str, args: impl Into<Vec<Expr>>) -> Expr {
        Expr::new(Ty::Syntax, Op::Form(text), args)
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
    pub keys: Keys,
    pub capacity: Option<u32>,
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

    /// Whether it has a future operator or a pattern.
    pub fn is_property(&self) -> bool {
        self.has(|op| op.is_future() || matches!(op, Op::Form(_)))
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

    /// Whether the literal evaluator can say what the gate does.
    pub fn is_literal(&self) -> bool {
        let counts_steps = |op| match op {
            Op::Once(bound) | Op::Historically(bound) | Op::Since(bound) => !bound.is_time,
            _ => matches!(op, Op::Prev | Op::Rises | Op::Falls),
        };
        // A standing action may be judged at more times than it must, which such a formula can tell.
        let may_tell = self.events.iter().any(|event| event.fallback.is_some())
            && self.items.iter().any(|item| item.has(counts_steps));
        !may_tell
            && self.events.iter().all(|event| !event.is_repaired && event.query.is_none())
            && self.items.iter().all(|item| item.keys.is_empty() && !item.is_property())
            && self.vars.iter().all(|var| var.keys.is_empty())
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

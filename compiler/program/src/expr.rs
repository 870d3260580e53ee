//! Scalar expressions, each stored once so that equal ones are computed once.

use crate::past::{Looks, Past};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use wai_schema::{EventId, Symbol};

use crate::facts::Facts;
use crate::item::VarId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExprId(pub u32);

/// Enums are `Int`, and an `f32` is widened to `Float` when it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Bool,
    Int,
    Float,
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Unknown,
    Bool(bool),
    Int(i64),
    /// The bits of an `f64`.
    Float(u64),
    Text(Symbol),
}

/// Operands that meet have the same type: conversions are explicit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Const(Constant),
    /// A scalar of the event's latest record, in its declared unit.
    Field(EventId, Path),
    /// The length of an array of the event's latest record.
    Len(EventId, Path),
    Var(VarId),
    /// The key with this index in the item's [`crate::Slicing`].
    Key(u32),
    /// A value that a query keeps or works out; see [`crate::query::Column`].
    Column(u32),
    /// The index that the nearest enclosing [`Expr::Reduce`] with this number binds, below 32.
    Index(u32),
    /// Whether this step is the event. A filter is `And(Occurs(e), condition on e's fields)`.
    Occurs(EventId),
    /// In seconds, like `Age` and `Dt`.
    Now,
    Age(EventId),
    Dt(EventId),
    /// The operand's value at the event before the latest. The operand has no temporal operator.
    /// If it has a free [`Expr::Index`], it reads nothing but that event's fields.
    Previous(EventId, ExprId),
    /// The value that the operand had as the latest event came. To the rest of the program it is
    /// one more field of that event. The operand reads nothing but sensors and the time.
    AsOf(EventId, ExprId),
    /// The number that starts at `byte`, which is a [`Expr::Field`] in an array of bytes.
    Unpack {
        byte: ExprId,
        /// One of [`datatype`].
        datatype: ExprId,
        is_big_endian: ExprId,
    },

    Not(ExprId),
    /// Any number of operands, so that long chains do not nest.
    And(Box<[ExprId]>),
    Or(Box<[ExprId]>),
    /// `c -> p` and `if c then p`. It differs from `not c or p` in its amount.
    Implies(ExprId, ExprId),
    If(ExprId, ExprId, ExprId),
    Known(ExprId),
    /// `x ?? d`.
    OrElse(ExprId, ExprId),
    /// The scale turns the distance between numeric sides into SI units. It is `None` where the
    /// sides are bools, enums or strings, which have no distance.
    Compare(Comparison, ExprId, ExprId, Option<UnitScale>),

    /// On two ints or two floats.
    Arithmetic(Arithmetic, ExprId, ExprId),
    Negate(ExprId),
    Abs(ExprId),
    /// `clamp(x, low, high)`, which is unknown if `low > high`.
    Clamp(ExprId, ExprId, ExprId),
    /// On floats.
    Math(Math, Box<[ExprId]>),
    ToFloat(ExprId),
    /// Truncates; unknown if no `int` can hold the result.
    ToInt(ExprId),
    RoundToF32(ExprId),

    /// `options[index]`, for array literals and arrays in a `var`.
    Pick {
        index: ExprId,
        options: Box<[ExprId]>,
    },
    /// Folds `body` over the indices below `len` at which `filter` holds. `element` is the
    /// array's element at that index, if it is a scalar: a reduction over an array that has no
    /// known element is unknown. For `Count` and `IndexOf`, `body` is a bool.
    Reduce {
        op: Reduction,
        index: u32,
        len: ExprId,
        element: Option<ExprId>,
        filter: ExprId,
        body: ExprId,
    },
    /// Replaces a state by the next, `times` times. `state` holds the parts of the first one and
    /// then those of the next, in which `index` binds [`Expr::Carried`]. Its value is part 0.
    Iterate {
        index: u32,
        times: ExprId,
        state: Box<[ExprId]>,
    },
    /// A part of the present state of the [`Expr::Iterate`] with this index number.
    Carried(u32, u32),
    /// A part of the last state of an [`Expr::Iterate`].
    Part(ExprId, u32),

    Past(Past),
    Next(ExprId),
    /// `p until q`, from which `eventually` and `always` are made as their past twins are.
    Until(Bound, ExprId, ExprId),
}

/// The sorts of number that [`Expr::Unpack`] reads, numbered as in ROS's `PointField`. Those from
/// 1 on are the signed and the unsigned integers of 1, 2 and 4 bytes.
pub mod datatype {
    pub const FLOAT32: i64 = 7;
    pub const FLOAT64: i64 = 8;
}

pub type Path = Box<[PathStep]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PathStep {
    /// The field at this position among all that are declared, stored or not.
    Member(u32),
    Element(ExprId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    Sqrt,
    Floor,
    Sin,
    Cos,
    Exp,
    Ln,
    Hypot,
    Atan2,
    Tan,
    Asin,
    Acos,
    Atan,
    /// Of 0 with an exponent below 0 it is unknown, as a division by zero is.
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Min,
    Max,
    Sum,
    /// On floats.
    Average,
    Count,
    All,
    Any,
    /// The first index at which `body` holds.
    IndexOf,
}

/// A value `x` in some unit is `x * multiply / divide` in SI units. Both are an `f64`'s bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UnitScale {
    pub multiply: u64,
    pub divide: u64,
}

impl UnitScale {
    pub const SI: UnitScale = UnitScale { multiply: 1f64.to_bits(), divide: 1f64.to_bits() };
}

/// How far away a temporal operator looks, both ends included. `from <= to <= MAX_TIME / 16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    pub clock: Clock,
    pub from: i64,
    pub to: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Clock {
    Steps,
    Nanoseconds,
}

impl Expr {
    /// Whether it is a past operator that looks at its operands in this way.
    pub fn looks(&self, looks: Looks) -> bool {
        matches!(self, Expr::Past(past) if past.looks() == looks)
    }

    /// Visits the direct operands.
    pub fn for_each_operand(&self, mut visit: impl FnMut(ExprId)) {
        use Expr::*;
        match self {
            Const(_) | Var(_) | Key(_) | Column(_) | Index(_) | Occurs(_) | Now | Age(_)
            | Dt(_) | Carried(..) => {}
            AsOf(_, a) | Part(a, _) => visit(*a),
            Unpack { byte, datatype, is_big_endian } => {
                [*byte, *datatype, *is_big_endian].into_iter().for_each(visit)
            }
            Iterate { times, state, .. } => [*times].iter().chain(state).copied().for_each(visit),
            Field(_, path) | Len(_, path) => path.iter().for_each(|step| {
                if let PathStep::Element(index) = *step {
                    visit(index);
                }
            }),
            Previous(_, a)
            | Not(a)
            | Known(a)
            | Negate(a)
            | Abs(a)
            | ToFloat(a)
            | ToInt(a)
            | RoundToF32(a)
            | Next(a) => visit(*a),
            Implies(a, b)
            | OrElse(a, b)
            | Compare(_, a, b, _)
            | Arithmetic(_, a, b)
            | Until(_, a, b) => [*a, *b].into_iter().for_each(visit),
            Past(past) => past.operands().into_iter().for_each(visit),
            If(a, b, c) | Clamp(a, b, c) => [*a, *b, *c].into_iter().for_each(visit),
            And(all) | Or(all) | Math(_, all) => all.iter().copied().for_each(visit),
            Pick { index, options } => [*index].iter().chain(options).copied().for_each(visit),
            Reduce { len, element, filter, body, .. } => {
                [*len, *filter, *body].into_iter().chain(*element).for_each(visit);
            }
        }
    }

    /// Replaces each direct operand.
    pub fn map_operands(&mut self, mut map: impl FnMut(ExprId) -> ExprId) {
        use Expr::*;
        let mut visit = |id: &mut ExprId| *id = map(*id);
        match self {
            Const(_) | Var(_) | Key(_) | Column(_) | Index(_) | Occurs(_) | Now | Age(_)
            | Dt(_) => {}
            Field(_, path) | Len(_, path) => path.iter_mut().for_each(|step| {
                if let PathStep::Element(index) = step {
                    visit(index);
                }
            }),
            Previous(_, a) | Not(a) | Known(a) | Negate(a) | Abs(a) | ToFloat(a) | ToInt(a) => {
                visit(a)
            }
            RoundToF32(a) | Next(a) | AsOf(_, a) | Part(a, _) => visit(a),
            Carried(..) => {}
            Unpack { byte, datatype, is_big_endian } => {
                [byte, datatype, is_big_endian].into_iter().for_each(visit)
            }
            Iterate { times, state, .. } => [times].into_iter().chain(state).for_each(visit),
            Past(past) => past.operands_mut().into_iter().for_each(visit),
            Implies(a, b) | OrElse(a, b) | Compare(_, a, b, _) | Arithmetic(_, a, b) => {
                [a, b].into_iter().for_each(visit)
            }
            Until(_, a, b) => [a, b].into_iter().for_each(visit),
            If(a, b, c) | Clamp(a, b, c) => [a, b, c].into_iter().for_each(visit),
            And(all) | Or(all) | Math(_, all) => all.iter_mut().for_each(visit),
            Pick { index, options } => [index].into_iter().chain(options).for_each(visit),
            Reduce { len, element, filter, body, .. } => {
                [len, filter, body].into_iter().chain(element).for_each(visit)
            }
        }
    }
}

/// All expressions of a program. Operands come before what uses them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exprs {
    nodes: IndexMap<(Expr, Ty), Facts, FxBuildHasher>,
}

impl Exprs {
    pub fn with_capacity(capacity: usize) -> Exprs {
        Exprs { nodes: IndexMap::with_capacity_and_hasher(capacity, FxBuildHasher) }
    }

    pub fn add(&mut self, expr: Expr, ty: Ty) -> ExprId {
        let key = (expr, ty);
        let index = self.nodes.get_index_of(&key).unwrap_or_else(|| {
            let facts = Facts::of(&key.0, self);
            self.nodes.insert_full(key, facts).0
        });
        ExprId(index as u32)
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn ty(&self, id: ExprId) -> Ty {
        self.nodes.keys()[id.0 as usize].1
    }

    pub fn facts(&self, id: ExprId) -> &Facts {
        &self.nodes[id.0 as usize]
    }

    /// Whether it reads the event's present fields, and not just earlier ones.
    pub fn reads_fields(&self, root: ExprId, event: EventId) -> bool {
        let is_field = |node: &Expr| matches!(*node, Expr::Field(it, _) | Expr::Len(it, _) | Expr::AsOf(it, _) if it == event);
        self.facts(root).fields.contains(&event) && self.contains(root, is_field)
    }

    /// It does not look inside `previous`.
    pub fn contains(&self, root: ExprId, is_wanted: impl Fn(&Expr) -> bool) -> bool {
        let (mut pending, mut seen) = (vec![root], FxHashSet::default());
        while let Some(expr) = pending.pop() {
            if is_wanted(&self[expr]) {
                return true;
            }
            if seen.insert(expr) && !matches!(self[expr], Expr::Previous(..)) {
                self[expr].for_each_operand(|operand| pending.push(operand));
            }
        }
        false
    }
}

impl std::ops::Index<ExprId> for Exprs {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        self.nodes
            .get_index(id.0 as usize)
            .map(|it| &it.0.0)
            .expect("an id is of these expressions")
    }
}

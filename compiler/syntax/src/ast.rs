//! The syntax tree. An item holds no position in its file, so it is equal wherever it stands.

use smol_str::SmolStr;

use crate::pattern::Pattern;
use crate::problem::{Problem, Span};
pub use crate::query::tree::*;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    pub text: SmolStr,
    pub span: Span,
}

/// Names joined by dots; at least one.
pub type Path = Vec<Name>;

pub fn path_span(path: &[Name]) -> Span {
    path.iter().map(|name| name.span).reduce(Span::to).unwrap_or_default()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// Its source, which the spans point into.
    pub text: Box<str>,
    pub doc: String,
    /// Empty for a `use`, and for an item that is broken before its name.
    pub name: Name,
    pub kind: ItemKind,
    pub clauses: Vec<Clause>,
    pub exprs: Vec<Expr>,
    /// Syntax errors. With any, parts of the tree may be missing.
    pub problems: Vec<Problem>,
}

impl std::ops::Index<ExprId> for Item {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id.0 as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ItemKind {
    Use {
        path: Path,
        imports: Imports,
    },
    Const(Binding),
    Let(Binding),
    Var(Binding),
    Fn {
        parameters: Vec<Parameter>,
        result: Binding,
    },
    Type(Type),
    Enum(Vec<Name>),
    Event {
        is_action: bool,
        ty: Option<Type>,
    },
    Check {
        role: Role,
        is_property: bool,
        body: ExprId,
    },
    Query(Role, Box<Select>),
    Test(Vec<TestLine>),
    /// It did not parse, but its keyword tells what its name stands for.
    Broken(Option<Namespace>),
}

/// Items of different namespaces may share a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    Value,
    Type,
    Check,
    Test,
}

impl ItemKind {
    pub fn namespace(&self) -> Option<Namespace> {
        use ItemKind::*;
        match self {
            Const(_) | Let(_) | Var(_) | Fn { .. } | Event { .. } | Query(..) => {
                Some(Namespace::Value)
            }
            Type(_) | Enum(_) => Some(Namespace::Type),
            Check { .. } => Some(Namespace::Check),
            Test(_) => Some(Namespace::Test),
            Use { .. } => None,
            Broken(namespace) => *namespace,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Imports {
    /// What the path itself names, perhaps under another name.
    Whole(Option<Name>),
    /// `.{x, y as z}`
    Some(Vec<(Name, Option<Name>)>),
    /// `.*`
    All,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    pub ty: Option<Type>,
    pub value: ExprId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: Name,
    /// Without one it takes any value.
    pub ty: Option<Type>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Hard,
    Soft,
    /// Neither `hard` nor `soft`: a production rule.
    Plain,
    Assume,
    Prove,
}

/// What may follow an item's name, in any order. The span is its keyword's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clause {
    pub span: Span,
    pub kind: ClauseKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClauseKind {
    From(Name),
    To(Name),
    Stale(ExprId),
    Fallback(ExprId),
    Repair(Name),
    Capacity(ExprId),
    On(Vec<Path>),
    Every(ExprId),
    Weight(ExprId),
    Priority(ExprId),
    Reports,
    ForEach(Vec<Name>),
    With(ExprId),
    Under(Name),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    pub span: Span,
    pub kind: TypeKind,
    pub domain: Option<(ExprId, ExprId)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypeKind {
    /// With its unit, if it has one.
    Named(Path, Option<Name>),
    Array(Box<Type>, Option<ExprId>),
    Record(Vec<Field>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: Name,
    pub ty: Type,
    pub default: Option<ExprId>,
    /// The word after `allow`.
    pub allow: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestLine {
    pub span: Span,
    pub time: ExprId,
    pub event: Option<(Path, Option<ExprId>)>,
    pub expectations: Vec<Phrase>,
}

/// What stands between the commas after `expect`, such as `released cmd { v: 0 }`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phrase {
    pub span: Span,
    pub head: Path,
    pub subject: Option<Path>,
    pub by: Option<Path>,
    pub fields: Option<ExprId>,
}

/// An index into [`Item::exprs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExprId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expr {
    pub span: Span,
    pub kind: ExprKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExprKind {
    /// Where the parser recovered from an error.
    Missing,
    Bool(bool),
    Number {
        digits: Span,
        unit: Option<Span>,
    },
    Text(SmolStr),
    Name(SmolStr),
    Paren(ExprId),
    List(Vec<ExprId>),
    /// `{ a.b: 1 }`, perhaps after the name of its type.
    Record(Option<ExprId>, Vec<(Path, ExprId)>),
    Member(ExprId, Name),
    Index(ExprId, ExprId),
    /// Also an event with a filter.
    Call(ExprId, Vec<ExprId>),
    Reduce(Box<Reduce>),
    /// Only as the one argument of a call. Both ends are included.
    Range(ExprId, ExprId),
    /// In a query, with its operand (none for `*`) and its filter.
    Aggregate(Aggregate, Option<ExprId>, Option<ExprId>),
    Negate(ExprId),
    Power(ExprId, ExprId),
    Binary(Binary, ExprId, ExprId),
    Compare(Comparison, ExprId, ExprId),
    In(ExprId, Collection),
    Not(ExprId),
    And(Vec<ExprId>),
    Or(Vec<ExprId>),
    Implies(ExprId, ExprId),
    If(ExprId, ExprId, Option<ExprId>),
    Prev(ExprId),
    Next(ExprId),
    /// `once`, or `eventually`.
    Sometime(Tense, Bound, ExprId),
    /// `historically`, or `always`.
    Throughout(Tense, Bound, ExprId),
    /// `since`, or `until`.
    Stretch(Tense, Bound, ExprId, ExprId),
    /// Effects parse as expressions, so that one in the wrong place gets a telling error.
    Effect(Effect),
    Block(Vec<ExprId>),
    /// Only as the whole body of a check.
    Pattern(Box<Pattern>),
}

/// `function(body for index, element in source if filter)`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reduce {
    /// None for an array, which is written in square brackets.
    pub function: Option<ExprId>,
    pub body: ExprId,
    pub index: Option<Name>,
    pub element: Name,
    pub source: Collection,
    pub filter: Option<ExprId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    /// Both ends are included.
    Range(ExprId, ExprId),
    Array(ExprId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    OrElse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tense {
    Past,
    Future,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bound {
    pub from: Option<ExprId>,
    pub to: Option<ExprId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Set { place: ExprId, value: ExprId },
    Scale { action: ExprId, factor: ExprId },
    Limit { place: ExprId, low: ExprId, high: ExprId },
    Emit { event: ExprId, fields: Option<ExprId> },
    Halt,
    Resume,
}

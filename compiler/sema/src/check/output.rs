//! What checking an item gives. Expressions, events and `var`s are numbered as in the arena, and
//! spans count from the item's start.

use std::sync::Arc;

use smol_str::SmolStr;
use wai_program::{Data, Draw, Effect, ExprId, Formula, Severity, Watch};
use wai_schema::{EventId, Value};
use wai_syntax::ast::Path;
use wai_syntax::{Problem, Span};

use crate::db::{Def, Module};
use crate::types::{ScalarType, Type};
use crate::value::{Place, Val};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Checked {
    pub output: Output,
    pub problems: Vec<Problem>,
    pub notes: Vec<Note>,
    pub drawn: Option<Drawn>,
    /// The operations that inlining and unrolling added.
    pub expansion: usize,
}

/// The draws of a `let` or a `var`, which make one field of the model's step or start.
#[derive(Debug, PartialEq)]
pub(crate) struct Drawn {
    pub ty: Type,
    /// Each with the way to it in that field. Its name is only the part after the item's.
    pub draws: Vec<(Vec<Turn>, Draw)>,
    /// That every draw that is made has a value that it can give.
    pub is_possible: ExprId,
}

/// One step into a record or an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Turn {
    Field(SmolStr),
    Element { at: u32, len: u32 },
}

/// What an editor shows for a span.
#[derive(Debug, PartialEq)]
pub(crate) struct Note {
    pub span: Span,
    pub meaning: Meaning,
    /// The item that defines it, and where in that item unless it is the item's name.
    pub definition: Option<(Def, Option<Span>)>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Meaning {
    Value(Val),
    Type(Type),
    Function,
    Module(Module),
}

#[derive(Debug, Default, PartialEq)]
pub(crate) enum Output {
    #[default]
    Failed,
    /// A `const` or a `let`.
    Value(Val),
    /// What the `with` of a `use` gives: a record of values, and types.
    With(Val, Vec<(SmolStr, Type)>),
    Function {
        parameters: Vec<Option<Type>>,
        result: Option<Type>,
    },
    Type(Type),
    Var(Var),
    Event {
        place: Place,
        is_action: bool,
    },
    Query {
        /// Its rows, as an event.
        place: Place,
        query: Box<wai_program::query::Query>,
        severity: Option<Severity>,
    },
    Behaviour(Behaviour),
    Rule(Rule),
    Test(Vec<TestLine>),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Var {
    pub value: Val,
    pub leaves: Vec<Leaf>,
    pub keys: Vec<Key>,
    pub capacity: Option<u32>,
}

/// One scalar of a `var`.
#[derive(Debug, PartialEq)]
pub(crate) struct Leaf {
    /// Such as `.x` or `[2]`.
    pub suffix: String,
    pub ty: Arc<ScalarType>,
    pub initial: Value,
    /// What it takes at a model's start instead.
    pub drawn: Option<ExprId>,
}

/// A name in `for each`, with the type that it was given if the item uses it as a value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Key {
    pub name: SmolStr,
    pub span: Span,
    pub ty: Option<Arc<ScalarType>>,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Behaviour {
    pub from: Option<SmolStr>,
    pub to: Option<SmolStr>,
    pub stale: Option<i64>,
    /// For a model's step.
    pub period: Option<i64>,
    pub repair: Option<wai_program::Repair>,
    pub fallback: Option<Fallback>,
    /// For `for each`: the position of the array among the fields, and of the key in its elements.
    pub key: Option<[usize; 2]>,
    pub capacity: Option<u32>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Fallback {
    pub data: Data,
    /// With `last_known`: that it can be worked out at present, and what that reads.
    pub is_usable: Option<ExprId>,
    pub watches: Vec<Watch>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Rule {
    pub on: Vec<EventId>,
    pub every: Option<i64>,
    pub keys: Vec<Key>,
    pub capacity: Option<u32>,
    pub watches: Vec<Watch>,
    pub body: Body,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Body {
    Check(Severity, Formula),
    Claim(ExprId),
    Production { priority: i64, effects: Vec<(ExprId, Effect)> },
}

impl Body {
    /// The expressions whose values findings tell of.
    pub fn watched_roots(&self) -> Vec<ExprId> {
        let mut roots = Vec::new();
        match self {
            Body::Check(_, formula) => roots.extend(formula.roots()),
            Body::Claim(_) => {}
            Body::Production { effects, .. } => effects.iter().for_each(|(condition, effect)| {
                roots.push(*condition);
                effect.for_each_expr(|id| roots.push(id));
            }),
        }
        roots
    }
}

pub(crate) type Fields = Vec<(String, Value)>;

#[derive(Debug, PartialEq)]
pub(crate) struct TestLine {
    pub span: Span,
    pub time: i64,
    pub event: Option<(EventId, Fields)>,
    pub expectations: Vec<(Span, Expectation)>,
}

/// Checks are looked up when linking, as a test may name any that the program has.
#[derive(Debug, PartialEq)]
pub(crate) enum Expectation {
    Plain(wai_program::Expectation),
    /// The expectation with no check in it yet, and the checks' names.
    Naming(wai_program::Expectation, Vec<Path>),
}

//! The tree of an EPL statement. Its expressions are the item's.

use crate::ast::{ExprId, Name, Path};
use crate::problem::Span;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Select {
    pub into: Option<Path>,
    pub is_distinct: bool,
    pub columns: Vec<Column>,
    /// One, or those of a join. Empty with a pattern.
    pub streams: Vec<Stream>,
    pub pattern: Option<EventPattern>,
    /// `where`, and each `on` of a join.
    pub conditions: Vec<ExprId>,
    pub group_by: Vec<ExprId>,
    pub having: Option<ExprId>,
    pub output: Option<OutputRate>,
    /// Each with whether it is descending.
    pub order_by: Vec<(ExprId, bool)>,
    pub limit: Option<ExprId>,
    pub offset: Option<ExprId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    /// `*`, or `a.*`.
    All(Span, Option<ExprId>),
    One(ExprId, Option<Name>),
}

/// `odom(speed > 0)` with the name that `as` or a pattern's `=` gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filtered {
    pub event: Path,
    pub filter: Vec<ExprId>,
    pub alias: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    pub source: Filtered,
    pub window: Option<(Span, Window)>,
    pub is_unidirectional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Window {
    Time(ExprId),
    Length(ExprId),
    TimeBatch(ExprId),
    LengthBatch(ExprId),
    Unique(Vec<ExprId>),
    LastEvent,
    KeepAll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputRate {
    pub span: Span,
    pub keeps: Keeps,
    pub every: ExprId,
    pub counts_events: bool,
}

/// The word after `output`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeps {
    Unsaid,
    All,
    First,
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    Count,
    Sum,
    Average,
    Min,
    Max,
    Deviation,
    First,
    Last,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventPattern {
    pub span: Span,
    pub kind: PatternKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PatternKind {
    Event(Filtered),
    Interval(ExprId),
    Every(Box<EventPattern>),
    Not(Box<EventPattern>),
    Sequence(Vec<EventPattern>),
    And(Vec<EventPattern>),
    Or(Vec<EventPattern>),
    Within(Box<EventPattern>, ExprId),
    While(Box<EventPattern>, ExprId),
    /// `[n] p`, or `[least:most] p until q`.
    Repeat {
        body: Box<EventPattern>,
        least: Option<ExprId>,
        most: Option<ExprId>,
        until: Option<Box<EventPattern>>,
    },
}

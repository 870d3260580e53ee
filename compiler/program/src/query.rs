//! Queries.
//!
//! Their expressions read an arriving event as its latest record, and all that the query keeps or
//! works out as an [`crate::Expr::Column`].

use wai_schema::EventId;

use crate::expr::ExprId;
use crate::item::{CheckId, Data, Item};

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// Its steps are the events of its sources.
    pub item: Item,
    /// If it is `hard` or `soft`.
    pub check: Option<CheckId>,
    /// The streams, or the events that a pattern binds.
    pub sources: Vec<Source>,
    pub from: Input,
    /// `where`.
    pub condition: ExprId,
    pub keys: Vec<Column>,
    pub aggregates: Vec<Aggregate>,
    pub having: ExprId,
    /// Whether there is a row for each event that arrives, or else for each group that changes.
    pub is_per_event: bool,
    /// The row as a record of the query's own event, and then as one of what it is inserted into.
    pub rows: Vec<(EventId, Data)>,
    pub is_distinct: bool,
    pub rate: Option<Rate>,
    /// Each with whether it is descending.
    pub order: Vec<(ExprId, bool)>,
    pub offset: u32,
    pub limit: Option<u32>,
}

/// An [`crate::Expr::Column`], and what gives it its value.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Column {
    pub name: ExprId,
    pub value: ExprId,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Source {
    pub event: EventId,
    /// What is read of an event after its own step.
    pub kept: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Input {
    /// One for each source.
    Streams(Vec<Stream>),
    Pattern(Pattern),
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Stream {
    pub filter: ExprId,
    pub window: Window,
    pub is_unidirectional: bool,
}

/// Times are in nanoseconds. Times and lengths are above zero.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Window {
    /// No event ever leaves.
    All,
    Time(i64),
    Length(i64),
    TimeBatch(i64),
    LengthBatch(i64),
    Unique(Vec<ExprId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Aggregate {
    pub op: Aggregation,
    pub column: Column,
    pub filter: ExprId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aggregation {
    /// `count(*)`.
    Rows,
    /// How many values are known.
    Count,
    Sum,
    /// This and the next are on floats.
    Average,
    Deviation,
    Min,
    Max,
    First,
    Last,
}

/// `output ... every`.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Rate {
    pub keeps: Keeps,
    /// Nanoseconds, or a count of events.
    pub every: i64,
    pub counts_events: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Keeps {
    Each,
    /// Like `Each`, but a query with a row for each group gives all of them.
    All,
    First,
    Last,
}

/// `Every` stands under nothing that repeats or negates, and `Not` only beside others in an `And`.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Pattern {
    /// The match binds one of `sources`: the first, or under `Repeat` the one of that round.
    Event {
        event: EventId,
        filter: ExprId,
        sources: Vec<usize>,
    },
    Interval(i64),
    /// With the condition of a `while` around it.
    Every(Box<Pattern>, ExprId),
    Not(Box<Pattern>),
    Sequence(Vec<Pattern>),
    And(Vec<Pattern>),
    Or(Vec<Pattern>),
    Within(Box<Pattern>, i64),
    While(Box<Pattern>, ExprId),
    Repeat {
        body: Box<Pattern>,
        least: i64,
        most: i64,
        until: Option<Box<Pattern>>,
    },
}

impl Window {
    pub fn is_batch(&self) -> bool {
        matches!(self, Window::TimeBatch(_) | Window::LengthBatch(_))
    }
}

impl Pattern {
    pub fn parts(&self) -> Vec<&Pattern> {
        use Pattern::*;
        match self {
            Event { .. } | Interval(_) => Vec::new(),
            Every(part, _) | Not(part) | Within(part, _) | While(part, _) => vec![part],
            Sequence(parts) | And(parts) | Or(parts) => parts.iter().collect(),
            Repeat { body, until, .. } => [&**body].into_iter().chain(until.as_deref()).collect(),
        }
    }

    /// It and everything within it, each before its parts.
    pub fn nodes(&self) -> Vec<&Pattern> {
        [self].into_iter().chain(self.parts().into_iter().flat_map(Pattern::nodes)).collect()
    }

    /// What its parts wait for, in order.
    pub fn events(&self) -> Vec<EventId> {
        let event = |node: &Pattern| {
            if let Pattern::Event { event, .. } = *node { Some(event) } else { None }
        };
        self.nodes().into_iter().filter_map(event).collect()
    }

    fn rewrite(&mut self, visit: &mut impl FnMut(Reference<'_>)) {
        use Pattern::*;
        match self {
            Event { event, filter, .. } => {
                visit(Reference::Event(event));
                visit(Reference::Expr(filter));
            }
            Interval(_) => {}
            Every(part, condition) | While(part, condition) => {
                visit(Reference::Expr(condition));
                part.rewrite(visit);
            }
            Not(part) | Within(part, _) => part.rewrite(visit),
            Sequence(parts) | And(parts) | Or(parts) => {
                parts.iter_mut().for_each(|part| part.rewrite(visit))
            }
            Repeat { body, until, .. } => {
                [body].into_iter().chain(until).for_each(|part| part.rewrite(visit))
            }
        }
    }
}

/// Something that a query names.
#[derive(Debug)]
pub enum Reference<'a> {
    Event(&'a mut EventId),
    Expr(&'a mut ExprId),
}

impl Query {
    /// The event that its rows are.
    pub fn event(&self) -> EventId {
        self.rows[0].0
    }

    pub fn streams(&self) -> &[Stream] {
        if let Input::Streams(streams) = &self.from { streams } else { &[] }
    }

    /// What it selects from, once for each stream or each place in its pattern.
    pub fn events(&self) -> Vec<EventId> {
        match &self.from {
            Input::Streams(_) => self.sources.iter().map(|source| source.event).collect(),
            Input::Pattern(pattern) => pattern.events(),
        }
    }

    /// Every expression that it works out.
    pub fn roots(&self) -> Vec<ExprId> {
        let mut roots = Vec::new();
        self.clone().rewrite(|reference| {
            if let Reference::Expr(expr) = reference {
                roots.push(*expr);
            }
        });
        roots
    }

    /// Visits each event and expression that it names, apart from those of its `item`.
    pub fn rewrite(&mut self, mut visit: impl FnMut(Reference<'_>)) {
        let mut exprs = vec![&mut self.condition, &mut self.having];
        let mut columns: Vec<_> = self.keys.iter_mut().collect();
        for Source { event, kept } in &mut self.sources {
            visit(Reference::Event(event));
            columns.extend(kept);
        }
        for Aggregate { column, filter, .. } in &mut self.aggregates {
            columns.push(column);
            exprs.push(filter);
        }
        match &mut self.from {
            Input::Pattern(pattern) => pattern.rewrite(&mut visit),
            Input::Streams(streams) => {
                for Stream { filter, window, .. } in streams {
                    exprs.push(filter);
                    if let Window::Unique(keys) = window {
                        exprs.extend(keys);
                    }
                }
            }
        }
        for (event, data) in &mut self.rows {
            visit(Reference::Event(event));
            exprs.extend(data.exprs_mut());
        }
        exprs.extend(self.order.iter_mut().map(|order| &mut order.0));
        exprs.extend(columns.into_iter().flat_map(|Column { name, value }| [name, value]));
        exprs.into_iter().for_each(|expr| visit(Reference::Expr(expr)));
    }
}

impl Data {
    pub fn exprs_mut(&mut self) -> Vec<&mut ExprId> {
        match self {
            Data::Scalar(expr) => vec![expr],
            Data::Record(parts) | Data::List(parts) => {
                parts.iter_mut().flat_map(Data::exprs_mut).collect()
            }
            Data::Array { len, element, .. } => {
                [len].into_iter().chain(element.exprs_mut()).collect()
            }
        }
    }
}

//! Whether a program measures time, or only follows the order of events.

use crate::expr::{Clock, Expr, ExprId};
use crate::item::Program;
use crate::query::{Input, Pattern, Query, Window};

impl Program {
    /// False if stretching a trace's stamps can change no verdict.
    pub fn measures_time(&self) -> bool {
        let in_expr = |id| match self.exprs[ExprId(id)] {
            Expr::Now | Expr::Age(_) | Expr::Dt(_) => true,
            Expr::Past(past) => past.bound().is_timed(),
            Expr::Until(bound, ..) => bound.is_timed(),
            _ => false,
        };
        let checks = self.checks.iter().map(|check| &check.item);
        let mut items = checks.chain(self.rules.iter().map(|rule| &rule.item));
        (0..self.exprs.len() as u32).any(in_expr)
            || self.behaviours.iter().any(|behaviour| behaviour.stale.is_some())
            || items.any(|item| !item.steps.periods.is_empty())
            || self.queries.iter().any(Query::measures_time)
    }
}

impl crate::Bound {
    fn is_timed(self) -> bool {
        self.clock == Clock::Nanoseconds && (self.from > 0 || self.to.is_some())
    }
}

impl Query {
    fn measures_time(&self) -> bool {
        self.rate.is_some_and(|rate| !rate.counts_events)
            || match &self.from {
                Input::Streams(streams) => (streams.iter())
                    .any(|stream| matches!(stream.window, Window::Time(_) | Window::TimeBatch(_))),
                Input::Pattern(pattern) => (pattern.nodes().iter())
                    .any(|node| matches!(node, Pattern::Interval(_) | Pattern::Within(..))),
            }
    }
}

//! Patterns and obligations that name an action, and that no proposal of it can break.

use wai_program::query::{self, Input, Query};
use wai_program::{Clock, Constant, Expr, ExprId, Machine, Pattern, Program};

use super::momentary::Moments;

/// Whether no step of an action violates the pattern, in any state.
pub(super) fn ignores_proposals(program: &Program, pattern: &Pattern) -> bool {
    let Machine::Finite(finite) = &pattern.automaton.machine else { return false };
    let channels = pattern.events.iter().enumerate();
    channels.filter(|&(_, &event)| program.schema[event].is_action).all(|(channel, _)| {
        let symbols = finite.alphabet.of_channel(channel);
        finite.moves.iter().flat_map(|row| &row[symbols.clone()]).all(|it| !it.violates)
    })
}

/// What can complete a match. Of several, the last listed counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    Event,
    Timer,
    /// Or something that an action may have caused.
    Action,
}

pub(super) fn ending(program: &Program, query: &Query) -> Ending {
    match &query.from {
        Input::Streams(_) => Ending::Action,
        Input::Pattern(pattern) => ending_of(program, pattern),
    }
}

fn ending_of(program: &Program, pattern: &query::Pattern) -> Ending {
    use query::Pattern::{Event, Interval, Not, Repeat, Sequence};
    let is_row = |event| program.queries.iter().flat_map(|it| &it.rows).any(|it| it.0 == event);
    match pattern {
        &Event { event, .. } if program.schema[event].is_action || is_row(event) => Ending::Action,
        Event { .. } | Not(_) => Ending::Event,
        Interval(_) => Ending::Timer,
        // It is complete as it starts, which the part before it decides.
        Repeat { least: 0, until: None, .. } => Ending::Action,
        Sequence(parts) => parts.last().map_or(Ending::Action, |it| ending_of(program, it)),
        _ => {
            let parts = pattern.parts().into_iter();
            parts.map(|it| ending_of(program, it)).max().unwrap_or(Ending::Action)
        }
    }
}

/// Whether the demand is an obligation that only a deadline or another event can break.
pub(super) fn fails_only_later(program: &Program, moments: &mut Moments, demand: ExprId) -> bool {
    let exprs = &program.exprs;
    let obligation = obligation(program, demand);
    match exprs[obligation] {
        Expr::Not(broken) if let Expr::Until(_, _, breach) = exprs[broken] => {
            !exprs.facts(breach).has_future && moments.at_proposals(breach) == Some(false)
        }
        _ => awaited(program, demand).is_some(),
    }
}

/// The `p` of `c -> eventually p`, unless its bound counts steps, of which a proposal may be the last.
pub(super) fn awaited(program: &Program, demand: ExprId) -> Option<ExprId> {
    let exprs = &program.exprs;
    let Expr::Until(bound, meanwhile, goal) = exprs[obligation(program, demand)] else {
        return None;
    };
    let only_waits = exprs[meanwhile] == Expr::Const(Constant::Bool(true))
        && (bound.clock == Clock::Nanoseconds || bound.to.is_none())
        && !exprs.facts(goal).has_future;
    only_waits.then_some(goal)
}

/// The demand without the conditions that open it.
fn obligation(program: &Program, mut demand: ExprId) -> ExprId {
    while let Expr::Implies(condition, then) = program.exprs[demand]
        && !program.exprs.facts(condition).has_future
    {
        demand = then;
    }
    demand
}

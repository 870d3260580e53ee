//! How far an open match is from its end: the events and timers that must still come, plus a
//! fraction for how far the arriving event is from fitting.

use wai_ir::{Binary, Unary, Value};
use wai_program::query::Pattern;
use wai_program::{Constant, Expr};
use wai_schema::EventId;

use super::advance::Attempt;
use super::{Matcher, Waiting};
use crate::query::Turn;
use crate::query::doubt::{AnyLanes, Lanes};
use crate::{Lowering, expr, query};

/// The fewest events and timers that a match of it takes.
fn length(pattern: &Pattern) -> f64 {
    let parts = pattern.parts().into_iter().map(length);
    match *pattern {
        Pattern::Event { .. } | Pattern::Interval(_) => 1.0,
        Pattern::Not(_) => 0.0,
        Pattern::Or(_) => parts.fold(f64::INFINITY, f64::min),
        Pattern::Repeat { ref body, least, .. } => least as f64 * length(body),
        _ => parts.sum(),
    }
}

impl<'p> Matcher<'p> {
    /// Looks at the matches that wait for the event, even if its filter rules them all out.
    pub(super) fn gauge_attempts(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        event: EventId,
        found: &AnyLanes,
    ) {
        if !turn.is_gauged(cx) {
            return;
        }
        for node in &self.nodes {
            if let (Waiting::Event(finder, keys), &Pattern::Event { event: own, .. }) =
                (&node.waiting, node.pattern)
                && own == event
            {
                let keys =
                    query::eval_all(cx, &mut turn.env.clone(), keys.iter().map(|key| key[0]));
                finder.each_candidate(cx, &keys, |cx, row| {
                    let attempt = self.load_attempt(cx, row);
                    let hits = self.hits(cx, turn, &attempt, Some(event));
                    let margin = Some(self.attempt_margin(cx, turn, &attempt, &hits));
                    found.include(cx, Lanes { margin, ..Lanes::NO });
                });
            }
        }
    }

    /// It is never above zero. `hits` are those of the arriving event.
    fn attempt_margin(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        attempt: &Attempt,
        hits: &[Lanes],
    ) -> Value {
        // What a whole match must still meet counts as one step more.
        let has_conditions = [turn.query.condition, turn.query.having]
            .iter()
            .any(|&expr| cx.exprs[expr] != Expr::Const(Constant::Bool(true)));
        let (zero, far) = (cx.b.float(0.0), cx.b.float(f64::INFINITY));
        let mut pending = vec![(0, cx.b.float(f64::from(has_conditions)), false)];
        let mut nearest = far;
        while let Some((at, mut after, is_negated)) = pending.pop() {
            let node = &self.nodes[at];
            if let Some(fit) = hits[at].margin {
                let shortfall = if is_negated { fit } else { expr::margin::opposite(cx, fit) };
                let shortfall = cx.b.max(shortfall, zero);
                let fraction = expr::margin::as_fraction(cx, shortfall);
                let distance = cx.b.add(after, fraction);
                let distance = cx.b.select(attempt.waits[at], distance, far);
                nearest = cx.b.min(nearest, distance);
            }
            if let Pattern::Repeat { ref body, least, .. } = *node.pattern {
                let (last, none) = (cx.b.int(least - 1), cx.b.int(0));
                let rounds = cx.b.subtract(last, attempt.number[at]);
                let rounds = cx.b.binary(Binary::Max, rounds, none);
                let (rounds, each) =
                    (cx.b.unary(Unary::IntToFloat, rounds), cx.b.float(length(body)));
                let rest = cx.b.multiply(rounds, each);
                after = cx.b.add(after, rest);
            }
            for &part in node.parts.iter().rev() {
                pending.push((part, after, is_negated ^ matches!(node.pattern, Pattern::Not(_))));
                if let Pattern::Sequence(_) = node.pattern {
                    let own = cx.b.float(length(self.nodes[part].pattern));
                    after = cx.b.add(after, own);
                }
            }
        }
        expr::margin::opposite(cx, nearest)
    }
}

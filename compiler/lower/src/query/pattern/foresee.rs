//! Whether an event would complete a match.

use wai_ir::Value;
use wai_schema::EventId;

use super::Matcher;
use crate::query::doubt::{AnyLanes, Lanes};
use crate::query::{Turn, pattern};
use crate::{Lowering, expr};

impl<'p> Matcher<'p> {
    /// Whether the arriving event would complete a match that is a row.
    pub(in crate::query) fn foresee(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        event: EventId,
    ) -> Lanes {
        let lacks = turn.lacks(cx, &turn.marks, 0).may;
        let found = AnyLanes::new(cx, turn, lacks);
        self.each_waiting(cx, turn, event, |cx, row| {
            let (attempt, is_ghost) = (self.load_attempt(cx, row), self.is_ghost(cx, turn, row));
            let hits = self.hits(cx, turn, &attempt, Some(event));
            let [_, is_tangled] = pattern::unknown_hits(cx, &hits);
            found.include(cx, Lanes::new(Value::FALSE, is_tangled));
            for is_hopeful in [false, true] {
                for (_, outcome) in self.ways_on(cx, turn, &attempt, &hits, is_hopeful) {
                    let may = cx.b.and(outcome.exists, outcome.is_complete);
                    let yes = if is_hopeful { Value::FALSE } else { cx.b.and_not(may, is_ghost) };
                    let is_row = turn.foresee_plain_row(
                        cx,
                        &mut pattern::advance::with_tags(cx, turn, &outcome.attempt),
                    );
                    let margin = is_row.margin.map(|margin| expr::margin::as_fraction(cx, margin));
                    let row = Lanes::new(yes, may).and(cx, Lanes { margin, ..is_row });
                    found.include(cx, row);
                }
            }
        });
        self.gauge_attempts(cx, turn, event, &found);
        found.result(cx)
    }
}

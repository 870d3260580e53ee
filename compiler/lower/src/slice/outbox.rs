//! Holds what the slices of a rule emit until the step is over.

use wai_emit::{Rows, Truth};
use wai_ir::{Binary, CellId, Place, Value};
use wai_program::{Effect, RuleId};
use wai_schema::EventId;

use super::Slices;
use crate::Lowering;
use crate::expr::Env;
use crate::record::Store;
use crate::step::{Emission, Firing, emit};

/// The records of one `emit`: at most one from each slice.
#[derive(Clone, Debug)]
pub(crate) struct Outbox {
    event: EventId,
    rule: RuleId,
    /// Which of the rule's effects it is.
    effect: usize,
    rows: Rows,
    store: Store,
    is_certain: CellId,
    count: Place,
}

impl Outbox {
    pub(super) fn all_of<'p>(
        cx: &mut Lowering<'p>,
        slices: &Slices,
        mut is_wanted: impl FnMut(&mut Lowering<'p>, RuleId, &Effect) -> bool,
    ) -> Vec<Outbox> {
        let (mut outboxes, zero) = (Vec::new(), cx.b.int(0));
        for (rule, declared) in (0..)
            .map(RuleId)
            .zip(&cx.program.rules)
            .filter(|(_, rule)| rule.item.slicing == Some(slices.id))
        {
            for (index, (_, effect)) in declared.effects.iter().enumerate() {
                if let Effect::Emit(event, _) = *effect
                    && is_wanted(cx, rule, effect)
                {
                    let (home, rows) = cx.table(
                        &cx.home_of(&declared.item.name, Some(slices.id)),
                        slices.rows().count,
                    );
                    let (store, is_certain) = (
                        Store::new(cx, &home, "outbox", event),
                        cx.bool_cell(&home, "certain", false),
                    );
                    outboxes.push(Outbox {
                        event,
                        rule,
                        effect: index,
                        rows,
                        store,
                        is_certain,
                        count: cx.b.local(zero),
                    });
                }
            }
        }
        outboxes
    }

    /// The outbox as one emission. For an action that is its only record: two slices make a tie.
    pub(super) fn sealed(self, cx: &mut Lowering<'_>) -> Emission {
        let (count, first) = (cx.b.read(self.count), cx.b.int(0));
        let posted = self.posted(cx, first);
        let [is_empty, is_single] = [0, 1].map(|wanted| cx.b.with(Binary::Equal, count, wanted));
        Emission {
            fires: Truth::new(cx.b.and(is_single, posted.fires.yes), is_empty),
            outbox: Some(self),
            ..posted
        }
    }

    pub fn each_posted<'p>(
        &self,
        cx: &mut Lowering<'p>,
        body: impl FnOnce(&mut Lowering<'p>, Emission),
    ) {
        let count = cx.b.read(self.count);
        cx.each_index(count, |cx, row| {
            let posted = self.posted(cx, row);
            body(cx, posted);
        });
    }

    fn posted(&self, cx: &mut Lowering<'_>, row: Value) -> Emission {
        let (record, is_certain) =
            cx.in_row(self.rows, row, |cx| (self.store.read(cx), cx.get(self.is_certain)));
        Emission {
            event: self.event,
            rule: self.rule,
            fires: Truth::new(is_certain, Value::FALSE),
            record,
            outbox: None,
        }
    }
}

/// Adds what the present slice emits, if it `counts`.
pub(super) fn post(
    cx: &mut Lowering<'_>,
    env: &mut Env,
    outboxes: &[Outbox],
    firings: &[Firing<'_>],
    counts: Value,
) {
    for outbox in outboxes {
        let effect = &cx.program[outbox.rule].effects[outbox.effect].1;
        let Some(firing) = firings.iter().find(|firing| std::ptr::eq(firing.effect, effect)) else {
            continue;
        };
        let may_fire = cx.b.and_not(counts, firing.fires.no);
        cx.when(may_fire, |cx| {
            let (emissions, row) =
                (emit::emissions(cx, env, std::slice::from_ref(firing)), cx.b.read(outbox.count));
            cx.in_row(outbox.rows, row, |cx| {
                emissions.iter().for_each(|emission| outbox.store.write(cx, &emission.record));
                cx.set(outbox.is_certain, firing.fires.yes);
            });
            cx.increment(outbox.count);
        });
    }
}

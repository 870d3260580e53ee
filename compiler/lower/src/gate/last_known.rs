//! `fallback last_known`: the gate keeps the last value of the fallback that could go out.

use wai_emit::Home;
use wai_ir::{CellId, Value};
use wai_program::Facts;
use wai_schema::EventId;

use crate::Lowering;
use crate::expr::Arrival;
use crate::expr::env::Env;
use crate::gate::Actions;
use crate::live::{Inventory, StateGroup};
use crate::record::{Record, Store, walk};
use crate::step::Trigger;

#[derive(Debug)]
pub(super) struct LastKnown {
    pub store: Store,
    pub is_there: CellId,
}

impl LastKnown {
    pub(super) fn new(cx: &mut Lowering<'_>, home: &Home, action: EventId) -> Option<LastKnown> {
        cx.program.behaviour(action).last_known.map(|_| LastKnown {
            store: Store::new(cx, home, "last_known", action),
            is_there: cx.bool_cell(home, "has_last_known", false),
        })
    }
}

impl Actions {
    /// Works out anew each such fallback that the step may have changed or may call for.
    pub fn keep_fallbacks(&self, cx: &mut Lowering<'_>, trigger: &Trigger) {
        for &action in self.by_event.keys() {
            let behaviour = cx.program.behaviour(action);
            let (Some(data), Some(_)) = (&behaviour.fallback, behaviour.last_known) else {
                continue;
            };
            let mut facts = Facts::default();
            data.for_each_expr(&mut |expr| facts.absorb(cx.exprs.facts(expr)));
            facts.names.insert(action);
            let is_due = match facts.vars.is_empty() {
                true => trigger.is_about(cx, &facts.names),
                false => Value::TRUE,
            };
            cx.when(is_due, |cx| self.keep_fallback(cx, action, None));
        }
    }

    /// With `released`, it is worked out as if that had gone out.
    pub(super) fn keep_fallback(
        &self,
        cx: &mut Lowering<'_>,
        action: EventId,
        released: Option<&Record>,
    ) {
        let (state, behaviour) = (&self.by_event[&action], cx.program.behaviour(action));
        let (Some(last), Some(data), Some(check)) =
            (&state.last_known, &behaviour.fallback, behaviour.last_known)
        else {
            return;
        };
        let mut env = Env::at_rest(cx, None);
        env.arrival = released.map(|record| Arrival::new(action, record.clone(), Value::TRUE));
        let is_usable = env.truth(cx, cx.program[check].formula.roots()[0]).yes;
        let record = Record::build(cx, &mut env, action, data);
        let is_valid = walk::validity(cx, action, &record).0;
        let is_good = cx.b.and(is_usable, is_valid);
        cx.when(is_good, |cx| {
            last.store.write(cx, &record);
            cx.set(last.is_there, Value::TRUE);
        });
    }

    /// Whether the result goes out, which it may only if a fallback is there to stop it.
    pub(super) fn goes_with_fallback(
        &self,
        cx: &mut Lowering<'_>,
        action: EventId,
        result: &Record,
        goes: Value,
    ) -> Value {
        let Some(is_there) = self.by_event[&action].last_known.as_ref().map(|it| it.is_there)
        else {
            return goes;
        };
        cx.when(goes, |cx| self.keep_fallback(cx, action, Some(result)));
        let is_there = cx.get(is_there);
        cx.b.and(goes, is_there)
    }

    /// Gives the key of what is kept, since a command may go on standing only with that.
    pub(super) fn list_last_known(
        &self,
        cx: &Lowering<'_>,
        inventory: &mut Inventory<'_>,
        action: EventId,
    ) -> Option<u64> {
        let last = self.by_event[&action].last_known.as_ref()?;
        let fallback = &cx.program.behaviour(action).fallback;
        let key = inventory.prints.of(("last known", inventory.prints.layout(action), fallback));
        inventory.all.push(StateGroup::new(key, [last.is_there]));
        last.store.list(cx, inventory, key);
        Some(key)
    }
}

//! `fallback last_known`: the gate keeps the last value of the fallback that could go out.

use wai_ir::{CellId, Value};
use wai_program::Facts;
use wai_schema::EventId;

use crate::Lowering;
use crate::expr::Arrival;
use crate::live::{Claim, Claims};
use crate::record::{Record, Store};
use crate::state::Home;
use crate::step::Trigger;

#[derive(Debug)]
pub(super) struct LastKnown {
    pub store: Store,
    pub is_there: CellId,
}

impl Lowering<'_> {
    pub(super) fn allocate_last_known(
        &mut self,
        home: &Home,
        action: EventId,
    ) -> Option<LastKnown> {
        self.program.behaviour(action).last_known.map(|_| LastKnown {
            store: self.store_for(home, "last_known", action),
            is_there: self.bool_cell(home, "has_last_known", false),
        })
    }

    /// Works out anew each such fallback that the step may have changed or may call for.
    pub fn keep_fallbacks(&mut self, trigger: &Trigger) {
        for action in self.action_ids() {
            let Some(data) = &self.program.behaviour(action).fallback else { continue };
            let mut facts = Facts::default();
            data.for_each_expr(&mut |expr| facts.absorb(self.exprs.facts(expr)));
            let is_named = |event| event == action || facts.names.contains(&event);
            if !facts.vars.is_empty() || trigger.event().is_some_and(is_named) {
                self.keep_fallback(action, None);
            }
        }
    }

    /// With `released`, it is worked out as if that had gone out.
    pub(super) fn keep_fallback(&mut self, action: EventId, released: Option<&Record>) {
        let (state, behaviour) = (self.actions[&action].clone(), self.program.behaviour(action));
        let (Some(last), Some(data), Some(check)) =
            (&state.last_known, &behaviour.fallback, behaviour.last_known)
        else {
            return;
        };
        let mut env = self.at_rest(None);
        env.arrival = released.map(|record| Arrival::new(action, record.clone(), Value::TRUE));
        let is_usable = self.truth(&mut env, self.program[check].formula.roots()[0]).yes;
        let record = self.build(&mut env, action, data);
        let is_valid = self.validity(action, &record).0;
        let is_good = self.b.and(is_usable, is_valid);
        self.when(is_good, |this| {
            this.store(&last.store, &record);
            this.set(last.is_there, Value::TRUE);
        });
    }

    /// Whether the result goes out, which it may only if a fallback is there to stop it.
    pub(super) fn goes_with_fallback(
        &mut self,
        action: EventId,
        result: &Record,
        goes: Value,
    ) -> Value {
        let Some(is_there) = self.actions[&action].last_known.as_ref().map(|it| it.is_there) else {
            return goes;
        };
        self.when(goes, |this| this.keep_fallback(action, Some(result)));
        let is_there = self.get(is_there);
        self.b.and(goes, is_there)
    }

    /// Gives the key of what is kept, since a command may go on standing only with that.
    pub(super) fn claim_last_known(&self, claims: &mut Claims<'_>, action: EventId) -> Option<u64> {
        let last = self.actions[&action].last_known.as_ref()?;
        let fallback = &self.program.behaviour(action).fallback;
        let key = claims.prints.of(("last known", claims.prints.layout(action), fallback));
        claims.all.push(Claim::new(key, [last.is_there]));
        self.claim_store(claims, &last.store, key);
        Some(key)
    }
}

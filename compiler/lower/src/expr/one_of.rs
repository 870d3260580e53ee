//! Code that several events share learns only as it runs which of them has come.

use std::collections::BTreeMap;

use wai_emit::{Emitter, Val};
use wai_ir::{Binary, Value};
use wai_program::{Expr, ExprId, IdSet};
use wai_schema::EventId;

use super::{Arrival, Env};
use crate::Lowering;
use crate::record::Store;

#[derive(Debug)]
pub(crate) struct OneOf {
    /// The number of the one that has come.
    which: Value,
    events: IdSet<EventId>,
    /// Where its record waits, if that is read and no history has it.
    pending: BTreeMap<EventId, Store>,
}

impl OneOf {
    pub fn remembered(which: Value, events: IdSet<EventId>) -> OneOf {
        OneOf::pending(which, events, BTreeMap::new())
    }

    pub fn pending(
        which: Value,
        events: IdSet<EventId>,
        stores: BTreeMap<EventId, Store>,
    ) -> OneOf {
        OneOf { which, events, pending: stores }
    }

    /// Takes events that are in order.
    pub fn is_among(&self, e: &mut Emitter<impl Sized>, events: &[EventId]) -> Value {
        let holds = |all: &[EventId], event: &EventId| all.binary_search(event).is_ok();
        let mut is_any = |events: &mut dyn Iterator<Item = &EventId>| {
            let each: Vec<_> =
                events.map(|it| e.b.with(Binary::Equal, self.which, it.0.into())).collect();
            e.b.any(each)
        };
        if events.len() < self.events.len().div_ceil(2) {
            return is_any(&mut events.iter().filter(|it| holds(&self.events, it)));
        }
        let mut rest = events.iter().peekable();
        let (inside, outside): (Vec<_>, Vec<_>) = self.events.iter().partition(|&event| {
            while rest.next_if(|&other| other < event).is_some() {}
            rest.peek() == Some(&event)
        });
        if inside.len() <= outside.len() {
            return is_any(&mut inside.into_iter());
        }
        let is_outside = is_any(&mut outside.into_iter());
        e.b.not(is_outside)
    }
}

impl Env {
    /// The value of an expression that looks at a record which may be the one that has come.
    pub(super) fn by_which_came(&mut self, cx: &mut Lowering<'_>, expr: ExprId) -> Option<Val> {
        let one_of = self.one_of.clone()?;
        let named = match cx.exprs[expr] {
            Expr::Occurs(event) if !one_of.pending.contains_key(&event) => {
                let is_it = one_of.is_among(cx, &[event]);
                let mut plain = self.without_arrival();
                return Some(match is_it {
                    Value::FALSE => plain.eval(cx, expr),
                    _ => cx.certain(is_it).val(),
                });
            }
            Expr::Field(..)
            | Expr::Len(..)
            | Expr::Occurs(_)
            | Expr::Age(_)
            | Expr::Dt(_)
            | Expr::Previous(..)
            | Expr::AsOf(..)
            | Expr::Reduce { .. } => &cx.exprs.facts(expr).names,
            _ => return None,
        };
        let mut val = None;
        for (event, store) in named.iter().filter_map(|it| one_of.pending.get_key_value(it)) {
            let otherwise = val.unwrap_or_else(|| self.without_arrival().eval(cx, expr));
            let mut env = self.without_arrival();
            env.arrival = Some(Arrival::new(*event, store.read(cx), Value::TRUE));
            let (arrived, is_it) = (env.eval(cx, expr), one_of.is_among(cx, &[*event]));
            val = Some(cx.choose(is_it, arrived, otherwise));
        }
        val
    }

    fn without_arrival(&self) -> Env {
        Env { one_of: None, timeline: self.timeline, ..self.afresh(self.slicing) }
    }
}

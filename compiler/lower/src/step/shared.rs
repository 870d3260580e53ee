//! One step for many events, where each would otherwise have a copy of the same many rules.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wai_ir::{FunctionId, Ty};
use wai_program::IdSet;
use wai_schema::EventId;

use super::Trigger;
use crate::expr::{Arrival, Env, OneOf};
use crate::{Lowering, step};

pub(crate) struct SharedSteps {
    /// Each function takes the number of the event.
    all: Vec<(FunctionId, IdSet<EventId>)>,
    by_event: FxHashMap<EventId, FunctionId>,
}

impl SharedSteps {
    pub fn new(cx: &mut Lowering<'_>) -> SharedSteps {
        let sets = if cx.host.may_share_code() {
            cx.analysis.shared_steps(cx.has_margins())
        } else {
            Vec::new()
        };
        let declared = sets.into_iter().map(|events| {
            let name = format!("step_like_{}", cx.program.schema[events[0]].name);
            (cx.b.declare(name, &[Ty::Int], None), events)
        });
        let all: Vec<_> = declared.collect();
        let by_event = all.iter().flat_map(|(step, events)| events.iter().map(|&it| (it, *step)));
        SharedSteps { by_event: by_event.collect(), all }
    }

    pub fn define(&self, cx: &mut Lowering<'_>) {
        for (function, events) in &self.all {
            cx.function(*function, |cx, params| {
                let one_of = OneOf::remembered(params[0], events.clone());
                step::step(cx, &Trigger::OneOf(Rc::new(one_of)));
            });
        }
    }

    pub fn includes(&self, event: EventId) -> bool {
        self.by_event.contains_key(&event)
    }

    /// Takes the event's step, in shared code if it has any.
    pub fn step(&self, cx: &mut Lowering<'_>, arrival: Arrival) {
        let trigger = Trigger::Event(arrival.clone());
        let Some(&function) = self.by_event.get(&arrival.event) else {
            return step::step(cx, &trigger);
        };
        cx.parts.actions.unsettle_as_silence_ends(cx, arrival.event);
        let mut env = Env::at_step(cx, &trigger);
        let columns = cx.parts.histories.columns(cx, &mut env, arrival.event);
        cx.parts.histories.remember(cx, &env, &arrival, &columns);
        let number = cx.b.int(arrival.event.0.into());
        cx.b.call(function, &[number]);
    }
}

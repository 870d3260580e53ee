//! `emit`: forward chaining, as calls from a step to the steps that it causes.

use rustc_hash::FxHashMap;
use wai_emit::{Emitter, Home, Truth, Val};
use wai_ir::report::{Part, Site};
use wai_ir::{CellRole, Contest, FunctionId, Ty, Value};
use wai_program::{Effect, RuleId};
use wai_schema::EventId;

use super::{Firing, Trigger};
use crate::expr::{Arrival, Env};
use crate::live::Inventory;
use crate::probe::Rival;
use crate::record::Record;
use crate::record::store::Store;
use crate::slice::Outbox;
use crate::step::firing;
use crate::{Lowering, probe, report, step};

pub(crate) struct Emission {
    pub event: EventId,
    pub rule: RuleId,
    pub fires: Truth,
    pub record: Record,
    /// For a rule with `for each`, where the records of all its slices wait.
    pub outbox: Option<Outbox>,
}

/// For each event that is emitted, where its record waits and the function that handles it.
#[derive(Default)]
pub(crate) struct Emitted {
    by_event: FxHashMap<EventId, (Store, FunctionId)>,
}

impl Emitted {
    pub fn new(cx: &mut Lowering<'_>) -> Self {
        let mut emitted = Emitted::default();
        let schema = &cx.program.schema;
        for event in schema.ids().filter(|&event| schema[event].is_emitted) {
            let name = &cx.program.schema[event].name;
            let store = Store::new(cx, &Home::new(name), "emitted", event)
                .with_role(cx, CellRole::Transient);
            emitted
                .by_event
                .insert(event, (store, cx.b.declare(format!("emitted_{name}"), &[Ty::Bool], None)));
        }
        emitted
    }

    pub fn store(&self, event: EventId) -> &Store {
        &self.by_event[&event].0
    }

    /// Takes the step of the record that is in the event's store.
    pub fn take_step(&self, e: &mut Emitter<impl Sized>, event: EventId, is_certain: Value) {
        e.b.call(self.by_event[&event].1, &[is_certain]);
    }

    pub fn list(&self, inventory: &mut Inventory<'_>) {
        self.by_event.values().for_each(|(store, _)| store.list_as_scratch(inventory));
    }

    /// Each takes its record from the event's store, and whether it was certainly emitted.
    pub fn define(&self, cx: &mut Lowering<'_>) {
        for event in cx.program.schema.ids() {
            let Some(&(ref store, function)) = self.by_event.get(&event) else { continue };
            cx.function(function, |cx, params| {
                let arrival = Arrival::new(event, store.read(cx), params[0]);
                if cx.program.schema[event].is_action {
                    cx.parts.actions.propose(cx, &arrival, None);
                } else {
                    step::step(cx, &Trigger::Event(arrival));
                }
            });
        }
    }

    pub(super) fn emit(&self, cx: &mut Lowering<'_>, mut emissions: Vec<Emission>) {
        let program = cx.program;
        emissions.sort_by_key(|emission| {
            let (event, rule) = (&program.schema[emission.event], &program[emission.rule]);
            (event.is_action, &event.name, rule.priority, &rule.item.name)
        });
        for alike in emissions.chunk_by(|a, b| a.event == b.event) {
            if program.schema[alike[0].event].is_action {
                self.emit_action(cx, alike);
                continue;
            }
            for emission in alike {
                match &emission.outbox {
                    Some(outbox) => {
                        outbox.each_posted(cx, |cx, posted| self.emit_event(cx, &posted))
                    }
                    None => self.emit_event(cx, emission),
                }
            }
        }
    }

    fn emit_event(&self, cx: &mut Lowering<'_>, emission: &Emission) {
        let ((store, function), may) = (&self.by_event[&emission.event], cx.may(emission.fires));
        cx.when(may, |cx| {
            let blank = store.blank(cx);
            cx.either(
                emission.fires.yes,
                |cx| store.write(cx, &emission.record),
                |cx| store.write(cx, &blank),
            );
            report::record(cx, Part::Emitted, store);
            let status = report::status(cx, emission.fires.yes);
            report::verdict(cx, Site::Emit(emission.event, emission.rule), Some(status));
            cx.b.call(*function, &[emission.fires.yes]);
        });
    }

    /// `rivals` are sorted by rising priority.
    fn emit_action(&self, cx: &mut Lowering<'_>, rivals: &[Emission]) {
        let (program, (store, function)) = (cx.program, self.by_event[&rivals[0].event].clone());
        let (mut is_open, mut winners) = (Value::TRUE, Vec::new());
        for level in
            rivals.chunk_by(|a, b| program[a.rule].priority == program[b.rule].priority).rev()
        {
            let (mut one_may, mut two_may) = (Value::FALSE, Value::FALSE);
            for rival in level {
                let is_second = cx.b.and_not(one_may, rival.fires.no);
                (one_may, two_may) =
                    (cx.b.implies(rival.fires.no, one_may), cx.b.or(two_may, is_second));
            }
            let is_clear = cx.b.and_not(is_open, two_may);
            winners.extend(level.iter().map(|rival| (cx.b.and(is_clear, rival.fires.yes), rival)));
            is_open = cx.b.and_not(is_open, one_may);
        }
        let any_may = cx.b.not(is_open);
        cx.when(any_may, |cx| {
            let blank = store.blank(cx);
            store.write(cx, &blank);
            winners
                .iter()
                .for_each(|(wins, rival)| cx.when(*wins, |cx| store.write(cx, &rival.record)));
            let is_certain = cx.b.any(winners.iter().map(|winner| winner.0));
            cx.b.call(function, &[is_certain]);
        });
    }
}

pub fn emissions(cx: &mut Lowering<'_>, env: &mut Env, firings: &[Firing<'_>]) -> Vec<Emission> {
    let (program, mut emissions) = (cx.program, Vec::new());
    for firing in firings {
        let Effect::Emit(event, ref data) = *firing.effect else { continue };
        env.timeline = cx.analysis.timeline(&program[firing.rule].item);
        let record = match firing::sets_going(cx, firing.effect) && !cx.analysis.hiding.is_empty() {
            true => Record::build(cx, &mut firing::wary(cx, env), event, data),
            false => Record::build(cx, env, event, data),
        };
        emissions.push(Emission {
            event,
            rule: firing.rule,
            fires: firing.fires,
            record,
            outbox: None,
        });
    }
    for event in program.schema.ids().filter(|&event| program.schema[event].is_action) {
        // Any two clash, so each accepts no value.
        let ends = [1, 0].map(|end| Val::number(cx.b.int(end)));
        let rivals = emissions.iter().filter(|it| it.event == event).map(|it| Rival {
            rule: it.rule,
            fires: it.fires.yes,
            ends,
        });
        probe::probe_rivals(cx, Some(env), Contest::Emit(event), rivals.collect());
    }
    emissions
}

//! `emit`: forward chaining, as calls from a step to the steps that it causes.

use wai_ir::report::{Part, Site};
use wai_ir::{Contest, Ty, Value};
use wai_program::{Effect, RuleId};
use wai_schema::EventId;

use super::{Firing, Trigger};
use crate::Lowering;
use crate::expr::{Arrival, Env, Truth, Val};
use crate::probe::Rival;
use crate::record::Record;
use crate::slice::Outbox;
use crate::state::Home;

pub(crate) struct Emission {
    pub event: EventId,
    pub rule: RuleId,
    pub fires: Truth,
    pub record: Record,
    /// For a rule with `for each`, where the records of all its slices wait.
    pub outbox: Option<Outbox>,
}

impl Lowering<'_> {
    pub fn allocate_emitted(&mut self) {
        for event in
            self.program.schema.ids().filter(|&event| self.program.schema[event].is_emitted)
        {
            let name = &self.program.schema[event].name;
            let store = self.store_for(&Home::new(name, None), "emitted", event);
            self.emitted.insert(
                event,
                (store, self.b.declare(format!("emitted_{name}"), &[Ty::Bool], None)),
            );
        }
    }

    /// Each takes its record from the event's store, and whether it was certainly emitted.
    pub fn define_emitted(&mut self) {
        for event in self.program.schema.ids() {
            let Some((store, function)) = self.emitted.get(&event).cloned() else { continue };
            self.function(function, |this, params| {
                let arrival = Arrival::new(event, this.stored(&store), params[0]);
                if this.program.schema[event].is_action {
                    this.propose(&arrival, None);
                } else {
                    this.step(&Trigger::Event(arrival));
                }
            });
        }
    }

    pub fn emissions(&mut self, env: &mut Env, firings: &[Firing<'_>]) -> Vec<Emission> {
        let (program, mut emissions) = (self.program, Vec::new());
        for firing in firings {
            let Effect::Emit(event, ref data) = *firing.effect else { continue };
            env.timeline = self.plan.timeline(&program[firing.rule].item);
            let record = match self.sets_going(firing.effect) && !self.plan.hiding.is_empty() {
                true => self.build(&mut self.wary(env), event, data),
                false => self.build(env, event, data),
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
            let ends = [1, 0].map(|end| Val::number(self.b.int(end)));
            let rivals = emissions.iter().filter(|it| it.event == event).map(|it| Rival {
                rule: it.rule,
                fires: it.fires.yes,
                ends,
            });
            self.probe_rivals(Some(env), Contest::Emit(event), rivals.collect());
        }
        emissions
    }

    pub(super) fn emit(&mut self, mut emissions: Vec<Emission>) {
        let program = self.program;
        emissions.sort_by_key(|emission| {
            let (event, rule) = (&program.schema[emission.event], &program[emission.rule]);
            (event.is_action, &event.name, rule.priority, &rule.item.name)
        });
        for alike in emissions.chunk_by(|a, b| a.event == b.event) {
            if program.schema[alike[0].event].is_action {
                self.emit_action(alike);
                continue;
            }
            for emission in alike {
                match &emission.outbox {
                    Some(outbox) => {
                        self.each_posted(outbox, |this, posted| this.emit_event(&posted))
                    }
                    None => self.emit_event(emission),
                }
            }
        }
    }

    fn emit_event(&mut self, emission: &Emission) {
        let ((store, function), may) =
            (self.emitted[&emission.event].clone(), self.may(emission.fires));
        self.when(may, |this| {
            let blank = this.blank(&store);
            this.either(
                emission.fires.yes,
                |this| this.store(&store, &emission.record),
                |this| this.store(&store, &blank),
            );
            this.report_record(Part::Emitted, &store);
            let status = this.status(emission.fires.yes);
            this.report(Site::Emit(emission.event, emission.rule), Some(status));
            this.b.call(function, &[emission.fires.yes]);
        });
    }

    /// `rivals` are sorted by rising priority.
    fn emit_action(&mut self, rivals: &[Emission]) {
        let (program, (store, function)) = (self.program, self.emitted[&rivals[0].event].clone());
        let (mut is_open, mut winners) = (Value::TRUE, Vec::new());
        for level in
            rivals.chunk_by(|a, b| program[a.rule].priority == program[b.rule].priority).rev()
        {
            let (mut one_may, mut two_may) = (Value::FALSE, Value::FALSE);
            for rival in level {
                let is_second = self.b.and_not(one_may, rival.fires.no);
                (one_may, two_may) =
                    (self.b.implies(rival.fires.no, one_may), self.b.or(two_may, is_second));
            }
            let is_clear = self.b.and_not(is_open, two_may);
            winners
                .extend(level.iter().map(|rival| (self.b.and(is_clear, rival.fires.yes), rival)));
            is_open = self.b.and_not(is_open, one_may);
        }
        let any_may = self.b.not(is_open);
        self.when(any_may, |this| {
            let blank = this.blank(&store);
            this.store(&store, &blank);
            winners.iter().for_each(|(wins, rival)| {
                this.when(*wins, |this| this.store(&store, &rival.record))
            });
            let is_certain = this.b.any(winners.iter().map(|winner| winner.0));
            this.b.call(function, &[is_certain]);
        });
    }
}

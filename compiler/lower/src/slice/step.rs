//! Takes a step in each slice that it reaches.

use rustc_hash::FxHashSet;
use wai_ir::report::{Part, Site, Status};
use wai_ir::{State, Value};
use wai_program::{Effect, Expr, Item, RuleId};
use wai_schema::EventId;

use super::Slices;
use super::reach::Binding;
use crate::Lowering;
use crate::expr::{Arrival, Env, Remembered, Truth};
use crate::step::{Change, Draft, Emission, Trigger};

impl<'p> Lowering<'p> {
    /// Adds what the slices do outside themselves to the shared draft and its emissions.
    pub fn step_slices(
        &mut self,
        env: &mut Env,
        shared: &mut Draft<'p, '_>,
        emissions: &mut Vec<Emission>,
    ) {
        let trigger = shared.change.trigger;
        for slices in self.slices.clone() {
            if !self.concerns(&slices, trigger) {
                continue;
            }
            if trigger.event().is_some_and(|event| self.program.key_mask(slices.id, event) == 0) {
                self.remember_arrival(env, shared);
            }
            let is_wanted = |this: &mut Self, rule: RuleId, effect: &Effect| match trigger {
                Trigger::Deadline(_) => !matches!(
                    effect,
                    Effect::SetField(..) | Effect::Scale(..) | Effect::Limit { .. }
                ),
                _ => this.is_judged(rule, effect, trigger) != Value::FALSE,
            };
            let (gathered, outboxes) =
                (self.gathering(slices.id, is_wanted), self.outboxes(&slices, is_wanted));
            let is_last = !self.reads_any(&slices, &shared.change);
            let is_lost = self.each_reached(&slices, trigger, |this| {
                let mut env = this.in_slice(env, &slices);
                let (trigger, watched) = match trigger {
                    Trigger::Deadline(_) => this.before_deadline(env.unit),
                    _ => (trigger.clone(), Vec::new()),
                };
                let draft = this.draft(&mut env, &trigger);
                let counts = match this.acts_unprompted(slices.id) {
                    true => this.is_most_informed(&slices, 0),
                    false => this.is_whole_slice(),
                };
                this.gather(&slices, &gathered, &draft.firings, counts);
                this.post(&mut env, &outboxes, &draft.firings, counts);
                this.commit(&mut env, draft, is_last);
                this.report_changes(env.unit, watched);
                this.leave_slice(&slices, true);
            });
            if let Some((binding, is_lost)) = &is_lost {
                self.rarely(*is_lost, |this| this.report_loss(&slices, binding, trigger));
            }
            shared
                .firings
                .extend(self.gathered(gathered, is_lost.map_or(Value::FALSE, |lost| lost.1)));
            emissions.extend(outboxes.into_iter().map(|outbox| self.sealed(outbox)));
        }
    }

    fn concerns(&mut self, slices: &Slices, trigger: &Trigger) -> bool {
        // The slices keep when a sensor last came for their key, even if no item names it.
        if let Trigger::Event(Arrival { event, .. }) = *trigger
            && self.program.is_sensor(event)
            && self.program.key_mask(slices.id, event) != 0
        {
            return true;
        }
        let items: Vec<_> =
            self.items_of(slices.id).map(|(item, facts)| (item, facts.clone())).collect();
        items.into_iter().any(|(item, facts)| {
            let is_named = match trigger {
                Trigger::Deadline(_) => return slices.schedule.is_some(),
                Trigger::Tick(_) => false,
                Trigger::Event(arrival) => facts.names.contains(&arrival.event),
                Trigger::Proposal(proposal) => self.asks_age(item, proposal.event),
            };
            let keeps_it =
                trigger.event().is_some_and(|event| self.program.key_mask(slices.id, event) != 0);
            self.is_step(&item.steps, trigger) != Value::FALSE
                || is_named && (keeps_it || slices.schedule.is_some())
        })
    }

    fn asks_age(&self, item: &Item, action: EventId) -> bool {
        let (mut pending, mut seen) =
            (self.plan.roots[&item.slicing].clone(), FxHashSet::default());
        while let Some(expr) = pending.pop() {
            match &self.exprs[expr] {
                Expr::Age(event) if *event == action => return true,
                node if seen.insert(expr) => node.for_each_operand(|operand| pending.push(operand)),
                _ => {}
            }
        }
        false
    }

    fn reads_any(&self, slices: &Slices, change: &Change<'_>) -> bool {
        self.items_of(slices.id)
            .any(|(_, facts)| facts.vars.iter().any(|var| change.vars.contains(var)))
    }

    /// For an event, gives its binding and whether some slice has missed it.
    fn each_reached(
        &mut self,
        slices: &Slices,
        trigger: &Trigger,
        body: impl FnOnce(&mut Self),
    ) -> Option<(Binding, Value)> {
        match trigger {
            Trigger::Event(arrival) | Trigger::Proposal(arrival) => {
                let (binding, is_handled) =
                    (self.bind(slices, arrival), self.b.local(Value::FALSE));
                self.when(binding.is_known, |this| {
                    let had_room = this.reach(slices, &binding, false, body);
                    this.b.write(is_handled, had_room);
                });
                let is_handled = self.b.read(is_handled);
                return Some((binding, self.b.not(is_handled)));
            }
            Trigger::Tick(_) => self.each_slice(slices, body),
            Trigger::Deadline(_) => {
                let due = self.due_slices(slices)?;
                self.each_listed(slices, due, body);
            }
        }
        None
    }

    /// An event had an unknown key, or there was no room for its slice.
    fn report_loss(&mut self, slices: &Slices, binding: &Binding, trigger: &Trigger) {
        let is_stray = self.b.not(binding.is_known);
        // Slices without state have missed nothing that could matter later.
        let has_state = self.b.local(Value::FALSE);
        for cell in self.state_cells(slices) {
            self.if_live(State::Cell(cell), |this| this.b.write(has_state, Value::TRUE));
        }
        let has_state = self.b.read(has_state);
        self.when(has_state, |this| {
            this.either(
                is_stray,
                |this| this.set(slices.has_strays, Value::TRUE),
                |this| this.note_missed(slices, binding),
            )
        });
        self.when(binding.is_known, |this| {
            this.report(Site::Capacity(slices.pool.home.owner.to_string()), None)
        });
        let (program, unknown) = (self.program, self.b.int(Status::Unknown as i64));
        for id in self.check_ids().filter(|&id| program[id].item.slicing == Some(slices.id)) {
            self.mark_judged(id, &mut None, Value::TRUE);
            let is_on_its_action =
                trigger.event().is_some_and(|event| program[id].gates.contains(&event));
            if !is_on_its_action {
                self.report_vals(Part::Key(slices.id), &binding.vals);
                self.report(Site::Check(id), Some(unknown));
            }
        }
    }

    /// Once the `var`s that all slices share have their new values, finishes the step in the
    /// slices that read them.
    pub fn follow_shared_vars(&mut self, env: &Env, change: &Change<'_>) {
        for slices in self
            .slices
            .clone()
            .iter()
            .filter(|slices| self.reads_any(slices, change))
            .collect::<Vec<_>>()
        {
            let trigger = change.trigger;
            if let Trigger::Deadline(rules) = trigger {
                let any_fired = self.b.any(rules.iter().copied());
                self.when(any_fired, |this| {
                    this.each_slice(slices, |this| this.report_after_deadline(slices, change))
                });
            } else if self.concerns(slices, trigger) {
                // Every history has the event by now, so only its occurrence is left to tell.
                let mut late = self.in_slice(env, slices);
                late.remembered = Remembered::Everywhere;
                self.each_reached(slices, trigger, |this| {
                    this.late_phase(&late, trigger);
                    this.leave_slice(slices, true);
                });
            }
            if slices.schedule.is_some() {
                self.each_slice(slices, |this| this.look_again(slices, change));
            }
        }
    }

    /// Brings the present slice's `held`s and timers up to date, with no step.
    pub(super) fn look_again(&mut self, slices: &Slices, change: &Change<'_>) {
        let mut rest = self.at_rest(Some(slices.id));
        let holds = self.holds(&mut rest, change);
        let no_step = Change { trigger: &Trigger::Tick(Vec::new()), vars: change.vars.clone() };
        self.come_to_rest(rest.unit, holds, &no_step);
        self.leave_slice(slices, false);
    }

    pub fn report_pending_slices(&mut self) {
        for slices in self.slices.clone() {
            if self.items_of(slices.id).any(|(_, facts)| facts.has_future) {
                self.each_slice(&slices, |this| this.report_pending(Some(slices.id)));
            }
        }
    }

    fn report_after_deadline(&mut self, slices: &Slices, change: &Change<'_>) {
        let checks = self.check_ids().filter(|&id| {
            let (item, facts) = (&self.program[id].item, &self.plan.check_facts[id.0 as usize]);
            let is_affected = facts.vars.iter().any(|var| change.vars.contains(var));
            item.slicing == Some(slices.id)
                && is_affected
                && !facts.has_future
                && !item.steps.is_explicit
                && !self.is_left_to_its_action(id)
        });
        let watched = checks.map(|id| (id, Value::TRUE, Truth::TRUE)).collect();
        self.report_changes(Some(slices.id), watched);
    }
}

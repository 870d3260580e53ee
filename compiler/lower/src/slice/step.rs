//! Takes a step in each slice that it reaches.

use wai_emit::Truth;
use wai_ir::report::{Part, Site, Status};
use wai_ir::{State, Value};
use wai_program::{Effect, RuleId};

use super::Slices;
use super::reach::Binding;
use crate::expr::{Arrival, Env, Remembered};
use crate::slice::outbox::Outbox;
use crate::slice::{Slicings, gather, outbox, reach};
use crate::step::{Change, Draft, Emission, Trigger};
use crate::time::pass;
use crate::{Lowering, report, slice, step};

impl Slicings {
    /// Adds what the slices do outside themselves to the shared draft and its emissions.
    pub fn step<'p>(
        &self,
        cx: &mut Lowering<'p>,
        env: &mut Env,
        shared: &mut Draft<'p, '_>,
        emissions: &mut Vec<Emission>,
    ) {
        let trigger = shared.change.trigger;
        for slices in &self.all {
            if !slices.concerns(cx, trigger) {
                continue;
            }
            if trigger.event().is_some_and(|event| cx.program.key_mask(slices.id, event) == 0) {
                step::remember_arrival(cx, env, shared);
            }
            let is_wanted = |cx: &mut Lowering<'p>, rule: RuleId, effect: &Effect| match trigger {
                Trigger::Deadline(_) => !matches!(
                    effect,
                    Effect::SetField(..) | Effect::Scale(..) | Effect::Limit { .. }
                ),
                _ => step::is_judged(cx, rule, effect, trigger) != Value::FALSE,
            };
            let (gathered, outboxes) = (
                gather::gathering(cx, slices.id, is_wanted),
                Outbox::all_of(cx, slices, is_wanted),
            );
            let is_last = !slices.reads_any(cx, &shared.change);
            let is_lost = slices.each_reached(cx, trigger, |cx| {
                let mut env = reach::in_slice(env, slices);
                let (trigger, watched) = match trigger {
                    Trigger::Deadline(_) => pass::before_deadline(cx, env.slicing),
                    _ => (trigger.clone(), Vec::new()),
                };
                let draft = step::draft(cx, &mut env, &trigger);
                let counts = match cx.analysis.acts_unprompted(slices.id) {
                    true => slices.is_most_informed(cx, 0),
                    false => slice::is_whole_slice(cx),
                };
                slices.gather(cx, &gathered, &draft.firings, counts);
                outbox::post(cx, &mut env, &outboxes, &draft.firings, counts);
                step::commit(cx, &mut env, draft, is_last);
                pass::report_changes(cx, env.slicing, watched);
                slices.leave(cx, true);
            });
            if let Some((binding, is_lost)) = &is_lost {
                cx.rarely(*is_lost, |cx| slices.report_loss(cx, binding, trigger));
            }
            shared.firings.extend(gather::gathered(
                cx,
                gathered,
                is_lost.map_or(Value::FALSE, |lost| lost.1),
            ));
            emissions.extend(outboxes.into_iter().map(|outbox| outbox.sealed(cx)));
        }
    }

    /// Once the `var`s that all slices share have their new values, finishes the step in the
    /// slices that read them.
    pub fn follow_shared_vars(&self, cx: &mut Lowering<'_>, env: &Env, change: &Change<'_>) {
        for slices in
            self.all.iter().filter(|slices| slices.reads_any(cx, change)).collect::<Vec<_>>()
        {
            let trigger = change.trigger;
            if let Trigger::Deadline(rules) = trigger {
                let any_fired = cx.b.any(rules.iter().copied());
                cx.when(any_fired, |cx| {
                    slices.each(cx, |cx| slices.report_after_deadline(cx, change))
                });
            } else if slices.concerns(cx, trigger) {
                // Every history has the event by now, so only its occurrence is left to tell.
                let mut late = reach::in_slice(env, slices);
                late.remembered = Remembered::Everywhere;
                slices.each_reached(cx, trigger, |cx| {
                    step::late_phase(cx, &late, trigger);
                    slices.leave(cx, true);
                });
            }
            if slices.schedule.get().is_some() {
                slices.each(cx, |cx| slices.look_again(cx, change));
            }
        }
    }

    pub fn report_pending(&self, cx: &mut Lowering<'_>) {
        for slices in &self.all {
            if cx.analysis.items_of(slices.id).any(|(_, facts)| facts.has_future) {
                slices.each(cx, |cx| cx.parts.futures.report_pending(cx, Some(slices.id)));
            }
        }
    }
}

impl Slices {
    fn concerns(&self, cx: &mut Lowering<'_>, trigger: &Trigger) -> bool {
        // The slices keep when a sensor last came for their key, even if no item names it.
        if let Trigger::Event(Arrival { event, .. }) = *trigger
            && cx.program.is_sensor(event)
            && cx.program.key_mask(self.id, event) != 0
        {
            return true;
        }
        let items: Vec<_> =
            cx.analysis.items_of(self.id).map(|(item, facts)| (item, facts.clone())).collect();
        items.into_iter().any(|(item, facts)| {
            let is_named = match trigger {
                Trigger::Deadline(_) => return self.schedule.get().is_some(),
                Trigger::Tick(_) | Trigger::OneOf(_) => false,
                Trigger::Event(arrival) => facts.names.contains(&arrival.event),
                Trigger::Proposal(proposal) => cx.analysis.asks_age(item, proposal.event),
            };
            let keeps_it =
                trigger.event().is_some_and(|event| cx.program.key_mask(self.id, event) != 0);
            trigger.is_step(cx, &item.steps) != Value::FALSE
                || is_named && (keeps_it || self.schedule.get().is_some())
        })
    }

    fn reads_any(&self, cx: &Lowering<'_>, change: &Change<'_>) -> bool {
        cx.analysis.items_of(self.id).any(|(_, facts)| change.vars.may_include(&facts.vars))
    }

    /// For an event, gives its binding and whether some slice has missed it.
    fn each_reached<'p>(
        &self,
        cx: &mut Lowering<'p>,
        trigger: &Trigger,
        body: impl FnOnce(&mut Lowering<'p>),
    ) -> Option<(Binding, Value)> {
        match trigger {
            Trigger::Event(arrival) | Trigger::Proposal(arrival) => {
                let (binding, is_handled) = (self.bind(cx, arrival), cx.b.local(Value::FALSE));
                cx.when(binding.is_known, |cx| {
                    let had_room = self.reach(cx, &binding, false, body);
                    cx.b.write(is_handled, had_room);
                });
                let is_handled = cx.b.read(is_handled);
                return Some((binding, cx.b.not(is_handled)));
            }
            Trigger::Tick(_) | Trigger::OneOf(_) => self.each(cx, body),
            Trigger::Deadline(_) => {
                let due = self.take_due(cx)?;
                self.each_listed(cx, due, body);
            }
        }
        None
    }

    /// An event had an unknown key, or there was no room for its slice.
    fn report_loss(&self, cx: &mut Lowering<'_>, binding: &Binding, trigger: &Trigger) {
        cx.parts.actions.unsettle_keyed(cx);
        let is_stray = cx.b.not(binding.is_known);
        // Slices without state have missed nothing that could matter later.
        let has_state = cx.b.local(Value::FALSE);
        for cell in self.state_cells(cx) {
            cx.if_live(State::Cell(cell), |cx| cx.b.write(has_state, Value::TRUE));
        }
        let has_state = cx.b.read(has_state);
        cx.when(has_state, |cx| {
            cx.either(
                is_stray,
                |cx| cx.set(self.has_strays, Value::TRUE),
                |cx| self.note_missed(cx, binding),
            )
        });
        cx.when(binding.is_known, |cx| {
            report::verdict(cx, Site::Capacity(self.pool.home.owner.to_string()), None)
        });
        let (program, unknown) = (cx.program, cx.b.int(Status::Unknown as i64));
        for id in cx.analysis.check_ids().filter(|&id| program[id].item.slicing == Some(self.id)) {
            cx.parts.checks.mark_judged(cx, id, &mut None, Value::TRUE);
            let is_on_its_action =
                trigger.event().is_some_and(|event| program[id].gates.contains(&event));
            if !is_on_its_action && !cx.analysis.is_claim(id) {
                report::vals(cx, Part::Key(self.id), &binding.vals);
                report::verdict(cx, Site::Check(id), Some(unknown));
            }
        }
    }

    /// Brings the present slice's `held`s and timers up to date, with no step.
    pub(super) fn look_again(&self, cx: &mut Lowering<'_>, change: &Change<'_>) {
        let mut rest = Env::at_rest(cx, Some(self.id));
        let holds = cx.parts.past.holds(cx, &mut rest, change);
        let no_step = Change { trigger: &Trigger::Tick(Vec::new()), vars: change.vars.clone() };
        step::come_to_rest(cx, rest.slicing, holds, &no_step);
        self.leave(cx, false);
    }

    fn report_after_deadline(&self, cx: &mut Lowering<'_>, change: &Change<'_>) {
        let checks = cx.analysis.check_ids().filter(|&id| {
            let (item, facts) = (&cx.program[id].item, &cx.analysis.check_facts[id.0 as usize]);
            let is_affected = change.vars.may_include(&facts.vars);
            item.slicing == Some(self.id)
                && is_affected
                && !facts.has_future
                && !item.steps.is_explicit
                && !cx.analysis.is_left_to_its_action(id)
        });
        let watched = checks.map(|id| (id, Value::TRUE, Truth::TRUE)).collect();
        pass::report_changes(cx, Some(self.id), watched);
    }
}

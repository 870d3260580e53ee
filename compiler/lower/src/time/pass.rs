//! Lets time pass: fires ticks and deadlines in order.

use wai_ir::report::{Fault, MAX_TICKS_IN_A_GAP};
use wai_ir::{Binary, FunctionId, Output, Port, Stmt, Ty, Value};
use wai_program::{CheckId, Effect, ExprId, Exprs, Rule};
use wai_schema::MAX_TIME;

use super::NEVER;
use crate::expr::{Env, Truth};
use crate::step::Trigger;
use crate::{Lowering, Unit};

/// The latest that the gate sleeps until, so that a time out of range always wakes it.
const LAST_WAKE: i64 = 2 * MAX_TIME + 2;

impl Lowering<'_> {
    /// Defines the function that takes a time and whether to include its own deadlines, fires all
    /// that is due by then, and returns a fault.
    pub fn define_catch_up(&mut self) -> FunctionId {
        let catch_up = self.b.declare("catch_up".into(), &[Ty::Int, Ty::Int], Some(Ty::Int));
        let pass = self.b.declare("deadline_pass".into(), &[], None);
        self.function(pass, |this, _| this.deadline_pass());
        self.function(catch_up, |this, params| {
            let doubled = this.b.add(params[0], params[0]);
            this.refuse_time(params[0]);
            this.set_int(this.between_events, -1);
            let clock = this.clock();
            let is_first = this.b.with(Binary::Equal, clock, NEVER);
            this.rarely(is_first, |this| this.start(doubled));
            let until = this.b.add(doubled, params[1]);
            this.repeat(|this| this.fire_next(until, pass));
            this.update(this.place(Port::Clock.cell()), Binary::Max, until);
            this.set_int(this.between_events, 0);
            this.probe_outputs(&[Output::Fallback, Output::InForce]);
            this.leave(0);
        });
        catch_up
    }

    pub fn leave(&mut self, fault: i64) {
        let fault = self.b.int(fault);
        self.b.push(Stmt::Return(Some(fault)));
    }

    /// The most time that may pass between two stamps, if there are ticks to make up for.
    pub fn longest_gap(&self) -> Option<i64> {
        let periods = self.timers.ticks.first().map(|tick| tick.0).into_iter();
        let shortest = periods.chain(self.shortest_query_period()).min();
        shortest.map(|period| period.saturating_mul(MAX_TICKS_IN_A_GAP))
    }

    fn refuse_time(&mut self, time: Value) {
        self.set(Port::Time.cell(), time);
        let ([low, high], clock) = ([-MAX_TIME, MAX_TIME].map(|end| self.b.int(end)), self.clock());
        let (is_in_range, now) =
            (self.is_between(low, time, high), self.b.with(Binary::ShiftRightSigned, clock, 1));
        let mut faults = vec![
            (self.b.not(is_in_range), Fault::TimeOutOfRange),
            (self.b.less(time, now), Fault::TimeRanBackwards),
        ];
        if let Some(longest) = self.longest_gap() {
            let (gap, has_started) =
                (self.b.subtract(time, now), self.b.with(Binary::NotEqual, clock, NEVER));
            let is_short = self.b.with(Binary::LessEqual, gap, longest);
            faults.push((self.b.and_not(has_started, is_short), Fault::TooManyTicks));
        }
        faults
            .into_iter()
            .for_each(|(applies, fault)| self.rarely(applies, |this| this.leave(fault as i64)));
    }

    fn start(&mut self, clock: Value) {
        self.set(self.started_at, clock);
        self.set(Port::Clock.cell(), clock);
        self.timers
            .ticks
            .clone()
            .into_iter()
            .for_each(|(period, timer)| self.arm_after(timer, clock, period));
        self.start_queries();
        self.start_slices();
        self.step(&Trigger::Deadline(vec![Value::FALSE; self.program.rules.len()].into()));
    }

    /// Fires the timers that come next, or stops the loop if they come after `until`.
    fn fire_next(&mut self, until: Value, pass: FunctionId) {
        let (clock, ticks) = (self.clock(), self.timers.ticks.clone());
        let timers = self.timers.all.clone().into_iter().chain(ticks.iter().map(|tick| tick.1));
        let keys: Vec<_> = timers.chain(self.query_timers()).map(|timer| self.get(timer)).collect();
        let next = self.earliest_after(clock, keys);
        let wake = self.b.with(Binary::Min, next, LAST_WAKE);
        self.set(Port::Wake.cell(), wake);
        let is_later = self.b.less(until, next);
        self.stop_if(is_later);

        self.set(Port::Clock.cell(), next);
        self.wake_queries();
        let due: Vec<_> =
            ticks.iter().map(|&(period, timer)| (period, self.is_due(&[timer]))).collect();
        let any_ticks = self.b.any(due.iter().map(|tick| tick.1));
        self.when(any_ticks, |this| {
            let now = this.whole(next);
            for (&(period, timer), &(_, is_due)) in ticks.iter().zip(&due) {
                this.when(is_due, |this| this.arm_after(timer, now, period));
            }
            this.set(Port::Clock.cell(), now);
            this.step(&Trigger::Tick(due));
            this.settle_if_needed();
            this.set(Port::Clock.cell(), next);
        });
        let any_deadline = self.is_due(&self.timers.all.clone());
        self.when(any_deadline, |this| {
            this.b.call(pass, &[]);
            this.settle_if_needed();
        });
    }

    /// The conditions, and the bools written to `var`s, whose change at a deadline fires a rule.
    pub fn deadline_triggers(exprs: &Exprs, rule: &Rule) -> Vec<ExprId> {
        let triggers = rule.effects.iter().flat_map(|(condition, effect)| match *effect {
            Effect::SetVar(_, value) if exprs.ty(value) == wai_program::Ty::Bool => {
                vec![*condition, value]
            }
            Effect::SetVar(..) | Effect::Emit(..) | Effect::Halt | Effect::Resume => {
                vec![*condition]
            }
            Effect::SetField(..) | Effect::Scale(..) | Effect::Limit { .. } => Vec::new(),
        });
        triggers.collect()
    }

    fn deadline_pass(&mut self) {
        let (trigger, watched) = self.before_deadline(None);
        let env = self.at_step(&trigger);
        self.step_and(env, &trigger, |this| this.report_changes(None, watched));
    }

    /// The unit's step in this pass, and the checks to look at once it is taken.
    pub fn before_deadline(&mut self, unit: Unit) -> (Trigger, Vec<(CheckId, Value, Truth)>) {
        let clock = self.clock();
        let mut before = Env::at(self.b.with(Binary::Subtract, clock, 2), unit);
        before.ages_from_start = true;
        self.unsettle_at_deadline(unit);
        let rules = self.rules_at_deadline(&mut before);

        let mut written = vec![Value::FALSE; self.program.vars.len()];
        for (rule, &is_judged) in self.program.rules.iter().zip(&rules) {
            for (_, effect) in &rule.effects {
                if let Effect::SetVar(var, _) = effect {
                    let may_be_due = self.b.bool(
                        unit.is_none()
                            && rule.item.slicing.is_some()
                            && self.program[*var].slicing.is_none(),
                    );
                    written[var.0 as usize] =
                        self.b.any([written[var.0 as usize], is_judged, may_be_due]);
                }
            }
        }
        let mut watched = Vec::new();
        for id in self.check_ids().filter(|&id| self.program[id].item.slicing == unit) {
            let mut is_due = self.is_due(&self.timers.of_checks[id.0 as usize].clone());
            if !self.program[id].item.steps.is_explicit && !self.is_left_to_its_action(id) {
                let vars = self.plan.check_facts[id.0 as usize]
                    .vars
                    .iter()
                    .map(|var| written[var.0 as usize]);
                is_due = self.b.any(vars.chain([is_due]));
            }
            if is_due != Value::FALSE && !self.looks_ahead(id) {
                watched.push((id, is_due, self.verdict(&mut before, id)));
            }
        }

        (Trigger::Deadline(rules.into()), watched)
    }

    /// Takes each check with whether it is due, and what its truth was.
    pub fn report_changes(&mut self, unit: Unit, watched: Vec<(CheckId, Value, Truth)>) {
        let mut after = self.at_rest(unit);
        for (id, is_due, was) in watched {
            self.when(is_due, |this| {
                let truth = this.verdict(&mut after, id);
                let is_same = this.are_same(was.val(), truth.val());
                let is_quiet = this.b.any([is_same, truth.yes, truth.waits]);
                let is_news = this.b.not(is_quiet);
                this.when(is_news, |this| {
                    this.mark_judged(id, &mut None, Value::TRUE);
                    this.report_check(&mut after, id, truth.no);
                });
            });
        }
    }

    /// Whether each rule is judged in this pass.
    fn rules_at_deadline(&mut self, before: &mut Env) -> Vec<Value> {
        let (rules, mut after) = (&self.program.rules, self.at_rest(before.unit));
        let mut groups = vec![Value::FALSE; rules.len()];
        let changed = rules.iter().enumerate().map(|(index, rule)| {
            let is_due = self.is_due(&self.timers.of_rules[index].clone());
            if is_due == Value::FALSE || rule.item.slicing != before.unit {
                return Value::FALSE;
            }
            before.timeline = self.plan.timeline(&rule.item);
            after.timeline = before.timeline;
            let is_same = Self::deadline_triggers(self.exprs, rule).into_iter().fold(
                Value::TRUE,
                |all, trigger| {
                    let (was, is) = (self.eval(before, trigger), self.eval(&mut after, trigger));
                    let is_same = self.are_same(was, is);
                    self.b.and(all, is_same)
                },
            );
            let (has_changed, group) = (self.b.and_not(is_due, is_same), self.plan.groups[index]);
            groups[group] = self.b.or(groups[group], has_changed);
            has_changed
        });
        let changed: Vec<_> = changed.collect();
        let judged = rules.iter().zip(changed).zip(&self.plan.groups);
        judged
            .map(|((rule, own), &group)| {
                if rule.item.steps.is_explicit || rule.item.slicing != before.unit {
                    own
                } else {
                    groups[group]
                }
            })
            .collect()
    }
}

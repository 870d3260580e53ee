//! Judges checks at their steps, and reports those that do not hold.

use wai_ir::report::{Site, Status, offset};
use wai_ir::{CellId, Value, Width};
use wai_program::{CheckId, Formula, Severity};

use super::plan::{early_events, phase};
use super::{Phase, Trigger};
use crate::Lowering;
use crate::expr::{Env, Truth};
use crate::gate::Bearer;

impl Lowering<'_> {
    pub fn check_ids(&self) -> impl Iterator<Item = CheckId> + use<> {
        (0..self.program.checks.len() as u32).map(CheckId)
    }

    /// Whether the check holds in `env`, which changes nothing. An assumption holds while it waits,
    /// but not for an action while it waits for a sensor.
    pub fn verdict(&mut self, env: &mut Env, id: CheckId) -> Truth {
        let check = &self.program[id];
        if let Some(slicing) = check.item.slicing.filter(|_| env.unit.is_none()) {
            return self.verdict_over_slices(env, slicing, id);
        }
        env.timeline = self.plan.timeline(&check.item);
        let mut truth = match (env.standing.zip(self.program.lasting_formula(id)), &check.formula) {
            (Some((action, formula)), _) => {
                let judge =
                    |this: &mut Self, env: &mut Env| this.lasting_truth(env, formula, action);
                let (now, then) =
                    (judge(self, env), self.at_moment(env, Bearer::Check(id), Truth::TRUE, judge));
                if then == Truth::TRUE { now } else { self.both(now, then) }
            }
            _ if self.looks_ahead(id) => {
                let (ahead, implied) = (
                    self.future_verdict(env, id),
                    check.implied.map(|implied| self.truth(env, implied)),
                );
                self.both(ahead, implied.unwrap_or(Truth::TRUE))
            }
            (_, &Formula::Expr(formula)) => self.truth(env, formula),
            (_, Formula::Pattern(_)) => self.pattern_verdict(env, id),
            (_, &Formula::Query(query)) => self.query_verdict(env, query),
        };
        if check.severity == Severity::Assumption {
            let is_silent = self.is_any_silent(env, &self.silence.of_check(check));
            let is_excused = self.b.and_not(truth.waits, is_silent);
            truth.yes = self.b.or(truth.yes, is_excused);
        }
        let is_intact = self.has_seen_everything();
        self.only_if(truth.val(), is_intact).truth()
    }

    pub(super) fn report_checks(&mut self, env: &mut Env, trigger: &Trigger, now: Phase) {
        let unit = env.unit;
        self.sample_step(env, trigger, |this, id| {
            let (check, facts) = (&this.program[id], &this.plan.check_facts[id.0 as usize]);
            check.item.slicing == unit && phase(early_events(check, facts), trigger) == now
        });
        let mut always_judged = None;
        for id in self.check_ids() {
            let (check, facts) = (&self.program[id], &self.plan.check_facts[id.0 as usize]);
            if check.item.slicing != env.unit || phase(early_events(check, facts), trigger) != now {
                continue;
            } else if facts.has_future {
                self.advance_future(env, trigger, id);
                continue;
            } else if !self.is_reported_at(id, trigger) {
                continue;
            }
            let is_step = self.is_step(&check.item.steps, trigger);
            self.when(is_step, |this| {
                let truth = this.verdict(env, id);
                this.probe_check(env, id, truth.yes);
                let is_judged = this.b.not(truth.waits);
                match this.b.and(is_step, is_judged) {
                    Value::TRUE => this.mark_judged(id, &mut always_judged, Value::TRUE),
                    _ => this.mark_judged(id, &mut None, is_judged),
                }
                this.gauge_check(env, id, is_judged);
                let fails = this.b.and_not(is_judged, truth.yes);
                this.rarely(fails, |this| this.report_check(env, id, truth.no));
            });
        }
    }

    fn is_reported_at(&self, id: CheckId, trigger: &Trigger) -> bool {
        let (check, facts) = (&self.program[id], &self.plan.check_facts[id.0 as usize]);
        let is_release = trigger.is_release(self.program);
        match trigger {
            _ if matches!(check.formula, Formula::Query(_)) => false,
            _ if check.severity == Severity::Assumption => !is_release,
            Trigger::Event(arrival) if check.gates.contains(&arrival.event) => self.is_claim(id),
            Trigger::Event(arrival) if facts.occurs.contains(&arrival.event) => true,
            _ => !self.is_left_to_its_action(id),
        }
    }

    /// Whether it says something only of a proposal or a standing action.
    pub fn is_left_to_its_action(&self, id: CheckId) -> bool {
        let (check, facts) = (&self.program[id], &self.plan.check_facts[id.0 as usize]);
        let reads_fields = check.gates.iter().any(|action| facts.fields.contains(action));
        matches!(check.formula, Formula::Expr(_)) && (check.is_precondition || reads_fields)
    }

    pub fn report_check(&mut self, env: &mut Env, id: CheckId, is_certain: Value) {
        self.report_position(env, id, Value::FALSE);
        self.report_watches(env, [&self.program[id].item]);
        let status = self.status(is_certain);
        self.report(Site::Check(id), Some(status));
    }

    /// Checks that are judged together under the same `condition` share one cell.
    pub fn mark_judged(&mut self, id: CheckId, shared: &mut Option<CellId>, condition: Value) {
        let cell = *shared.get_or_insert_with(|| {
            let cell = self.bool_cell(&self.home.clone(), "judged", false);
            let is_whole = self.is_whole_slice();
            let condition = self.b.and(condition, is_whole);
            self.raise(cell, condition);
            cell
        });
        self.judged[id.0 as usize].push(cell);
    }

    pub fn report_never_checked(&mut self) {
        let ids: Vec<_> = self.check_ids().collect();
        for alike in ids
            .chunk_by(|a, b| self.judged[a.0 as usize] == self.judged[b.0 as usize])
            .collect::<Vec<_>>()
        {
            let cells: Vec<_> = self.judged[alike[0].0 as usize]
                .clone()
                .into_iter()
                .map(|cell| self.get(cell))
                .collect();
            let was_judged = self.b.any(cells);
            let never = self.b.not(was_judged);
            self.when(never, |this| this.report_each(alike, Status::NeverChecked));
        }
    }

    /// One loop for all of them, since a report apiece would double the code of a large rule set.
    fn report_each(&mut self, checks: &[CheckId], status: Status) {
        let sites: Vec<_> = checks.iter().map(|&id| self.b.site(Site::Check(id))).collect();
        let [count, first, status] =
            [sites.len() as i64, sites[0].0.into(), status as i64].map(|int| self.b.int(int));
        self.each_index(count, |this, index| {
            let site = this.b.add(first, index);
            let fields =
                vec![(offset::SITE, Width::U32, site), (offset::STATUS, Width::U8, status)];
            this.report_with(Site::Check(checks[0]), offset::SHORT_REPORT_BYTES, fields);
        });
    }
}

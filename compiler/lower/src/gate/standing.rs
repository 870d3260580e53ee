//! An action that stays in force is judged again when its context changes.

use std::rc::Rc;

use wai_ir::report::{Cause, Outcome, Site, offset};
use wai_ir::{Binary, CellId, FunctionId, Output, State, Ty, Value, Width};
use wai_program::{CheckId, Lasting, QueryId};
use wai_schema::EventId;

use super::bearing::{Bearer, Bearing};
use super::judge::Judgement;
use super::keyed::Keyed;
use super::rewrite::Rewrites;
use crate::expr::{Arrival, Env, Val};
use crate::record::{Record, Spot, Store};
use crate::state::Home;
use crate::step::{Change, Trigger};
use crate::{Lowering, Unit};

/// Tightening can change `var`s, and so call for more. After this many rounds the gate revokes.
const MAX_ROUNDS: i64 = 8;

#[derive(Debug)]
pub(super) struct Standing {
    /// Whether something other than the fallback is in force.
    pub is_active: CellId,
    pub is_unsettled: CellId,
    /// Whether it was to be revoked and was not, because of what the fallback then was.
    pub is_overdue: CellId,
    /// The proposal that it came from.
    pub proposal: Store,
    /// The timer of `stale`.
    pub silence: Option<CellId>,
    pub keyed: Option<Keyed>,
    pub bearings: Rc<[Bearing]>,
    /// Takes whether to revoke whatever the checks say.
    pub rejudge: FunctionId,
}

impl Lowering<'_> {
    pub(super) fn allocate_standing(
        &mut self,
        home: &Home,
        action: EventId,
        checks: &[CheckId],
    ) -> Standing {
        let lasts = |&id: &CheckId| self.program.lasting(id, action) > Lasting::Not;
        let checks: Vec<_> = checks.iter().copied().filter(lasts).collect();
        Standing {
            bearings: self.allocate_bearings(action, &checks).into(),
            is_active: self.bool_cell(home, "active", false),
            is_unsettled: self.bool_cell(home, "unsettled", false),
            is_overdue: self.bool_cell(home, "overdue", false),
            proposal: self.store_for(home, "proposal", action),
            silence: self.program.behaviour(action).stale.map(|_| self.timer(home, "silence")),
            keyed: self.allocate_keyed(home, action),
            rejudge: self.b.declare(format!("rejudge_{}", home.owner), &[Ty::Bool], None),
        }
    }

    pub(super) fn stand(&mut self, standing: &Standing, proposal: &Arrival) {
        self.set(standing.is_active, Value::TRUE);
        self.set(standing.is_overdue, Value::FALSE);
        if let (Some(timer), Some(stale)) =
            (standing.silence, self.program.behaviour(proposal.event).stale)
        {
            let proposed_at = self.get(self.history(proposal.event, None)[0].proposed_at);
            self.arm_after(timer, proposed_at, stale);
        }
    }

    /// If the fallback could not go out, the motors still have the old action, so it still stands.
    pub(super) fn fall_back(&mut self, standing: &Standing, went_out: Value) {
        let stays = self.b.not(went_out);
        self.update(self.place(standing.is_active), Binary::And, stays);
    }

    /// What bears on the action while it stands; nothing if it has no fallback.
    pub fn bearings(&self, action: EventId) -> Rc<[Bearing]> {
        let standing = self.actions[&action].standing.as_ref();
        standing.map(|standing| standing.bearings.clone()).unwrap_or_default()
    }

    pub(super) fn standing_checks(&self, action: EventId) -> Vec<CheckId> {
        let check = |bearing: &Bearing| match bearing.bearer {
            Bearer::Check(id) => Some(id),
            Bearer::Rule(_) => None,
        };
        self.bearings(action).iter().filter_map(check).collect()
    }

    /// Judges `env`'s arrival as a standing action.
    pub(super) fn judge_standing(&mut self, env: &mut Env, action: EventId) -> Judgement {
        env.standing = Some(action);
        self.judge(env, self.standing_checks(action))
    }

    pub(super) fn each_standing(&mut self, mut body: impl FnMut(&mut Self, EventId, &Standing)) {
        for action in self.action_ids() {
            if let Some(standing) = &self.actions[&action].clone().standing {
                body(self, action, standing);
            }
        }
    }

    pub(super) fn unsettle(&mut self, standing: &Standing, condition: Value) {
        self.raise(standing.is_unsettled, condition);
        self.raise(self.unsettled, condition);
    }

    pub fn unsettle_actions(&mut self, change: &Change<'_>) {
        self.each_standing(|this, action, standing| {
            // Its own release was judged just now, and deadlines have their timers.
            let only_vars = change.trigger.event() == Some(action)
                || matches!(change.trigger, Trigger::Deadline(_));
            let is_touched =
                standing.bearings.iter().any(|it| this.is_touched(it, change, only_vars));
            let mut may_fall_back = false;
            if let Some(fallback) = &this.program.behaviour(action).fallback {
                fallback.for_each_expr(&mut |expr| {
                    let facts = this.exprs.facts(expr);
                    may_fall_back |= facts.vars.iter().any(|var| change.vars.contains(var))
                        || !only_vars
                            && change
                                .trigger
                                .event()
                                .is_some_and(|event| facts.names.contains(&event));
                });
            }
            let is_due = match (is_touched, may_fall_back) {
                (false, true) if standing.keyed.is_some() => Value::TRUE,
                (false, true) => this.get(standing.is_overdue),
                _ => this.b.bool(is_touched),
            };
            this.unsettle(standing, is_due);
        });
    }

    pub fn unsettle_at_deadline(&mut self, unit: Unit) {
        self.each_standing(|this, action, standing| {
            let timers: Vec<_> = this.timers.of_actions[&action]
                .iter()
                .copied()
                .chain(standing.silence)
                .chain(standing.keyed.as_ref().map(|keyed| keyed.timer))
                .filter(|&timer| this.table_of(timer).is_some() == unit.is_some())
                .collect();
            let is_due = this.is_due(&timers);
            this.unsettle(standing, is_due);
        });
    }

    /// A timer has moved the query on.
    pub fn unsettle_for_query(&mut self, query: QueryId) {
        self.each_standing(|this, _, standing| {
            let bears = standing.bearings.iter().any(|bearing| bearing.queries.contains(&query));
            this.unsettle(standing, this.b.bool(bears));
        });
    }

    pub fn settle_if_needed(&mut self) {
        let is_needed = self.get(self.unsettled);
        self.when(is_needed, |this| {
            this.b.call(this.settle, &[]);
        });
        self.judge_claims();
        self.probe_outputs(&[Output::Fallback, Output::InForce]);
    }

    pub(super) fn settle(&mut self) {
        let zero = self.b.int(0);
        let rounds = self.b.local(zero);
        self.if_live(State::Cell(self.doubt), |this| {
            let doubt = this.get(this.doubt);
            this.each_standing(|this, _, standing| this.raise(standing.is_unsettled, doubt));
        });
        self.repeat(|this| {
            let (is_needed, round) = (this.get(this.unsettled), this.b.read(rounds));
            this.stop_unless(is_needed);
            this.set(this.unsettled, Value::FALSE);
            let has_time = this.b.with(Binary::Less, round, MAX_ROUNDS);
            let gives_up = this.b.not(has_time);
            this.each_standing(|this, _, standing| {
                let (is_unsettled, is_active) =
                    (this.get(standing.is_unsettled), this.get(standing.is_active));
                let is_due = this.b.and(is_unsettled, is_active);
                this.set(standing.is_unsettled, Value::FALSE);
                this.when(is_due, |this| {
                    this.b.call(standing.rejudge, &[gives_up]);
                });
            });
            this.increment(rounds);
        });
        self.set(self.doubt, Value::FALSE);
        self.forget_moments();
    }

    pub(super) fn define_rejudge(&mut self, action: EventId) {
        let state = self.actions[&action].clone();
        let Some(standing) = &state.standing else { return };
        let (mut rejudge, mut in_force) =
            (standing.rejudge, self.history(action, None)[0].store.clone());
        if let Some(keyed) = &standing.keyed {
            self.function(rejudge, |this, params| this.rejudge_each(standing, keyed, params[0]));
            (rejudge, in_force) = (keyed.rejudge_one, keyed.current.clone());
        }
        self.function(rejudge, |this, params| {
            this.keep_fallback(action, None);
            let current = this.stored(&in_force);
            let (mut env, proposal) = (this.at_rest(None), this.stored(&standing.proposal));
            env.arrival = Some(Arrival::new(
                action,
                if state.is_rewritten { proposal.clone() } else { current.clone() },
                Value::TRUE,
            ));
            env.standing = Some(action);
            let (halts, firings) = this.interventions(&mut env, action);
            let (mut result, mut is_sound, mut is_same) =
                (current.clone(), Value::TRUE, Value::TRUE);
            if state.is_rewritten {
                let rewrites = this.rewrites(&firings);
                (result, is_sound) = this.tighten(&env, action, &rewrites, &current, proposal);
                is_same = this.are_same_records(action, &result, &current);
                env = env.afresh(None);
                env.arrival = Some(Arrival::new(action, result.clone(), Value::TRUE));
            }
            let judgement = this.judge_standing(&mut env, action);
            let (is_halted, is_silent) = (this.is_halted(&env, &halts), this.is_silent(standing));
            let is_forced = this.b.any([params[0], is_halted, is_silent]);
            let is_permitted = this.b.and(judgement.is_permitted, is_sound);
            let stays = this.b.and_not(is_permitted, is_forced);
            let (was_overdue, is_overdue) = (this.get(standing.is_overdue), this.b.not(stays));
            this.set(standing.is_overdue, is_overdue);
            let is_unchanged = this.b.and(stays, is_same);
            this.return_if(is_unchanged);

            let is_released = this.b.local(Value::TRUE);
            this.either(
                stays,
                |this| {
                    this.store(&state.outgoing, &result);
                    if standing.keyed.is_some() {
                        let tightened = this.stored(&state.outgoing);
                        this.store(&in_force, &tightened);
                    }
                },
                |this| {
                    let Some((fallback, is_valid)) = this.fallback_for(action, Some(&current))
                    else {
                        return;
                    };
                    let is_in_force = this.are_same_records(action, &fallback, &current);
                    let is_old_news = this.b.and_not(was_overdue, is_valid);
                    let is_quiet = this.b.or(is_in_force, is_old_news);
                    this.return_if(is_quiet);
                    this.store(&state.outgoing, &fallback);
                    this.b.write(is_released, is_valid);
                    this.fall_back(standing, is_valid);
                },
            );
            let is_released = this.b.read(is_released);
            this.report_outgoing(&state, is_released);
            this.report_reasons(&mut env, &judgement, halts.iter().chain(&firings));
            let [modified, blocked] =
                [Outcome::Modified, Outcome::Blocked].map(|outcome| this.b.int(outcome as i64));
            let [silence, context] =
                [Cause::Silence, Cause::Context].map(|cause| this.b.int(cause as i64));
            let fields = vec![
                (offset::STATUS, Width::U8, this.b.select(is_silent, silence, context)),
                (offset::OUTCOME, Width::U8, this.b.select(stays, modified, blocked)),
                (offset::IS_HALTED, Width::Bool, is_halted),
            ];
            this.report_judgement(
                Site::Revoke { action, checks: judgement.checks.clone() },
                &judgement,
                fields,
            );
            this.release(&state, is_released);
        });
    }

    fn is_silent(&mut self, standing: &Standing) -> Value {
        let Some(timer) = standing.silence else { return Value::FALSE };
        let (key, clock) = (self.get(timer), self.clock());
        self.b.less_equal(key, clock)
    }

    /// The standing action, slowed as far as the rules now ask, and whether that satisfies them.
    fn tighten(
        &mut self,
        env: &Env,
        action: EventId,
        rewrites: &Rewrites<'_>,
        current: &Record,
        proposal: Record,
    ) -> (Record, Value) {
        let (rewritten, is_sound) = self.rewrite(action, rewrites, &proposal);
        let mut checks = self.standing_checks(action);
        checks.retain(|id| !self.plan.check_facts[id.0 as usize].recalls.contains(&action));
        let rewritten = self.repair(env, action, (&checks, rewrites), rewritten, Value::TRUE);
        let could_be_proposed = self.validity(action, &rewritten).0;
        let mut records = [self.editable(action, current), rewritten, proposal];
        let each =
            self.walk(action, &mut records, &mut |this, spot| this.tighten_scalar(rewrites, spot));
        let [result, ..] = records;
        let is_valid = self.validity(action, &result).0;
        (result, self.b.all(each.into_iter().chain([is_sound, could_be_proposed, is_valid])))
    }

    fn tighten_scalar(&mut self, rewrites: &Rewrites<'_>, spot: &mut Spot<'_>) -> Value {
        let [current, wanted, proposed] = [0, 1, 2].map(|record| spot.vals[record]);
        let is_same = self.are_same(current, wanted);
        let (result, can_follow) = if spot.scalar.is_rate() {
            let zero = self.b.float(0.0);
            let [low, high] =
                [self.b.min(zero, current.value), self.b.max(zero, current.value)].map(Val::number);
            let wanted = self.confine(spot.scalar, wanted);
            let slowed = self.clamp(wanted, low, high);
            let result = self.choose(is_same, current, slowed);
            spot.replacement = Some(result);
            (result, self.is_known(slowed))
        } else {
            (current, self.are_same(wanted, proposed))
        };
        let is_within = self.is_within_limits(rewrites, spot, result);
        let follows = self.b.and(can_follow, is_within);
        self.b.or(is_same, follows)
    }
}

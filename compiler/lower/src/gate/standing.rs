//! An action that stays in force is judged again when its context changes.

use wai_emit::{Emitter, Home};
use wai_ir::report::{Cause, Outcome, Site, offset};
use wai_ir::{Binary, CellId, CellRole, FunctionId, Ty, Value, Width};
use wai_program::{CheckId, IdSet, Lasting, Trajectory};
use wai_schema::EventId;

use super::bearing::{Bearer, Bearing};
use super::judge::Judgement;
use super::keyed::Keyed;
use super::rewrite::Rewrites;
use crate::Lowering;
use crate::expr::{Arrival, Env};
use crate::gate::{Actions, propose, repair, rewrite, slower, trajectory};
use crate::record::{Record, Spot, Store, leaf, walk};

#[derive(Debug)]
pub(super) struct Standing {
    /// Whether something other than the fallback is in force.
    pub is_active: CellId,
    pub is_unsettled: CellId,
    /// Whether it was to be revoked and was not, since the fallback was unknown or the same as it.
    pub is_overdue: CellId,
    /// The proposal that it came from.
    pub proposal: Store,
    /// For a trajectory, the least factor of `scale` that it has been retimed by.
    pub pace: Option<CellId>,
    /// The timer of `stale`.
    pub silence: Option<CellId>,
    pub keyed: Option<Keyed>,
    pub bearings: Vec<Bearing>,
    /// The sensors whose silence hides something from its bearings.
    pub sensors: IdSet<EventId>,
    /// Takes whether to revoke whatever the checks say.
    pub rejudge: FunctionId,
}

impl Standing {
    pub(super) fn new(
        cx: &mut Lowering<'_>,
        home: &Home,
        action: EventId,
        checks: &[CheckId],
    ) -> Standing {
        let lasts = |&id: &CheckId| cx.program.lasting(id, action) > Lasting::Not;
        let checks: Vec<_> = checks.iter().copied().filter(lasts).collect();
        let bearings = Bearing::all_of(cx, action, &checks);
        let sensors = bearings.iter().flat_map(|it| it.bearer.sensors(cx).to_vec());
        Standing {
            sensors: sensors.map(|sensor| sensor.event).collect(),
            bearings,
            is_active: cx.bool_cell(home, "active", false),
            is_unsettled: cx.bool_cell(home, "unsettled", false),
            is_overdue: cx.bool_cell(home, "overdue", false),
            proposal: Store::new(cx, home, "proposal", action).with_role(cx, CellRole::Proposal),
            pace: Trajectory::of(&cx.program.schema[action])
                .map(|_| cx.cell(home, "pace", Ty::Float, 1f64.to_bits())),
            silence: cx.program.behaviour(action).stale.map(|_| cx.timer(home, "silence")),
            keyed: Keyed::new(cx, home, action),
            rejudge: cx.b.declare(format!("rejudge_{}", home.owner), &[Ty::Bool], None),
        }
    }

    pub(super) fn stand(&self, cx: &mut Lowering<'_>, proposal: &Arrival) {
        cx.set(self.is_active, Value::TRUE);
        cx.set(self.is_overdue, Value::FALSE);
        if let (Some(timer), Some(stale)) =
            (self.silence, cx.program.behaviour(proposal.event).stale)
        {
            let proposed_at =
                cx.get(cx.parts.histories.of(cx, proposal.event, None)[0].proposed_at);
            cx.arm_after(timer, proposed_at, stale);
        }
    }

    /// If the fallback could not go out, the motors still have the old action, so it still stands.
    pub(super) fn fall_back(&self, e: &mut Emitter<impl Sized>, went_out: Value) {
        let stays = e.b.not(went_out);
        e.update(e.place(self.is_active), Binary::And, stays);
    }

    pub(super) fn unsettle(&self, cx: &mut Lowering<'_>, condition: Value) {
        cx.raise(self.is_unsettled, condition);
        cx.raise(cx.parts.actions.unsettled, condition);
    }

    /// What the action in force has yet to do, and whether the gate can tell. That is all of it,
    /// unless it is a trajectory, of which the gate must know when it began.
    fn ahead(&self, cx: &mut Lowering<'_>, action: EventId, current: &Record) -> (Record, Value) {
        let Some(parts) = Trajectory::of(&cx.program.schema[action]) else {
            return (current.clone(), Value::TRUE);
        };
        let at_once = trajectory::starts_at_once(cx, parts, current);
        let is_timed = cx.b.and(at_once, cx.b.bool(self.keyed.is_none()));
        let (released_at, clock) =
            (cx.get(cx.parts.histories.of(cx, action, None)[0].time), cx.clock());
        let (halves, zero) = (cx.b.subtract(clock, released_at), cx.b.int(0));
        let elapsed = cx.b.with(Binary::Divide, halves, 2);
        let elapsed = cx.b.select(is_timed, elapsed, zero);
        (trajectory::rest(cx, action, parts, current, elapsed), is_timed)
    }

    fn is_silent(&self, e: &mut Emitter<impl Sized>) -> Value {
        let Some(timer) = self.silence else { return Value::FALSE };
        let (key, clock) = (e.get(timer), e.clock());
        e.b.less_equal(key, clock)
    }
}

impl Actions {
    pub fn common_bearings(&self) -> &[Bearing] {
        &self.common_bearings
    }

    /// What else bears on the action while it stands; nothing if it has no fallback.
    pub fn bearings(&self, action: EventId) -> &[Bearing] {
        let standing = self.by_event[&action].standing.as_ref();
        standing.map(|standing| &standing.bearings[..]).unwrap_or_default()
    }

    pub(super) fn standing_checks(&self, action: EventId) -> Vec<CheckId> {
        let check = |bearing: &Bearing| match bearing.bearer {
            Bearer::Check(id) => Some(id),
            Bearer::Rule(_) => None,
        };
        self.bearings(action).iter().filter_map(check).collect()
    }

    /// Judges `env`'s arrival as a standing action.
    pub(super) fn judge_standing(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        action: EventId,
    ) -> Judgement {
        env.standing = Some(action);
        Judgement::new(cx, env, self.standing_checks(action))
    }

    pub(super) fn each_standing<'p>(
        &self,
        cx: &mut Lowering<'p>,
        mut body: impl FnMut(&mut Lowering<'p>, EventId, &Standing),
    ) {
        for (&action, state) in &self.by_event {
            if let Some(standing) = &state.standing {
                body(cx, action, standing);
            }
        }
    }

    pub(super) fn define_rejudge(&self, cx: &mut Lowering<'_>, action: EventId) {
        let state = &self.by_event[&action];
        let Some(standing) = &state.standing else { return };
        let (mut rejudge, mut in_force) =
            (standing.rejudge, cx.parts.histories.of(cx, action, None)[0].store.clone());
        if let Some(keyed) = &standing.keyed {
            cx.function(rejudge, |cx, params| keyed.rejudge_each(cx, params[0]));
            keyed.define(cx, standing);
            (rejudge, in_force) = (keyed.rejudge_one, keyed.current.clone());
        }
        cx.function(rejudge, |cx, params| {
            self.keep_fallback(cx, action, None);
            let current = in_force.read(cx);
            let (ahead, is_timed) = standing.ahead(cx, action, &current);
            let (mut env, proposal) = (Env::at_rest(cx, None), standing.proposal.read(cx));
            env.arrival = Some(Arrival::new(
                action,
                if state.is_rewritten { proposal.clone() } else { ahead.clone() },
                Value::TRUE,
            ));
            env.standing = Some(action);
            let (halts, firings) = self.halts.interventions(cx, &mut env, action);
            let (mut result, mut is_sound, mut is_same) = (ahead.clone(), Value::TRUE, Value::TRUE);
            let rewrites = Rewrites::new(cx, &firings);
            if state.is_rewritten {
                (result, is_sound) =
                    match Trajectory::of(&cx.program.schema[action]).zip(standing.pace) {
                        Some((parts, pace)) => {
                            trajectory::tighten(cx, action, parts, &rewrites, (&ahead, pace))
                        }
                        None => tighten(cx, &env, action, &rewrites, &ahead, proposal),
                    };
                let checks = self.standing_checks(action);
                result = slower::repair(cx, &env, action, (&checks, &rewrites), result, is_sound);
                is_same = walk::are_same_records(cx, action, &result, &ahead);
                // To send a trajectory again from anywhere but where it has got to would be a leap.
                let can_go = cx.b.or(is_same, is_timed);
                is_sound = cx.b.and(is_sound, can_go);
                env = env.afresh(None);
                env.arrival = Some(Arrival::new(action, result.clone(), Value::TRUE));
            }
            let judgement = self.judge_standing(cx, &mut env, action);
            let (is_halted, is_silent) = (halts.is_halted(cx, &env), standing.is_silent(cx));
            let is_forced = cx.b.any([params[0], is_halted, is_silent]);
            let is_permitted = cx.b.and(judgement.is_permitted, is_sound);
            let stays = cx.b.and_not(is_permitted, is_forced);
            let (was_overdue, is_overdue) = (cx.get(standing.is_overdue), cx.b.not(stays));
            cx.set(standing.is_overdue, is_overdue);
            let is_unchanged = cx.b.and(stays, is_same);
            cx.return_if(is_unchanged);

            let is_released = cx.b.local(Value::TRUE);
            cx.either(
                stays,
                |cx| {
                    state.outgoing.write(cx, &result);
                    if let Some(pace) = standing.pace {
                        let ratio = rewrites.ratio(cx).value;
                        cx.update(cx.place(pace), Binary::Min, ratio);
                    }
                    if standing.keyed.is_some() {
                        let tightened = state.outgoing.read(cx);
                        in_force.write(cx, &tightened);
                    }
                },
                |cx| {
                    let Some((fallback, is_valid)) = self.fallback_for(cx, action, Some(&current))
                    else {
                        return;
                    };
                    let is_in_force = walk::are_same_records(cx, action, &fallback, &current);
                    let is_old_news = cx.b.and_not(was_overdue, is_valid);
                    let is_quiet = cx.b.or(is_in_force, is_old_news);
                    cx.return_if(is_quiet);
                    state.outgoing.write(cx, &fallback);
                    cx.b.write(is_released, is_valid);
                    standing.fall_back(cx, is_valid);
                },
            );
            let is_released = cx.b.read(is_released);
            state.report_outgoing(cx, is_released);
            propose::report_reasons(cx, &mut env, &judgement, &halts, &firings);
            let [modified, blocked] =
                [Outcome::Modified, Outcome::Blocked].map(|outcome| cx.b.int(outcome as i64));
            let [silence, context] =
                [Cause::Silence, Cause::Context].map(|cause| cx.b.int(cause as i64));
            let fields = vec![
                (offset::STATUS, Width::U8, cx.b.select(is_silent, silence, context)),
                (offset::OUTCOME, Width::U8, cx.b.select(stays, modified, blocked)),
                (offset::IS_HALTED, Width::Bool, is_halted),
            ];
            judgement.report(cx, Site::Revoke { action, checks: judgement.checks.clone() }, fields);
            state.release(cx, is_released);
        });
    }
}

/// The standing action, slowed as far as the rules now ask, and whether that satisfies them.
fn tighten(
    cx: &mut Lowering<'_>,
    env: &Env,
    action: EventId,
    rewrites: &Rewrites<'_>,
    current: &Record,
    proposal: Record,
) -> (Record, Value) {
    let (rewritten, is_sound) = rewrites.rewrite(cx, action, &proposal);
    let mut checks = cx.parts.actions.standing_checks(action);
    checks.retain(|id| !cx.analysis.check_facts[id.0 as usize].recalls.contains(&action));
    let rewritten = repair::repair(cx, env, action, (&checks, rewrites), rewritten, Value::TRUE);
    let could_be_proposed = walk::validity(cx, action, &rewritten).0;
    let mut records = [rewrite::editable(cx, action, current), rewritten, proposal];
    let each =
        walk::walk(cx, action, &mut records, &mut |cx, spot| tighten_scalar(cx, rewrites, spot));
    let [result, ..] = records;
    let is_valid = walk::validity(cx, action, &result).0;
    (result, cx.b.all(each.into_iter().chain([is_sound, could_be_proposed, is_valid])))
}

fn tighten_scalar(cx: &mut Lowering<'_>, rewrites: &Rewrites<'_>, spot: &mut Spot<'_>) -> Value {
    let [current, wanted, proposed] = [0, 1, 2].map(|record| spot.vals[record]);
    let is_same = cx.are_same(current, wanted);
    let (result, can_follow) = if spot.scalar.is_rate() {
        let wanted = leaf::confine(cx, spot.scalar, wanted);
        let slowed = rewrite::no_faster(cx, wanted, current);
        let result = cx.choose(is_same, current, slowed);
        spot.replacement = Some(result);
        (result, cx.is_known(slowed))
    } else {
        (current, cx.are_same(wanted, proposed))
    };
    let is_within = rewrites.is_within_limits(cx, spot, result);
    let follows = cx.b.and(can_follow, is_within);
    cx.b.or(is_same, follows)
}

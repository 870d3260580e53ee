//! What a prover asks about proposals, fallbacks and standing actions.

use wai_emit::NEVER;
use wai_ir::report::Site;
use wai_ir::{Binary, Output, Probe, Value, Width};
use wai_program::{Formula, Lasting, Repair};
use wai_schema::EventId;

use super::judge::Judgement;
use super::rewrite::Rewrites;
use crate::expr::{Arrival, Env};
use crate::gate::Actions;
use crate::record::{Record, walk};
use crate::{Lowering, probe, report};

impl Actions {
    pub(super) fn probe_proposal(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        action: EventId,
        judgement: &Judgement,
        valid_leaves: &[Value],
    ) {
        let Some(conditions) = cx.host.conditions else { return };
        let program = cx.program;
        let mut values = probed_checks(cx, env, action, judgement, Value::TRUE);
        values.extend(valid_leaves);
        let items = judgement.checks.iter().map(|&id| &program[id].item);
        report::watches(cx, env, items);
        probe::probe(cx, Probe::Proposal(action, judgement.checks.clone()), values);

        let Some((fallback, is_valid)) = self.fallback(cx, action) else { return };
        let mut env = Env::at_rest(cx, None);
        let known = env.truth(cx, conditions.of_fallbacks[&action]);
        env = env.afresh(None);
        env.arrival = Some(Arrival::new(action, fallback, Value::TRUE));
        // A query that has no window of the action's past objects as to a proposal.
        let mut checks = self.standing_checks(action);
        checks.extend(self.by_event[&action].checks.iter().filter(|&&id| {
            cx.analysis.is_hard(id)
                && program.lasting(id, action) == Lasting::Not
                && program.lasting_formula(id).is_none()
                && matches!(program[id].formula, Formula::Query(query) if program[query].aggregates.is_empty())
        }));
        env.standing = Some(action);
        let Judgement { checks, truths, .. } = Judgement::new(cx, &mut env, checks);
        let values = [cx.may(known), is_valid].into_iter().chain(truths.iter().map(|it| it.yes));
        probe::probe(cx, Probe::Fallback(action, checks), values);
    }

    /// `repair nearest` can undo all but a `limit`, so the proposal then stands for any point within them.
    pub(super) fn probe_rewritten(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        proposal: &Arrival,
        rewrites: &Rewrites<'_>,
        (rewritten, is_sound): (&Record, Value),
    ) {
        let action = proposal.event;
        let known = cx.host.conditions.and_then(|conditions| conditions.of_rewrites.get(&action));
        let Some(&known) = known else { return };
        let (mut valid, mut after) =
            (walk::validity(cx, action, &proposal.record).1, env.afresh(None));
        if cx.program.behaviour(action).repair == Some(Repair::Nearest) {
            valid.extend(walk::walk(
                cx,
                action,
                &mut [(*proposal.record).clone()],
                &mut |cx, spot| rewrites.is_within_limits(cx, spot, spot.vals[0]),
            ));
        } else {
            valid.extend(walk::validity(cx, action, rewritten).1.into_iter().chain([is_sound]));
            after.arrival = Some(Arrival::new(action, rewritten.clone(), Value::TRUE));
        }
        let mut hard = self.by_event[&action].checks.clone();
        hard.retain(|&id| cx.analysis.is_hard(id));
        let (judgement, known) = (Judgement::new(cx, &mut after, hard), env.truth(cx, known));
        let is_known = cx.may(known);
        let values = probed_checks(cx, &mut after, action, &judgement, is_known);
        let rules = cx.program.rules.iter().filter(|rule| rule.rewrites(action));
        report::watches(cx, env, rules.map(|rule| &rule.item));
        probe::probe(
            cx,
            Probe::Rewritten(action, judgement.checks),
            values.into_iter().chain(valid),
        );
    }

    pub fn probe_outputs(&self, cx: &mut Lowering<'_>, outputs: &[Output]) {
        if !cx.host.conditions.is_some_and(|conditions| conditions.has_outputs) {
            return;
        }
        for (action, &output) in cx
            .analysis
            .action_ids()
            .into_iter()
            .flat_map(|it| outputs.iter().map(move |output| (it, output)))
        {
            let found = match output {
                Output::FirstFallback | Output::Fallback => self.fallback(cx, action),
                Output::InForce => {
                    Some((cx.parts.histories.of(cx, action, None)[0].store.read(cx), Value::TRUE))
                }
            };
            let Some((record, is_valid)) = found else { continue };
            let mut fields = vec![(0, Width::Bool, is_valid)];
            fields.extend(report::record_fields(cx, action, &record));
            report::content(cx, Site::Probe(Probe::Output(action, output)), fields, None);
        }
    }

    /// What stands is permitted, and anything else in force is the fallback.
    pub fn guess_standing(&self, cx: &mut Lowering<'_>) -> Vec<Value> {
        let mut guesses = self.guess_moments(cx);
        for action in cx.analysis.action_ids() {
            let (state, history) =
                (&self.by_event[&action], cx.parts.histories.of(cx, action, None));
            let (current, time) = (history[0].store.read(cx), cx.get(history[0].time));
            let is_unused = cx.b.with(Binary::Equal, time, NEVER);
            let leaves = walk::validity(cx, action, &current).1;
            guesses.extend(leaves.into_iter().map(|is_valid| cx.b.or(is_unused, is_valid)));
            let (Some(standing), Some((fallback, _))) =
                (&state.standing, self.fallback(cx, action))
            else {
                continue;
            };
            let is_active = cx.get(standing.is_active);
            let is_excused = cx.b.or(is_active, is_unused);
            guesses.extend(walk::walk(
                cx,
                action,
                &mut [fallback, current.clone()],
                &mut |cx, spot| {
                    let is_same = cx.are_same(spot.vals[0], spot.vals[1]);
                    cx.b.or(is_excused, is_same)
                },
            ));
            let mut env = Env::at_rest(cx, None);
            env.arrival = Some(Arrival::new(action, current, Value::TRUE));
            for truth in self.judge_standing(cx, &mut env, action).truths {
                guesses.extend([truth.yes, cx.may(truth)].map(|it| cx.b.implies(is_active, it)));
            }
        }
        guesses
    }
}

/// For each check: whether it holds, is violated, has a known context and a true premise.
fn probed_checks(
    cx: &mut Lowering<'_>,
    env: &mut Env,
    action: EventId,
    judgement: &Judgement,
    is_known: Value,
) -> Vec<Value> {
    let (Some(conditions), mut values) = (cx.host.conditions, Vec::new()) else {
        return Vec::new();
    };
    for (&id, truth) in judgement.checks.iter().zip(&judgement.truths) {
        env.timeline = cx.analysis.timeline(&cx.program[id].item);
        let [known, premise] = conditions.of_checks[&(id, action)].map(|it| env.truth(cx, it));
        values.extend([truth.yes, truth.no, cx.b.and_not(is_known, known.no), premise.yes]);
    }
    values
}

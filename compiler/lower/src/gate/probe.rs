//! What a prover asks about proposals, fallbacks and standing actions.

use wai_ir::{Binary, Probe, Value};
use wai_program::Formula;
use wai_schema::EventId;

use super::judge::Judgement;
use crate::Lowering;
use crate::expr::{Arrival, Env};
use crate::time::NEVER;

impl Lowering<'_> {
    pub(super) fn probe_proposal(
        &mut self,
        env: &mut Env,
        action: EventId,
        judgement: &Judgement,
        valid_leaves: &[Value],
    ) {
        let Some((conditions, _)) = self.probing else { return };
        let (program, mut values) = (self.program, Vec::new());
        for (&id, truth) in judgement.checks.iter().zip(&judgement.truths) {
            env.timeline = self.plan.timeline(&program[id].item);
            let [known, premise] =
                conditions.of_checks[&(id, action)].map(|it| self.truth(env, it));
            values.extend([truth.yes, truth.no, self.may(known), premise.yes]);
        }
        values.extend(valid_leaves);
        let items = judgement.checks.iter().map(|&id| &program[id].item);
        self.report_watches(env, items);
        self.probe(Probe::Proposal(action, judgement.checks.clone()), values);

        let Some((fallback, is_valid)) = self.fallback(action) else { return };
        let mut env = self.at_rest(None);
        let known = self.truth(&mut env, conditions.of_fallbacks[&action]);
        env = env.afresh(None);
        env.arrival = Some(Arrival::new(action, fallback, Value::TRUE));
        // An automaton, or a query that has no window of the action's past, objects as to a proposal.
        let (mut checks, program) = (self.standing_checks(action), self.program);
        checks.extend(self.actions[&action].checks.iter().filter(|&&id| {
            self.is_hard(id)
                && self.lasting_formula(id).is_none()
                && match program[id].formula {
                    Formula::Pattern(_) => true,
                    Formula::Query(query) => program[query].aggregates.is_empty(),
                    Formula::Expr(_) => false,
                }
        }));
        env.standing = Some(action);
        let Judgement { checks, truths, .. } = self.judge(&mut env, checks);
        let values = [self.may(known), is_valid].into_iter().chain(truths.iter().map(|it| it.yes));
        self.probe(Probe::Fallback(action, checks), values);
    }

    /// What stands is permitted, and anything else in force is the fallback.
    pub fn guess_standing(&mut self) -> Vec<Value> {
        let mut guesses = Vec::new();
        for action in self.action_ids() {
            let (state, history) = (self.actions[&action].clone(), self.history(action, None));
            let (current, time) = (self.stored(&history[0].store), self.get(history[0].time));
            let is_unused = self.b.with(Binary::Equal, time, NEVER);
            let leaves = self.validity(action, &current).1;
            guesses.extend(leaves.into_iter().map(|is_valid| self.b.or(is_unused, is_valid)));
            let (Some(standing), Some((fallback, _))) = (&state.standing, self.fallback(action))
            else {
                continue;
            };
            let is_active = self.get(standing.is_active);
            let is_excused = self.b.or(is_active, is_unused);
            guesses.extend(self.walk(
                action,
                &mut [fallback, current.clone()],
                &mut |this, spot| {
                    let is_same = this.are_same(spot.vals[0], spot.vals[1]);
                    this.b.or(is_excused, is_same)
                },
            ));
            let mut env = self.at_rest(None);
            env.arrival = Some(Arrival::new(action, current, Value::TRUE));
            for truth in self.judge_standing(&mut env, action).truths {
                guesses
                    .extend([truth.yes, self.may(truth)].map(|it| self.b.implies(is_active, it)));
            }
        }
        guesses
    }
}

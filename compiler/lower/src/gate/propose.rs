//! Classifies, measures, rewrites and releases a proposal.

use wai_ir::report::{ActionClass, Detail, Outcome, Part, Site, offset};
use wai_ir::{Value, Width};
use wai_program::{CheckId, Effect};
use wai_schema::EventId;

use super::ActionState;
use super::judge::Judgement;
use crate::Lowering;
use crate::expr::{Arrival, Env};
use crate::live::Handling;
use crate::record::Record;
use crate::step::{Firing, Trigger};

/// A proposal after rewriting.
struct Candidate {
    record: Record,
    is_modified: Value,
    is_permitted: Value,
    /// The hard checks, and if it is modified a mask of those that do not hold.
    failed: (Vec<CheckId>, Vec<Value>),
}

impl<'p> Lowering<'p> {
    /// `position` is where it lies in the batch, unless it was emitted.
    pub fn propose(&mut self, proposal: &Arrival, position: Option<Value>) {
        let (action, state) = (proposal.event, self.actions[&proposal.event].clone());
        let handling = self.handling(position.is_some());
        self.unless(handling.is_repeat, |this| this.step(&Trigger::Proposal(proposal.clone())));

        let trigger = Trigger::Event(proposal.clone());
        let mut env = self.at_step(&trigger);
        let halting = self.all_firings(&mut env, |this, rule, effect| match effect {
            Effect::Halt | Effect::Resume => {
                let is_step = this.is_step(&this.program[rule].item.steps, &trigger);
                this.b.and_not(is_step, handling.is_repeat)
            }
            _ => Value::FALSE,
        });
        self.apply_halts(&mut env, &halting);
        let (halts, mut rewrites) = self.interventions(&mut env, action);
        for firing in rewrites.iter_mut().filter(|it| !matches!(it.effect, Effect::Limit { .. })) {
            firing.fires.yes = self.b.and_not(firing.fires.yes, handling.is_rewritten);
            firing.fires.no = self.b.or(firing.fires.no, handling.is_rewritten);
        }
        let is_halted = self.is_halted(&env, &halts);

        let judgement = self.judge(&mut env, state.checks.clone());
        self.sample_proposal(&mut env, action, &state.checks);
        let mut judged = None;
        for &id in state.checks.iter().filter(|&&id| self.program[id].item.slicing.is_none()) {
            self.mark_judged(id, &mut judged, Value::TRUE);
        }
        let (is_valid, valid_leaves) = self.validity(action, &proposal.record);
        if position.is_some() {
            self.probe_proposal(&mut env, action, &judgement, &valid_leaves);
        }
        let is_permitted = self.b.all([judgement.is_permitted, is_valid, proposal.is_certain]);
        let mut fields = self.measure(&mut env, &judgement);
        let candidate =
            self.candidate(&mut env, (proposal, position.is_none()), &rewrites, is_permitted);
        let is_held_back = self.b.or(is_halted, handling.is_vetoed);
        let goes = self.b.and_not(candidate.is_permitted, is_held_back);
        let goes = self.goes_with_fallback(action, &candidate.record, goes);
        let (goes, is_released) =
            self.prepare_release(&state, (proposal, handling), &candidate.record, goes);

        if position.is_none() {
            self.report_record(Part::Emitted, &self.emitted[&action].0.clone());
        }
        let passes = self.b.and_not(goes, candidate.is_modified);
        if state.is_rewritten || state.standing.is_some() {
            let is_replaced = self.b.and_not(is_released, passes);
            self.report_outgoing(&state, is_replaced);
        }
        if self.detail >= Detail::Causes {
            self.report_causes(is_valid, valid_leaves, &candidate);
        }
        if self.detail >= Detail::Margins {
            self.report_margins(&mut env, &judgement.checks, &judgement.truths);
        }
        let is_plain = self.b.and_not(passes, judgement.any_fails);
        let needs_reasons = self.b.not(is_plain);
        self.when(needs_reasons, |this| {
            this.report_reasons(&mut env, &judgement, halts.iter().chain(&rewrites))
        });

        use {ActionClass::*, Outcome::*};
        let has_soft = state.checks.iter().any(|&id| !self.is_hard(id));
        let class = self.grade(
            is_permitted,
            if has_soft { judgement.any_fails } else { Value::FALSE },
            [Efficient, Inefficient, Unpermissible].map(|it| it as i64),
        );
        let outcome = self.grade(
            goes,
            candidate.is_modified,
            [Passed, Modified, Blocked].map(|it| it as i64),
        );
        fields.extend([(offset::STATUS, Width::U8, class), (offset::OUTCOME, Width::U8, outcome)]);
        fields.push((offset::IS_HALTED, Width::Bool, is_halted));
        fields.extend(position.map(|position| (offset::PROPOSAL, Width::U32, position)));
        self.report_judgement(
            Site::Action { action, checks: state.checks.clone() },
            &judgement,
            fields,
        );
        let is_released = self.b.and_not(is_released, handling.is_trial);
        self.release(&state, is_released);
    }

    /// The `halt`s and the effects that rewrite the action, as `env` sees them.
    pub(super) fn interventions(
        &mut self,
        env: &mut Env,
        action: EventId,
    ) -> (Vec<Firing<'p>>, Vec<Firing<'p>>) {
        self.mind_silence(env);
        let is_standing = env.standing.is_some();
        let firings = self.all_firings(env, |this, rule, effect| {
            let is_left_out = is_standing && this.recalls(&this.program[rule], effect, action);
            this.b.bool(
                !is_left_out && (*effect == Effect::Halt || effect.rewritten() == Some(action)),
            )
        });
        firings.into_iter().partition(|firing| *firing.effect == Effect::Halt)
    }

    fn candidate(
        &mut self,
        env: &mut Env,
        (proposal, is_emitted): (&Arrival, bool),
        rewrites: &[Firing<'p>],
        is_permitted: Value,
    ) -> Candidate {
        let (action, state) = (proposal.event, self.actions[&proposal.event].clone());
        if !state.is_rewritten {
            let record = (*proposal.record).clone();
            return Candidate {
                record,
                is_modified: Value::FALSE,
                is_permitted,
                failed: Default::default(),
            };
        }
        let rewrites = self.rewrites(rewrites);
        let (record, is_sound) = self.rewrite(action, &rewrites, &proposal.record);
        if !is_emitted {
            self.probe_rewritten(env, proposal, &rewrites, (&record, is_sound));
        }
        let hard: Vec<_> = state.checks.iter().copied().filter(|&id| self.is_hard(id)).collect();
        let is_same = self.are_same_records(action, &record, &proposal.record);
        let is_fine = self.b.and(is_same, is_permitted);
        let needs_repair = self.b.not(is_fine);
        let record = self.repair(env, action, (&hard, &rewrites), record, needs_repair);
        let is_same = if self.program.behaviour(action).is_repaired {
            self.are_same_records(action, &record, &proposal.record)
        } else {
            is_same
        };
        let (is_modified, verdict, zero) =
            (self.b.not(is_same), self.b.local(is_permitted), self.b.int(0));

        let words: Vec<_> = hard.chunks(64).map(|_| self.b.local(zero)).collect();
        self.when(is_modified, |this| {
            let mut env = env.afresh(None);
            env.arrival = Some(Arrival::new(action, record.clone(), proposal.is_certain));
            let (judgement, is_valid) =
                (this.judge(&mut env, hard.clone()), this.validity(action, &record).0);
            let is_permitted = this.b.all([judgement.is_permitted, is_valid, proposal.is_certain]);
            this.b.write(verdict, is_permitted);
            words
                .iter()
                .zip(judgement.failed)
                .for_each(|(&word, failed)| this.b.write(word, failed));
        });
        let (verdict, words) =
            (self.b.read(verdict), words.into_iter().map(|word| self.b.read(word)).collect());
        Candidate {
            record,
            is_modified,
            is_permitted: self.b.and(verdict, is_sound),
            failed: (hard, words),
        }
    }

    /// Puts the result or the fallback in `outgoing`. Says whether the result goes out after all,
    /// and whether anything does.
    fn prepare_release(
        &mut self,
        state: &ActionState,
        (proposal, handling): (&Arrival, Handling<Value>),
        result: &Record,
        mut goes: Value,
    ) -> (Value, Value) {
        let keyed = state.standing.as_ref().and_then(|standing| standing.keyed.as_ref());
        let needs_row = self.b.and_not(goes, handling.is_trial);
        let keyed = keyed.map(|keyed| (keyed, self.row_for(keyed, result, needs_row)));
        if let Some((_, row)) = keyed {
            let has_row = self.is_row(row);
            let has_row = self.b.or(has_row, handling.is_trial);
            goes = self.b.and(goes, has_row);
        }
        let is_released = self.b.local(goes);
        let pass = |this: &mut Self| {
            this.store(&state.outgoing, result);
            let Some(standing) = &state.standing else { return };
            // Another gate's rewriting stands for the proposal that this one tried first.
            let is_retrial = this.b.and(handling.is_trial, handling.is_repeat);
            let is_copy = this.b.or(is_retrial, handling.is_rewritten);
            this.unless(is_copy, |this| this.store(&standing.proposal, &proposal.record));
            this.unless(handling.is_trial, |this| {
                this.stand(standing, proposal);
                keyed
                    .into_iter()
                    .for_each(|(keyed, row)| this.save_standing(standing, keyed, row, result));
            });
        };
        self.either(goes, pass, |this| {
            let (Some(standing), Some((fallback, is_valid))) =
                (&state.standing, this.fallback_for(proposal.event, Some(result)))
            else {
                return;
            };
            this.store(&state.outgoing, &fallback);
            this.b.write(is_released, is_valid);
            let goes_out = this.b.and_not(is_valid, handling.is_trial);
            let Some((keyed, row)) = keyed else { return this.fall_back(standing, goes_out) };
            let stood = this.is_row(row);
            let is_replaced = this.b.and(stood, goes_out);
            this.when(is_replaced, |this| this.drop_standing(keyed, row));
        });
        (goes, self.b.read(is_released))
    }

    fn report_causes(&mut self, is_valid: Value, valid_leaves: Vec<Value>, candidate: &Candidate) {
        let is_invalid = self.b.not(is_valid);
        self.rarely(is_invalid, |this| {
            let flags: Vec<_> =
                valid_leaves.into_iter().map(|is_valid| this.b.not(is_valid)).collect();
            this.report_flags(Part::Invalid, flags);
        });
        let (checks, words) = &candidate.failed;
        let is_refused = self.b.and_not(candidate.is_modified, candidate.is_permitted);
        self.when(is_refused, |this| {
            let fields = (0..).step_by(8).zip(words).map(|(at, &word)| (at, Width::I64, word));
            this.report_part(Part::Rewritten(checks.clone()), fields.collect(), None);
        });
    }

    /// The values that the checks and the rules read, and which rules may have fired.
    pub(super) fn report_reasons<'f>(
        &mut self,
        env: &mut Env,
        judgement: &Judgement,
        firings: impl Iterator<Item = &'f Firing<'f>>,
    ) {
        for (&id, truth) in judgement.checks.iter().zip(&judgement.truths) {
            self.report_position(env, id, truth.yes);
        }
        let firings: Vec<_> = firings.collect();
        self.report_unknown_rules(&firings);
        if self.detail < Detail::Values {
            if self.detail >= Detail::Causes {
                self.report_failing_slices(env, &judgement.checks);
            }
            return;
        }
        let (program, mut fired) = (self.program, std::collections::BTreeMap::new());
        for firing in firings {
            let may = fired.entry(firing.rule).or_insert(Value::FALSE);
            *may = self.b.implies(firing.fires.no, *may);
        }
        let checks = judgement.checks.iter().map(|&id| &program[id].item);
        self.report_watches(env, checks.chain(fired.keys().map(|&rule| &program[rule].item)));
        self.report_failing_slices(env, &judgement.checks);
        if !fired.is_empty() {
            self.report_flags(Part::Fired(fired.keys().copied().collect()), fired.into_values());
        }
    }

    /// The last of the grades unless it `passes`, and then the second if it `is_flawed`.
    fn grade(&mut self, passes: Value, is_flawed: Value, grades: [i64; 3]) -> Value {
        let [best, flawed, worst] = grades.map(|grade| self.b.int(grade));
        let passing = self.b.select(is_flawed, flawed, best);
        self.b.select(passes, passing, worst)
    }
}

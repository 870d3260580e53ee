//! Classifies, measures, rewrites and releases a proposal.

use wai_emit::Emitter;
use wai_ir::report::{ActionClass, Detail, Outcome, Part, Site, offset};
use wai_ir::{Value, Width};
use wai_program::{CheckId, Effect};

use super::ActionState;
use super::halts::Halting;
use super::judge::Judgement;
use crate::expr::{Arrival, Env};
use crate::gate::rewrite::Rewrites;
use crate::gate::{Actions, reasons, repair, slower};
use crate::live::{Handling, order};
use crate::record::{Record, walk};
use crate::step::{Firing, Trigger};
use crate::{Lowering, margin, report, samples, step};

/// A proposal after rewriting.
struct Candidate {
    record: Record,
    /// The factor by which `scale` slowed it.
    ratio: Value,
    is_modified: Value,
    is_permitted: Value,
    /// The hard checks, and if it is modified a mask of those that do not hold.
    failed: (Vec<CheckId>, Vec<Value>),
}

impl Actions {
    /// `position` is where it lies in the batch, unless it was emitted.
    pub fn propose(&self, cx: &mut Lowering<'_>, proposal: &Arrival, position: Option<Value>) {
        let (action, state) = (proposal.event, &self.by_event[&proposal.event]);
        let handling = order::handling(cx, position.is_some());
        cx.unless(handling.is_repeat, |cx| step::step(cx, &Trigger::Proposal(proposal.clone())));

        let mut env = Env::at_step(cx, &Trigger::Event(proposal.clone()));
        self.halts.apply(cx, &mut env, proposal, handling.is_repeat);
        let (halts, mut rewrites) = self.halts.interventions(cx, &mut env, action);
        for firing in rewrites.iter_mut().filter(|it| !matches!(it.effect, Effect::Limit { .. })) {
            firing.fires.yes = cx.b.and_not(firing.fires.yes, handling.is_rewritten);
            firing.fires.no = cx.b.or(firing.fires.no, handling.is_rewritten);
        }
        let is_halted = halts.is_halted(cx, &env);

        let judgement = Judgement::new(cx, &mut env, state.checks.clone());
        samples::sample_proposal(cx, &mut env, action, &state.checks);
        let mut judged = None;
        let program = cx.program;
        for &id in state.checks.iter().filter(|&&id| program[id].item.slicing.is_none()) {
            cx.parts.checks.mark_judged(cx, id, &mut judged, Value::TRUE);
        }
        let (is_valid, valid_leaves) = walk::validity(cx, action, &proposal.record);
        if position.is_some() {
            self.probe_proposal(cx, &mut env, action, &judgement, &valid_leaves);
        }
        let is_permitted = cx.b.all([judgement.is_permitted, is_valid, proposal.is_certain]);
        let mut fields = judgement.measure(cx, &mut env);
        let candidate =
            self.candidate(cx, &mut env, (proposal, position.is_none()), &rewrites, is_permitted);
        let is_held_back = cx.b.or(is_halted, handling.is_vetoed);
        let goes = cx.b.and_not(candidate.is_permitted, is_held_back);
        let goes = self.goes_with_fallback(cx, action, &candidate.record, goes);
        let (goes, is_released) = state.prepare_release(cx, (proposal, handling), &candidate, goes);

        if position.is_none() {
            report::record(cx, Part::Emitted, cx.parts.emitted.store(action));
        }
        let passes = cx.b.and_not(goes, candidate.is_modified);
        if state.is_rewritten || state.standing.is_some() {
            let is_replaced = cx.b.and_not(is_released, passes);
            state.report_outgoing(cx, is_replaced);
        }
        if cx.detail >= Detail::Causes {
            candidate.report_causes(cx, is_valid, valid_leaves);
        }
        if cx.detail >= Detail::Margins {
            margin::report_margins(cx, &mut env, &judgement.checks, &judgement.truths);
        }
        let is_plain = cx.b.and_not(passes, judgement.any_fails);
        let needs_reasons = cx.b.not(is_plain);
        cx.when(needs_reasons, |cx| report_reasons(cx, &mut env, &judgement, &halts, &rewrites));

        use ActionClass::*;
        use Outcome::*;
        let has_soft = state.checks.iter().any(|&id| !cx.analysis.is_hard(id));
        let class = grade(
            cx,
            is_permitted,
            if has_soft { judgement.any_fails } else { Value::FALSE },
            [Efficient, Inefficient, Unpermissible].map(|it| it as i64),
        );
        let outcome =
            grade(cx, goes, candidate.is_modified, [Passed, Modified, Blocked].map(|it| it as i64));
        fields.extend([(offset::STATUS, Width::U8, class), (offset::OUTCOME, Width::U8, outcome)]);
        fields.push((offset::IS_HALTED, Width::Bool, is_halted));
        fields.extend(position.map(|position| (offset::PROPOSAL, Width::U32, position)));
        judgement.report(cx, Site::Action { action, checks: state.checks.clone() }, fields);
        let is_released = cx.b.and_not(is_released, handling.is_trial);
        state.release(cx, is_released);
    }

    fn candidate<'p>(
        &self,
        cx: &mut Lowering<'p>,
        env: &mut Env,
        (proposal, is_emitted): (&Arrival, bool),
        rewrites: &[Firing<'p>],
        is_permitted: Value,
    ) -> Candidate {
        let (action, state) = (proposal.event, &self.by_event[&proposal.event]);
        if !state.is_rewritten {
            let record = (*proposal.record).clone();
            return Candidate {
                record,
                ratio: cx.b.float(1.0),
                is_modified: Value::FALSE,
                is_permitted,
                failed: Default::default(),
            };
        }
        let rewrites = Rewrites::new(cx, rewrites);
        let (record, is_sound) = rewrites.rewrite(cx, action, &proposal.record);
        let hard: Vec<_> =
            state.checks.iter().copied().filter(|&id| cx.analysis.is_hard(id)).collect();
        let is_same = walk::are_same_records(cx, action, &record, &proposal.record);
        let is_fine = cx.b.and(is_same, is_permitted);
        let needs_repair = cx.b.not(is_fine);
        let record = slower::repair(cx, env, action, (&hard, &rewrites), record, needs_repair);
        if !is_emitted {
            self.probe_rewritten(cx, env, proposal, &rewrites, (&record, is_sound));
        }
        let record = repair::repair(cx, env, action, (&hard, &rewrites), record, needs_repair);
        let is_same = if cx.program.behaviour(action).repair.is_some() {
            walk::are_same_records(cx, action, &record, &proposal.record)
        } else {
            is_same
        };
        let (is_modified, verdict, zero) =
            (cx.b.not(is_same), cx.b.local(is_permitted), cx.b.int(0));

        let words: Vec<_> = hard.chunks(64).map(|_| cx.b.local(zero)).collect();
        cx.when(is_modified, |cx| {
            let mut env = env.afresh(None);
            env.arrival = Some(Arrival::new(action, record.clone(), proposal.is_certain));
            let (judgement, is_valid) =
                (Judgement::new(cx, &mut env, hard.clone()), walk::validity(cx, action, &record).0);
            let is_permitted = cx.b.all([judgement.is_permitted, is_valid, proposal.is_certain]);
            cx.b.write(verdict, is_permitted);
            words.iter().zip(judgement.failed).for_each(|(&word, failed)| cx.b.write(word, failed));
        });
        let (verdict, words) =
            (cx.b.read(verdict), words.into_iter().map(|word| cx.b.read(word)).collect());
        Candidate {
            record,
            ratio: rewrites.ratio(cx).value,
            is_modified,
            is_permitted: cx.b.and(verdict, is_sound),
            failed: (hard, words),
        }
    }
}

/// The values that the checks and the rules read, and which rules may have fired.
pub(super) fn report_reasons(
    cx: &mut Lowering<'_>,
    env: &mut Env,
    judgement: &Judgement,
    halts: &Halting<'_>,
    rewrites: &[Firing<'_>],
) {
    for (&id, truth) in judgement.checks.iter().zip(&judgement.truths) {
        cx.parts.automata.report_position(cx, env, id, truth.yes);
    }
    let firings: Vec<_> = halts.own_firings().iter().chain(rewrites).collect();
    reasons::report_rules(cx, env, &judgement.checks, &firings);
    halts.report_shared(cx);
    if cx.detail >= Detail::Causes {
        cx.parts.slices.report_failing_slices(cx, env, &judgement.checks);
    }
}

/// The last of the grades unless it `passes`, and then the second if it `is_flawed`.
fn grade(e: &mut Emitter<impl Sized>, passes: Value, is_flawed: Value, grades: [i64; 3]) -> Value {
    let [best, flawed, worst] = grades.map(|grade| e.b.int(grade));
    let passing = e.b.select(is_flawed, flawed, best);
    e.b.select(passes, passing, worst)
}

impl ActionState {
    /// Puts the result or the fallback in `outgoing`. Says whether the result goes out after all,
    /// and whether anything does.
    fn prepare_release<'p>(
        &self,
        cx: &mut Lowering<'p>,
        (proposal, handling): (&Arrival, Handling<Value>),
        Candidate { record: result, ratio, .. }: &Candidate,
        mut goes: Value,
    ) -> (Value, Value) {
        let keyed = self.standing.as_ref().and_then(|standing| standing.keyed.as_ref());
        let needs_row = cx.b.and_not(goes, handling.is_trial);
        let keyed = keyed.map(|keyed| (keyed, keyed.row_for(cx, result, needs_row)));
        if let Some((_, row)) = keyed {
            let has_row = cx.is_row(row);
            let has_row = cx.b.or(has_row, handling.is_trial);
            goes = cx.b.and(goes, has_row);
        }
        let is_released = cx.b.local(goes);
        let pass = |cx: &mut Lowering<'p>| {
            self.outgoing.write(cx, result);
            let Some(standing) = &self.standing else { return };
            // Another gate's rewriting stands for the proposal that this one tried first.
            let is_retrial = cx.b.and(handling.is_trial, handling.is_repeat);
            let is_copy = cx.b.or(is_retrial, handling.is_rewritten);
            cx.unless(is_copy, |cx| {
                standing.proposal.write(cx, &proposal.record);
                standing.pace.into_iter().for_each(|pace| cx.set(pace, *ratio));
            });
            cx.unless(handling.is_trial, |cx| {
                standing.stand(cx, proposal);
                keyed.into_iter().for_each(|(keyed, row)| keyed.stand(cx, standing, row, result));
            });
        };
        cx.either(goes, pass, |cx| {
            let (Some(standing), Some((fallback, is_valid))) =
                (&self.standing, cx.parts.actions.fallback_for(cx, proposal.event, Some(result)))
            else {
                return;
            };
            self.outgoing.write(cx, &fallback);
            cx.b.write(is_released, is_valid);
            let goes_out = cx.b.and_not(is_valid, handling.is_trial);
            let Some((keyed, row)) = keyed else { return standing.fall_back(cx, goes_out) };
            let stood = cx.is_row(row);
            let is_replaced = cx.b.and(stood, goes_out);
            cx.when(is_replaced, |cx| keyed.remove(cx, row));
        });
        (goes, cx.b.read(is_released))
    }
}

impl Candidate {
    fn report_causes(&self, cx: &mut Lowering<'_>, is_valid: Value, valid_leaves: Vec<Value>) {
        let is_invalid = cx.b.not(is_valid);
        cx.rarely(is_invalid, |cx| {
            let flags: Vec<_> =
                valid_leaves.into_iter().map(|is_valid| cx.b.not(is_valid)).collect();
            report::flags(cx, Part::Invalid, flags);
        });
        let (checks, words) = &self.failed;
        let is_refused = cx.b.and_not(self.is_modified, self.is_permitted);
        cx.when(is_refused, |cx| {
            let fields = (0..).step_by(8).zip(words).map(|(at, &word)| (at, Width::I64, word));
            report::part(cx, Part::Rewritten(checks.clone()), fields.collect(), None);
        });
    }
}

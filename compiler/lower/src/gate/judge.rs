//! Judges an action by the checks that gate it, which changes nothing.

use wai_emit::{Emitter, Truth};
use wai_ir::report::{Detail, Site, offset};
use wai_ir::{Binary, Value, Width};
use wai_program::{CheckId, Formula, Severity};

use crate::expr::Env;
use crate::report::Fields;
use crate::step::checks;
use crate::{Lowering, report, silence};

pub(super) struct Judgement {
    pub checks: Vec<CheckId>,
    pub truths: Vec<Truth>,
    /// A bit for each check that does not hold.
    pub failed: Vec<Value>,
    pub is_permitted: Value,
    pub any_fails: Value,
}

impl Judgement {
    pub(super) fn new(cx: &mut Lowering<'_>, env: &mut Env, checks: Vec<CheckId>) -> Judgement {
        silence::mind_silence(cx, env);
        let truths: Vec<_> = checks.iter().map(|&id| checks::verdict(cx, env, id)).collect();
        let failed = unless_set(cx, &truths, |truth| truth.yes);
        let zero = cx.b.int(0);
        let (mut hard, mut any) = (zero, zero);
        for (&word, ids) in failed.iter().zip(checks.chunks(64)) {
            let mask = ids
                .iter()
                .rev()
                .fold(0, |mask, &id| mask << 1 | i64::from(cx.analysis.is_hard(id)));
            let are_all_hard = mask.count_ones() as usize == ids.len();
            let failed_hard = if are_all_hard { word } else { cx.b.with(Binary::And, word, mask) };
            (hard, any) = (cx.b.or(hard, failed_hard), cx.b.or(any, word));
        }
        Judgement {
            checks,
            truths,
            failed,
            is_permitted: cx.b.equal(hard, zero),
            any_fails: cx.b.not_equal(any, zero),
        }
    }

    /// `violation` and `cost`.
    pub(super) fn measure(&self, cx: &mut Lowering<'_>, env: &mut Env) -> Fields {
        if cx.detail < Detail::Costs {
            return Fields::new();
        }
        let zero = cx.b.float(0.0);
        let totals = [(); 2].map(|()| cx.b.local(zero));
        cx.when(self.any_fails, |cx| {
            for &id in &self.checks {
                let (total, weight) = match cx.program[id].severity {
                    Severity::Soft { weight } => (totals[1], weight),
                    _ => (totals[0], 1.0),
                };
                // With no weight, even an infinite amount costs nothing.
                if weight != 0.0 {
                    let (weight, amount) = (cx.b.float(weight), check_amount(cx, env, id));
                    let weighted = cx.b.multiply(weight, amount);
                    cx.update(total, Binary::Add, weighted);
                }
            }
        });
        [offset::VIOLATION, offset::COST]
            .into_iter()
            .zip(totals)
            .map(|(at, total)| (at, Width::F64, cx.b.read(total)))
            .collect()
    }

    /// The verdict on a proposal or a standing action.
    pub(super) fn report(&self, cx: &mut Lowering<'_>, site: Site, mut fields: Fields) {
        let mut words = self.failed.clone();
        if cx.detail >= Detail::Causes {
            let not_false = unless_set(cx, &self.truths, |truth| truth.no);
            words.extend(
                not_false
                    .into_iter()
                    .zip(&self.failed)
                    .map(|(word, &failed)| cx.b.and(word, failed)),
            );
        }
        let bytes = offset::MASKS + 8 * words.len() as u32;
        fields.extend(
            (offset::MASKS..).step_by(8).zip(words).map(|(at, word)| (at, Width::I64, word)),
        );
        report::verdict_with(cx, site, bytes, fields);
    }
}

/// Masks with a bit for each truth whose `side` is false.
fn unless_set(
    e: &mut Emitter<impl Sized>,
    truths: &[Truth],
    side: impl Fn(&Truth) -> Value,
) -> Vec<Value> {
    let words = truths.chunks(64).map(|truths| {
        let word = e.b.bits(&truths.iter().map(&side).collect::<Vec<_>>());
        e.b.with(Binary::Xor, word, (u64::MAX >> (64 - truths.len())) as i64)
    });
    words.collect()
}

pub fn check_amount(cx: &mut Lowering<'_>, env: &mut Env, id: CheckId) -> Value {
    let (check, zero) = (&cx.program[id], cx.b.float(0.0));
    if let Some(slicing) = check.item.slicing.filter(|_| env.slicing.is_none()) {
        return cx.parts.slices.amount(cx, env, slicing, id);
    }
    env.timeline = cx.analysis.timeline(&check.item);
    let amount = match check.formula {
        Formula::Expr(formula) if !cx.analysis.looks_ahead(id) => env.amount(cx, formula),
        _ => cx.b.float(1.0),
    };
    if check.severity != Severity::Assumption
        && matches!(check.formula, Formula::Expr(_))
        && !cx.analysis.looks_ahead(id)
    {
        return amount;
    }
    let holds = checks::verdict(cx, env, id).yes;
    cx.b.select(holds, zero, amount)
}

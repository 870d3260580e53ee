//! Judges an action by the checks that gate it, which changes nothing.

use wai_ir::report::{Detail, Site, offset};
use wai_ir::{Binary, Value, Width};
use wai_program::{CheckId, Formula, Severity};

use crate::Lowering;
use crate::expr::{Env, Truth};
use crate::report::Fields;

pub(super) struct Judgement {
    pub checks: Vec<CheckId>,
    pub truths: Vec<Truth>,
    /// A bit for each check that does not hold.
    pub failed: Vec<Value>,
    pub is_permitted: Value,
    pub any_fails: Value,
}

impl Lowering<'_> {
    pub(super) fn is_hard(&self, id: CheckId) -> bool {
        !matches!(self.program[id].severity, Severity::Soft { .. })
    }

    pub(super) fn judge(&mut self, env: &mut Env, checks: Vec<CheckId>) -> Judgement {
        self.mind_silence(env);
        let truths: Vec<_> = checks.iter().map(|&id| self.verdict(env, id)).collect();
        let failed = self.unless_set(&truths, |truth| truth.yes);
        let zero = self.b.int(0);
        let (mut hard, mut any) = (zero, zero);
        for (&word, ids) in failed.iter().zip(checks.chunks(64)) {
            let mask =
                ids.iter().rev().fold(0, |mask, &id| mask << 1 | i64::from(self.is_hard(id)));
            let are_all_hard = mask.count_ones() as usize == ids.len();
            let failed_hard =
                if are_all_hard { word } else { self.b.with(Binary::And, word, mask) };
            (hard, any) = (self.b.or(hard, failed_hard), self.b.or(any, word));
        }
        Judgement {
            checks,
            truths,
            failed,
            is_permitted: self.b.equal(hard, zero),
            any_fails: self.b.not_equal(any, zero),
        }
    }

    /// Masks with a bit for each truth whose `side` is false.
    fn unless_set(&mut self, truths: &[Truth], side: impl Fn(&Truth) -> Value) -> Vec<Value> {
        let words = truths.chunks(64).map(|truths| {
            let word = self.b.bits(&truths.iter().map(&side).collect::<Vec<_>>());
            self.b.with(Binary::Xor, word, (u64::MAX >> (64 - truths.len())) as i64)
        });
        words.collect()
    }

    /// `violation` and `cost`.
    pub(super) fn measure(&mut self, env: &mut Env, judgement: &Judgement) -> Fields {
        if self.detail < Detail::Costs {
            return Fields::new();
        }
        let zero = self.b.float(0.0);
        let totals = [(); 2].map(|()| self.b.local(zero));
        self.when(judgement.any_fails, |this| {
            for &id in &judgement.checks {
                let (total, weight) = match this.program[id].severity {
                    Severity::Soft { weight } => (totals[1], weight),
                    _ => (totals[0], 1.0),
                };
                // With no weight, even an infinite amount costs nothing.
                if weight != 0.0 {
                    let (weight, amount) = (this.b.float(weight), this.check_amount(env, id));
                    let weighted = this.b.multiply(weight, amount);
                    this.update(total, Binary::Add, weighted);
                }
            }
        });
        [offset::VIOLATION, offset::COST]
            .into_iter()
            .zip(totals)
            .map(|(at, total)| (at, Width::F64, self.b.read(total)))
            .collect()
    }

    pub fn check_amount(&mut self, env: &mut Env, id: CheckId) -> Value {
        let (check, zero) = (&self.program[id], self.b.float(0.0));
        if let Some(slicing) = check.item.slicing.filter(|_| env.unit.is_none()) {
            return self.amount_over_slices(env, slicing, id);
        }
        env.timeline = self.plan.timeline(&check.item);
        let amount = match check.formula {
            Formula::Expr(formula) if !self.looks_ahead(id) => self.amount(env, formula),
            _ => self.b.float(1.0),
        };
        if check.severity != Severity::Assumption
            && matches!(check.formula, Formula::Expr(_))
            && !self.looks_ahead(id)
        {
            return amount;
        }
        let holds = self.verdict(env, id).yes;
        self.b.select(holds, zero, amount)
    }

    /// The verdict on a proposal or a standing action.
    pub(super) fn report_judgement(
        &mut self,
        site: Site,
        judgement: &Judgement,
        mut fields: Fields,
    ) {
        let mut words = judgement.failed.clone();
        if self.detail >= Detail::Causes {
            let not_false = self.unless_set(&judgement.truths, |truth| truth.no);
            words.extend(
                not_false
                    .into_iter()
                    .zip(&judgement.failed)
                    .map(|(word, &failed)| self.b.and(word, failed)),
            );
        }
        let bytes = offset::MASKS + 8 * words.len() as u32;
        fields.extend(
            (offset::MASKS..).step_by(8).zip(words).map(|(at, word)| (at, Width::I64, word)),
        );
        self.report_with(site, bytes, fields);
    }
}

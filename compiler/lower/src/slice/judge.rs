//! Judges an action in the slices that it would reach, and leaves no trace of it there.

use wai_ir::{Binary, Value};
use wai_program::{CheckId, Effect, RuleId, SlicingId};

use super::{Domain, Slices, within};
use crate::Lowering;
use crate::expr::{Env, Truth};
use crate::step::Firing;

impl<'p> Lowering<'p> {
    /// Runs `body` in each slice that `env`'s arrival would reach and that no other extends. Says
    /// whether something is in doubt: the key is unknown, there is no room, or the slices have missed an event.
    fn what_if(
        &mut self,
        env: &Env,
        slices: &Slices,
        body: impl FnOnce(&mut Self, &mut Env),
    ) -> Value {
        let has_strays = self.get(slices.has_strays);
        let is_in_doubt = self.b.local(has_strays);
        let bound = env
            .arrival
            .as_ref()
            .map_or(0, |arrival| self.program.key_mask(slices.id, arrival.event));
        // An operator's reset asks with no action.
        let has_action = env.arrival.is_some();
        // A silent sensor may have brought a new key, which would start from a slice that lacks it.
        let bringers = env.arrival.as_ref().filter(|_| env.minds_silence);
        let bringers = bringers.map(|action| self.silence.new_keys(slices.id, action.event));
        let may_lack_key = self.is_any_silent(env, &bringers.unwrap_or_default());
        if self.needs_whole_key(slices) {
            self.update(is_in_doubt, Binary::Or, may_lack_key);
        }
        let visit = |this: &mut Self| {
            let is_judged = match has_action && bound != slices.whole() {
                true => {
                    let is_most_informed = this.is_most_informed(slices, bound);
                    this.b.or(is_most_informed, may_lack_key)
                }
                false => this.is_whole_slice(),
            };
            let is_late = this.get(slices.is_late);
            this.update(is_in_doubt, Binary::Or, is_late);
            this.when(is_judged, |this| body(this, &mut this.in_slice(env, slices)));
            let is_provisional = this.get(slices.is_provisional);
            this.when(is_provisional, |this| this.free_slice(slices));
        };
        if let Some(arrival) = env.arrival.as_ref().filter(|_| bound != 0) {
            let binding = self.bind(slices, arrival);
            let judge = |this: &mut Self| {
                let had_room = this.reach(slices, &binding, true, visit);
                let is_full = this.b.not(had_room);
                this.update(is_in_doubt, Binary::Or, is_full);
            };
            self.either(binding.is_known, judge, |this| this.b.write(is_in_doubt, Value::TRUE));
        } else {
            self.each_slice(slices, visit);
        }
        if bound != slices.whole() {
            let has_overflowed = self.get(slices.has_overflowed);
            self.update(is_in_doubt, Binary::Or, has_overflowed);
        }
        self.b.read(is_in_doubt)
    }

    pub fn in_reached_slices(
        &mut self,
        env: &Env,
        slicing: SlicingId,
        body: impl FnOnce(&mut Self, &mut Env),
    ) {
        self.what_if(env, &self.slices[slicing.0 as usize].clone(), body);
    }

    /// Whether no slice extends the present one, which has the keys of `bound`. Those that do are
    /// visited after it, so none has been freed yet.
    pub(super) fn is_most_informed(&mut self, slices: &Slices, bound: Domain) -> Value {
        let result = self.b.local(Value::TRUE);
        let words: Vec<_> = slices.keys.iter().map(|&key| self.get(key)).collect();
        for (&(domain, part), index) in &slices.indices {
            if domain != part && part & bound == bound && slices.domains.contains(&part) {
                let is_it = self.has_domain(slices, part);
                self.when(is_it, |this| {
                    let extension = this.find(index, &within(part, &words));
                    let has_none = this.b.with(Binary::Equal, extension, 0);
                    this.update(result, Binary::And, has_none);
                });
            }
        }
        self.b.read(result)
    }

    /// Whether the check holds in every slice.
    pub fn verdict_over_slices(&mut self, env: &Env, slicing: SlicingId, id: CheckId) -> Truth {
        let (slices, all, any) = (
            self.slices[slicing.0 as usize].clone(),
            self.b.local(Value::TRUE),
            self.b.local(Value::FALSE),
        );
        let is_in_doubt = self.what_if(env, &slices, |this, env| {
            let truth = this.verdict(env, id);
            this.update(all, Binary::And, truth.yes);
            this.update(any, Binary::Or, truth.no);
        });
        self.mark_judged(id, &mut None, Value::TRUE);
        let [yes, no] = [all, any].map(|place| self.b.read(place));
        Truth::new(self.b.and_not(yes, is_in_doubt), self.b.and_not(no, is_in_doubt))
    }

    pub fn amount_over_slices(&mut self, env: &Env, slicing: SlicingId, id: CheckId) -> Value {
        let (slices, [zero, one]) = (
            self.slices[slicing.0 as usize].clone(),
            [0.0, 1.0].map(|amount| self.b.float(amount)),
        );
        let total = self.b.local(zero);
        let is_in_doubt = self.what_if(env, &slices, |this, env| {
            let amount = this.check_amount(env, id);
            this.update(total, Binary::Add, amount);
        });
        let total = self.b.read(total);
        self.b.select(is_in_doubt, one, total)
    }

    /// The least of any slice.
    pub fn margin_over_slices(&mut self, env: &Env, slicing: SlicingId, id: CheckId) -> Value {
        let (slices, far) = (self.slices[slicing.0 as usize].clone(), self.b.float(f64::INFINITY));
        let least = self.b.local(far);
        self.what_if(env, &slices, |this, env| {
            let margin = this.raw_margin(env, id);
            this.update(least, Binary::Min, margin);
        });
        self.b.read(least)
    }

    /// Like `firings`, with those of rules that have a `for each`.
    pub fn all_firings(
        &mut self,
        env: &mut Env,
        is_judged: impl Fn(&mut Self, RuleId, &Effect) -> Value,
    ) -> Vec<Firing<'p>> {
        let mut firings = self.firings(env, &is_judged);
        for slices in self.slices.clone() {
            let gathered = self.gathering(slices.id, |this, rule, effect| {
                is_judged(this, rule, effect) != Value::FALSE
            });
            if !gathered.is_empty() {
                let is_in_doubt = self.what_if(env, &slices, |this, env| {
                    let own = this.firings(env, &is_judged);
                    this.gather(&slices, &gathered, &own, Value::TRUE);
                });
                firings.extend(self.gathered(gathered, is_in_doubt));
            }
        }
        firings
    }

    /// For each sliced check, adds the key and the values of one slice in which it does not hold.
    pub fn report_failing_slices(&mut self, env: &Env, checks: &[CheckId]) {
        for &id in checks {
            let Some(slicing) = self.program[id].item.slicing else { continue };
            let (slices, is_reported) =
                (self.slices[slicing.0 as usize].clone(), self.b.local(Value::FALSE));
            self.what_if(env, &slices, |this, env| {
                let (holds, was_reported) = (this.verdict(env, id).yes, this.b.read(is_reported));
                let is_dull = this.b.or(holds, was_reported);
                let is_news = this.b.not(is_dull);
                this.when(is_news, |this| {
                    this.b.write(is_reported, Value::TRUE);
                    this.report_present_key();
                    this.report_position(env, id, holds);
                    this.report_watches(env, [&this.program[id].item]);
                });
            });
        }
    }
}

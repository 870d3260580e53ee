//! Judges an action in the slices that it would reach, and leaves no trace of it there.

use wai_emit::{Emitter, Truth};
use wai_ir::{Binary, Value};
use wai_program::{CheckId, Effect, RuleId, SlicingId};

use super::{Domain, Slices, within};
use crate::expr::Env;
use crate::slice::{Slicings, gather, reach};
use crate::step::{Firing, checks, firing};
use crate::{Lowering, gate, margin, report, silence, slice};

impl Slices {
    /// Runs `body` in each slice that `env`'s arrival would reach and that no other extends. Says
    /// whether something is in doubt: the key is unknown, there is no room, or the slices have missed an event.
    fn what_if<'p>(
        &self,
        cx: &mut Lowering<'p>,
        env: &Env,
        body: impl FnOnce(&mut Lowering<'p>, &mut Env),
    ) -> Value {
        let has_strays = cx.get(self.has_strays);
        let is_in_doubt = cx.b.local(has_strays);
        let bound =
            env.arrival.as_ref().map_or(0, |arrival| cx.program.key_mask(self.id, arrival.event));
        // An operator's reset asks with no action.
        let has_action = env.arrival.is_some();
        // A silent sensor may have brought a new key, which would start from a slice that lacks it.
        let bringers = env.arrival.as_ref().filter(|_| env.minds_silence);
        let bringers = bringers.map(|action| cx.analysis.silence.new_keys(self.id, action.event));
        let may_lack_key = silence::is_any_silent(cx, env, &bringers.unwrap_or_default());
        if self.needs_whole_key(cx) {
            cx.update(is_in_doubt, Binary::Or, may_lack_key);
        }
        let visit = |cx: &mut Lowering<'p>| {
            let is_judged = match has_action && bound != self.whole() {
                true => {
                    let is_most_informed = self.is_most_informed(cx, bound);
                    cx.b.or(is_most_informed, may_lack_key)
                }
                false => slice::is_whole_slice(cx),
            };
            let is_late = cx.get(self.is_late);
            cx.update(is_in_doubt, Binary::Or, is_late);
            cx.when(is_judged, |cx| body(cx, &mut reach::in_slice(env, self)));
            let is_provisional = cx.get(self.is_provisional);
            cx.when(is_provisional, |cx| self.free(cx));
        };
        if let Some(arrival) = env.arrival.as_ref().filter(|_| bound != 0) {
            let binding = self.bind(cx, arrival);
            let judge = |cx: &mut Lowering<'p>| {
                let had_room = self.reach(cx, &binding, true, visit);
                let is_full = cx.b.not(had_room);
                cx.update(is_in_doubt, Binary::Or, is_full);
            };
            cx.either(binding.is_known, judge, |cx| cx.b.write(is_in_doubt, Value::TRUE));
        } else {
            self.each(cx, visit);
        }
        if bound != self.whole() {
            let has_overflowed = cx.get(self.has_overflowed);
            cx.update(is_in_doubt, Binary::Or, has_overflowed);
        }
        cx.b.read(is_in_doubt)
    }

    /// Whether no slice extends the present one, which has the keys of `bound`. Those that do are
    /// visited after it, so none has been freed yet.
    pub(super) fn is_most_informed(&self, e: &mut Emitter<impl Sized>, bound: Domain) -> Value {
        let result = e.b.local(Value::TRUE);
        let words: Vec<_> = self.keys.iter().map(|&key| e.get(key)).collect();
        for (&(domain, part), index) in &self.indices {
            if domain != part && part & bound == bound && self.domains.contains(&part) {
                let is_it = self.has_domain(e, part);
                e.when(is_it, |e| {
                    let extension = index.find(e, &within(part, &words));
                    let has_none = e.b.with(Binary::Equal, extension, 0);
                    e.update(result, Binary::And, has_none);
                });
            }
        }
        e.b.read(result)
    }
}

impl Slicings {
    pub fn in_reached<'p>(
        &self,
        cx: &mut Lowering<'p>,
        env: &Env,
        slicing: SlicingId,
        body: impl FnOnce(&mut Lowering<'p>, &mut Env),
    ) {
        self.all[slicing.0 as usize].what_if(cx, env, body);
    }

    /// Whether the check holds in every slice.
    pub fn verdict(
        &self,
        cx: &mut Lowering<'_>,
        env: &Env,
        slicing: SlicingId,
        id: CheckId,
    ) -> Truth {
        let (slices, all, any) =
            (&self.all[slicing.0 as usize], cx.b.local(Value::TRUE), cx.b.local(Value::FALSE));
        let is_in_doubt = slices.what_if(cx, env, |cx, env| {
            let truth = checks::verdict(cx, env, id);
            cx.update(all, Binary::And, truth.yes);
            cx.update(any, Binary::Or, truth.no);
        });
        cx.parts.checks.mark_judged(cx, id, &mut None, Value::TRUE);
        let [yes, no] = [all, any].map(|place| cx.b.read(place));
        Truth::new(cx.b.and_not(yes, is_in_doubt), cx.b.and_not(no, is_in_doubt))
    }

    pub fn amount(
        &self,
        cx: &mut Lowering<'_>,
        env: &Env,
        slicing: SlicingId,
        id: CheckId,
    ) -> Value {
        let (slices, [zero, one]) =
            (&self.all[slicing.0 as usize], [0.0, 1.0].map(|amount| cx.b.float(amount)));
        let total = cx.b.local(zero);
        let is_in_doubt = slices.what_if(cx, env, |cx, env| {
            let amount = gate::judge::check_amount(cx, env, id);
            cx.update(total, Binary::Add, amount);
        });
        let total = cx.b.read(total);
        cx.b.select(is_in_doubt, one, total)
    }

    /// The least of any slice.
    pub fn margin(
        &self,
        cx: &mut Lowering<'_>,
        env: &Env,
        slicing: SlicingId,
        id: CheckId,
    ) -> Value {
        let (slices, far) = (&self.all[slicing.0 as usize], cx.b.float(f64::INFINITY));
        let least = cx.b.local(far);
        slices.what_if(cx, env, |cx, env| {
            let margin = margin::raw_margin(cx, env, id);
            cx.update(least, Binary::Min, margin);
        });
        cx.b.read(least)
    }

    /// Like `firings`, with those of rules that have a `for each`.
    pub fn all_firings<'p>(
        &self,
        cx: &mut Lowering<'p>,
        env: &mut Env,
        is_judged: impl Fn(&mut Lowering<'p>, RuleId, &Effect) -> Value,
    ) -> Vec<Firing<'p>> {
        let mut firings = firing::firings(cx, env, &is_judged);
        for slices in &self.all {
            let gathered = gather::gathering(cx, slices.id, |cx, rule, effect| {
                is_judged(cx, rule, effect) != Value::FALSE
            });
            if !gathered.is_empty() {
                let is_in_doubt = slices.what_if(cx, env, |cx, env| {
                    let own = firing::firings(cx, env, &is_judged);
                    slices.gather(cx, &gathered, &own, Value::TRUE);
                });
                firings.extend(gather::gathered(cx, gathered, is_in_doubt));
            }
        }
        firings
    }

    /// For each sliced check, adds the key and the values of one slice in which it does not hold.
    pub fn report_failing_slices(&self, cx: &mut Lowering<'_>, env: &Env, checks: &[CheckId]) {
        for &id in checks {
            let Some(slicing) = cx.program[id].item.slicing else { continue };
            let (slices, is_reported) = (&self.all[slicing.0 as usize], cx.b.local(Value::FALSE));
            slices.what_if(cx, env, |cx, env| {
                let (holds, was_reported) =
                    (checks::verdict(cx, env, id).yes, cx.b.read(is_reported));
                let is_dull = cx.b.or(holds, was_reported);
                let is_news = cx.b.not(is_dull);
                cx.when(is_news, |cx| {
                    cx.b.write(is_reported, Value::TRUE);
                    slice::report_present_key(cx);
                    cx.parts.automata.report_position(cx, env, id, holds);
                    report::watches(cx, env, [&cx.program[id].item]);
                });
            });
        }
    }
}

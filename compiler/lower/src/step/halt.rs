//! `halt` and `resume`.

use wai_ir::Value;
use wai_ir::report::{Part, Site};
use wai_program::Effect;

use super::Firing;
use crate::Lowering;
use crate::expr::Env;

impl Lowering<'_> {
    pub fn apply_halts(&mut self, env: &mut Env, firings: &[Firing<'_>]) {
        let with = |effect: Effect| firings.iter().filter(move |firing| *firing.effect == effect);
        let (halts, resumes): (Vec<_>, Vec<_>) =
            (with(Effect::Halt).collect(), with(Effect::Resume).collect());
        if halts.is_empty() && resumes.is_empty() {
            return;
        }
        let was_halted = self.get(self.halted);
        let none_may_halt = self.b.all(halts.iter().map(|halt| halt.fires.no));
        let (is_running, may_resume) =
            (self.b.not(was_halted), self.b.and(was_halted, none_may_halt));
        for (firings, applies) in [(&halts, is_running), (&resumes, may_resume)] {
            for firing in firings {
                let is_news = self.b.and(applies, firing.fires.yes);
                self.rarely(is_news, |this| {
                    this.report_watches(env, [&this.program[firing.rule].item]);
                    let site =
                        if *firing.effect == Effect::Halt { Site::Halt } else { Site::Resume };
                    if let Some(slicing) = this.program[firing.rule].item.slicing {
                        this.report_vals(Part::Key(slicing), &firing.key);
                    }
                    this.report(site(firing.rule), None);
                });
            }
        }

        let [halt, resume] = [halts, resumes]
            .map(|firings| self.b.any(firings.iter().map(|firing| firing.fires.yes)));
        let resumes = self.b.and(resume, none_may_halt);
        let stays_halted = self.b.and_not(was_halted, resumes);
        let (is_halted, may_halt) = (self.b.or(stays_halted, halt), self.b.not(none_may_halt));
        self.set(self.halted, is_halted);
        self.rarely(may_halt, |this| {
            this.set(this.doubt, Value::TRUE);
            this.set(this.unsettled, Value::TRUE);
        });
    }

    /// Whether the gate is halted, or one of these `halt`s may fire, or an unheard event may have.
    pub fn is_halted(&mut self, env: &Env, halts: &[Firing<'_>]) -> Value {
        let is_locked = self.is_locked();
        if !self.has_halt() {
            return is_locked;
        }
        let none_may = self.b.all(halts.iter().map(|halt| halt.fires.no));
        let is_unheard = self.is_any_silent(env, &self.silence.halts());
        let latched = [self.get(self.halted), self.get(self.doubt), is_locked];
        let causes = latched.into_iter().chain([self.b.not(none_may), is_unheard]);
        self.b.any(causes)
    }

    pub fn has_halt(&self) -> bool {
        let mut effects = self.program.rules.iter().flat_map(|rule| &rule.effects);
        effects.any(|(_, effect)| *effect == Effect::Halt)
    }
}

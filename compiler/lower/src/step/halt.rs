//! `halt` and `resume`.

use wai_ir::report::{Part, Site};
use wai_ir::{CellId, Value};
use wai_program::Effect;

use super::Firing;
use crate::context::gate_home;
use crate::expr::Env;
use crate::{Lowering, live, report, silence};

pub(crate) struct Halt {
    pub halted: CellId,
    /// Whether a `halt` may have fired since standing actions were last judged.
    pub doubt: CellId,
}

impl Halt {
    pub fn new(cx: &mut Lowering<'_>) -> Halt {
        let [halted, doubt] =
            ["halted", "doubt"].map(|name| cx.bool_cell(&gate_home(), name, false));
        Halt { halted, doubt }
    }

    pub fn apply(&self, cx: &mut Lowering<'_>, env: &mut Env, firings: &[Firing<'_>]) {
        let with = |effect: Effect| firings.iter().filter(move |firing| *firing.effect == effect);
        let (halts, resumes): (Vec<_>, Vec<_>) =
            (with(Effect::Halt).collect(), with(Effect::Resume).collect());
        if halts.is_empty() && resumes.is_empty() {
            return;
        }
        let was_halted = cx.get(self.halted);
        let none_may_halt = cx.b.all(halts.iter().map(|halt| halt.fires.no));
        let (is_running, may_resume) = (cx.b.not(was_halted), cx.b.and(was_halted, none_may_halt));
        for (firings, applies) in [(&halts, is_running), (&resumes, may_resume)] {
            for firing in firings {
                let is_news = cx.b.and(applies, firing.fires.yes);
                cx.rarely(is_news, |cx| {
                    report::watches(cx, env, [&cx.program[firing.rule].item]);
                    let site =
                        if *firing.effect == Effect::Halt { Site::Halt } else { Site::Resume };
                    if let Some(slicing) = cx.program[firing.rule].item.slicing {
                        report::vals(cx, Part::Key(slicing), &firing.key);
                    }
                    report::verdict(cx, site(firing.rule), None);
                });
            }
        }

        let [halt, resume] =
            [halts, resumes].map(|firings| cx.b.any(firings.iter().map(|firing| firing.fires.yes)));
        let resumes = cx.b.and(resume, none_may_halt);
        let stays_halted = cx.b.and_not(was_halted, resumes);
        let (is_halted, may_halt) = (cx.b.or(stays_halted, halt), cx.b.not(none_may_halt));
        cx.set(self.halted, is_halted);
        cx.rarely(may_halt, |cx| {
            cx.set(self.doubt, Value::TRUE);
            cx.parts.actions.call_for_settling(cx);
        });
    }

    /// Whether the gate is halted, or one of these `halt`s may fire, or an unheard event may have.
    pub fn is_halted(&self, cx: &mut Lowering<'_>, env: &Env, halts: &[Firing<'_>]) -> Value {
        let is_locked = live::is_locked(cx);
        if !cx.analysis.has_halt() {
            return is_locked;
        }
        let none_may = cx.b.all(halts.iter().map(|halt| halt.fires.no));
        let is_unheard = silence::is_any_silent(cx, env, &cx.analysis.silence.halts());
        let latched = [cx.get(self.halted), cx.get(self.doubt), is_locked];
        let causes = latched.into_iter().chain([cx.b.not(none_may), is_unheard]);
        cx.b.any(causes)
    }
}

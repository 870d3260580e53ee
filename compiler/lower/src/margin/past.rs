//! The margins of past operators: the robustness of signal temporal logic.

use wai_analysis::Timeline;
use wai_ir::Value;
use wai_program::{Bound, Expr, ExprId, Past};

use super::trail::{Entry, Note, Trail, Window};
use crate::expr::{Env, Margins};
use crate::margin::{Gauges, trail};
use crate::{Lowering, expr};

#[derive(Clone, Copy)]
pub(super) enum Recollection {
    Prev(Trail),
    Since(Trail),
    /// The operand at the last step, and how far each earlier one fell short, from when it ended.
    Held([Trail; 2]),
}

impl Gauges {
    pub(super) fn allocate_recollections(&mut self, cx: &mut Lowering<'_>) {
        for (timeline, expr) in cx.parts.past.all_monitors() {
            let (home, counter) =
                (cx.timeline_home(timeline), cx.parts.past.step_counter(timeline));
            let Expr::Past(past) = cx.exprs[expr] else { continue };
            let mut trail = |window| Trail::new(cx, &home, counter, window);
            // An operator with no recollection has the margin of its first operand, as far as that
            // agrees with its truth.
            let recollection = match past {
                Past::Prev(_) => Recollection::Prev(trail(Window::PREVIOUS)),
                Past::Since(bound, ..) => Recollection::Since(trail(Window::of(bound))),
                Past::Held(_, 0) => continue,
                Past::Held(_, duration) => {
                    let bound = Bound { to: Some(duration - 1), ..past.bound() };
                    Recollection::Held([Window::PREVIOUS, Window::of(bound)].map(trail))
                }
            };
            self.past.insert((timeline, expr), recollection);
        }
    }

    /// The operator's margin if `env` were a step, and what that step would leave behind.
    pub fn past_margin<'p>(
        &self,
        cx: &mut Lowering<'p>,
        env: &mut Env,
        expr: ExprId,
        memo: &mut Margins,
    ) -> (Value, Vec<Note>) {
        let mut operands = Vec::new();
        cx.exprs[expr].for_each_operand(|it| operands.push(env.signed_margin(cx, it, memo)));
        let (first, no_cap) = (operands[0], cx.b.float(f64::INFINITY));
        let mut notes = Vec::new();
        let mut recall = |cx: &mut Lowering<'p>, trail: Trail, margin, cap| {
            let note = trail.note(cx, env, Entry { margin, cap });
            let recalled = trail::recall(cx, &note);
            notes.push(note);
            recalled
        };
        let margin = match self.past.get(&(env.timeline, expr)).copied() {
            None => first,
            Some(Recollection::Prev(trail)) => recall(cx, trail, first, no_cap),
            Some(Recollection::Since(trail)) => recall(cx, trail, operands[1], first),
            Some(Recollection::Held([last, lapses])) => {
                let ended = recall(cx, last, first, no_cap);
                let shortfall = expr::margin::opposite(cx, ended);
                let worst = recall(cx, lapses, shortfall, no_cap);
                let least = expr::margin::opposite(cx, worst);
                cx.b.min(first, least)
            }
        };
        (margin, notes)
    }

    /// What a step of `env`'s timeline leaves behind for the margins of its operators.
    pub fn past_notes(&self, cx: &mut Lowering<'_>, env: &mut Env) -> Vec<Note> {
        let of_timeline = |timeline: Timeline| (timeline, ExprId(0))..=(timeline, ExprId(u32::MAX));
        let exprs = self.past.range(of_timeline(env.timeline)).map(|(key, _)| key.1);
        let (exprs, mut memo) = (exprs.collect::<Vec<_>>(), Margins::default());
        exprs.into_iter().flat_map(|expr| self.past_margin(cx, env, expr, &mut memo).1).collect()
    }
}

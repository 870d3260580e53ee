//! What is true only at a step, such as `rises(p)` or an event's coming.
//!
//! That is gone by the time a standing action is judged again. So it is kept from the item's steps
//! since the last judgement, and the action has to meet the item with those values too.

use wai_emit::{Emitter, Fading, Home, Truth};
use wai_ir::{CellId, Value};
use wai_program::{ExprId, Item};
use wai_schema::EventId;

use super::bearing::Bearer;
use crate::Lowering;
use crate::expr::Env;
use crate::gate::Actions;
use crate::live::Inventory;
use crate::step::Trigger;

#[derive(Debug)]
pub(super) struct Moments {
    /// Each occurrence and each `prev`, with the value that those steps agree on.
    atoms: Vec<(ExprId, [CellId; 2])>,
    /// The past operators beside them, which see none of this.
    others: Vec<ExprId>,
    /// For slices it counts the judgements, so that one write makes them all forget. Else it is 0.
    epoch: Option<CellId>,
    /// The epoch in which the atoms were written, or -1.
    stamp: CellId,
}

impl Moments {
    pub(super) fn new(
        cx: &mut Lowering<'_>,
        item: &Item,
        roots: &[ExprId],
        action: EventId,
    ) -> Option<Moments> {
        let [atoms, others] = cx.program.momentary_atoms(roots, action);
        if atoms.is_empty() {
            return None;
        }
        let home = cx.home_of(&item.name, item.slicing);
        let epoch = item.slicing.map(|_| cx.int_cell(&Home::new(&item.name), "epoch", 0));
        let stamp = cx.int_cell(&home, "stamp", -1);
        cx.fading.extend(epoch.map(|epoch| (stamp, Fading::Before(epoch))));
        let atoms = atoms.into_iter().map(|atom| {
            let cells = [(); 2].map(|()| cx.bool_cell(&home, "moment", false));
            cx.fading.extend(cells.map(|cell| (cell, Fading::Always)));
            (atom, cells)
        });
        Some(Moments { atoms: atoms.collect(), others, epoch, stamp })
    }

    fn epoch(&self, e: &mut Emitter<impl Sized>) -> Value {
        match self.epoch {
            Some(epoch) => e.get(epoch),
            None => e.b.int(0),
        }
    }

    fn has_moment(&self, e: &mut Emitter<impl Sized>) -> Value {
        let (stamp, epoch) = (e.get(self.stamp), self.epoch(e));
        e.b.equal(stamp, epoch)
    }

    /// What `judge` gives with the kept values, or `neutral` if none are kept.
    pub(super) fn recall<'p>(
        &self,
        cx: &mut Lowering<'p>,
        env: &mut Env,
        neutral: Truth,
        judge: impl FnOnce(&mut Lowering<'p>, &mut Env) -> Truth,
    ) -> Truth {
        let mut then = env.afresh(env.slicing);
        then.timeline = env.timeline;
        for &other in &self.others {
            let val = env.eval(cx, other);
            then.assume(cx, other, val);
        }
        for &(atom, cells) in &self.atoms {
            let val = cx.get_val(cells);
            then.assume(cx, atom, val);
        }
        let (truth, has_moment) = (judge(cx, &mut then), self.has_moment(cx));
        cx.choose(has_moment, truth.val(), neutral.val()).truth()
    }

    /// Those of slices are carried with them.
    pub(super) fn list(&self, inventory: &mut Inventory<'_>) {
        if self.epoch.is_none() {
            inventory.scratch.cells.extend(self.atoms.iter().flat_map(|atom| atom.1));
            inventory.scratch.cells.push(self.stamp);
        }
    }
}

impl Actions {
    fn each_moments<'p>(
        &self,
        cx: &mut Lowering<'p>,
        mut body: impl FnMut(&mut Lowering<'p>, &Item, &Moments),
    ) {
        let program = cx.program;
        self.each_standing(cx, |cx, _, standing| {
            for bearing in standing.bearings.iter() {
                if let Some(moments) = &bearing.moments {
                    body(cx, bearing.bearer.item(program), moments);
                }
            }
        });
        self.claim_moments.iter().for_each(|(&id, moments)| body(cx, &program[id].item, moments));
    }

    /// To be called before the step of `env` is committed.
    pub fn keep_moments(&self, cx: &mut Lowering<'_>, env: &mut Env, trigger: &Trigger) {
        if trigger.event().is_some_and(|event| cx.program.schema[event].is_action) {
            return;
        }
        self.each_moments(cx, |cx, item, moments| {
            let is_step = trigger.is_step(cx, &item.steps);
            if item.slicing != env.slicing || is_step == Value::FALSE {
                return;
            }
            env.timeline = cx.analysis.timeline(item);
            let vals: Vec<_> = moments.atoms.iter().map(|atom| env.eval(cx, atom.0)).collect();
            cx.when(is_step, |cx| {
                let is_another = moments.has_moment(cx);
                for (&(_, cells), val) in moments.atoms.iter().zip(vals) {
                    let earlier = cx.get_val(cells);
                    let agreed = cx.common(earlier, val);
                    let val = cx.choose(is_another, agreed, val);
                    cx.set_val(cells, val);
                }
                let epoch = moments.epoch(cx);
                cx.set(moments.stamp, epoch);
                cx.set(self.unsettled, Value::TRUE);
            });
        });
    }

    pub(super) fn forget_moments(&self, cx: &mut Lowering<'_>) {
        self.each_moments(cx, |cx, _, moments| match moments.epoch {
            Some(epoch) => cx.increment(cx.place(epoch)),
            None => {
                cx.set_int(moments.stamp, -1);
                moments
                    .atoms
                    .iter()
                    .flat_map(|atom| atom.1)
                    .for_each(|cell| cx.set(cell, Value::FALSE));
            }
        });
    }

    /// If `env` has a standing action, what `judge` gives with the kept values, and else `neutral`.
    pub fn at_moment<'p>(
        &self,
        cx: &mut Lowering<'p>,
        env: &mut Env,
        bearer: Bearer,
        neutral: Truth,
        judge: impl FnOnce(&mut Lowering<'p>, &mut Env) -> Truth,
    ) -> Truth {
        let bearings = env.standing.map(|action| self.bearings(action)).unwrap_or_default();
        let moments =
            bearings.iter().find(|it| it.bearer == bearer).and_then(|it| it.moments.as_ref());
        let Some(moments) = moments else { return neutral };
        moments.recall(cx, env, neutral, judge)
    }

    /// For a prover: that nothing is kept between steps.
    pub(super) fn guess_moments(&self, cx: &mut Lowering<'_>) -> Vec<Value> {
        let mut guesses = Vec::new();
        self.each_moments(cx, |cx, item, moments| {
            if item.slicing.is_none() {
                let has_moment = moments.has_moment(cx);
                guesses.push(cx.b.not(has_moment));
            }
        });
        guesses
    }
}

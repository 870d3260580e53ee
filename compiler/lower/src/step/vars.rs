//! `var`s and the rules that set them.

use std::collections::BTreeMap;

use wai_analysis::Sliced;
use wai_emit::Val;
use wai_ir::report::Site;
use wai_ir::{CellId, Contest, Ty, Value};
use wai_program::{Effect, RuleId, VarId};

use super::race::Writer;
use super::{Firing, Trigger, Writes};
use crate::expr::Env;
use crate::record::{leaf, type_of};
use crate::step::race;
use crate::{Lowering, model, probe, report, silence, step};

/// The value and the flag of each `var`.
pub(crate) struct Vars {
    cells: Vec<[CellId; 2]>,
}

impl Vars {
    pub fn new(cx: &mut Lowering<'_>) -> Self {
        let mut vars = Vars { cells: Vec::new() };
        for var in &cx.program.vars {
            let (home, [value, flag]) =
                (cx.home_of(&var.name, var.slicing), leaf::bits_of(&var.scalar, &var.initial));
            let cells = [
                cx.cell(&home, "value", type_of(&var.scalar), value),
                cx.cell(&home, "flag", Ty::Bool, flag),
            ];
            vars.cells.push(cells);
        }
        vars
    }

    pub fn cells(&self, var: VarId) -> [CellId; 2] {
        self.cells[var.0 as usize]
    }

    pub fn all_cells(&self) -> &[[CellId; 2]] {
        &self.cells
    }

    /// The `var`s of the slicing that this step may write.
    pub(super) fn written(
        &self,
        cx: &mut Lowering<'_>,
        slicing: Sliced,
        trigger: &Trigger,
    ) -> Writes {
        let drawn = model::first_values(cx, trigger.event()).iter().filter(|_| slicing.is_none());
        let mut written: Writes = drawn.map(|first| first.0).collect();
        for (id, rule) in (0..).map(RuleId).zip(&cx.program.rules) {
            for (_, effect) in &rule.effects {
                let Effect::SetVar(var, _) = *effect else { continue };
                // Each slice has its own deadlines.
                let may_be_due =
                    rule.item.slicing != slicing && matches!(trigger, Trigger::Deadline(_));
                if cx.program[var].slicing == slicing {
                    let is_judged = match may_be_due {
                        true => Value::TRUE,
                        false => trigger.counts_as(step::is_judged(cx, id, effect, trigger)),
                    };
                    if is_judged != Value::FALSE {
                        written.add(cx, var, is_judged);
                    }
                }
            }
        }
        written
    }

    /// The new value of each `var` of `env`'s slicing that may be written.
    pub(super) fn writes(
        &self,
        cx: &mut Lowering<'_>,
        env: &Env,
        firings: &[Firing<'_>],
    ) -> Vec<(VarId, Val)> {
        let mut writers = BTreeMap::<VarId, Vec<Writer>>::new();
        for &Firing { rule, effect, fires, ref vals, .. } in firings {
            if let Effect::SetVar(var, _) = *effect
                && cx.program[var].slicing == env.slicing
            {
                writers.entry(var).or_default().push(Writer { rule, fires, val: vals[0] });
            }
        }
        let writes = writers.into_iter().map(|(var, writers)| {
            probe::probe_rivals(
                cx,
                Some(env),
                Contest::Var(var),
                writers.iter().map(Writer::rival).collect(),
            );
            let old = model::read_var(cx, var);
            let new = race::race(cx, writers, old);
            let either = cx.common(new, old);
            (var, cx.choose(env.is_certain(), new, either))
        });
        writes.collect()
    }

    pub(super) fn write(
        &self,
        cx: &mut Lowering<'_>,
        writes: Vec<(VarId, Val)>,
        written: &mut Writes,
    ) {
        for (var, new) in writes {
            let old = model::read_var(cx, var);
            cx.set_val(self.cells[var.0 as usize], new);
            let [was_known, is_known] = [old, new].map(|val| cx.is_known(val));
            let (is_same, is_veiled) = (cx.are_same(old, new), silence::may_veil(cx, var));
            written.note_difference(var, cx.b.implies(is_same, is_veiled));
            let is_lost = cx.b.and_not(was_known, is_known);
            cx.rarely(is_lost, |cx| report::verdict(cx, Site::VarUnknown(var), None));
        }
    }
}

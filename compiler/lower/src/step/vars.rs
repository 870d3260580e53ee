//! `var`s and the rules that set them.

use std::collections::BTreeMap;

use wai_ir::Ty;
use wai_ir::report::Site;
use wai_program::{Effect, VarId};

use super::Firing;
use super::race::Writer;
use crate::Lowering;
use crate::expr::{Env, Val};
use crate::record::type_of;
use crate::state::Home;

impl Lowering<'_> {
    pub fn allocate_vars(&mut self) {
        for var in &self.program.vars {
            let (home, [value, flag]) =
                (Home::new(&var.name, var.slicing), Self::bits_of(&var.scalar, &var.initial));
            let cells = [
                self.cell(&home, "value", type_of(&var.scalar), value),
                self.cell(&home, "flag", Ty::Bool, flag),
            ];
            self.vars.push(cells);
        }
    }

    /// The new value of each `var` that may be written.
    pub(super) fn var_writes(
        &mut self,
        env: &mut Env,
        firings: &[Firing<'_>],
    ) -> Vec<(VarId, Val)> {
        let mut writers = BTreeMap::<VarId, Vec<Writer>>::new();
        for firing in firings {
            let Effect::SetVar(var, value) = *firing.effect else { continue };
            let (scalar, val) =
                (&self.program[var].scalar, self.eval(self.within(env, firing), value));
            let (fires, val) =
                (self.unless_waiting(firing.fires, val.waits), self.narrow(scalar, val));
            let val = self.confine(scalar, val);
            writers.entry(var).or_default().push(Writer {
                priority: self.program[firing.rule].priority,
                fires,
                val,
            });
        }
        let writes = writers.into_iter().map(|(var, writers)| {
            let old = self.get_val(self.vars[var.0 as usize]);
            let new = self.race(writers, old);
            let either = self.common(new, old);
            (var, self.choose(env.is_certain(), new, either))
        });
        writes.collect()
    }

    pub(super) fn write_vars(&mut self, writes: Vec<(VarId, Val)>) {
        for (var, new) in writes {
            let cells = self.vars[var.0 as usize];
            let old = self.get_val(cells);
            self.set_val(cells, new);
            let [was_known, is_known] = [old, new].map(|val| self.is_known(val));
            let is_lost = self.b.and_not(was_known, is_known);
            self.rarely(is_lost, |this| this.report(Site::VarUnknown(var), None));
        }
    }
}

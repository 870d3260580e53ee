//! States in which every value of an action breaks a hard check.

use std::collections::BTreeSet;

use wai_model::{Menu, ModelError, Stepper};
use wai_program::{CheckId, Formula, Program, Severity};

pub struct Actions(Vec<Menu>);

impl Actions {
    /// `None` if there is no action, or if the model's state does not settle what each permits.
    pub fn of(program: &Program) -> Option<Actions> {
        let (menus, endless) = Menu::declared(program).ok()?;
        let hard = program.checks.iter().filter(|check| check.severity == Severity::Hard);
        let is_timeless = hard.filter(|check| !check.gates.is_empty()).all(|check| {
            let Formula::Expr(formula) = check.formula else { return false };
            let facts = program.exprs.facts(formula);
            // The state keeps nothing of an action that the model does not emit.
            let named = facts.names.iter().chain(check.gates.iter());
            let outside: BTreeSet<_> =
                named.filter(|&&it| !crate::reach::is_own(program, it)).collect();
            let is_alone = outside.iter().all(|it| *check.gates == [**it]);
            outside.is_empty() || is_alone && !facts.has_past && facts.recalls.is_empty()
        });
        (is_timeless && endless.is_empty() && !menus.is_empty()).then_some(Actions(menus))
    }

    /// If the state is a dilemma, its menu and a check that each value breaks.
    pub fn dilemma(
        &self,
        stepper: &mut Stepper,
        state: &[i64],
    ) -> Result<Option<(&Menu, Vec<CheckId>)>, ModelError> {
        'menus: for menu in &self.0 {
            let mut broken = Vec::new();
            for proposal in &menu.proposals {
                let judged = stepper.judge(state, &proposal.batch)?;
                if !judged.is_violated {
                    continue 'menus;
                }
                broken.extend(judged.broken);
            }
            broken.sort_unstable();
            broken.dedup();
            return Ok(Some((menu, broken)));
        }
        Ok(None)
    }
}

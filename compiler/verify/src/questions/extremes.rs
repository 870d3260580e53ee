//! Dilemmas of an action whose arrays may have any length, so that no search covers all its values.
//!
//! Readings far out are the likeliest to leave nothing permitted. The compiled gate confirms that
//! they make a context, and an argument from the rules that no action is left in it.

use wai_ir::Ty;
use wai_program::CheckId;
use wai_schema::EventId;

use super::proposal::Proposal;
use crate::argue::clash_after;
use crate::exec::Reach;
use crate::prover::Prover;
use crate::replay::Replay;
use crate::system::Kind;
use crate::term::Term;

const READINGS: [f64; 3] = [1000.0, -1000.0, 0.0];

impl<'m> Prover<'m> {
    /// A trace to a dilemma, and the checks that clash there.
    pub(super) fn at_extremes(&mut self, action: EventId) -> Option<(Replay<'m>, Vec<CheckId>)> {
        let program = self.program();
        (program.schema[action].has_tail && program.model.is_none()).then_some(())?;
        let (start, short_steps) = (self.system.initial(Reach::Some), self.short_steps.clone());
        let mut steps = Vec::new();
        for step in short_steps.iter() {
            let Kind::Event(name) = &step.kind else { continue };
            if program
                .schema
                .find(name)
                .is_some_and(|id| id == action || !program.schema[id].is_action)
            {
                let named = self.named_step(&step.kind, &start);
                steps
                    .push(named.unwrap_or_else(|| {
                        self.system.step(&step.kind, &start, Reach::Some, true)
                    }));
            }
        }
        let (proposal, events) = steps.split_last()?;
        READINGS.into_iter().find_map(|reading| {
            let vars = events.iter().flat_map(|step| step.inputs.0.values().copied());
            let floats = vars.filter(|&var| self.system.world.terms.ty(var) == Ty::Float);
            let values = floats.map(|var| (var, reading.to_bits())).collect();
            let records = events.iter().chain([proposal]).map(|step| self.record(step, &values));
            let replay = self.replayed(records.collect())?;
            let terms = &mut self.system.world.terms;
            let Proposal { context, hard, .. } =
                Proposal::at(terms, program, &replay.step, action)?;
            (context == Term::TRUE && hard.iter().any(|it| it.holds != Term::TRUE)).then_some(())?;
            self.allot(8);
            let clash =
                clash_after(program, action, &replay.trace[..events.len()], self.solver.deadline)?;
            Some((replay, clash)).filter(|it| !it.1.is_empty())
        })
    }
}

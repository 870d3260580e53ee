//! Dilemmas that lie at the end of a future obligation, too deep for a search along traces.
//!
//! The game gives a way there. The compiled gate then runs it, and the solver of `wai solve` proves
//! that no action is left, so nothing rests on the game's exact numbers.

use wai_program::CheckId;
use wai_schema::{Batch, EventId};

use super::realizable::owed;
use crate::game::way_into_dilemma;
use crate::optimum::{Found, Obstacle, Situation};
use crate::prover::Prover;
use crate::replay::Replay;

const SHARE_OF_TIME: u32 = 12;

impl<'m> Prover<'m> {
    /// A trace to a dilemma, and the checks that clash there.
    pub(super) fn cornered(&mut self, action: EventId) -> Option<(Replay<'m>, Vec<CheckId>)> {
        let (program, owed) = (self.program(), owed(self.program()));
        if program.model.is_some() {
            return None;
        }
        self.allot(SHARE_OF_TIME);
        let trace = way_into_dilemma(program, &owed, action, self.solver.deadline)?;
        let ((last, context), schema) = (trace.split_last()?, &program.schema);
        (last.event.as_ref() == Some(&schema[action].name)).then_some(())?;

        let mut batch = Batch::new();
        batch.push_clock(0);
        for record in context {
            let event = schema.find(record.event.as_ref()?)?;
            batch.push_values(schema, event, record.time, &record.fields).ok()?;
        }
        batch.push_clock(last.time);
        let mut situation = Situation::new(program, action, &[]).ok()?;
        situation.feed(&batch);
        self.allot(SHARE_OF_TIME);
        match situation.solve_until(last.time, self.solver.deadline) {
            Found::Nothing(Obstacle::Clash { checks, unknown }) if unknown.is_empty() => {
                let all = (0..).map(CheckId).zip(&program.checks);
                let clash = all.filter(|(_, it)| checks.iter().any(|c| c.name == it.item.name));
                Some((self.replayed(trace)?, clash.map(|(id, _)| id).collect()))
            }
            _ => None,
        }
    }
}

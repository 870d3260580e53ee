//! The questions, each as a kind of step to look for.

mod choice;
mod claims;
mod conflicts;
mod cornered;
mod dilemmas;
mod extremes;
mod fallbacks;
mod permission;
pub(crate) mod proposal;
mod realizable;
mod redundancy;
mod tasks;
mod warnings;

use wai_program::{CheckId, Item, Program};
use wai_schema::EventId;

pub(crate) use self::tasks::{Task, conclude};
use crate::answer::{Answer, Question, Standing};
use crate::path::is_path;
use crate::prover::Prover;
use crate::replay::Replay;

impl<'m> Prover<'m> {
    fn program(&self) -> &'m Program {
        &self.system.models[0].program
    }

    fn items(&self, checks: &[CheckId]) -> Vec<&'m Item> {
        checks.iter().map(|&id| &self.program()[id].item).collect()
    }

    /// The situation leaves out the fields of `action`, since no value of them would help.
    fn refutation(
        &mut self,
        question: Question,
        mut message: String,
        items: &[&Item],
        replay: Replay<'_>,
        action: Option<EventId>,
    ) -> Answer {
        if !is_path(self.program(), &replay.trace, action) {
            message += "; the witness is no path of the model, which may never get there";
        }
        let (exprs, mut watches) = (&self.program().exprs, Vec::new());
        for watch in items.iter().flat_map(|item| &item.watches) {
            if !watches.contains(watch)
                && action.is_none_or(|it| !exprs.reads_fields(watch.expr, it))
            {
                watches.push(watch.clone());
            }
        }
        let situation = self.replayer.values(&replay, &watches, question == Question::Claim);
        Answer {
            situation,
            witness: replay.trace,
            ..Answer::new(question, Standing::Refuted, message, items)
        }
    }
}

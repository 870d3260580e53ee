//! The questions, each as a kind of step to look for.

mod choice;
mod claims;
mod conflicts;
mod dilemmas;
mod fallbacks;
mod permission;
pub(crate) mod proposal;
mod redundancy;
mod warnings;

use wai_program::{CheckId, Item, Program};
use wai_schema::EventId;

use crate::answer::{Answer, Question, Standing};
use crate::path::is_path;
use crate::prover::Prover;
use crate::replay::Replay;

pub(crate) fn ask(prover: &mut Prover<'_>, has_warnings: bool) -> Vec<Answer> {
    let program = prover.program();
    let actions = || program.schema.ids().filter(|&id| program.schema[id].is_action);
    let mut answers = prover.reporting_checks_agree();
    answers.extend(actions().flat_map(|action| prover.satisfiable(action)));
    answers.extend(actions().flat_map(|action| prover.dilemmas(action)));
    answers.extend(actions().flat_map(|action| prover.unsafe_fallbacks(action)));
    answers.extend(fallbacks::unknowable(program));
    if answers.iter().all(|answer| answer.question != Question::FallbackSafe) {
        answers.extend(fallbacks::proved(program));
    }
    answers.extend(prover.conflicts());
    for question in [Question::Satisfiable, Question::DilemmaFree, Question::ConflictFree] {
        if answers.iter().all(|answer| answer.question != question) {
            answers.push(Answer::new(question, Standing::Proved, String::new(), &[]));
        }
    }
    answers.extend(prover.claims());
    if let Some(doubt) = prover.doubt_assumptions() {
        for answer in answers.iter_mut().filter(|answer| answer.status == Standing::Proved) {
            (answer.status, answer.message) = (Standing::Undecided, doubt.message.clone());
            answer.checks.extend(doubt.checks.iter().cloned());
        }
        answers.extend((doubt.status == Standing::Proved).then_some(doubt));
    } else if has_warnings {
        let warnings = prover.warnings().into_iter();
        answers.extend(warnings.filter(|it| !fallbacks::is_about_last_known(program, it)));
    }
    let place = |answer: &Answer| {
        answer.checks.first().map(|it| (it.location.file, it.location.bytes.start))
    };
    answers.sort_by_key(|answer| (answer.question, place(answer)));
    answers
}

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

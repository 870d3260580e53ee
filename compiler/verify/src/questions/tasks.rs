//! The questions about a program as separate tasks, so that one that meets a limit spoils no other.

use wai_program::{Item, Program, Severity};
use wai_schema::EventId;

use super::{fallbacks, realizable};
use crate::answer::{Answer, Question, Standing};
use crate::limits::Limits;
use crate::prover::Prover;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// Whether any trace meets them. Its one answer, if any, is a doubt.
    Assumptions,
    /// `satisfiable`, in a file with no action.
    Agreement,
    Satisfiable(EventId),
    Dilemmas(EventId),
    Realizable,
    Fallbacks(EventId),
    Conflicts,
    Claim(usize),
    Warnings,
}

impl Task {
    pub fn all(program: &Program, has_warnings: bool) -> Vec<Task> {
        let actions = || program.schema.ids().filter(|&id| program.schema[id].is_action);
        let mut tasks =
            Vec::from_iter((!assumptions(program).is_empty()).then_some(Task::Assumptions));
        tasks.extend(actions().next().is_none().then_some(Task::Agreement));
        tasks.extend(actions().map(Task::Satisfiable).chain(actions().map(Task::Dilemmas)));
        let has_fallback = |&action: &EventId| program.behaviour(action).fallback.is_some();
        tasks.extend(actions().filter(has_fallback).map(Task::Fallbacks));
        tasks.extend((!program.rules.is_empty()).then_some(Task::Conflicts));
        tasks.extend((0..program.claims.len()).map(Task::Claim));
        tasks.extend(realizable::is_asked(program).then_some(Task::Realizable));
        tasks.extend(has_warnings.then_some(Task::Warnings));
        tasks
    }

    /// With no obligations, it rests on the dilemmas.
    pub fn for_realizability(program: &Program) -> Vec<Task> {
        let (mut tasks, owes) = (Task::all(program, false), !realizable::owed(program).is_empty());
        tasks
            .retain(|task| *task == Task::Realizable || !owes && matches!(task, Task::Dilemmas(_)));
        tasks
    }

    /// A built-in question with no fault has no answer here.
    pub fn ask(
        self,
        prover: &mut Prover<'_>,
        earlier: &[Answer],
        limits: &Limits<'_>,
    ) -> Vec<Answer> {
        match self {
            Task::Assumptions => prover.doubt_assumptions().into_iter().collect(),
            Task::Agreement => prover.reporting_checks_agree(),
            Task::Satisfiable(action) => prover.satisfiable(action).into_iter().collect(),
            Task::Dilemmas(action) => prover.dilemmas(action),
            Task::Fallbacks(action) => prover.unsafe_fallbacks(action),
            Task::Realizable => prover.realizable(earlier, limits).into_iter().collect(),
            Task::Conflicts => prover.conflicts(),
            Task::Claim(index) => vec![prover.claim(index)],
            Task::Warnings => prover.warnings(),
        }
    }

    /// What to say if it was not finished.
    pub fn give_up(self, program: &Program, reason: &str) -> Vec<Answer> {
        let (name, mut items) = (|action: EventId| &program.schema[action].name, Vec::new());
        if let Task::Satisfiable(action) | Task::Dilemmas(action) | Task::Fallbacks(action) = self {
            let hard = program.checks.iter().filter(|it| it.severity == Severity::Hard);
            items.extend(hard.filter(|it| it.gates.contains(&action)).map(|it| &it.item));
        }
        let (question, what) = match self {
            Task::Assumptions => {
                items = assumptions(program);
                (Question::Vacuous, "any trace meets the assumptions".to_owned())
            }
            Task::Agreement => (Question::Satisfiable, "the checks can hold together".to_owned()),
            Task::Satisfiable(it) => {
                (Question::Satisfiable, format!("some `{}` is ever permitted", name(it)))
            }
            Task::Dilemmas(it) => {
                (Question::DilemmaFree, format!("some `{}` is always permitted", name(it)))
            }
            Task::Fallbacks(it) => {
                (Question::FallbackSafe, format!("the fallback of `{}` is safe", name(it)))
            }
            Task::Realizable => {
                items.extend(realizable::players(program).into_iter().map(|id| &program[id].item));
                (Question::Realizable, "some controller can always meet the rules".to_owned())
            }
            Task::Conflicts => (Question::ConflictFree, "two rules ever clash".to_owned()),
            Task::Claim(index) => {
                items.push(&program.claims[index].item);
                (Question::Claim, format!("`{}` holds", items[0].name))
            }
            Task::Warnings => return Vec::new(),
        };
        vec![Answer::new(
            question,
            Standing::Undecided,
            format!("whether {what}: {reason}"),
            &items,
        )]
    }
}

fn assumptions(program: &Program) -> Vec<&Item> {
    let all = program.checks.iter().filter(|it| it.severity == Severity::Assumption);
    all.map(|check| &check.item).collect()
}

/// Puts the answers of all tasks in order, with one for each question that has no fault.
pub(crate) fn conclude(
    program: &Program,
    results: impl Iterator<Item = (Task, Vec<Answer>)>,
) -> Vec<Answer> {
    let (mut answers, mut warnings, mut doubt) = (Vec::new(), Vec::new(), None);
    for (task, mut own) in results {
        match task {
            Task::Assumptions => doubt = own.pop(),
            Task::Warnings => warnings = own,
            _ => answers.extend(own),
        }
    }
    answers.extend(fallbacks::unknowable(program));
    if answers.iter().all(|answer| answer.question != Question::FallbackSafe) {
        answers.extend(fallbacks::proved(program));
    }
    for question in [Question::Satisfiable, Question::DilemmaFree, Question::ConflictFree] {
        if answers.iter().all(|answer| answer.question != question) {
            answers.push(Answer::new(question, Standing::Proved, String::new(), &[]));
        }
    }
    if let Some(doubt) = doubt {
        for answer in answers.iter_mut().filter(|answer| answer.status == Standing::Proved) {
            (answer.status, answer.message) = (Standing::Undecided, doubt.message.clone());
            answer.checks.extend(doubt.checks.iter().cloned());
        }
        answers.extend((doubt.status == Standing::Proved).then_some(doubt));
    } else {
        answers
            .extend(warnings.into_iter().filter(|it| !fallbacks::is_about_last_known(program, it)));
    }
    let place = |answer: &Answer| {
        answer.checks.first().map(|it| (it.location.file, it.location.bytes.start))
    };
    answers.sort_by_key(|answer| (answer.question, place(answer)));
    answers
}

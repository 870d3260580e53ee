//! The exhaustive search of finite models, held to a naive search.

mod alpha;
mod answers;
mod oracle;
mod random;

use std::sync::Arc;

use wai::Program;
use wai::proof::{Answer, Question, SearchOptions};

fn answers(program: &Arc<Program>, options: &SearchOptions) -> Vec<Answer> {
    wai::proof::verify_with(program, &Default::default(), *options).unwrap()
}

fn unreduced() -> SearchOptions {
    SearchOptions { uses_symmetry: false, ..SearchOptions::default() }
}

/// The answer to a claim of that name, or else to that question.
fn named<'a>(answers: &'a [Answer], name: &str) -> &'a Answer {
    let is_it = |it: &&Answer| match it.question {
        Question::Claim => it.name.as_deref() == Some(name),
        question => question.name() == name,
    };
    answers.iter().find(is_it).ok_or((name, answers)).unwrap()
}

//! What `fallback_safe` says of fallbacks that are missing, or that no solver need look at.

use wai_program::{Item, Program, Unstated};

use crate::answer::{Answer, Question, Standing};

/// A refutation for each fallback that may be unknown when it is needed.
pub(super) fn unknowable(program: &Program) -> impl Iterator<Item = Answer> {
    let omissions = program.omissions.iter();
    omissions.filter(|it| it.kind == Unstated::UnknownFallback).map(|it| {
        let item = Item { name: it.name.clone(), location: it.location.clone(), ..Item::default() };
        Answer::new(Question::FallbackSafe, Standing::Refuted, it.message.clone(), &[&item])
    })
}

/// The answer if no fault was found. There is none if a fallback is missing, or if there is none
/// to be safe. Beside a `fallback none` it names the actions that it is about.
pub(super) fn proved(program: &Program) -> Option<Answer> {
    let events = program.schema.events.iter().zip(&program.behaviours);
    let actions = events.filter(|(event, _)| event.is_action && !event.fields.is_empty());
    let (with, without): (Vec<_>, Vec<_>) = actions.partition(|it| it.1.fallback.is_some());
    let names: Vec<_> = with.iter().map(|(event, _)| &event.name[..]).collect();
    let answer = Answer::new(Question::FallbackSafe, Standing::Proved, String::new(), &[]);
    match (without.is_empty(), names.is_empty()) {
        (true, _) => Some(answer),
        _ if program.omissions.iter().any(|it| it.kind == Unstated::Fallback) => None,
        (false, true) => None,
        (false, false) => Some(Answer { name: Some(names.join(", ")), ..answer }),
    }
}

/// Whether a warning is about the check that `last_known` adds, which the file cannot change.
pub(super) fn is_about_last_known(program: &Program, warning: &Answer) -> bool {
    let mut checks = program.behaviours.iter().filter_map(|behaviour| behaviour.last_known);
    checks.any(|check| warning.name.as_ref() == Some(&program[check].item.name))
}

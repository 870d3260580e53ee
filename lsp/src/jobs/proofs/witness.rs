//! A witness, written as a `test` block.

use std::sync::Arc;

use wai::proof::{Answer, Question, Record};
use wai::{Program, Seconds};

use super::expectations::at_the_end;
use super::spelling::Speller;
use crate::analysis::Analysis;

/// With any `use` lines that it needs. It expects what the gate does now.
pub fn test_block(analysis: &Analysis, program: &Arc<Program>, answer: &Answer) -> Option<String> {
    let is_dilemma = answer.question == Question::DilemmaFree;
    let names: Vec<_> = answer.checks.iter().map(|check| check.name.as_str()).collect();
    let subject = if is_dilemma { "dilemma" } else { answer.question.name() };
    let stem = format!("{subject}: {}", names.join(", "));
    let numbered = (2..).map(|count| format!("{stem} ({count})"));
    let is_free = |name: &String| program.tests.iter().all(|test| test.name != *name);
    let name = [stem.clone()].into_iter().chain(numbered).find(is_free)?;

    let mut speller = Speller::new(analysis, program);
    let lines = answer.witness.iter().map(|record| line(&mut speller, program, record));
    let lines = lines.collect::<Option<Vec<_>>>()?.join("\n");
    let expected = at_the_end(&mut speller, program, answer)?.join(", ");
    let (uses, name) = (speller.uses(), super::spelling::quoted(&name));
    Some(format!("{uses}test {name} {{\n{lines} expect {expected}\n}}\n"))
}

fn line(speller: &mut Speller<'_>, program: &Program, record: &Record) -> Option<String> {
    let time = Seconds(record.time).to_string();
    let head = format!("  at {} s:", time.trim_end_matches(".0"));
    Some(match record.event.as_ref().and_then(|name| program.schema.find(name)) {
        Some(event) => format!("{head} {}", speller.record(event, &record.fields)?),
        None => head,
    })
}

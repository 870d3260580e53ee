//! Files as users write them, which the benchmarks time.

use std::time::Duration;

use wai::proof::{self, Options, Question, Standing};

use super::compile;

const SUITE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../bench/workloads/claims/suite");

/// A claim is false if its name says so, and a comment names the questions that are refuted.
#[test]
fn every_question_is_settled_as_its_file_says() {
    let options =
        Options { timeout: Duration::from_secs(600), warnings: false, ..Options::default() };
    let files: Vec<_> = std::fs::read_dir(SUITE).unwrap().map(|it| it.unwrap().path()).collect();
    let mut failures = Vec::new();
    for path in &files {
        let source = std::fs::read_to_string(path).unwrap();
        let refuted = source.lines().find_map(|line| line.strip_prefix("// refuted:"));
        for answer in proof::verify(&compile(&source), &options).unwrap() {
            let is_false = match answer.question {
                Question::Claim => answer.name.as_ref().unwrap().starts_with("wrong"),
                question => refuted.is_some_and(|it| it.contains(question.name())),
            };
            if answer.status != if is_false { Standing::Refuted } else { Standing::Proved } {
                failures.push(format!("{}: {:?} {}", path.display(), answer.name, answer.message));
            }
        }
    }
    assert!(files.len() >= 40 && failures.is_empty(), "{}", failures.join("\n"));
}

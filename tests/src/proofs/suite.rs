//! Files as users write them, which the benchmarks time.

use std::path::{Path, PathBuf};
use std::time::Duration;

use wai::proof::{self, Answer, Options, Question, Standing};

use super::compile;

const SUITE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../bench/workloads/claims");

/// What is not proved of a file, but for its false claims. Their names say which they are.
fn surprises(path: &Path) -> Vec<Answer> {
    let options =
        Options { timeout: Duration::from_secs(600), warnings: false, ..Options::default() };
    let program = compile(&std::fs::read_to_string(path).unwrap());
    let mut answers = proof::verify(&program, &options).unwrap();
    answers.retain(|answer| {
        let is_false = |name: &String| name.starts_with("wrong") || name == "fails";
        let is_false =
            answer.question == Question::Claim && answer.name.as_ref().is_some_and(is_false);
        answer.status != if is_false { Standing::Refuted } else { Standing::Proved }
    });
    answers
}

fn files(folder: &str) -> Vec<PathBuf> {
    std::fs::read_dir(Path::new(SUITE).join(folder)).unwrap().map(|it| it.unwrap().path()).collect()
}

/// A comment names the questions that are refuted.
#[test]
fn every_question_is_settled_as_its_file_says() {
    assert_eq!(files("suite").len(), 40);
    for path in files("suite") {
        let source = std::fs::read_to_string(&path).unwrap();
        let listed = source.lines().find_map(|line| line.strip_prefix("// refuted: "));
        let mut found: Vec<_> =
            surprises(&path).iter().map(|it| (it.status, it.question.name())).collect();
        found.dedup();
        let expected =
            listed.into_iter().flat_map(|it| it.split(", ")).map(|it| (Standing::Refuted, it));
        assert_eq!(found, Vec::from_iter(expected), "{}", path.display());
    }
}

#[test]
fn every_claim_that_was_written_blind_is_settled() {
    assert_eq!(files("blind").len(), 10);
    for path in files("blind") {
        let wrong = surprises(&path).into_iter().find(|it| it.question == Question::Claim);
        assert!(wrong.is_none(), "{}: {wrong:?}", path.display());
    }
}

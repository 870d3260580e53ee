//! Tests, replays and proofs.

use serde_json::json;

use super::client::Editor;
use crate::support::{RULES, TRACE};

#[test]
fn a_lens_runs_its_test_and_a_failure_lands_on_the_expectation() {
    let mut editor = Editor::new(&super::RULES.replace("blocked by top_speed", "passed"));
    let lenses = editor.ask("codeLens", "");
    let lens = lenses.as_array().unwrap().iter().find(|it| it["command"]["title"] == "Run test");
    let run = |editor: &mut Editor| {
        editor.request("workspace/executeCommand", lens.unwrap()["command"].clone())
    };
    assert_eq!(run(&mut editor), "Tests: 0 passed, 1 failed");
    let failures = editor.with_code("test-failed");
    assert_eq!(editor.covered(&failures[0]["range"]), "passed");
    editor.replace("passed", "blocked");
    assert!(editor.diagnostics().is_empty());
    assert_eq!(run(&mut editor), "Tests: 1 passed, 0 failed");
}

#[test]
fn the_findings_of_a_replay_land_on_their_rules() {
    let mut editor = Editor::new(RULES);
    editor.folder.write("drive.csv", TRACE);
    let mut replay =
        |name| editor.command("wai.replay", json!([editor.uri, editor.folder.path(name)]));
    assert!(replay("absent.csv").as_str().unwrap().contains("absent.csv"));
    assert!(
        replay("drive.csv").as_str().unwrap().starts_with("drive.csv: 10 events, found violated")
    );
    let findings = editor.with_code("replay");
    let on_rule = findings.iter().find(|it| editor.covered(&it["range"]) == "top_speed");
    assert_eq!(on_rule.unwrap()["message"], "drive.csv: violated, once, at 0.3 s\ncmd.v = 1.5 m/s");
}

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

#[cfg(feature = "verify")]
#[test]
fn a_dilemma_underlines_its_rules_and_its_witness_becomes_a_test() {
    let mut editor = Editor::new(
        "enum Mode { Idle, Flee }\n\
         event world { mode: Mode, wall: { gap: f32<cm> }, rate: f64<1/s>, tag: string } stale never\n\
         action cmd { v: f64<m/s> } fallback none\n\
         hard rule stop: if world.wall.gap < 30 cm and world.rate > 2 Hz then cmd.v <= 0 m/s\n\
         hard rule bystander: cmd.v <= 5 m/s\n\
         hard rule flee: if world.mode == Mode.Flee and world.tag == \"a\\\"b\" then cmd.v >= 1 m/s",
    );
    let found = editor.with_code("dilemma_free");
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| editor.covered(&it["range"]))),
        ["stop", "flee"]
    );
    assert!(found[0]["message"].as_str().unwrap().contains("world.mode = Flee"), "{found:?}");

    let actions = editor.ask("codeAction", "");
    editor.apply(&actions[0]["edit"]["changes"][&editor.uri]);
    assert!(editor.text.ends_with(" expect blocked\n}\n"), "{}", editor.text);
    assert_eq!(
        editor.command("wai.test", json!([editor.uri])),
        "Tests: 1 passed, 0 failed",
        "{}",
        editor.text
    );

    editor.replace(">= 1 m/s", ">= -1 m/s");
    assert!(editor.diagnostics().is_empty());
    let summary = editor.command("wai.verify", json!([editor.uri]));
    assert!(summary.as_str().unwrap().ends_with("0 refuted, 0 undecided"), "{summary}");
}

#[cfg(feature = "verify")]
#[test]
fn a_finite_model_is_searched() {
    let mut editor = Editor::new(
        "event step every 1 s\nvar n: int in 0..5 = 0\n\
         rule count on step: set n = min(n + 1, 5)\nhard rule low: n < 3",
    );
    let found = editor.with_code("safe");
    assert_eq!(editor.covered(&found[0]["range"]), "low");
}

//! Tests, replays and proofs.

use serde_json::json;

use super::client::Editor;
use crate::support::{Folder, RULES, TRACE};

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
    ["drive.csv", "all/a.csv", "all/b.csv"].iter().for_each(|it| editor.folder.write(it, TRACE));
    let mut replay =
        |name| editor.command("wai.replay", json!([editor.uri, editor.folder.path(name)]));
    assert_eq!(replay("all"), "all holds 2 recordings: choose one of them");
    assert!(replay("absent.csv").as_str().unwrap().contains("absent.csv"));
    assert!(
        replay("drive.csv").as_str().unwrap().starts_with("drive.csv: 10 events, found 4 violated")
    );
    let findings = editor.with_code("replay");
    let on_rule = findings.iter().find(|it| editor.covered(&it["range"]) == "top_speed");
    assert_eq!(
        on_rule.unwrap()["message"],
        "drive.csv: top_speed violated, once, at 0.3 s\ncmd.v = 1.5 m/s"
    );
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

#[test]
fn running_one_test_leaves_the_failure_of_another() {
    let tests = ["a", "b"].map(|name| format!("test \"{name}\" {{ at 0 s: e expect halted }}\n"));
    let mut editor = Editor::new(&format!("event e\n{}", tests.concat()));
    for name in ["a", "b", "b", "absent"] {
        editor.command("wai.test", json!([editor.uri, name]));
    }
    assert_eq!(editor.settled(&[editor.uri.clone()]).len(), 2);
}

#[test]
fn a_command_is_about_the_files_as_they_are_now() {
    let folder = Folder::new("", "");
    folder.write("parts/limits.wai", "const TOP = 1");
    let mut editor = Editor::start(folder, "use parts.limits.TOP\nconst A = TOP", true);
    assert_eq!(editor.command("wai.test", json!([editor.uri])), "Tests: 0 passed, 0 failed");
    let (here, there) = (editor.folder.path("parts"), editor.folder.path("moved"));
    std::fs::rename(&here, &there).unwrap();
    let answer = editor.command("wai.test", json!([editor.uri]));
    assert_eq!(answer, "the rules have errors: correct them first");

    // An editor reports the folder, and not the files in it.
    assert_eq!(editor.settled(&[editor.uri.clone()])[0]["code"], "unknown-module");
    std::fs::rename(there, here).unwrap();
    let change = json!({ "changes": [{ "uri": editor.uri_of("parts"), "type": 1 }] });
    editor.notify("workspace/didChangeWatchedFiles", change);
    editor.published(&editor.uri.clone(), |it| it["diagnostics"] == json!([]));
}

/// Inserts the witness for this question, and gives the test if it passes.
#[cfg(feature = "verify")]
fn witness_as_test(modules: &[(&str, &str)], rules: &str, question: &str) -> String {
    let folder = Folder::new("", "");
    modules.iter().for_each(|(name, text)| folder.write(name, text));
    let mut editor = Editor::start(folder, rules, true);
    editor.command("wai.verify", json!([editor.uri]));
    let actions = editor.ask("codeAction", "");
    let is_it = |it: &&serde_json::Value| it["diagnostics"][0]["code"] == question;
    let action = actions.as_array().unwrap().iter().find(is_it).expect(rules);
    editor.apply(&action["edit"]["changes"][&editor.uri]);
    let summary = editor.command("wai.test", json!([editor.uri]));
    assert_eq!(summary, "Tests: 1 passed, 0 failed", "{}", editor.text);
    editor.text[rules.len()..].to_owned()
}

#[cfg(feature = "verify")]
#[test]
fn every_kind_of_witness_expects_what_it_shows() {
    let head = "event e { on: bool } stale never\n\
                action cmd { v: int in 0..3 } stale never fallback zero\n";
    for (rules, question, ending) in [
        ("hard rule top: cmd.v <= 2 prove slow: cmd.v <= 1", "claim", "{ v: 2 } expect passed"),
        ("hard rule on: e.on -> cmd.v >= 1", "fallback_safe", "released cmd { v: 0 }"),
        (
            "var x = 0 rule a: if e.on then set x = 1 rule b: if e.on then set x = 2",
            "conflict_free",
            "expect unknown x",
        ),
        (
            "hard rule shut: e.on -> cmd.v == 0
             hard property opens reports: e(on) -> eventually[:1 s] cmd.v == 3",
            "realizable",
            "expect violated opens",
        ),
    ] {
        let test = witness_as_test(&[], &format!("{head}{rules}"), question);
        assert!(test.ends_with(&format!("{ending}\n}}\n")), "{test}");
    }
}

#[cfg(feature = "verify")]
#[test]
fn a_witness_names_what_modules_declare() {
    let module = "enum Mode { Idle, Go }
        event world { mode: Mode } stale never
        action cmd { v: f64<m/s> } fallback none
        hard rule stop: if world.mode == Mode.Go then cmd.v <= 0 m/s";
    let modules = [("a/b.wai", module), ("m.wai", "use a.b")];
    for (import, action) in [
        ("use a.b", "b.cmd"),
        ("use a.b.cmd", "cmd"),
        ("use a.b.cmd as drive const b = 1", "drive"),
        ("use a.b as left under \"/left\"", "left.cmd"),
        ("use m", "m.b.cmd"),
    ] {
        let rules = format!("{import}\nhard rule hurry: {action}.v >= 1 m/s");
        let test = witness_as_test(&modules, &rules, "dilemma_free");
        assert!(test.contains("Mode.Go") && test.ends_with("expect blocked\n}\n"), "{test}");
    }
}

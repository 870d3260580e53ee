//! What may reach a robot.

use std::fs;

use serde_json::{Value, json};

use crate::documents::files;
use crate::support::{Folder, Ran, repository};

const UNSTATED: &str = "event wall { gap: f64<m> }
action cmd { v: f64<m/s> }
hard rule keep: if wall.gap < 30 cm then cmd.v <= 0 m/s
hard rule clear: wall.gap > 10 cm";

const ARM: &str = "event js { q: [f64<rad>] } stale 100 ms
action target { q: [f64<rad>] in -3..3 } stale 1 s fallback last_known { q: js.q }";

fn gate(folder: &Folder, file: &str, options: &[&str]) -> Ran {
    let mut command = folder.command(&[&["gate", file, "--stdio", "--sim-time"], options].concat());
    let output = command.stdin(fs::File::open(folder.path("trace")).unwrap()).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Ran { code: output.status.code().unwrap(), stdout, stderr }
}

#[test]
fn unstated_choices_stop_a_gate_and_a_build_but_no_replay() {
    let folder = Folder::new(UNSTATED, r#"{"time":0,"event":"wall","gap":1}"#);
    let codes = ["missing-stale", "missing-fallback", "gates-nothing"];
    assert_eq!(gate(&folder, "rules.wai", &[]).exits(2).complains(&codes).stdout, "");
    folder.wai(&["build", "rules.wai", "-o", "out"]).exits(2).complains(&codes);
    let listed =
        folder.wai(&["check", "rules.wai", "--format", "json"]).exits(0).of_kind("diagnostic");
    assert_eq!(listed.iter().map(|it| it["code"].clone()).collect::<Vec<_>>(), codes);
    assert!(listed.iter().all(|it| it["fix"].is_object()));
    assert!(!folder.run(&[]).stderr.contains("missing-"));

    let program = wai::compile(UNSTATED).unwrap();
    let refusal = wai::LiveMonitor::compile(program, wai::Detail::Holds).unwrap_err();
    assert!(refusal.to_string().contains("`wall` has no `stale`"));
}

#[cfg(feature = "verify")]
#[test]
fn a_missing_or_unknowable_fallback_is_never_called_safe() {
    let status = |rules: &str| -> Vec<Value> {
        let lines =
            Folder::new(rules, "").wai(&["verify", "rules.wai", "--format", "json"]).lines();
        let answers = lines.into_iter().filter(|line| line["question"] == "fallback_safe");
        answers.map(|line| line["status"].clone()).collect()
    };
    let arm = "event js { q: f64<rad> in -3..3 } stale 1 s action target { q: f64<rad> }";
    assert!(status(arm).is_empty());
    assert!(status(&format!("{arm} fallback none")).is_empty());
    assert_eq!(status(&format!("{arm} fallback {{ q: js.q }}")), ["refuted"]);
    assert_eq!(status(&format!("{arm} fallback last_known {{ q: js.q }}")), ["proved"]);
}

#[test]
fn an_arm_holds_where_it_was_last_seen_however_its_sensor_fails() {
    let faults = [json!([null]), json!(["inf"]), json!([4]), json!([])];
    for fault in faults.into_iter().map(Some).chain([None]) {
        let mut trace = vec![
            json!({"time": 0, "event": "target", "q": [1]}),
            json!({"time": 0.01, "event": "js", "q": [0.25]}),
            json!({"time": 0.02, "event": "target", "q": [1]}),
            json!({"time": 0.03, "event": "js", "q": [0.5]}),
        ];
        trace.extend(fault.iter().map(|q| json!({"time": 0.04, "event": "js", "q": q})));
        trace.push(json!({"time": 0.5, "event": "target", "q": [2]}));
        let trace: String = trace.iter().map(|line| format!("{line}\n")).collect();
        let lines = gate(&Folder::new(ARM, &trace), "rules.wai", &[]).lines();
        let verdicts =
            lines.iter().filter(|line| line["kind"] == "action" || line["kind"] == "revoke");
        let sent: Vec<_> = verdicts.map(|line| line["released"]["q"][0].as_f64()).collect();
        assert_eq!(sent[..4], [None, Some(1.0), Some(0.5), Some(0.5)], "{fault:?}\n{lines:?}");
    }
}

/// Asks `wai check`, since a gate would compile each to machine code.
#[track_caller]
fn lacks_nothing(folder: &Folder, file: &str) {
    let ran = folder.wai(&["check", file, "--format", "json"]).exits(0);
    let mut diagnostics = ran.of_kind("diagnostic");
    diagnostics.retain(|it| it["code"] != "not-repaired");
    assert!(diagnostics.is_empty(), "{file}: {diagnostics:?}");
}

#[test]
fn every_example_and_every_block_in_the_manuals_may_gate_a_robot() {
    let folder = Folder::new("", "");
    for example in files(&repository().join("examples"), "wai") {
        lacks_nothing(&folder, example.to_str().unwrap());
    }
    for page in crate::documents::reference_pages() {
        for (name, block) in crate::documents::blocks(&fs::read_to_string(page).unwrap()) {
            folder.write(name, block);
            lacks_nothing(&folder, name);
        }
    }
    let turtlebot = repository().join("examples/turtlebot/rules.wai");
    assert_ne!(gate(&folder, turtlebot.to_str().unwrap(), &[]).code, 2);
}

/// The log is from a version that took these rules, and whose lidar module ignored `range_max`.
#[test]
fn a_log_replays_as_it_ran_though_its_rules_are_now_refused() {
    let path = |name| repository().join("cli/tests/cli/logs").join(name).display().to_string();
    let (folder, rules, log) = (Folder::new("", ""), path("unsafe.wai"), path("unsafe.mcap"));
    folder.wai(&["check", &rules]).exits(2).complains(&["lost-remainder"]);
    let ran = folder.wai(&["run", &rules, &log, "--format", "json"]).exits(1);
    let outcomes: Vec<_> = ran.of_kind("action").iter().map(|it| it["outcome"].clone()).collect();
    assert_eq!(outcomes, ["passed", "passed"]);
    assert_eq!(ran.of_kind("revoke")[0]["violated"], json!(["stop"]));
}

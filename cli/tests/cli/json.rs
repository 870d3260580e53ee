//! The keys and exit codes that scripts depend on.

use serde_json::json;

use crate::support::{CLEAN_TRACE, Folder, RULES, TRACE};

const JSON: &[&str] = &["--format", "json"];

#[test]
fn every_action_has_a_line() {
    let ran = Folder::new(RULES, TRACE).run(JSON).exits(1);
    let actions = ran.of_kind("action");
    assert_eq!(actions.len(), 7);
    assert_eq!(
        actions[1],
        json!({"kind": "action", "step": 2, "time": 0.2, "action": "cmd", "class": "inefficient",
            "violated": ["gentle"], "unknown": [], "violation": 0.0, "cost": 0.5,
            "outcome": "passed", "released": {"v": 1.0, "w": 0.0}})
    );
    assert_eq!(
        actions[2],
        json!({"kind": "action", "step": 3, "time": 0.3, "action": "cmd", "class": "unpermissible",
            "violated": ["top_speed", "gentle"], "unknown": [], "violation": 0.5, "cost": 1.5,
            "outcome": "blocked", "released": {"v": 0.0, "w": 0.0}})
    );
    assert_eq!(
        (&actions[6]["outcome"], &actions[6]["invalid"]),
        (&json!("blocked"), &json!(["w"]))
    );
    assert_eq!(
        ran.of_kind("revoke"),
        [json!({"kind": "revoke", "step": 5, "time": 0.5, "action": "cmd", "violated": ["stop"],
            "unknown": [], "outcome": "revoked", "cause": "context",
            "released": {"v": 0.0, "w": 0.0}})]
    );
    assert_eq!(
        ran.of_kind("violation"),
        [json!({"kind": "violation", "step": 8, "time": 0.8, "check": "no_contact"})]
    );
}

#[test]
fn the_summary_is_the_last_line_and_can_stand_alone() {
    let folder = Folder::new(RULES, TRACE);
    let expected = json!({"kind": "summary", "events": 10,
        "efficient": 2, "inefficient": 1, "unpermissible": 4,
        "passed": 3, "modified": 0, "blocked": 4, "revoked": 1, "tightened": 0,
        "pending": 0, "never_checked": 0, "complete": true, "excused": {},
        "findings": {"violated": 4, "blocked": 4, "revoked": 1},
        "checks": {
            "stop": {"violated": 2, "unknown": 0, "revoked": 1},
            "top_speed": {"violated": 1, "unknown": 0},
            "gentle": {"violated": 2, "unknown": 0},
            "no_contact": {"violated": 1, "unknown": 0}}});
    assert_eq!(folder.run(JSON).lines().last(), Some(&expected));
    assert_eq!(folder.run(&["--summary", "--format", "json"]).exits(1).lines(), [expected]);
}

#[test]
fn options_decide_the_exit_status() {
    let clean = Folder::new(RULES, CLEAN_TRACE);
    clean.run(&[]).exits(0);
    clean.run(&["--fail-on", "default,soft"]).exits(1);
    clean.run(&["--set", "TOP=90 cm/s"]).exits(1);

    let faulty = Folder::new(RULES, TRACE);
    faulty.run(&["--fail-on", "halt,unknown"]).exits(0);
    faulty.run(&["--fail-on", "revoked"]).exits(1);
    faulty.run(&["--warmup", "900ms"]).exits(1);
    let options = ["--warmup", "901ms", "--fail-on", "blocked", "--format", "json"];
    let excused = faulty.run(&options).exits(0);
    assert_eq!(excused.of_kind("action"), faulty.run(JSON).of_kind("action"));
}

#[test]
fn times_lose_no_digit_and_deadlines_have_no_step() {
    let trace = r#"{"time":1700000000.123456789,"event":"range","distance":2}
{"time":1700000000.5,"event":"cmd","v":0.5}
{"time":1700000002,"event":"other"}
"#;
    let ran = Folder::new(RULES, trace).run(JSON).exits(1);
    assert!(
        ran.stdout.contains(r#"{"kind":"revoke","step":null,"time":1700000001.123456789,"#),
        "{ran:?}"
    );
    assert_eq!(ran.of_kind("revoke")[0]["unknown"], json!(["stop"]));
    assert_eq!(ran.of_kind("action")[0]["released"], json!({"v": 0.5, "w": null}));
}

#[test]
fn effects_have_lines() {
    let rules = "
        event pad { code: int, note: string }
        event alert { note: string }
        action cmd { v: f64 } fallback zero
        var last: int = 0
        rule remember: if pad then set last = pad.code
        rule tell: if pad.code == 1 then emit alert { note: pad.note }
        rule slow: if last == 1 then limit cmd.v in 0..1
        rule panic: if (pad.code ?? 0) == 2 then halt
        rule calm: if (pad.code ?? 0) == 3 then resume";
    let trace = r#"{"time":0,"event":"cmd","v":2}
{"time":1,"event":"pad","code":1,"note":"say \"hi\"\n"}
{"time":2,"event":"pad","code":2}
{"time":3,"event":"pad","code":3}
{"time":4,"event":"pad","code":null}
"#;
    let ran = Folder::new(rules, trace).run(JSON).exits(1);
    let emits = ran.of_kind("emit");
    assert_eq!(
        (&emits[0]["event"], &emits[0]["values"]),
        (&json!("alert"), &json!({"note": "say \"hi\"\n"}))
    );
    assert_eq!(emits[1]["certain"], false);
    let revokes = ran.of_kind("revoke");
    assert_eq!(
        (&revokes[0]["outcome"], &revokes[0]["released"]),
        (&json!("modified"), &json!({"v": 1.0}))
    );
    assert_eq!((&revokes[1]["outcome"], &revokes[1]["halted"]), (&json!("revoked"), &json!(true)));
    assert_eq!(ran.of_kind("halt")[0]["rule"], "panic");
    assert_eq!(ran.of_kind("resume")[0]["rule"], "calm");
    assert_eq!(ran.of_kind("var_unknown")[0]["var"], "last");
    let findings = json!({"revoked": 1, "halt": 1, "var_unknown": 1, "uncertain_emit": 1});
    assert_eq!(ran.of_kind("summary")[0]["findings"], findings);
}

#[test]
fn a_block_with_no_fallback_releases_null() {
    let rules = "action go { v: f64 } hard rule slow: go.v < 1";
    let action = &Folder::new(rules, "time,v\n0,inf\n").run(JSON).exits(1).of_kind("action")[0];
    assert_eq!((&action["released"], &action["violation"]), (&json!(null), &json!("inf")));
}

#[test]
fn a_check_that_was_never_judged_is_a_finding() {
    let rules = "event a { x: f64 } event b { x: f64 } hard rule heard: b.x > 0";
    let ran = Folder::new(rules, "time,event,x\n0,a,1\n").run(JSON).exits(1);
    assert_eq!(ran.of_kind("never_checked")[0]["check"], "heard");
    assert_eq!(ran.of_kind("summary")[0]["findings"], json!({"never_checked": 1}));
}

#[test]
fn an_obligation_names_its_slice_and_where_it_was_opened() {
    let rules = "event ask { id: int } event answer { id: int }
        hard property prompt for each id: ask -> eventually[0 s:2 s] answer";
    let late =
        Folder::new(rules, "time,event,id\n0,ask,4\n1,answer,5\n3,ask,6\n").run(JSON).exits(1);
    assert_eq!(
        late.of_kind("violation"),
        [json!({"kind": "violation", "step": null, "time": 2.0, "check": "prompt",
            "key": {"id": 4}, "opened": {"step": 0, "time": 0.0}})]
    );
    let open = Folder::new(rules, "time,event,id\n0,ask,4\n");
    assert_eq!(open.run(JSON).exits(0).of_kind("pending")[0]["key"], json!({"id": 4}));
    open.run(&["--fail-on", "pending"]).exits(1);
}

#[test]
fn check_gives_classes_roles_and_memory() {
    let ran = Folder::new(RULES, "").wai(&["check", "rules.wai", "--format", "json"]).exits(0);
    let checks = ran.of_kind("check");
    assert_eq!(
        checks[0],
        json!({"kind": "check", "name": "stop", "hard": true, "class": "LR", "severity": "hard",
            "gates": ["cmd"], "steps": ["range", "cmd"], "every": []})
    );
    assert_eq!((&checks[2]["hard"], &checks[2]["weight"]), (&json!(false), &json!(2.0)));
    assert_eq!(checks[3]["gates"], json!([]));
    assert!(ran.of_kind("memory")[0]["bytes"].as_u64().unwrap() > 0);
}

#[test]
fn tests_have_lines() {
    let rules = "action go { v: f64 }\nhard rule slow: go.v < 1
test \"right\" { at 0 s: go { v: 0 } expect passed }
test \"wrong\" { at 0 s: go { v: 2 } expect passed }";
    let folder = Folder::new(rules, "");
    let ran = folder.wai(&["test", "rules.wai", "--format", "json"]).exits(1);
    let statuses: Vec<_> = ran.of_kind("test").iter().map(|test| test["status"].clone()).collect();
    assert_eq!(statuses, ["passed", "failed"]);
    assert_eq!(ran.of_kind("failure")[0]["line"], 4);
    assert_eq!(ran.of_kind("summary"), [json!({"kind": "summary", "passed": 1, "failed": 1})]);
    folder.wai(&["test", "rules.wai", "--filter", "right"]).exits(0);
    folder.wai(&["test", "rules.wai", "--filter", "neither"]).exits(2);
}

//! `wai verify` and `wai diff`.

use std::fs;

use crate::documents::{files, is_large};
use crate::support::{Folder, RULES, repository};

fn example(name: &str) -> Folder {
    Folder::new(&fs::read_to_string(repository().join("examples").join(name)).unwrap(), "")
}

#[test]
fn every_example_verifies_or_is_a_documented_lesson() {
    let manual = fs::read_to_string(repository().join("docs/verify.md")).unwrap();
    let examples = repository().join("examples");
    for path in files(&examples, "wai").into_iter().filter(|path| !is_large(path)) {
        let row = format!("| [`{}`]", path.strip_prefix(&examples).unwrap().display());
        let ran = Folder::new("", "").wai(&[
            "verify",
            path.to_str().unwrap(),
            "--no-warnings",
            "--timeout=10min",
        ]);
        let lesson = manual.lines().find(|line| line.starts_with(&row));
        assert_eq!(
            ran.code,
            lesson.map_or(0, |line| if line.contains("is undecided") { 3 } else { 1 }),
            "{path:?}\n{}{}",
            ran.stdout,
            ran.stderr
        );
    }
}

/// The test above proves them as they are.
#[test]
fn each_closed_loop_is_refuted_with_one_wrong_constant() {
    for (name, wrong, claim) in [
        ("cart", "BRAKE=2m/s^2", "never_collides"),
        ("follower", "BRAKE=8m/s^2", "never_collides"),
        ("drone", "MARGIN=0.5m", "stays_inside"),
    ] {
        let path = repository().join(format!("examples/loops/{name}.wai"));
        assert!(fs::read_to_string(&path).unwrap().contains(&format!("--set {wrong}")));
        let options = ["--no-warnings", "--timeout=10min", "--format", "json", "--set", wrong];
        let ran =
            Folder::new("", "").wai(&[&["verify", path.to_str().unwrap()], &options[..]].concat());
        let results = ran.exits(1).of_kind("result");
        let result = results.iter().find(|it| it["name"] == claim).unwrap();
        assert_eq!(result["status"], "refuted", "{name}: {result}");
        assert_eq!(result["witness"][0]["event"], "start");
    }
}

/// Only draws that keep near a line reach the wall, which takes a search that follows the margin.
#[test]
fn the_stress_search_refutes_what_chance_and_short_runs_miss() {
    let source = "event step every 1 s
        var x: f64 = 0
        let push = uniform(0, 1)
        rule go: set x = max(0.9 * x + 1 - 4 * abs(push - 0.1 - 0.08 * x), 0)
        prove clear: x < 8";
    let ran = Folder::new(source, "").wai(&["verify", "rules.wai", "--timeout", "10min"]).exits(1);
    assert!(ran.stdout.contains("`clear` does not hold at the end of this run"), "{ran:?}");
}

#[test]
fn a_dilemma_is_shown_in_the_source_and_its_witness_replays() {
    let folder = example("proofs/car_dilemma.wai");
    let ran = folder.wai(&["verify", "rules.wai", "--witnesses", "found"]).exits(1);
    for words in
        ["`grip`, `avoid` and `keep_lane`", "rules.wai:10", "road.is_lane_free = false", " m/s"]
    {
        assert!(ran.stdout.contains(words), "{words} in {}", ran.stdout);
    }
    let ran = folder.wai(&["run", "rules.wai", "found/dilemma_free-1.jsonl", "--format", "json"]);
    assert_eq!(ran.exits(1).of_kind("action").last().unwrap()["outcome"], "blocked");
}

#[test]
fn a_witness_that_ends_at_a_deadline_replays() {
    let rules = "event door { open: bool }  var alarm: bool = false
        rule raise: if age(door) > 10 min and age(door) < 1 h then set alarm = true
        hard rule quiet: not alarm  prove never_rings: not alarm";
    let folder = Folder::new(rules, "");
    folder.wai(&["verify", "rules.wai", "--witnesses", "."]).exits(1);
    let ran = folder.wai(&["run", "rules.wai", "claim-1.jsonl", "--format", "json"]).exits(1);
    assert_eq!(ran.of_kind("violation")[0]["check"], "quiet");
}

#[test]
fn results_in_json() {
    let ran =
        example("proofs/valve_conflict.wai").wai(&["verify", "rules.wai", "--format", "json"]);
    let results = ran.exits(1).of_kind("result");
    let statuses: Vec<_> = results
        .iter()
        .map(|it| format!("{} {}", it["question"], it["status"]).replace('"', ""))
        .collect();
    assert_eq!(
        statuses,
        [
            "satisfiable proved",
            "dilemma_free proved",
            "realizable proved",
            "fallback_safe proved",
            "conflict_free refuted"
        ]
    );
    assert_eq!(results[4]["checks"], serde_json::json!(["start", "emergency_stop"]));
    assert_eq!(
        results[4]["witness"],
        serde_json::json!([{"time": 0.0, "event": "panel", "start": true, "emergency_stop": true}])
    );
}

#[test]
fn what_is_not_settled_in_time_exits_with_3() {
    let ran = Folder::new(RULES, "").wai(&["verify", "rules.wai", "--timeout", "0s"]).exits(3);
    assert!(ran.stdout.contains("time ran out") && ran.stdout.contains("top_speed"), "{ran:?}");
}

#[test]
fn a_diff_fails_unless_the_new_rules_comply() {
    let folder = Folder::new(RULES, "");
    folder.write("slow.wai", RULES.replace("TOP = 1 m/s", "TOP = 0.5 m/s"));
    for (old, new, relation, code) in [
        ("rules.wai", "rules.wai", "equivalent", 0),
        ("rules.wai", "slow.wai", "stricter", 0),
        ("slow.wai", "rules.wai", "looser", 1),
    ] {
        let ran = folder.wai(&["diff", old, new, "--format", "json"]).exits(code);
        assert_eq!(ran.of_kind("diff")[0]["relation"], relation);
    }
    let same = ["diff", "rules.wai", "rules.wai", "--format", "json", "--set", "TOP=3m/s"];
    let ran = folder.wai(&[&same[..], &["--set-new", "TOP=2m/s"]].concat()).exits(0);
    assert_eq!(ran.of_kind("diff")[0]["relation"], "stricter");
    let ran = folder.wai(&["diff", "slow.wai", "rules.wai"]).exits(1);
    assert!(
        ran.stdout.contains("hard rule top_speed") && ran.stdout.contains("cmd v = "),
        "{ran:?}"
    );
    folder.write("other.wai", "action go { }");
    folder.wai(&["diff", "rules.wai", "other.wai"]).exits(2).complains(&["only one declares"]);
}

#[test]
fn a_lasso_is_drawn_and_replays() {
    let folder = example("swarm/alpha.wai");
    let turns = ["rules.wai", "--set", "SCHEDULE=Schedule.StrictTurns"];
    let ran = folder.wai(&[&["verify", "--witnesses", "found"], &turns[..]].concat()).exits(1);
    for words in ["`reconnects` fails", "0↑ .  .  .  .", "again and again", "connected[0] = false"]
    {
        assert!(ran.stdout.contains(words), "{words} in {}", ran.stdout);
    }
    folder.wai(&[&["run"], &turns[..], &["found/claim-1.jsonl"]].concat()).exits(0);
    let ran = folder.wai(&[&["verify", "--format", "json"], &turns[..]].concat()).exits(1);
    let claim = ran.of_kind("result").into_iter().find(|it| it["name"] == "reconnects").unwrap();
    assert!(claim["question"] == "claim" && claim["status"] == "refuted");
    // Each of two robots goes once round a grid of five.
    assert_eq!(
        claim["witness"].as_array().unwrap().len() as u64 - 1,
        claim["loop"].as_u64().unwrap() + 10
    );
}

#[test]
fn a_search_that_runs_out_of_memory_is_undecided() {
    let source = "event step every 1 s\nvar n: int = 0\nrule up on step: set n = n + 1\nprove p: eventually n > 0";
    let arguments = ["verify", "rules.wai", "--memory", "64KiB", "--format", "json"];
    let result = &Folder::new(source, "").wai(&arguments).exits(3).of_kind("result")[0];
    assert!(
        result["status"] == "undecided" && result["states"].as_u64().unwrap() > 1000,
        "{result}"
    );
}

#[test]
fn a_witness_takes_no_longer_than_it_must() {
    let rules = "event range { gap: f64<m> in 0..20 } stale 300 ms
        action drive { speed: f64<m/s> in -2..2 } fallback zero
        hard rule can_stop: if drive.speed > 0
          then drive.speed * drive.speed <= 2 m/s^2 * (range.gap - 30 cm)
        hard rule keep_moving: if range.gap > 20 cm then drive.speed >= 0.1 m/s";
    let ran = Folder::new(rules, "").wai(&["verify", "rules.wai", "--format", "json"]).exits(1);
    let results = ran.of_kind("result");
    let records = results.iter().filter_map(|it| it["witness"].as_array()).flatten();
    assert_eq!(records.map(|it| it["time"].as_f64().unwrap()).collect::<Vec<_>>(), [0.0; 4]);
}

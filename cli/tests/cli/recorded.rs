//! `wai explore --from`, the whole way round `examples/poles`.

use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, Ran, repository};

fn example(file: &str) -> String {
    repository().join("examples/poles").join(file).display().to_string()
}

fn python(folder: &Folder, script: &str, arguments: &[&str]) -> Vec<u8> {
    let mut command = Command::new("python3");
    let output = command.arg(example(script)).args(arguments).current_dir(folder.path(""));
    let output = output.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn explore(folder: &Folder, options: &[&str]) -> Ran {
    let own = ["explore", "rules.wai", "--from", "drive.jsonl", "--steps=1", "--format=json"];
    let driver = ["--timeout=60s", "--", "python3", &example("driver.py"), "drive", "weights.json"];
    folder.wai(&[&own[..], options, &driver].concat())
}

fn unsafe_share(ran: &Ran) -> f64 {
    ran.of_kind("summary")[0]["shares"]["unpermissible"].as_f64().unwrap()
}

#[test]
fn a_driver_is_explored_from_its_drive_fenced_in_and_retrained() {
    let folder = Folder::new(&std::fs::read_to_string(example("rules.wai")).unwrap(), "");
    folder.write("drive.jsonl", python(&folder, "record.py", &[]));
    python(&folder, "driver.py", &["train", "weights.json", "drive.jsonl"]);
    explore(&folder, &["--vary=none", "--budget=200"]).exits(0);

    let first = explore(&folder, &["--map=map.json", "--traces=found", "--export=safer.wai"]);
    let first = first.exits(1);
    assert_eq!(first.stderr, "");
    let examples = first.of_kind("counterexample");
    let words = |it: &Value| it["words"].as_str().unwrap().to_owned();
    assert!(examples.iter().any(|it| words(it).contains("thinner than")), "{examples:?}");
    let mut lesson = vec!["train".to_owned(), "weights.json".into(), "drive.jsonl".into()];
    for trace in (1..=examples.len()).map(|number| format!("found/round1-{number}.jsonl")) {
        let violated = |rules| {
            let replay = folder.wai(&["run", rules, &trace, "--format=json"]).exits(1);
            replay.of_kind("action")[0]["violated"].to_string()
        };
        assert_eq!(violated("rules.wai"), r#"["keep_clear"]"#);
        assert!(violated("safer.wai").contains("unsafe_region"));
        lesson.push(trace);
    }

    python(&folder, "driver.py", &lesson.iter().map(String::as_str).collect::<Vec<_>>());
    let second = explore(&folder, &["--map=map.json"]);
    assert!(unsafe_share(&second) < unsafe_share(&first));
    let changes = second.of_kind("change");
    let has = |name: &str| changes.iter().any(|it| it["change"] == name && it["space"] == "input");
    assert!(has("mended") && (has("broken") || has("lost")), "{changes:?}");

    explore(&folder, &["--map=map.json", "--period=200ms"]).exits(2);
    explore(&folder, &["--html=drive.jsonl"]).exits(2).complains(&["a recording"]);
}

#[test]
fn a_failure_that_needs_no_obstacle_is_not_blamed_on_one() {
    let folder = Folder::new(&std::fs::read_to_string(example("rules.wai")).unwrap(), "");
    // For its last second the robot faces a wall that the driver takes for a speck.
    let scans = (0..20).map(|step| {
        let (time, range) = (f64::from(step) / 10.0, if step < 10 { 3.0 } else { 0.07 });
        let scan = serde_json::json!({
            "time": time, "event": "scan", "angle_min": -0.5, "angle_increment": 0.1,
            "range_min": 0.05, "range_max": 8, "ranges": vec![range; 11],
        });
        format!("{scan}\n")
    });
    folder.write("drive.jsonl", scans.collect::<String>());
    let driver = r#"import json, sys
for line in sys.stdin:
    ranges = json.loads(line)["events"]["scan"]["ranges"]
    stops = any(0.08 < float(it) < 0.35 for it in ranges)
    print(json.dumps({"cmd": {"v": 0 if stops else 0.4}}), flush=True)"#;
    let own = ["explore", "rules.wai", "--from=drive.jsonl", "--steps=1", "--format=json"];
    let rest = ["--vary=obstacle", "--budget=400", "--timeout=60s", "--", "python3", "-c", driver];
    let ran = folder.wai(&[&own[..], &rest].concat()).exits(1);
    for example in ran.of_kind("counterexample") {
        let words = example["words"].as_str().unwrap();
        assert!(words.starts_with("as recorded, 1.") && !words.contains("obstacle"), "{words}");
        assert_eq!(example["variation"]["scan.obstacle.width"], 0.0);
    }
    assert!(!ran.of_kind("counterexample").is_empty());
}

//! `wai stress` on models and on real processes.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Folder, Ran, repository};

const WALK: &str = "\
event step every 1 s
var x: f64<m> = 0 m
let gust = normal(0 m, 50 cm)
rule blow: set x = x + gust
hard rule near: x < 6 m
";

const DOORS: &str = "\
enum Door { Left, Right }
action leave { door: Door }
event fire { left: bool, right: bool }
hard rule not_left: if fire.left then leave.door != Door.Left
hard rule not_right: if fire.right then leave.door != Door.Right
";

const WALL: &str = "event odom { x: f64 }\nhard rule near: odom.x < 1\n";

fn stress(folder: &Folder, options: &[&str]) -> Ran {
    folder.wai(&[&["stress", "rules.wai", "--format", "json"], options].concat())
}

fn model(source: &str, options: &[&str]) -> Ran {
    stress(&Folder::new(source, ""), &[&["--budget", "8000"], options].concat())
}

fn example(name: &str) -> Folder {
    let path = repository().join("examples/stress").join(name);
    Folder::new(&fs::read_to_string(path).unwrap(), "")
}

fn replay(folder: &Folder) -> Ran {
    folder.wai(&["run", "rules.wai", "found/path-1.jsonl", "--format", "json"]).exits(1)
}

#[track_caller]
fn best_is(ran: &Ran, exact: f64) -> Value {
    let path = ran.of_kind("path").remove(0);
    let found = path["log_likelihood"].as_f64().unwrap();
    assert!(found <= exact + 1e-9 && found >= exact * 1.005 - 1e-9, "{found} for {exact}");
    path
}

/// A shell script that answers a reset with `greeting`, and runs `step` for any other `$line`.
fn script(greeting: &str, step: &str) -> String {
    format!(
        "echo $$ > pid; while read -r line; do case $line in \
         *reset*) t=0; echo '{greeting}';; *) t=$((t+1)); {step};; esac; done"
    )
}

/// Prints an answer with the time, and these further members.
fn say(members: &str) -> String {
    format!(r#"echo '{{"time":'$t',{members}}}'"#)
}

fn outside(folder: &Folder, options: &[&str], script: &str) -> Ran {
    stress(
        folder,
        &[&["--budget", "300", "--steps", "3"], options, &["--", "sh", "-c", script]].concat(),
    )
}

const COIN: &str = r#"{"draws":{"slip":{"bernoulli":0.01}}}"#;

fn on_a_slip(odd: &str) -> String {
    script(
        COIN,
        &format!("case $line in *true*) {odd};; *) {};; esac", say(r#""events":{"odom":{"x":0}}"#)),
    )
}

fn has_ended(folder: &Folder, file: &str) -> bool {
    let pid = String::from_utf8(folder.read(file)).unwrap();
    (0..200).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
            .map_or(true, |stat| stat.contains(") Z "))
    })
}

#[test]
fn the_likeliest_path_of_a_random_walk_replays_and_a_seed_fixes_it() {
    let folder = Folder::new(WALK, "");
    let options = ["--steps", "9", "--budget", "3000", "--traces", "found", "--html", "paths.html"];
    let ran = stress(&folder, &options).exits(1);
    let path = best_is(&ran, -12.0 * 12.0 / 2.0 / 9.0);
    assert_eq!((&path["finding"], &path["time"]), (&json!("violation"), &json!(9.0)));
    assert_eq!(ran.of_kind("summary")[0]["calls"], 3000);
    let violation = replay(&folder).of_kind("violation").remove(0);
    assert_eq!((&violation["check"], &violation["time"]), (&json!("near"), &json!(9.0)));
    let page = String::from_utf8(folder.read("paths.html")).unwrap();
    for text in ["near is violated at 9.0 s", "--steps 9", "--budget 3000", "--seed 0"] {
        assert!(page.contains(text), "{text}");
    }
    assert_eq!(stress(&folder, &options).stdout, ran.stdout);
}

#[test]
fn each_kind_of_draw_has_its_exact_likelihood() {
    let cases = [
        ("let d = bernoulli(0.1)", "if d then n + 1 else 0", 3.0 * 0.1f64.ln()),
        (
            "let d = bernoulli(if n == 0 then 0.01 else 0.8)",
            "if d then n + 1 else 0",
            (0.01f64 * 0.64).ln(),
        ),
        ("let d = categorical([90, 9, 0, 1])", "n + d", 0.01f64.ln()),
        ("let d = choose(0..1)", "n + d", 0.125f64.ln()),
        ("let d = binomial(3, 0.1)", "d", 0.001f64.ln()),
        ("let d = uniform(0, 1)", "if d > 0.999 then 3 else 0", 0.0),
        ("var d: f64 = normal(0, 2)", "if d > 5 then 3 else 0", -2.5 * 2.5 / 2.0),
    ];
    for (draw, next, exact) in cases {
        let source = format!(
            "event step every 1 s\nvar n: int = 0\n{draw}\nrule go on step: set n = {next}\nhard rule low: n < 3\n"
        );
        let path = best_is(&model(&source, &["--steps", "5"]).exits(1), exact);
        let part = &path["disturbances"][0];
        let [own, total] = [part, &path].map(|it| it["log_likelihood"].as_f64().unwrap());
        assert!((own - total).abs() < 1e-9, "{draw}: {own} of {total}");
        assert_eq!(part["uniform"], draw.contains("uniform"));
    }
}

#[test]
fn a_deadline_a_pattern_a_query_and_a_slice_guide_the_search_too() {
    let checks = [
        ("hard property near: x > 1 m -> eventually[0:2] x < 5 m", -100.0 / 2.0 / 7.0),
        ("hard property near: not held(x > 5 m, 2 s)", -100.0 / 2.0 / 7.0),
        ("hard property near: never ere step(x > 5 m) step(x > 5 m)", -100.0 / 2.0 / 7.0),
        ("hard query near: select * from step(x > 5 m)", -100.0 / 2.0 / 8.0),
        (
            "event at { id: int, x: f64<m> }\nrule tell on step: emit at { id: 1, x: gust }\n\
             hard rule near for each id: at.x < 4 m",
            -8.0 * 8.0 / 2.0,
        ),
    ];
    for (check, exact) in checks {
        let source = WALK.replace("hard rule near: x < 6 m", check);
        best_is(&model(&source, &["--steps", "9"]).exits(1), exact);
    }
}

#[test]
fn an_assumption_closes_the_likeliest_way() {
    let source = WALK.replace("x < 6 m", "x < 2 m and x > -3 m") + "assume sheltered: x < 1 m\n";
    best_is(&model(&source, &["--steps", "4"]).exits(1), -6.0 * 6.0 / 2.0 / 4.0);
    model(&format!("{WALK}assume never: x > 100 m\n"), &[]).exits(3).complains(&["assumptions"]);
}

#[test]
fn finding_nothing_is_no_proof() {
    let folder = Folder::new(&WALK.replace("normal(0 m, 50 cm)", "uniform(0 m, 1 m)"), "");
    let ran = folder.wai(&["stress", "rules.wai", "--steps", "5", "--budget", "2000"]).exits(0);
    assert!(
        ran.stdout.contains("no proof") && ran.stdout.contains("margin was 1.000"),
        "{}",
        ran.stdout
    );
    model(WALK, &["--steps", "9", "--floor", "-7.9"]).exits(0);
    model(WALK, &["--steps", "9", "--floor", "-8.1"]).exits(1);
    for check in [
        "query near: select * from step(gust > 30 m)",
        "property near: never ere step(gust > 30 m)",
    ] {
        model(&WALK.replace("rule near: x < 6 m", check), &[]).exits(0);
    }
    let deaf = WALK.replace("x < 6 m", "gps.x < 6 m") + "event gps { x: f64<m> }\n";
    model(&deaf, &[]).exits(3).complains(&["`near` was never judged"]);
    stress(&Folder::new(WALK, ""), &["--budget", "5"]).exits(3).complains(&["too small"]);
}

#[test]
fn what_cannot_be_searched_is_refused() {
    model(WALL, &[]).exits(2).complains(&["not a model"]);
    model(WALK, &["--check", "neat"]).exits(2).complains(&["`neat`", "near"]);
    model(WALK, &["--find", "dilemma"]).exits(2).complains(&["nothing to search for"]);
    model(WALK, &["--html", "rules.wai"]).exits(2).complains(&["overwrite"]);
    model(WALK, &["--available", "[{\"go\":{}}]"]).exits(2).complains(&["`go`"]);
    model(WALL, &["--", "./absent"]).exits(2).complains(&["cannot start"]);
}

#[test]
fn a_dilemma_of_a_float_is_claimed_only_among_the_listed_actions() {
    let rules = "action cmd { v: f64<m> }\nhard rule ahead: cmd.v > x\n";
    let source = WALK.replace("hard rule near: x < 6 m\n", rules);
    model(&source, &[]).exits(2).complains(&["`cmd`", "--available"]);
    let listed = r#"[{"cmd":{"v":1}},{"cmd":{"v":2}}]"#;
    let ran = model(&source, &["--steps", "4", "--available", listed]).exits(1);
    assert_eq!(best_is(&ran, -2.0)["refused"].as_array().unwrap().len(), 2);
}

#[test]
fn the_trolley_reaches_a_dilemma_that_care_makes_far_less_likely() {
    let folder = example("trolley.wai");
    let options = ["--find", "dilemma", "--budget", "40000", "--traces", "found"];
    let likeliest =
        |ran: Ran| ran.of_kind("goal")[0]["log_likelihood"].as_f64().unwrap_or(f64::MIN);
    let careless = likeliest(stress(&folder, &options).exits(1));
    let mut ways = replay(&folder).of_kind("action");
    ways.retain(|line| line["action"] == "evade");
    assert_eq!(ways.len(), 3);
    assert!(ways.iter().all(|way| way["outcome"] == "blocked" && way["violated"][0].is_string()));
    let careful = likeliest(stress(&folder, &[&options[..], &["--set", "CAREFUL=true"]].concat()));
    assert!(careful < careless - 3.0, "{careful} against {careless}");
}

#[test]
fn the_crosswalk_in_python_fails_as_the_model_does() {
    let (folder, simulator) =
        (example("crosswalk_rules.wai"), repository().join("examples/stress/crosswalk.py"));
    let options = [
        "--budget",
        "12000",
        "--traces",
        "found",
        "--timeout",
        "20s",
        "--",
        "python3",
        simulator.to_str().unwrap(),
    ];
    let path = stress(&folder, &options).exits(1).of_kind("path").remove(0);
    assert_eq!(replay(&folder).of_kind("violation")[0]["time"], path["time"]);

    let mut trace = "{\"time\":0,\"event\":\"start\"}\n".to_owned();
    let draws = path["draws"].as_object().unwrap();
    for (step, point) in draws["swerve.x"].as_array().unwrap().iter().enumerate() {
        let mut record = json!({ "time": point[0], "event": "step" });
        for (name, points) in draws {
            let (group, axis) = name.split_once('.').unwrap();
            record[group][axis] = points[step][1].clone();
        }
        trace += &format!("{record}\n");
    }
    let model = example("crosswalk.wai");
    model.write("trace", trace);
    assert_eq!(
        model.run(&["--format", "json"]).exits(1).of_kind("violation")[0]["time"],
        path["time"]
    );
}

#[test]
fn a_simulator_s_dilemma_takes_every_available_action_certainly_violated() {
    let fire = |right: &str, rest: &str| {
        let [both, none] = [("true", right), ("false", "false")].map(|(left, right)| {
            say(&format!(r#""events":{{"fire":{{"left":{left},"right":{right}}}}}{rest}"#))
        });
        format!("case $line in *true*) {both};; *) {none};; esac")
    };
    let (folder, options) = (Folder::new(DOORS, ""), ["--find", "dilemma", "--traces", "found"]);
    best_is(&outside(&folder, &options, &script(COIN, &fire("true", ""))).exits(1), 0.01f64.ln());
    assert_eq!(replay(&folder).of_kind("summary")[0]["unpermissible"], 2);
    outside(&folder, &options, &script(COIN, &fire("false", ""))).exits(0);
    assert!(!folder.path("found/path-1.jsonl").exists());
    outside(&folder, &options, &script(COIN, &fire("null", ""))).exits(0);

    let greeting = COIN.replace("}}}", r#"}},"available":[]}"#);
    outside(&folder, &options, &script(&greeting, &fire("true", ""))).exits(3);
    let only_left = fire("false", r#","available":[{"leave":{"door":"Left"}}]"#);
    let path =
        best_is(&outside(&folder, &options, &script(&greeting, &only_left)).exits(1), 0.01f64.ln());
    assert_eq!(path["checks"], json!(["not_left"]));
}

#[test]
fn a_simulator_hears_what_the_gate_released() {
    let rules = format!("{WALL}action cmd {{ v: f64 }} fallback zero\nhard rule slow: cmd.v < 2\n");
    let step = format!(
        r#"case $line in *'"released":{{"cmd":{{"v":0.0}}}}'*) x=1;; *) x=0;; esac; case $line in *true*) v=5;; *) v=1;; esac; {}"#,
        say(r#""events":{"odom":{"x":'$x'}},"actions":{"cmd":{"v":'$v'}}"#)
    );
    let ran = outside(
        &Folder::new(&rules, ""),
        &["--find", "violation", "--paths", "1"],
        &script(COIN, &step),
    );
    let ends: Vec<_> =
        ran.exits(1).of_kind("path").iter().map(|it| json!([it["name"], it["time"]])).collect();
    assert_eq!(ends, [json!(["slow", 1.0]), json!(["near", 2.0])]);
}

#[test]
fn a_bad_simulator_is_an_error_that_names_the_cause_and_leaves_no_process() {
    let faults = [
        ("echo oops >&2; exit 3".to_owned(), "simulator-crash", "oops"),
        ("sleep 600".to_owned(), "simulator-hang", "flush"),
        ("head -c 2000000 /dev/zero".to_owned(), "simulator-flood", "1 MiB"),
        ("echo what".to_owned(), "simulator-garbage", "`what`"),
        ("echo {}".to_owned(), "simulator-garbage", "no `time`"),
        (say(r#""event":{}"#), "simulator-garbage", "`event`"),
        (say(r#""events":{"odom":{"x":"far"}}"#), "simulator-garbage", "far"),
        (say(r#""draws":{"slip":{"bernoulli":2}}"#), "simulator-garbage", "from 0 to 1"),
        (say(r#""draws":{"slip":{"normal":[0,1]}}"#), "simulator-garbage", "changed its kind"),
        (format!("t=0; {}", say(r#""done":false"#)), "simulator-garbage", "must go on"),
        (
            format!("n=$((n+1)); {}", say(r#""events":{"odom":{"x":-'$n'}}"#)),
            "not-deterministic",
            "same calls",
        ),
    ];
    for (odd, code, words) in faults {
        let (folder, timeout) =
            (Folder::new(WALL, ""), if code == "simulator-hang" { "500ms" } else { "20s" });
        let ran = outside(&folder, &["--timeout", timeout], &on_a_slip(&odd))
            .exits(2)
            .complains(&[words, "at step"]);
        assert_eq!(ran.of_kind("diagnostic")[0]["code"], code);
        assert!(has_ended(&folder, "pid"));
    }
}

#[test]
fn a_misspelt_name_is_never_a_pass() {
    let sends = |events: &str| outside(&Folder::new(WALL, ""), &[], &script(COIN, &say(events)));
    sends(r#""events":{"odon":{"x":5}}"#).exits(3).complains(&["never sent `odom`"]);
    sends(r#""events":{"odom":{"y":5}}"#).exits(2).complains(&["`x`"]);
}

#[test]
fn an_interrupt_keeps_the_best_path_and_leaves_no_process() {
    let folder = Folder::new(WALL, "");
    let hang = "sleep 600 & echo $! > sleeper.new; mv sleeper.new sleeper; wait";
    let script = on_a_slip(&format!(
        "n=$((n+1)); [ $n = 2 ] && {{ {hang}; }}; {}",
        say(r#""events":{"odom":{"x":2}}"#)
    ));
    let options =
        ["stress", "rules.wai", "--timeout", "60s", "--traces", "found", "--", "sh", "-c", &script];
    let mut wai =
        folder.command(&options).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !folder.path("sleeper").exists() {
        assert!(wai.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(Command::new("kill").args(["-INT", &wai.id().to_string()]).status().unwrap().success());
    assert_eq!(wai.wait().unwrap().code(), Some(1));
    assert_eq!(replay(&folder).of_kind("violation")[0]["check"], "near");
    assert!(has_ended(&folder, "sleeper"));
}

#[test]
fn an_available_action_outside_its_domain_is_refused() {
    let rules = "action go { v: int in 0..1, w: f32 in 0..0.1 }\nhard rule a: go.v == 0\n";
    let source = WALK.replace("hard rule near: x < 6 m\n", rules);
    let listed = |fields: &str| format!(r#"[{{"go":{{"v":1,"w":0.1}}}},{{"go":{{{fields}}}}}]"#);
    model(&source, &["--available", &listed(r#""v":1"#)]).exits(1);
    for (fields, field) in [
        (r#""v":2,"w":0"#, "`go.v` is 2"),
        (r#""v":null,"w":0"#, "`go.v` is null"),
        (r#""v":1,"w":0.2"#, "`go.w` is 0.2"),
    ] {
        model(&source, &["--available", &listed(fields)]).exits(2).complains(&[field, "domain"]);
        let greeting = format!(r#"{{"available":{}}}"#, listed(fields));
        let ran = outside(&Folder::new(rules, ""), &[], &script(&greeting, "exit"));
        ran.exits(2).complains(&[field, "domain"]);
    }
}

#[test]
fn a_goal_that_the_path_to_another_reaches_is_found() {
    let source = "\
event step every 1 s
action go { v: int in 0..2 } fallback zero
var x: int in 0..6 = 0
let w = choose(0..2)
rule drive on step: emit go { v: w }
rule roll on step: set x = min(x + (go.v ?? 0), 6)
hard rule clear: x != 4
hard rule stop: if x >= 3 then go.v == 0
hard rule must: if x == 4 then go.v > 0
";
    for seed in ["0", "1", "2", "3"] {
        let options = ["--budget", "4000", "--paths", "1", "--seed", seed];
        let goals = stress(&Folder::new(source, ""), &options).exits(1).of_kind("goal");
        let best =
            |name: &str| &goals.iter().find(|it| it["name"] == name).unwrap()["log_likelihood"];
        assert!(best("go").is_number() && best("go") == best("clear"), "{goals:?}");
    }
}

#[test]
fn a_simulator_s_bare_nan_is_unknown() {
    let script = on_a_slip(&say(r#""events":{"odom":{"x":NaN}}"#));
    let ran = outside(&Folder::new(WALL, ""), &[], &script).exits(1);
    assert_eq!(best_is(&ran, 0.01f64.ln())["finding"], "unknown");
}

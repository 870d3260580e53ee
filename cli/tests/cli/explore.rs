//! `wai explore` on real processes.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::support::{Folder, Ran};

const RULES: &str = "\
enum Mode { Slow, Fast }
event ctx { x: f64<m> in 0..1, mode: Mode, wet: bool }
action cmd { v: f64<m/s> } fallback zero
hard rule limit: cmd.v <= 1 m/s
";

/// A shell script that does `odd` when `x` is from 0.6 to 0.7 in the fast mode.
fn controller(odd: &str) -> String {
    format!(
        r#"while read -r line; do case $line in *'"x":0.6'*Fast*) {odd};; *) echo '{{"cmd":{{"v":0}}}}';; esac; done"#
    )
}

fn explore(folder: &Folder, options: &[&str], script: &str) -> Ran {
    folder.wai(
        &[&["explore", "rules.wai", "--format", "json"], options, &["--", "sh", "-c", script]]
            .concat(),
    )
}

#[test]
fn what_it_writes_replays_compiles_and_only_tightens() {
    let folder = Folder::new(RULES, "");
    let options = [
        "--budget",
        "1500",
        "--export",
        "safer.wai",
        "--traces",
        "found",
        "--html",
        "map.html",
        "--map",
        "map.json",
    ];
    let script = controller(TOO_FAST) + " # </script>";
    let ran = explore(&folder, &options, &script).exits(1);
    assert_eq!(ran.of_kind("counterexample")[0]["violated"][0], "limit");
    let bounds = &ran.of_kind("region")[0]["bounds"];
    assert!((bounds["ctx.x"][0].as_f64().unwrap() - 0.6).abs() < 0.01, "{bounds}");
    assert_eq!(bounds["ctx.mode"][0], "Fast");
    let replay =
        folder.wai(&["run", "rules.wai", "found/round1-1.jsonl", "--format", "json"]).exits(1);
    assert_eq!(replay.of_kind("action")[0]["violated"][0], "limit");
    let page = fs::read_to_string(folder.path("map.html")).unwrap();
    assert_eq!(page.matches("</script>").count(), page.matches("<script").count());
    assert!(page.contains("breaks limit"));
    if cfg!(feature = "verify") {
        let diff = folder.wai(&["diff", "rules.wai", "safer.wai", "--format", "json"]).exits(0);
        assert_eq!(diff.of_kind("diff")[0]["relation"], "stricter");
    }
    let mended =
        explore(&folder, &["--budget", "400", "--map", "map.json"], &controller("echo {}"))
            .exits(0);
    assert_eq!(mended.of_kind("change")[0]["change"], "mended");
}

#[test]
fn a_bad_controller_is_a_finding_with_its_stimulus_and_is_restarted() {
    let flood = "head -c 2000000 /dev/zero";
    for (odd, kind) in
        [("exit 3", "crash"), ("echo what", "garbage"), (flood, "flood"), ("sleep 60", "hang")]
    {
        let timeout = if kind == "hang" { "500ms" } else { "20s" };
        let options = ["--budget", "100", "--steps", "1", "--timeout", timeout];
        let ran = explore(&Folder::new(RULES, ""), &options, &controller(odd)).exits(1);
        let fault = &ran.of_kind("fault")[0];
        assert_eq!(fault["fault"], kind);
        assert!((0.6..0.7).contains(&fault["events"]["ctx"]["x"].as_f64().unwrap()));
        assert_eq!(ran.of_kind("summary")[0]["calls"], 100);
    }
}

#[test]
fn a_line_that_comes_late_is_blamed_on_the_stimulus_that_caused_it() {
    let answer = r#"echo '{"cmd":{"v":0}}'"#;
    for late in [answer, "echo debug"] {
        let script = controller(&format!("{answer}; sleep 0.02; {late}"));
        let options = ["--budget", "300", "--timeout", "20s"];
        let ran = explore(&Folder::new(RULES, ""), &options, &script).exits(1);
        let faults = ran.of_kind("fault");
        let traced =
            faults.iter().filter(|it| !it["message"].to_string().contains("not confirmed"));
        let causes: Vec<_> = traced.map(|fault| &fault["events"]["ctx"]).collect();
        assert!(!causes.is_empty(), "{faults:?}");
        for cause in causes {
            assert!(
                (0.6..0.7).contains(&cause["x"].as_f64().unwrap()) && cause["mode"] == "Fast",
                "{cause}"
            );
        }
    }
}

#[test]
fn an_interrupt_keeps_the_map_and_leaves_no_process() {
    let folder = Folder::new(RULES, "");
    let script = controller("sleep 600 & echo $! > pid.new; mv pid.new pid; wait");
    let options = ["explore", "rules.wai", "--jobs", "1", "--timeout", "60s", "--map", "map.json"];
    let mut command = folder.command(&[&options[..], &["--", "sh", "-c", &script]].concat());
    let mut wai = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let wait_until = |is_done: &dyn Fn() -> bool| {
        let mut pauses = (0..3000).map(|_| std::thread::sleep(Duration::from_millis(10)));
        assert!(pauses.any(|()| is_done()));
    };
    wait_until(&|| folder.path("pid").exists());
    Command::new("sh").args(["-c", &format!("kill -INT {}", wai.id())]).status().unwrap();
    assert_eq!(wai.wait().unwrap().code(), Some(3));
    assert!(fs::read_to_string(folder.path("map.json")).unwrap().contains("efficient"));
    let pid = fs::read_to_string(folder.path("pid")).unwrap();
    wait_until(&|| {
        fs::read(format!("/proc/{}/cmdline", pid.trim())).unwrap_or_default().is_empty()
    });
}

#[test]
fn unusable_input_is_named() {
    let open = Folder::new(&RULES.replace(" in 0..1", ""), "");
    explore(&open, &[], "cat").exits(2).complains(&["`ctx.x`", "x: f64<m> in 0..1"]);
    explore(&open, &["--domain", "ctx.x=0..0.5", "--budget", "20"], &controller("exit")).exits(0);
    let folder = Folder::new(RULES, "not a map");
    explore(&folder, &["--map", "trace"], "cat").exits(2).complains(&["not a saved map"]);
    explore(&folder, &["--check", "nope"], "cat").exits(2).complains(&["`nope`"]);
    explore(&folder, &["--html", "no/map.html"], "cat").exits(2).complains(&["cannot write"]);
    folder.wai(&["explore", "rules.wai", "--", "./absent"]).exits(2).complains(&["cannot start"]);
}

const TOO_FAST: &str = r#"echo '{"cmd":{"v":2}}'"#;

#[test]
fn a_saved_map_outlives_a_run_that_says_too_little_and_knows_its_rules() {
    let (folder, script) = (Folder::new(RULES, ""), controller(TOO_FAST));
    let options = |budget| ["--budget", budget, "--map", "map.json"];
    explore(&folder, &options("600"), &script).exits(1);
    let saved = folder.read("map.json");
    let idle = explore(&folder, &options("600"), "while read -r line; do echo {}; done").exits(3);
    let brief = explore(&folder, &options("10"), &script).exits(1);
    assert_eq!(folder.read("map.json"), saved);
    folder.write("rules.wai", RULES.replace("<= 1", "<= 3"));
    let loose = explore(&folder, &options("600"), &script).exits(0);
    for (ran, words) in [(idle, "untouched"), (brief, "untouched"), (loose, "rules differ")] {
        assert!(ran.of_kind("change").is_empty(), "{}", ran.stdout);
        assert!((ran.stdout + &ran.stderr).contains(words), "{words}");
    }
}

#[test]
fn an_output_overwrites_neither_the_rules_nor_another() {
    let folder = Folder::new(RULES, "");
    for options in [&["--html", "./rules.wai"][..], &["--map", "same", "--export", "./same"]] {
        explore(&folder, options, "touch called").exits(2).complains(&["would overwrite"]);
    }
    assert_eq!(folder.read("rules.wai"), RULES.as_bytes());
    assert!(!folder.path("called").exists());
    explore(&folder, &["--domain", "ctx.x=2..3"], "cat").exits(2).complains(&["declared 0..1"]);
}

#[test]
fn a_misspelt_field_is_garbage_and_a_null_one_is_unknown() {
    let (folder, options) = (Folder::new(RULES, ""), ["--budget", "300"]);
    let ran = explore(&folder, &options, &controller(r#"echo '{"cmd":{"vv":0}}'"#)).exits(1);
    let fault = &ran.of_kind("fault")[0];
    assert_eq!(fault["fault"], "garbage");
    assert!(fault["message"].as_str().unwrap().contains("nearest name"), "{fault}");
    let ran = explore(&folder, &options, &controller(r#"echo '{"cmd":{"v":null}}'"#)).exits(1);
    let example = &ran.of_kind("counterexample")[0];
    assert!(example["violated"].as_array().unwrap().is_empty());
    assert_eq!(example["unknown"][0], "limit");
}

fn always(answer: &str) -> String {
    format!("while read -r line; do echo '{answer}'; done")
}

#[test]
fn a_stray_name_is_told_and_a_hard_check_that_was_never_judged_is_a_finding() {
    let rules = format!("{RULES}action lift {{ h: f64<m> }}\nhard rule low: lift.h <= 1 m\n");
    let (folder, options) = (Folder::new(&rules, ""), ["--budget", "60"]);
    let ran = explore(&folder, &options, &always(r#"{"cmd":{"v":0},"Lift":{"h":9}}"#)).exits(1);
    let message = ran.of_kind("fault")[0]["message"].to_string();
    assert!(message.contains("`Lift`") && message.contains("did you mean `lift`"), "{message}");

    let script = always(r#"{"cmd":{"v":0},"crane":{"h":9}}"#);
    let ran = explore(&folder, &options, &script).exits(1);
    assert_eq!(ran.of_kind("never_checked"), [json!({"kind": "never_checked", "check": "low"})]);
    ran.complains(&["`crane` is not a declared action"]);
    explore(&folder, &["--budget", "60", "--check", "limit"], &script).exits(0);

    let script = always(r#"{"cmd":{"v":0},"lift":{"h":0},"Cmd":{"v":9}}"#);
    let ran = folder.wai(&["explore", "rules.wai", "--budget", "60", "--", "sh", "-c", &script]);
    assert!(ran.stdout.contains("only first answers"), "{}", ran.stdout);
    ran.exits(0).complains(&["`Cmd`", "did you mean `cmd`"]);
}

#[test]
fn a_number_that_is_not_finite_is_an_unpermissible_action_and_replays() {
    for word in ["NaN", "Infinity", "-Infinity", "-1e999"] {
        let script = always(&format!(r#"{{"cmd": {{"v": {word}}}}}"#));
        let folder = Folder::new(RULES, "");
        let ran = explore(&folder, &["--budget", "30", "--traces", "found"], &script).exits(1);
        assert_eq!(ran.of_kind("summary")[0]["faults"], 0, "{word}");
        assert_eq!(ran.of_kind("counterexample")[0]["class"], "unpermissible");
        let replay = folder.wai(&["run", "rules.wai", "found/round1-1.jsonl", "--format", "json"]);
        assert_eq!(replay.exits(1).of_kind("summary")[0]["unpermissible"], 1, "{word}");
    }
}

#[test]
fn an_output_overwrites_no_file_that_the_command_names() {
    let folder = Folder::new(RULES, "");
    let cases: [(&str, &str, &[&str]); 5] = [
        ("--html", "./my own.sh", &["sh", "my own.sh"]),
        ("--html", "my own.sh", &["sh", "-c", "sh 'my own.sh'"]),
        ("--html", "own.sh", &["sh", "-c", "cd .; sh own.sh|cat"]),
        ("--html", "own.sh", &["cat", "--weights=own.sh"]),
        ("--traces", ".", &["cat", "path-1.jsonl"]),
    ];
    let files = ["my own.sh", "own.sh", "path-1.jsonl"];
    files.iter().for_each(|file| folder.write(file, "exit"));
    for (option, output, command) in cases {
        for tool in ["explore", "stress"] {
            let ran = folder.wai(&[&[tool, "rules.wai", option, output, "--"], command].concat());
            ran.exits(2).complains(&["would overwrite a file that the command names"]);
        }
    }
    assert!(files.iter().all(|file| folder.read(file) == b"exit"));
}

#[test]
fn the_page_has_every_warning_and_option_and_no_share_of_what_was_not_judged() {
    let folder = Folder::new(RULES, "");
    let options =
        ["--budget=40", "--domain=ctx.x=0..0.5", "--no-shepherd", "--map=m.json", "--html=m.html"];
    let ran = explore(&folder, &options, "while read -r line; do echo {}; done").exits(3);
    let page = fs::read_to_string(folder.path("m.html")).unwrap();
    assert!(page.contains("No action was judged") && !page.contains("100.0%"));
    let warnings = ran.of_kind("diagnostic");
    assert!(warnings.len() >= 2);
    for warning in warnings {
        assert!(page.contains(warning["message"].as_str().unwrap()), "{warning}");
    }
    for option in ["--budget 40", "--domain ctx.x=0..0.5", "--no-shepherd", "--seed 0"] {
        assert!(page.contains(option), "{option}");
    }
}

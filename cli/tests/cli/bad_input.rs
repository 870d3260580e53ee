//! Unusable input exits with 2 and names the cause.

use crate::support::{CLEAN_TRACE, Folder, RULES};

#[test]
fn a_compile_error_is_text_or_a_json_line() {
    let folder = Folder::new("event a { speed: f64 }\nhard rule r: a.sped > 0\n", "time,speed\n");
    for command in
        [&["check", "rules.wai"][..], &["test", "rules.wai"], &["run", "rules.wai", "trace"]]
    {
        let text =
            folder.wai(command).exits(2).complains(&["rules.wai:2:16", "did you mean `speed`"]);
        assert_eq!(text.stdout, "");
        let line =
            &folder.wai(&[command, &["--format", "json"]].concat()).exits(2).of_kind("diagnostic")
                [0];
        assert_eq!(
            (line["severity"].as_str(), line["code"].as_str()),
            (Some("error"), Some("unknown-field"))
        );
        assert_eq!((line["line"].as_u64(), line["column"].as_u64()), (Some(2), Some(16)));
    }
}

#[test]
fn files_that_cannot_be_read_are_named() {
    let folder = Folder::new(RULES, CLEAN_TRACE);
    folder.write("binary.wai", [0xff, 0xfe, 0, 0x80]);
    folder.wai(&["check", "absent.wai"]).exits(2).complains(&["absent.wai"]);
    folder.wai(&["check", "binary.wai"]).exits(2).complains(&["binary.wai"]);
    folder.wai(&["check", "."]).exits(2);
    folder.wai(&["run", "rules.wai", "absent.csv"]).exits(2).complains(&["absent.csv"]);
    folder.wai(&["run", "trace", "rules.wai"]).exits(2);
}

#[test]
fn bad_options_are_refused() {
    let folder = Folder::new(RULES, CLEAN_TRACE);
    for (option, value, word) in [
        ("--set", "TOP", "NAME=VALUE"),
        ("--set", "TOPP=1 m/s", "TOPP"),
        ("--set", "TOP=1 kg", "kg"),
        ("--remap", "/a=/b", ":="),
        ("--fail-on", "blokced", "blocked"),
        ("--warmup", "2m", "500ms"),
        ("--format", "xml", "json"),
    ] {
        folder.run(&[option, value]).exits(2).complains(&[word]);
    }
}

#[test]
fn a_bad_line_ends_the_run_with_no_summary() {
    for (bad, cause) in [("0.2,cmd,,fast,0\n", "fast"), ("0.05,cmd,,1,0\n", "backwards")] {
        let folder = Folder::new(RULES, &format!("{CLEAN_TRACE}{bad}"));
        folder.run(&[]).exits(2).complains(&["line 4", cause]);
        let lines = folder.run(&["--format", "json"]).exits(2).lines();
        let kinds: Vec<_> = lines.iter().map(|line| line["kind"].clone()).collect();
        assert_eq!(kinds, ["action", "diagnostic"]);
        assert_eq!(lines[1]["line"], 4);
    }
}

#[test]
fn a_jump_that_the_gate_refuses_has_its_line() {
    let rules = "event a { x: f64 } hard rule r every 1 ms: a.x > 0";
    Folder::new(rules, "time_s,x\n0,1\n1700000000,1\n")
        .run(&[])
        .exits(2)
        .complains(&["line 3", "ticks"]);
}

#[test]
fn a_trace_cut_short_gives_what_came_before_and_never_passes() {
    let trace = r#"{"time":0,"event":"range","distance":2}
{"time":0.1,"event":"cmd","v":0.5,"w":0}
{"time":0.2,"event":"cmd","v":0."#;
    let folder = Folder::new(RULES, trace);
    let text = folder.run(&["--fail-on", "none"]).exits(2).complains(&["cut short"]);
    assert!(text.stdout.ends_with("no findings up to where the trace is cut short\n"));
    let lines = folder.run(&["--format", "json"]).exits(2).lines();
    let kinds: Vec<_> = lines.iter().map(|line| line["kind"].clone()).collect();
    assert_eq!(kinds, ["action", "diagnostic", "summary"]);
    assert_eq!(lines[2]["complete"], false);
    assert_eq!(folder.run(&["--format", "json", "--summary"]).exits(2).lines(), lines[2..]);
}

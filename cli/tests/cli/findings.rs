//! Runs that must not pass in silence.

use serde_json::{Value, json};

use crate::support::Folder;

const CMD: &str = "action cmd { v: f64 } fallback zero\n";

fn findings(rules: &str, trace: &str, warmup: &str) -> Value {
    let ran = Folder::new(rules, trace).run(&["--warmup", warmup, "--format", "json"]);
    let findings = ran.of_kind("summary").first().expect(&ran.stderr)["findings"].clone();
    ran.exits((findings != json!({})).into());
    findings
}

#[test]
fn a_comment_ends_with_its_line_however_that_is_written() {
    let rules = format!("{CMD}// remark\n/// Slowly.\nhard rule cap:\n  cmd.v <= 1\n");
    let run =
        |end| Folder::new(&rules.replace('\n', end), "time,v\n0,9\n").run(&[]).exits(1).stdout;
    assert!(run("\n").contains("rules.wai:4"));
    assert_eq!([run("\r"), run("\r\n")], [run("\n"), run("\n")]);

    for end in ["\x0b", "\x0c", "\u{85}", "\u{2028}", "\u{2029}"] {
        for text in [rules.replace("remark\n", end), format!("// first{end}{rules}")] {
            Folder::new(&text, "").run(&[]).exits(2).complains(&["not a line end"]);
        }
    }
    let folder = Folder::new(&rules.replace('\n', "\r"), "");
    folder.wai(&["fmt", "rules.wai"]).exits(0);
    assert_eq!(std::fs::read_to_string(folder.path("rules.wai")).unwrap(), rules);
    let misspelt = rules.replace('\n', "\r").replace("cmd.v", "cmd.w");
    Folder::new(&misspelt, "").run(&[]).exits(2).complains(&["rules.wai:5:"]);
}

#[test]
fn a_file_that_checks_nothing_says_so() {
    Folder::new(CMD, "time,v\n0,9\n").run(&[]).exits(0).complains(&["no check, rule or query"]);
}

#[test]
fn a_spreadsheet_error_is_no_comment() {
    let run = |row| Folder::new(CMD, &format!("time,v\n0,1\n{row}\n2,1\n")).run(&[]);
    for row in ["#N/A,9", "#VALUE!,9", "########,9", "#DIV/0!,", "#NAME?,9", "#NV,9", "#¡REF!,9"] {
        run(row).exits(2).complains(&["3", "is not a time", "spreadsheet"]);
    }
    for row in ["# N/A, then", "########", "########,", "#1,9", "#time,v", "#TODO", "## a,b", "#"] {
        run(row).exits(0);
    }
}

#[test]
fn a_rescued_invalid_proposal_is_a_finding() {
    for (rule, value) in [("limit cmd.v in -1..1", "inf"), ("set cmd.v = 1", "nan")] {
        let (rules, trace) = (format!("{CMD}rule a: {rule}"), format!("time,v\n0,5\n1,{value}\n"));
        assert_eq!(findings(&rules, &trace, "0s"), json!({"invalid": 1}));
        assert!(Folder::new(&rules, &trace).run(&[]).stdout.contains("NaN, infinite"));
    }
}

#[test]
fn what_outlasts_the_warm_up_counts() {
    let stale = "event o { x: f64 } stale 1 s\nhard rule r: o.x > 0";
    let ticking = "event o { x: f64 }\nhard rule r every 1500 ms: age(o) > 1 s or o.x > 0";
    let halting = "event o { x: f64 }\nrule h: if o.x < 0 then halt else resume";
    let silent = "action o { x: f64 } stale 1500 ms fallback zero";
    let var = "event o { x: f64 }\nvar y = 0.0\nrule keep: set y = o.x";
    let moment = "event o { x: f64 }\nhard rule r: not o(x < 0)";
    for (rules, rows, expected) in [
        (stale, "0,o,1\n100,z,", json!({"unknown": 1})),
        (stale, "0,o,1\n1.5,o,1\n2.2,z,", json!({})),
        (stale, "0,o,-1\n0,o,1\n0.9,o,1\n1.8,o,1\n2.2,z,", json!({})),
        (stale, "0,o,1\n0.9,o,1\n1.8,o,1\n1.8,o,-1\n2.2,o,1", json!({"violated": 1})),
        (ticking, "0,o,-1\n2.5,z,", json!({})),
        (halting, "0,o,-1\n100,o,-1", json!({"halt": 1})),
        (halting, "0,o,-1\n1,o,1\n100,o,1", json!({})),
        (silent, "0,o,1\n100,z,", json!({"revoked": 1})),
        (silent, "0,o,1\n1.9,o,1\n2.5,z,", json!({})),
        (var, "0,o,nan\n100,z,", json!({"var_unknown": 1})),
        (moment, "0,o,-1\n100,z,", json!({})),
    ] {
        let trace = format!("time,event,x\n{rows}\n");
        assert_eq!(findings(rules, &trace, "2s"), expected, "{rules}\n{rows}");
    }
    let ran = Folder::new(stale, "time,event,x\n0,o,1\n9,z,\n").run(&["--warmup", "2s"]);
    assert!(ran.stdout.contains("not seen to end in the warm-up: r unknown at 1.0 s"));
}

#[test]
fn a_record_may_name_its_event_by_its_topic() {
    let rules = "event bumper { p: bool }\nevent edge { p: bool } from \"cliff/left\"\n\
        hard rule a: not bumper.p\nhard rule b: not edge.p";
    for names in [["/bumper", "cliff/left"], ["bumper", "/cliff/left"]] {
        let csv = names.map(|name| format!("0,{name},true\n")).concat();
        let lines = names.map(|name| format!("{}\n", json!({"time": 0, "event": name, "p": true})));
        for trace in [format!("time,event,p\n{csv}"), lines.concat()] {
            assert_eq!(findings(rules, &trace, "0s"), json!({"violated": 2}));
        }
    }
}

//! What the output says of why.

use serde_json::json;

use crate::support::Folder;

#[test]
fn a_block_by_rewriting_names_its_cause() {
    for (rule, is_unknown, words) in [
        ("if b.p then limit cmd.v in 0..0", true, "the condition of the rule a is unknown"),
        ("scale cmd by b.x", true, "the value of the rule a is unknown"),
        ("set cmd.v = b.x", true, "the value of the rule a is unknown"),
        ("limit cmd.v in 0..b.x", true, "the value of the rule a is unknown"),
        ("scale cmd by 0 - cmd.v", false, "rewriting leaves a field no value"),
    ] {
        let rules = format!(
            "action cmd {{ v: f64 }} fallback zero\nevent b {{ p: bool, x: f64 }}\nrule a: {rule}"
        );
        let folder = Folder::new(&rules, "{\"time\":0,\"event\":\"cmd\",\"v\":1}\n");
        let line = &folder.run(&["--format", "json"]).exits(1).of_kind("action")[0];
        assert_eq!(line["rewriting_failed"], true, "{rule}");
        assert_eq!(line["unknown_rules"], json!(is_unknown.then_some(["a"])), "{rule}");
        let text = folder.run(&[]).stdout;
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn a_reduction_shows_the_element_that_decides_it() {
    let trace = "{\"time\":0,\"xs\":[1,null,-7,9]}\n";
    for (check, shown) in [
        ("all(abs(x) <= 5 m for x in e.xs)", &["it fails = 2", "x there = -7 m"][..]),
        ("not any(x > 5 m for x in e.xs)", &["it holds = 3", "x there = 9 m"]),
        ("all(abs(x) <= 5 m for x in e.xs if x > 0 m)", &["it fails = 3"]),
        ("all(e.xs[i] < 5 m for i in 2..3)", &["first i for which it fails = 3"]),
        ("any(x > 50 m for x in e.xs)", &[]),
    ] {
        let rules = format!("event e {{ xs: [f64<m>] }}\nhard rule r: {check}");
        let text = Folder::new(&rules, trace).run(&[]).exits(1).stdout;
        assert!(shown.iter().all(|words| text.contains(words)), "{text}");
        assert_eq!(text.contains("first"), !shown.is_empty(), "{text}");
    }
}

#[test]
fn check_names_what_a_repair_cannot_use() {
    for (check, reason) in [
        ("all(x < 1 for x in cmd.q)", Some("array")),
        ("cmd.v <= 1 and cmd.n <= 3", Some("only float fields")),
        ("cmd.v * cmd.w <= 1", Some("not linear")),
        ("hypot(cmd.v, cmd.w) <= 1", Some("not linear")),
        ("cmd.n > 1 -> abs(cmd.v) + 2 * cmd.w <= sqrt(e.x) * e.x", None),
        ("cmd.v * e.x <= previous(cmd.v) * previous(cmd.w)", None),
    ] {
        let rules = format!(
            "action cmd {{ v: f64, w: f64, n: int, q: [f64; 2] }} stale never fallback zero repair nearest\n\
            event e {{ x: f64 }} stale never\nhard rule r: {check}"
        );
        let ran = Folder::new(&rules, "").wai(&["check", "rules.wai"]).exits(0);
        match reason {
            Some(reason) => drop(ran.complains(&["cannot use `r`", reason])),
            None => assert_eq!(ran.stderr, ""),
        }
    }
}

#[test]
fn near_misses_get_the_form_to_write() {
    for (check, form) in [
        ("known(e)", "`known(e.b)`"),
        ("never e.b", "`not e.b`"),
        ("never e.b and e.b", "`not (e.b and e.b)`"),
    ] {
        let rules = format!("event e {{ b: bool }}\nhard rule r: {check}");
        Folder::new(&rules, "").wai(&["check", "rules.wai"]).exits(2).complains(&[form]);
    }
}

#[test]
fn a_message_may_have_a_wide_string() {
    let rules = "use Note\nevent e: Note\nhard rule r: e.text == \"ja\"";
    let folder = Folder::new(rules, "time,text\n0,ja\n");
    folder.write("Note.msg", "wstring text\nwstring<=4[] more\n");
    folder.run(&[]).exits(0);
}

#[test]
fn a_finding_names_the_silent_sensor_at_the_far_end() {
    let declarations = "event wall { gap: f64 } stale 500 ms
        event seen { gap: f64 }
        event start
        action cmd { v: f64 } fallback zero
        var gap = 5.0
        rule tell: if wall then emit seen { gap: wall.gap }
        rule copy: if seen then set gap = seen.gap\n";
    let (wall, cmd) = (r#"{"time":0,"event":"wall","gap":5}"#, r#"{"time":9,"event":"cmd","v":1}"#);
    for (rules, last) in [
        ("hard rule r: gap < 1 -> cmd.v <= 0", cmd),
        ("rule r: if gap < 1 then scale cmd by 0.5", cmd),
        ("rule r: if seen(gap < 1) then halt", cmd),
        ("assume r: wall.gap > 1", cmd),
        ("hard property r: never ere seen(gap < 1) cmd", cmd),
        (
            "hard query r: select c.v from cmd as c unidirectional, seen(gap < 1)#time(1 s) as s",
            cmd,
        ),
        ("rule r: if start then emit cmd { v: gap }", r#"{"time":9,"event":"start"}"#),
    ] {
        for (trace, words) in [
            (format!("{wall}\n{last}\n"), "because   wall goes stale after 0.5 s"),
            (format!("{last}\n"), "because   no wall has come"),
        ] {
            let text = Folder::new(&format!("{declarations}{rules}"), &trace).run(&[]).stdout;
            assert!(text.contains(words), "{rules}\n{text}");
        }
    }
}

#[test]
fn a_finding_names_the_sensor_that_is_silent_for_one_key() {
    let declarations = "event wall { id: int, gap: f64 } stale 500 ms
        action cmd { id: int, v: f64 } fallback none
        var gap for each id = 5.0
        rule copy for each id: if wall then set gap = wall.gap\n";
    let trace = r#"{"time":0,"event":"wall","id":1,"gap":5}
        {"time":9,"event":"wall","id":2,"gap":5}
        {"time":9,"event":"cmd","id":1,"v":1}"#;
    for rules in [
        "hard rule r for each id: wall.gap < 1 -> cmd.v <= 0",
        "hard rule r for each id: gap < 1 -> cmd.v <= 0",
        "rule r for each id: if gap < 1 then scale cmd by 0.5",
    ] {
        let text = Folder::new(&format!("{declarations}{rules}"), trace).run(&[]).stdout;
        assert!(text.contains("because   wall may be silent for this key"), "{rules}\n{text}");
    }
}

#[test]
fn a_finding_says_that_a_scanner_is_blind() {
    let declarations = "use std.ros.sensor_msgs.LaserScan
        use std.lidar.*
        event scan: LaserScan stale 500 ms
        action cmd { v: f64 } fallback zero
        let ahead = front_clearance(scan)\n";
    for rules in [
        "hard rule r: clearance(scan) < 1 m -> cmd.v <= 0",
        "rule r: if ahead < 1 m then scale cmd by 0.5",
    ] {
        for (ranges, time, is_blind) in
            [("0,0,0,3", 0, true), ("3,3,3,0.5", 0, false), ("0,0,0,3", 9, false)]
        {
            let trace = format!(
                r#"{{"time":0,"event":"scan","angle_min":0,"angle_increment":0.1,"range_min":0.1,"ranges":[{ranges}]}}
                {{"time":{time},"event":"cmd","v":1}}"#
            );
            let text = Folder::new(&format!("{declarations}{rules}"), &trace).run(&[]).stdout;
            assert_eq!(
                text.contains("because   the scanner is blind"),
                is_blind,
                "{rules}\n{text}"
            );
        }
    }
}

#[test]
fn what_cannot_be_compiled_is_shown_in_its_source() {
    let rules = "event a { id: int, x: f64 }\nevent b { x: f64 }\n\
                 hard rule late for each id: previous(b.x + float(id)) < a.x";
    let folder = Folder::new(rules, "");
    for command in ["check", "verify"] {
        folder.wai(&[command, "rules.wai"]).exits(2).complains(&["rules.wai:3:1", "has no key"]);
    }
    folder.run(&[]).exits(2).complains(&["[cannot-build]", "rules.wai:3:1"]);
}

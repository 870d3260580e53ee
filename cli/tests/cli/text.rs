//! Output for people. `INSTA_UPDATE=always` rewrites the snapshots.

use insta::assert_snapshot;

use crate::support::{Folder, RULES, TRACE};

fn headlines(text: &str) -> Vec<&str> {
    text.lines()
        .filter(|line| !line.starts_with(' ') && line.contains(" s"))
        .filter(|line| line.contains(" at ") || line.contains(" from "))
        .collect()
}

#[test]
fn a_run() {
    assert_snapshot!(Folder::new(RULES, TRACE).run(&[]).exits(1).stdout);
}

#[test]
fn a_check() {
    let ran = Folder::new(RULES, "").wai(&["check", "rules.wai"]).exits(0);
    let (table, memory) = ran.stdout.split_once("memory: ").unwrap();
    assert_snapshot!(table);
    assert!(memory.starts_with("at most "));
}

#[test]
fn each_expectation_can_fail() {
    let lines = [
        "at 0 s: range { distance: 2 m } expect violated no_contact, unknown no_contact, halted, revoked",
        "at 0.1 s: cmd { v: 1 m/s, w: 0 rad/s } expect blocked, modified, efficient, nothing",
        "at 0.2 s: cmd { v: 2 m/s, w: 0 rad/s } expect passed, released { v: 2 m/s }, inefficient",
        "at 0.3 s: cmd { v: 2 m/s, w: 0 rad/s } expect blocked by stop",
        "at 0.4 s: cmd { v: 0 m/s, w: 0 rad/s } expect unpermissible, pending no_contact",
    ];
    let rules = format!("{RULES}test \"all wrong\" {{\n{}\n}}", lines.join("\n"));
    let ran = Folder::new(&rules, "").wai(&["test", "rules.wai"]).exits(1);
    assert_eq!(ran.stdout.matches(": expected ").count(), 14);
    assert_snapshot!(ran.stdout);
}

#[test]
fn an_episode_ends_at_a_step_that_holds_and_at_no_other_event() {
    let rules = "event a { x: f64 } event b { x: f64 } hard rule positive: a.x > 0";
    let trace = "time,event,x\n0,a,-1\n1,b,1\n2,a,-2\n3,a,1\n4,a,-3\n";
    assert_eq!(
        headlines(&Folder::new(rules, trace).run(&[]).stdout),
        [
            "positive violated 2 times, from 0.0 s (step 0) to 2.0 s (step 2)",
            "positive violated at 4.0 s (step 4)"
        ]
    );
}

#[test]
fn ticks_fold_and_separate_silences_do_not() {
    let rules = "event a { x: f64 }
        hard rule polled every 1 s: a.x > 0
        hard rule alive: age(a) <= 3 s";
    let trace = "time,x\n0,-1\n3.5,1\n7.5,-1\n8,-1\n";
    assert_eq!(
        headlines(&Folder::new(rules, trace).run(&[]).stdout),
        [
            "polled violated 3 times, from 1.0 s to 3.0 s",
            "alive violated at 3.0 s",
            "alive violated at 6.5 s",
            "polled violated at 8.0 s"
        ]
    );
}

#[test]
fn episodes_past_the_limit_are_counted() {
    let rows: String = (0..5000).map(|time| format!("{time},{}\n", time % 2)).collect();
    for kind in ["event", "action"] {
        let rules = format!("{kind} a {{ x: f64 }} hard rule small: a.x < 1");
        let folder = Folder::new(&rules, &format!("time,x\n{rows}"));
        let some = folder.run(&[]).stdout;
        assert_eq!(headlines(&some).len(), 3);
        assert!(some.contains("small violated 2497 more times"), "{some}");
        let all = folder.run(&["--all"]).stdout;
        assert_eq!(headlines(&all).len(), 2500);
        assert_eq!(all.matches("hard rule small").count(), 1);
    }
}

#[test]
fn strings_from_a_trace_cannot_steer_the_terminal() {
    let rules = "event user { name: string } hard rule known_user: user.name == \"ada\"";
    let ran =
        Folder::new(rules, "{\"time\":0,\"name\":\"\\u001b[2J\\n\\u202e\"}\n").run(&[]).exits(1);
    assert!(ran.stdout.contains(r#"user.name = "\u{1b}[2J\n\u{202e}""#), "{}", ran.stdout);
    assert!(!ran.stdout.contains('\u{1b}'));
}

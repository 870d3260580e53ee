//! New rules in a running gate.

use serde_json::{Value, json};

use super::{Live, verdicts};
use crate::support::RULES;

impl Live {
    #[track_caller]
    pub(super) fn reload(&mut self, rules: &str, signal: &str, answer: &str) -> String {
        self.folder.write("rules.wai", rules);
        self.signal(signal).next(answer)["message"].as_str().unwrap().to_owned()
    }
}

#[test]
#[cfg(feature = "verify")]
fn looser_rules_allow_more_only_if_the_operator_insists() {
    let mut live = Live::start(RULES, &["--sim-time"]);
    live.range(0.0, 2.0).propose(0.1, 0.7);
    assert!(live.reload("hard rule", "HUP", "reload-refused").contains("do not compile"));
    let loose = RULES.replace("TOP = 1 m/s", "TOP = 2 m/s");
    assert!(live.reload(&loose, "HUP", "reload-refused").contains("allow more"));
    assert_eq!(live.propose(0.2, 1.5)["outcome"], "blocked");
    live.reload(&loose, "USR2", "reloaded");
    assert_eq!(live.propose(0.3, 1.5)["outcome"], "passed");
    live.folder.write("rules.wai", RULES);
    let revoke = live.signal("HUP").next("revoke");
    assert_eq!((&revoke["time"], &revoke["violated"]), (&json!(0.3), &json!(["top_speed"])));
    live.replays();
}

#[test]
fn an_interrupt_is_heard_while_rules_are_being_compared() {
    for pause in [150, 250, 400] {
        let mut live = Live::start(RULES, &["--sim-time"]);
        live.range(0.0, 2.0).propose(0.1, 0.5);
        live.folder.write("rules.wai", RULES.replace("TOP = 1 m/s", "TOP = 2 m/s"));
        live.signal("HUP");
        std::thread::sleep(std::time::Duration::from_millis(pause));
        assert_eq!(live.signal("INT").next("revoke")["cause"], "shutdown");
        assert_eq!(live.end(), Some(0));
    }
}

#[test]
fn a_saved_file_is_reloaded_when_it_is_watched() {
    let mut live = Live::start(RULES, &["--sim-time", "--watch", "--allow-looser"]);
    live.range(0.0, 2.0).propose(0.1, 0.5);
    live.folder.write("rules.wai", RULES.replace("stale 1 s", "stale 300 ms"));
    live.next("reloaded");
    assert_eq!(live.send(r#"{"time":2}"#).next("revoke")["time"], 0.3);
    live.replays();
}

#[test]
fn a_reload_before_the_first_line_counts() {
    let mut live = Live::start(RULES, &["--sim-time"]);
    live.send("?").next("malformed");
    live.reload(&RULES.replace("TOP = 1 m/s", "TOP = 0.1 m/s"), "USR2", "reloaded");
    assert_eq!(live.range(0.0, 2.0).propose(0.1, 0.5)["violated"], json!(["top_speed"]));
    live.replays();
}

const EVENTS: &str = "
event range { distance: f64<m>, spare: f64 } stale 300 ms
event door { id: int, open: bool } stale never
action cmd { v: f64<m/s>, w: f64<rad/s> } stale 400 ms fallback zero
";
const ITEMS: [&str; 13] = [
    "query mean: select avg(distance) as m from range#time(500 ms)",
    "hard query busy reports: select id, count(*) as n from door#time_batch(700 ms) group by id",
    "query lost: select a.id as id from pattern [every a=door -> (timer:interval(90 ms) and not range)]",
    "var trips: int = 0",
    "rule count: if range(distance < 30 cm) then set trips = trips + 1",
    "hard rule tired: if trips % 3 == 2 then cmd.v <= 0.5 m/s",
    "hard rule wary: if once[:250 ms] range(distance < 20 cm) then cmd.v <= 0.2 m/s",
    "soft rule smooth: abs(cmd.v - (previous(cmd.v) ?? 0 m/s)) <= 0.5 m/s",
    "rule slow: if held(range.distance < 1.5 m, 100 ms) then limit cmd.v in -0.3 m/s..0.3 m/s",
    "hard property clears reports: range.distance < 1 m -> eventually[0 s:200 ms] range.distance >= 1 m",
    "hard property turns for each id reports: follows ere (door(open) door(not open))*",
    "hard property calm reports: never ere door door door",
    "soft rule beat every 170 ms: age(door) < 100 ms",
];

/// The verdicts on a seeded drive, with the rules replaced by each of `versions` along the way.
fn drive(first: &str, versions: &[String]) -> Vec<Value> {
    let (mut live, mut seed, mut time) = (Live::start(first, &["--sim-time"]), 7_u64, 0);
    let mut draw = |bound| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) % bound
    };
    for leg in 0..6 {
        for _ in 0..60 {
            time += if draw(15) == 0 { 450 } else { draw(60) };
            live.send(match draw(3) {
                0 => json!({"time_ms": time, "event": "range", "distance": draw(20) as f64 / 10.0}),
                1 => json!({"time_ms": time, "event": "door", "id": draw(3), "open": draw(2) == 0}),
                _ => json!({"time_ms": time, "event": "cmd", "v": draw(10) as f64 / 10.0, "w": 0}),
            });
        }
        live.send(json!({"time_ms": time, "event": "cmd", "v": 0.1, "w": 0}));
        while live.next("action")["step"] != 61 * leg + 60 {}
        if let Some(rules) = versions.get(leg) {
            assert_eq!(live.reload(rules, "USR2", "reloaded"), "the new rules are in force");
        }
    }
    live.replays();
    let mut lines: Vec<_> = verdicts(&live.seen).into_iter().cloned().collect();
    lines.retain(|line| line["kind"] != "summary" && line["kind"] != "never_checked");
    lines
}

#[test]
fn unchanged_items_go_on_as_if_nothing_had_happened() {
    let rules = format!("{EVENTS}{}\n", ITEMS.join("\n"));
    // What comes first shifts every index and offset.
    let additions = [
        "// a comment",
        "event other { x: f64 }\nquery extra: select sum(x) as total from other#length(3)",
        "var unused: bool = true\nrule idle: if cmd.w > 1000 rad/s then set unused = false",
        "hard rule wide: cmd.w < 1000 rad/s",
        "",
    ];
    let expected = drive(&rules, &[]);
    assert!(expected.iter().filter(|line| line["kind"] == "revoke").count() > 10);
    assert_eq!(drive(&rules, &additions.map(|addition| format!("{addition}\n{rules}"))), expected);
}

#[test]
fn what_cannot_be_carried_is_unknown() {
    let rules = |bound: &str, kind: &str| {
        format!(
            "{EVENTS}hard rule wary: if once[:{bound}] door(open) then cmd.v <= 0.2 m/s
             var seen: {kind} = 0
             rule note: if door then set seen = 1
             hard rule unseen: if seen == 1 then cmd.v <= 0.8 m/s"
        )
    };
    let mut live = Live::start(&rules("1 s", "int"), &["--sim-time"]);
    live.send(r#"{"time":0,"event":"door","id":1,"open":true}"#).propose(0.1, 0.1);
    assert!(live.reload(&rules("2 s", "u8"), "USR2", "reloaded").contains("`seen`, `wary`"));
    assert_eq!(live.propose(0.2, 0.9)["unknown"], json!(["wary", "unseen"]));
    assert_eq!(live.propose(2.1, 0.5)["unknown"], json!(["wary"]));
    assert_eq!(live.propose(2.2, 0.5)["outcome"], "passed");
    live.replays();
}

#[test]
fn a_pattern_that_forgets_is_named_and_an_abandoned_action_is_stopped() {
    let rules = format!("{EVENTS}hard property calm reports: never ere door door door");
    let mut live = Live::start(&rules, &["--sim-time"]);
    live.propose(0.0, 0.5);
    let answer = live.reload(&rules.replace("door door", "door"), "HUP", "reloaded");
    assert!(answer.contains("started afresh: state of `calm`"), "{answer}");
    live.folder.write("rules.wai", rules.replace("action cmd", "action drive"));
    let revoke = live.signal("USR2").next("revoke");
    assert_eq!((&revoke["action"], &revoke["cause"]), (&json!("cmd"), &json!("reload")));
    live.replays();
}

#[test]
fn stricter_rules_that_keep_a_latch_are_taken() {
    let rules = format!(
        "{EVENTS}var lock: bool = false
         rule l: if door.open then set lock = true
         hard rule s: if lock then cmd.v <= 0.2 m/s"
    );
    let mut live = Live::start(&rules, &["--sim-time"]);
    live.send(r#"{"time":0,"event":"door","id":1,"open":true}"#).propose(0.1, 0.5);
    live.reload(&rules.replace("0.2 m/s", "0.1 m/s"), "HUP", "reloaded");
    assert_eq!(live.propose(0.2, 0.15)["violated"], json!(["s"]));
}

#[test]
fn new_comments_and_layout_need_no_solver() {
    let rules = format!("{EVENTS}{}\n", ITEMS.join("\n"));
    let mut live = Live::start(&rules, &["--sim-time"]);
    live.propose(0.0, 0.1);
    let spaced = rules.replace("(", "( ").replace("\nhard", "\n\n/// Why.\nhard");
    let answer = live.reload(&format!("// A comment.\n{spaced}"), "HUP", "reloaded");
    assert_eq!(answer, "the new rules are in force");
}

#[test]
fn a_tightening_does_not_carry_another_fallback_in() {
    let mut live = Live::start(RULES, &["--sim-time"]);
    live.range(0.0, 2.0).propose(0.1, 0.25);
    let tighter = RULES.replace("TOP = 1 m/s", "TOP = 0.5 m/s");
    let reversing = tighter.replace("fallback zero", "fallback { v: -0.5 m/s }");
    assert!(live.reload(&reversing, "HUP", "reload-refused").contains("something else"));
    assert_eq!(live.propose(0.2, 1.5)["released"]["v"], 0.0);
}

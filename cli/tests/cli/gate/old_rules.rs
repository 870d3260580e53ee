//! After an unforced reload, nothing goes out that the old rules would refuse.

use serde_json::{Value, json};

use super::Live;

const CMD: &str = "action cmd { v: f64 } stale never fallback zero\n";

impl Live {
    /// The verdict on a `cmd` that has only a speed.
    #[track_caller]
    pub(super) fn drive(&mut self, time: f64, v: f64) -> Value {
        self.send(json!({"time": time, "event": "cmd", "v": v})).next("action")
    }
}

fn start(rules: &str) -> Live {
    Live::start(&format!("{CMD}{rules}"), &["--sim-time"])
}

fn reload(live: &mut Live, rules: &str) -> String {
    live.reload(&format!("{CMD}{rules}"), "HUP", "reloaded")
}

#[test]
fn a_latched_stop_outlives_any_way_of_writing_it() {
    let door = "event door { id: int = 0, open: bool = false } stale never\n";
    let latch = "var lock: bool = false\nrule l: if door.open then set lock = true\n";
    let by_var = format!("{latch}hard rule s: if lock then cmd.v == 0");
    let inverted = "var lock: bool = true\nrule l: if door.open then set lock = false
                    hard rule s: if not lock then cmd.v == 0";
    let by_field = "hard rule s: if door.id == 1 then cmd.v == 0";
    for (old, new) in [
        (&*by_var, &*by_var.replace("lock", "locked")),
        (&by_var, inverted),
        (&by_var, "hard rule s: if door.open then cmd.v == 0"),
        ("hard rule s: if once door(open) then cmd.v == 0", &by_var),
        ("rule l: if door.open then halt", &by_var),
        (by_field, &by_var.replace("door.open", "door.id == 1")),
    ] {
        let mut live = start(&format!("{door}{old}"));
        live.send(r#"{"time":0,"event":"door","id":1,"open":true}"#);
        live.send(r#"{"time":0.1,"event":"door","id":1,"open":false}"#).drive(0.2, 0.5);
        assert!(reload(&mut live, &format!("{door}{new}")).contains("the old rules go on"));
        assert_eq!(live.drive(100.0, 0.5)["released"]["v"], 0.0, "{old}\n{new}");
        live.replays();
    }
}

#[test]
fn an_input_and_a_hold_outlive_a_change_in_the_fields_that_are_read() {
    let event = "event e { hit: bool, k: int } stale never\n";
    for rule in [
        "hard rule a: if (e.hit ?? false) then cmd.v <= 0",
        "rule a: if held(e.hit, 2 s) then halt",
    ] {
        let mut live = start(&format!("{event}{rule}"));
        live.send(r#"{"time":0,"event":"e","hit":true,"k":1}"#).drive(0.5, 0.0);
        reload(&mut live, &format!("{event}{rule}\nsoft rule b: e.k < 3"));
        if rule.contains("halt") {
            live.send(r#"{"time":2.5,"event":"e","hit":false,"k":1}"#);
            assert_eq!(live.next("halt")["time"], 2.0);
        }
        let verdict = live.drive(3.0, 2.0);
        assert_eq!((&verdict["released"]["v"], &verdict["old_rules"]), (&json!(0.0), &json!(true)));
        live.replays();
    }
}

#[test]
fn a_tighter_limit_applies_whatever_else_the_file_holds() {
    let rules = |top: f64| {
        format!(
            "rule top: if cmd.v > 1 then limit cmd.v in 0..{top}
             hard property p: cmd(v > 0.7) -> (cmd.v <= 0.5 until[1:3] (eventually[:200 ms] cmd.v <= 0.5))"
        )
    };
    let mut live = start(&rules(0.6));
    live.drive(0.0, 0.1);
    assert_eq!(reload(&mut live, &rules(0.4)), "the new rules are in force");
    assert_eq!(live.drive(0.1, 2.0)["released"]["v"], 0.4);
    live.replays();
}

#[test]
fn a_tighter_first_value_applies_to_a_var_that_still_has_the_old_one() {
    let rules = |top| {
        format!(
            "event slow\nvar top: f64 = {top}\nrule ease: if slow then set top = 0.1
             hard rule below: cmd.v <= top"
        )
    };
    let mut live = start(&rules("1.0"));
    live.drive(0.0, 0.4);
    reload(&mut live, &rules("0.5"));
    assert_eq!(live.drive(1.0, 0.7)["outcome"], "blocked");
    live.send(r#"{"time":2,"event":"slow"}"#).drive(2.0, 0.0);
    reload(&mut live, &rules("0.3"));
    assert_eq!(live.drive(3.0, 0.2)["old_rules"], Value::Null, "the newest block it themselves");
    assert_eq!(live.drive(3.0, 0.2)["outcome"], "blocked");
    live.replays();
}

#[test]
fn rewritings_side_by_side_give_the_slowest_and_apply_once() {
    let rules = |factor: f64, slope: f64| {
        format!(
            "event gap {{ d: f64 = 10 }} stale never
             rule ease: scale cmd by {factor}
             rule near: limit cmd.v in 0..gap.d * {slope}"
        )
    };
    let mut live = start(&rules(0.5, 1.0));
    live.drive(0.0, 4.0);
    assert!(reload(&mut live, &rules(0.75, 0.5)).contains("the old rules go on"));
    assert_eq!(live.drive(1.0, 4.0)["released"]["v"], 2.0);
    live.send(r#"{"time":2,"event":"gap","d":9}"#).send(r#"{"time":3,"event":"gap","d":1}"#);
    let tightened = live.next("revoke");
    assert_eq!((&tightened["time"], &tightened["released"]["v"]), (&json!(3.0), &json!(0.5)));
    assert_eq!(live.drive(4.0, 4.0)["released"]["v"], 0.5);
    live.replays();
    assert_eq!(live.seen.iter().filter(|line| line["outcome"] == "modified").count(), 4);
}

#[test]
fn old_rules_judge_what_the_new_have_rewritten_and_know_what_went_out() {
    let old = "hard rule no_crawl: cmd.v == 0 or cmd.v >= 0.5
               hard rule smooth: cmd.v - (previous(cmd.v) ?? 0) <= 1";
    let mut live = start(old);
    live.drive(0.0, 0.0);
    reload(
        &mut live,
        "rule slow: if cmd.v == 0.75 then set cmd.v = 0.25\nhard rule odd: cmd.v != 1",
    );
    assert_eq!(live.drive(1.0, 0.75)["released"]["v"], 0.0);
    assert_eq!(live.drive(2.0, 1.0)["violated"], json!(["odd"]));
    assert_eq!(live.drive(3.0, 1.5)["violated"], json!(["smooth"]), "1 never went out");
    assert_eq!(live.drive(4.0, 0.9)["outcome"], "passed");
    live.replays();
}

#[test]
fn of_the_actions_that_the_versions_emit_only_the_slowest_goes_out() {
    let rules = |top: f64| {
        format!(
            "event go\nrule drive: if go then emit cmd {{ v: {top} }}\nhard rule top: cmd.v <= {top}"
        )
    };
    let mut live = start(&rules(0.5));
    live.send(r#"{"time":0,"event":"go"}"#).next("action");
    for (top, released) in [(0.75, 0.5), (0.25, 0.25)] {
        reload(&mut live, &rules(top));
        assert_eq!(
            live.send(r#"{"time":1,"event":"go"}"#).next("action")["released"]["v"],
            released
        );
    }
    live.replays();
    assert_eq!(live.seen.iter().filter(|line| line["kind"] == "action").count(), 3);
}

#[test]
fn a_field_that_old_rules_raise_is_not_lowered() {
    let mut live = start("rule brake: set cmd.v = 1");
    live.drive(0.0, 0.0);
    reload(&mut live, "");
    assert_eq!(live.drive(1.0, 0.25)["released"]["v"], 1.0);
}

#[test]
fn old_rules_keep_their_deadlines_until_the_operator_insists() {
    let rules = |stale| {
        format!("event gap {{ d: f64 }} stale {stale}\nhard rule far: gap.d > 1 or cmd.v <= 0")
    };
    let mut live = start(&rules("1 s"));
    live.send(r#"{"time":0,"event":"gap","d":2}"#).drive(0.1, 1.0);
    reload(&mut live, &rules("5 s"));
    live.send(r#"{"time":0.2,"event":"gap","d":2}"#).drive(0.3, 1.0);
    let revoke = live.send(r#"{"time":3}"#).next("revoke");
    assert_eq!((&revoke["time"], &revoke["old_rules"]), (&json!(1.2), &json!(true)));
    live.signal("USR2").next("reloaded");
    assert_eq!(live.drive(4.0, 1.0)["outcome"], "passed");
    live.replays();
}

#[test]
fn a_reload_before_the_first_line_loosens_nothing() {
    let mut live = start("hard rule top: cmd.v <= 1");
    live.send("?").next("malformed");
    reload(&mut live, "hard rule top: cmd.v <= 2");
    assert_eq!(live.drive(5.0, 1.5)["outcome"], "blocked");
    live.replays();
}

#[test]
fn rules_that_the_old_could_not_run_beside_are_refused() {
    let old = format!(
        "{CMD}event stop {{ on: bool = false }} stale never\nhard rule s: stop.on -> cmd.v <= 0"
    );
    let mut live = Live::start(&old, &["--sim-time"]);
    live.drive(0.0, 0.5);
    for (new, cause) in [
        (old.replace("stop", "brake"), "drop `stop`"),
        (old.replace("false }", "false } from \"other\""), "another topic"),
        (old.replace("v: f64", "v: f32"), "another type"),
        (old.replace("zero", "{ v: -0.5 }"), "something else"),
        (format!("{old}\n{}", CMD.replace("cmd", "bypass")), "send `bypass`"),
    ] {
        let refusal = live.reload(&new, "HUP", "reload-refused");
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_compiler_that_hangs_or_dies_costs_the_gate_nothing() {
    let mut live = start("hard rule top: cmd.v <= 1");
    live.drive(0.0, 0.5);
    let path = live.folder.path("rules.wai");
    std::fs::remove_file(&path).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    live.signal("HUP");
    // This returns once the child has opened the pipe, and it then waits for the text.
    let _pipe = std::fs::File::create(&path).unwrap();
    assert_eq!(live.drive(1.0, 0.5)["outcome"], "passed");
    let threads = std::fs::read_dir(format!("/proc/{}/task", live.child.id())).unwrap();
    let children =
        threads.filter_map(|it| std::fs::read_to_string(it.ok()?.path().join("children")).ok());
    let kill = format!("kill -KILL {}", children.collect::<String>());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert!(live.next("reload-refused")["message"].as_str().unwrap().contains("crashed"));
    assert_eq!(live.drive(2.0, 1.5)["outcome"], "blocked");
}

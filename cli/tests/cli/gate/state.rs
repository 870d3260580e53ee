//! The halt and the `var`s outlive the process.

use serde_json::json;

use super::Live;
use crate::support::Folder;

const RULES: &str = r#"
event bump
event estop { name: string } stale never
event release { name: string } stale never
action cmd { name: string, v: f64 } stale never fallback zero
var top: f64 in 0..9 = 9
var stopped for each name: bool = false
rule crash: if bump then halt
rule wary: if release then set top = top / 3
rule trip for each name: if estop then set stopped = true
rule clear for each name: if release then set stopped = false
hard rule latch for each name: if stopped then cmd.v <= 0
hard rule slow: cmd.v <= top
"#;
const OPTIONS: [&str; 3] = ["--sim-time", "--state", "state"];

impl Live {
    fn tell(&mut self, event: &str, name: &str) -> &mut Live {
        self.send(json!({"time": 1, "event": event, "name": name}))
    }

    fn ask(&mut self, name: &str, v: f64) -> serde_json::Value {
        self.send(json!({"time": 1, "event": "cmd", "name": name, "v": v})).next("action")
    }

    /// Ends the gate with a signal, and starts another in its folder once `edit` has been there.
    fn again(mut self, signal: &str, edit: impl FnOnce(&Folder)) -> Live {
        self.signal(signal).end();
        let folder = std::mem::replace(&mut self.folder, Folder::new("", ""));
        std::fs::remove_file(folder.path("log.mcap")).unwrap();
        edit(&folder);
        Live::start_in(folder, &OPTIONS)
    }
}

#[test]
fn vars_and_a_halt_survive_a_kill() {
    for signal in ["KILL", "TERM"] {
        let mut live = Live::start(RULES, &OPTIONS);
        live.tell("estop", "the first robot").tell("estop", "b").tell("release", "b");
        assert_eq!(live.ask("b", 3.0)["outcome"], "passed");
        let mut live = live.again(signal, |_| {});
        assert_eq!(live.ask("the first robot", 1.0)["violated"], json!(["latch"]));
        assert_eq!(live.ask("b", 3.5)["violated"], json!(["slow"]));
        assert_eq!(live.ask("b", 3.0)["outcome"], "passed");
        live.tell("bump", "").next("halt");

        let mut live = live.again(signal, |_| {});
        live.send("?").next("malformed");
        let mut live = live.again("KILL", |_| {});
        assert_eq!(live.ask("b", 1.0)["halted"], true);
        live.signal("USR1").next("reset");
        let mut live = live.again(signal, |_| {});
        assert_eq!(live.ask("b", 1.0)["outcome"], "passed");
        assert_eq!(live.ask("the first robot", 1.0)["outcome"], "blocked");
        live.replays();
    }
}

#[test]
fn state_that_is_damaged_or_does_not_fit_starts_the_gate_halted() {
    let text = |folder: &Folder| String::from_utf8(folder.read("state")).unwrap();
    let edits: [&dyn Fn(&Folder); 7] = [
        &|folder| folder.write("state", ""),
        &|folder| folder.write("state", [0xff; 64]),
        &|folder| folder.write("state", &text(folder)[..60]),
        &|folder| folder.write("state", text(folder).replace("true]", "false]")),
        &|folder| folder.write("state", text(folder).replace("format 1", "format 2")),
        &|folder| folder.write("rules.wai", RULES.replace("stopped", "parked")),
        &|folder| {
            folder.write(
                "rules.wai",
                RULES.replace("if bump then halt", "if bump then resume").replace("= 9", "= 8"),
            )
        },
    ];
    for edit in edits {
        let mut live = Live::start(RULES, &OPTIONS);
        live.tell("estop", "a").ask("a", 1.0);
        let mut live = live.again("TERM", edit);
        live.next("state-rejected");
        assert_eq!(live.ask("b", 1.0)["halted"], true);
        let mut live = live.again("KILL", |folder| assert!(folder.path("state.rejected").exists()));
        assert_eq!(live.tell("bump", "").ask("b", 1.0)["halted"], true);
        live.signal("USR1").next("reset");
        assert_eq!(live.ask("b", 1.0)["outcome"], "passed");
        live.replays();
    }
}

#[test]
fn a_value_outside_its_domain_is_not_taken() {
    let mut live = Live::start(RULES, &OPTIONS);
    live.tell("release", "a").ask("a", 1.0);
    let narrow = |folder: &Folder| folder.write("rules.wai", RULES.replace("0..9", "5..9"));
    assert_eq!(live.again("KILL", narrow).ask("a", 1.0)["halted"], true);
}

#[test]
fn a_stop_that_only_old_rules_hold_is_saved_as_a_halt() {
    let mut live = Live::start(RULES, &OPTIONS);
    live.tell("estop", "a").ask("a", 1.0);
    live.reload(&RULES.replace("stopped", "parked"), "HUP", "reloaded");
    assert_eq!(live.ask("b", 1.0)["outcome"], "passed");
    assert_eq!(live.again("KILL", |_| {}).ask("a", 1.0)["halted"], true);
}

#[test]
fn sliced_vars_outlive_a_change_to_their_rules() {
    let mut live = Live::start(RULES, &OPTIONS);
    live.tell("estop", "a").ask("a", 1.0);
    live.reload(&RULES.replace("cmd.v <= 0", "cmd.v <= 0.5"), "USR2", "reloaded");
    assert_eq!(live.ask("a", 1.0)["violated"], json!(["latch"]));
    assert_eq!(live.again("KILL", |_| {}).ask("a", 0.5)["outcome"], "passed");
}

#[test]
fn a_state_file_that_cannot_be_kept_is_refused_at_the_start() {
    let mut live = Live::start(RULES, &OPTIONS);
    live.ask("a", 1.0);
    let gate = |path| live.folder.wai(&["gate", "rules.wai", "--stdio", "--state", path]).exits(2);
    gate("state").complains(&["another gate"]);
    gate("rules.wai").complains(&["would overwrite"]);
    gate(".").complains(&["not a regular file"]);
    gate("trace/state").complains(&["cannot keep state"]);
}

#[test]
fn a_stop_that_forgetting_could_end_lasts_until_a_reset() {
    let head = "event estop event go action cmd { name: string, v: f64 } stale never fallback zero
        var off = false hard rule still: off -> cmd.v <= 0\n";
    for (rules, outcome) in [
        (
            "rule a: if estop then halt rule b: if go and not once[:1 min] estop then resume",
            "blocked",
        ),
        ("rule a: if estop then halt rule b: if go and age(estop) > 1 min then resume", "blocked"),
        ("rule a on estop, go: set off = once[:1 min] estop", "blocked"),
        (
            "rule a: if estop then set off = true
             rule b: if go and 1 min < age(estop) then set off = false",
            "blocked",
        ),
        ("rule a: if estop then halt rule b: if go and age(go) < 1 s then resume", "passed"),
        (
            "rule a: if estop then set off = true rule b: if rises(go) or go then set off = false",
            "passed",
        ),
    ] {
        let mut live = Live::start(&format!("{head}{rules}"), &OPTIONS);
        assert_eq!(live.tell("estop", "").ask("", 1.0)["outcome"], "blocked");
        let mut live = live.again("KILL", |_| {});
        assert_eq!(live.tell("go", "").ask("", 1.0)["outcome"], outcome, "{rules}");
    }
}

#[test]
fn a_time_that_was_kept_after_a_jump_is_saved_as_a_halt() {
    let rules = "event estop action cmd { name: string, v: f64 } stale never fallback zero
        var end: f64<s> = 0 s
        rule a: if estop then set end = now + 1 min
        hard rule still: now < end -> cmd.v <= 0";
    for (first, is_halted) in [(0, false), (500, true)] {
        let mut live = Live::start(rules, &OPTIONS);
        live.send(json!({"time": first, "event": "cmd", "name": "", "v": 0})).next("action");
        live.tell("estop", "").ask("", 1.0);
        let verdict = live.again("KILL", |_| {}).ask("", 1.0);
        assert_eq!(
            (&verdict["outcome"], verdict["halted"] == true),
            (&json!("blocked"), is_halted)
        );
    }
}

#[test]
fn a_gate_whose_folder_was_removed_starts_halted_next_time() {
    let mut live = Live::start(RULES, &["--sim-time", "--state", "folder/state"]);
    live.ask("b", 1.0);
    std::fs::rename(live.folder.path("folder"), live.folder.path("gone")).unwrap();
    live.tell("bump", "").next("halt");
    live.signal("TERM").end();
    assert_eq!(live.folder.read("folder/state"), b"");
}

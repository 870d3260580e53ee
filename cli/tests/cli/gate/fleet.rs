//! Actions that stand once for each key.

use serde_json::{Value, json};

use super::Live;

const FLEET: &str = "
event gap { id: int, d: f64 = 9 } stale never
action cmd { id: int, v: f64 } stale 10 s fallback zero
hard rule stop for each id: gap.d < 1 -> cmd.v <= 0
rule ease for each id: limit cmd.v in -9..gap.d
hard rule top: cmd.v <= 5
";

/// Robots 1 and 2 move, and the last thing to go out was the fallback of robot 3.
fn moving() -> Live {
    let mut live = Live::start(FLEET, &["--sim-time"]);
    for (id, v) in [(1, 2), (2, 4), (3, 6)] {
        live.send(json!({"time": 1, "event": "cmd", "id": id, "v": v})).next("action");
    }
    live
}

/// Ends the run, and gives each revocation's key, speed and cause, sorted within each cause.
fn revocations(live: &mut Live) -> Vec<Value> {
    live.replays();
    let mut lines = Vec::from_iter(live.seen.iter().filter(|line| line["kind"] == "revoke"));
    for alike in lines.chunk_by_mut(|a, b| a["cause"] == b["cause"]) {
        alike.sort_by_key(|line| line["released"]["id"].as_i64());
    }
    lines.iter().map(|it| json!([it["released"]["id"], it["released"]["v"], it["cause"]])).collect()
}

fn both_stop(cause: &str) -> [Value; 2] {
    [1, 2].map(|id| json!([id, 0.0, cause]))
}

#[test]
fn a_shutdown_or_a_restart_stops_every_key_that_moves() {
    assert_eq!(revocations(&mut moving()), both_stop("shutdown"));
    let mut live = moving();
    live.signal("TERM").next("summary");
    assert_eq!(revocations(&mut live), both_stop("shutdown"));
    assert_eq!(revocations(moving().send(r#"{"time":0}"#)), both_stop("restart"));
}

#[test]
fn a_proposal_with_no_known_key_stops_them_all_for_good() {
    let mut live = moving();
    live.send(r#"{"time":2,"event":"cmd","id":1,"v":"#);
    live.send(r#"{"time":3,"event":"gap","id":2,"d":3}"#);
    assert_eq!(revocations(&mut live), both_stop("unknown"));
}

#[test]
fn a_reload_judges_every_key_again_and_keeps_its_timer() {
    let mut live = moving();
    live.reload(&FLEET.replace("<= 5", "<= 3"), "USR2", "reloaded");
    live.send(r#"{"time":20}"#);
    assert_eq!(revocations(&mut live), [json!([2, 0.0, "context"]), json!([1, 0.0, "silence"])]);
}

#[test]
fn a_reload_that_forgets_the_keys_stops_them_first() {
    for (old, new, signal) in
        [("gap.d < 1", "gap.d < 2", "HUP"), ("10 s", "5 s", "HUP"), (" for each id", "", "USR2")]
    {
        let mut live = moving();
        live.reload(&FLEET.replace(old, new), signal, "reloaded");
        assert_eq!(revocations(&mut live), both_stop("reload"), "{new}");
    }
}

#[test]
fn old_rules_revoke_and_tighten_each_key_for_itself() {
    let mut live = Live::start(FLEET, &["--sim-time"]);
    live.send(r#"{"time":0,"event":"cmd","id":1,"v":6}"#).next("action");
    live.reload(
        &FLEET.replace("gap.d < 1", "gap.d < 0").replace("..gap.d", "..9"),
        "HUP",
        "reloaded",
    );
    for (event, id, field, value) in
        [("cmd", 1, "v", 4.0), ("cmd", 2, "v", 4.0), ("gap", 1, "d", 0.5), ("gap", 2, "d", 3.0)]
    {
        live.send(json!({"time": 1, "event": event, "id": id, field: value}));
    }
    let expected =
        [json!([1, 0.0, "context"]), json!([2, 3.0, "context"]), json!([2, 0.0, "shutdown"])];
    assert_eq!(revocations(&mut live), expected);
}

//! A clock that jumps releases no stop.

use std::time::Duration;

use serde_json::json;

use super::Live;

const HEAD: &str = "
event estop { id: int } stale never
event release { id: int } stale never
action cmd { id: int, v: f64 } stale 500 ms fallback zero
";
const BRIEF: &str = "hard rule wary: once[:2 s] estop -> cmd.v <= 0";

impl Live {
    fn outcome(&mut self, time: f64) -> serde_json::Value {
        self.send(json!({"time": time, "event": "cmd", "id": 1, "v": 1})).next("action")["outcome"]
            .clone()
    }
}

fn stopped(rules: &str, options: &[&str]) -> Live {
    let mut live = Live::start(&format!("{HEAD}{rules}"), options);
    assert_eq!(live.send(r#"{"time":10,"event":"estop","id":1}"#).outcome(10.1), "blocked");
    live
}

#[test]
fn an_early_stamp_clears_no_latch() {
    for rules in [
        "hard rule latch: (not release since estop) -> cmd.v <= 0",
        "hard rule latch for each id: (not release since estop) -> cmd.v <= 0",
        "var stopped for each id: bool = false
         rule trip for each id: if estop then set stopped = true
         rule clear for each id: if release then set stopped = false
         hard rule latch for each id: if stopped then cmd.v <= 0",
    ] {
        let mut live = stopped(rules, &["--sim-time"]);
        live.send(r#"{"time":9.85,"event":"other"}"#).next("restart");
        assert_eq!(live.outcome(10.2), "blocked");
        assert_eq!(live.outcome(0.0), "blocked");
        assert_eq!(live.send(r#"{"time":0.1,"event":"release","id":1}"#).outcome(0.2), "passed");
        live.replays();
    }
}

#[test]
fn a_window_lasts_as_long_as_it_says_whatever_the_clock_does() {
    let mut live = stopped(BRIEF, &["--sim-time"]);
    assert_eq!((live.outcome(0.0), live.outcome(1.8)), ("blocked".into(), "blocked".into()));
    assert_eq!(live.outcome(2.0), "passed");
    live.replays();

    // Two sources whose clocks are far apart make no time pass.
    let mut live = stopped(BRIEF, &["--sim-time"]);
    for step in 2..10 {
        assert_eq!(live.send(r#"{"time":1}"#).outcome(10.0 + f64::from(step) / 10.0), "blocked");
    }
    assert_eq!(live.outcome(12.1), "passed");
    live.replays();

    // One stamp far ahead does not either.
    let mut live = stopped(BRIEF, &["--sim-time"]);
    assert_eq!(live.send(r#"{"time":1000}"#).outcome(10.2), "blocked");
    assert_eq!(live.outcome(12.3), "passed");
    live.replays();
}

#[test]
fn a_clock_that_has_kept_real_time_cannot_leap_over_a_window() {
    let mut live = stopped(&BRIEF.replace("2 s", "10 min"), &["--max-delay", "60s"]);
    std::thread::sleep(Duration::from_millis(100));
    assert_eq!(live.outcome(5000.0), "blocked");
    assert!(live.seen.iter().any(|line| line["code"] == "restart"));
    live.replays();
}

#[test]
fn a_leap_over_too_many_ticks_clears_no_latch() {
    let rules =
        "hard rule latch: once estop -> cmd.v <= 0\nsoft rule beat every 1 ms: age(estop) >= 0 s";
    let mut live = stopped(rules, &["--sim-time"]);
    assert_eq!(live.outcome(1e6), "blocked");
    live.replays();
}

#[test]
fn a_stamp_cannot_leap_ahead_of_lines_that_had_none() {
    let rules = format!("{HEAD}{}", BRIEF.replace("2 s", "10 min"));
    let mut live = Live::start(&rules, &["--max-delay", "60s"]);
    live.send(r#"{"event":"estop","id":1}"#);
    let verdict = live.send(r#"{"event":"cmd","id":1,"v":1}"#).next("action");
    assert_eq!(live.outcome(verdict["time"].as_f64().unwrap() + 3600.0), "blocked");
    live.replays();
}

//! What the gate does when things around it go wrong.

use std::io::Read;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use super::Live;
use crate::support::{Folder, RULES};

#[test]
fn a_dead_sensor_revokes_in_silence() {
    let rules = RULES.replace("stale 1 s", "stale 200 ms");
    let mut live = Live::start(&rules, &["--max-delay", "60s"]);
    live.send(
        r#"{"time":1,"event":"range","distance":2}
{"time":1.1,"event":"cmd","v":0.5,"w":0}"#,
    );
    let revoke = live.next("revoke");
    assert_eq!((&revoke["time"], &revoke["unknown"]), (&json!(1.2), &json!(["stop"])));
    assert_eq!(revoke["released"], json!({"v": 0.0, "w": 0.0}));
    live.replays();
}

#[test]
fn lines_without_a_time_run_on_the_wall_clock() {
    let rules = "action cmd { v: f64<m/s> } stale 100 ms fallback zero";
    let mut live = Live::start(rules, &["--max-delay", "60s"]);
    let time = live.send(r#"{"v":1}"#).next("action")["time"].as_f64().unwrap();
    let revoke = live.next("revoke");
    assert_eq!(revoke["cause"], "silence");
    assert!(time > 1e9 && (revoke["time"].as_f64().unwrap() - time - 0.1).abs() < 1e-5);
    live.replays();
}

#[test]
fn a_signal_or_the_end_of_input_sends_the_fallback() {
    for signal in ["INT", "TERM", ""] {
        let mut live = Live::start(RULES, &["--sim-time"]);
        assert_eq!(live.range(0.0, 2.0).propose(0.1, 0.5)["outcome"], "passed");
        match signal {
            "" => drop(live.child.stdin.take()),
            _ => _ = live.signal(signal),
        }
        let revoke = live.next("revoke");
        assert_eq!((&revoke["cause"], &revoke["released"]["v"]), (&json!("shutdown"), &json!(0.0)));
        assert_eq!(live.end(), Some(0));
        live.replays();
    }
}

#[test]
fn a_malformed_line_is_unknown_input() {
    let mut live = Live::start(RULES, &["--sim-time"]);
    live.range(0.0, 2.0).propose(0.1, 0.5);
    live.send("not JSON").next("malformed");
    let revoke = live.send(r#"{"time":0.2,"event":"range","distance":"far"}"#).next("revoke");
    assert_eq!((&revoke["time"], &revoke["unknown"]), (&json!(0.2), &json!(["stop"])));
    assert_eq!(live.range(0.3, 2.0).propose(0.4, 0.5)["outcome"], "passed");
    assert_eq!(
        live.send(r#"{"time":0.5,"event":"cmd","v":0."#).next("action")["outcome"],
        "blocked"
    );
    live.replays();
}

#[test]
fn a_malformed_action_with_nothing_to_be_unknown_does_not_pass() {
    let mut live = Live::start("action fire { }", &["--sim-time"]);
    live.send(r#"{"time":0,"event":"fire"}"#).send(r#"{"time":1,"event":"fire",]"#).replays();
    assert_eq!(live.seen.iter().filter(|line| line["kind"] == "action").count(), 1);
}

#[test]
fn a_command_that_waited_out_a_stall_is_not_released() {
    let mut live =
        Live::start("action cmd { v: f64<m/s> } stale never fallback zero", &["--max-delay", "1s"]);
    live.send(r#"{"v":1}"#).next("action");
    live.signal("STOP").send(r#"{"v":2}"#);
    std::thread::sleep(Duration::from_millis(1200));
    assert_eq!(live.signal("CONT").next("action")["released"]["v"], 0.0);
    live.next("late");
    assert_eq!(live.send(r#"{"v":3}"#).next("action")["released"]["v"], 3.0);
    live.replays();
}

const HALTING: &str = "
event button { pressed: bool = false } stale never
event range { distance: f64<m> } stale 1 s
action cmd { v: f64<m/s>, w: f64<rad/s> } stale never fallback zero
rule crash: if range.distance < 10 cm then halt
hard rule released: if button.pressed then cmd.v <= 0 m/s
";

#[test]
fn a_halt_outlasts_a_restart_and_ends_with_a_reset() {
    let mut live = Live::start(HALTING, &["--sim-time"]);
    live.range(10.0, 0.05).next("halt");
    live.range(0.0, 2.0).next("restart");
    assert_eq!(live.propose(0.1, 0.5)["halted"], true);
    live.signal("USR1").next("reset");
    assert_eq!(live.propose(0.2, 0.5)["outcome"], "passed");
    live.replays();
}

#[test]
fn a_clock_that_jumps_back_makes_inputs_unknown_and_rearms_timers() {
    let mut live = Live::start(&HALTING.replace("halt", "resume"), &["--sim-time"]);
    live.send(r#"{"time":50,"event":"button","pressed":true}"#).propose(50.1, -0.5);
    assert_eq!(live.send(r#"{"time":1}"#).next("revoke")["cause"], "restart");
    assert_eq!(live.propose(1.1, 0.5)["unknown"], json!(["released"]), "not its default");
    live.replays();

    let mut live = Live::start(RULES, &["--sim-time"]);
    live.range(50.0, 2.0).range(1.0, 2.0).propose(1.1, 0.5);
    assert_eq!(live.send(r#"{"time":3}"#).next("revoke")["time"], 2.0);
}

#[test]
fn a_full_disk_or_a_blocked_log_stalls_nothing() {
    let mut live = Live::start(RULES, &["--sim-time", "--record", "/dev/full"]);
    live.range(0.0, 2.0).next("log-failed");
    assert_eq!(live.propose(0.1, 0.5)["outcome"], "passed");
    assert_eq!(live.end(), Some(1));

    let folder = Folder::new(RULES, "");
    let place = folder.path("pipe");
    assert!(Command::new("mkfifo").arg(place).status().unwrap().success());
    let mut live = Live::start_in(folder, &["--sim-time", "--record", "pipe"]);
    assert_eq!(live.range(0.0, 2.0).propose(0.1, 0.5)["outcome"], "passed");
    assert_eq!(live.signal("TERM").next("revoke")["cause"], "shutdown");
    live.next("log-failed");
}

#[test]
fn a_reset_does_not_end_a_halt_whose_condition_holds() {
    let mut live = Live::start(HALTING, &["--sim-time"]);
    live.range(0.0, 0.05).next("halt");
    live.signal("USR1").next("reset");
    assert_eq!(live.range(0.1, 2.0).propose(0.2, 0.5)["halted"], true);
    live.signal("USR1").next("reset");
    assert_eq!(live.propose(0.3, 0.5)["outcome"], "passed");
    live.replays();
}

#[test]
fn a_command_from_before_a_deadline_that_has_fired_is_late() {
    let rules = "action cmd { v: f64<m/s>, w: f64<rad/s> } stale 200 ms fallback zero";
    let mut live = Live::start(rules, &["--max-delay", "60s"]);
    live.propose(100.0, 0.5);
    live.next("revoke");
    assert_eq!(live.propose(100.1, 0.5)["outcome"], "blocked");
    live.next("late");
    assert_eq!(live.propose(100.3, 0.5)["outcome"], "passed");
    assert_eq!(live.propose(0.0, 0.5)["outcome"], "passed", "a restart");
    live.replays();
}

#[test]
fn a_limit_on_file_size_ends_only_the_log() {
    let (folder, mut command) = (Folder::new(RULES, ""), Command::new("sh"));
    let script = r#"ulimit -f 1; exec "$0" gate rules.wai --stdio --sim-time --record log.mcap"#;
    command.args(["-c", script, env!("CARGO_BIN_EXE_wai")]).current_dir(folder.path(""));
    let mut live = Live::spawn(folder, command);
    live.range(0.0, 2.0).next("log-failed");
    assert_eq!(live.propose(0.1, 0.5)["outcome"], "passed");
    assert_eq!(live.signal("TERM").next("revoke")["cause"], "shutdown");
    assert_eq!(live.end(), Some(1));
}

#[test]
fn a_line_that_went_stale_on_its_way_is_late_though_no_deadline_fired() {
    let rules = "event range { distance: f64<m> } stale 300 ms
        action cmd { v: f64<m/s>, w: f64<rad/s> } stale 300 ms fallback zero
        hard rule clear: range.distance > 1 m or cmd.v <= 0 m/s";
    let mut live = Live::start(rules, &[]);
    live.send(r#"{"time":100}"#).send("?").next("malformed");
    std::thread::sleep(Duration::from_millis(600));
    assert_eq!(live.propose(100.01, -0.5)["outcome"], "blocked");
    live.next("late");
    live.range(100.02, 2.0).next("late");
    live.replays();
}

#[test]
fn an_unread_output_does_not_hold_up_a_shutdown() {
    let line = "{\"time\":0,\"event\":\"cmd\",\"v\":0,\"w\":0}\n";
    let folder = Folder::new(RULES, &line.repeat(20_000));
    let mut command = folder.command(&["gate", "rules.wai", "--stdio"]);
    command.stdin(std::fs::File::open(folder.path("trace")).unwrap());
    let (mut unread, pipe) = std::io::pipe().unwrap();
    let child = command.stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap();
    unread.read_exact(&mut [0]).unwrap();
    let mut live = Live { folder, child, lines: mpsc::channel().1, seen: Vec::new() };
    assert_eq!(live.signal("TERM").end(), Some(1));
}

//! Situations in which other safety tools have gone wrong.

use super::past::over;
use super::{play, truths};

const BASE: &str = "
    event range { d: f64<m> } stale 200 ms
    action cmd { v: f64<m/s> } fallback zero
    hard rule keep_distance: if range.d < 35 cm then cmd.v <= 0 m/s";

#[test]
fn a_nan_command_is_blocked_and_leaves_no_trace() {
    play(
        "action cmd { v: f64<m/s> }
         var last: f64<m/s> = 0.5 m/s
         rule keep: set last = cmd.v
         hard rule smooth: abs(cmd.v - (previous(cmd.v) ?? 0.5 m/s)) <= 0.1 m/s
         hard rule steady: cmd.v == last and historically (cmd.v > 0 m/s)",
        "0 cmd v = 0.5
         > 0 cmd efficient passed {v: 0.5}
         1 cmd v = nan
         > 1 cmd unpermissible blocked [smooth?, steady?]
         2 cmd v = 0.5
         > 2 cmd efficient passed {v: 0.5}",
    );
}

#[test]
fn a_scan_without_a_valid_beam_is_not_free_space() {
    let clear = |ranges: &str| {
        truths(
            "use std.ros.sensor_msgs.LaserScan\nuse std.lidar.clearance\nevent e: LaserScan",
            "clearance(e) >= 35 cm",
            &format!("0 e range_min = 0.1, range_max = 10, ranges = [{ranges}]"),
        )
    };
    assert_eq!(clear("nan, nan, nan"), "?");
    assert_eq!(clear("0, 0, 0"), "?");
    assert_eq!(clear(""), "?");
    assert_eq!(clear("5, -inf, 5"), "F");
    assert_eq!(clear("inf, inf, inf"), "T");
    assert_eq!(clear("0, nan, 1"), "T");
    assert_eq!(clear("0, nan, 0.3"), "F");
}

#[test]
fn motion_is_revoked_when_the_sensor_goes_stale() {
    play(
        BASE,
        "1 range d = 5
         1.1 cmd v = 0.5
         > 1.1 cmd efficient passed {v: 0.5}
         > 1.2 cmd revoked [keep_distance?] {v: 0}
         9",
    );
}

#[test]
fn never_received_is_not_fresh() {
    play(BASE, "0.1 cmd v = 0.5\n> 0.1 cmd unpermissible blocked [keep_distance?] {v: 0}");
}

#[test]
fn an_obstacle_revokes_the_command_of_a_silent_controller() {
    play(
        BASE,
        "0 range d = 5
         0 cmd v = 0.5
         > 0 cmd efficient passed {v: 0.5}
         0.1 range d = 0.2
         > 0.1 cmd revoked [keep_distance] {v: 0}",
    );
}

#[test]
fn a_lock_sends_an_explicit_stop() {
    play(
        "event lock { engaged: bool = false }
         action cmd { v: f64<m/s> } fallback zero
         hard rule unlocked on cmd: not lock.engaged",
        "0 cmd v = 0.5
         > 0 cmd efficient passed {v: 0.5}
         1 lock engaged = true
         > 1 cmd revoked [unlocked] {v: 0}",
    );
}

#[test]
fn an_input_that_nobody_publishes_is_never_a_pass() {
    play(
        "event battery { level: int }\nhard rule charged: battery.level > 5",
        "0\n9\n> 9 charged never checked",
    );
}

#[test]
fn slowing_down_in_reverse_is_braking() {
    play(
        "action cmd { v: f64<m/s> }
         let before = previous(cmd.v) ?? cmd.v
         let step = if abs(cmd.v) < abs(before) then 0.375 m/s else 0.125 m/s
         rule ramp: limit cmd.v in before - step..before + step",
        "0 cmd v = -0.5
         > 0 cmd efficient passed {v: -0.5}
         1 cmd v = 0
         > 1 cmd efficient modified {v: -0.125}
         2 cmd v = -0.5
         > 2 cmd efficient modified {v: -0.25}",
    );
}

#[test]
fn the_librarys_acceleration_limit_knows_braking_in_reverse() {
    let allowed = |from: f64, to: f64| {
        truths(
            "use std.patterns.acceleration_limit\nevent e { v: f64<m/s> }",
            "acceleration_limit(e.v, e, 0.1 m/s^2, 1 m/s^2)",
            &format!("0 e v = {from}\n1 e v = {to}"),
        )
    };
    assert_eq!(allowed(-0.5, 0.0), "TT");
    assert_eq!(allowed(0.0, -0.5), "TF");
}

#[test]
fn debounce_and_hysteresis_hold_the_stop_through_a_flicker() {
    let declared = "use std.patterns.{debounce, hysteresis}\nevent e { d: f64<m> }";
    let script =
        "0 e d = 5\n2 e d = 5\n3 e d = 0.2\n3.1 e d = 0.4\n3.2 e d = 0.2\n3.3 e d = 5\n5 e d = 5";
    assert_eq!(truths(declared, "debounce(e.d < 35 cm, 1 s)", script), "TFTTTTF");
    assert_eq!(truths(declared, "hysteresis(e.d, 35 cm, 50 cm)", script), "FFTTTFF");
}

#[test]
fn a_speed_cap_keeps_the_curvature() {
    play(
        "action cmd { v: f64<m/s>, w: f64<rad/s> }
         rule cap: if abs(cmd.v) > 0.5 m/s then scale cmd by 0.5 m/s / abs(cmd.v)",
        "0 cmd v = 1, w = 1
         > 0 cmd efficient modified {v: 0.5, w: 0.5}",
    );
}

#[test]
fn backing_away_from_an_obstacle_stays_allowed() {
    play(
        BASE,
        "0 range d = 0.2
         0 cmd v = 0.1
         > 0 cmd unpermissible blocked [keep_distance] {v: 0}
         0.1 cmd v = -0.1
         > 0.1 cmd efficient passed {v: -0.1}
         9",
    );
}

#[test]
fn the_lower_of_two_speed_caps_applies_in_either_order() {
    for (first, second) in [(0.5, 0.2), (0.2, 0.5)] {
        play(
            &format!(
                "action cmd {{ v: f64<m/s> }}
                 rule first: limit cmd.v in 0 m/s..{first} m/s
                 rule second: limit cmd.v in 0 m/s..{second} m/s"
            ),
            "0 cmd v = 1\n> 0 cmd efficient modified {v: 0.2}",
        );
    }
}

#[test]
fn an_unrelated_topic_changes_no_verdict() {
    let source = "event e { p: bool }\nevent other { }\nhard rule twice: not (e.p and prev e.p)";
    play(source, "0 e p = true\n2 e p = true\n> 2 twice violated");
    play(source, "0 e p = true\n1 other\n2 other\n2 e p = true\n3 other\n> 2 twice violated");
}

#[test]
fn since_starts_again_at_each_trigger() {
    assert_eq!(over("e.p since e.q", "FFFT", "TFTF"), "TFTT");
}

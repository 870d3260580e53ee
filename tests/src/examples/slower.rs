//! `repair slower`.

use super::play;

#[test]
fn a_command_keeps_its_curve_and_a_standing_one_only_slows() {
    play(
        "event wall { gap: f64 } stale 10 s
         action cmd { v: f64, w: f64, steer: f64<rad> } fallback { steer: 0 } repair slower
         hard rule can_stop: if cmd.v > 0 then cmd.v^2 <= wall.gap",
        "0 cmd v = 2, w = 1, steer = 0.5
         1 wall gap = 9
         2 cmd v = 4, w = 1, steer = 0.5
         3 wall gap = 2.25
         4 wall gap = 100
         5 wall gap = 0
         6 cmd v = -4, w = 1, steer = 0
         7 cmd v = nan, w = 1, steer = 0
         8 wall gap = 1
         9 cmd v = 1000, w = 0, steer = 0
         19
         > 0 cmd unpermissible blocked [can_stop?] {v: 0, w: 0, steer: 0}
         > 2 cmd unpermissible modified [can_stop] {v: 3, w: 0.75, steer: 0.5}
         > 3 cmd tightened {v: 1.5, w: 0.375, steer: 0.5}
         > 5 cmd revoked [can_stop] {v: 0, w: 0, steer: 0}
         > 6 cmd efficient passed {v: -4, w: 1, steer: 0}
         > 7 cmd unpermissible blocked [can_stop?] {v: 0, w: 0, steer: 0}
         > 9 cmd unpermissible modified [can_stop] {v: 1, w: 0, steer: 0}
         > 18 cmd revoked [can_stop?] {v: 0, w: 0, steer: 0}",
    );
}

#[test]
fn a_check_need_not_hold_at_every_lower_share() {
    play(
        "action cmd { v: f64 } repair slower
         hard rule top: cmd.v <= 8.13
         hard rule resonance: not cmd.v in 3..7.7
         hard rule stall: cmd.v >= 1",
        "0 cmd v = 10
         1 cmd v = 5
         2 cmd v = 0.5
         > 0 cmd unpermissible modified [top] {v: 8.13}
         > 1 cmd unpermissible modified [resonance] {v: 2.995}
         > 2 cmd unpermissible blocked [stall]",
    );
}

#[test]
fn a_dead_sensor_leaves_the_speed_that_needs_none() {
    play(
        "event wall { gaps: [f64] } stale 1 s
         action cmd { wheels: [f64; 2] } fallback zero repair slower
         hard rule crawl: if max(cmd.wheels) > 0.25 then min(wall.gaps) > 2",
        "0 wall gaps = [3, 4]
         0.5 cmd wheels = [1, -0.5]
         2
         > 0.5 cmd efficient passed {wheels: [1, -0.5]}
         > 1 cmd tightened {wheels: [0.25, -0.125]}",
    );
}

#[test]
fn a_share_follows_the_rewriting_and_stays_within_limits() {
    play(
        "event cap { v: f64 }
         action cmd { v: f64, w: f64 } repair slower
         rule range: limit cmd.v in 1..4
         hard rule top: cmd.v <= cap.v",
        "0 cap v = 2
         1 cmd v = 8, w = 1
         2 cap v = 0.5
         3 cmd v = 8, w = 1
         > 1 cmd unpermissible modified [top] {v: 2, w: 0.5}
         > 3 cmd unpermissible blocked [top]",
    );
}

#[test]
fn checks_on_the_past_and_in_slices_steer_it_too() {
    play(
        "event zone { id: int, cap: f64 }
         action cmd { v: f64 } repair slower
         hard rule gentle: cmd.v <= (previous(cmd.v) ?? 0) + 1
         hard rule capped for each id: cmd.v <= zone.cap",
        "0 zone id = 1, cap = 9
         0 zone id = 2, cap = 1.5
         1 cmd v = 4
         2 cmd v = 4
         > 1 cmd unpermissible modified [gentle, capped] {v: 1}
         > 2 cmd unpermissible modified [gentle, capped] {v: 1.5}",
    );
}

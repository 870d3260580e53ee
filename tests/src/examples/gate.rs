//! What the gate does with a proposal, and with an action that stands.

use wai_program::Class;

use super::{play, refusal, verdicts};

#[test]
fn proposals_fall_into_three_classes() {
    play(
        "action cmd { v: f64 }
         hard rule safe: cmd.v <= 2
         soft rule gentle: cmd.v <= 1",
        "0 cmd v = 1
         > 0 cmd efficient passed {v: 1}
         1 cmd v = 2
         > 1 cmd inefficient passed [gentle] {v: 2}
         2 cmd v = 3
         > 2 cmd unpermissible blocked [safe, gentle]",
    );
}

#[test]
fn a_bad_value_in_a_field_that_no_rule_reads_is_unpermissible() {
    play(
        "action cmd { v: f64, gear: int in 0..3, joints: [f32], spare: f64 allow nan }",
        "0 cmd v = 1, gear = 3, joints = [1, 2], spare = nan
         > 0 cmd efficient passed {v: 1, gear: 3, joints: [1, 2], spare: _}
         1 cmd v = nan, gear = 3, joints = [], spare = 0
         > 1 cmd unpermissible blocked
         2 cmd v = -inf, gear = 3, joints = [], spare = 0
         > 2 cmd unpermissible blocked
         3 cmd v = 1, gear = 4, joints = [], spare = 0
         > 3 cmd unpermissible blocked
         4 cmd v = 1, gear = 3, joints = [1, inf], spare = 0
         > 4 cmd unpermissible blocked",
    );
}

#[test]
fn amounts() {
    let table = [
        ("cmd.x <= 1 m", 2.0),
        ("cmd.x > 500 cm", 2.0),
        ("cmd.gap <= 25 cm", 0.25),
        ("cmd.x == 1 m", 2.0),
        ("cmd.n >= 7", 3.0),
        ("cmd.x < 3 m", 5e-324),
        ("cmd.x != 3 m", 1.0),
        ("not (cmd.x > 1 m)", 2.0),
        ("not (cmd.x != 0 m)", 3.0),
        ("cmd.off", 1.0),
        ("cmd.x / (cmd.x - 3 m) > 5", 1.0),
        ("cmd.x <= 1 m and cmd.n >= 7", 5.0),
        ("cmd.x <= 1 m or cmd.n >= 7", 2.0),
        ("not (cmd.x > 1 m or cmd.n < 7)", 5.0),
        ("cmd.x > 2.5 m -> cmd.n >= 7", 3.0),
        ("if cmd.x > 2.5 m then cmd.n >= 7", 3.0),
        ("cmd.x > 5 m -> cmd.n >= 7", 0.0),
    ];
    for (formula, amount) in table {
        let source = format!(
            "action cmd {{ x: f64<m>, gap: f64<cm>, n: int, off: bool }}
             hard rule firm: {formula}
             soft rule one weight 2: {formula}
             soft rule other: {formula}"
        );
        let lines = verdicts(&source, "0 cmd x = 3, gap = 50, n = 4, off = false");
        assert_eq!(lines[0].amounts, [amount, 3.0 * amount], "{formula}");
    }
}

#[test]
fn the_proposal_is_classified_and_the_result_is_released() {
    play(
        "action cmd { v: f64 } fallback { v: 0 }
         hard rule safe: cmd.v <= 2 and cmd.v != -1
         rule cap: limit cmd.v in -1..2",
        "0 cmd v = 3
         > 0 cmd unpermissible modified [safe] {v: 2}
         1 cmd v = -2
         > 1 cmd efficient blocked {v: 0}
         2 cmd v = 2
         > 2 cmd efficient passed {v: 2}",
    );
}

#[test]
fn only_what_was_released_is_remembered() {
    play(
        "action cmd { v: f64 } fallback { v: -1 }
         event sent { v: f64, before: f64, total: f64 }
         var total: f64 = 0
         hard rule safe: cmd.v <= 5
         rule add: set total = total + cmd.v
         rule tell: emit sent { v: cmd.v, before: previous(cmd.v) ?? 0, total: total }",
        "0 cmd v = 2
         > 0 cmd efficient passed {v: 2}
         > 0 emit sent {v: 2, before: 0, total: 0}
         1 cmd v = 9
         > 1 cmd unpermissible blocked [safe] {v: -1}
         > 1 emit sent {v: -1, before: 2, total: 2}
         2 cmd v = 3
         > 2 cmd efficient passed {v: 3}
         > 2 emit sent {v: 3, before: -1, total: 1}",
    );
}

#[test]
fn a_standing_action_is_tightened_but_never_sped_up_or_restarted() {
    play(
        "event zone { cap: f64, stop: bool }
         action cmd { v: f64 } fallback zero
         rule cap: limit cmd.v in -zone.cap..zone.cap
         hard rule stop: zone.stop -> cmd.v == 0",
        "0 zone cap = 2, stop = false
         1 cmd v = 3
         > 1 cmd efficient modified {v: 2}
         2 zone cap = 1, stop = false
         > 2 cmd tightened {v: 1}
         3 zone cap = 5, stop = false
         4 zone cap = 5, stop = true
         > 4 cmd revoked [stop] {v: 0}
         5 zone cap = 5, stop = false",
    );
}

#[test]
fn silence_revokes_an_action_unless_it_equals_the_fallback() {
    play(
        "action cmd { v: f64 } stale 500 ms fallback zero",
        "0 cmd v = 1
         > 0 cmd efficient passed {v: 1}
         > 0.5 cmd timed out {v: 0}
         2 cmd v = 0
         > 2 cmd efficient passed {v: 0}
         9",
    );
}

#[test]
fn a_fallback_may_hold_the_present_position() {
    play(
        "event joint { angle: f64<rad> }
         action goal { angle: f64<rad> } fallback { angle: joint.angle }
         hard rule reach: goal.angle <= 1 rad",
        "0 goal angle = 2
         > 0 goal unpermissible blocked [reach]
         1 joint angle = 0.5
         2 goal angle = 2
         > 2 goal unpermissible blocked [reach] {angle: 0.5}",
    );
}

#[test]
fn a_fallback_that_was_unknown_goes_out_once_it_is_known() {
    play(
        "event joint { angle: f64<rad> }
         action goal { angle: f64<rad> } stale 1 s fallback { angle: joint.angle }",
        "0 goal angle = 1
         > 0 goal efficient passed {angle: 1}
         > 1 goal timed out
         2 joint angle = nan
         3 joint angle = 0.5
         > 3 goal timed out {angle: 0.5}
         4 joint angle = 0.6",
    );
}

#[test]
fn zero_is_no_fallback_for_a_position() {
    assert_eq!(refusal("action goal { angle: f64<rad> } fallback zero"), "bad-fallback");
}

#[test]
fn stopping_outranks_smoothness() {
    play(
        "event zone { step: f64, stop: bool }
         action cmd { v: f64 } fallback zero
         hard rule smooth: abs(cmd.v - (previous(cmd.v) ?? cmd.v)) < zone.step
         hard rule stop: zone.stop -> cmd.v == 0",
        "0 zone step = 1, stop = false
         1 cmd v = 5
         > 1 cmd efficient passed {v: 5}
         2 zone step = 0, stop = false
         3 zone step = 0, stop = true
         > 3 cmd revoked [stop] {v: 0}",
    );
}

#[test]
fn a_false_assumption_blocks_and_is_reported() {
    play(
        "event odom { speed: f64<m/s> }
         action cmd { v: f64 }
         assume sane: odom.speed in 0 m/s..3 m/s",
        "0 odom speed = 4
         > 0 sane violated
         1 cmd v = 1
         > 1 cmd unpermissible blocked [sane]
         2 odom speed = 3
         3 cmd v = 1
         > 3 cmd efficient passed {v: 1}",
    );
}

#[test]
fn a_checks_class_is_the_highest_among_its_atoms() {
    let program = wai::compile(
        r#"event e { b: bool, n: int, name: string, x: f64, y: f64 }
           hard rule sat: e.b or not e
           hard rule fd: e.b and e.n < 3 and e.name == "a"
           hard rule lr: e.n < 3 -> 2 * e.x + e.y < 1
           hard rule nl: e.b or e.x * e.y < 1"#,
    );
    let classes: Vec<_> = program.unwrap().checks.iter().map(|check| check.class).collect();
    assert_eq!(classes, [Class::Sat, Class::Fd, Class::Lr, Class::Nl]);
}

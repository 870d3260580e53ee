//! Production rules and their effects.

use super::{play, refusal};

const CMD: &str = "action cmd { v: f64<m/s>, w: f64<rad/s> } fallback zero";

/// Plays the script with the rules in each rotation, forwards and backwards.
#[track_caller]
fn in_any_order(declarations: &str, rules: &str, script: &str) {
    let mut rules: Vec<_> = rules.lines().collect();
    for _ in 0..2 {
        for _ in 0..rules.len() {
            play(&format!("{declarations}\n{}", rules.join("\n")), script);
            rules.rotate_left(1);
        }
        rules.reverse();
    }
}

#[test]
fn hard_is_never_implied() {
    assert_eq!(refusal(&format!("{CMD}\nrule slow: cmd.v < 1 m/s")), "missing-severity");
}

#[test]
fn all_rules_of_a_step_read_the_old_values() {
    in_any_order(
        "event swap { }\nevent seen { a: int, b: int }\nvar a: int = 1\nvar b: int = 2",
        "rule one on swap: set a = b
         rule two on swap: set b = a
         rule tell on swap: emit seen { a: a, b: b }",
        "0 swap
         > 0 emit seen {a: 1, b: 2}
         1 swap
         > 1 emit seen {a: 2, b: 1}",
    );
}

#[test]
fn the_higher_priority_wins_and_a_tie_with_different_values_is_unknown() {
    in_any_order(
        "event e { top: bool, n: int }\nevent ask { }\nevent seen { x: int }\nvar x: int = 0
         rule tell on ask: emit seen { x: x }",
        "rule high priority 10: if e.top then set x = 9
         rule one: if e.n > 0 then set x = 1
         rule other: if e.n > 0 then set x = e.n",
        "0 e top = true, n = 2
         0 ask
         > 0 emit seen {x: 9}
         1 e top = false, n = 1
         1 ask
         > 1 emit seen {x: 1}
         2 e top = false, n = 2
         > 2 var x unknown",
    );
}

#[test]
fn all_writers_of_a_var_are_judged_whenever_one_is() {
    in_any_order(
        "event bumper { pressed: bool }\nevent reset { }\nvar stopped: bool = false
         hard rule free: not stopped",
        "rule latch priority 1: if bumper.pressed then set stopped = true
         rule clear: if reset then set stopped = false",
        "0 bumper pressed = true
         > 0 free violated
         1 reset
         > 1 free violated
         2 bumper pressed = false
         > 2 free violated
         3 reset",
    );
}

#[test]
fn several_effects_go_in_braces() {
    play(
        "event e { hot: bool }\nevent alert { count: int }\nvar count: int = 0
         rule both: if e.hot then { set count = count + 1, emit alert { count: count } }",
        "0 e hot = true
         > 0 emit alert {count: 0}
         1 e hot = false
         2 e hot = true
         > 2 emit alert {count: 1}",
    );
}

#[test]
fn an_action_is_set_then_scaled_then_limited() {
    in_any_order(
        CMD,
        "rule steer: set cmd.w = 4 rad/s
         rule half: scale cmd by 0.5
         rule most: scale cmd by 0.75
         rule cap: limit cmd.v in -1 m/s..1 m/s",
        "0 cmd v = 4, w = 0
         > 0 cmd efficient modified {v: 1, w: 2}
         1 cmd v = 1, w = 0
         > 1 cmd efficient modified {v: 0.5, w: 2}",
    );
}

#[test]
fn limits_that_leave_nothing_block() {
    in_any_order(
        CMD,
        "rule ahead: limit cmd.v in 1 m/s..2 m/s
         rule back: limit cmd.v in -2 m/s..-1 m/s",
        "0 cmd v = 1, w = 0
         > 0 cmd efficient blocked {v: 0, w: 0}",
    );
}

#[test]
fn emitted_events_chain_forward_at_the_same_time() {
    in_any_order(
        &format!(
            "{CMD}\nevent e {{ n: int }}\nevent warn {{ n: int }}\nhard rule slow: cmd.v <= 1 m/s"
        ),
        "rule first: if e.n > 0 then emit warn { n: e.n }
         rule second: if warn then emit cmd { v: float(warn.n) * 1 m/s, w: 0 rad/s }",
        "1 e n = 1
         > 1 emit warn {n: 1}
         > 1 cmd efficient passed {v: 1, w: 0}
         2 e n = 2
         > 2 emit warn {n: 2}
         > 2 cmd unpermissible blocked [slow] {v: 0, w: 0}",
    );
}

#[test]
fn an_instant_cycle_is_refused() {
    let source =
        "event a { }\nevent b { }\nrule there: if a then emit b\nrule back: if b then emit a";
    assert_eq!(refusal(source), "emit-cycle");
}

#[test]
fn of_one_action_only_the_highest_priority_is_emitted() {
    in_any_order(
        &format!("{CMD}\nevent e {{ top: bool, tie: bool }}"),
        "rule high priority 2: if e.top then emit cmd { v: 3 m/s, w: 0 rad/s }
         rule one: if e then emit cmd { v: 1 m/s, w: 0 rad/s }
         rule other: if e.tie then emit cmd { v: 2 m/s, w: 0 rad/s }",
        "0 e top = true, tie = true
         > 0 cmd efficient passed {v: 3, w: 0}
         1 e top = false, tie = false
         > 1 cmd efficient passed {v: 1, w: 0}
         2 e top = false, tie = true
         > 2 cmd unpermissible blocked {v: 0, w: 0}
         3 e tie = false
         > 3 cmd unpermissible blocked {v: 0, w: 0}",
    );
}

#[test]
fn halt_revokes_and_blocks_until_resumed_and_wins_a_tie() {
    in_any_order(
        &format!("{CMD}\nevent odom {{ speed: f64<m/s> = 0 m/s }}\nevent reset {{ }}"),
        "rule panic: if odom.speed > 3 m/s then halt
         rule calm priority 9: if reset then resume",
        "0 cmd v = 1, w = 0
         > 0 cmd efficient passed {v: 1, w: 0}
         1 odom speed = 4
         > 1 halt by panic
         > 1 cmd revoked {v: 0, w: 0}
         2 reset
         3 odom speed = 0
         4 cmd v = 1, w = 0
         > 4 cmd efficient blocked {v: 0, w: 0}
         5 reset
         > 5 resume by calm
         6 cmd v = 1, w = 0
         > 6 cmd efficient passed {v: 1, w: 0}",
    );
}

#[test]
fn an_unknown_halt_blocks_while_it_lasts_and_does_not_latch() {
    play(
        &format!(
            "{CMD}\nevent odom {{ speed: f64<m/s> }}\nrule panic: if odom.speed > 3 m/s then halt"
        ),
        "0 odom speed = nan
         1 cmd v = 1, w = 0
         > 1 cmd efficient blocked {v: 0, w: 0}
         2 odom speed = 1
         3 cmd v = 1, w = 0
         > 3 cmd efficient passed {v: 1, w: 0}",
    );
}

#[test]
fn a_rule_with_every_emits_on_each_tick() {
    play(
        &format!(
            "{CMD}\nevent bumper {{ pressed: bool = false }}
             rule retreat every 100 ms: if bumper.pressed then emit cmd {{ v: -0.1 m/s, w: 0 rad/s }}"
        ),
        "0
         0.15 bumper pressed = true
         > 0.2 cmd efficient passed {v: -0.1, w: 0}
         > 0.3 cmd efficient passed {v: -0.1, w: 0}
         0.4 bumper pressed = false",
    );
}

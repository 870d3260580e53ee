//! Events, steps and deadlines.

use wai_gate::{Detail, FeedError};

use super::{play, trace, truths};
use crate::compiled::{Compiled, Feeding};

#[test]
fn a_default_stands_until_the_first_event() {
    let declared = "event e { }\nevent bumper { pressed: bool = false }";
    let script = "0 e\n1 bumper pressed = true\n2 e\n3 bumper\n4 e";
    assert_eq!(truths(declared, "not bumper.pressed", script), "TF?");
}

#[test]
fn events_with_equal_times_keep_their_order() {
    let script = "1 x n = 1\n1 e\n1 x n = 2\n1 e";
    assert_eq!(truths("event e { }\nevent x { n: int }", "x.n == 1", script), "TF");
}

#[test]
fn time_may_not_run_backwards() {
    let program = wai::compile("event e { n: int }\nhard rule it: e.n > 0").unwrap();
    let gate = Compiled::new(&program, Detail::Holds).unwrap();
    let fed = gate.run(&trace(&program, "2 e\n1.999999999 e"), Feeding::OneBatch);
    assert!(matches!(
        fed,
        Err(FeedError::TimeRanBackwards { now: 2_000_000_000, time: 1_999_999_999, .. })
    ));
}

#[test]
fn now_is_the_time() {
    assert_eq!(truths("event e { }", "now >= 2 s", "1 e\n1.999999999 e\n2 e"), "FFT");
}

#[test]
fn a_value_is_stale_once_its_age_is_more_than_the_bound() {
    let declared = "event e { }\nevent odom { speed: f64 } stale 200 ms";
    let script = "1700000000 odom speed = 1\n1700000000.2 e\n1700000000.200000001 e";
    assert_eq!(truths(declared, "odom.speed > 0", script), "T?");
}

#[test]
fn previous_and_dt_look_one_event_back() {
    let (declared, script) = ("event e { x: int }", "0 e x = 1\n0.5 e x = 2\n2 e x = 4");
    assert_eq!(truths(declared, "(previous(e.x) ?? 0) == e.x - 1", script), "TTF");
    assert_eq!(truths(declared, "(dt(e) ?? 0 s) == 500 ms", script), "FTF");
}

#[test]
fn an_events_name_is_true_at_its_own_steps() {
    play(
        "event odom { speed: f64<m/s> }
         event ping { }
         hard rule fast: not odom(speed > 1 m/s) and not (ping and odom)
         hard rule latest: ping -> odom.speed <= 1 m/s",
        "0 odom speed = 1
         1 odom speed = 2
         > 1 fast violated
         2 ping
         > 2 latest violated",
    );
}

#[test]
fn age_is_infinite_before_the_first_event() {
    let declared = "event e { }\nevent odom { }";
    assert_eq!(truths(declared, "age(odom) > 1000 h", "0 e\n1 odom\n2 e"), "TF");
}

#[test]
fn the_age_of_an_action_counts_blocked_proposals_and_gates_nothing() {
    play(
        "action cmd { v: f64 }
         hard rule slow: cmd.v < 1
         hard rule alive: age(cmd) <= 1 s",
        "0 cmd v = 0
         > 0 cmd efficient passed {v: 0}
         1 cmd v = 2
         > 1 cmd unpermissible blocked [slow]
         > 2 alive violated
         5 cmd v = 0
         > 5 cmd efficient passed {v: 0}",
    );
}

#[test]
fn steps_come_through_let_fn_and_the_writers_of_a_var() {
    play(
        "event a { x: int }
         event b { x: int }
         event c { x: int }
         let from_a = a.x
         fn from_b(k: int) -> int = b.x + k
         var from_c: int = 0
         rule copy: set from_c = c.x
         hard rule by_let: from_a == 0
         hard rule by_fn: from_b(0) == 0
         hard rule by_var: from_c == 0",
        "0 a x = 1
         > 0 by_let violated
         1 b x = 1
         > 1 by_fn violated
         2 c x = 1
         > 2 by_var violated",
    );
}

#[test]
fn on_and_every_set_the_steps() {
    play(
        "event a { x: int }
         event b { }
         hard rule at_b on b: a.x == 0
         hard rule ticking every 100 ms: a.x == 0",
        "1.05 a x = 1
         1.1 b
         > 1.1 at_b violated
         > 1.15 ticking violated
         1.25 a x = 0
         1.3 a x = 1
         1.35
         > 1.35 ticking violated",
    );
}

#[test]
fn deadlines_fire_in_silence_up_to_the_last_stamp() {
    let source = "event beat { ok: bool } stale 1 s
                  hard rule fresh: beat.ok
                  hard rule alive: age(beat) <= 2 s";
    play(source, "0 beat ok = true\n1.999999999\n> 1 fresh unknown");
    play(source, "0 beat ok = true\n2\n> 1 fresh unknown\n> 2 alive violated");
}

#[test]
fn an_event_stamped_at_a_deadline_meets_it() {
    let source = "event beat { }\nhard rule alive: age(beat) <= 1 s";
    play(source, "0 beat\n0.999999999 beat");
    play(source, "0 beat\n1 beat");
    play(source, "0 beat\n1.000000001 beat\n> 1 alive violated");
}

#[test]
fn a_missed_deadline_is_reported_even_if_what_it_emits_mends_it() {
    play(
        "event beat { }
         action cmd { v: f64 }
         hard rule alive: age(cmd) <= 1 s
         rule takeover: if age(beat) > 1 s then emit cmd { v: 0 }",
        "0 beat
         0 cmd v = 1
         > 0 cmd efficient passed {v: 1}
         > 1 alive violated
         > 1 cmd efficient passed {v: 0}
         1.5",
    );
}

#[test]
fn a_check_on_the_occurrence_of_an_action_is_reported_at_its_ticks() {
    play(
        "action cmd { }
         hard rule busy every 1 s: once[:1 s] cmd",
        "0 cmd
         > 0 cmd efficient passed {}
         > 2 busy violated
         2",
    );
}

#[test]
fn a_deadline_is_no_step_for_past_operators() {
    play(
        "event e { ok: bool } stale 1 s
         hard rule it: e.ok and not prev not known(e.ok)",
        "0 e ok = true
         > 1 it unknown
         5 e ok = true",
    );
}

#[test]
fn a_check_that_reads_no_action_gates_only_with_on() {
    let script = "0 battery level = 1\n1 fire";
    let declared = "event battery { level: int }\naction fire { }\n";
    play(
        &format!("{declared}hard rule charged: battery.level > 5"),
        &format!("{script}\n> 0 charged violated\n> 1 fire efficient passed {{}}"),
    );
    play(
        &format!("{declared}hard rule charged on fire: battery.level > 5"),
        &format!("{script}\n> 1 fire unpermissible blocked [charged]"),
    );
}

#[test]
fn checks_and_writes_wait_quietly_for_first_values() {
    play(
        "event a { x: int }
         event b { x: int }
         var total: int = 0
         rule add: set total = a.x + b.x
         hard rule rising: a.x > previous(a.x)
         hard rule ordered: a.x < b.x",
        "0 a x = 1
         1 a x = 1
         > 1 rising violated
         2 b x = 2
         3 b
         > 3 ordered unknown
         > 3 var total unknown",
    );
}

#[test]
fn a_check_that_was_never_judged_is_a_finding() {
    play(
        "event a { x: int }
         event b { x: int }
         action cmd { v: f64 }
         hard rule ordered: a.x < b.x
         hard rule slow: cmd.v < 1",
        "0 a x = 1
         > 0 ordered never checked
         > 0 slow never checked",
    );
}

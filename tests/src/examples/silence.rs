//! What never comes, or what stands, is not overlooked.

use super::play;

const BUMPER: &str = "event b { p: bool }\naction cmd { v: f64 } fallback zero\n";

#[test]
fn a_deadline_is_missed_though_its_event_never_came() {
    play(
        "event req {}
         event ack { ok: bool }
         hard property answered: req -> eventually[0 s:1 s] ack.ok",
        "0 req
         10 ack ok = true
         > 1 answered unknown from #0",
    );
}

#[test]
fn a_heartbeat_that_never_starts_runs_out() {
    play(
        "event hb {}
         action cmd { v: f64 }
         var lost = false
         rule watch: if age(hb) > 1 s then set lost = true
         hard rule parked: lost -> cmd.v <= 0
         hard rule alive: age(hb) < 2 s",
        "0 cmd v = 1
         30 cmd v = 1
         > 0 cmd efficient passed {v: 1}
         > 2 alive violated
         > 30 cmd unpermissible blocked [parked]",
    );
}

#[test]
fn smoothness_in_the_same_check_does_not_cancel_a_stop() {
    for rule in [
        "hard rule r: (b.p -> cmd.v <= 0) and abs(cmd.v - (previous(cmd.v) ?? 0)) <= 1",
        "hard rule r: if b.p then cmd.v <= 0 else abs(cmd.v - (previous(cmd.v) ?? 0)) <= 1",
    ] {
        play(
            &format!("{BUMPER}{rule}"),
            "0 b p = false
             1 cmd v = 1
             2 b p = false
             3 b p = true
             > 1 cmd efficient passed {v: 1}
             > 3 cmd revoked [r] {v: 0}",
        );
    }
    play(
        &format!(
            "{BUMPER}rule r: if b.p then limit cmd.v in 0..0 else limit cmd.v in 0..(previous(cmd.v) ?? 0) + 1"
        ),
        "0 b p = false
         1 cmd v = 1
         3 b p = true
         > 1 cmd efficient passed {v: 1}
         > 3 cmd tightened {v: 0}",
    );
}

#[test]
fn a_ban_binds_a_robot_that_was_already_moving() {
    for ban in ["always[0 s:5 s] cmd.v <= 0", "(cmd.v <= 0 until b(not p))"] {
        play(
            &format!("{BUMPER}hard property r: b(p) -> {ban}"),
            "0 cmd v = 1
             1 b p = true
             2 cmd v = 1
             7 b p = false
             8 cmd v = 1
             > 0 cmd efficient passed {v: 1}
             > 1 r violated from #1
             > 1 cmd revoked [r] {v: 0}
             > 2 cmd unpermissible blocked [r] {v: 0}
             > 8 cmd efficient passed {v: 1}",
        );
    }
}

#[test]
fn an_assumption_that_cannot_be_told_blocks() {
    play(
        "event o { s: f64 in 0..3 }
         action cmd { v: f64 }
         assume sane: o.s in 0..3",
        "0 cmd v = 1
         1 o s = 5
         2 cmd v = 1
         > 0 cmd efficient passed {v: 1}
         > 1 sane unknown
         > 2 cmd unpermissible blocked [sane?]",
    );
}

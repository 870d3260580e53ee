//! Unknown values.

use super::{judge, play};

#[test]
fn what_makes_a_value_unknown() {
    judge(
        "event e { nan: f64, missing: f64, level: int in 0..3, small: i8, zero: int, x: f64, max: int, xs: [f64], pair: [f64; 2] }",
        "nan = nan, level = 4, small = 128, zero = 0, x = 0, max = 9223372036854775807, xs = [1], pair = [1, 2, 3]",
        "F known(e.nan)
         F known(e.missing)
         F known(e.level)
         F known(e.small)
         F known(1 / e.zero)
         F known(1 % e.zero)
         F known(1 / e.x)
         F known(e.max + 1)
         F known(e.max * 2)
         F known(-(-e.max - 1))
         F known((-e.max - 1) / (e.zero - 1))
         F known(sqrt(e.x - 1))
         F known(e.xs[e.zero + 1])
         F known(e.xs[e.zero - 1])
         F known(e.pair[0])
         T known(e.xs[e.zero])",
    );
}

#[test]
fn infinity_is_known() {
    judge(
        "event e { up: f64, down: f64, zero: f64 }",
        "up = inf, down = -inf, zero = -0.0",
        "T e.up > 1e308 and e.down < -1e308
         T e.up + 1 == e.up
         T 1 / e.up == 0
         ? e.up + e.down == 0
         ? e.up * e.zero == 0
         T e.zero == 0 and e.zero >= 0
         F e.zero < 0",
    );
}

#[test]
fn reductions_of_nothing() {
    judge(
        "event e { some: [f64], lost: [f64], none: [f64], mixed: [f64] }",
        "some = [1, 2], lost = [nan, nan], none = [], mixed = [1, nan]",
        "F known(min(r for r in e.some if r > 5))
         F known(max(r for r in e.some if r > 5))
         F known(avg(r for r in e.some if r > 5))
         T sum(r for r in e.some if r > 5) == 0
         T all(r < 0 for r in e.some if r > 5)
         ? all(r > 0 for r in e.lost if known(r))
         ? any(known(r) for r in e.lost)
         ? count(known(r) for r in e.lost) == 0
         ? sum(r for r in e.none) == 0
         ? all(r > 0 for r in e.none)
         T len(e.none) == 0
         ? min(r for r in e.mixed) == 1
         T min(r for r in e.mixed if known(r)) == 1
         T any(r > 0 for r in e.mixed)
         ? all(r > 0 for r in e.mixed)",
    );
}

#[test]
fn logic_is_kleenes() {
    judge(
        "event e { yes: bool, no: bool, lost: bool, x: f64 }",
        "yes = true, no = false",
        "F e.no and e.lost
         F e.lost and e.no
         ? e.yes and e.lost
         T e.yes or e.lost
         ? e.no or e.lost
         ? not e.lost
         ? e.lost or not e.lost
         T if e.no then e.lost
         T if e.lost then e.yes
         ? if e.lost then e.no
         ? e.x * 0 == 0
         ? e.x == e.x
         ? e.x != 1
         ? not (e.x > 1)
         ? min(e.x, 1) <= 1
         ? max(1, e.x) >= 1
         T (e.x ?? 2) == 2
         T not known(e.x)",
    );
}

#[test]
fn an_unknown_condition_gives_what_both_outcomes_agree_on() {
    judge(
        "event e { lost: bool, one: f64, xs: [f64] }",
        "one = 1, xs = [1, 2]",
        "T (if e.lost then e.one else 1) == 1
         ? (if e.lost then e.one else 2) > 0
         T min(r for i, r in e.xs if i == 0 or e.lost) == 1
         ? max(r for i, r in e.xs if i == 0 or e.lost) > 0",
    );
}

#[test]
fn a_var_that_may_be_given_its_own_value_keeps_it() {
    play(
        "event bump { hit: bool }
         event reset { }
         var stopped: bool = false
         rule latch: if bump and bump.hit then set stopped = true
         rule clear: if reset then set stopped = false",
        "0 bump hit = true
         1 bump
         2 reset
         3 bump
         > 3 var stopped unknown",
    );
}

#[test]
fn an_event_that_only_may_have_been_emitted_does_nothing_for_certain() {
    play(
        "event button { stop: bool, go: bool }
         event release { }
         var releases: int = 0
         rule stop: if button.stop then halt
         rule ask: if button.go then emit release
         rule go on release: { resume, set releases = releases + 1 }",
        "0 button stop = true, go = false
         > 0 halt by stop
         1 button stop = false
         > 1 var releases unknown
         > 1 maybe emit release {}
         2 button stop = false, go = true
         > 2 resume by go
         > 2 emit release {}",
    );
}

#[test]
fn only_a_check_that_holds_lets_an_action_through() {
    play(
        "event range { d: f64<m> }
         action cmd { v: f64<m/s> }
         hard rule clear: if range.d < 1 m then cmd.v <= 0 m/s",
        "0 cmd v = 1
         > 0 cmd unpermissible blocked [clear?]
         1 range d = nan
         2 cmd v = 1
         > 2 cmd unpermissible blocked [clear?]
         3 cmd v = -1
         > 3 cmd efficient passed {v: -1}",
    );
}

//! What a file would lack on a robot.

use wai_program::{Omission, Unstated};

use crate::{codes, compile, compile_files, render, sound};

const CMD: &str = "action cmd { v: f64 } stale 1 s fallback zero\n";

fn omissions(text: &str) -> Vec<Omission> {
    sound(compile(text)).omissions
}

/// What is lacking. Each fix must remove its cause, and the first ones must leave nothing.
#[track_caller]
fn lacking(text: &str) -> Vec<(Unstated, String)> {
    let (all, mut mended) = (omissions(text), text.to_owned());
    for omission in all.iter().rev() {
        mended.replace_range(omission.fixes[0].bytes.clone(), &omission.fixes[0].text);
        for fix in &omission.fixes {
            let mut edited = text.to_owned();
            edited.replace_range(fix.bytes.clone(), &fix.text);
            let is_same = |it: &Omission| (it.kind, &it.name) == (omission.kind, &omission.name);
            assert!(!omissions(&edited).iter().any(is_same), "{edited}");
        }
    }
    assert_eq!(omissions(&mended), [], "{mended}");
    all.into_iter().map(|it| (it.kind, it.name)).collect()
}

#[test]
fn an_event_needs_stale_if_gating_reads_it_by_any_path() {
    let paths = [
        "let near = e.x < 1 hard rule r: near -> cmd.v <= 0",
        "hard rule r on cmd: previous(e.x) > 0",
        "hard rule r: once[:1 s] e(x > 1) -> cmd.v <= 0",
        "var a = 0.0 var b = 0.0 rule p: set a = e.x rule q: set b = a hard rule r: cmd.v < b",
        "event hot rule p: if e.x > 1 then emit hot hard rule r: once hot -> cmd.v <= 0",
        "event mid { y: f64 } rule p: emit mid { y: e.x } hard rule r: cmd.v < mid.y",
        "query q: select avg(x) as y from e#length(3) hard rule r: cmd.v < q.y",
        "query q: insert into mid select x from e query p: select x from mid hard rule r: cmd.v < p.x",
        "hard query r: select c.v from cmd as c unidirectional, e#time(1 s) as w where w.x < c.v",
        "query q: select a.id from pattern [every a=e(x > 1)] rule r: if q then halt",
        "hard property r: follows ere (e(x > 1) cmd)*",
        "hard rule r for each id: age(e) < 1 s or cmd.v <= 0",
        "assume r: e.x < 1",
        "rule r: if e.x > 1 then halt",
        "rule r: if e.x > 1 then resume",
        "rule r: scale cmd by e.x",
        "hard rule r: dt(e) > 1 s -> cmd.v <= 0",
        "rule r: if e.x > 1 then emit cmd { v: 0 }",
        "action aim { v: f64 } stale 1 s fallback last_known { v: e.x }",
    ];
    for path in paths {
        let text = format!("{CMD}event e {{ id: int, x: f64 }}\n{path}");
        assert_eq!(lacking(&text), [(Unstated::Stale, "e".into())], "{path}");
    }
    let elsewhere = [
        "soft rule r: cmd.v < e.x",
        "hard rule r reports: e.x < 1",
        "hard rule r: age(e) < 1 s or cmd.v <= 0",
        "rule r: if e then halt",
        "query q: select avg(x) as y from e#length(3)",
        "var a = 0.0 var b = 0.0 rule p: { set a = e.x, set b = 1 } hard rule r: cmd.v < b",
    ];
    for rules in elsewhere {
        assert_eq!(lacking(&format!("{CMD}event e {{ x: f64 }}\n{rules}")), [], "{rules}");
    }
}

#[test]
fn actions_and_idle_checks_state_their_choices_and_the_safe_one_is_offered_first() {
    let text =
        "event e { ok: bool } stale 1 s\naction cmd { v: f64<m/s> }\naction aim { q: f64<rad> }
        action spin { w: f64 } fallback zero\naction beep\nhard rule fine: e.ok
        hard property soon: e -> eventually[:1 s] e.ok\nhard query rows: select ok from e";
    assert_eq!(lacking(text).len(), 6);
    let first: Vec<_> = omissions(text).into_iter().map(|it| it.fixes[0].text.clone()).collect();
    let expected = [
        " stale 500 ms fallback zero",
        " fallback none",
        " stale 500 ms",
        " on cmd, aim, spin, beep",
        " reports",
        " reports",
    ];
    assert_eq!(first, expected);
    assert_eq!(lacking("event e { ok: bool } hard rule r: e.ok"), []);
    assert_eq!(lacking("event step every 1 s action cmd { v: f64 }"), []);
}

#[test]
fn what_only_seems_to_hold_a_command_back_is_not_for_a_robot() {
    let events = "event bump event estop { pressed: bool } stale never";
    for rules in [
        "assume r: not bump",
        "assume r: not estop(pressed)",
        "assume r: not rises(estop.pressed)",
        "hard property r: bump -> eventually[:1 s] cmd.v == 0",
        "hard property r: always (estop.pressed -> eventually cmd.v == 0)",
    ] {
        let text = format!("{CMD}{events}\n{rules}");
        assert_eq!(lacking(&text), [(Unstated::Role, "r".into())], "{rules}");
    }
    for rules in [
        "assume r: not estop.pressed",
        "assume r: not once bump",
        "assume r: bump -> estop.pressed",
        "hard property r: cmd -> eventually[:1 s] bump",
        "hard property r: bump -> eventually[:3] cmd.v == 0",
    ] {
        assert_eq!(lacking(&format!("{CMD}{events}\n{rules}")), [], "{rules}");
    }
}

#[test]
fn a_bad_value_in_with_is_shown_where_it_is_written() {
    for (module, name, value) in
        [("nav2.velocity_smoother", "BRAKING", "-2.5 m/s^2"), ("lidar", "MIN_VALID_SHARE", "30")]
    {
        let text = format!("\nuse std.{module} as m with {{ {name}: {value} }}");
        let compiled = compile(&text);
        let [error] = &compiled.diagnostics[..] else { panic!("{}", render(&compiled)) };
        assert_eq!((error.location.file, &text[error.location.bytes.clone()]), (0, value));
    }
}

#[test]
fn a_fallback_must_be_valid_whenever_a_command_has_gone_out() {
    let file = |fallback: &str| {
        format!(
            "event js {{ q: f64 in -1..1, any: f64, n: int in 0..3, qs: [f64; 2] }} stale never
             var seen = 0.0 rule copy: set seen = js.q
             let whole = {{ q: js.q }}
             action aim {{ q: f64 in -2..2, free: f64, qs: [f64; 2] }} stale never fallback {fallback}"
        )
    };
    let unknowable = [
        "{ q: js.q }",
        "whole",
        "{ q: seen }",
        "{ q: js.any ?? 0 }",
        "{ free: js.any ?? 0 }",
        "{ q: 3 * (js.q ?? 0) }",
        "{ free: 1 / (js.q ?? 1) }",
        "{ q: if js.q > 0 then 1 else 0 }",
        "{ q: previous(aim.q) }",
        "{ q: aim.free }",
        "{ free: aim.free * 2 }",
        "{ qs: js.qs }",
    ];
    for fallback in unknowable {
        assert_eq!(
            lacking(&file(fallback)),
            [(Unstated::UnknownFallback, "aim".into())],
            "{fallback}"
        );
    }
    let certain = [
        "{ q: js.q ?? 0 }",
        "{ q: clamp(js.any ?? 0, -2, 2) }",
        "{ q: aim.q / 2, free: aim.free, qs: aim.qs }",
        "{ q: if (js.n ?? 0) > 1 then 1 else 0 }",
    ];
    for fallback in certain {
        assert_eq!(lacking(&file(fallback)), [], "{fallback}");
    }
}

#[test]
fn with_and_set_are_held_to_a_constants_range() {
    let module = ("m.wai", "const TOP: f64<m/s> in 0..2 = 1 m/s");
    let with = compile_files(&[("main.wai", "use m with { TOP: 3 m/s }"), module], &[]);
    let set = compile_files(&[module], &[("TOP", "3 m/s")]);
    for refused in [with, set] {
        assert!(render(&refused).contains("`TOP` is 3 m/s, which is outside its range 0..2 m/s"));
    }
    assert_eq!(codes(&compile_files(&[module], &[("TOP", "nan")])), ["bad-value"]);
}

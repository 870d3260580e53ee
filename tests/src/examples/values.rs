//! Types, units, operators and names.

use std::io;
use std::sync::Arc;

use super::{judge, play, play_program, refusal};

#[test]
fn every_type_can_be_read() {
    judge(
        "enum Mode { Idle, Run }
         type P { x: f64<m> }
         event e { on: bool, n: int, small: u8, r: f32, name: string, mode: Mode, p: P, q: [f64; 2] }",
        "on = true, n = -9223372036854775807, small = 255, r = 0.5, name = 'base_footprint', \
         mode = 'Run', p.x = 2, q = [1, 2]",
        r#"T e.on
           T e.n + 9223372036854775807 == 0
           T e.small + 1 == 256
           T e.r == 0.5
           T e.name == "base_footprint"
           F e.name == "base_footprin"
           T e.mode == Mode.Run
           F e.mode == Mode.Idle
           T e.p.x == 2 m
           T e.q[1] == 2"#,
    );
}

#[test]
fn dimensions_are_checked() {
    let with = |formula| {
        refusal(&format!("event e {{ v: f64<m/s>, w: f64<rad/s> }}\nhard rule it: {formula}"))
    };
    assert_eq!(with("e.v < 1 m"), "unit-mismatch");
    assert_eq!(with("e.w < 1 Hz"), "unit-mismatch");
    assert_eq!(with("e.v < 1"), "missing-unit");
    judge(
        "event e { v: f64<m/s>, f: f64<N>, a: f64<rad> }",
        "v = 2, f = 2.5, a = 1.5707963267948966",
        "T e.v > 0
         T e.v / 1 s < 9.8 m/s^2
         T e.f * 2 m == 5 N*m
         T e.a == 90 deg
         T e.v == 7.2 km/h",
    );
}

#[test]
fn a_length_is_the_same_number_in_any_unit() {
    judge(
        "event e { cm: f64<cm>, m: f64<m>, mm: f64<mm> }",
        "cm = 35, m = 0.35, mm = 350",
        "T 35 cm == 0.35 m
         T e.m == 35 cm
         T e.cm == 35 cm
         T e.cm == 0.35 m
         T e.cm == e.m
         T e.mm == e.cm
         F e.cm > 0.35 m",
    );
}

#[test]
fn a_constant_is_rounded_to_the_f32_that_it_meets() {
    judge(
        "const MAX = 0.2
         event e { v: f32, back: f32, wide: f64, d: f32<m>, all: [f32] }",
        "v = 0.2, back = -0.2, wide = 0.2, d = 0.35, all = [0.2, 0.1]",
        "T e.v <= 0.2
         T 0.2 >= e.v
         T e.v == MAX
         F e.v < 0.2
         T e.v <= 2 * 0.1
         T abs(e.back) <= 0.2
         T -e.back <= 0.2
         T e.back in -0.2..0.2
         T e.d == 35 cm
         T max(r for r in e.all) <= 0.2
         T all(r <= 0.2 for r in e.all)
         F e.v <= e.wide",
    );
}

#[test]
fn integer_division_truncates() {
    judge(
        "event e { n: int, x: f64 }",
        "n = -7, x = -7",
        "T e.n / 2 == -3
         T e.n % 2 == -1
         T 7 % e.n == 0
         T e.x / 2 == -3.5",
    );
}

#[test]
fn float_arithmetic_is_done_as_written() {
    judge(
        "event e { a: f64, b: f64, c: f64, big: f64 }",
        "a = 0.1, b = 0.2, c = 0.3, big = 1e16",
        "T e.a + e.b + e.c == 0.6000000000000001
         T e.a + (e.b + e.c) == 0.6
         T e.a * 10 - 1 == 0
         T e.big + 1 + 1 == e.big
         T e.c / 0.1 == 2.9999999999999996",
    );
}

#[test]
fn a_domain_includes_its_ends_in_the_fields_unit() {
    let declared = "event e { level: int in 0..3, gap: f64<cm> in -1..1 }";
    judge(declared, "level = 0, gap = -1", "T known(e.level) and known(e.gap)");
    judge(declared, "level = 3, gap = 1", "T known(e.level) and known(e.gap)");
    judge(declared, "level = 4, gap = 1.001", "F known(e.level) or known(e.gap)");
    judge(declared, "level = -1, gap = -2", "F known(e.level) or known(e.gap)");
}

#[test]
fn functions() {
    judge(
        "event e { x: f64, y: f64, zero: f64, angle: f64<rad> }",
        "x = -3, y = 4, zero = 0, angle = 0",
        "T abs(e.x) == 3
         T min(e.x, e.y) == -3 and max(e.x, e.y) == 4
         T clamp(e.y, 0, 1) == 1 and clamp(e.x, 0, 1) == 0
         T sqrt(e.y) == 2
         T hypot(e.x, e.y) == 5
         T sin(e.angle) == 0 and cos(e.angle) == 1
         T atan2(e.y, e.zero) == 90 deg
         T exp(e.zero) == 1 and ln(e.zero + 1) == 0
         T floor(e.x / 2) == -2",
    );
}

#[test]
fn inverse_functions_and_powers() {
    judge(
        "event e { x: f64, zero: f64, one: f64, none: f64, n: int, d: f64<cm>, angle: f64<deg> }",
        "x = -3, zero = 0, one = 1, none = nan, n = 3, d = 200, angle = 45",
        "T abs(tan(e.angle) - 1) < 1e-15 and atan(e.one) == 45 deg
         T asin(e.one) == 90 deg and acos(e.zero) == 90 deg and acos(e.one) == 0
         ? asin(e.x) < 0
         ? acos(e.x) > 0
         T -e.x^2 == -9 and e.x^3 == -27 and 2^e.n^2 == 512 and e.n^2 / 2 == 4
         T e.d^2 == 4 m^2 and e.d^-2 * 1 m^2 == 0.25 and (e.d^2)^1.5 == 8 m^3
         T e.x^e.n == -27 and e.n^-1 == 1.0 / 3 and e.zero^0 == 1
         ? e.n^64 > 0
         ? e.x^1.5 > 0
         ? e.zero^-1 > 0
         ? e.zero^e.x > 0
         ? e.none^0 == 1
         ? e.one^e.none == 1",
    );
}

#[test]
fn a_ros_duration_is_a_time_and_a_time_fills_one() {
    judge(
        "use std.ros.builtin_interfaces.Duration
         event e { due: Duration, early: Duration, t: f64<ms> }
         let filled: Duration = e.t",
        "due = { sec = 1, nanosec = 100000000 }, early = { sec = -1, nanosec = 750000000 }, t = -1500",
        "T e.due == 1.1 s and e.early == -250 ms and e.early < e.due
         T 11 m / e.due == 10 m/s and max(e.due, 2 s) == 2 s and e.due in 1 s..2 s
         T filled.sec == -2 and filled.nanosec == 500000000 and filled == e.t",
    );
}

#[test]
fn a_constant_is_worked_out_as_a_field_would_be() {
    judge("event e { x: f64 }", "x = 0.1", "T hypot(e.x, 1.5) == hypot(0.1, 1.5)");
}

#[test]
fn a_long_string_that_only_a_declaration_spells_can_be_sent() {
    play(
        r#"event e { }
           event config { frame: string = "base_footprint" }
           event told { frame: string, goal: string }
           var goal: string = "charging_dock"
           rule tell on e: emit told { frame: config.frame, goal: goal }"#,
        "0 e\n> 0 emit told {frame: 'base_footprint', goal: 'charging_dock'}",
    );
}

#[test]
fn arrays() {
    judge(
        r#"event e { xs: [f64<m>], names: [string], i: int }"#,
        "xs = [3, 1, 4, 1, 5], names = ['wrist', 'shoulder_pan'], i = 1",
        r#"T [10, 20][e.i] == 20
           T len(e.xs) == 5
           T e.xs[e.i + 1] == 4 m
           T index_of(e.xs, 1 m) == 1
           T e.xs[index_of(e.names, "shoulder_pan")] == 1 m
           T min(r for r in e.xs if r > 1 m) == 3 m
           T max(r for i, r in e.xs if i < 4) == 4 m
           T sum(r for r in e.xs) == 14 m
           T avg(r for r in e.xs) == 2.8 m
           T count(r for r in e.xs if r > 1 m) == 3
           T all(r > 0 m for r in e.xs)
           F any(r > 5 m for r in e.xs)"#,
    );
}

#[test]
fn integer_sums_nest() {
    play(
        "event e { xs: [f32] }
         event ask { on: bool }
         hard rule it: sum(sum(i for i, x in e.xs if known(x)) for y in e.xs if ask.on) < 6",
        "0 e xs = [1, 1, nan]
         1 ask on = true
         2 e xs = [1, 1, 1]
         > 2 it violated",
    );
}

#[test]
fn precedence() {
    judge(
        "event e { yes: bool, no: bool, n: int, lost: int }",
        "yes = true, no = false, n = 2",
        "T e.no -> e.no -> e.no
         F e.yes or e.no -> e.no
         T e.yes or e.yes and e.no
         F e.no and e.no since e.yes
         T not e.yes since e.yes
         T not e.n > 2
         T e.lost ?? 1 + 1 == 2
         T e.n ?? 1 + 5 == 2
         T 1 + e.n * 3 == 7
         T e.n - 1 - 1 == 0
         T -e.n % 3 == -2
         T if e.yes then e.yes else e.yes -> e.no",
    );
}

#[test]
fn names_may_be_used_before_they_are_declared() {
    play(
        "hard rule slow: not too_fast(doubled)
         let doubled = odom.speed * 2
         fn too_fast(v: f64<m/s>) -> bool = v > MAX and prev (v > MAX)
         const MAX = 1 m/s
         event odom { speed: f64<m/s> }",
        "0 odom speed = 0.6
         1 odom speed = 0.6
         > 1 slow violated
         2 odom speed = 0.5",
    );
}

#[test]
fn a_function_may_not_call_itself() {
    let source = "event e { x: f64 }\nfn f(x: f64) -> bool = f(x)\nhard rule it: f(e.x)";
    assert_eq!(refusal(source), "cycle");
}

#[test]
fn any_word_may_name_a_field() {
    judge(
        "event e { type: int, rule: int, from: int, if: bool, select: int }",
        "type = 1, rule = 2, from = 3, if = true, select = 4",
        "T e.if and e.type + e.rule + e.from + e.select == 10",
    );
}

#[test]
fn a_module_used_twice_has_its_own_constants_topics_and_state() {
    let sources = |path: &str| match path {
        "fleet.wai" => Ok(r#"use base as left under "left"
                             use base as right with { MAX: 2 m/s } under "right""#
            .into()),
        "base.wai" => Ok(r#"const MAX = 1 m/s
                            action cmd { v: f64<m/s> } from "cmd_vel"
                            var sent: int = 0
                            rule tally on cmd: set sent = sent + 1
                            hard rule speed: cmd.v <= MAX and sent < 2"#
            .into()),
        _ => Err(io::Error::from(io::ErrorKind::NotFound)),
    };
    let program = Arc::new(wai_sema::compile("fleet.wai", &sources, &[]).program.unwrap());
    let topic = |name| program.schema[program.schema.find(name).unwrap()].from.as_deref();
    assert_eq!(
        [topic("left.cmd"), topic("right.cmd")],
        [Some("left/cmd_vel"), Some("right/cmd_vel")]
    );
    play_program(
        &program,
        "0 left.cmd v = 1.5
         > 0 left.cmd unpermissible blocked [left.speed]
         1 right.cmd v = 1.5
         > 1 right.cmd efficient passed {v: 1.5}
         2 right.cmd v = 1
         > 2 right.cmd efficient passed {v: 1}
         3 right.cmd v = 1
         > 3 right.cmd unpermissible blocked [right.speed]
         4 left.cmd v = 1
         > 4 left.cmd efficient passed {v: 1}",
    );
}

#[test]
fn an_array_that_is_too_long_is_unknown_and_spoils_no_other() {
    super::play(
        "event e { a: [f64; 2], b: [f64; 2] }
         action go { i: int }
         hard rule first: e.a[go.i] > 0
         hard rule second: e.b[go.i] > 0",
        "0 e a = [1.0, 1.0, 1.0, 1.0, 1.0], b = [1.0, 1.0]
         1 go i = 1
         > 1 go unpermissible blocked [first?]",
    );
}

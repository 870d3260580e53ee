//! What programs come out: exact constants, precedence, steps, classes and usage.

use wai_program::{Effect, Program};
use wai_schema::{EventId, Usage, Value};

use crate::show::show;
use crate::{compile, sound};

const EVENTS: &str = "event a { m: f64<m>, cm: f64<cm>, deg: f64<deg>, s: f32<m/s>, ms: int<ms>,
    n: int, pct: f64<%>, rs: [f32<m>], p: bool, q: bool, r: bool }\n";

fn formula(program: &Program, check: usize) -> String {
    let id = program.checks[check].formula.roots()[0];
    show(program, id)
}

#[track_caller]
fn lower(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        let program = sound(compile(&format!("{EVENTS}hard property p on a: {source}")));
        assert_eq!(formula(&program, 0), *expected, "{source}");
    }
}

#[test]
fn constants_convert_exactly() {
    lower(&[
        ("a.m == 35 cm", "Equal(a.m, 0.35)"),
        ("a.cm == 0.07 m", "Equal(a.cm, 7.0)"),
        ("a.cm == 2 * 0.035 m", "Equal(a.cm, 7.0)"),
        ("a.cm < if a.p then 7 cm else 0.29 m", "Less(a.cm, If(a.p, 7.0, 29.0))"),
        ("a.deg <= -31 deg", "LessEqual(a.deg, -31.0)"),
        ("a.deg <= 0.25 rev", "LessEqual(a.deg, 90.0)"),
        ("a.cm < a.m", "Less(Divide(a.cm, 100.0), a.m)"),
        ("a.cm / 0.07 m > a.pct / 1 %", "Greater(Divide(a.cm, 7.0), Divide(a.pct, 1.0))"),
        ("a.n < [1, 2.5][0] / 2", "Less(ToFloat(a.n), 0.5)"),
        ("a.ms < 0.5 s", "Less(a.ms, 500)"),
        ("a.ms < 1500 us", "Less(ToFloat(a.ms), 1.5)"),
        (
            "a.pct > 7 % and a.n % 2 == 7 % 4",
            "And(Greater(a.pct, 7.0), Equal(Remainder(a.n, 2), 3))",
        ),
        ("a.m / 1 s/a.n > 0", "Greater(Divide(Divide(a.m, 1.0), ToFloat(a.n)), 0.0)"),
        ("a.n / 2 > -9223372036854775808", "Greater(Divide(a.n, 2), -9223372036854775808)"),
        ("a.m < 0.1 m + 0.2 m", "Less(a.m, 0.30000000000000004)"),
        ("a.m < (if a.p then 0 else 5 m) / 2", "Less(a.m, Divide(If(a.p, 0.0, 5.0), 2.0))"),
        ("a.n < 1 / 0", "Less(a.n, unknown)"),
        ("a.n < sum(x * x for x in [1, 2, 3] if x > 1)", "Less(a.n, 13)"),
        ("a.rs[floor(a.m / 1 m)] > 0", "Greater(a.rs[ToInt(Floor(Divide(a.m, 1.0)))], 0.0)"),
    ]);
}

#[test]
fn a_constant_that_meets_an_f32_is_rounded_to_one() {
    lower(&[
        ("abs(a.s) <= 0.2 m/s", "LessEqual(Abs(a.s), 0.20000000298023224)"),
        (
            "(previous(a.s) ?? 0) > 0.2 m/s",
            "Greater(RoundToF32(OrElse(Previous(a.s), 0.0)), 0.20000000298023224)",
        ),
        ("a.s < if a.p then 0.2 m/s else 0", "Less(a.s, RoundToF32(If(a.p, 0.2, 0.0)))"),
        (
            "min(a.rs) < 0.2 m",
            "Less(ReduceMin(len(a.rs), true, a.rs[i0], a.rs[i0]), 0.20000000298023224)",
        ),
        ("2 * a.s <= 0.2 m/s", "LessEqual(Multiply(2.0, a.s), 0.2)"),
        ("a.s <= 1e300 m/s", "LessEqual(a.s, 1e300)"),
        ("f(a.s) fn f(x: f64<m/s>) = x < C const C = 0.2 m/s", "Less(a.s, 0.20000000298023224)"),
    ]);
}

#[test]
fn operators_bind_as_the_language_says() {
    lower(&[
        ("a.p -> a.q -> a.r or a.p and a.q", "Implies(a.p, Implies(a.q, Or(a.r, And(a.p, a.q))))"),
        ("not a.p since[3:] a.q and a.r", "And(Since[Steps 3 None](Not(a.p), a.q), a.r)"),
        (
            "once -a.n > 0 -> next if a.p then a.q",
            "Implies(Since[Steps 0 None](true, Greater(Negate(a.n), 0)), Next(Implies(a.p, a.q)))",
        ),
        ("if a.p then if a.q then a.r else a.p", "Implies(a.p, If(a.q, a.r, a.p))"),
        (
            "not a.n ?? 1 + 2 in 0..3",
            "Not(And(LessEqual(0, OrElse(a.n, 3)), LessEqual(OrElse(a.n, 3), 3)))",
        ),
        (
            "always[0:20 s] a(p)",
            "Not(Until[Nanoseconds 0 Some(20000000000)](true, Not(And(a, a.p))))",
        ),
        ("held(falls(a.p), 0.1 s + 0.2 s)", "Held[300000000](And(Not(a.p), Prev(a.p)))"),
    ]);
}

#[test]
fn classes_are_the_highest_among_the_atoms() {
    let cases = [
        ("a.p != a.q and 1.5 < 2", "SAT"),
        ("a.n < 2.0 or a.ms < 1 s", "FD"),
        ("abs(a.m) < sqrt(2.0) * min(a.cm, 1 m) / 3", "LR"),
        ("square > 0 let square = a.m * a.m", "NL"),
        ("1 m / a.m < 1", "NL"),
    ];
    for (source, class) in cases {
        let program = sound(compile(&format!("{EVENTS}hard rule r: {source}")));
        assert_eq!(program.checks[0].class.name(), class, "{source}");
    }
}

#[test]
fn steps_come_through_writers_and_groups() {
    let program = sound(compile(
        "event a event b event c action go { v: f64 } action other
         var x = false var y = false
         rule one: if a then set x = true
         rule two on b every 1 s: set x = c
         rule three: set y = x
         rule cap on c: limit go.v in 0..1
         hard rule through: y
         hard rule silent: age(go) < 1 s
         hard rule gate on other: y
         assume sane: not c",
    ));
    let names = |ids: &[EventId]| {
        Vec::from_iter(ids.iter().map(|&id| &program.schema[id].name[..])).join(" ")
    };
    let rules: Vec<_> = program.rules.iter().map(|rule| names(&rule.item.steps.events)).collect();
    assert_eq!(rules, ["a b", "b", "a b", "c go"]);
    assert_eq!(*program.checks[0].item.steps.periods, [1_000_000_000]);
    let checks: Vec<_> = (program.checks.iter())
        .map(|it| {
            [&it.item.steps.events, &it.item.steps.proposals, &it.gates].map(|ids| names(ids))
        })
        .collect();
    assert_eq!(
        checks,
        [["a b", "", ""], ["", "go", ""], ["other", "", "other"], ["c", "", "go other"]]
    );
}

#[test]
fn the_tour_has_its_usage_watches_slices_and_tests() {
    let program = sound(compile(include_str!("cases/tour.wai")));
    let event = |name| &program.schema[program.schema.find(name).unwrap()];
    let usage = |name, field| event(name).field(field).unwrap().usage;
    assert_eq!([usage("scan", "ranges"), usage("cmd", "angular.z")], [Usage::Read; 2]);
    assert_eq!([usage("cmd", "linear.y"), usage("alert", "level")], [Usage::Carried; 2]);
    assert_eq!(usage("scan", "intensities"), Usage::Skipped);
    assert_eq!(event("cmd").ros_type.as_deref(), Some("geometry_msgs/msg/Twist"));

    let keep = &program.checks[0].item;
    assert_eq!(keep.doc, "Back away, but do not advance.");
    let labels: Vec<_> =
        keep.watches.iter().map(|it| (&it.label[..], &it.scalar.unit[..])).collect();
    assert_eq!(
        labels,
        [("lidar.clearance(scan)", "m"), ("cmd.linear.x", "m/s"), ("len(scan.ranges)", "")]
    );

    let [slicing] = &program.slicings[..] else { panic!("one slicing is shared") };
    assert_eq!((slicing.capacity, &slicing.keys[0].0[..]), (Some(9), "id"));
    assert_eq!(show(&program, slicing.bindings[0].1[0].unwrap()), "odom.id");

    let written = program.rules[1].effects.iter().filter_map(|(_, effect)| match effect {
        Effect::SetVar(var, _) => Some(&program[*var].name[..]),
        _ => None,
    });
    assert_eq!(Vec::from_iter(written), ["mode", "goal.x", "seen[0]", "seen[1]", "seen[2]"]);

    let line = &program.tests[0].lines[1];
    let zero = |name: &str| (name.to_string(), Value::Float(0.0));
    let linear = Value::Record(vec![("x".into(), Value::Unknown), zero("y"), zero("z")]);
    let angular = Value::Record(vec![zero("x"), zero("y")]);
    assert_eq!(
        line.event.as_ref().unwrap().1,
        [("linear".into(), linear), ("angular".into(), angular)]
    );
    assert_eq!(line.expectations.len(), 2);
}

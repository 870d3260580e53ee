//! Modules, instances, messages and `--set`.

use wai_program::{Expectation, Program};

use crate::show::show;
use crate::{codes, compile_files, render, sound};

const TOPICS: (&str, &str) =
    ("lib/topics.wai", r#"action cmd { v: f64<m/s> } from "raw" to "/out""#);
const LIMITS: (&str, &str) =
    ("lib/limits.wai", "use topics.cmd\nconst MAX = 2 m/s\nhard rule speed: cmd.v <= MAX");

fn checks(program: &Program) -> Vec<String> {
    let shown = program.checks.iter().map(|check| {
        let id = check.formula.roots()[0];
        format!("{}: {}", check.item.name, show(program, id))
    });
    shown.collect()
}

#[test]
fn any_use_brings_a_modules_rules_once() {
    let root = ("main.wai", "use lib.limits.MAX\nuse lib.limits\nuse lib.topics.*");
    let program = sound(compile_files(&[root, LIMITS, TOPICS], &[]));
    assert_eq!(checks(&program), ["speed: LessEqual(cmd.v, 2.0)"]);
}

#[test]
fn instances_have_their_own_constants_and_topics() {
    let text = r#"use lib.limits as left with { MAX: HALF } under "robot1"
        use lib.limits as right under "robot2"
        use lib.limits as slow with { MAX: 36 km/h }
        const HALF = 0.5 m/s
        hard rule apart: left.cmd.v < right.MAX
        test "t" { at 0 s: right.cmd { v: 9 m/s } expect blocked by right.speed }"#;
    let program =
        sound(compile_files(&[("main.wai", text), LIMITS, TOPICS], &[("right.MAX", "3 m/s")]));
    let expected = [
        "apart: Less(left.cmd.v, 3.0)",
        "left.speed: LessEqual(left.cmd.v, 0.5)",
        "right.speed: LessEqual(right.cmd.v, 3.0)",
        "slow.speed: LessEqual(cmd.v, 10.0)",
    ];
    assert_eq!(checks(&program), expected);
    let left = &program.schema.events[0];
    assert_eq!((left.from.as_deref(), left.to.as_deref()), (Some("robot1/raw"), Some("/out")));
    assert_eq!(
        program.tests[0].lines[0].expectations[0].1,
        Expectation::Blocked(vec![wai_program::CheckId(2)])
    );
}

#[test]
fn a_message_file_gives_a_type_and_its_constants() {
    let bump = "uint8 LEFT=1\nstd_msgs/Header header\nContact[<=4] contacts\nuint8 type 3\n";
    let contact = ("my_pkg/msg/Contact.msg", "float32[3] force # N\n");
    for import in ["my_pkg.Bump", "my_pkg.msg.Bump", "my_pkg.{Bump}"] {
        let text = format!(
            "use {import}\nevent b: Bump\n\
             hard rule r: b.type == Bump.LEFT and b.contacts[0].force[2] < 5 and b.header.frame_id == \"\""
        );
        let program = sound(compile_files(
            &[("main.wai", &text), ("my_pkg/msg/Bump.msg", bump), contact],
            &[],
        ));
        assert_eq!(program.schema.events[0].ros_type.as_deref(), Some("my_pkg/msg/Bump"));
    }
    let files =
        [("main.wai", "use Bump event b: Bump"), ("Bump.msg", bump), ("Contact.msg", contact.1)];
    let event = &sound(compile_files(&files, &[])).schema.events[0];
    assert_eq!((event.fields.len(), &event.ros_type), (3, &None));
}

#[test]
fn a_library_module_with_rules_is_instantiated_without_its_tests() {
    let main = r#"use robot as a under "/a"  use robot as b under "/b""#;
    let files = [("main.wai", main), ("robot.wai", "use std.twist_mux")];
    let program = sound(compile_files(&files, &[("b.LOCK_TIMEOUT", "inf")]));
    let names: Vec<_> = program.checks.iter().map(|check| check.item.name.to_string()).collect();
    assert_eq!(names, ["a.unlocked", "a.live", "b.unlocked", "b.live"]);
    assert!(program.tests.is_empty());
}

#[test]
fn the_items_of_a_library_module_with_rules_are_not_suggested() {
    let compiled = compile_files(&[("main.wai", "hard rule r: joystick")], &[]);
    assert_eq!(codes(&compiled), ["unknown-name"]);
    assert!(!render(&compiled).contains("twist_mux"));
}

#[test]
fn bad_imports_and_overrides_are_each_one_error() {
    let cases = [
        ("use nowhere.x hard rule r: x", "unknown-module", "no `nowhere.wai`"),
        ("use nowhere.* hard rule r: x", "unknown-module", "cannot find"),
        ("use geometry_msgs.Twist", "unknown-module", "`std.ros.geometry_msgs.Twist`"),
        ("use std.lidar.clearence", "unknown-name", "did you mean `clearance`"),
        ("use main", "cycle", "main.wai -> main.wai"),
        ("use lib.limits.MAX const MAX = 1", "duplicate", "already names"),
        ("use lib.limits event cmd", "duplicate", "among the modules"),
        ("use lib.limits with { MAXI: 1 m/s }", "bad-override", "did you mean `MAX`"),
        ("use lib.limits with { MAX: 1 m }", "unit-mismatch", "`with` gives `MAX`"),
        ("use Bad", "unreadable", "line 1"),
    ];
    for (text, code, words) in cases {
        let compiled =
            compile_files(&[("main.wai", text), LIMITS, TOPICS, ("Bad.msg", "int32")], &[]);
        assert!(
            codes(&compiled) == [code] && render(&compiled).contains(words),
            "{}",
            render(&compiled)
        );
    }
    let root = ("main.wai", "use lib.limits");
    for (name, value, code) in [
        ("MAXX", "1", "bad-override"),
        ("MAX", "1 +", "bad-override"),
        ("MAX", "1", "missing-unit"),
    ] {
        assert_eq!(codes(&compile_files(&[root, LIMITS, TOPICS], &[(name, value)])), [code]);
    }
}

#[test]
fn with_replaces_a_type_by_a_type_alone() {
    let module = "type Command { v: f64<m/s> }\nconst MAX = 2 m/s\naction cmd: Command\n\
        let plain: { v: f64<m/s> } = cmd\nhard rule speed: plain.v <= MAX";
    let compile = |entries: &str| {
        let text = format!(
            "type Stamped {{ header: {{ id: int }}, motion: {{ v: f64<m/s> }} }}\n\
             use base with {{ {entries} }}"
        );
        compile_files(&[("main.wai", &text), ("base.wai", module)], &[])
    };
    let program = sound(compile("Command: Stamped, MAX: 1 m/s"));
    assert_eq!(checks(&program), ["base.speed: LessEqual(base.cmd.motion.v, 1.0)"]);
    for entries in ["Command: 3", "MAX: Stamped", "Comand: Stamped"] {
        assert_eq!(codes(&compile(entries)), ["bad-override"], "{entries}");
    }
}

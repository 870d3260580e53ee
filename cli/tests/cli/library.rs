//! What the standard library refuses, and the traces that it takes. Its rules are tested in
//! `tests/stdlib`.

use std::fs;

use crate::support::{Folder, repository};

#[test]
fn a_constant_that_cannot_be_meant_is_refused() {
    for (module, constant) in [
        ("nav2.velocity_smoother", "BRAKING: -2.5 m/s^2"),
        ("nav2.velocity_smoother", "TURN_BRAKING: 0 rad/s^2"),
        ("nav2.velocity_smoother", "MAX_REVERSE: -0.5 m/s"),
        ("nav2.collision_monitor", "SLOWDOWN_RATIO: 50"),
        ("nav2.collision_monitor", "TIME_BEFORE_COLLISION: -2 s"),
        ("nav2.collision_monitor", "APPROACH_STEPS: 0"),
        ("nav2.collision_monitor", "MOUNT: { x: 0 m, y: 0 m, yaw: 180 rad }"),
        ("nav2.collision_monitor", "STOP_ZONE: circle(-30 cm)"),
        ("nav2.collision_monitor", "STOP_ZONE: polygon([{ x: 0 m, y: 0 m }, { x: 1 m, y: 1 m }])"),
        ("twist_mux", "LOCK_PRIORITY: -1"),
        ("twist_mux", "JOYSTICK_TIMEOUT: -1 s"),
    ] {
        let rules = format!("use std.zones.*\nuse std.{module} with {{ {constant} }}");
        let ran = Folder::new(&rules, "").wai(&["check", "rules.wai"]).exits(2);
        assert!(ran.stderr.contains("bad-value"), "{constant}: {ran:?}");
    }
}

#[test]
fn every_numeric_constant_has_a_domain() {
    for folder in ["stdlib", "stdlib/nav2", "stdlib/ros"] {
        for entry in fs::read_dir(repository().join(folder)).unwrap() {
            let text = fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
            for line in text.lines().filter(|line| line.starts_with("const ")) {
                let declared = [
                    " in ",
                    ": bool",
                    ": string",
                    ": Zone",
                    ": Placement",
                    ": Transform",
                    ": Tolerance",
                ];
                assert!(declared.iter().any(|words| line.contains(words)), "{line}");
            }
        }
    }
}

#[test]
fn a_trace_may_leave_out_a_scans_stamp_and_maximum_but_not_misspell_them() {
    let rules = "use std.nav2.collision_monitor as m with { STOP_HOLD: 0 s }";
    let run = |more: &str| {
        let scan = r#""angle_min":0,"angle_increment":0.1,"range_min":0.1,"ranges":[2,2]"#;
        let trace = format!(
            r#"{{"time":0,"event":"m.scan",{scan}{more}}}
               {{"time":0.1,"event":"m.cmd","linear":{{"x":0.2,"y":0}},"angular":{{"z":0}}}}
            "#
        );
        Folder::new(rules, &trace).run(&[])
    };
    run("").exits(0);
    run(r#","range_max":1"#).exits(1);
    run(r#","range_mx":1"#).complains(&["`range_max`", "`range_mx`"]);
}

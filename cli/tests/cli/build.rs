//! `wai build`. The verdicts of what it builds are held to the JIT's in `tests/`.

use std::fs;
use std::process::Command;

use crate::support::{Folder, RULES, repository};

const UNSTATED: &str = "\
event scan { ranges: [f32] } stale never
event job { id: int }
action cmd { v: f64 } fallback none
hard rule clear: min(r for r in scan.ranges) > 1 or cmd.v <= 0
hard property once_each for each id reports: never ere job job
hard property scanned reports: job -> eventually[1 s:2 s] scan
hard property soon reports: job -> eventually[1:3] scan
hard property again for each id capacity 4 reports: job -> eventually[1 s:2 s] job
query jobs: select count(*) as n from job#time(1 s)
";

/// Returns its standard output.
#[track_caller]
fn run(folder: &Folder, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).current_dir(folder.path(".")).output();
    let output = output.expect("scripts/test installs the tools");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_cmake_example_stops_at_a_wall_and_when_its_lidar_dies() {
    let (folder, example) = (Folder::new("", ""), repository().join("examples/cmake"));
    let wai = concat!("-DWAI=", env!("CARGO_BIN_EXE_wai"));
    run(&folder, "cmake", &["-S", example.to_str().unwrap(), "-B", "build", wai]);
    run(&folder, "cmake", &["--build", "build"]);
    let expected = [
        "  50 ms:  0.5 m/s",
        " 200 ms:  0.0 m/s, keep_clear violated",
        " 250 ms:  0.0 m/s, keep_clear violated",
        " 300 ms: -0.2 m/s",
        " 450 ms:  0.3 m/s",
        " 700 ms:  0.0 m/s, keep_clear unknown",
    ];
    assert_eq!(run(&folder, "build/robot", &[]).lines().collect::<Vec<_>>(), expected);
}

#[test]
fn two_builds_are_identical() {
    let folders = [(); 2].map(|()| Folder::new(UNSTATED, ""));
    let [first, second] = folders.each_ref().map(|folder| {
        for emit in ["c", "obj"] {
            folder.wai(&["build", "rules.wai", "-o", "out", "--emit", emit]).exits(0);
        }
        ["h", "c", "o"].map(|it| fs::read(folder.path(&format!("out/rules.{it}"))).unwrap())
    });
    assert!(first == second);
}

#[test]
fn an_object_needs_only_libm_and_memcpy() {
    let folder = Folder::new(&format!("{UNSTATED}hard rule wavy: exp(cmd.v) < 0.5"), "");
    folder.wai(&["build", "rules.wai", "-o", "."]).exits(0);
    let needed = run(&folder, "nm", &["--undefined-only", "--just-symbols", "rules.o"]);
    let allowed = [
        "acos", "asin", "atan", "atan2", "cos", "exp", "fmod", "hypot", "log", "memcpy", "pow",
        "sin", "tan",
    ];
    assert!(needed.contains("exp") && needed.lines().all(|it| allowed.contains(&it)), "{needed}");
}

#[test]
fn each_capacity_that_is_assumed_is_shown() {
    let ran = Folder::new(UNSTATED, "").wai(&["build", "rules.wai", "-o", ".", "--format", "json"]);
    let ran = ran.exits(0);
    let warnings = ran.of_kind("diagnostic");
    assert!(warnings.iter().all(|warning| warning["code"] == "assumed-capacity"));
    assert_eq!(warnings.iter().map(|it| &it["line"]).collect::<Vec<_>>(), [1, 5, 6, 8, 9]);
    assert!(ran.of_kind("build")[0]["bytes"].as_u64().unwrap() < 300_000);
}

#[test]
fn an_array_with_no_room_blocks_and_says_so_and_a_handler_cannot_call_back() {
    let folder = Folder::new(
        "event scan { ranges: [f32] } capacity 2 stale never\naction cmd { v: f64 } fallback none\nhard rule clear: min(r for r in scan.ranges) > cmd.v",
        "",
    );
    folder.wai(&["build", "rules.wai", "-o", ".", "--emit", "c"]).exits(0);
    let main = r#"
        #include <stdio.h>
        #include "rules.h"
        static rules_monitor monitor;
        static void show(void *user, const wai_verdict *it) {
            rules_cmd_t cmd;
            if (rules_advance(&monitor, it->time) != WAI_BUSY) puts("not busy");
            printf("%s%s %d\n", it->kind == WAI_CAPACITY ? "full " : "", it->name, rules_read_cmd(it, &cmd));
        }
        int main(void) {
            const float ranges[3] = {2, 2, 2};
            rules_init(&monitor, show, NULL);
            for (uint32_t len = 2; len <= 3; len++) {
                rules_on_scan(&monitor, len, &(rules_scan_t){{ranges, len, true}});
                rules_on_cmd(&monitor, len, &(rules_cmd_t){1});
            }
        }"#;
    folder.write("main.c", main);
    run(&folder, "gcc", &["main.c", "rules.c", "-lm"]);
    assert_eq!(run(&folder, "./a.out", &[]), "cmd 1\nfull scan 0\ncmd 0\n");
}

#[test]
fn what_cannot_be_built_is_refused() {
    let folder = Folder::new(RULES, "");
    let build =
        |options: &[&str]| folder.wai(&[&["build", "rules.wai"], options].concat()).exits(2);
    build(&["-o", "trace"]).complains(&["cannot write", "trace"]);
    for target in
        ["thumbv7em-none-eabihf", "x86_64-pc-windows-msvc", "aarch64_be-unknown-linux-gnu", "?"]
    {
        build(&["-o", ".", "--target", target]).complains(&[target, "--emit c"]);
    }
    build(&["-o", ".", "--cpu", "z80"]).complains(&["z80", "x86-64-v2"]);
    build(&["-o", ".", "--name", "my rules"]).complains(&["my_rules"]);
    folder.write(
        "rules.wai",
        UNSTATED.replace("each id reports:", "each id capacity 1000000000 reports:"),
    );
    build(&["-o", "."]).complains(&["`capacity` of `once_each`"]);
}

//! `wai inspect` and `wai init`.

mod random;

use std::fmt::Write;
use std::fs::File;
use std::path::PathBuf;

use serde_json::json;

use crate::support::{Folder, TRACE};

/// Drafts from the recordings, holds the draft to all that it promises, and returns it.
#[track_caller]
fn sound_draft(folder: &Folder, recordings: &[&str]) -> String {
    let drafted = folder.wai(&[&["init"], recordings].concat());
    let (text, is_cut) = (&drafted.stdout, drafted.stderr.contains("cut short"));
    let about = format!("{recordings:?}\n{}{text}", drafted.stderr);
    assert_eq!((drafted.code, text.is_empty()), (if is_cut { 2 } else { 0 }, false), "{about}");
    assert!(!text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{2028}'), "{about}");
    folder.write("draft.wai", text);
    let checked = folder.wai(&["check", "draft.wai"]);
    assert_eq!((checked.code, checked.stderr.as_str()), (0, ""), "{about}");
    assert_eq!(folder.wai(&["fmt", "--check", "draft.wai"]).code, 0, "{about}");
    let options = ["run", "draft.wai", "--warmup", "2s", "--summary", "--format", "json"];
    let ran = folder.wai(&[&options, recordings].concat());
    assert_eq!(ran.code, drafted.code, "{about}{ran:?}");
    assert_eq!(ran.of_kind("summary")[0]["findings"], json!({}), "{about}");
    let lines = text.lines().enumerate().map(|(at, line)| match line.starts_with("action ") {
        true => format!("{line} to \"out_{at}\"\n"),
        false => format!("{line}\n"),
    });
    folder.write("gated.wai", String::from_iter(lines));
    let gated = folder.wai(&["gate", "gated.wai", "--stdio"]);
    assert!(gated.code < 2 && !gated.stderr.contains("error"), "{about}{gated:?}");
    drafted.stdout
}

/// `WAI_DRAFT_SEEDS=500..900` tries others.
#[test]
fn a_draft_of_any_recordings_keeps_its_promises() {
    let seeds = std::env::var("WAI_DRAFT_SEEDS").unwrap_or("0..40".into());
    let [first, end] =
        <[_; 2]>::from(seeds.split_once("..").unwrap()).map(|it| it.parse().unwrap());
    let mut all = String::new();
    for seed in first..end {
        let (mut rng, folder) = (fastrand::Rng::with_seed(seed), Folder::new("", ""));
        let format = random::FORMATS[seed as usize % random::FORMATS.len()];
        let topics = random::topics(&mut rng, format);
        let names = &["a", "b\n*", "c"][..rng.choice([1, 1, 2, 3]).unwrap()];
        for name in names {
            let mut bytes = random::recording(&mut rng, &topics, format);
            if rng.u8(..6) == 0 && bytes.len() > 20_000 {
                bytes.truncate(bytes.len() - rng.usize(..bytes.len() / 4));
            }
            folder.write(name, bytes);
        }
        eprintln!("seed {seed}, {format:?}");
        all += &sound_draft(&folder, names);
    }
    for part in
        ["\naction ", "\ntype ", "\nsoft rule ", "rate_of_change(", "finite(", "stale never"]
    {
        assert!(all.contains(part), "no draft has {part:?}");
    }
}

/// Ten seconds in which a robot drives up to a wall, stops 60 cm from it and backs away.
fn drive(top_speed: f64, nearest: f64) -> String {
    let mut text = String::new();
    for step in 0..100 {
        let time = f64::from(step) / 10.0;
        let (gap, speed) = (nearest + (time - 5.0).abs() / 2.0, top_speed * (time * 0.62).sin());
        let scan =
            json!({"time": time, "event": "/scan", "range_min": 0.1, "ranges": [gap, "inf", 4]});
        let twist = json!({"time": time, "event": "/cmd_vel", "linear.x": speed, "angular.z": 0});
        writeln!(text, "{scan}\n{twist}").unwrap();
    }
    text
}

#[test]
fn a_draft_encloses_what_the_robot_did_and_catches_what_it_did_not() {
    let folder = Folder::new("", &drive(0.4, 0.6));
    let draft = sound_draft(&folder, &["trace"]);
    insta::assert_snapshot!(draft);
    let silent = drive(0.4, 0.6)
        .lines()
        .filter(|it| !it.contains("scan") || !it.contains("\"time\":4."))
        .map(|it| format!("{it}\n"))
        .collect();
    for (trace, failing) in [
        (drive(0.45, 0.55), None),
        (drive(0.6, 0.6), Some("cmd_vel_linear_x")),
        (drive(0.4, 0.2), Some("cmd_vel_clear_of_scan")),
        (silent, Some("scan_sees")),
    ] {
        folder.write("other", trace);
        let ran = folder.wai(&["run", "draft.wai", "other"]).exits(failing.is_some().into());
        assert!(
            failing.is_none_or(|check| ran.stdout.contains(&format!("hard rule {check}"))),
            "{ran:?}"
        );
    }
    let wide = folder.wai(&["init", "trace", "--margin", "100%", "--topic", "cmd_vel"]).exits(0);
    assert!(wide.stdout.contains("<= 0.8 m/s") && !wide.stdout.contains("scan"), "{wide:?}");
}

#[test]
fn a_draft_gives_way_without_ever_passing_the_unknown() {
    let late = drive(0.4, 0.6)
        .lines()
        .enumerate()
        .filter(|(at, it)| *at > 60 || !it.contains("scan"))
        .map(|(_, it)| format!("{it}\n"))
        .collect::<String>();
    let draft = sound_draft(&Folder::new("", &late), &["trace"]);
    assert!(
        draft.contains("soft rule cmd_vel_clear_of_scan") && draft.contains("\naction "),
        "{draft}"
    );
    let draft = sound_draft(&Folder::new("", TRACE), &["trace"]);
    assert!(draft.contains("\nevent cmd ") && draft.contains("would block 1"), "{draft}");
    assert!(!draft.contains("allow nan"));
}

#[test]
fn among_many_topics_the_state_of_the_vehicle_is_kept() {
    let mut trace = String::new();
    for step in 0..30 {
        let (time, wave) = (f64::from(step) / 10.0, f64::from(step).sin());
        let state = "vehicle_local_position";
        writeln!(trace, "{}", json!({"time": time, "event": state, "z": wave, "vz": wave}))
            .unwrap();
        for topic in (0..60).map(|at| format!("estimator_{}", at / 2)) {
            writeln!(trace, "{}", json!({"time": time, "event": topic, "bias": wave})).unwrap();
        }
    }
    let draft = Folder::new("", &trace).wai(&["init", "trace"]).exits(0).stdout;
    assert!(
        draft.contains("position_z reports") && draft.contains("position_vz reports"),
        "{draft}"
    );
}

#[test]
fn each_joint_has_its_own_range() {
    let lines = (0..30).map(|step| {
        let (names, turn) = (["elbow", "left_wheel", "wr\"ist"], f64::from(step));
        let position = [1.0 + turn.sin() / 4.0, turn, -turn.cos()];
        format!(
            "{}\n",
            json!({"time": step, "event": "joints", "name": names, "position": position})
        )
    });
    let draft = sound_draft(&Folder::new("", &String::from_iter(lines)), &["trace"]);
    assert!(
        draft.contains("joints.position[index_of(joints.name, \"elbow\")] in 0.6 rad..1.4 rad"),
        "{draft}"
    );
    assert!(draft.contains("\"wr\\\"ist\"") && !draft.contains("wheel"), "{draft}");
}

#[test]
fn inspect_lists_topics_and_then_fields() {
    let folder = Folder::new("", TRACE);
    let listed = folder.wai(&["inspect", "trace", "--format", "json"]).exits(0).lines();
    let range = json!({"kind": "topic", "topic": "range", "type": null, "count": 3, "rate": 2.5,
        "longest_gap": 0.5, "first": 0.0, "last": 0.8});
    assert_eq!((listed.len(), &listed[1]), (2, &range));
    let fields =
        folder.wai(&["inspect", "trace", "/cmd", "--format", "json"]).exits(0).of_kind("field");
    assert_eq!([&fields[0]["min"], &fields[0]["max"]], [-0.25, 1.5]);
    assert_eq!(
        (&fields[1]["field"], &fields[1]["unknown_share"]),
        (&json!("w"), &json!(1.0 / 7.0))
    );
    folder.write("scans", drive(0.4, 0.6));
    insta::assert_snapshot!(folder.wai(&["inspect", "scans", "scan"]).exits(0).stdout);
}

#[test]
fn a_pipe_is_read_like_a_file() {
    let folder = Folder::new("", &drive(0.4, 0.6));
    let piped =
        folder.command(&["init", "-"]).stdin(File::open(folder.path("trace")).unwrap()).output();
    let piped =
        String::from_utf8(piped.unwrap().stdout).unwrap().replace("standard input", "trace");
    assert_eq!(piped, folder.wai(&["init", "trace"]).exits(0).stdout);
}

#[test]
fn what_cannot_be_done_names_the_cause() {
    let folder = Folder::new("", TRACE);
    folder.wai(&["inspect", "trace", "rnage"]).exits(2).complains(&["`rnage`", "mean `range`"]);
    folder.wai(&["init", "trace", "--topic", "cdm"]).exits(2).complains(&["`cdm`"]);
    folder.wai(&["init", "trace", "--margin", "0.2"]).exits(2).complains(&["percentage"]);
    folder.wai(&["init", "nowhere"]).exits(2).complains(&["nowhere"]);
    folder.write("header", "time,v\n");
    folder.wai(&["init", "header"]).exits(2).complains(&["no message"]);
    folder.write("unnamed", "time,v\n0,1\n");
    folder.wai(&["init", "trace", "unnamed"]).exits(2).complains(&["unnamed", "name no event"]);
    let partly = folder.wai(&["init", "trace", "nowhere"]).exits(2).complains(&["nowhere"]);
    assert!(partly.stdout.contains("event range"));
    folder.write("cut", &TRACE[..TRACE.len() - 2]);
    let cut = folder.wai(&["inspect", "cut"]).exits(2).complains(&["cut short"]);
    assert!(cut.stdout.contains("range"));
}

#[test]
fn any_message_of_the_sourced_ros_is_in_the_library() {
    let folder =
        Folder::new("", "{\"time\":0,\"event\":\"e\",\"part\":{\"n\":2},\"at\":{\"x\":0}}\n");
    for (package, name, text) in [
        ("my_msgs", "Whole", "uint8 MOST=1\nother_msgs/Part part\ngeometry_msgs/Point at"),
        ("my_msgs", "Part", "bool not_this_one"),
        ("other_msgs", "Part", "int8 n"),
        ("sensor_msgs", "Novel", "float64 x"),
    ] {
        std::fs::create_dir_all(folder.path(&format!("share/{package}/msg"))).unwrap();
        folder.write(&format!("share/{package}/msg/{name}.msg"), text);
    }
    for import in ["std.ros.my_msgs.Whole", "std.ros.my_msgs.*", "my_msgs.msg.Whole"] {
        let rules = format!(
            "use {import}\nuse std.ros.sensor_msgs.{{Imu, Novel}}\nevent e: Whole\n\
             hard rule few: e.part.n <= Whole.MOST and e.at.x < 1 m"
        );
        folder.write("rules.wai", rules);
        let mut command = folder.command(&["run", "rules.wai", "trace"]);
        let ran = command.env("AMENT_PREFIX_PATH", folder.path("")).output().unwrap();
        assert!(String::from_utf8_lossy(&ran.stdout).contains("few violated"), "{import}: {ran:?}");
        let unsourced = command.env_remove("AMENT_PREFIX_PATH").output().unwrap();
        assert_eq!(unsourced.status.code(), Some(2));
    }
}

/// A reload and a replay of an audit log compile the files that a program holds.
#[test]
fn rules_with_a_message_file_compile_again_from_their_files() {
    let folder = Folder::new("use Bump\nevent b: Bump", "");
    folder.write("Bump.msg", "std_msgs/Header header\nbool hit");
    let loaded = wai::load(folder.path("rules.wai"), &[]).unwrap();
    assert_eq!(
        wai::compile_files(&loaded.files, &[]).unwrap().program.schema,
        loaded.program.schema
    );
}

#[test]
#[ignore = "needs the recordings in WAI_RECORDINGS"]
fn real_recordings_give_drafts_that_they_meet() {
    let recordings = PathBuf::from(std::env::var_os("WAI_RECORDINGS").unwrap());
    let bags = recordings.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let bags = Vec::from_iter(bags.filter(|path| path.is_dir()));
    assert!(bags.len() > 7);
    for bag in bags.iter().map(|bag| bag.to_str().unwrap()) {
        let folder = Folder::new("", "");
        let draft = sound_draft(&folder, &[bag]);
        assert!(draft.contains("\nhard rule ") && draft.lines().count() < 160, "{draft}");
        folder.wai(&["run", "draft.wai", bag]).exits(0);
    }
}

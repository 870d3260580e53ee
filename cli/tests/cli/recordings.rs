//! Public ROS 2 recordings, in the folder that `WAI_RECORDINGS` names.

use std::path::PathBuf;

use crate::support::{Folder, repository};

fn recordings() -> PathBuf {
    std::env::var_os("WAI_RECORDINGS").expect("WAI_RECORDINGS is set").into()
}

/// The counts come from an independent reader.
#[test]
#[ignore = "needs the recordings in WAI_RECORDINGS"]
fn commands_are_classified_as_expected() {
    let recordings = recordings();
    let path = |name: &str| recordings.join(name).to_str().unwrap().to_owned();
    for (name, expected) in [
        ("neato-fsm", [150, 326, 3]),
        ("neato-obstacle", [0, 68, 20]),
        ("tb3-walker-a", [22, 43, 60]),
    ] {
        let arguments = ["run", &path("replay.wai"), &path(name), "--format", "json"];
        let ran = Folder::new("", "").wai(&arguments).exits(1);
        let (summary, actions) = (&ran.of_kind("summary")[0], ran.of_kind("action"));
        for (class, count) in
            ["efficient", "inefficient", "unpermissible"].into_iter().zip(expected)
        {
            assert_eq!(summary[class], count, "{name}: {class}");
            assert_eq!(actions.iter().filter(|line| line["class"] == class).count(), count);
        }
    }
}

#[test]
#[ignore = "needs the recordings in WAI_RECORDINGS"]
fn a_query_runs_on_an_arm() {
    let recordings = recordings();
    let paths =
        [repository().join("examples/queries/joint_speed.wai"), recordings.join("rover-arm")];
    let [rules, bag] = paths.each_ref().map(|path| path.to_str().unwrap());
    let ran = Folder::new("", "").wai(&["run", rules, bag, "--rows", "each_second"]).exits(0);
    assert_eq!(ran.stdout.lines().next(), Some("time,samples,mean,peak"));
    let samples = ran.stdout.lines().skip(1).map(|line| line.split(',').nth(1).unwrap());
    let samples: Vec<u32> = samples.map(|count| count.parse().unwrap()).collect();
    // Of 1,866 messages, those after the last whole second are in no batch.
    assert_eq!(samples.len(), 94);
    assert!((1866 - samples[0]..=1866).contains(&samples.iter().sum()), "{samples:?}");
}

#[test]
#[ignore = "needs the recordings in WAI_RECORDINGS"]
fn a_topic_can_be_remapped() {
    let recordings = recordings();
    let rules = "use std.ros.geometry_msgs.Twist
        action cmd: Twist from \"/cmd_vel_raw\"
        hard rule slow: cmd.linear.x < 100 m/s";
    let (folder, bag) = (Folder::new(rules, ""), recordings.join("neato-obstacle"));
    let run = ["run", "rules.wai", bag.to_str().unwrap(), "--summary", "--format", "json"];
    assert_ne!(folder.wai(&run).code, 0);
    let remapped = folder.wai(&[&run[..], &["--remap", "/cmd_vel_raw:=/cmd_vel"]].concat());
    assert_eq!(remapped.exits(0).lines()[0]["efficient"], 88);
}

#[test]
#[ignore = "needs the recordings in WAI_RECORDINGS"]
fn the_library_finds_no_real_scanner_blind_or_repeating() {
    let recordings = recordings();
    let rules = "use std.lidar.*\nuse std.nav2.collision_monitor.{scan, is_fresh}\n\
        hard rule seeing reports on scan: is_fresh and known(clearance(scan))\n\
          and known(front_clearance(scan) + left_clearance(scan))\n\
          and known(rear_clearance(scan) + right_clearance(scan))";
    for (name, scans) in [("neato-fsm", 280), ("neato-obstacle", 153), ("tb3-walker-a", 134)] {
        let bag = recordings.join(name);
        let arguments = ["run", "rules.wai", bag.to_str().unwrap(), "--format", "json"];
        let ran = Folder::new(rules, "").wai(&arguments);
        let summary = &ran.of_kind("summary")[0];
        assert_eq!(summary["events"], scans, "{name}");
        let clean = serde_json::json!({ "violated": 0, "unknown": 0 });
        assert_eq!(summary["checks"]["seeing"], clean, "{name}");
    }
}

//! Public ROS 2 recordings, in the folder that `WAI_RECORDINGS` names.

use std::path::PathBuf;

use crate::support::Folder;

fn recordings() -> Option<PathBuf> {
    let folder = std::env::var_os("WAI_RECORDINGS").map(PathBuf::from);
    if folder.is_none() {
        eprintln!("skipped: WAI_RECORDINGS is not set");
    }
    folder
}

/// The counts come from an independent reader.
#[test]
fn commands_are_classified_as_expected() {
    let Some(recordings) = recordings() else { return };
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
fn a_topic_can_be_remapped() {
    let Some(recordings) = recordings() else { return };
    let rules = "use std.ros.geometry_msgs.Twist
        action cmd: Twist from \"/cmd_vel_raw\"
        hard rule slow: cmd.linear.x < 100 m/s";
    let (folder, bag) = (Folder::new(rules, ""), recordings.join("neato-obstacle"));
    let run = ["run", "rules.wai", bag.to_str().unwrap(), "--summary", "--format", "json"];
    assert_ne!(folder.wai(&run).code, 0);
    let remapped = folder.wai(&[&run[..], &["--remap", "/cmd_vel_raw:=/cmd_vel"]].concat());
    assert_eq!(remapped.exits(0).lines()[0]["efficient"], 88);
}

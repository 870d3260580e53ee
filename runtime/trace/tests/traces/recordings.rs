//! Public recordings, in the folder that `WAI_RECORDINGS` names. The figures are those of `rosbags`.

use std::path::Path;

use crate::replay::file;

const TWIST: &str =
    "as geometry_msgs/msg/Twist { linear { x f64 y f64 z f64 } angular { x f64 y f64 z f64 } }";
const HEADER: &str = "header { stamp { sec i32 nanosec u32 } frame_id string }";

#[test]
#[ignore = "needs the recordings in WAI_RECORDINGS"]
fn real_recordings_give_all_their_messages() {
    let folder = std::env::var_os("WAI_RECORDINGS").expect("WAI_RECORDINGS is set");
    let robot = format!(
        "action cmd_vel {TWIST} event scan as sensor_msgs/msg/LaserScan {{ {HEADER} -angle_min f32 \
        -angle_max f32 -angle_increment f32 -time_increment f32 -scan_time f32 range_min f32 \
        -range_max f32 ranges [ f32 ] -intensities [ f32 ] }}"
    );
    let arm = format!(
        "event joint_states {{ name [ string ] effort [ f64 ] }} event imu.data {{ {HEADER} }}"
    );
    for (name, declared, count, first, last) in [
        ("neato-fsm", robot.as_str(), 479 + 280, 1727037583501069927, 1727037646762962058),
        ("neato-obstacle", &robot, 88 + 153, 1727032732184428829, 1727032764632891691),
        ("tb3-walker-a", &robot, 125 + 134, 1732326829564167628, 1732326857134371663),
        (
            "neato-fleet",
            &format!("action robot2.cmd_vel {TWIST}"),
            3747,
            1765655698186419031,
            1765655735636747982,
        ),
        ("rover-arm", &arm, 1866 + 4712, 1746806462746505869, 1746806557973256278),
        (
            "nav2-collision",
            &format!("action cmd_vel_smoothed {TWIST}"),
            231,
            1760908698048734123,
            1760908709549266010,
        ),
        (
            "cmdvel-mcap",
            &format!("event vehicle.cmd_vel {{ {HEADER} }}"),
            51,
            1730466803106207269,
            1730466803990238250,
        ),
        (
            "alltypes-mcap",
            "event test.geometry_msgs.point32 { x f64 }",
            2,
            1749315324903302144,
            1749315343603302144,
        ),
    ] {
        let replay = file(declared, &Path::new(&folder).join(name));
        assert_eq!((replay.notes.as_str(), replay.span), ("", Some((first, last))), "{name}");
        assert_eq!(replay.whole().len(), count, "{name}");
    }
}

//! Variations of small recordings, frame by frame.

use serde_json::{Value as Json, json};
use wai::Value;

use super::Footage;
use super::fields::{as_number, items, number};
use crate::space::{Bounds, Frame};
use crate::{Error, Space};

const SCAN: &str = "use std.ros.sensor_msgs.LaserScan
event scan: LaserScan stale 1 s
event odom { speed: f64<m/s> in 0..9, yaw: f64<rad> }
action cmd { v: f64<m/s> }
hard rule calm: odom.speed < 5 m/s or cmd.v <= 0 m/s";

/// Two seconds of a scanner that sees a wall at 3 m all round, a beam each degree from 0.
fn drive() -> Vec<Json> {
    let steps = (0..20).flat_map(|step| {
        let time = 100.0 + f64::from(step) / 10.0;
        let scan = json!({
            "time": time, "event": "scan", "angle_min": 0, "angle_increment": 1f64.to_radians(),
            "range_min": 0.12, "range_max": 3.5, "ranges": vec![3.0; 360],
        });
        [scan, json!({"time": time, "event": "odom", "speed": f64::from(step) / 10.0, "yaw": 1})]
    });
    steps.collect()
}

fn space(rules: &str, records: &[Json], vary: &[&str]) -> Result<Space, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("drive.jsonl");
    std::fs::write(&path, records.iter().map(|it| format!("{it}\n")).collect::<String>()).unwrap();
    let footage = Footage {
        recordings: vec![path],
        topics: Default::default(),
        vary: vary.iter().map(|it| it.to_string()).collect(),
        steps: 4,
        period: 100_000_000,
    };
    Ok(Space::of_recordings(&wai::compile(rules).unwrap(), &footage, &[])?.0)
}

fn frames(space: &Space, values: &[f64]) -> Vec<Frame> {
    assert_eq!(values.len(), space.inputs.len());
    space.scenes.as_ref().unwrap().frames(values.to_vec()).collect()
}

fn ranges(scan: &Value) -> Vec<f64> {
    items(scan, "ranges").iter().map(as_number).collect()
}

#[test]
fn an_obstacle_shortens_the_beams_that_meet_it_round_the_ends_of_the_array() {
    let space = space(SCAN, &drive(), &["obstacle"]).unwrap();
    let beams = |range| ranges(&frames(&space, &[0.5, 0.1, range, -1.0])[3].judged[0].1);
    let hit: Vec<_> = (0..360).filter(|&at| beams(0.95)[at] < 3.0).collect();
    assert_eq!(hit, [0, 1, 357, 358, 359]);
    assert!((beams(0.95)[359] - 0.95).abs() < 1e-6);
    assert_eq!(beams(0.1)[359], f64::NEG_INFINITY);
    assert_eq!(beams(3.2), [3.0; 360]);
}

#[test]
fn only_the_controller_is_misled_by_noise_and_delay() {
    let space = space(SCAN, &drive(), &["delay:odom", "noise:scan"]).unwrap();
    let frame = frames(&space, &[1.0, 0.02, 0.3]).remove(1);
    let sent = frame.sent.unwrap();
    assert_eq!(frame.time, 1_100_000_000);
    assert_eq!(ranges(&frame.judged[0].1), [3.0; 360]);
    let variance = ranges(&sent[0].1).iter().map(|it| (it - 3.0).powi(2)).sum::<f64>() / 360.0;
    assert!((0.017..0.023).contains(&variance.sqrt()), "{variance}");
    assert_eq!([&frame.judged, &sent].map(|it| number(&it[1].1, "speed")), [1.1, 0.8]);
    // No rule reads it, but a controller may.
    assert_eq!(number(&sent[1].1, "yaw"), 1.0);
}

#[test]
fn both_see_shifts_lost_beams_and_silence() {
    let space = space(SCAN, &drive(), &["drop:odom", "lost", "shift"]).unwrap();
    let names: Vec<_> = space.inputs.iter().map(|it| &it.name).collect();
    assert_eq!(names, ["moment", "odom.speed.shift", "scan.lost", "odom.drop"]);
    let frames = frames(&space, &[0.2, -0.25, 25.0, 0.15]);
    assert!(frames.iter().all(|it| it.sent.is_none()));
    let speeds = frames.iter().filter_map(|it| Some(number(&it.judged.get(1)?.1, "speed")));
    assert_eq!(speeds.collect::<Vec<_>>(), [0.0, 0.3 - 0.25]);
    let lost = ranges(&frames[3].judged[0].1).iter().filter(|it| it.is_nan()).count();
    assert!((65..115).contains(&lost), "{lost}");
}

#[test]
fn an_obstacle_stands_in_a_cloud_of_either_kind() {
    let action = "action cmd { v: f64 }\nhard rule slow: cmd.v < 1";
    let rules =
        format!("event cloud {{ points: [{{ x: f32<m>, y: f32<m>, z: f32<m> }}] }}\n{action}");
    let points = json!([{"x": 4, "y": 0, "z": 2}, {"x": 0, "y": 4, "z": 0}]);
    let record = json!({"time": 0, "event": "cloud", "points": points});
    let listed = space(&rules, &[record], &["obstacle"]).unwrap();
    let cloud = frames(&listed, &[0.0, 0.1, 1.0, 0.0]).remove(0).judged.remove(0).1;
    let points = items(&cloud, "points").iter().map(|it| ["x", "y", "z"].map(|at| number(it, at)));
    let points: Vec<_> = points.collect();
    assert_eq!(points[..2], [[1.0, 0.0, 0.5], [0.0, 4.0, 0.0]]);
    assert!(points[2..].iter().all(|it| ((it[0] - 1.05).hypot(it[1]) - 0.05).abs() < 1e-9));
    assert_eq!(points.len(), 13);

    let rules = format!("use std.ros.sensor_msgs.PointCloud2\nevent cloud: PointCloud2\n{action}");
    let fields = [("x", 0), ("y", 4), ("z", 8)]
        .map(|(name, offset)| json!({"name": name, "offset": offset, "datatype": 7, "count": 1}));
    let record = json!({
        "time": 0, "event": "cloud", "height": 1, "width": 1, "fields": fields, "point_step": 12,
        "row_step": 12, "data": ([4f32, 0.0, 2.0].map(f32::to_le_bytes).as_flattened()),
    });
    let packed = space(&rules, &[record], &["obstacle"]).unwrap();
    let cloud = frames(&packed, &[0.0, 0.1, 1.0, 0.0]).remove(0).judged.remove(0).1;
    let bytes: Vec<_> = items(&cloud, "data").iter().map(|it| as_number(it) as u8).collect();
    assert_eq!(&bytes[..12], [1f32, 0.0, 0.5].map(f32::to_le_bytes).as_flattened());
    assert_eq!([number(&cloud, "width"), number(&cloud, "row_step")], [12.0, bytes.len() as f64]);
}

#[test]
fn a_stretch_has_the_latest_hop_of_every_frame() {
    let rules = "use std.tf\naction cmd { v: f64 }
        hard rule placed: tf.can_transform(\"map\", \"base\") or cmd.v == 0";
    let hops = [("map", "odom", 1), ("odom", "base", 2), ("odom", "base", 3)];
    let records = (0..).zip(hops).map(|(at, (parent, child, x))| {
        let hop = json!({
            "header": {"frame_id": parent, "stamp": {"sec": 1_700_000_000, "nanosec": 0}},
            "child_frame_id": child,
            "transform": {
                "translation": {"x": x, "y": 0, "z": 0}, "rotation": {"x": 0, "y": 0, "z": 0, "w": 1},
            },
        });
        json!({"time": 9 + at, "event": "tf", "transforms": [hop]})
    });
    let space = space(rules, &Vec::from_iter(records), &["none"]).unwrap();
    let frames = frames(&space, &[0.0]);
    let hops = items(&frames[2].judged[0].1, "transforms").iter();
    let hops =
        hops.map(|it| ["transform.translation.x", "header.stamp.sec"].map(|at| number(it, at)));
    assert_eq!(Vec::from_iter(hops), [[1.0, 2.0], [3.0, 2.0]]);
}

#[test]
fn a_box_reads_as_a_sentence() {
    let space = space(SCAN, &drive(), &[]).unwrap();
    let words = |sides: [[f64; 2]; 5]| {
        space.scenes.as_ref().unwrap().describe(&space.inputs, &Bounds(sides.into()))
    };
    let (whole, left) = ([0.0, 1.0], [190.0 / 360.0, 220.0 / 360.0]);
    assert_eq!(
        words([whole, [0.0, 1.0 / 12.0], whole, left, whole]).unwrap(),
        "an obstacle thinner than 6 cm, ahead and to the left (10° to 40°)"
    );
    let lost = words([[0.0, 0.5], whole, whole, whole, [0.5, 1.0]]).unwrap();
    assert!(
        lost.starts_with("at least 15% of the beams of scan lost; 0.0 s to 0.9 s into "),
        "{lost}"
    );
    assert_eq!(words([whole; 5]), None);
}

#[test]
fn what_cannot_be_varied_is_refused() {
    let why = |records: &[Json], vary| space(SCAN, records, &[vary]).unwrap_err();
    assert_eq!(why(&drive(), "obstacel").help.unwrap(), "did you mean `obstacle`?");
    assert!(why(&drive(), "lost:odom").message.contains("no `odom` that can be varied by `lost`"));
    assert!(why(&drive()[1..2], "shift").message.ends_with("has no message of `scan`"));
}

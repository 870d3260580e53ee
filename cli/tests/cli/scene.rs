//! What `--report` embeds for its view from above.

use serde_json::{Value, json};

use crate::report::Page;
use crate::support::{Folder, repository};

fn scenes(rules: &str, lines: impl IntoIterator<Item = Value>) -> Value {
    let trace: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    Page::of(rules, &trace).data("r0-scenes").unwrap_or_default()
}

fn example(path: &str) -> String {
    std::fs::read_to_string(repository().join("examples").join(path)).unwrap()
}

fn scan(event: &str, time: f64, ranges: Value) -> Value {
    json!({"time": time, "event": event, "header": {"frame_id": "laser", "stamp": {"sec": 1, "nanosec": 0}},
        "angle_min": 0, "angle_increment": 0.5, "range_min": 0.1, "range_max": 8, "ranges": ranges})
}

#[test]
fn a_fence_lies_where_the_rules_test_the_position_against_it() {
    let pose = json!({"time": 0, "event": "pose", "x": 7.5, "y": 5, "yaw": 3});
    let scene = &scenes(&example("geofence.wai"), [pose])[0];
    assert_eq!(scene["poses"], json!([[0.0, null, 7.5, 5.0, 3.0]]));
    let zones = scene["zones"].as_array().unwrap().iter();
    let zones = zones.map(|it| json!([it["name"], it["isFixed"], it["corners"][0]]));
    let expected = json!([["LAWN", true, [0.0, 0.0]], ["circle of 2 m", true, [7.0, 5.0]]]);
    assert_eq!(Value::from_iter(zones), expected);
}

#[test]
fn a_zone_in_a_frame_that_cannot_be_told_is_not_drawn() {
    let rules = "use std.zones.{circle, contains}
        event pose { x: f64<cm>, y: f64<cm>, yaw: f64<deg> }
        event goal { x: f64<cm>, y: f64<cm> }
        soft rule near: contains(circle(1 m), { x: pose.x - goal.x, y: pose.y - goal.y })";
    let pose = json!({"time": 0, "event": "pose", "x": 150, "y": 0, "yaw": 90});
    let scene = &scenes(rules, [pose])[0];
    assert_eq!(scene["poses"].to_string(), "[[0.0,null,1.5,0.0,1.5708]]");
    assert_eq!(scene["zones"], json!([]));
}

#[test]
fn each_robot_has_its_own_zones_and_scans() {
    let lines = [scan("scout.scan", 0.0, json!([1])), scan("hauler.scan", 0.0, json!([2]))];
    let all = scenes(&example("fleet/nav2.wai"), lines);
    let summary = all.as_array().unwrap().iter().map(|scene| {
        let zones =
            scene["zones"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
        let mut zones = Vec::from_iter(zones);
        zones.sort_unstable();
        json!([zones, scene["scanners"][0]["scans"][0][2]["ranges"]])
    });
    let expected = json!([
        [["hauler.SLOWDOWN_ZONE", "hauler.STOP_ZONE"], [200]],
        [["scout.STOP_ZONE"], [100]]
    ]);
    assert_eq!(Value::from_iter(summary), expected);
}

#[test]
fn the_stages_of_one_robot_share_its_position() {
    let rules = "use std.nav2.velocity_smoother as smoother with { VELOCITY_TIMEOUT: 2 s }
        use std.nav2.collision_monitor as monitor with { MIN_POINTS: 2 }
        event pose { x: f64<m>, y: f64<m>, yaw: f64<rad> }";
    let pose = json!({"time": 0, "event": "pose", "x": 1, "y": 2, "yaw": 0});
    let all = scenes(rules, [pose, scan("monitor.scan", 0.0, json!([1]))]);
    assert_eq!(all.as_array().unwrap().len(), 1);
    assert_eq!(all[0]["scanners"][0]["scans"][0][2]["robot"], json!([1.0, 2.0, 0.0]));
}

const LIDAR: &str = "use std.ros.{sensor_msgs, tf2_msgs}
    event scan: sensor_msgs.LaserScan
    event tf: tf2_msgs.TFMessage
    hard rule clear: min(r for r in scan.ranges) > 50 cm";

#[test]
fn tf_places_the_robot_and_its_scanner_though_no_rule_reads_it() {
    let hop = |parent, child, x, [z, w]: [i32; 2]| {
        json!({"header": {"frame_id": parent}, "child_frame_id": child, "transform": {
            "translation": {"x": x, "y": 0, "z": 0}, "rotation": {"x": 0, "y": 0, "z": z, "w": w}}})
    };
    let hops = [hop("odom", "base_link", 4.0, [0, 1]), hop("base_link", "laser", 0.25, [1, 0])];
    let tf = json!({"time": 0, "event": "tf", "transforms": hops});
    let scene = &scenes(LIDAR, [tf, scan("scan", 1.0, json!([1.234, 0, 9, "inf", "-inf"]))])[0];
    assert_eq!(scene["source"], "base_link in odom");
    let kept = &scene["scanners"][0]["scans"][0][2];
    assert_eq!(kept["robot"], json!([4.0, 0.0, 0.0]));
    assert_eq!(kept["mount"], json!([[0.25, 0.0], [-1.0, 0.0], [0.0, -1.0]]));
    assert_eq!(kept["ranges"], json!([123, 0, 0, 0, 1]));
}

#[test]
fn of_many_scans_that_of_each_finding_is_kept() {
    let range = |at: u32| if at % 97 == 13 { 0.25 } else { 2.0 };
    let lines =
        (0..400).map(|at| format!("{}\n", scan("scan", at.into(), json!(vec![range(at); 200]))));
    let folder = Folder::new(LIDAR, &lines.collect::<String>());
    // Twelve recordings share the room.
    let page = Page::written(&folder, &["trace"; 12]);
    let scans = page.data("r0-scenes").unwrap()[0]["scanners"][0]["scans"].take();
    let scans = scans.as_array().unwrap();
    assert!((50..200).contains(&scans.len()), "{}", scans.len());
    let close = scans.iter().filter(|it| it[2]["ranges"][0] == 25).map(|it| json!([it[0], it[1]]));
    assert_eq!(
        Value::from_iter(close),
        json!([[13.0, 14.0], [110.0, 111.0], [207.0, 208.0], [304.0, 305.0]])
    );
}

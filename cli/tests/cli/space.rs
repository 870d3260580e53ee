//! What a finding says of a frame or a cloud that is unknown. Their answers are tested in
//! `tests/stdlib/space` and `tests/space`.

use serde_json::{Value, json};

use crate::support::Folder;

/// For each finding in turn, the values that the library explains it by.
fn reasons(rules: &str, lines: &[Value], subject: &str) -> Vec<String> {
    let trace: String = lines.iter().map(|line| format!("{line}\n")).collect();
    let ran = Folder::new(rules, &trace).run(&["--all"]).exits(1);
    let told = ran.stdout.lines().map(str::trim).filter(|line| line.contains(subject));
    told.filter(|line| !line.contains('(')).map(String::from).collect()
}

#[test]
fn a_finding_names_the_hop_that_is_missing_or_stale() {
    let rules = r#"use std.tf
        event ask { frame: string }
        hard rule near on ask: tf.lookup("map", ask.frame).translation.x < 5 m"#;
    let hop = |time: f64, parent, child| {
        let (translation, rotation) =
            (json!({"x": 1, "y": 0, "z": 0}), json!({"x": 0, "y": 0, "z": 0, "w": 1}));
        json!({"time": time, "event": "tf", "transforms": [{
            "header": {"frame_id": parent}, "child_frame_id": child,
            "transform": {"translation": translation, "rotation": rotation}
        }]})
    };
    let ask = |time: f64, frame| json!({"time": time, "event": "ask", "frame": frame});
    let lines = [
        hop(0.0, "odom", "base"),
        ask(0.1, "base"),
        hop(0.2, "map", "odom"),
        ask(0.3, "base"),
        ask(0.4, "bsae"),
        hop(0.9, "odom", "base"),
        ask(1.0, "base"),
        ask(1.3, "base"),
    ];
    let expected = [
        r#"tf has no hop from = "odom""#,
        r#"tf does not know the frame = "map""#,
        r#"tf does not know the frame = "bsae""#,
        r#"tf has no hop from = "map""#,
        r#"tf has a stale or unsound hop from = "odom""#,
    ];
    assert_eq!(reasons(rules, &lines, "tf "), expected);
}

#[test]
fn a_map_that_would_stay_where_it_first_lay_reaches_no_robot() {
    let is_refused = |stale: &str| {
        let rules = format!(
            r#"use std.ros.nav_msgs.OccupancyGrid
            use std.tf
            event mask: OccupancyGrid stale {stale}
            action go {{ v: f64<m/s> }} stale never fallback zero
            hard rule near on go: tf.frame_of(mask, "base_link").translation.x < 5 m"#
        );
        let ran = Folder::new(&rules, "").wai(&["gate", "rules.wai", "--stdio"]);
        ran.code == 2
            && ran.stderr.contains("`mask` is `stale never`, so what `tf` said as it came is kept")
    };
    assert!(is_refused("never") && !is_refused("1 s"));
}

#[test]
fn a_finding_says_what_is_wrong_with_a_cloud() {
    let rules = "use std.cloud.points
        use std.ros.sensor_msgs.PointCloud2
        event depth: PointCloud2
        hard rule clear: all(p.x > 0 m for p in points(depth))";
    let cloud = |names: &str, data: &[u8]| {
        let field = |(offset, name)| json!({"name": name, "offset": offset, "datatype": 1});
        json!({
            "time": 0, "event": "depth", "fields": Vec::from_iter(names.char_indices().map(field)),
            "height": 1, "width": 1, "point_step": 3, "row_step": 3, "is_bigendian": false,
            "data": data
        })
    };
    let sound = cloud("xyz", &[1, 1, 1]);
    let faults = [cloud("xy", &[1, 1, 1]), cloud("xyz", &[1, 1]), cloud("xyz", &[0, 0, 0])];
    let lines = faults.map(|fault| [fault, sound.clone()]).concat();
    let expected = [
        "fields in a cloud whose x, y or z cannot be read = 2",
        "bytes in a cloud whose size does not fit them = 2",
        "valid points in a blind cloud = 0",
    ];
    assert_eq!(reasons(rules, &lines, "cloud"), expected);
}

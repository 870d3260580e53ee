//! The cobot example, with an arm that does what the gate releases.

use std::fs;

use serde_json::{Value, json};

use super::Live;
use crate::support::{Folder, repository};

const JOINTS: [&str; 6] =
    ["shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"];

fn pose(pan: f64) -> Value {
    json!([pan, -1.5, 1.5, -1.5, -1.5, 0])
}

fn header() -> Value {
    json!({"stamp": {"sec": 0, "nanosec": 0}, "frame_id": "base_link"})
}

fn seconds(point: &Value) -> f64 {
    let due = &point["time_from_start"];
    due["sec"].as_f64().unwrap() + due["nanosec"].as_f64().unwrap() / 1e9
}

#[test]
fn the_arm_slows_step_by_step_as_a_person_walks_up_and_then_holds() {
    let example = |name| fs::read_to_string(repository().join("examples/cobot").join(name));
    let ping = "action ping { n: int } stale never fallback none\nhard rule heard: ping.n >= 0";
    let folder = Folder::new(&(example("rules.wai").unwrap() + ping), "");
    folder.write("ur5e.urdf", example("ur5e.urdf").unwrap());
    let mut live = Live::start_in(folder, &["--sim-time"]);
    let names = JOINTS.map(|joint| format!("{joint}_joint"));
    let (mut pan, mut rate, mut rates) = (0.0, 1.0, Vec::new());
    for step in 0..40 {
        let time = f64::from(step) * 0.05;
        let person = json!({
            "position": {"x": 2.5 - time, "y": 0, "z": 0.5},
            "orientation": {"x": 0, "y": 0, "z": 0, "w": 1}
        });
        live.send(json!({
            "time": time, "event": "joints", "header": header(), "name": names,
            "position": pose(pan), "velocity": [rate, 0, 0, 0, 0, 0], "effort": []
        }));
        live.send(json!({"time": time, "event": "people", "header": header(), "poses": [person]}));
        if step == 0 {
            let points = [0, 2].map(|due| {
                json!({
                    "positions": pose(due.into()), "velocities": [], "accelerations": [],
                    "effort": [], "time_from_start": {"sec": due, "nanosec": 0}
                })
            });
            live.send(json!({
                "time": 0, "event": "plan", "header": header(), "joint_names": names,
                "points": points
            }));
        }
        // The answer to a ping shows that all before it have been judged.
        let before = live.seen.len();
        live.send(json!({"time": time, "event": "ping", "n": step}));
        while live.next("action")["action"] != "ping" {}
        for line in &live.seen[before..] {
            let Some(points) = line["released"]["points"].as_array() else { continue };
            let [first, last] = [0, points.len() - 1].map(|at| &points[at]);
            let [start, goal] = [first, last].map(|it| it["positions"][0].as_f64().unwrap());
            assert!((start - pan).abs() < 1e-6, "{line} would make the arm jump from {pan}");
            rate = (goal - start) / seconds(last);
            rates.push(rate);
        }
        pan += rate * 0.05;
    }
    assert!(rates.len() > 5 && rates.is_sorted_by(|a, b| a > b), "{rates:?}");
    assert_eq!((rates[0], rate), (1.0, 0.0));
    live.replays();
}

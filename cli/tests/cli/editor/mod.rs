//! `wai lsp`, over its standard input and output.

mod client;
mod findings;
mod jobs;
mod models;
mod names;
mod typing;

const RULES: &str = "\
use std.ros.sensor_msgs.LaserScan
use std.lidar.clearance

enum Mode { Idle, Run }
type Point { x: f64<m>, y: f64<m> }
event scan: LaserScan
event state {
  /// What the operator chose.
  mode: Mode,
  path: [Point],
} stale 1 s
action cmd { v: f64<m/s>, w: f64<rad/s> } stale 1 s fallback { v: 0 m/s, w: 0 rad/s }

const TOP = 1 m/s
let reach = TOP * 2 s
/// Twice as far.
fn double(gap: f64<m>, more: f64<m>) -> f64<m> = 2 * gap + more

/// Never too fast.
hard rule top_speed: cmd.v <= TOP
hard rule idle: if state.mode == Mode.Idle then cmd.v == 0 m/s
hard property frees reports: clearance(scan) < reach -> eventually[0 s:20 s] clearance(scan) >= reach

test \"fast\" {
  at 0 s: cmd { v: 2 m/s, w: 0 rad/s } expect blocked by top_speed
}
";

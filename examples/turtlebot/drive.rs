//! Simulates a small robot that drives round a room with no gate, and prints what its lidar and its
//! controller publish as JSON Lines. The controller and the lidar have faults for the rules to find.

use std::f64::consts::TAU;
use std::io::{self, BufWriter, Write};
use std::ops::Range;

/// The room's size in metres.
const ROOM: [f64; 2] = [3.0, 2.0];
const BEAMS: u32 = 360;
const TICK_SECONDS: f64 = 0.1;
const TICKS: u32 = 300;
const TICKS_PER_SCAN: u32 = 2;

// The faults, in ticks.
const TOO_FAST: Range<u32> = 20..26;
const LIDAR_SILENT: Range<u32> = 151..164;
const NOT_A_NUMBER: u32 = 170;
const CONTROLLER_SILENT: Range<u32> = 280..TICKS;

struct Robot {
    position: [f64; 2],
    heading: f64,
}

impl Robot {
    /// How far the wall is at this angle from straight ahead.
    fn range(&self, angle: f64) -> f64 {
        let (sin, cos) = (self.heading + angle).sin_cos();
        let along = |axis: usize, part: f64| {
            let room =
                if part > 0.0 { ROOM[axis] - self.position[axis] } else { self.position[axis] };
            room / part.abs()
        };
        along(0, cos).min(along(1, sin))
    }

    fn advance(&mut self, speed: f64, turn: f64) {
        self.position[0] += speed * TICK_SECONDS * self.heading.cos();
        self.position[1] += speed * TICK_SECONDS * self.heading.sin();
        self.heading += turn * TICK_SECONDS;
    }
}

pub fn write_trace(out: &mut impl Write) -> io::Result<()> {
    let mut robot = Robot { position: [0.9, 1.0], heading: 0.0 };
    let mut is_turning = false;
    for tick in 0..TICKS {
        let time = f64::from(tick) * TICK_SECONDS;
        if tick % TICKS_PER_SCAN == 0 && !LIDAR_SILENT.contains(&tick) {
            write_scan(out, time, &robot)?;
        }
        // It turns away later than the rules allow, and more sharply than they prefer.
        is_turning = robot.range(0.0) < if is_turning { 2.0 } else { 0.25 };
        let (speed, turn) = match is_turning {
            true => (0.0, 1.5),
            false => (if TOO_FAST.contains(&tick) { 0.4 } else { 0.2 }, 0.0),
        };
        robot.advance(speed, turn);
        if !CONTROLLER_SILENT.contains(&tick) {
            let turn = if tick == NOT_A_NUMBER { "null".to_owned() } else { turn.to_string() };
            let twist = format!(r#""linear":{{"x":{speed}}},"angular":{{"z":{turn}}}"#);
            writeln!(out, r#"{{"time":{time:.1},"event":"cmd",{twist}}}"#)?;
        }
    }
    out.flush()
}

fn write_scan(out: &mut impl Write, time: f64, robot: &Robot) -> io::Result<()> {
    let increment = TAU / f64::from(BEAMS);
    let beam = |index| format!("{:.3}", robot.range(f64::from(index) * increment));
    let ranges = (0..BEAMS).map(beam).collect::<Vec<_>>().join(",");
    let angles = format!(
        r#""angle_min":0,"angle_max":{:.7},"angle_increment":{increment:.9}"#,
        TAU - increment
    );
    let limits = r#""range_min":0.12,"range_max":3.5"#;
    writeln!(out, r#"{{"time":{time:.1},"event":"scan",{angles},{limits},"ranges":[{ranges}]}}"#)
}

fn main() -> io::Result<()> {
    write_trace(&mut BufWriter::new(io::stdout().lock()))
}

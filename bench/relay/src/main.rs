//! A bare rustdds relay, and the robot that times it beside the gate.
//!
//! `relay bare`, `relay ping ROUND_TRIPS` or `relay flood SECONDS`. The relay's topics lie under
//! `/bare`, and the gate's under `/wai`.

mod dds;

use std::time::{Duration, Instant};

use rustdds::bytes::Bytes;

use crate::dds::{Peer, Reader, Writer};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TWIST: &str = "geometry_msgs::msg::dds_::Twist_";
const SCAN: &str = "sensor_msgs::msg::dds_::LaserScan_";
const SCAN_PERIOD: Duration = Duration::from_millis(25);
const COMMAND_PERIOD: Duration = Duration::from_micros(200);
const BEAMS: u32 = 360;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let peer = Peer::join()?;
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["bare"] => relay(&peer),
        ["ping", count] => ping(&peer, count.parse()?),
        ["flood", seconds] => flood(&peer, seconds.parse()?),
        _ => Err("usage: relay bare | ping ROUND_TRIPS | flood SECONDS".into()),
    }
}

/// It is sent the same scans as the gate, and does not look at them.
fn relay(peer: &Peer) -> Result<()> {
    let (_scans, input) =
        (peer.reader("bare/scan", SCAN)?, peer.reader("bare/cmd_vel_raw", TWIST)?);
    let output = peer.writer("bare/cmd_vel", TWIST)?;
    loop {
        if let Some(body) = input.take(Duration::MAX)? {
            output.send(body)?;
        }
    }
}

/// The controller, the lidar and the motors around one contender.
struct Robot {
    lidar: Writer,
    controller: Writer,
    motors: Reader,
    scanned_at: Instant,
    sent: u64,
}

impl Robot {
    fn connect(peer: &Peer, namespace: &str) -> Result<Robot> {
        let mut robot = Robot {
            lidar: peer.writer(&format!("{namespace}/scan"), SCAN)?,
            controller: peer.writer(&format!("{namespace}/cmd_vel_raw"), TWIST)?,
            motors: peer.reader(&format!("{namespace}/cmd_vel"), TWIST)?,
            scanned_at: Instant::now(),
            sent: 0,
        };
        for _ in 0..600 {
            if robot.round_trip(Duration::from_millis(100))?.is_some() {
                return Ok(robot);
            }
        }
        Err(format!("nothing passes under /{namespace}").into())
    }

    fn scan_if_due(&mut self) -> Result<()> {
        if self.scanned_at.elapsed() >= SCAN_PERIOD {
            self.scanned_at = Instant::now();
            let limits = [0.0, 6.26, 0.0175, 0.0, 0.025, 0.12, 3.5].map(f32::to_bits);
            let ranges = (0..BEAMS).map(|beam| (2.0 + beam as f32 / 500.0).to_bits());
            let words =
                [0, 0, 1, 0].into_iter().chain(limits).chain([BEAMS]).chain(ranges).chain([0]);
            self.lidar.send(words.flat_map(u32::to_le_bytes).collect())?;
        }
        Ok(())
    }

    /// Its number rides in `linear.z`, which is 0 in a fallback.
    fn propose(&mut self) -> Result<()> {
        self.sent += 1;
        let twist = [0.2, 0.0, self.sent as f64, 0.0, 0.0, 0.1];
        self.controller.send(twist.into_iter().flat_map(f64::to_le_bytes).collect())
    }

    fn receive(&self, patience: Duration) -> Result<Option<u64>> {
        let number = |body: Bytes| Some(f64::from_le_bytes(*body.get(16..)?.first_chunk()?) as u64);
        Ok(self.motors.take(patience)?.and_then(number))
    }

    fn round_trip(&mut self, patience: Duration) -> Result<Option<Duration>> {
        self.scan_if_due()?;
        let start = Instant::now();
        self.propose()?;
        while let Some(left) = patience.checked_sub(start.elapsed()) {
            if self.receive(left)? == Some(self.sent) {
                return Ok(Some(start.elapsed()));
            }
        }
        Ok(None)
    }
}

/// The two take turns, so that they share the machine's moods. Prints each one's median and 99th
/// percentile in microseconds, and how many commands never came back.
fn ping(peer: &Peer, count: usize) -> Result<()> {
    let mut robots = [Robot::connect(peer, "bare")?, Robot::connect(peer, "wai")?];
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..count {
        for (robot, times) in robots.iter_mut().zip(&mut times) {
            std::thread::sleep(COMMAND_PERIOD);
            times.extend(robot.round_trip(Duration::from_secs(1))?);
        }
    }
    for mut times in times {
        times.sort();
        let at = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1e6;
        println!("{} {} {}", at(50), at(99), count - times.len());
    }
    Ok(())
}

/// Prints how many commands were sent to the gate, and how many came back.
fn flood(peer: &Peer, seconds: u64) -> Result<()> {
    let mut robot = Robot::connect(peer, "wai")?;
    let (first, start, mut received) = (robot.sent, Instant::now(), 0);
    let total = (Duration::from_secs(seconds).as_nanos() / COMMAND_PERIOD.as_nanos()) as u64;
    while received < total && start.elapsed().as_secs() < seconds + 5 {
        robot.scan_if_due()?;
        let due = (start.elapsed().as_nanos() / COMMAND_PERIOD.as_nanos()) as u64;
        if robot.sent - first < due.min(total) {
            robot.propose()?;
        }
        let is_behind = robot.sent - first < due.min(total);
        let patience = if is_behind { Duration::ZERO } else { COMMAND_PERIOD / 2 };
        received += u64::from(robot.receive(patience)? > Some(first));
    }
    println!("{} {received}", robot.sent - first);
    Ok(())
}

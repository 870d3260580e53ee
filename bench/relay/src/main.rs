//! A bare relay on the same `rcl` as the gate, and the robot that times the two.
//!
//! The relay's topics lie under `/bare`, and the gate's under `/wai`.

use std::thread;
use std::time::{Duration, Instant};

use wai_ros::cdr::Writer;
use wai_ros::{Delivery, Node, Publication, Sample, Subscription};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: relay bare | clouds NAMESPACE | flood SECONDS \
                     | ping ROUND_TRIPS PAUSE_MICROSECONDS NAMESPACE...";
const TWIST: &str = "geometry_msgs/msg/Twist";
const SCAN: &str = "sensor_msgs/msg/LaserScan";
const CLOUD: &str = "sensor_msgs/msg/PointCloud2";
const SCAN_PERIOD: Duration = Duration::from_millis(25);
const FLOOD_PERIOD: Duration = Duration::from_micros(200);
const CLOUD_PERIOD: Duration = Duration::from_millis(100);
const CLOUD_BYTES: usize = 4 << 20;
const BEAMS: usize = 360;
const DEPTH: usize = 4096;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let words = Vec::from_iter(arguments.iter().map(String::as_str));
    let node = Node::new(words.first().ok_or(USAGE)?, "", &[])?;
    match words[..] {
        ["bare"] => relay(&node),
        ["clouds", namespace] => clouds(&node, namespace),
        ["flood", seconds] => flood(&node, seconds.parse()?),
        ["ping", count, pause, ref namespaces @ ..] => {
            ping(&node, count.parse()?, Duration::from_micros(pause.parse()?), namespaces)
        }
        _ => Err(USAGE.into()),
    }
}

fn subscribe(node: &Node, topic: &str, type_name: &str, depth: usize) -> Result<Subscription> {
    let mut subscription = Subscription::new(topic, type_name, depth, type_name == CLOUD);
    subscription.request(node, &[Delivery::RELIABLE])?;
    Ok(subscription)
}

fn take(subscription: &mut Subscription) -> Option<Sample> {
    subscription.next_arrival(true).and_then(|_| subscription.take())
}

/// It is sent the same scans and clouds as the gate, and does not look at them.
fn relay(node: &Node) -> Result<()> {
    let mut commands = subscribe(node, "/bare/cmd_vel_raw", TWIST, DEPTH)?;
    let mut others =
        [subscribe(node, "/bare/scan", SCAN, 64)?, subscribe(node, "/bare/cloud", CLOUD, 64)?];
    let motors = node.advertise("/bare/cmd_vel", TWIST, 256)?;
    loop {
        match take(&mut commands) {
            Some(command) => motors.send(&command.bytes)?,
            None if others.iter_mut().find_map(take).is_some() => {}
            None => thread::park(),
        }
    }
}

/// A message that so far has a blank `std_msgs/Header`.
fn headed() -> Writer {
    let mut writer = Writer::default();
    writer.count(0).count(0).text("");
    writer
}

fn clouds(node: &Node, namespace: &str) -> Result<()> {
    let camera = node.advertise(&format!("/{namespace}/cloud"), CLOUD, 5)?;
    // One row of points of 16 bytes, with no named fields.
    let mut cloud = (headed().count(1).count(CLOUD_BYTES / 16).count(0).byte(false))
        .count(16)
        .count(CLOUD_BYTES)
        .count(CLOUD_BYTES)
        .finish();
    cloud.resize(cloud.len() + CLOUD_BYTES + 1, 1);
    let mut due = Instant::now();
    loop {
        camera.send(&cloud)?;
        due += CLOUD_PERIOD;
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
}

/// The controller, the lidar and the motors around one contender.
struct Robot {
    lidar: Publication,
    controller: Publication,
    motors: Subscription,
    scanned_at: Instant,
    sent: u64,
}

impl Robot {
    fn connect(node: &Node, namespace: &str) -> Result<Robot> {
        let mut robot = Robot {
            lidar: node.advertise(&format!("/{namespace}/scan"), SCAN, 5)?,
            controller: node.advertise(&format!("/{namespace}/cmd_vel_raw"), TWIST, DEPTH)?,
            motors: subscribe(node, &format!("/{namespace}/cmd_vel"), TWIST, DEPTH)?,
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
            let mut scan = headed();
            for limit in [0.0f32, 6.26, 0.0175, 0.0, 0.025, 0.12, 3.5] {
                scan.number(limit.to_le_bytes());
            }
            let ranges = Vec::from_iter((0..BEAMS).map(|beam| 2.0 + beam as f32 / 500.0));
            scan.list(&ranges, |scan, range| _ = scan.number(range.to_le_bytes()));
            self.lidar.send(&scan.count(0).finish())?;
        }
        Ok(())
    }

    /// Its number rides in `linear.z`, which is 0 in a fallback.
    fn propose(&mut self) -> Result<()> {
        self.sent += 1;
        let mut twist = Writer::default();
        for value in [0.2, 0.0, self.sent as f64, 0.0, 0.0, 0.1] {
            twist.number(value.to_le_bytes());
        }
        Ok(self.controller.send(&twist.finish())?)
    }

    /// It may give up before its `patience` is over.
    fn receive(&mut self, patience: Duration) -> Option<u64> {
        let Some(command) = take(&mut self.motors) else {
            thread::park_timeout(patience);
            return None;
        };
        Some(f64::from_le_bytes(*command.bytes.get(20..)?.first_chunk()?) as u64)
    }

    fn round_trip(&mut self, patience: Duration) -> Result<Option<Duration>> {
        self.scan_if_due()?;
        let start = Instant::now();
        self.propose()?;
        while let Some(left) = patience.checked_sub(start.elapsed()) {
            if self.receive(left) == Some(self.sent) {
                return Ok(Some(start.elapsed()));
            }
        }
        Ok(None)
    }
}

/// The contenders take turns, so that they share the machine's moods. Prints each one's median,
/// 99th percentile and slowest in microseconds, and how many commands never came back.
fn ping(node: &Node, count: usize, pause: Duration, namespaces: &[&str]) -> Result<()> {
    /// Round trips that are not counted, while discovery is still busy.
    const WARM_UP: usize = 1000;
    let robots = namespaces.iter().map(|namespace| Robot::connect(node, namespace));
    let mut robots = robots.collect::<Result<Vec<_>>>()?;
    let mut times = vec![Vec::new(); robots.len()];
    for turn in 0..WARM_UP + count {
        for (robot, times) in robots.iter_mut().zip(&mut times) {
            thread::sleep(pause);
            let time = robot.round_trip(Duration::from_secs(1))?;
            times.extend(time.filter(|_| turn >= WARM_UP));
        }
    }
    for mut times in times {
        times.sort();
        let at = |percent: usize| times[(times.len() - 1) * percent / 100].as_secs_f64() * 1e6;
        println!("{} {} {} {}", at(50), at(99), at(100), count - times.len());
    }
    Ok(())
}

/// Prints how many commands were sent to the gate, and how many came back.
fn flood(node: &Node, seconds: u64) -> Result<()> {
    let mut robot = Robot::connect(node, "wai")?;
    let (first, start, mut received) = (robot.sent, Instant::now(), 0);
    let total = (Duration::from_secs(seconds).as_nanos() / FLOOD_PERIOD.as_nanos()) as u64;
    while received < total && start.elapsed().as_secs() < seconds + 5 {
        robot.scan_if_due()?;
        let due = (start.elapsed().as_nanos() / FLOOD_PERIOD.as_nanos()) as u64;
        if robot.sent - first < due.min(total) {
            robot.propose()?;
        }
        let is_behind = robot.sent - first < due.min(total);
        let patience = if is_behind { Duration::ZERO } else { FLOOD_PERIOD / 2 };
        received += u64::from(robot.receive(patience) > Some(first));
    }
    println!("{} {received}", robot.sent - first);
    Ok(())
}

//! What a robot and its surroundings looked like from above: its path, its scans and its zones.
//!
//! A replay decodes only the fields that rules read. So the recording is read once more for this,
//! which leaves the verdicts alone and can take in topics that the rules do not declare.

mod frames;
mod plan;
mod series;

use std::path::Path;

use wai_program::{Program, Zone};
use wai_schema::{Batch, Datum, Event, RecordRef, Schema};
use wai_trace::{Options, Trace, TraceError};

use self::frames::{Frames, Transform};
use self::plan::{Locator, Plan};
pub use self::series::{Held, Series};

/// The frame that a robot is taken to have, unless its odometry names another.
const BASE_FRAME: &str = "base_link";
/// A pose takes as much room as this many beams.
const POSE_WEIGHT: usize = 8;

/// x and y in metres, and the heading in radians. Each is NaN if it is unknown.
pub type Pose = [f64; 3];

/// One robot.
#[derive(Debug)]
pub struct Scene {
    /// Its module instance, or empty.
    pub name: String,
    /// What tells where it is, and what that said.
    pub path: Option<(String, Series<Pose>)>,
    pub scanners: Vec<Scanner>,
    pub zones: Vec<Zone>,
}

#[derive(Debug)]
pub struct Scanner {
    pub name: String,
    /// In nanoseconds.
    pub stale: Option<i64>,
    pub placed_by: PlacedBy,
    pub scans: Series<Scan>,
}

/// What says where a scanner sits on its robot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlacedBy {
    Rules,
    Tf,
    /// It is taken to sit at the centre and look ahead.
    Nothing,
}

#[derive(Debug)]
pub struct Scan {
    /// The robot's, as the scan came.
    pub robot: Pose,
    /// On the robot's floor: the scanner's origin, and where a metre along its x and its y leads.
    pub mount: Option<[[f64; 2]; 3]>,
    pub angle_min: f64,
    pub angle_increment: f64,
    /// In metres. NaN is a beam that found nothing or was lost.
    pub ranges: Vec<f32>,
}

/// What to read.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub program: &'a Program,
    /// An event for each of `Odometry` and `TFMessage`, for topics that the rules do not declare.
    pub messages: &'a Schema,
    pub options: &'a Options,
    /// The times, in order, at which whatever was the latest is kept.
    pub moments: &'a [i64],
    /// About how many beams may be kept in all.
    pub room: usize,
}

/// A scene for each robot that has a position or a scan in the recording.
pub fn read(path: &Path, request: Request<'_>) -> Result<Vec<Scene>, TraceError> {
    let Plan { schema, mut robots, hops } = Plan::new(path, request);
    if robots.is_empty() {
        return Ok(Vec::new());
    }
    let (mut trace, mut batch) = (Trace::open(path, &schema, request.options)?, Batch::new());
    let (mut frames, moments) = (Frames::default(), request.moments);
    loop {
        match trace.fill(&mut batch) {
            Ok(true) => {}
            Err(error) if !error.is_cut_short => return Err(error),
            _ => break,
        }
        for (time, record) in batch.records(&schema) {
            let Some((id, record)) = record else { continue };
            let message = Message { event: &schema[id], record };
            if hops.contains(&id) {
                frames.learn(message);
            }
            for robot in &mut robots {
                match &robot.locator {
                    Locator::Event(event, fields) if *event == id => {
                        if let Some(frame) = message.text("child_frame_id") {
                            robot.frame = frame;
                        }
                        robot.arrive(time, fields.read(message), moments);
                    }
                    Locator::Tf if hops.contains(&id) => robot.follow(time, &frames, moments),
                    _ => {}
                }
                for scanner in robot.scanners.iter_mut().filter(|it| it.event == id) {
                    let by_tf = || frames.between(&robot.frame, &message.text("header.frame_id")?);
                    let scan = Scan::new(message, robot.pose, scanner.mount.or_else(by_tf));
                    scanner.scans.push(time, scan.ranges.len() + POSE_WEIGHT, scan, moments);
                }
            }
        }
    }
    Ok(robots.into_iter().filter_map(|robot| robot.finish(moments)).collect())
}

/// A scene that is being read.
struct Robot {
    name: String,
    locator: Locator,
    /// What to call the source of its poses.
    source: String,
    frame: String,
    pose: Pose,
    poses: Series<Pose>,
    scanners: Vec<Lidar>,
    zones: Vec<Zone>,
}

struct Lidar {
    event: wai_schema::EventId,
    name: String,
    stale: Option<i64>,
    /// If the rules state it.
    mount: Option<Transform>,
    scans: Series<Scan>,
}

impl Robot {
    fn arrive(&mut self, time: i64, pose: Pose, moments: &[i64]) {
        self.pose = pose;
        self.poses.push(time, POSE_WEIGHT, pose, moments);
    }

    fn follow(&mut self, time: i64, frames: &Frames, moments: &[i64]) {
        let (root, place) = frames.climb(&self.frame);
        if root == self.frame {
            return;
        }
        // Poses in two frames make no path.
        let source = format!("{} in {root}", self.frame);
        if source != self.source {
            self.source = source;
            self.poses.clear();
        }
        self.arrive(time, place.on_floor(), moments);
    }

    fn finish(mut self, moments: &[i64]) -> Option<Scene> {
        self.poses.close(moments);
        let is_located = self.poses.iter().any(|it| it.value[0].is_finite());
        let scanners = self.scanners.into_iter().filter_map(|mut lidar| {
            lidar.scans.close(moments);
            // A recording may have its static transforms after its first scans.
            let first = lidar.scans.iter().find_map(|it| it.value.mount);
            let placed_by = match first {
                None => PlacedBy::Nothing,
                Some(_) if lidar.mount.is_some() => PlacedBy::Rules,
                Some(_) => PlacedBy::Tf,
            };
            lidar.scans.values_mut().for_each(|scan| scan.mount = scan.mount.or(first));
            let has_angles = lidar.scans.iter().any(|it| it.value.angle_increment.is_finite());
            let Lidar { name, stale, scans, .. } = lidar;
            has_angles.then_some(Scanner { name, stale, placed_by, scans })
        });
        let (scanners, path) = (Vec::from_iter(scanners), (self.source, self.poses));
        self.zones.retain(|zone| is_located || zone.fixed_at.is_none());
        let (name, zones, path) = (self.name, self.zones, is_located.then_some(path));
        (is_located || !scanners.is_empty()).then_some(Scene { name, path, scanners, zones })
    }
}

impl Scan {
    fn new(message: Message<'_>, robot: Pose, mount: Option<Transform>) -> Scan {
        let (least, most) = (message.number("range_min"), message.number("range_max"));
        // As in `std.lidar`: -inf is too close to measure, and a `range_max` of 0 sets no limit.
        let reach = if most > least { most } else { f64::MAX };
        let distance = |range: f64| match range {
            f64::NEG_INFINITY => 0.0,
            _ if range > 0.0 && range <= reach => range as f32,
            _ => f32::NAN,
        };
        let ranges =
            message.elements("ranges").map(|(record, slot)| distance(number(record, slot)));
        Scan {
            robot,
            mount: mount.map(Transform::shadow),
            angle_min: message.number("angle_min"),
            angle_increment: message.number("angle_increment"),
            ranges: ranges.collect(),
        }
    }
}

/// A record whose fields are read by their dotted names.
#[derive(Clone, Copy)]
struct Message<'a> {
    event: &'a Event,
    record: RecordRef<'a>,
}

impl<'a> Message<'a> {
    fn slot(self, path: &str) -> Option<&'a wai_schema::Slot> {
        self.event.field(path).filter(|slot| slot.is_stored())
    }

    /// In SI units, or NaN.
    fn number(self, path: &str) -> f64 {
        self.slot(path).map_or(f64::NAN, |slot| number(self.record, slot))
    }

    fn text(self, path: &str) -> Option<String> {
        frames::name(self.record.get(self.slot(path)?))
    }

    fn elements(self, path: &str) -> impl Iterator<Item = (RecordRef<'a>, &'a wai_schema::Slot)> {
        let found = match self.slot(path).map(|slot| self.record.get(slot)) {
            Some(Datum::Array { array, first, len }) => Some((array, first, len)),
            _ => None,
        };
        found.into_iter().flat_map(|(array, first, len)| {
            (0..len).map(move |index| (first.element(array, index), &array.element))
        })
    }
}

/// In SI units, or NaN.
fn number<'a>(record: RecordRef<'a>, slot: &'a wai_schema::Slot) -> f64 {
    let value = match record.get(slot) {
        Datum::F64(value) => value,
        Datum::F32(value) => value.into(),
        Datum::Int(value) => value as f64,
        _ => f64::NAN,
    };
    value * plan::scale(slot).unwrap_or(f64::NAN)
}

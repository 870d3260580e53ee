//! Which topics a draft declares, which of them are commands, and what is worth measuring.
//!
//! All that is judged by a name is here.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use wai::schema::Kind;
use wai::trace::{FieldType, Fields};

use crate::library::Library;
use crate::topic::{Form, Leaf, Merged, Topic};
use crate::words::{Names, has_word, literal, words};

/// Unless the user names them.
const MAX_INPUTS: usize = 24;
const MAX_SIGNALS: usize = 32;
const MAX_JOINTS: usize = 16;
const MAX_APPROACHES: usize = 8;

/// What ROS and wai record of themselves.
const PLUMBING: [&str; 6] =
    ["rosout", "rosout_agg", "parameter_events", "events/write_split", "clock", "statistics"];
const VELOCITY_TYPES: &str = "Twist TwistStamped AckermannDrive AckermannDriveStamped";
/// Their numbers describe the data, and not the robot.
const BULKY_TYPES: &str = "Image CompressedImage CameraInfo PointCloud PointCloud2 OccupancyGrid \
    GridCells LaserScan MultiEchoLaserScan MapMetaData Marker Clock Time Header TimeReference";
const COMMAND_WORDS: &str = "cmd command commands teleop drive setpoint";
const MEASUREMENT_WORDS: &str = "odom odometry measured measurement estimate estimated feedback \
    actual state status gps fix local filtered truth current raw_vel";
const SPEED_WORDS: &str = "v w vx vy vz wz vel velocity speed omega linear angular rate";
const STEERING_WORDS: &str = "steer steering throttle";
const BOOKKEEPING_WORDS: &str = "header stamp timestamp time seq sequence id index counter frame \
    sec nanosec covariance variance layout reserved padding version checksum crc";
const ROTATION_WORDS: &str = "orientation rotation quaternion q";
const PLACE_WORDS: &str = "pose translation latitude longitude lat lon yaw theta heading";
/// A scan that was made from another.
const COPY_WORDS: &str = "stable filtered projected downsampled throttled";
const DISTANCE_NAMES: &str = "range distance gap clearance nearest dist";
/// Of the hundred or so topics in a PX4 log, those that say where the vehicle is and how it fares.
const FLIGHT_TOPICS: &str = "vehicle_local_position vehicle_global_position \
    vehicle_angular_velocity vehicle_acceleration battery_status";
const FORWARD_NAMES: &str = "v vx vel speed velocity linear linear_x linear_velocity linear_speed";

/// A topic that the draft declares.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub topic: Topic,
    /// The fallback, if it is a velocity command.
    pub command: Option<String>,
    pub signals: Vec<Signal>,
    /// The fields that cannot be declared.
    pub dropped: Vec<String>,
}

/// Something to measure at each message.
#[derive(Clone, Debug)]
pub struct Signal {
    pub leaf: Leaf,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Amount,
    /// The element of a `JointState`'s array for the joint of this name.
    Joint(String),
    /// Its range says where the robot went, which the next run need not repeat.
    Place,
    /// The beams of a `LaserScan`.
    Scan,
    /// Beams with no `range_min`.
    Beams,
}

/// A speed ahead and a distance to obstacles, each as an input and one of its signals.
#[derive(Clone, Copy, Debug)]
pub struct Approach {
    pub speed: (usize, usize),
    pub distance: (usize, usize),
}

pub struct Plan {
    pub inputs: Vec<Input>,
    pub approaches: Vec<Approach>,
    /// The topics that are not declared, by the reason.
    pub left_out: BTreeMap<String, Vec<String>>,
    /// With the inputs' names taken.
    pub names: Names,
}

impl Plan {
    /// Declares those that are `chosen`, or else the most telling. `unnamed` stands for no name.
    pub fn new(all: &[Merged], chosen: &[&Merged], unnamed: &str, library: &mut Library) -> Plan {
        let (mut topics, mut left_out) = (Vec::new(), BTreeMap::<String, Vec<String>>::new());
        let mut leave =
            |name: &str, why: &str| left_out.entry(why.into()).or_default().push(name.into());
        let has_other = all.iter().any(|merged| merged.count() > 0 && !is_plumbing(merged));
        for merged in if chosen.is_empty() { all.iter().collect() } else { chosen.to_vec() } {
            let name = merged.listed.name.as_str();
            match () {
                _ if merged.count() == 0 => leave(name, "no message came"),
                _ if is_plumbing(merged) && has_other && chosen.is_empty() => {
                    leave(name, "not about the robot")
                }
                _ if literal(name).is_none() => leave(name, "no string can hold the name"),
                _ => match merged.typed(library) {
                    Ok(topic) => topics.push(Input::new(topic)),
                    Err(why) => leave(name, &why),
                },
            }
        }
        topics.sort_by_key(|input| (input.rank(), Reverse(input.topic.count())));
        if chosen.is_empty() && topics.len() > MAX_INPUTS {
            for input in topics.split_off(MAX_INPUTS) {
                leave(&input.topic.name, "to keep the draft short; choose with `--topic`");
            }
        }
        topics.sort_by_key(|input| (input.rank(), input.topic.name.clone()));
        let names = name(&mut topics, all, unnamed);
        Plan { approaches: approaches(&topics), inputs: topics, left_out, names }
    }
}

fn is_plumbing(Merged { listed, .. }: &Merged) -> bool {
    listed.name.strip_prefix('/').is_some_and(|it| it.starts_with("wai/") || PLUMBING.contains(&it))
}

/// In a text trace an event's name overrides a topic, so none may take that of another.
fn name(inputs: &mut [Input], all: &[Merged], unnamed: &str) -> Names {
    let bare = |name: &str| name.trim_start_matches('/').to_lowercase().replace([' ', '-'], "_");
    let mut names = Names::new();
    for input in inputs.iter_mut() {
        let own = Names::spelling(&input.topic.name);
        if own == input.topic.name.trim_start_matches('/') && names.reserve(&own) {
            input.name = own;
        }
    }
    let others = all.iter().map(|merged| &merged.listed.name);
    let mut owners = BTreeMap::<String, usize>::new();
    others.for_each(|name| *owners.entry(bare(name)).or_default() += 1);
    for input in inputs.iter_mut().filter(|input| input.name.is_empty()) {
        let text = if input.topic.name.is_empty() { unnamed } else { &input.topic.name };
        let is_free = |name: &String| {
            owners.get(name).is_none_or(|&count| count == 1 && *name == bare(&input.topic.name))
        };
        input.name = std::iter::repeat_with(|| names.value(text)).find(is_free).unwrap_or_default();
    }
    owners.keys().for_each(|name| _ = names.reserve(name));
    names
}

impl Input {
    fn new(mut topic: Topic) -> Input {
        let dropped = topic.drop_undeclarable();
        let leaves = topic.leaves();
        let command = fallback(&topic, &leaves).filter(|_| dropped.is_empty());
        let has_beams = |leaf: &&Leaf| leaf.path == "ranges" && leaf.is_array && leaf.is_number();
        let signals = match leaves.iter().find(has_beams).cloned() {
            Some(leaf) if topic.is_any("LaserScan") && matches!(topic.form, Form::Library(_)) => {
                vec![Signal { leaf, role: Role::Scan }]
            }
            Some(leaf) if leaf.scalar.kind.is_float() => vec![Signal { leaf, role: Role::Beams }],
            _ if topic.is_any(BULKY_TYPES) => Vec::new(),
            _ => signals(leaves),
        };
        Input { name: String::new(), topic, command, signals, dropped }
    }

    /// Measures the position of each of these joints by itself, since each has limits of its own.
    pub fn split_joints(&mut self, joints: &[String]) {
        let is_positions = |signal: &Signal| signal.leaf.path == "position" && signal.leaf.is_array;
        let Some(index) = self.signals.iter().position(is_positions) else { return };
        if (1..=MAX_JOINTS).contains(&joints.len()) && joints.iter().all(|it| literal(it).is_some())
        {
            let leaf = self.signals.remove(index).leaf;
            let joints = joints.iter().filter(|joint| !has_word(joint, "wheel caster"));
            self.signals.extend(
                joints.map(|it| Signal { leaf: leaf.clone(), role: Role::Joint(it.clone()) }),
            );
        }
    }

    /// Whether its name says that it is a command, though it is none that zero is known to stop.
    pub fn is_other_command(&self) -> bool {
        self.command.is_none() && has_word(&self.topic.name, "cmd command commands")
    }

    /// Whether it reports the state of the whole robot.
    pub fn is_central(&self) -> bool {
        self.topic.is_any("Odometry") || is_one_of(&self.topic.name, FLIGHT_TOPICS)
    }

    /// The lower, the more it says of how the robot moves.
    fn rank(&self) -> u8 {
        match () {
            _ if self.command.is_some() => 0,
            _ if self.distance().is_some() => 1,
            _ if self.signals.is_empty() => 6,
            _ if self.topic.count() <= self.topic.arrivals.len() as u64 => 5,
            _ if self.is_central() => 2,
            _ if self.signals.iter().any(|it| !it.leaf.scalar.unit.is_empty()) => 3,
            _ => 4,
        }
    }

    fn speed(&self) -> Option<usize> {
        self.signals.iter().position(|Signal { leaf, .. }| {
            !leaf.is_array
                && (leaf.path.ends_with("linear.x") || is_one_of(leaf.name(), FORWARD_NAMES))
        })
    }

    fn distance(&self) -> Option<usize> {
        self.signals.iter().position(|Signal { leaf, role }| {
            matches!(role, Role::Scan | Role::Beams)
                || !leaf.is_array
                    && leaf.scalar.kind.is_float()
                    && is_one_of(&leaf.path, DISTANCE_NAMES)
        })
    }

    /// An expression for a signal.
    pub fn expression(&self, signal: &Signal) -> String {
        let (name, path) = (&self.name, &signal.leaf.path);
        match &signal.role {
            Role::Joint(joint) => {
                format!(
                    "{name}.{path}[index_of({name}.name, {})]",
                    literal(joint).unwrap_or_default()
                )
            }
            Role::Amount | Role::Place => format!("{name}.{path}"),
            Role::Scan => format!("clearance({name})"),
            Role::Beams => format!("min(value for value in {name}.{path} if (value > 0) ?? false)"),
        }
    }
}

fn is_one_of(name: &str, names: &str) -> bool {
    names.split(' ').any(|it| it.eq_ignore_ascii_case(name))
}

/// What stops the robot, if the topic is a command of nothing but velocities and steering.
fn fallback(topic: &Topic, leaves: &[Leaf]) -> Option<String> {
    let (name, is_typed) = (&topic.name, topic.is_any(VELOCITY_TYPES));
    let is_reading = has_word(name, MEASUREMENT_WORDS)
        || topic.is_any("TwistStamped") && has_word(name, "vel velocity twist speed");
    let is_command = has_word(name, "cmd command") && is_typed
        || has_word(name, COMMAND_WORDS) && !has_word(name, MEASUREMENT_WORDS)
        || is_typed && !is_reading;
    let is_speed = |leaf: &Leaf| {
        leaf.is_per_time() || leaf.scalar.unit.is_empty() && has_word(&leaf.path, SPEED_WORDS)
    };
    let own = Vec::from_iter(leaves.iter().filter(|leaf| !leaf.path.starts_with("header.")));
    let stops_at_zero = |leaf: &&Leaf| {
        leaf.scalar.kind.is_float() && (is_speed(leaf) || has_word(&leaf.path, STEERING_WORDS))
    };
    if !is_command || has_array(&topic.fields) || own.len() > MAX_SIGNALS {
        return None;
    }
    if !own.iter().all(stops_at_zero) || !own.iter().any(|leaf| is_speed(leaf)) {
        return None;
    }
    // The language takes zero for a stop only where it can see that it is one.
    let is_plain = |leaf: &&&Leaf| {
        leaf.is_per_time() || leaf.scalar.unit.is_empty() && topic.form == Form::ByName
    };
    if own.iter().all(|leaf| is_plain(&leaf)) {
        return Some("zero".into());
    }
    let stated = own.iter().filter(|leaf| !is_plain(leaf) || is_one_of(leaf.name(), FORWARD_NAMES));
    Some(format!("{{ {} }}", Vec::from_iter(stated.map(|it| format!("{}: 0", it.path))).join(", ")))
}

fn has_array(fields: &Fields) -> bool {
    fields.iter().any(|(_, ty)| match ty {
        FieldType::Record(_, inner) => has_array(inner),
        ty => matches!(ty, FieldType::Array(..)),
    })
}

/// The numbers that say what the robot did, the most telling first.
fn signals(mut leaves: Vec<Leaf>) -> Vec<Signal> {
    leaves.retain(|leaf| {
        let is_bytes = leaf.is_array && matches!(leaf.scalar.kind, Kind::Int { bits: 8, .. });
        let is_rotation = leaf.scalar.unit.is_empty()
            && leaf.path.split('.').any(|part| is_one_of(part, ROTATION_WORDS));
        leaf.is_number() && !is_bytes && !is_rotation && !has_word(&leaf.path, BOOKKEEPING_WORDS)
    });
    let signals = leaves.into_iter().map(|leaf| {
        let is_place = has_word(&leaf.path, PLACE_WORDS) && !has_word(&leaf.path, SPEED_WORDS)
            || is_one_of(&leaf.path, "x y")
            || words(&leaf.path).len() > 1
                && has_word(&leaf.path, "position pos")
                && has_word(leaf.name(), "x y");
        Signal { role: if is_place && !leaf.is_array { Role::Place } else { Role::Amount }, leaf }
    });
    let mut signals = Vec::from_iter(signals);
    signals.sort_by_key(|Signal { leaf, role }| {
        let is_motion = leaf.is_per_time() || has_word(&leaf.path, SPEED_WORDS);
        (!leaf.scalar.kind.is_float(), *role == Role::Place, !is_motion)
    });
    signals.truncate(MAX_SIGNALS);
    signals
}

/// Pairs each range sensor with the commands of its robot, or if there are none, with its odometry.
fn approaches(inputs: &[Input]) -> Vec<Approach> {
    let has_commands = inputs.iter().any(|input| input.command.is_some());
    let movers = inputs.iter().enumerate().filter_map(|(index, input)| {
        let is_mover = input.command.is_some() || !has_commands && input.distance().is_none();
        Some((index, input.speed().filter(|_| is_mover)?))
    });
    let movers = Vec::from_iter(movers);
    let robot = |index: usize| {
        inputs[index].topic.name.trim_start_matches('/').split_once('/').map(|parts| parts.0)
    };
    let mut approaches = Vec::new();
    let is_copy = |input: &Input| has_word(&input.topic.name, COPY_WORDS);
    let has_original = inputs.iter().any(|input| input.distance().is_some() && !is_copy(input));
    for (index, input) in inputs.iter().enumerate().filter(|it| !has_original || !is_copy(it.1)) {
        let Some(distance) = input.distance().map(|signal| (index, signal)) else { continue };
        let has_own = movers.iter().any(|mover| robot(mover.0) == robot(index));
        let own = movers.iter().filter(|mover| !has_own || robot(mover.0) == robot(index));
        let most = if has_commands { MAX_APPROACHES } else { 1 };
        approaches.extend(own.take(most).map(|&speed| Approach { speed, distance }));
    }
    approaches.truncate(MAX_APPROACHES);
    approaches
}

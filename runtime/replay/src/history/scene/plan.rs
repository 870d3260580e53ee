//! Which events tell of which robot, and a schema that reads just those fields.

use std::cmp::Reverse;
use std::path::Path;

use wai_program::{Program, SlicingId, Zone};
use wai_schema::{Event, EventId, Schema, Shape, Slot, Usage};
use wai_trace::{Contents, Listed, Options};

use super::frames::Transform;
use super::{BASE_FRAME, Lidar, Message, Pose, Request, Robot, Series};

const ODOMETRY: &str = "Odometry";
const HOPS: &str = "TFMessage";
const SCAN_FIELDS: [&str; 6] =
    ["ranges", "angle_min", "angle_increment", "range_min", "range_max", "header.frame_id"];
/// An event with a position is the robot's own if its name has one of the first, and none of the second.
const OWN: [&str; 6] = ["pose", "odom", "robot", "base", "position", "state"];
const FOREIGN: [&str; 6] = ["goal", "target", "initial", "person", "obstacle", "dock"];

pub(super) enum Locator {
    Event(EventId, PoseFields),
    Tf,
    Nothing,
}

/// The dotted names of a position, and of a yaw or a quaternion if there is one.
pub(super) struct PoseFields {
    position: [String; 2],
    heading: Vec<String>,
}

impl PoseFields {
    fn of(event: &Event) -> Option<PoseFields> {
        let has = |path: &String, units: &[&str]| {
            event.field(path).and_then(unit).is_some_and(|unit| units.contains(&unit))
        };
        ["pose.pose.", "pose.", ""].into_iter().find_map(|start| {
            let position = (["position.", ""].into_iter())
                .map(|inner| ["x", "y"].map(|axis| format!("{start}{inner}{axis}")))
                .find(|both| both.iter().all(|it| has(it, &["m", "cm", "mm", "km"])))?;
            let quaternion = ["x", "y", "z", "w"].map(|it| format!("{start}orientation.{it}"));
            let heading = if quaternion.iter().all(|it| has(it, &[""])) {
                quaternion.into()
            } else {
                let yaws = ["yaw", "theta"].map(|it| format!("{start}{it}"));
                Vec::from_iter(yaws.into_iter().find(|it| has(it, &["rad", "deg"])))
            };
            Some(PoseFields { position, heading })
        })
    }

    pub fn read(&self, message: Message<'_>) -> Pose {
        let [x, y] = self.position.each_ref().map(|path| message.number(path));
        match Vec::from_iter(self.heading.iter().map(|path| message.number(path)))[..] {
            [yaw] => [x, y, yaw],
            [i, j, k, w] => Transform::new([x, y, 0.0], [i, j, k, w]).on_floor(),
            _ => [x, y, f64::NAN],
        }
    }
}

fn unit(slot: &Slot) -> Option<&str> {
    if let Shape::Scalar(scalar) = &slot.shape { Some(&scalar.unit) } else { None }
}

/// What brings a length or an angle to SI units.
pub(super) fn scale(slot: &Slot) -> Option<f64> {
    Some(match unit(slot)? {
        "" | "m" | "rad" => 1.0,
        "cm" => 0.01,
        "mm" => 0.001,
        "km" => 1000.0,
        "deg" => 1f64.to_radians(),
        _ => return None,
    })
}

pub(super) struct Plan {
    pub schema: Schema,
    pub robots: Vec<Robot>,
    /// The events that bring transforms.
    pub hops: Vec<EventId>,
}

impl Plan {
    pub fn new(path: &Path, request: Request<'_>) -> Plan {
        let Request { program, options, .. } = request;
        let mut plan =
            Plan { schema: program.schema.clone(), robots: Vec::new(), hops: Vec::new() };
        for event in &mut plan.schema.events {
            event.is_action = false;
            event.fields.iter_mut().for_each(|slot| mark(slot, Usage::Skipped));
        }
        // Only a bag says what type a topic has.
        let is_ros = program.schema.events.iter().any(|event| event.ros_type.is_some());
        let contents = is_ros.then(|| Contents::read(path, options).ok()).flatten();
        let mut topics = contents.map_or(Vec::new(), |it| it.topics);
        topics.retain(|topic| topic.arrivals.count > 0);

        plan.hops = program.schema.ids().filter(|&it| is_a(&program.schema[it], HOPS)).collect();
        let is_tf = |it: &&Listed| ["tf", "tf_static"].contains(&it.name.trim_start_matches('/'));
        for topic in
            topics.iter().filter(|it| plan.hops.is_empty() && is_tf(it)).collect::<Vec<_>>()
        {
            let added = plan.declare(request.messages, HOPS, topic);
            plan.hops.extend(added);
        }
        plan.hops.clone().into_iter().for_each(|event| plan.want(event, ["transforms"]));

        // Module instances that each have an action, and a scan or a position, are robots of their
        // own. Others are stages of one robot, such as a multiplexer before a monitor.
        let actions = program.schema.events.iter().filter(|event| event.is_action);
        let mut names = Vec::from_iter(actions.map(|event| instance(&event.name)));
        names.sort_unstable();
        names.dedup();
        names.retain(|&name| {
            let mut own = program.schema.events.iter().filter(|it| instance(&it.name) == name);
            own.any(|it| is_scan(it) || !it.is_action && PoseFields::of(it).is_some())
        });
        if names.len() < 2 {
            names = vec![""];
        }
        for &name in &names {
            let is_own = |event: &Event| {
                name.is_empty() && names.len() == 1 || instance(&event.name) == name
            };
            let events = program.schema.ids().filter(|&it| is_own(&program.schema[it]));
            let events = Vec::from_iter(events.filter(|&it| is_of_one_robot(program, it)));
            let share = Request { room: request.room / names.len(), ..request };
            plan.add_robot(share, (name, names.len() == 1), &events, &topics);
        }
        plan.schema.events.iter_mut().for_each(Event::lay_out);
        plan
    }

    fn add_robot(
        &mut self,
        request: Request<'_>,
        (name, is_alone): (&str, bool),
        events: &[EventId],
        topics: &[Listed],
    ) {
        let (program, schema) = (request.program, &request.program.schema);
        let zones = Vec::from_iter(program.zones.iter().filter(|it| events.contains(&it.event)));
        let scans = Vec::from_iter(events.iter().copied().filter(|&it| is_scan(&schema[it])));
        let has_riders = !scans.is_empty() || zones.iter().any(|zone| zone.fixed_at.is_none());

        let declared = events.iter().filter(|&&it| !schema[it].is_action).filter_map(|&id| {
            let (fields, event) = (PoseFields::of(&schema[id])?, &schema[id]);
            let says = |words: &[&str]| words.iter().any(|word| event.name.contains(word));
            let is_own = (is_a(event, ODOMETRY) || says(&OWN)) && !says(&FOREIGN);
            let is_fenced = zones.iter().any(|zone| zone.event == id);
            let rank = (is_fenced, is_own, !fields.heading.is_empty(), Reverse(id));
            // Scans and zones must not be drawn round what may be some other thing's position.
            let may_carry = is_own && !fields.heading.is_empty();
            (may_carry || !has_riders && (is_fenced || !says(&FOREIGN)))
                .then_some((rank, id, fields))
        });
        let located = declared.max_by_key(|it| it.0).map(|(_, id, fields)| (id, fields));
        let located = located.or_else(|| {
            let own = Vec::from_iter(events.iter().map(|&it| topic(&schema[it], request.options)));
            let id = self.declare(request.messages, ODOMETRY, odometry(topics, &own, is_alone)?)?;
            Some((id, PoseFields::of(&self.schema[id])?))
        });
        if located.is_none() && scans.is_empty() && (self.hops.is_empty() || !is_alone) {
            return;
        }

        let scanners = Vec::from_iter(scans.iter().map(|&event| {
            self.want(event, SCAN_FIELDS);
            let mount = zones.iter().filter(|zone| zone.event == event).find_map(|zone| zone.mount);
            Lidar {
                event,
                name: schema[event].name.clone(),
                stale: program.behaviour(event).stale,
                mount: mount.map(Transform::of_mount),
                scans: Series::new(request.room / scans.len()),
            }
        }));
        let mut drawn: Vec<Zone> = Vec::new();
        for zone in zones {
            let is_placed =
                zone.fixed_at.is_none() || located.as_ref().is_some_and(|it| it.0 == zone.event);
            if is_placed
                && !drawn
                    .iter()
                    .any(|it| (&it.outline, it.fixed_at) == (&zone.outline, zone.fixed_at))
            {
                drawn.push(zone.clone());
            }
        }
        let (source, locator) = match located {
            Some((id, fields)) => {
                let paths = fields.position.iter().chain(&fields.heading).map(String::as_str);
                self.want(id, paths.chain(["child_frame_id"]));
                (self.schema[id].name.clone(), Locator::Event(id, fields))
            }
            None if is_alone => (String::new(), Locator::Tf),
            None => (String::new(), Locator::Nothing),
        };
        self.robots.push(Robot {
            name: name.to_owned(),
            locator,
            source,
            frame: BASE_FRAME.to_owned(),
            pose: [f64::NAN; 3],
            poses: Series::new(request.room / 4),
            scanners,
            zones: drawn,
        });
    }

    /// Adds an event for a topic that has this type.
    fn declare(&mut self, messages: &Schema, type_name: &str, topic: &Listed) -> Option<EventId> {
        let is_it = |event: &&Event| is_a(event, type_name) && topic.type_name.ends_with(type_name);
        let (name, from) = (topic.name.clone(), Some(topic.name.clone()));
        self.schema.events.push(Event {
            name,
            from,
            ..messages.events.iter().find(is_it)?.clone()
        });
        self.schema.ids().last()
    }

    /// Has those of the fields read that the event has.
    fn want<'a>(&mut self, event: EventId, paths: impl IntoIterator<Item = &'a str>) {
        fn want(slots: &mut [Slot], path: &str) -> bool {
            let (name, rest) = path.split_once('.').unwrap_or((path, ""));
            let Some(slot) = slots.iter_mut().find(|slot| slot.name == name) else { return false };
            if rest.is_empty() {
                mark(slot, Usage::Read);
            } else if let Shape::Record(fields) = &mut slot.shape
                && want(fields, rest)
            {
                slot.usage = Usage::Read;
            }
            slot.is_stored()
        }
        for path in paths {
            want(&mut self.schema.events[event.0 as usize].fields, path);
        }
    }
}

/// A recording need not have any of what is read here.
fn mark(slot: &mut Slot, usage: Usage) {
    slot.usage = usage;
    match &mut slot.shape {
        Shape::Scalar(it) => (it.may_be_missing, it.is_key, it.is_packed) = (true, false, false),
        Shape::Record(fields) => fields.iter_mut().for_each(|field| mark(field, usage)),
        Shape::Array(array) => mark(&mut array.element, usage),
    }
}

fn is_a(event: &Event, type_name: &str) -> bool {
    event.ros_type.as_deref().and_then(|it| it.rsplit('/').next()) == Some(type_name)
}

fn is_scan(event: &Event) -> bool {
    SCAN_FIELDS[..3].iter().all(|path| event.field(path).is_some())
}

/// The outermost module instance in an event's name.
fn instance(name: &str) -> &str {
    name.split_once('.').map_or("", |(instance, _)| instance)
}

/// An event with a key tells of several, and one that rules emit is not in the recording.
fn is_of_one_robot(program: &Program, event: EventId) -> bool {
    let mut slicings = (0..program.slicings.len() as u32).map(SlicingId);
    !program.schema[event].is_emitted && slicings.all(|it| program.key_mask(it, event) == 0)
}

fn topic(event: &Event, options: &Options) -> String {
    let declared = event.from.as_deref().unwrap_or(&event.name);
    let is_it = |it: &&(String, String)| it.0.trim_matches('/') == declared.trim_matches('/');
    let topic = options.remaps.iter().find(is_it).map_or(declared, |remap| &remap.1);
    match &options.namespace {
        Some(namespace) if !topic.starts_with('/') => format!("{namespace}/{topic}"),
        _ => topic.to_owned(),
    }
}

/// The odometry that lies nearest to the robot's `own` topics, unless that leaves a doubt.
fn odometry<'a>(topics: &'a [Listed], own: &[String], is_alone: bool) -> Option<&'a Listed> {
    let parts = |topic: &str| Vec::from_iter(topic.trim_matches('/').split('/').map(str::to_owned));
    let rank = |topic: &Listed| {
        let name = parts(&topic.name);
        let shared =
            |own: &String| parts(own).iter().zip(&name).take_while(|(a, b)| a == b).count();
        (own.iter().map(shared).max().unwrap_or(0), Reverse(name.len()))
    };
    let all = topics.iter().filter(|topic| topic.type_name.ends_with(ODOMETRY));
    let best = all.clone().max_by_key(|topic| rank(topic))?;
    let is_clear = all.filter(|topic| rank(topic) == rank(best)).count() == 1;
    (is_clear && (is_alone || rank(best).0 > 0)).then_some(best)
}

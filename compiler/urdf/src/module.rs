//! Writes a robot as wai source.

use urdf_rs::{JointLimit, JointType};

use crate::robot::{Drive, Joint, Robot, identifier, length};

/// What every robot's module has. `linked_0` makes the arm from each driven joint's travel.
const COMMON: &str = "\
use std.arm
use std.ros.sensor_msgs.JointState
use std.space.from_rpy
use std.trajectory as defaults
use std.trajectory with { START_TOLERANCE: START_TOLERANCE, PATH_TOLERANCE: PATH_TOLERANCE }

/// How far a trajectory's point at time 0 may lie from where a joint is.
const START_TOLERANCE: defaults.Tolerance = defaults.START_TOLERANCE

/// How far a joint may lag a trajectory that is under way.
const PATH_TOLERANCE: defaults.Tolerance = defaults.PATH_TOLERANCE

/// The joints that move by themselves: all but the fixed ones and those that mimic another.
const NAMES = [joint.name for joint in DRIVEN]

/// The arm as a `JointState` has it.
fn at(state: arm.State) = linked_0([arm.measured(state, name) for name in NAMES])

/// The arm over the next `time`, if the named joints take these velocities.
fn moving(state: arm.State, names: [string], velocities, time: f64<s> in 0..inf) =
  linked_0(arm.all_jogged(state, NAMES, names, velocities, time))

/// The arm on each short piece of a `JointTrajectory`, from where it is now to the last point.
fn along(plan: defaults.JointTrajectory, state: arm.State) =
  [
    linked_0([trajectory.travel(plan, state, piece, joint) for joint in DRIVEN])
    for piece in trajectory.pieces(plan, state, NAMES)
  ]
";

pub fn write(robot: &Robot<'_>) -> String {
    let movable = || robot.joints.iter().filter(|it| it.drive.is_some()).map(|it| it.source);
    let driven = lines(robot.driven.iter().map(|joint| {
        let [slides, wraps] =
            [JointType::Prismatic, JointType::Continuous].map(|it| joint.joint_type == it);
        format!("{{ name: {}, slides: {slides}, wraps: {wraps} }}", quoted(&joint.name))
    }));
    let limits = lines(movable().map(|it| format!("{}: {}", identifier(&it.name), limits(it))));
    let efforts = lines(robot.driven.iter().map(|joint| {
        let (field, name, unit) = (identifier(&joint.name), quoted(&joint.name), units(joint)[1]);
        format!("{field}: arm.entry(state.name, state.effort, {name}) / 1 N*m * 1 {unit}")
    }));
    let depth = robot.joints.iter().map(|joint| joint.depth + 1).max().unwrap_or(0);
    let levels: String = (0..depth).map(|depth| level(robot, depth)).collect();
    format!(
        "// Made from a URDF.\n\n{COMMON}
/// The link in whose frame all others are given.
const ROOT = {}

const DRIVEN: [defaults.Driven] = [{driven}]

/// Each joint's `lower`, `upper`, `velocity` and `effort`.
const LIMITS = {{{limits}}}

/// What each joint exerts: a torque, or a force if it slides.
fn efforts(state: JointState) = {{{efforts}}}
{levels}
{} = {}
",
        quoted(robot.root),
        signature(robot, depth),
        arm(robot)
    )
}

/// A function that adds the links at one depth to those before, since a `fn` has no local names.
fn level(robot: &Robot<'_>, depth: usize) -> String {
    let joints = robot.joints.iter().enumerate().filter(|(_, joint)| joint.depth <= depth);
    let links = joints
        .map(|(at, joint)| if joint.depth < depth { link(Some(at)) } else { attached(joint) });
    let arguments = lines(["travels".to_owned()].into_iter().chain(links));
    format!("\n{} = linked_{}({arguments})\n", signature(robot, depth), depth + 1)
}

fn signature(robot: &Robot<'_>, depth: usize) -> String {
    let known = robot.joints.iter().enumerate().filter(|(_, joint)| joint.depth < depth);
    let links: String = known.map(|(at, _)| format!(", {}", link(Some(at)))).collect();
    format!("fn linked_{depth}(travels{links})")
}

/// The link that a joint carries, or else the root.
fn link(joint: Option<usize>) -> String {
    joint.map_or("arm.ROOT".into(), |at| format!("link_{at}"))
}

fn attached(joint: &Joint<'_>) -> String {
    let (source, parent) = (joint.source, link(joint.carrier));
    let place = source.origin.xyz.map(|it| quantity(it, "m"));
    let turn = source.origin.rpy.map(|it| quantity(it, "rad"));
    let origin = format!("from_rpy({})", [place, turn].concat().join(", "));
    let Some(drive) = joint.drive else { return format!("arm.fixed({parent}, {origin})") };
    let [x, y, z] = source.axis.xyz.map(|it| it / length(&source.axis.xyz));
    let how = if source.joint_type == JointType::Prismatic { "slid" } else { "turned" };
    format!("arm.{how}({parent}, {origin}, {{ x: {x:?}, y: {y:?}, z: {z:?} }}, {})", travel(drive))
}

fn travel(Drive { driven, multiplier, offset }: Drive) -> String {
    match (multiplier, offset) {
        (1.0, 0.0) => format!("travels[{driven}]"),
        _ => format!("arm.mimicked(travels[{driven}], {multiplier:?}, {offset:?})"),
    }
}

fn arm(robot: &Robot<'_>) -> String {
    let movable = || {
        let joints = robot.joints.iter();
        joints.filter_map(|it| {
            Some((identifier(&it.source.name), travel(it.drive?), units(it.source)[0]))
        })
    };
    let joint = lines(
        movable().map(|(name, travel, unit)| format!("{name}: arm.joint({travel}, 1 {unit})")),
    );
    let within_limits = movable()
        .map(|(name, travel, unit)| format!("arm.keeps({travel}, 1 {unit}, LIMITS.{name})"));
    let children =
        robot.joints.iter().enumerate().map(|(at, it)| (&*it.source.child.link, Some(at)));
    let named = [(robot.root, None)].into_iter().chain(children);
    let named = lines(named.map(|(name, joint)| format!("{}: {}", identifier(name), link(joint))));
    // A frame that is fixed at its parent's origin adds nothing to the arm's outline.
    let adds = |joint: &Joint| joint.drive.is_some() || length(&joint.source.origin.xyz) > 0.0;
    let outline = robot.joints.iter().enumerate().filter(|(_, joint)| joint.moves && adds(joint));
    let fields = [
        format!("joint: {{{joint}}}"),
        format!("link: {{{named}}}"),
        format!("links: [{}]", Vec::from_iter(outline.map(|(at, _)| link(Some(at)))).join(", ")),
        format!("within_limits: {}", Vec::from_iter(within_limits).join("\n  and ")),
    ];
    format!("{{{}}}", lines(fields.into_iter()))
}

fn limits(joint: &urdf_rs::Joint) -> String {
    let (JointLimit { mut lower, mut upper, mut velocity, mut effort, .. }, [unit, force]) =
        (joint.limit.clone(), units(joint));
    if joint.joint_type == JointType::Continuous {
        (lower, upper) = (f64::NEG_INFINITY, f64::INFINITY);
        if joint.limit == JointLimit::default() {
            (velocity, effort) = (f64::INFINITY, f64::INFINITY);
        }
    }
    format!(
        "{{ lower: {}, upper: {}, velocity: {}, effort: {} }}",
        quantity(lower, unit),
        quantity(upper, unit),
        quantity(velocity, &format!("{unit}/s")),
        quantity(effort, force)
    )
}

/// Of its position and of its effort.
fn units(joint: &urdf_rs::Joint) -> [&'static str; 2] {
    if joint.joint_type == JointType::Prismatic { ["m", "N"] } else { ["rad", "N*m"] }
}

fn quantity(value: f64, unit: &str) -> String {
    match value.is_finite() {
        true => format!("{value:?} {unit}"),
        false => format!("{value:?} * 1 {unit}"),
    }
}

fn quoted(text: &str) -> String {
    let escapes = [('\\', "\\\\"), ('"', "\\\""), ('\n', "\\n"), ('\r', "\\r")];
    format!("\"{}\"", escapes.iter().fold(text.to_owned(), |text, it| text.replace(it.0, it.1)))
}

/// What goes between brackets, one to a line.
fn lines(parts: impl Iterator<Item = String>) -> String {
    let parts = Vec::from_iter(parts.map(|part| part.replace('\n', "\n  ")));
    format!("\n  {}\n", parts.join(",\n  "))
}

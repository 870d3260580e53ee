//! Where `scale` does not slow an action, and zero does not stop it.

use wai_program::{Constant, ExprId, Trajectory};
use wai_schema::{Kind, Scalar};
use wai_syntax::{Code, Dimension};

use super::convert::admits;
use super::{Checker, Res};
use crate::fold;
use crate::types::{RecordType, ScalarType, Type};
use crate::value::Val;

/// The parts of a ROS message that say nothing of what the robot is to do.
const BOOKKEEPING: [&str; 3] =
    ["std_msgs/msg/Header", "std_msgs/msg/MultiArrayLayout", "builtin_interfaces/msg/Time"];
const ROS_DURATION: &str = "builtin_interfaces/msg/Duration";

/// Where a part lies in an action.
#[derive(Clone, Default)]
struct Within {
    name: String,
    ros_message: bool,
    array: bool,
    open_array: bool,
}

enum Part<'t> {
    Number(&'t ScalarType),
    Quaternion,
    /// A ROS `Duration`.
    Span,
}

impl Within {
    fn field(&self, record: &RecordType, field: &str) -> Within {
        let name = format!("{}.{field}", self.name).trim_start_matches('.').to_owned();
        Within { name, ros_message: self.ros_message || record.ros_type.is_some(), ..*self }
    }

    fn element(&self, len: Option<u32>) -> Within {
        Within { array: true, open_array: self.open_array || len.is_none(), ..self.clone() }
    }

    /// What the type holds that may bear on the motion.
    fn parts<'t>(&self, ty: &'t Type) -> Vec<(Within, Part<'t>)> {
        let part = match ty {
            Type::Scalar(ty) if ty.is_number() => Part::Number(ty),
            Type::Scalar(_) => return Vec::new(),
            Type::Array(element, len) => return self.element(*len).parts(element),
            Type::Record(record) => match record.ros_type.as_deref() {
                Some(name) if BOOKKEEPING.contains(&name) => return Vec::new(),
                Some(ROS_DURATION) => Part::Span,
                _ if is_quaternion(record) => Part::Quaternion,
                _ => {
                    let fields = record.fields.iter();
                    return fields
                        .flat_map(|(name, (ty, _))| self.field(record, name).parts(ty))
                        .collect();
                }
            },
        };
        vec![(self.clone(), part)]
    }
}

impl Part<'_> {
    fn is(&self, test: impl Fn(&ScalarType) -> bool) -> bool {
        matches!(self, Part::Number(ty) if test(ty))
    }

    fn is_time(&self) -> bool {
        matches!(self, Part::Span) || self.is(|ty| ty.unit.dimension == Dimension::TIME)
    }
}

fn has_no_unit(ty: &ScalarType) -> bool {
    ty.scalar.unit.is_empty()
}

fn is_quaternion(record: &RecordType) -> bool {
    let has = |name: &str| matches!(record.fields.get(name), Some((Type::Scalar(ty), _)) if ty.scalar.kind.is_float() && has_no_unit(ty));
    ["", "q", "q_"]
        .iter()
        .any(|prefix| ["x", "y", "z", "w"].iter().all(|axis| has(&format!("{prefix}{axis}"))))
}

fn is_open_array_of_numbers(ty: &Type) -> bool {
    matches!(ty, Type::Array(_, None)) && !Within::default().parts(ty).is_empty()
}

const GIVE_UNITS: &str =
    "declare the message with units, as `type Name from \"pkg/msg/Name\" { ... }`";

/// Why scaling does not slow it, and what to do instead.
fn obstacle_to_scale(ty: &Type) -> Option<(String, String)> {
    let parts = Within::default().parts(ty);
    let is_slowed = |part: &Part| part.is(|ty| ty.scalar.is_rate()) && !part.is_time();
    let has_rate = parts.iter().any(|(_, part)| is_slowed(part));
    let has_position = parts.iter().any(|(_, part)| part.is(|ty| ty.scalar.is_position));
    let instead = "rewrite single fields with `limit` or `set`, or block it with a hard rule";
    let is_whole_rate = |ty: &ScalarType| {
        matches!(ty.scalar.kind, Kind::Int { .. }) && ty.unit.dimension.is_per_time()
    };
    let found = parts.iter().find_map(|(Within { name, ros_message, array, .. }, part)| {
        Some(match part {
            Part::Quaternion => {
                (format!("`{name}` is a quaternion, which would no longer be a rotation"), instead.into())
            }
            _ if part.is_time() && has_position && (*array || !has_rate || name.ends_with("time_from_start")) => (
                format!("it is a trajectory, whose positions are due by `{name}` however it is scaled"),
                "only a `JointTrajectory` can be retimed: block any other that is too fast with a hard rule".into(),
            ),
            Part::Number(ty) if *ros_message && ty.scalar.kind.is_float() && has_no_unit(ty) => (
                format!("`{name}` has no unit, so it may be a position, which would move"),
                format!("{GIVE_UNITS}; or {instead}"),
            ),
            Part::Number(ty) if is_whole_rate(ty) => {
                (format!("`{name}` is an integer, which it leaves as it is"), instead.into())
            }
            _ => return None,
        })
    });
    let none =
        || ("it has no float that is a rate, and nothing else is scaled".into(), instead.into());
    found.or_else(|| (!has_rate).then(none))
}

/// Why zeros in this part of an action are no stop, and what to write.
fn obstacle_to_zero(within: &Within, ty: &Type, has_defaults: bool) -> Option<(String, String)> {
    within.parts(ty).into_iter().find_map(|(Within { name, ros_message, open_array, .. }, part)| {
        Some(match part {
            _ if open_array => (
                format!("`{name}` is in an array of no fixed length, which would go out empty, and a controller ignores that"),
                "give the array's elements in `fallback { ... }`, or a length in its type".into(),
            ),
            Part::Quaternion => (
                format!("`{name}` is a quaternion, and no constant one means to stay"),
                "give it in `fallback last_known { ... }`, from the measured orientation".into(),
            ),
            Part::Number(ty) if ros_message && has_no_unit(ty) && !(has_defaults && ty.scalar.default.is_some()) => (
                format!("`{name}` has no unit, so zero may be a position to go to"),
                format!("give the value that stops the robot in `fallback {{ ... }}`, or {GIVE_UNITS}"),
            ),
            Part::Number(ty) if has_defaults && moves_by_default(ty) => (
                format!("`{name}` would go out as its default, which is not zero"),
                "give the value that stops the robot in `fallback { ... }`".into(),
            ),
            _ => return None,
        })
    })
}

fn moves_by_default(ty: &ScalarType) -> bool {
    let zero = Scalar::new(ty.scalar.kind.clone()).neutral();
    ty.unit.dimension.is_per_time() && ty.scalar.default.as_ref().is_some_and(|it| *it != zero)
}

/// Whether it has a rate for `fallback zero` to stop, and that would be accepted.
pub(crate) fn is_stopped_by_zero(ty: &Type) -> bool {
    let is_misfit = |scalar: &Scalar| {
        let zero = if scalar.kind.is_float() { fold::float(0.0) } else { Constant::Int(0) };
        scalar.is_position || scalar.domain.is_some() && !admits(scalar, zero)
    };
    ty.find(&Scalar::is_rate).is_some()
        && ty.find(&is_misfit).is_none()
        && obstacle_to_zero(&Within::default(), ty, false).is_none()
}

/// As [`obstacle_to_zero`], for the fields that `value` leaves out.
fn obstacle_left_out(within: &Within, value: &Val, ty: &Type) -> Option<(String, String)> {
    match (value, ty) {
        (Val::Record(entries, _), Type::Record(record)) => {
            // Of a ROS message's parallel arrays, such as positions and velocities, one will do.
            let has_array = record.ros_type.is_some()
                && (record.fields.iter()).any(|(name, (ty, _))| {
                    entries.contains_key(name) && is_open_array_of_numbers(ty)
                });
            record.fields.iter().find_map(|(name, (ty, _))| {
                let within = within.field(record, name);
                match entries.get(name) {
                    Some(entry) => obstacle_left_out(&within, &entry.value, ty),
                    None if has_array && is_open_array_of_numbers(ty) => None,
                    None => obstacle_to_zero(&within, ty, true),
                }
            })
        }
        (Val::List(items, _), Type::Array(element, _)) => {
            items.iter().find_map(|item| obstacle_left_out(within, item, element))
        }
        (Val::Lifted(_, parts, _), _) => {
            parts.iter().find_map(|part| obstacle_left_out(within, part, ty))
        }
        _ => None,
    }
}

/// `means` is the words that would slow it.
pub(super) fn require_scalable(
    cx: &mut Checker<'_>,
    means: &str,
    action: &str,
    ty: &Type,
) -> Res<()> {
    if Trajectory::of(&crate::link::schema::event(String::new(), true, ty)).is_some() {
        return Ok(());
    }
    let head = format!("`{means}` does not slow `{action}`");
    refuse_obstacle(cx, Code::BadScale, &head, obstacle_to_scale(ty))
}

/// For a factor that is written as a number: `50` is likely to mean `50 %`.
pub(super) fn require_slowing(cx: &mut Checker<'_>, factor: ExprId) -> Res<()> {
    let is_above_one = cx.constant(factor).is_some_and(|it| fold::to_f64(it) > 1.0);
    let obstacle = is_above_one.then(|| {
        let help = "write a factor below 1, as in `0.5` or `50 %`";
        ("a factor above 1 counts as 1".to_owned(), help.to_owned())
    });
    refuse_obstacle(cx, Code::BadScale, "this `scale` does nothing", obstacle)
}

pub(super) fn require_stopped_by_zero(cx: &mut Checker<'_>, ty: &Type) -> Res<()> {
    let obstacle = obstacle_to_zero(&Within::default(), ty, false);
    refuse_obstacle(cx, Code::BadFallback, "`zero` is no stop", obstacle)
}

pub(super) fn require_stopped_by_rest(cx: &mut Checker<'_>, fallback: &Val, ty: &Type) -> Res<()> {
    let obstacle = obstacle_left_out(&Within::default(), fallback, ty);
    refuse_obstacle(cx, Code::BadFallback, "what the fallback leaves out is no stop", obstacle)
}

fn refuse_obstacle(
    cx: &mut Checker<'_>,
    code: Code,
    head: &str,
    found: Option<(String, String)>,
) -> Res<()> {
    let Some((why, help)) = found else { return Ok(()) };
    cx.refuse_mistake(cx.problem(code, format!("{head}: {why}")).help(help))
}

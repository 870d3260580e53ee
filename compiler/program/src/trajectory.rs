//! The one message that is slowed by stretching its times, and that runs its course as it stands.

use wai_schema::{Array, Event, Kind, Shape, Slot};

/// The parts of a `trajectory_msgs/msg/JointTrajectory`. They are found by their place in the
/// message, since a file that declares it with other units may name them as it likes.
#[derive(Clone, Copy, Debug)]
pub struct Trajectory<'e> {
    /// The seconds and nanoseconds of the header's stamp.
    pub stamp: [&'e Slot; 2],
    pub points: (&'e Slot, &'e Array),
    /// A point's positions, velocities and accelerations.
    pub derivatives: [(&'e Slot, &'e Array); 3],
    /// The seconds and nanoseconds of a point's `time_from_start`.
    pub due: [&'e Slot; 2],
}

impl<'e> Trajectory<'e> {
    pub fn of(event: &'e Event) -> Option<Trajectory<'e>> {
        event.ros_type.as_deref().filter(|&it| it == "trajectory_msgs/msg/JointTrajectory")?;
        let [header, _, points] = &event.fields[..] else { return None };
        let points = open_array(points)?;
        let [positions, velocities, accelerations, _, due] = fields(&points.1.element)? else {
            return None;
        };
        Some(Trajectory {
            stamp: time(fields(header)?.first()?)?,
            points,
            derivatives: [doubles(positions)?, doubles(velocities)?, doubles(accelerations)?],
            due: time(due)?,
        })
    }
}

fn fields(slot: &Slot) -> Option<&[Slot]> {
    if let Shape::Record(fields) = &slot.shape { Some(fields) } else { None }
}

fn kind(slot: &Slot) -> Option<&Kind> {
    if let Shape::Scalar(scalar) = &slot.shape { Some(&scalar.kind) } else { None }
}

fn open_array(slot: &Slot) -> Option<(&Slot, &Array)> {
    match &slot.shape {
        Shape::Array(array) if array.fixed_len.is_none() => Some((slot, array)),
        _ => None,
    }
}

fn doubles(slot: &Slot) -> Option<(&Slot, &Array)> {
    open_array(slot).filter(|(_, array)| kind(&array.element) == Some(&Kind::F64))
}

fn time(slot: &Slot) -> Option<[&Slot; 2]> {
    let [seconds, nanoseconds] = fields(slot)? else { return None };
    let is_int = |slot: &&Slot| matches!(kind(slot), Some(Kind::Int { .. }));
    Some([seconds, nanoseconds]).filter(|both| both.iter().all(is_int))
}

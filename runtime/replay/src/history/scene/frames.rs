//! The tree of frames that `/tf` tells of.

use std::collections::HashMap;

use wai_schema::{Datum, Shape, Slot};

use super::{Message, Pose, number};

/// More are ignored, and a longer way up is a cycle.
const MAX_FRAMES: usize = 4096;
const MAX_HOPS: usize = 64;

type Vector = [f64; 3];

/// Where one frame lies in another.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transform {
    origin: Vector,
    /// Where a metre along each of its axes leads.
    axes: [Vector; 3],
}

impl Transform {
    const IDENTITY: Transform =
        Transform { origin: [0.0; 3], axes: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] };

    /// From a quaternion of any length but 0.
    pub fn new(origin: Vector, [x, y, z, w]: [f64; 4]) -> Transform {
        let twice = 2.0 / (x * x + y * y + z * z + w * w);
        let axes = [
            [1.0 - twice * (y * y + z * z), twice * (x * y + z * w), twice * (x * z - y * w)],
            [twice * (x * y - z * w), 1.0 - twice * (x * x + z * z), twice * (y * z + x * w)],
            [twice * (x * z + y * w), twice * (y * z - x * w), 1.0 - twice * (x * x + y * y)],
        ];
        Transform { origin, axes }
    }

    pub fn of_mount([x, y, yaw, pitch, roll]: [f64; 5]) -> Transform {
        let about = |axis: usize, angle: f64| {
            let mut quaternion = [0.0, 0.0, 0.0, (angle / 2.0).cos()];
            quaternion[axis] = (angle / 2.0).sin();
            Transform::new([0.0; 3], quaternion)
        };
        let turned = about(2, yaw).then(about(1, pitch)).then(about(0, roll));
        Transform { origin: [x, y, 0.0], ..turned }
    }

    pub fn on_floor(self) -> Pose {
        [self.origin[0], self.origin[1], self.axes[0][1].atan2(self.axes[0][0])]
    }

    /// Its origin and its first two axes, seen from above.
    pub fn shadow(self) -> [[f64; 2]; 3] {
        [self.origin, self.axes[0], self.axes[1]].map(|[x, y, _]| [x, y])
    }

    fn turn(self, vector: Vector) -> Vector {
        [0, 1, 2].map(|row| (0..3).map(|axis| self.axes[axis][row] * vector[axis]).sum())
    }

    /// Where a frame lies that lies at `inner` in this one.
    fn then(self, inner: Transform) -> Transform {
        let offset = self.turn(inner.origin);
        let origin = [0, 1, 2].map(|at| self.origin[at] + offset[at]);
        Transform { origin, axes: inner.axes.map(|axis| self.turn(axis)) }
    }

    fn inverse(self) -> Transform {
        let axes = [0, 1, 2].map(|row| self.axes.map(|axis| axis[row]));
        let back = Transform { origin: [0.0; 3], axes };
        Transform { origin: back.turn(self.origin.map(|it| -it)), axes }
    }
}

/// A frame's name, without the `/` that ROS 1 allows before it.
pub(super) fn name(datum: Datum<'_>) -> Option<String> {
    let Datum::Text(text) = datum else { return None };
    Some(text.trim_start_matches('/').to_owned()).filter(|name| !name.is_empty())
}

/// For each frame, its parent and where it lies in that.
#[derive(Default)]
pub(super) struct Frames(HashMap<String, (String, Transform)>);

impl Frames {
    pub fn learn(&mut self, message: Message<'_>) {
        for (record, hop) in message.elements("transforms") {
            let text = |path: &[&str]| name(record.get(within(hop, path)?));
            let part = |whole, part| {
                within(hop, &["transform", whole, part]).map_or(f64::NAN, |it| number(record, it))
            };
            let origin = ["x", "y", "z"].map(|axis| part("translation", axis));
            let place = Transform::new(origin, ["x", "y", "z", "w"].map(|it| part("rotation", it)));
            if let Some(child) = text(&["child_frame_id"])
                && let Some(parent) = text(&["header", "frame_id"])
                && place.on_floor().iter().all(|it| it.is_finite())
                && (self.0.len() < MAX_FRAMES || self.0.contains_key(&child))
            {
                self.0.insert(child, (parent, place));
            }
        }
    }

    /// The frame at which the way up ends, and where `frame` lies in it.
    pub fn climb<'a>(&'a self, frame: &'a str) -> (&'a str, Transform) {
        let (mut top, mut place) = (frame, Transform::IDENTITY);
        for _ in 0..MAX_HOPS {
            let Some((parent, hop)) = self.0.get(top) else { return (top, place) };
            (top, place) = (parent, hop.then(place));
        }
        (frame, Transform::IDENTITY)
    }

    /// Where `source` lies in `target`.
    pub fn between(&self, target: &str, source: &str) -> Option<Transform> {
        let ((root, target), (other_root, source)) = (self.climb(target), self.climb(source));
        (root == other_root).then(|| target.inverse().then(source))
    }
}

fn within<'a>(slot: &'a Slot, path: &[&str]) -> Option<&'a Slot> {
    path.iter().try_fold(slot, |slot, name| match &slot.shape {
        Shape::Record(fields) => fields.iter().find(|it| it.name == *name && it.is_stored()),
        _ => None,
    })
}

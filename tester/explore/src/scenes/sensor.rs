//! Scans and clouds as beams, each with a bearing and a range.

use std::f64::consts::PI;

use wai::Value;
use wai::schema::{Event, Shape, Slot};

use super::fields::{as_number, field, items, items_mut, number, set};

/// The angle between the points that an obstacle adds to a cloud.
const FACE_SPACING: f64 = PI / 360.0;
/// `PointField`'s code for an `f32`.
const FLOAT32: f64 = 7.0;

/// An upright cylinder. Lengths are in metres, and the bearing is in radians to the left.
#[derive(Clone, Copy)]
pub(super) struct Obstacle {
    pub width: f64,
    /// To its nearest point.
    pub range: f64,
    pub bearing: f64,
}

impl Obstacle {
    /// The range at which a beam meets it.
    pub fn hit(self, bearing: f64) -> Option<f64> {
        let radius = self.width / 2.0;
        let (sin, cos) = (bearing - self.bearing).sin_cos();
        let [aside, along] = [sin, cos].map(|part| part * (self.range + radius));
        (along > 0.0 && aside.abs() <= radius)
            .then(|| along - (radius * radius - aside * aside).sqrt())
    }

    /// The angle from its middle to its edge.
    pub fn half_angle(self) -> f64 {
        (self.width / (2.0 * self.range + self.width)).asin()
    }

    /// Points on its near side, as ahead, left and up.
    fn face(self) -> impl Iterator<Item = [f64; 3]> {
        let count = (self.half_angle() / FACE_SPACING) as i32;
        (-count..=count).filter_map(move |at| {
            let bearing = self.bearing + f64::from(at) * FACE_SPACING;
            self.hit(bearing).map(|range| [range * bearing.cos(), range * bearing.sin(), 0.0])
        })
    }
}

#[derive(Clone, Debug)]
pub(super) enum Sensor {
    /// With the metres in a unit of `ranges`, and the radians in one of each of its two angles.
    Scan { metres: f64, radians: [f64; 2] },
    /// An array of records with `x` and `y`.
    Points { array: String, metres: f64, may_grow: bool },
    /// A `PointCloud2`.
    Packed,
}

/// The metres or radians in a unit of the field. With no unit it is in those.
fn scale(slot: &Slot) -> Option<f64> {
    let Shape::Scalar(scalar) = &slot.shape else { return None };
    let units =
        [("", 1.0), ("m", 1.0), ("cm", 0.01), ("mm", 0.001), ("rad", 1.0), ("deg", PI / 180.0)];
    units.into_iter().find(|unit| scalar.kind.is_float() && scalar.unit == unit.0).map(|it| it.1)
}

impl Sensor {
    pub fn of(event: &Event) -> Option<Sensor> {
        if event.ros_type.as_deref() == Some("sensor_msgs/msg/PointCloud2") {
            return Some(Sensor::Packed);
        }
        event.fields.iter().find_map(|slot| {
            let Shape::Array(array) = &slot.shape else { return None };
            if let Shape::Record(axes) = &array.element.shape {
                let axis = |name| scale(axes.iter().find(|it| it.name == name)?);
                let metres = axis("x").filter(|_| axis("x") == axis("y"))?;
                let may_grow = array.fixed_len.is_none();
                return Some(Sensor::Points { array: slot.name.clone(), metres, may_grow });
            }
            let metres = scale(&array.element).filter(|_| slot.name == "ranges")?;
            let radians = ["angle_min", "angle_increment"]
                .map(|name| event.field(name).and_then(scale).unwrap_or(f64::NAN));
            Some(Sensor::Scan { metres, radians })
        })
    }

    /// The bearings that it covers, if its beams have any.
    pub fn view(&self, message: &Value) -> Option<[f64; 2]> {
        let mut view: Option<[f64; 2]> = None;
        self.change(&mut message.clone(), |bearing, _| {
            if bearing.is_finite() {
                let [low, high] = view.unwrap_or([bearing; 2]);
                view = Some([low.min(bearing), high.max(bearing)]);
            }
            None
        });
        match (self, view?) {
            (Sensor::Scan { .. }, [low, high]) if high - low < 1.9 * PI => Some([low, high]),
            _ => Some([-PI, PI]),
        }
    }

    /// The least and the greatest range that it measures.
    pub fn reach(&self, message: &Value) -> [f64; 2] {
        let Sensor::Scan { metres, .. } = self else { return [0.0, f64::INFINITY] };
        let [least, most] = ["range_min", "range_max"].map(|name| metres * number(message, name));
        [least.max(0.0), if most > least.max(0.0) { most } else { f64::INFINITY }]
    }

    /// Gives `new` each beam's bearing and range, and takes its new range, if any. A lost beam is
    /// NaN. A point moves along its ray, and its range is measured level.
    pub fn change(&self, message: &mut Value, mut new: impl FnMut(f64, f64) -> Option<f64>) {
        let is_optical = is_optical(message);
        let mut moved = |point: [f64; 3]| {
            let [ahead, left] =
                if is_optical { [point[2], -point[0]] } else { [point[0], point[1]] };
            let range = ahead.hypot(left);
            let new = new(left.atan2(ahead), range).filter(|_| range > 0.0)?;
            Some(point.map(|part| part * new / range))
        };
        match self {
            Sensor::Scan { metres, radians } => {
                let first = radians[0] * number(message, "angle_min");
                let increment = radians[1] * number(message, "angle_increment");
                let beams = items_mut(message, "ranges").into_iter().flatten();
                for (at, beam) in (0..).zip(beams) {
                    let bearing = first + f64::from(at) * increment;
                    if let Some(range) = new(bearing, metres * as_number(beam)) {
                        *beam = Value::Float(range / metres);
                    }
                }
            }
            Sensor::Points { array, metres, .. } => {
                for point in items_mut(message, array).into_iter().flatten() {
                    if let Some(to) = moved(AXES.map(|axis| metres * number(point, axis))) {
                        set_point(point, to.map(|part| part / metres));
                    }
                }
            }
            Sensor::Packed => {
                let Some(packing) = Packing::of(message) else { return };
                let rows = items_mut(message, "data").into_iter();
                let rows = rows.flat_map(|data| data.chunks_mut(packing.row_step));
                let mut is_dense = true;
                for point in rows.flat_map(|row| row.chunks_exact_mut(packing.point_step)) {
                    if let Some(to) = moved(packing.read(point)) {
                        is_dense &= !to[0].is_nan();
                        packing.write(point, to);
                    }
                }
                if !is_dense {
                    set(message, "is_dense", Value::Bool(false));
                }
            }
        }
    }

    /// The beams that meet the obstacle end on it. A cloud leaves out the beams that met nothing,
    /// so one that may grow gets points on the obstacle too.
    pub fn place(&self, message: &mut Value, obstacle: Obstacle) {
        let [least, most] = self.reach(message);
        self.change(message, |bearing, range| {
            let hit = obstacle.hit(bearing).filter(|&hit| hit <= most)?;
            let is_hidden = range == f64::NEG_INFINITY || range > 0.0 && range <= hit;
            (!is_hidden).then_some(if hit < least { f64::NEG_INFINITY } else { hit })
        });
        let is_optical = is_optical(message);
        let face = obstacle.face().map(|it| if is_optical { [-it[1], it[2], it[0]] } else { it });
        match self {
            Sensor::Points { array, metres, may_grow: true } => {
                let Some(points) = items_mut(message, array) else { return };
                let blank = Value::Record(AXES.map(|it| (it.into(), Value::Unknown))[..2].to_vec());
                let model = points.last().cloned().unwrap_or(blank);
                let before = points.len();
                points.extend(face.map(|at| {
                    let mut point = model.clone();
                    set_point(&mut point, at.map(|part| part / metres));
                    point
                }));
                // A `PointCloud` has a value in each channel for each point.
                let count = points.len();
                for channel in items_mut(message, "channels").into_iter().flatten() {
                    let values = items_mut(channel, "values").filter(|it| it.len() == before);
                    values.into_iter().for_each(|it| it.resize(count, Value::Float(0.0)));
                }
            }
            Sensor::Packed if number(message, "height") == 1.0 => {
                let Some(packing) = Packing::of(message) else { return };
                let Some(data) = items_mut(message, "data") else { return };
                for at in face {
                    let mut point = vec![Value::Int(0); packing.point_step];
                    packing.write(&mut point, at);
                    data.extend(point);
                }
                let bytes = data.len();
                set(message, "row_step", Value::Int(bytes as i64));
                set(message, "width", Value::Int((bytes / packing.point_step) as i64));
            }
            _ => {}
        }
    }
}

const AXES: [&str; 3] = ["x", "y", "z"];

/// A camera's frame has z ahead and x to the right.
pub(super) fn is_optical(message: &Value) -> bool {
    matches!(field(message, "header.frame_id"), Some(Value::Text(name)) if name.contains("optical"))
}

fn set_point(point: &mut Value, to: [f64; 3]) {
    AXES.into_iter().zip(to).for_each(|(axis, part)| set(point, axis, Value::Float(part)));
}

/// Where a `PointCloud2` has the little-endian `f32`s of its points.
struct Packing {
    offsets: [usize; 3],
    point_step: usize,
    row_step: usize,
}

impl Packing {
    fn of(cloud: &Value) -> Option<Packing> {
        let [point_step, row_step] =
            ["point_step", "row_step"].map(|it| number(cloud, it) as usize);
        let [x, y, z] = AXES.map(|axis| {
            let is_named = |it: &&Value| field(it, "name") == Some(&Value::Text(axis.into()));
            let found = items(cloud, "fields").iter().find(is_named)?;
            let offset = number(found, "offset") as usize;
            (number(found, "datatype") == FLOAT32 && offset.saturating_add(4) <= point_step)
                .then_some(offset)
        });
        let is_sound = field(cloud, "is_bigendian") != Some(&Value::Bool(true))
            && point_step <= usize::from(u16::MAX);
        let row_step = if row_step < point_step { usize::MAX } else { row_step };
        is_sound.then_some(Packing { offsets: [x?, y?, z?], point_step, row_step })
    }

    fn read(&self, point: &[Value]) -> [f64; 3] {
        let bytes = |offset: usize| [0, 1, 2, 3].map(|at| as_number(&point[offset + at]) as u8);
        self.offsets.map(|offset| f32::from_le_bytes(bytes(offset)).into())
    }

    fn write(&self, point: &mut [Value], to: [f64; 3]) {
        for (offset, part) in self.offsets.into_iter().zip(to) {
            let bytes = (part as f32).to_le_bytes().map(|byte| Value::Int(byte.into()));
            point[offset..][..4].clone_from_slice(&bytes);
        }
    }
}

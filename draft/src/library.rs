//! The message types of `std.ros`, and whether a recorded type is one of them.

use std::collections::HashMap;
use std::rc::Rc;

use wai::schema::{Kind, Scalar, Shape, Slot};
use wai::trace::{FieldType, Fields};

const VECTOR: &str = "geometry_msgs/msg/Vector3";

/// The types that records with no schema are taken for, each with the fields that tell.
const LOOKALIKES: [(&str, &[&str]); 6] = [
    ("geometry_msgs/msg/Twist", &[]),
    ("geometry_msgs/msg/TwistStamped", &["twist"]),
    ("sensor_msgs/msg/LaserScan", &["ranges", "range_min"]),
    ("nav_msgs/msg/Odometry", &["pose", "twist"]),
    ("sensor_msgs/msg/Imu", &["angular_velocity", "linear_acceleration"]),
    ("sensor_msgs/msg/JointState", &["name", "position"]),
];

#[derive(Default)]
pub struct Library(HashMap<String, Option<Rc<Fields>>>);

/// The `use` path of `pkg/msg/Name`.
pub fn path_of(type_name: &str) -> String {
    format!("std.ros.{}", type_name.replacen("/msg/", ".", 1))
}

impl Library {
    /// The fields of a type such as `geometry_msgs/msg/Twist`, with their units.
    pub fn fields(&mut self, type_name: &str) -> Option<Rc<Fields>> {
        if !self.0.contains_key(type_name) {
            self.0.insert(type_name.to_owned(), compile(type_name).map(Rc::new));
        }
        self.0[type_name].clone()
    }

    /// Whether a record is just as [`Library::fields`] has it.
    pub fn has(&mut self, type_name: &str, fields: &Fields) -> bool {
        self.fields(type_name).is_some_and(|own| *own == *fields)
    }

    /// Puts the library's type in the place of each message that has its fields. One that only has
    /// its name keeps its own fields, and takes the units of those that the library has too.
    pub fn adopt(&mut self, type_name: &str, recorded: &Fields, like: Option<&Fields>) -> Fields {
        let own = self.fields(type_name);
        match &own {
            // A vector's unit is known only to the message that holds it.
            Some(own) if fits(own, recorded) && (type_name != VECTOR || like.is_none()) => {
                Fields::clone(own)
            }
            _ => {
                let like = like.or(own.as_deref());
                let each = |(name, ty): &(String, FieldType)| {
                    (name.clone(), self.adopt_field(ty, like.and_then(|like| find(like, name))))
                };
                recorded.iter().map(each).collect()
            }
        }
    }

    fn adopt_field(&mut self, ty: &FieldType, like: Option<&FieldType>) -> FieldType {
        use FieldType::*;
        match (ty, like) {
            (Scalar(own), Some(Scalar(like))) if own.kind.is_float() && own.unit.is_empty() => {
                Scalar(wai::schema::Scalar { unit: like.unit.clone(), ..own.clone() })
            }
            (Array(element, len), like) => {
                let like = if let Some(Array(like, _)) = like { Some(&**like) } else { None };
                Array(Box::new(self.adopt_field(element, like)), *len)
            }
            (Record(name, fields), like) => {
                let like = if let Some(Record(_, like)) = like { Some(like) } else { None };
                let name = if name == VECTOR && like.is_some() { "" } else { name };
                Record(name.to_owned(), self.adopt(name, fields, like))
            }
            _ => ty.clone(),
        }
    }

    /// The library's type that can read all of these fields, which have no schema.
    pub fn lookalike(&mut self, type_name: &str, guessed: &Fields) -> Option<(String, Fields)> {
        let is_telling = |needed: &[&str]| needed.iter().all(|name| find(guessed, name).is_some());
        let others = LOOKALIKES.iter().filter(|it| !type_name.contains('/') && is_telling(it.1));
        [type_name].into_iter().chain(others.map(|it| it.0)).find_map(|name| {
            let own = self.fields(name).filter(|_| !guessed.is_empty())?;
            Some((name.to_owned(), part_of(&own, guessed)?))
        })
    }
}

fn compile(type_name: &str) -> Option<Fields> {
    let (package, name) = type_name.split_once("/msg/")?;
    let path = wai_sema::has_message(package, name).then(|| path_of(type_name))?;
    let program = wai::compile(&format!("use {path}\nevent message: {name}")).ok()?;
    Some(fields_of(&program.schema.events.first()?.fields))
}

fn fields_of(slots: &[Slot]) -> Fields {
    slots.iter().map(|slot| (slot.name.clone(), type_of(slot))).collect()
}

fn type_of(slot: &Slot) -> FieldType {
    match &slot.shape {
        Shape::Scalar(scalar) => FieldType::Scalar(scalar.clone()),
        Shape::Record(slots) => FieldType::Record(String::new(), fields_of(slots)),
        Shape::Array(array) => FieldType::Array(Box::new(type_of(&array.element)), array.fixed_len),
    }
}

pub fn find<'f>(fields: &'f Fields, name: &str) -> Option<&'f FieldType> {
    fields.iter().find(|field| field.0 == name).map(|field| &field.1)
}

/// Whether the recorded fields are the library's, in its order. The header of ROS 1 has a `seq`
/// too, and an older message may lack what is declared with `allow missing`.
fn fits(own: &Fields, recorded: &Fields) -> bool {
    let is_header = find(own, "stamp").and(find(own, "frame_id")).is_some();
    let mut recorded = recorded.iter().filter(|field| !is_header || field.0 != "seq").peekable();
    let all_fit = own.iter().all(|(name, ty)| match recorded.next_if(|field| field.0 == *name) {
        Some((_, found)) => is_alike(ty, found),
        None => matches!(ty, FieldType::Scalar(Scalar { may_be_missing: true, .. })),
    });
    all_fit && recorded.next().is_none()
}

fn is_alike(own: &FieldType, recorded: &FieldType) -> bool {
    use FieldType::*;
    match (own, recorded) {
        (Scalar(own), Scalar(recorded)) => match (&own.kind, &recorded.kind) {
            // ROS 1 has other signs in its stamps and its bytes.
            (Kind::Int { bits, .. }, Kind::Int { bits: found, .. }) => bits == found,
            (kind, found) => kind == found,
        },
        (Record(_, own), Record(_, recorded)) => fits(own, recorded),
        (Array(own, len), Array(recorded, found)) => len == found && is_alike(own, recorded),
        _ => false,
    }
}

/// The library's fields for the guessed ones, if it has them all. Headers vary, and are not read.
fn part_of(own: &Fields, guessed: &Fields) -> Option<Fields> {
    let fields =
        guessed.iter().filter(|field| field.0 != "header" || find(own, "header").is_none());
    fields.map(|(name, ty)| Some((name.clone(), narrowed(find(own, name)?, ty)?))).collect()
}

fn narrowed(own: &FieldType, guessed: &FieldType) -> Option<FieldType> {
    use FieldType::*;
    match (own, guessed) {
        (Scalar(scalar), Scalar(found)) => {
            let holds = scalar.kind == found.kind
                || scalar.kind == Kind::String
                || scalar.kind.is_float() && found.kind.is_float();
            (holds && (found.unit.is_empty() || found.unit == scalar.unit)).then(|| own.clone())
        }
        (Record(_, own), Record(_, found)) => Some(Record(String::new(), part_of(own, found)?)),
        (Array(own, len), Array(found, _)) => Some(Array(Box::new(narrowed(own, found)?), *len)),
        _ => None,
    }
}

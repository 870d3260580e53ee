//! What a rule file declares about its events.

use std::sync::Arc;

/// The most elements that one array of one record may have.
pub const MAX_ARRAY_LEN: u32 = 1 << 24;
/// The same for an array of packed bytes.
pub const MAX_PACKED_LEN: u32 = 1 << 26;
/// The most bytes that the decoded fields of one record may take.
pub const MAX_RECORD_BYTES: u32 = 1 << 28;

/// An index into [`Schema::events`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EventId(pub u32);

/// Every event and action of a program.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    pub events: Vec<Event>,
}

impl Schema {
    pub fn find(&self, name: &str) -> Option<EventId> {
        self.ids().find(|&id| self[id].name == name)
    }

    pub fn ids(&self) -> impl Iterator<Item = EventId> + use<> {
        (0..self.events.len() as u32).map(EventId)
    }
}

impl std::ops::Index<EventId> for Schema {
    type Output = Event;

    fn index(&self, id: EventId) -> &Event {
        &self.events[id.0 as usize]
    }
}

/// An event or an action. Set the fields, then call [`Event::lay_out`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    /// As traces spell it; `left.scan` inside the module instance `left`.
    pub name: String,
    pub is_action: bool,
    /// Whether rules emit it, so that a trace need not have it.
    pub is_emitted: bool,
    /// The topic in `from`, with its module's namespace applied; relative unless it starts with `/`.
    pub from: Option<String>,
    pub to: Option<String>,
    /// The ROS type that it was declared with, such as `geometry_msgs/msg/Twist`. `fields` then
    /// lists that message whole, in wire order. `None` for fields written in a rule file.
    pub ros_type: Option<String>,
    pub fields: Vec<Slot>,
    /// A record of this event with every field unknown. Its length is the size of the fixed part.
    pub blank: Vec<u8>,
    /// Whether records have arrays after the fixed part, and so state their own size.
    pub has_tail: bool,
}

/// A field, or the element of an array.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub name: String,
    pub shape: Shape,
    /// For a record or an array, at least the highest usage inside it.
    pub usage: Usage,
    /// Bytes from the start of its frame: the record, or the enclosing array's element.
    pub offset: u32,
}

impl Slot {
    pub fn new(name: impl Into<String>, shape: Shape, usage: Usage) -> Slot {
        Slot { name: name.into(), shape, usage, offset: 0 }
    }

    /// Whether records have room for it.
    #[inline]
    pub fn is_stored(&self) -> bool {
        !matches!(self.usage, Usage::Skipped)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    /// Nothing needs it, so readers pass over it and records have no room for it.
    Skipped,
    /// No rule names it, but it travels whole with an action or an emitted event.
    Carried,
    /// A rule reads it.
    Read,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Scalar(Scalar),
    Record(Vec<Slot>),
    Array(Box<Array>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub element: Slot,
    /// With a declared length, an array of any other length is unknown.
    pub fixed_len: Option<u32>,
    /// Bytes from one element to the next; 0 when only the length is needed.
    pub stride: u32,
}

impl Array {
    /// Whether its elements are single bytes, as `unpack` reads them.
    pub fn is_packed(&self) -> bool {
        matches!(&self.element.shape, Shape::Scalar(scalar) if scalar.is_packed)
    }

    pub fn max_len(&self) -> u32 {
        if self.is_packed() { MAX_PACKED_LEN } else { MAX_ARRAY_LEN }
    }

    /// The byte for an element of a packed array, if it can have this value.
    pub fn byte_for(&self, value: i64) -> Option<u8> {
        let Shape::Scalar(scalar) = &self.element.shape else { return None };
        let (low, high) = scalar.int_range();
        (low..=high).contains(&value).then_some(value as u8)
    }

    /// The field by which the elements of successive events are merged, if they are.
    pub fn key(&self) -> Option<&Slot> {
        let Shape::Record(fields) = &self.element.shape else { return None };
        fields.iter().find(|field| matches!(&field.shape, Shape::Scalar(it) if it.is_key))
    }

    /// The numbers of each element's `header.stamp`, if it has one.
    pub fn stamp(&self) -> &[Slot] {
        fn fields(slot: &Slot) -> &[Slot] {
            if let Shape::Record(fields) = &slot.shape { fields } else { &[] }
        }
        STAMP.iter().fold(fields(&self.element), |slots, name| {
            slots.iter().find(|slot| slot.name == *name).map_or(&[], fields)
        })
    }

    /// With a key, where in each element the gate keeps the clock at which that came.
    pub fn arrival_offset(&self) -> u32 {
        self.stride - ARRIVAL_BYTES
    }
}

pub(crate) const ARRIVAL_BYTES: u32 = 8;
/// The way to the stamp of a ROS message.
pub const STAMP: [&str; 2] = ["header", "stamp"];

#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    pub kind: Kind,
    /// As written, such as `m/s`; empty for none. Records hold values in this unit.
    pub unit: String,
    /// A length or an angle: a place to be, so zero is no stop and a smaller value is not slower.
    /// In an action that has one, so is a time.
    pub is_position: bool,
    pub domain: Option<Domain>,
    /// The value until the first event.
    pub default: Option<Value>,
    /// An action may carry NaN or an infinity here.
    pub may_be_nonfinite: bool,
    /// A trace, or the end of a message, may lack it though a rule reads it.
    pub may_be_missing: bool,
    /// A string that is ROS's `wstring` on the wire.
    pub is_wide: bool,
    /// A `u8` or an `i8` in an array that takes one byte, so only the whole array can be unknown.
    pub is_packed: bool,
    /// The field of an array's elements that the event's `for each` names.
    pub is_key: bool,
}

impl Scalar {
    pub fn new(kind: Kind) -> Scalar {
        Scalar {
            kind,
            unit: String::new(),
            is_position: false,
            domain: None,
            default: None,
            may_be_nonfinite: false,
            may_be_missing: false,
            is_wide: false,
            is_packed: false,
            is_key: false,
        }
    }

    /// Whether a smaller magnitude is slower.
    pub fn is_rate(&self) -> bool {
        self.kind.is_float() && !self.is_position
    }

    /// The integers that are known values here: those of the type, within the domain.
    pub fn int_range(&self) -> (i64, i64) {
        let (low, high) = match &self.kind {
            Kind::Int { bits, signed: true } => (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)),
            Kind::Int { bits, signed: false } => (0, i64::MAX >> 63u8.saturating_sub(*bits)),
            Kind::Enum(variants) => (0, variants.len() as i64 - 1),
            _ => (i64::MIN, i64::MAX),
        };
        match self.domain {
            Some(Domain::Int(from, to)) => (low.max(from), high.min(to)),
            _ => (low, high),
        }
    }

    /// What stands in for a field of an action that a trace does not record and no rule reads.
    pub fn neutral(&self) -> Value {
        if let Some(default) = &self.default {
            return default.clone();
        }
        match (&self.kind, self.domain) {
            (Kind::Bool, _) => Value::Bool(false),
            (Kind::String, _) => Value::Text(String::new()),
            (Kind::F32 | Kind::F64, Some(Domain::Float(low, high))) => {
                Value::Float(0f64.max(low).min(high))
            }
            (Kind::F32 | Kind::F64, _) => Value::Float(0.0),
            (Kind::Int { .. } | Kind::Enum(_), _) => {
                let (low, high) = self.int_range();
                Value::Int(0.max(low).min(high))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bool,
    /// Computed with as an `i64`, so a `u64` above `i64::MAX` is unknown.
    Int {
        bits: u8,
        signed: bool,
    },
    F32,
    F64,
    String,
    /// Held as the variant's index.
    Enum(Arc<[String]>),
}

impl Kind {
    pub const INT: Kind = Kind::Int { bits: 64, signed: true };

    pub fn is_float(&self) -> bool {
        matches!(self, Kind::F32 | Kind::F64)
    }
}

/// Both ends are included, in the field's unit. For an `f32` they are already rounded to one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Domain {
    Int(i64, i64),
    Float(f64, f64),
}

/// An owned value of any shape, for set-up and tests; hot paths use records.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Unknown,
    Bool(bool),
    /// An integer, or the index of an enum's variant.
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<Value>),
    /// Fields by name; those left out are unknown.
    Record(Vec<(String, Value)>),
}

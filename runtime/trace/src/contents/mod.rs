//! What a recording holds, found with no rule file.

mod guess;

use std::collections::BTreeMap;
use std::path::Path;

use wai_msg::{Base, Definitions, Length, Message};
use wai_schema::{Kind, Scalar};

pub(crate) use self::guess::{Guess, Guesser};
use crate::error::{Problem, TraceError};
use crate::open;
use crate::trace::{Note, Options};

const MAX_TOPICS: usize = 1 << 16;

/// The topics of one recording.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    /// In the order of their names. A topic that has several types is listed once for each.
    pub topics: Vec<Listed>,
    pub notes: Vec<Note>,
    /// Where the recording is cut short. All before that is listed.
    pub cut: Option<TraceError>,
}

/// One topic, or in a text trace one event.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    /// Empty for the records of a text trace that name no event.
    pub name: String,
    /// Such as `sensor_msgs/msg/LaserScan`. Empty if the recording does not say.
    pub type_name: String,
    pub layout: Layout,
    pub arrivals: Arrivals,
}

/// What a recording says of a topic's fields.
#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    /// Its schema gives them, in wire order.
    Defined(Fields),
    /// There is no schema, so they are guessed from the values.
    Guessed(Fields),
    /// It has only the type's name, so a declaration must give the layout.
    Undefined,
    /// Why its messages cannot be decoded.
    Unreadable(String),
}

/// Each field under the name that a declaration needs in order to read it.
pub type Fields = Vec<(String, FieldType)>;

#[derive(Clone, Debug, PartialEq)]
pub enum FieldType {
    Scalar(Scalar),
    /// The name of its type, which may be empty, and its fields.
    Record(String, Fields),
    /// The element, and the length if that is fixed.
    Array(Box<FieldType>, Option<u32>),
    /// No one type holds all its values.
    Mixed,
}

/// When a topic's messages came, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arrivals {
    pub count: u64,
    pub first: i64,
    pub last: i64,
    pub longest_gap: i64,
}

impl Contents {
    /// Lists a file or a rosbag2 folder. Messages are not decoded, and are not even read where an
    /// index has their times.
    pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Contents, TraceError> {
        let mut listing = Listing::default();
        let cut = match open::contents(path.as_ref(), options, &mut listing) {
            Err(error) if !error.is_cut_short => return Err(error),
            ending => ending.err(),
        };
        let mut topics = listing.topics;
        topics.sort_by(|a, b| (&a.name, &a.type_name).cmp(&(&b.name, &b.type_name)));
        Ok(Contents { topics, notes: listing.notes, cut })
    }
}

impl Arrivals {
    #[inline]
    pub fn add(&mut self, time: i64) {
        if self.count == 0 {
            (self.first, self.last) = (time, time);
        }
        self.longest_gap = self.longest_gap.max(time.saturating_sub(self.last));
        (self.first, self.last) = (self.first.min(time), self.last.max(time));
        self.count += 1;
    }

    /// Adds those of another file. Where the two interleave, the longest gap is an upper bound.
    pub(crate) fn absorb(&mut self, other: &Arrivals) {
        if self.count == 0 || other.count == 0 {
            *self = if self.count == 0 { *other } else { *self };
            return;
        }
        let between = (other.first - self.last).max(self.first - other.last);
        self.longest_gap = self.longest_gap.max(other.longest_gap).max(between);
        (self.first, self.last) = (self.first.min(other.first), self.last.max(other.last));
        self.count += other.count;
    }

    /// Messages a second, unless all came at one time.
    pub fn rate(&self) -> Option<f64> {
        let span = self.last.abs_diff(self.first);
        (span > 0).then(|| (self.count - 1) as f64 * 1e9 / span as f64)
    }
}

impl FieldType {
    pub fn of_kind(kind: Kind) -> FieldType {
        FieldType::Scalar(Scalar::new(kind))
    }

    /// The fields of a ROS message.
    pub fn defined(definitions: &Definitions) -> Fields {
        fields_of(definitions.root(), definitions)
    }

    /// What both have, in a type that reads either. A field that only one has is left out.
    pub fn common(ours: &Fields, theirs: &Fields) -> Fields {
        let theirs: BTreeMap<_, _> = theirs.iter().map(|(name, ty)| (name, ty)).collect();
        let shared = |(name, ty): &(String, FieldType)| {
            Some((name.clone(), ty.shared_with(theirs.get(name)?)))
        };
        ours.iter().filter_map(shared).collect()
    }

    fn shared_with(&self, other: &FieldType) -> FieldType {
        use FieldType::*;
        let is_number =
            |it: &wai_schema::Scalar| it.kind.is_float() || matches!(it.kind, Kind::Int { .. });
        match (self, other) {
            _ if self == other => self.clone(),
            (Scalar(a), Scalar(b)) if is_number(a) && is_number(b) && a.unit == b.unit => {
                Scalar(wai_schema::Scalar { kind: Kind::F64, ..a.clone() })
            }
            (Record(_, a), Record(_, b)) => Record(String::new(), FieldType::common(a, b)),
            (Array(a, len), Array(b, other_len)) => {
                Array(Box::new(a.shared_with(b)), len.filter(|_| len == other_len))
            }
            _ => Mixed,
        }
    }
}

fn fields_of(message: &Message, definitions: &Definitions) -> Fields {
    let fields = message.fields.iter().map(|field| {
        let base = match &field.base {
            Base::Bool => FieldType::of_kind(Kind::Bool),
            &Base::Int { bits, signed } => FieldType::of_kind(Kind::Int { bits, signed }),
            Base::F32 => FieldType::of_kind(Kind::F32),
            Base::F64 => FieldType::of_kind(Kind::F64),
            Base::String { .. } => FieldType::of_kind(Kind::String),
            Base::WString { .. } => {
                FieldType::Scalar(Scalar { is_wide: true, ..Scalar::new(Kind::String) })
            }
            Base::Message(name) => {
                let inner = definitions.get(name).map(|inner| fields_of(inner, definitions));
                FieldType::Record(name.clone(), inner.unwrap_or_default())
            }
        };
        let ty = match field.array {
            None => base,
            Some(Length::Fixed(len)) => FieldType::Array(Box::new(base), Some(len)),
            Some(_) => FieldType::Array(Box::new(base), None),
        };
        (field.name.clone(), ty)
    });
    fields.collect()
}

/// What each format fills in.
#[derive(Default)]
pub(crate) struct Listing {
    pub topics: Vec<Listed>,
    pub notes: Vec<Note>,
}

impl Listing {
    /// Adds a topic that has no messages yet, and returns its index.
    pub fn add(&mut self, name: &str, type_name: &str, layout: Layout) -> Result<usize, Problem> {
        if self.topics.len() == MAX_TOPICS {
            return Err(Problem::new(format!("there are more than {MAX_TOPICS} topics or events")));
        }
        let (name, type_name) = (name.to_owned(), type_name.to_owned());
        self.topics.push(Listed { name, type_name, layout, arrivals: Arrivals::default() });
        Ok(self.topics.len() - 1)
    }
}

//! The range of each field of one topic.

use std::collections::BTreeSet;

use wai::schema::{Array, Event, Kind, Scalar, Shape, Slot, Usage};
use wai::trace::{Contents, FieldType, Fields, Listed, Note, Options, Trace};
use wai::{Batch, Datum, RecordRef, Schema, Value};

use crate::Error;
use crate::declare::scalar_type;
use crate::library::Library;
use crate::source::Source;
use crate::topic::{Form, Topic, choose, merge};
use crate::words::shown;

/// How many different texts are kept of a field.
const MAX_TEXTS: usize = 6;

#[derive(Clone, Debug)]
pub struct Inspection {
    pub topic: Listed,
    pub fields: Vec<Field>,
    pub notes: Vec<Note>,
}

/// What one field has held. An array has one of these for its length, and more for its elements.
#[derive(Clone, Debug, Default)]
pub struct Field {
    /// Such as `linear.x`, `ranges[]` or `len(ranges)`.
    pub path: String,
    /// As a rule file writes it, without the unit.
    pub type_name: String,
    pub unit: String,
    /// Its values, which for an element are more than the messages.
    pub count: u64,
    pub unknown: u64,
    pub infinite: u64,
    /// The least and the greatest finite value. A bool counts as 0 or 1.
    pub range: Option<(f64, f64)>,
    /// The first few different texts, and whether there were more.
    pub texts: BTreeSet<String>,
    pub has_more_texts: bool,
}

/// Decodes every message of the topic, up to any cut.
pub fn inspect(
    source: &Source,
    contents: &Contents,
    topic: &str,
    options: &Options,
) -> Result<Inspection, Error> {
    let topics = merge(&[contents]);
    let merged = choose(&topics, topic, &source.stem())?;
    let refused = |why: String, hint| {
        Error::refused(format!("the fields of `{}` cannot be read: {why}", shown(topic)), hint)
    };
    let typed = merged.typed(&mut Library::default()).map_err(|why| refused(why, None))?;
    if typed.form == Form::Opaque {
        let why = format!("the recording does not define `{}`", shown(&typed.type_name));
        return Err(refused(why, Some("source the ROS 2 workspace that has that type".into())));
    }
    let mut notes = Vec::new();
    let schema = Schema { events: vec![event_of(&typed, &mut notes)] };
    let slots = &schema.events[0].fields;
    let mut tallies = Vec::from_iter(slots.iter().map(|slot| Tally::new(slot, &slot.name)));
    let mut trace = Trace::open(source.path(), &schema, options).map_err(|it| source.blame(it))?;
    let mut batch = Batch::new();
    loop {
        match trace.fill(&mut batch) {
            Ok(true) => {}
            Err(error) if !error.is_cut_short => return Err(source.blame(error).into()),
            _ => break,
        }
        for (_, record) in batch.records(&schema).filter_map(|(_, record)| record) {
            tallies.iter_mut().zip(slots).for_each(|(tally, slot)| tally.add(record, slot));
        }
    }
    // The other notes are about the topics that were not asked for.
    notes.extend(trace.notes().into_iter().filter(|note| note.message.contains("malformed")));
    let mut fields = Vec::new();
    tallies.into_iter().for_each(|tally| tally.flatten(&mut fields));
    Ok(Inspection { topic: merged.listed.clone(), fields, notes })
}

/// The joints in the first message of a `JointState`, or none if that cannot be read.
pub(crate) fn joint_names(
    source: &Source,
    topic: &Topic,
    options: &Options,
) -> Option<Vec<String>> {
    let (schema, mut batch) =
        (Schema { events: vec![event_of(topic, &mut Vec::new())] }, Batch::new());
    let mut trace = Trace::open(source.path(), &schema, options).ok()?;
    while trace.fill(&mut batch).ok()? {
        if let Some((_, record)) = batch.records(&schema).find_map(|(_, record)| record) {
            let Value::List(names) = record.to_value(schema.events[0].field("name")?) else {
                break;
            };
            let text = |name| if let Value::Text(name) = name { Some(name) } else { None };
            return names.into_iter().map(text).collect();
        }
    }
    None
}

fn event_of(topic: &Topic, notes: &mut Vec<Note>) -> Event {
    let mut event = Event {
        name: if topic.name.is_empty() { "data".into() } else { topic.name.clone() },
        from: (!topic.name.is_empty()).then(|| topic.name.clone()),
        fields: slots_of(&topic.fields, !topic.type_name.starts_with("std_msgs/"), notes),
        ..Event::default()
    };
    event.lay_out();
    event
}

fn slots_of(fields: &Fields, has_blobs: bool, notes: &mut Vec<Note>) -> Vec<Slot> {
    let each =
        fields.iter().filter(|(name, _)| !name.starts_with("_padding")).filter_map(|(name, ty)| {
            let slot = slot_of(name, ty, has_blobs, notes);
            let message =
                format!("`{}` is left out, since no one type holds its values", shown(name));
            notes.extend(slot.is_none().then_some(Note { message, hint: None }));
            slot
        });
    each.collect()
}

fn slot_of(name: &str, ty: &FieldType, has_blobs: bool, notes: &mut Vec<Note>) -> Option<Slot> {
    let shape = match ty {
        FieldType::Scalar(scalar) => Shape::Scalar(scalar.clone()),
        FieldType::Record(_, fields) => Shape::Record(slots_of(fields, has_blobs, notes)),
        FieldType::Array(element, fixed_len) => {
            let mut element = slot_of("", element, has_blobs, notes)?;
            // The bytes of a picture or a cloud have no range to speak of.
            let is_byte = matches!(&element.shape, Shape::Scalar(it) if it.kind == BYTE);
            if has_blobs && is_byte && name == "data" && fixed_len.is_none() {
                element.usage = Usage::Skipped;
            }
            Shape::Array(Box::new(Array { element, fixed_len: *fixed_len, stride: 0 }))
        }
        FieldType::Mixed => return None,
    };
    Some(Slot::new(name, shape, Usage::Read))
}

const BYTE: Kind = Kind::Int { bits: 8, signed: false };

/// Mirrors a slot.
struct Tally {
    /// A record has none.
    own: Option<Field>,
    parts: Vec<Tally>,
}

impl Tally {
    fn new(slot: &Slot, path: &str) -> Tally {
        let field = |path, scalar: &Scalar| Field {
            path,
            type_name: scalar_type(&Scalar { unit: String::new(), ..scalar.clone() }),
            unit: scalar.unit.clone(),
            ..Field::default()
        };
        match &slot.shape {
            Shape::Scalar(scalar) => Tally { own: Some(field(path.into(), scalar)), parts: vec![] },
            Shape::Record(slots) => {
                let parts = slots.iter().map(|it| Tally::new(it, &format!("{path}.{}", it.name)));
                Tally { own: None, parts: parts.collect() }
            }
            Shape::Array(array) => {
                let element = array.element.is_stored().then_some(&array.element);
                let parts = Vec::from_iter(element.map(|it| Tally::new(it, &format!("{path}[]"))));
                let own = field(format!("len({path})"), &Scalar::new(Kind::INT));
                Tally { own: array.fixed_len.is_none().then_some(own), parts }
            }
        }
    }

    fn add<'a>(&mut self, record: RecordRef<'a>, slot: &'a Slot) {
        let datum = record.get(slot);
        self.own.iter_mut().for_each(|own| own.add(&datum));
        match datum {
            Datum::Record(slots) => {
                self.parts.iter_mut().zip(slots).for_each(|(part, slot)| part.add(record, slot))
            }
            Datum::Array { array, first, len } => {
                for part in &mut self.parts {
                    (0..len).for_each(|at| part.add(first.element(array, at), &array.element));
                }
            }
            _ => {}
        }
    }

    fn flatten(self, fields: &mut Vec<Field>) {
        fields.extend(self.own);
        self.parts.into_iter().for_each(|part| part.flatten(fields));
    }
}

impl Field {
    fn add(&mut self, datum: &Datum<'_>) {
        self.count += 1;
        let value = match *datum {
            Datum::Unknown | Datum::Record(_) => return self.unknown += 1,
            Datum::Text(ref text) => return self.add_text(text),
            Datum::Bool(value) => f64::from(value),
            Datum::Int(value) => value as f64,
            Datum::F32(value) => value.into(),
            Datum::F64(value) => value,
            Datum::Array { len, .. } => len.into(),
        };
        if value.is_infinite() {
            return self.infinite += 1;
        }
        let (low, high) = self.range.unwrap_or((value, value));
        self.range = Some((low.min(value), high.max(value)));
    }

    fn add_text(&mut self, text: &str) {
        let text = wai::trace::shorten(text, 200, "").0;
        if !self.has_more_texts && !self.texts.contains(text) {
            self.has_more_texts = self.texts.len() == MAX_TEXTS;
            self.texts.extend((!self.has_more_texts).then(|| text.to_owned()));
        }
    }

    /// From 0 to 1.
    pub fn unknown_share(&self) -> f64 {
        self.unknown as f64 / self.count.max(1) as f64
    }
}

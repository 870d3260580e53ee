//! The curves that share one plot.

use wai_schema::{Datum, Event, Kind, RecordRef, Scalar, Shape, Slot, Usage, Value};

use super::curve::Curve;
use crate::report::Fields;

/// How many slices have a curve of their own.
pub(super) const MAX_SLICES: usize = 6;
/// How many strings are told apart.
const MAX_STRINGS: usize = 12;
/// How many elements of an array have a plot.
pub(super) const MAX_ELEMENTS: u32 = 16;

/// What a curve follows.
#[derive(Clone, Debug, PartialEq)]
pub enum Strand {
    Value,
    Slice(Fields),
    /// Its pieces are samples from any of the further slices.
    OtherSlices,
    Proposed,
    Released,
    /// Its pieces are samples.
    Rows,
}

#[derive(Clone, Debug)]
pub struct Track<'p> {
    pub scalar: &'p Scalar,
    /// For a bool, an enum or a string, what 0, 1 and so on stand for. `None` is any other string.
    pub levels: Vec<Option<String>>,
    pub curves: Vec<(Strand, Curve)>,
    capacity: usize,
}

impl<'p> Track<'p> {
    pub(super) fn new(scalar: &'p Scalar, capacity: usize) -> Track<'p> {
        let levels = match &scalar.kind {
            Kind::Bool => vec![Some("false".into()), Some("true".into())],
            Kind::Enum(names) => names.iter().cloned().map(Some).collect(),
            _ => Vec::new(),
        };
        Track { scalar, levels, curves: Vec::new(), capacity }
    }

    #[inline]
    pub(super) fn add(&mut self, strand: &Strand, time: i64, value: &Value) {
        let number = match *value {
            Value::Float(value) => value,
            Value::Int(value) => value as f64,
            Value::Bool(value) => value.into(),
            Value::Text(ref text) => self.level(text) as f64,
            Value::Unknown | Value::List(_) | Value::Record(_) => f64::NAN,
        };
        let at = self.curves.iter().position(|(other, _)| other == strand);
        let at = at.unwrap_or_else(|| self.begin(strand));
        match &mut self.curves[at] {
            (Strand::OtherSlices | Strand::Rows, curve) => curve.push(time, number),
            (_, curve) => curve.change(time, number),
        }
    }

    pub(super) fn curves_mut(&mut self) -> impl Iterator<Item = &mut Curve> {
        self.curves.iter_mut().map(|(_, curve)| curve)
    }

    fn begin(&mut self, strand: &Strand) -> usize {
        if self.curves.len() <= MAX_SLICES {
            let is_last = self.curves.len() == MAX_SLICES;
            let strand = if is_last { Strand::OtherSlices } else { strand.clone() };
            self.curves.push((strand, Curve::new(self.capacity)));
        }
        self.curves.len() - 1
    }

    fn level(&mut self, text: &str) -> usize {
        self.levels.iter().position(|level| level.as_deref() == Some(text)).unwrap_or_else(|| {
            if self.levels.len() <= MAX_STRINGS {
                self.levels.push((self.levels.len() < MAX_STRINGS).then(|| text.to_owned()));
            }
            self.levels.len() - 1
        })
    }
}

/// A scalar of an action or of a query's rows.
#[derive(Clone, Debug)]
pub struct Column<'p> {
    /// Such as `linear.x` or `position[2]`.
    pub name: String,
    /// Whether a rule reads it.
    pub is_read: bool,
    pub track: Track<'p>,
    slot: &'p Slot,
    element: u32,
}

impl<'p> Column<'p> {
    /// Its scalars, and the first elements of its arrays of scalars.
    pub(super) fn all(event: &'p Event, capacity: usize) -> Vec<Column<'p>> {
        let mut columns = Vec::new();
        for (name, slot) in event.leaves() {
            let mut push = |name, scalar, element| {
                let (is_read, track) = (slot.usage == Usage::Read, Track::new(scalar, capacity));
                columns.push(Column { name, is_read, track, slot, element });
            };
            match &slot.shape {
                Shape::Scalar(scalar) => push(name, scalar, 0),
                Shape::Array(array) if let Shape::Scalar(scalar) = &array.element.shape => {
                    let len = array.fixed_len.unwrap_or(MAX_ELEMENTS).min(MAX_ELEMENTS);
                    (0..len).for_each(|index| push(format!("{name}[{index}]"), scalar, index));
                }
                Shape::Array(_) | Shape::Record(_) => {}
            }
        }
        columns
    }

    #[inline]
    pub(super) fn add(&mut self, strand: &Strand, time: i64, record: Option<RecordRef<'_>>) {
        let value = record.map_or(Value::Unknown, |record| match record.get(self.slot) {
            Datum::F64(value) => Value::Float(value),
            Datum::Array { array, first, len } if self.element < len => {
                first.element(array, self.element).to_value(&array.element)
            }
            Datum::Array { .. } => Value::Unknown,
            _ => record.to_value(self.slot),
        });
        self.track.add(strand, time, &value);
    }
}

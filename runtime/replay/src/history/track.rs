//! The curves that share one plot.

use std::cmp::Reverse;
use std::collections::HashMap;

use wai_schema::{Datum, Event, Kind, RecordRef, Scalar, Shape, Slot, Usage, Value};

use super::curve::{Curve, MIN_CAPACITY};
use super::slices::Key;

/// How many slices have a curve of their own in the end.
pub(super) const MAX_SLICES: usize = 6;
/// Which those will be is known only then. So this many are followed from their start, and as many
/// more from their first failure.
const MAX_FOLLOWED: usize = 128;
/// How many strings are told apart.
const MAX_STRINGS: usize = 12;
/// How many elements of an array have a plot.
pub(super) const MAX_ELEMENTS: u32 = 16;

/// What a curve follows.
#[derive(Clone, Debug, PartialEq)]
pub enum Strand {
    Value,
    Slice(Key),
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
    /// Whether its values hold for no time, as an age does not.
    pub is_momentary: bool,
    /// Where each slice's curve lies, until the end.
    slices: HashMap<Key, usize>,
    capacity: usize,
}

impl<'p> Track<'p> {
    pub(super) fn new(scalar: &'p Scalar, capacity: usize) -> Track<'p> {
        let levels = match &scalar.kind {
            Kind::Bool => vec![Some("false".into()), Some("true".into())],
            Kind::Enum(names) => names.iter().cloned().map(Some).collect(),
            _ => Vec::new(),
        };
        let (curves, slices) = Default::default();
        Track { scalar, levels, curves, is_momentary: false, slices, capacity }
    }

    /// The expiry is as for [`Curve::change`].
    #[inline]
    pub(super) fn add(&mut self, strand: &Strand, time: i64, value: &Value, expiry: Option<i64>) {
        let number = match *value {
            Value::Float(value) => value,
            Value::Int(value) => value as f64,
            Value::Bool(value) => value.into(),
            Value::Text(ref text) => self.level(text) as f64,
            Value::Unknown | Value::List(_) | Value::Record(_) => f64::NAN,
        };
        let at = self.find(strand);
        match &mut self.curves[at] {
            (Strand::OtherSlices | Strand::Rows, curve) => curve.push(time, number),
            (_, curve) if self.is_momentary => curve.push(time, number),
            (_, curve) => curve.change(time, number, expiry),
        }
    }

    /// Keeps a close-up of the present, of those of its slices that have these keys.
    pub(super) fn pin(&mut self, keys: &[Key], explains: bool) {
        if self.slices.is_empty() {
            self.curves.iter_mut().for_each(|(_, curve)| curve.pin(explains));
        }
        for &at in keys.iter().filter_map(|key| self.slices.get(key)) {
            self.curves[at].1.pin(explains);
        }
    }

    /// Gives a slice that has failed a curve, if it has none yet.
    pub(super) fn follow(&mut self, key: &Key) {
        if !self.slices.contains_key(key) && self.slices.len() < 2 * MAX_FOLLOWED {
            self.begin_slice(key);
        }
    }

    /// Ends its curves at `end`. Of its slices, those with the most `failures` keep their curves.
    pub(super) fn close(&mut self, end: i64, failures: impl Fn(&Key) -> u64) {
        for (_, curve) in &mut self.curves {
            curve.expire(end);
            curve.thin();
        }
        if std::mem::take(&mut self.slices).is_empty() {
            return;
        }
        self.curves.retain(|(_, curve)| !curve.pieces().is_empty());
        self.curves.sort_by_cached_key(|(strand, _)| match strand {
            Strand::Slice(key) => Reverse(Some(failures(key))),
            _ => Reverse(None),
        });
        if self.curves.len() > MAX_SLICES {
            let others = self.curves.drain(MAX_SLICES..).map(|(_, curve)| curve);
            let others = Curve::mingled(others, self.capacity);
            self.curves.push((Strand::OtherSlices, others));
        }
    }

    #[inline]
    fn find(&mut self, strand: &Strand) -> usize {
        match strand {
            Strand::Slice(key) => match self.slices.get(key) {
                Some(&at) => at,
                None if self.slices.len() < MAX_FOLLOWED => self.begin_slice(key),
                None => self.find(&Strand::OtherSlices),
            },
            _ => (self.curves.iter().position(|(other, _)| other == strand))
                .unwrap_or_else(|| self.begin(strand.clone(), self.capacity)),
        }
    }

    fn begin_slice(&mut self, key: &Key) -> usize {
        let share = if self.slices.len() < MAX_SLICES { 1 } else { 8 };
        let at = self.begin(Strand::Slice(key.clone()), (self.capacity / share).max(MIN_CAPACITY));
        self.slices.insert(key.clone(), at);
        at
    }

    fn begin(&mut self, strand: Strand, capacity: usize) -> usize {
        self.curves.push((strand, Curve::new(capacity)));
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
    pub(super) fn add(
        &mut self,
        strand: &Strand,
        (time, expiry): (i64, i64),
        record: Option<RecordRef<'_>>,
    ) {
        let value = record.map_or(Value::Unknown, |record| match record.get(self.slot) {
            Datum::F64(value) => Value::Float(value),
            Datum::Array { array, first, len } if self.element < len => {
                first.element(array, self.element).to_value(&array.element)
            }
            Datum::Array { .. } => Value::Unknown,
            _ => record.to_value(self.slot),
        });
        self.track.add(strand, time, &value, Some(expiry));
    }
}

//! Neutral stand-ins for the fields of an action that a trace does not record and no rule reads.

use wai_schema::{Event, Frame, RecordWriter, Shape, Slot, Usage, Value};

use crate::coverage::{Coverage, join, parts};

/// The fields of one action that hold a stand-in. Show them as unknown.
#[derive(Clone, Debug, Default)]
pub struct Unrecorded {
    gaps: Vec<Gap>,
}

#[derive(Clone, Debug)]
struct Gap {
    path: String,
    slot: Slot,
    extent: Extent,
}

#[derive(Clone, Debug)]
pub(crate) enum Extent {
    Whole(Value),
    /// The array is recorded, but its elements lack these.
    InElements(Unrecorded),
}

impl Unrecorded {
    /// Every field is recorded.
    pub const NONE: &Unrecorded = &Unrecorded { gaps: Vec::new() };

    pub fn is_empty(&self) -> bool {
        self.gaps.is_empty()
    }

    /// Their dotted names, such as `linear.y`, or `points.effort` within an array.
    pub fn names(&self) -> Vec<&str> {
        let names = self.gaps.iter().flat_map(|gap| match &gap.extent {
            Extent::Whole(_) => vec![gap.path.as_str()],
            Extent::InElements(inner) => inner.names(),
        });
        names.collect()
    }

    /// Whether this scalar or array, which is in no other array, is a stand-in as a whole.
    pub fn lacks(&self, slot: &Slot) -> bool {
        matches!(self.extent(slot), Some(Extent::Whole(_)))
    }

    pub(crate) fn new(event: &Event, coverage: &Coverage) -> Unrecorded {
        let mut unrecorded = Unrecorded::default();
        if event.is_action {
            unrecorded.collect(&event.fields, coverage, "");
        }
        unrecorded
    }

    /// Whether both have the same fields. Their stand-ins may be NaN, and so are not compared.
    pub(crate) fn is_like(&self, other: &Unrecorded) -> bool {
        let is_like = |(a, b): (&Gap, &Gap)| match (&a.extent, &b.extent) {
            _ if a.slot.offset != b.slot.offset => false,
            (Extent::Whole(_), Extent::Whole(_)) => true,
            (Extent::InElements(a), Extent::InElements(b)) => a.is_like(b),
            _ => false,
        };
        self.gaps.len() == other.gaps.len() && self.gaps.iter().zip(&other.gaps).all(is_like)
    }

    /// What is missing of a scalar or an array in this frame.
    pub(crate) fn extent(&self, slot: &Slot) -> Option<&Extent> {
        self.gaps.iter().find(|gap| gap.slot.offset == slot.offset).map(|gap| &gap.extent)
    }

    #[inline(always)]
    pub(crate) fn fill(&self, writer: &mut RecordWriter, frame: Frame) {
        for gap in &self.gaps {
            gap.fill(writer, frame);
        }
    }

    fn collect(&mut self, slots: &[Slot], coverage: &Coverage, prefix: &str) {
        for (slot, part) in slots.iter().zip(&coverage.parts).filter(|(slot, _)| slot.is_stored()) {
            let path = join(prefix, &slot.name);
            let extent = match &slot.shape {
                Shape::Record(fields) => {
                    self.collect(fields, part, &path);
                    continue;
                }
                _ if !part.is_recorded && slot.usage == Usage::Carried => {
                    Extent::Whole(neutral(slot))
                }
                Shape::Array(_) if part.parts[0].is_recorded => {
                    let mut inner = Unrecorded::default();
                    inner.collect(parts(slot), part, &path);
                    if inner.is_empty() {
                        continue;
                    }
                    Extent::InElements(inner)
                }
                _ => continue,
            };
            self.gaps.push(Gap { path, slot: slot.clone(), extent });
        }
    }
}

impl Gap {
    #[inline(never)]
    fn fill(&self, writer: &mut RecordWriter, frame: Frame) {
        match (&self.extent, &self.slot.shape) {
            // A stand-in that is too large for the record leaves the field unknown, which blocks.
            (Extent::Whole(value), _) => drop(writer.set_value(frame, &self.slot, value)),
            (Extent::InElements(inner), Shape::Array(array)) => {
                if let Some((first, len)) = writer.array(frame, self.slot.offset) {
                    (0..len).for_each(|index| inner.fill(writer, first.element(array, index)));
                }
            }
            (Extent::InElements(_), _) => {}
        }
    }
}

pub(crate) fn neutral(slot: &Slot) -> Value {
    match &slot.shape {
        Shape::Scalar(scalar) => scalar.neutral(),
        Shape::Record(fields) => {
            Value::Record(fields.iter().map(|field| (field.name.clone(), neutral(field))).collect())
        }
        Shape::Array(array) => {
            Value::List(vec![neutral(&array.element); array.fixed_len.unwrap_or(0) as usize])
        }
    }
}

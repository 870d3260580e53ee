//! Hands in one event from Rust's own values, with no names to look up and no batch to fill.

use std::sync::Arc;

use wai_codegen::{Brief, Instance};
use wai_program::Program;
use wai_schema::{Event, KIND_OFFSET, Kind, Shape, TIME_OFFSET, encoding};

/// The most bytes of a record. Beyond them is room for what no rule reads.
const MAX_BYTES: usize = u16::MAX as usize;
const UNREAD: u16 = u16::MAX;

/// So large that no `u16` offset needs a test.
type Bytes = [u8; MAX_BYTES + 16];

/// Why there is no [`Inlet`] for these fields.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InletError {
    #[error("there is no event or action `{0}`")]
    NoEvent(String),
    #[error("`{event}` has no field `{field}`")]
    NoField { event: String, field: String },
    #[error("`{0}` is named twice")]
    Repeated(String),
    #[error("`{field}` is not {wanted}")]
    Misfit { field: String, wanted: &'static str },
    #[error("{names} fields are named, for {values} values")]
    Count { names: usize, values: usize },
    #[error("`{0}` has arrays or more than {MAX_BYTES} bytes of fields, so feed it in a `Batch`")]
    TooLarge(String),
}

/// Some fields of one event, looked up once, for [`crate::Gate::step`]. The others stay unknown.
pub struct Inlet<F: Scalars> {
    program: Arc<Program>,
    brief: Brief,
    offsets: F::Offsets,
    record: Box<Bytes>,
    bytes: u16,
}

impl<F: Scalars> Inlet<F> {
    pub(crate) fn new(
        program: &Arc<Program>,
        instance: &Instance,
        event: &str,
        fields: &[&str],
    ) -> Result<Self, InletError> {
        let id = program.schema.find(event).ok_or_else(|| InletError::NoEvent(event.into()))?;
        let declared = &program.schema[id];
        let bytes = u16::try_from(declared.blank.len()).ok().filter(|_| !declared.has_tail);
        let bytes = bytes.ok_or_else(|| InletError::TooLarge(event.into()))?;
        if fields.len() != F::COUNT {
            return Err(InletError::Count { names: fields.len(), values: F::COUNT });
        }
        if let Some(at) = (0..fields.len()).find(|&at| fields[..at].contains(&fields[at])) {
            return Err(InletError::Repeated(fields[at].into()));
        }
        let offsets = F::find(&mut Names { event: declared, rest: fields })?;
        let mut record = Box::new([0; _]);
        record[..declared.blank.len()].copy_from_slice(&declared.blank);
        put(&mut record, KIND_OFFSET as u16, id.0.to_le_bytes());
        Ok(Inlet { program: program.clone(), brief: instance.brief(id), offsets, record, bytes })
    }

    #[inline(always)]
    pub(crate) fn fill(&mut self, time: i64, fields: &F) -> (&Brief, &Arc<Program>, &[u8]) {
        let record = &mut *self.record;
        put(record, TIME_OFFSET as u16, time.to_le_bytes());
        fields.write(&self.offsets, record);
        (&self.brief, &self.program, &record[..self.bytes.into()])
    }
}

impl<F: Scalars> std::fmt::Debug for Inlet<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Inlet").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}

/// The names that are still to be given a value.
#[doc(hidden)]
#[derive(Debug)]
pub struct Names<'a> {
    event: &'a Event,
    rest: &'a [&'a str],
}

impl Names<'_> {
    fn take(&mut self, wanted: &'static str, fits: fn(&Kind) -> bool) -> Result<u16, InletError> {
        let field = self.rest.split_off_first().copied().unwrap_or_default();
        let slot = self.event.field(field).ok_or_else(|| InletError::NoField {
            event: self.event.name.clone(),
            field: field.into(),
        })?;
        match &slot.shape {
            Shape::Scalar(scalar) if fits(&scalar.kind) => {
                Ok(if slot.is_stored() { slot.offset as u16 } else { UNREAD })
            }
            _ => Err(InletError::Misfit { field: field.into(), wanted }),
        }
    }
}

/// The values of an event: `f64`, `f32`, `bool`, `i64` for any integer or an enum's variant, an
/// `Option` of one of these where it may be unknown, and arrays and tuples of them all.
pub trait Scalars {
    #[doc(hidden)]
    const COUNT: usize;
    #[doc(hidden)]
    type Offsets: Copy;
    #[doc(hidden)]
    fn find(names: &mut Names<'_>) -> Result<Self::Offsets, InletError>;
    #[doc(hidden)]
    fn write(&self, offsets: &Self::Offsets, record: &mut Bytes);
}

#[inline(always)]
fn put<const N: usize>(record: &mut Bytes, offset: u16, bytes: [u8; N]) {
    record[offset.into()..][..N].copy_from_slice(&bytes);
}

macro_rules! scalar {
    ($ty:ty, $wanted:literal, $kinds:pat, |$value:ident, $at:ident, $record:ident| $write:expr) => {
        impl Scalars for Option<$ty> {
            const COUNT: usize = 1;
            type Offsets = u16;

            fn find(names: &mut Names<'_>) -> Result<u16, InletError> {
                names.take($wanted, |kind| matches!(kind, $kinds))
            }

            #[inline(always)]
            fn write(&self, &$at: &u16, $record: &mut Bytes) {
                let $value = *self;
                $write
            }
        }

        impl Scalars for $ty {
            const COUNT: usize = 1;
            type Offsets = u16;

            fn find(names: &mut Names<'_>) -> Result<u16, InletError> {
                Option::<$ty>::find(names)
            }

            #[inline(always)]
            fn write(&self, offset: &u16, record: &mut Bytes) {
                Some(*self).write(offset, record);
            }
        }
    };
}

scalar!(f64, "an f64", Kind::F64, |value, at, record| {
    put(record, at, value.unwrap_or(f64::NAN).to_le_bytes())
});
scalar!(f32, "an f32", Kind::F32, |value, at, record| {
    put(record, at, value.unwrap_or(f32::NAN).to_le_bytes())
});
scalar!(bool, "a bool", Kind::Bool, |value, at, record| {
    put(record, at, [value.map_or(0, encoding::of_bool)])
});
scalar!(i64, "an integer or an enum", Kind::Int { .. } | Kind::Enum(_), |value, at, record| {
    put(record, at, value.unwrap_or(0).to_le_bytes());
    record[usize::from(at) + encoding::INT_KNOWN_OFFSET as usize] = value.is_some().into();
});

impl<F: Scalars, const N: usize> Scalars for [F; N] {
    const COUNT: usize = N * F::COUNT;
    type Offsets = [F::Offsets; N];

    fn find(names: &mut Names<'_>) -> Result<Self::Offsets, InletError> {
        let offsets = (0..N).map(|_| F::find(names)).collect::<Result<Vec<_>, _>>()?;
        Ok(std::array::from_fn(|at| offsets[at]))
    }

    #[inline(always)]
    fn write(&self, offsets: &Self::Offsets, record: &mut Bytes) {
        for (value, offset) in self.iter().zip(offsets) {
            value.write(offset, record);
        }
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt)*))*) => {$(
        #[allow(unused_variables)]
        impl<$($part: Scalars),*> Scalars for ($($part,)*) {
            const COUNT: usize = 0 $(+ $part::COUNT)*;
            type Offsets = ($($part::Offsets,)*);

            fn find(names: &mut Names<'_>) -> Result<Self::Offsets, InletError> {
                Ok(($($part::find(names)?,)*))
            }

            #[inline(always)]
            fn write(&self, offsets: &Self::Offsets, record: &mut Bytes) {
                $(self.$index.write(&offsets.$index, record);)*
            }
        }
    )*};
}

tuples! {
    () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5) (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}

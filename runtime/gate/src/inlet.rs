//! Hands in one event from Rust's own values, with no names to look up and no batch to fill.

use std::marker::PhantomData;
use std::sync::Arc;

use wai_codegen::{Brief, Instance};
use wai_program::Program;
use wai_schema::{Event, HEADER_BYTES, KIND_OFFSET, Kind, Shape, TIME_OFFSET, encoding};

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
    /// Of each value in turn.
    offsets: Box<[u16]>,
    /// Whether they are those of [`in_order`].
    is_in_order: bool,
    values: PhantomData<fn(&F)>,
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
        let mut names = Names { event: declared, rest: fields, offsets: Vec::new() };
        F::find(&mut names)?;
        let mut record = Box::new([0; _]);
        record[..declared.blank.len()].copy_from_slice(&declared.blank);
        put(&mut record, KIND_OFFSET as u16, id.0.to_le_bytes());
        Ok(Inlet {
            program: program.clone(),
            brief: instance.brief(id),
            is_in_order: names.offsets.iter().enumerate().all(|(at, &it)| it == in_order(at)),
            offsets: names.offsets.into(),
            values: PhantomData,
            record,
            bytes,
        })
    }

    #[inline(always)]
    pub(crate) fn fill(&mut self, time: i64, fields: &F) -> (&Brief, &Arc<Program>, &[u8]) {
        // A copy cannot overlap the record, so its values may be moved several at a time.
        let (record, fields) = (&mut *self.record, *fields);
        put(record, TIME_OFFSET as u16, time.to_le_bytes());
        if F::IS_ALL_F64 && self.is_in_order {
            fields.write(0, &in_order, record);
        } else {
            let offsets = &self.offsets[..F::COUNT];
            fields.write(0, &|index| offsets[index], record);
        }
        (&self.brief, &self.program, &record[..self.bytes.into()])
    }
}

/// Where an `f64` lies if all before it are such. With constant offsets, the stores become one copy.
#[inline(always)]
fn in_order(index: usize) -> u16 {
    (HEADER_BYTES as usize + index * size_of::<f64>()) as u16
}

impl<F: Scalars> std::fmt::Debug for Inlet<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Inlet").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}

/// The names that are still to be given a value, and the offsets of those that have been.
#[doc(hidden)]
#[derive(Debug)]
pub struct Names<'a> {
    event: &'a Event,
    rest: &'a [&'a str],
    offsets: Vec<u16>,
}

impl Names<'_> {
    fn take(&mut self, wanted: &'static str, fits: fn(&Kind) -> bool) -> Result<(), InletError> {
        let field = self.rest.split_off_first().copied().unwrap_or_default();
        let slot = self.event.field(field).ok_or_else(|| InletError::NoField {
            event: self.event.name.clone(),
            field: field.into(),
        })?;
        match &slot.shape {
            Shape::Scalar(scalar) if fits(&scalar.kind) => {
                self.offsets.push(if slot.is_stored() { slot.offset as u16 } else { UNREAD });
                Ok(())
            }
            _ => Err(InletError::Misfit { field: field.into(), wanted }),
        }
    }
}

/// The values of an event: `f64`, `f32`, `bool`, `i64` for any integer or an enum's variant, an
/// `Option` of one of these where it may be unknown, and arrays and tuples of them all.
pub trait Scalars: Copy {
    #[doc(hidden)]
    const COUNT: usize;
    #[doc(hidden)]
    const IS_ALL_F64: bool;
    #[doc(hidden)]
    fn find(names: &mut Names<'_>) -> Result<(), InletError>;
    /// Its values are those from the index `first` on.
    #[doc(hidden)]
    fn write(&self, first: usize, offset: &impl Fn(usize) -> u16, record: &mut Bytes);
}

#[inline(always)]
fn put<const N: usize>(record: &mut Bytes, offset: u16, bytes: [u8; N]) {
    record[offset.into()..][..N].copy_from_slice(&bytes);
}

macro_rules! scalar {
    ($ty:ty, $wanted:literal, $kinds:pat, |$value:ident, $at:ident, $record:ident| $write:expr) => {
        impl Scalars for Option<$ty> {
            const COUNT: usize = 1;
            const IS_ALL_F64: bool = matches!(&Kind::F64, $kinds);

            fn find(names: &mut Names<'_>) -> Result<(), InletError> {
                names.take($wanted, |kind| matches!(kind, $kinds))
            }

            #[inline(always)]
            fn write(&self, first: usize, offset: &impl Fn(usize) -> u16, $record: &mut Bytes) {
                let ($value, $at) = (*self, offset(first));
                $write
            }
        }

        impl Scalars for $ty {
            const COUNT: usize = 1;
            const IS_ALL_F64: bool = Option::<$ty>::IS_ALL_F64;

            fn find(names: &mut Names<'_>) -> Result<(), InletError> {
                Option::<$ty>::find(names)
            }

            #[inline(always)]
            fn write(&self, first: usize, offset: &impl Fn(usize) -> u16, record: &mut Bytes) {
                Some(*self).write(first, offset, record);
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
    const IS_ALL_F64: bool = F::IS_ALL_F64;

    fn find(names: &mut Names<'_>) -> Result<(), InletError> {
        (0..N).try_for_each(|_| F::find(names))
    }

    #[inline(always)]
    fn write(&self, first: usize, offset: &impl Fn(usize) -> u16, record: &mut Bytes) {
        for (index, value) in self.iter().enumerate() {
            value.write(first + index * F::COUNT, offset, record);
        }
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt)*))*) => {$(
        #[allow(unused)]
        impl<$($part: Scalars),*> Scalars for ($($part,)*) {
            const COUNT: usize = 0 $(+ $part::COUNT)*;
            const IS_ALL_F64: bool = true $(&& $part::IS_ALL_F64)*;

            fn find(names: &mut Names<'_>) -> Result<(), InletError> {
                $($part::find(names)?;)*
                Ok(())
            }

            #[inline(always)]
            fn write(&self, mut first: usize, offset: &impl Fn(usize) -> u16, record: &mut Bytes) {
                $(
                    self.$index.write(first, offset, record);
                    first += $part::COUNT;
                )*
            }
        }
    )*};
}

tuples! {
    () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5) (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}

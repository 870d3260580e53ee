//! The scalars and arrays of a record, as they lie in memory and as expressions see them.

use std::collections::BTreeMap;

use wai_emit::{Emitter, Truth, Val};
use wai_ir::{Address, Binary, Ty, Unary, Value, Width};
use wai_schema::{Array, Domain, EventId, Kind, Scalar, Shape, Slot, Symbol, encoding};

use crate::Lowering;
use crate::record::merge;

/// A scalar or an array as it is stored: one value for each of [`pieces`], the last one repeated.
pub(crate) type Leaf = [Value; 2];

/// The leaves of a record's fixed part by their offset, and the memory that holds its arrays.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub leaves: BTreeMap<u32, Leaf>,
    pub tail: Tail,
}

/// A whole record in memory, of which only the arrays' elements need be valid.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tail {
    pub start: Address,
    pub bytes: Value,
}

/// An array that lies within its record. An unknown one has no elements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Elements {
    pub first: Address,
    pub len: Value,
    pub is_known: Value,
}

/// The stored scalars and arrays among `slots` and inside their records.
pub(crate) fn leaves_of(slots: &[Slot]) -> Vec<&Slot> {
    let leaves = slots.iter().filter(|slot| slot.is_stored()).flat_map(|slot| match &slot.shape {
        Shape::Record(fields) => leaves_of(fields),
        _ => vec![slot],
    });
    leaves.collect()
}

/// The offset and width of each piece of a leaf, and its bits when it is unknown.
pub(crate) fn pieces(slot: &Slot) -> &'static [(u32, Width, u64)] {
    const NAN: u64 = f64::NAN.to_bits();
    let Shape::Scalar(scalar) = &slot.shape else {
        return &[
            (0, Width::U32, 0),
            (encoding::ARRAY_LEN_OFFSET, Width::U32, encoding::UNKNOWN_LEN as u64),
        ];
    };
    match scalar.kind {
        _ if scalar.is_packed => &[(0, Width::U8, 0)],
        Kind::Bool => &[(0, Width::U8, 0)],
        Kind::Int { .. } | Kind::Enum(_) => {
            &[(0, Width::I64, 0), (encoding::INT_KNOWN_OFFSET, Width::U8, 0)]
        }
        Kind::F32 => &[(0, Width::F32, NAN)],
        Kind::F64 => &[(0, Width::F64, NAN)],
        Kind::String => &[(0, Width::I64, 0)],
    }
}

pub(crate) fn type_of(scalar: &Scalar) -> Ty {
    match scalar.kind {
        Kind::Bool => Ty::Bool,
        Kind::F32 | Kind::F64 => Ty::Float,
        _ => Ty::Int,
    }
}

/// Makes a leaf piece by piece.
pub(super) fn leaf_from(
    slot: &Slot,
    mut piece: impl FnMut(usize, (u32, Width, u64)) -> Value,
) -> Leaf {
    let first = piece(0, pieces(slot)[0]);
    [first, pieces(slot).get(1).map_or(first, |&second| piece(1, second))]
}

impl Record {
    /// The record of `bytes` bytes at `start`, as rules are to see it.
    pub fn load(cx: &mut Lowering<'_>, event: EventId, start: Address, bytes: Value) -> Record {
        let leaves = leaves_of(&cx.program.schema[event].fields).into_iter();
        let leaves = leaves.map(|slot| (slot.offset, load_leaf(cx, start.plus(slot.offset), slot)));
        let record = Record { leaves: leaves.collect(), tail: Tail { start, bytes } };
        merge::merged(cx, event, record)
    }
}

pub fn load_leaf(e: &mut Emitter<impl Sized>, at: Address, slot: &Slot) -> Leaf {
    leaf_from(slot, |_, (offset, width, _)| e.b.load(at.plus(offset), width))
}

pub fn store_leaf(e: &mut Emitter<impl Sized>, at: Address, slot: &Slot, leaf: Leaf) {
    pieces(slot)
        .iter()
        .zip(leaf)
        .for_each(|(&(offset, width, _), value)| e.b.store(at.plus(offset), width, value));
}

pub fn unknown_leaf(e: &mut Emitter<impl Sized>, slot: &Slot) -> Leaf {
    leaf_from(slot, |_, (_, width, bits)| e.b.literal(width.ty(), bits))
}

/// What a leaf holds, whatever its domain says.
pub fn decode(e: &mut Emitter<impl Sized>, scalar: &Scalar, leaf: Leaf) -> Val {
    match scalar.kind {
        Kind::Bool => {
            let [yes, no] = [encoding::TRUE, encoding::FALSE]
                .map(|byte| e.b.with(Binary::Equal, leaf[0], byte.into()));
            Truth::new(yes, no).val()
        }
        Kind::Int { signed, .. } if scalar.is_packed => {
            let sign = if signed { 0x80 } else { 0 };
            let flipped = e.b.with(Binary::Xor, leaf[0], sign);
            Val::number(e.b.with(Binary::Subtract, flipped, sign))
        }
        Kind::Int { .. } | Kind::Enum(_) => Val::new(leaf[0], e.b.with(Binary::Equal, leaf[1], 1)),
        Kind::F32 | Kind::F64 => Val::number(leaf[0]),
        Kind::String => {
            Val::new(leaf[0], e.b.with(Binary::NotEqual, leaf[0], Symbol::UNKNOWN.0 as i64))
        }
    }
}

pub fn encode(e: &mut Emitter<impl Sized>, scalar: &Scalar, val: Val) -> Leaf {
    let only = match scalar.kind {
        Kind::Int { .. } | Kind::Enum(_) => {
            return [val.value, e.b.unary(Unary::BoolToInt, val.flag)];
        }
        Kind::Bool => {
            let [yes, no, neither] =
                [encoding::TRUE, encoding::FALSE, 0].map(|byte| e.b.int(byte.into()));
            let unless_true = e.b.select(val.flag, no, neither);
            e.b.select(val.value, yes, unless_true)
        }
        Kind::F32 | Kind::F64 => {
            let (val, nan) = (narrow(e, scalar, val), e.b.float(f64::NAN));
            e.b.select(val.flag, val.value, nan)
        }
        Kind::String => {
            let unknown = e.b.int(Symbol::UNKNOWN.0 as i64);
            e.b.select(val.flag, val.value, unknown)
        }
    };
    [only; 2]
}

/// Rounds a value as storing it would.
pub fn narrow(e: &mut Emitter<impl Sized>, scalar: &Scalar, val: Val) -> Val {
    if scalar.kind == Kind::F32 {
        Val { value: e.b.unary(Unary::RoundToF32, val.value), ..val }
    } else {
        val
    }
}

/// A value outside its type's range or its domain is unknown.
pub fn confine(e: &mut Emitter<impl Sized>, scalar: &Scalar, val: Val) -> Val {
    let Some([low, high]) = bounds(e, scalar) else { return val };
    let is_inside = e.is_between(low, val.value, high);
    e.only_if(val, is_inside)
}

/// The least and the greatest value of a number that has a domain.
pub fn bounds(e: &mut Emitter<impl Sized>, scalar: &Scalar) -> Option<[Value; 2]> {
    match (&scalar.kind, scalar.domain) {
        (Kind::Int { .. } | Kind::Enum(_), _) => {
            let (low, high) = scalar.int_range();
            Some([e.b.int(low), e.b.int(high)])
        }
        (Kind::F32 | Kind::F64, Some(Domain::Float(low, high))) => {
            Some([e.b.float(low), e.b.float(high)])
        }
        _ => None,
    }
}

/// Checks an array's place against its record's size, so that no input can lead outside it.
pub fn elements(
    e: &mut Emitter<impl Sized>,
    array: &Array,
    [offset, len]: Leaf,
    tail: Tail,
) -> Elements {
    let fits_type = match array.fixed_len {
        Some(fixed) => e.b.with(Binary::Equal, len, fixed.into()),
        None => e.b.with(Binary::LessEqual, len, array.max_len().into()),
    };
    let size = e.b.with(Binary::Multiply, len, array.stride.into());
    let end = e.b.add(offset, size);
    // With no stored element, the length alone is needed and the tail is not kept.
    let fits_record = if array.stride == 0 { Value::TRUE } else { e.b.less_equal(end, tail.bytes) };
    let (is_known, zero) = (e.b.and(fits_type, fits_record), e.b.int(0));
    let first = Address { base: e.b.add(tail.start.base, offset), ..tail.start };
    Elements { first, len: e.b.select(is_known, len, zero), is_known }
}

/// Where the frame of an element starts.
pub fn element(
    e: &mut Emitter<impl Sized>,
    array: &Array,
    first: Address,
    index: Value,
) -> Address {
    let skipped = e.b.with(Binary::Multiply, index, array.stride.into());
    Address { base: e.b.add(first.base, skipped), ..first }
}

/// The bits of a constant's two halves as a [`Val`].
pub fn bits_of(scalar: &Scalar, value: &wai_schema::Value) -> [u64; 2] {
    use wai_schema::Value::*;
    match (value, &scalar.kind) {
        (Bool(bool), _) => [u64::from(*bool), u64::from(!bool)],
        (Float(float), Kind::F32) => [f64::from(*float as f32).to_bits(), 1],
        (Float(float), _) => [float.to_bits(), 1],
        (Int(int), Kind::F32 | Kind::F64) => bits_of(scalar, &Float(*int as f64)),
        (Int(int), _) => [*int as u64, 1],
        (Text(text), Kind::Enum(names)) => {
            names.iter().position(|name| name == text).map_or([0; 2], |at| [at as u64, 1])
        }
        (Text(text), _) => [Symbol::of(text).0, 1],
        (Unknown | List(_) | Record(_), _) => [0; 2],
    }
}

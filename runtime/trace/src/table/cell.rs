//! One value of a table, and the fields that can take it.

use std::fmt;

use wai_schema::{Frame, Kind, RecordWriter, Seconds, Shape, Slot, Value};

use super::column::{Column, Number, Values, stepped};
use crate::error::{Problem, quoted};
use crate::text::{set_array, set_scalar, too_large};

#[derive(Clone, Copy, Debug)]
pub(super) enum Cell<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// In nanoseconds.
    Time(i64),
    Text(&'a [u8]),
    List(Items<'a>),
    /// One row of these columns.
    Record(&'a [(String, Column)], usize),
    OwnedList(&'a [Value]),
    OwnedRecord(&'a [(String, Value)]),
    Foreign(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Items<'a> {
    pub column: &'a Column,
    pub first: usize,
    pub step: isize,
    pub len: usize,
}

impl<'a> From<&'a Value> for Cell<'a> {
    #[inline]
    fn from(value: &'a Value) -> Cell<'a> {
        match value {
            Value::Unknown => Cell::Null,
            &Value::Bool(value) => Cell::Bool(value),
            &Value::Int(value) => Cell::Int(value),
            &Value::Float(value) => Cell::Float(value),
            Value::Text(text) => Cell::Text(text.as_bytes()),
            Value::List(items) => Cell::OwnedList(items),
            Value::Record(fields) => Cell::OwnedRecord(fields),
        }
    }
}

impl Cell<'_> {
    /// Whether it holds nothing but null, NaN and empty text.
    pub fn is_blank(self) -> bool {
        match self {
            Cell::Null | Cell::Text([]) => true,
            Cell::Float(value) => value.is_nan(),
            Cell::List(Items { column, first, step, len }) => {
                (0..len).all(|index| column.cell(stepped(first, index, step)).is_blank())
            }
            Cell::Record(columns, row) => columns.iter().all(|it| it.1.cell(row).is_blank()),
            Cell::OwnedList(items) => items.iter().all(|it| Cell::from(it).is_blank()),
            Cell::OwnedRecord(fields) => fields.iter().all(|it| Cell::from(&it.1).is_blank()),
            _ => false,
        }
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Cell::Null => f.write_str("null"),
            Cell::Bool(value) => write!(f, "the bool `{value}`"),
            Cell::Int(value) => write!(f, "the number `{value}`"),
            Cell::Float(value) => write!(f, "the number `{value:?}`"),
            Cell::Time(nanos) => write!(f, "the time {} s", Seconds(nanos)),
            Cell::Text(text) => write!(f, "the text {}", quoted(text)),
            Cell::List(_) | Cell::OwnedList(_) => f.write_str("a list"),
            Cell::Record(..) | Cell::OwnedRecord(_) => f.write_str("a record"),
            Cell::Foreign(what) => f.write_str(what),
        }
    }
}

/// Writes a value to a slot that is still unknown, and converts it as a table's cell would be.
#[inline]
pub fn set_value(
    writer: &mut RecordWriter,
    frame: Frame,
    slot: &Slot,
    value: &Value,
) -> Result<(), Box<Problem>> {
    set_cell(writer, frame, slot, value.into())
}

/// The same for one row of a column.
pub fn set_row(
    writer: &mut RecordWriter,
    frame: Frame,
    slot: &Slot,
    column: &Column,
    row: usize,
) -> Result<(), Box<Problem>> {
    set_cell(writer, frame, slot, column.cell(row))
}

#[inline(always)]
pub(super) fn set_cell(
    writer: &mut RecordWriter,
    frame: Frame,
    slot: &Slot,
    cell: Cell,
) -> Result<(), Box<Problem>> {
    match &slot.shape {
        _ if !slot.is_stored() => Ok(()),
        Shape::Scalar(scalar) => set_plain(writer, frame, slot.offset, &scalar.kind, cell),
        _ => set_compound(writer, frame, slot, cell),
    }
}

#[inline(always)]
pub(super) fn set_plain(
    writer: &mut RecordWriter,
    frame: Frame,
    offset: u32,
    kind: &Kind,
    cell: Cell,
) -> Result<(), Box<Problem>> {
    match (cell, kind) {
        (Cell::Null, _) => {}
        (Cell::Float(value), Kind::F64) => writer.set_f64(frame, offset, value),
        (Cell::Float(value), Kind::F32) => writer.set_f32(frame, offset, value as f32),
        (Cell::Int(value), Kind::F64) => writer.set_f64(frame, offset, value as f64),
        (Cell::Int(value), Kind::F32) => writer.set_f32(frame, offset, value as f32),
        (Cell::Int(value), Kind::Int { .. } | Kind::Enum(_)) => {
            writer.set_int(frame, offset, value)
        }
        (Cell::Bool(value), Kind::Bool) => writer.set_bool(frame, offset, value),
        (Cell::Int(value @ (0 | 1)), Kind::Bool) => writer.set_bool(frame, offset, value == 1),
        _ => return set_unusual(writer, frame, offset, kind, cell),
    }
    Ok(())
}

/// Data frames turn a column of integers or bools into floats once it has a gap.
#[inline(never)]
fn set_unusual(
    writer: &mut RecordWriter,
    frame: Frame,
    offset: u32,
    kind: &Kind,
    cell: Cell,
) -> Result<(), Box<Problem>> {
    match (cell, kind) {
        (Cell::Float(value), _) if value.is_nan() => {}
        (Cell::Text(text), Kind::String | Kind::Enum(_)) => {
            set_scalar(writer, frame, offset, kind, text, (0, text.len()))?
        }
        (Cell::Float(value), Kind::Int { .. } | Kind::Enum(_)) if value.trunc() == value => {
            // One past 64 bits stays unknown.
            if value.abs() < i64::MAX as f64 {
                writer.set_int(frame, offset, value as i64)
            }
        }
        (Cell::Float(value @ (0.0 | 1.0)), Kind::Bool) => {
            writer.set_bool(frame, offset, value == 1.0)
        }
        (_, Kind::Bool) => return Err(misfit(cell, "true or false")),
        (_, Kind::Int { .. }) => return Err(misfit(cell, "a whole number")),
        (_, Kind::F32 | Kind::F64) => return Err(misfit(cell, "a number")),
        (_, Kind::String) => return Err(misfit(cell, "text")),
        (_, Kind::Enum(_)) => return Err(misfit(cell, "a variant of its enum")),
    }
    Ok(())
}

fn set_compound(
    writer: &mut RecordWriter,
    frame: Frame,
    slot: &Slot,
    cell: Cell,
) -> Result<(), Box<Problem>> {
    match (cell, &slot.shape) {
        (Cell::Null, _) => Ok(()),
        (Cell::Float(value), _) if value.is_nan() => Ok(()),
        (Cell::List(items), Shape::Array(array)) => {
            let is_allowed = array.fixed_len.is_none_or(|len| len as usize == items.len);
            let packed = items.packed(&array.element).filter(|_| is_allowed);
            if packed.and_then(|it| writer.set_packed(frame, slot.offset, array, it)).is_some() {
                return Ok(());
            }
            let item = |index| items.column.cell(stepped(items.first, index, items.step));
            set_items(writer, frame, slot, (0..items.len).map(item))
        }
        (Cell::OwnedList(items), Shape::Array(_)) => {
            set_items(writer, frame, slot, items.iter().map(Cell::from))
        }
        (Cell::Record(columns, row), Shape::Record(slots)) => {
            let cells = columns.iter().map(|(name, column)| (name, column.cell(row)));
            set_fields(writer, frame, slots, cells)
        }
        (Cell::OwnedRecord(fields), Shape::Record(slots)) => {
            set_fields(writer, frame, slots, fields.iter().map(|(name, it)| (name, it.into())))
        }
        (_, Shape::Array(_)) => Err(misfit(cell, "a list")),
        _ => Err(misfit(cell, "a record")),
    }
}

fn set_items<'a>(
    writer: &mut RecordWriter,
    frame: Frame,
    slot: &Slot,
    items: impl ExactSizeIterator<Item = Cell<'a>>,
) -> Result<(), Box<Problem>> {
    if let Shape::Array(array) = &slot.shape
        && array.is_packed()
    {
        let numbers = items.map(|cell| match cell {
            Cell::Int(number) => Ok(Some(number)),
            Cell::Null => Ok(None),
            other => Err(misfit(other, "a byte")),
        });
        let numbers = numbers.collect::<Result<Vec<_>, _>>()?.into_iter();
        let written = writer.set_bytes(frame, slot.offset, array, numbers);
        return written.ok_or_else(|| too_large(array).into());
    }
    if let Shape::Array(array) = &slot.shape
        && let Some(first) = set_array(writer, frame, slot.offset, array, items.len())?
    {
        for (index, item) in (0..).zip(items) {
            set_cell(writer, first.element(array, index), &array.element, item)?;
        }
    }
    Ok(())
}

/// As in any trace, fields that are not declared are skipped.
fn set_fields<'a>(
    writer: &mut RecordWriter,
    frame: Frame,
    slots: &[Slot],
    cells: impl Iterator<Item = (&'a String, Cell<'a>)>,
) -> Result<(), Box<Problem>> {
    for (name, cell) in cells {
        if let Some(slot) = slots.iter().find(|slot| slot.name == *name) {
            set_cell(writer, frame, slot, cell)?;
        }
    }
    Ok(())
}

#[cold]
pub(super) fn misfit(cell: Cell, wanted: &str) -> Box<Problem> {
    let verb = if matches!(cell, Cell::Foreign(_)) { "cannot be read as" } else { "is not" };
    Box::new(Problem::new(format!("{cell} {verb} {wanted}")))
}

impl<'a> Items<'a> {
    /// Their bytes, if they lie just as an array of `element` holds them.
    fn packed(self, element: &Slot) -> Option<&'a [u8]> {
        let (Values::Numbers(numbers), Shape::Scalar(scalar)) =
            (&self.column.values, &element.shape)
        else {
            return None;
        };
        let width = numbers.kind.bytes();
        let is_same_type = match (numbers.kind, &scalar.kind) {
            (Number::F32, Kind::F32) | (Number::F64, Kind::F64) => true,
            (Number::I8 | Number::U8, &Kind::Int { signed, .. }) => {
                scalar.is_packed && signed == matches!(numbers.kind, Number::I8)
            }
            _ => false,
        };
        let is_alike = is_same_type
            && numbers.stride.checked_mul(self.step) == Some(width as isize)
            && self.column.validity.is_empty()
            && cfg!(target_endian = "little");
        let rest = numbers.bytes.get(stepped(numbers.first, self.first, numbers.stride)..)?;
        rest.get(..self.len.checked_mul(width)?).filter(|_| is_alike)
    }
}

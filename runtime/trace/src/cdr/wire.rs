//! The layout of a message on the wire.

use wai_msg::{Base, Definitions, Length, Message};
use wai_schema::{Kind, Shape, Slot};

/// How fields follow one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Cdr,
    /// Little-endian, with no header, no alignment, and no zero after a string.
    Ros1,
    /// The same, but a string takes as many bytes as its bound.
    Ulog,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Bool,
    Int { bytes: u8, signed: bool },
    F32,
    F64,
}

impl Number {
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Number::Bool => 1,
            Number::Int { bytes, .. } => bytes.into(),
            Number::F32 => 4,
            Number::F64 => 8,
        }
    }
}

pub(crate) enum Wire {
    Number(Number),
    Text {
        is_wide: bool,
    },
    /// A string in so many bytes, which ends at any zero among them.
    Chars(u32),
    /// A message with no fields, in an encoding that sends no byte for it.
    Nothing,
    Struct(Vec<(String, Wire)>),
    Array {
        element: Box<Wire>,
        fixed_len: Option<u32>,
    },
}

impl Wire {
    pub fn defined(message: &Message, definitions: &Definitions, encoding: Encoding) -> Wire {
        if message.fields.is_empty() && encoding != Encoding::Cdr {
            return Wire::Nothing;
        }
        let fields = message.fields.iter().map(|field| {
            let base = match &field.base {
                Base::Bool => Wire::Number(Number::Bool),
                &Base::Int { bits, signed } => {
                    Wire::Number(Number::Int { bytes: bits / 8, signed })
                }
                Base::F32 => Wire::Number(Number::F32),
                Base::F64 => Wire::Number(Number::F64),
                &Base::String { bound: Some(len) } if encoding == Encoding::Ulog => {
                    Wire::Chars(len)
                }
                Base::String { .. } => Wire::Text { is_wide: false },
                Base::WString { .. } => Wire::Text { is_wide: true },
                Base::Message(name) => {
                    definitions.get(name).map_or(Wire::Struct(Vec::new()), |inner| {
                        Wire::defined(inner, definitions, encoding)
                    })
                }
            };
            let wire = match field.array {
                None => base,
                Some(Length::Fixed(len)) => {
                    Wire::Array { element: Box::new(base), fixed_len: Some(len) }
                }
                Some(_) => Wire::Array { element: Box::new(base), fixed_len: None },
            };
            (field.name.clone(), wire)
        });
        Wire::Struct(fields.collect())
    }

    pub fn declared(fields: &[Slot]) -> Wire {
        Wire::Struct(fields.iter().map(|slot| (slot.name.clone(), Wire::of_slot(slot))).collect())
    }

    fn of_slot(slot: &Slot) -> Wire {
        match &slot.shape {
            Shape::Record(fields) => Wire::declared(fields),
            Shape::Array(array) => Wire::Array {
                element: Box::new(Wire::of_slot(&array.element)),
                fixed_len: array.fixed_len,
            },
            Shape::Scalar(scalar) => Wire::Number(match scalar.kind {
                Kind::String => return Wire::Text { is_wide: scalar.is_wide },
                Kind::Bool => Number::Bool,
                Kind::Int { bits, signed } => Number::Int { bytes: bits / 8, signed },
                // ROS has no enums; by custom its constants for one are `uint8`.
                Kind::Enum(_) => Number::Int { bytes: 1, signed: false },
                Kind::F32 => Number::F32,
                Kind::F64 => Number::F64,
            }),
        }
    }

    /// The fewest bytes that a value takes.
    pub fn least_size(&self) -> usize {
        match self {
            Wire::Number(number) => number.size(),
            &Wire::Chars(len) => len as usize,
            Wire::Nothing => 0,
            Wire::Text { .. } | Wire::Array { fixed_len: None, .. } => 4,
            Wire::Struct(fields) if fields.is_empty() => 1,
            Wire::Struct(fields) => {
                fields.iter().map(|field| field.1.least_size()).fold(0, usize::saturating_add)
            }
            Wire::Array { element, fixed_len: Some(len) } => {
                element.least_size().saturating_mul(*len as usize)
            }
        }
    }

    pub fn describe(&self) -> &'static str {
        match self {
            Wire::Number(Number::Bool) => "a bool",
            Wire::Number(Number::Int { .. }) => "an integer",
            Wire::Number(_) => "a float",
            Wire::Text { .. } | Wire::Chars(_) => "a string",
            Wire::Struct(_) | Wire::Nothing => "a message",
            Wire::Array { .. } => "an array",
        }
    }
}

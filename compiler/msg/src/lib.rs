//! Parses message definitions: one `.msg` text, or the bundle that a recording carries, which may
//! also be from ROS 1, in IDL or the formats of a PX4 log.

mod definitions;
mod idl;
mod idl_tokens;
mod literal;
mod parse;
mod ros1;
mod ulog;

use std::fmt;

pub use definitions::Definitions;
pub use parse::{full_name, parse};
pub use ulog::UlogFormats;

/// The most bytes in one `.msg` text or one bundle.
pub const MAX_TEXT_BYTES: usize = 4 << 20;
/// How deep messages may lie within messages.
pub const MAX_DEPTH: usize = 32;
/// The most fields that a message may have, counting those of the messages within it.
pub const MAX_FIELDS: usize = 1 << 16;
/// The largest stated length of an array or a string.
pub const MAX_LENGTH: u32 = 1 << 24;

/// Which ROS a `.msg` text is written for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    /// `byte` is signed, a type's name may be in lower case, and an array may have no elements.
    Ros1,
    Ros2,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// In the form `pkg/msg/Name`.
    pub name: String,
    /// In wire order.
    pub fields: Vec<Field>,
    pub constants: Vec<Constant>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    /// The type of the field, or of its elements if it is an array.
    pub base: Base,
    pub array: Option<Length>,
    pub default: Option<Literal>,
    /// The comment that ends its line.
    pub comment: String,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    pub name: String,
    pub base: Base,
    pub value: Literal,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Base {
    Bool,
    /// `byte` and `char` are unsigned and have 8 bits.
    Int {
        bits: u8,
        signed: bool,
    },
    F32,
    F64,
    String {
        bound: Option<u32>,
    },
    WString {
        bound: Option<u32>,
    },
    /// Another message, named `pkg/msg/Name`.
    Message(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Fixed(u32),
    Bounded(u32),
    Unbounded,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Bool(bool),
    /// Wide enough for both `int64` and `uint64`.
    Int(i128),
    Float(f64),
    Text(String),
    List(Vec<Literal>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Counted from 1 in the text that was parsed.
    pub line: u32,
    pub cause: String,
}

impl Message {
    pub fn new(name: &str, fields: Vec<Field>) -> Message {
        Message { name: name.to_owned(), fields, constants: Vec::new() }
    }
}

impl Field {
    pub fn new(name: &str, base: Base, array: Option<Length>) -> Field {
        Field { name: name.to_owned(), base, array, default: None, comment: String::new(), line: 1 }
    }
}

impl Base {
    /// One of `int8` to `uint64`.
    fn sized_int(name: &str) -> Option<Base> {
        let bits = name.strip_prefix('u').unwrap_or(name).strip_prefix("int")?.parse().ok()?;
        matches!(bits, 8 | 16 | 32 | 64).then(|| Base::Int { bits, signed: !name.starts_with('u') })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.cause)
    }
}

impl std::error::Error for Error {}

//! JSON Lines: decoding records, and writing them.

mod array;
mod bare_time;
mod bytes;
mod contents;
mod decoder;
mod fields;
mod reader;
mod tape;
mod template;
mod value;
mod write;

pub(crate) use array::unwrap_array;
pub(crate) use bare_time::bare_unit;
pub(crate) use contents::list;
pub use decoder::{Decoded, JsonDecoder};
pub(crate) use fields::{EventFields, set_from_json};
pub(crate) use reader::JsonReader;
pub(crate) use tape::{Form, Tape};
pub use value::parse_value;
pub use write::{write_f32, write_f64, write_record, write_slot, write_text, write_value};

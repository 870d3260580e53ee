//! Event types and the byte layout of their records.
//!
//! The compiler, generated code, trace readers and the gate all agree on what is here.

mod batch;
mod layout;
mod record;
mod symbol;
mod time;
mod types;

pub use batch::{Batch, Frame, RecordWriter};
pub use layout::{CLOCK_KIND, HEADER_BYTES, KIND_OFFSET, SIZE_OFFSET, TIME_OFFSET, encoding};
pub use record::{Datum, RecordRef};
pub use symbol::{Symbol, Symbols};
pub use time::{MAX_TIME, NANOS_PER_SECOND, Seconds};
pub use types::{
    Array, Domain, Event, EventId, Kind, MAX_ARRAY_LEN, MAX_PACKED_LEN, MAX_RECORD_BYTES, STAMP,
    Scalar, Schema, Shape, Slot, Usage, Value,
};

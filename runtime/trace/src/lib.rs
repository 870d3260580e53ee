//! Streams recordings into batches of records.
//!
//! [`Trace`] reads JSON, CSV, MCAP, rosbag2, ROS 1 bags, ULog and a [`table`] in memory.
//! [`JsonDecoder`] and [`CdrDecoder`] decode one message at a time, and [`json`] writes records as JSON.

mod ahead;
mod bag;
mod cdr;
mod contents;
mod coverage;
mod csv;
mod error;
pub mod json;
mod merge;
mod names;
mod open;
mod protobuf;
mod search;
mod strips;
pub mod table;
mod text;
mod trace;
mod unrecorded;

pub use ahead::with_threads;
pub use bag::{LogChannel, LogReader, LogWriter};
pub use cdr::{
    CdrDecoder, Malformed, Stamp, encode_cdr, frame_id_slot, message_definition, restamp_cdr,
};
pub use contents::{Arrivals, Contents, FieldType, Fields, Layout, Listed};
pub use error::{Place, Problem, TraceError, shorten};
pub use json::{Decoded, JsonDecoder};
pub use names::{is_misspelling, nearest};
pub use search::{Found, find_recordings, is_recording_name};
pub use text::parse_time_unit;
pub use trace::{Note, Options, Trace};
pub use unrecorded::Unrecorded;

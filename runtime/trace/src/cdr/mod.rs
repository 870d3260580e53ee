//! CDR, the encoding of ROS 2 messages.

mod decode;
mod encode;
mod plan;
mod wire;

pub use decode::{CdrDecoder, Malformed};
pub use encode::{Stamp, encode_cdr, frame_id_slot, message_definition, restamp_cdr};

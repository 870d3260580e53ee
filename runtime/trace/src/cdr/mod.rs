//! CDR, the encoding of ROS 2 messages.

mod decode;
mod plan;
mod wire;

pub use decode::{CdrDecoder, Malformed};

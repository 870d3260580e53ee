//! CDR, the encoding of ROS 2 messages, and its kin that have no alignment: ROS 1's and ULog's.

mod decode;
mod encode;
mod plan;
mod store;
mod wire;

pub use decode::{CdrDecoder, Malformed};
pub use encode::{Stamp, encode_cdr, frame_id_slot, message_definition, restamp_cdr};
pub(crate) use plan::match_fields;
pub(crate) use store::{set_number, set_text};
pub(crate) use wire::{Encoding, Number};

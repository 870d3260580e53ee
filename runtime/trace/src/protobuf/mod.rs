//! Protocol Buffers, with a schema that is known only at run time.
//!
//! A library would build each message as a tree. Here only the named fields are looked at.

mod decode;
mod descriptors;
mod wire;

pub(crate) use decode::ProtobufDecoder;
pub(crate) use descriptors::Descriptors;

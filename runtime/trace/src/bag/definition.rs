//! What a recording says of the layout of a topic's messages.

use wai_msg::{Definitions, Error};

use super::part::Topic;
use crate::protobuf::Descriptors;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Definition {
    Ros1(String),
    Ros2(String),
    Idl(String),
    /// A `FileDescriptorSet`.
    Protobuf(Vec<u8>),
    Parsed(Result<Definitions, Error>),
}

impl Definition {
    /// `language` is as MCAP names it. `None` if it is another, or the recorder had no definition.
    pub fn new(language: &str, bytes: &[u8]) -> Option<Definition> {
        let text = || String::from_utf8_lossy(bytes).into_owned();
        match language {
            // `std_msgs/Empty` has an empty one.
            "ros1msg" => Some(Definition::Ros1(text())),
            _ if bytes.is_empty() => None,
            "ros2msg" => Some(Definition::Ros2(text())),
            "ros2idl" | "omgidl" => Some(Definition::Idl(text())),
            "protobuf" => Some(Definition::Protobuf(bytes.to_vec())),
            _ => None,
        }
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        match self {
            Definition::Ros1(text) | Definition::Ros2(text) | Definition::Idl(text) => text.len(),
            Definition::Protobuf(bytes) => bytes.len(),
            Definition::Parsed(parsed) => parsed.as_ref().map_or(0, Definitions::bytes),
        }
    }
}

impl Topic {
    /// Its fields in one form, whichever language the recording has them in.
    pub fn definitions(&self) -> Option<Result<Definitions, Error>> {
        let name = &self.type_name;
        Some(match self.definition.as_ref()? {
            Definition::Ros1(text) => Definitions::parse_ros1(name, text),
            Definition::Ros2(text) => Definitions::parse(name, text),
            Definition::Idl(text) => Definitions::parse_idl(name, text),
            Definition::Protobuf(set) => {
                Descriptors::parse(set).and_then(|it| it.definitions(name))
            }
            Definition::Parsed(parsed) => parsed.clone(),
        })
    }
}

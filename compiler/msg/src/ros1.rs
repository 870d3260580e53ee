//! The definitions that a ROS 1 recording carries.

use crate::definitions::sections;
use crate::parse::parse_lines;
use crate::{Definitions, Error, Syntax};

/// `time` and `duration` are built into ROS 1. Their parts get the names that they have in ROS 2.
const BUILT_IN: [(&str, &str); 2] = [
    ("builtin_interfaces/Time", "uint32 sec\nuint32 nanosec"),
    ("builtin_interfaces/Duration", "int32 sec\nint32 nanosec"),
];

impl Definitions {
    /// Parses a `ros1msg` schema, which is laid out as a `ros2msg` one is.
    pub fn parse_ros1(name: &str, text: &str) -> Result<Definitions, Error> {
        let (root, mut others) = sections(name, text, Syntax::Ros1)?;
        for (name, text) in BUILT_IN {
            others.push(parse_lines(name, (1..).zip(text.lines()), Syntax::Ros1)?);
        }
        Definitions::new(root, others)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Base, Definitions, Length};

    #[test]
    fn what_only_ros_1_allows_parses() {
        let text = "byte LOW=-1\nstring NOTE=it's #1\nuint8 ODD=1.5\nbyte level # it's\nlower[0] p\n\
            duration d\n====\nMSG: a/lower\ntime t";
        let definitions = Definitions::parse_ros1("a/Root", text).unwrap();
        let fields = &definitions.root().fields;
        assert_eq!(fields[0].base, Base::Int { bits: 8, signed: true });
        assert_eq!(fields[1].base, Base::Message("a/msg/lower".into()));
        assert_eq!(fields[1].array, Some(Length::Fixed(0)));
        assert_eq!(definitions.get("builtin_interfaces/Time").unwrap().fields[1].name, "nanosec");
    }
}

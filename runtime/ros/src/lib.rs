//! A ROS 2 node that carries messages as bytes, on the `rcl` of the ROS 2 that the shell has sourced.
//!
//! Topics are absolute and already remapped, such as `/scan`. Types are named as
//! `sensor_msgs/msg/LaserScan`. A message is CDR, with the four bytes of its encapsulation header.

pub mod cdr;
mod install;
mod names;
mod rcl;
mod subscription;

use std::time::SystemTime;

pub use install::{Distribution, installed_definition, installed_message, installed_messages};
pub use names::is_valid_name;
pub use rcl::{Bytes, Endpoint, Node, Overrides, Publication, Service, require_type};
pub use subscription::{Sample, Subscription};

/// Identifies a publisher.
pub type Id = [u8; 16];

/// What a publisher offers, or a subscriber asks for. They match only if the offer is no less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Delivery {
    pub is_reliable: bool,
    /// Also what was published before the subscriber came: ROS calls it transient local.
    pub is_latched: bool,
}

impl Delivery {
    pub const BEST_EFFORT: Delivery = Delivery { is_reliable: false, is_latched: false };
    pub const RELIABLE: Delivery = Delivery { is_reliable: true, is_latched: false };
}

/// The value of a parameter. Arrays of bytes are read as integers.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<Value>),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// ROS 2, or a part of it, is missing or not of a known version.
    #[error("{0}")]
    Install(String),
    #[error("ROS 2 cannot {doing}: {cause}")]
    Call { doing: String, cause: String },
}

/// In nanoseconds, on the clock that the middleware stamps messages by.
fn wall_time() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as i64)
}

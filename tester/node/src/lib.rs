//! An unmodified ROS 2 node as a black-box controller.
//!
//! A second wai process, the *stage*, lives in a network and a domain of its own. It starts the
//! node there, publishes each stimulus, and answers with what the node published.

mod apart;
mod controller;
mod letters;
mod stage;

pub use controller::{RosNode, Settings};
pub use stage::serve;

/// The hidden subcommand that calls [`serve`].
pub const STAGE_COMMAND: &str = "stage-node";

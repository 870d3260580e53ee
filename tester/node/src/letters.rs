//! What the tester and the stage tell each other, besides the stimuli.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The first line to a stage.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub command: Vec<OsString>,
    /// The paths and texts of the rules, and the constants that were overridden.
    pub files: Vec<(String, String)>,
    pub overrides: Vec<(String, String)>,
    pub remaps: Vec<(String, String)>,
    pub namespace: Option<String>,
    /// The nanoseconds from one step to the next, as a rule.
    pub period: i64,
    pub has_stamps: bool,
    pub shares_network: bool,
    pub timeout: Duration,
    pub habits: Habits,
}

/// What has been learned of a node. It is kept when the node is started again.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Habits {
    /// How long to wait for a command once the node has nothing left to do.
    pub patience: Duration,
    /// Whether it never sleeps.
    pub is_restless: bool,
    /// Whether it publishes by the wall clock, unasked. That shows after its first answer.
    pub has_wall_timer: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reply {
    /// The answer to a stimulus, or nothing in reply to the [`Setup`].
    pub outcome: Result<String, Trouble>,
    pub habits: Habits,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Trouble {
    /// Another node is in this domain.
    Occupied,
    /// It no longer answers a stimulus that it once did.
    Mute,
    Hang(String),
    Crash(String),
    Garbage(String),
    /// The node does not fit the rules, or ROS fails.
    Unusable(String),
}

impl From<wai_ros::Error> for Trouble {
    fn from(error: wai_ros::Error) -> Trouble {
        Trouble::Unusable(error.to_string())
    }
}

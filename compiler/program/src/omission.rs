//! The choices that a file must state before it gates a robot.

use std::fmt;
use std::ops::Range;

use crate::item::{Location, Program};

/// A choice that the file leaves unstated. A replay can do without it, and a robot cannot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Omission {
    pub kind: Unstated,
    /// The event, action or check that lacks it.
    pub name: String,
    pub location: Location,
    pub message: String,
    pub help: String,
    /// The ways to state it, the safest first.
    pub fixes: Vec<Fix>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unstated {
    Stale,
    Fallback,
    /// What goes out when the fallback cannot be worked out.
    UnknownFallback,
    /// Whether a hard check is meant to gate nothing.
    Role,
}

/// Replacing these bytes of a source file with this text removes the cause of a problem.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub bytes: Range<usize>,
    pub text: String,
}

/// Why a program may not gate a robot. It displays as a line for each omission.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unfit(pub Vec<Omission>);

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the rules leave unstated what a robot needs:")?;
        self.0.iter().try_for_each(|it| write!(f, "\n  {}; {}", it.message, it.help))
    }
}

impl std::error::Error for Unfit {}

impl Program {
    pub fn require_fit_for_robot(&self) -> Result<(), Unfit> {
        if self.omissions.is_empty() { Ok(()) } else { Err(Unfit(self.omissions.clone())) }
    }
}

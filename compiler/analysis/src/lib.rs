//! Passes that learn facts about a typed program. They change nothing and emit no code.

mod groups;
mod silence;

use wai_program::SlicingId;

pub use groups::rule_groups;
pub use silence::{Keys, Sensor, Sensors, Silence, VarDoubt, VarWriter};

/// The `for each` that an item or a piece of state belongs to, if any.
pub type Slicing = Option<SlicingId>;

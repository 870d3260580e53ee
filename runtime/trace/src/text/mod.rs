//! What the JSON Lines and CSV readers share.

mod bare_stamps;
mod date;
mod events;
mod input;
mod number;
mod pair;
mod rewritten;
mod scalar;
mod stops;
mod time;

pub(crate) use bare_stamps::{BareStamps, MAX_ROWS};
pub(crate) use events::{EventNames, sole_event};
pub(crate) use input::{Input, Meter, decode};
pub(crate) use number::Decimal;
pub(crate) use pair::parse_pair;
pub(crate) use rewritten::Rewritten;
pub(crate) use scalar::{is_mark, is_unknown, plain_bool, set_array, set_scalar, too_large};
pub(crate) use stops::{find_near, mark_stops};
pub use time::parse_time_unit;
pub(crate) use time::{Clock, TimeUnit};

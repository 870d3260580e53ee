//! What the JSON Lines and CSV readers share.

mod events;
mod input;
mod number;
mod pair;
mod scalar;
mod stops;
mod time;

pub(crate) use events::{EventNames, sole_event};
pub(crate) use input::{Input, Meter};
pub(crate) use number::Decimal;
pub(crate) use pair::parse_pair;
pub(crate) use scalar::{is_mark, is_unknown, plain_bool, set_array, set_scalar, too_large};
pub(crate) use stops::{find_near, mark_stops};
pub(crate) use time::{Clock, TimeUnit};

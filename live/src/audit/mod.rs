//! The audit log: an MCAP file of all that the judge was given, and all that it said.

mod recorder;
mod replay;

pub(crate) use recorder::Recorder;
pub use replay::AuditLog;

/// The version of the format. The first had no mark.
const FORMAT: u64 = 2;
/// Names the writer in the file's header.
const LIBRARY: &str = "wai gate";
/// The rules, and all else that bears on verdicts but is no input.
const ORDERS: &str = "/wai/orders";
const VERDICTS: &str = "/wai/verdicts";
/// Lines that belong to no declared event.
const OTHER: &str = "/wai/other";

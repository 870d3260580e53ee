#![doc = include_str!("../README.md")]

mod arrivals;
mod compile;
mod csv;
mod duration;
mod episode;
mod finding;
mod fleet;
mod folder;
pub mod frames;
pub mod history;
pub mod json;
mod masks;
pub mod model;
mod names;
#[cfg(feature = "verify")]
pub mod proof;
mod repair;
mod replay;
mod report;
mod search_error;
pub mod show;
#[cfg(feature = "verify")]
mod solve;
mod tally;
mod testing;
mod warmup;

pub use crate::masks::bits;
pub use arrivals::{Absence, step_events};
pub use compile::{
    CompileError, Loaded, compile, compile_files, compile_recorded, load, read_source,
};
pub use csv::CsvRows;
pub use duration::parse_duration;
pub use episode::{Episode, Topic, Witness};
pub use finding::{FailOn, Finding, Policy};
pub use fleet::{Fleet, FleetError};
pub use folder::{BatchFolder, Folder};
pub use names::Named;
pub use repair::repair_warnings;
pub use replay::{Health, Recording, Replay, Stretch};
pub use report::{Decision, Fields, Happened, Report};
pub use search_error::SearchError;
pub use tally::{CheckCounts, Counts, Summary, Tally};
pub use testing::{TestFailure, run_test};
pub use wai_gate::Lack;
pub use wai_gate::*;
pub use wai_program::{self as program, CheckId, Program, RuleId, VarId};
pub use wai_schema::{
    self as schema, Batch, Datum, EventId, Frame, RecordRef, RecordWriter, Schema, Seconds, Value,
};
pub use wai_sema::{Const, ConstValue, Diagnostic, Severity, SourceFile, format};
pub use wai_trace as trace;
pub use warmup::Lasting;

//! The gate: feeds events to compiled rules and gives verdicts.
//!
//! Compile a program once into a [`Monitor`], and make a [`Gate`] for each stream of events.

mod action;
mod gate;
mod inlet;
mod margins;
mod parts;
mod position;
mod samples;
mod verdict;

pub use action::{ActionVerdict, Checks, Judgement, Revocation};
pub use gate::{
    BuildError, ColumnSink, Fallback, FeedError, Gate, Halt, Handover, LiveGate, LiveMonitor,
    Monitor, VarRow,
};
#[doc(hidden)]
pub use gate::{Judged, ModelGate, ModelMonitor, StateCell, StateMap};
pub use inlet::{Inlet, InletError, Scalars};
pub use parts::{Lack, Parts};
pub use position::Position;
pub use samples::Samples;
pub use verdict::{Verdict, What};
#[doc(hidden)]
pub use wai_analysis::compare::{only_holds_back, same_fallback};
#[doc(hidden)]
pub use wai_codegen::{ForeignSnapshot, Snapshot, with_all_checks};
pub use wai_columns::Columns;
pub use wai_ir::CellRole;
pub use wai_ir::report::{ActionClass, Cause, Detail, Outcome, Status};
pub use wai_lanes::{Group, Rows};
pub use wai_lower::{Handling, Interests, Question};

#![doc = include_str!("../README.md")]

mod compile;
mod duration;
mod repair;

pub use compile::{
    CompileError, Loaded, compile, compile_files, compile_recorded, load, read_source,
};
pub use duration::parse_duration;
pub use repair::repair_warnings;
pub use wai_gate::{
    ActionClass, ActionVerdict, BuildError, Cause, Checks, ColumnSink, Columns, Detail, FeedError,
    Gate, Group, Inlet, InletError, Judgement, Lack, LiveGate, LiveMonitor, Monitor, Outcome,
    Parts, Position, Revocation, Rows, Samples, Scalars, Status, Verdict, What,
};
pub use wai_output::{frames, json, show};
pub use wai_program::{self as program, CheckId, Program, RuleId, VarId};
#[cfg(feature = "verify")]
pub use wai_proof as proof;
pub use wai_replay::{
    Absence, BatchFolder, CheckCounts, Counts, Decision, Episode, FailOn, Fields, Finding, Fleet,
    FleetError, Folder, Happened, Health, Lasting, Named, Policy, Recording, Replay, Report,
    Stretch, Summary, Tally, Topic, Witness, history,
};
pub use wai_schema::{
    self as schema, Batch, Datum, EventId, Frame, RecordRef, RecordWriter, Schema, Seconds, Value,
};
pub use wai_sema::{Const, ConstValue, Diagnostic, Severity, SourceFile, format};
pub use wai_test_blocks::{TestFailure, run_test};
pub use wai_trace as trace;

/// Closed models: programs that make their own events.
pub mod model {
    pub use wai_model::{
        Adjacency, Components, Draw, DrawKind, Failure, Finite, Judged, Law, Ltl, Model,
        ModelError, Move, Options, Run, Slot, Snapshot, States, Stepped, Stepper, Wishes,
        note_checks,
    };

    #[cfg(doctest)]
    #[doc = include_str!("../../docs/models.md")]
    struct Manual;
}

//! Compile wai rules, feed them events and read the verdicts.

mod compile;

pub use compile::{CompileError, Loaded, compile, load};
pub use wai_gate::*;
pub use wai_program::{self as program, CheckId, Program, RuleId, VarId};
pub use wai_schema::{self as schema, Batch, Datum, EventId, Frame, RecordRef, RecordWriter, Schema, Seconds, Value};
pub use wai_sema::{Diagnostic, SourceFile};
pub use wai_trace as trace;

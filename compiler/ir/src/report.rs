//! What generated code tells its host, and how that lies in memory.
//!
//! A report starts with its site (`u32`) and its size (`u32`). A verdict is one report, preceded
//! by the *parts* that belong to it.

use wai_program::{CheckId, QueryId, RuleId, SlicingId, VarId, Watch};
use wai_schema::EventId;

/// How much a verdict says. Each level includes those before it, and none changes what the gate does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Which checks hold, the class, the outcome and what was released.
    Holds,
    /// Whether each gating check that does not hold is violated or unknown.
    Causes,
    /// `violation` and `cost`.
    Costs,
    /// The values that the checks read.
    Values,
    /// How far each check is from changing its verdict.
    Margins,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteId(pub u32);

/// The static half of a report. It has a plain tag, since every verdict looks at that.
#[derive(Clone, Debug, PartialEq)]
#[repr(u8)]
pub enum Site {
    /// A proposal was judged. Bit `i` of its masks is `checks[i]`.
    Action {
        action: EventId,
        checks: Vec<CheckId>,
    },
    /// A standing action was tightened or revoked. Laid out like `Action`.
    Revoke {
        action: EventId,
        checks: Vec<CheckId>,
    },
    /// Has a [`Status`].
    Check(CheckId),
    /// Has the record as a part, and a [`Status`] of `Unknown` if it only may have been emitted.
    Emit(EventId, RuleId),
    /// Has the record at [`offset::ROW`], or as a part if it has arrays.
    Row(QueryId),
    Halt(RuleId),
    Resume(RuleId),
    VarUnknown(VarId),
    /// The state of this item is full, so it is unknown where that matters.
    Capacity(String),
    /// The margin of a check at a step that is no proposal, whatever its sign. No verdict.
    Margin(CheckId),
    /// No verdict: a value and its expiry for each of these signals, from [`offset::SAMPLES`] on.
    Samples(Vec<u32>),
    /// No verdict: values for a live host, from [`offset::CONTENT`] on. For the gate, whether a rule
    /// and whether the host has halted it; for a slice, whether it goes on, and its keys. The `var`s follow.
    Vars(Option<SlicingId>),
    Part(Part),
    Probe(crate::Probe),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// The record of an emitted event or action.
    Emitted,
    /// The record that went out, where it is not the proposal.
    Released,
    /// A byte for each of the action's leaves: 1 if it is NaN, infinite or outside its domain.
    Invalid,
    /// A mask of the checks that do not hold of the rewritten action.
    Rewritten(Vec<CheckId>),
    /// A byte for each rule: 1 if it may have fired, to rewrite the action or to halt.
    Fired(Vec<RuleId>),
    /// Two flags for each of these effects' rules: whether its condition is unknown, and whether
    /// it may fire with a value that is.
    UnknownRules(Vec<RuleId>),
    /// A value for each watch.
    Values(Vec<Watch>),
    /// A value for each check: its signed margin.
    Margins(Vec<CheckId>),
    /// A value for each key; unknown where the slice does not bind it.
    Key(SlicingId),
    /// The time and the step that opened an obligation.
    Opened,
    /// A pattern's state. If that is -1, a mask of the states that it may be in follows.
    Position(CheckId),
}

/// Byte offsets within a report.
pub mod offset {
    pub const SITE: u32 = 0;
    pub const SIZE: u32 = 4;
    /// Where a part's content starts.
    pub const CONTENT: u32 = 8;
    /// A value is 8 bytes and, after them, a byte that is 1 if it is known.
    pub const VALUE_BYTES: u32 = 16;

    pub const TIME: u32 = 8;
    /// Negative at a tick or a deadline.
    pub const STEP: u32 = 16;
    /// A [`super::Status`], a [`super::ActionClass`] or a [`super::Cause`].
    pub const STATUS: u32 = 24;
    /// A row has no status, and starts here instead.
    pub const ROW: u32 = 24;
    pub const SAMPLES: u32 = 24;
    pub const OUTCOME: u32 = 25;
    pub const IS_HALTED: u32 = 26;
    /// Where the proposal lies in the batch, unless it was emitted.
    pub const PROPOSAL: u32 = 28;
    pub const SHORT_REPORT_BYTES: u32 = 32;
    pub const VIOLATION: u32 = 32;
    pub const COST: u32 = 40;
    /// The mask of checks that do not hold, then the mask of those that are unknown.
    pub const MASKS: u32 = 48;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionClass {
    Efficient,
    Inefficient,
    Unpermissible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Modified,
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Violated,
    Unknown,
    /// Still open when the trace ended.
    Pending,
    NeverChecked,
}

/// Why a standing action was judged again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Context,
    /// The controller fell silent.
    Silence,
}

/// Why generated code stopped before the end of a batch. 0 is for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    TimeRanBackwards = 1,
    TimeOutOfRange,
    TooManyTicks,
    MalformedRecord,
}

/// The most `every` ticks that may lie between two stamps.
pub const MAX_TICKS_IN_A_GAP: i64 = 10_000_000;

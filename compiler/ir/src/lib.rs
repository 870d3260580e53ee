//! The small typed IR that every back end reads.
//!
//! A [`Module`] is structured code over one block of state: named scalar *cells*, *tables* that
//! have a row of cells for each entry, and *regions* of bytes. It has three types, no pointers and no notion of unknown, units or events.
//!
//! Invariants, which [`Module::validate`] checks where it can:
//! - operands and stores have the types that their operation wants;
//! - a value is defined before its uses, in a block that encloses them;
//! - `Break` stands inside a `Loop` of the same function, and functions do not recurse;
//! - no operation traps: integer divisors are never 0 or -1, and every address is in its memory.

mod builder;
mod layout;
mod module;
mod op;
mod probe;
mod prune;
pub mod report;
pub mod scalar;
mod schedule;
mod simplify;
mod single;
mod small;
mod text;
mod validate;

pub use builder::{Builder, Scope};
pub use layout::Layout;
pub use module::{
    Accumulator, Block, Cell, CellId, CellRole, Entry, Fold, FoldOp, Function, FunctionId, Module,
    Port, Region, RegionId, Report, Span, State, Stmt, TableId,
};
pub use op::{Address, Binary, Libm, Memory, Op, Place, Ty, Unary, Value, Width};
pub use probe::{Contest, Output, Probe};
pub use single::{BEHIND, MAX_BRIEF_BYTES, Single};

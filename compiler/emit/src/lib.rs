//! Writes IR: branches and loops, cells and buffers, timers, values that may be unknown, and
//! bounded containers. It knows nothing of the rule language.
//!
//! The containers keep their entries in the rows of a table, where row 0 stands for none.

mod clock;
mod control;
mod heap;
mod index;
mod line;
mod logic;
mod pool;
mod state;
mod table;

pub use clock::{FOREVER, NEVER};
pub use heap::Heap;
pub use index::{Index, hash};
pub use line::Line;
pub use logic::{Truth, Val};
pub use pool::Pool;
use rustc_hash::FxHashMap;
pub use state::{Buffer, Fading, Home, Rows};
pub use table::{Table, bits_for};
use wai_ir::{Builder, CellId, RegionId, TableId, Value};

/// A module that is being written.
///
/// Nested code is written by closures, which are handed the emitter again. So that they can reach
/// what their author knows too, it carries a context `C` and dereferences to that.
pub struct Emitter<C> {
    pub b: Builder,
    /// The cells that can stop mattering without going back to their first value.
    pub fading: FxHashMap<CellId, Fading>,
    /// The regions that hold nothing from one step to the next.
    pub work_areas: Vec<RegionId>,
    buffers: Vec<Buffer>,
    timers: FxHashMap<Option<TableId>, Vec<CellId>>,
    /// The rows that are being worked on.
    rows: Vec<(TableId, Value)>,
    /// Cells to read in place of others.
    aliases: FxHashMap<CellId, CellId>,
    context: C,
}

impl<C> Emitter<C> {
    pub fn new(b: Builder, context: C) -> Emitter<C> {
        let (fading, work_areas, buffers, timers, rows, aliases) = Default::default();
        Emitter { b, fading, work_areas, buffers, timers, rows, aliases, context }
    }
}

impl<C> std::ops::Deref for Emitter<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.context
    }
}

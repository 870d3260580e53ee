//! Runs the IR on many rows at once.
//!
//! `unroll` follows the gate's own code through one row with the row's fields and the state left
//! open, and turns its branches into selections. That gives a `graph` for each verdict, for each
//! cell's next value, and for the rows that need code which lanes cannot run: a deadline, a queue,
//! an emitted event. `carry` turns each cell into a running value over the rows, and `plan` puts
//! it all in order. A [`Machine`] then runs each step on a block of rows, with a bit for a bool.
//!
//! Nothing here knows what a rule means. The gate takes the rows before the first that lanes
//! cannot run, and gives that one to its compiled code.

mod carry;
mod graph;
mod group;
mod kernels;
mod machine;
mod plan;
mod unroll;

pub use group::{Group, Rows};
pub use machine::{BLOCK_ROWS, Machine, Mask, Run};
pub use plan::Plan;

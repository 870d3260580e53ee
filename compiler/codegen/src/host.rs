//! The block through which generated code hands its reports to the host.
//!
//! It starts with three pointers: where the next report goes; a limit; and a function to call,
//! with the block, when a verdict ends past the limit. That function takes the reports and moves
//! the cursor back. The buffer has [`wai_ir::Module::verdict_bytes`] of room beyond the limit.

pub const CURSOR: i32 = 0;
pub const LIMIT: i32 = 8;
pub const DRAIN: i32 = 16;

// Only checked code uses the rest.
/// The size of the input.
pub const INPUT_BYTES: i32 = 24;
/// Where the buffer ends.
pub const END: i32 = 32;
/// Zero, until a check fails. Then it says which memory was missed, and every function returns.
pub const MISSED: i32 = 40;

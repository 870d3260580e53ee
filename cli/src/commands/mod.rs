//! One module a command, each with its `Arguments` and `execute`.

pub mod build;
pub mod check;
pub mod completions;
#[cfg(feature = "verify")]
pub mod diff;
pub mod explore;
pub mod fmt;
pub mod gate;
pub mod init;
pub mod inspect;
pub mod lsp;
pub mod run;
pub mod simulate;
#[cfg(feature = "verify")]
pub mod solve;
mod sources;
pub mod stress;
pub mod test;
#[cfg(feature = "verify")]
pub mod verify;

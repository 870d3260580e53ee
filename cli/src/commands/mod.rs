//! One module a command, each with its `Arguments` and `execute`.

pub mod check;
pub mod run;
pub mod test;

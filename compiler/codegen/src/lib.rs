//! Compiles the IR with Cranelift.
//!
//! Every generated function takes the state, the input and a [`host`] block before its own
//! parameters. It never allocates, and calls only libm, `memcpy` and the host's drain.

mod bits;
mod check;
mod fold;
mod host;
#[allow(unsafe_code)]
mod jit;
mod jump;
mod link;
mod memory;
mod object;
mod report;
mod scalar;
mod translate;
mod vector;
mod vector_loop;
mod vector_plan;
mod walk;
mod wide;

pub use check::{Checks, with_all_checks};
pub use jit::{Brief, Code, ForeignSnapshot, Instance, Snapshot};
pub use object::{Target, object};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this processor is not supported: {0}")]
    Target(String),
    #[error("{0}")]
    Unbuildable(String),
    #[error("the compiler made faulty code, which is a bug in wai: {0}")]
    Faulty(String),
    #[error("cannot reserve {bytes} bytes of state ({source}); lower a `capacity`")]
    State { bytes: u64, source: std::io::Error },
}

impl From<cranelift_module::ModuleError> for Error {
    fn from(error: cranelift_module::ModuleError) -> Error {
        Error::Faulty(format!("{error:?}"))
    }
}

//! From wai source text to the typed program.
//!
//! `load` follows `use` to find the modules. `check` works out each item in a salsa query of its
//! own, which sees nothing of where the item stands. `link` gathers the results into a
//! [`Program`] and runs the analyses that span items.

mod arena;
mod check;
mod consts;
mod db;
mod diagnostic;
mod exact;
mod link;
mod load;
mod message;
mod session;
mod stdlib;
mod types;
mod value;

use std::io;

pub use consts::{Const, ConstValue};
pub use diagnostic::{Diagnostic, Severity, SourceFile};
pub use session::{Candidate, Description, NameKind, Occurrence, Session};
pub use stdlib::{STD_MODULES, has_message, holds_rules};
pub use wai_program::Fix;
use wai_program::Program;
use wai_program::fold;
pub use wai_syntax::Code;

/// How the paths start by which [`Sources`] is asked for the files of the sourced ROS 2:
/// `pkg/msg/Name.msg` follows for a message, and `pkg.wai` for a module that uses all of a package's.
pub const INSTALLED: &str = "<ros>/";

/// Where source text comes from: this crate does no I/O of its own.
pub trait Sources {
    /// Fails with [`io::ErrorKind::NotFound`] if there is no such file.
    fn read(&self, path: &str) -> io::Result<String>;
}

impl<F: Fn(&str) -> io::Result<String>> Sources for F {
    fn read(&self, path: &str) -> io::Result<String> {
        self(path)
    }
}

#[derive(Clone, Debug)]
pub struct Compilation {
    /// There is one unless a diagnostic is an error.
    pub program: Option<Program>,
    /// In source order.
    pub diagnostics: Vec<Diagnostic>,
    /// The root comes first.
    pub files: Vec<SourceFile>,
    pub constants: Vec<Const>,
}

/// Compiles the file at `root` and what it uses. Each override gives a `const` another value.
pub fn compile(root: &str, sources: &dyn Sources, overrides: &[(String, String)]) -> Compilation {
    Session::default().compile(root, sources, overrides)
}

/// Compiles rules that a gate has already run, to replay what it did. Nothing is refused for
/// being unsafe, the program has no omissions, and `std` is as `sources` has it.
pub fn compile_recorded(
    root: &str,
    sources: &dyn Sources,
    overrides: &[(String, String)],
) -> Compilation {
    Session::for_record().compile(root, sources, overrides)
}

/// The file's text in the one style, unless it has a syntax error.
pub fn format(text: &str) -> Result<String, Box<Diagnostic>> {
    with_stack(|| wai_syntax::format(text))
        .map_err(|error| Box::new(Diagnostic::place(error.1, 0, text, error.0)))
}

/// Runs `work` with room for the deepest item, moving to a new stack if need be.
fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(32 << 20, 128 << 20, work)
}

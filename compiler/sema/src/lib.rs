//! From wai source text to the typed program.

mod diagnostic;

use std::io;

pub use diagnostic::{Diagnostic, Fix, Severity, SourceFile};
use wai_program::Program;
pub use wai_syntax::Code;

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
}

/// Compiles the file at `root` and what it uses. Each override gives a `const` another value.
pub fn compile(root: &str, _sources: &dyn Sources, _overrides: &[(String, String)]) -> Compilation {
    let error = Diagnostic::error(Code::Unsupported, Default::default(), "no front end yet");
    let files = vec![SourceFile { path: root.into(), text: String::new() }];
    Compilation { program: None, diagnostics: vec![error], files }
}

//! From source text to a program.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use wai_program::Program;
use wai_sema::{Compilation, Diagnostic, Severity, SourceFile, Sources};

/// What diagnostics call source text that came from no file.
const UNNAMED: &str = "rules.wai";
/// Far past the front end's own limit, so that a device or a recording given by mistake is refused
/// before it fills the memory.
const MAX_READ_BYTES: u64 = 256 << 20;

/// A program, with the sources that its locations point into.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub program: Arc<Program>,
    /// The file that was asked for comes first.
    pub files: Vec<SourceFile>,
    pub warnings: Vec<Diagnostic>,
    pub constants: Vec<wai_sema::Const>,
}

impl Loaded {
    /// A warning for each choice that the rules would have to state to gate a robot.
    pub fn omissions(&self) -> Vec<Diagnostic> {
        self.omissions_as(Severity::Warning)
    }

    /// Fails with an error for each of those.
    pub fn for_robot(self) -> Result<Loaded, CompileError> {
        match self.omissions_as(Severity::Error) {
            none if none.is_empty() => Ok(self),
            diagnostics => Err(CompileError { diagnostics, files: self.files }),
        }
    }

    fn omissions_as(&self, severity: Severity) -> Vec<Diagnostic> {
        self.program.omissions.iter().map(|it| Diagnostic::of_omission(it, severity)).collect()
    }
}

/// Why there is no program. It displays as its diagnostics, each with its source line.
#[derive(Clone)]
pub struct CompileError {
    /// At least one is an error.
    pub diagnostics: Vec<Diagnostic>,
    pub files: Vec<SourceFile>,
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostics.iter().try_for_each(|each| f.write_str(&each.render(&self.files, false)))
    }
}

/// The same as `Display`, since this is what `?` in `main` prints.
impl fmt::Debug for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for CompileError {}

/// Compiles rules that use nothing but the standard library. It reads no file.
pub fn compile(source: &str) -> Result<Arc<Program>, CompileError> {
    let sources = |path: &str| match path {
        UNNAMED => Ok(source.to_owned()),
        _ => Err(io::ErrorKind::NotFound.into()),
    };
    Ok(loaded(wai_sema::compile(UNNAMED, &sources, &[]))?.program)
}

/// Compiles a file and those that it uses. Each override is a `const`'s name and an expression
/// that replaces its value, such as `("MARGIN", "50 cm")`.
pub fn load(
    path: impl AsRef<Path>,
    overrides: &[(String, String)],
) -> Result<Loaded, CompileError> {
    loaded(wai_sema::compile(&path.as_ref().to_string_lossy(), &read_source, overrides))
}

/// Compiles what [`Loaded::files`] held. It reads no file.
pub fn compile_files(
    files: &[SourceFile],
    overrides: &[(String, String)],
) -> Result<Loaded, CompileError> {
    loaded(wai_sema::compile(root_of(files), &stored(files), overrides))
}

/// Compiles the files that an audit log holds, to replay what the gate did. The standard library
/// is the one among them, and nothing is refused for being unsafe, so it is not for a robot.
pub fn compile_recorded(
    files: &[SourceFile],
    overrides: &[(String, String)],
) -> Result<Loaded, CompileError> {
    loaded(wai_sema::compile_recorded(root_of(files), &stored(files), overrides))
}

fn root_of(files: &[SourceFile]) -> &str {
    files.first().map_or(UNNAMED, |file| &file.path)
}

fn stored(files: &[SourceFile]) -> impl Sources {
    |path: &str| {
        let file = files.iter().find(|file| file.path == path).ok_or(io::ErrorKind::NotFound)?;
        Ok(file.text.clone())
    }
}

/// Reads a source file as [`load`] does.
pub fn read_source(path: &str) -> io::Result<String> {
    match path.strip_prefix(wai_sema::INSTALLED) {
        Some(path) => read_installed(path).ok_or(io::ErrorKind::NotFound.into()),
        None => io::read_to_string(fs::File::open(path)?.take(MAX_READ_BYTES)),
    }
}

fn read_installed(path: &str) -> Option<String> {
    let Some(package) = path.strip_suffix(".wai") else {
        return wai_ros::installed_message(path.strip_suffix(".msg")?);
    };
    let names = wai_ros::installed_messages(package)?;
    Some(names.iter().map(|name| format!("use {package}.msg.{name}\n")).collect())
}

fn loaded(
    Compilation { program, diagnostics, files, constants }: Compilation,
) -> Result<Loaded, CompileError> {
    match program {
        Some(program) => {
            // SAFETY: it comes straight from the front end.
            #[allow(unsafe_code)]
            let program = unsafe { program.seal() };
            Ok(Loaded { program, files, warnings: diagnostics, constants })
        }
        None => Err(CompileError { diagnostics, files }),
    }
}

//! Standard output, standard error and the exit status.

use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use wai::json::{self, Name, Object};
use wai::program::Location;
use wai::trace::TraceError;
use wai::{BuildError, CompileError, Diagnostic, Severity, SourceFile};
use wai_page::Circumstances;

use crate::progress::Progress;
use crate::text::{Palette, printable};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Clean = 0,
    Findings = 1,
    Unusable = 2,
    Undecided = 3,
    /// What a shell reports of a program that a closed pipe has killed.
    ClosedPipe = 141,
}

/// Why a command could not do its job.
pub enum Failure {
    Compile(CompileError),
    Input(Problem),
    Output(io::Error),
}

/// Something wrong with an input other than source text.
pub struct Problem {
    pub code: &'static str,
    /// Names the file and the line, where there is one.
    pub message: String,
    pub line: Option<u64>,
    pub help: Option<String>,
    /// The item that cannot be compiled, if that is the problem.
    pub location: Option<Location>,
}

impl Problem {
    pub fn new(code: &'static str, message: impl ToString) -> Problem {
        Problem { code, message: message.to_string(), line: None, help: None, location: None }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Failure {
        Failure::Input(problem)
    }
}

impl From<TraceError> for Problem {
    fn from(error: TraceError) -> Problem {
        let code = if error.is_cut_short { "cut-short" } else { "bad-trace" };
        let problem = Problem::new(code, &error);
        Problem { line: error.line, help: error.hint, ..problem }
    }
}

impl From<wai_harness::SearchError> for Problem {
    fn from(error: wai_harness::SearchError) -> Problem {
        Problem { help: error.help, ..Problem::new(error.code, error.message) }
    }
}

impl From<wai_harness::SearchError> for Failure {
    fn from(error: wai_harness::SearchError) -> Failure {
        Failure::Input(error.into())
    }
}

impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Failure {
        match error {
            BuildError::Lower(error) => error.into(),
            _ => Problem::new("cannot-build", error).into(),
        }
    }
}

impl From<wai_lower::Error> for Failure {
    fn from(error: wai_lower::Error) -> Failure {
        let problem = Problem::new("cannot-build", &error);
        Problem { location: Some(error.location), ..problem }.into()
    }
}

/// Small enough to stay in the processor's cache.
const BUFFER_BYTES: usize = 64 << 10;
/// A live gate may warn without end.
const MAX_WARNINGS: usize = 1000;

pub struct Output {
    pub format: Format,
    pub palette: Palette,
    /// What has yet to go to standard output.
    pub buffer: Vec<u8>,
    /// Whether standard output is kept for one last line, unless the command fails.
    pub is_terse: bool,
    pub progress: Progress,
    /// The files of each program that has been loaded.
    pub sources: Vec<Vec<SourceFile>>,
    /// The options and the warnings so far, for a page.
    pub circumstances: Circumstances,
    error_palette: Palette,
    error: Option<io::Error>,
}

impl Output {
    pub fn new(format: Format) -> Output {
        let palette = |choice| Palette { has_colour: choice != ColorChoice::Never };
        Output {
            format,
            palette: palette(AutoStream::choice(&io::stdout())),
            buffer: Vec::new(),
            is_terse: false,
            progress: Progress::new(),
            sources: Vec::new(),
            circumstances: Circumstances::default(),
            error_palette: palette(AutoStream::choice(&io::stderr())),
            error: None,
        }
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        self.buffer.extend_from_slice(text.as_ref().trim_end().as_bytes());
        self.buffer.push(b'\n');
        self.spill();
    }

    /// Writes the buffer out if it is full. An error waits for [`Output::status`].
    #[inline]
    pub fn spill(&mut self) {
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if self.error.is_none() && !self.buffer.is_empty() {
            let mut stdout = io::stdout().lock();
            if stdout.is_terminal() {
                self.progress.clear();
            }
            self.error = stdout.write_all(&self.buffer).and_then(|()| stdout.flush()).err();
        }
        self.buffer.clear();
    }

    /// Fails if a write has.
    pub fn status(&mut self) -> Result<(), Failure> {
        self.error.take().map_or(Ok(()), |error| Err(Failure::Output(error)))
    }

    pub fn diagnostics(&mut self, diagnostics: &[Diagnostic], files: &[SourceFile]) {
        for diagnostic in diagnostics {
            self.remember(&diagnostic.message);
            if self.format == Format::Json && !self.is_terse {
                json::diagnostic(&mut self.buffer, diagnostic, files);
            } else {
                self.tell(&diagnostic.render(files, self.error_palette.has_colour));
            }
        }
    }

    fn remember(&mut self, warning: &str) {
        let warnings = &mut self.circumstances.warnings;
        match warnings.len() {
            ..MAX_WARNINGS => warnings.push(warning.to_owned()),
            MAX_WARNINGS => warnings.push("there are more, which only the command shows".into()),
            _ => {}
        }
    }

    pub fn warning(&mut self, problem: &Problem) {
        self.remember(&problem.message);
        self.problem("warning", self.error_palette.doubtful("warning"), problem);
    }

    pub fn error(&mut self, problem: &Problem) {
        self.problem("error", self.error_palette.bad("error"), problem);
    }

    pub fn finish(mut self, result: Result<Exit, Failure>) -> Exit {
        self.progress.clear();
        let exit = result.unwrap_or_else(|failure| self.fail(failure));
        self.flush();
        self.status().map_or_else(|failure| self.fail(failure), |()| exit)
    }

    fn fail(&mut self, failure: Failure) -> Exit {
        self.is_terse = false;
        match failure {
            Failure::Compile(error) => {
                self.diagnostics(&error.diagnostics, &error.files);
                if self.format == Format::Json {
                    self.last_word("the rules did not compile");
                }
            }
            Failure::Input(Problem { code, message, help, location: Some(location), .. })
                if self.sources.len() == 1 =>
            {
                let (severity, files) = (Severity::Error, self.sources.remove(0));
                let diagnostic =
                    Diagnostic { severity, code, message, location, help, fixes: Vec::new() };
                return self
                    .fail(Failure::Compile(CompileError { diagnostics: vec![diagnostic], files }));
            }
            Failure::Input(problem) => self.error(&problem),
            Failure::Output(error) => {
                self.buffer.clear();
                if error.kind() == io::ErrorKind::BrokenPipe {
                    return Exit::ClosedPipe;
                }
                self.last_word(&format!("cannot write to standard output: {error}"));
            }
        }
        Exit::Unusable
    }

    /// Says it on standard error, and as a JSON line too if that is the format.
    fn problem(&mut self, severity: &str, label: String, problem: &Problem) {
        if self.format == Format::Json && !self.is_terse {
            (Object::line(&mut self.buffer, "diagnostic").put("severity", Name(severity)))
                .put("code", problem.code)
                .put("message", problem.message.as_str())
                .put("line", problem.line)
                .put_some("help", problem.help.as_deref());
        }
        self.tell(&format!("{label}: {}\n", printable(&problem.message)));
        if let Some(help) = &problem.help {
            self.tell(&format!("  help: {}\n", printable(help)));
        }
    }

    fn last_word(&mut self, message: &str) {
        self.tell(&format!("{}: {}\n", self.error_palette.bad("error"), printable(message)));
    }

    fn tell(&mut self, text: &str) {
        self.flush();
        self.progress.clear();
        // There is nowhere left to report a failure of standard error.
        let _ = io::stderr().write_all(text.as_bytes());
    }
}

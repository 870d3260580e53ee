//! Errors and warnings as the user sees them.

use ariadne::{Color, Config, IndexType, Label, Report, ReportKind, Source};
use wai_program::{Fix, Location, Omission, Unstated};
use wai_syntax::{Code, Edit, Problem};

/// One file of a program. [`Location::file`] is its index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
}

impl SourceFile {
    /// The line and the column of a byte, both from 1. Columns count characters.
    pub fn line_column(&self, byte: usize) -> (usize, usize) {
        let before = &self.text[..self.text.floor_char_boundary(byte)];
        let line =
            before.rsplit(['\n', '\r']).next().unwrap_or_default().trim_start_matches('\u{feff}');
        (self.line_ends().take_while(|&at| at < byte).count() + 1, line.chars().count() + 1)
    }

    /// The last byte of each LF, CRLF and CR.
    pub fn line_ends(&self) -> impl Iterator<Item = usize> {
        let ends = self.text.match_indices(['\n', '\r']).map(|(at, _)| at);
        ends.filter(|&at| !self.text[at..].starts_with("\r\n"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// Stable, such as `unit-mismatch`.
    pub code: &'static str,
    pub message: String,
    pub location: Location,
    pub help: Option<String>,
    /// Edits of its file, each of which removes its cause. The safest comes first.
    pub fixes: Vec<Fix>,
}

impl Diagnostic {
    pub fn error(code: Code, location: Location, message: impl Into<String>) -> Diagnostic {
        let (severity, message) = (Severity::Error, message.into());
        Diagnostic { severity, code: code.name(), message, location, help: None, fixes: Vec::new() }
    }

    /// It is an error on the way to a robot, and a warning elsewhere.
    pub fn of_omission(omission: &Omission, severity: Severity) -> Diagnostic {
        let Omission { kind, location, message, help, fixes, .. } = omission.clone();
        let code = match kind {
            Unstated::Stale => Code::MissingStale,
            Unstated::Fallback => Code::MissingFallback,
            Unstated::UnknownFallback => Code::UnknownFallback,
            Unstated::Role => Code::GatesNothing,
        };
        Diagnostic { severity, code: code.name(), message, location, help: Some(help), fixes }
    }

    /// Places a problem of the item that starts at `offset` in `text`.
    pub(crate) fn place(problem: Problem, file: u32, text: &str, offset: usize) -> Diagnostic {
        let top = text.len() - text.trim_start_matches('\u{feff}').len();
        Diagnostic {
            severity: if problem.code.is_warning() { Severity::Warning } else { Severity::Error },
            code: problem.code.name(),
            message: problem.message,
            location: Location { file, bytes: problem.span.bytes(offset) },
            help: problem.help,
            fixes: Vec::from_iter(problem.edit.map(|edit| match edit {
                Edit::Replace(span, text) => Fix { bytes: span.bytes(offset), text },
                Edit::Prepend(line) => Fix { bytes: top..top, text: line + "\n" },
            })),
        }
    }

    /// The line and the column at which it starts, both from 1.
    pub fn line_column(&self, files: &[SourceFile]) -> (usize, usize) {
        files[self.location.file as usize].line_column(self.location.bytes.start)
    }

    /// The message with the source that it is about, ending in a line break.
    pub fn render(&self, files: &[SourceFile], colour: bool) -> String {
        /// A longer line is no help to look at.
        const MAX_SHOWN_BYTES: usize = 2000;
        let (file, bytes) = (&files[self.location.file as usize], &self.location.bytes);
        let (kind, hue) = match self.severity {
            Severity::Error => (ReportKind::Error, Color::Red),
            Severity::Warning => (ReportKind::Warning, Color::Yellow),
        };
        let (title, (line, column)) = (format!("[{}] {kind}", self.code), self.line_column(files));
        let from = file.text[..bytes.start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let to =
            file.text[bytes.end..].find(['\n', '\r']).map_or(file.text.len(), |at| bytes.end + at);
        if from == to || to - from > MAX_SHOWN_BYTES {
            let help = self.help.as_ref().map(|help| format!("  Help: {help}\n"));
            let (message, path, help) = (&self.message, &file.path, help.unwrap_or_default());
            return format!("{title}: {message}\n  at {path}:{line}:{column}\n{help}");
        }
        // Blank lines keep the numbering without ariadne going through the whole file.
        let source = Source::from("\n".repeat(line - 1) + &file.text[from..to]);
        let span = (file.path.as_str(), bytes.start - from + line - 1..bytes.end - from + line - 1);
        let mut report = Report::build(kind, span.clone())
            .with_code(self.code)
            .with_config(Config::new().with_color(colour).with_index_type(IndexType::Byte))
            .with_message(&self.message)
            .with_label(Label::new(span).with_color(hue).with_message("here"));
        report.with_helps(&self.help);

        let mut out = Vec::new();
        match report.finish().write((file.path.as_str(), source), &mut out) {
            Ok(()) => String::from_utf8_lossy(&out).into_owned(),
            Err(_) => format!("{title}: {}\n", self.message),
        }
    }
}

//! What can be wrong with a trace.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Where in a trace something is, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Line(u64),
    /// Among a recording's messages on declared topics, in time order.
    Message(u64),
    /// Of a table, and counted from 0 as data frames do.
    Row(u64),
}

/// Why input cannot be read any further.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub cause: String,
    pub hint: Option<String>,
    /// The input stops early, as after a crash, and what came before is sound. If not, it is unusable.
    pub is_cut_short: bool,
}

/// A [`Problem`] and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceError {
    pub file: PathBuf,
    pub line: Option<u64>,
    pub cause: String,
    pub hint: Option<String>,
    /// See [`Problem::is_cut_short`].
    pub is_cut_short: bool,
}

impl Problem {
    pub fn new(cause: impl Into<String>) -> Problem {
        Problem { cause: cause.into(), hint: None, is_cut_short: false }
    }

    pub(crate) fn cut_short(detail: impl fmt::Display) -> Problem {
        Problem {
            cause: format!("the recording is cut short: {detail}"),
            hint: Some("the results cover only what comes before the cut".into()),
            is_cut_short: true,
        }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Problem {
        Problem { hint: Some(hint.into()), ..self }
    }

    /// The cause, with the hint in brackets.
    pub fn in_one_line(self) -> String {
        self.cause + &self.hint.map(|hint| format!(" ({hint})")).unwrap_or_default()
    }

    pub fn in_file(self, file: &Path) -> TraceError {
        let Problem { cause, hint, is_cut_short } = self;
        TraceError { file: file.to_owned(), line: None, cause, hint, is_cut_short }
    }

    pub(crate) fn on_line(self, file: &Path, line: u64) -> TraceError {
        TraceError { line: Some(line), ..self.in_file(file) }
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Problem {
        // A stream that rewrites another passes its problems on.
        if let Some(problem) = error.get_ref().and_then(|inner| inner.downcast_ref::<Problem>()) {
            return problem.clone();
        }
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Problem::cut_short("the data stops midway"),
            _ => Problem::new(format!("cannot be read: {error}")),
        }
    }
}

/// A user's text in backquotes, shortened and with control characters made visible.
pub(crate) fn quoted(text: impl AsRef<[u8]>) -> String {
    const MAX_CHARACTERS: usize = 120;
    // The text may be huge, and a character has at most four bytes.
    let text = text.as_ref();
    let text = String::from_utf8_lossy(&text[..text.len().min(4 * (MAX_CHARACTERS + 1))]);
    let (start, dots) = shorten(&text, MAX_CHARACTERS, "...");
    let mut shown = String::from("`");
    for c in start.chars() {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown + dots + "`"
}

/// At most the first `max` characters of a text, and then `mark` if there were more, or else "".
pub fn shorten<'t, 'm>(text: &'t str, max: usize, mark: &'m str) -> (&'t str, &'m str) {
    text.char_indices().nth(max).map_or((text, ""), |(end, _)| (&text[..end], mark))
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Line(line) => write!(f, "line {line}"),
            Place::Message(number) => write!(f, "message {number}"),
            Place::Row(index) => write!(f, "row {index}"),
        }
    }
}

/// Leaves out the hint.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

/// Leaves out the hint.
impl fmt::Display for TraceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.file.display())?;
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Problem {}
impl std::error::Error for TraceError {}

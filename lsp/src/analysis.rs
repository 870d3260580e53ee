//! One root file, compiled.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use tower_lsp_server::ls_types::{self as lsp, DiagnosticSeverity, Uri};
use wai_program::{Location, Program};
use wai_sema::{Diagnostic, Occurrence, Session, Severity, Sources};

use crate::jobs::{Finding, JobKind};
use crate::library::Library;
use crate::text::Text;

pub struct File {
    pub path: String,
    pub text: Text,
}

pub struct Analysis {
    pub session: Session,
    /// The root comes first.
    pub files: Vec<File>,
    pub diagnostics: Vec<Diagnostic>,
    /// Of the latest compilation that had no error.
    pub last_program: Option<Arc<Program>>,
    pub findings: Vec<(JobKind, Finding)>,
    pub library: Arc<Library>,
    /// Each path that the compiler asked for, and its text if it had one.
    reads: BTreeMap<String, Option<String>>,
}

impl Analysis {
    pub fn new(library: Arc<Library>) -> Analysis {
        let (session, files, diagnostics, last_program, findings, reads) = Default::default();
        Analysis { session, files, diagnostics, last_program, findings, library, reads }
    }

    pub fn compile(&mut self, root: &str, sources: &dyn Sources) {
        let reads = RefCell::new(BTreeMap::new());
        let noting = |path: &str| {
            let text = sources.read(path);
            reads.borrow_mut().insert(path.to_owned(), text.as_ref().ok().cloned());
            text
        };
        let compiled = self.session.compile(root, &noting, &[]);
        self.reads = reads.into_inner();
        let files = compiled.files.into_iter();
        self.files = files.map(|it| File { path: it.path, text: Text::new(it.text) }).collect();
        self.diagnostics = compiled.diagnostics;
        let omissions = compiled.program.iter().flat_map(|program| &program.omissions);
        self.diagnostics.extend(omissions.map(|it| Diagnostic::of_omission(it, Severity::Warning)));
        self.last_program = compiled.program.map(Arc::new).or(self.last_program.take());
        self.findings.clear();
    }

    /// Whether a file at or under `place` is no longer what the latest compilation found.
    pub fn is_outdated(&self, place: &str, sources: &dyn Sources) -> bool {
        let mut within = self.reads.iter().filter(|(path, _)| Path::new(path).starts_with(place));
        within.any(|(path, text)| sources.read(path).ok() != *text)
    }

    pub fn text_read_at(&self, path: &str) -> io::Result<String> {
        self.reads.get(path).cloned().flatten().ok_or(io::ErrorKind::NotFound.into())
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|it| it.severity == Severity::Error)
    }

    pub fn program(&self) -> Option<&Arc<Program>> {
        self.last_program.as_ref().filter(|_| self.errors().next().is_none())
    }

    pub fn text(&self) -> &Text {
        &self.files[0].text
    }

    pub fn file(&self, location: &Location) -> &File {
        &self.files[location.file as usize]
    }

    pub fn source(&self, location: &Location) -> &str {
        &self.file(location).text.string[location.bytes.clone()]
    }

    pub fn name_at(&self, byte: usize) -> Option<Occurrence> {
        let names = self.session.names(0, byte..byte).into_iter();
        names.rev().find(|it| it.bytes.start <= byte && byte <= it.bytes.end)
    }

    /// The name of the item that starts at `location`, or else all of `location`.
    pub fn narrow(&self, location: &Location) -> Location {
        let Location { file, bytes } = location;
        let item = self.session.item_at(*file, bytes.start).filter(|item| item.0 == bytes.start);
        let bytes = item.map_or(bytes.clone(), |(offset, item)| item.name.span.bytes(*offset));
        Location { file: *file, bytes }
    }

    /// A message definition is compiled from a translation, so only its file is known.
    pub fn range(&self, location: &Location) -> lsp::Range {
        let file = self.file(location);
        if file.is_message() { lsp::Range::default() } else { file.text.range(&location.bytes) }
    }

    pub fn uri(&self, file: u32) -> Option<Uri> {
        let File { path, text } = &self.files[file as usize];
        let file = self.library.file(path, &text.string)?;
        // A buffer that was never saved goes by its URI.
        if file.is_absolute() { Uri::from_file_path(file) } else { path.parse().ok() }
    }

    pub fn locate(&self, location: &Location) -> Option<lsp::Location> {
        Some(lsp::Location::new(self.uri(location.file)?, self.range(location)))
    }

    /// What the compiler and the jobs have to say, each with its file.
    pub fn reports(&self) -> impl Iterator<Item = (u32, lsp::Diagnostic)> {
        let compiled = self.diagnostics.iter().map(|it| (it.location.file, self.diagnostic(it)));
        compiled.chain(self.findings.iter().map(|(_, it)| (it.location.file, self.finding(it))))
    }

    pub fn diagnostic(&self, diagnostic: &Diagnostic) -> lsp::Diagnostic {
        let severity = match diagnostic.severity {
            Severity::Error => DiagnosticSeverity::ERROR,
            Severity::Warning => DiagnosticSeverity::WARNING,
        };
        let help = diagnostic.help.as_ref().map(|help| format!("\nhelp: {help}"));
        let message = diagnostic.message.clone() + &help.unwrap_or_default();
        report(self.range(&diagnostic.location), severity, diagnostic.code, message)
    }

    pub fn finding(&self, finding: &Finding) -> lsp::Diagnostic {
        let related = finding.related.iter().filter_map(|(location, message)| {
            let (location, message) = (self.locate(&self.narrow(location))?, message.clone());
            Some(lsp::DiagnosticRelatedInformation { location, message })
        });
        let range = self.range(&self.narrow(&finding.location));
        lsp::Diagnostic {
            related_information: Some(related.collect()),
            ..report(range, finding.severity, finding.code, finding.message.clone())
        }
    }
}

impl File {
    pub fn is_message(&self) -> bool {
        self.path.ends_with(".msg")
    }
}

fn report(
    range: lsp::Range,
    severity: DiagnosticSeverity,
    code: &str,
    message: String,
) -> lsp::Diagnostic {
    let code = Some(lsp::NumberOrString::String(code.into()));
    lsp::Diagnostic::new(range, Some(severity), code, Some("wai".into()), message, None, None)
}

//! The open documents, and the diagnostics that the editor has been given.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tower_lsp_server::ls_types::{
    Diagnostic, PublishDiagnosticsParams, TextDocumentContentChangeEvent, TextDocumentItem, Uri,
};
use wai_sema::Sources;

use crate::analysis::Analysis;
use crate::jobs::Running;
use crate::library::Library;
use crate::text::Text;

struct Buffer {
    uri: Uri,
    version: i32,
    text: Text,
}

/// The open documents by path, which hide the files on disk.
#[derive(Default)]
pub struct Buffers(BTreeMap<String, Buffer>);

impl Sources for Buffers {
    fn read(&self, path: &str) -> io::Result<String> {
        match self.0.get(path) {
            Some(buffer) => Ok(buffer.text.string.clone()),
            // An editor does not count a byte order mark as a column.
            None => Ok(wai::read_source(path)?.trim_start_matches('\u{feff}').into()),
        }
    }
}

pub struct Root {
    pub analysis: Analysis,
    /// Dropping one cancels it.
    pub jobs: Vec<Running>,
    pub is_proof_due: bool,
    is_stale: bool,
}

#[derive(Default)]
pub struct Workspace {
    pub buffers: Buffers,
    pub folders: Vec<PathBuf>,
    pub library: Arc<Library>,
    /// One for each buffer.
    pub roots: BTreeMap<String, Root>,
    published: BTreeMap<String, PublishDiagnosticsParams>,
}

/// The path by which the compiler knows a document.
pub fn path_of(uri: &Uri) -> String {
    match uri.to_file_path().filter(|_| uri.scheme().as_str() == "file") {
        Some(path) => path.to_string_lossy().into_owned(),
        None => uri.as_str().into(),
    }
}

impl Workspace {
    pub fn open(&mut self, TextDocumentItem { uri, version, text, .. }: TextDocumentItem) {
        let path = path_of(&uri);
        self.buffers.0.insert(path.clone(), Buffer { uri, version, text: Text::new(text) });
        let analysis = Analysis::new(self.library.clone());
        let root = Root { analysis, jobs: Vec::new(), is_proof_due: false, is_stale: true };
        self.roots.insert(path.clone(), root);
        self.touch(&path);
    }

    pub fn change(&mut self, uri: &Uri, version: i32, edits: Vec<TextDocumentContentChangeEvent>) {
        let path = path_of(uri);
        let Some(buffer) = self.buffers.0.get_mut(&path) else { return };
        buffer.version = version;
        for edit in edits {
            match edit.range {
                Some(range) => buffer.text.replace(range, &edit.text),
                None => buffer.text = Text::new(edit.text),
            }
        }
        self.touch(&path);
    }

    pub fn close(&mut self, uri: &Uri) {
        let path = path_of(uri);
        self.buffers.0.remove(&path);
        self.roots.remove(&path);
        self.touch(&path);
    }

    /// Marks the roots for which something has changed at or under `place`.
    pub fn touch(&mut self, place: &str) {
        for root in self.roots.values_mut() {
            root.is_stale = root.is_stale || root.analysis.is_outdated(place, &self.buffers);
            if root.is_stale {
                root.jobs.clear();
            }
        }
    }

    /// The document at `path`, brought up to date.
    pub fn root(&mut self, path: &str) -> Option<&mut Root> {
        let root = self.roots.get_mut(path)?;
        root.refresh(path, &self.buffers);
        Some(root)
    }

    pub fn refresh(&mut self) {
        self.roots.iter_mut().for_each(|(path, root)| root.refresh(path, &self.buffers));
    }

    /// The open documents, and the rule files of the workspace's folders.
    pub fn paths(&self) -> BTreeSet<String> {
        let files = self.folders.iter().flat_map(|folder| crate::rule_files(folder)).flatten();
        let files = files.map(|file| file.to_string_lossy().into_owned());
        files.chain(self.roots.keys().cloned()).collect()
    }

    /// Those, and the files from which a `use` can name this module, though no folder is open.
    pub fn possible_users(&self, module: &str) -> BTreeSet<String> {
        let above = Path::new(module).ancestors().skip(1).filter(|folder| folder.is_absolute());
        let near = above.flat_map(|folder| folder.read_dir()).flatten().flatten();
        let near = near.map(|entry| entry.path()).filter(|path| crate::is_rule_file(path));
        near.map(|file| file.to_string_lossy().into_owned()).chain(self.paths()).collect()
    }

    /// The diagnostics of each file for which they, or its version, are not what was last sent.
    pub fn news(&mut self) -> Vec<PublishDiagnosticsParams> {
        self.refresh();
        let empty =
            |uri: &Uri, version| PublishDiagnosticsParams::new(uri.clone(), vec![], version);
        let buffers = self.buffers.0.iter();
        let mut all: BTreeMap<_, _> =
            buffers.map(|(path, it)| (path.clone(), empty(&it.uri, Some(it.version)))).collect();
        // A module is compiled for each root that uses it, and for each of its instances.
        let mut seen = HashSet::new();
        for Root { analysis, .. } in self.roots.values() {
            for (file, report) in analysis.reports() {
                let path = &analysis.files[file as usize].path;
                let Diagnostic { range, message, .. } = &report;
                if let Some(uri) = analysis.uri(file)
                    && seen.insert((path, *range, message.clone()))
                {
                    let entry = all.entry(path.clone()).or_insert_with(|| empty(&uri, None));
                    entry.diagnostics.push(report);
                }
            }
        }
        let gone = self.published.iter().filter(|(path, _)| !all.contains_key(*path));
        let changed = all.iter().filter(|(path, now)| self.published.get(*path) != Some(now));
        let cleared = gone.map(|(_, before)| empty(&before.uri, None));
        let news = cleared.chain(changed.map(|(_, now)| now.clone())).collect();
        self.published = all;
        news
    }
}

impl Root {
    fn refresh(&mut self, path: &str, buffers: &Buffers) {
        if std::mem::take(&mut self.is_stale) {
            self.analysis.compile(path, buffers);
            self.is_proof_due = true;
        }
    }
}

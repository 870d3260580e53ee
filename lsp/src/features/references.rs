//! References and renaming, across the files of the workspace.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use tower_lsp_server::ls_types::{
    self as lsp, DocumentHighlight, PrepareRenameResponse, TextDocumentPositionParams,
    WorkspaceEdit,
};
use wai_program::Location;
use wai_sema::{NameKind, Occurrence, Sources};
use wai_syntax::PieceKind;

use crate::analysis::Analysis;
use crate::library::Library;
use crate::workspace::{Workspace, path_of};

/// A definition, in terms that hold across compilations.
struct Target {
    path: String,
    bytes: Range<usize>,
    kind: NameKind,
    /// As it is spelled where the cursor is.
    spelling: String,
    /// The file that gives it this spelling with `as`, if it is not its own.
    alias_in: Option<String>,
}

impl Target {
    fn new(analysis: &Analysis, name: &Occurrence) -> Target {
        let spelling = analysis.text().string[name.bytes.clone()].to_owned();
        let is_alias = spelling != analysis.source(&name.definition);
        Target {
            path: analysis.file(&name.definition).path.clone(),
            bytes: name.definition.bytes.clone(),
            kind: name.kind,
            alias_in: is_alias.then(|| analysis.files[0].path.clone()),
            spelling,
        }
    }

    fn at(workspace: &mut Workspace, at: &TextDocumentPositionParams) -> Option<Target> {
        let analysis = &workspace.root(&path_of(&at.text_document.uri))?.analysis;
        Some(Target::new(analysis, &analysis.name_at(analysis.text().byte(at.position))?))
    }

    fn is(&self, analysis: &Analysis, location: &Location) -> bool {
        location.bytes == self.bytes && analysis.file(location).path == self.path
    }

    fn mentions(&self, analysis: &Analysis) -> Vec<Location> {
        let names = all_names(analysis).filter(|(_, name)| self.is(analysis, &name.definition));
        names.map(|(file, name)| Location { file, bytes: name.bytes }).collect()
    }

    /// The compilations of the workspace's files that reach the definition.
    fn users(&self, workspace: &Workspace) -> Vec<Analysis> {
        let all = workspace
            .possible_users(&self.path)
            .into_iter()
            .map(|it| compile(workspace, &it, &workspace.buffers));
        all.filter(|analysis| analysis.files.iter().any(|file| file.path == self.path)).collect()
    }

    fn refusal(&self, library: &Library) -> Option<String> {
        let cause = match self.kind {
            NameKind::Module => {
                "a module is named after its file, and traces and `--set` use an instance's name"
            }
            NameKind::Key => "a key is named after the fields that bind it",
            NameKind::Test => "nothing refers to a test",
            _ if self.alias_in.is_some() => return None,
            _ if library.holds(&self.path) => "it belongs to the standard library",
            _ if self.path.ends_with(".msg") => "it belongs to a message definition",
            _ => return None,
        };
        Some(format!("cannot rename `{}`: {cause}", self.spelling))
    }
}

fn compile(workspace: &Workspace, root: &str, sources: &dyn Sources) -> Analysis {
    let mut analysis = Analysis::new(workspace.library.clone());
    analysis.compile(root, sources);
    analysis
}

/// Each name of the user's own files, with its file.
fn all_names(analysis: &Analysis) -> impl Iterator<Item = (u32, Occurrence)> {
    let files = (0..).zip(&analysis.files);
    let own = files.filter(|(_, file)| !analysis.library.holds(&file.path) && !file.is_message());
    own.flat_map(|(at, _)| {
        analysis.session.names(at, 0..usize::MAX).into_iter().map(move |it| (at, it))
    })
}

pub fn highlights(analysis: &Analysis, byte: usize) -> Option<Vec<DocumentHighlight>> {
    let definition = analysis.name_at(byte)?.definition;
    let names = analysis.session.names(0, 0..usize::MAX).into_iter();
    let same = names.filter(|name| name.definition == definition);
    Some(
        same.map(|it| DocumentHighlight { range: analysis.text().range(&it.bytes), kind: None })
            .collect(),
    )
}

pub fn find(
    workspace: &mut Workspace,
    at: &TextDocumentPositionParams,
    with_declaration: bool,
) -> Option<Vec<lsp::Location>> {
    let (target, mut found) = (Target::at(workspace, at)?, BTreeMap::new());
    for analysis in target.users(workspace) {
        for mention in target.mentions(&analysis) {
            if with_declaration || !target.is(&analysis, &mention) {
                let key = (analysis.file(&mention).path.clone(), mention.bytes.start);
                found.insert(key, analysis.locate(&mention));
            }
        }
    }
    Some(found.into_values().flatten().collect())
}

pub fn prepare_rename(
    analysis: &Analysis,
    byte: usize,
) -> Option<Result<PrepareRenameResponse, String>> {
    let name = analysis.name_at(byte)?;
    let range = PrepareRenameResponse::Range(analysis.text().range(&name.bytes));
    Some(Target::new(analysis, &name).refusal(&analysis.library).map_or(Ok(range), Err))
}

/// The renamed files are compiled first: a rename that changes what any name means is refused.
pub fn rename(
    workspace: &mut Workspace,
    at: &TextDocumentPositionParams,
    new: &str,
) -> Result<WorkspaceEdit, String> {
    let target = Target::at(workspace, at).ok_or("there is no name here")?;
    target.refusal(&workspace.library).map_or(Ok(()), Err)?;
    if !matches!(&wai_syntax::pieces(new)[..], [it] if it.text == new && matches!(it.kind, PieceKind::Name | PieceKind::Keyword))
    {
        return Err(format!("`{new}` is not a name"));
    }
    let users = target.users(workspace);
    let mut places = BTreeMap::<&str, BTreeMap<usize, (&Analysis, Location)>>::new();
    for analysis in &users {
        for mention in target.mentions(analysis) {
            let path = &analysis.file(&mention).path;
            let is_in_reach = target.alias_in.as_ref().is_none_or(|file| file == path);
            if is_in_reach && analysis.source(&mention) == target.spelling {
                places.entry(path).or_default().insert(mention.bytes.start, (analysis, mention));
            }
        }
    }
    let renamed = |path: &str| {
        let text = workspace.buffers.read(path)?;
        let (mut out, mut done) = (String::new(), 0);
        for (_, Location { bytes, .. }) in places.get(path).into_iter().flat_map(BTreeMap::values) {
            out.extend([text.get(done..bytes.start).unwrap_or_default(), new]);
            done = bytes.end;
        }
        Ok(out + text.get(done..).unwrap_or_default())
    };
    for before in &users {
        let after = compile(workspace, &before.files[0].path, &renamed);
        if let Some(cause) = difference(&target, before, &after) {
            return Err(format!("cannot rename `{}` to `{new}`: {cause}", target.spelling));
        }
    }
    let mut changes = HashMap::<_, Vec<_>>::new();
    for (analysis, mention) in places.values().flat_map(BTreeMap::values) {
        let lsp::Location { uri, range } = analysis.locate(mention).ok_or("a file has no URI")?;
        changes.entry(uri).or_default().push(lsp::TextEdit::new(range, new.into()));
    }
    Ok(WorkspaceEdit::new(changes))
}

fn difference(target: &Target, before: &Analysis, after: &Analysis) -> Option<String> {
    if after.errors().count() > before.errors().count() {
        let is_new = |it: &&wai::Diagnostic| before.errors().all(|old| old.message != it.message);
        return after.errors().find(is_new).or(after.errors().next()).map(|it| it.message.clone());
    }
    // For each name, which of the definitions so far it means.
    let bindings = |analysis| {
        let mut seen = HashMap::new();
        let number = |(_, name): (u32, Occurrence)| {
            let next = seen.len();
            *seen.entry((name.definition.file, name.definition.bytes)).or_insert(next)
        };
        all_names(analysis).map(number).collect::<Vec<_>>()
    };
    let is_key = |(file, name): (u32, Occurrence)| {
        name.kind == NameKind::Key
            && before.source(&Location { file, bytes: name.bytes }) == target.spelling
    };
    if target.kind == NameKind::Field && all_names(before).any(is_key) {
        return Some("`for each` finds fields by this name".into());
    }
    (bindings(before) != bindings(after)).then(|| "a name would come to mean something else".into())
}

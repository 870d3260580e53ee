//! Symbols and folding.

use std::ops::Range;

use tower_lsp_server::ls_types::{
    DocumentSymbol, FoldingRange, FoldingRangeKind, Location, OneOf, SymbolKind, Uri,
    WorkspaceSymbol,
};
use wai_sema::{NameKind, Sources};
use wai_syntax::PieceKind;
use wai_syntax::ast::{Item, ItemKind, Name, TypeKind};

use super::completion::fits;
use crate::analysis::Analysis;
use crate::text::Text;
use crate::workspace::Workspace;

fn symbol_kind(item: &Item) -> SymbolKind {
    match NameKind::of(item) {
        NameKind::Const => SymbolKind::CONSTANT,
        NameKind::Function => SymbolKind::FUNCTION,
        NameKind::Type => SymbolKind::STRUCT,
        NameKind::Enum => SymbolKind::ENUM,
        NameKind::Event | NameKind::Action => SymbolKind::EVENT,
        NameKind::Check => SymbolKind::BOOLEAN,
        NameKind::Test => SymbolKind::METHOD,
        _ => SymbolKind::VARIABLE,
    }
}

fn is_named(item: &Item) -> bool {
    !item.name.text.trim().is_empty()
}

pub fn symbols(analysis: &Analysis) -> Vec<DocumentSymbol> {
    let text = analysis.text();
    let items = analysis.session.items(0).iter().filter(|(_, item)| is_named(item));
    let symbols = items.map(|(offset, item)| {
        #[expect(deprecated, reason = "the field has to be given")]
        let symbol = |name: &Name, kind| DocumentSymbol {
            name: name.text.to_string(),
            range: text.range(&name.span.bytes(*offset)),
            selection_range: text.range(&name.span.bytes(*offset)),
            kind,
            detail: None,
            tags: None,
            deprecated: None,
            children: None,
        };
        let children = match &item.kind {
            ItemKind::Enum(all) => {
                Some(all.iter().map(|it| symbol(it, SymbolKind::ENUM_MEMBER)).collect())
            }
            ItemKind::Type(ty) | ItemKind::Event { ty: Some(ty), .. } => match &ty.kind {
                TypeKind::Record(all) => {
                    Some(all.iter().map(|it| symbol(&it.name, SymbolKind::FIELD)).collect())
                }
                _ => None,
            },
            _ => None,
        };
        DocumentSymbol {
            detail: Some(item.text[..item.name.span.start as usize].trim().into()),
            range: text.range(&(*offset..offset + item.text.len())),
            children,
            ..symbol(&item.name, symbol_kind(item))
        }
    });
    symbols.collect()
}

/// The items of the workspace's files whose names fit `query`.
pub fn search(workspace: &Workspace, query: &str) -> Vec<WorkspaceSymbol> {
    let mut found = Vec::new();
    for path in workspace.paths() {
        let (Ok(text), Some(uri)) = (workspace.buffers.read(&path), Uri::from_file_path(&path))
        else {
            continue;
        };
        let text = Text::new(text);
        let items = wai_syntax::parse(&text.string).items.into_iter();
        for (offset, item) in items.filter(|it| is_named(&it.1) && fits(query, &it.1.name.text)) {
            let range = text.range(&item.name.span.bytes(offset));
            found.push(WorkspaceSymbol {
                name: item.name.text.to_string(),
                kind: symbol_kind(&item),
                location: OneOf::Left(Location::new(uri.clone(), range)),
                tags: None,
                container_name: None,
                data: None,
            });
        }
    }
    found
}

/// Items, brackets within them, and runs of comments.
pub fn folds(analysis: &Analysis) -> Vec<FoldingRange> {
    let (text, mut all) = (analysis.text(), Vec::new());
    let mut fold = |bytes: Range<usize>, kind| {
        let [start_line, end_line] = [bytes.start, bytes.end].map(|at| text.position(at).line);
        if start_line < end_line {
            all.push(FoldingRange { start_line, end_line, kind, ..Default::default() });
        }
    };
    for (offset, item) in analysis.session.items(0) {
        fold(*offset..offset + item.text.len(), None);
    }
    let (pieces, mut open) = (wai_syntax::pieces(&text.string), Vec::new());
    for piece in &pieces {
        if piece.is_opener() {
            open.push(piece.start);
        } else if let Some(start) = open.pop_if(|_| piece.is_closer()) {
            fold(start..piece.start, None);
        }
    }
    for run in
        pieces.chunk_by(|a, b| a.kind == b.kind).filter(|run| run[0].kind == PieceKind::Comment)
    {
        fold(run[0].start..run[run.len() - 1].start, Some(FoldingRangeKind::Comment));
    }
    // An editor shows one fold a line.
    all.sort_by_key(|fold| fold.start_line);
    all.dedup_by_key(|fold| fold.start_line);
    all
}

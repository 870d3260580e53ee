//! One module for each kind of request.

pub mod actions;
pub mod colours;
pub mod completion;
pub mod cursor;
mod english;
pub mod hints;
pub mod hover;
pub mod outline;
pub mod references;
pub mod signature;
mod vocabulary;

use tower_lsp_server::ls_types::{Documentation, MarkupContent, MarkupKind};

fn markdown(value: String) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value }
}

fn documentation(doc: &str) -> Option<Documentation> {
    (!doc.is_empty()).then(|| Documentation::MarkupContent(markdown(doc.into())))
}

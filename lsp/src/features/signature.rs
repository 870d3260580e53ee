//! The parameters of the function whose arguments are being written.

use tower_lsp_server::ls_types::{
    ParameterInformation, ParameterLabel, SignatureHelp, SignatureInformation,
};
use wai_sema::NameKind;
use wai_syntax::ast::Namespace;

use super::cursor::Cursor;
use super::{documentation, vocabulary};
use crate::analysis::Analysis;

pub fn help(analysis: &Analysis, byte: usize) -> Option<SignatureHelp> {
    /// How many open brackets are looked through for a call.
    const MAX_SEARCHED: usize = 16;
    let cursor = Cursor::new(analysis, byte)?;
    let calls = cursor.open().into_iter().rev().filter(|it| cursor.pieces[it.0].text == "(");
    let ((label, doc), commas) = (calls.take(MAX_SEARCHED))
        .find_map(|(at, commas)| Some((function(&cursor, &cursor.path_before(at))?, commas)))?;
    let signature = SignatureInformation {
        parameters: Some(parameters(&label)),
        documentation: documentation(&doc),
        active_parameter: None,
        label,
    };
    Some(SignatureHelp {
        signatures: vec![signature],
        active_signature: Some(0),
        active_parameter: Some(commas),
    })
}

fn function(cursor: &Cursor, path: &str) -> Option<(String, String)> {
    let (name, candidates) = match path.rsplit_once('.') {
        Some((module, name)) => (name, cursor.members_of(module, &[Namespace::Value])),
        None => (path, cursor.analysis.session.in_scope(0, Namespace::Value, &mut |it| it == path)),
    };
    match candidates.into_iter().find(|it| it.name == name && it.kind == NameKind::Function) {
        Some(declared) => Some((declared.detail, declared.doc)),
        None => vocabulary::function(path).map(|(signature, doc)| (signature.into(), doc.into())),
    }
}

fn parameters(signature: &str) -> Vec<ParameterInformation> {
    let column = |byte: usize| signature[..byte].encode_utf16().count() as u32;
    let (mut all, mut depth, mut start) = (Vec::new(), 0, None);
    for piece in wai_syntax::pieces(signature) {
        match piece.text {
            "," | ")" if depth == 1 => all.extend(start.take().map(|start| {
                let label = ParameterLabel::LabelOffsets([column(start), column(piece.start)]);
                ParameterInformation { label, documentation: None }
            })),
            _ if depth == 1 => start = start.or(Some(piece.start)),
            _ => {}
        }
        depth += i32::from(piece.is_opener()) - i32::from(piece.is_closer());
    }
    all
}

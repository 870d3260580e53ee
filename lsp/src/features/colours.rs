//! Semantic tokens: which words are keywords where they stand, and what each name is.

use std::ops::Range;

use tower_lsp_server::ls_types::{
    Position, SemanticToken, SemanticTokenModifier, SemanticTokenType as Type, SemanticTokens,
    SemanticTokensLegend,
};
use wai_sema::NameKind;
use wai_syntax::PieceKind;

use super::vocabulary;
use crate::analysis::Analysis;

const TYPES: [Type; 12] = [
    Type::KEYWORD,
    Type::NUMBER,
    Type::NAMESPACE,
    Type::VARIABLE,
    Type::FUNCTION,
    Type::STRUCT,
    Type::ENUM,
    Type::ENUM_MEMBER,
    Type::EVENT,
    Type::PROPERTY,
    Type::PARAMETER,
    Type::METHOD,
];
const DECLARATION: u32 = 1;
const READONLY: u32 = 2;

pub fn legend() -> SemanticTokensLegend {
    let token_modifiers = vec![SemanticTokenModifier::DECLARATION, SemanticTokenModifier::READONLY];
    SemanticTokensLegend { token_types: TYPES.into(), token_modifiers }
}

fn colour(kind: NameKind) -> Option<(Type, u32)> {
    Some(match kind {
        NameKind::Module => (Type::NAMESPACE, 0),
        NameKind::Const => (Type::VARIABLE, READONLY),
        NameKind::Let | NameKind::Var => (Type::VARIABLE, 0),
        NameKind::Function => (Type::FUNCTION, 0),
        NameKind::Type => (Type::STRUCT, 0),
        NameKind::Enum => (Type::ENUM, 0),
        NameKind::Variant => (Type::ENUM_MEMBER, 0),
        NameKind::Event | NameKind::Action => (Type::EVENT, 0),
        NameKind::Field => (Type::PROPERTY, 0),
        NameKind::Local | NameKind::Key => (Type::PARAMETER, 0),
        NameKind::Check => (Type::METHOD, 0),
        NameKind::Test => return None,
    })
}

pub fn tokens(analysis: &Analysis, bytes: Range<usize>) -> SemanticTokens {
    let (text, items) = (analysis.text(), analysis.session.items_in(0, bytes.clone()));
    let (Some((start, _)), Some((last, item))) = (items.first(), items.last()) else {
        return SemanticTokens::default();
    };
    let mut names = analysis.session.names(0, bytes).into_iter().peekable();
    let (mut data, mut before) = (Vec::new(), Position::default());
    let pieces = wai_syntax::pieces(&text.string[*start..last + item.text.len()]);
    for (index, piece) in pieces.iter().enumerate() {
        let bytes = start + piece.start..start + piece.end();
        while names.next_if(|name| name.bytes.start < bytes.start).is_some() {}
        let found = match (names.next_if(|name| name.bytes == bytes), piece.kind) {
            (Some(name), _) => {
                let is_declared = name.definition.file == 0 && name.definition.bytes == bytes;
                let declared = if is_declared { DECLARATION } else { 0 };
                colour(name.kind).map(|(ty, modifiers)| (ty, modifiers | declared))
            }
            (None, PieceKind::Keyword) => Some((Type::KEYWORD, 0)),
            (None, PieceKind::Number | PieceKind::Unit) => Some((Type::NUMBER, 0)),
            (None, _) => vocabulary::choice(&pieces, index).map(|_| (Type::KEYWORD, 0)),
        };
        let Some((ty, token_modifiers_bitset)) = found else { continue };
        let at = text.position(bytes.start);
        data.push(SemanticToken {
            delta_line: at.line - before.line,
            delta_start: at.character - if at.line == before.line { before.character } else { 0 },
            length: piece.text.encode_utf16().count() as u32,
            token_type: TYPES.iter().position(|it| *it == ty).unwrap_or_default() as u32,
            token_modifiers_bitset,
        });
        before = at;
    }
    SemanticTokens { result_id: None, data }
}

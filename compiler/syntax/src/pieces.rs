//! A file as a flat list of tokens and comments, for tools that work on text which may not parse.

use std::ops::Range;

use crate::keywords::mark_item;
use crate::lexer::{Token, lex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PieceKind {
    /// A word that is a keyword where it stands.
    Keyword,
    Name,
    Number,
    /// After a number, or with its angle brackets after a type.
    Unit,
    Text,
    Sign,
    Comment,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece<'t> {
    pub kind: PieceKind,
    pub text: &'t str,
    pub start: usize,
    pub starts_item: bool,
    pub(crate) token: Token,
}

impl Piece<'_> {
    pub fn bytes(&self) -> Range<usize> {
        self.start..self.end()
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn is_opener(&self) -> bool {
        matches!(self.text, "(" | "[" | "{")
    }

    pub fn is_closer(&self) -> bool {
        matches!(self.text, ")" | "]" | "}")
    }

    pub fn is_word(&self) -> bool {
        matches!(self.kind, PieceKind::Keyword | PieceKind::Name)
    }
}

/// Everything in `text` but its white space, in order. Nothing for a file past the size limit.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    if text.len() > crate::MAX_FILE_BYTES {
        return Vec::new();
    }
    let mut lexemes = lex(text).0;
    let (mut pieces, mut done, mut next_item) = (Vec::with_capacity(lexemes.len()), 0, 0);
    for at in 0..lexemes.len() {
        let starts_item = at == next_item;
        if starts_item {
            next_item += mark_item(text, &mut lexemes[at..]).len;
        }
        let (token, bytes) = (lexemes[at].token, lexemes[at].span.bytes(0));
        push_comments(text, done..bytes.start, &mut pieces);
        done = bytes.end;
        let (start, text) = (bytes.start, &text[bytes]);
        pieces.push(Piece { kind: kind_of(token, text), text, start, starts_item, token });
    }
    push_comments(text, done..text.len(), &mut pieces);
    pieces
}

fn kind_of(token: Token, text: &str) -> PieceKind {
    match token {
        Token::Name => PieceKind::Name,
        Token::Number => PieceKind::Number,
        Token::Unit => PieceKind::Unit,
        _ if text.starts_with(['"', '\'']) => PieceKind::Text,
        _ if text.starts_with(|c: char| c.is_ascii_alphabetic()) => PieceKind::Keyword,
        _ => PieceKind::Sign,
    }
}

/// Between two tokens there is only white space and comments.
fn push_comments<'t>(text: &'t str, mut gap: Range<usize>, pieces: &mut Vec<Piece<'t>>) {
    while let Some(slash) = text[gap.clone()].bytes().position(|byte| byte == b'/') {
        let start = gap.start + slash;
        let line = text[start..gap.end].split(['\n', '\r']).next().unwrap_or_default();
        let (kind, token) = (PieceKind::Comment, Token::Comment);
        pieces.push(Piece { kind, text: line.trim_end(), start, starts_item: false, token });
        gap.start = start + line.len();
    }
}

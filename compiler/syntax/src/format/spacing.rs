//! Whether two tokens on one line have a space between them.

use crate::lexer::Token;
use crate::pieces::{Piece, PieceKind};

/// How the inside of a bracket, or of an item, is set.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Style {
    #[default]
    Plain,
    /// A temporal bound, or the list of a `use`.
    Close,
    /// The letters of a pattern.
    Letters,
    /// A query, whose keywords are names here, so that only the author's spaces tell `- x` from
    /// `-x` and `in (a)` from `f(a)`.
    Query,
}

#[derive(Default)]
pub(super) struct Spacing {
    style: Style,
    /// The style outside each open bracket.
    outer: Vec<Style>,
    after_operand: bool,
    after_prefix: bool,
    after_dot: bool,
    /// After the colon that opens a query.
    after_header: bool,
    is_query: bool,
}

impl Spacing {
    pub fn separates(&self, left: &Piece, right: &Piece) -> bool {
        let as_written = left.end() < right.start;
        match (self.style, left.text, right.text) {
            (_, _, "," | ";" | ")" | "]") | (_, "(" | "[", _) => false,
            (_, "," | ";", _) => true,
            (_, "." | ".." | "#", _) | (_, _, "." | ".." | "#") => false,
            (style, "{", _) | (style, _, "}") => style != Style::Close,
            // Set close, the power of `2 m ^ 2` would become part of its unit.
            (_, _, "^") => left.kind == PieceKind::Unit && as_written,
            (_, "^", _) => false,
            _ if right.kind == PieceKind::Unit => left.kind == PieceKind::Number,
            (Style::Query, ":", _) if self.after_header => true,
            (Style::Query, "-" | ":" | "=" | "@", _) | (Style::Query, _, "=" | "(" | "[") => {
                as_written
            }
            (Style::Query, "<", ">") => as_written,
            _ if left.token == Token::Invalid || right.token == Token::Invalid => as_written,
            (_, _, ":") | (Style::Letters, _, "*" | "+" | "?") => false,
            (style, ":", _) => style != Style::Close,
            _ if self.after_prefix => false,
            _ if matches!(right.token, Token::OpenBound | Token::OpenFilter) => false,
            (Style::Plain | Style::Close, _, "(" | "[") => !self.after_operand,
            _ => true,
        }
    }

    /// Takes in a token that is no comment.
    pub fn pass(&mut self, piece: &Piece) {
        if piece.starts_item {
            *self = Spacing::default();
        }
        self.after_header = piece.text == ":" && std::mem::take(&mut self.is_query);
        self.is_query |= piece.token == Token::Query;
        self.after_prefix = piece.text == "-" && !self.after_operand || piece.text == "~";
        self.after_operand = match piece.kind {
            PieceKind::Keyword => matches!(piece.token, Token::True | Token::False),
            // The `]` of a bound ends no operand.
            PieceKind::Sign => piece.is_closer() && self.style != Style::Close,
            _ => true,
        };
        if piece.is_opener() {
            self.outer.push(self.style);
        }
        self.style = match piece.token {
            _ if self.after_header => Style::Query,
            _ if piece.is_closer() => self.outer.pop().unwrap_or_default(),
            Token::Follows | Token::Never => Style::Letters,
            Token::OpenBound => Style::Close,
            Token::OpenBrace if self.after_dot => Style::Close,
            Token::OpenFilter => Style::Plain,
            _ if piece.is_opener() && self.style == Style::Close => Style::Plain,
            _ => self.style,
        };
        self.after_dot = piece.token == Token::Dot;
    }
}

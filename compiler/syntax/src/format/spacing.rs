//! Whether two tokens on one line have a space between them.

use crate::lexer::Token;
use crate::pieces::{Piece, PieceKind};

#[derive(Default)]
pub(super) struct Spacing {
    /// For each open bracket, whether its inside is set close: a bound, or the list of a `use`.
    open: Vec<bool>,
    after_operand: bool,
    after_negation: bool,
    is_query: bool,
    /// Within a pattern or a query, where a space can tell `a (b)` from `a(b)` and a sign may be
    /// a prefix, an infix or a suffix.
    is_embedded: bool,
}

impl Spacing {
    pub fn separates(&self, left: &Piece, right: &Piece) -> bool {
        let is_close = self.open.last() == Some(&true);
        let as_written = left.end() < right.start;
        let is_doubtful = |piece: &Piece| {
            matches!(piece.text, "*" | "+" | "-" | "?" | "~" | "#" | ":" | "=" | "!" | "@")
                || piece.token == Token::Invalid
        };
        match (left.text, right.text) {
            (_, "," | ";" | ")" | "]") | ("(" | "[", _) => false,
            ("," | ";", _) => true,
            (".", _) | (_, ".") | ("..", _) | (_, "..") => false,
            ("{", _) | (_, "}") => !is_close,
            _ if right.kind == PieceKind::Unit => left.kind == PieceKind::Number,
            _ if self.is_embedded && self.is_query && left.text == ":" && self.open.is_empty() => {
                true
            }
            _ if self.is_embedded && (is_doubtful(left) || is_doubtful(right)) => as_written,
            (_, "(" | "[") if self.is_embedded && left.kind != PieceKind::Sign => as_written,
            ("<", ">") => as_written,
            (_, ":") => false,
            (":", _) => !is_close,
            _ if self.after_negation || right.token == Token::OpenBound => false,
            (_, "(" | "[") => !self.after_operand || self.is_embedded && as_written,
            _ => true,
        }
    }

    /// Takes in a token that is no comment.
    pub fn pass(&mut self, earlier: &[Piece], piece: &Piece) {
        let before = earlier.iter().rfind(|it| it.kind != PieceKind::Comment);
        let before = before.map_or("", |it| it.text);
        if piece.starts_item {
            *self = Spacing::default();
        }
        self.is_query |= piece.token == Token::Query;
        self.is_embedded |= self.is_query && piece.text == ":"
            || matches!((before, piece.text), ("follows" | "never", "ere" | "fsm" | "cfg"));
        self.after_negation = piece.text == "-" && !self.after_operand;
        self.after_operand = match piece.kind {
            PieceKind::Keyword => matches!(piece.token, Token::True | Token::False),
            // The `]` of a bound ends no operand.
            PieceKind::Sign => piece.is_closer() && self.open.pop() != Some(true),
            _ => true,
        };
        if piece.is_opener() {
            self.open.push(piece.token == Token::OpenBound || before == ".");
        }
    }
}

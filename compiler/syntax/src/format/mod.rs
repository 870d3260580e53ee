//! The formatter. It sets the white space between tokens and keeps the author's line breaks, so it
//! needs to know nothing of an item's tree.

mod spacing;

use self::spacing::Spacing;
use crate::lexer::Token;
use crate::pieces::{Piece, PieceKind, pieces};
use crate::problem::{Code, Problem, Span};

const INDENT: usize = 2;
/// Keeps the output of deeply nested brackets in proportion to the input.
const MAX_INDENT: usize = 40 * INDENT;

/// `text` in the one style. It fails with the first syntax error, whose span counts from the byte
/// that comes with it.
pub fn format(text: &str) -> Result<String, Box<(usize, Problem)>> {
    let text = &crate::with_line_feeds(text);
    let items = crate::parse(text).items;
    if let Some(error) = items.iter().find_map(|(at, it)| Some((*at, it.problems.first()?.clone())))
    {
        return Err(Box::new(error));
    }
    let before = pieces(text);
    let formatted = lay_out(text, &before);
    let after = pieces(&formatted);
    let is_kept = |at: usize| {
        let (old, new) = (&before[at], after.get(at));
        new.is_some_and(|new| {
            (old.token, old.text, old.starts_item) == (new.token, new.text, new.starts_item)
        })
    };
    match (0..before.len()).find(|&at| !is_kept(at)) {
        None => Ok(formatted),
        Some(at) => {
            let span = Span::new(0, before[at].text.len() as u32);
            let message = "formatting would change how this is read";
            let problem = Problem::new(Code::Syntax, span, message).help("put it in parentheses");
            Err(Box::new((before[at].start, problem)))
        }
    }
}

fn lay_out(text: &str, pieces: &[Piece]) -> String {
    let is_crlf = text.split('\n').next().is_some_and(|line| line.ends_with('\r'));
    let line_end = if is_crlf { "\r\n" } else { "\n" };
    let mut out = String::with_capacity(text.len() + 1);
    let (mut spacing, mut indents) = (Spacing::default(), Indents::default());
    let mut next_code = 0;
    for (at, piece) in pieces.iter().enumerate() {
        while next_code < at || pieces.get(next_code).is_some_and(is_comment) {
            next_code += 1;
        }
        if let Some(before) = at.checked_sub(1).map(|at| &pieces[at]) {
            let breaks = match text[before.end()..piece.start].matches('\n').count() {
                0 => usize::from(piece.starts_item),
                _ if before.is_opener() || piece.is_closer() => 1,
                breaks => breaks.min(2),
            };
            if breaks > 0 {
                out.extend(std::iter::repeat_n(line_end, breaks));
                out.extend(std::iter::repeat_n(
                    ' ',
                    indents.start_line(piece, pieces.get(next_code)),
                ));
            } else if is_comment(piece) || spacing.separates(before, piece) {
                out.push(' ');
            }
        }
        out.push_str(piece.text);
        if !is_comment(piece) {
            spacing.pass(piece);
            indents.pass(piece);
        }
    }
    if !out.is_empty() {
        out.push_str(line_end);
    }
    out
}

fn is_comment(piece: &Piece) -> bool {
    piece.kind == PieceKind::Comment
}

#[derive(Default)]
struct Indents {
    /// For each open bracket, the indent of its line and whether it is a brace.
    open: Vec<(usize, bool)>,
    line: usize,
    /// Whether the last token leaves something due, as an operator does.
    is_unfinished: bool,
    is_test: bool,
}

impl Indents {
    /// The indent of a line that starts with `first`. A comment goes with the `code` after it.
    fn start_line(&mut self, first: &Piece, code: Option<&Piece>) -> usize {
        let indent = match (code.filter(|code| !code.starts_item), self.open.last()) {
            (None, _) => 0,
            (Some(_), None) => INDENT,
            (Some(_), Some(&(outer, _))) if first.is_closer() => outer,
            (Some(code), Some(&(outer, true))) if self.is_continued_by(code) => outer + 2 * INDENT,
            (Some(_), Some(&(outer, _))) => outer + INDENT,
        };
        self.line = indent.min(MAX_INDENT);
        self.line
    }

    fn is_continued_by(&self, code: &Piece) -> bool {
        if self.is_test && self.open.len() == 1 {
            return code.token != Token::At && !code.is_closer();
        }
        self.is_unfinished || continues(code)
    }

    fn pass(&mut self, piece: &Piece) {
        if piece.starts_item {
            self.is_test = piece.token == Token::Test;
        }
        if piece.is_opener() {
            self.open.push((self.line, piece.text == "{"));
        } else if piece.is_closer() {
            self.line = self.open.pop().map_or(0, |(outer, _)| outer);
        }
        self.is_unfinished = piece.text == ":" || continues(piece);
    }
}

/// Whether a token stands between two parts of one entry or statement.
fn continues(piece: &Piece) -> bool {
    match piece.kind {
        PieceKind::Sign => {
            !piece.is_opener() && !piece.is_closer() && !matches!(piece.text, "," | ";")
        }
        PieceKind::Keyword => matches!(
            piece.text,
            "and" | "or" | "then" | "else" | "in" | "since" | "until" | "by" | "allow"
        ),
        _ => false,
    }
}

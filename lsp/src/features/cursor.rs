//! The tokens that lead up to the cursor. They are all that a half-written item can be trusted for.

use wai_sema::Candidate;
use wai_syntax::ast::Namespace;
use wai_syntax::{MAX_DEPTH, Piece, PieceKind, pieces};

use super::vocabulary;
use crate::analysis::Analysis;

pub struct Cursor<'a> {
    pub analysis: &'a Analysis,
    /// The item, from its start to the word that is being typed.
    pub before: &'a str,
    /// The tokens of `before`, without comments.
    pub pieces: Vec<Piece<'a>>,
    pub word: &'a str,
    /// The rest of the item.
    pub after: &'a str,
}

impl<'a> Cursor<'a> {
    /// There is none within a comment or a string, or past the limit on nesting.
    pub fn new(analysis: &'a Analysis, byte: usize) -> Option<Cursor<'a>> {
        let text = &analysis.text().string;
        let item = analysis.session.item_at(0, byte);
        let (start, end) = item.map_or((0, byte), |(at, item)| (*at, at + item.text.len()));
        let line = text[start..byte].rsplit('\n').next().unwrap_or_default();
        // The parser starts an item only once it has a name.
        let is_opening = |word| vocabulary::has(vocabulary::ITEMS, word);
        let opens_item = line.split_once(' ').is_some_and(|(word, _)| is_opening(word));
        let start = if opens_item { byte - line.len() } else { start };
        if pieces(line).iter().any(runs_on) {
            return None;
        }
        let stem = text[start..byte].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        let word = text[start + stem.len()..byte].trim_start_matches(|c: char| c.is_ascii_digit());
        let before = &text[start..byte - word.len()];
        let mut pieces = pieces(before);
        pieces.retain(|piece| piece.kind != PieceKind::Comment);
        let cursor = Cursor { analysis, before, pieces, word, after: &text[byte..end.max(byte)] };
        (cursor.open().len() <= MAX_DEPTH as usize).then_some(cursor)
    }

    /// The text of the token `back` places before the word, from 1.
    pub fn back(&self, back: usize) -> &'a str {
        self.pieces.len().checked_sub(back).map_or("", |at| self.pieces[at].text)
    }

    /// `rule` for `hard rule`, and so on.
    pub fn keyword(&self) -> &'a str {
        let mut words = self.pieces.iter().map(|piece| piece.text);
        words.find(|word| !matches!(*word, "hard" | "soft")).unwrap_or_default()
    }

    /// The brackets that are open, outermost first, each with the commas that it has had.
    pub fn open(&self) -> Vec<(usize, u32)> {
        let mut open = Vec::new();
        for (at, piece) in self.pieces.iter().enumerate() {
            match open.last_mut() {
                _ if piece.is_opener() => open.push((at, 0)),
                _ if piece.is_closer() => drop(open.pop()),
                Some((_, commas)) if piece.text == "," => *commas += 1,
                _ => {}
            }
        }
        open
    }

    /// The dotted names that end just before the token `at`, or nothing.
    pub fn path_before(&self, at: usize) -> String {
        let mut first = at;
        while first > 0 && self.pieces[first - 1].is_word() {
            first -= 1;
            if first < 2 || self.pieces[first - 1].text != "." {
                break;
            }
            first -= 1;
        }
        self.pieces[first..at].iter().map(|piece| piece.text).collect()
    }

    /// Items to ask the compiler about the expression before the token `at`, each with the byte at
    /// which that ends: this one, made whole in two ways, and then the expression by itself.
    pub fn probes(&self, at: usize) -> [(String, usize); 3] {
        let end = at.checked_sub(1).map_or(0, |last| self.pieces[last].end());
        let closer = |&(at, _): &(usize, u32)| match self.pieces[at].text {
            "(" => ")",
            "[" => "]",
            _ => "}",
        };
        let closers: String = self.open().iter().rev().map(closer).collect();
        let is_said = |word| self.pieces.iter().filter(|piece| piece.text == word).count();
        let then = if is_said("if") > is_said("then") { " then true" } else { "" };
        let (whole, cut) = ([self.before, "_", self.after], [self.before, "_", &closers, then]);
        [(whole.concat(), end), (cut.concat(), end), alone(&self.path_before(at))]
    }

    /// What may follow a dot at the token `at`.
    pub fn members(&self, at: usize, namespaces: &[Namespace]) -> Vec<Candidate> {
        let session = &self.analysis.session;
        let each = self.probes(at).into_iter();
        let mut found = each.map(|(source, end)| session.members(0, &source, end, namespaces));
        found.find(|all| !all.is_empty()).unwrap_or_default()
    }

    pub fn members_of(&self, path: &str, namespaces: &[Namespace]) -> Vec<Candidate> {
        let (source, end) = alone(path);
        self.analysis.session.members(0, &source, end, namespaces)
    }
}

/// An item that holds only `path`, and the byte at which that ends.
pub fn alone(path: &str) -> (String, usize) {
    let source = format!("let _ = {path}");
    let end = source.len();
    (source + "._", end)
}

/// Whether it takes in the rest of its line: a comment, or a string that is not closed.
fn runs_on(piece: &Piece) -> bool {
    let is_open = |rest: &str| !rest.ends_with('"');
    piece.kind == PieceKind::Comment || piece.text.strip_prefix('"').is_some_and(is_open)
}

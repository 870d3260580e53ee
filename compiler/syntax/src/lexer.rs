//! Cuts text into words, numbers with their units, strings and signs.

use logos::{Lexer, Logos};

use crate::problem::Span;
use crate::unit::Unit;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\u{feff}\u{a0}]+")]
#[rustfmt::skip]
pub enum Token {
    #[token("\n")] #[token("\r")] LineBreak,
    /// It stops at whatever an editor may show as a line's end, so that it hides no code.
    #[regex(r"//[^\n\r\x0b\x0c\u{85}\u{2028}\u{2029}]*", allow_greedy = true)] Comment,
    #[regex(r"[a-zA-Z_\u{c0}-\u{1fff}\u{3040}-\u{d7ff}][a-zA-Z0-9_\u{c0}-\u{1fff}\u{3040}-\u{d7ff}]*")]
    Name,
    #[regex(r"[0-9][0-9_]*(\.[0-9][0-9_]*)?([eE][+-]?[0-9]+)?")]
    #[regex(r"0x[0-9a-fA-F][0-9a-fA-F_]*")]
    Number,
    #[regex(r#""([^"\\\n\r]|\\[^\n\r])*""#)] Text,
    /// A string in single quotes, which only queries have.
    #[regex(r"'([^'\\\n\r]|\\[^\n\r])*'")] Quoted,
    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,
    #[token(",")] Comma,
    #[token(";")] Semicolon,
    #[token(":")] Colon,
    #[token(".")] Dot,
    #[token("..")] Dots,
    #[token("=")] Assign,
    #[token("==")] Equal,
    #[token("!=")] NotEqual,
    #[token("<")] Less,
    #[token("<=")] LessEqual,
    #[token(">")] Greater,
    #[token(">=")] GreaterEqual,
    #[token("+")] Plus,
    #[token("-")] Minus,
    #[token("*")] Star,
    #[token("/")] Slash,
    #[token("%")] Percent,
    #[token("^")] Caret,
    #[token("->")] Arrow,
    #[token("??")] OrElse,
    #[token("|")] Bar,
    #[token("&")] Ampersand,
    #[token("~")] Tilde,
    #[token("?")] Question,
    // Other languages' spellings, which the parser reports and then takes as meant.
    #[token("&&")] And,
    #[token("||")] Or,
    #[token("!")] Not,
    /// The unit of the number before it, or `<unit>` after a number type.
    Unit,
    /// The `[` after a temporal operator.
    OpenBound,
    /// In a pattern, a `(` that touches the name before it.
    OpenFilter,
    Invalid,

    // Words that `keywords` picks out by where they stand.
    Use, Const, Let, Var, Fn, Type, Enum, Event, Action, Hard, Soft, Rule, Property, Query,
    Assume, Prove, Test,
    As, With, Under, From, To, Stale, Fallback, Repair, Capacity, On, Every, Weight, Priority,
    Reports, For, Each, Allow, At, Expect, By,
    If, Then, Else, In, True, False,
    Prev, Next, Once, Historically, Eventually, Always, Since, Until,
    Follows, Never, Ere, Fsm, Cfg,
    Set, Scale, Limit, Emit, Halt, Resume,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lexeme {
    pub token: Token,
    /// From the start of the file.
    pub span: Span,
    /// Its column, if it is the first on its line.
    pub indent: Option<u32>,
}

/// The lexemes, and the spans of the `///` comments.
pub(crate) fn lex(text: &str) -> (Vec<Lexeme>, Vec<Span>) {
    let (mut lexemes, mut docs) = (Vec::with_capacity(text.len() / 4), Vec::new());
    let mut lexer = Token::lexer(text);
    let mut line_start = Some((text.len() - text.trim_start_matches('\u{feff}').len()) as u32);
    while let Some(token) = lexer.next() {
        let (token, word) = (token.unwrap_or(Token::Invalid), lexer.slice());
        let span = Span::new(lexer.span().start as u32, lexer.span().end as u32);
        match token {
            Token::LineBreak => line_start = Some(span.end),
            Token::Comment if word.starts_with("///") && !word.starts_with("////") => {
                docs.push(span)
            }
            Token::Comment => {}
            _ => {
                let indent = line_start.take().map(|start| span.start - start);
                lexemes.push(Lexeme { token, span, indent });
                let unit = match token {
                    Token::Number => number_unit(&mut lexer),
                    Token::Name if is_number_type(word) => type_unit(&mut lexer),
                    _ => None,
                };
                lexemes.extend(unit.map(|span| Lexeme { token: Token::Unit, span, indent: None }));
            }
        }
    }
    (lexemes, docs)
}

/// `text` with LF for each CR that ends a line by itself. Every byte keeps its place.
pub fn with_line_feeds(text: &str) -> String {
    let lines: Vec<_> = text.split("\r\n").map(|part| part.replace('\r', "\n")).collect();
    lines.join("\r\n")
}

fn is_number_type(word: &str) -> bool {
    word == "int" || matches!(word.strip_prefix(['f', 'i', 'u']), Some("8" | "16" | "32" | "64"))
}

/// Takes `length` bytes after `gap`, and returns their span.
fn take(lexer: &mut Lexer<Token>, gap: usize, length: usize) -> Span {
    lexer.bump(gap + length);
    Span::new((lexer.span().end - length) as u32, lexer.span().end as u32)
}

fn number_unit(lexer: &mut Lexer<Token>) -> Option<Span> {
    let rest = lexer.remainder().trim_start_matches([' ', '\t', '\u{a0}']);
    let length = Unit::prefix_length(rest)?;
    if rest.starts_with('%') && length == 1 && starts_operand(&rest[1..]) {
        return None;
    }
    Some(take(lexer, lexer.remainder().len() - rest.len(), length))
}

/// Tells the remainder in `7 % n` from the percentage in `7 % and`.
fn starts_operand(after_percent: &str) -> bool {
    let rest = after_percent.trim_start_matches([' ', '\t']);
    let mut words = rest.split(|c: char| !c.is_alphanumeric() && c != '_');
    match (rest.as_bytes(), words.next().unwrap_or_default()) {
        ([b'(', ..], _) => true,
        ([b'-', next, ..], _) => !matches!(next, b' ' | b'>'),
        (_, "" | "and" | "or" | "then" | "else" | "in" | "since" | "until" | "for" | "if") => false,
        (_, word) => word != "allow",
    }
}

fn type_unit(lexer: &mut Lexer<Token>) -> Option<Span> {
    let rest = lexer.remainder().strip_prefix('<')?;
    let end = rest.find(['>', '<', '\n', '\r', ',', '}', ':'])?;
    rest[end..].starts_with('>').then(|| take(lexer, 0, end + 2))
}

//! Parses the EPL after a query's colon.
//!
//! By descent rather than by the grammar: EPL's words are keywords in any letter case and only
//! where they are due, and what EPL has beyond this is refused by name at the place where it stands.

mod expr;
mod pattern;
mod statement;
pub(crate) mod tree;

use crate::MAX_DEPTH;
use crate::ast::{Name, Path};
use crate::lexer::{Lexeme, Token};
use crate::parser::Builder;
use crate::problem::{Code, Problem, Span};

type Parsed<T> = Result<T, Box<Problem>>;

/// Words that are an alias only after `as`.
const RESERVED: &str = "select from where group by having output order limit as and or not in is \
    between like regexp case when then else end join inner left right full outer on insert into \
    unidirectional match_recognize for if until while distinct";

pub(crate) fn is_reserved(word: &str) -> bool {
    RESERVED.split(' ').any(|reserved| word.eq_ignore_ascii_case(reserved))
}

pub(crate) fn parse(b: &mut Builder<'_>, colon: Span, lexemes: &[Lexeme]) -> Parsed<tree::Select> {
    Parser { b, lexemes, at: 0, last: colon, depth: 0 }.statement()
}

struct Parser<'a, 't> {
    b: &'a mut Builder<'t>,
    lexemes: &'a [Lexeme],
    at: usize,
    /// The span of the lexeme before.
    last: Span,
    depth: u32,
}

impl<'t> Parser<'_, 't> {
    fn token(&self, ahead: usize) -> Token {
        self.lexemes.get(self.at + ahead).map_or(Token::LineBreak, |lexeme| lexeme.token)
    }

    fn text(&self, ahead: usize) -> &'t str {
        self.lexemes.get(self.at + ahead).map_or("", |lexeme| self.b.source(lexeme.span))
    }

    fn here(&self) -> Span {
        self.lexemes.get(self.at).map_or(self.last, |lexeme| lexeme.span)
    }

    fn advance(&mut self) -> Span {
        self.last = self.here();
        self.at += 1;
        self.last
    }

    /// Whether these words or signs come next, in any letter case.
    fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(at, word)| self.text(at).eq_ignore_ascii_case(word))
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let is_next = self.sees(phrase);
        if is_next {
            phrase.split(' ').for_each(|_| _ = self.advance());
        }
        is_next
    }

    fn expect(&mut self, phrase: &str) -> Parsed<Span> {
        if self.eat(phrase) { Ok(self.last) } else { self.expected(&format!("`{phrase}`")) }
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        let message = match self.text(0) {
            "" => format!("expected {what} after this"),
            found => format!("expected {what}, found `{}`", found.escape_debug()),
        };
        Err(Problem::new(Code::Syntax, self.here(), message).into())
    }

    fn unsupported<T>(&self, span: Span, what: &str, help: &str) -> Parsed<T> {
        Err(Problem::new(Code::Unsupported, span, format!("{what} is not supported"))
            .help(help)
            .into())
    }

    /// Refuses any of these phrases, if it comes next.
    fn refuse(&self, phrases: &[&str], help: &str) -> Parsed<()> {
        match phrases.iter().find(|phrase| self.sees(phrase)) {
            Some(phrase) => {
                let name = phrase.replace(" - ", "-").replace(" : ", ":").replace(" (", "");
                self.unsupported(self.here(), &format!("`{name}`"), help)
            }
            None => Ok(()),
        }
    }

    fn sees_name(&self) -> bool {
        self.token(0) == Token::Name && !is_reserved(self.text(0))
    }

    /// Where a value or an event is due, `LIMIT` or `left` is its name.
    fn sees_value(&self) -> bool {
        let closers = ["from", "where", "having", "as", "and", "or", "when", "then", "else"];
        self.token(0) == Token::Name && !closers.iter().any(|word| self.sees(word))
    }

    /// Any word, reserved or not.
    fn word(&mut self) -> Parsed<Name> {
        if self.token(0) != Token::Name {
            return self.expected("a name");
        }
        let span = self.advance();
        Ok(self.b.name(span))
    }

    fn path(&mut self) -> Parsed<Path> {
        let mut path = vec![self.word()?];
        // The `.win:time` of the older spelling is no part of the name.
        while self.sees(".") && self.token(2) != Token::Colon {
            self.advance();
            path.push(self.word()?);
        }
        Ok(path)
    }

    fn separated<T>(
        &mut self,
        sign: &str,
        mut part: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut parts = vec![part(self)?];
        while self.eat(sign) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    /// Goes one level deeper. A level takes many frames, so the limit is below the language's.
    fn nested<T>(&mut self, part: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        const MAX_NESTING: u32 = MAX_DEPTH / 10;
        if self.depth == MAX_NESTING {
            let message = format!("a query nests at most {MAX_NESTING} deep");
            return Err(Problem::new(Code::Limit, self.here(), message).into());
        }
        self.depth += 1;
        let parsed = part(self);
        self.depth -= 1;
        parsed
    }
}

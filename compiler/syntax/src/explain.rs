//! Turns the parser's errors into messages that say what to write instead.

use crate::keywords::ITEM_KEYWORDS;
use crate::lexer::{Lexeme, Token};
use crate::problem::{Code, Problem, Span};
use crate::unit::Unit;

pub(crate) type ParseError = lalrpop_util::ParseError<u32, Token, ()>;

/// Reports `&&`, `||` and `!`, which then parse as what they mean.
pub(crate) fn foreign_spellings(text: &str, lexemes: &[Lexeme]) -> impl Iterator<Item = Problem> {
    lexemes.iter().filter_map(|&Lexeme { token, span, .. }| {
        let word = match (token, span.end - span.start) {
            (Token::And, 2) => "and",
            (Token::Or, 2) if text[span.bytes(0)] == *"||" => "or",
            (Token::Not, 1) => "not",
            _ => return None,
        };
        let gap = |neighbour: Option<char>| match neighbour {
            Some(' ' | '\t' | '\r' | '\n' | '(') | None => "",
            Some(_) => " ",
        };
        let before = gap(text[..span.start as usize].chars().next_back());
        let after = gap(text[span.end as usize..].chars().next());
        let message = format!("`{}` is written `{word}`", &text[span.bytes(0)]);
        Some(
            Problem::new(Code::Syntax, span, message).replace(span, [before, word, after].concat()),
        )
    })
}

pub(crate) fn explain(error: &ParseError, text: &str, lexemes: &[Lexeme]) -> Problem {
    let (start, expected) = match error {
        ParseError::UnrecognizedToken { token, expected } => (token.0, &expected[..]),
        ParseError::ExtraToken { token } => (token.0, &[][..]),
        ParseError::UnrecognizedEof { expected, .. } => (u32::MAX, &expected[..]),
        ParseError::InvalidToken { .. } | ParseError::User { .. } => (0, &[][..]),
    };
    let expected: Vec<&str> = expected.iter().map(|name| name.trim_matches('"')).collect();
    let at = lexemes.partition_point(|lexeme| lexeme.span.start < start);
    let (before, wanted) = (&lexemes[at.saturating_sub(1)], describe(&expected));
    if let Some(problem) = crate::habits::recognise(text, lexemes, at) {
        return problem;
    }
    let Some(found) = lexemes.get(at) else {
        return Problem::new(Code::Syntax, before.span, format!("expected {wanted} after this"));
    };
    let (span, word) = (found.span, &text[found.span.bytes(0)]);
    let syntax = |message: &str| Problem::new(Code::Syntax, span, message);
    let plain = syntax(&format!("expected {wanted}, found `{}`", word.escape_debug()));
    let opens_block_comment =
        |lexeme: &Lexeme| text[lexeme.span.start as usize..].starts_with("/*");
    match found.token {
        _ if opens_block_comment(found) || opens_block_comment(before) => {
            syntax("`/* */` comments are not supported")
                .help("a comment starts with `//` and ends with its line")
        }
        Token::Invalid if word.starts_with(['\x0b', '\x0c', '\u{85}', '\u{2028}', '\u{2029}']) => {
            syntax(&format!("`{}` is not a line end that wai reads", word.escape_default()))
                .help("end lines with LF, CRLF or CR")
        }
        Token::Name if before.token == Token::Name && text[before.span.bytes(0)] == *"never" => {
            let rest = span.to(lexemes[lexemes.len() - 1].span);
            let negation = match &text[rest.bytes(0)] {
                condition if condition.contains(char::is_whitespace) => {
                    format!("not ({condition})")
                }
                condition => format!("not {condition}"),
            };
            syntax("`never` takes a pattern, as in `never ere { a b }`")
                .help(format!("a check must hold at every step, so write `{negation}`"))
        }
        Token::Name if at == 0 => syntax(&format!("`{word}` does not start an item"))
            .help("an item starts with a word such as `event`, `action`, `const` or `hard rule`")
            .suggest(word, ITEM_KEYWORDS.map(|keyword| keyword.0)),
        Token::Name if before.token == Token::Number && found.indent.is_none() => {
            let as_keyword = plain.suggest(word, expected.iter().copied().filter(|w| w.len() > 3));
            if as_keyword.edit.is_some() && word.len() > 3 {
                return as_keyword;
            }
            unknown_unit(word, span)
        }
        Token::Name if found.indent.is_some() && !expected.contains(&"}") => {
            plain.suggest(word, ITEM_KEYWORDS.iter().map(|keyword| keyword.0).chain(expected))
        }
        Token::Name if word == "not" => plain.help("put `not` before the whole comparison"),
        Token::Name => plain.suggest(word, expected.into_iter().filter(|&other| other != "name")),
        Token::Assign if before.token == Token::Dots => {
            syntax("`..` includes both ends, so there is no `..=`").replace(span, "")
        }
        Token::Assign if lexemes.get(at + 1).is_some_and(|next| next.token == Token::Greater) => {
            syntax("implication is written `->`").replace(span.to(lexemes[at + 1].span), "->")
        }
        Token::Assign if expected.contains(&"==") => syntax("`=` does not compare")
            .help("write `==` to compare, or `set x = ...` to assign")
            .replace(span, "=="),
        Token::Assign if expected.contains(&":") => plain.replace(span, ":"),
        Token::Less | Token::LessEqual | Token::Greater | Token::GreaterEqual
            if expected.contains(&"and") =>
        {
            syntax("comparisons do not chain").help("write `x in a..b`, or join them with `and`")
        }
        Token::Semicolon if at + 1 == lexemes.len() => {
            syntax("an item ends without `;`").replace(span, "")
        }
        Token::Dot if before.token == Token::Number || expected.contains(&"number") => {
            plain.help("a number has digits on both sides of its point, as in `0.5`")
        }
        Token::Invalid if word.starts_with('"') => {
            let quote = Span::new(span.start, span.start + 1);
            Problem::new(Code::Syntax, quote, "this string is not closed on its line")
        }
        Token::Bar if expected.contains(&"or") => plain.replace(span, "or"),
        Token::Ampersand if expected.contains(&"and") => plain.replace(span, "and"),
        Token::Arrow if expected.contains(&"|") && expected.contains(&";") => {
            plain.help("put `;` between productions")
        }
        Token::Invalid if word == "#" => plain.help("a comment starts with `//`"),
        _ => plain,
    }
}

/// The few things most worth naming among all that could have come.
fn describe(expected: &[&str]) -> String {
    if expected.contains(&"number") {
        return "a value".into();
    }
    if expected.contains(&"hard") {
        return "an item".into();
    }
    let mut names: Vec<_> =
        expected.iter().copied().filter(|&name| !matches!(name, "unit" | "filter")).collect();
    if names.len() > 4 {
        names.retain(|name| matches!(*name, "then" | ":" | ")" | "]" | "}" | "=" | ".."));
    }
    let mut names: Vec<String> = (names.into_iter())
        .map(|name| match name {
            "name" | "string" => format!("a {name}"),
            _ => format!("`{name}`"),
        })
        .collect();
    if expected.contains(&"+") {
        names.insert(0, "an operator".into());
    }
    match names.split_last() {
        None => "the end of the item".into(),
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}

pub(crate) fn unknown_unit(word: &str, span: Span) -> Problem {
    Problem::new(Code::UnknownUnit, span, format!("`{word}` is not a unit"))
        .help("units are written like `m`, `ms`, `deg` and `m/s^2`")
        .suggest(word, Unit::examples())
}

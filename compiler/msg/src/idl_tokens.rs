//! The tokens of an OMG IDL text.

use crate::Error;
use crate::parse::numbered_lines;

/// Words, numbers, scoped names such as `a::b`, quoted strings and single signs, with their lines.
pub(crate) struct Tokens<'a> {
    /// The next is last.
    rest: Vec<(u32, &'a str)>,
    /// The line of the token that was last taken.
    pub line: u32,
}

impl<'a> Tokens<'a> {
    /// Leaves out comments, `#include`s, and the lines that part the files of a `ros2idl` schema.
    pub fn new(text: &'a str) -> Result<Tokens<'a>, Error> {
        let (mut tokens, mut is_in_comment) = (Vec::new(), false);
        for (line, mut text) in numbered_lines(text)? {
            let is_aside = |start: &&str| text.trim_start().starts_with(start);
            if !is_in_comment && ["#", "===", "IDL: "].iter().any(is_aside) {
                continue;
            }
            loop {
                if is_in_comment {
                    let Some((_, after)) = text.split_once("*/") else { break };
                    (text, is_in_comment) = (after, false);
                }
                text = text.trim_start();
                if text.is_empty() || text.starts_with("//") {
                    break;
                } else if let Some(after) = text.strip_prefix("/*") {
                    (text, is_in_comment) = (after, true);
                } else {
                    let (token, after) = text.split_at(token_len(text));
                    tokens.push((line, token));
                    text = after;
                }
            }
        }
        tokens.reverse();
        Ok(Tokens { rest: tokens, line: 1 })
    }

    /// Empty at the end.
    pub fn peek(&self) -> &'a str {
        self.rest.last().map_or("", |token| token.1)
    }

    pub fn take(&mut self) -> Result<&'a str, Error> {
        let token;
        (self.line, token) = self.rest.pop().ok_or_else(|| self.error("the text ends early"))?;
        Ok(token)
    }

    /// Takes the next token if it is `wanted`.
    pub fn accept(&mut self, wanted: &str) -> bool {
        self.peek() == wanted && self.take().is_ok()
    }

    pub fn expect(&mut self, wanted: &str) -> Result<(), Error> {
        match self.take()? {
            found if found == wanted => Ok(()),
            found => Err(self.error(format!("expected `{wanted}`, not `{found}`"))),
        }
    }

    /// Takes all up to and including the next `end` that is outside brackets.
    pub fn skip_past(&mut self, end: &str) -> Result<(), Error> {
        let mut depth = 0u32;
        loop {
            match self.take()? {
                token if token == end && depth == 0 => return Ok(()),
                "(" | "{" => depth += 1,
                ")" | "}" => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error { line: self.line, cause: cause.into() }
    }
}

fn token_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut len = 0;
    if let quote @ (b'"' | b'\'') = bytes[0] {
        len = 1;
        while len < bytes.len() && bytes[len] != quote {
            len += 1 + usize::from(bytes[len] == b'\\');
        }
        return bytes.len().min(len + 1);
    }
    loop {
        len += match bytes[len..] {
            [b':', b':', ..] => 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii() => 1,
            _ => return len.max(1),
        };
    }
}

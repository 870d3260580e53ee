//! Splits one JSON text into tokens that point into it.
//!
//! A general parser would not do: stamps must keep their digits, and Python writes a bare `NaN`.

use std::borrow::Cow;

use wai_schema::MAX_ARRAY_LEN;

use crate::error::{Problem, quoted};

const MAX_DEPTH: usize = 128;
const MAX_TOKENS: usize = MAX_ARRAY_LEN as usize / 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Object,
    Array,
    /// A string, with its quotes.
    Text,
    /// A number, `true`, `false`, `null`, `NaN` or `Infinity`.
    Word,
}

/// A value, or a key, which its value follows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub form: Form,
    start: u32,
    end: u32,
    /// The index of the first token after all that this one holds.
    next: u32,
}

impl Token {
    #[inline]
    pub fn span(self) -> (usize, usize) {
        (self.start as usize, self.end as usize)
    }

    #[inline]
    pub fn source(self, json: &[u8]) -> &[u8] {
        &json[self.start as usize..self.end as usize]
    }

    pub fn content(self, json: &[u8]) -> Result<Cow<'_, [u8]>, Problem> {
        content(self.source(json))
    }
}

/// What a string says, or any other value as it is written.
#[inline]
pub(crate) fn content(source: &[u8]) -> Result<Cow<'_, [u8]>, Problem> {
    match source {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Ok(inner.into()),
        [b'"', ..] => serde_json::from_slice::<String>(source)
            .map(|text| text.into_bytes().into())
            .map_err(|_| Problem::new(format!("{} is not a valid JSON string", quoted(source)))),
        _ => Ok(source.into()),
    }
}

/// Where the string or word that starts at `start` ends. Neither runs past its line.
#[inline]
pub(crate) fn scalar_end(json: &[u8], start: usize) -> Option<usize> {
    let rest = json.get(start..)?;
    if *rest.first()? == b'"' {
        let mut at = 1;
        loop {
            at += memchr::memchr3(b'"', b'\\', b'\n', rest.get(at..)?)?;
            match rest[at..] {
                [b'"', ..] => return Some(start + at + 1),
                [b'\\', escaped, ..] if escaped != b'\n' => at += 2,
                _ => return None,
            }
        }
    }
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+');
    let word = &rest[..rest.iter().position(|byte| !is_word(byte)).unwrap_or(rest.len())];
    let is_named = || {
        let names = ["true", "false", "null", "nan", "inf", "infinity"];
        names.iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
    };
    (matches!(word.first()?, b'0'..=b'9' | b'-') || is_named()).then_some(start + word.len())
}

#[derive(Default)]
pub(crate) struct Tape {
    pub tokens: Vec<Token>,
}

impl Tape {
    /// Token 0 becomes the whole of `json`.
    pub fn parse(&mut self, json: &[u8]) -> Result<(), Problem> {
        self.tokens.clear();
        if u32::try_from(json.len()).is_err() {
            return Err(Problem::new("the record is larger than 4 GiB"));
        }
        let end = skip_space(json, self.value(json, skip_space(json, 0), 0)?);
        if end < json.len() { Err(unexpected(json, end, "the end of the record")) } else { Ok(()) }
    }

    pub fn parse_object(&mut self, json: &[u8]) -> Result<(), Problem> {
        self.parse(json)?;
        match self.tokens[0].form {
            Form::Object => Ok(()),
            _ => Err(Problem::new(format!("{} is not a JSON object", quoted(json.trim_ascii())))),
        }
    }

    /// The indices of the tokens directly in an array or an object.
    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let within =
            move |index: usize| Some(index).filter(|&i| i < self.tokens[parent].next as usize);
        std::iter::successors(within(parent + 1), move |&index| {
            within(self.tokens[index].next as usize)
        })
    }

    /// Each key of an object, with the index of its value.
    pub fn members(&self, object: usize) -> impl Iterator<Item = (Token, usize)> {
        self.children(object).step_by(2).map(|key| (self.tokens[key], key + 1))
    }

    fn value(&mut self, json: &[u8], start: usize, depth: usize) -> Result<usize, Problem> {
        let index = self.tokens.len();
        if index == MAX_TOKENS {
            return Err(Problem::new(format!("the record has more than {MAX_TOKENS} values")));
        }
        let form = match json.get(start) {
            Some(b'{') => Form::Object,
            Some(b'[') => Form::Array,
            Some(b'"') => Form::Text,
            _ => Form::Word,
        };
        self.tokens.push(Token { form, start: start as u32, end: 0, next: 0 });
        let end = match form {
            Form::Object => self.items(json, start + 1, b'}', depth + 1)?,
            Form::Array => self.items(json, start + 1, b']', depth + 1)?,
            Form::Text => {
                scalar_end(json, start).ok_or_else(|| unexpected(json, json.len(), "`\"`"))?
            }
            Form::Word => {
                scalar_end(json, start).ok_or_else(|| unexpected(json, start, "a value"))?
            }
        };
        (self.tokens[index].end, self.tokens[index].next) = (end as u32, self.tokens.len() as u32);
        Ok(end)
    }

    fn items(&mut self, json: &[u8], at: usize, close: u8, depth: usize) -> Result<usize, Problem> {
        if depth > MAX_DEPTH {
            return Err(Problem::new(format!("the record is nested more than {MAX_DEPTH} deep")));
        }
        let expect = |at: usize, byte: u8, wanted: &str| match json.get(at) {
            Some(&found) if found == byte => Ok(at + 1),
            _ => Err(unexpected(json, at, wanted)),
        };
        let mut at = skip_space(json, at);
        if json.get(at) == Some(&close) {
            return Ok(at + 1);
        }
        loop {
            if close == b'}' {
                expect(at, b'"', "a key in double quotes")?;
                at = skip_space(json, self.value(json, at, depth)?);
                at = skip_space(json, expect(at, b':', "`:`")?);
            }
            at = skip_space(json, self.value(json, at, depth)?);
            if json.get(at) != Some(&b',') {
                return expect(at, close, if close == b'}' { "`,` or `}`" } else { "`,` or `]`" });
            }
            at = skip_space(json, at + 1);
        }
    }
}

#[inline]
fn skip_space(json: &[u8], mut at: usize) -> usize {
    while json.get(at).is_some_and(u8::is_ascii_whitespace) {
        at += 1;
    }
    at
}

#[cold]
fn unexpected(json: &[u8], at: usize, wanted: &str) -> Problem {
    let rest = json[at..].trim_ascii_end();
    let found = match rest {
        [] => "the line ends".to_owned(),
        _ => format!("column {} has {}", at + 1, quoted(&rest[..rest.len().min(20)])),
    };
    Problem::new(format!("this is not JSON: {found} where {wanted} belongs"))
        .hint("JSON Lines has one whole object on each line")
}

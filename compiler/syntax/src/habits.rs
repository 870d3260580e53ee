//! Recognises other languages' constructs at a syntax error, and rewrites them in wai.

use crate::lexer::{Lexeme, Token};
use crate::problem::{Code, Problem, Span};

/// The packages whose messages are in `std.ros`.
pub const ROS_PACKAGES: [&str; 13] = [
    "ackermann_msgs",
    "builtin_interfaces",
    "control_msgs",
    "diagnostic_msgs",
    "geographic_msgs",
    "geometry_msgs",
    "nav_msgs",
    "rosgraph_msgs",
    "sensor_msgs",
    "std_msgs",
    "tf2_msgs",
    "trajectory_msgs",
    "unique_identifier_msgs",
];

/// An item, and the index of the lexeme at which it stopped parsing.
struct Stop<'a> {
    text: &'a str,
    lexemes: &'a [Lexeme],
    at: usize,
}

pub(crate) fn recognise(text: &str, lexemes: &[Lexeme], at: usize) -> Option<Problem> {
    let stop = Stop { text, lexemes, at };
    stop.import().or_else(|| stop.message_path()).or_else(|| match stop.word(at) {
        "*" => stop.double_star(),
        "?" => stop.ternary(),
        "if" => stop.trailing_if(),
        "between" | "not" => stop.between(),
        _ => None,
    })
}

/// The module that has a package's messages.
fn messages_of(package: &str) -> String {
    match ROS_PACKAGES.contains(&package) {
        true => format!("std.ros.{package}"),
        false => format!("{package}.msg"),
    }
}

fn cure(span: Span, message: &str, text: String) -> Problem {
    let help = format!("write `{}`", text.split_whitespace().collect::<Vec<_>>().join(" "));
    Problem::new(Code::Syntax, span, message).help(help).replace(span, text)
}

/// Whether no expression runs across it.
fn is_boundary(token: Token) -> bool {
    use Token::*;
    matches!(token, Comma | Semicolon | Colon | Assign | Question | If | Then | Else | For | By)
}

impl Stop<'_> {
    fn word(&self, at: usize) -> &str {
        self.lexemes.get(at).map_or("", |lexeme| &self.text[lexeme.span.bytes(0)])
    }

    /// Of the lexemes from `start` up to `end`, if there are any.
    fn span(&self, start: usize, end: usize) -> Option<Span> {
        let all = self.lexemes.get(start..end)?;
        Some(all.first()?.span.to(all.last()?.span))
    }

    fn source(&self, start: usize, end: usize) -> Option<&str> {
        Some(&self.text[self.span(start, end)?.bytes(0)])
    }

    /// The first of the indices that `ends` a stretch, or that lies outside the present brackets.
    fn find(
        &self,
        mut indices: impl Iterator<Item = usize>,
        [enters, leaves]: [&str; 2],
        ends: impl Fn(Token) -> bool,
    ) -> Option<usize> {
        let mut depth = 0;
        indices.find(|&at| {
            depth += i32::from(enters.contains(self.word(at)));
            depth -= i32::from(leaves.contains(self.word(at)));
            depth < 0 || depth == 0 && ends(self.lexemes[at].token)
        })
    }

    /// Where the expression before the stop begins.
    fn start(&self, ends: impl Fn(Token) -> bool) -> Option<usize> {
        self.find((0..self.at).rev(), [") ] }", "( [ {"], ends).map(|before| before + 1)
    }

    /// Where the expression that begins at `start` ends.
    fn end(&self, start: usize, ends: impl Fn(Token) -> bool) -> usize {
        let len = self.lexemes.len();
        self.find(start..len, ["( [ {", ") ] }"], ends).unwrap_or(len)
    }

    fn double_star(&self) -> Option<Problem> {
        let span = self.span(self.at.checked_sub(1)?, self.at + 1)?;
        (self.text[span.bytes(0)] == *"**").then(|| cure(span, "a power is not `**`", "^".into()))
    }

    fn ternary(&self) -> Option<Problem> {
        let start = self.start(is_boundary)?;
        let colon = self.end(self.at + 1, |token| token == Token::Colon);
        let (condition, then) = (self.source(start, self.at)?, self.source(self.at + 1, colon)?);
        let span = self.span(start, colon + 1).filter(|_| self.word(colon) == ":")?;
        let gap =
            if self.text[span.end as usize..].starts_with(char::is_whitespace) { "" } else { " " };
        Some(cure(span, "there is no `? :`", format!("if {condition} then {then} else{gap}")))
    }

    /// Python's `a if c else b`.
    fn trailing_if(&self) -> Option<Problem> {
        let (start, end) = (self.start(is_boundary)?, self.end(self.at + 1, is_boundary));
        let (then, condition) = (self.source(start, self.at)?, self.source(self.at + 1, end)?);
        let span = self.span(start, end).filter(|_| self.word(end) == "else")?;
        Some(cure(span, "the condition comes first", format!("if {condition} then {then}")))
    }

    fn between(&self) -> Option<Problem> {
        let is_negated = self.word(self.at) == "not";
        let low = self.at + 1 + usize::from(is_negated);
        let is_logic = |token| matches!(token, Token::And | Token::Or | Token::Not | Token::Arrow);
        let and = self.end(low + 1, |token| matches!(token, Token::And | Token::Dots));
        let start = self.start(|token| is_boundary(token) || is_logic(token))?;
        let is_range = self.word(low - 1) == "between" && matches!(self.word(and), "and" | "..");
        let span = self.span(start, and + 2).filter(|_| is_range)?;
        let (value, not) = (self.source(start, self.at)?, if is_negated { "not " } else { "" });
        let text = format!("{not}{value} in {}..{}", self.source(low, and)?, self.word(and + 1));
        let problem = cure(span, "there is no `between`", text);
        Some(problem.help("write `x in a..b`, which includes both ends"))
    }

    /// Python's `from a.b import c, d` and `import a.b`.
    fn import(&self) -> Option<Problem> {
        let starts_line = |&at: &usize| at == 0 || self.lexemes[at].indent.is_some();
        let start = (0..=self.at.min(self.lexemes.len() - 1)).rfind(starts_line)?;
        let mut end =
            (start + 1..self.lexemes.len()).find(starts_line).unwrap_or(self.lexemes.len());
        let import = (start..end).find(|&at| self.word(at) == "import")?;
        let module = |start, end| {
            let path = self.source(start, end)?;
            Some(path.strip_suffix(".msg").map_or(path.into(), messages_of))
        };
        let mut names = (import + 1, end);
        if self.word(import + 1) == "(" {
            names = (import + 2, self.end(import + 2, |_| false));
            end = names.1 + 1;
        }
        let path = match (self.word(start), self.source(names.0, names.1)?) {
            ("import", _) => module(names.0, names.1)?,
            ("from", names) if names.contains(',') => {
                format!("{}.{{{names}}}", module(start + 1, import)?)
            }
            ("from", name) => format!("{}.{name}", module(start + 1, import)?),
            _ => return None,
        };
        Some(cure(self.span(start, end)?, "an import is written `use`", format!("use {path}")))
    }

    /// A type as ROS's tools or C++ spell it: `pkg/msg/Name`, `pkg/Name` or `pkg::msg::Name`.
    fn message_path(&self) -> Option<Problem> {
        let is_use = self.word(0) == "use";
        // A name before a colon does not end a type, so the error may come a colon later.
        let start = (self.at.saturating_sub(2)..self.at).rfind(|&at| self.word(at) != ":")?;
        let rest = &self.text[self.lexemes[start].span.start as usize..];
        let is_part = |c: char| c.is_ascii_alphanumeric() || "_/:".contains(c);
        let written = &rest[..rest.find(|c| !is_part(c)).unwrap_or(rest.len())];
        let with_slashes = written.replace("::", "/");
        let (package, name) = match with_slashes.split('/').collect::<Vec<_>>()[..] {
            [package, "msg", name] | [package, name] => (package, name),
            _ => return None,
        };
        if !name.starts_with(|c: char| c.is_ascii_uppercase()) {
            return None;
        }
        let (first, path) =
            (self.lexemes[start].span.start, format!("{}.{name}", messages_of(package)));
        let span = Span::new(first, first + written.len() as u32);
        let message = "a message's path is written with dots";
        if is_use {
            return Some(cure(span, message, path));
        }
        let whole = format!("use {path}\n{}{name}", &self.text[..first as usize]);
        let help = format!("add `use {path}`, and write `{name}` here");
        Some(
            Problem::new(Code::Syntax, span, message)
                .help(help)
                .replace(Span::new(0, span.end), whole),
        )
    }
}

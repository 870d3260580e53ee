//! What is wrong with a piece of source, at any stage of the front end.

use std::ops::Range;

/// Bytes from the start of an item, so that moving the item changes nothing in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: u32, end: u32) -> Span {
        Span { start, end }
    }

    pub fn to(self, last: Span) -> Span {
        Span::new(self.start, last.end)
    }

    /// The empty span just after this one.
    pub fn after(self) -> Span {
        Span::new(self.end, self.end)
    }

    /// Its bytes in a text where the item starts at `offset`.
    pub fn bytes(self, offset: usize) -> Range<usize> {
        offset + self.start as usize..offset + self.end as usize
    }
}

macro_rules! codes {
    ($($code:ident $name:literal)*) => {
        /// The kind of a problem. `docs/diagnostics.md` explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $($code),*
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$code),*];

            /// The stable name that scripts may match.
            pub fn name(self) -> &'static str {
                match self {
                    $(Code::$code => $name),*
                }
            }
        }
    };
}

codes! {
    Unreadable "unreadable"
    Syntax "syntax"
    Unsupported "unsupported"
    Limit "limit"
    UnknownUnit "unknown-unit"
    UnknownName "unknown-name"
    UnknownField "unknown-field"
    UnknownModule "unknown-module"
    Duplicate "duplicate"
    Cycle "cycle"
    TypeMismatch "type-mismatch"
    UnitMismatch "unit-mismatch"
    MissingUnit "missing-unit"
    Arguments "arguments"
    NotConstant "not-constant"
    BadValue "bad-value"
    MissingField "missing-field"
    BadClause "bad-clause"
    MissingSeverity "missing-severity"
    BadEffect "bad-effect"
    BadFallback "bad-fallback"
    BadTemporal "bad-temporal"
    BadPattern "bad-pattern"
    GrammarConflict "grammar-conflict"
    BadSlicing "bad-slicing"
    BadQuery "bad-query"
    BadModel "bad-model"
    BadTest "bad-test"
    BadOverride "bad-override"
    NoSteps "no-steps"
    EmitCycle "emit-cycle"
    NotMonotone "not-monotone"
    NeverBlocks "never-blocks"
    LostRemainder "lost-remainder"
    BadScale "bad-scale"
    MissingStale "missing-stale"
    MissingFallback "missing-fallback"
    UnknownFallback "unknown-fallback"
    GatesNothing "gates-nothing"
    UnusedDefault "unused-default"
    StepWithoutLetter "step-without-letter"
}

impl Code {
    pub fn is_warning(self) -> bool {
        matches!(self, Code::UnusedDefault | Code::StepWithoutLetter)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub code: Code,
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
    pub edit: Option<Edit>,
}

/// A change that makes a problem go away.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    Replace(Span, String),
    /// A line to add at the top of the file.
    Prepend(String),
}

impl Problem {
    pub fn new(code: Code, span: Span, message: impl Into<String>) -> Problem {
        Problem { code, span, message: message.into(), help: None, edit: None }
    }

    pub fn help(self, help: impl Into<String>) -> Problem {
        Problem { help: Some(help.into()), ..self }
    }

    pub fn replace(self, span: Span, text: impl Into<String>) -> Problem {
        Problem { edit: Some(Edit::Replace(span, text.into())), ..self }
    }

    /// Offers the candidate nearest to the `word` at this problem's span, if one is near enough.
    pub fn suggest<'a>(self, word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Problem {
        /// Keeps a file full of unknown names from taking quadratic time.
        const MAX_COMPARED: usize = 500;
        const MAX_WORD_BYTES: usize = 100;
        let (lower, reach, span) = (word.to_lowercase(), word.len().div_ceil(3).min(3), self.span);
        let nearest = (candidates.into_iter())
            .filter(|other| *other != word && other.len() < MAX_WORD_BYTES)
            .filter(|other| other.len().abs_diff(word.len()) <= reach)
            .take(MAX_COMPARED)
            .map(|other| (strsim::osa_distance(&lower, &other.to_lowercase()), other))
            .filter(|&(distance, _)| distance <= reach && distance < word.len())
            .min();
        match nearest {
            Some((_, other)) => self.help(format!("did you mean `{other}`?")).replace(span, other),
            None => self,
        }
    }
}

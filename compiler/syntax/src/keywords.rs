//! Finds where items start, and which words are keywords where they stand.
//!
//! A word that follows an operand cannot be a name, and one that stands where an operand is due
//! cannot be an infix keyword. Only `if`, `not`, `true` and `false` are keywords there.

use crate::MAX_DEPTH;
use crate::lexer::{Lexeme, Token};
use crate::problem::Span;
use crate::query::is_reserved;

/// What [`mark_item`] found.
pub(crate) struct Extent {
    /// How many lexemes the item has.
    pub len: usize,
    /// `Rule` for `hard rule`, and so on; `Invalid` if it starts with no item's keyword.
    pub keyword: Token,
    /// Where it passes [`MAX_DEPTH`].
    pub too_deep: Option<Span>,
}

/// Marks the keywords of the item that `lexemes` start with.
pub(crate) fn mark_item(text: &str, lexemes: &mut [Lexeme]) -> Extent {
    let mut scan = Scan {
        text,
        lexemes,
        keyword: Token::Invalid,
        in_header: true,
        nesting: 0,
        outer_nesting: Vec::new(),
        bound_closed_at: 0,
        prefixes: 0,
        has_pattern: false,
        filter_depth: None,
    };
    let name_at = scan.mark_opening();
    let (mut at, mut too_deep) = (name_at.max(1), None);
    while at < scan.lexemes.len() && !scan.ends_before(at, name_at) {
        scan.lexemes[at].token = scan.classify(at, name_at);
        scan.track(at);
        if scan.nesting > MAX_DEPTH {
            too_deep.get_or_insert(scan.lexemes[at].span);
        }
        at += 1;
    }
    Extent { len: at, keyword: scan.keyword, too_deep }
}

pub(crate) const ITEM_KEYWORDS: [(&str, Token); 17] = [
    ("use", Token::Use),
    ("const", Token::Const),
    ("let", Token::Let),
    ("var", Token::Var),
    ("fn", Token::Fn),
    ("type", Token::Type),
    ("enum", Token::Enum),
    ("event", Token::Event),
    ("action", Token::Action),
    ("hard", Token::Hard),
    ("soft", Token::Soft),
    ("rule", Token::Rule),
    ("property", Token::Property),
    ("query", Token::Query),
    ("assume", Token::Assume),
    ("prove", Token::Prove),
    ("test", Token::Test),
];

fn item_keyword(word: &str) -> Option<Token> {
    ITEM_KEYWORDS.iter().find(|keyword| keyword.0 == word).map(|keyword| keyword.1)
}

fn infix_keyword(word: &str) -> Option<Token> {
    Some(match word {
        "and" => Token::And,
        "or" => Token::Or,
        "then" => Token::Then,
        "else" => Token::Else,
        "in" => Token::In,
        "since" => Token::Since,
        "until" => Token::Until,
        "for" => Token::For,
        "if" => Token::If,
        _ => return None,
    })
}

fn clause_keyword(word: &str) -> Option<Token> {
    Some(match word {
        "with" => Token::With,
        "under" => Token::Under,
        "from" => Token::From,
        "to" => Token::To,
        "stale" => Token::Stale,
        "fallback" => Token::Fallback,
        "repair" => Token::Repair,
        "capacity" => Token::Capacity,
        "on" => Token::On,
        "every" => Token::Every,
        "weight" => Token::Weight,
        "priority" => Token::Priority,
        _ => return None,
    })
}

fn temporal_keyword(word: &str) -> Option<Token> {
    Some(match word {
        "prev" => Token::Prev,
        "next" => Token::Next,
        "once" => Token::Once,
        "historically" => Token::Historically,
        "eventually" => Token::Eventually,
        "always" => Token::Always,
        _ => return None,
    })
}

fn takes_bound(token: Token) -> bool {
    use Token::*;
    matches!(token, Once | Historically | Eventually | Always | Since | Until)
}

fn ends_operand(token: Token) -> bool {
    use Token::*;
    matches!(token, Name | Number | Unit | Text | True | False | Halt | Resume | Reports)
        || matches!(token, CloseParen | CloseBracket | CloseBrace)
}

struct Scan<'a> {
    text: &'a str,
    lexemes: &'a mut [Lexeme],
    keyword: Token,
    /// Whether a rule's clauses may still come: its colon has not.
    in_header: bool,
    /// An estimate of the constructs that are open, which bounds the work of error recovery.
    nesting: u32,
    /// `nesting` and `prefixes` before each open bracket, and whether that opened a bound.
    outer_nesting: Vec<(u32, u32, bool)>,
    /// The `]` of the latest bound, which ends no operand.
    bound_closed_at: usize,
    /// How many of `nesting` are prefix operators, which the next `and` or `or` closes.
    prefixes: u32,
    /// Whether the body has begun with `follows` or `never`.
    has_pattern: bool,
    /// How many brackets were open before the filter of a pattern that this is in.
    filter_depth: Option<usize>,
}

impl<'a> Scan<'a> {
    fn token(&self, at: usize) -> Token {
        self.lexemes.get(at).map_or(Token::LineBreak, |lexeme| lexeme.token)
    }

    /// The text of a word that is not marked yet, or nothing.
    fn word(&self, at: usize) -> &'a str {
        if self.token(at) == Token::Name { &self.text[self.lexemes[at].span.bytes(0)] } else { "" }
    }

    fn shares_line(&self, at: usize) -> bool {
        self.lexemes.get(at).is_some_and(|lexeme| lexeme.indent.is_none())
    }

    /// Whether there is a word that can only be the start of an operand.
    fn is_operand_word(&self, at: usize) -> bool {
        self.token(at) == Token::Name
            && (infix_keyword(self.word(at)).is_none() || self.token(at + 1) == Token::Dot)
    }

    fn follows_operand(&self, at: usize) -> bool {
        let ends_glob = self.keyword == Token::Use
            && self.token(at - 1) == Token::Star
            && self.outer_nesting.is_empty();
        ends_glob || ends_operand(self.token(at - 1)) && self.bound_closed_at != at - 1
    }

    /// Marks `hard rule` and the like, and returns where the item's name is.
    fn mark_opening(&mut self) -> usize {
        let Some(first) = item_keyword(self.word(0)) else { return 0 };
        (self.lexemes[0].token, self.keyword) = (first, first);
        match (first, item_keyword(self.word(1))) {
            (Token::Hard | Token::Soft, Some(second)) => {
                (self.lexemes[1].token, self.keyword) = (second, second);
                2
            }
            _ => 1,
        }
    }

    fn has_rule_header(&self) -> bool {
        matches!(
            self.keyword,
            Token::Rule | Token::Property | Token::Query | Token::Assume | Token::Prove
        )
    }

    fn ends_before(&self, at: usize, name_at: usize) -> bool {
        let indent = self.lexemes[at].indent;
        let is_outermost = self.outer_nesting.is_empty();
        let may_end = match indent {
            // A bracket that is left open must not swallow the rest of the file.
            Some(column) if column <= self.lexemes[0].indent.unwrap_or(0) => true,
            _ if at == name_at || !is_outermost => false,
            Some(_) => true,
            None if self.keyword == Token::Query && self.token(at - 1) == Token::Semicolon => true,
            None => self.follows_operand(at) && !(self.has_rule_header() && self.in_header),
        };
        // In `select type from e`, no item starts at `type`.
        let is_in_clause = self.keyword == Token::Query
            && indent.is_none_or(|column| column > self.lexemes[0].indent.unwrap_or(0))
            && (is_reserved(self.word(at + 1))
                || indent.is_none() && is_reserved(self.word(at - 1)));
        may_end && !is_in_clause && self.starts_item(at)
    }

    fn starts_item(&self, at: usize) -> bool {
        match item_keyword(self.word(at)) {
            None => false,
            Some(Token::Test) => self.token(at + 1) == Token::Text,
            Some(_) if self.keyword == Token::Enum && self.lexemes[at].indent.is_some() => {
                self.shares_line(at + 1) && self.token(at + 1) == Token::Name
            }
            Some(_) => {
                let is_defined = matches!(self.token(at + 2), Token::Colon | Token::Assign);
                self.is_operand_word(at + 1) || self.token(at + 1) == Token::Name && is_defined
            }
        }
    }

    fn classify(&self, at: usize, name_at: usize) -> Token {
        let (before, after) = (self.token(at - 1), self.token(at + 1));
        match self.token(at) {
            token if self.keyword == Token::Query && !self.in_header => token,
            _ if let Some(token) = self.pattern_token(at) => token,
            Token::OpenBracket if takes_bound(before) => Token::OpenBound,
            Token::Name if at == name_at || self.keyword == Token::Enum => Token::Name,
            // The one keyword that may stand before a colon.
            Token::Name if self.word(at) == "reports" && self.may_start_clause(at) => {
                Token::Reports
            }
            Token::Name if before == Token::Dot || matches!(after, Token::Colon | Token::Dot) => {
                Token::Name
            }
            Token::Name => self.keyword_at(at).unwrap_or(Token::Name),
            other => other,
        }
    }

    fn may_start_clause(&self, at: usize) -> bool {
        self.has_rule_header()
            && self.in_header
            && self.outer_nesting.is_empty()
            && self.follows_operand(at)
    }

    fn is_among_letters(&self) -> bool {
        self.has_pattern && self.filter_depth.is_none()
    }

    /// Outside its filters a pattern has no keyword but its first two words.
    fn pattern_token(&self, at: usize) -> Option<Token> {
        use Token::*;
        let formalism = |at| match self.word(at) {
            "ere" => Some(Ere),
            "fsm" => Some(Fsm),
            "cfg" => Some(Cfg),
            _ => None,
        };
        let touches = self.lexemes[at - 1].span.end == self.lexemes[at].span.start;
        let may_open = self.has_rule_header() && self.outer_nesting.is_empty();
        match (self.token(at - 1), self.word(at)) {
            (Colon, "follows") if may_open => formalism(at + 1).map(|_| Follows),
            (Colon, "never") if may_open => formalism(at + 1).map(|_| Never),
            (Follows | Never, _) => formalism(at),
            _ if !self.is_among_letters() => None,
            (Name, _) if touches && self.token(at) == OpenParen => Some(OpenFilter),
            _ => Some(self.token(at)),
        }
    }

    fn keyword_at(&self, at: usize) -> Option<Token> {
        let (word, depth) = (self.word(at), self.outer_nesting.len());
        let follows_operand = self.follows_operand(at);
        match (self.keyword, word) {
            (Token::Test, "at") if depth == 1 && self.token(at - 1) != Token::By => {
                return Some(Token::At);
            }
            (Token::Test, "expect") if depth == 1 => return Some(Token::Expect),
            (Token::Test, "by") if depth == 1 && follows_operand => return Some(Token::By),
            (Token::Rule | Token::Property, "by") if follows_operand => return Some(Token::By),
            (Token::Use, "as") if follows_operand => return Some(Token::As),
            (_, "allow") if follows_operand => return Some(Token::Allow),
            (_, "each") if depth == 0 && self.token(at - 1) == Token::For => {
                return Some(Token::Each);
            }
            (Token::Rule | Token::Property, _) if !self.in_header => {
                if let Some(effect) = self.effect_keyword(at) {
                    return Some(effect);
                }
            }
            _ => {}
        }
        if follows_operand {
            let takes_clauses = depth == 0 && (self.in_header || !self.has_rule_header());
            return infix_keyword(word).or_else(|| clause_keyword(word).filter(|_| takes_clauses));
        }
        match word {
            "if" => Some(Token::If),
            "not" => Some(Token::Not),
            "true" => Some(Token::True),
            "false" => Some(Token::False),
            _ => temporal_keyword(word).filter(|&keyword| self.has_operand(keyword, at + 1)),
        }
    }

    /// Whether what follows a word such as `next` shows it to be an operator, not a name.
    fn has_operand(&self, keyword: Token, at: usize) -> bool {
        let touches_next = |at: usize| {
            self.lexemes
                .get(at + 1)
                .is_some_and(|next| next.span.start == self.lexemes[at].span.end)
        };
        match self.token(at) {
            Token::OpenBracket => takes_bound(keyword),
            Token::OpenParen | Token::Number | Token::Text | Token::Not => true,
            Token::Minus => touches_next(at) && !touches_next(at - 1),
            Token::Name if self.keyword == Token::Test || self.token(at + 1) == Token::Colon => {
                false
            }
            Token::Name if self.has_rule_header() && self.in_header => false,
            Token::Name if self.starts_item(at) => false,
            Token::Name if self.keyword == Token::Rule && self.effect_keyword(at).is_some() => {
                false
            }
            _ => self.is_operand_word(at) || self.word(at) == "if" && self.shares_line(at),
        }
    }

    fn effect_keyword(&self, at: usize) -> Option<Token> {
        use Token::*;
        let before = self.token(at - 1);
        let starts_statement = matches!(before, Then | Else | OpenBrace | Comma | Semicolon)
            || before == Colon && self.outer_nesting.is_empty()
            || ends_operand(before);
        let has_target = || {
            let is_assigned = self.token(at + 1) == Name && self.token(at + 2) == Assign;
            (self.is_operand_word(at + 1) || is_assigned) && !self.starts_next_item(at + 1)
        };
        let stands_alone = || match self.token(at + 1) {
            Name => matches!(infix_keyword(self.word(at + 1)), None | Some(Else | If)),
            after => matches!(after, LineBreak | CloseBrace | Comma | Semicolon),
        };
        match self.word(at) {
            _ if !starts_statement => None,
            "set" if has_target() => Some(Set),
            "scale" if has_target() => Some(Scale),
            "limit" if has_target() => Some(Limit),
            "emit" if has_target() => Some(Emit),
            "halt" if stands_alone() => Some(Halt),
            "resume" if stands_alone() => Some(Resume),
            _ => None,
        }
    }

    fn starts_next_item(&self, at: usize) -> bool {
        !self.shares_line(at) && self.starts_item(at)
    }

    fn track(&mut self, at: usize) {
        use Token::*;
        let floor = self.outer_nesting.last().map_or(0, |outer| outer.0 + 1);
        match self.token(at) {
            Follows | Never => self.has_pattern = true,
            Arrow if self.is_among_letters() => {}
            token @ (OpenParen | OpenBracket | OpenBound | OpenBrace | OpenFilter) => {
                if token == OpenFilter {
                    self.filter_depth = Some(self.outer_nesting.len());
                }
                self.outer_nesting.push((self.nesting, self.prefixes, token == OpenBound));
                (self.nesting, self.prefixes) = (self.nesting + 1, 0);
            }
            CloseParen | CloseBracket | CloseBrace => {
                let (nesting, prefixes, is_bound) = self.outer_nesting.pop().unwrap_or_default();
                (self.nesting, self.prefixes) = (nesting, prefixes);
                self.filter_depth.take_if(|depth| *depth == self.outer_nesting.len());
                if is_bound {
                    self.bound_closed_at = at;
                }
            }
            Colon if self.outer_nesting.is_empty() => self.in_header = false,
            Comma | Semicolon => (self.nesting, self.prefixes) = (floor, 0),
            If if self.follows_operand(at) => (self.nesting, self.prefixes) = (floor, 0),
            If | Arrow => self.nesting += 1,
            Caret => (self.nesting, self.prefixes) = (self.nesting + 1, self.prefixes + 1),
            Minus if self.follows_operand(at) => {}
            Minus | Not | Prev | Next | Once | Historically | Eventually | Always => {
                (self.nesting, self.prefixes) = (self.nesting + 1, self.prefixes + 1);
            }
            And | Or | Then | Else | Colon | Assign | At => {
                self.nesting -= std::mem::take(&mut self.prefixes);
            }
            _ => {}
        }
    }
}

//! Parses a file item by item, and builds the tree for the grammar.

use std::sync::Arc;

use lalrpop_util::ErrorRecovery;

use crate::ast::*;
use crate::explain::{ParseError, explain, foreign_spellings};
use crate::grammar::ItemParser;
use crate::keywords::{Extent, mark_item};
use crate::lexer::{Lexeme, Token, lex};
use crate::problem::{Code, Problem, Span};
use crate::{MAX_DEPTH, MAX_FILE_BYTES};

/// After this many errors in one item, the rest of it is not worth parsing.
const MAX_RECOVERIES: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct File {
    /// Each with the byte at which it starts.
    pub items: Vec<(usize, Arc<Item>)>,
}

/// Always gives a tree; syntax errors are in the items that have them.
pub fn parse(text: &str) -> File {
    if text.len() > MAX_FILE_BYTES {
        let message = format!("a source file may have at most {} MiB", MAX_FILE_BYTES >> 20);
        let mut builder = Builder::new("");
        builder.problems.push(Problem::new(Code::Limit, Span::default(), message));
        let head = (Name::default(), ItemKind::Broken(None), Vec::new());
        return File { items: vec![(0, Arc::new(builder.finish(head, String::new())))] };
    }
    let (mut lexemes, docs) = lex(text);
    let (mut rest, mut docs) = (&mut lexemes[..], docs.into_iter().peekable());
    let mut items = Vec::new();
    while !rest.is_empty() {
        let extent = mark_item(text, rest);
        let (own, later) = rest.split_at_mut(extent.len);
        let whole = own[0].span.to(own[extent.len - 1].span);
        let lines = std::iter::from_fn(|| docs.next_if(|doc| doc.start < whole.start));
        let doc: Vec<_> = lines.map(|doc| text[doc.bytes(0)]["///".len()..].trim()).collect();
        while docs.next_if(|doc| doc.start < whole.end).is_some() {}
        for Lexeme { span, .. } in &mut *own {
            *span = Span::new(span.start - whole.start, span.end - whole.start);
        }
        let mut builder = Builder::new(&text[whole.bytes(0)]);
        let head = builder.parse(own, &extent);
        items.push((whole.start as usize, Arc::new(builder.finish(head, doc.join("\n")))));
        rest = later;
    }
    File { items }
}

pub(crate) type Head = (Name, ItemKind, Vec<Clause>);

pub struct Builder<'t> {
    text: &'t str,
    exprs: Vec<Expr>,
    problems: Vec<Problem>,
    errors: Vec<ParseError>,
}

impl<'t> Builder<'t> {
    fn new(text: &'t str) -> Builder<'t> {
        Builder { text, exprs: Vec::new(), problems: Vec::new(), errors: Vec::new() }
    }

    fn finish(self, (name, kind, clauses): Head, doc: String) -> Item {
        let Builder { text, exprs, problems, .. } = self;
        Item { text: text.into(), doc, name, kind, clauses, exprs, problems }
    }

    fn parse(&mut self, lexemes: &[Lexeme], extent: &Extent) -> Head {
        let too_deep = extent.too_deep.map(|span| {
            Problem::new(Code::Limit, span, format!("this nests more than {MAX_DEPTH} deep"))
        });
        if let Some(refusal) = too_deep {
            self.problems.push(refusal);
            return self.broken(lexemes, extent.keyword);
        }
        let colon = lexemes.iter().position(|lexeme| lexeme.token == Token::Colon);
        let header = colon.filter(|_| extent.keyword == Token::Query).map(|colon| colon + 1);
        let (lexemes, epl) = lexemes.split_at(header.unwrap_or(lexemes.len()));
        self.problems.extend(foreign_spellings(self.text, lexemes));
        self.exprs.reserve(lexemes.len() / 2);
        let tokens = lexemes.iter().map(|at| Ok((at.span.start, at.token, at.span.end)));
        let parsed = ItemParser::new().parse(self, tokens);
        // What follows the first error mostly follows from it.
        let first = self.errors.first().or(parsed.as_ref().err());
        self.problems.extend(first.map(|error| explain(error, self.text, lexemes)));
        let mut head = parsed.unwrap_or_else(|_| self.broken(lexemes, extent.keyword));
        if let ItemKind::Query(_, select) = &mut head.1 {
            match crate::query::parse(self, lexemes[lexemes.len() - 1].span, epl) {
                Ok(parsed) => **select = parsed,
                Err(problem) => {
                    self.problems.push(*problem);
                    return self.broken(lexemes, extent.keyword);
                }
            }
        }
        head
    }

    pub(crate) fn source(&self, span: Span) -> &'t str {
        &self.text[span.bytes(0)]
    }

    fn broken(&self, lexemes: &[Lexeme], keyword: Token) -> Head {
        use Token::*;
        let namespace = match keyword {
            Const | Let | Var | Fn | Event | Action | Query => Some(Namespace::Value),
            Type | Enum => Some(Namespace::Type),
            Rule | Property | Assume | Prove => Some(Namespace::Check),
            _ => None,
        };
        let name = lexemes.iter().take(3).find(|lexeme| lexeme.token == Name);
        let kind = ItemKind::Broken(name.and(namespace));
        (name.map(|name| self.name(name.span)).unwrap_or_default(), kind, Vec::new())
    }

    pub(crate) fn recover(
        &mut self,
        at: u32,
        recovery: ErrorRecovery<u32, Token, ()>,
    ) -> Result<ExprId, ParseError> {
        self.errors.push(recovery.error);
        if self.errors.len() > MAX_RECOVERIES {
            return Err(ParseError::User { error: () });
        }
        Ok(self.add(Span::new(at, at), ExprKind::Missing))
    }

    pub(crate) fn name(&self, span: Span) -> Name {
        Name { text: self.text[span.bytes(0)].into(), span }
    }

    pub(crate) fn unquote(&mut self, span: Span) -> Name {
        let mut chars = self.text[Span::new(span.start + 1, span.end - 1).bytes(0)].chars();
        let mut text = String::new();
        while let Some(next) = chars.next() {
            text.push(match (next == '\\').then(|| chars.next()).flatten() {
                None => next,
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some(escaped @ ('\\' | '"' | '\'')) => escaped,
                Some(other) => {
                    let problem =
                        Problem::new(Code::Syntax, span, format!("`\\{other}` is no escape"));
                    self.problems.push(problem.help(r#"the escapes are \n, \r, \t, \" and \\"#));
                    break;
                }
            });
        }
        Name { text: text.into(), span }
    }

    fn span(&self, id: ExprId) -> Span {
        self.exprs[id.0 as usize].span
    }

    pub(crate) fn add(&mut self, span: Span, kind: ExprKind) -> ExprId {
        self.exprs.push(Expr { span, kind });
        ExprId(self.exprs.len() as u32 - 1)
    }

    pub(crate) fn prefix(&mut self, first: Span, last: ExprId, kind: ExprKind) -> ExprId {
        self.add(first.to(self.span(last)), kind)
    }

    pub(crate) fn postfix(&mut self, first: ExprId, last: Span, kind: ExprKind) -> ExprId {
        self.add(self.span(first).to(last), kind)
    }

    pub(crate) fn infix(&mut self, first: ExprId, last: ExprId, kind: ExprKind) -> ExprId {
        self.prefix(self.span(first), last, kind)
    }

    pub(crate) fn binary(&mut self, left: ExprId, op: Binary, right: ExprId) -> ExprId {
        self.infix(left, right, ExprKind::Binary(op, left, right))
    }

    /// Keeps a run of `and`, or of `or`, in one node, so that it does not nest.
    pub(crate) fn chain(&mut self, left: ExprId, op: Token, right: ExprId) -> ExprId {
        let end = self.span(right).end;
        let node = &mut self.exprs[left.0 as usize];
        match (&mut node.kind, op) {
            (ExprKind::And(all), Token::And) | (ExprKind::Or(all), Token::Or) => {
                all.push(right);
                node.span.end = end;
                left
            }
            (_, Token::And) => self.infix(left, right, ExprKind::And(vec![left, right])),
            _ => self.infix(left, right, ExprKind::Or(vec![left, right])),
        }
    }

    pub(crate) fn named_type(&self, path: Path, unit: Option<Span>) -> Type {
        let span = path_span(&path).to(unit.unwrap_or(path_span(&path)));
        let unit = unit.map(|span| self.name(Span::new(span.start + 1, span.end - 1)));
        Type { span, kind: TypeKind::Named(path, unit), domain: None }
    }

    pub(crate) fn test_line(
        &self,
        at: Span,
        time: ExprId,
        event: Option<(Path, Option<ExprId>)>,
        expectations: Option<Vec<Phrase>>,
    ) -> TestLine {
        let expectations = expectations.unwrap_or_default();
        let last = match (expectations.last(), &event) {
            (Some(phrase), _) => phrase.span,
            (None, Some((path, fields))) => fields.map_or(path_span(path), |id| self.span(id)),
            (None, None) => self.span(time),
        };
        TestLine { span: at.to(last), time, event, expectations }
    }

    pub(crate) fn phrase(
        &self,
        head: Path,
        subject: Option<Path>,
        by: Option<Path>,
        fields: Option<ExprId>,
    ) -> Phrase {
        let words = path_span(by.as_ref().or(subject.as_ref()).unwrap_or(&head));
        let span = path_span(&head).to(fields.map_or(words, |id| self.span(id)));
        Phrase { span, head, subject, by, fields }
    }
}

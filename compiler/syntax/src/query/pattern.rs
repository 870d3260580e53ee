//! What stands in `pattern [...]`. Tightest first: guards, `every` and `not`, `until`, `and`, `or`, `->`.

use super::tree::{EventPattern, PatternKind};
use super::{Parsed, Parser};
use crate::ast::ExprId;
use crate::lexer::Token;
use crate::problem::Span;

impl Parser<'_, '_> {
    pub(super) fn pattern(&mut self) -> Parsed<EventPattern> {
        let and = |p: &mut Self| p.several("and", PatternKind::And, Self::repetition);
        let or = |p: &mut Self| p.several("or", PatternKind::Or, and);
        let pattern = self.nested(|p| p.several("->", PatternKind::Sequence, or))?;
        if self.sees("- [") {
            let help = "write `->`; the query's `capacity` bounds its open matches";
            return self.unsupported(self.here(), "`-[n]>`", help);
        }
        Ok(pattern)
    }

    fn since(&self, start: Span, kind: PatternKind) -> EventPattern {
        EventPattern { span: start.to(self.last), kind }
    }

    fn several(
        &mut self,
        sign: &str,
        kind: fn(Vec<EventPattern>) -> PatternKind,
        part: impl FnMut(&mut Self) -> Parsed<EventPattern>,
    ) -> Parsed<EventPattern> {
        let (start, mut parts) = (self.here(), self.separated(sign, part)?);
        Ok(if parts.len() == 1 { parts.remove(0) } else { self.since(start, kind(parts)) })
    }

    fn repetition(&mut self) -> Parsed<EventPattern> {
        let (start, range) = (self.here(), self.range()?);
        let body = self.qualified()?;
        let until = self.eat("until").then(|| self.qualified().map(Box::new)).transpose()?;
        if range.is_none() && until.is_none() {
            return Ok(body);
        }
        let [least, most] = range.unwrap_or_default();
        Ok(self.since(start, PatternKind::Repeat { body: body.into(), least, most, until }))
    }

    fn range(&mut self) -> Parsed<Option<[Option<ExprId>; 2]>> {
        if !self.eat("[") {
            return Ok(None);
        }
        let least = (!self.sees(":")).then(|| self.expr()).transpose()?;
        let most = match self.eat(":") {
            true => (!self.sees("]")).then(|| self.expr()).transpose()?,
            false => least,
        };
        self.expect("]")?;
        Ok(Some([least, most]))
    }

    fn qualified(&mut self) -> Parsed<EventPattern> {
        self.refuse(&["every - distinct"], "write `every`, and `output first` with `group by`")?;
        let start = self.here();
        let kind = match () {
            () if self.eat("every") => PatternKind::Every,
            () if self.eat("not") => PatternKind::Not,
            () => return self.guarded(),
        };
        let operand =
            self.nested(if self.sees("[") { Self::repetition } else { Self::qualified })?;
        Ok(self.since(start, kind(operand.into())))
    }

    fn guarded(&mut self) -> Parsed<EventPattern> {
        let (start, body) = (self.here(), self.primary()?);
        let kind = if self.eat("where") {
            self.refuse(&["timer : withinmax"], "write `timer:within`, with `limit` or `[n]`")?;
            if !self.eat("timer : within") {
                return self.expected("`timer:within(...)`");
            }
            PatternKind::Within(body.into(), self.parenthesised()?)
        } else if self.eat("while") {
            PatternKind::While(body.into(), self.parenthesised()?)
        } else {
            return Ok(body);
        };
        Ok(self.since(start, kind))
    }

    fn primary(&mut self) -> Parsed<EventPattern> {
        self.refuse(&["timer : at", "timer : schedule"], "write `every timer:interval(...)`")?;
        self.refuse(&["timer : within"], "by itself it is a guard: `b where timer:within(2 s)`")?;
        let start = self.here();
        if self.eat("(") {
            let inner = self.pattern()?;
            self.expect(")")?;
            return Ok(inner);
        }
        let kind = if self.eat("timer : interval") {
            PatternKind::Interval(self.parenthesised()?)
        } else {
            let tag = (self.token(1) == Token::Assign).then(|| self.word()).transpose()?;
            self.eat("=");
            PatternKind::Event(self.filtered(tag)?)
        };
        self.refuse(&["@"], "drop the annotation; every part that an event fits sees it")?;
        Ok(self.since(start, kind))
    }

    fn parenthesised(&mut self) -> Parsed<ExprId> {
        self.expect("(")?;
        let inner = self.expr()?;
        self.expect(")").map(|_| inner)
    }
}

//! Expressions in EPL's spellings and this language's, as the same tree that rules have.

use super::tree::Aggregate;
use super::{Parsed, Parser};
use crate::Problem;
use crate::ast::{Binary, Collection, Comparison, ExprId, ExprKind, Reduce};
use crate::explain::unknown_unit;
use crate::lexer::Token;
use crate::problem::Span;
use crate::unit::{Dimension, Unit};

const AGGREGATES: [(&str, Aggregate); 8] = [
    ("count", Aggregate::Count),
    ("sum", Aggregate::Sum),
    ("avg", Aggregate::Average),
    ("min", Aggregate::Min),
    ("max", Aggregate::Max),
    ("stddev", Aggregate::Deviation),
    ("first", Aggregate::First),
    ("last", Aggregate::Last),
];

/// Functions that EPL has in any letter case, or after `Math.`.
const FUNCTIONS: [&str; 16] = [
    "tan", "asin", "acos", "atan", "abs", "min", "max", "sqrt", "hypot", "sin", "cos", "atan2",
    "exp", "floor", "ln", "coalesce",
];

/// EPL's other functions, each with what to write instead.
const MISSING: [(&[&str], &str); 6] = [
    (
        &["median (", "avedev (", "rate (", "leaving ("],
        "the aggregates are count, sum, avg, min, max, stddev, first and last",
    ),
    (
        &["window (", "sorted (", "maxby (", "minby (", "nth ("],
        "write `first`, `last`, `min` or `max`",
    ),
    (
        &["firstever (", "lastever (", "countever (", "maxever (", "minever ("],
        "aggregate a stream that has no window",
    ),
    (
        &["prev (", "prior (", "prevtail (", "prevwindow (", "prevcount ("],
        "write `previous(x)`, or `first(x)` over `#length(2)`",
    ),
    (&["cast (", "instanceof (", "typeof ("], "types are fixed; `int(x)` and `float(x)` convert"),
    (
        &["exists (", "current_timestamp"],
        "write `x is not null` for a field, and `now` for the time",
    ),
];

impl Parser<'_, '_> {
    fn node(&mut self, start: Span, kind: ExprKind) -> ExprId {
        self.b.add(start.to(self.last), kind)
    }

    pub(super) fn expr(&mut self) -> Parsed<ExprId> {
        let and = |p: &mut Self| p.chain("and", ExprKind::And, Self::negation);
        self.nested(|p| p.chain("or", ExprKind::Or, and))
    }

    /// What follows an open parenthesis.
    pub(super) fn arguments(&mut self) -> Parsed<Vec<ExprId>> {
        let all = if self.sees(")") { Vec::new() } else { self.separated(",", Self::expr)? };
        self.expect(")").map(|_| all)
    }

    fn chain(
        &mut self,
        word: &str,
        kind: fn(Vec<ExprId>) -> ExprKind,
        part: impl FnMut(&mut Self) -> Parsed<ExprId>,
    ) -> Parsed<ExprId> {
        let (start, parts) = (self.here(), self.separated(word, part)?);
        Ok(if let [only] = parts[..] { only } else { self.node(start, kind(parts)) })
    }

    fn negation(&mut self) -> Parsed<ExprId> {
        let start = self.here();
        if !self.eat("not") {
            return self.comparison();
        }
        let operand = self.nested(Self::negation)?;
        Ok(self.node(start, ExprKind::Not(operand)))
    }

    fn comparison(&mut self) -> Parsed<ExprId> {
        use Comparison::*;
        let (start, left) = (self.here(), self.or_else()?);
        let signs = [
            ("< >", NotEqual),
            ("!=", NotEqual),
            ("=", Equal),
            ("==", Equal),
            ("<", Less),
            ("<=", LessEqual),
            (">", Greater),
            (">=", GreaterEqual),
        ];
        if let Some((_, op)) = signs.into_iter().find(|sign| self.eat(sign.0)) {
            let right = self.or_else()?;
            return Ok(self.node(start, ExprKind::Compare(op, left, right)));
        }
        let (is_negated, kind) = if self.eat("is") {
            let is_negated = !self.eat("not");
            if !self.eat("null") {
                return self.unsupported(
                    self.last,
                    "`is` before anything but `null`",
                    "write `=` or `<>`",
                );
            }
            let known = self.b.add(self.last, ExprKind::Name("known".into()));
            (is_negated, ExprKind::Call(known, vec![left]))
        } else {
            let is_negated = self.eat("not");
            self.refuse(&["like", "regexp"], "strings compare with `=`, `<>` and `in (...)`")?;
            self.refuse(&["||"], "strings cannot be joined; for logic write `or`")?;
            match () {
                () if self.eat("between") => (is_negated, self.between(start, left)?),
                () if self.eat("in") => (is_negated, self.membership(start, left)?),
                () if is_negated => return self.expected("`in` or `between`"),
                () => return Ok(left),
            }
        };
        let test = self.node(start, kind);
        Ok(if is_negated { self.node(start, ExprKind::Not(test)) } else { test })
    }

    fn between(&mut self, start: Span, value: ExprId) -> Parsed<ExprKind> {
        let low = self.or_else()?;
        self.expect("and")?;
        let high = self.or_else()?;
        Ok(self.range_test(start, value, [low, high], [true; 2]))
    }

    /// EPL takes the ends of a range in either order.
    fn range_test(
        &mut self,
        start: Span,
        value: ExprId,
        [a, b]: [ExprId; 2],
        are_included: [bool; 2],
    ) -> ExprKind {
        let ops = are_included.map(|is| if is { Comparison::LessEqual } else { Comparison::Less });
        let orders = [[a, b], [b, a]].map(|[low, high]| {
            let above = self.node(start, ExprKind::Compare(ops[0], low, value));
            let below = self.node(start, ExprKind::Compare(ops[1], value, high));
            self.node(start, ExprKind::And(vec![above, below]))
        });
        ExprKind::Or(orders.into())
    }

    /// `in (a, b)`, `in [a:b)`, and this language's `in a..b` and `in xs`.
    fn membership(&mut self, start: Span, value: ExprId) -> Parsed<ExprKind> {
        let (open, includes_low) = (self.here(), self.sees("["));
        if !(self.eat("(") || self.eat("[")) {
            let collection = self.collection()?;
            return Ok(ExprKind::In(value, collection));
        }
        let options = self.separated(",", Self::expr)?;
        if let ([low], true) = (&options[..], self.eat(":")) {
            let (high, includes_high) = (self.expr()?, self.eat("]"));
            if !includes_high {
                self.expect(")")?;
            }
            return Ok(self.range_test(start, value, [*low, high], [includes_low, includes_high]));
        }
        self.expect(if includes_low { "]" } else { ")" })?;
        Ok(ExprKind::In(value, Collection::Array(self.node(open, ExprKind::List(options)))))
    }

    fn collection(&mut self) -> Parsed<Collection> {
        let first = self.or_else()?;
        Ok(if self.eat("..") {
            Collection::Range(first, self.or_else()?)
        } else {
            Collection::Array(first)
        })
    }

    fn or_else(&mut self) -> Parsed<ExprId> {
        use Binary::*;
        let product = |p: &mut Self| {
            p.infix(&[("*", Multiply), ("/", Divide), ("%", Remainder)], Self::signed)
        };
        let sum = |p: &mut Self| p.infix(&[("+", Add), ("-", Subtract)], product);
        self.infix(&[("??", OrElse)], sum)
    }

    fn infix(
        &mut self,
        signs: &[(&str, Binary)],
        part: impl Fn(&mut Self) -> Parsed<ExprId>,
    ) -> Parsed<ExprId> {
        let (start, mut left) = (self.here(), part(self)?);
        while let Some(&(_, op)) = signs.iter().find(|sign| self.eat(sign.0)) {
            if op == Binary::Divide {
                // EPL's `/` never truncates.
                let float = self.b.add(self.last, ExprKind::Name("float".into()));
                left = self.node(start, ExprKind::Call(float, vec![left]));
            }
            let right = part(self)?;
            left = self.b.binary(left, op, right);
        }
        Ok(left)
    }

    fn signed(&mut self) -> Parsed<ExprId> {
        let start = self.here();
        if self.eat("-") {
            let operand = self.nested(Self::signed)?;
            return Ok(self.node(start, ExprKind::Negate(operand)));
        }
        let mut value = self.operand()?;
        loop {
            let kind = if !self.sees(". *") && self.eat(".") {
                ExprKind::Member(value, self.word()?)
            } else if self.eat("[") {
                let index = self.expr()?;
                self.expect("]")?;
                ExprKind::Index(value, index)
            } else if self.eat("(") {
                ExprKind::Call(value, self.arguments()?)
            } else {
                return Ok(value);
            };
            value = self.node(start, kind);
        }
    }

    fn operand(&mut self) -> Parsed<ExprId> {
        let start = self.here();
        if self.sees("( select") || self.sees("select") {
            let help =
                "give it a query of its own, and read that query's latest row as `name.field`";
            return self.unsupported(start, "a subquery", help);
        }
        MISSING.iter().try_for_each(|(names, help)| self.refuse(names, help))?;
        let kind = match self.token(0) {
            Token::Number => return self.number(),
            Token::Text | Token::Quoted => {
                self.advance();
                ExprKind::Text(self.b.unquote(start).text)
            }
            _ if self.eat("(") => {
                let inner = self.expr()?;
                self.expect(")")?;
                ExprKind::Paren(inner)
            }
            _ if self.eat("[") => {
                let items = self.separated(",", Self::expr)?;
                self.expect("]")?;
                ExprKind::List(items)
            }
            _ if self.eat("true") => ExprKind::Bool(true),
            _ if self.eat("false") => ExprKind::Bool(false),
            _ if self.eat("null") => ExprKind::Name("unknown".into()),
            _ if self.eat("case") => return self.case(start),
            _ if self.eat("if") => {
                let condition = self.expr()?;
                self.expect("then")?;
                let then = self.expr()?;
                ExprKind::If(condition, then, self.eat("else").then(|| self.expr()).transpose()?)
            }
            _ if !self.sees_value() => return self.expected("a value"),
            _ if self.eat("Math .") || self.token(1) == Token::OpenParen => self.call(start)?,
            _ => ExprKind::Name(self.word()?.text),
        };
        Ok(self.node(start, kind))
    }

    /// With its unit. `1 min 30 sec` is a sum.
    fn number(&mut self) -> Parsed<ExprId> {
        let mut total = None;
        loop {
            let digits = self.advance();
            let spelled = Unit::parse(&self.text(0).to_lowercase());
            let is_time = spelled.is_some_and(|unit| unit.dimension == Dimension::TIME);
            let has_unit = self.token(0) == Token::Unit || is_time && self.text(0).len() > 2;
            if !has_unit && self.sees_name() && self.here().start == digits.end {
                return Err(self.misfit_suffix(digits).into());
            }
            let unit = has_unit.then(|| self.advance());
            let part = self.node(digits, ExprKind::Number { digits, unit });
            let sum = total.map_or(part, |total| self.b.binary(total, Binary::Add, part));
            if !(has_unit && is_time && self.token(0) == Token::Number) {
                return Ok(sum);
            }
            total = Some(sum);
        }
    }

    /// For a word that touches a number. EPL has Java's `5d`, `5f` and `5L`, and `5d` looks like days.
    fn misfit_suffix(&self, digits: Span) -> Problem {
        let (word, number) = (self.text(0), self.b.source(digits));
        let problem = unknown_unit(word, self.here());
        let help = match word {
            "d" | "D" => {
                format!("write `{number} days` for a time; a plain `{number}` serves as a double")
            }
            "f" | "F" | "l" => format!("a number takes no type suffix: write `{number}`"),
            _ => return problem,
        };
        Problem { edit: None, ..problem }.help(help)
    }

    /// A `when` that is null is passed over only if the result does not depend on it.
    fn case(&mut self, start: Span) -> Parsed<ExprId> {
        let subject = (!self.sees("when")).then(|| self.expr()).transpose()?;
        self.expect("when")?;
        let arms = self.separated("when", |p| {
            let (at, mut test) = (p.here(), p.expr()?);
            if let Some(subject) = subject {
                test = p.node(at, ExprKind::Compare(Comparison::Equal, subject, test));
            }
            p.expect("then")?;
            Ok((test, p.expr()?))
        })?;
        let otherwise = match self.eat("else") {
            true => self.expr()?,
            false => self.b.add(self.here(), ExprKind::Name("unknown".into())),
        };
        self.expect("end")?;
        let choose = |rest, (test, value)| self.node(start, ExprKind::If(test, value, Some(rest)));
        Ok(arms.into_iter().rev().fold(otherwise, choose))
    }

    fn call(&mut self, start: Span) -> Parsed<ExprKind> {
        let name = self.word()?;
        let lower = name.text.to_lowercase();
        let aggregate = AGGREGATES.iter().find(|it| it.0 == lower).map(|it| it.1);
        let is_built_in = aggregate.is_some() || FUNCTIONS.contains(&lower.as_str());
        let text = if is_built_in { lower.as_str().into() } else { name.text };
        self.expect("(")?;
        self.refuse(&["distinct"], "`group by` that value in one query, and count in another")?;
        if aggregate == Some(Aggregate::Count) && (self.eat("* )") || self.eat("* ,")) {
            let condition = (self.b.source(self.last) == ",").then(|| self.last_argument());
            return Ok(ExprKind::Aggregate(Aggregate::Count, None, condition.transpose()?));
        }
        let function = self.b.add(name.span, ExprKind::Name(text));
        if self.eat(")") {
            return Ok(ExprKind::Call(function, Vec::new()));
        }
        let first = self.expr()?;
        if self.eat("for") {
            return self.comprehension(function, first);
        }
        let is_extreme = matches!(aggregate, Some(Aggregate::Min | Aggregate::Max));
        if let Some(op) =
            aggregate.filter(|_| !is_extreme || self.sees(")") || self.sees(", filter :"))
        {
            let condition = if self.eat(",") {
                Some(self.last_argument()?)
            } else {
                self.expect(")").map(|_| None)?
            };
            return Ok(ExprKind::Aggregate(op, Some(first), condition));
        }
        let mut all = vec![first];
        all.extend(if self.eat(",") {
            self.arguments()?
        } else {
            self.expect(")").map(|_| Vec::new())?
        });
        if lower != "coalesce" {
            return Ok(ExprKind::Call(function, all));
        }
        let or_else =
            |left, &right| self.node(start, ExprKind::Binary(Binary::OrElse, left, right));
        Ok(ExprKind::Paren(all[1..].iter().fold(first, or_else)))
    }

    /// The filter of an aggregate.
    fn last_argument(&mut self) -> Parsed<ExprId> {
        self.eat("filter :");
        let condition = self.expr()?;
        self.expect(")").map(|_| condition)
    }

    fn comprehension(&mut self, function: ExprId, body: ExprId) -> Parsed<ExprKind> {
        let first = self.word()?;
        let (index, element) =
            if self.eat(",") { (Some(first), self.word()?) } else { (None, first) };
        self.expect("in")?;
        let source = self.collection()?;
        let filter = self.eat("if").then(|| self.expr()).transpose()?;
        self.expect(")")?;
        let function = Some(function);
        Ok(ExprKind::Reduce(Box::new(Reduce { function, body, index, element, source, filter })))
    }
}

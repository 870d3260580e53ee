//! Reads a temporal formula in plain English.

use wai_syntax::ast::{Bound, ExprId, ExprKind, Item, Tense};

/// The reading of anything longer would be no help.
const MAX_BYTES: u32 = 2000;

/// Nothing unless the expression has a temporal operator.
pub fn read(item: &Item, id: ExprId) -> Option<String> {
    let span = item[id].span;
    let mut reader = Reader { item, is_temporal: false };
    let reading = (span.end - span.start <= MAX_BYTES).then(|| reader.clause(id))?;
    reader.is_temporal.then_some(reading)
}

struct Reader<'a> {
    item: &'a Item,
    is_temporal: bool,
}

impl Reader<'_> {
    fn source(&self, id: ExprId) -> String {
        let text = &self.item.text[self.item[id].span.bytes(0)];
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn clause(&mut self, id: ExprId) -> String {
        let item = self.item;
        let mut joined = |all: &[ExprId], word| {
            all.iter().map(|&it| self.part(it)).collect::<Vec<_>>().join(word)
        };
        match &item[id].kind {
            ExprKind::Paren(inner) => self.clause(*inner),
            ExprKind::And(all) => joined(all, " and "),
            ExprKind::Or(all) => joined(all, " or "),
            ExprKind::Not(inner) => format!("it is false that {}", self.part(*inner)),
            &ExprKind::Implies(condition, then) | &ExprKind::If(condition, then, None) => {
                format!("if {}, then {}", self.clause(condition), self.clause(then))
            }
            &ExprKind::If(condition, then, Some(other)) => {
                let (condition, then) = (self.clause(condition), self.part(then));
                format!("if {condition}, then {then}; otherwise {}", self.clause(other))
            }
            _ => match self.temporal(id) {
                Some(reading) => {
                    self.is_temporal = true;
                    reading
                }
                None => format!("`{}`", self.source(id)),
            },
        }
    }

    /// An operand, in parentheses if it has parts of its own.
    fn part(&mut self, id: ExprId) -> String {
        let reading = self.clause(id);
        if reading.matches('`').count() == 2 && reading.starts_with('`') && reading.ends_with('`') {
            return reading;
        }
        format!("({reading})")
    }

    fn temporal(&mut self, id: ExprId) -> Option<String> {
        let item = self.item;
        Some(match &item[id].kind {
            &ExprKind::Prev(p) => format!("{} held at the step before", self.part(p)),
            &ExprKind::Next(p) => format!("{} holds at the next step", self.part(p)),
            &ExprKind::Sometime(tense, bound, p) => {
                format!("{} {} at some step {}", self.part(p), verb(tense), self.when(tense, bound))
            }
            &ExprKind::Throughout(tense, bound, p) => {
                format!(
                    "{} {} at every step {}",
                    self.part(p),
                    verb(tense),
                    self.when(tense, bound)
                )
            }
            &ExprKind::Stretch(tense, bound, p, q) => {
                let (p, q, verb, when) =
                    (self.part(p), self.part(q), verb(tense), self.when(tense, bound));
                let side = if tense == Tense::Past { "after" } else { "before" };
                format!(
                    "{q} {verb} at some step {when}, and {p} {verb} at every step {side} that one"
                )
            }
            ExprKind::Call(function, arguments) => {
                match (&self.source(*function)[..], &arguments[..]) {
                    ("rises", &[p]) => format!("{} has just become true", self.part(p)),
                    ("falls", &[p]) => format!("{} has just become false", self.part(p)),
                    ("held", &[p, time]) => {
                        format!(
                            "{} has held without a break for {}",
                            self.part(p),
                            self.source(time)
                        )
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    fn when(&self, tense: Tense, bound: Bound) -> String {
        let amount = |id: ExprId| match (&self.item[id].kind, self.source(id)) {
            (ExprKind::Number { unit: None, .. }, count) if count == "1" => "1 step".into(),
            (ExprKind::Number { unit: None, .. }, count) => count + " steps",
            (_, amount) => amount,
        };
        let is_zero = |&id: &ExprId| match self.item[id].kind {
            ExprKind::Number { digits, .. } => self.item.text[digits.bytes(0)].parse() == Ok(0.0),
            _ => false,
        };
        let (open, within, away) = match tense {
            Tense::Past => ("so far", "in the last", "ago"),
            Tense::Future => ("from now on", "within the next", "from now"),
        };
        match (bound.from.filter(|it| !is_zero(it)).map(amount), bound.to.map(amount)) {
            (None, None) => open.into(),
            (None, Some(to)) => format!("{within} {to}"),
            (Some(from), None) => format!("at least {from} {away}"),
            (Some(from), Some(to)) => format!("between {from} and {to} {away}"),
        }
    }
}

fn verb(tense: Tense) -> &'static str {
    if tense == Tense::Past { "held" } else { "holds" }
}

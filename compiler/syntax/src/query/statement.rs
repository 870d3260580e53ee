//! The clauses of `select`.

use super::tree::*;
use super::{Parsed, Parser};
use crate::ast::Name;
use crate::lexer::Token;

const WINDOWS: &str =
    "the windows are time, length, time_batch, length_batch, unique, lastevent and keepall";

impl Parser<'_, '_> {
    pub(super) fn statement(&mut self) -> Parsed<Select> {
        self.refuse(&["@"], "drop the annotation: the query has its name, and `///` describes it")?;
        self.refuse(&["create"], "declare an `event`, a `var` or another `query` instead")?;
        self.refuse(&["context"], "write `group by` to keep a result for each key")?;
        self.refuse(&["on", "update", "delete"], "a `rule` can `set` a `var` at a query's rows")?;
        self.refuse(&["expression"], "declare a `fn` beside the query")?;
        self.refuse(&["insert rstream", "insert irstream"], "only arriving rows are inserted")?;
        let mut select = Select::default();
        if self.eat("insert into") || self.eat("insert istream into") {
            select.into = Some(self.path()?);
            if self.sees("(") {
                let help = "name each value in the `select`, with `as`";
                return self.unsupported(self.here(), "a list of names after `insert into`", help);
            }
        }
        self.expect("select")?;
        let help = "a query that selects only aggregates and keys also has a row when events leave";
        self.refuse(&["rstream", "irstream"], help)?;
        self.eat("istream");
        select.is_distinct = self.eat("distinct");
        select.columns = self.separated(",", Self::column)?;
        self.expect("from")?;
        self.sources(&mut select)?;
        self.refuse(&["match_recognize"], "write `from pattern [...]`")?;
        if self.eat("where") {
            select.conditions.push(self.expr()?);
        }
        if self.eat("group by") {
            self.refuse(&["rollup (", "cube (", "grouping sets"], "write a query for each level")?;
            select.group_by = self.separated(",", Self::expr)?;
        }
        select.having = self.eat("having").then(|| self.expr()).transpose()?;
        select.output = self.eat("output").then(|| self.output()).transpose()?;
        if self.eat("order by") {
            select.order_by =
                self.separated(",", |p| Ok((p.expr()?, !p.eat("asc") && p.eat("desc"))))?;
        }
        if self.eat("limit") {
            select.limit = Some(self.expr()?);
            if self.eat(",") {
                select.offset = select.limit.replace(self.expr()?);
            } else if self.eat("offset") {
                select.offset = Some(self.expr()?);
            }
        }
        self.refuse(&["for"], "rows are handed on one by one")?;
        self.eat(";");
        if self.at < self.lexemes.len() {
            return self.expected("the end of the query").map_err(|problem| {
                let order = "select, from, where, group by, having, output, order by, limit";
                problem.help(format!("its clauses come in the order {order}")).into()
            });
        }
        Ok(select)
    }

    fn column(&mut self) -> Parsed<Column> {
        if self.eat("*") {
            return Ok(Column::All(self.last, None));
        }
        let value = self.expr()?;
        if self.eat(". *") {
            return Ok(match self.alias()? {
                None => Column::All(self.last, Some(value)),
                alias => Column::One(value, alias),
            });
        }
        Ok(Column::One(value, self.alias()?))
    }

    fn alias(&mut self) -> Parsed<Option<Name>> {
        (self.eat("as") || self.sees_name()).then(|| self.word()).transpose()
    }

    fn sources(&mut self, select: &mut Select) -> Parsed<()> {
        if self.sees("pattern @") {
            return self.unsupported(self.here(), "an annotation of a pattern", "drop it");
        }
        if self.eat("pattern [") {
            select.pattern = Some(self.pattern()?);
            self.expect("]")?;
            if ["#", ".", ",", "join", "inner", "unidirectional"].iter().any(|it| self.sees(it)) {
                let help = "give the pattern a query of its own, and select from that query";
                return self.unsupported(self.here(), "a window or a join on a pattern", help);
            }
            return Ok(());
        }
        select.streams.push(self.stream()?);
        loop {
            let help = "joins are inner; a pattern with `not` finds an event that has no partner";
            self.refuse(
                &["left outer", "right outer", "full outer", "left", "right", "full"],
                help,
            )?;
            if !(self.eat(",") || self.eat("inner join") || self.eat("join")) {
                return Ok(());
            }
            self.refuse(&["pattern ["], "to join a pattern, give it a query of its own")?;
            select.streams.push(self.stream()?);
            if self.eat("on") {
                select.conditions.push(self.expr()?);
            }
        }
    }

    fn stream(&mut self) -> Parsed<Stream> {
        if self.sees("sql :") || self.sees("method :") {
            let what = format!("a `{}:` source", self.text(0));
            return self.unsupported(self.here(), &what, "feed its data in as an event");
        }
        let mut source = self.filtered(None)?;
        if self.sees("[") {
            let help = "reduce the array, as in `max(x for x in xs)`";
            return self.unsupported(self.here(), "selecting contained events", help);
        }
        let window = (self.eat("#") || self.eat(".")).then(|| self.window()).transpose()?;
        if self.sees("#") || self.sees(".") {
            let help = "use one window, with `group by` for a result for each key";
            return self.unsupported(self.here(), "a second window on a stream", help);
        }
        self.refuse(&["retain - union", "retain - intersection"], "a stream has one window")?;
        source.alias = self.alias()?;
        Ok(Stream { source, window, is_unidirectional: self.eat("unidirectional") })
    }

    pub(super) fn filtered(&mut self, alias: Option<Name>) -> Parsed<Filtered> {
        if !self.sees_value() {
            return self.expected("an event");
        }
        let event = self.path()?;
        let filter = if self.eat("(") { self.arguments()? } else { Vec::new() };
        Ok(Filtered { event, filter, alias })
    }

    fn window(&mut self) -> Parsed<(crate::Span, Window)> {
        if self.token(1) == Token::Colon {
            self.word()?;
            self.advance();
        }
        let name = self.word()?;
        let arguments = if self.eat("(") { self.arguments()? } else { Vec::new() };
        let span = name.span.to(self.last);
        let lower = name.text.to_lowercase();
        let window = match (lower.as_str(), &arguments[..]) {
            ("time", &[period]) => Window::Time(period),
            ("length", &[count]) => Window::Length(count),
            ("time_batch", &[period]) => Window::TimeBatch(period),
            ("length_batch", &[count]) => Window::LengthBatch(count),
            ("unique", [_, ..]) => Window::Unique(arguments),
            ("lastevent", []) => Window::LastEvent,
            ("keepall", []) => Window::KeepAll,
            (word, _) => {
                let nearest = match word {
                    "time" | "ext_timed" | "time_order" | "timetolive" | "firsttime" => {
                        "time(10 s)"
                    }
                    "length" | "firstlength" | "sort" | "rank" => "length(10)",
                    "time_batch" | "ext_timed_batch" | "time_accum" | "time_length_batch" => {
                        "time_batch(10 s)"
                    }
                    "length_batch" | "expr_batch" => "length_batch(10)",
                    "unique" | "firstunique" | "groupwin" => "unique(id)",
                    "lastevent" | "firstevent" => "lastevent",
                    _ => return self.unsupported(span, &format!("the window `{word}`"), WINDOWS),
                };
                let what = match nearest.split('(').next() == Some(word) {
                    true => format!("`{word}` with {} arguments", arguments.len()),
                    false => format!("the window `{word}`"),
                };
                return self.unsupported(span, &what, &format!("the nearest is `#{nearest}`"));
            }
        };
        Ok((span, window))
    }

    fn output(&mut self) -> Parsed<OutputRate> {
        let start = self.last;
        let words = [("all", Keeps::All), ("first", Keeps::First), ("last", Keeps::Last)];
        let keeps = words.into_iter().find(|it| self.eat(it.0)).map_or(Keeps::Unsaid, |it| it.1);
        self.refuse(
            &["snapshot", "after", "at", "when"],
            "write `output last every 1 s` or `output all every 1 s`",
        )?;
        self.expect("every")?;
        let (every, counts_events) = (self.expr()?, self.eat("events"));
        Ok(OutputRate { span: start.to(self.last), keeps, every, counts_events })
    }
}

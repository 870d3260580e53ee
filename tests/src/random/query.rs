//! Queries: over one window, a join or a pattern, of any earlier events and rows.

use super::expr::Scope;
use super::{Feature, Generator};
use crate::model::{Event, Expr, KEYS, Kind, Op, Place, Query, Role, Ty, Val};

const RATES: [&str; 4] =
    ["output every $0", "output all every $0", "output first every $0", "output last every $0"];

impl Generator<'_> {
    /// The event that its rows are.
    pub(super) fn query(&mut self, name: String) -> Event {
        let role =
            self.pick(&[None, None, None, Some(Role::Hard), Some(Role::Soft { weight: 1.0 })]);
        self.sources = Some(Vec::new());
        let (from, is_single) = match self.rng.u32(..4) {
            0 if self.has(Feature::Joins) => (self.join(), false),
            1 if self.has(Feature::Matches) => (self.whole_match(), false),
            _ => (Expr::form("from $0", [self.stream(role.is_none(), true)]), true),
        };
        // A check over an action has to foresee its rows, which rules out some forms.
        let is_action = |&(_, event): &(usize, usize)| self.program.events[event].is_action;
        let gates = role.is_some() && self.sources.iter().flatten().any(is_action);
        let mut clauses = vec![from];
        if self.one_in(if is_single { 3 } else { 2 }) || role.is_some() && !is_single {
            clauses.push(Expr::form("where $0", [self.filter()]));
        }
        let mut columns = Vec::new();
        if (is_single || !gates) && !self.one_in(3) {
            columns.extend((0..self.rng.usize(1..=2)).map(|_| self.aggregate()));
            if let Some(key) = self.column(|ty| ty != Ty::Float).filter(|_| self.one_in(2)) {
                clauses.push(Expr::form("group by $0", [key.clone()]));
                columns.push(key);
            }
            if role.is_some() || self.one_in(3) {
                clauses.push(Expr::form("having $0", [self.test_of(columns[0].clone())]));
            }
        }
        if columns.is_empty() || self.one_in(3) {
            columns.extend((0..self.rng.usize(1..=2)).map(|_| self.selected()));
        }
        if !gates {
            clauses.extend(self.output(&columns[0]));
        }
        self.sources = None;
        let fields = columns.iter().enumerate().map(|it| self.field_of_rows(it.0, it.1)).collect();
        let query = Query { role, capacity: self.capacity(), columns, clauses };
        let mut rows = Event { name, fields, query: Some(query), ..Event::default() };
        if let Some(key) = rows.fields.iter_mut().rfind(|field| field.kind == Kind::Int)
            && self.sometimes(Feature::Slices, 3)
        {
            key.name = KEYS[0].into();
        }
        rows
    }

    fn field_of_rows(&mut self, index: usize, value: &Expr) -> Place {
        let kind = match value.ty {
            Ty::Int => Kind::Int,
            Ty::Float => Kind::F64,
            Ty::Mode => Kind::Mode,
            Ty::Text => Kind::Text,
            _ => Kind::Bool,
        };
        Place { domain: None, ..self.place(format!("y{index}"), kind) }
    }

    fn span(&mut self) -> Expr {
        Expr::new(Ty::Time, Op::Nanoseconds(self.duration()), [])
    }

    fn count(&mut self) -> Expr {
        Expr::literal(Ty::Int, Val::Int(self.rng.i64(1..=4)))
    }

    fn any_column(&mut self) -> Expr {
        self.column(|_| true).expect("every event has a scalar")
    }

    fn selected(&mut self) -> Expr {
        let column = self.any_column();
        if self.one_in(4) { self.expr(column.ty, 1, &Scope::TIMELESS) } else { column }
    }

    fn filter(&mut self) -> Expr {
        let column = self.any_column();
        if self.one_in(3) { self.expr(Ty::Bool, 1, &Scope::TIMELESS) } else { self.test_of(column) }
    }

    fn aggregate(&mut self) -> Expr {
        let (any, filter) = (self.selected(), self.filter());
        let number = Some(any.clone()).filter(|it| matches!(it.ty, Ty::Int | Ty::Float));
        let number = number.or_else(|| self.column(|ty| matches!(ty, Ty::Int | Ty::Float)));
        let (ty, text, args) = match (self.rng.u32(..8), number) {
            (0 | 1, Some(it)) => (it.ty, self.pick(&["sum($0)", "min($0)", "max($0)"]), vec![it]),
            (2 | 3, Some(it)) => (Ty::Float, self.pick(&["avg($0)", "stddev($0)"]), vec![it]),
            (4, Some(it)) => (it.ty, "max($0, filter: $1)", vec![it, filter]),
            (5, _) => (any.ty, self.pick(&["first($0)", "last($0)"]), vec![any]),
            (6, _) if self.one_in(2) => (Ty::Int, "count($0)", vec![any]),
            (6, _) => (Ty::Int, "count(*, $0)", vec![filter]),
            _ => (Ty::Int, "count(*)", vec![]),
        };
        Expr::new(ty, Op::Form(text), args)
    }

    fn output(&mut self, first_column: &Expr) -> Vec<Expr> {
        let mut clauses = Vec::new();
        if self.one_in(5) {
            let every =
                if self.one_in(2) { self.span() } else { Expr::form("$0 events", [self.count()]) };
            clauses.push(Expr::form(self.pick(&RATES), [every]));
        }
        if first_column.ty != Ty::Text && self.one_in(6) {
            let order = self.pick(&["order by $0", "order by $0 desc limit $1"]);
            clauses.push(Expr::form(order, [first_column.clone(), self.count()]));
        }
        clauses
    }

    /// Adds a source, and gives its number, its event and its filter. The filter may read the
    /// earlier sources if `sees_earlier`.
    fn source(&mut self, sees_earlier: bool) -> (usize, usize, Expr) {
        let mut sources = self.sources.take().unwrap_or_default();
        let (number, event) = (sources.len(), self.rng.usize(..self.program.events.len()));
        let link = sources.last().and_then(|&earlier| self.link(earlier, (number, event)));
        self.sources = Some(vec![(number, event)]);
        let filter = match link.filter(|_| sees_earlier && self.one_in(2)) {
            Some(link) => link,
            None if self.one_in(2) => self.filter(),
            None => Expr::literal(Ty::Bool, Val::Bool(true)),
        };
        sources.push((number, event));
        self.sources = Some(sources);
        (number, event, filter)
    }

    /// An equation between two sources, which the gate looks up in an index.
    fn link(&mut self, a: (usize, usize), b: (usize, usize)) -> Option<Expr> {
        let outer = self.sources.replace(vec![a]);
        let left = self.column(|ty| ty != Ty::Float);
        self.sources = Some(vec![b]);
        let right = self.column(|ty| left.as_ref().is_some_and(|left| left.ty == ty));
        self.sources = outer;
        Some(Expr::new(Ty::Bool, Op::Compare("=="), [left?, right?]))
    }

    fn stream(&mut self, may_batch: bool, is_alone: bool) -> Expr {
        let (number, event, filter) = self.source(false);
        let window = match self.rng.u32(..if is_alone { 9 } else { 6 }) {
            0 | 1 => Expr::form("#time($0)", [self.span()]),
            2 => Expr::form("#lastevent", []),
            3 if may_batch || !is_alone => {
                let field = self.scalar_of(event);
                let ty = self.program.field(field).kind.ty();
                Expr::form("#unique($0)", [Expr::new(ty, Op::Column(number, field), [])])
            }
            6 if may_batch => Expr::form("#time_batch($0)", [self.span()]),
            7 if may_batch => Expr::form("#length_batch($0)", [self.count()]),
            8 => Expr::form("", []),
            _ => Expr::form("#length($0)", [self.count()]),
        };
        Expr::new(Ty::Syntax, Op::Stream(number, event), [filter, window])
    }

    fn join(&mut self) -> Expr {
        let mut streams: Vec<_> = (0..2).map(|_| self.stream(false, false)).collect();
        let sources = self.sources.clone().unwrap_or_default();
        match (self.rng.u32(..6), self.link(sources[0], sources[1])) {
            (0, _) => {
                streams[0].args[1] = Expr::form("", []);
                Expr::form("from $0 unidirectional, $1", streams)
            }
            (1, _) => {
                Expr::form("from $0, $1, $2", [streams, vec![self.stream(false, false)]].concat())
            }
            (2..=4, Some(link)) => {
                Expr::form("from $0 join $1 on $2", [streams, vec![link]].concat())
            }
            _ => Expr::form("from $0, $1", streams),
        }
    }

    fn whole_match(&mut self) -> Expr {
        let first = self.tag(false);
        let (text, args) = match self.rng.u32(..5) {
            0 => ("from pattern [every ($0 -> $1)]", vec![first, self.part(1)]),
            1 => ("from pattern [$0 -> every $1]", vec![first, self.tag(true)]),
            2 => ("from pattern [every ($0 and $1)]", vec![first, self.tag(false)]),
            _ => ("from pattern [every $0 -> $1]", vec![first, self.part(2)]),
        };
        Expr::form(text, args)
    }

    fn tag(&mut self, sees_earlier: bool) -> Expr {
        let (number, event, filter) = self.source(sees_earlier);
        Expr::new(Ty::Syntax, Op::Tag(number, event), [filter])
    }

    /// An event with no tag, which may have a filter.
    fn untagged(&mut self) -> Expr {
        let event = self.rng.usize(..self.program.events.len());
        let filter = self.one_in(2).then(|| self.test_of_field(event));
        Expr::new(Ty::Syntax, Op::Occurs(event), Vec::from_iter(filter))
    }

    /// What may follow a `->`. It starts with a tag or has none.
    fn part(&mut self, depth: u32) -> Expr {
        match if depth == 0 { 0 } else { self.rng.u32(..9) } {
            1 => Expr::form("($0 -> $1)", [self.tag(true), self.part(depth - 1)]),
            2 => Expr::form("($0 where timer:within($1))", [self.part(depth - 1), self.span()]),
            3 => Expr::form("(timer:interval($0) and not $1)", [self.span(), self.untagged()]),
            4 => Expr::form("($0 and not $1)", [self.part(depth - 1), self.untagged()]),
            5 => Expr::form("($0 or $1)", [self.tag(true), self.tag(false)]),
            6 => Expr::form("([$0] $1)", [self.count(), self.untagged()]),
            7 => Expr::form("($0 until $1)", [self.untagged(), self.tag(true)]),
            _ => self.tag(true),
        }
    }
}

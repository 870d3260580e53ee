//! Queries.
//!
//! Each source is checked as an event of its own, so that two names for one event stay apart.
//! `keep` then turns its reads into reads of the arriving event, or into columns.

mod from;
mod keep;
mod pattern;
mod row;

use wai_program::query::{Aggregate, Aggregation, Column, Keeps, Query, Rate, Source};
use wai_program::{Expr, ExprId, Item, Severity, Ty, Watch};
use wai_syntax::Code;
use wai_syntax::ast::{self, ClauseKind, Role, Select};

pub(crate) use self::row::inserted_name;
use super::number::NO_UNIT;
use super::{Checker, Failed, Local, Output, Res};
use crate::value::Val;

/// The most aggregates, keys, or keys of an ordering in one query.
const MAX_COLUMNS: usize = 256;

/// What is known of the query that is being checked.
#[derive(Default)]
pub(super) struct Scope {
    sources: Vec<Source>,
    aggregates: Vec<Aggregate>,
    keys: Vec<Column>,
    columns: u32,
    may_aggregate: bool,
}

impl Checker<'_> {
    pub(super) fn query_item(&mut self, role: Role, select: &Select) -> Res<Output> {
        if self.def.name != self.frame.item.name.text {
            return self.inserted_event();
        }
        let (severity, capacity) = self.query_header(role)?;
        let from = self.query_input(select)?;
        let conditions = self.conditions(&select.conditions);
        let keys = self.each(&select.group_by, |checker, &key| checker.scalar(key));
        let (condition, keys) = (self.all(&conditions?)?, keys?);
        self.require_few(keys.len().max(select.order_by.len()))?;
        for value in keys {
            let name = self.new_column(self.ty(value))?;
            self.query.keys.push(Column { name, value });
        }

        self.query.may_aggregate = true;
        let row = self.selected(select)?;
        // A selected name hides a field in `order by`, and a field hides it in `having`.
        let names =
            || row.iter().map(|(name, entry)| Local::Named(name.clone(), Ok(entry.value.clone())));
        self.frame.locals.splice(..0, names());
        let having = select.having.map_or(Ok(self.truth_literal(true)), |id| self.condition(id));
        self.frame.locals.extend(names());
        let order =
            self.each(&select.order_by, |c, &(key, descends)| Ok((c.sort_key(key)?, descends)));
        self.query.may_aggregate = false;
        self.frame.locals.clear();

        let (place, rows) = self.row_events(row, select)?;
        let mut count = |id: Option<ast::ExprId>| {
            id.map(|id| self.whole_number(id, "a number of rows", 0..=u32::MAX.into())).transpose()
        };
        let (limit, offset) = (count(select.limit)?, count(select.offset)?);
        let mut query = Query {
            item: Item { capacity, ..Item::default() },
            check: None,
            sources: Vec::new(),
            from,
            condition,
            keys: Vec::new(),
            aggregates: Vec::new(),
            having: having?,
            is_per_event: true,
            rows,
            is_distinct: select.is_distinct,
            rate: select.output.map(|rate| self.rate(rate)).transpose()?,
            order: order?,
            offset: offset.unwrap_or(0) as u32,
            limit: limit.map(|limit| limit as u32),
        };
        self.keep(&mut query)?;
        self.refuse_arrays(&query, &place.ty)?;
        query.item.watches = self.query_watches(&query)?;
        if severity.is_some() {
            self.require_enforceable(&query)?;
        }
        Ok(Output::Query { place, query: Box::new(query), severity })
    }

    fn query_header(&mut self, role: Role) -> Res<(Option<Severity>, Option<u32>)> {
        let clauses = &self.frame.item.clauses;
        if let Some(clause) = clauses.iter().find(|it| matches!(it.kind, ClauseKind::ForEach(_))) {
            let (message, help) =
                ("a query takes no `for each`", "write `group by` after its `from`");
            return self.at(clause.span, |c| c.fail_with_help(Code::BadClause, message, help));
        }
        let (mut weight, mut capacity) = (1.0, None);
        let clauses = match role {
            Role::Soft => self.clauses("a soft query", &["weight", "capacity"]),
            Role::Hard => self.clauses("a hard query", &["capacity", "reports"]),
            _ => self.clauses("a query that is neither hard nor soft", &["capacity"]),
        };
        for clause in clauses {
            match *clause {
                ClauseKind::Weight(id) => weight = self.weight(id)?,
                ClauseKind::Capacity(id) => capacity = self.capacity(id),
                _ => {}
            }
        }
        let severity = if role == Role::Hard { Severity::Hard } else { Severity::Soft { weight } };
        Ok(((role != Role::Plain).then_some(severity), capacity))
    }

    fn all(&mut self, conditions: &[ExprId]) -> Res<ExprId> {
        conditions.iter().try_fold(self.truth_literal(true), |all, &next| self.and(all, next))
    }

    fn require_few(&mut self, count: usize) -> Res<()> {
        if count > MAX_COLUMNS {
            return self.fail(
                Code::Limit,
                format!("a query has at most {MAX_COLUMNS} keys or aggregates"),
            );
        }
        Ok(())
    }

    fn scalar(&mut self, id: ast::ExprId) -> Res<ExprId> {
        self.with(id, |c, value| {
            value.id().map_or_else(|| c.mismatch("a single value", &value), Ok)
        })
    }

    fn sort_key(&mut self, id: ast::ExprId) -> Res<ExprId> {
        let key = self.scalar(id)?;
        if self.ty(key) != Ty::Text {
            return Ok(key);
        }
        let (message, help) =
            ("`order by` a string is not supported", "order by a number, an enum or a bool");
        self.at(self.span(id), |checker| checker.fail_with_help(Code::Unsupported, message, help))
    }

    fn new_column(&mut self, ty: Ty) -> Res<ExprId> {
        self.query.columns += 1;
        self.add(Expr::Column(self.query.columns), ty)
    }

    fn rate(&mut self, rate: ast::OutputRate) -> Res<Rate> {
        let every = match rate.counts_events {
            true => self.count_of_events(rate.every)?,
            false => self.time_period(rate.every)?,
        };
        let keeps = match rate.keeps {
            ast::Keeps::Unsaid => Keeps::Each,
            ast::Keeps::All => Keeps::All,
            ast::Keeps::First => Keeps::First,
            ast::Keeps::Last => Keeps::Last,
        };
        Ok(Rate { keeps, every, counts_events: rate.counts_events })
    }

    pub(super) fn aggregate(
        &mut self,
        op: ast::Aggregate,
        operand: Option<ast::ExprId>,
        filter: Option<ast::ExprId>,
    ) -> Res<Val> {
        use wai_program::Reduction as R;
        let (op, reduction) = match op {
            ast::Aggregate::Count if operand.is_none() => (Aggregation::Rows, None),
            ast::Aggregate::Count => (Aggregation::Count, Some(R::Count)),
            ast::Aggregate::Sum => (Aggregation::Sum, Some(R::Sum)),
            ast::Aggregate::Average => (Aggregation::Average, Some(R::Average)),
            ast::Aggregate::Min => (Aggregation::Min, Some(R::Min)),
            ast::Aggregate::Max => (Aggregation::Max, Some(R::Max)),
            ast::Aggregate::Deviation => (Aggregation::Deviation, None),
            ast::Aggregate::First => (Aggregation::First, None),
            ast::Aggregate::Last => (Aggregation::Last, None),
        };
        let may_aggregate = std::mem::take(&mut self.query.may_aggregate);
        let always = self.truth_literal(true);
        let value = operand.map_or(Ok(Val::Bool(always)), |id| self.expr(id));
        let condition = filter.map_or(Ok(always), |id| self.condition(id));
        self.query.may_aggregate = may_aggregate;
        let (value, condition) = (value?, condition?);
        if let (true, Some(reduction), Some(array), None) =
            (value.is_array(), reduction, operand, filter)
        {
            return self.whole_array(reduction, &[array]);
        }
        if !may_aggregate {
            let help = "it belongs in `select`, `having` or `order by`, and not inside another";
            return self.fail_with_help(Code::BadQuery, "an aggregate cannot stand here", help);
        }
        let Some(id) = value.id() else { return self.mismatch("a single value", &value) };
        if self.facts(id).free_indices | self.facts(condition).free_indices != 0 {
            let (message, help) = (
                "an aggregate cannot depend on the element of a reduction",
                "put it around the whole reduction",
            );
            return self.fail_with_help(Code::BadQuery, message, help);
        }
        let value = match op {
            Aggregation::Average | Aggregation::Deviation => {
                let number = self.as_number(value)?;
                Val::Num(self.float(number)?)
            }
            Aggregation::Sum | Aggregation::Min | Aggregation::Max => {
                Val::Num(self.as_number(value)?)
            }
            _ => value,
        };
        let (counts, id) =
            (matches!(op, Aggregation::Rows | Aggregation::Count), value.id().ok_or(Failed)?);
        let known = self
            .query
            .aggregates
            .iter()
            .find(|it| (it.op, it.column.value, it.filter) == (op, id, condition));
        let name = match known {
            Some(known) => known.column.name,
            None => {
                let name = self.new_column(if counts { Ty::Int } else { self.ty(id) })?;
                self.query.aggregates.push(Aggregate {
                    op,
                    column: Column { name, value: id },
                    filter: condition,
                });
                self.require_few(self.query.aggregates.len()).map(|()| name)?
            }
        };
        Ok(match (op, value) {
            _ if counts => Val::Num(self.computed(self.node(name), true, NO_UNIT)?),
            (
                Aggregation::Sum | Aggregation::Average | Aggregation::Deviation,
                Val::Num(number),
            ) => Val::Num(self.computed(self.node(name), number.is_int, number.unit)?),
            (_, value) => value.with_id(name),
        })
    }

    /// The values of the arriving event and of its context, which a verdict on an action shows.
    fn query_watches(&mut self, query: &Query) -> Res<Vec<Watch>> {
        let (mut watches, is_single) = (Vec::new(), query.streams().len() == 1);
        for (span, value) in std::mem::take(&mut self.watches).into_iter().filter(|_| is_single) {
            let (Some(id), Some(ty)) = (value.id(), value.scalar_type()) else { continue };
            if !self.facts(id).has_key {
                let expr = self.on_arrival(id, query.sources[0].event)?;
                watches.push(Watch {
                    label: self.text(span).into(),
                    expr,
                    scalar: ty.scalar,
                    explains: None,
                });
            }
        }
        Ok(watches)
    }

    /// A check over an action has to know, before the action goes out, whether it makes a row.
    fn require_enforceable(&mut self, query: &Query) -> Res<()> {
        let mut actions = query.events().into_iter().filter(|&event| self.is_action(event));
        let found = actions.find_map(|action| Some((action, query.obstacle(&[action])?)));
        let Some((action, obstacle)) = found else { return Ok(()) };
        let message =
            format!("a query with {obstacle} cannot gate `{}`", self.event_def(action).name);
        let help = "drop `hard` or `soft`, and let a rule read its rows; or use a `time` or `length` window";
        self.fail_with_help(Code::Unsupported, message, help)
    }
}

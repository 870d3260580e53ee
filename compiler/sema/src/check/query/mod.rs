//! Queries.
//!
//! Each source is checked as an event of its own, so that two names for one event stay apart.
//! `keep` then turns its reads into reads of the arriving event, or into columns.

mod from;
mod keep;
mod pattern;
mod row;

use crate::check::clause;
use crate::check::reduce;
use crate::check::rule;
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

pub(super) fn query_item(cx: &mut Checker<'_>, role: Role, select: &Select) -> Res<Output> {
    if cx.def.name != cx.frame.item.name.text {
        return row::inserted_event(cx);
    }
    let (severity, capacity) = query_header(cx, role)?;
    let from = from::query_input(cx, select)?;
    let conditions = cx.conditions(&select.conditions);
    let keys = cx.each(&select.group_by, |checker, &key| scalar(checker, key));
    let (condition, keys) = (all(cx, &conditions?)?, keys?);
    require_few(cx, keys.len().max(select.order_by.len()))?;
    for value in keys {
        let name = new_column(cx, cx.ty(value))?;
        cx.query.keys.push(Column { name, value });
    }

    cx.query.may_aggregate = true;
    let row = row::selected(cx, select)?;
    // A selected name hides a field in `order by`, and a field hides it in `having`.
    let names =
        || row.iter().map(|(name, entry)| Local::Named(name.clone(), Ok(entry.value.clone())));
    cx.frame.locals.splice(..0, names());
    let having = select.having.map_or(Ok(cx.truth_literal(true)), |id| cx.condition(id));
    cx.frame.locals.extend(names());
    let order = cx.each(&select.order_by, |c, &(key, descends)| Ok((sort_key(c, key)?, descends)));
    cx.query.may_aggregate = false;
    cx.frame.locals.clear();

    let (place, rows) = row::row_events(cx, row, select)?;
    let mut count = |id: Option<ast::ExprId>| {
        id.map(|id| clause::whole_number(cx, id, "a number of rows", 0..=u32::MAX.into()))
            .transpose()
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
        rate: select.output.map(|rate| self::rate(cx, rate)).transpose()?,
        order: order?,
        offset: offset.unwrap_or(0) as u32,
        limit: limit.map(|limit| limit as u32),
    };
    keep::keep(cx, &mut query)?;
    row::refuse_arrays(cx, &query, &place.ty)?;
    query.item.watches = query_watches(cx, &query)?;
    if severity.is_some() {
        require_enforceable(cx, &query)?;
    }
    Ok(Output::Query { place, query: Box::new(query), severity })
}

fn query_header(cx: &mut Checker<'_>, role: Role) -> Res<(Option<Severity>, Option<u32>)> {
    let clauses = &cx.frame.item.clauses;
    if let Some(clause) = clauses.iter().find(|it| matches!(it.kind, ClauseKind::ForEach(_))) {
        let (message, help) = ("a query takes no `for each`", "write `group by` after its `from`");
        return cx.at(clause.span, |c| c.fail_with_help(Code::BadClause, message, help));
    }
    let (mut weight, mut capacity) = (1.0, None);
    let clauses = match role {
        Role::Soft => clause::clauses(cx, "a soft query", &["weight", "capacity"]),
        Role::Hard => clause::clauses(cx, "a hard query", &["capacity", "reports"]),
        _ => clause::clauses(cx, "a query that is neither hard nor soft", &["capacity"]),
    };
    for clause in clauses {
        match *clause {
            ClauseKind::Weight(id) => weight = rule::weight(cx, id)?,
            ClauseKind::Capacity(id) => capacity = clause::capacity(cx, id),
            _ => {}
        }
    }
    let severity = if role == Role::Hard { Severity::Hard } else { Severity::Soft { weight } };
    Ok(((role != Role::Plain).then_some(severity), capacity))
}

fn all(cx: &mut Checker<'_>, conditions: &[ExprId]) -> Res<ExprId> {
    conditions.iter().try_fold(cx.truth_literal(true), |all, &next| cx.and(all, next))
}

fn require_few(cx: &mut Checker<'_>, count: usize) -> Res<()> {
    if count > MAX_COLUMNS {
        return cx
            .fail(Code::Limit, format!("a query has at most {MAX_COLUMNS} keys or aggregates"));
    }
    Ok(())
}

fn scalar(cx: &mut Checker<'_>, id: ast::ExprId) -> Res<ExprId> {
    cx.with(id, |c, value| value.id().map_or_else(|| c.mismatch("a single value", &value), Ok))
}

fn sort_key(cx: &mut Checker<'_>, id: ast::ExprId) -> Res<ExprId> {
    let key = scalar(cx, id)?;
    if cx.ty(key) != Ty::Text {
        return Ok(key);
    }
    let (message, help) =
        ("`order by` a string is not supported", "order by a number, an enum or a bool");
    cx.at(cx.span(id), |checker| checker.fail_with_help(Code::Unsupported, message, help))
}

fn new_column(cx: &mut Checker<'_>, ty: Ty) -> Res<ExprId> {
    cx.query.columns += 1;
    cx.add(Expr::Column(cx.query.columns), ty)
}

fn rate(cx: &mut Checker<'_>, rate: ast::OutputRate) -> Res<Rate> {
    let every = match rate.counts_events {
        true => from::count_of_events(cx, rate.every)?,
        false => from::time_period(cx, rate.every)?,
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
    cx: &mut Checker<'_>,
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
    let may_aggregate = std::mem::take(&mut cx.query.may_aggregate);
    let always = cx.truth_literal(true);
    let value = operand.map_or(Ok(Val::Bool(always)), |id| cx.expr(id));
    let condition = filter.map_or(Ok(always), |id| cx.condition(id));
    cx.query.may_aggregate = may_aggregate;
    let (value, condition) = (value?, condition?);
    if let (true, Some(reduction), Some(array), None) =
        (value.is_array(), reduction, operand, filter)
    {
        return reduce::whole_array(cx, reduction, &[array]);
    }
    if !may_aggregate {
        let help = "it belongs in `select`, `having` or `order by`, and not inside another";
        return cx.fail_with_help(Code::BadQuery, "an aggregate cannot stand here", help);
    }
    let Some(id) = value.id() else { return cx.mismatch("a single value", &value) };
    if cx.facts(id).free_indices | cx.facts(condition).free_indices != 0 {
        let (message, help) = (
            "an aggregate cannot depend on the element of a reduction",
            "put it around the whole reduction",
        );
        return cx.fail_with_help(Code::BadQuery, message, help);
    }
    let value = match op {
        Aggregation::Average | Aggregation::Deviation => {
            let number = cx.as_number(value)?;
            Val::Num(cx.float(number)?)
        }
        Aggregation::Sum | Aggregation::Min | Aggregation::Max => Val::Num(cx.as_number(value)?),
        _ => value,
    };
    let (counts, id) =
        (matches!(op, Aggregation::Rows | Aggregation::Count), value.id().ok_or(Failed)?);
    let known = cx
        .query
        .aggregates
        .iter()
        .find(|it| (it.op, it.column.value, it.filter) == (op, id, condition));
    let name = match known {
        Some(known) => known.column.name,
        None => {
            let name = new_column(cx, if counts { Ty::Int } else { cx.ty(id) })?;
            cx.query.aggregates.push(Aggregate {
                op,
                column: Column { name, value: id },
                filter: condition,
            });
            require_few(cx, cx.query.aggregates.len()).map(|()| name)?
        }
    };
    Ok(match (op, value) {
        _ if counts => Val::Num(cx.computed(cx.node(name), true, NO_UNIT)?),
        (Aggregation::Sum | Aggregation::Average | Aggregation::Deviation, Val::Num(number)) => {
            Val::Num(cx.computed(cx.node(name), number.is_int, number.unit)?)
        }
        (_, value) => value.with_id(name),
    })
}

/// The values of the arriving event and of its context, which a verdict on an action shows.
fn query_watches(cx: &mut Checker<'_>, query: &Query) -> Res<Vec<Watch>> {
    let (mut watches, is_single) = (Vec::new(), query.streams().len() == 1);
    for (span, value) in std::mem::take(&mut cx.watches).into_iter().filter(|_| is_single) {
        let (Some(id), Some(ty)) = (value.id(), value.scalar_type()) else { continue };
        if !cx.facts(id).has_key {
            let expr = keep::on_arrival(cx, id, query.sources[0].event)?;
            watches.push(Watch {
                label: cx.text(span).into(),
                expr,
                scalar: ty.scalar,
                explains: None,
            });
        }
    }
    Ok(watches)
}

/// A check over an action has to know, before the action goes out, whether it makes a row.
fn require_enforceable(cx: &mut Checker<'_>, query: &Query) -> Res<()> {
    let mut actions = query.events().into_iter().filter(|&event| cx.is_action(event));
    let found = actions.find_map(|action| Some((action, query.obstacle(&[action])?)));
    let Some((action, obstacle)) = found else { return Ok(()) };
    let message = format!("a query with {obstacle} cannot gate `{}`", cx.event_def(action).name);
    let help =
        "drop `hard` or `soft`, and let a rule read its rows; or use a `time` or `length` window";
    cx.fail_with_help(Code::Unsupported, message, help)
}

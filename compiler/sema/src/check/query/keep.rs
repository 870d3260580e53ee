//! Decides what a query keeps of its events.

use crate::check::query;
use rustc_hash::FxHashMap;
use wai_program::query::{Column, Query};
use wai_program::{Expr, ExprId};
use wai_schema::EventId;
use wai_syntax::Code;

use crate::check::{Checker, Res};

/// Stands for the event that a filter is about.
pub(super) const ARRIVING: EventId = EventId(u32::MAX - 1);
/// Far above any real event.
const FIRST_STAND_IN: u32 = 1 << 31;

/// Stands for the event of a source.
pub(super) fn stand_in(source: usize) -> EventId {
    EventId(FIRST_STAND_IN + source as u32)
}

fn is_stand_in(event: EventId) -> bool {
    event.0 >= FIRST_STAND_IN
}

type Replace<'a, 'db> = &'a mut dyn FnMut(&mut Checker<'db>, ExprId) -> Res<Option<ExprId>>;

/// Rids the query of stand-ins, and moves into it what checking gathered.
pub(super) fn keep(cx: &mut Checker<'_>, query: &mut Query) -> Res<()> {
    let (mut keys, mut aggregates) =
        (std::mem::take(&mut cx.query.keys), std::mem::take(&mut cx.query.aggregates));
    let only = match query.streams() {
        [only] => Some((cx.query.sources[0].event, only.window.is_batch())),
        _ => None,
    };
    if !aggregates.is_empty() && query.streams().iter().any(|stream| stream.is_unidirectional) {
        let (message, help) = (
            "an aggregate over a `unidirectional` join is not supported",
            "aggregate its rows in another query",
        );
        return cx.fail_with_help(Code::Unsupported, message, help);
    }
    let mut outputs = vec![&mut query.having];
    outputs.extend(query.rows.iter_mut().flat_map(|row| row.1.exprs_mut()));
    outputs.extend(query.order.iter_mut().map(|order| &mut order.0));
    query.is_per_event = aggregates.is_empty();
    for output in outputs {
        let key = |id| keys.iter().find(|key| key.value == id && !aggregates.is_empty());
        *output = substitute(cx, *output, &mut |_, id| Ok(key(id).map(|key| key.name)))?;
        let is_own = |event: &EventId| is_stand_in(*event) || only.is_some_and(|it| it.0 == *event);
        query.is_per_event |= cx.facts(*output).reads.iter().any(is_own);
        *output = match only {
            Some((event, false)) => on_arrival(cx, *output, event)?,
            _ => with_columns(cx, *output, None)?,
        };
    }

    let mut inputs = vec![&mut query.condition];
    inputs.extend(keys.iter_mut().map(|key| &mut key.value));
    inputs.extend(aggregates.iter_mut().flat_map(|it| [&mut it.column.value, &mut it.filter]));
    for input in inputs {
        *input = match only {
            Some((event, _)) => on_arrival(cx, *input, event)?,
            None => with_columns(cx, *input, None)?,
        };
    }
    (query.keys, query.aggregates) = (keys, aggregates);
    query.sources = std::mem::take(&mut cx.query.sources);
    if query.roots().into_iter().any(|root| cx.facts(root).has_past || cx.facts(root).has_future) {
        let help = "write a `pattern`, or keep the formula in a `var` that the query reads";
        return cx.fail_with_help(
            Code::BadTemporal,
            "a query cannot have a temporal operator",
            help,
        );
    }
    Ok(())
}

/// Makes every stand-in the event itself.
pub(super) fn on_arrival(cx: &mut Checker<'_>, id: ExprId, event: EventId) -> Res<ExprId> {
    rebuild(cx, id, Some(event), &mut |_, _| Ok(None), &mut FxHashMap::default())
}

/// Makes a column of each read of a source, and [`ARRIVING`] the event that it is.
pub(super) fn with_columns(
    cx: &mut Checker<'_>,
    id: ExprId,
    arriving: Option<EventId>,
) -> Res<ExprId> {
    let id = substitute(cx, id, &mut column_for)?;
    arriving.map_or(Ok(id), |event| on_arrival(cx, id, event))
}

fn column_for(cx: &mut Checker<'_>, id: ExprId) -> Res<Option<ExprId>> {
    let (node, facts) = (cx.node(id), cx.facts(id).clone());
    let is_source = |event: EventId| is_stand_in(event) && event != ARRIVING;
    let stands_alone = facts.free_indices == 0
        && !facts.has_key
        && facts.vars.is_empty()
        && !facts.moves_with_time;
    let event = match (node, &facts.names[..]) {
        (
            Expr::Field(..)
            | Expr::Len(..)
            | Expr::Previous(..)
            | Expr::Dt(_)
            | Expr::Reduce { .. },
            &[event],
        ) if is_source(event) && stands_alone => event,
        (Expr::Field(event, _) | Expr::Len(event, _) | Expr::Previous(event, _), _)
            if is_source(event) =>
        {
            let message = "a join, a batch or a pattern cannot keep an array for later";
            let help = "select single values, such as `xs[0]` or `min(xs)`, each from one event";
            return cx.fail_with_help(Code::Unsupported, message, help);
        }
        (Expr::Occurs(event) | Expr::Age(event), _) if is_source(event) => {
            let (message, help) = (
                "only the fields of a stream or a tag can be read",
                "write `a.field is null` to ask whether `a` is there",
            );
            return cx.fail_with_help(Code::BadQuery, message, help);
        }
        _ => return Ok(None),
    };
    let source = (event.0 - FIRST_STAND_IN) as usize;
    let value = on_arrival(cx, id, cx.query.sources[source].event)?;
    if let Some(kept) = cx.query.sources[source].kept.iter().find(|kept| kept.value == value) {
        return Ok(Some(kept.name));
    }
    let name = query::new_column(cx, cx.ty(id))?;
    cx.query.sources[source].kept.push(Column { name, value });
    query::require_few(cx, cx.query.sources[source].kept.len()).map(|()| Some(name))
}

fn substitute<'db>(cx: &mut Checker<'db>, id: ExprId, replace: Replace<'_, 'db>) -> Res<ExprId> {
    rebuild(cx, id, None, replace, &mut FxHashMap::default())
}

/// Replaces the largest parts that `replace` wants to, and each stand-in by `real`.
fn rebuild<'db>(
    cx: &mut Checker<'db>,
    id: ExprId,
    real: Option<EventId>,
    replace: Replace<'_, 'db>,
    done: &mut FxHashMap<ExprId, ExprId>,
) -> Res<ExprId> {
    if let Some(&rebuilt) = done.get(&id) {
        return Ok(rebuilt);
    }
    let rebuilt = match replace(cx, id)? {
        Some(replacement) => replacement,
        None => {
            let (mut node, mut outcome) = (cx.node(id), Ok(id));
            node.map_operands(|operand| {
                outcome = outcome.and_then(|_| rebuild(cx, operand, real, replace, done));
                outcome.unwrap_or(operand)
            });
            outcome?;
            use Expr::*;
            if let Field(event, _)
            | Len(event, _)
            | Previous(event, _)
            | Occurs(event)
            | Age(event)
            | Dt(event) = &mut node
            {
                *event = real.filter(|_| is_stand_in(*event)).unwrap_or(*event);
            }
            let ty = cx.ty(id);
            cx.db.arena().borrow_mut().exprs.add(node, ty)
        }
    };
    Ok(*done.entry(id).or_insert(rebuilt))
}

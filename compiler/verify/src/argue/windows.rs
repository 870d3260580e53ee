//! What an aggregate says of the latest event in its window.

use wai_program::query::{Aggregate, Aggregation, Query, Window};
use wai_program::{
    Arithmetic, Comparison, Constant, Data, Expr, ExprId, Exprs, PathStep, Program, Ty, fold,
};
use wai_schema::{Domain, EventId, Kind, Shape};

use crate::sketch::slot_at;

fn is_true(exprs: &Exprs, expr: ExprId) -> bool {
    exprs[expr] == Expr::Const(Constant::Bool(true))
}

/// The source and the window of a query that takes in every event at once, and hides no row.
fn plain<'q>(exprs: &Exprs, query: &'q Query) -> Option<(EventId, &'q Window)> {
    let ([stream], [source]) = (query.streams(), &query.sources[..]) else { return None };
    let is_plain = is_true(exprs, stream.filter)
        && is_true(exprs, query.condition)
        && !stream.window.is_batch()
        && query.keys.is_empty()
        && query.order.is_empty()
        && !query.is_distinct
        && query.rate.is_none()
        && (query.offset, query.limit) == (0, None);
    is_plain.then_some((source.event, &stream.window))
}

/// The field that is aggregated, and whether its domain keeps it from being negative.
fn field(
    exprs: &Exprs,
    program: &Program,
    query: &Query,
    aggregate: &Aggregate,
) -> Option<(ExprId, bool)> {
    let kept = query.sources[0].kept.iter().find(|it| it.name == aggregate.column.value);
    let value = kept.map_or(aggregate.column.value, |it| it.value);
    let Expr::Field(event, ref path) = exprs[value] else { return None };
    let Shape::Scalar(scalar) = &slot_at(&program.schema[event], path)?.shape else { return None };
    let is_natural = match scalar.domain {
        Some(Domain::Float(low, _)) => low >= 0.0,
        _ => matches!(scalar.kind, Kind::Int { .. }) && scalar.int_range().0 >= 0,
    };
    let is_plain = event == query.sources[0].event
        && is_true(exprs, aggregate.filter)
        && program.schema[event].merged_array().is_none()
        && path.iter().all(|step| matches!(step, PathStep::Member(_)));
    is_plain.then_some((value, is_natural))
}

/// For a hard query that caps a sum or a maximum of the action, that the action alone is within it.
pub(super) fn cap(
    exprs: &mut Exprs,
    program: &Program,
    query: &Query,
    action: EventId,
) -> Option<ExprId> {
    plain(exprs, query).filter(|it| it.0 == action)?;
    let Expr::Compare(op @ (Comparison::Greater | Comparison::GreaterEqual), total, most, scale) =
        exprs[query.having]
    else {
        return None;
    };
    let aggregate = query.aggregates.iter().find(|it| it.column.name == total)?;
    let (value, is_natural) = field(exprs, program, query, aggregate)?;
    let is_least =
        aggregate.op == Aggregation::Max || aggregate.op == Aggregation::Sum && is_natural;
    (is_least && matches!(exprs[most], Expr::Const(_)) && exprs.ty(most) == exprs.ty(value))
        .then_some(())?;
    let exceeds = exprs.add(Expr::Compare(op, value, most, scale), Ty::Bool);
    Some(exprs.add(Expr::Not(exceeds), Ty::Bool))
}

/// Formulas that are true whenever an event has been handled with all that it emits.
pub(super) fn bounds(program: &mut Program) -> Vec<ExprId> {
    let (mut exprs, mut bounds) = (std::mem::take(&mut program.exprs), Vec::new());
    for query in &program.queries {
        let Some((source, window)) = plain(&exprs, query) else { continue };
        // While its fields are known, the latest event has not left the window.
        let has_latest = match *window {
            Window::Time(time) => program.behaviour(source).stale.is_some_and(|stale| stale < time),
            _ => true,
        };
        let (event, Data::Record(columns)) = &query.rows[0] else { continue };
        let is_input = !program.schema[source].is_action && !program.schema[source].is_emitted;
        if !(has_latest && is_input && is_true(&exprs, query.having) && query.check.is_none()) {
            continue;
        }
        for ((at, column), slot) in (0..).zip(columns).zip(&program.schema[*event].fields) {
            let aggregate =
                query.aggregates.iter().find(|it| *column == Data::Scalar(it.column.name));
            let (Some(aggregate), Shape::Scalar(scalar), true) =
                (aggregate, &slot.shape, slot.is_stored())
            else {
                continue;
            };
            let Some((value, is_natural)) = field(&exprs, program, query, aggregate) else {
                continue;
            };
            let ty = exprs.ty(value);
            let may_add = is_natural && scalar.kind != Kind::F32;
            if exprs.ty(aggregate.column.name) != ty || scalar.kind.is_float() != (ty == Ty::Float)
            {
                continue;
            }
            let total = exprs.add(Expr::Field(*event, [PathStep::Member(at)].into()), ty);
            let (low, high) = match (aggregate.op, window) {
                (Aggregation::Max, _) => (value, total),
                (Aggregation::Min, _) => (total, value),
                (Aggregation::Sum, _) if may_add => (value, total),
                (Aggregation::Average, &Window::Length(len)) if may_add => {
                    let len = exprs.add(Expr::Const(fold::float(len as f64)), ty);
                    (exprs.add(Expr::Arithmetic(Arithmetic::Divide, value, len), ty), total)
                }
                _ => continue,
            };
            let holds = exprs.add(Expr::Compare(Comparison::LessEqual, low, high, None), Ty::Bool);
            let always = exprs.add(Expr::Const(Constant::Bool(true)), Ty::Bool);
            bounds.push(exprs.add(Expr::OrElse(holds, always), Ty::Bool));
        }
    }
    program.exprs = exprs;
    bounds
}

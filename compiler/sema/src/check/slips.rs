//! Expressions that have a meaning, but never the one that their author had in mind.

use wai_program::{Constant, Expr, ExprId, PathStep};
use wai_schema::Domain;
use wai_syntax::ast::{self, ExprKind, ItemKind, Role};
use wai_syntax::{Code, Problem};

use super::number::is_plain;
use super::{Checker, Output, Res};
use crate::fold;
use crate::types::Type;
use crate::value::Num;

/// A message and its field that ROS defines as a fraction, against what its name says.
const BATTERY_LEVEL: (&str, &str) = ("sensor_msgs/msg/BatteryState", "percentage");

/// `xs[-1]`, which is out of range and so always unknown.
pub(super) fn refuse_index_from_end(
    cx: &mut Checker<'_>,
    array: ast::ExprId,
    index: ast::ExprId,
    value: ExprId,
) -> Res<()> {
    let (&ExprKind::Negate(count), Some(Constant::Int(..0))) =
        (&cx.frame.item[index].kind, cx.constant(value))
    else {
        return Ok(());
    };
    let cure = format!("len({}) - {}", cx.label(cx.span(array)), cx.label(cx.span(count)));
    let (span, message) = (cx.span(index), "a negative index does not count from the end");
    let problem = Problem::new(Code::BadValue, span, message).help(format!("write `{cure}`"));
    cx.refuse_mistake(problem.replace(span, cure))
}

/// `battery.percentage < 20`, which is true of a full battery.
pub(super) fn refuse_percentage_of_fraction(
    cx: &mut Checker<'_>,
    fraction: &Num,
    bound: &Num,
) -> Res<()> {
    let Some(literal) = bound.literal.as_ref().filter(|it| is_plain(&it.unit)) else {
        return Ok(());
    };
    let amount = cx.constant(bound.id).map_or(0.0, fold::to_f64);
    // A claim may well state a loose bound.
    let is_claim = matches!(cx.frame.item.kind, ItemKind::Check { role: Role::Prove, .. });
    if !(2.0..=100.0).contains(&amount) || is_claim || !is_fraction(cx, fraction) {
        return Ok(());
    }
    let message = format!("this compares a fraction from 0 to 1 with {amount}");
    let help = format!(
        "write `{amount} %`; if its source counts up to 100 after all, also divide the field by 100"
    );
    let mut problem = cx.problem(Code::MissingUnit, message).help(help);
    if let Some(span) = cx.own_span(literal.origin).filter(|_| cx.frame.anchor.is_none()) {
        problem = Problem { span, ..problem }.replace(span.after(), " %");
    }
    cx.refuse_mistake(problem)
}

fn is_fraction(cx: &Checker<'_>, number: &Num) -> bool {
    let Expr::Field(event, path) = cx.node(number.id) else { return false };
    // Parameters and the streams of a query have stand-ins for their events.
    let is_declared = (event.0 as usize) < cx.db.arena().borrow().events.len();
    if !is_declared || !is_plain(&number.unit) {
        return false;
    }
    let Output::Event { place, .. } = cx.event_output(event) else { return false };
    let is_battery_level = path.split_last().is_some_and(|(last, outer)| {
        matches!((place.ty.at(outer), last), (Some(Type::Record(record)), &PathStep::Member(at))
            if record.ros_type.as_deref() == Some(BATTERY_LEVEL.0)
                && record.fields.get_index_of(BATTERY_LEVEL.1) == Some(at as usize))
    });
    matches!(place.ty.at(&path), Some(Type::Scalar(ty)) if match ty.scalar.domain {
        Some(domain) => domain == Domain::Float(0.0, 1.0),
        None => is_battery_level,
    })
}

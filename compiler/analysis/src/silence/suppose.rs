//! Works out an expression from nothing but the fact that one sensor is silent.

use std::collections::BTreeMap;

use wai_program::Constant::{Bool, Unknown};
use wai_program::{Constant, Expr, ExprId, Program, fold};
use wai_schema::{EventId, NANOS_PER_SECOND};

/// At which step the expression is judged.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// An event of the sensor that was not heard, or one that this would have led to.
    Missed,
    /// A step of any other event.
    Other,
    Any,
}

/// The value that `root` has throughout the silence, or `None` if that depends on more.
pub(super) fn suppose(
    program: &Program,
    root: ExprId,
    silent: EventId,
    step: Step,
) -> Option<Constant> {
    let (exprs, mut values, mut pending) = (&program.exprs, BTreeMap::new(), vec![root]);
    while let Some(expr) = pending.pop() {
        if values.insert(expr, None).is_none() {
            exprs[expr].for_each_operand(|operand| pending.push(operand));
        }
    }
    // Operands come before what uses them.
    for expr in values.keys().copied().collect::<Vec<_>>() {
        let value = value_of(program, &exprs[expr], silent, step, &|operand| values[&operand]);
        values.insert(expr, value);
    }
    values[&root]
}

fn value_of(
    program: &Program,
    node: &Expr,
    silent: EventId,
    step: Step,
    operand: &dyn Fn(ExprId) -> Option<Constant>,
) -> Option<Constant> {
    let any_is = |operands: &[ExprId], value| operands.iter().any(|&it| operand(it) == Some(value));
    let is_age = |expr: ExprId| program.exprs[expr] == Expr::Age(silent);
    match *node {
        Expr::Const(constant) => Some(constant),
        Expr::Field(event, _)
        | Expr::Len(event, _)
        | Expr::Previous(event, _)
        | Expr::AsOf(event, _) => (event == silent).then_some(Unknown),
        Expr::Occurs(event) => {
            let may_occur = match step {
                Step::Missed => event == silent || program.schema[event].is_emitted,
                Step::Other => event != silent,
                Step::Any => true,
            };
            (!may_occur).then_some(Bool(false))
        }
        Expr::Compare(_, a, b, _) if is_age(a) || is_age(b) => {
            let stale = program.behaviour(silent).stale? as f64 / NANOS_PER_SECOND as f64;
            let [at_first, at_last] = [stale.next_up(), f64::INFINITY].map(|age| {
                fold::apply(node, &|it| {
                    if is_age(it) { Some(fold::float(age)) } else { operand(it) }
                })
            });
            at_first.filter(|_| at_first == at_last)
        }
        // One operand can decide these, whatever the others are.
        Expr::And(ref all) if any_is(all, Bool(false)) => Some(Bool(false)),
        Expr::Or(ref all) if any_is(all, Bool(true)) => Some(Bool(true)),
        Expr::Implies(a, b) if any_is(&[a], Bool(false)) || any_is(&[b], Bool(true)) => {
            Some(Bool(true))
        }
        Expr::If(condition, a, _) if any_is(&[condition], Bool(true)) => operand(a),
        Expr::If(condition, _, b) if any_is(&[condition], Bool(false)) => operand(b),
        Expr::Compare(_, a, b, _) | Expr::Arithmetic(_, a, b) if any_is(&[a, b], Unknown) => {
            Some(Unknown)
        }
        Expr::Reduce { len, element, .. }
            if any_is(&[len], Unknown) || any_is(element.as_slice(), Unknown) =>
        {
            Some(Unknown)
        }
        _ => fold::apply(node, operand),
    }
}

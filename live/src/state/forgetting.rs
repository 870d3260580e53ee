//! A restart forgets the past: operators on it are false, and each `age` is infinite. This finds a
//! rule that could take a saved stop away for that reason.

use std::collections::HashSet;

use wai::program::{Comparison, Constant, Effect, Expr, ExprId, Exprs, Var};
use wai::{Program, Value};

use super::Saved;

/// The name of such a rule.
pub(super) fn hasty_rule<'p>(program: &'p Program, saved: &Saved) -> Option<&'p str> {
    let (exprs, held) = (&program.exprs, saved.held(program));
    let is_held = |var: &Var| held.keys().any(|entry| entry.0 == var.name);
    let is_hasty = |&(condition, ref effect): &(ExprId, Effect)| match *effect {
        Effect::Resume => saved.halt.by_rule && may_turn(exprs, condition, true),
        Effect::SetVar(var, value) if is_held(&program[var]) => {
            match (&exprs[value], &program[var].initial) {
                (&Expr::Const(value), first) => {
                    is_same(value, first) && may_turn(exprs, condition, true)
                }
                (_, &Value::Bool(first)) => may_turn(exprs, value, first),
                _ => false,
            }
        }
        _ => false,
    };
    let rule = program.rules.iter().find(|rule| rule.effects.iter().any(is_hasty));
    rule.map(|rule| rule.item.name.as_str())
}

fn is_same(constant: Constant, value: &Value) -> bool {
    match (constant, value) {
        (Constant::Bool(a), &Value::Bool(b)) => a == b,
        (Constant::Int(a), &Value::Int(b)) => a == b,
        (Constant::Float(a), &Value::Float(b)) => f64::from_bits(a) == b,
        _ => true,
    }
}

/// Whether forgetting may give the condition this truth.
fn may_turn(exprs: &Exprs, condition: ExprId, truth: bool) -> bool {
    use Comparison::{Greater, GreaterEqual, Less, LessEqual};
    let (mut pending, mut seen) = (vec![(condition, truth)], HashSet::new());
    let is_age = |id: ExprId| matches!(exprs[id], Expr::Age(_));
    while let Some((id, truth)) = pending.pop() {
        if !seen.insert((id, truth)) {
            continue;
        }
        match exprs[id] {
            Expr::Age(_) => return true,
            Expr::Past(_) if !truth => return true,
            Expr::Not(operand) => pending.push((operand, !truth)),
            Expr::Implies(condition, then) => pending.extend([(condition, !truth), (then, truth)]),
            Expr::Compare(Less | LessEqual, low, high, _)
            | Expr::Compare(Greater | GreaterEqual, high, low, _)
                if is_age(low) != is_age(high) =>
            {
                if is_age(high) == truth {
                    return true;
                }
            }
            Expr::And(_) | Expr::Or(_) | Expr::OrElse(..) | Expr::Past(_) => {
                exprs[id].for_each_operand(|operand| pending.push((operand, truth)))
            }
            ref other => other.for_each_operand(|it| pending.extend([(it, true), (it, false)])),
        }
    }
    false
}

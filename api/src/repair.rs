//! Which checks `repair nearest` cannot use.

use std::collections::HashMap;

use wai_program::{
    Arithmetic, Check, Expr, ExprId, Exprs, Formula, PathStep, Program, Severity, Ty,
};
use wai_schema::EventId;
use wai_sema::Diagnostic;

const NOT_LINEAR: &str = "it is not linear in the action's fields";

/// A warning for each hard check on a repaired action that the repair cannot steer by, or by part of.
pub fn repair_warnings(program: &Program) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for action in program.schema.ids().filter(|&id| program.behaviour(id).is_repaired) {
        let (holds, name) = (holds(&program.exprs, action), &program.schema[action].name);
        let is_gate = |it: &&Check| it.severity == Severity::Hard && it.gates.contains(&action);
        for check in program.checks.iter().filter(is_gate) {
            let parts = check.formula.roots().iter().flat_map(|root| match &program.exprs[*root] {
                Expr::And(all) => all,
                _ => std::slice::from_ref(root),
            });
            let hold =
                parts.filter_map(|part| holds.get(part)).max_by_key(|it| **it != Hold::Linear);
            let reason = match (hold, &check.formula) {
                (None, _) => continue,
                (_, Formula::Pattern(_)) => "it is a pattern",
                _ if check.item.slicing.is_some() => "it has `for each`",
                (Some(Hold::Discrete), _) => "a repair moves only float fields",
                (Some(Hold::Lost(reason)), _) => reason,
                (Some(Hold::Linear), _) => continue,
            };
            warnings.push(Diagnostic {
                severity: wai_sema::Severity::Warning,
                code: "not-repaired",
                message: format!("the repair of `{name}` cannot use `{}`: {reason}", check.item.name),
                location: check.item.location.clone(),
                help: Some("a proposal that still breaks it is blocked; `limit` and `scale` can bring one within it".into()),
                fix: None,
            });
        }
    }
    warnings
}

/// How an expression depends on the proposal. The greatest of its operands' decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hold {
    /// Only on fields that a repair leaves alone, which may still choose among its constraints.
    Discrete,
    Linear,
    Lost(&'static str),
}

/// For each expression that depends on the proposal.
fn holds(exprs: &Exprs, action: EventId) -> HashMap<ExprId, Hold> {
    let mut holds = HashMap::new();
    for id in (0..exprs.len() as u32).map(ExprId) {
        let mut operands = Vec::new();
        exprs[id].for_each_operand(|operand| operands.extend(holds.get(&operand).copied()));
        let moves = |operand: ExprId| holds.get(&operand) >= Some(&Hold::Linear);
        let hold = match (&exprs[id], operands.iter().copied().max()) {
            (Expr::Field(event, path), _) if *event == action => {
                if path.iter().any(|step| matches!(step, PathStep::Element(_))) {
                    Hold::Lost("a repair moves no element of an array")
                } else if exprs.ty(id) == Ty::Float {
                    Hold::Linear
                } else {
                    Hold::Discrete
                }
            }
            (Expr::Previous(..) | Expr::Prev(_) | Expr::Known(_), _) | (_, None) => continue,
            (_, Some(hold @ (Hold::Discrete | Hold::Lost(_)))) => hold,
            (Expr::Since(..) | Expr::Held(..) | Expr::Next(_) | Expr::Until(..), _) => {
                Hold::Lost("the action stands under a temporal operator")
            }
            (Expr::Reduce { .. }, _) => Hold::Lost("the action stands inside a reduction"),
            (&Expr::Arithmetic(Arithmetic::Multiply, a, b), _) if moves(a) && moves(b) => {
                Hold::Lost(NOT_LINEAR)
            }
            (&Expr::Arithmetic(Arithmetic::Divide, _, b), _) if moves(b) => Hold::Lost(NOT_LINEAR),
            (&Expr::If(condition, ..), _) if moves(condition) || exprs.ty(id) != Ty::Bool => {
                Hold::Lost(NOT_LINEAR)
            }
            (
                Expr::Arithmetic(Arithmetic::Remainder, ..)
                | Expr::Clamp(..)
                | Expr::Math(..)
                | Expr::ToInt(_)
                | Expr::Pick { .. },
                _,
            ) => Hold::Lost(NOT_LINEAR),
            _ => Hold::Linear,
        };
        holds.insert(id, hold);
    }
    holds
}

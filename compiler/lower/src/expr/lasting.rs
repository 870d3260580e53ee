//! What a formula says of a standing action: all but its comparisons with the action's own past.

use rustc_hash::FxHashMap;
use wai_emit::Truth;
use wai_program::{Expr, ExprId, Literal};
use wai_schema::EventId;

use super::Env;
use crate::Lowering;

impl Env {
    /// The formula's truth, with each atom that recalls the action taken in its favour.
    pub fn lasting_truth(
        &mut self,
        cx: &mut Lowering<'_>,
        formula: ExprId,
        action: EventId,
    ) -> Truth {
        self.favourably(cx, (formula, true), action, &mut FxHashMap::default())
    }

    fn favourably(
        &mut self,
        cx: &mut Lowering<'_>,
        literal: Literal,
        action: EventId,
        memo: &mut FxHashMap<Literal, Truth>,
    ) -> Truth {
        let (expr, is_positive) = literal;
        let recalls = |expr| cx.exprs.facts(expr).recalls.contains(&action);
        let truth = match cx.exprs[expr] {
            _ if memo.contains_key(&literal) => memo[&literal],
            _ if !recalls(expr) => {
                if is_positive {
                    self.truth(cx, expr)
                } else {
                    self.truth(cx, expr).not()
                }
            }
            Expr::If(condition, a, b) => {
                let condition = (!recalls(condition)).then(|| self.truth(cx, condition));
                let [a, b] =
                    [a, b].map(|branch| self.favourably(cx, (branch, is_positive), action, memo));
                match condition {
                    Some(condition) => cx.conditional(condition, a.val(), b.val()).truth(),
                    None => cx.both(a.not(), b.not()).not(),
                }
            }
            _ if cx.exprs.is_logic(expr) => {
                let needs_all = cx.exprs.is_conjunction(literal);
                let all =
                    cx.exprs.literals_in(literal).into_iter().fold(Truth::TRUE, |all, operand| {
                        let truth = self.favourably(cx, operand, action, memo);
                        cx.both(all, if needs_all { truth } else { truth.not() })
                    });
                if needs_all { all } else { all.not() }
            }
            _ => Truth::TRUE,
        };
        *memo.entry(literal).or_insert(truth)
    }
}

//! By how much a check fails.

use rustc_hash::FxHashMap;
use wai_ir::{Ty, Unary, Value};
use wai_program::{Comparison, Expr, ExprId, UnitScale};

use super::env::Env;
use crate::Lowering;

pub(super) const LEAST_POSITIVE: f64 = f64::from_bits(1);

impl Env {
    /// Zero if the formula holds.
    pub fn amount(&mut self, cx: &mut Lowering<'_>, formula: ExprId) -> Value {
        self.shortfall(cx, formula, true, &mut FxHashMap::default())
    }

    /// How far `expr` is from being `wanted`.
    fn shortfall<'p>(
        &mut self,
        cx: &mut Lowering<'p>,
        expr: ExprId,
        wanted: bool,
        memo: &mut FxHashMap<(ExprId, bool), Value>,
    ) -> Value {
        if let Some(&amount) = memo.get(&(expr, wanted)) {
            return amount;
        }
        let truth = self.truth(cx, expr);
        let truth = if wanted { truth } else { truth.not() };
        let (zero, one) = (cx.b.float(0.0), cx.b.float(1.0));
        let mut of = |cx: &mut Lowering<'p>, operand: ExprId, wanted: bool| {
            self.shortfall(cx, operand, wanted, memo)
        };
        let amount = match cx.exprs[expr] {
            Expr::Not(operand) => of(cx, operand, !wanted),
            ref node @ (Expr::And(ref operands) | Expr::Or(ref operands)) => {
                let adds = matches!(node, Expr::And(_)) == wanted;
                let amounts: Vec<_> =
                    operands.iter().map(|&operand| of(cx, operand, wanted)).collect();
                let combined = amounts
                    .into_iter()
                    .reduce(|a, b| if adds { cx.b.add(a, b) } else { cx.b.min(a, b) });
                combined.unwrap_or(zero)
            }
            Expr::Implies(_, consequence) if wanted => {
                let amount = of(cx, consequence, true);
                cx.b.select(truth.yes, zero, amount)
            }
            Expr::Implies(condition, consequence) => {
                let (a, b) = (of(cx, condition, true), of(cx, consequence, false));
                cx.b.add(a, b)
            }
            Expr::Compare(op, a, b, Some(scale))
                if op != if wanted { Comparison::NotEqual } else { Comparison::Equal } =>
            {
                let distance = self.distance(cx, [a, b], scale);
                let unless_false = cx.b.select(truth.yes, zero, one);
                cx.b.select(truth.no, distance, unless_false)
            }
            _ => cx.b.select(truth.yes, zero, one),
        };
        memo.insert((expr, wanted), amount);
        amount
    }

    pub(super) fn distance(
        &mut self,
        cx: &mut Lowering<'_>,
        sides: [ExprId; 2],
        scale: UnitScale,
    ) -> Value {
        let [a, b] = sides.map(|side| {
            let value = self.eval(cx, side).value;
            if cx.b.ty(value) == Ty::Int { cx.b.unary(Unary::IntToFloat, value) } else { value }
        });
        let difference = cx.b.subtract(a, b);
        let magnitude = cx.b.unary(Unary::Abs, difference);
        let [multiply, divide] =
            [scale.multiply, scale.divide].map(|bits| cx.b.literal(Ty::Float, bits));
        let multiplied = cx.b.multiply(magnitude, multiply);
        let (distance, least) = (cx.b.divide(multiplied, divide), cx.b.float(LEAST_POSITIVE));
        let is_apart = cx.b.less(least, distance);
        cx.b.select(is_apart, distance, least)
    }
}

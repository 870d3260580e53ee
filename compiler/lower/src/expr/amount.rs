//! By how much a check fails.

use rustc_hash::FxHashMap;
use wai_ir::{Ty, Unary, Value};
use wai_program::{Comparison, Expr, ExprId, UnitScale};

use super::env::Env;
use crate::Lowering;

pub(super) const LEAST_POSITIVE: f64 = f64::from_bits(1);

impl Lowering<'_> {
    /// Zero if the formula holds.
    pub fn amount(&mut self, env: &mut Env, formula: ExprId) -> Value {
        self.shortfall(env, formula, true, &mut FxHashMap::default())
    }

    /// How far `expr` is from being `wanted`.
    fn shortfall(
        &mut self,
        env: &mut Env,
        expr: ExprId,
        wanted: bool,
        memo: &mut FxHashMap<(ExprId, bool), Value>,
    ) -> Value {
        if let Some(&amount) = memo.get(&(expr, wanted)) {
            return amount;
        }
        let truth = self.truth(env, expr);
        let truth = if wanted { truth } else { truth.not() };
        let (zero, one) = (self.b.float(0.0), self.b.float(1.0));
        let mut of = |this: &mut Self, operand: ExprId, wanted: bool| {
            this.shortfall(env, operand, wanted, memo)
        };
        let amount = match self.exprs[expr] {
            Expr::Not(operand) => of(self, operand, !wanted),
            ref node @ (Expr::And(ref operands) | Expr::Or(ref operands)) => {
                let adds = matches!(node, Expr::And(_)) == wanted;
                let amounts: Vec<_> =
                    operands.iter().map(|&operand| of(self, operand, wanted)).collect();
                let combined = amounts
                    .into_iter()
                    .reduce(|a, b| if adds { self.b.add(a, b) } else { self.b.min(a, b) });
                combined.unwrap_or(zero)
            }
            Expr::Implies(_, consequence) if wanted => {
                let amount = of(self, consequence, true);
                self.b.select(truth.yes, zero, amount)
            }
            Expr::Implies(condition, consequence) => {
                let (a, b) = (of(self, condition, true), of(self, consequence, false));
                self.b.add(a, b)
            }
            Expr::Compare(op, a, b, Some(scale))
                if op != if wanted { Comparison::NotEqual } else { Comparison::Equal } =>
            {
                let distance = self.distance(env, [a, b], scale);
                let unless_false = self.b.select(truth.yes, zero, one);
                self.b.select(truth.no, distance, unless_false)
            }
            _ => self.b.select(truth.yes, zero, one),
        };
        memo.insert((expr, wanted), amount);
        amount
    }

    pub(super) fn distance(
        &mut self,
        env: &mut Env,
        sides: [ExprId; 2],
        scale: UnitScale,
    ) -> Value {
        let [a, b] = sides.map(|side| {
            let value = self.eval(env, side).value;
            if self.b.ty(value) == Ty::Int { self.b.unary(Unary::IntToFloat, value) } else { value }
        });
        let difference = self.b.subtract(a, b);
        let magnitude = self.b.unary(Unary::Abs, difference);
        let [multiply, divide] =
            [scale.multiply, scale.divide].map(|bits| self.b.literal(Ty::Float, bits));
        let multiplied = self.b.multiply(magnitude, multiply);
        let (distance, least) = (self.b.divide(multiplied, divide), self.b.float(LEAST_POSITIVE));
        let is_apart = self.b.less(least, distance);
        self.b.select(is_apart, distance, least)
    }
}

//! How a formula looks ahead, which decides how it is monitored and whether it can be.

use crate::past::Past;
use rustc_hash::FxHashSet;

use wai_schema::EventId;

use crate::expr::{Bound, Clock, Constant, Expr, ExprId, Exprs, Ty};

/// How many connectives are looked through for demands on the present.
const MAX_DEMANDS: usize = 1024;

/// A subformula, and whether it stands under an even number of negations.
pub type Literal = (ExprId, bool);

/// A function of this many bools has a truth table of 64 bits.
pub const MAX_CARRIED: usize = 6;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outlook {
    /// The largest subformulas that have no future operator.
    pub operands: Vec<ExprId>,
    pub operators: Vec<Literal>,
    /// The subformulas that may stay open for ever.
    pub endless: FxHashSet<ExprId>,
    /// What such a subformula needs to know of the next step.
    pub carried: Vec<Literal>,
}

/// Why a formula is not monitored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unmonitorable {
    FutureInPast,
    EndlessInBounded,
    /// `[a:]` beside another future operator.
    LateStart,
    TooManyEndless,
}

impl Outlook {
    pub fn of(exprs: &Exprs, formula: ExprId) -> Result<Outlook, Unmonitorable> {
        let mut outlook = Outlook::default();
        outlook.visit(exprs, (formula, true), &mut FxHashSet::default())?;
        outlook.operands.sort_unstable();
        outlook.operands.dedup();
        outlook.carried.sort_unstable();
        outlook.carried.dedup();
        let starts_late = |&(expr, _): &Literal| {
            matches!(exprs[expr], Expr::Until(Bound { from: 1.., to: None, .. }, ..))
        };
        if outlook.operators.len() > 1 && outlook.operators.iter().any(starts_late) {
            Err(Unmonitorable::LateStart)
        } else if outlook.carried.len() > MAX_CARRIED {
            Err(Unmonitorable::TooManyEndless)
        } else {
            Ok(outlook)
        }
    }

    fn visit(
        &mut self,
        exprs: &Exprs,
        literal: Literal,
        seen: &mut FxHashSet<Literal>,
    ) -> Result<(), Unmonitorable> {
        let expr = literal.0;
        if !seen.insert(literal) {
            return Ok(());
        } else if !exprs.facts(expr).has_future {
            self.operands.push(expr);
            return Ok(());
        }
        let operands = exprs.literals_in(literal);
        operands.iter().try_for_each(|&operand| self.visit(exprs, operand, seen))?;
        let mut is_endless = operands.iter().any(|operand| self.endless.contains(&operand.0));
        match exprs[expr] {
            Expr::Not(_) | Expr::And(_) | Expr::Or(_) | Expr::Implies(..) => {}
            Expr::Next(_) => {
                self.operators.push(literal);
                self.carried.extend(is_endless.then_some(operands[0]));
            }
            Expr::Until(Bound { to: None, .. }, ..) => {
                self.operators.push(literal);
                self.carried.push(literal);
                is_endless = true;
            }
            Expr::Until(..) if is_endless => return Err(Unmonitorable::EndlessInBounded),
            Expr::Until(..) => self.operators.push(literal),
            _ => return Err(Unmonitorable::FutureInPast),
        }
        self.endless.extend(is_endless.then_some(expr));
        Ok(())
    }
}

impl Exprs {
    /// The direct operands, with negation pushed down to them.
    pub fn literals_in(&self, (expr, is_positive): Literal) -> Vec<Literal> {
        let mut literals = Vec::new();
        self[expr].for_each_operand(|operand| literals.push((operand, is_positive)));
        if matches!(self[expr], Expr::Not(_) | Expr::Implies(..)) {
            literals[0].1 = !is_positive;
        }
        literals
    }

    /// Lists of operands. A step at which one of each list holds can break no open obligation.
    pub fn demands_on_any_step(&self, outlook: &Outlook) -> Vec<Vec<Literal>> {
        let is_present = |literal: &Literal| !self.facts(literal.0).has_future;
        let (mut demands, mut pending, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
        for &operator in &outlook.operators {
            let operands = self.literals_in(operator);
            match (&self[operator.0], operator.1) {
                (Expr::Until(bound, ..), true) if operands.iter().all(is_present) => {
                    let (p, q) = (operands[0], operands[1]);
                    // The step may be the last that a bound in steps allows.
                    let may_be_last = bound.clock == Clock::Steps && bound.to.is_some();
                    demands.extend(may_be_last.then(|| vec![q]));
                    demands.push(if bound.from == 0 { vec![p, q] } else { vec![p] });
                }
                // A `p` that goes on only keeps the ban on `q` open.
                (Expr::Until(..), false) => pending.push(operands[1]),
                _ => pending.extend(operands),
            }
        }
        while let Some(literal) = pending.pop() {
            match self[literal.0] {
                _ if !seen.insert(literal) => {}
                _ if is_present(&literal) => demands.push(vec![literal]),
                Expr::Next(_) | Expr::Until(..) => {}
                _ => pending.extend(self.literals_in(literal)),
            }
        }
        demands
    }

    /// What a future formula demands of the present step, whether or not an obligation has already
    /// failed: `c -> always[a:b] p` gives `once[a:b] c -> p`. Only demands on `actions` count.
    pub fn present_demand(&mut self, formula: ExprId, actions: &[EventId]) -> Option<ExprId> {
        let (mut pending, mut demands) = (vec![((formula, true), Vec::new())], Vec::new());
        for _ in 0..MAX_DEMANDS {
            let Some((literal, mut guards)) = pending.pop() else { break };
            let (ahead, present): (Vec<_>, Vec<_>) =
                self.literals_in(literal).into_iter().partition(|it| self.facts(it.0).has_future);
            match self[literal.0] {
                Expr::Until(bound, p, q) if ahead.is_empty() => {
                    demands.extend(self.demand_of_until((bound, p, q), literal.1, guards, actions))
                }
                Expr::Until(..) | Expr::Next(_) => {}
                _ if self.is_conjunction(literal) => {
                    pending.extend(ahead.into_iter().map(|operand| (operand, guards.clone())))
                }
                _ if ahead.len() == 1 => {
                    guards.extend(
                        present
                            .into_iter()
                            .map(|(operand, is_positive)| self.literal((operand, !is_positive))),
                    );
                    pending.push((ahead[0], guards));
                }
                _ => {}
            }
        }
        (!demands.is_empty()).then(|| self.add(Expr::And(demands.into()), Ty::Bool))
    }

    fn demand_of_until(
        &mut self,
        (bound, p, q): (Bound, ExprId, ExprId),
        is_positive: bool,
        mut guards: Vec<ExprId>,
        actions: &[EventId],
    ) -> Option<ExprId> {
        let not_q = self.literal((q, false));
        let (lasts, demanded) = match is_positive {
            true if bound.from == 0 => {
                guards.push(not_q);
                (not_q, p)
            }
            false if self[p] == Expr::Const(Constant::Bool(true)) => (p, not_q),
            _ => return None,
        };
        self.facts(demanded).reads.iter().find(|event| actions.contains(event))?;
        let opens = self.add(Expr::And(guards.into()), Ty::Bool);
        let is_open = self.add(Expr::Past(Past::Since(bound, lasts, opens)), Ty::Bool);
        Some(self.add(Expr::Implies(is_open, demanded), Ty::Bool))
    }

    fn literal(&mut self, (expr, is_positive): Literal) -> ExprId {
        if is_positive { expr } else { self.add(Expr::Not(expr), Ty::Bool) }
    }

    /// Whether a connective needs all of [`Exprs::literals_in`] to hold, and not just one.
    pub fn is_conjunction(&self, (expr, is_positive): Literal) -> bool {
        matches!(self[expr], Expr::And(_)) == is_positive
    }
}

//! The formulas of properties: future operators and patterns.

use super::{Feature, Generator};
use crate::model::{Bound, Expr, Op, Ty};

/// Each takes three letters. How the formalisms treat other shapes is tested in `formalisms`.
const MACHINES: [&str; 7] = [
    "follows fsm { a { $0 -> b, any -> a } b { $1 -> a, $2 -> b, $0 -> b } }",
    "follows fsm { a { $0 -> a, $1 -> b, $2 -> a } b { $0 -> c, $2 -> a } c { any -> a } }",
    "follows fsm { a { $1 -> b, any -> a } b { $2 -> a, $0 -> c, any -> b } c { $2 -> a } }",
    "follows cfg { S -> S $0 S $1 | S $2 | empty }",
    "follows cfg { S -> S $0 S $1 | empty }",
    "follows cfg { S -> T S | empty; T -> $0 $1 | $2 }",
    "follows ere ($0 $2* $1)*",
];

impl Generator<'_> {
    /// A formula with at least one future operator.
    pub(super) fn obligation(&mut self) -> Expr {
        let depth = self.pick(&[1, 1, 1, 2, 2, 3]);
        let (future, premise) = (self.future(depth, true), self.condition(1));
        if self.one_in(4) { future } else { Expr::new(Ty::Bool, Op::Implies, [premise, future]) }
    }

    fn future(&mut self, depth: u32, may_be_endless: bool) -> Expr {
        if depth == 0 {
            return match self.rng.choice(self.actions()).filter(|_| self.one_in(2)) {
                Some(action) => self.demand(action),
                None => self.condition(1),
            };
        }
        let is_time = self.rng.bool();
        let bound = match self.bound(is_time) {
            Bound { to: None, .. } if may_be_endless => Bound { is_time, from: 0, to: None },
            Bound { from, to, .. } => Bound { is_time, from, to: to.or(Some(from)) },
        };
        let op = match self.rng.u32(..if depth > 1 { 10 } else { 7 }) {
            0 => Op::Next,
            1 | 2 => Op::Eventually(bound),
            3 | 4 => Op::Always(bound),
            5 | 6 => Op::Until(bound),
            _ => self.pick(&[Op::And, Op::Or, Op::Implies, Op::Not]),
        };
        let may_be_endless = may_be_endless && (!op.is_future() || bound.to.is_none());
        let mut args = vec![self.future(depth - 1, may_be_endless)];
        if matches!(op, Op::Until(_) | Op::And | Op::Or | Op::Implies) {
            let depth = self.rng.u32(..depth);
            args.insert(0, self.future(depth, may_be_endless));
        }
        Expr::new(Ty::Bool, op, args)
    }

    pub(super) fn pattern(&mut self) -> Expr {
        let mut events: Vec<_> = (0..self.program.events.len()).collect();
        self.rng.shuffle(&mut events);
        if let Some(action) = self.rng.choice(self.actions()).filter(|_| !self.one_in(3)) {
            events.retain(|&event| event != action);
            events.insert(self.rng.usize(..=events.len().min(2)), action);
        }
        let letters: Vec<_> = events.iter().cycle().take(3).map(|&it| self.letter(it)).collect();
        let (text, args) = match self.rng.u32(..4) {
            0 => ("follows ere ($0)*", vec![self.ere(&letters, 2)]),
            1 => ("never ere $0 $1", vec![self.ere(&letters, 1), self.ere(&letters, 1)]),
            _ => (self.pick(&MACHINES), letters),
        };
        Expr::new(Ty::Bool, Op::Form(text), args)
    }

    fn letter(&mut self, event: usize) -> Expr {
        let filter = match self.rng.u32(..5) {
            0 | 1 => Some(self.test_of_field(event)),
            2 if self.has(Feature::Vars) => self.rng.choice(self.vars()).map(|var| {
                self.test_of(Expr::new(self.program.vars[var].kind.ty(), Op::Var(var), []))
            }),
            _ => None,
        };
        Expr::new(Ty::Syntax, Op::Occurs(event), Vec::from_iter(filter))
    }

    fn ere(&mut self, letters: &[Expr], depth: u32) -> Expr {
        if depth == 0 || self.one_in(4) {
            let letter = self.rng.choice(letters).filter(|_| !self.one_in(10));
            return letter.cloned().unwrap_or(Expr::form("any", []));
        }
        let binary = ["($0 $1)", "($0 $1)", "($0 | $1)", "($0 | $1)", "($0* $1)", "($0 & ~$1)"];
        match self.one_in(4) {
            true => Expr::form(self.pick(&["($0+)", "($0 ?)"]), [self.ere(letters, depth - 1)]),
            false => Expr::form(self.pick(&binary), [(); 2].map(|()| self.ere(letters, depth - 1))),
        }
    }
}

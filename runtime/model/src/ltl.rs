//! Claims as formulas of linear temporal logic over a model's states.

use wai_program::{Bound, Check, Clock, Constant, Expr, ExprId, Formula, Program};

use super::clocks::in_steps;

/// Atoms are answered as the bits of one word.
const MAX_ATOMS: usize = 64;
/// Shared parts of a formula are written out here, which could otherwise take for ever.
const MAX_OPERATORS: usize = 10_000;
/// Each step of a bound takes two or three of the 64 parts that a search allows a conjunct.
const MAX_BOUND: i64 = 30;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ltl {
    /// An index into [`super::Finite::atoms`].
    Atom(usize),
    /// True in the first state of a path, and in no later one.
    Start,
    Not(Box<Ltl>),
    And(Vec<Ltl>),
    Or(Vec<Ltl>),
    Next(Box<Ltl>),
    Always(Box<Ltl>),
    Eventually(Box<Ltl>),
    Until(Box<Ltl>, Box<Ltl>),
}

/// The claim's formula, or why a state does not decide it. Its atoms are added to `atoms`.
pub(super) fn of_claim(
    program: &Program,
    claim: &Check,
    atoms: &mut Vec<ExprId>,
) -> Result<Ltl, String> {
    let (before, mut reader) = (atoms.len(), Reader { program, atoms, fuel: MAX_OPERATORS });
    let formula = match claim.formula {
        Formula::Expr(formula) if !claim.item.steps.is_explicit && claim.item.slicing.is_none() => {
            reader.read(formula)
        }
        _ => Err("it has `on`, `every` or `for each`, so it is not about states".into()),
    };
    formula.inspect_err(|_| atoms.truncate(before))
}

struct Reader<'a> {
    program: &'a Program,
    atoms: &'a mut Vec<ExprId>,
    fuel: usize,
}

impl Reader<'_> {
    fn read(&mut self, id: ExprId) -> Result<Ltl, String> {
        let exprs = &self.program.exprs;
        self.fuel = (self.fuel.checked_sub(1))
            .ok_or_else(|| format!("it has more than {MAX_OPERATORS} operators"))?;
        let start = self.program.model.as_ref().map(|model| model.start);
        let is_about_start = start.is_some_and(|start| exprs.facts(id).occurs.contains(&start))
            && matches!(exprs[id], Expr::Not(_) | Expr::And(_) | Expr::Or(_) | Expr::Implies(..));
        Ok(match exprs[id] {
            Expr::Occurs(event) if Some(event) == start => Ltl::Start,
            _ if !exprs.facts(id).has_future && !is_about_start => Ltl::Atom(self.atom(id)?),
            Expr::Not(operand)
                if let Expr::Until(Bound { from: 0, to: None, .. }, p, broken) = exprs[operand]
                    && let (Expr::Const(Constant::Bool(true)), &Expr::Not(kept)) =
                        (&exprs[p], &exprs[broken]) =>
            {
                Ltl::Always(self.read(kept)?.into())
            }
            Expr::Not(operand) => Ltl::Not(self.read(operand)?.into()),
            Expr::And(ref all) => {
                Ltl::And(all.iter().map(|&it| self.read(it)).collect::<Result<_, _>>()?)
            }
            Expr::Or(ref all) => {
                Ltl::Or(all.iter().map(|&it| self.read(it)).collect::<Result<_, _>>()?)
            }
            Expr::Implies(a, b) => Ltl::Or(vec![Ltl::Not(self.read(a)?.into()), self.read(b)?]),
            Expr::Next(operand) => Ltl::Next(self.read(operand)?.into()),
            Expr::Until(Bound { from: 0, to: None, .. }, p, q) => match exprs[p] {
                Expr::Const(Constant::Bool(true)) => Ltl::Eventually(self.read(q)?.into()),
                _ => Ltl::Until(self.read(p)?.into(), self.read(q)?.into()),
            },
            Expr::Until(bound, p, q) => self.bounded(bound, p, q)?,
            _ => return Err("it has a future operator inside a past one".into()),
        })
    }

    /// `p until[a:b] q`, written out step by step.
    fn bounded(&mut self, bound: Bound, p: ExprId, q: ExprId) -> Result<Ltl, String> {
        let period = self.program.model.as_ref().map_or(1, |model| model.period);
        let unit = if bound.clock == Clock::Steps { 1 } else { period };
        let steps = |end| in_steps(end, unit).map_err(|why| format!("it has {why}"));
        let (from, to) = (steps(bound.from)?, bound.to.map(steps).transpose()?);
        if to.unwrap_or(from) > MAX_BOUND {
            return Err(format!("it looks more than {MAX_BOUND} steps ahead; count in a `var`"));
        }
        let is_free = self.program.exprs[p] == Expr::Const(Constant::Bool(true));
        let mut formula = match to {
            Some(_) => self.read(q)?,
            None => Ltl::Until(self.read(p)?.into(), self.read(q)?.into()),
        };
        for step in (0..to.unwrap_or(from)).rev() {
            formula = Ltl::Next(formula.into());
            if !is_free {
                formula = Ltl::And(vec![self.read(p)?, formula]);
            }
            if step >= from {
                formula = Ltl::Or(vec![self.read(q)?, formula]);
            }
        }
        Ok(formula)
    }

    fn atom(&mut self, id: ExprId) -> Result<usize, String> {
        let (schema, facts) = (&self.program.schema, self.program.exprs.facts(id));
        let is_drawn = |&event: &_| self.program.model.as_ref().is_some_and(|it| it.step == event);
        if facts.has_past || facts.moves_with_time || !facts.recalls.is_empty() {
            return Err("it reads the time or the past; keep what it needs in a `var`".into());
        } else if let Some(&event) =
            facts.occurs.first().or(facts.names.iter().find(|it| is_drawn(it)))
        {
            let name = &schema[event].name;
            return Err(format!(
                "it is about `{name}` or its draws, which no state keeps; set a `var`"
            ));
        } else if let Some(known) = self.atoms.iter().position(|&atom| atom == id) {
            return Ok(known);
        } else if self.atoms.len() == MAX_ATOMS {
            return Err(format!("the claims have more than {MAX_ATOMS} different conditions"));
        }
        self.atoms.push(id);
        Ok(self.atoms.len() - 1)
    }
}

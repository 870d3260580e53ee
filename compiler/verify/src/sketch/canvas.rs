//! Formulas over atoms, and whether they can be true together.
//!
//! They are the checks of a program that has only `var`s. The ordinary lowering makes them terms,
//! so unknown values, rounding and overflow mean here what they mean in the gate.

use std::time::Instant;

use wai_ir::Probe;
use wai_program::{
    Check, Class, Comparison, Constant, Expr, ExprId, Exprs, Formula, Item, Program, Severity, Ty,
    Var, VarId, fold,
};
use wai_schema::{Domain, Kind, Scalar, Value};

use crate::model::Model;
use crate::solve::{Answer, Effort, Solver};
use crate::system::System;
use crate::term::{Term, Terms};

#[derive(Default)]
pub(crate) struct Canvas {
    pub exprs: Exprs,
    vars: Vec<Var>,
    /// Formulas that are true of every real moment.
    facts: Vec<ExprId>,
}

/// For each formula that was asked for, that it is true.
pub(crate) struct Drawn {
    terms: Terms,
    facts: Vec<Term>,
    pub truths: Vec<Term>,
    pub solver: Solver,
}

impl Canvas {
    pub fn add(&mut self, expr: Expr, ty: Ty) -> ExprId {
        let folded = fold::apply(&expr, &|operand| self.constant(operand));
        match (folded, &expr) {
            (Some(constant), _) => self.exprs.add(Expr::Const(constant), ty),
            (_, Expr::Pick { index, options })
                if let Some(Constant::Int(at)) = self.constant(*index)
                    && let Some(&option) =
                        usize::try_from(at).ok().and_then(|at| options.get(at)) =>
            {
                option
            }
            _ => self.exprs.add(expr, ty),
        }
    }

    pub fn constant(&self, expr: ExprId) -> Option<Constant> {
        if let Expr::Const(constant) = self.exprs[expr] { Some(constant) } else { None }
    }

    pub fn bool(&mut self, value: bool) -> ExprId {
        self.add(Expr::Const(Constant::Bool(value)), Ty::Bool)
    }

    pub fn int(&mut self, value: i64) -> ExprId {
        self.add(Expr::Const(Constant::Int(value)), Ty::Int)
    }

    pub fn float(&mut self, value: f64) -> ExprId {
        self.add(Expr::Const(fold::float(value)), Ty::Float)
    }

    /// Any value, or unknown.
    pub fn atom(&mut self, ty: Ty) -> ExprId {
        if ty == Ty::Bool {
            // The two cells of a bool `var` could both be set.
            let [is_known, value] = [(); 2].map(|()| self.flag());
            return self.only_if(is_known, value);
        }
        self.vars.push(Var {
            name: format!("atom{}", self.vars.len()),
            location: Default::default(),
            scalar: Scalar::new(if ty == Ty::Float { Kind::F64 } else { Kind::INT }),
            initial: Value::Unknown,
            slicing: None,
        });
        self.add(Expr::Var(VarId(self.vars.len() as u32 - 1)), ty)
    }

    /// True or false.
    pub fn flag(&mut self) -> ExprId {
        let atom = self.atom(Ty::Int);
        self.known(atom)
    }

    /// Any value within the domain, or unknown.
    pub fn atom_in(&mut self, scalar: &Scalar, ty: Ty) -> ExprId {
        let atom = self.atom(ty);
        let (low, high) = match (ty, scalar.domain) {
            (Ty::Int, _) => (self.int(scalar.int_range().0), self.int(scalar.int_range().1)),
            (Ty::Float, Some(Domain::Float(low, high))) => (self.float(low), self.float(high)),
            _ => return atom,
        };
        let is_inside = self.between(low, atom, high);
        self.note_unless_unknown(is_inside);
        atom
    }

    /// Any of them, or unknown.
    pub fn one_of(&mut self, options: Vec<ExprId>, ty: Ty) -> ExprId {
        let unknown = self.add(Expr::Const(Constant::Unknown), ty);
        options.into_iter().fold(unknown, |rest, option| {
            let is_it = self.flag();
            self.add(Expr::If(is_it, option, rest), ty)
        })
    }

    pub fn only_if(&mut self, condition: ExprId, value: ExprId) -> ExprId {
        let ty = self.exprs.ty(value);
        let unknown = self.add(Expr::Const(Constant::Unknown), ty);
        self.add(Expr::If(condition, value, unknown), ty)
    }

    pub fn known(&mut self, value: ExprId) -> ExprId {
        self.add(Expr::Known(value), Ty::Bool)
    }

    pub fn not(&mut self, formula: ExprId) -> ExprId {
        self.add(Expr::Not(formula), Ty::Bool)
    }

    pub fn all(&mut self, formulas: impl IntoIterator<Item = ExprId>) -> ExprId {
        self.add(Expr::And(formulas.into_iter().collect()), Ty::Bool)
    }

    pub fn compare(&mut self, a: ExprId, op: Comparison, b: ExprId) -> ExprId {
        self.add(Expr::Compare(op, a, b, None), Ty::Bool)
    }

    pub fn between(&mut self, low: ExprId, value: ExprId, high: ExprId) -> ExprId {
        let ends = [(low, value), (value, high)];
        let ends = ends.map(|(a, b)| self.compare(a, Comparison::LessEqual, b));
        self.all(ends)
    }

    /// Whether `index` is one of the first `len`.
    pub fn is_below(&mut self, index: ExprId, len: ExprId) -> ExprId {
        let zero = self.int(0);
        let ends = [(zero, Comparison::LessEqual, index), (index, Comparison::Less, len)];
        let ends = ends.map(|(a, op, b)| self.compare(a, op, b));
        self.all(ends)
    }

    /// Whether it is true or unknown.
    pub fn possibly(&mut self, formula: ExprId) -> ExprId {
        let otherwise = self.bool(true);
        self.add(Expr::OrElse(formula, otherwise), Ty::Bool)
    }

    /// Whether it is true, and not just unknown.
    pub fn certainly(&mut self, formula: ExprId) -> ExprId {
        let otherwise = self.bool(false);
        self.add(Expr::OrElse(formula, otherwise), Ty::Bool)
    }

    /// That the conclusion is true wherever all the premises are.
    pub fn follows(&mut self, premises: &[ExprId], conclusion: ExprId) -> ExprId {
        let all = self.all(premises.iter().copied());
        let premise = self.certainly(all);
        self.add(Expr::Implies(premise, conclusion), Ty::Bool)
    }

    pub fn note(&mut self, premises: &[ExprId], conclusion: ExprId) {
        let fact = self.follows(premises, conclusion);
        self.facts.push(fact);
    }

    pub fn note_unless_unknown(&mut self, formula: ExprId) {
        let fact = self.possibly(formula);
        self.facts.push(fact);
    }

    /// `None` if they are too large to lower.
    pub fn drawn(&self, formulas: &[ExprId], deadline: Instant) -> Option<Drawn> {
        let checks = formulas.iter().chain(&self.facts).enumerate().map(|(at, &formula)| Check {
            item: Item { name: format!("formula{at}"), ..Item::default() },
            severity: Severity::Hard,
            class: Class::Nl,
            gates: Default::default(),
            is_precondition: false,
            formula: Formula::Expr(formula),
            implied: None,
        });
        let (exprs, vars) = (self.exprs.clone(), self.vars.clone());
        let program = Program { exprs, vars, checks: checks.collect(), ..Program::default() };
        let models = [Model::plain(program).ok()?];
        let mut system = System::new(&models);
        let anywhere = system.arbitrary();
        let seen = system.at_rest(&anywhere);
        let truths = seen[0].probes().filter(|it| matches!(it.0, Probe::AtRest(_)));
        let mut truths: Vec<_> = truths.map(|(_, seen)| seen.value(0)).collect();
        (truths.len() == formulas.len() + self.facts.len()).then_some(())?;
        let facts = truths.split_off(formulas.len());
        Some(Drawn { terms: system.world.terms, facts, truths, solver: Solver::new(deadline) })
    }
}

impl Drawn {
    /// `No` if the conclusion is true wherever the premises are.
    pub fn exception(&mut self, premises: &[Term], conclusion: Term, effort: Effort) -> Answer {
        let (fails, facts) = (self.terms.not(conclusion), [premises, &self.facts].concat());
        self.solver.solve_with(&mut self.terms, &[fails], &facts, effort)
    }

    pub fn follows(&mut self, premises: &[Term], conclusion: Term, effort: Effort) -> bool {
        matches!(self.exception(premises, conclusion, effort), Answer::No(_))
    }
}

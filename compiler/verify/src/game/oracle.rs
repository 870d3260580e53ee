//! Z3, asked many small questions about formulas that only grow.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use num_traits::One;
use rustc_hash::FxHashMap;
use z3::ast::{Bool, Int, Real};
use z3::{Params, SatResult};

use super::Stop;
use super::logic::{Id, Logic, Node, Number, Sort, Sum, number};
use super::point::Point;

/// In Z3's own units, of which it does a few million in a second.
const MAX_WORK: u32 = 5_000_000;

#[derive(Clone)]
enum Encoded {
    Bool(Bool),
    Int(Int),
    Real(Real),
}

/// What all the oracles of one game share.
#[derive(Clone)]
pub(super) struct Z3 {
    encoded: Rc<RefCell<Encoding>>,
    pub deadline: Rc<Cell<Instant>>,
}

#[derive(Default)]
struct Encoding {
    nodes: FxHashMap<Id, Encoded>,
    vars: Vec<Id>,
}

pub(super) struct Oracle {
    z3: Z3,
    solver: z3::Solver,
}

impl Z3 {
    pub fn new(deadline: Instant) -> Z3 {
        Z3 { encoded: Rc::default(), deadline: Rc::new(deadline.into()) }
    }

    pub fn oracle(&self, logic: &Logic, facts: &[Id]) -> Oracle {
        let (solver, mut params) = (z3::Solver::new(), Params::new());
        // A time-out would cost each of the many small questions a thread.
        params.set_u32("rlimit", MAX_WORK);

        params.set_bool("ctrl_c", false);
        params.set_u32("smt.relevancy", 0);
        solver.set_params(&params);
        // Z3 keeps what it learns between questions only once it has seen a scope.
        solver.push();
        let oracle = Oracle { z3: self.clone(), solver };
        facts.iter().for_each(|&fact| oracle.assert(logic, fact));
        oracle
    }
}

impl Oracle {
    pub fn assert(&self, logic: &Logic, fact: Id) {
        self.solver.assert(self.encode(logic, fact));
    }

    fn encode(&self, logic: &Logic, formula: Id) -> Bool {
        self.z3.encoded.borrow_mut().bool(logic, formula)
    }

    /// Runs `ask` with facts that are forgotten afterwards.
    fn supposing<T>(&self, logic: &Logic, facts: &[Id], ask: impl FnOnce() -> T) -> T {
        if facts.is_empty() {
            return ask();
        }
        self.solver.push();
        facts.iter().for_each(|&fact| self.assert(logic, fact));
        let answer = ask();
        self.solver.pop(1);
        answer
    }

    fn is_possible(&self, assumptions: &[Bool]) -> Result<bool, Stop> {
        let is_late = || Instant::now() >= self.z3.deadline.get();
        let result =
            if is_late() { SatResult::Unknown } else { self.solver.check_assumptions(assumptions) };
        match result {
            // An interrupted solver may have missed a fact.
            _ if is_late() => Err(Stop::OutOfTime),
            SatResult::Unknown => Err(NOT_LINEAR),
            _ => Ok(result == SatResult::Sat),
        }
    }

    /// A point at which these hold too.
    pub fn find(&self, logic: &Logic, wanted: &[Id]) -> Result<Option<Point>, Stop> {
        if wanted.contains(&Id::FALSE) {
            return Ok(None);
        }
        self.supposing(logic, wanted, || self.is_possible(&[])?.then(|| self.point()).transpose())
    }

    /// Some of the `literals`, none to spare, that rule out `wanted`; or else a point at which all
    /// of them hold together with it. Earlier literals are the first to be let go.
    pub fn rule_out(
        &self,
        logic: &Logic,
        wanted: &[Id],
        literals: &[Id],
    ) -> Result<Result<Vec<Id>, Point>, Stop> {
        self.supposing(logic, wanted, || {
            let mut kept: Vec<_> =
                literals.iter().map(|&it| (it, self.encode(logic, it))).collect();
            let assumed = |all: &[(Id, Bool)]| Vec::from_iter(all.iter().map(|it| it.1.clone()));
            if self.is_possible(&assumed(&kept))? {
                return Ok(Err(self.point()?));
            }
            let (mut core, mut needed) = (self.solver.get_unsat_core(), 0);
            loop {
                kept.retain(|it| core.contains(&it.1));
                if needed >= kept.len() {
                    return Ok(Ok(kept.into_iter().map(|it| it.0).collect()));
                }
                let mut rest = assumed(&kept);
                rest.remove(needed);
                match self.is_possible(&rest)? {
                    true => needed += 1,
                    false => core = self.solver.get_unsat_core(),
                }
            }
        })
    }

    /// Makes each comparison among literals that rule out `wanted` as weak as still does that.
    pub fn widen(&self, logic: &mut Logic, wanted: &[Id], literals: &mut [Id]) -> Result<(), Stop> {
        let chains: Vec<_> = literals.iter().map(|&it| logic.weaker_than(it)).collect();
        self.supposing(logic, wanted, || {
            for (at, chain) in chains.iter().enumerate() {
                let (mut good, mut bad) = (0, chain.len());
                while good < bad {
                    // Most are as weak as they can be, which the next one shows.
                    let middle = if good == 0 { 0 } else { good.midpoint(bad) };
                    let mut assumed =
                        Vec::from_iter(literals.iter().map(|&it| self.encode(logic, it)));
                    assumed[at] = self.encode(logic, chain[middle]);
                    match self.is_possible(&assumed)? {
                        true => bad = middle,
                        false => (good, literals[at]) = (middle + 1, chain[middle]),
                    }
                }
            }
            Ok(())
        })
    }

    fn point(&self) -> Result<Point, Stop> {
        let (model, encoding) =
            (self.solver.get_model().ok_or(Stop::OutOfTime)?, self.z3.encoded.borrow());
        let each = encoding.vars.iter().map(|&var| {
            let value = match &encoding.nodes[&var] {
                Encoded::Bool(it) => model.eval(it, true)?.as_bool().map(|it| number(it.into())),
                Encoded::Int(it) => {
                    let int = model.eval(it, true)?;
                    int.as_i64().map(number).or_else(|| numeral(&int.to_string()))
                }
                Encoded::Real(it) => {
                    let real = model.eval(it, true)?;
                    let small =
                        real.as_rational().map(|(above, below)| number(above) / number(below));
                    small.or_else(|| numeral(&real.to_string()))
                }
            };
            Some((var, value?))
        });
        each.collect::<Option<_>>().ok_or(NOT_LINEAR)
    }
}

const NOT_LINEAR: Stop = Stop::Outside("their arithmetic is too hard for Z3, as products can be");

/// Reads `7`, `(- 7.0)` and `(- (/ 1.0 3.0))`, and no irrational number.
fn numeral(text: &str) -> Option<Number> {
    let words = text.split(['(', ')', ' ', '\n']).filter(|word| !matches!(*word, "" | "-" | "/"));
    let parts = words.map(|word| word.trim_end_matches(".0").parse::<Number>().ok());
    let size =
        parts.collect::<Option<Vec<_>>>()?.into_iter().reduce(|above, below| above / below)?;
    Some(if text.contains('-') { -size } else { size })
}

impl Encoding {
    fn node(&mut self, logic: &Logic, id: Id) -> Encoded {
        if let Some(known) = self.nodes.get(&id) {
            return known.clone();
        }
        let is_int = logic.sort(id) == Sort::Int;
        let encoded = match &logic[id] {
            Node::Var(sort) => {
                self.vars.push(id);
                match sort {
                    Sort::Bool => Encoded::Bool(Bool::fresh_const("b")),
                    Sort::Int => Encoded::Int(Int::fresh_const("i")),
                    Sort::Real => Encoded::Real(Real::fresh_const("r")),
                }
            }
            Node::Not(a) => Encoded::Bool(self.bool(logic, *a).not()),
            Node::And(parts) if parts.is_empty() => Encoded::Bool(Bool::from_bool(true)),
            Node::And(parts) => Encoded::Bool(Bool::and(&Vec::from_iter(
                parts.iter().map(|&it| self.bool(logic, it)),
            ))),
            Node::AtMostZero(sum) if logic.is_whole(sum) => {
                Encoded::Bool(self.int(logic, sum).le(0))
            }
            Node::AtMostZero(sum) => Encoded::Bool(self.real(logic, sum).le(real(&number(0)))),
            Node::Choice(condition, a, b) if is_int => Encoded::Int(
                self.bool(logic, *condition).ite(&self.int(logic, a), &self.int(logic, b)),
            ),
            Node::Choice(condition, a, b) => Encoded::Real(
                self.bool(logic, *condition).ite(&self.real(logic, a), &self.real(logic, b)),
            ),
            Node::Floor(sum) => Encoded::Int(self.floor(logic, sum)),
            Node::Product(a, b) if is_int => Encoded::Int(self.int(logic, a) * self.int(logic, b)),
            Node::Product(a, b) => Encoded::Real(self.real(logic, a) * self.real(logic, b)),
        };
        self.nodes.entry(id).or_insert(encoded).clone()
    }

    /// Z3 is much better at dividing integers than at rounding reals.
    fn floor(&mut self, logic: &Logic, sum: &Sum) -> Int {
        let factors = sum.parts.iter().map(|part| &part.1).chain([&sum.constant]);
        let scale = factors
            .fold(Number::one(), |scale, it| Number::from((it * &scale).denom().clone()) * scale);
        let scaled = sum.times(&scale);
        match logic.is_whole(&scaled) {
            true => self.int(logic, &scaled).div(int(&scale)),
            false => self.real(logic, sum).to_int(),
        }
    }

    fn bool(&mut self, logic: &Logic, id: Id) -> Bool {
        match self.node(logic, id) {
            Encoded::Bool(bool) => bool,
            _ => unreachable!("formulas are well typed"),
        }
    }

    fn int(&mut self, logic: &Logic, sum: &Sum) -> Int {
        let parts = sum.parts.iter().map(|(id, factor)| match self.node(logic, *id) {
            Encoded::Int(part) if factor.is_one() => part,
            Encoded::Int(part) => part * int(factor),
            _ => unreachable!("the sum is whole"),
        });
        Int::add(&Vec::from_iter(parts.chain([int(&sum.constant)])))
    }

    fn real(&mut self, logic: &Logic, sum: &Sum) -> Real {
        let parts = sum.parts.iter().map(|(id, factor)| match self.node(logic, *id) {
            Encoded::Int(part) => part.to_real() * real(factor),
            Encoded::Real(part) => part * real(factor),
            Encoded::Bool(_) => unreachable!("formulas are well typed"),
        });
        Real::add(&Vec::from_iter(parts.chain([real(&sum.constant)])))
    }
}

fn int(whole: &Number) -> Int {
    whole.numer().to_string().parse().unwrap_or_else(|_| unreachable!("digits are a numeral"))
}

fn real(value: &Number) -> Real {
    Real::from_rational_str(&value.numer().to_string(), &value.denom().to_string())
        .unwrap_or_else(|| unreachable!("digits are a numeral"))
}

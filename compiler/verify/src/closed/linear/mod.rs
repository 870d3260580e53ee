//! Terms in linear arithmetic, made as exact as each question needs.
//!
//! A product is a variable of its own, and a rounded result lies near the exact one. Where an answer
//! leans on that freedom, a lemma that rules it out is added and Z3 is asked again. This is
//! incremental linearization (Cimatti, Griggio, Irfan, Roveri and Sebastiani, 2018). Every lemma is
//! true of the machine, so `Never` is a proof.

mod floats;
mod integers;
mod products;
mod rounding;

use std::time::{Duration, Instant};

use num_rational::BigRational;
use rustc_hash::{FxHashMap, FxHashSet};
use wai_ir::{Binary, Ty};
use z3::ast::{Bool, Int, Real};
use z3::{Model, Params, SatResult};

pub(super) use self::floats::Float;
use self::products::{Product, Square};
pub(super) use self::rounding::simpler;
use self::rounding::{Error, Opaque, Rounded};
use crate::term::{Assignment, Node, Term, Terms};

/// Answers that one question may refine.
const MAX_ROUNDS: usize = 400;

/// How right the products in an answer must be.
#[derive(Clone, Copy)]
pub(super) struct Care {
    /// How many answers are corrected.
    corrections: usize,
    /// A product that is this near, for its size, counts as right.
    tolerance: f64,
}

impl Care {
    pub const FULL: Care = Care { corrections: MAX_ROUNDS, tolerance: 1e-7 };
    pub const SOME: Care = Care { corrections: 30, tolerance: 1e-4 };
    pub const LITTLE: Care = Care { corrections: 3, tolerance: 1e-4 };
}

/// When to give up.
#[derive(Clone, Copy)]
pub(super) struct Budget(pub Instant);

impl Budget {
    pub fn left(&self) -> Duration {
        self.0.saturating_duration_since(Instant::now())
    }

    pub fn is_spent(&self) -> bool {
        self.left().is_zero()
    }

    /// One of this many equal parts of what is left.
    pub fn share(&self, parts: u32) -> Budget {
        Budget(Instant::now() + self.left() / parts)
    }

    /// Asks Z3, unless the budget is spent.
    pub fn check(&self, z3: &z3::Solver, assumed: &[Bool]) -> SatResult {
        if self.is_spent() { SatResult::Unknown } else { z3.check_assumptions(assumed) }
    }

    /// Keeps each single check of the solver within what is left now.
    pub fn limit(&self, z3: &z3::Solver) {
        let mut params = Params::new();
        params.set_u32("timeout", crate::solve::milliseconds(self.left()));
        params.set_bool("ctrl_c", false);
        // The newer simplex, whatever this Z3 would take.
        params.set_u32("arith.solver", 6);
        z3.set_params(&params);
    }
}

pub(super) enum Outcome {
    Never,
    /// It can be so with exact arithmetic.
    Possible(Model),
    /// It can be so only if results are rounded the wrong way.
    ByRounding(Model),
    Unknown,
}

pub(super) struct Linear {
    z3: z3::Solver,
    /// Variables that stand for the result of an earlier step, which is encoded once they are read.
    links: FxHashMap<Term, Term>,
    bools: FxHashMap<Term, Bool>,
    ints: FxHashMap<Term, Int>,
    floats: FxHashMap<Term, Float>,
    numerals: FxHashMap<u64, Real>,
    /// A variable that implies each formula that was assumed.
    switches: FxHashMap<Bool, Bool>,
    /// Stands for infinity, and is above every finite float.
    infinity: Real,
    /// Whether nothing is rounded. `Never` is then no proof.
    is_draft: bool,
    rounded: Vec<Rounded>,
    errors: Vec<Error>,
    opaque: Vec<Opaque>,
    squares: Vec<Square>,
    products: Vec<Product>,
    /// The sides of each comparison of which one is a rounded result.
    comparisons: Vec<[Real; 2]>,
}

pub(super) fn and<const N: usize>(all: [&Bool; N]) -> Bool {
    Bool::and(&all)
}

pub(super) fn or<const N: usize>(all: [&Bool; N]) -> Bool {
    Bool::or(&all)
}

/// A finite float, exactly.
pub(super) fn ratio(value: f64) -> BigRational {
    BigRational::from_float(value).unwrap_or_default()
}

pub(super) fn numeral(ratio: &BigRational) -> Real {
    Real::from_rational_str(&ratio.numer().to_string(), &ratio.denom().to_string())
        .unwrap_or_else(|| unreachable!("these are integers"))
}

pub(super) fn is_true(model: &Model, formula: &Bool) -> bool {
    model.eval(formula, true).and_then(|it| it.as_bool()) == Some(true)
}

/// The float that is nearest to its value.
pub(super) fn number(model: &Model, real: &Real) -> f64 {
    let digits = model.eval(real, true).map(|value| value.approx(48));
    digits.and_then(|digits| digits.parse().ok()).unwrap_or(0.0)
}

fn magnitude(value: &Real) -> Real {
    let negated = value.unary_minus();
    value.ge(&negated).ite(value, &negated)
}

impl Linear {
    pub fn new(is_draft: bool) -> Linear {
        let mut linear = Linear {
            z3: z3::Solver::new(),
            links: FxHashMap::default(),
            bools: FxHashMap::default(),
            ints: FxHashMap::default(),
            floats: FxHashMap::default(),
            numerals: FxHashMap::default(),
            switches: FxHashMap::default(),
            infinity: Real::fresh_const("infinity"),
            is_draft,
            rounded: Vec::new(),
            errors: Vec::new(),
            opaque: Vec::new(),
            squares: Vec::new(),
            products: Vec::new(),
            comparisons: Vec::new(),
        };
        let tame = linear.real(floats::TAME);
        linear.z3.assert(linear.infinity.gt(tame));
        linear
    }

    /// Whether the conditions can all be true.
    pub fn solve(&mut self, terms: &Terms, conditions: &[Bool], budget: &Budget) -> Outcome {
        self.solve_with(terms, conditions, Care::FULL, budget)
    }

    /// Less care makes no `Never` less certain, only rarer.
    pub fn solve_with(
        &mut self,
        terms: &Terms,
        conditions: &[Bool],
        care: Care,
        budget: &Budget,
    ) -> Outcome {
        let switches: Vec<_> = conditions.iter().map(|it| self.switch(it)).collect();
        let mut free = FxHashSet::default();
        budget.limit(&self.z3);
        for round in 0..MAX_ROUNDS {
            let held = self.errors.iter().map(|it| &it.is_off).filter(|it| !free.contains(*it));
            let held: FxHashMap<_, _> = held.map(|is_off| (is_off.not(), is_off.clone())).collect();
            let zeros =
                self.errors.iter().map(|it| it.is_off.not()).filter(|it| held.contains_key(it));
            let assumed: Vec<_> = switches.iter().cloned().chain(zeros).collect();
            let model = match budget.check(&self.z3, &assumed) {
                SatResult::Unsat => {
                    let (core, count) = (self.z3.get_unsat_core(), free.len());
                    // What is left is a proof only if it leans on no error being zero.
                    if core.iter().all(|it| switches.contains(it)) {
                        return Outcome::Never;
                    }
                    free.extend(core.iter().filter_map(|it| held.get(it).cloned()));
                    if free.len() == count {
                        break;
                    }
                    continue;
                }
                SatResult::Sat => self.z3.get_model(),
                SatResult::Unknown => None,
            };
            let Some(model) = model else { break };
            let mut lemmas = self.rounding_lemmas(&model, &free);
            if round < care.corrections || !free.is_empty() {
                lemmas.extend(self.product_lemmas(&model, care.tolerance));
                lemmas.extend(self.opaque_lemmas(terms, &model));
            }
            if lemmas.is_empty() {
                return if free.is_empty() {
                    Outcome::Possible(model)
                } else {
                    Outcome::ByRounding(model)
                };
            }
            lemmas.iter().for_each(|lemma| self.z3.assert(lemma));
        }
        Outcome::Unknown
    }

    /// Says that a variable holds the value of an earlier term, which is thus within its range.
    pub fn link(&mut self, terms: &Terms, var: Term, earlier: Term) {
        self.links.insert(var, earlier);
        self.tie(terms, var);
    }

    /// Asserts the link of a variable, if it has one and is encoded.
    fn tie(&mut self, terms: &Terms, var: Term) {
        let Some(&earlier) = self.links.get(&var) else { return };
        let is_same = if let Some(bool) = self.bools.get(&var).cloned() {
            bool.iff(self.bool(terms, earlier))
        } else if let Some(int) = self.ints.get(&var).cloned() {
            int.eq(self.int(terms, earlier))
        } else if let Some(float) = self.floats.get(&var).cloned() {
            let earlier = self.float(terms, earlier);
            let is_equal = or([&float.is_nan, &float.value.eq(&earlier.value)]);
            and([&float.is_nan.iff(&earlier.is_nan), &is_equal])
        } else {
            return;
        };
        self.z3.assert(is_same);
    }

    fn switch(&mut self, formula: &Bool) -> Bool {
        let entry = self.switches.entry(formula.clone()).or_insert_with(|| {
            let switch = Bool::fresh_const("s");
            self.z3.assert(switch.implies(formula));
            switch
        });
        entry.clone()
    }

    /// Answers to the question, the last being any at all. In those before it no comparison is
    /// close, so they are easier to read and likelier to survive rounding.
    pub fn clearest(
        &mut self,
        terms: &Terms,
        conditions: &[Bool],
        budget: &Budget,
    ) -> Vec<Outcome> {
        let mut found = vec![self.solve(terms, conditions, budget)];
        for gap in [1.0 / 65536.0, 1.0 / 256.0] {
            if matches!(found[0], Outcome::Possible(_)) {
                let clear = [conditions, &[self.is_clear_by(gap)]].concat();
                let outcome = self.solve(terms, &clear, &budget.share(4));
                found.splice(..0, matches!(outcome, Outcome::Possible(_)).then_some(outcome));
            }
        }
        found
    }

    /// That no comparison of a rounded result is closer than this, so that rounding turns none.
    fn is_clear_by(&mut self, gap: f64) -> Bool {
        let (gap, zero) = (self.real(gap), self.real(0.0));
        let each = self.comparisons.iter().map(|[a, b]| {
            or([&a.ge(b + &gap), &b.ge(a + &gap), &and([&a.eq(&zero), &b.eq(&zero)])])
        });
        Bool::and(&each.collect::<Vec<_>>())
    }

    /// Makes the term one that answers give a value.
    pub fn encode(&mut self, terms: &Terms, term: Term) {
        match terms.ty(term) {
            Ty::Bool => _ = self.bool(terms, term),
            Ty::Int => _ = self.int(terms, term),
            Ty::Float => _ = self.float(terms, term),
        }
    }

    /// The bits nearest to the term's value, if it was encoded.
    pub fn bits(&self, terms: &Terms, model: &Model, term: Term) -> Option<u64> {
        match terms.ty(term) {
            Ty::Bool => Some(is_true(model, self.bools.get(&term)?).into()),
            Ty::Int => Some(model.eval(self.ints.get(&term)?, true)?.as_i64()? as u64),
            Ty::Float => Some(self.read(model, self.floats.get(&term)?).to_bits()),
        }
    }

    pub fn assignment(&self, terms: &Terms, model: &Model) -> Assignment {
        let all = self.bools.keys().chain(self.ints.keys()).chain(self.floats.keys());
        let vars = all.filter(|&&term| terms.role(term).is_some());
        vars.filter_map(|&var| Some((var, self.bits(terms, model, var)?))).collect()
    }

    pub fn bool(&mut self, terms: &Terms, term: Term) -> Bool {
        if let Some(known) = self.bools.get(&term) {
            return known.clone();
        }
        let encoded = match terms[term] {
            Node::Const(bit) => Bool::from_bool(bit != 0),
            Node::Unary(_, a) => self.bool(terms, a).not(),
            Node::Select(condition, a, b) => {
                let [condition, a, b] = [condition, a, b].map(|it| self.bool(terms, it));
                condition.ite(&a, &b)
            }
            Node::Binary(op, a, b) => match terms.ty(a) {
                Ty::Int => self.compare_ints(terms, op, a, b),
                Ty::Float => self.compare_floats(terms, op, a, b),
                Ty::Bool => match (op, [a, b].map(|it| self.bool(terms, it))) {
                    (Binary::And, [a, b]) => and([&a, &b]),
                    (Binary::Or, [a, b]) => or([&a, &b]),
                    (Binary::Equal, [a, b]) => a.iff(&b),
                    (Binary::Xor | Binary::NotEqual, [a, b]) => a.xor(&b),
                    _ => Bool::fresh_const("b"),
                },
            },
            _ => Bool::fresh_const("b"),
        };
        self.bools.insert(term, encoded.clone());
        self.tie(terms, term);
        encoded
    }
}

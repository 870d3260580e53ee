//! Decides conjunctions of terms: by search where that is quick, and otherwise by Z3.
//!
//! A large conjunction is taken lazily. Only the parts that an answer so far breaks go to the
//! solver, so independent groups of rules never meet there.

use std::time::{Duration, Instant};

use fastrand::Rng;
use rustc_hash::FxHashMap;
use z3::{Params, SatResult};

use crate::smt::{Encoder, Precision};
use crate::term::{Assignment, Node, Tape, Term, Terms};
use crate::{genetic, limits, steering};

/// Operations that a search may spend before the solver is asked, and after it has not settled it.
const QUICK_SEARCH: usize = 60_000;
const LONG_SEARCH: usize = 3_000_000;
/// The moves with no gain that a search for a witness may make, and the operations of all its moves.
const MOVES: usize = 3000;
const STEERED_SEARCH: usize = 3_750_000;
const STARTS: usize = 5;
/// After this many rounds, a pool with few terms is taken whole.
const PATIENCE: usize = 4;
const SMALL_POOL: usize = 1500;
const MAX_BOUNDS: usize = 4;
const MAX_CORRECTIONS: usize = 400;

pub(crate) enum Answer {
    /// These values make it true on the machine.
    Yes(Assignment),
    /// With the positions of lazy parts that are enough to show it.
    No(Vec<usize>),
    /// The solver has an answer that did not survive in floats.
    Perhaps(Assignment),
    OutOfTime,
}

/// How much it matters to get past `Perhaps`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Slight,
    Proof,
    Witness,
}

/// How `solve_with` looks for a witness.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Means {
    Steering,
    Z3,
    Both,
}

/// What a query holds that a finer encoding might settle.
#[derive(Default)]
struct Traits {
    has_rounding: bool,
    is_rough: bool,
    is_nonlinear: bool,
}

pub(crate) struct Solver {
    /// Made when it is first needed, with the time-out that it has.
    z3: Option<(z3::Solver, Duration)>,
    rng: Rng,
    /// Where the next search for one starts, since it has much the same to get right.
    last_witness: Assignment,
    pub deadline: Instant,
    /// Whether to stop at the quickest encoding.
    pub is_hasty: bool,
    pub means: Means,
    /// Variables that `solve_with` replaces by their equals, so that what two gates work out alike
    /// is one term and never reaches Z3.
    pub aliases: FxHashMap<Term, Term>,
}

/// Many terms, ready to be worked out.
pub(crate) struct Pool {
    pub parts: Vec<Term>,
    tape: Tape,
    /// The parts that compare each variable with a constant. They make any query on it easier.
    bounds: FxHashMap<Term, Vec<usize>>,
    /// Whether to take it whole once being lazy has not paid.
    is_small: bool,
    /// Where each search starts.
    pub base: Assignment,
}

impl Pool {
    pub fn new(terms: &mut Terms, parts: Vec<Term>) -> Pool {
        let mut bounds = FxHashMap::<_, Vec<_>>::default();
        for (at, &part) in parts.iter().enumerate() {
            if let Node::Binary(_, a, b) = terms[part]
                && terms.constant(a).or(terms.constant(b)).is_some()
            {
                [a, b]
                    .into_iter()
                    .filter(|&it| terms.role(it).is_some())
                    .for_each(|var| bounds.entry(var).or_default().push(at));
            }
        }
        Pool {
            tape: terms.tape(&parts),
            parts,
            bounds,
            is_small: false,
            base: Assignment::default(),
        }
    }
}

pub(crate) fn milliseconds(time: Duration) -> u32 {
    time.as_millis().clamp(1, u32::MAX.into()) as u32
}

impl Solver {
    pub fn new(deadline: Instant) -> Solver {
        let aliases = FxHashMap::default();
        Solver {
            z3: None,
            rng: Rng::with_seed(0),
            deadline,
            last_witness: Assignment::default(),
            is_hasty: false,
            means: Means::Both,
            aliases,
        }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Whether all the conditions can be true.
    pub fn solve(&mut self, terms: &mut Terms, conditions: &[Term], effort: Effort) -> Answer {
        self.solve_with(terms, conditions, &[], effort)
    }

    /// The same with `facts`, which are likely to matter less.
    pub fn solve_with(
        &mut self,
        terms: &mut Terms,
        conditions: &[Term],
        facts: &[Term],
        effort: Effort,
    ) -> Answer {
        let mut all = [conditions, facts].concat();
        if !self.aliases.is_empty() {
            all = terms.substitute(&all, |_, var| self.aliases.get(&var).copied());
        }
        let parts = terms.conjuncts(&all);
        if parts.contains(&Term::FALSE) {
            return Answer::No(Vec::new());
        }
        let mut pool = Pool::new(terms, parts);
        pool.is_small = pool.tape.terms.len() < SMALL_POOL;
        let steers = effort == Effort::Witness && self.means != Means::Z3;
        let mut answer = match steers.then(|| self.steer(terms, &pool.parts)).flatten() {
            Some(found) => Answer::Yes(found),
            None if self.means == Means::Steering => Answer::OutOfTime,
            None => self.lazily(terms, &[], &mut pool, |_| true, effort),
        };
        if let Answer::Yes(found) | Answer::Perhaps(found) = &mut answer {
            for (&alias, &var) in &self.aliases {
                found.insert(alias, terms.value(var, found));
            }
        }
        answer
    }

    fn steer(&mut self, terms: &mut Terms, parts: &[Term]) -> Option<Assignment> {
        let roots = terms.with_tests_inside(parts);
        let roots = terms.conjuncts(&roots);
        let tape = &mut terms.tape(&roots);
        let moves = MOVES.min(tape.terms.len()) / STARTS;
        let is_found = (0..STARTS).any(|start| {
            // Zero is seldom a plausible reading. Equal floats keep a command near to a measurement.
            let mut values =
                if start == 0 { self.last_witness.clone() } else { Assignment::default() };
            let vars = tape.vars.iter().map(|&at| tape.terms[at]);
            for var in vars.filter(|&var| terms.ty(var) == wai_ir::Ty::Float) {
                let float: f64 = match start {
                    2 => -1.0,
                    3.. if self.rng.bool() => [0.5, 2.0, 16.0][self.rng.usize(..3)],
                    _ => continue,
                };
                values
                    .extend(terms.range(var).floats().has(float).then_some((var, float.to_bits())));
            }
            tape.load(&values);
            steering::search(terms, tape, &mut self.rng, moves, STEERED_SEARCH / STARTS)
        });
        is_found.then(|| tape.assignment()).inspect(|found| self.last_witness.extend(found))
    }

    /// Whether `fixed` can be true together with the parts of the pool that count.
    pub fn lazily(
        &mut self,
        terms: &mut Terms,
        fixed: &[Term],
        pool: &mut Pool,
        counts: impl Fn(usize) -> bool,
        effort: Effort,
    ) -> Answer {
        let (mut taken, mut roots, mut assignment) =
            (Vec::new(), fixed.to_vec(), pool.base.clone());
        let (mut present, mut rounds) = (Effort::Slight, 0);
        loop {
            for var in terms.support(&roots) {
                for &at in pool.bounds.get(&var).into_iter().flatten().take(MAX_BOUNDS) {
                    if counts(at) && !taken.contains(&at) {
                        taken.push(at);
                        roots.push(pool.parts[at]);
                    }
                }
            }
            let (found, is_exact) = match self.decide(terms, &roots, &assignment, present) {
                Answer::Yes(found) => (found, true),
                Answer::Perhaps(found) => (found, false),
                Answer::No(_) => return Answer::No(taken),
                Answer::OutOfTime => return Answer::OutOfTime,
            };
            assignment.extend(found);
            pool.tape.load(&assignment);
            let is_broken =
                |&at: &usize| pool.tape.root(at) == 0 && counts(at) && !taken.contains(&at);
            let mut broken: Vec<_> =
                (0..pool.parts.len()).filter(is_broken).take(8 + taken.len()).collect();

            rounds += 1;
            if rounds == PATIENCE && !broken.is_empty() && pool.is_small {
                broken = (0..pool.parts.len())
                    .filter(|&at| counts(at) && !taken.contains(&at))
                    .collect();
            }
            match (broken.is_empty(), is_exact) {
                (true, true) => return Answer::Yes(assignment),
                (true, false) if present == effort => return Answer::Perhaps(assignment),
                (true, false) => present = effort,
                (false, _) => roots.extend(broken.iter().map(|&at| pool.parts[at])),
            }
            taken.extend(broken);
        }
    }

    /// Shrinks parts that cannot be true together with `fixed` until none can be spared.
    pub fn minimal(
        &mut self,
        terms: &mut Terms,
        fixed: &[Term],
        pool: &Pool,
        mut core: Vec<usize>,
    ) -> Vec<usize> {
        core.sort_unstable();
        let (mut size, mut end) = (core.len().div_ceil(2), core.len());
        while size > 0 {
            let start = end.saturating_sub(size);
            let rest = core[..start].iter().chain(&core[end..]).map(|&at| pool.parts[at]);
            let roots: Vec<_> = fixed.iter().copied().chain(rest).collect();
            if matches!(self.decide(terms, &roots, &pool.base, Effort::Proof), Answer::No(_)) {
                core.drain(start..end);
            }
            (size, end) = if start == 0 { (size / 2, core.len()) } else { (size, start) };
        }
        core
    }

    fn decide(
        &mut self,
        terms: &mut Terms,
        roots: &[Term],
        start: &Assignment,
        effort: Effort,
    ) -> Answer {
        if roots.contains(&Term::FALSE) {
            return Answer::No(Vec::new());
        }
        if self.time_left().is_zero() {
            return Answer::OutOfTime;
        }
        let mut tape = terms.tape(roots);
        if self.search(terms, &mut tape, start, QUICK_SEARCH) {
            return Answer::Yes(tape.assignment());
        }
        let (mut traits, mut answer) = (Traits::default(), Answer::OutOfTime);
        for precision in
            [Precision::Coarse, Precision::Ideal, Precision::Linear, Precision::Polynomial]
        {
            let is_useful = match precision {
                Precision::Coarse => true,
                _ if self.is_hasty => false,
                Precision::Linear => traits.has_rounding || traits.is_rough,
                Precision::Ideal => {
                    traits.has_rounding && (effort == Effort::Witness || !traits.is_rough)
                }
                Precision::Polynomial => effort != Effort::Slight && traits.is_nonlinear,
            };
            if precision == Precision::Polynomial && effort != Effort::Slight {
                let from = if let Answer::Perhaps(near) = &answer { near } else { start };
                if self.search(
                    terms,
                    &mut tape,
                    from,
                    if effort == Effort::Witness { LONG_SEARCH } else { LONG_SEARCH / 10 },
                ) {
                    return Answer::Yes(tape.assignment());
                }
            }
            match is_useful.then(|| self.ask(terms, &mut tape, precision, effort, &mut traits)) {
                Some(Answer::No(_)) if precision == Precision::Ideal => {}
                None | Some(Answer::OutOfTime) => {}
                Some(near @ Answer::Perhaps(_)) => answer = near,
                Some(settled) => return settled,
            }
        }
        answer
    }

    fn search(&mut self, terms: &Terms, tape: &mut Tape, start: &Assignment, work: usize) -> bool {
        tape.load(start);
        let trials = work / (tape.terms.len() + 50);
        steering::search(terms, tape, &mut self.rng, trials / 4, work / 3) || {
            tape.load(start);
            genetic::search(terms, tape, &mut self.rng, trials - trials / 3)
        }
    }

    fn ask(
        &mut self,
        terms: &Terms,
        tape: &mut Tape,
        precision: Precision,
        effort: Effort,
        traits: &mut Traits,
    ) -> Answer {
        // No one query may take all the time, since another way may be quick.
        let time = self.time_left() / 3;
        if time.is_zero() {
            return Answer::OutOfTime;
        }
        let roots: Vec<_> = tape.roots.iter().map(|&root| tape.terms[root]).collect();
        let mut encoder = Encoder::new(terms, &tape.terms, &roots, precision);
        *traits = Traits {
            is_nonlinear: encoder.is_nonlinear,
            has_rounding: encoder.has_rounding,
            is_rough: !encoder.rough.is_empty(),
        };
        let corrects = effort != Effort::Slight && precision != Precision::Coarse;
        let is_linear =
            matches!(precision, Precision::Coarse | Precision::Linear) || !encoder.is_nonlinear;
        let (z3, limit) = match self.z3.take_if(|_| is_linear) {
            Some(kept) => kept,
            None if is_linear => (z3::Solver::new(), Duration::ZERO),
            None => (z3::Tactic::new("default").solver(), Duration::ZERO),
        };
        // Setting it costs more than a small query.
        let limit = if (time / 2..=time * 2).contains(&limit) {
            limit
        } else {
            let mut params = Params::new();
            params.set_u32("timeout", milliseconds(time));
            // Z3 would otherwise swallow SIGINT.
            params.set_bool("ctrl_c", false);
            if is_linear {
                params.set_u32("arith.solver", 2);
            }
            z3.set_params(&params);
            time
        };
        z3.push();
        encoder.facts.iter().for_each(|fact| z3.assert(fact));
        roots.iter().for_each(|&root| z3.assert(encoder.bool(root)));
        let vars: Vec<_> = tape.vars.iter().map(|&at| tape.terms[at]).collect();
        let (mut answer, started) = (Answer::OutOfTime, Instant::now());
        for _ in 0..MAX_CORRECTIONS {
            let model =
                match if is_linear { z3.check() } else { limits::within(limit, || z3.check()) } {
                    SatResult::Sat => z3.get_model(),
                    SatResult::Unknown => None,
                    SatResult::Unsat => {
                        answer = Answer::No(Vec::new());
                        break;
                    }
                };
            let Some(model) = model else { break };
            let found = encoder.assignment(&model, &vars);
            if self.search(terms, tape, &found, QUICK_SEARCH) {
                answer = Answer::Yes(tape.assignment());
                break;
            }
            answer = Answer::Perhaps(found);
            let corrections = if corrects { encoder.corrections(&model) } else { Vec::new() };
            if corrections.is_empty() || started.elapsed() > time {
                break;
            }
            corrections.iter().for_each(|correction| z3.assert(correction));
        }
        if is_linear {
            z3.pop(1);
            self.z3 = Some((z3, limit));
        }
        answer
    }
}

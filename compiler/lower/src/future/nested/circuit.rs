//! Takes a formula apart into *facts* about a step, each of which can only become true.
//!
//! That a subformula is true in a lane is one fact, and that it is false is another. Until one of
//! them is established it is open, which makes the logic Kleene's.

use rustc_hash::FxHashMap;
use wai_program::{Bound, Clock, Constant, Expr, ExprId, Exprs, Literal};

use crate::future::{CERTAIN, LANES, POSSIBLE};

pub(super) type FactId = usize;

/// That a subformula is decided in a lane, for the whole formula or against it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct StateGroup {
    pub literal: Literal,
    pub lane: usize,
    pub is_good: bool,
}

/// The steps that are so many steps or half nanoseconds ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub clock: Clock,
    pub from: i64,
    pub to: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Fact {
    Operand(StateGroup),
    All(Vec<FactId>),
    Any(Vec<FactId>),
    Next(FactId),
    /// `now`, or `keeps` and the same at the next step.
    Chain {
        now: FactId,
        keeps: FactId,
    },
    /// At some step of the window with that index.
    Somewhere(usize, FactId),
    /// The window has closed, and it is so at each of its steps.
    Throughout(usize, FactId),
}

/// When a fact can come to be established.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timing {
    /// As its own step is appended.
    pub is_early: bool,
    /// After that.
    pub is_late: bool,
}

/// Operands come before what uses them.
#[derive(Debug, Default)]
pub(super) struct Circuit {
    pub facts: Vec<Fact>,
    pub users: Vec<Vec<FactId>>,
    pub timings: Vec<Timing>,
    pub windows: Vec<Window>,
    /// For each fact of the certain lane, the same fact of the possible one.
    pub twins: Vec<Option<FactId>>,
    /// Of the whole formula: that it holds, that it cannot, that it is violated, and that it is
    /// violated or unknown.
    pub holds: FactId,
    pub is_doomed: FactId,
    pub is_violated: FactId,
    pub fails: FactId,
    ids: FxHashMap<Fact, FactId>,
    claims: FxHashMap<StateGroup, FactId>,
}

impl Circuit {
    pub fn of(exprs: &Exprs, formula: ExprId) -> Circuit {
        let mut circuit = Circuit::default();
        let [good, bad] = [true, false].map(|is_good| {
            LANES.map(|lane| {
                circuit.list(exprs, StateGroup { literal: (formula, true), lane, is_good })
            })
        });
        let is_unknown = circuit.add(Fact::All(vec![bad[CERTAIN], good[POSSIBLE]]));
        let fails = circuit.add(Fact::Any(vec![bad[POSSIBLE], is_unknown]));
        for id in 0..circuit.facts.len() {
            let twin = circuit.twin_of(id);
            circuit.twins.push(twin);
        }
        Circuit {
            holds: good[CERTAIN],
            is_doomed: bad[CERTAIN],
            is_violated: bad[POSSIBLE],
            fails,
            ..circuit
        }
    }

    /// The facts that a subformula is true, and that it is false.
    pub fn decisions(&self, literal: Literal, lane: usize) -> [FactId; 2] {
        [true, false].map(|is_good| self.claims[&StateGroup { literal, lane, is_good }])
    }

    /// How many words hold a bit for each fact.
    pub fn words(&self) -> usize {
        self.facts.len().div_ceil(64)
    }

    fn timing_of(&self, fact: &Fact) -> Timing {
        let is_early = |id: &FactId| self.timings[*id].is_early;
        let is_late = |id: &FactId| self.timings[*id].is_late;
        let (is_early, is_late) = match fact {
            Fact::Operand(_) => (true, false),
            Fact::All(all) => (all.iter().all(is_early), all.iter().any(is_late)),
            Fact::Any(any) => (any.iter().any(is_early), any.iter().any(is_late)),
            Fact::Chain { now, .. } => (is_early(now), true),
            Fact::Somewhere(window, a) => (self.windows[*window].from == 0 && is_early(a), true),
            Fact::Next(_) | Fact::Throughout(..) => (false, true),
        };
        Timing { is_early, is_late }
    }

    fn twin_of(&self, id: FactId) -> Option<FactId> {
        let all = |ids: &[FactId]| ids.iter().map(|&id| self.twins[id]).collect::<Option<_>>();
        let twin = match self.facts[id] {
            Fact::Operand(claim) if claim.lane == POSSIBLE => return None,
            Fact::Operand(claim) => Fact::Operand(StateGroup { lane: POSSIBLE, ..claim }),
            Fact::All(ref ids) => Fact::All(all(ids)?),
            Fact::Any(ref ids) => Fact::Any(all(ids)?),
            Fact::Next(a) => Fact::Next(self.twins[a]?),
            Fact::Chain { now, keeps } => {
                Fact::Chain { now: self.twins[now]?, keeps: self.twins[keeps]? }
            }
            Fact::Somewhere(window, a) => Fact::Somewhere(window, self.twins[a]?),
            Fact::Throughout(window, a) => Fact::Throughout(window, self.twins[a]?),
        };
        Some(self.ids[&twin])
    }

    /// Which facts of the certain lane to establish in place, with no call: those with one cause,
    /// and those from which little follows.
    pub fn inlined(&self) -> Vec<bool> {
        const MOST_REPEATED: usize = 4;
        const MOST_NESTED: usize = 64;
        let mut sizes = vec![0; self.facts.len()];
        for (id, fact) in
            self.facts.iter().enumerate().rev().filter(|it| self.twins[it.0].is_some())
        {
            let size = 1 + self.users[id].iter().map(|&user| sizes[user]).sum::<usize>();
            let is_late = |id: &&FactId| self.timings[**id].is_late;
            let has_one_cause = match fact {
                Fact::Operand(_) | Fact::Next(_) | Fact::Somewhere(..) => true,
                Fact::All(all) | Fact::Any(all) => all.iter().filter(is_late).count() == 1,
                Fact::Throughout(_, a) => !is_late(&a),
                Fact::Chain { .. } => false,
            };
            let most = if has_one_cause { MOST_NESTED } else { MOST_REPEATED };
            sizes[id] = if size <= most { size } else { 0 };
        }
        sizes.into_iter().map(|size| size > 0).collect()
    }

    fn list(&mut self, exprs: &Exprs, claim: StateGroup) -> FactId {
        if let Some(&id) = self.claims.get(&claim) {
            return id;
        }
        let (expr, is_positive) = claim.literal;
        let id = if exprs.facts(expr).has_future {
            let literals = exprs.literals_in(claim.literal).into_iter();
            let ids: Vec<_> =
                literals.map(|literal| self.list(exprs, StateGroup { literal, ..claim })).collect();
            match exprs[expr] {
                Expr::Next(_) => self.add(Fact::Next(ids[0])),
                Expr::Until(bound, p, _) => {
                    let p = (exprs[p] != Expr::Const(Constant::Bool(true))).then_some(ids[0]);
                    self.until(bound, p, ids[1], is_positive == claim.is_good)
                }
                _ => self.join(exprs.is_conjunction(claim.literal) == claim.is_good, ids),
            }
        } else {
            self.add(Fact::Operand(claim))
        };
        self.claims.insert(claim, id);
        id
    }

    /// That `p until q` is true, from facts that its operands are; or all of that for false.
    ///
    /// `p until[a:b] q` is `eventually[a:b] q` and, at each step before `a`, `p and next (p until q)`.
    fn until(&mut self, bound: Bound, p: Option<FactId>, q: FactId, is_true: bool) -> FactId {
        let Some(to) = bound.to else { return self.chain(p, q, is_true) };
        let mut parts = vec![self.span(bound.clock, [bound.from, to], q, !is_true)];
        if let Some(p) = p {
            let mut unbounded = self.chain(Some(p), q, is_true);
            if bound.from > 0 {
                let later = self.add(Fact::Next(unbounded));
                let goes_on = self.join(is_true, vec![p, later]);
                unbounded = self.span(bound.clock, [0, bound.from - 1], goes_on, is_true);
            }
            parts.push(unbounded);
        }
        self.join(is_true, parts)
    }

    fn chain(&mut self, p: Option<FactId>, q: FactId, is_true: bool) -> FactId {
        // An empty `All` is true at every step, and an empty `Any` at none.
        let p = p.unwrap_or_else(|| self.join(is_true, Vec::new()));
        let (now, keeps) = if is_true { (q, p) } else { (self.join(true, vec![p, q]), q) };
        self.add(Fact::Chain { now, keeps })
    }

    fn span(&mut self, clock: Clock, ends: [i64; 2], fact: FactId, needs_all: bool) -> FactId {
        let [from, to] = ends.map(|end| if clock == Clock::Steps { end } else { 2 * end });
        let window = Window { clock, from, to };
        let index = self.windows.iter().position(|&other| other == window).unwrap_or_else(|| {
            self.windows.push(window);
            self.windows.len() - 1
        });
        self.add(if needs_all {
            Fact::Throughout(index, fact)
        } else {
            Fact::Somewhere(index, fact)
        })
    }

    fn join(&mut self, needs_all: bool, facts: Vec<FactId>) -> FactId {
        match facts[..] {
            [only] => only,
            _ => self.add(if needs_all { Fact::All(facts) } else { Fact::Any(facts) }),
        }
    }

    fn add(&mut self, fact: Fact) -> FactId {
        let id = *self.ids.entry(fact.clone()).or_insert(self.facts.len());
        if id == self.facts.len() {
            let mut operands = match fact {
                Fact::Operand(_) => Vec::new(),
                Fact::All(ref all) | Fact::Any(ref all) => all.clone(),
                Fact::Next(a) | Fact::Somewhere(_, a) | Fact::Throughout(_, a) => vec![a],
                Fact::Chain { now, keeps } => vec![now, keeps],
            };
            operands.sort_unstable();
            operands.dedup();
            operands.into_iter().for_each(|operand| self.users[operand].push(id));
            self.timings.push(self.timing_of(&fact));
            self.facts.push(fact);
            self.users.push(Vec::new());
        }
        id
    }
}

//! Whether a trace can reach a step at which something is so.
//!
//! In turn: from any state; along short traces; from states that the invariants allow; by Spacer;
//! along ever longer traces.

use std::rc::Rc;
use std::time::{Duration, Instant};

use wai_ir::{Binary, Ty};
use z3::SatResult;

use crate::exec::{Reach, State};
use crate::limits::Limits;
use crate::model::Model;
use crate::replay::{Replay, Replayer};
use crate::scripts::Scripts;
use crate::solve::{Answer, Effort, Solver};
use crate::system::{Kind, Step, System};
use crate::term::{Assignment, Range, Role, Term, Terms};

/// Rounds of the search before a proof is tried, and at most. A round has each event once.
const FIRST_ROUNDS: usize = 2;
const MAX_ROUNDS: usize = 256;
/// Rounds at most, once no solver can tell whether a fault is there.
const BLIND_ROUNDS: usize = 32;
const MAX_DETOURS: usize = 8;
const MAX_EXCLUSIONS: usize = 16;

pub(crate) trait Goal {
    /// True of every step that is sought.
    fn sought(&mut self, terms: &mut Terms, step: &Step<'_>) -> Term;

    /// Whether these values, for which `sought` is true, really make such a step.
    fn examine(&mut self, _: &mut Terms, _: &mut Solver, _: &Step<'_>, _: &Assignment) -> Examined {
        Examined::Real { alike: Term::TRUE }
    }

    /// Whether the goal picks the record's values itself, and needs arrays that it can follow.
    fn picks_values(&self) -> bool {
        false
    }

    /// Whether a short witness is so likely that no proof is tried before the search for one.
    fn is_likely(&self) -> bool {
        false
    }

    /// Must be true of every earlier step. All the goals of one prover agree on it.
    fn allows(&mut self, _: &mut Terms, _: &Step<'_>) -> Term {
        Term::TRUE
    }
}

impl<F: FnMut(&mut Terms, &Step<'_>) -> Term> Goal for F {
    fn sought(&mut self, terms: &mut Terms, step: &Step<'_>) -> Term {
        self(terms, step)
    }
}

pub(crate) enum Examined {
    /// `alike` is true of cases that would teach nothing more.
    Real {
        alike: Term,
    },
    /// No, and `sought` now says so.
    Narrowed,
    Unclear,
}

pub(crate) enum Reached<'m> {
    Never,
    By(Box<Replay<'m>>),
    /// With what was shown.
    Undecided(String),
}

/// How hard to try.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// Only a proof from any state counts.
    Stateless,
    /// Only a proof counts, and it gets little time.
    Warning,
    /// A short witness is wanted, and nothing else.
    Glance,
    /// As `Full`, with less time, since little turns on the answer.
    Brief,
    Full,
}

enum Search {
    Absent,
    Present(Assignment, Term),
    /// Whether the solver had an answer that floats do not bear out.
    Unclear(bool),
}

/// A step of the unrolled trace, which may be left out.
pub(crate) struct Turn<'m> {
    pub step: Step<'m>,
    pub is_taken: Term,
}

pub(crate) struct Prover<'m> {
    pub system: System<'m>,
    pub solver: Solver,
    pub replayer: Replayer<'m>,
    /// An arbitrary state, and each kind of step from it.
    pub anywhere: Vec<State>,
    pub steps: Rc<Vec<Step<'m>>>,
    /// The same, with short arrays in actions.
    pub short_steps: Rc<Vec<Step<'m>>>,
    invariants: Option<Vec<Term>>,
    pub turns: Vec<Rc<Turn<'m>>>,
    unrolled: Vec<State>,
    pub scripts: Scripts<'m>,
    pub stand_in: Option<Box<Prover<'m>>>,
    deadline: Instant,
    timeout: Duration,
}

impl<'m> Prover<'m> {
    pub fn new(models: &'m [Model], limits: &Limits<'_>) -> Prover<'m> {
        Prover::within(models, limits.deadline, limits.timeout)
    }

    /// A prover of other programs, with the same limits.
    pub fn another<'o>(&self, models: &'o [Model]) -> Prover<'o> {
        Prover::within(models, self.deadline, self.timeout)
    }

    /// Its shares of time are those of `timeout`.
    pub fn within(models: &'m [Model], deadline: Instant, timeout: Duration) -> Prover<'m> {
        let mut system = System::new(models);
        let anywhere = system.arbitrary();
        let kinds = system.kinds.clone();
        let steps: Vec<_> =
            kinds.iter().map(|kind| system.step(kind, &anywhere, Reach::Every, false)).collect();
        let schema = &models[0].program.schema;
        let short_steps = steps.iter().map(|step| match &step.kind {
            Kind::Event(name)
                if schema
                    .find(name)
                    .is_some_and(|id| schema[id].is_action && schema[id].has_tail) =>
            {
                system.step(&step.kind, &anywhere, Reach::Every, true)
            }
            _ => step.clone(),
        });
        Prover {
            short_steps: Rc::new(short_steps.collect()),
            steps: Rc::new(steps),
            unrolled: system.initial(Reach::Some),
            solver: Solver::new(deadline),
            replayer: Replayer::new(models),
            invariants: None,
            turns: Vec::new(),
            scripts: Scripts::default(),
            stand_in: None,
            timeout,
            system,
            anywhere,
            deadline,
        }
    }

    /// Gives all that follows no more than a share of the time.
    pub fn hurry(&mut self, share: u32) {
        self.deadline = self.deadline.min(Instant::now() + self.timeout / share);
        self.stand_in.iter_mut().for_each(|stand_in| stand_in.hurry(share));
    }

    /// Gives what follows a share of the time, and always leaves some to later questions.
    pub fn allot(&mut self, share: u32) {
        let now = Instant::now();
        let left = self.deadline.saturating_duration_since(now);
        self.solver.deadline = now + (self.timeout / share).min(left * 2 / 3);
    }

    pub fn reach(&mut self, goal: &mut dyn Goal, depth: Depth) -> Reached<'m> {
        self.ask_stand_in(goal, depth, false).unwrap_or_else(|| self.reach_directly(goal, depth))
    }

    /// For a goal that is about what is known in the slices of a single key.
    pub fn reach_for_any_key(&mut self, goal: &mut dyn Goal, depth: Depth) -> Reached<'m> {
        self.ask_stand_in(goal, depth, true).unwrap_or_else(|| self.reach_directly(goal, depth))
    }

    pub fn reach_directly(&mut self, goal: &mut dyn Goal, depth: Depth) -> Reached<'m> {
        self.allot(match depth {
            Depth::Full => 4,
            Depth::Brief => 12,
            _ => 60,
        });
        let depth = if depth == Depth::Brief { Depth::Full } else { depth };
        let steps = if goal.picks_values() { self.short_steps.clone() } else { self.steps.clone() };
        let (mut open, mut is_blurred) = (Vec::new(), false);
        for step in steps.iter() {
            if goal.is_likely() {
                open.push(step);
                continue;
            }
            let facts = self.invariants.clone().unwrap_or_default();
            let effort = if depth == Depth::Full { Effort::Proof } else { Effort::Slight };
            match self.search(goal, step, &[step.legal], &facts, effort) {
                Search::Absent => continue,
                Search::Unclear(by_rounding) => is_blurred |= by_rounding,
                Search::Present(..) => {}
            }
            open.push(step);
        }
        if open.is_empty() {
            return Reached::Never;
        }
        let may_script = depth >= Depth::Glance && self.system.models[0].program.model.is_none();
        let has_containers = self.has_containers();
        if may_script && let Some(replay) = self.by_script(goal, &open, depth) {
            return Reached::By(Box::new(replay));
        }
        let (mut clear, mut limit) =
            (0, if depth == Depth::Full { BLIND_ROUNDS } else { FIRST_ROUNDS });
        for round in (0..=MAX_ROUNDS).take_while(|_| depth > Depth::Stateless) {
            // Two gates share their state in a proof, but drift apart as terms along a trace.
            let is_pair = self.system.models.len() == 2 && !goal.is_likely();
            if round == 1 && is_pair && self.faults(goal, &open).is_empty() {
                return Reached::Never;
            }
            if round == FIRST_ROUNDS
                && !has_containers
                && may_script
                && depth == Depth::Full
                && let Some(replay) = self.briefly(|prover| prover.after_a_while(goal, &open))
            {
                return Reached::By(Box::new(replay));
            }
            if round == FIRST_ROUNDS && depth != Depth::Glance {
                match self.prove(goal, &open) {
                    SatResult::Unsat => return Reached::Never,
                    SatResult::Sat if depth == Depth::Full && !is_blurred => limit = MAX_ROUNDS,
                    _ => {}
                }
            }
            if round >= limit || self.solver.time_left().is_zero() || round > clear + FIRST_ROUNDS {
                break;
            }
            // A round may be empty, so a deep one stands for those before it.
            if round > 8 && !(round + 1).is_power_of_two() {
                clear += usize::from(clear == round);
                continue;
            }
            match self.round(goal, round, &open, depth) {
                Ok(reached) => return reached,
                Err(is_absent) => clear += usize::from(is_absent && clear == round),
            }
        }
        let shown = if clear > 8 { ((clear + 1).next_power_of_two() / 2).max(8) } else { clear };
        let mut reason = match () {
            _ if self.solver.time_left().is_zero() => "time ran out",
            _ if is_blurred => {
                "it turns on rounding, or on a function that is known only by its bounds"
            }
            _ => "there is neither a proof nor a trace",
        }
        .to_owned();
        if shown > 0 && !is_blurred {
            let arrays = self
                .system
                .models
                .iter()
                .flat_map(|it| &it.program.schema.events)
                .any(|it| it.has_tail);
            reason += &format!(
                "; traces of up to {shown} steps{} were searched",
                if arrays { " with short arrays" } else { "" }
            );
        }
        Reached::Undecided(reason)
    }

    /// Leaves two thirds of the time to what follows.
    pub fn briefly<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let end = self.solver.deadline;
        self.solver.deadline = Instant::now() + self.solver.time_left() / 3;
        let result = work(self);
        self.solver.deadline = end;
        result
    }

    /// Searches the traces that end in this round. Fails with whether none can exist.
    fn round(
        &mut self,
        goal: &mut dyn Goal,
        round: usize,
        open: &[&Step<'m>],
        depth: Depth,
    ) -> Result<Reached<'m>, bool> {
        let (count, mut is_absent) = (self.system.kinds.len(), true);
        for at in round * count..(round + 1) * count {
            if !open.iter().any(|step| step.kind == self.system.kinds[at % count]) {
                continue;
            }
            while self.turns.len() <= at && !self.solver.time_left().is_zero() {
                self.unroll();
            }
            if at >= self.turns.len() {
                return Err(false);
            }
            match self.end_in(goal, at, depth) {
                Ok(Some(replay)) => return Ok(Reached::By(Box::new(replay))),
                Ok(None) => return Ok(Reached::Undecided(String::new())),
                Err(is_none) => is_absent &= is_none,
            }
        }
        Err(is_absent)
    }

    /// A trace that ends in this turn, though for a warning it is not worked out. Fails with
    /// whether none can exist.
    pub fn end_in(
        &mut self,
        goal: &mut dyn Goal,
        at: usize,
        depth: Depth,
    ) -> Result<Option<Replay<'m>>, bool> {
        let (last, terms) = (self.turns[at].clone(), &mut self.system.world.terms);
        let earlier = self.turns[..at].iter().map(|turn| {
            let allowed = goal.allows(terms, &turn.step);
            let is_fine = terms.and(turn.step.legal, allowed);
            terms.implies(turn.is_taken, is_fine)
        });
        let facts: Vec<_> = earlier.chain([last.step.legal]).collect();
        let effort = if depth == Depth::Warning { Effort::Slight } else { Effort::Witness };
        match self.search(goal, &last.step, &[], &facts, effort) {
            Search::Absent => Err(true),
            Search::Present(..) if depth == Depth::Warning => Ok(None),
            Search::Present(found, _) => {
                self.witness(goal, at, &facts, &found).map(Some).ok_or(false)
            }
            Search::Unclear(_) => Err(false),
        }
    }

    fn unroll(&mut self) {
        let kind = self.system.kinds[self.turns.len() % self.system.kinds.len()].clone();
        let is_taken = self.system.world.terms.var(
            Role::Input,
            Range::full(Ty::Bool),
            (kind != Kind::Timer).into(),
        );
        let step = self.system.step(&kind, &self.unrolled, Reach::Some, true);
        for (state, after) in self.unrolled.iter_mut().zip(&step.after) {
            *state = self.system.world.merge(is_taken, after, state);
        }
        self.turns.push(Rc::new(Turn { step, is_taken }));
    }

    fn search(
        &mut self,
        goal: &mut dyn Goal,
        step: &Step<'m>,
        conditions: &[Term],
        facts: &[Term],
        effort: Effort,
    ) -> Search {
        let terms = &mut self.system.world.terms;
        // A case on the very edge may be unclear where one further in is not.
        let mut detours = Vec::new();
        loop {
            let sought = goal.sought(terms, step);
            let all = [&[sought], conditions, &detours].concat();
            let answer = if sought == Term::FALSE {
                Answer::No(Vec::new())
            } else {
                self.solver.solve_with(terms, &all, facts, effort)
            };
            let (found, is_exact) = match answer {
                Answer::No(_) if detours.is_empty() => return Search::Absent,
                Answer::No(_) | Answer::OutOfTime => return Search::Unclear(!detours.is_empty()),
                Answer::Yes(found) => (found, true),
                Answer::Perhaps(found) => (found, false),
            };
            match goal.examine(terms, &mut self.solver, step, &found) {
                Examined::Narrowed => {}
                Examined::Real { alike } if is_exact => return Search::Present(found, alike),
                _ if goal.picks_values() && detours.len() < MAX_DETOURS => {
                    detours.push(away_from(terms, sought, step, &found))
                }
                _ => return Search::Unclear(true),
            }
        }
    }

    /// `Unsat` if no reachable state has such a step, and `Sat` if one seems to.
    fn prove(&mut self, goal: &mut dyn Goal, open: &[&Step<'m>]) -> SatResult {
        let (faults, invariants) = (self.faults(goal, open), self.invariants.clone());
        match faults.is_empty() {
            true => SatResult::Unsat,
            false => self.spacer(goal, &faults, &invariants.unwrap_or_default()),
        }
    }

    /// What is sought of each step that the invariants do not rule out, and that it is legal.
    fn faults(&mut self, goal: &mut dyn Goal, open: &[&Step<'m>]) -> Vec<(Term, Term)> {
        if self.invariants.is_none() {
            let (rest, started) = (self.solver.deadline, Instant::now());
            self.allot(4);
            self.invariants = Some(self.find_invariants(goal));
            self.solver.deadline = self.deadline.min(rest + started.elapsed());
        }
        let (invariants, mut clauses) = (self.invariants.clone().unwrap_or_default(), Vec::new());
        for step in open {
            let mut conditions = vec![step.legal];
            // Let the goal learn of all the cases that are not real, and not just the first.
            while let Search::Present(_, alike) =
                self.search(goal, step, &conditions, &invariants, Effort::Proof)
            {
                conditions.push(self.system.world.terms.not(alike));
                if conditions.len() > MAX_EXCLUSIONS {
                    break;
                }
            }
            if conditions.len() > 1
                || !matches!(
                    self.search(goal, step, &conditions, &invariants, Effort::Proof),
                    Search::Absent
                )
            {
                clauses.push((goal.sought(&mut self.system.world.terms, step), step.legal));
            }
        }
        clauses
    }
}

/// That some float from before the step, of those that have left their default, lies elsewhere.
fn away_from(terms: &mut Terms, sought: Term, step: &Step<'_>, found: &Assignment) -> Term {
    let mut vars = terms.support(&[sought]);
    vars.retain(|&var| {
        var < step.horizon
            && terms.ty(var) == Ty::Float
            && terms.value(var, found) != terms.value(var, &Assignment::default())
    });
    let mut moves = Vec::new();
    for var in vars {
        let value = f64::from_bits(terms.value(var, found));
        let [low, high] =
            [-1.0, 1.0].map(|side| terms.float(value + side * (value.abs() + 1.0) / 64.0));
        moves.extend([terms.binary(Binary::Less, var, low), terms.binary(Binary::Less, high, var)]);
    }
    terms.any(moves)
}

//! Proves goals together: each may lean on all of them in the periods before.
//!
//! A fact that a period can break is weakened or dropped, and all are then tried again. So what is
//! left at the end leans on nothing else.

use std::rc::Rc;

use wai_schema::Value;
use z3::ast::Bool;

use super::answers::{Doubt, Finding};
use super::barrier::{Barrier, Learner};
use super::bounds::Bounds;
use super::goal::Goal;
use super::linear::{Budget, Care, Outcome};
use super::period::Plant;
use super::runs::{EARLY_PERIODS, record};
use super::window::{Broken, Fact, Window};
use crate::answer::Slip;

/// The most timers that are followed in one period.
const MAX_FIRINGS: usize = 12;
/// How far outside a barrier a step is looked for, in the unit of its wall.
const OVERSHOOTS: [f64; 3] = [1.0 / 64.0, 1.0 / 4096.0, 0.0];

#[derive(Clone, Copy)]
pub(super) struct Attempt {
    /// How many periods come before the one in question.
    pub depth: usize,
    /// How many `var`s the reserve of a barrier may read.
    pub movers: usize,
}

pub(super) struct Induction<'p, 'm> {
    plant: &'p mut Plant<'m>,
    samples: &'p [Vec<u64>],
    bounds: Bounds,
    /// What the prover supplies: the bounds, and what the gate guarantees.
    aids: Vec<Fact>,
    /// The goals, and the barriers that were learnt for them.
    aims: Vec<Fact>,
    /// Goals that an earlier induction has proved.
    lemmas: Vec<Fact>,
    depth: usize,
    movers: usize,
    firings: usize,
    /// Facts are first sifted in exact arithmetic, which is quicker and proves nothing.
    is_draft: bool,
    budget: Budget,
}

impl<'p, 'm> Induction<'p, 'm> {
    pub fn new(
        plant: &'p mut Plant<'m>,
        samples: &'p [Vec<u64>],
        bounds: Bounds,
        Attempt { depth, movers }: Attempt,
        budget: Budget,
    ) -> Self {
        let sides = bounds.sides().map(|(cell, side)| Fact::Bound(cell, side));
        // One with arithmetic costs most, and a gate that judges at every step shows it anyway.
        let count = if depth > 1 { plant.guarantees.len() } else { plant.plain_guarantees };
        let guarantees = 0..count;
        let aids = sides.chain(guarantees.map(Fact::Guarantee)).collect();
        let (aims, lemmas) = Default::default();
        Induction {
            plant,
            samples,
            bounds,
            aids,
            aims,
            lemmas,
            depth,
            movers,
            firings: 0,
            is_draft: true,
            budget,
        }
    }

    /// Settles what it can of the open goals, and notes why it cannot settle the rest.
    pub fn prove(mut self, findings: &mut [Finding]) -> Option<()> {
        for (goal, finding) in findings.iter().enumerate() {
            match finding {
                Finding::Proved(_) => self.lemmas.push(Fact::Goal(goal)),
                Finding::Refuted(_) => {}
                _ => self.aims.push(Fact::Goal(goal)),
            }
        }
        // A claim about a `var` that is unknown holds, but says nothing.
        let known = Fact::Goal(self.plant.goals.iter().position(|it| *it == Goal::Known)?);
        let mut is_first = true;
        while self
            .aims
            .iter()
            .any(|it| matches!(*it, Fact::Goal(goal) if self.plant.is_asked(goal)))
        {
            (self.aims.contains(&known) || self.lemmas.contains(&known)).then_some(())?;
            let mut window = self.settled()?;
            let mut broken = self.broken(&mut window, &self.aims.clone());
            if !broken.is_empty() && (is_first || !self.is_draft) {
                self.doubt(&mut window, &broken, findings);
            }
            if is_first && !broken.is_empty() {
                is_first = false;
                if self.learn_barriers(&mut window) {
                    continue;
                }
            }
            if broken.is_empty() && !self.is_draft {
                broken = self.broken_early();
            }
            if broken.is_empty() && !std::mem::take(&mut self.is_draft) {
                self.conclude(findings);
                break;
            }
            self.weaken(broken)?;
        }
        Some(())
    }

    fn conclude(&self, findings: &mut [Finding]) {
        let barriers = self.aims.iter().filter_map(|fact| match fact {
            Fact::Barrier(barrier) => Some(barrier.clone()),
            _ => None,
        });
        let barriers: Vec<_> = barriers.collect();
        for fact in &self.aims {
            if let Fact::Goal(goal) = *fact {
                findings[goal] = Finding::Proved(barriers.clone());
            }
        }
    }

    /// A window whose last period keeps all the aids, given the aims.
    fn settled(&mut self) -> Option<Window> {
        loop {
            let mut window = Window::new(Some(self.bounds.clone()), self.firings, self.is_draft);
            window.grow(self.plant, self.depth + 1);
            // Only other bounds or more timers call for another window.
            loop {
                let mut broken = self.broken(&mut window, &[Fact::Settled]);
                if broken.is_empty() {
                    broken = self.broken_aids(&mut window);
                }
                if broken.is_empty() {
                    return Some(window);
                }
                let keeps_window = broken.iter().all(|it| matches!(it.0, Fact::Guarantee(_)));
                self.weaken(broken)?;
                if !keeps_window {
                    break;
                }
            }
        }
    }

    fn facts(&self) -> Vec<Fact> {
        [&[Fact::Settled][..], &self.aids, &self.lemmas, &self.aims].concat()
    }

    /// That all the facts hold in the periods before the last.
    fn hypothesis(&mut self, window: &mut Window) -> Vec<Bool> {
        let facts = self.facts();
        window.given(self.plant, 0..self.depth, &facts, &self.bounds)
    }

    fn broken(&mut self, window: &mut Window, facts: &[Fact]) -> Broken {
        let given = self.hypothesis(window);
        window.broken(self.plant, (self.depth, &given), facts, &self.bounds, &self.budget)
    }

    /// The aims are proved from earlier periods alone, so the aids may lean on them in this one too.
    fn broken_aids(&mut self, window: &mut Window) -> Broken {
        let (mut given, last) = (self.hypothesis(window), self.depth..self.depth + 1);
        given.extend(window.given(
            self.plant,
            last,
            &[&self.lemmas[..], &self.aims].concat(),
            &self.bounds,
        ));
        window.broken(self.plant, (self.depth, &given), &self.aids, &self.bounds, &self.budget)
    }

    /// What fails in the first periods, which have too few before them for the induction.
    fn broken_early(&mut self) -> Broken {
        let (mut window, facts) = (Window::new(None, self.firings, false), self.facts());
        let first_broken = (0..=EARLY_PERIODS + self.depth).find_map(|at| {
            window.grow(self.plant, at + 1);
            let given = window.given(self.plant, 0..at, &facts, &self.bounds);
            let broken =
                window.broken(self.plant, (at, &given), &facts, &self.bounds, &self.budget);
            Some(broken).filter(|it| !it.is_empty())
        });
        first_broken.unwrap_or_default()
    }

    /// Fails if there is no point in going on.
    fn weaken(&mut self, broken: Broken) -> Option<()> {
        (!self.budget.is_spent()).then_some(())?;
        if broken.iter().any(|it| it.0 == Fact::Settled) {
            self.firings += 1 + self.firings / 3;
            return (self.firings <= MAX_FIRINGS).then_some(());
        }
        for (fact, seen) in broken {
            match fact {
                Fact::Bound(cell, side) => self.bounds.widen(cell, side, seen),
                _ => [&mut self.aids, &mut self.aims, &mut self.lemmas]
                    .into_iter()
                    .for_each(|facts| facts.retain(|it| *it != fact)),
            }
        }
        Some(())
    }

    /// Notes the step that breaks each goal, unless a shorter window has shown one.
    fn doubt(&mut self, window: &mut Window, broken: &Broken, findings: &mut [Finding]) {
        for (fact, _) in broken {
            if let Fact::Goal(goal) = *fact
                && matches!(findings[goal], Finding::Open)
            {
                findings[goal] = Finding::Doubted(self.slip(window, fact));
            }
        }
    }

    fn slip(&mut self, window: &mut Window, fact: &Fact) -> Doubt {
        let mut conditions = self.hypothesis(window);
        conditions.extend(window.breaks(self.plant, self.depth, fact, &self.bounds));
        let period = &window.periods[self.depth];
        let shown = [&period.before, &period.after].map(|state| self.plant.shown_in(state));
        let (terms, linear) = (&self.plant.system.world.terms, &mut window.linear);
        shown
            .iter()
            .flatten()
            .chain(period.inputs.0.values())
            .for_each(|&it| linear.encode(terms, it));
        // What an overflow gives is not followed, so such a step is shown only if there is no other.
        let moderate = [&conditions[..], &[linear.are_moderate(terms, &shown[0])]].concat();
        if matches!(linear.solve(terms, &moderate, &self.budget.share(4)), Outcome::Possible(_)) {
            conditions = moderate;
        }
        let model = match linear.clearest(terms, &conditions, &self.budget.share(4)).swap_remove(0)
        {
            Outcome::Possible(model) => model,
            Outcome::ByRounding(_) => return Doubt::Rounding,
            Outcome::Never | Outcome::Unknown => return Doubt::Unfinished,
        };
        let [mut before, mut after] = shown.map(|shown| {
            let bits = shown.iter().map(|&it| linear.bits(terms, &model, it).unwrap_or_default());
            self.plant.situation(&bits.collect::<Vec<_>>())
        });
        let Some(mut step) = record(self.plant, period, 1, &linear.assignment(terms, &model))
        else {
            return Doubt::Unfinished;
        };
        let states = before.iter_mut().chain(&mut after).map(|it| &mut it.1);
        states.chain(step.fields.iter_mut().map(|it| &mut it.1)).for_each(shorten);
        Doubt::Slip(Box::new(Slip { before, step, after }))
    }

    /// Whether it has added any to the aims.
    fn learn_barriers(&mut self, window: &mut Window) -> bool {
        let step = &window.periods[self.depth];
        let (count, walls) =
            (self.aims.len(), Learner::all(self.plant, step, self.samples, self.movers));
        for (left, learner) in (1..=walls.len() as u32).rev().zip(walls) {
            let budget = self.budget.share(left.min(2) + 1);
            let barrier = self.learn(window, learner, budget);
            self.aims.extend(barrier.map(Fact::Barrier));
        }
        self.aims.len() > count
    }

    fn learn(
        &mut self,
        window: &mut Window,
        mut learner: Learner<'_>,
        budget: Budget,
    ) -> Option<Rc<Barrier>> {
        let hypothesis = self.hypothesis(window);
        while let Some(barrier) = learner.propose(&budget).map(Rc::new) {
            let own = window.given(
                self.plant,
                0..self.depth,
                &[Fact::Barrier(barrier.clone())],
                &self.bounds,
            );
            let given = [&hypothesis[..], &own].concat();
            // Z3's steps end just outside, and one that ends far outside teaches more.
            let mut found = Err(Outcome::Never);
            for overshoot in OVERSHOOTS {
                if matches!(found, Err(Outcome::Never)) {
                    found = self.step_out(window, &given, barrier.eased(overshoot), &budget);
                }
            }
            match found {
                Ok(lesson) => learner.must_keep(lesson)?,
                Err(Outcome::Never) => return Some(barrier),
                Err(_) => break,
            }
        }
        None
    }

    /// The cells before and after a last step that leaves the barrier, or why there are none.
    fn step_out(
        &mut self,
        window: &mut Window,
        given: &[Bool],
        barrier: Barrier,
        budget: &Budget,
    ) -> Result<[Vec<u64>; 2], Outcome> {
        let breaks =
            window.breaks(self.plant, self.depth, &Fact::Barrier(barrier.into()), &self.bounds);
        let (terms, linear) = (&self.plant.system.world.terms, &mut window.linear);
        let states = [self.depth - 1, self.depth].map(|at| &window.periods[at].after);
        for state in states {
            self.plant.vars.iter().for_each(|var| linear.encode(terms, state.cells[var.1]));
        }
        match linear.solve_with(terms, &[given, breaks.as_slice()].concat(), Care::SOME, budget) {
            Outcome::Possible(model) | Outcome::ByRounding(model) => Ok(states.map(|state| {
                state
                    .cells
                    .iter()
                    .map(|&it| linear.bits(terms, &model, it).unwrap_or_default())
                    .collect()
            })),
            other => Err(other),
        }
    }
}

/// To six digits, which is about as far as the solver's products are right.
fn shorten(value: &mut Value) {
    match value {
        Value::Float(float) if float.abs() < 1e-12 => *float = 0.0,
        Value::Float(float) => *float = format!("{float:.5e}").parse().unwrap_or(*float),
        Value::List(items) => items.iter_mut().for_each(shorten),
        Value::Record(fields) => fields.iter_mut().for_each(|field| shorten(&mut field.1)),
        _ => {}
    }
}

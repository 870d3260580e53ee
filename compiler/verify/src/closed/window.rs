//! Periods in a row, and what may be asked of each.

use std::rc::Rc;

use z3::ast::Bool;

use super::barrier::Barrier;
use super::bounds::{Bounds, Side};
use super::linear::{Budget, Care, Linear, Outcome, is_true};
use super::period::{Carry, Period, Plant};
use super::runs::EARLY_PERIODS;
use crate::term::Term;

/// Something that is meant to be true of every period.
#[derive(Clone, PartialEq)]
pub(super) enum Fact {
    /// The goal of this index does not fail.
    Goal(usize),
    /// All its timers were followed.
    Settled,
    /// This and the rest are about the state that it leaves, if it is not an early one.
    Bound(usize, Side),
    Guarantee(usize),
    Barrier(Rc<Barrier>),
}

pub(super) struct Window {
    pub periods: Vec<Period>,
    pub linear: Linear,
    /// What its first state keeps, and every later one. With none, it begins at the model's start.
    bounds: Option<Bounds>,
    /// How many timers may fire in a period.
    firings: usize,
}

/// Facts that a period can break, each with the bits that broke it if it is a bound.
pub(super) type Broken = Vec<(Fact, Option<u64>)>;

impl Window {
    pub fn new(bounds: Option<Bounds>, firings: usize, is_draft: bool) -> Window {
        Window { periods: Vec::new(), linear: Linear::new(is_draft), bounds, firings }
    }

    /// Makes it at least this long. A window from the start grows at its end, and any other at its
    /// beginning, so that what was learnt about the period in question stays of use.
    pub fn grow(&mut self, plant: &mut Plant<'_>, length: usize) {
        while self.periods.len() < length {
            let Some(bounds) = &self.bounds else {
                let period = match self.periods.last() {
                    Some(last) => plant.step_after(last, self.firings),
                    None => plant.start(self.firings),
                };
                self.periods.push(period);
                continue;
            };
            let given = bounds.any_state(plant.terms());
            let period = plant.step_from(given, self.firings);
            if let Some(later) = self.periods.first() {
                let cells = later.before.cells.iter().zip(period.after.cells.iter());
                let carried = cells.zip(&plant.carries).filter(|it| *it.1 != Carry::Not);
                let links = carried.map(|it| it.0).chain([(&later.time, &period.next_time)]);
                for (&var, &earlier) in
                    links.filter(|it| plant.system.world.terms.role(*it.0).is_some())
                {
                    self.linear.link(&plant.system.world.terms, var, earlier);
                }
            }
            self.periods.insert(0, period);
        }
    }

    /// The fact as a term, unless it is a barrier.
    pub fn term(
        &self,
        plant: &mut Plant<'_>,
        at: usize,
        fact: &Fact,
        bounds: &Bounds,
    ) -> Option<Term> {
        let period = &self.periods[at];
        Some(match *fact {
            Fact::Goal(goal) => plant.terms().not(period.fails[goal]),
            Fact::Settled => period.is_settled,
            _ if self.bounds.is_none() && at < EARLY_PERIODS => Term::TRUE,
            Fact::Bound(cell, side) => {
                let before = self.bounds.as_ref().map(|_| period.before.cells[cell]);
                bounds.holds(plant.terms(), (cell, side), period.after.cells[cell], before)
            }
            Fact::Guarantee(index) => plant.in_state(&[plant.guarantees[index]], &period.after)[0],
            Fact::Barrier(_) => return None,
        })
    }

    /// `None` if it is plainly true.
    pub fn holds(
        &mut self,
        plant: &mut Plant<'_>,
        at: usize,
        fact: &Fact,
        bounds: &Bounds,
    ) -> Option<Bool> {
        match (self.term(plant, at, fact, bounds), fact) {
            (Some(Term::TRUE), _) => None,
            (Some(term), _) => Some(self.linear.bool(plant.terms(), term)),
            (None, Fact::Barrier(barrier)) => {
                Some(barrier.holds(plant.terms(), &mut self.linear, &self.periods[at].after))
            }
            (None, _) => None,
        }
    }

    /// That these periods are taken and have the facts.
    pub fn given(
        &mut self,
        plant: &mut Plant<'_>,
        periods: std::ops::Range<usize>,
        facts: &[Fact],
        bounds: &Bounds,
    ) -> Vec<Bool> {
        let mut all = Vec::new();
        for at in periods {
            all.push(self.linear.bool(plant.terms(), self.periods[at].is_taken));
            all.extend(facts.iter().filter_map(|fact| self.holds(plant, at, fact, bounds)));
        }
        all
    }

    /// That period `at` breaks the fact, or `None` if it plainly cannot.
    pub fn breaks(
        &mut self,
        plant: &mut Plant<'_>,
        at: usize,
        fact: &Fact,
        bounds: &Bounds,
    ) -> Option<Bool> {
        let fails = self.holds(plant, at, fact, bounds)?.not();
        Some(match fact {
            Fact::Goal(_) => fails,
            _ => Bool::and(&[fails, self.linear.bool(plant.terms(), self.periods[at].is_taken)]),
        })
    }

    /// Those of the facts that period `at` is not shown to keep, given the conditions.
    pub fn broken(
        &mut self,
        plant: &mut Plant<'_>,
        (at, conditions): (usize, &[Bool]),
        facts: &[Fact],
        bounds: &Bounds,
        budget: &Budget,
    ) -> Broken {
        let open =
            facts.iter().filter_map(|fact| Some((fact, self.breaks(plant, at, fact, bounds)?)));
        // Most guesses hold, and one question shows that. What is harder is asked alone.
        let (hard, easy): (Vec<_>, Vec<_>) =
            open.partition(|it| matches!(it.0, Fact::Goal(_) | Fact::Barrier(_)));
        let (of_bounds, easy) = easy.into_iter().partition(|it| matches!(it.0, Fact::Bound(..)));
        let (mut groups, mut broken): (Vec<_>, _) =
            (hard.into_iter().map(|it| vec![it]).collect(), vec![]);
        groups.extend([easy, of_bounds]);
        while let Some(mut group) = groups.pop() {
            if group.is_empty() {
                continue;
            }
            let any = Bool::or(&group.iter().map(|it| &it.1).collect::<Vec<_>>());
            let terms = &*plant.terms();
            let count = group.len();
            // A wider bound mostly serves as well, and is found sooner.
            let are_bounds = group.iter().all(|it| matches!(it.0, Fact::Bound(..)));
            let care = if are_bounds { Care::LITTLE } else { Care::FULL };
            let conditions = [conditions, &[any]].concat();
            match self.linear.solve_with(terms, &conditions, care, &budget.share(2)) {
                Outcome::Never => continue,
                Outcome::Possible(model) | Outcome::ByRounding(model) => {
                    let shown = group.extract_if(.., |it| count == 1 || is_true(&model, &it.1));
                    broken.extend(shown.map(|(fact, _)| {
                        let Fact::Bound(cell, _) = *fact else { return (fact.clone(), None) };
                        (
                            fact.clone(),
                            self.linear.bits(terms, &model, self.periods[at].after.cells[cell]),
                        )
                    }));
                }
                Outcome::Unknown if count == 1 => {
                    broken.extend(group.pop().map(|it| (it.0.clone(), None)))
                }
                Outcome::Unknown => {}
            }
            if group.len() == count {
                groups.push(group.split_off(count / 2));
            }
            groups.push(group);
        }
        broken
    }
}

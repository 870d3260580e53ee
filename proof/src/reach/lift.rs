//! Turns a route among representatives into a run of the model itself.
//!
//! Each step is one that the compiled model takes, and is checked to have the atoms and the fair
//! options of its edge. So the run breaks the claim even if a symmetry was only a wrong guess.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use wai_model::{Failure, Move, Stepper};

use crate::reach::explore::{Setting, Symptom};
use crate::reach::graph::{Edge, Graph};
use crate::reach::product::Route;
use crate::reach::symmetry::{Permutation, Renamings};

const MAX_STEPS: usize = 1_000_000;
/// Once it has a run, a shorter one is looked for until this many steps have been tried.
const SHORTENING_EFFORT: usize = 20_000;

#[derive(Clone, Debug)]
pub struct Step {
    pub state: Vec<i64>,
    pub drawn: Vec<f64>,
    /// The draws that were made among several outcomes.
    pub chosen: Vec<usize>,
    pub failure: Option<Failure>,
}

impl Step {
    pub fn of(step: &Move<'_>) -> Step {
        let is_open = |&at: &usize| !step.drawn[at].is_nan() && step.enabled[at].count_ones() != 1;
        let chosen = (0..step.drawn.len()).filter(is_open).collect();
        Step {
            state: step.state.to_vec(),
            drawn: step.drawn.to_vec(),
            chosen,
            failure: step.failure,
        }
    }
}

/// A start, and the steps after it.
#[derive(Clone, Debug)]
pub struct Path {
    pub steps: Vec<Step>,
    /// The step whose state the last one is back in.
    pub loop_start: Option<usize>,
}

pub struct Lifter<'a, 'b> {
    pub setting: Setting<'a>,
    pub graph: &'a Graph,
    pub renamings: &'a mut Renamings<'b>,
    pub stepper: &'a mut Stepper,
    /// How many steps it has tried.
    pub effort: usize,
}

impl Lifter<'_, '_> {
    /// Every step from a state, each with what it enables and takes.
    fn steps(&mut self, state: &[i64]) -> Option<Vec<(Step, u64, u64)>> {
        let mut all = Vec::new();
        let visit = |step: &Move<'_>| {
            let (enabled, taken) = self.setting.fairness.of(step);
            let is_loss = Symptom::of(step) == Some(Symptom::Loss);
            all.push((Step::of(step), enabled, if is_loss { 0 } else { taken }));
            ControlFlow::Continue(())
        };
        self.stepper.successors(state, visit).ok()?;
        self.effort += all.len();
        let possible = all.iter().fold(0, |possible, step| possible | step.2);
        all.iter_mut().for_each(|step| step.1 &= possible);
        Some(all)
    }

    /// The number of the state's representative, and where its agents are there.
    fn place(&self, step: &Step) -> Option<(u32, Permutation)> {
        (!matches!(step.failure, Some(Failure::VarUnknown(_)))).then_some(())?;
        let (mut state, mut packed) = (step.state.clone(), vec![0; self.setting.finite.words()]);
        let order = self.setting.group.reducer().reduce(&mut state);
        self.setting.finite.pack(&state, &mut packed);
        Some((self.graph.find(&packed)?, order))
    }

    fn unpacked(&self, packed: &[u64]) -> Vec<i64> {
        let mut state = vec![0; self.setting.finite.slots().len()];
        self.setting.finite.unpack(packed, &mut state);
        state
    }

    fn approach(&mut self, ids: &[u32]) -> Option<Vec<Step>> {
        let root = self.graph.roots.iter().find(|root| Some(&root.id) == ids.first())?;
        let (state, drawn) = (self.unpacked(&root.packed), root.drawn.to_vec());
        let mut steps = vec![Step { state, drawn, chosen: Vec::new(), failure: None }];
        for &id in &ids[1..] {
            let mut all = self.steps(&steps.last()?.state)?.into_iter().map(|step| step.0);
            steps.push(all.find(|step| self.place(step).is_some_and(|place| place.0 == id))?);
        }
        Some(steps)
    }

    /// The shortest way that is known to a symptom.
    pub fn symptom(&mut self, symptom: Symptom, id: u32) -> Option<Path> {
        let mut steps = self.approach(&Graph::path(&self.graph.parents, id))?;
        let state = steps.last()?.state.clone();
        let (atoms, unknown) = (self.stepper.atoms(&state), self.stepper.unknown_atoms());
        let is_seen = match symptom {
            Symptom::DeadEnd => self.steps(&state)?.is_empty(),
            Symptom::Dilemma => true,
            Symptom::False(atom) => (atoms | unknown) >> atom & 1 == 0,
            // The agents may be in another order here.
            Symptom::Unknown(_) => unknown & self.setting.atoms != 0,
            Symptom::Failure | Symptom::Loss => {
                let is_loss = |failure| matches!(failure, Failure::VarUnknown(_));
                let mut all = self.steps(&state)?.into_iter().map(|step| step.0);
                steps.push(
                    all.find(|it| it.failure.map(is_loss) == Some(symptom == Symptom::Loss))?,
                );
                true
            }
        };
        is_seen.then_some(Path { steps, loop_start: None })
    }

    /// `atoms` has a bit for each of the claim's.
    pub fn shortest(&mut self, routes: &[Route], atoms: u64) -> Option<Path> {
        let mut shortest = None::<Path>;
        for route in routes {
            let paths = shortest.into_iter().chain(self.route(route, atoms));
            shortest = paths.min_by_key(|path| path.steps.len());
            if shortest.is_some() && self.effort > SHORTENING_EFFORT {
                break;
            }
        }
        shortest
    }

    fn route(&mut self, route: &Route, atoms: u64) -> Option<Path> {
        let mut steps = self.approach(&route.approach)?;
        let (id, mut order) = self.place(steps.last()?)?;
        self.has_atoms(&steps.last()?.state, order, id, atoms).then_some(())?;
        for &edge in &route.stem {
            steps.push(self.follow(&steps.last()?.state, &mut order, edge, atoms)?);
        }
        if route.cycle.is_empty() {
            return Some(Path { steps, loop_start: None });
        }
        // A round may end shifted, turned or reordered, so it takes several to be back. Each is fair
        // and accepted by itself, so any that lead back to a state make a loop.
        let mut rounds = FxHashMap::default();
        let mut first = loop {
            if let Some(first) = rounds.insert(steps.last()?.state.clone(), steps.len() - 1) {
                break first;
            }
            for &edge in &route.cycle {
                steps.push(self.follow(&steps.last()?.state, &mut order, edge, atoms)?);
            }
            (steps.len() < MAX_STEPS).then_some(())?;
        };
        // The same endless run may enter its loop earlier.
        while let [.., before, last] = &steps[..]
            && first > 0
            && before.state == steps[first - 1].state
            && last.drawn.iter().zip(&steps[first].drawn).all(|(a, b)| a.to_bits() == b.to_bits())
        {
            steps.pop();
            first -= 1;
        }
        Some(Path { steps, loop_start: Some(first) })
    }

    fn follow(
        &mut self,
        state: &[i64],
        order: &mut Permutation,
        edge: Edge,
        atoms: u64,
    ) -> Option<Step> {
        let (label, renaming) = (self.graph.labels[edge.label as usize], self.renamings.of(*order));
        *order = order.then(label.order);
        let target = self.unpacked(self.graph.state(edge.to));
        let (step, ..) = self.steps(state)?.into_iter().find(|(step, enabled, taken)| {
            !matches!(step.failure, Some(Failure::VarUnknown(_)))
                && (renaming.options(*enabled), renaming.options(*taken))
                    == (label.enabled, label.taken)
                && self.setting.group.leads_to(&step.state, *order, &target)
        })?;
        self.has_atoms(&step.state, *order, edge.to, atoms).then_some(step)
    }

    fn has_atoms(&mut self, state: &[i64], order: Permutation, id: u32, atoms: u64) -> bool {
        let (own, renaming) = (self.stepper.atoms(state), self.renamings.of(order));
        let theirs = self.graph.atoms[id as usize];
        self.stepper.unknown_atoms() & atoms == 0
            && wai_replay::bits(atoms)
                .all(|atom| own >> atom & 1 == theirs >> renaming.atoms[atom] & 1)
    }
}

//! Breadth-first search: threads work out the successors of a run of states, and one files them.

use std::ops::{ControlFlow, Range};

use rayon::prelude::*;
use wai_model::{Failure, Finite, Move, Stepper};

use crate::reach::dilemma::Actions;
use crate::reach::fairness::Fairness;
use crate::reach::graph::{Edge, Graph, Label};
use crate::reach::limits::{Limits, Stop};
use crate::reach::symmetry::{Group, Reducer};

/// A round aims at this many steps, and fewer states than this are not worth a second thread.
const ROUND_STEPS: usize = 1 << 17;
const LEAST_SHARED: usize = 1024;

/// What all parts of one search read.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub finite: &'a Finite,
    pub group: &'a Group,
    pub fairness: &'a Fairness,
    /// The actions among which to look for a dilemma.
    pub actions: Option<&'a Actions>,
    pub limits: &'a Limits,
    /// A bit for each atom that is asked about.
    pub atoms: u64,
    pub keeps_steps: bool,
}

/// Something wrong with a state, or with a step from it, that the search reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    DeadEnd,
    Dilemma,
    /// A step at which a check does not hold.
    Failure,
    /// A step after which a `var` is unknown, so that the search cannot follow it.
    Loss,
    False(usize),
    Unknown(usize),
}

impl Symptom {
    pub fn of(step: &Move<'_>) -> Option<Symptom> {
        let is_loss = |failure| matches!(failure, Failure::VarUnknown(_));
        step.failure.map(|failure| if is_loss(failure) { Symptom::Loss } else { Symptom::Failure })
    }
}

/// The first state with each symptom.
#[derive(Default)]
pub struct Sights(Vec<(Symptom, u32)>);

impl Sights {
    pub fn first(&self, symptom: Symptom) -> Option<u32> {
        self.0.iter().find(|it| it.0 == symptom).map(|it| it.1)
    }

    fn note(&mut self, symptom: Symptom, state: u32) {
        if self.first(symptom).is_none() {
            self.0.push((symptom, state));
        }
    }
}

pub struct Explorer<'a> {
    setting: Setting<'a>,
    pub graph: Graph,
    pub symptoms: Sights,
    /// How many states have been expanded, and how many steps those have.
    pub expanded: usize,
    steps: usize,
    workers: Vec<Worker<'a>>,
}

struct Worker<'a> {
    stepper: Stepper,
    reducer: Reducer<'a>,
    /// The packed representative that each step leads to. `labels` has their labels if steps are kept.
    packed: Vec<u64>,
    labels: Vec<Label>,
    /// For each of its states, the true atoms and the number of steps.
    states: Vec<(u64, usize)>,
    symptoms: Sights,
}

impl<'a> Explorer<'a> {
    pub fn new(setting: Setting<'a>) -> Explorer<'a> {
        let graph = Graph::new(setting.finite.words());
        Explorer {
            setting,
            graph,
            symptoms: Sights::default(),
            expanded: 0,
            steps: 0,
            workers: Vec::new(),
        }
    }

    pub fn pending(&self) -> usize {
        self.graph.len() - self.expanded
    }

    /// Expands some of the pending states: few at first, so that an early failure costs little.
    pub fn round(&mut self) -> Result<(), Stop> {
        let Setting { finite, group, limits, .. } = self.setting;
        limits.check(self.graph.bytes(), self.graph.len())?;
        let most = ROUND_STEPS * (self.expanded + 1) / (self.steps + self.expanded + 1);
        let count = self.pending().min((self.expanded / 2 + 1).min(most).max(1));
        let threads = if count < LEAST_SHARED { 1 } else { rayon::current_num_threads() };
        while self.workers.len() < threads {
            self.workers.push(Worker {
                stepper: finite.stepper()?,
                reducer: group.reducer(),
                packed: Vec::new(),
                labels: Vec::new(),
                states: Vec::new(),
                symptoms: Sights::default(),
            });
        }
        let (first, graph, setting) = (self.expanded, &self.graph, &self.setting);
        let work = |(at, worker): (usize, &mut Worker<'_>)| {
            let [from, to] = [at, at + 1].map(|at| (first + count * at / threads) as u32);
            worker.expand(setting, graph, from..to, threads)
        };
        match &mut self.workers[..threads] {
            [only] => work((0, only))?,
            workers => workers.par_iter_mut().enumerate().try_for_each(work)?,
        }
        (0..threads).for_each(|worker| self.file(worker));
        Ok(())
    }

    fn file(&mut self, worker: usize) {
        let (worker, graph) = (&mut self.workers[worker], &mut self.graph);
        worker.symptoms.0.drain(..).for_each(|(symptom, state)| self.symptoms.note(symptom, state));
        let mut targets = worker.packed.chunks(self.setting.finite.words());
        let (mut labels, mut edges) = (worker.labels.iter(), Vec::new());
        for &(atoms, steps) in &worker.states {
            for packed in targets.by_ref().take(steps) {
                let to = graph.insert(packed, self.expanded as u32);
                if let Some(&label) = labels.next() {
                    edges.push(Edge { to, label: graph.labels.insert_full(label).0 as u32 });
                }
            }
            if self.setting.keeps_steps {
                edges.sort_unstable();
                edges.dedup();
                graph.steps.edges.append(&mut edges);
                graph.steps.finish_node();
                graph.atoms.push(atoms);
            }
            (self.expanded, self.steps) = (self.expanded + 1, self.steps + steps);
        }
    }
}

impl Worker<'_> {
    fn expand(
        &mut self,
        setting: &Setting<'_>,
        graph: &Graph,
        ids: Range<u32>,
        threads: usize,
    ) -> Result<(), Stop> {
        let Worker { stepper, reducer, packed, labels, states, symptoms } = self;
        let Setting { finite, fairness, limits, keeps_steps, .. } = *setting;
        let (mut state, mut next) = (vec![0; finite.slots().len()], vec![0; finite.slots().len()]);
        let (words, mut is_patient) = (finite.words(), limits.patience());
        // A step takes room here, and then in the graph.
        let room = (limits.bytes as usize).saturating_sub(graph.bytes()) / threads;
        let most_steps = room / (2 * words * size_of::<u64>() + 2 * size_of::<Label>());
        packed.clear();
        labels.clear();
        states.clear();
        for id in ids {
            finite.unpack(graph.state(id), &mut state);
            let atoms = if setting.atoms == 0 { 0 } else { stepper.atoms(&state) };
            let unknown = stepper.unknown_atoms() & setting.atoms;
            wai_replay::bits(unknown).for_each(|atom| symptoms.note(Symptom::Unknown(atom), id));
            let untrue = setting.atoms & !atoms & !unknown;
            wai_replay::bits(untrue).for_each(|atom| symptoms.note(Symptom::False(atom), id));
            if let Some(actions) = setting.actions
                && actions.dilemma(stepper, &state)?.is_some()
            {
                symptoms.note(Symptom::Dilemma, id);
            }
            let (before, mut possible, mut is_dead_end) = (packed.len() / words, 0, true);
            let keep = |_: usize, _: &[f64]| is_patient();
            stepper.successors_among(&state, keep, |step| {
                is_dead_end = false;
                let symptom = Symptom::of(step).inspect(|&symptom| symptoms.note(symptom, id));
                if symptom == Some(Symptom::Loss) {
                    return ControlFlow::Continue(());
                }
                next.copy_from_slice(step.state);
                let (order, end) = (reducer.reduce(&mut next), packed.len());
                packed.resize(end + words, 0);
                finite.pack(&next, &mut packed[end..]);
                if keeps_steps {
                    let (enabled, taken) = fairness.of(step);
                    labels.push(Label { order, enabled, taken });
                    possible |= taken;
                }
                if packed.len() > most_steps * words {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?;
            if !is_patient() {
                return Err(Stop::Time);
            } else if packed.len() > most_steps * words {
                return Err(Stop::Memory);
            } else if is_dead_end {
                symptoms.note(Symptom::DeadEnd, id);
            }
            // An option that the assumptions always rule out here must not make every run unfair.
            labels.iter_mut().skip(before).for_each(|label| label.enabled &= possible);
            states.push((atoms, packed.len() / words - before));
        }
        Ok(())
    }
}

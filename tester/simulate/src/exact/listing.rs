//! Lists the states within the horizon, breadth first: threads expand a run of them, and one files
//! what they find.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;
use wai::CheckId;
use wai::model::States;

use super::Halt;
use super::expand::{Expander, MIDSTEP, Sheet};
use super::graph::{Graph, Nodes};
use super::key::{Keys, Mark};

/// A round aims at this many steps, and fewer than a sixteenth are not worth a second thread.
const ROUND_STEPS: usize = 1 << 15;
/// States, midsteps and rows are numbered in 31 bits, and counted only after each round.
const MAX_COUNT: usize = 1 << 30;

/// The memory that the graph may take, and what solving will add for each state and each edge.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub bytes: usize,
    pub per_state: usize,
    pub per_edge: usize,
}

pub(super) struct Listing<'a> {
    keys: &'a Keys<'a>,
    pub states: States,
    nodes: Nodes,
    midsteps: Nodes,
    /// How many states lie within each number of steps of the root, as far as that is known.
    pub within: Vec<u32>,
    /// How many steps the expanded states have, before those that meet are merged.
    steps: usize,
    workers: Vec<Expander<'a>>,
    checks: Vec<CheckId>,
}

impl<'a> Listing<'a> {
    pub fn new(keys: &'a Keys<'a>, checks: Vec<CheckId>) -> Listing<'a> {
        let mut states = States::new(keys.words);
        states.insert(&keys.of_mark(Mark::Root));
        let (nodes, midsteps) = Default::default();
        Listing {
            keys,
            states,
            nodes,
            midsteps,
            within: vec![1],
            steps: 0,
            workers: vec![],
            checks,
        }
    }

    /// Finds every state that is at most `depth` steps from the root.
    pub fn extend(&mut self, depth: u64, budget: Budget, stop: &AtomicBool) -> Result<(), Halt> {
        while self.within.len() as u64 <= depth && self.nodes.count() < self.states.count() {
            let end = self.states.count();
            while self.nodes.count() < end {
                self.round(end, budget, stop)?;
            }
            self.within.push(self.states.count() as u32);
        }
        self.room(budget).map(drop)
    }

    /// The bytes that are left.
    fn room(&self, budget: Budget) -> Result<usize, Halt> {
        let Listing { states, nodes, midsteps, .. } = self;
        let count = states.count() + midsteps.count();
        let taken = states.bytes()
            + nodes.bytes()
            + 2 * midsteps.bytes()
            + count * budget.per_state
            + (nodes.rows.edges.len() + midsteps.rows.edges.len()) * budget.per_edge;
        let is_countable = count.max(nodes.rows.nodes() + midsteps.rows.nodes()) < MAX_COUNT;
        budget.bytes.checked_sub(taken).filter(|_| is_countable).ok_or(Halt::Memory)
    }

    /// Expands some of the states below `end`.
    fn round(&mut self, end: usize, budget: Budget, stop: &AtomicBool) -> Result<(), Halt> {
        let (first, room) = (self.nodes.count(), self.room(budget)?);
        let steps_each = self.steps / (first + 1) + 1;
        let count = (end - first).min((ROUND_STEPS / steps_each).max(2)).min(first / 2 + 1);
        let is_small = count * steps_each < ROUND_STEPS / 16;
        let threads = if is_small { 1 } else { rayon::current_num_threads().min(count) };
        while self.workers.len() < threads {
            self.workers.push(Expander::new(self.keys, &self.checks)?);
        }
        let states = &self.states;
        let work = |(at, worker): (usize, &mut Expander<'_>)| {
            let [from, to] = [at, at + 1].map(|at| (first + count * at / threads) as u32);
            let room = (room / worker.bytes_per_move()).min(MAX_COUNT) / threads;
            (from..to).try_for_each(|id| worker.expand(states.get(id), room, stop))
        };
        match &mut self.workers[..threads] {
            [only] => work((0, only))?,
            workers => {
                let results = Vec::from_par_iter(workers.par_iter_mut().enumerate().map(work));
                results.into_iter().collect::<Result<(), _>>()?;
            }
        }
        (0..threads).for_each(|worker| self.file(worker));
        Ok(())
    }

    fn file(&mut self, worker: usize) {
        let Sheet { keys, states, midsteps } = &mut self.workers[worker].sheet;
        let ids = Vec::from_iter(keys.chunks(self.keys.words).map(|key| self.states.insert(key)));
        let earlier = self.midsteps.count() as u32;
        let rename = |to: u32| if to < MIDSTEP { ids[to as usize] } else { to + earlier };
        all(midsteps).for_each(|node| self.midsteps.copy(midsteps, node, rename));
        all(states).for_each(|node| self.nodes.copy(states, node, rename));
        self.steps += ids.len();
        keys.clear();
        states.clear();
        midsteps.clear();
    }

    /// The graph, the key of each of its states, and the checks that no step judges.
    pub fn finish(self) -> (Graph, States, Vec<CheckId>) {
        let Listing { states, mut nodes, midsteps, within, workers, mut checks, .. } = self;
        checks.retain(|check| workers.iter().all(|worker| worker.unjudged.contains(check)));
        let (count, is_chain) =
            (states.count(), nodes.rows.nodes() == nodes.count() && midsteps.count() == 0);
        (nodes.count()..count).for_each(|_| nodes.finish_node());
        if midsteps.count() > 0 {
            all(&midsteps).for_each(|node| nodes.copy(&midsteps, node, |to| to));
            let marked = nodes.rows.edges.iter_mut().filter(|edge| edge.to >= MIDSTEP);
            marked.for_each(|edge| edge.to = edge.to - MIDSTEP + count as u32);
        }
        let roundings = workers.iter().map(|worker| worker.roundings).max().unwrap_or(0);
        let slack = roundings as f64 * f64::EPSILON;
        (Graph { nodes, states: count, within, slack, is_chain }, states, checks)
    }
}

fn all(nodes: &Nodes) -> Range<u32> {
    0..nodes.count() as u32
}

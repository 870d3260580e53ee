//! The influence operator: sets each tester's parameters from what the swarm has found.

use fastrand::Rng;

use crate::descend::Method;
use crate::space::{Bounds, Point, distance};
use crate::tester::{Goal, Hunt, Yield};

/// The most recent ends of hunts that are remembered for each goal.
const MAX_LANDMARKS: usize = 256;
/// Learning a covariance among more inputs than this costs more than it gains.
const MAX_EVOLVED_INPUTS: usize = 64;
const WIDEST_STEP: f64 = 0.15;

/// One way to pursue one goal.
struct Tactic {
    goal: usize,
    method: Method,
    steps: usize,
    calls: u64,
    finds: u64,
}

struct Pursuit {
    goal: Goal,
    priority: f64,
    landmarks: Vec<(Point, f64)>,
}

pub(crate) struct Shepherd {
    pursuits: Vec<Pursuit>,
    tactics: Vec<Tactic>,
    inputs: usize,
    /// Without steering, the tactics take turns with fixed parameters.
    steers: bool,
    /// Whether the rules or the controller remember, so that sequences are worth their cost.
    pub has_memory: bool,
    hunts: usize,
}

impl Shepherd {
    /// Each goal comes with its priority, the highest first.
    pub fn new(goals: Vec<(Goal, f64)>, inputs: usize, steps: usize, steers: bool) -> Shepherd {
        let mut tactics = Vec::new();
        for (index, (goal, _)) in goals.iter().enumerate() {
            let is_sought = !matches!(goal, Goal::Extreme(..));
            let ways = [
                (Method::Sweep, 1, true),
                (Method::Evolve, 1, is_sought && inputs <= MAX_EVOLVED_INPUTS),
                (Method::Sweep, steps, is_sought && steps > 1),
            ];
            let ways = ways.into_iter().filter(|way| way.2);
            tactics.extend(ways.map(|(method, steps, _)| Tactic {
                goal: index,
                method,
                steps,
                calls: 0,
                finds: 0,
            }));
        }
        let pursuits = goals.into_iter().map(|(goal, priority)| Pursuit {
            goal,
            priority,
            landmarks: Vec::new(),
        });
        Shepherd {
            pursuits: pursuits.collect(),
            tactics,
            inputs,
            steers,
            has_memory: false,
            hunts: 0,
        }
    }

    /// What a hunt usually costs.
    pub fn stake(&self) -> u64 {
        30 + 10 * self.inputs as u64
    }

    /// The finds that a call is expected to bring, weighted by how much they matter.
    fn promise(&self, tactic: &Tactic) -> f64 {
        let worth = match tactic.steps {
            1 => 1.0,
            _ if self.has_memory => 2.0,
            _ => 0.15,
        };
        self.pursuits[tactic.goal].priority * worth * (tactic.finds + 1) as f64
            / (tactic.calls + self.stake()) as f64
    }

    /// The next hunt with its tactic and its allowance, unless there is nothing to hunt for.
    pub fn assign(&mut self, rng: &mut Rng, left: u64) -> Option<(usize, Hunt, u64)> {
        let promise = |index: &usize| self.promise(&self.tactics[*index]);
        let best =
            (0..self.tactics.len()).rev().max_by(|a, b| promise(a).total_cmp(&promise(b)))?;
        let steered = self.first_sequences(left).unwrap_or(best);
        let index = if self.steers { steered } else { self.hunts % self.tactics.len() };
        let stake = self.stake();
        self.hunts += 1;
        // Staked at once, so that the testers of one round spread over the tactics.
        self.tactics[index].calls += stake;
        let Tactic { goal, method, steps, .. } = self.tactics[index];
        let Pursuit { goal, landmarks, .. } = &self.pursuits[goal];
        let whole = Bounds::whole(self.inputs);
        let mut hunt = Hunt {
            goal: goal.clone(),
            method,
            territory: whole.clone(),
            step: WIDEST_STEP,
            landmarks: Vec::new(),
            steps,
        };
        if self.steers && steps == 1 && !landmarks.is_empty() {
            let room = |point: &Point| {
                landmarks.iter().map(|mark| distance(point, &mark.0)).fold(1.0, f64::min)
            };
            let centres = (0..3).map(|_| whole.draw(rng)).map(|centre| (room(&centre), centre));
            let (room, centre) = centres.max_by(|a, b| a.0.total_cmp(&b.0))?;
            hunt.territory =
                Bounds(centre.iter().map(|x| [(x - room).max(0.0), (x + room).min(1.0)]).collect());
            hunt.step = (0.4 * room).clamp(0.005, WIDEST_STEP);
            hunt.landmarks.clone_from(landmarks);
        }
        Some((index, hunt, self.allowance(steps)))
    }

    fn allowance(&self, steps: usize) -> u64 {
        match steps {
            1 => 6 * self.stake(),
            _ if self.has_memory => 2 * self.stake() * steps as u64,
            _ => 4 * steps as u64 + 1,
        }
    }

    /// Only a sequence shows that a controller remembers. So the second hunt sends a few, or the
    /// first if it might otherwise leave no calls for them.
    fn first_sequences(&self, left: u64) -> Option<usize> {
        let index = self.tactics.iter().position(|tactic| tactic.steps > 1)?;
        let Tactic { steps, calls, .. } = self.tactics[index];
        let is_due = self.hunts > 0 || left < self.allowance(1) + self.allowance(steps);
        (calls == 0 && is_due && steps as u64 <= left).then_some(index)
    }

    pub fn learn(&mut self, tactic: usize, calls: u64, found: &Yield, is_new: bool) {
        let stake = self.stake();
        let tactic = &mut self.tactics[tactic];
        tactic.calls = tactic.calls + calls - stake;
        tactic.finds += u64::from(is_new);
        self.has_memory |= found.shows_memory;
        let pursuit = &mut self.pursuits[tactic.goal];
        if found.catch.is_some() && matches!(pursuit.goal, Goal::Target(..)) {
            pursuit.priority = 0.0;
        }
        if pursuit.landmarks.len() == MAX_LANDMARKS {
            pursuit.landmarks.remove(0);
        }
        pursuit.landmarks.extend(found.landmark.clone());
    }

    /// The ε to which a cell is audited next. It starts loose and tightens, so that a small budget
    /// says something of every cell, and one that is not pure is split early.
    pub fn epsilon(&self, shown: f64, wanted: f64) -> f64 {
        if self.steers { (shown / 3.0).min(0.2).max(wanted) } else { wanted }
    }
}

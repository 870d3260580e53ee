//! Turns the steps from a state into its rows.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use wai::model::{DrawKind, Law, ModelError, Stepper, Wishes};
use wai::{CheckId, Status};

use super::Halt;
use super::chances::Chances;
use super::graph::{Edge, Nodes, TINY};
use super::key::{Keys, Mark};
use super::stages::{self, Stage};

/// Marks the number of a midstep, until the states are counted.
pub(super) const MIDSTEP: u32 = 1 << 31;

/// What one thread found of some states. An edge leads to one of `keys` or of `midsteps`.
#[derive(Default)]
pub(super) struct Sheet {
    pub keys: Vec<u64>,
    pub states: Nodes,
    pub midsteps: Nodes,
}

pub(super) struct Expander<'a> {
    keys: &'a Keys<'a>,
    stepper: Stepper,
    chances: Chances,
    state: Vec<i64>,
    moves: Moves,
    pub sheet: Sheet,
    /// The checks that no step so far has judged.
    pub unjudged: Vec<CheckId>,
    /// The most roundings that go into the sum over one row.
    pub roundings: usize,
}

/// The steps from one state.
struct Moves {
    stages: Vec<Stage>,
    /// The draws that decide which row a step is in, in the order of their stages.
    deciders: Vec<usize>,
    /// For each draw that is fair, the bit of its first option.
    fair_bits: Vec<Option<usize>>,
    /// For each step, the outcomes of the deciders and the chance of each stage.
    outcomes: Vec<u64>,
    chances: Vec<f64>,
    /// The number of the first step's key in the sheet.
    first: u32,
}

/// The outcome of a draw that is not made.
const UNMADE: u64 = u64::MAX;

impl<'a> Expander<'a> {
    pub fn new(keys: &'a Keys<'a>, checks: &[CheckId]) -> Result<Expander<'a>, ModelError> {
        let (model, mut stepper) = (keys.finite.model(), keys.finite.stepper()?);
        stepper.wish(Wishes { values: keys.has_values(), unjudged: !checks.is_empty() });
        let stages = stages::stages(model.program(), model.draws());
        let mut deciders = Vec::from_iter(
            stages.iter().flat_map(|it| [&it.choices, &it.randoms]).flatten().copied(),
        );
        deciders.truncate(deciders.len() - stages[stages.len() - 1].randoms.len());
        let fair_bits = fair_bits(model.draws()).0;
        Ok(Expander {
            keys,
            stepper,
            chances: Chances::new(model.draws().len()),
            state: vec![0; keys.finite.slots().len()],
            moves: Moves {
                stages,
                deciders,
                fair_bits,
                outcomes: vec![],
                chances: vec![],
                first: 0,
            },
            sheet: Sheet::default(),
            unjudged: checks.to_vec(),
            roundings: 0,
        })
    }

    /// The memory that a step takes here, and then in the graph.
    pub fn bytes_per_move(&self) -> usize {
        let Moves { stages, deciders, .. } = &self.moves;
        8 * (2 * self.keys.words + stages.len() + deciders.len()) + 64
    }

    /// Adds the state to the sheet, which may then have at most `room` steps.
    pub fn expand(&mut self, key: &[u64], room: usize, stop: &AtomicBool) -> Result<(), Halt> {
        let first = self.sheet.keys.len() / self.keys.words;
        self.moves.first = first as u32;
        let count = if self.keys.is_dark(key) {
            0
        } else {
            self.list(key, room.saturating_sub(first), stop)?
        };
        let per_stage = 2 * self.chances.take_roundings() + 3 * count + 4;
        self.roundings = self.roundings.max(per_stage * self.moves.stages.len());
        let Sheet { keys, states, midsteps } = &mut self.sheet;
        if count == 0 {
            let stuck = self.keys.of_mark(Mark::Stuck);
            keys.extend(if self.keys.is_dark(key) { key } else { &stuck });
            states.rows.edges.push(Edge { to: first as u32, chance: 1.0 });
            states.finish_row(0);
        } else {
            let mut order = Vec::from_iter(0..count as u32);
            let width = self.moves.deciders.len();
            order.sort_by_key(|&at| &self.moves.outcomes[at as usize * width..][..width]);
            self.moves.choose(&order, 0, 0, states, midsteps)?;
        }
        states.finish_node();
        Ok(())
    }

    /// Takes every step, and says how many there are.
    fn list(&mut self, key: &[u64], room: usize, stop: &AtomicBool) -> Result<usize, Halt> {
        let Expander { keys, stepper, chances, state, moves, sheet, unjudged, .. } = self;
        let is_start = keys.has(key, Mark::Root);
        keys.finite.unpack(key, state);
        moves.outcomes.clear();
        moves.chances.clear();
        let (chances, mut count, mut is_vast) = (std::cell::RefCell::new(chances), 0, false);
        stepper.steps_among(
            Some(&state[..]).filter(|_| !is_start),
            |draw, law, drawn| {
                is_vast |=
                    matches!(*law, Law::Binomial { n, p } if n > room as u64 && p > 0.0 && p < 1.0);
                if is_vast || stop.load(Ordering::Relaxed) {
                    return ControlFlow::Break(());
                }
                chances.borrow_mut().note(draw, law, drawn[draw]);
                ControlFlow::Continue(true)
            },
            |step| {
                keys.push(&mut sheet.keys, step, is_start);
                let chances = chances.borrow();
                let each = moves.stages.iter().map(|stage| chances.of(&stage.randoms, step.drawn));
                moves.chances.extend(each.map(|chance| chance.max(TINY)));
                let outcomes = moves.deciders.iter().map(|&at| step.drawn[at]);
                moves
                    .outcomes
                    .extend(outcomes.map(|it| if it.is_nan() { UNMADE } else { it as u64 }));
                unjudged.retain(|&check| step.reports.contains(&(check, Status::NeverChecked)));
                count += 1;
                if count > room { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            },
        )?;
        stepper.wish(Wishes { values: keys.has_values(), unjudged: !unjudged.is_empty() });
        match () {
            () if stop.load(Ordering::Relaxed) => Err(Halt::Interrupted),
            () if is_vast || count > room => Err(Halt::Memory),
            () => Ok(count),
        }
    }
}

/// For each fair choice of a step the bit of its first option, while they fit a word, and how many
/// options they have in all.
pub(super) fn fair_bits(draws: &[wai::model::Draw]) -> (Vec<Option<usize>>, usize) {
    let mut bits = 0;
    let firsts = draws.iter().map(|draw| match &draw.kind {
        DrawKind::Choice(options) if draw.is_fair && !draw.is_initial => {
            bits += options.len();
            (bits <= 64).then(|| bits - options.len())
        }
        _ => None,
    });
    (firsts.collect(), bits)
}

impl Moves {
    fn outcomes(&self, step: u32, from: usize, count: usize) -> &[u64] {
        &self.outcomes[step as usize * self.deciders.len() + from..][..count]
    }

    /// Adds a row to `node` for each way to make the choices of a stage. `steps` agree on the first
    /// `settled` deciders. Gives the least and the greatest chance that a row's step is possible.
    fn choose(
        &self,
        steps: &[u32],
        stage: usize,
        settled: usize,
        node: &mut Nodes,
        midsteps: &mut Nodes,
    ) -> Result<[f64; 2], Halt> {
        let (choices, mut possible) = (&self.stages[stage].choices, [f64::INFINITY, 0.0]);
        let chosen = |step| self.outcomes(step, settled, choices.len());
        for alike in steps.chunk_by(|&a, &b| chosen(a).iter().eq(chosen(b))) {
            let (first, edges) = (node.rows.edges.len(), &mut node.rows.edges);
            self.draw(alike, stage, settled + choices.len(), edges, midsteps)?;
            let total: f64 = edges[first..].iter().map(|edge| edge.chance).sum();
            edges[first..].iter_mut().for_each(|edge| edge.chance /= total);
            possible = [possible[0].min(total), possible[1].max(total)];
            let made = choices.iter().zip(chosen(alike[0])).filter(|it| *it.1 != UNMADE);
            let bits =
                made.filter_map(|(&at, &option)| Some(self.fair_bits[at]? + option as usize));
            node.finish_row(bits.fold(0, |taken, bit| taken | 1 << bit));
        }
        Ok(possible)
    }

    /// Adds an edge for each outcome of the random draws of a stage.
    fn draw(
        &self,
        steps: &[u32],
        stage: usize,
        settled: usize,
        edges: &mut Vec<Edge>,
        midsteps: &mut Nodes,
    ) -> Result<(), Halt> {
        let chance = |step: u32| self.chances[step as usize * self.stages.len() + stage];
        if stage + 1 == self.stages.len() {
            edges.extend(steps.iter().map(|&at| Edge { to: self.first + at, chance: chance(at) }));
            return Ok(());
        }
        let (randoms, mut later) = (self.stages[stage].randoms.len(), Nodes::default());
        let drawn = |step| self.outcomes(step, settled, randoms);
        for alike in steps.chunk_by(|&a, &b| drawn(a) == drawn(b)) {
            later.clear();
            let [least, most] =
                self.choose(alike, stage + 1, settled + randoms, &mut later, midsteps)?;
            later.finish_node();
            // A step is conditioned on being possible, so this choice would change an earlier draw.
            if most - least > most * (4 * alike.len()) as f64 * f64::EPSILON {
                return Err(Halt::Tangled);
            }
            let chance = (chance(alike[0]) * most).max(TINY);
            if later.taken.edges == [0] {
                let flat = later.rows.edges.iter();
                edges.extend(flat.map(|&it| Edge { chance: (it.chance * chance).max(TINY), ..it }));
            } else {
                edges.push(Edge { to: MIDSTEP | midsteps.count() as u32, chance });
                midsteps.copy(&later, 0, |to| to);
            }
        }
        Ok(())
    }
}

//! The definitions, applied literally to every state, with no symmetry and no automaton.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use wai::Value;
use wai::model::{Failure, Finite, Ltl, Move, Stepper};
use wai::proof::Answer;

type State = Vec<i64>;
/// Each is a draw and one of its options.
type Options = BTreeSet<(usize, u32)>;

#[derive(Clone, Debug)]
pub struct Step {
    pub to: State,
    pub failure: Option<Failure>,
    drawn: Vec<f64>,
    enabled: Options,
    taken: Options,
}

pub struct Oracle {
    finite: Finite,
    stepper: Stepper,
    pub starts: Vec<Step>,
    pub steps: BTreeMap<State, Vec<Step>>,
}

impl Oracle {
    /// It knows no state until it explores.
    pub fn new(finite: &Finite) -> Oracle {
        let stepper = finite.stepper().unwrap();
        Oracle { finite: finite.clone(), stepper, starts: Vec::new(), steps: BTreeMap::new() }
    }

    /// The steps from a state, or else the starts that begin with those `first` values.
    fn moves(&mut self, from: Option<&State>, first: &[Value]) -> Vec<Step> {
        let (draws, mut all) = (self.finite.model().draws(), Vec::new());
        let visit = |step: &Move<'_>| {
            let fair = (0..draws.len()).filter(|&at| draws[at].is_fair && !step.drawn[at].is_nan());
            let enabled = fair.clone().flat_map(|at| (0..64).map(move |option| (at, option)));
            all.push(Step {
                to: step.state.to_vec(),
                failure: step.failure,
                drawn: step.drawn.to_vec(),
                enabled: enabled
                    .filter(|&(at, option)| step.enabled[at] >> option & 1 == 1)
                    .collect(),
                taken: fair.map(|at| (at, step.drawn[at] as u32)).collect(),
            });
            ControlFlow::Continue(())
        };
        let model = self.finite.model();
        let keep = |at: usize, drawn: &[f64]| {
            first.get(at).is_none_or(|it| *it == model.value_of(at, drawn[at]))
        };
        match from {
            Some(state) => self.stepper.successors(state, visit).unwrap(),
            None => self.stepper.initial_among(keep, visit).unwrap(),
        }
        let possible: Options = all.iter().flat_map(|step| step.taken.clone()).collect();
        all.iter_mut().for_each(|step| step.enabled.retain(|option| possible.contains(option)));
        all
    }

    pub fn explore(&mut self) {
        self.starts = self.moves(None, &[]);
        let mut pending: Vec<_> = self.starts.iter().map(|step| step.to.clone()).collect();
        while let Some(state) = pending.pop() {
            if !self.steps.contains_key(&state) {
                let steps = self.moves(Some(&state), &[]);
                pending.extend(steps.iter().map(|step| step.to.clone()));
                self.steps.insert(state, steps);
            }
        }
    }

    /// The steps of the witness, each of which the model must be able to take.
    pub fn follow(&mut self, answer: &Answer) -> Vec<Step> {
        let mut path = Vec::<Step>::new();
        for (number, record) in (0..).zip(&answer.witness) {
            let values = scalars(&Value::Record(record.fields.clone()));
            let steps = self.moves(path.last().map(|last| &last.to), &values);
            let is_it =
                |it: &Step| self.finite.model().event_of(number, &it.drawn).1 == record.fields;
            path.push(steps.into_iter().find(is_it).unwrap());
        }
        path
    }

    /// Asserts that the witness is a fair run, or the beginning of runs, on which the claim fails.
    pub fn confirm(&mut self, claim: &Ltl, answer: &Answer) {
        let mut path = self.follow(answer);
        if let Some(first) = answer.loop_start {
            let taken: Options = path[first + 1..].iter().flat_map(|it| it.taken.clone()).collect();
            assert!(path[first + 1..].iter().all(|step| step.enabled.is_subset(&taken)));
            assert_eq!(path.pop().unwrap().to, path[first].to);
        }
        let atoms: Vec<_> = path.iter().map(|step| self.stepper.atoms(&step.to)).collect();
        assert!(truths(claim, &atoms, answer.loop_start).contains(&NO), "{answer:#?}");
    }

    fn states(&mut self, formula: &Ltl, truth: bool) -> BTreeSet<State> {
        let has = |state: &State| {
            truths(formula, &[self.stepper.atoms(state)], None)[0] == YES * u8::from(truth)
        };
        self.steps.keys().cloned().collect::<Vec<_>>().into_iter().filter(has).collect()
    }

    /// Those of `within` that its paths from `from` reach.
    fn reach(&self, from: &BTreeSet<State>, within: &BTreeSet<State>) -> BTreeSet<State> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(from));
        while let Some(state) = pending.pop() {
            if within.contains(state) && found.insert(state.clone()) {
                pending.extend(self.steps[state].iter().map(|step| &step.to));
            }
        }
        found
    }

    /// Whether a fair run stays within those states and is in `often` again and again.
    fn has_fair_run(&self, within: &BTreeSet<State>, often: &BTreeSet<State>) -> bool {
        let number: BTreeMap<_, _> = within.iter().zip(0..).collect();
        let edges =
            within.iter().flat_map(|from| self.steps[from].iter().map(move |it| (from, it)));
        let mut edges: Vec<(usize, usize, &Step)> =
            edges.filter_map(|(from, it)| Some((number[from], *number.get(&it.to)?, it))).collect();
        // Drops each edge that is on no cycle, or enables what no edge on a cycle with it takes.
        loop {
            let mut reaches: Vec<_> = (0..within.len()).map(|at| 1u128 << at).collect();
            for _ in 0..within.len() {
                edges.iter().for_each(|&(from, to, _)| reaches[from] |= reaches[to]);
            }
            let (before, mut taken) = (edges.len(), BTreeMap::<u128, Options>::new());
            edges.retain(|&(from, to, _)| reaches[from] == reaches[to]);
            edges.iter().for_each(|it| taken.entry(reaches[it.0]).or_default().extend(&it.2.taken));
            edges.retain(|it| it.2.enabled.is_subset(&taken[&reaches[it.0]]));
            if edges.len() == before {
                return edges.iter().any(|edge| often.contains(&edge.2.to));
            }
        }
    }

    /// Whether the claim holds, for the shapes that the random models have and at most 128 states.
    pub fn holds(&mut self, claim: &Ltl) -> bool {
        let all: BTreeSet<_> = self.steps.keys().cloned().collect();
        let (asked, rest) = match claim {
            Ltl::And(all) => return all.iter().all(|claim| self.holds(claim)),
            Ltl::Or(parts) if parts[0] == Ltl::Not(Ltl::Start.into()) => {
                (self.starts.iter().map(|step| step.to.clone()).collect(), &parts[1])
            }
            Ltl::Or(parts) => (self.states(&parts[0], false), &parts[1]),
            claim => (all.clone(), claim),
        };
        let later = self.reach(&asked, &all);
        let (from, kept, goal) = match rest {
            Ltl::Always(inner) => match &**inner {
                Ltl::Eventually(goal) => (later, None, goal),
                kept => return later.is_subset(&self.states(kept, true)),
            },
            Ltl::Eventually(goal) => match &**goal {
                Ltl::Always(kept) => {
                    let often = self.states(kept, false);
                    return !self.has_fair_run(&later, &often);
                }
                _ => (asked, None, goal),
            },
            Ltl::Until(kept, goal) => (asked, Some(kept), goal),
            Ltl::Next(next) => {
                let good = self.states(next, true);
                return asked
                    .iter()
                    .all(|it| self.steps[it].iter().all(|step| good.contains(&step.to)));
            }
            present => return asked.is_subset(&self.states(present, true)),
        };
        let unmet = self.states(goal, false);
        let waiting = self.reach(&from, &unmet);
        kept.is_none_or(|kept| waiting.is_subset(&self.states(kept, true)))
            && !self.has_fair_run(&waiting, &all)
    }
}

fn scalars(value: &Value) -> Vec<Value> {
    match value {
        Value::Unknown => Vec::new(),
        Value::List(items) => items.iter().flat_map(scalars).collect(),
        Value::Record(fields) => fields.iter().flat_map(|field| scalars(&field.1)).collect(),
        scalar => vec![scalar.clone()],
    }
}

const NO: u8 = 0;
const OPEN: u8 = 1;
const YES: u8 = 2;

/// The truth at each step of a run that goes on at `loop_start`, or else in any way.
fn truths(formula: &Ltl, atoms: &[u64], loop_start: Option<usize>) -> Vec<u8> {
    let of = |formula| truths(formula, atoms, loop_start);
    let each = |truth: &dyn Fn(usize) -> u8| (0..atoms.len()).map(truth).collect::<Vec<_>>();
    let next =
        |all: &[u8], at: usize| *all.get(at + 1).or(loop_start.map(|it| &all[it])).unwrap_or(&OPEN);
    let not = |all: Vec<u8>| each(&|at| YES - all[at]);
    let until = |kept: Vec<u8>, goal: Vec<u8>| {
        let widen = |all: Vec<u8>, _| each(&|at| goal[at].max(kept[at].min(next(&all, at))));
        (0..=atoms.len()).fold(each(&|_| NO), widen)
    };
    let join = |all: &[Ltl], first: u8, pick: fn(u8, u8) -> u8| {
        let all: Vec<_> = all.iter().map(|it| truths(it, atoms, loop_start)).collect();
        each(&|at| all.iter().map(|it| it[at]).fold(first, pick))
    };
    match formula {
        Ltl::Atom(atom) => each(&|at| YES * (atoms[at] >> atom & 1) as u8),
        Ltl::Start => each(&|at| YES * u8::from(at == 0)),
        Ltl::Not(inner) => not(of(inner)),
        Ltl::And(all) => join(all, YES, u8::min),
        Ltl::Or(all) => join(all, NO, u8::max),
        Ltl::Next(inner) => {
            let inner = of(inner);
            each(&|at| next(&inner, at))
        }
        Ltl::Always(inner) => not(until(each(&|_| YES), not(of(inner)))),
        Ltl::Eventually(inner) => until(each(&|_| YES), of(inner)),
        Ltl::Until(kept, goal) => until(of(kept), of(goal)),
    }
}

//! One search, for all the subjects that have the same symmetries.

use std::ops::ControlFlow;

use wai_model::{Move, Stepper};

use crate::reach::explore::{Explorer, Setting, Symptom};
use crate::reach::formula::Property;
use crate::reach::lift::{Lifter, Path, Step};
use crate::reach::limits::Stop;
use crate::reach::product::Product;
use crate::reach::symmetry::{Renamings, Subject};

/// Starts are explored once there are this many, so that an early failure waits for no more.
const FIRST_ROOTS: usize = 512;
/// Cycles are looked for after this many states, and then whenever there are so many times more.
const FIRST_LOOK: usize = 512;
const LOOK_GROWTH: usize = 4;
/// A search goes no further than this on symmetries that are only guessed.
const MAX_UNPROVED: usize = 100_000;

/// What a search found of one subject.
#[derive(Clone, Debug)]
pub enum Found {
    Broken(Path),
    /// An atom of the claim is unknown at the path's end.
    Unknown(Path),
    TooIntricate,
    /// The representatives break it but no run was found to match, which is a fault of this crate.
    Unconfirmed,
}

pub struct Findings {
    /// For each subject. `None` if no state that was seen breaks it.
    pub found: Vec<Option<Found>>,
    /// These three are reported whatever was asked.
    pub dead_end: Option<Found>,
    pub failure: Option<Found>,
    pub loss: Option<Found>,
    pub has_start: bool,
    pub states: usize,
    pub stop: Option<Stop>,
}

struct Search<'a> {
    setting: Setting<'a>,
    subjects: &'a [Subject],
    /// Proves the symmetries, and says whether all were.
    prove_symmetries: &'a mut dyn FnMut() -> bool,
    explorer: Explorer<'a>,
    renamings: Renamings<'a>,
    stepper: Stepper,
    findings: Findings,
    next_look: usize,
}

pub fn search(
    setting: Setting<'_>,
    subjects: &[Subject],
    prove_symmetries: &mut dyn FnMut() -> bool,
) -> Result<Findings, wai_model::ModelError> {
    let mut search = Search {
        setting,
        subjects,
        prove_symmetries,
        explorer: Explorer::new(setting),
        renamings: Renamings::new(setting.group, setting.fairness),
        stepper: setting.finite.stepper()?,
        findings: Findings {
            found: vec![None; subjects.len()],
            dead_end: None,
            failure: None,
            loss: None,
            has_start: false,
            states: 0,
            stop: None,
        },
        next_look: FIRST_LOOK,
    };
    let stop = search.run().err();
    Ok(Findings { stop, states: search.explorer.graph.len(), ..search.findings })
}

impl<'a> Search<'a> {
    fn run(&mut self) -> Result<(), Stop> {
        let Setting { finite, group, limits, .. } = self.setting;
        let (mut starts, mut is_patient) = (group.starts.clone(), limits.patience());
        let (mut reducer, mut result) = (group.reducer(), Ok(()));
        let [mut start, mut packed] = [(); 2].map(|()| vec![0; finite.words()]);
        let keep = |last, drawn: &[f64]| is_patient() && starts.keeps(last, drawn);
        finite.stepper()?.initial_among(keep, |step| {
            if self.note_start(step) {
                let mut state = step.state.to_vec();
                finite.pack(&state, &mut start);
                reducer.reduce(&mut state);
                finite.pack(&state, &mut packed);
                self.explorer.graph.insert_root(&packed, &start, step.drawn);
            }
            if self.explorer.pending() >= FIRST_ROOTS.max(self.explorer.expanded.min(MAX_UNPROVED))
            {
                result = self.drain();
            }
            if result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        result?;
        if !is_patient() {
            return Err(Stop::Time);
        }
        self.drain()?;
        // Having seen every state, it also answers for dead ends.
        match self.review(true) {
            Ok(()) | Err(Stop::Settled) => self.prove_symmetries(),
            other => other,
        }
    }

    fn prove_symmetries(&mut self) -> Result<(), Stop> {
        if (self.prove_symmetries)() { Ok(()) } else { Err(Stop::Misguided) }
    }

    /// Returns whether there is a state after it.
    fn note_start(&mut self, step: &Move<'_>) -> bool {
        self.findings.has_start = true;
        let Some(symptom) = Symptom::of(step) else { return true };
        let Findings { failure, loss, .. } = &mut self.findings;
        let found = if symptom == Symptom::Loss { loss } else { failure };
        found.get_or_insert_with(|| {
            Found::Broken(Path { steps: vec![Step::of(step)], loop_start: None })
        });
        symptom != Symptom::Loss
    }

    fn drain(&mut self) -> Result<(), Stop> {
        while self.explorer.pending() > 0 {
            if self.explorer.graph.len() > MAX_UNPROVED {
                self.prove_symmetries()?;
            }
            self.explorer.round()?;
            let looks = self.explorer.expanded >= self.next_look;
            if looks {
                self.next_look = self.explorer.expanded * LOOK_GROWTH;
            }
            self.review(looks)?;
        }
        Ok(())
    }

    fn lifter(&mut self) -> Lifter<'_, 'a> {
        let Search { setting, explorer, renamings, stepper, .. } = self;
        Lifter { setting: *setting, graph: &explorer.graph, renamings, stepper, effort: 0 }
    }

    /// `path` is `None` if the model could not replay what was found. A wrongly guessed symmetry is
    /// then to blame, unless all of them can be proved.
    fn confirmed(&mut self, path: Option<Path>, kind: fn(Path) -> Found) -> Result<Found, Stop> {
        path.map_or_else(
            || self.prove_symmetries().map(|()| Found::Unconfirmed),
            |path| Ok(kind(path)),
        )
    }

    fn seen(&mut self, symptom: Symptom) -> Result<Option<Found>, Stop> {
        let Some(id) = self.explorer.symptoms.first(symptom) else { return Ok(None) };
        let kind = if let Symptom::Unknown(_) = symptom { Found::Unknown } else { Found::Broken };
        let path = self.lifter().symptom(symptom, id);
        self.confirmed(path, kind).map(Some)
    }

    fn review(&mut self, looks_for_cycles: bool) -> Result<(), Stop> {
        if self.findings.dead_end.is_none() {
            self.findings.dead_end = self.seen(Symptom::DeadEnd)?;
        }
        if self.findings.loss.is_none() {
            self.findings.loss = self.seen(Symptom::Loss)?;
        }
        // Hard checks are left to the search whose symmetries keep them.
        let is_checked = self.subjects.iter().any(|it| matches!(it, Subject::Checks))
            || !crate::reach::has_checks(self.setting.finite.model().program());
        if self.findings.failure.is_none() && is_checked {
            self.findings.failure = self.seen(Symptom::Failure)?;
        }
        for (at, subject) in self.subjects.iter().enumerate() {
            self.findings.found[at] = match subject {
                _ if self.findings.found[at].is_some() => continue,
                Subject::Dilemmas => self.seen(Symptom::Dilemma)?,
                Subject::Checks => self.findings.failure.clone().or(self.findings.loss.clone()),
                Subject::Claim(claim) => self.claim(claim, looks_for_cycles)?,
            };
        }
        if self.findings.found.iter().all(Option::is_some) { Err(Stop::Settled) } else { Ok(()) }
    }

    fn claim(&mut self, claim: &Property, looks_for_cycles: bool) -> Result<Option<Found>, Stop> {
        let doubts = claim.atoms().into_iter().map(Symptom::Unknown);
        for symptom in claim.invariant.map(Symptom::False).into_iter().chain(doubts) {
            if let Some(found) = self.seen(symptom)? {
                return Ok(Some(found));
            }
        }
        for family in
            claim.families.iter().filter(|_| claim.invariant.is_none() && looks_for_cycles)
        {
            let (graph, limits) = (&self.explorer.graph, self.setting.limits);
            let routes = match Product::new(graph, family, &mut self.renamings, limits) {
                Err(Stop::Formula) => return Ok(Some(Found::TooIntricate)),
                product => crate::reach::cycles::routes(&product?, &mut self.renamings),
            };
            if !routes.is_empty() {
                let shortest = self.lifter().shortest(&routes, claim.mask());
                return self.confirmed(shortest, Found::Broken).map(Some);
            }
        }
        Ok(None)
    }
}

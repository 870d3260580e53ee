//! Every way in which a finite model can start, or go on from a state.

use std::ops::ControlFlow;
use std::sync::Arc;

use wai_gate::{ModelGate, Question, Snapshot, Status, Verdict};
use wai_program::{CheckId, Program};
use wai_schema::Batch;

use super::finite::{StateLayout, Storage};
use super::record::DrawLayout;
use super::{Failure, Judged, Law, Model, ModelError, Stepped, note_checks};

/// A start or a step that no assumption rules out.
#[derive(Clone, Copy, Debug)]
pub struct Move<'a> {
    /// The state that it leads to. It means nothing after [`Failure::VarUnknown`].
    pub state: &'a [i64],
    /// For each of [`Model::draws`], the outcome, or NaN if it is not made.
    pub drawn: &'a [f64],
    /// For each choice that is made, a bit for each option that was enabled.
    pub enabled: &'a [u64],
    pub failure: Option<Failure>,
    pub is_blocked: bool,
    /// The checks that did not hold, up to any loss of a `var`.
    pub reports: &'a [(CheckId, Status)],
    /// If they are wished for, the observed values, which may read the step's draws.
    pub values: &'a [f64],
}

/// What a [`Move`] tells only if asked, since it costs a call of the gate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wishes {
    pub values: bool,
    /// To report each check that the step did not judge as [`Status::NeverChecked`].
    pub unjudged: bool,
}

#[derive(Debug)]
pub struct Stepper {
    layout: Arc<DrawLayout>,
    walk: Walk,
    /// One for each layer.
    answers: Vec<Vec<f64>>,
    truths: Vec<f64>,
    judgement: Vec<f64>,
    /// The gate's state at time 0, before the start.
    origin: Snapshot,
}

/// A search through the draws of one step.
#[derive(Debug)]
struct Walk {
    program: Arc<Program>,
    shape: Arc<StateLayout>,
    gate: ModelGate,
    /// The gate's state before the step, and whether the gate has left it.
    before: Snapshot,
    has_moved: bool,
    record: Vec<u8>,
    /// The record's stamp.
    time: i64,
    drawn: Vec<f64>,
    enabled: Vec<u64>,
    state: Vec<i64>,
    /// The draws that are being varied, each with its present outcome.
    odometer: Vec<(usize, u64)>,
    wishes: Wishes,
    reports: Vec<(CheckId, Status)>,
    values: Vec<f64>,
}

type Keep<'a> = &'a mut dyn FnMut(usize, &Law<'_>, &[f64]) -> ControlFlow<(), bool>;
type Visit<'a> = &'a mut dyn FnMut(&Move<'_>) -> ControlFlow<()>;

impl Stepper {
    pub(super) fn new(model: &Model, shape: Arc<StateLayout>) -> Result<Stepper, ModelError> {
        let (mut gate, draws) = (model.monitor.start()?, model.draws().len());
        gate.approach(0, |_| {})?;
        let origin = gate.save();
        let walk = Walk {
            program: model.program().clone(),
            state: vec![0; shape.storages.len()],
            shape,
            gate,
            before: origin.clone(),
            has_moved: true,
            record: Vec::new(),
            time: 0,
            drawn: vec![f64::NAN; draws],
            enabled: vec![0; draws],
            odometer: Vec::new(),
            wishes: Wishes::default(),
            reports: Vec::new(),
            values: Vec::new(),
        };
        let answers = vec![Vec::new(); model.layout.phase(1).layers.len().max(1)];
        let (truths, judgement) = (Vec::new(), Vec::new());
        Ok(Stepper { layout: model.layout.clone(), walk, answers, truths, judgement, origin })
    }

    pub fn wish(&mut self, wishes: Wishes) {
        self.walk.wishes = wishes;
    }

    /// Visits each start, until `visit` breaks.
    pub fn initial(
        &mut self,
        visit: impl FnMut(&Move<'_>) -> ControlFlow<()>,
    ) -> Result<(), ModelError> {
        self.initial_among(|_, _| true, visit)
    }

    /// `keep` gets the index of each draw as it is made, with [`Move::drawn`] up to there. If it
    /// says no, nothing that begins so is tried.
    pub fn initial_among(
        &mut self,
        mut keep: impl FnMut(usize, &[f64]) -> bool,
        visit: impl FnMut(&Move<'_>) -> ControlFlow<()>,
    ) -> Result<(), ModelError> {
        self.steps_among(None, |at, _, drawn| ControlFlow::Continue(keep(at, drawn)), visit)
    }

    /// Visits each step from a state that a [`Move`] gave. Several may lead to the same state.
    pub fn successors(
        &mut self,
        state: &[i64],
        visit: impl FnMut(&Move<'_>) -> ControlFlow<()>,
    ) -> Result<(), ModelError> {
        self.successors_among(state, |_, _| true, visit)
    }

    /// `keep` is as for [`Stepper::initial_among`].
    pub fn successors_among(
        &mut self,
        state: &[i64],
        mut keep: impl FnMut(usize, &[f64]) -> bool,
        visit: impl FnMut(&Move<'_>) -> ControlFlow<()>,
    ) -> Result<(), ModelError> {
        self.steps_among(Some(state), |at, _, drawn| ControlFlow::Continue(keep(at, drawn)), visit)
    }

    /// The steps from a state, or with none the starts. `keep` also gets each draw's law, and may
    /// end the search.
    pub fn steps_among(
        &mut self,
        state: Option<&[i64]>,
        mut keep: impl FnMut(usize, &Law<'_>, &[f64]) -> ControlFlow<(), bool>,
        mut visit: impl FnMut(&Move<'_>) -> ControlFlow<()>,
    ) -> Result<(), ModelError> {
        match state {
            Some(state) => self.walk.go_to(state),
            None => self.walk.before.clone_from(&self.origin),
        }
        self.walk.has_moved = true;
        self.moves(state.is_some().into(), &mut keep, &mut visit)
    }

    /// Like [`super::Run::judge`] in that state, but with no margin.
    pub fn judge(&mut self, state: &[i64], proposal: &Batch) -> Result<Judged, ModelError> {
        self.walk.go_to(state);
        self.walk.go_back();
        self.walk.gate.judge(proposal, &mut self.judgement).ok_or(ModelError::CannotJudge)
    }

    /// A bit for each of [`super::Finite::atoms`] that is true in the state.
    pub fn atoms(&mut self, state: &[i64]) -> u64 {
        self.values(state);
        self.mask(|truth| truth == 1.0)
    }

    /// Like [`super::Run::observe`] in that state, which has no draws.
    pub fn values(&mut self, state: &[i64]) -> &[f64] {
        self.walk.go_to(state);
        self.walk.go_back();
        // Only a question that takes a record can fail.
        let _ = self.walk.gate.ask(Question::Values, None, &mut self.truths);
        &self.truths
    }

    /// A bit for each atom that was unknown in the last call of [`Stepper::atoms`].
    pub fn unknown_atoms(&self) -> u64 {
        self.mask(f64::is_nan)
    }

    fn mask(&self, test: impl Fn(f64) -> bool) -> u64 {
        self.truths.iter().rev().fold(0, |mask, &truth| mask << 1 | u64::from(test(truth)))
    }

    fn moves(&mut self, step: u64, keep: Keep<'_>, visit: Visit<'_>) -> Result<(), ModelError> {
        let Stepper { layout, walk, answers, .. } = self;
        layout.begin(step, &mut walk.record);
        walk.time = layout.time(step);
        walk.drawn.fill(f64::NAN);
        walk.enabled.fill(0);
        walk.odometer.clear();
        walk.vary(layout, &layout.phase(step).layers, answers, keep, visit).map(drop)
    }
}

impl Walk {
    fn go_to(&mut self, state: &[i64]) {
        let before = self.before.bytes_mut().expect("a finite model's host owns its `var`s");
        for (storage, &value) in self.shape.storages.iter().zip(state) {
            let (at, word) = match *storage {
                Storage::Byte(at) => {
                    before[at] = u8::from(value != 0);
                    continue;
                }
                Storage::Word(at) => (at, value),
                Storage::Clock(clock) => (clock.offset, clock.to_cell(value)),
            };
            before[at..at + 8].copy_from_slice(&word.to_le_bytes());
        }
        // The deadlines of time 0 have passed, and the timers have to be looked at anew.
        for &at in self.shape.time_ports.iter().flatten() {
            before[at..at + 8].copy_from_slice(&1i64.to_le_bytes());
        }
        self.has_moved = true;
    }

    fn go_back(&mut self) {
        if std::mem::take(&mut self.has_moved) {
            self.gate.restore(&self.before).expect("the snapshot is this gate's");
        }
    }

    /// Goes through the outcomes of the first layer, and for each through those of the others.
    fn vary(
        &mut self,
        layout: &DrawLayout,
        layers: &[super::record::Layer],
        answers: &mut [Vec<f64>],
        keep: Keep<'_>,
        visit: Visit<'_>,
    ) -> Result<ControlFlow<()>, ModelError> {
        let (Some((layer, later)), Some((buffer, answers))) =
            (layers.split_first(), answers.split_first_mut())
        else {
            return self.take(visit);
        };
        self.go_back();
        let (answer, first) =
            (layer.answer(&mut self.gate, &self.record, buffer)?, self.odometer.len());
        for at in layer.draws.clone() {
            let Some(law) = layout.law(at, answer)? else { continue };
            self.enabled[at] = if let Law::Choice { enabled, .. } = law { enabled } else { 0 };
            self.odometer.push((at, 0));
        }
        let (mut wheel, mut least) = (first, 0);
        loop {
            if let Some(&(at, _)) = self.odometer.get(wheel) {
                let law = layout.law(at, answer)?;
                if let Some(law) = law.filter(|law| self.turn(layout, wheel, law, least)) {
                    let ControlFlow::Continue(is_kept) = keep(at, &law, &self.drawn) else {
                        return Ok(ControlFlow::Break(()));
                    };
                    (wheel, least) =
                        if is_kept { (wheel + 1, 0) } else { (wheel, self.odometer[wheel].1 + 1) };
                    continue;
                }
            } else if self.vary(layout, later, answers, keep, visit)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            if wheel == first {
                break;
            }
            (wheel, least) = (wheel - 1, self.odometer[wheel - 1].1 + 1);
        }
        for (at, _) in self.odometer.drain(first..) {
            layout.places[at].erase(&mut self.record);
            (self.drawn[at], self.enabled[at]) = (f64::NAN, 0);
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Moves a draw to its first outcome from `least` on, if it has one.
    #[inline]
    fn turn(&mut self, layout: &DrawLayout, wheel: usize, law: &Law<'_>, least: u64) -> bool {
        let all = law.candidates().unwrap_or_default();
        let Some(outcome) = (least.max(all.start)..all.end).find(|&it| law.has_outcome(it)) else {
            return false;
        };
        let at = self.odometer[wheel].0;
        (self.odometer[wheel].1, self.drawn[at]) = (outcome, outcome as f64);
        layout.places[at].write(&mut self.record, outcome as f64);
        true
    }

    fn take(&mut self, visit: Visit<'_>) -> Result<ControlFlow<()>, ModelError> {
        self.go_back();
        self.has_moved = true;
        let mut stepped = Stepped::FINE;
        self.reports.clear();
        let mut hear = |verdict: &Verdict<'_>| {
            stepped.note(&self.program, verdict);
            if !matches!(stepped.failure, Some(Failure::VarUnknown(_))) {
                note_checks(&mut self.reports, verdict);
            }
        };
        self.gate.feed_record(&self.record, &mut hear)?;
        if self.gate.gate.next_deadline().is_some_and(|next| next <= self.time) {
            self.gate.gate.advance(self.time, &mut hear)?;
        }
        if !stepped.is_possible {
            return Ok(ControlFlow::Continue(()));
        }
        let after = self.gate.state();
        let word = |at: usize| after[at..].first_chunk().map_or(0, |it| i64::from_le_bytes(*it));
        for (storage, value) in self.shape.storages.iter().zip(&mut self.state) {
            *value = match *storage {
                Storage::Byte(at) => after[at].into(),
                Storage::Word(at) => word(at),
                Storage::Clock(clock) => {
                    clock.to_slot(word(clock.offset), 2 * self.time).ok_or_else(|| {
                        ModelError::NotFinite("a timer lies between two steps".into())
                    })?
                }
            };
        }
        if self.wishes.values {
            self.gate.ask(Question::Values, None, &mut self.values)?;
        }
        if self.wishes.unjudged {
            self.gate.gate.finish(|verdict| note_checks(&mut self.reports, verdict))?;
        }
        let Walk { state, drawn, enabled, reports, values, .. } = &*self;
        let Stepped { failure, is_blocked, .. } = stepped;
        Ok(visit(&Move { state, drawn, enabled, failure, is_blocked, reports, values }))
    }
}

//! One path through a model.

use std::sync::Arc;

use wai_gate::{Judged, ModelGate, Outcome, Question, Status, Verdict, What};
use wai_program::{CheckId, Program, Severity, VarId};
use wai_schema::Batch;

use super::record::{DrawLayout, FixedNormal};
use super::{Law, Model, ModelError};

/// What makes a step a bad one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Failure {
    /// A hard check reported so.
    Violated(CheckId),
    Unknown(CheckId),
    VarUnknown(VarId),
    Capacity,
}

/// How a step went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stepped {
    /// False if an assumption failed or a choice had no option, so that there is no such step. The
    /// run must then be restored or reset.
    pub is_possible: bool,
    /// The first of the step.
    pub failure: Option<Failure>,
    /// Whether an action was blocked or revoked.
    pub is_blocked: bool,
}

impl Stepped {
    pub(super) const FINE: Stepped =
        Stepped { is_possible: true, failure: None, is_blocked: false };

    #[inline]
    pub(super) fn note(&mut self, program: &Program, verdict: &Verdict<'_>) {
        // What follows from a lost value says nothing more, and must not hide the loss.
        if matches!(self.failure, Some(Failure::VarUnknown(_))) {
            return;
        }
        let failure = match verdict.what {
            What::Check { check, status } => match (program[check].severity, status) {
                (Severity::Assumption, Status::Violated) => return self.is_possible = false,
                (Severity::Hard, Status::Violated) => Failure::Violated(check),
                (Severity::Hard | Severity::Assumption, Status::Unknown) => Failure::Unknown(check),
                _ => return,
            },
            What::VarUnknown(var) => return self.failure = Some(Failure::VarUnknown(var)),
            What::Capacity(_) => Failure::Capacity,
            What::Action(action) => return self.is_blocked |= action.outcome() == Outcome::Blocked,
            What::Revoke(revoke) => return self.is_blocked |= revoke.outcome() == Outcome::Blocked,
            _ => return,
        };
        self.failure.get_or_insert(failure);
    }
}

/// Adds each check that the verdict says does not hold, also of a proposal or a standing action.
#[inline]
pub fn note_checks(reports: &mut Vec<(CheckId, Status)>, verdict: &Verdict<'_>) {
    let judgement = match &verdict.what {
        &What::Check { check, status } => return reports.push((check, status)),
        What::Action(action) => &**action,
        What::Revoke(revocation) => &**revocation,
        _ => return,
    };
    reports.extend(judgement.violated().iter().map(|check| (check, Status::Violated)));
    reports.extend(judgement.unknown().iter().map(|check| (check, Status::Unknown)));
}

/// A run as it was between two steps.
#[derive(Clone, Debug)]
pub struct Snapshot {
    state: wai_gate::Snapshot,
    steps: u64,
}

#[derive(Debug)]
pub struct Run {
    program: Arc<Program>,
    layout: Arc<DrawLayout>,
    gate: ModelGate,
    steps: u64,
    record: Vec<u8>,
    drawn: Vec<f64>,
    answer: Vec<f64>,
}

impl Run {
    pub(super) fn new(model: &Model) -> Result<Run, ModelError> {
        Ok(Run {
            program: model.program().clone(),
            layout: model.layout.clone(),
            gate: model.monitor.start()?,
            steps: 0,
            record: Vec::new(),
            drawn: vec![f64::NAN; model.draws().len()],
            answer: Vec::new(),
        })
    }

    /// Takes the start, or the next step with the ticks and deadlines up to its time. `draw` gets
    /// the index and the law of each draw that is made, and gives a value that the law can.
    #[inline]
    pub fn step(
        &mut self,
        mut draw: impl FnMut(usize, &Law<'_>) -> f64,
        mut sink: impl FnMut(&Verdict<'_>),
    ) -> Result<Stepped, ModelError> {
        let Run { program, layout, gate, record, drawn, answer, .. } = self;
        let (time, mut stepped) = (layout.time(self.steps), Stepped::FINE);
        let mut hear = |verdict: &Verdict<'_>| {
            stepped.note(program, verdict);
            sink(verdict);
        };
        let is_due = |gate: &ModelGate| gate.gate.next_deadline().is_some_and(|next| next <= time);
        if is_due(gate) {
            gate.approach(time, &mut hear)?;
        }
        layout.begin(self.steps, record);
        drawn.fill(f64::NAN);
        for layer in &layout.phase(self.steps).layers {
            let (mut at, fixed) = (layer.draws.start, &layer.fixed_normals);
            for (&FixedNormal { mean, sd, offset }, drawn) in fixed.iter().zip(&mut drawn[at..]) {
                *drawn = draw(at, &Law::Normal { mean, sd });
                if !drawn.is_finite() {
                    return Err(layout.impossible(at, *drawn));
                }
                record[offset..offset + 8].copy_from_slice(&drawn.to_le_bytes());
                at += 1;
            }
            let answer = layer.answer(gate, record, answer)?;
            for at in layer.draws.clone().skip(fixed.len()) {
                let Some(law) = layout.law(at, answer)? else { continue };
                if matches!(law, Law::Choice { enabled: 0, .. }) {
                    return Ok(Stepped { is_possible: false, ..stepped });
                }
                drawn[at] = draw(at, &law);
                if !law.can_give(drawn[at]) {
                    return Err(layout.impossible(at, drawn[at]));
                }
                layout.places[at].write(record, drawn[at]);
            }
        }
        gate.feed_record(record, &mut hear)?;
        if is_due(gate) {
            gate.gate.advance(time, &mut hear)?;
        }
        self.steps += 1;
        Ok(stepped)
    }

    /// For each of [`Model::draws`], what the last step drew, or NaN if it did not.
    pub fn drawn(&self) -> &[f64] {
        &self.drawn
    }

    /// How many were taken, the start included.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Back to before the start.
    #[inline]
    pub fn reset(&mut self) -> Result<(), ModelError> {
        self.steps = 0;
        Ok(self.gate.reset()?)
    }

    pub fn save(&self) -> Snapshot {
        Snapshot { state: self.gate.save(), steps: self.steps }
    }

    /// Like [`Run::save`], with no allocation.
    #[inline]
    pub fn save_into(&self, to: &mut Snapshot) {
        self.gate.save_into(&mut to.state);
        to.steps = self.steps;
    }

    /// Takes a snapshot of any run of the same [`Model`] or a clone of it, and refuses any other.
    #[inline]
    pub fn restore(&mut self, from: &Snapshot) -> Result<(), ModelError> {
        self.gate.restore(&from.state).map_err(|_| ModelError::ForeignSnapshot)?;
        self.steps = from.steps;
        Ok(())
    }

    /// The present values of [`super::Options::observe`]: a bool as 0 or 1, an enum by its index,
    /// and NaN for unknown.
    #[inline]
    pub fn observe(&mut self) -> &[f64] {
        // Only a question that takes a record can fail.
        let _ = self.gate.ask(Question::Values, None, &mut self.answer);
        &self.answer
    }

    /// The check's least margin since the last call, if it was judged: above zero if it held. Needs
    /// [`super::Options::margins`].
    #[inline]
    pub fn take_margin(&mut self, check: CheckId) -> Option<f64> {
        self.gate.gate.take_margin(check)
    }

    /// Judges the batch's one record, which is an action's, and changes nothing. Needs
    /// [`super::Options::margins`].
    pub fn judge(&mut self, proposal: &Batch) -> Result<Judged, ModelError> {
        self.gate.judge(proposal, &mut self.answer).ok_or(ModelError::CannotJudge)
    }

    /// Ends the run, for what is pending or was never checked.
    pub fn finish(&mut self, sink: impl FnMut(&Verdict<'_>)) -> Result<(), ModelError> {
        Ok(self.gate.gate.finish(sink)?)
    }
}

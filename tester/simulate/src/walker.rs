//! One run of a model, from a seed of its own.

use std::sync::atomic::{AtomicBool, Ordering};

use rand::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};
use wai::model::{Model, ModelError, Run, Snapshot, note_checks};
use wai::{CheckId, Status, Verdict, What};

use crate::study::{Source, Study};

/// How often a step that the model rules out is drawn again, before the run counts as stuck.
const MAX_ATTEMPTS: u32 = 10_000;

/// What one run came to.
#[derive(Default)]
pub(crate) struct Walk {
    /// For each point and then each measure: a number, 0 or 1, or NaN for unknown.
    pub values: Vec<f64>,
    /// What was pending or never checked at the end.
    pub open: Vec<(CheckId, Status)>,
    pub has_failed: bool,
    pub has_lost_var: bool,
    pub is_stuck: bool,
    pub redrawn: u64,
}

pub(crate) struct Walker<'s> {
    study: &'s Study,
    run: Run,
    pub walk: Walk,
    /// The state before the step. It is kept only once some step has had to be taken back.
    before: Option<Snapshot>,
    /// What the present step reported.
    reports: Vec<(CheckId, Status)>,
    /// Whether each check has been violated, and each observed condition true: 0, 1 or NaN.
    violated: Vec<f64>,
    has_held: Vec<f64>,
}

enum Progress {
    Stepped,
    Stuck,
    /// The step was ruled out, and there is no snapshot to go back to.
    Spoiled,
}

/// Kleene's `or`.
fn either(so_far: &mut f64, now: f64) {
    if *so_far != 1.0 && now != 0.0 {
        *so_far = now;
    }
}

impl<'s> Walker<'s> {
    pub fn new(study: &'s Study, model: &Model) -> Result<Walker<'s>, ModelError> {
        Ok(Walker {
            study,
            run: model.run()?,
            walk: Walk::default(),
            before: None,
            reports: Vec::new(),
            violated: vec![0.0; study.program.checks.len()],
            has_held: vec![0.0; study.observed.len()],
        })
    }

    /// How far the last run got, with the start as step 0.
    pub fn step_number(&self) -> u64 {
        self.run.steps()
    }

    /// Says whether the run got to its end before `stop` was set.
    pub fn take(&mut self, seed: u64, index: u64, stop: &AtomicBool) -> Result<bool, ModelError> {
        let mut rng =
            Xoshiro256PlusPlus::seed_from_u64(SplitMix64::seed_from_u64(seed).next_u64() ^ index);
        self.run.reset()?;
        self.violated.fill(0.0);
        self.has_held.fill(0.0);
        let (mut values, study) = (std::mem::take(&mut self.walk.values), self.study);
        values.clear();
        self.walk = Walk { values, ..Walk::default() };
        let has_ever = study.measures.iter().any(|it| matches!(it.1, Source::Ever(..)));
        for &point in &study.points {
            while !self.walk.is_stuck && self.run.steps() <= point {
                if stop.load(Ordering::Relaxed) {
                    return Ok(false);
                }
                match self.step(&mut rng)? {
                    Progress::Stepped if has_ever => self.watch(),
                    Progress::Stepped => {}
                    Progress::Stuck => self.walk.is_stuck = true,
                    Progress::Spoiled => {
                        self.before = Some(self.run.save());
                        return self.take(seed, index, stop);
                    }
                }
            }
            self.record();
        }
        if !self.walk.is_stuck {
            self.run.finish(|verdict| note_checks(&mut self.walk.open, verdict))?;
            self.walk.open.sort_unstable_by_key(|&(check, status)| (check, status as u8));
            self.walk.open.dedup();
        }
        Ok(true)
    }

    #[inline]
    fn step(&mut self, rng: &mut impl Rng) -> Result<Progress, ModelError> {
        if let Some(before) = &mut self.before {
            self.run.save_into(before);
        }
        for attempt in 0..MAX_ATTEMPTS {
            let mut is_lost = false;
            self.reports.clear();
            let hear = |verdict: &Verdict<'_>| {
                is_lost |= matches!(verdict.what, What::VarUnknown(_));
                note_checks(&mut self.reports, verdict);
            };
            let stepped = match self.run.step(|_, law| law.sample(rng), hear) {
                Err(ModelError::BadLaw { .. }) if self.walk.has_lost_var => break,
                stepped => stepped?,
            };
            if stepped.is_possible {
                for &(check, status) in &self.reports {
                    let now = if status == Status::Violated { 1.0 } else { f64::NAN };
                    either(&mut self.violated[check.0 as usize], now);
                }
                self.walk.has_failed |= stepped.failure.is_some();
                self.walk.has_lost_var |= is_lost;
                self.walk.redrawn += u64::from(attempt);
                return Ok(Progress::Stepped);
            }
            let Some(before) = &self.before else { return Ok(Progress::Spoiled) };
            self.run.restore(before)?;
        }
        Ok(Progress::Stuck)
    }

    fn watch(&mut self) {
        let (step, observed) = (self.run.steps() - 1, self.run.observe());
        for (_, source) in &self.study.measures {
            if let Source::Ever(index) = *source
                && (step > 0 || !self.study.reads_draws[index])
            {
                either(&mut self.has_held[index], observed[index]);
            }
        }
    }

    /// Of a run that is stuck, nothing is known but what has already happened.
    fn record(&mut self) {
        let (is_stuck, observed) = (self.walk.is_stuck, self.run.observe());
        self.walk.values.extend(self.study.measures.iter().map(|(_, source)| {
            let (value, is_final) = match *source {
                Source::Check(check) => (self.violated[check.0 as usize], true),
                Source::Ever(index) => (self.has_held[index], true),
                Source::Value(index, _) => (observed[index], false),
            };
            if is_stuck && !(is_final && value == 1.0) { f64::NAN } else { value }
        }));
    }
}
